"""A line of input at the foot of the screen."""

from collections.abc import Callable
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widgets import Input, Static

from hansard_tui.errors import HansardError
from hansard_tui.present.safe import safe, safe_line


class Prompt(ModalScreen[None]):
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
            self.dismiss()
