"""Draws a list of lines, with a cursor that visits the links and folds among them."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.message import Message

from hansard_tui.log.events import Event
from hansard_tui.present.layout import rows
from hansard_tui.present.lines import Line, Span, plain
from hansard_tui.present.terminal import Painter
from hansard_tui.tui.keys import MOVES, bindings
from hansard_tui.tui.widgets.pane import Pane

_ROWS_AT_ONCE = 200
_ROWS_ABOUT = 2
_ROWS_PER_SLICE = 1500

Place = tuple[int, ...]  # a line's number, within each fold that holds it


def _leaves(lines: Iterable[Line], within: Place = ()) -> Iterator[tuple[Place, Line]]:
    """Every line that would show if all folds were open."""
    for number, line in enumerate(lines):
        if line.folded:
            yield from _leaves(line.folded, (*within, number))
        else:
            yield (*within, number), line


class Document(Pane):
    """Rows are laid out as far as they are needed, and the rest between frames, so a 5 MB text opens at once."""

    GUTTER = 2
    BINDINGS: ClassVar[list[BindingType]] = [
        *bindings(MOVES),
        Binding("enter", "choose", show=False),
        Binding("right_square_bracket", "next_change(1)", show=False),
        Binding("left_square_bracket", "next_change(-1)", show=False),
    ]

    class Chosen(Message):
        def __init__(self, event: Event) -> None:
            super().__init__()
            self.event = event

    class AtChange(Message):
        def __init__(self, number: int, total: int) -> None:
            super().__init__()
            self.number, self.total = number, total

    def __init__(self, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self.lines: list[Line] = []
        self.selected: int | None = None  # the number of a line
        self._given: list[Line] = []
        self._opened: set[Place] = set()
        self._last_match: Place | None = None
        self._top = 0
        self._lay_out()

    def show(self, lines: Iterable[Line], *, keep_place: bool = False) -> None:
        """With `keep_place` the lines are a newer version of the same thing, so folds and scrolling stay."""
        given = list(lines)
        if keep_place and given == self._given:
            return
        if not keep_place:
            self._top, self.selected, self._last_match = 0, None, None
            self._opened.clear()
        self._given = given
        self._lay_out()

    @property
    def text(self) -> str:
        """As a command would print it: safe to paste into a terminal."""
        return "".join(Painter().paint(self.lines))

    def on_resize(self) -> None:
        if self._width != self.text_width:
            self._lay_out()

    def on_focus(self) -> None:
        self._select_visible()

    def action_move(self, step: int) -> None:
        """To the next link or fold if it is in view, or else by a row, so that no text is skipped."""
        height = self.size.height
        self._extend(self._top + 2 * height)
        visible = self._stops_between(self._top + min(0, step), self._top + height + max(0, step))
        ahead = [stop for stop in visible[::step] if self.selected is None or (stop - self.selected) * step > 0]
        if ahead:
            self.select(ahead[0])
        else:
            self.scroll_rows(step)

    def action_page(self, share: float) -> None:
        self.scroll_rows(round(share * self.size.height))

    def action_edge(self, step: int) -> None:
        self.scroll_to_share(max(0, step))
        if stops := self._stops_between(self._top, self._top + self.size.height):
            self.selected = stops[-1 if step > 0 else 0]

    def action_choose(self) -> None:
        if self.selected is not None and self.selected < len(self.lines):
            self.choose(self.selected)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Where there is no diff, its keys are left to the screen."""
        return action != "next_change" or any(line.change for line in self.lines)

    def action_next_change(self, step: int) -> None:
        """It wraps round, and leaves room for the lines about the change."""
        changes = [number for number, line in enumerate(self.lines) if line.change]
        ahead = [number for number in changes[::step] if self.selected is None or (number - self.selected) * step > 0]
        number = (ahead or changes[::step])[0]
        self.select(number)
        first = self._starts[number]
        if not self._top + _ROWS_ABOUT <= first < self._top + self.size.height - _ROWS_ABOUT:
            self.scroll_rows(first - self._top - min(_ROWS_ABOUT, self.size.height // 3))
            self.selected = number
        self.post_message(self.AtChange(changes.index(number) + 1, len(changes)))

    def is_stop(self, number: int) -> bool:
        line = self.lines[number]
        return line.link is not None or line.folded is not None or line.change

    def lines_in_view(self) -> list[int]:
        return list(dict.fromkeys(number for number, _ in self._rows[self._top : self._top + self.size.height]))

    def choose(self, number: int) -> None:
        line = self.lines[number]
        if line.folded is not None:
            self._opened.add(self._places[number])
            self._lay_out()
            self._bring_into_view(number, len(line.folded))
        elif line.link is not None:
            self.post_message(self.Chosen(line.link))

    def select(self, number: int) -> None:
        self.selected = number
        while len(self._starts) <= number + 1 and self._extend(len(self._rows) + self.size.height + 1):
            pass
        first = self._starts[number]
        after = self._starts[number + 1] if number + 1 < len(self._starts) else len(self._rows)
        self._top = min(first, max(self._top, after - self.size.height))
        self.refresh()

    def row_at(self, y: int) -> tuple[Span, list[Span], bool]:
        if self._top + y >= len(self._rows):
            return (" ", ""), [], False
        number, row = self._rows[self._top + y]
        line, selected = self.lines[number], number == self.selected and self.has_focus
        first = self._starts[number] == self._top + y
        hint = " " if not first else "▸" if line.folded is not None else "›" if line.link and self.has_focus else " "
        return ("▌", "primary") if selected else (hint, "dim"), row, selected

    def scrolled(self) -> tuple[float, float]:
        total = max(1, len(self._rows))
        return self._top / total, self.size.height / total

    def scroll_rows(self, count: int) -> None:
        height = self.size.height
        self._extend(self._top + count + height)
        self._top = max(0, min(self._top + count, len(self._rows) - height))
        self._select_visible()
        self.refresh()

    def scroll_to_share(self, share: float) -> None:
        while share and self._extend(len(self._rows) + _ROWS_PER_SLICE):
            pass
        self.scroll_rows(round(share * max(0, len(self._rows) - self.size.height)) - self._top)

    def row_clicked(self, y: int) -> None:
        if self._top + y < len(self._rows) and self.is_stop(number := self._rows[self._top + y][0]):
            self.selected = number
            self.choose(number)

    def find_next(self, step: int = 1, *, afresh: bool = False) -> bool:
        """Go to the next line that matches `pattern`, opening the folds that hide it. It wraps round."""
        found = [place for place, line in _leaves(self._given) if self._matches(line)][::step]
        if not found:
            return False
        last = None if afresh else self._last_match
        ahead = [place for place in found if last is None or (place > last if step > 0 else place < last)]
        self._last_match = place = (ahead or found)[0]
        self._opened.update(place[:depth] for depth in range(1, len(place)))
        self._lay_out()
        self.select(number := self._places.index(place))
        own = range(self._starts[number], len(self._rows))
        row = next((n for n in own if self._rows[n][0] == number and self._matches(Line(self._rows[n][1]))), own.start)
        if not self._top <= row < self._top + self.size.height - 1:
            self.scroll_rows(row - self._top - 2)
        return True

    def _bring_into_view(self, first: int, count: int) -> None:
        """As many of these lines as fit, from the first."""
        height = self.size.height
        self._extend(self._top + 2 * height + 1)
        if first < len(self._starts):
            end = self._starts[first + count] if first + count < len(self._starts) else len(self._rows)
            self.scroll_rows(max(0, min(self._starts[first], end - height) - self._top))

    def _matches(self, line: Line) -> bool:
        own = self.pattern and self.pattern.search(plain([*line.prefix, *line.spans]))
        return bool(own or (line.beside and self._matches(line.beside)))

    def _lay_out(self) -> None:
        self.lines = []
        self._places: list[Place] = []
        self._unfold(self._given, ())
        self._width = self.text_width
        self._rows: list[tuple[int, list[Span]]] = []
        self._starts: list[int] = []  # each line's first row
        self._pending = self._all_rows()
        if not self.size.height:
            return
        self.scroll_rows(0)
        self._keep_laying_out(self._pending, _ROWS_AT_ONCE)

    def _unfold(self, lines: Iterable[Line], within: Place) -> None:
        for number, line in enumerate(lines):
            if line.folded is not None and (*within, number) in self._opened:
                self._unfold(line.folded, (*within, number))
            else:
                self.lines.append(line)
                self._places.append((*within, number))

    def _all_rows(self) -> Iterator[tuple[int, list[Span]]]:
        for number, line in enumerate(self.lines):
            self._starts.append(len(self._rows))
            for row in rows(line, self._width):
                yield number, row

    def _extend(self, count: int) -> bool:
        """Lay out rows until there are `count`. False if there were no more."""
        before = len(self._rows)
        for row in islice(self._pending, max(0, count - before)):
            self._rows.append(row)
        return len(self._rows) > before

    def _keep_laying_out(self, pending: object, count: int = _ROWS_PER_SLICE) -> None:
        if pending is not self._pending:
            return
        wanted = len(self._rows) + count
        if self._extend(wanted):
            self.refresh()
        if len(self._rows) == wanted:
            self.set_timer(0.03, lambda: self._keep_laying_out(pending))

    def _stops_between(self, first_row: int, end_row: int) -> list[int]:
        numbers = range(bisect_left(self._starts, first_row), bisect_left(self._starts, end_row))
        return [number for number in numbers if self.is_stop(number)]

    def _select_visible(self) -> None:
        stops = self._stops_between(self._top, self._top + self.size.height)
        if self.selected not in stops:
            above = self.selected is not None and stops and self.selected > stops[-1]
            self.selected = stops[-1 if above else 0] if stops else None
