"""Reads a growing file as whole lines, each byte once, and finds any line again by its number."""

import re
from array import array
from bisect import bisect_right
from io import BytesIO, FileIO
from itertools import accumulate
from pathlib import Path

from hansard_tui.log.decode import MAX_LINE_BYTES, is_whole

CHUNK_BYTES = 256 * 1024
_BOM = b"\xef\xbb\xbf"
_LONE_CR = re.compile(rb"\r(?=[^\r\n])")
_ANCHOR_BYTES = 64
_WINDOW_BYTES = 16 * 1024
# Handed out in place of a line that is too long to hold. Compare with `is`.
OVERSIZED = b"\0oversized line\0"


def last_lines(path: Path, byte_count: int) -> tuple[list[bytes], bool]:
    """The lines within a file's last bytes, and whether that is all of the file."""
    try:
        with path.open("rb") as file:
            start = file.seek(max(0, file.seek(0, 2) - byte_count))
            return file.read().split(b"\n")[bool(start) :], not start
    except OSError:
        return [], True


class LineTail:
    """Lines come without a leading BOM. `read` leaves their ends on, which are white space to JSON."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.size = 0
        self.offset = 0  # bytes taken from the file, `partial` included
        self.partial = b""  # the last line, until its end arrives
        self.read_ascii = True  # whether the lines last read are all ASCII; far quicker to tell here than by line
        self.stamp: tuple[int, ...] = ()  # changes whenever the file does
        self.is_fingerprinted = False  # an `EditWatch` compares what was read with the file, and sets `overwritten`
        self.overwritten = False
        self.cr_ends_lines = False  # a CR alone does, as well as an LF
        self._starts = array("q", [0])  # where each line starts, and where the next one will
        self._identity: object = None
        self._anchor = b""  # the last bytes read: if they change, the file was rewritten
        self._end_owed = False  # the last line was handed out before its LF came
        self._skipping = False
        self._window = (0, b"")

    @property
    def lines_read(self) -> int:
        return len(self._starts) - 1

    def lines_within(self, byte_count: int) -> int:
        """How many of the lines read were whole, but for their LF, when the file was that long."""
        return bisect_right(self._starts, byte_count + 1) - 1

    @property
    def behind(self) -> bool:
        return self.offset < self.size

    def poll(self) -> str | None:
        """Look at the file again. If what was read no longer stands, says what was done to it."""
        try:
            identity, size = self._measure()
        except FileNotFoundError:
            return "deleted"
        grown, replaced = size != self.size, self._identity not in (None, identity)
        self._identity, self.size = identity, size
        if not self.offset:
            return None
        if size < self.offset:
            return "truncated"
        if replaced and not self.is_fingerprinted:  # fingerprints tell a change from a newer copy, as rsync makes
            return "replaced"
        if (replaced or grown) and self.bytes_at(self.offset - len(self._anchor), len(self._anchor)) != self._anchor:
            return "replaced"
        return "overwritten" if self.overwritten else None

    def read(self, limit: int = CHUNK_BYTES) -> list[bytes]:
        """The next whole lines, up to the size that `poll` saw. The first is number `lines_read + 1`."""
        # A long line is read in doubling steps, so that joining its pieces stays linear.
        chunk = self.bytes_at(self.offset, min(max(limit, len(self.partial)), self.size - self.offset))
        if not chunk:
            self.size = self.offset
            return []
        self.offset += len(chunk)
        self._anchor = (self._anchor + chunk[-_ANCHOR_BYTES:])[-_ANCHOR_BYTES:]
        if self._skipping:
            return self._skip(chunk)
        data = self.partial + chunk
        if not self.lines_read and data.startswith(_BOM):
            data = data[len(_BOM) :]
            self._starts[0] += len(_BOM)
        if self._end_owed:
            rest = data.lstrip(b"\r")
            self._end_owed = not rest
            rest = rest.removeprefix(b"\n")
            self._starts[-1] += len(data) - len(rest)
            data = rest
        return self._split(data)

    def line(self, number: int) -> bytes:
        """A line that was read before, as the file holds it now."""
        start, end = self._starts[number - 1], self._starts[number]
        base, window = self._window
        if start < base or end > base + len(window):
            if end - start > MAX_LINE_BYTES + 2:
                return OVERSIZED
            # Whoever reads on from the last window is going through the file, and gets a larger one.
            ahead = _WINDOW_BYTES * (8 if base <= start <= base + len(window) else 1)
            base = max(0, start - _WINDOW_BYTES // 4)
            window = self.bytes_at(base, max(end - base, ahead))
            if len(window) <= CHUNK_BYTES:
                self._window = base, window
        return window[start - base : end - base].removesuffix(b"\n")

    def within(self, number: int, offset: int, count: int) -> bytes:
        """Bytes from so far past the start of a line."""
        return self.bytes_at(self._starts[number - 1] + offset, count)

    def block(self, first: int) -> tuple[bytes, int]:
        """Lines from `first` on, with their ends, up to about a chunk; and how many they are (at least one)."""
        start = self._starts[first - 1]
        last = max(first, bisect_right(self._starts, start + CHUNK_BYTES) - 1)
        size = self._starts[last] - start
        data = OVERSIZED if size > MAX_LINE_BYTES + 2 else self.bytes_at(start, size)
        return data, last - first + 1

    def _measure(self) -> tuple[object, int]:
        """What tells this file from one that replaces it, and its size. It also sets `stamp`."""
        stat = self.path.stat()
        self.stamp = stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns
        return (stat.st_dev, stat.st_ino), stat.st_size

    def _split(self, data: bytes) -> list[bytes]:
        if self.cr_ends_lines and b"\r" in data:
            data = _LONE_CR.sub(b"\n", data)
        self.read_ascii = data.isascii()
        lines = BytesIO(data).readlines()  # three times as fast as `split`
        self.partial = b"" if data.endswith(b"\n") or not lines else lines.pop()
        self._starts.extend(accumulate(map(len, lines), initial=self._starts.pop()))
        if len(data) > MAX_LINE_BYTES:
            lines = [OVERSIZED if len(line) > MAX_LINE_BYTES + 1 else line for line in lines]
        if len(self.partial) > MAX_LINE_BYTES:
            self.partial, self._skipping = b"", True
            lines.append(OVERSIZED)
            self._starts.append(self.offset)
        elif self.partial and not self.behind and is_whole(self.partial):
            lines.append(self.partial)
            self._starts.append(self.offset)
            self.partial, self._end_owed = b"", True
        return lines

    def _skip(self, chunk: bytes) -> list[bytes]:
        _, ended, rest = chunk.partition(b"\n")
        self._starts[-1] = self.offset - len(rest)
        self._skipping = not ended
        return self._split(rest)

    def bytes_at(self, start: int, count: int) -> bytes:
        # Opened each time: a session can have more segments than the process may keep open.
        try:
            with FileIO(self.path) as file:
                file.seek(start)
                return file.read(max(count, 0))
        except FileNotFoundError:
            return b""
