"""Does the gateway's writing, one job at a time and in order."""

import asyncio
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from msgspec import Struct

from hansard_tui.record.exchange import never_raising

# Up to this size a job takes a few milliseconds at most, and handing it to a thread would cost more than it saves.
_QUICK_BYTES = 256 * 1024


class _Job(Struct):
    work: Callable[[], object]
    is_quick: bool
    done: asyncio.Future[None]


class WriteQueue:
    """A job's fault is reported, and never reaches the call."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "hansard-tui writes")
        self._jobs: deque[_Job] = deque()  # the first is under way

    def write(self, work: Callable[[], object], size: int | None = None) -> None:
        """`size` is that of the body which it handles. A job of unknown size never holds up other calls' streams."""
        is_quick = size is not None and size <= _QUICK_BYTES
        self._jobs.append(_Job(work, is_quick, asyncio.get_running_loop().create_future()))
        if len(self._jobs) == 1:
            self._start()

    async def written(self) -> None:
        """Waits for the jobs so far. They go on even if the caller is cancelled."""
        if self._jobs:
            await asyncio.shield(self._jobs[-1].done)

    def close(self) -> None:
        self._thread.shutdown()
        for job in list(self._jobs)[1:]:
            _do(job.work)
        self._jobs.clear()

    def _start(self) -> None:
        """Quick jobs that waited for a slow one are done here too: on the thread, the queue would never empty."""
        while self._jobs and self._jobs[0].is_quick:
            _do(self._jobs[0].work)
            self._jobs.popleft().done.set_result(None)
        if self._jobs:
            running = asyncio.get_running_loop().run_in_executor(self._thread, _do, self._jobs[0].work)
            running.add_done_callback(self._go_on)

    def _go_on(self, _ended: object) -> None:
        if self._jobs:
            self._jobs.popleft().done.set_result(None)
            self._start()


def _do(work: Callable[[], object]) -> None:
    with never_raising(None):
        work()
