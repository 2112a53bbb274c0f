"""What the screens that send model calls share: a list of choices beside a result."""

from collections.abc import Callable, Coroutine, Sequence
from typing import Any, ClassVar

from textual import events
from textual.app import ComposeResult
from textual.containers import Container
from textual.screen import ModalScreen
from textual.worker import Worker

from hansard_tui.errors import HansardError
from hansard_tui.log.events import Event
from hansard_tui.present.words import event_title
from hansard_tui.sessions.view import View
from hansard_tui.tui.keys import Key
from hansard_tui.tui.screens.base import AppState, ask, tell
from hansard_tui.tui.screens.rerun.rows import Destination, DestinationRows, Row
from hansard_tui.tui.widgets.bars import KeyBar, StatusBar
from hansard_tui.tui.widgets.document import Document
from hansard_tui.tui.widgets.picker import Picker

STILL_SENDING = "Still sending. Esc stops it."
SHARED_KEYS = (
    Key("enter", "Enter", "", "change", ""),
    Key("backspace,delete", "Bksp", "undo", "undo", "Undo this change"),
    Key("tab", "Tab", "app.focus_next", "pane", "The other pane"),
    Key("escape,q", "Esc", "leave", "close", "Stop sending, or close"),
)
_WIDE_FROM = 130


class SendingScreen(ModalScreen[None]):
    DEFAULT_CSS = """
    SendingScreen {
        #rerun { height: 1fr; }
        #what-if { height: 2fr; }
        #what-if:focus { height: 5fr; }
        #result { height: 6fr; }
        #rerun.-wide { layout: horizontal; }
        #rerun.-wide #what-if { width: 54; height: 1fr; }
        #rerun.-wide #result { width: 1fr; height: 1fr; }
    }
    """
    HEADING: ClassVar[str]
    LIST_TITLE: ClassVar[str]
    KEYS: ClassVar[Sequence[Key]]

    def __init__(self, view: View, event: Event, app_state: AppState) -> None:
        super().__init__()
        self.destination = app_state.destination = app_state.destination or Destination(app_state.stand_in)
        self.destination_rows = DestinationRows(self.destination, self)
        # Whole, because a view that is cut before the reply has no decision to compare with.
        self.view, self.event = view.session.view(raw=view.raw), event
        self.picker, self.document, self.key_bar = Picker(id="what-if"), Document(id="result"), KeyBar()
        self._rows: list[Row] = []
        self._sending: Worker[None] | None = None

    def prepare(self) -> None:
        """Raises if there is nothing that could be sent."""
        raise NotImplementedError

    def rows(self) -> list[Row]:
        raise NotImplementedError

    def choices(self) -> object:
        """Equal for as long as the same would be sent."""
        raise NotImplementedError

    def show_plan(self) -> None:
        """What would be sent now, so that an earlier result is not taken for its answer."""
        raise NotImplementedError

    def show_stopped(self) -> None:
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        yield StatusBar()
        with Container(id="rerun"):
            yield self.picker
            yield self.document
        yield self.key_bar

    def on_mount(self) -> None:
        try:
            self.prepare()
            subject = event_title(self.view, self.event, 60)
        except (HansardError, OSError) as error:
            tell(self, str(error), "error")
            self.dismiss()
            return
        self.query_one(StatusBar).show([[[(self.HEADING, "heading")], [(subject, "")]]])
        self.picker.set_tabs([("what-if", self.LIST_TITLE)])
        self.document.set_tabs([("result", "Result")])
        self.key_bar.show(self.KEYS)
        self._list_rows()
        self.show_plan()

    def on_resize(self, event: events.Resize) -> None:
        self.query_one("#rerun").set_class(event.size.width >= _WIDE_FROM, "-wide")
        if self._rows:
            self.call_after_refresh(self._list_rows)

    def on_picker_picked(self, message: Picker.Picked) -> None:
        self._change(self._rows[message.number].choose)

    def action_undo(self) -> None:
        if self.picker.has_focus and self.picker.selected is not None:
            self._change(self._rows[self.picker.selected].undo)

    def action_leave(self) -> None:
        if self._sending and self.busy:
            self._sending.cancel()
            self.show_stopped()
        else:
            self.dismiss()

    def ask(self, title: str, hint: str, accept: Callable[[str], None], value: str) -> None:
        def accept_and_show(text: str) -> None:
            accept(text)
            self._list_rows()
            self.show_plan()

        ask(self, title, hint, accept_and_show, value)

    @property
    def busy(self) -> bool:
        return self._sending is not None and not self._sending.is_finished

    def start(self, sending: Coroutine[Any, Any, None]) -> None:
        self._sending = self.run_worker(sending)

    def _change(self, step: Callable[[], object]) -> None:
        before = self.choices()
        try:
            step()
        except (HansardError, OSError) as error:
            tell(self, str(error), "error")
        if self.choices() != before:
            self.show_plan()
        self._list_rows()

    def _list_rows(self) -> None:
        self._rows = self.rows()
        self.picker.options = range(len(self._rows))
        self.picker.show([row.line(self.picker.text_width) for row in self._rows], keep_place=True)
