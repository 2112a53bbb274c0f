"""Does the gateway's writing, one job at a time and in order."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

from hansard_tui.record.exchange import never_raising

# Up to this size a job takes a few milliseconds at most, and handing it to a thread would cost more than it saves.
_QUICK_BYTES = 256 * 1024


class Scribe:
    """A job's fault is reported, and never reaches the call."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "hansard-tui scribe")
        self._last: Future[None] | None = None

    def write(self, job: Callable[[], object], size: int | None = None) -> None:
        """`size` is that of the body which it handles. A job of unknown size never holds up other calls' streams."""
        if size is not None and size <= _QUICK_BYTES and self._is_idle():
            _do(job)
        else:
            self._last = self._thread.submit(_do, job)

    async def written(self) -> None:
        """Waits for the jobs so far. They go on even if the caller is cancelled."""
        if self._last and not self._is_idle():
            await asyncio.shield(asyncio.wrap_future(self._last))

    def close(self) -> None:
        self._thread.shutdown()

    def _is_idle(self) -> bool:
        return self._last is None or self._last.done()


def _do(job: Callable[[], object]) -> None:
    with never_raising(None):
        job()
