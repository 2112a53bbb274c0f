"""One captured HTTP exchange, from its request to whichever way it ends."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from msgspec import Struct

from hansard_tui.errors import WriterError
from hansard_tui.record import bedrock
from hansard_tui.record.calls import ModelCall
from hansard_tui.record.recorder import SessionRecorder
from hansard_tui.record.syncing import logger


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


class Outcome(Struct):
    body: Any  # bytes; a dict if it was rebuilt; or None
    http_status: int | None
    headers: Any
    error: BaseException | str | None
    status: str | None = None  # if something other than the exchange itself tells

    def record(self, call: ModelCall) -> None:
        interrupted = not isinstance(self.error, Exception | str | None)  # as by a cancellation
        status = "incomplete" if interrupted else self.status
        body = self.body
        if body and self.headers.get("content-type") == bedrock.EVENT_STREAM:
            body = list(bedrock.events_in(body))
        call.response(body, status=status, http_status=self.http_status, error=self.error, headers=self.headers)


class Exchange:
    """Gathers a response, and hands it to `on_end` once. As a `with` block, it takes an exception for the end."""

    def __init__(self, session: SessionRecorder | None, on_end: Callable[[Outcome], None]) -> None:
        self.session = session
        self.chunks: list[bytes] = []
        self._on_end = on_end
        # Not the response itself: it owns the stream that owns us, and an abandoned one should be freed at once.
        self._status: int | None = None
        self._headers: Any = {}
        self._decoder: Any = None
        self._pid = os.getpid()
        self._finished = threading.Lock()  # taken once, by whoever finishes
        if session:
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
        if self._take_the_end():
            with never_raising(self.session):
                body, undecodable = self._body()
                self._on_end(Outcome(body, self._status, self._headers, error or undecodable))

    def end_with(self, outcome: Outcome) -> None:
        """In place of `finish`, for a response that was gathered earlier."""
        if self._take_the_end():
            self._on_end(outcome)

    def _take_the_end(self) -> bool:
        if os.getpid() != self._pid or not self._finished.acquire(blocking=False):
            return False
        if self.session:
            self.session.unfinished.discard(self.finish)
        return True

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
