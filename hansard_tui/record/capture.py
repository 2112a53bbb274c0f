"""`capture(client)`: has an `openai` or `anthropic` client record its own model calls.

Both SDKs send through an httpx client. We wrap the one method of that instance which makes a single exchange: it
sees each retry, the bytes after the user's own hooks, and failed connections, and it leaves the transport alone.
"""

import sys
from functools import cache
from inspect import iscoroutinefunction
from typing import Any, TypeVar, Unpack

from hansard_tui.record import filing
from hansard_tui.record.background import begin_fetch, is_background, record_or_await
from hansard_tui.record.calls import ModelCall
from hansard_tui.record.exchange import Exchange, Outcome, never_raising
from hansard_tui.record.recorder import SessionRecorder
from hansard_tui.record.scope import Details, Scope, checked, current_scope, details_for
from hansard_tui.record.syncing import logger
from hansard_tui.record.turn import Turn
from hansard_tui.record.unplaced import open_unplaced
from hansard_tui.wire import api_for_path
from hansard_tui.wire.model import RESPONSES

Client = TypeVar("Client")


_SEND_ONCE = "_send_single_request"
_PROVIDERS = {
    "api.openai.com": "openai",
    "api.anthropic.com": "anthropic",
    "openai.azure.com": "azure.ai.openai",
}


def capture(client: Client, **details: Unpack[Details]) -> Client:
    """Gives the same client back. `details` go on all its calls; `describe` overrides them for some."""
    http: Any = getattr(client, "_client", client)
    send = getattr(http, _SEND_ONCE, None)
    if send is None:
        raise TypeError(f"capture takes an openai, anthropic or httpx client, not {type(client).__name__}")
    if isinstance(send, _Sender):
        if details and details != send.details:
            raise ValueError(
                "this client shares its HTTP client with one that is captured with other details; "
                "give what differs with describe(...)"
            )
        return client
    packages = [kind.__module__.partition(".")[0] for kind in type(http).__mro__]
    library = next(name for name in packages if name in ("httpx", "httpx2"))
    sender = _AsyncSender if iscoroutinefunction(send) else _SyncSender
    setattr(http, _SEND_ONCE, sender(send, library, checked(details)))
    return client


def _provider(host: str) -> str:
    return next((name for domain, name in _PROVIDERS.items() if f".{host}".endswith(f".{domain}")), host)


def _record(
    session: SessionRecorder,
    turn: Turn | None,
    body: bytes,
    api: str,
    headers: Any,
    details: Details,
    *,
    then_close: bool = False,
) -> Exchange | None:
    call = ModelCall(session, turn, api, headers)
    in_background = api == RESPONSES and is_background(body)

    def on_end(outcome: Outcome) -> None:
        with never_raising(session):
            if in_background:
                record_or_await(session, call, outcome)
            else:
                outcome.record(call)
        if then_close:
            session.close(wait=False)

    with never_raising(session):
        call.request(body, details)
        return Exchange(session, on_end)
    if then_close:
        session.close(wait=False)
    return None


class _Sender:
    def __init__(self, send: Any, library: str, details: Details) -> None:
        self._send = send
        self._library = library
        self.details = details
        self._warned = False

    def _begin(self, request: Any) -> Exchange | None:
        scope = current_scope()
        with never_raising(scope.session if scope else None):
            api = api_for_path(request.url.path) if request.method == "POST" else None
            if api is None:
                return begin_fetch(request.method, request.url.path, request.headers)
            # A redirected request has yet to be read. A generator must not be: it could no longer be sent.
            in_memory = isinstance(request.stream, sys.modules[self._library].ByteStream)
            return self._begin_call(scope, request, request.read() if in_memory else request.content, api)
        return None

    def _begin_call(self, scope: Scope | None, request: Any, body: bytes, api: str) -> Exchange | None:
        place = filing.place(scope, body, api)
        details = Details(provider=_provider(request.url.host)) | self.details | details_for(scope, place)
        if place and not place.session.writer.closed:
            exchange = _record(place.session, place.turn, body, api, request.headers, details)
            if exchange or not place.session.writer.closed:
                return exchange
            place = None  # another thread closed it just now
        own_handle = place.session.reopened() if place and place.session.folder.is_dir() else open_unplaced(scope)
        if own_handle:
            return _record(own_handle, None, body, api, request.headers, details, then_close=True)
        if not self._warned:
            self._warned = True
            logger.warning(
                "hansard-tui: a model call was not recorded: no session has been opened, so there is no root"
            )
        return None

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
