"""Processes that share a search's work. They are spawned, since a search may run on any thread."""

import gc
import os
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from hansard_tui.record.process import follow_parent
from hansard_tui.storage.temporary import remove_all

MOST_WORKERS = 8


def worker_count() -> int:
    return min(os.cpu_count() or 1, MOST_WORKERS)


def start_workers(count: int) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(count, get_context("spawn"), _start_worker, (gc.get_threshold(),))


def _start_worker(gc_thresholds: tuple[int, int, int]) -> None:
    gc.set_threshold(*gc_thresholds)
    follow_parent(remove_all)
