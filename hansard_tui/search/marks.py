"""How far each segment of a session has been indexed, and what has been appended since."""

from array import array
from collections.abc import Sequence
from datetime import datetime
from itertools import accumulate, islice
from typing import BinaryIO
from zlib import crc32

import msgspec
from msgspec import Struct

from hansard_tui.log.decode import is_whole
from hansard_tui.log.events import DAWN
from hansard_tui.log.folder import FolderLog
from hansard_tui.log.segment import Segment
from hansard_tui.sessions.session import Session
from hansard_tui.storage.rows import spellable

_STEP = 1024 * 1024


class Reread(Exception):
    """The session has to be read from its start."""


class Mark(Struct):
    """The start of one segment: whole lines, each an event of one writer."""

    writer: str | None = None
    size: int = 0
    checksum: int = 0
    changed: int = 0  # the file's ctime, from before it was read
    seq: int = 0
    latest: datetime = DAWN

    def take(self, file: BinaryIO, changed: int, limit: int) -> list[bytes]:
        """Moves past the lines that were appended. Raises `Reread` if earlier ones changed, or past `limit` bytes."""
        if not 0 <= file.seek(0, 2) - self.size <= limit:
            raise Reread
        if changed != self.changed and _checksum(file, self.size) != self.checksum:
            raise Reread
        file.seek(self.size)
        lines = file.readlines(limit + 1)
        # A half-written line waits, but a reader takes one that lacks only its line end.
        if lines and not lines[-1].endswith(b"\n") and is_whole(lines.pop()):
            raise Reread
        data = b"".join(lines)
        self.size, self.checksum, self.changed = self.size + len(data), crc32(data, self.checksum), changed
        return lines


class Marks(Struct):
    sid: str
    files: dict[str, Mark]


def marks_of(session: Session) -> tuple[bytes | None, list[int]]:
    """Packed `Marks` for a session just read, and each event's offset. None unless each writer has one sound file."""
    log = session.log
    if not isinstance(log, FolderLog) or any(file.lost_lines or file.error for file in log.files):
        return None, []
    marks, starts = Marks(log.sid, {}), dict[str, Sequence[int]]()
    try:
        for segment in log.segments:
            marks.files[segment.name], starts[segment.name] = _measure(segment)
    except (Reread, OSError):
        return None, []
    names = "".join([log.sid, *marks.files, *(mark.writer or "" for mark in marks.files.values())])
    by_writer = {mark.writer: (name, mark) for name, mark in marks.files.items()}
    if len(by_writer) < len(marks.files) or spellable(names) != names:
        return None, []
    offsets = []
    for event in session.events:
        name, mark = by_writer.get(event.w) or ("", None)
        if mark is None or name != event.origin.name or event.seq <= mark.seq:
            return None, []
        mark.seq, mark.latest = event.seq, event.at
        offsets.append(starts[name][event.line - 1])
    return msgspec.msgpack.encode(marks), offsets


def _measure(segment: Segment) -> tuple[Mark, Sequence[int]]:
    """A mark after the lines that were read, and where each starts."""
    tail, changed = segment.tail, segment.tail.path.stat().st_ctime_ns
    with tail.path.open("rb") as file:
        starts = array("q", accumulate(map(len, islice(file, tail.lines_read)), initial=0))
        mark = Mark(segment.w, starts[-1], _checksum(file, starts[-1]), changed)
        file.seek(max(0, mark.size - 1))
        if file.read(1) != b"\n" or len(starts) <= tail.lines_read or tail.poll():
            raise Reread
    return mark, starts


def _checksum(file: BinaryIO, size: int) -> int:
    checksum = file.seek(0)
    for start in range(0, size, _STEP):
        checksum = crc32(file.read(min(_STEP, size - start)), checksum)
    return checksum
