"""Passes a request on, and its response back piece by piece. A model call is recorded on the way."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from typing import Any

import aiohttp
from aiohttp import web
from multidict import CIMultiDict, CIMultiDictProxy
from yarl import URL

from hansard_tui.gateway.admission import MAX_HEADER_BYTES, Refusal, Share, invite_body
from hansard_tui.gateway.encodings import Decoder, decode_whole, readable_encodings
from hansard_tui.gateway.routes import Upstream
from hansard_tui.gateway.writes import WriteQueue
from hansard_tui.record.background import id_fetched_by
from hansard_tui.record.calls import provider_at
from hansard_tui.record.derived.sent import Sent
from hansard_tui.record.derived.switchboard import PendingCall, Switchboard
from hansard_tui.record.exchange import Outcome
from hansard_tui.record.syncing import logger
from hansard_tui.wire import api_for_path
from hansard_tui.wire.model import RESPONSES

# These describe one connection, and not the message.
_OF_ONE_HOP = frozenset(
    {"connection", "keep-alive", "proxy-authenticate", "proxy-authorization", "proxy-connection"}
    | {"te", "trailer", "transfer-encoding", "upgrade", "host", "expect"}
)
_NOT_ADDED = ("Accept", "Accept-Encoding", "User-Agent", "Content-Type")
_CONNECT_TIMEOUT_S = 60
# The request is written while the model thinks: long enough after it was sent for all of it to have left.
_HEAD_START_S = 0.002
# Quotes and line ends are escaped inside JSON text, so a model's words cannot pass for these.
_LAST_EVENT = re.compile(
    rb'\ndata: ?\[DONE\]|(?:\nevent: ?|"type": ?")(?:message_stop|response\.(?:completed|incomplete|failed))["\r\n]'
)
_LAST_EVENT_BYTES = 48
_EVENT_ENDS = (b"\n\n", b"\r\n\r\n")
_LINGER_S = 0.1  # for what follows a stream's last event
_UPSTREAM_FAULTS = (aiohttp.ClientError, OSError)


class _Cancelled(BaseException):
    """Like a cancellation, it leaves the call incomplete rather than failed."""


class Relay:
    def __init__(self, switchboard: Switchboard, writes: WriteQueue) -> None:
        self._switchboard = switchboard
        self._writes = writes
        self._client = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=4),  # under the 5 s at which many servers close
            timeout=aiohttp.ClientTimeout(sock_connect=_CONNECT_TIMEOUT_S),
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=_NOT_ADDED,
            auto_decompress=False,
            max_field_size=MAX_HEADER_BYTES,
        )

    async def close(self) -> None:
        await self._client.close()

    async def handle(self, request: web.BaseRequest, upstream: Upstream, path: str, share: Share) -> web.StreamResponse:
        if "Upgrade" in request.headers and "websocket" in request.headers["Upgrade"].lower():
            raise Refusal(426, "WebSockets are not passed on; use HTTP")
        api = api_for_path(path) if request.method == "POST" else None
        fetched_id = id_fetched_by(request.method, path)
        if api is None and fetched_id is None:
            invite_body(request)
            return await self.forward(request, upstream, path, request.content if request.body_exists else None)
        body = await share.read(request)
        sent = Sent.over_http(body, api or RESPONSES, request.headers, {"provider": provider_at(upstream.host)})
        call = _RecordedCall(self._switchboard, self._writes, sent, share, fetched_id)
        try:
            return await self.forward(request, upstream, path, body or None, call)
        finally:
            call.end(_Cancelled("the caller hung up, or the gateway was stopped"))

    async def forward(
        self, request: web.BaseRequest, upstream: Upstream, path: str, body: Any, call: "_RecordedCall | None" = None
    ) -> web.StreamResponse:
        headers = _end_to_end(request.headers)
        if call and "Accept-Encoding" in headers:
            headers["Accept-Encoding"] = readable_encodings(headers["Accept-Encoding"])
        url = URL(upstream.url(path, request.raw_path.partition("?")[2]), encoded=True)
        try:
            answer = await self._client.request(
                request.method, url, headers=headers, data=body, proxy=upstream.proxy, allow_redirects=False
            )
        except (*_UPSTREAM_FAULTS, ValueError) as error:
            refusal = Refusal(502, f"no answer from {upstream.host} ({_cause(error)})")
            if call:
                await call.ended(ConnectionError(str(refusal)))
            raise refusal from None
        async with answer:
            response = web.StreamResponse(status=answer.status, reason=answer.reason)
            response.headers.extend(_end_to_end(answer.headers))
            pieces = call.pieces(answer) if call else answer.content.iter_any()
            try:
                if call and answer.content.at_eof():  # the headers are then the whole answer
                    await call.ended()
                await response.prepare(request)
                async for piece in pieces:
                    await response.write(piece)
            except _UPSTREAM_FAULTS:
                # Ending the response in good order would pass off a part as the whole.
                if request.transport:
                    request.transport.close()
            return response


def _end_to_end(headers: CIMultiDictProxy[str]) -> CIMultiDict[str]:
    dropped = _OF_ONE_HOP | {name.strip() for name in headers.get("Connection", "").lower().split(",")}
    kept: CIMultiDict[str] = CIMultiDict()
    for name, value in headers.items():
        if name.lower() not in dropped and not name.lower().startswith("x-hansard-"):
            kept.add(name, value)
    return kept


def _cause(error: Exception) -> str:
    """Not the error's own text, which may quote a URL with a key in it."""
    return getattr(error, "strerror", None) or type(error).__name__


