"""Pools that read sessions side by side, and end with the search that started them."""

import gc
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor
from typing import TypeVar

from hansard_tui.errors import HansardError

Job = TypeVar("Job")
Outcome = TypeVar("Outcome")


def mapped(pool: Executor, read: Callable[[Job], Outcome], sessions: list[Job], at_once: int) -> Iterator[Outcome]:
    try:
        yield from pool.map(read, sessions, chunksize=at_once)
    except BrokenExecutor:
        raise HansardError(
            "a process that was indexing sessions was killed; the next search goes on from here"
        ) from None
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def process_pool(workers: int) -> Executor:
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    return ProcessPoolExecutor(workers, get_context("spawn"), _follow_parent, (gc.get_threshold(),))


def _follow_parent(thresholds: tuple[int, int, int]) -> None:
    """A worker collects garbage as its parent does, leaves Ctrl-C to it, and does not outlive it."""
    from multiprocessing import parent_process

    def wait() -> None:
        if parent := parent_process():
            parent.join()
        os._exit(1)

    gc.set_threshold(*thresholds)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=wait, daemon=True).start()
