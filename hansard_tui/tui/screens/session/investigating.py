"""Looking closer, comparing, and handing the answer over."""

import asyncio
import re
from pathlib import Path

from hansard_tui.errors import HansardError
from hansard_tui.log.events import ATTRIBUTED, RESULT, Event
from hansard_tui.present.format import preview
from hansard_tui.present.lines import plain
from hansard_tui.present.safe import safe
from hansard_tui.sessions.view import View
from hansard_tui.tui.screens.base import ask, copy, tell
from hansard_tui.tui.screens.session.searching import Searching
from hansard_tui.tui.widgets.document import Document


class Investigating(Searching):
    """Each action imports what it needs, which keeps that out of the time to the first screen."""

    def action_open(self) -> None:
        from hansard_tui.present.detail import detail_lines
        from hansard_tui.tui.screens.dialogs import Reader

        if event := self.selection.cursor:
            lines = detail_lines(self.selection.view, event, self.selection.zone)
            self.app.push_screen(Reader(preview(event.type, 40), lines, self.transcript.pattern))

    def action_diff(self) -> None:
        self.details.pinned = None
        self.action_pane("diff")

    def action_raw_request(self) -> None:
        self.details.raw_request = not self.details.raw_request
        self.action_pane("evidence")

    def action_pick_revisions(self) -> None:
        from hansard_tui.revisions.uses import revisions
        from hansard_tui.tui.screens.dialogs import PickRevisions

        if not self.history_is_read():
            return
        uses = revisions(self.selection.view, seconds=0.05)
        if len(uses) < 2:
            self.key_bar.flash("There is only one revision here" if uses else "No revisions were recorded")
            self.action_diff()
        else:
            self.app.push_screen(PickRevisions(uses, self.selection.zone), self._compare_revisions)

    def action_compare_calls(self) -> None:
        from hansard_tui.revisions.sides import compare_calls

        if (call := self._selected_call()) is None:
            return
        view, first = self.selection.view, self.desk.call_to_compare
        self.desk.call_to_compare = None if first else (view, call)
        if first is None:
            self.key_bar.flash("Now press c on another action, here or in another session (b lists them)")
            return
        try:
            self.details.pin(compare_calls(*first, view, call))
        except HansardError as error:
            self.key_bar.flash(str(error), "error")
        else:
            self.action_pane("diff")

    def unpin(self) -> bool:
        if self.details.pinned is None or self.arrangement.zoomed:
            return False
        self.details.pinned = None
        self.use_pane("transcript")
        return True

    def action_rerun(self) -> None:
        from hansard_tui.tui.screens.rerun import RerunScreen

        if self._selected_call() and (event := self._hold_cursor()):
            self.app.push_screen(RerunScreen(self.selection.view, event))

    def action_copy(self) -> None:
        event = self.selection.cursor
        if isinstance(pane := self.pane, Document):
            text, what = pane.text, "this pane"
        elif event:
            rows = [plain([*each.prefix, *each.spans]) for each in self.selection.transcript.lines(event)]
            text, what = safe("\n".join([*rows, f"{self.feed.session.sid} {event.id}"])), "this event and its id"
        else:
            return
        self.key_bar.flash(copy(self, text, what))

    def action_export(self) -> None:
        event = self._hold_cursor() if self.history_is_read() else None
        if event and event.type not in ATTRIBUTED:
            view = self.selection.view
            event = view.action_of(event) if event.type == RESULT else view.get(event.target)
        if event is None or event.type not in ATTRIBUTED:
            self.key_bar.flash("Select an action or a reply to report on")
            return
        name = re.sub(r"[^A-Za-z0-9_]+", "-", f"incident-{event.name or 'reply'}"[:40] + f"-{event.id[-6:]}")
        hint = "End the name with .html for a page, or .md for Markdown. Secrets are scrubbed."
        ask(self, "Write a report to", hint, lambda path: self._export(event, path), f"{name}.html")

    def _export(self, event: Event, name: str) -> None:
        from hansard_tui.report import check_destination

        try:
            path = Path(name.strip()).expanduser().absolute()
            if path.exists():
                raise HansardError(f"{path} exists already; choose another name")
        except (OSError, RuntimeError) as error:
            raise HansardError(f"that is not a usable file name: {error}") from None
        check_destination(self.feed.session.log, path)
        self.run_worker(self._write_report(event, path))

    async def _write_report(self, event: Event, path: Path) -> None:
        from hansard_tui.report import write_report

        self.key_bar.flash("Writing the report…")
        try:
            # It checks the whole log, which takes a while on a large one, and must see it stand still.
            async with self.feed.lock:
                await asyncio.to_thread(write_report, View(self.feed.session, raw=self.selection.raw), event, path)
        except HansardError as error:
            tell(self, str(error), "error")
        else:
            tell(self, f"Wrote {path}")
        self.key_bar.clear_message()

    def _compare_revisions(self, picked: tuple[str, str] | None) -> None:
        from hansard_tui.revisions.sides import compare_revisions

        try:
            if picked:
                self.details.pin(compare_revisions(self.selection.view, *picked))
                self.action_pane("diff")
        except HansardError as error:
            self.key_bar.flash(str(error), "error")

    def _hold_cursor(self) -> Event | None:
        self.selection.following = False
        return self.selection.cursor

    def _selected_call(self) -> Event | None:
        event = self.selection.cursor if self.history_is_read() else None
        call = event and self.selection.view.call_of(event)
        if event and call is None:
            self.key_bar.flash("No model call is recorded for this event")
        return call
