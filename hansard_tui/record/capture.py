"""`capture(client)`: has an `openai` or `anthropic` client record its own model calls.

Both SDKs send through an httpx client. We wrap the one method of that instance which makes a single exchange: it
sees each retry, the bytes after the user's own hooks, and failed connections, and it leaves the transport alone.
"""

import os
import sys
from datetime import UTC, datetime
from functools import cache, partial
from inspect import iscoroutinefunction
from pathlib import Path
from typing import Any, TypeVar, Unpack

from hansard_tui.record import filing, waiting
from hansard_tui.record.background import (
    id_fetched_by,
    is_background,
    record_fetched,
    record_or_await,
    session_awaiting,
)
from hansard_tui.record.calls import ModelCall, provider_at
from hansard_tui.record.exchange import Exchange, Outcome, never_raising
from hansard_tui.record.recorder import SessionRecorder
from hansard_tui.record.scope import Details, Scope, checked, current_scope, details_for
from hansard_tui.record.turn import Turn
from hansard_tui.record.unplaced import open_unplaced
from hansard_tui.wire import api_for_path
from hansard_tui.wire.model import RESPONSES

Client = TypeVar("Client")


_SEND_ONCE = "_send_single_request"
_INNER_CLIENTS = ("root_client", "root_async_client", "_client", "_async_client")  # of LangChain's chat models


def capture(client: Client, *, path: str | os.PathLike[str] | None = None, **details: Unpack[Details]) -> Client:
    """Gives the same client back. `details` go on all its calls; `describe` overrides them for some.

    With `path`, a folder of sessions, what the program does not record itself is read from the calls.
    """
    root = None if path is None else Path(path).absolute()
    if root and root.is_file():
        raise ValueError(f"path must be a folder of sessions, not a file: {path}")
    for http in _http_clients(client):
        _wrap(http, root, checked(details))
    return client


def _http_clients(client: Any) -> list[Any]:
    model = getattr(client, "bound", client)  # as LangChain's `bind_tools` gives
    inner = [getattr(model, name, None) for name in _INNER_CLIENTS]
    found = [getattr(each, "_client", each) for each in (model, *inner)]
    found = [each for each in found if hasattr(each, _SEND_ONCE)]
    if not found:
        raise TypeError(
            f"capture takes an openai, anthropic or httpx client, or LangChain's ChatOpenAI or ChatAnthropic, not "
            f"{type(client).__name__}. Give it the client that this was made with, or use `hansard-tui record`."
        )
    return found


def _wrap(http: Any, root: Path | None, details: Details) -> None:
    send = getattr(http, _SEND_ONCE)
    if isinstance(send, _Sender):
        if details and details != send.details:
            raise ValueError(
                "this client shares its HTTP client with one that is captured with other details; "
                "give what differs with describe(...)"
            )
        if root and send.root not in (None, root):
            raise ValueError(f"this client shares its HTTP client with one that is captured to {send.root}")
        send.root = send.root or root
        return
    packages = [kind.__module__.partition(".")[0] for kind in type(http).__mro__]
    library = next(name for name in packages if name in ("httpx", "httpx2"))
    sender = _AsyncSender if iscoroutinefunction(send) else _SyncSender
    setattr(http, _SEND_ONCE, sender(send, library, details, root))


def _record(
    session: SessionRecorder,
    turn: Turn | None,
    body: bytes,
    api: str,
    headers: Any,
    details: Details,
    *,
    then_close: bool = False,
    fills_in: bool = False,
) -> Exchange | None:
    call = ModelCall(session, turn, api, headers)
    in_background = api == RESPONSES and is_background(body)

    def on_end(outcome: Outcome) -> None:
        with never_raising(session):
            if in_background:
                record_or_await(session, call, outcome)
            else:
                outcome.record(call)
            if fills_in and turn:
                from hansard_tui.record.derived.filling import Filling  # 12 ms that only `path` needs

                Filling.of(turn).take(call, body)
        if then_close:
            session.close()

    with never_raising(session):
        call.request(body, details)
        return Exchange(session, on_end)
    if then_close:
        session.close()
    return None


def _is_hand_made(scope: Scope | None, place: Scope | None) -> bool:
    """Whether the program records this conversation's turns or messages itself."""
    return place is not None and bool(place.turn or (scope and place.session.activity.texts))


