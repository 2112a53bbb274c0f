"""Makes folders and files that are closed to other users, locks them, and gets them onto the disk."""

import os
import stat
from contextlib import suppress
from pathlib import Path

APPEND = os.O_WRONLY | os.O_APPEND | getattr(os, "O_BINARY", 0)
FOR_SYNCING = os.O_RDWR if os.name == "nt" else os.O_RDONLY | os.O_NONBLOCK


def make_folder(path: Path) -> int:
    """Makes `path` if need be, and gives the mode for files in it. A setgid folder is shared with its group."""
    if not path.is_dir():
        shared = make_folder(path.parent) & stat.S_IRGRP
        path.mkdir(0o770 if shared else 0o700, exist_ok=True)
    return 0o660 if path.stat().st_mode & stat.S_ISGID else 0o600


def create(path: str | Path, mode: int) -> int:
    """A descriptor that appends to a new file."""
    return os.open(path, APPEND | os.O_CREAT | os.O_EXCL, mode)


def try_lock(descriptor: int, *, shared: bool = False) -> bool | None:
    """Locks a file while it is open. False if another has the lock, and None on a system without locks."""
    try:
        import fcntl  # not on Windows

        fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except ImportError:
        return None
    return True


def hold(descriptor: int) -> None:
    """Locks a file where that is possible, so that others can tell an idle writer from a dead one."""
    with suppress(OSError):
        try_lock(descriptor)


def write_all(descriptor: int, data: bytes) -> None:
    written = os.write(descriptor, data)
    while written < len(data):
        written += os.write(descriptor, data[written:])


def flush(*paths: str | Path) -> None:
    """Forces files or folders onto the disk itself, so that a power cut cannot undo them."""
    for path in paths:
        descriptor = os.open(path, FOR_SYNCING)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
