"""The table of sessions. It draws only the rows in view, and moves none of them unless it is asked to."""

from collections.abc import Callable, Mapping
from typing import ClassVar

from textual import events
from textual.binding import BindingType
from textual.message import Message

from hansard_tui.present.lines import Span
from hansard_tui.present.listing import ACTIVITY, COLUMNS, Column, Row, columns_for, heading_spans, row_spans
from hansard_tui.tui.keys import MOVES, bindings
from hansard_tui.tui.widgets.pane import Pane

Wanted = Callable[[Row], bool]


class SessionTable(Pane):
    BINDINGS: ClassVar[list[BindingType]] = [*bindings(MOVES)]

    class Moved(Message):
        pass

    class Chosen(Message):
        pass

    class HeadingClicked(Message):
        def __init__(self, column: Column) -> None:
            super().__init__()
            self.column = column

    def __init__(self, rows: Mapping[str, Row]) -> None:
        super().__init__(id="sessions")
        self.rows = rows
        self.names: list[str] = []
        self.column, self.is_reversed = ACTIVITY, False
        self.when_empty = ""
        self.is_touched = False  # the user has moved the cursor, so it now belongs to a session and not to the top
        self._placed: set[str] = set()
        self._cursor = self._top = 0
        self._drawn: list[list[Span]] = []

    @property
    def row(self) -> Row | None:
        return self.rows.get(self.names[self._cursor]) if self.names else None

    @property
    def names_in_view(self) -> list[str]:
        return self.names[self._top : self._top + self._height]

    @property
    def _height(self) -> int:
        return max(1, self.size.height - 1)

    def sort_afresh(self, wanted: Wanted) -> None:
        """Rows that tie are in order of activity."""
        rows = sorted(filter(wanted, self.rows.values()), key=ACTIVITY.order)
        if self.column is not ACTIVITY or self.is_reversed:
            rows.sort(key=self.column.order, reverse=self.is_reversed)
        self._set_names([row.listing.name for row in rows], keep_cursor=self.is_touched)

    def take_changes(self, changed: set[str], wanted: Wanted) -> None:
        """Newcomers go on top. A row that is no longer wanted leaves, unless the cursor is on it."""
        staying = self.row and self.row.listing.name
        belong = {name for name in changed if name in self.rows and (wanted(self.rows[name]) or name == staying)}
        coming, going = belong - self._placed, (changed - belong) & self._placed
        if coming or going:
            newcomers = sorted(coming, key=lambda name: ACTIVITY.order(self.rows[name]))
            self._set_names([*newcomers, *(name for name in self.names if name not in going)], keep_cursor=True)

    def _set_names(self, names: list[str], *, keep_cursor: bool) -> None:
        chosen = self.names[self._cursor] if self.names and keep_cursor else None
        self.names, self._placed = names, set(names)
        place = self._cursor if keep_cursor else 0
        if chosen in self._placed:
            place = names.index(chosen or "")
        if self._top:  # at the very top, newcomers are let into view
            self._top += place - self._cursor
        elif not self.is_touched:  # or a board that is left alone would scroll away from the live sessions
            place = min(place, self._height - 1)
        self._place_cursor(place)

    def to_next(self, wanted: Wanted, step: int) -> bool:
        """It wraps round."""
        for distance in range(1, len(self.names) + 1):
            place = (self._cursor + step * distance) % len(self.names)
            row = self.rows.get(self.names[place])
            if row and wanted(row):
                self._go(place)
                return True
        return False

    def action_move(self, step: int) -> None:
        self._go(self._cursor + step)

    def action_page(self, share: float) -> None:
        self.scroll_rows(round(share * self._height))

    def action_edge(self, step: int) -> None:
        self._go(len(self.names) if step > 0 else 0)

    def _go(self, place: int) -> None:
        self.is_touched = True
        self._place_cursor(place)
        self.post_message(self.Moved())

    def _place_cursor(self, place: int) -> None:
        self._cursor = max(0, min(place, len(self.names) - 1))
        top = max(min(self._top, self._cursor), self._cursor - self._height + 1)
        self._top = max(0, min(top, len(self.names) - self._height))
        self.draw()

    def draw(self, *, always: bool = True) -> None:
        columns = columns_for(self.text_width)
        rows = [self.rows.get(name) for name in self.names_in_view]
        drawn = [heading_spans(columns, self.column, self.is_reversed)]
        drawn += [row_spans(row, columns) if row else [] for row in rows] or [[(self.when_empty, "dim")]]
        if always or drawn != self._drawn:
            self._drawn = drawn
            self.refresh()

    def on_resize(self) -> None:
        self._place_cursor(self._cursor)

    def row_at(self, y: int) -> tuple[Span, list[Span], bool]:
        is_selected = bool(self.names) and self._top + y - 1 == self._cursor
        mark = ("▌", "primary") if is_selected else (" ", "")
        return mark, self._drawn[y] if y < len(self._drawn) else [], is_selected

    def scrolled(self) -> tuple[float, float]:
        total = max(1, len(self.names))
        return self._top / total, self._height / total

    def scroll_rows(self, count: int) -> None:
        self._top += count
        self._go(self._cursor + count)

    def scroll_to_share(self, share: float) -> None:
        self._go(round(share * len(self.names)))

    def row_clicked(self, y: int) -> None:
        if y and self._top + y <= len(self.names):
            self._go(self._top + y - 1)
            self.post_message(self.Chosen())

    def on_click(self, event: events.Click) -> None:
        inside = event.get_content_offset(self)
        if inside is None or inside.y:
            return
        end = self.GUTTER
        for shown in columns_for(self.text_width):
            end += shown.width + 1
            if inside.x < end:
                self.post_message(self.HeadingClicked(next(each for each in COLUMNS if each.title == shown.title)))
                return
