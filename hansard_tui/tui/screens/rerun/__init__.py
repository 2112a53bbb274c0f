"""Sends the selected model call again, as it was or with changes."""

import asyncio
from collections.abc import Callable
from importlib import import_module
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Container
from textual.screen import ModalScreen
from textual.worker import Worker

from hansard_tui.errors import HansardError
from hansard_tui.log.events import Event
from hansard_tui.present import rerun as words
from hansard_tui.present.lines import Line, line
from hansard_tui.present.words import event_title
from hansard_tui.rerun.job import prepare
from hansard_tui.rerun.run import Rerun
from hansard_tui.rerun.selection import call_for
from hansard_tui.rerun.store import read_results, results_folder
from hansard_tui.sessions.view import View
from hansard_tui.tui.keys import Key, bindings
from hansard_tui.tui.screens.base import AppState, ask, tell
from hansard_tui.tui.screens.rerun.editor import edit
from hansard_tui.tui.screens.rerun.form import Destination, Form, Row
from hansard_tui.tui.widgets.bars import KeyBar, StatusBar
from hansard_tui.tui.widgets.document import Document
from hansard_tui.tui.widgets.picker import Picker

_WIDE_FROM = 130
_RESULTS_KEPT = 10
_KEYS = (
    Key("s,R", "s", "send", "send", "Send the call"),
    Key("enter", "Enter", "", "change", ""),
    Key("backspace,delete", "Bksp", "undo", "undo", "Undo this change"),
    Key("tab", "Tab", "app.focus_next", "pane", "The other pane"),
    Key("escape,q", "Esc", "leave", "close", "Stop sending, or close"),
)


class RerunScreen(ModalScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [*bindings(key for key in _KEYS if key.action)]
    DEFAULT_CSS = """
    RerunScreen {
        #rerun { height: 1fr; }
        #what-if { height: 2fr; }
        #what-if:focus { height: 5fr; }
        #result { height: 6fr; }
        #rerun.-wide { layout: horizontal; }
        #rerun.-wide #what-if { width: 54; height: 1fr; }
        #rerun.-wide #result { width: 1fr; height: 1fr; }
    }
    """

    def __init__(self, view: View, event: Event, app_state: AppState) -> None:
        super().__init__()
        self._destination = app_state.destination = app_state.destination or Destination()
        # Whole, because a view that is cut before the reply has no decision to compare with.
        self._view, self._event = view.session.view(raw=view.raw), event
        self._picker, self._document, self._key_bar = Picker(id="what-if"), Document(id="result"), KeyBar()
        self._rows: list[Row] = []
        self._results: list[list[Line]] = []  # the latest first
        self._sending: Worker[None] | None = None

    def compose(self) -> ComposeResult:
        yield StatusBar()
        with Container(id="rerun"):
            yield self._picker
            yield self._document
        yield self._key_bar

    def on_mount(self) -> None:
        try:
            self._call, self._inferred = call_for(self._view, self._event)
            self._form = Form(self._view, self._call, self._destination, self)
            subject = event_title(self._view, self._event, 60)
        except (HansardError, OSError) as error:
            tell(self, str(error), "error")
            self.dismiss()
            return
        self.query_one(StatusBar).show([[[("Send again", "heading")], [(subject, "")]]])
        self._picker.set_tabs([("what-if", "What if")])
        self._document.set_tabs([("result", "Result")])
        self._key_bar.show(_KEYS)
        self._changed()

    def on_resize(self, event: events.Resize) -> None:
        self.query_one("#rerun").set_class(event.size.width >= _WIDE_FROM, "-wide")
        if self._rows:
            self.call_after_refresh(self._list_rows)

    def on_picker_picked(self, message: Picker.Picked) -> None:
        self._change(self._rows[message.number].choose)

    def action_undo(self) -> None:
        if self._picker.has_focus and self._picker.selected is not None:
            self._change(self._rows[self._picker.selected].undo)

    def action_send(self) -> None:
        if self._busy:
            self._key_bar.flash("Still sending. Esc stops it.")
        elif not self._destination.base_url:
            self._form.ask_endpoint(then=lambda: self.call_later(self.action_send))
        else:
            self._sending = self.run_worker(self._send())

    def action_leave(self) -> None:
        if self._sending and self._busy:
            self._sending.cancel()
            self._show([line("Stopped before every answer was in.", "warning")])
        else:
            self.dismiss()

    def ask(self, title: str, hint: str, accept: Callable[[str], None], value: str) -> None:
        def accept_and_show(text: str) -> None:
            accept(text)
            self._changed()

        ask(self, title, hint, accept_and_show, value)

    def edit(self, text: str, file_name: str) -> str:
        if self._busy:  # the editor would hold up the replies until they timed out
            raise HansardError("Still sending. Esc stops it.")
        return edit(self.app, text, file_name)

    @property
    def _busy(self) -> bool:
        return self._sending is not None and not self._sending.is_finished

    def _change(self, step: Callable[[], object]) -> None:
        before = self._form.edits(), self._form.options
        try:
            step()
        except (HansardError, OSError) as error:
            tell(self, str(error), "error")
        if (self._form.edits(), self._form.options) != before:
            self._changed()
        self._list_rows()

    def _list_rows(self) -> None:
        self._rows = self._form.rows()
        self._picker.options = range(len(self._rows))
        self._picker.show([row.line(self._picker.text_width) for row in self._rows], keep_place=True)

    def _changed(self) -> None:
        """Shows what would be sent now, so that an earlier result is not taken for its answer."""
        self._list_rows()
        job = prepare(self._view, self._call, self._form.edits(), None)
        lines = words.call_lines(job.subject, self._inferred)
        if job.obstacle:
            state = line(f"Cannot be sent: {job.obstacle}", "error")
        else:
            state = line("Press s to send this. No tool will be run.", "strong")
            lines += [*words.caveat_lines(job.subject), *words.edit_lines(job.subject.changes)]
        self._show([state, *lines])

    def _show(self, lines: list[Line]) -> None:
        heading = [line(), line("Earlier", "heading")]
        self._document.show([*lines, *(each for result in self._results for each in (*heading, *result))])

    async def _send(self) -> None:
        edits, options = self._form.edits(), self._form.options
        self._progress(0, options.times)
        self._show([line("Sending…", "strong")])
        try:
            await asyncio.to_thread(import_module, "hansard_tui.rerun.sender")
            endpoint, log = self._destination.endpoint(), self._view.log
            scope = [str(log.path.resolve()), self._call.id]
            with Rerun(endpoint, edits, options, results_folder(log.path), scope, fresh=True) as rerun:
                job = rerun.add_call(self._view, self._call)
                if job.obstacle:
                    raise HansardError(f"Cannot be sent: {job.obstacle}")
                stored = await rerun.send([job], self._progress)
            (result,) = read_results(stored)
        except (HansardError, OSError) as error:
            self._show([line(str(error), "error")])
        else:
            sent = [words.endpoint_line(endpoint), *words.edit_lines(result.changes), line(f"Kept in {stored}", "dim")]
            lines = [*await asyncio.to_thread(words.result_lines, result), line(), *sent]
            self._show(lines)
            self._results = [lines, *self._results[: _RESULTS_KEPT - 1]]
            self._document.focus()
        finally:
            self._document.set_status([])

    def _progress(self, done: int, total: int) -> None:
        self._document.set_status([(f"sending… {done} of {total} answered", "warning"), (" · Esc stops", "dim")])
