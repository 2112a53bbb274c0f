"""One segment file: its lines as rows, the damage among them, and each event's record on demand."""

from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from itertools import islice
from operator import attrgetter
from pathlib import Path

from hansard_tui.log.base import Problem
from hansard_tui.log.damage import Damage
from hansard_tui.log.decode import MAX_LINE_BYTES, MAX_NESTING, TOO_DEEP, format_time, loads, too_deep
from hansard_tui.log.events import DAWN, Event, Record
from hansard_tui.log.schema import Row, decode_row, mend, row_of
from hansard_tui.log.tail import OVERSIZED, LineTail

FORMAT_MARK = b'"hansard_tui_format"'  # in the first line of a segment that our recorder wrote
_HEAD_LINES = 20
_HEAD_LINE_BYTES = 8 * 1024 * 1024


def segment_paths(directory: Path, known: Container[Path] = ()) -> list[Path]:
    """A folder's segment files, by name. Those in `known` are taken to be files without asking."""
    try:
        entries = sorted(directory.iterdir())
    except (FileNotFoundError, NotADirectoryError):
        return []
    named = [path for path in entries if path.suffix == ".jsonl" and not path.name.startswith(".")]
    return [path for path in named if path in known or path.is_file()]


def readable_records(lines: Iterable[bytes]) -> Iterator[Record]:
    for line in lines:
        with suppress(ValueError):
            record = loads(line)
            mend(record)
            yield record


def first_record(path: Path) -> Record | None:
    """The first event near the top of a file, which tells whose segment it is."""
    try:
        with path.open("rb") as file:
            lines = filter(bytes.strip, iter(lambda: file.readline(_HEAD_LINE_BYTES), b""))
            return next(readable_records(islice(lines, _HEAD_LINES)), None)
    except OSError:
        return None


def _needs_care(line: bytes) -> bool:
    """What the fast decoder would let through in a field that it skips."""
    if len(line) > 2 * MAX_NESTING and too_deep(line):
        return True
    try:
        return not (line.isascii() or line.decode())
    except UnicodeDecodeError:
        return True


class Segment:
    def __init__(self, path: Path) -> None:
        self.name = path.name
        self.tail = LineTail(path)
        self.damage = Damage(path.name)
        self.w: str | None = None  # whose events it holds; None until one of this session's is read
        self.ended = False
        self.may_be_chained = False  # while it is not, there is no chain to check
        self.reached = DAWN  # the place in time of the last event read from it
        self.lost_lines: set[int] = set()
        self.error: str | None = None
        self._mended_lines: set[int] = set()

    def read(self, limit: int) -> tuple[int, list[Row | None]]:
        """The number of the next line, and a row for each line from there; None where a line holds no event."""
        first = self.tail.lines_read + 1
        try:
            lines, self.error = self.tail.read(limit), None
        except OSError as error:
            lines, self.error, self.tail.size = [], f"cannot be read: {error.strerror}", self.tail.offset
        if self.w is None and any(FORMAT_MARK in line for line in lines[:_HEAD_LINES]):
            self.may_be_chained = True
        plain = self.tail.read_ascii and max(map(len, lines), default=0) <= 2 * MAX_NESTING
        if plain or not any(map(_needs_care, lines)):
            with suppress(ValueError, RecursionError):
                rows: list[Row | None] = list(map(decode_row, lines))
                self.may_be_chained = self.may_be_chained or any(map(attrgetter("prev"), rows))
                return first, rows
        self.may_be_chained = self.may_be_chained or any(b'"sha256:' in line for line in lines)
        rows = []
        at = self.reached
        for number, line in enumerate(lines, first):
            rows.append(row := self._decode(line, number, at))
            at = (row and row.ts) or at
        return first, rows

    def mended_row(self, line: bytes, number: int, at: datetime) -> Row | None:
        """The slow path, for any line that the fast decoder does not accept as it is."""
        if not line.strip():
            return None
        try:
            if line is OVERSIZED:
                raise ValueError(f"longer than the limit of {MAX_LINE_BYTES >> 20} MB")
            if b"\0" in line:
                raise ValueError("holds NUL bytes, as a crash or a file saved as UTF-16 leaves them")
            if too_deep(line):  # also in a value that a repeated key hides from `loads`
                raise ValueError(TOO_DEEP)
            record = loads(line)
            complaints = mend(record)
        except ValueError as reason:
            self.lose(number, f"left out: {reason}", at)
            return None
        if complaints:
            self._mended_lines.add(number)
            self.damage.flag(number, f"{'; '.join(complaints)}; read as it was plainly meant", at)
        return row_of(record)

    def lose(self, number: int, text: str, at: datetime) -> None:
        self.lost_lines.add(number)
        self.damage.flag(number, text, at)

    def record(self, event: Event) -> Record:
        try:
            record: Record = loads(self.tail.line(event.line))
            if event.line in self._mended_lines:
                mend(record)
            if record["id"] == event.id:
                return record
        except (ValueError, OSError, LookupError, TypeError):
            pass
        envelope = {"w": event.w, "seq": event.seq, "id": event.id, "ts": format_time(event.at), "type": event.type}
        return envelope | {"text": "(this line is no longer in its file)"}

    def problems(self, *, settled: bool) -> list[Problem]:
        found = self.damage.problems()
        if self.error:
            found.append(Problem("damaged_line", self.error, self.name))
        if self.tail.partial.strip() and not self.tail.behind and (settled or self.ended):
            text = "torn: the last line stops part way, as when a writer is killed"
            found.append(Problem("damaged_line", text, self.name, self.tail.lines_read + 1, at=self.reached))
        return found

    def _decode(self, line: bytes, number: int, at: datetime) -> Row | None:
        if not _needs_care(line):
            with suppress(ValueError, RecursionError):
                return decode_row(line)
        return self.mended_row(line, number, at)
