"""What the panes share: rows drawn on demand, a cursor gutter, a scroll bar and tabs in the border."""

import re
from collections.abc import Sequence
from typing import ClassVar

from rich.cells import cell_len
from rich.style import Style
from rich.text import Text
from textual import events
from textual.filter import ANSIToTruecolor, LineFilter
from textual.geometry import Region
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from hansard_tui.present.lines import Span
from hansard_tui.present.safe import safe_line
from hansard_tui.tui.themes import PALETTE, highlighted

_WHEEL_ROWS = 3
_TITLE_INSET = 3


class Pane(Widget, can_focus=True):
    """It scrolls by itself: a `ScrollView` must know its full height, and lays out the screen when that changes."""

    ALLOW_SELECT = False
    GUTTER: ClassVar[int] = 1
    DEFAULT_CSS = "Pane { height: 1fr; background: $background; color: $foreground; }"

    class TabChosen(Message):
        def __init__(self, pane_id: str) -> None:
            super().__init__()
            self.pane_id = pane_id

    def __init__(self, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self.pattern: re.Pattern[str] | None = None
        self._tabs: Sequence[tuple[str, str]] = ()
        self._status: Sequence[Span] = ()
        self._dragging = False

    @property
    def text_width(self) -> int:
        return max(1, self.size.width - self.GUTTER - 1)

    def set_tabs(self, tabs: Sequence[tuple[str, str]]) -> None:
        """(pane id, label) for each pane that shares this one's place."""
        if tabs != self._tabs:
            self._tabs = tabs
            self.restyle_border()

    def set_status(self, spans: Sequence[Span]) -> None:
        if spans != self._status:
            self._status = spans
            self.restyle_border()

    def restyle_border(self) -> None:
        """As `Text`, never a string: a border would read that as markup."""
        tabs = [(label, "strong" if pane_id == self.id else "dim") for pane_id, label in self._tabs]
        titles = [span for tab in tabs for span in (("  ", ""), tab)][1:]
        self.border_title, self.border_subtitle = (
            Text.assemble(*[(safe_line(text), PALETTE.style(role, Style())) for text, role in spans])
            for spans in (titles, self._status)
        )

    def row_at(self, y: int) -> tuple[Span, list[Span], bool]:
        """The gutter's mark, the row, and whether it is selected."""
        raise NotImplementedError

    def scrolled(self) -> tuple[float, float]:
        """How far down the top of the view is, and what share of the whole is in view."""
        raise NotImplementedError

    def scroll_rows(self, count: int) -> None:
        raise NotImplementedError

    def scroll_to_share(self, share: float) -> None:
        raise NotImplementedError

    def row_clicked(self, y: int) -> None:
        raise NotImplementedError

    def get_line_filters(self) -> Sequence[LineFilter]:
        """The palette has only true colours, so no row needs to be copied to convert them."""
        return [each for each in super().get_line_filters() if not isinstance(each, ANSIToTruecolor)]

    def render_lines(self, crop: Region) -> list[Strip]:
        position, share = self.scrolled()
        self._drawn_width, height = self.size
        length = max(1, round(share * height))
        top = min(height - length, round(position * height))
        self._thumb = range(top, top + length) if share < 1 else range(0)
        self._base = self.rich_style
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        (mark, role), row, selected = self.row_at(y)
        base, width = self._base, self._drawn_width
        if selected:
            base = PALETTE.style("selected" if self.has_focus else "selected-elsewhere", base)
        text = PALETTE.segments([(mark.ljust(self.GUTTER), role), *highlighted(row, self.pattern)], base, width - 1)
        scroll_bar = PALETTE.segments([("┃" if y in self._thumb else " ", "faint")], self._base, 1)
        return Strip(text + scroll_bar, width)

    def on_focus(self) -> None:
        self.refresh()

    def on_blur(self) -> None:
        self.refresh()

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        event.stop()
        self.scroll_rows(_WHEEL_ROWS)

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        event.stop()
        self.scroll_rows(-_WHEEL_ROWS)

    def on_mouse_down(self, event: events.MouseDown) -> None:
        """Not on the click: by then taking the focus may have moved the panes."""
        inside = event.get_content_offset(self)
        if inside is None:
            self._choose_tab(event)
        elif inside.x < self.size.width - 1:
            self.row_clicked(inside.y)
        else:
            self._dragging = True
            self.capture_mouse()
            self._drag_to(event)

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if self._dragging:
            self._drag_to(event)

    def on_mouse_up(self) -> None:
        if self._dragging:
            self._dragging = False
            self.release_mouse()

    def _choose_tab(self, event: events.MouseDown) -> None:
        x = _TITLE_INSET
        for pane_id, label in self._tabs:
            if event.y == 0 and x <= event.x < x + cell_len(label):
                self.post_message(self.TabChosen(pane_id))
            x += cell_len(label) + 2

    def _drag_to(self, event: events.MouseEvent) -> None:
        y = event.get_content_offset_capture(self).y
        self.scroll_to_share(min(1, max(0, y / max(1, self.size.height - 1))))
