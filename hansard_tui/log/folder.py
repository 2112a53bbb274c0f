"""A session folder: finds its segments, follows them, and merges their events into session order."""

from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING

from hansard_tui.errors import ObjectError
from hansard_tui.log.base import OBJECTS, REVISIONS, Abilities, Log, Problem
from hansard_tui.log.decode import parse_time
from hansard_tui.log.events import DAWN, WRITER_END, Event, Record, order_key, placed_at
from hansard_tui.log.memory import MemoryOrigin, latest_credible_time
from hansard_tui.log.segment import Segment, first_record, readable_records, segment_paths
from hansard_tui.log.sequence import WriterSequence
from hansard_tui.log.tail import CHUNK_BYTES, LineTail, last_lines

if TYPE_CHECKING:
    from hansard_tui.log.objects import ObjectReader

_SLICE_EVENTS = 1500
_PEEK_EVENTS = 300
_PEEK_BYTES = 512 * 1024


def _back_to(moment: datetime, newest_first: Iterable[Record]) -> Iterator[Record]:
    """As far as the first that is from before it."""
    for record in newest_first:
        yield record
        if (parse_time(record.get("ts")) or moment) < moment:
            return


class FolderLog(Log):
    """`path` is the folder, or one segment in it, which brings the rest of its session unless it is read `alone`."""

    format = "hansard"
    abilities = Abilities(segment_files=True)

    def __init__(self, path: Path, *, alone: bool = False) -> None:
        super().__init__(path)
        self._named_file = path if path.is_file() else None
        self.directory = (path.parent if self._named_file else path).absolute()
        self.sid = self.directory.resolve().name
        self._alone = alone
        self._notices: list[Problem] = []
        self._start_over()

    @property
    def files(self) -> list[Segment]:
        return list(self._files.values())

    @property
    def segments(self) -> list[Segment]:
        return [segment for segment in self._files.values() if segment.w is not None]

    @property
    def empty_segments(self) -> list[Segment]:
        return [segment for segment in self._files.values() if segment.w is None]

    def tails(self) -> list[LineTail]:
        return [segment.tail for segment in self._files.values()]

    @property
    def object_folders(self) -> list[Path]:
        folder = self.directory.resolve()
        return [folder / OBJECTS, folder.parent / REVISIONS]

    @property
    def home(self) -> Path:
        return self.directory.resolve()

    @property
    def root(self) -> Path:
        is_segment = self._named_file and self.path.suffix == ".jsonl"
        return self.directory.resolve().parent if is_segment else super().root

    @property
    def progress(self) -> float:
        if self._polled and not self._unread and not self._ready:
            return 1.0
        left = sum(segment.tail.size - segment.tail.offset for segment in self._unread)
        return min(0.999, 1 - left / self._due_bytes) if self._due_bytes else 0.0

    @property
    def live(self) -> bool:
        return not self._writers or not all(writer.ended for writer in self._writers.values())

    def read(self) -> list[Event]:
        if not self._unread and not self._ready:
            self._poll()
        if not self._ready:
            self._read_some()
        events = self._ready[:_SLICE_EVENTS]
        del self._ready[:_SLICE_EVENTS]
        return events

    def peek(self) -> list[Event]:
        if not self._polled:
            self._poll()
        events: dict[tuple[str, int], Event] = {}
        whole_since = DAWN
        for segment in sorted(self._files.values(), key=attrgetter("tail.size"), reverse=True):  # the busiest first
            lines, is_all = last_lines(segment.tail.path, max(8192, _PEEK_BYTES // len(self._files)))
            origin = MemoryOrigin(segment.name)
            records = [*_back_to(whole_since, readable_records(reversed(lines[-_PEEK_EVENTS:])))]
            own = [origin.add(record) for record in reversed(records) if record["sid"] == self.sid]
            events |= {(event.w, event.seq): event for event in own}
            if own and (not is_all or len(lines) > _PEEK_EVENTS):
                whole_since = max(whole_since, own[0].at)
        return sorted((event for event in events.values() if event.at >= whole_since), key=order_key)[-_PEEK_EVENTS:]

    def problems(self, *, settled: bool = True) -> list[Problem]:
        found = [problem for segment in self._files.values() for problem in segment.problems(settled=settled)]
        return self._notices + found + [gap for writer in self._writers.values() for gap in writer.gaps()]

    def clock_steps(self, w: str) -> list[tuple[Event, float]]:
        return self._writers[w].clock_steps() if w in self._writers else []

    def object(self, ref: str) -> bytes:
        try:
            return self._objects.get(ref)
        except ObjectError:
            self.object_faults += 1
            raise

    def forget_bodies(self) -> None:
        vars(self).pop("_objects", None)

    @cached_property
    def _objects(self) -> "ObjectReader":
        from hansard_tui.log.objects import ObjectReader  # with hashlib, a tenth of a small command's time

        return ObjectReader(self.directory.resolve())

    def _start_over(self) -> None:
        self._files: dict[Path, Segment] = {}
        self._writers: dict[str, WriterSequence] = {}
        self._unread: list[Segment] = []
        self._ready: list[Event] = []
        self._due_bytes = 0
        self._polled = self._sid_known = False

    def _poll(self) -> None:
        for segment in list(self._files.values()):
            change = segment.tail.poll()
            if change and segment.tail.offset:
                text = f"{change} while being watched, after line {segment.tail.lines_read:,}; read again from disk"
                self._notices.append(Problem("damaged_line", text, segment.name, at=datetime.now(UTC)))
                self.generation += 1
                self._start_over()
                break
            if change:
                del self._files[segment.tail.path]
        self._discover()
        # A file that bears its writer's name is read before any copy of it.
        self._unread = sorted((file for file in self._files.values() if file.tail.behind), key=lambda s: len(s.name))
        self._due_bytes = sum(segment.tail.size - segment.tail.offset for segment in self._unread)
        self._polled = True

    def _discover(self) -> None:
        paths = [path for path in segment_paths(self.directory, known=self._files) if path not in self._files]
        named = self._named_file and self.directory / self._named_file.name
        if named and named not in [*paths, *self._files] and named.is_file():
            paths.append(named)
        if not self._sid_known:
            self._choose_sid([self._named_file] if self._named_file else [*paths, *self._files])
        for path in paths:
            if named and path != named and not self._is_sibling(path):
                continue
            self._files[path] = Segment(path)
            self._files[path].tail.poll()

    def _is_sibling(self, path: Path) -> bool:
        """A file that was named may lie among others that have nothing to do with it."""
        first = None if self._alone else first_record(path)
        return first["sid"] == self.sid if first else not self._alone and path.name.startswith("w_")

    def _choose_sid(self, paths: list[Path]) -> None:
        """The folder's name if any segment agrees with it; otherwise the session that most segments are from."""
        votes: Counter[str] = Counter()
        for record in filter(None, map(first_record, paths)):
            votes[record["sid"]] += 1
            if record["sid"] == self.sid:
                break
        if votes:
            self._sid_known = True
            if self.sid not in votes:
                self.sid = max(votes, key=votes.__getitem__)

    def _read_some(self) -> None:
        """Always read the segment that is furthest behind, so that a long history comes out already in order."""
        budget, limit = CHUNK_BYTES, max(16 * 1024, CHUNK_BYTES // max(1, len(self._unread) // 8))
        while self._unread and budget > 0:
            segment = min(self._unread, key=attrgetter("reached"))
            before = segment.tail.offset
            self._take(segment, limit)
            budget -= segment.tail.offset - before
            if not segment.tail.behind:
                self._unread.remove(segment)
        safe_before = min((segment.reached for segment in self._unread), default=None)
        for w in sorted(self._writers):
            self._ready += self._writers[w].release(safe_before)
        self._ready.sort(key=placed_at)  # stable, so ties stay in order of writer and seq

    def _take(self, segment: Segment, byte_limit: int) -> None:
        first_line, rows = segment.read(byte_limit)
        time_limit, start = latest_credible_time(), 0
        while start < len(rows):
            row = rows[start]
            if row is not None and not self._sid_known:
                self.sid, self._sid_known = row.sid, True
            if row is None or row.sid != self.sid:
                if row is not None:
                    segment.lose(first_line + start, f"left out: from another session, {row.sid}", segment.reached)
                start += 1
                continue
            if row.w not in self._writers:
                self._writers[row.w] = WriterSequence(row.w, self.sid)
            writer = self._writers[row.w]
            stop = writer.take(segment, first_line, rows, start, time_limit)
            last = next(row for row in reversed(rows[start:stop]) if row is not None)
            segment.w = writer.w
            segment.ended = last.type == WRITER_END
            segment.reached = writer.latest
            start = stop
