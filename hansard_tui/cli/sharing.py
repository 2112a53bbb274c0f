"""Shares the printing of a large session among processes. A forked one already has the session, so none is copied."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import TypeVar

from hansard_tui.attribution.bounds import LENGTH
from hansard_tui.record.process import follow_parent

_Item = TypeVar("_Item")

BATCH = 3 * LENGTH  # whole stretches, so that no two processes weigh the same one
_ENOUGH_TO_WARM = 100
_WORTH_SHARING = 5  # batches
_MOST_PROCESSES = 4
_MOST_AHEAD = 8  # batches that may wait for a slow reader

_render_batch: Callable[[int], bytes]  # set in each worker


def rendered(items: Sequence[_Item], render: Callable[[Sequence[_Item]], bytes]) -> Iterator[bytes]:
    """`render` of each batch, in order. It must not depend on which batches came before."""

    def render_batch(start: int) -> bytes:
        return render(items[start : start + BATCH])

    starts = deque(range(0, len(items), BATCH))
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 1
    if len(starts) >= _WORTH_SHARING and cores > 1:
        render(items[:_ENOUGH_TO_WARM])  # this builds the lookups that the rest will use, once for all processes
        yield from _from_pool(render_batch, starts, min(cores, _MOST_PROCESSES))
    yield from map(render_batch, starts)


def _from_pool(render_batch: Callable[[int], bytes], starts: deque[int], processes: int) -> Iterator[bytes]:
    """Takes from `starts` what it has given. If a worker is killed, the rest is left there."""
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor  # 15 ms: too slow for a small session
    from multiprocessing import get_context

    pool = ProcessPoolExecutor(processes, get_context("fork"), _start_worker, (render_batch,))
    try:
        with suppress(BrokenProcessPool):
            ahead = deque([pool.submit(_work, starts[0])])
            while ahead:
                while len(ahead) < min(_MOST_AHEAD, len(starts)):
                    ahead.append(pool.submit(_work, starts[len(ahead)]))
                yield ahead.popleft().result()
                starts.popleft()
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker(render_batch: Callable[[int], bytes]) -> None:
    global _render_batch
    _render_batch = render_batch
    follow_parent()


def _work(start: int) -> bytes:
    return _render_batch(start)
