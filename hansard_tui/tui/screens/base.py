"""What the screens share."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.dom import DOMNode
from textual.message import Message
from textual.notifications import SeverityLevel
from textual.screen import ModalScreen
from textual.widgets import Input, Static

from hansard_tui.errors import HansardError
from hansard_tui.log.events import Event
from hansard_tui.present.safe import safe, safe_line
from hansard_tui.sessions.view import View
from hansard_tui.tui.feed import Pacer

if TYPE_CHECKING:
    from hansard_tui.tui.screens.rerun.rows import Destination

_MOST_COPIED = 100_000  # terminals drop a longer sequence, or hang on it


class AppState:
    """What outlives one screen."""

    def __init__(self, greeting: str = "", stand_in: str | None = None) -> None:
        self.greeting = greeting  # for the first session's key bar
        self.stand_in = stand_in  # the base URL of the demo's stand-in for a model
        self.pacer = Pacer()
        self.call_to_compare: tuple[View, Event] | None = None
        self.destination: Destination | None = None  # where calls are sent again


class OpenPath(Message):
    """Asks the app to open a session or a root, on top of this screen or `instead` of all."""

    def __init__(self, path: Path, at: str | None = None, *, instead: bool = False) -> None:
        super().__init__()
        self.path, self.at, self.instead = path, at, instead


def tell(node: DOMNode, text: str, severity: SeverityLevel = "information") -> None:
    """A toast. The text may hold anything that a log does."""
    node.app.notify(safe(text), severity=severity, timeout=6, markup=False)


def copy(node: DOMNode, text: str, what: str) -> str:
    """Through the terminal (OSC 52), so that it reaches the user's clipboard over SSH too. Says what it did."""
    node.app.copy_to_clipboard(text[:_MOST_COPIED])
    return f"Copied {what}" + (f", cut at {_MOST_COPIED:,} characters" if text[_MOST_COPIED:] else "")


class Prompt(ModalScreen[None]):
    """A line of input at the foot of the screen."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss", show=False)]

    def __init__(self, title: str, hint: str, accept: Callable[[str], None], value: str) -> None:
        super().__init__()
        self._heading, self._hint, self._accept, self._value = title, hint, accept, value

    def compose(self) -> ComposeResult:
        with Vertical(id="box") as box:
            box.border_title = Text(safe_line(self._heading))
            yield Input(safe_line(self._value))
            yield Static(Text(safe(self._hint)), id="hint")

    def on_input_submitted(self, message: Input.Submitted) -> None:
        try:
            self._accept(message.value)
        except HansardError as error:
            self.query_one("#hint", Static).add_class("-error").update(Text(safe(str(error))))
        else:
            self._close_in_one_frame()

    def _close_in_one_frame(self) -> None:
        """Textual would draw the screen below as it comes back, and all of it again once this one is removed."""
        frames = ExitStack()
        frames.callback(self.app.refresh)
        frames.enter_context(self.app.batch_update())
        self.dismiss()
        self.app.call_next(self.app.call_next, frames.close)  # after the removal, and after what that leaves to do


def ask(node: DOMNode, title: str, hint: str, accept: Callable[[str], None], value: str = "") -> None:
    """Ask for a line of text. If `accept` raises `HansardError`, the prompt shows that and stays."""
    node.app.clear_notifications()
    node.app.push_screen(Prompt(title, hint, accept, value))
