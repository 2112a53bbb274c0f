"""Wakes the app when a log may have changed."""

import asyncio
import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from hansard_tui.log.watch import POLL_S, wakeups

_BURST_S = 0.001  # events that are written together are read together
_REST_S = 0.015  # a flood is read in batches, but small ones: a key waits for each
_WRITTEN_MOVED_MADE_OR_REMOVED = 0xFC6  # inotify's mask
_READ_BYTES = 64 * 1024


async def wake_on_changes(path: Path, wake: Callable[[], None]) -> None:
    """Soon after a change, and every `POLL_S` anyway, until it is cancelled."""
    if sys.platform == "linux":
        await _wait_on_inotify(path if path.is_dir() else path.parent, wake)
    await _wait_on_a_thread(path, wake)


async def _wait_on_inotify(folder: Path, wake: Callable[[], None]) -> None:
    """`watchfiles` looks at its queue in steps, which costs 15 ms a change and half of an idle app's time.

    Returns only if the system has no queue to give.
    """
    import ctypes  # after the first screen

    libc = ctypes.CDLL(None)
    queue = libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
    if queue < 0:
        return
    try:
        while True:
            libc.inotify_add_watch(queue, os.fsencode(folder), _WRITTEN_MOVED_MADE_OR_REMOVED)  # it may be a new folder
            wake()
            await asyncio.sleep(_REST_S)
            if await _is_readable_within(queue, POLL_S):
                await asyncio.sleep(_BURST_S)
                os.read(queue, _READ_BYTES)
    finally:
        os.close(queue)


async def _is_readable_within(descriptor: int, seconds: float) -> bool:
    loop, readable = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(descriptor, readable.set)
    try:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await readable.wait()
    finally:
        loop.remove_reader(descriptor)
    return readable.is_set()


async def _wait_on_a_thread(path: Path, wake: Callable[[], None]) -> None:
    loop, stop = asyncio.get_running_loop(), threading.Event()

    def watch() -> None:
        with suppress(RuntimeError):  # the loop has closed
            for _ in wakeups(path, stop):
                loop.call_soon_threadsafe(wake)

    thread = threading.Thread(target=watch, name="watch", daemon=True)
    thread.start()
    try:
        await asyncio.Future()
    finally:
        stop.set()
        thread.join(1)  # the watcher's native code must not outlive the interpreter
