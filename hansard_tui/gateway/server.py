"""Listens, and gives each request to the relay or to the OTLP receiver."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from aiohttp import web
from aiohttp.http import HttpProcessingError

from hansard_tui.errors import HansardError
from hansard_tui.gateway.admission import MAX_HEADER_BYTES, Admission, BodyBudget, Refusal
from hansard_tui.gateway.receiver import Receiver
from hansard_tui.gateway.relay import Relay
from hansard_tui.gateway.routes import SIGNALS, Routes
from hansard_tui.gateway.writes import WriteQueue
from hansard_tui.record.derived.switchboard import Switchboard
from hansard_tui.record.process import share_of_descriptors
from hansard_tui.record.syncing import logger

MAX_CONNECTIONS = 1024
SILENT_S = 120  # after which a connection with no request under way is closed
_GRACE_S = 5  # for calls that are under way when it stops
_TICK_S = 0.5
_OTLP_PATHS = {f"/v1/{signal}": signal for signal in SIGNALS}
_BUSY = b"hansard-tui record: too many connections; try again\n"


def _is_our_fault(entry: logging.LogRecord) -> bool:
    """The sender of bad HTTP is told so. The report would quote a header, which may hold a key."""
    return not (entry.exc_info and isinstance(entry.exc_info[1], HttpProcessingError))


_http_log = logging.getLogger(__name__)
_http_log.addFilter(_is_our_fault)


class Gateway:
    def __init__(self, switchboard: Switchboard, routes: Routes, admission: Admission) -> None:
        self._switchboard = switchboard
        self._routes = routes
        self._admission = admission
        self._budget = BodyBudget()
        self._writes = WriteQueue()
        self._relay = Relay(switchboard, self._writes)
        self._receiver = Receiver(switchboard)
        self._http = web.Server(
            self._handle,
            handler_cancellation=True,
            auto_decompress=False,
            access_log=None,
            logger=_http_log,
            keepalive_timeout=SILENT_S,
            max_field_size=MAX_HEADER_BYTES,
        )
        # Each takes two descriptors, and the recorder up to a quarter of all.
        self._most_connections = share_of_descriptors(3, MAX_CONNECTIONS)
        self._unheard: dict[web.RequestHandler, float] = {}  # connections yet to send a request, and since when

    @asynccontextmanager
    async def listening(self, host: str, port: int) -> AsyncIterator[str]:
        """Gives its URL. On leaving, all that came is in the log."""
        try:
            try:
                # One address, so that one port is chosen.
                address = "127.0.0.1" if host == "localhost" else host
                server = await asyncio.get_running_loop().create_server(self._connect, address, port, backlog=1024)
            except OSError as error:
                raise HansardError(f"cannot listen on {host} port {port}: {error.strerror}") from None
            housekeeping = asyncio.create_task(self._keep_house())
            try:
                yield _url(*server.sockets[0].getsockname()[:2])
            finally:
                server.close()
                self._http.pre_shutdown()
                await self._http.shutdown(_GRACE_S)
                housekeeping.cancel()
                await self._writes.written()
                await self._receiver.convert(everything=True)
        finally:
            await self._relay.close()
            self._writes.close()
            self._receiver.close()
            self._switchboard.close()

    def _connect(self) -> asyncio.BaseProtocol:
        if len(self._http.connections) >= self._most_connections:
            return _Busy()
        connection = self._http()
        self._unheard[connection] = asyncio.get_running_loop().time()
        return connection

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        self._unheard.pop(request.protocol, None)
        try:
            path = self._admission.admit(request)
            with self._budget.share() as share:
                if request.method == "POST" and path in _OTLP_PATHS:
                    return await self._export(request, _OTLP_PATHS[path], await share.read(request))
                route = self._routes.find(path)
                if route is None:
                    raise Refusal(404, "there is no upstream for this path; name one with --upstream")
                return await self._relay.handle(request, *route, share)
        except Refusal as refusal:
            return refusal.response()

    async def _export(self, request: web.BaseRequest, signal: str, body: bytes) -> web.StreamResponse:
        collector = self._routes.collectors.get(signal)
        if collector is None:
            return await self._receiver.store(request, signal, body)
        try:
            await self._receiver.store(request, signal, body)
        except Refusal as refusal:
            logger.error("hansard-tui: %s", refusal)
        return await self._relay.forward(request, collector, "", body)

    async def _keep_house(self) -> None:
        loop = asyncio.get_running_loop()
        while True:
            await asyncio.sleep(_TICK_S)
            for connection, since in list(self._unheard.items()):
                silent_s = loop.time() - since
                has_closed = connection.transport is None and silent_s > _TICK_S  # a new one has no transport either
                if has_closed or silent_s > SILENT_S:
                    del self._unheard[connection]
                    connection.force_close()
            self._writes.write(self._switchboard.tidy)
            await self._receiver.convert()


class _Busy(asyncio.Protocol):
    def connection_made(self, transport: Any) -> None:
        head = b"HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\nContent-Length: %d\r\n\r\n" % len(_BUSY)
        transport.write(head + _BUSY)
        transport.write_eof()
        # To close with the request unread would reset the connection, and the answer would be lost.
        asyncio.get_running_loop().call_later(_TICK_S, transport.abort)


def _url(address: str, port: int) -> str:
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address, address)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