class _RecordedCall:
    """The caller has the end of an answer only once the call is in the log."""

    def __init__(
        self, switchboard: Switchboard, writes: WriteQueue, sent: Sent, share: Share, fetched_id: str | None
    ) -> None:
        """With `fetched_id`, it is no call of its own, and may bring the reply to one in the background."""
        self._fetched_id = fetched_id
        self._switchboard = switchboard
        self._writes = writes
        self._sent = sent
        self._share = share
        self._body = sent.body if isinstance(sent.body, bytes) else b""
        self._encoding = sent.headers.get("Content-Encoding", "")
        self._pending: PendingCall | None = None
        self._timer: asyncio.TimerHandle | None = asyncio.get_running_loop().call_later(_HEAD_START_S, self._begin)
        self._answer: aiohttp.ClientResponse | None = None
        self._decoder = Decoder("")
        self._kept = bytearray()
        self._unkept: Exception | None = None  # why the rest of the answer is not kept
        self._saw_last_event = False
        self._has_ended = False

    def pieces(self, answer: aiohttp.ClientResponse) -> AsyncIterator[bytes]:
        self._answer = answer
        self._decoder = Decoder(answer.headers.get("Content-Encoding", ""))
        return self._pieces(answer.content)

    async def _pieces(self, content: aiohttp.StreamReader) -> AsyncIterator[bytes]:
        held: list[bytes] = []
        try:
            while not self._has_ended:
                with suppress(TimeoutError):
                    # An SDK stops reading at the last event, whether or not the server then ends the stream.
                    is_whole = self._saw_last_event and self._kept.endswith(_EVENT_ENDS)
                    piece = await asyncio.wait_for(content.readany(), _LINGER_S if is_whole else None)
                    self._keep(piece)
                    if not content.at_eof():
                        if self._saw_last_event and not self._unkept:
                            held.append(piece)
                        else:
                            yield b"".join((*held, piece))
                            held.clear()
                        continue
                    held.append(piece)
                await self.ended()
        except _UPSTREAM_FAULTS as error:
            broke_off = ConnectionError(f"the reply broke off ({_cause(error)})")
            await self.ended(None if self._saw_last_event else broke_off)
            yield b"".join(held)
            raise
        yield b"".join(held)
        async for piece in content.iter_any():
            yield piece

    def _keep(self, piece: bytes) -> None:
        if self._unkept:
            return
        try:
            decoded = self._decoder.decode(piece)
            if not self._share.take(len(decoded)):
                raise ValueError("the gateway had no room for the rest of the reply")
        except ValueError as error:
            self._unkept = error
            return
        searched = max(0, len(self._kept) - _LAST_EVENT_BYTES)
        self._kept += decoded
        self._saw_last_event = self._saw_last_event or bool(_LAST_EVENT.search(self._kept, searched))

    async def ended(self, error: BaseException | None = None) -> None:
        self.end(error)
        await self._writes.written()

    def end(self, error: BaseException | None) -> None:
        """Only the first end counts."""
        if self._has_ended:
            return
        self._has_ended = True
        outcome = Outcome(None, None, {}, error)
        if self._answer:
            outcome = Outcome(bytes(self._kept), self._answer.status, self._answer.headers, error or self._unkept)
        write = partial(self._write_response, outcome, datetime.now(UTC))
        self._begin()
        self._writes.write(write, len(self._kept))

    def _begin(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
            if not self._fetched_id:
                self._writes.write(self._write_request, None if self._encoding else len(self._body))

    def _write_request(self) -> None:
        try:
            self._sent.body = decode_whole(self._body, self._encoding)
        except ValueError as error:
            logger.error("hansard-tui: a request is recorded without its body: %s", error)
            self._sent.body = None  # it cannot be searched for secrets
        self._pending = self._switchboard.begin(self._sent)

    def _write_response(self, outcome: Outcome, at: datetime) -> None:
        if self._pending:
            self._switchboard.end(self._pending, outcome, at)
        elif self._fetched_id:
            self._switchboard.fetched(self._fetched_id, self._sent.headers, outcome, at)
