"""Shows that a segment's writer is alive while it has no descriptor, and so no lock, on the segment itself.

A claim is a lock on one byte of the root folder: the byte at the segment's inode number. One descriptor holds any
number of them, and they last as long as the process, even a frozen one. Only Linux has such locks.
"""

import os
import struct
import weakref
from contextlib import suppress
from pathlib import Path

from hansard_tui.record.process import after_fork

_MOST_ROOTS = 16  # each takes a descriptor
_FLOCK = struct.Struct("hhqqi4x")  # type, whence, start, length, pid
_UNSUPPORTED = (ImportError, AttributeError, OSError)


class _Root:
    def __init__(self, path: Path) -> None:
        self.descriptor = os.open(path, os.O_RDONLY)
        self.pid = os.getpid()
        weakref.finalize(self, os.close, self.descriptor).atexit = False

    def lock(self, command: str, kind: str, inode: int) -> bool:
        """Whether the system's answer names a lock."""
        import fcntl  # not on Windows

        request = _FLOCK.pack(getattr(fcntl, kind), os.SEEK_SET, inode % 2**62, 1, 0)
        answer = fcntl.fcntl(self.descriptor, getattr(fcntl, command), request)
        return bool(_FLOCK.unpack(answer)[0] != fcntl.F_UNLCK)


_roots: weakref.WeakValueDictionary[Path, _Root] = weakref.WeakValueDictionary()
after_fork(_roots.clear)


class Claim:
    """Lasts until nothing refers to it. Where it cannot be made, it does nothing."""

    def __init__(self, root: Path, inode: int) -> None:
        self._inode = inode
        self._root = _roots.get(root)
        with suppress(*_UNSUPPORTED):
            if self._root is None and len(_roots) < _MOST_ROOTS:
                self._root = _roots[root] = _Root(root)
            if self._root:
                self._root.lock("F_OFD_SETLK", "F_RDLCK", inode)

    def __del__(self) -> None:
        if self._root and self._root.pid == os.getpid():  # a forked child shares its parent's locks
            with suppress(*_UNSUPPORTED):
                self._root.lock("F_OFD_SETLK", "F_UNLCK", self._inode)


def is_claimed(segment: Path) -> bool:
    try:
        return _Root(segment.parent.parent).lock("F_OFD_GETLK", "F_WRLCK", segment.stat().st_ino)
    except _UNSUPPORTED:
        return False
