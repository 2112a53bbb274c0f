"""Makes the log's folders and files, closed to other users."""

import atexit
import os
import stat
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

APPEND = os.O_WRONLY | os.O_APPEND | getattr(os, "O_BINARY", 0)


def make_folder(path: Path) -> int:
    """Makes `path` if need be, and gives the mode for files in it. A setgid folder is shared with its group."""
    if not path.is_dir():
        shared = make_folder(path.parent) & stat.S_IRGRP
        path.mkdir(0o770 if shared else 0o700, exist_ok=True)
    return 0o660 if path.stat().st_mode & stat.S_ISGID else 0o600


def create(path: str | Path, mode: int) -> int:
    """A descriptor that appends to a new file."""
    return os.open(path, APPEND | os.O_CREAT | os.O_EXCL, mode)


def hold(descriptor: int) -> None:
    """Locks a file while it is open, where that is possible, so that others can tell an idle writer from a dead one."""
    with suppress(ImportError, OSError):
        import fcntl  # not on Windows

        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)


def write_all(descriptor: int, data: bytes) -> None:
    written = os.write(descriptor, data)
    while written < len(data):
        written += os.write(descriptor, data[written:])


def at_exit(finish: Callable[[], object]) -> None:
    """Also in a worker of `multiprocessing`, which skips `atexit`."""
    atexit.register(finish)
    if util := sys.modules.get("multiprocessing.util"):
        util.Finalize(None, finish, exitpriority=0)


def after_fork(in_child: Callable[[], object]) -> None:
    if hasattr(os, "register_at_fork"):  # not on Windows
        os.register_at_fork(after_in_child=in_child)
