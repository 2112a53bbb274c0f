"""Who may use the gateway, and how much of it."""

import asyncio
import hmac
import re
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

from aiohttp import web

from hansard_tui.errors import HansardError
from hansard_tui.text.hosts import is_loopback

TOKEN_VARIABLE = "HANSARD_TOKEN"
MAX_HEADER_BYTES = 64 * 1024
MAX_BODY_BYTES = 64 * 1024 * 1024
MAX_HELD_BYTES = 256 * 1024 * 1024
BODY_TIMEOUT_S = 60


class Refusal(Exception):
    """The gateway's own answer to a request that goes no further."""

    def __init__(self, status: int, reason: str) -> None:
        super().__init__(reason)
        self.status = status

    def response(self) -> web.Response:
        """In the shape of a provider's error, so that an SDK shows the reason."""
        error = {"type": "gateway_error", "message": f"hansard-tui record: {self}"}
        return web.json_response({"type": "error", "error": error}, status=self.status)


class Admission:
    def __init__(self, host: str, token: str | None) -> None:
        if token and not re.fullmatch(r"[\w.~-]{16,}", token, re.ASCII):
            raise HansardError(f"{TOKEN_VARIABLE} must be 16 or more letters, digits, `-`, `_`, `.` or `~`")
        if not token and not is_loopback(host):
            raise HansardError(f"listening on {host or 'every address'} needs a token in {TOKEN_VARIABLE}")
        self._token = token

    @property
    def prefix(self) -> str:
        """How a program that can be given only a base URL shows the token."""
        return f"/{self._token}" if self._token else ""

    def admit(self, request: web.BaseRequest) -> str:
        """The request's path, without the token."""
        if not request.raw_path.startswith("/"):
            raise Refusal(400, "this is not a general proxy: use it as a base URL")
        if "Origin" in request.headers or "Sec-Fetch-Site" in request.headers:
            raise Refusal(403, "requests from web pages are refused")
        path = request.raw_path.partition("?")[0]
        if not self._token:
            # A page can point a name of its own at this address, but then its requests bear that name.
            if not is_loopback(_hostname(request.headers.get("Host", ""))):
                raise Refusal(403, "without a token, the Host header must be localhost or a loopback address")
            return path
        first, _, rest = path[1:].partition("/")
        if self._is_token(first):
            return f"/{rest}"
        if self._is_token(request.headers.get("X-Hansard-Token", "")):
            return path
        raise Refusal(401, "give the token in X-Hansard-Token, or as the first part of the path")

    def _is_token(self, given: str) -> bool:
        return given.isascii() and hmac.compare_digest(given, self._token or "")


def _hostname(host: str) -> str:
    try:
        return urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""


class BodyBudget:
    """Bounds the bodies that all open requests hold together."""

    def __init__(self) -> None:
        self.held = 0

    @contextmanager
    def share(self) -> Iterator["Share"]:
        share = Share(self)
        try:
            yield share
        finally:
            self.held -= share.size


class Share:
    """What one request holds."""

    def __init__(self, budget: BodyBudget) -> None:
        self._budget = budget
        self.size = 0

    def take(self, size: int) -> bool:
        if self._budget.held + size > MAX_HELD_BYTES:
            return False
        self._budget.held += size
        self.size += size
        return True

    async def read(self, request: web.BaseRequest) -> bytes:
        """The whole body, as it was sent."""
        too_large = Refusal(413, f"a body may be at most {MAX_BODY_BYTES >> 20} MB")
        if (request.content_length or 0) > MAX_BODY_BYTES:
            raise too_large
        invite_body(request)
        pieces = []
        try:
            async with asyncio.timeout(BODY_TIMEOUT_S):
                while piece := await request.content.readany():
                    if not self.take(len(piece)):
                        raise Refusal(503, f"open requests already hold {MAX_HELD_BYTES >> 20} MB; try again")
                    if self.size > MAX_BODY_BYTES:
                        raise too_large
                    pieces.append(piece)
        except TimeoutError:
            raise Refusal(408, f"the body did not arrive within {BODY_TIMEOUT_S} seconds") from None
        return b"".join(pieces)


def invite_body(request: web.BaseRequest) -> None:
    """curl waits to be asked for a large one."""
    if request.headers.get("Expect", "").lower() == "100-continue" and request.transport:
        request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
