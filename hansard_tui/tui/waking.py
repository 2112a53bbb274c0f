"""Wakes the app when a log may have changed."""

import asyncio
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from hansard_tui.log.watch import wakeups


async def wake_on_changes(path: Path, wake: Callable[[], None]) -> None:
    """Until it is cancelled."""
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
