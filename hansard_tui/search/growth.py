"""Brings the index of a session that has only grown up to date, without reading the session again.

A row depends only on the events that it is linked to by id. So the new events are extracted together with the old
ones that they lead to, and every other row stands.
"""

from array import array
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import accumulate, islice
from pathlib import Path
from typing import BinaryIO
from zlib import crc32

import msgspec
from msgspec import Struct

from hansard_tui.log.base import Listing
from hansard_tui.log.decode import MAX_LINE_BYTES, is_whole, loads
from hansard_tui.log.events import DAWN, WRITER_END, Event, Record, order_key
from hansard_tui.log.folder import FolderLog
from hansard_tui.log.memory import MemoryOrigin
from hansard_tui.log.objects import ref_of
from hansard_tui.log.segment import FORMAT_MARK, Segment, segment_paths
from hansard_tui.search.chunks import Chunk, chunked, citing, names_of, place_of
from hansard_tui.search.index import SearchIndex
from hansard_tui.search.indexed import MOST_SHARE, IndexedSession, needs_of
from hansard_tui.sessions.session import Session
from hansard_tui.storage.rows import IndexRow, all_readable, rows_of, spellable
from hansard_tui.wire.content import mapping

_STEP = 1024 * 1024


class Reread(Exception):
    """The session has to be read from its start."""


class IndexedPrefix(Struct):
    """The start of one segment: whole lines, each an event of one writer."""

    writer: str | None = None
    size: int = 0
    checksum: int = 0
    changed: int = 0  # the file's ctime, from before it was read
    seq: int = 0
    latest: datetime = DAWN
    link: str | None = None  # the `prev` that the next line must have; None if the segment is not chained
    ended: bool = False

    def follow(self, line: bytes, record: Record) -> None:
        """Takes note of the last line so far."""
        self.link = ref_of(line.removesuffix(b"\n").removesuffix(b"\r")) if record.get("prev") else None
        self.ended = record.get("type") == WRITER_END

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
        self.size = self.size + len(data)
        self.checksum = crc32(data, self.checksum)
        self.changed = changed
        return lines


class Checkpoint(Struct):
    sid: str
    files: dict[str, IndexedPrefix]


def checkpoint_of(session: Session) -> tuple[bytes | None, list[int]]:
    """A packed `Checkpoint` and each event's offset, for a session just read, if each writer has one sound file."""
    log = session.log
    if not log.segments or not all_readable(session):
        return None, []
    checkpoint, starts = Checkpoint(log.sid, {}), dict[str, Sequence[int]]()
    try:
        for segment in log.segments:
            checkpoint.files[segment.name], starts[segment.name] = _measure(segment)
    except (Reread, OSError, ValueError):
        return None, []
    names = "".join([log.sid, *checkpoint.files, *(prefix.writer or "" for prefix in checkpoint.files.values())])
    by_writer = {prefix.writer: (name, prefix) for name, prefix in checkpoint.files.items()}
    if len(by_writer) < len(checkpoint.files) or spellable(names) != names:
        return None, []
    offsets = []
    for event in session.events:
        name, prefix = by_writer.get(event.w) or ("", None)
        if prefix is None or name != event.origin.name or event.seq <= prefix.seq:
            return None, []
        prefix.seq, prefix.latest = event.seq, event.at
        offsets.append(starts[name][event.line - 1])
    return msgspec.msgpack.encode(checkpoint), offsets


def _measure(segment: Segment) -> tuple[IndexedPrefix, Sequence[int]]:
    """The lines that were read, and where each starts."""
    tail, changed = segment.tail, segment.tail.path.stat().st_ctime_ns
    with tail.path.open("rb") as file:
        starts = array("q", accumulate(map(len, islice(file, tail.lines_read)), initial=0))
        prefix = IndexedPrefix(segment.w, starts[-1], _checksum(file, starts[-1]), changed)
        file.seek(max(0, prefix.size - 1))
        if file.read(1) != b"\n" or len(starts) <= tail.lines_read or tail.poll():
            raise Reread
    last_line = tail.line(tail.lines_read)
    prefix.follow(last_line, mapping(loads(last_line)))
    return prefix, starts


def _checksum(file: BinaryIO, size: int) -> int:
    file.seek(0)
    checksum = 0
    for start in range(0, size, _STEP):
        checksum = crc32(file.read(min(_STEP, size - start)), checksum)
    return checksum


Placed = tuple[IndexRow, int]  # a row, and the offset of its line


def grow(index: SearchIndex, name: str, listing: Listing) -> bool:
    """False, with nothing changed, if the session has to be read whole."""
    if index.checkpoint(name) is None:  # as for most sessions, which then need no lock
        return False
    with index.writing():
        if (stored := index.checkpoint(name)) is None:
            return False
        checkpoint = msgspec.msgpack.decode(stored, type=Checkpoint)
        try:
            changed = _Growth(IndexedSession(index, name), listing.path, checkpoint).chunks()
        except (Reread, OSError, ValueError):  # the reader of whole sessions knows what to make of damage
            return False
        index.amend(name, listing.stamp, msgspec.msgpack.encode(checkpoint), changed)
        return True