class _Sender:
    def __init__(self, send: Any, library: str, details: Details, root: Path | None) -> None:
        self._send = send
        self._library = library
        self.details = details
        self.root = root

    def _begin(self, request: Any) -> Exchange | None:
        scope = current_scope()
        with never_raising(scope.session if scope else None):
            api = api_for_path(request.url.path) if request.method == "POST" else None
            if api is None:
                response_id = id_fetched_by(request.method, request.url.path)
                return self._begin_fetch(scope, response_id, request.headers) if response_id else None
            # A redirected request has yet to be read. A generator must not be: it could no longer be sent.
            in_memory = isinstance(request.stream, sys.modules[self._library].ByteStream)
            return self._begin_call(scope, request, request.read() if in_memory else request.content, api)
        return None

    def _begin_call(self, scope: Scope | None, request: Any, body: bytes, api: str) -> Exchange | None:
        place = filing.place(scope, body, api)
        details = Details(provider=provider_at(request.url.host)) | self.details | details_for(scope, place)
        if self.root and not _is_hand_made(scope, place):
            from hansard_tui.record.derived.inprocess import derive  # 20 ms that only `path` needs

            within = place.session if scope and place and not place.session.writer.closed else None
            return derive(self.root, within, body, api, request.headers, details)
        if place and not place.session.writer.closed:
            exchange = _record(place.session, place.turn, body, api, request.headers, details, fills_in=bool(self.root))
            if exchange or not place.session.writer.closed:
                return exchange
            place = None  # another thread closed it just now
        own_handle = place.session.reopened() if place and place.session.folder.is_dir() else open_unplaced(scope)
        begin = partial(
            _record, turn=None, body=body, api=api, headers=request.headers, details=details, then_close=True
        )
        return begin(own_handle) if own_handle else waiting.hold(begin, len(body))

    def _begin_fetch(self, scope: Scope | None, response_id: str, headers: Any) -> Exchange:
        session = session_awaiting(response_id, scope)

        def on_end(outcome: Outcome) -> None:
            if self.root:
                from hansard_tui.record.derived.inprocess import switchboard_for

                if switchboard_for(self.root, session).fetched(response_id, headers, outcome, datetime.now(UTC)):
                    return
            if session:
                record_fetched(session, response_id, headers, outcome)

        return Exchange(session, on_end)

    def _watch(self, exchange: Exchange, response: Any, tap: type) -> None:
        with never_raising(exchange.session):
            if exchange.answered(response):
                response.stream = _stream_type(self._library, tap)(response.stream, exchange)


class _SyncSender(_Sender):
    def __call__(self, request: Any) -> Any:
        exchange = self._begin(request)
        if exchange is None:
            return self._send(request)
        with exchange:
            response = self._send(request)
        self._watch(exchange, response, _SyncTap)
        return response


class _AsyncSender(_Sender):
    async def __call__(self, request: Any) -> Any:
        exchange = self._begin(request)
        if exchange is None:
            return await self._send(request)
        with exchange:
            response = await self._send(request)
        self._watch(exchange, response, _AsyncTap)
        return response


class _Tap:
    """Passes a response's bytes on as they come. The record is finished on closing: SDKs do not read to the end."""

    def __init__(self, stream: Any, exchange: Exchange) -> None:
        self._stream = stream
        self._exchange = exchange

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def __del__(self) -> None:
        self._exchange.finish()


class _SyncTap(_Tap):
    def __iter__(self) -> Any:
        with self._exchange:
            for chunk in self._stream:
                self._exchange.chunks.append(chunk)
                yield chunk

    def close(self) -> None:
        self._exchange.finish()
        self._stream.close()


class _AsyncTap(_Tap):
    async def __aiter__(self) -> Any:
        chunks = aiter(self._stream)
        try:
            with self._exchange:
                async for chunk in chunks:
                    self._exchange.chunks.append(chunk)
                    yield chunk
        finally:
            if hasattr(chunks, "aclose"):
                await chunks.aclose()

    async def aclose(self) -> None:
        self._exchange.finish()
        await self._stream.aclose()


@cache
def _stream_type(library: str, tap: type) -> type:
    """httpx and httpx2 each insist on their own base class, and we depend on neither."""
    base = getattr(sys.modules[library], "AsyncByteStream" if tap is _AsyncTap else "SyncByteStream")
    return type(tap.__name__, (tap, base), {})
