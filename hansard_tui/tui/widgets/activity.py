"""The activity strip: events over time, with the trouble marked. It is also the scrubber."""

from bisect import bisect_left
from collections.abc import Sequence
from datetime import datetime
from heapq import nlargest
from itertools import pairwise

from textual import events as input_events
from textual.message import Message

from hansard_tui.log.events import DAWN, Event, placed_at
from hansard_tui.present.flags import GLYPHS
from hansard_tui.present.lines import Span
from hansard_tui.sessions.ordering import began
from hansard_tui.tui.widgets.bars import Bar

_HEIGHTS = "▁▂▃▄▅▆▇"


class ActivityStrip(Bar):
    DEFAULT_CSS = "ActivityStrip { background: $background; }"

    class Scrubbed(Message):
        def __init__(self, event: Event) -> None:
            super().__init__()
            self.event = event

    _events: Sequence[Event] = ()
    _trouble: Sequence[tuple[str, Sequence[Event]]] = ()
    _cursor: Event | None = None
    _cut: Event | None = None
    _columns: list[Span] | None = None
    _began = DAWN
    _dragging = False

    def show(self, events: Sequence[Event], trouble: Sequence[tuple[str, Sequence[Event]]]) -> None:
        """`trouble` pairs a level with events in session order."""
        self._events, self._trouble, self._columns, self._began = events, trouble, None, began(events)
        self.refresh()

    def point_at(self, cursor: Event | None, cut: Event | None) -> None:
        if (cursor, cut) != (self._cursor, self._cut):
            self._cursor, self._cut = cursor, cut
            self.refresh()

    def spans(self) -> list[Span]:
        if not self._events or self._began == DAWN:
            return [(" " + "▁" * self._count, "faint")]
        if self._columns is None or len(self._columns) != self._count:
            self._columns = self._measure()
        columns = list(self._columns)
        if self._cut:
            known = self._column_of(self._cut.at) + 1
            columns[known:] = [(glyph, "faint") for glyph, _ in columns[known:]]
        if self._cursor:
            columns[self._column_of(self._cursor.at)] = "┃", "strong"
        return [(" ", ""), *columns]

    def on_mouse_down(self, event: input_events.MouseDown) -> None:
        self._dragging = True
        self.capture_mouse()
        self._scrub(event.x - 1)

    def on_mouse_move(self, event: input_events.MouseMove) -> None:
        if self._dragging:
            self._scrub(event.x - 1)

    def on_mouse_up(self) -> None:
        self._dragging = False
        self.release_mouse()

    @property
    def _count(self) -> int:
        return max(1, self.size.width - 2)

    def _extent(self) -> tuple[datetime, datetime]:
        return self._began, self._events[-1].at

    def _edge(self, column: int) -> datetime:
        start, end = self._extent()
        return start + (end - start) * column / self._count

    def _column_of(self, moment: datetime) -> int:
        start, end = self._extent()
        return min(self._count - 1, max(0, int((moment - start) / (end - start) * self._count))) if end > start else 0

    def _places(self, events: Sequence[Event], edges: list[datetime]) -> list[int]:
        return [0, *[bisect_left(events, edge, key=placed_at) for edge in edges], len(events)]

    def _measure(self) -> list[Span]:
        edges = [self._edge(column) for column in range(1, self._count)]
        counts = [high - low for low, high in pairwise(self._places(self._events, edges))]
        most = max(counts)
        columns = [(_HEIGHTS[(6 * count) // most], "activity") if count else ("▁", "faint") for count in counts]
        for level in reversed(GLYPHS):
            marked = [0] * self._count
            for events in (events for own, events in self._trouble if own == level and events):
                marked = [
                    n + high - low for n, (low, high) in zip(marked, pairwise(self._places(events, edges)), strict=True)
                ]
            # Where trouble is everywhere, a mark on every column would hide where it is worst.
            for column in nlargest(max(1, self._count // 6), range(self._count), key=marked.__getitem__):
                columns[column] = (GLYPHS[level], level) if marked[column] else columns[column]
        return columns

    def _scrub(self, column: int) -> None:
        if not self._columns or not self._events:
            return
        column = min(self._count - 1, max(0, column))
        start, level = self._edge(column), self._columns[column][1]
        lists = [events for own, events in self._trouble if own == level] or [self._events]
        firsts = [event for events in lists for event in events[bisect_left(events, start, key=placed_at) :][:1]]
        self.post_message(self.Scrubbed(min(firsts, key=placed_at, default=self._events[-1])))
