"""Finds by experiment what made the model take the selected action."""

import asyncio
from collections.abc import Iterable
from functools import partial
from importlib import import_module
from typing import ClassVar

from msgspec.structs import replace
from textual.binding import BindingType

from hansard_tui.errors import HansardError
from hansard_tui.present import bisect as words
from hansard_tui.present.experiments import finding_lines, question_text
from hansard_tui.present.lines import Line, line
from hansard_tui.rerun.bisect.case import Case
from hansard_tui.rerun.bisect.experiment import DEFAULT_BUDGET, Experiment, check_budget
from hansard_tui.rerun.bisect.target import Question, values_of
from hansard_tui.rerun.job import Options
from hansard_tui.rerun.store import results_folder
from hansard_tui.tui.keys import Key, bindings
from hansard_tui.tui.screens.rerun.base import SHARED_KEYS, STILL_SENDING, SendingScreen
from hansard_tui.tui.screens.rerun.rows import Row, whole_number
from hansard_tui.wire.content import as_text

_MOST_ARGUMENTS = 12


def _unlinked(lines: Iterable[Line]) -> list[Line]:
    """There is no transcript here to jump in."""
    return [replace(each, link=None) for each in lines]


class BisectScreen(SendingScreen):
    HEADING, LIST_TITLE = "Experiment", "Question"
    KEYS = (Key("B,s", "B", "begin", "start", "Start the experiment"), *SHARED_KEYS)
    BINDINGS: ClassVar[list[BindingType]] = [*bindings(key for key in KEYS if key.action)]
    DEFAULT_CSS = """
    BisectScreen #rerun #what-if { height: 5; }
    BisectScreen #rerun #what-if:focus { height: 9; }
    BisectScreen #rerun.-wide #what-if, BisectScreen #rerun.-wide #what-if:focus { height: 1fr; }
    """

    def prepare(self) -> None:
        self._budget = DEFAULT_BUDGET
        self._explain(Question())

    def choices(self) -> object:
        return self._question, self._budget

    def rows(self) -> list[Row]:
        question, call = self._question, self._case.tool_call
        whole = partial(self._explain, Question())
        rows = [self.destination_rows.endpoint()]
        for name, value in list(values_of(call.arguments).items())[:_MOST_ARGUMENTS] if call else ():
            only = Question(arguments=(name,))
            asked = f"why {name} is {as_text(value)}"
            rows.append(Row("Ask only", asked, question == only, self._toggle(only), whole))
        if call:
            any_arguments = Question(any_arguments=True)
            chosen = question == any_arguments
            rows.append(Row("Ask only", f"why {call.name} was called", chosen, self._toggle(any_arguments), whole))
        says = f"why it says “{question.says}”" if question.says else "why it says certain words…"
        rows.append(Row("Ask only", says, bool(question.says), self._ask_for_words, whole))
        changed, undo = self._budget != DEFAULT_BUDGET, partial(self._set_budget, str(DEFAULT_BUDGET))
        choose = partial(self.ask, "Budget", "The most calls to send.", self._set_budget, str(self._budget))
        return [*rows, Row("Budget", f"{self._budget} calls", changed, choose, undo), self.destination_rows.key()]

    def show_plan(self) -> None:
        if self.busy:
            return
        lines = [line(question_text(self._case.target), "strong"), line("Press B to name an endpoint.")]
        try:
            if self.destination.base_url:
                with self._experiment() as experiment:
                    lines = [line("Press B to start.", "accent"), *words.plan_lines(experiment)]
        except (HansardError, OSError) as error:
            lines = [line(str(error), "error")]
        self.document.show([*lines, line(), *words.suspect_lines(self._case)])

    def show_stopped(self) -> None:
        self.document.show([line("Stopped. Press B to go on from here.", "warning"), *self.document.lines])

    def action_begin(self) -> None:
        if self.busy:
            self.key_bar.flash(STILL_SENDING)
        elif not self.destination.base_url:
            self.destination_rows.ask_endpoint()  # and no more, since the cost has yet to be seen
        else:
            self.start(self._run())

    def _explain(self, question: Question) -> None:
        self._case, self._question = Case(self.view, self.event, question), question

    def _toggle(self, question: Question) -> partial[None]:
        return partial(self._explain, Question() if question == self._question else question)

    def _ask_for_words(self) -> None:
        def accept(text: str) -> None:
            self._explain(Question(says=text.strip() or None))

        self.ask("Words", "Explain only why the reply, or an argument, has these.", accept, self._question.says or "")

    def _set_budget(self, text: str) -> None:
        self._budget = check_budget(whole_number(text))

    def _experiment(self) -> Experiment:
        folder = results_folder(self.view.log.path)
        return Experiment(self._case, self.destination.endpoint(), Options(), folder, self._budget)

    async def _run(self) -> None:
        def show_progress() -> None:
            self.document.show(_unlinked(words.progress_lines(experiment)), keep_place=True)

        self.document.focus()
        self.document.set_status([("running…", "warning"), (" · Esc stops", "dim")])
        try:
            with self._experiment() as experiment:
                self.document.show(words.progress_lines(experiment))
                await asyncio.to_thread(import_module, "hansard_tui.rerun.sender")
                finding, stored = await experiment.run(show_progress)
        except (HansardError, OSError) as error:
            self.document.show([line(str(error), "error")])
        else:
            kept = [line(), line("It is kept apart from the log, and shows in the cause chain and the report.", "dim")]
            self.document.show([*_unlinked(finding_lines(self.view, finding)), *(kept if stored else [])])
        finally:
            self.document.set_status([])
