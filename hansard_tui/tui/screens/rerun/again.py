"""Sends the selected model call again, as it was or with changes."""

import asyncio
from importlib import import_module
from typing import ClassVar

from textual.binding import BindingType

from hansard_tui.errors import HansardError
from hansard_tui.present import rerun as words
from hansard_tui.present.lines import Line, line
from hansard_tui.rerun.job import prepare
from hansard_tui.rerun.run import Rerun
from hansard_tui.rerun.store import read_results, results_folder
from hansard_tui.revisions.sides import call_for
from hansard_tui.tui.keys import Key, bindings
from hansard_tui.tui.screens.rerun.base import SHARED_KEYS, STILL_SENDING, SendingScreen
from hansard_tui.tui.screens.rerun.editor import edit
from hansard_tui.tui.screens.rerun.form import Form
from hansard_tui.tui.screens.rerun.rows import Row

_RESULTS_KEPT = 10


class RerunScreen(SendingScreen):
    HEADING, LIST_TITLE = "Send again", "What if"
    KEYS = (Key("s,R", "s", "send", "send", "Send the call"), *SHARED_KEYS)
    BINDINGS: ClassVar[list[BindingType]] = [*bindings(key for key in KEYS if key.action)]

    def prepare(self) -> None:
        self._call = call_for(self.view, self.event)
        self._inferred = self.view.call_is_inferred(self.event)
        self._form = Form(self.view, self._call, self.destination_rows, self)
        self._results: list[list[Line]] = []  # the latest first

    def rows(self) -> list[Row]:
        return self._form.rows()

    def choices(self) -> object:
        return self._form.edits(), self._form.options

    def action_send(self) -> None:
        if self.busy:
            self.key_bar.flash(STILL_SENDING)
        elif not self.destination.base_url:
            self.destination_rows.ask_endpoint(then=lambda: self.call_later(self.action_send))
        else:
            self.start(self._send())

    def edit(self, text: str, file_name: str) -> str:
        if self.busy:  # the editor would hold up the replies until they timed out
            raise HansardError(STILL_SENDING)
        return edit(self.app, text, file_name)

    def show_stopped(self) -> None:
        self._show([line("Stopped before every answer was in.", "warning")])

    def show_plan(self) -> None:
        job = prepare(self.view, self._call, self._form.edits(), None)
        lines = words.call_lines(job.subject, self._inferred)
        if job.obstacle:
            state = line(f"Cannot be sent: {job.obstacle}", "error")
        else:
            state = line("Press s to send this. No tool will be run.", "strong")
            lines += [*words.caveat_lines(job.subject), *words.edit_lines(job.subject.changes)]
        self._show([state, *lines])

    def _show(self, lines: list[Line]) -> None:
        heading = [line(), line("Earlier", "heading")]
        self.document.show([*lines, *(each for result in self._results for each in (*heading, *result))])

    async def _send(self) -> None:
        edits, options = self._form.edits(), self._form.options
        self._progress(0, options.times)
        self._show([line("Sending…", "strong")])
        try:
            await asyncio.to_thread(import_module, "hansard_tui.rerun.sender")
            endpoint, log = self.destination.endpoint(), self.view.log
            scope = [str(log.path.resolve()), self._call.id]
            with Rerun(endpoint, edits, options, results_folder(log.path), scope, fresh=True) as rerun:
                job = rerun.add_call(self.view, self._call)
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
            self.document.focus()
        finally:
            self.document.set_status([])

    def _progress(self, done: int, total: int) -> None:
        self.document.set_status([(f"sending… {done} of {total} answered", "warning"), (" · Esc stops", "dim")])
