"""Private folders for unpacked sessions. They hold customers' data, so they go however the process ends."""

import os
import shutil
import signal
import tempfile
import threading
import weakref
from contextlib import suppress
from functools import cache
from pathlib import Path

from hansard_tui.record.files import hold
from hansard_tui.storage.disk import is_locked

_PREFIX = "hansard-tui-"
_IN_USE = ".unpacked"  # ends the name of a folder once its lock is taken
_LOCK = "lock"
_ENDING_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
_made_by: dict[Path, int] = {}  # the process of each folder; a forked child leaves its parent's alone


class TemporaryFolder:
    """Goes at `remove`, when nothing refers to it any more, at exit, or on SIGTERM or SIGHUP."""

    def __init__(self) -> None:
        _remove_abandoned()
        remove_on_signals()
        draft = Path(tempfile.mkdtemp(prefix=_PREFIX))
        lock = os.open(draft / _LOCK, os.O_CREAT | os.O_RDWR, 0o600)
        hold(lock)
        self.path = draft.with_name(draft.name + _IN_USE)
        _made_by[self.path] = os.getpid()
        draft.rename(self.path)
        self.remove = weakref.finalize(self, _close, self.path, lock)


def _close(path: Path, lock: int) -> None:
    os.close(lock)
    _remove(path)


def _remove(path: Path) -> None:
    if _made_by.get(path) == os.getpid():
        # Renamed first, so that a thread that is still unpacking adds nothing to what is being deleted.
        with suppress(OSError):
            shutil.rmtree(path.rename(path.with_suffix(f".gone{_IN_USE}")), ignore_errors=True)
        _made_by.pop(path, None)


def remove_all() -> None:
    for path in list(_made_by):
        _remove(path)


def remove_on_signals() -> None:
    """The process still dies of the signal. One that the program ignores or handles itself is left to it."""
    if threading.current_thread() is threading.main_thread():
        for number in _ENDING_SIGNALS:
            if signal.getsignal(number) == signal.SIG_DFL:
                signal.signal(number, _remove_and_die)


def _remove_and_die(number: int, _frame: object) -> None:
    remove_all()
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    os._exit(128 + number)  # a container's first process is not killed by it


@cache
def _remove_abandoned() -> None:
    """What SIGKILL or a power cut left: our own folders whose lock nobody holds."""
    for path in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*{_IN_USE}"):
        with suppress(OSError):
            if is_locked(path / _LOCK) is False and path.lstat().st_uid == os.getuid():
                shutil.rmtree(path)
