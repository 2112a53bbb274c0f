"""What the screens share."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from textual.dom import DOMNode
from textual.message import Message
from textual.notifications import SeverityLevel

from hansard_tui.log.events import Event
from hansard_tui.present.safe import safe
from hansard_tui.sessions.view import View
from hansard_tui.tui.feed import Pacer
from hansard_tui.tui.screens.prompt import Prompt

if TYPE_CHECKING:
    from hansard_tui.tui.screens.rerun.form import Destination

_MOST_COPIED = 100_000  # terminals drop a longer sequence, or hang on it


class AppState:
    """What outlives one screen."""

    def __init__(self, greeting: str = "") -> None:
        self.greeting = greeting  # for the first session's key bar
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


def ask(node: DOMNode, title: str, hint: str, accept: Callable[[str], None], value: str = "") -> None:
    """Ask for a line of text. If `accept` raises `HansardError`, the prompt shows that and stays."""
    node.app.clear_notifications()
    node.app.push_screen(Prompt(title, hint, accept, value))