class _Growth:
    def __init__(self, indexed: IndexedSession, folder: Path, checkpoint: Checkpoint) -> None:
        self._indexed, self._folder, self._checkpoint = indexed, folder, checkpoint
        self._origin = MemoryOrigin(folder.name)

    def chunks(self) -> list[Chunk]:
        """Those that are new or different. The checkpoint is moved on."""
        new = dict(self._appended())
        if not new:
            return []
        alone = list(self._extracted(list(new)).values())
        asked = needs_of(alone) | citing(names_of(alone))
        if (linked := self._indexed.linked(asked)) is None:
            raise Reread
        old = {self._recalled(row): row for row in linked}
        rows = self._extracted([*old, *new])
        if not needs_of(list(rows.values())) <= asked:
            raise Reread  # a correction has tied them to yet other events
        changed = set()
        for event, before in old.items():
            rows[event].position = before.position
            if rows[event] != before:
                number, place = place_of(before)
                self._indexed.rows(number)[place] = rows[event]
                changed.add(number)
        first, end = self._merged([(rows[event], offset) for event, offset in new.items()])
        runs = [self._placed(number) for number in changed if number < first] + [end]
        return [chunk for run in runs for chunk in chunked(*zip(*run, strict=True))]

    def _appended(self) -> Iterator[tuple[Event, int]]:
        files, paths = self._checkpoint.files, segment_paths(self._folder)
        if not files.keys() <= {path.name for path in paths}:
            raise Reread
        room = int(MOST_SHARE * sum(prefix.size for prefix in files.values()))
        for path in paths:
            prefix, changed = files.get(path.name) or IndexedPrefix(), path.stat().st_ctime_ns
            offset = prefix.size
            with path.open("rb") as file:
                lines = prefix.take(file, changed, min(room, MAX_LINE_BYTES))
            room -= prefix.size - offset
            for line in lines:
                record = mapping(loads(line))
                event = self._origin.add(record)
                if prefix.writer is None:
                    self._admit(path.name, event.w, prefix)
                    if record.get("prev") or FORMAT_MARK in line:
                        prefix.link = ref_of(b"")
                if record.get("prev") != prefix.link or (prefix.ended and prefix.link):
                    raise Reread  # which checks the chain
                prefix.follow(line, record)
                if record["sid"] != self._checkpoint.sid or event.w != prefix.writer or event.seq <= prefix.seq:
                    raise Reread
                if event.ts is None or event.ts < DAWN:
                    raise Reread
                prefix.seq, prefix.latest = event.seq, max(prefix.latest, event.ts)
                event.at = prefix.latest
                yield event, offset
                offset += len(line)

    def _admit(self, name: str, writer: str, prefix: IndexedPrefix) -> None:
        files = self._checkpoint.files
        if spellable(name + writer) != name + writer or any(other.writer == writer for other in files.values()):
            raise Reread
        prefix.writer, files[name] = writer, prefix

    def _recalled(self, row: IndexRow) -> Event:
        name = next(name for name, prefix in self._checkpoint.files.items() if prefix.writer == row.writer)
        with (self._folder / name).open("rb") as file:
            file.seek(self._indexed.offset(row))
            event = self._origin.add(loads(file.readline(MAX_LINE_BYTES + 2)))
        event.ts, event.at = row.ts, row.placed_at or DAWN
        return event

    def _extracted(self, events: list[Event]) -> dict[Event, IndexRow]:
        session = Session(FolderLog(self._folder))
        session.log.sid = self._checkpoint.sid
        session.index.add(sorted(events, key=order_key))
        return dict(zip(session.events, rows_of(session), strict=True))

    def _merged(self, new: list[Placed]) -> tuple[int, list[Placed]]:
        """The first chunk that new rows fall in, and all the rows from there on. A slow writer's may land early."""
        count, earliest = self._indexed.chunk_count, min(map(_order, new))
        first = next((n for n in reversed(range(count)) if _order(self._placed(n)[0]) <= earliest), 0)
        end = [each for number in range(first, count) for each in self._placed(number)]
        start = end[0][0].position
        end = sorted(end + new, key=_order)  # stable, so each writer's rows keep their order
        for position, (row, _) in enumerate(end, start):
            row.position = position
        return first, end

    def _placed(self, number: int) -> list[Placed]:
        return [(row, self._indexed.offset(row)) for row in self._indexed.rows(number)]


def _order(placed: Placed) -> tuple[datetime, str]:
    return placed[0].placed_at or DAWN, placed[0].writer
