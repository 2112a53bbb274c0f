"""Brings the index of a session that has only grown up to date, without reading the session again.

A row depends only on the events that it is linked to by id. So the new events are extracted together with the old
ones that they lead to, and every other row stands.
"""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

import msgspec

from hansard_tui.log.base import Listing
from hansard_tui.log.decode import MAX_LINE_BYTES, loads
from hansard_tui.log.events import DAWN, Event, order_key
from hansard_tui.log.folder import FolderLog
from hansard_tui.log.memory import MemoryOrigin
from hansard_tui.log.segment import segment_paths
from hansard_tui.search.chunks import Chunk, chunked, citing, names_of, place_of
from hansard_tui.search.index import SearchIndex
from hansard_tui.search.indexed import MOST_SHARE, IndexedSession, needs_of
from hansard_tui.search.marks import Mark, Marks, Reread
from hansard_tui.sessions.session import Session
from hansard_tui.storage.extract import rows_of
from hansard_tui.storage.rows import IndexRow, spellable
from hansard_tui.wire.content import mapping

Placed = tuple[IndexRow, int]  # a row, and the offset of its line


def grow(index: SearchIndex, name: str, listing: Listing) -> bool:
    """False, with nothing changed, if the session has to be read whole."""
    if index.marks(name) is None:  # as for most sessions, which then need no lock
        return False
    with index.writing():
        if (stored := index.marks(name)) is None:
            return False
        marks = msgspec.msgpack.decode(stored, type=Marks)
        try:
            changed = _Growth(IndexedSession(index, name), listing.path, marks).chunks()
        except (Reread, OSError, ValueError):  # the reader of whole sessions knows what to make of damage
            return False
        index.amend(name, listing.stamp, msgspec.msgpack.encode(marks), changed)
        return True


class _Growth:
    def __init__(self, indexed: IndexedSession, folder: Path, marks: Marks) -> None:
        self._indexed, self._folder, self._marks = indexed, folder, marks
        self._origin = MemoryOrigin(folder.name)

    def chunks(self) -> list[Chunk]:
        """Those that are new or different. The marks are moved on."""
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
        files, paths = self._marks.files, segment_paths(self._folder)
        if not files.keys() <= {path.name for path in paths}:
            raise Reread
        room = int(MOST_SHARE * sum(mark.size for mark in files.values()))
        for path in paths:
            mark, changed = files.get(path.name) or Mark(), path.stat().st_ctime_ns
            offset = mark.size
            with path.open("rb") as file:
                lines = mark.take(file, changed, min(room, MAX_LINE_BYTES))
            room -= mark.size - offset
            for line in lines:
                event = self._origin.add(record := mapping(loads(line)))
                if mark.writer is None:
                    self._admit(path.name, event.w, mark)
                if record["sid"] != self._marks.sid or event.w != mark.writer or event.seq <= mark.seq:
                    raise Reread
                if event.ts is None or event.ts < DAWN:
                    raise Reread
                mark.seq, mark.latest = event.seq, max(mark.latest, event.ts)
                event.at = mark.latest
                yield event, offset
                offset += len(line)

    def _admit(self, name: str, writer: str, mark: Mark) -> None:
        files = self._marks.files
        if spellable(name + writer) != name + writer or any(other.writer == writer for other in files.values()):
            raise Reread
        mark.writer, files[name] = writer, mark

    def _recalled(self, row: IndexRow) -> Event:
        name = next(name for name, mark in self._marks.files.items() if mark.writer == row.writer)
        with (self._folder / name).open("rb") as file:
            file.seek(self._indexed.offset(row))
            event = self._origin.add(loads(file.readline(MAX_LINE_BYTES + 2)))
        event.ts, event.at = row.ts, row.placed_at or DAWN
        return event

    def _extracted(self, events: list[Event]) -> dict[Event, IndexRow]:
        session = Session(FolderLog(self._folder))
        session.log.sid = self._marks.sid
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
