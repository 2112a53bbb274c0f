"""The single rows above and below the panes."""

from collections.abc import Sequence
from itertools import product

from textual import events
from textual.strip import Strip
from textual.timer import Timer
from textual.widget import Widget

from hansard_tui.present.layout import cells
from hansard_tui.present.lines import Span, plain
from hansard_tui.present.safe import safe_line
from hansard_tui.tui.keys import Key
from hansard_tui.tui.themes import PALETTE

_FLASH_S = 4


class Bar(Widget):
    ALLOW_SELECT = False
    DEFAULT_CSS = "Bar { height: 1; background: $panel; color: $foreground; }"

    def spans(self) -> list[Span]:
        raise NotImplementedError

    def render_line(self, y: int) -> Strip:
        row = [(safe_line(text), role) for text, role in self.spans()]
        return Strip(PALETTE.segments(row, self.rich_style, self.size.width))


class StatusBar(Bar):
    """Shows the first of several wordings that fits."""

    _wordings: Sequence[Sequence[list[Span]]] = ()
    _right: Sequence[Span] = ()

    def show(self, wordings: Sequence[Sequence[list[Span]]], right: Sequence[Span] = ()) -> None:
        """Each wording is a list of items."""
        if (wordings, right) != (self._wordings, self._right):
            self._wordings, self._right = wordings, right
            self.refresh()

    def spans(self) -> list[Span]:
        room, left = self.size.width - cells(plain(self._right)) - 1, list[Span]()
        for items, gap in product(self._wordings, ("   ", "  ")):
            left = [(" ", ""), *[span for item in items if item for span in ((gap, ""), *item)][1:]]
            if cells(plain(left)) + 2 <= room:
                break
        return [*left, (" " * max(1, room - cells(plain(left))), ""), *self._right]


class KeyBar(Bar):
    """The keys that matter now, as many as fit; each can be clicked. A message takes its place for a moment."""

    _keys: Sequence[Key] = ()
    _message: Span | None = None
    _timer: Timer | None = None

    def show(self, keys: Sequence[Key]) -> None:
        if keys != self._keys:
            self._keys = keys
            self.refresh()

    def flash(self, text: str, role: str = "strong") -> None:
        self.clear_message()
        self._message, self._timer = (f" {text}", role), self.set_timer(_FLASH_S, self.clear_message)
        self.refresh()

    def clear_message(self) -> None:
        if self._timer:
            self._timer.stop()
            self._message = self._timer = None
            self.refresh()

    def spans(self) -> list[Span]:
        if self._message:
            return [self._message]
        return [span for key in self._fitting() for span in self._spans_of(key)]

    async def on_click(self, event: events.Click) -> None:
        end = 0
        for key in self._fitting() if self._message is None else ():
            end += cells(plain(self._spans_of(key)))
            if event.x < end:
                self.app.simulate_key(key.keys.split(",")[0])
                return
        self.clear_message()

    def _spans_of(self, key: Key) -> list[Span]:
        return [(f" {key.shown} ", "tool"), (f"{key.label} ", "")]

    def _fitting(self) -> list[Key]:
        """The last key, which is the way to all others, always stays."""
        keys = list(self._keys)
        while len(keys) > 1 and sum(cells(plain(self._spans_of(key))) for key in keys) > self.size.width:
            del keys[-2]
        return keys
