"""Tells which paths may have changed, in a set of folders that itself changes."""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable

import watchfiles

from hansard_tui.log.watch import POLL_S

_REWATCH_S = 2.0
_MOST_POLLED = 32
_WAIT_MS = 50

_Watcher = Generator[set[tuple[watchfiles.Change, str]], None, None]


class Hints:
    """Only hints: network mounts give none. A folder that is not watched yet is named again and again until it is."""

    def __init__(self, wake: Callable[[], None]) -> None:
        self.folders: frozenset[str] = frozenset()
        self._wake = wake
        self._paths: deque[str] = deque()
        self._watched: frozenset[str] = frozenset()
        self._watcher: _Watcher | None = None
        self._rewatch_at = 0.0
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, name="hints", daemon=True)
        self._thread.start()

    def take(self) -> list[str]:
        return list(dict.fromkeys(self._paths.popleft() for _ in range(len(self._paths))))

    def close(self) -> None:
        self._stop.set()
        self._thread.join(1)  # the watcher's native code must not outlive the interpreter

    def _run(self) -> None:
        while not self._stop.is_set():
            folders = self.folders
            self._watched &= folders  # one that went may come back under its name
            unwatched = folders - self._watched
            try:
                if unwatched and (time.monotonic() >= self._rewatch_at or len(unwatched) > _MOST_POLLED):
                    self._rewatch(folders)
                elif self._watcher:
                    self._pass_on(self._watcher)
                else:
                    self._stop.wait(_WAIT_MS / 1000)
            except (OSError, RuntimeError):  # a folder went just now, or the system has no watches left
                self._watcher, self._watched = None, frozenset()
                self._stop.wait(POLL_S)
            self._post(unwatched)

    def _rewatch(self, folders: frozenset[str]) -> None:
        """The new watcher starts before the old one is emptied, so that nothing falls between them."""
        self._rewatch_at = time.monotonic() + _REWATCH_S
        old = self._watcher
        self._watcher = watchfiles.watch(
            *filter(os.path.isdir, folders),
            watch_filter=None,
            debounce=20,
            step=10,
            stop_event=self._stop,
            rust_timeout=_WAIT_MS,
            yield_on_timeout=True,
            recursive=False,
            ignore_permission_denied=True,
        )
        self._pass_on(self._watcher)
        self._watched = folders
        if old:
            self._pass_on(old)
            old.close()

    def _pass_on(self, watcher: _Watcher) -> None:
        self._post(path for _, path in next(watcher, ()))

    def _post(self, paths: Iterable[str]) -> None:
        self._paths.extend(paths)
        if self._paths:
            self._wake()
