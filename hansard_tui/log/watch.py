"""Wakes a reader when a log may have changed."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from threading import Event

POLL_S = 0.5


def wakeups(path: Path, stop: Event) -> Iterator[None]:
    """Yields soon after a change, and every `POLL_S` anyway, until `stop` is set.

    File events are only a hint: they miss network mounts, recreated folders and writes made before the watch began.
    The reader compares sizes on each wake-up.
    """
    import watchfiles

    folder = path if path.is_dir() else path.parent
    while not stop.is_set():
        with suppress(OSError, RuntimeError):  # the folder is gone, or the system has no watches left
            watched = folder.stat().st_ino
            for _ in watchfiles.watch(
                folder,
                watch_filter=None,
                debounce=15,
                step=10,  # it wakes within two steps, and each costs an idle reader something
                stop_event=stop,
                rust_timeout=int(POLL_S * 1000),
                yield_on_timeout=True,
                recursive=False,
            ):
                yield
                if folder.stat().st_ino != watched:
                    break
        if not stop.wait(POLL_S):
            yield
