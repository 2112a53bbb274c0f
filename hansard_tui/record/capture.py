"""`capture(client)`: has an `openai` or `anthropic` client record its own model calls.

Both SDKs send through an httpx client. We wrap the one method of that instance which makes a single exchange: it
sees each retry, the bytes after the user's own hooks, and failed connections, and it leaves the transport alone.
"""

import logging
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from inspect import iscoroutinefunction
from typing import Any, TypeVar, Unpack

from hansard_tui.errors import WriterError
from hansard_tui.record.calls import ModelCall
from hansard_tui.record.recorder import SessionRecorder
from hansard_tui.record.scope import Details, checked, current_details, current_scope
from hansard_tui.record.turn import Turn
from hansard_tui.wire import api_for_path

Client = TypeVar("Client")

logger = logging.getLogger("hansard_tui")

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
    library = next(name for name in packages if name.startswith("httpx"))
    sender = _AsyncSender if iscoroutinefunction(send) else _SyncSender
    setattr(http, _SEND_ONCE, sender(send, library, checked(details)))
    return client


def _provider(host: str) -> str:
    return next((name for domain, name in _PROVIDERS.items() if f".{host}".endswith(f".{domain}")), host)


@contextmanager
def never_raising(session: SessionRecorder | None) -> Iterator[None]:
    """An SDK takes an exception for a failed connection, and sends the request again. So we report, and go on."""
    try:
        yield
    except Exception as error:
        # Only our own messages are known to hold no secret.
        reason = str(error) if isinstance(error, WriterError) else type(error).__name__
        if session and not isinstance(error, WriterError):
            session.writer.count_loss(reason)
        logger.error("hansard-tui: a model call was not recorded in full: %s", reason)


class Exchange:
    """One HTTP exchange. As a `with` block, it records an exception as its end and lets it pass."""

    def __init__(
        self, session: SessionRecorder, turn: Turn | None, body: bytes, api: str, headers: Any, details: Details
    ) -> None:
        self.session = session
        self.chunks: list[bytes] = []
        self._call = ModelCall(session, turn, body, api, headers, details)
        # Not the response itself: it owns the stream that owns us, and an abandoned one should be freed at once.
        self._status: int | None = None
        self._headers: Any = {}
        self._decoder: Any = None
        self._pid = os.getpid()
        self._finished = threading.Lock()  # taken once, by whoever finishes
        session.unfinished.add(self.finish)

    def answered(self, response: Any) -> bool:
        """Whether the body is still to come."""
        self._status, self._headers = response.status_code, response.headers
        if response.is_closed:  # from a mock or a cache
            self.chunks.append(response.content)
            self.finish()
            return False
        if "content-encoding" in response.headers:
            self._decoder = type(response)
        return True

    def finish(self, error: BaseException | None = None) -> None:
        if os.getpid() != self._pid or not self._finished.acquire(blocking=False):
            return
        self.session.unfinished.discard(self.finish)
        with never_raising(self.session):
            body, undecodable = self._body()
            self._call.response(
                body,
                status=None if isinstance(error, Exception | None) else "incomplete",  # cancelled or interrupted
                http_status=self._status,
                error=error or undecodable,
                headers=self._headers,
            )

    def _body(self) -> tuple[bytes | None, Exception | None]:
        """As much as can be decoded, with the HTTP library's own decoders."""
        chunks, self.chunks = self.chunks, []
        if self._status is None:
            return None, None
        if not self._decoder:
            return b"".join(chunks), None
        decoded = bytearray()
        try:
            for chunk in self._decoder(200, headers=self._headers, content=iter(chunks)).iter_bytes():
                decoded += chunk
        except Exception as error:
            return bytes(decoded), error
        return bytes(decoded), None

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if error and not isinstance(error, GeneratorExit):
            self.finish(error)


class _Sender:
    def __init__(self, send: Any, library: str, details: Details) -> None:
        self._send = send
        self._library = library
        self.details = details
        self._warned = False

    def _begin(self, request: Any) -> Exchange | None:
        scope = current_scope()
        with never_raising(scope and scope.session):
            api = api_for_path(request.url.path) if request.method == "POST" else None
            if api is None:
                return None
            if scope and not scope.session.writer.closed:
                # A task can outlive the turn that started it, and then works for somebody else.
                turn = None if scope.turn is None or scope.turn.ended else scope.turn
                details = Details(provider=_provider(request.url.host)) | self.details | current_details()
                # A redirected request has yet to be read. A generator must not be: it could no longer be sent.
                in_memory = isinstance(request.stream, sys.modules[self._library].ByteStream)
                body = request.read() if in_memory else request.content
                return Exchange(scope.session, turn, body, api, request.headers, details)
            if not self._warned:
                self._warned = True
                logger.warning(
                    "hansard-tui: a model call outside any open session was not recorded. "
                    "In a new thread or process, make it inside `with session.attach(turn):`."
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
