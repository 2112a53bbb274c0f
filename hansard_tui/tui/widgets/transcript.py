"""The Transcript pane. It draws outward from one anchored event, so its cost does not depend on the session's size."""

from collections.abc import Callable
from itertools import islice

from textual import events
from textual.geometry import Region
from textual.message import Message
from textual.strip import Strip

from hansard_tui.log.events import Event
from hansard_tui.present import layout
from hansard_tui.present.lines import Line, Span
from hansard_tui.sessions.ordering import place_of
from hansard_tui.tui.rows import Rows
from hansard_tui.tui.widgets.pane import Pane

_MOST_ROWS_PER_EVENT = 40
_MOST_LAID_OUT = 1000  # events
_MARGIN = 2


class TranscriptPane(Pane):
    class Clicked(Message):
        def __init__(self, event: Event) -> None:
            super().__init__()
            self.event = event

    class DoubleClicked(Message):
        pass

    class Scrolled(Message):
        """By the mouse, away from the end."""

    def __init__(self, id: str) -> None:
        super().__init__(id=id)
        self.cursor: Event | None = None
        self._rows = Rows([])
        self._lines_of: Callable[[Event], list[Line]] = lambda _: []
        self._if_empty: list[Line] = []
        self._laid_out: dict[Event, list[list[Span]]] = {}
        self._width = 0
        self._at_end = True
        self._anchor: tuple[Event, int] | None = None  # an event, and the screen row at which it starts
        self._reveal = False
        self._screen: list[tuple[Event | None, list[Span]]] | None = None

    def show(self, rows: Rows, lines_of: Callable[[Event], list[Line]], if_empty: list[Line]) -> None:
        self._rows, self._lines_of, self._if_empty = rows, lines_of, if_empty
        self._laid_out.clear()
        self._redraw()

    def place_cursor(self, rows: Rows, cursor: Event | None, *, at_end: bool) -> None:
        """With `at_end` the view sticks to the last row. Otherwise it moves no more than it must."""
        self._reveal = self._reveal or cursor is not self.cursor
        self._rows, self.cursor, self._at_end = rows, cursor, at_end
        self._redraw()

    def page_from_cursor(self, share: float) -> Event | None:
        """The event that lies a share of a screen away, scrolling as far."""
        self._visible()
        step, left, event = 1 if share > 0 else -1, abs(share) * self.size.height, self.cursor
        for event in self._rows.beyond(self.cursor, step):
            left -= len(self._rows_of(event))
            if left <= 0:
                break
        if event and self._anchor and self._anchor[0] is self.cursor:
            self._anchor = event, self._anchor[1]
        return event

    def row_at(self, y: int) -> tuple[Span, list[Span], bool]:
        screen = self._visible()
        event, row = screen[y] if y < len(screen) else (None, [])
        selected = event is not None and event is self.cursor
        return ("▌" if selected else " ", "primary"), row, selected

    def render_lines(self, crop: Region) -> list[Strip]:
        self._visible()
        return super().render_lines(crop)

    def scrolled(self) -> tuple[float, float]:
        screen, listed = self._visible(), self._rows.events
        first, last = (screen[0][0], screen[-1][0]) if screen else (None, None)
        if first is None or last is None or not (self._rows.next(first, -1) or self._rows.next(last, 1)):
            return 0, 1
        top, total = place_of(listed, first), max(1, len(self._rows))
        position = top / total if self._rows.next(last, 1) else 1
        return position, min(0.99, (place_of(listed, last) + 1 - top) / total)

    def scroll_rows(self, count: int) -> None:
        self._visible()
        if self._anchor and not (self._at_end and count > 0):
            self._anchor_at(self._anchor[0], self._anchor[1] - count)

    def scroll_to_share(self, share: float) -> None:
        if count := len(self._rows):
            self._anchor_at(self._rows.events[round(share * (count - 1))], 0)

    def row_clicked(self, y: int) -> None:
        screen = self._visible()
        if y < len(screen) and (event := screen[y][0]):
            self.post_message(self.Clicked(event))

    def on_click(self, event: events.Click) -> None:
        if event.chain == 2 and event.get_content_offset(self):
            self.post_message(self.DoubleClicked())

    def on_resize(self) -> None:
        self._reveal = True
        self._redraw()

    def _anchor_at(self, event: Event, y: int) -> None:
        self._anchor, self._at_end = (event, y), False
        self.post_message(self.Scrolled())
        self._redraw()

    def _redraw(self) -> None:
        self._screen = None
        self.refresh()

    def _rows_of(self, event: Event) -> list[list[Span]]:
        if event not in self._laid_out:
            lines = self._lines_of(event)
            self._laid_out[event] = [
                row for line in lines for row in islice(layout.rows(line, self._width), _MOST_ROWS_PER_EVENT)
            ]
        return self._laid_out[event]

    def _visible(self) -> list[tuple[Event | None, list[Span]]]:
        if self._screen is None:
            if self._width != self.text_width or len(self._laid_out) > _MOST_LAID_OUT:
                self._width, self._laid_out = self.text_width, {}
            self._screen = self._fill_screen()
            if self._reveal and self.cursor and not self._at_end and self.size.height:
                self._anchor = self.cursor, self._row_for_cursor(self.cursor)
                self._screen = self._fill_screen()
            self._reveal = self._reveal and not self.size.height
        return self._screen

    def _row_for_cursor(self, cursor: Event) -> int:
        """Where it is, if that is well in view; at the edge if it has just left; else a third of the way down."""
        height = self.size.height
        margin = min(_MARGIN, height // 6)
        lowest = max(0, height - margin - len(self._rows_of(cursor)))
        if self._anchor and self._anchor[0] is cursor:
            return min(lowest, max(margin, self._anchor[1]))
        screen = self._screen or [(None, [])]
        if cursor is self._rows.next(screen[0][0], -1):
            return min(lowest, margin)
        return lowest if cursor is self._rows.next(screen[-1][0], 1) else min(lowest, height // 3)

    def _fill_screen(self) -> list[tuple[Event | None, list[Span]]]:
        rows, height = self._rows, self.size.height
        if self._at_end or self._anchor is None:
            anchor, top = rows.next(None, -1), height
        else:
            anchor, top = rows.nearest(self._anchor[0]), self._anchor[1]
        if anchor is None:
            return [(None, row) for line in self._if_empty for row in layout.rows(line, self.text_width)]
        placed, length = [anchor], len(self._rows_of(anchor))
        later, earlier = rows.beyond(anchor, 1), rows.beyond(anchor, -1)
        top = min(top, height - length) if self._at_end else top
        for fill in ("down", "up", "down"):
            while fill == "down" and top + length < height and (event := next(later, None)):
                placed.append(event)
                length += len(self._rows_of(event))
            top = max(top, height - length) if fill == "down" else top
            while fill == "up" and top > 0 and (event := next(earlier, None)):
                placed.insert(0, event)
                top, length = top - len(self._rows_of(event)), length + len(self._rows_of(event))
            top = min(top, 0) if fill == "up" else top
        return self._crop(placed, min(top, 0), height)

    def _crop(self, placed: list[Event], y: int, height: int) -> list[tuple[Event | None, list[Span]]]:
        """Also anchors the view on the cursor if that shows, so that it holds still while events arrive."""
        screen: list[tuple[Event | None, list[Span]]] = []
        for event in placed:
            own = self._rows_of(event)
            if shown := own[max(0, -y) : max(0, height - y)]:
                if not screen or event is self.cursor:
                    self._anchor = event, y
                screen += [(event, row) for row in shown]
            y += len(own)
        return screen
