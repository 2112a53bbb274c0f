"""One writer's events, from however many files hold them: each `seq` once, placed in time."""

from array import array
from bisect import bisect_left
from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from math import isnan, nan
from operator import attrgetter
from typing import cast

from hansard_tui.log.base import Problem
from hansard_tui.log.damage import MAX_LISTED
from hansard_tui.log.decode import dumps, loads
from hansard_tui.log.events import DAWN, WRITER_END, Event, order_key, placed_at
from hansard_tui.log.schema import Row
from hansard_tui.log.segment import Segment
from hansard_tui.log.slim import slim

CLOCK_STEP_S = 1.0
CLOCK_STEP_LINES = 3  # how many lines of a segment still count as near one
_seq = attrgetter("seq")


class WriterSequence:
    def __init__(self, w: str, sid: str) -> None:
        self.w = w
        self.sid = sid
        self.events: list[Event] = []  # by seq
        self.held: list[Event] = []  # read, but waiting for other writers to catch up; in session order
        self.latest = DAWN
        self._last: Event | None = None  # in the order of reading
        self._monos = array("d")  # each event's monotonic time, or NaN
        self._clock_steps: list[tuple[Event, float]] = []
        self._clocks_compared = 0
        self._last_clocks: tuple[datetime, float] | None = None

    @property
    def ended(self) -> bool:
        return any(event and event.type == WRITER_END for event in (self._last, self.events[-1]))

    def take(self, segment: Segment, first_line: int, rows: list[Row | None], start: int, limit: datetime) -> int:
        """Take rows from `start` while they are this writer's, and return where that stopped."""
        w = self.w
        sid = self.sid
        latest = self.latest
        taken = list[Event]()
        seq = self.events[-1].seq if self.events else 0
        monos = self._monos
        line, last_id = first_line + start - 1, ""
        for row in islice(rows, start, None):
            line += 1
            if row is None:
                continue
            if row.w != w or row.sid != sid:
                line -= 1
                break
            ts = row.ts
            if row.seq == seq + 1 and ts is not None and latest <= ts <= limit:
                # Sharing one int object for `line` and `seq` saves a tenth of an event's size.
                event = slim(row, ts, w, segment, row.seq if line == row.seq else line, last_id)
                if event is not None:
                    seq, latest, last_id = row.seq, ts, event.id
                    taken.append(event)
                    monos.append(nan if row.mono is None else row.mono)
                    continue
            self._keep(taken, latest)
            self._take_irregular(row, segment, line, limit)
            seq, latest = self.events[-1].seq, self.latest
        self._keep(taken, latest)
        return line - first_line + 1

    def clock_steps(self) -> list[tuple[Event, float]]:
        """Where `ts` and `mono` disagree. Worked out when asked for, as most commands never do ask."""
        start = self._clocks_compared
        if start == len(self.events):
            return self._clock_steps
        for event, mono in zip(self.events[start:], self._monos[start:], strict=True):
            if event.ts is None or isnan(mono):
                continue
            if self._last_clocks:
                last_ts, last_mono = self._last_clocks
                step = (event.ts - last_ts).total_seconds() - (mono - last_mono)
                if abs(step) > CLOCK_STEP_S:
                    self._clock_steps.append((event, step))
            self._last_clocks = event.ts, mono
        self._clocks_compared = len(self.events)
        return self._clock_steps

    def release(self, before: datetime | None) -> list[Event]:
        count = len(self.held) if before is None else bisect_left(self.held, before, key=placed_at)
        released = self.held[:count]
        del self.held[:count]
        return released

    def gaps(self) -> list[Problem]:
        found = list(islice(self._gaps(-1, len(self.events) - 1), MAX_LISTED + 1))
        if len(found) > MAX_LISTED:
            found[-1].text += "; later gaps are not listed"
        return found

    def _keep(self, taken: list[Event], latest: datetime) -> None:
        self._last = taken[-1] if taken else self._last
        self.events += taken
        self.held += taken
        self.latest = latest
        taken.clear()

    def _with_seq(self, seq: int) -> Event | None:
        place = bisect_left(self.events, seq, key=_seq)
        return self.events[place] if place < len(self.events) and self.events[place].seq == seq else None

    def _take_irregular(self, row: Row, segment: Segment, line: int, limit: datetime) -> None:
        if first := self._with_seq(row.seq):
            self._compare_copies(first, segment, line)
            return
        if slim(row, self.latest, self.w, segment, line) is None:
            row = segment.mended_row(segment.tail.line(line), line, self.latest) or row
        if row.ts is None or not DAWN <= row.ts <= limit:
            cause = "is over a day ahead of this machine's clock" if row.ts and row.ts > limit else "cannot be read"
            segment.damage.flag(line, f"ts {cause}; placed after the event before it", self.latest)
            row.ts = None
        # A line that comes late is placed by its seq, not after all that was read before it.
        place = bisect_left(self.events, row.seq, key=_seq)
        at = max(self.events[place - 1].at if place else DAWN, row.ts or DAWN)
        if place == len(self.events):
            at = max(at, self.latest)
        self.latest = max(self.latest, at)
        event = slim(row, at, self.w, segment, line)
        if event is None:  # the file changed under us; the next poll starts over
            event = Event("unreadable", row.id, row.ts, at, self.w, row.seq, segment, line)
        if self._last and row.seq < self._last.seq and self._last.origin is segment:
            segment.damage.flag(line, "out of order: the line before has a higher seq", self.latest, "seq_gap")
        self._last = event
        self.events.insert(place, event)
        self._monos.insert(place, nan if row.mono is None else row.mono)
        if place < self._clocks_compared:
            self._clock_steps, self._clocks_compared, self._last_clocks = [], 0, None
        self.held.insert(bisect_left(self.held, order_key(event), key=order_key), event)

    def _compare_copies(self, first: Event, segment: Segment, line: int) -> None:
        original = cast(Segment, first.origin)
        ours, theirs = original.tail.line(first.line).strip(), segment.tail.line(line).strip()
        try:
            same = ours == theirs or dumps(loads(ours)) == dumps(loads(theirs))
        except ValueError:
            same = False
        if not same:
            text = f"left out: seq {first.seq} differs from its copy at {original.name}:{first.line}"
            segment.damage.flag(line, text, first.at, "duplicate_id")
        elif original is segment:
            segment.damage.flag(line, "repeats an earlier line; counted once", first.at, "duplicate_id")

    def _gaps(self, low: int, high: int) -> Iterator[Problem]:
        """Halves the range, so that a long log with few gaps costs a few steps."""
        start = self.events[low].seq if low >= 0 else min(0, self.events[0].seq - 1)
        after = self.events[high]
        missing = after.seq - start - (high - low)
        if missing <= 0:
            return
        if high - low > 1:
            yield from self._gaps(low, (low + high) // 2)
            yield from self._gaps((low + high) // 2, high)
            return
        segment = cast(Segment, after.origin)
        if missing > after.line or not segment.lost_lines.issuperset(range(after.line - missing, after.line)):
            which = f"seq {start + 1} is" if missing == 1 else f"seq {start + 1} to {after.seq - 1} are"
            yield Problem("seq_gap", f"{which} missing before this line", segment.name, after.line, at=after.at)
