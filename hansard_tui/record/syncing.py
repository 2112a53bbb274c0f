"""Gets what was written onto the disk itself: in groups, on a thread that runs only while there is work."""

import atexit
import errno
import logging
import os
import threading
import time
from collections import deque
from contextlib import suppress
from math import inf
from pathlib import Path

from hansard_tui.errors import WriterError
from hansard_tui.record.files import FOR_SYNCING, flush
from hansard_tui.record.process import after_fork, at_exit

DELAY_S = 0.25

# The file is gone, or this is a folder or a file system that cannot be synced.
_NOTHING_TO_SYNC = (errno.ENOENT, errno.ENOTDIR, errno.EACCES, errno.EINVAL, errno.ENOTSUP)

logger = logging.getLogger("hansard_tui")


class Unsynced:
    """The files and folders that have changed. It holds paths, not descriptors."""

    def __init__(self, root: Path | None = None) -> None:
        self.root = root
        self.start_over()

    def start_over(self) -> None:
        self._paths: set[str | Path] = set()
        self._queued = False
        self._syncing = threading.RLock()
        self._failure: str | None = None

    def add(self, path: str | Path) -> None:
        """Call it after the change."""
        self._paths.add(path)
        if not self._queued:
            self._queued = True
            _background.queue(self)

    def wait(self) -> None:
        """Syncs now. Raises `WriterError` if that, or an earlier sync, failed."""
        self.sync()
        failure, self._failure = self._failure, None
        if failure:
            raise WriterError(failure)

    def sync(self, until: float = inf) -> None:
        """What is left when the time is up is queued again."""
        with self._syncing:
            self._queued = False
            for path in list(self._paths):
                if time.monotonic() > until:
                    self.add(path)
                    return
                self._paths.discard(path)  # first, so that a change made meanwhile is synced again
                try:
                    flush(path)
                except OSError as error:
                    self._failed(path, error)

    def _failed(self, path: str | Path, error: OSError) -> None:
        if error.errno in _NOTHING_TO_SYNC:
            return
        if error.errno in (errno.EMFILE, errno.ENFILE):
            self.add(path)
        if not self._failure:
            self._failure = f"cannot sync {path}, so a power cut may lose events: {error.strerror}"
            logger.error("hansard-tui: %s", self._failure)


def _sync_file_system(folder: Path) -> None:
    """Thousands of files in one call, on Linux. Some file systems ignore it, so each file still gets its own sync."""
    with suppress(ImportError, AttributeError, OSError, TypeError):
        import ctypes  # rarely needed

        syncfs = ctypes.CDLL(None).syncfs
        descriptor = os.open(folder, FOR_SYNCING)
        syncfs(descriptor)
        os.close(descriptor)


class _Background:
    """Never blocks the caller, who may be a signal handler."""

    def __init__(self) -> None:
        self.start_over()

    def start_over(self) -> None:
        self._waiting: deque[Unsynced] = deque()
        self._running = threading.Lock()
        self._resting = threading.Lock()  # released to end the rest; an `Event` is not safe in a signal handler
        self._resting.acquire()
        self._finishes_at_exit = False

    def hurry(self) -> None:
        with suppress(RuntimeError):  # it has been told already
            self._resting.release()

    def queue(self, unsynced: Unsynced) -> None:
        self._waiting.append(unsynced)
        if not self._finishes_at_exit:
            self._finishes_at_exit = True
            at_exit(self.finish)
        if self._running.acquire(blocking=False):
            try:
                threading.Thread(target=self._run, name="hansard-tui sync", daemon=True).start()
            except RuntimeError:  # the program is ending, or has no thread to spare: `wait` and `finish` remain
                self._running.release()

    def finish(self) -> None:
        for unsynced in list(self._waiting):
            unsynced.sync()

    def _run(self) -> None:
        while True:
            self._resting.acquire(timeout=DELAY_S)
            self._sync_group()
            self._running.release()
            if not self._waiting or not self._running.acquire(blocking=False):
                return

    def _sync_group(self) -> None:
        until = time.monotonic() + DELAY_S
        for _ in range(len(self._waiting)):
            self._waiting[0].sync(until)
            self._waiting.popleft()  # only now, so that `finish` waits for it
            if time.monotonic() > until:
                for root in {unsynced.root for unsynced in list(self._waiting) if unsynced.root}:
                    _sync_file_system(root)
                return


_background = _Background()
hurry = _background.hurry
after_fork(_background.start_over)
# Roots and their revisions, which would otherwise be synced once for each session.
shared = Unsynced()
after_fork(shared.start_over)
atexit.register(_background.finish)  # early, so that it runs after the program's own handlers, which may record
