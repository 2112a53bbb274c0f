"""Writes a report on the selected action. The report's code is imported on use: the first screen need not wait."""

import asyncio
import re
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from hansard_tui.errors import HansardError
from hansard_tui.log.events import ATTRIBUTED, RESULT, Event
from hansard_tui.sessions.view import View
from hansard_tui.tui.screens.base import ask, tell

if TYPE_CHECKING:
    from hansard_tui.tui.screens.session.screen import SessionScreen


class ReportExport:
    def __init__(self, screen: "SessionScreen") -> None:
        self._screen, self._selection = screen, screen.selection

    def ask(self) -> None:
        event = self._selection.hold_cursor() if self._screen.history_is_read() else None
        if event and event.type not in ATTRIBUTED:
            view = self._selection.view
            event = view.action_of(event) if event.type == RESULT else view.get(event.target)
        if event is None or event.type not in ATTRIBUTED:
            self._screen.key_bar.flash("Select an action or a reply to report on")
            return
        name = re.sub(r"[^A-Za-z0-9_]+", "-", f"incident-{event.name or 'reply'}"[:40] + f"-{event.id[-6:]}")
        hint = "End the name with .html for a page, or .md for Markdown. Secrets are scrubbed."
        ask(self._screen, "Write a report to", hint, partial(self._start, event), f"{name}.html")

    def _start(self, event: Event, name: str) -> None:
        from hansard_tui.report import check_destination

        try:
            path = Path(name.strip()).expanduser().absolute()
            if path.exists():
                raise HansardError(f"{path} exists already; choose another name")
        except (OSError, RuntimeError) as error:
            raise HansardError(f"that is not a usable file name: {error}") from None
        check_destination(self._screen.feed.session.log, path)
        self._screen.run_worker(self._write(event, path))

    async def _write(self, event: Event, path: Path) -> None:
        from hansard_tui.report import write_report

        screen = self._screen
        screen.key_bar.flash("Writing the report…")
        try:
            # It checks the whole log, which takes a while on a large one, and must see it stand still.
            async with screen.feed.lock:
                await asyncio.to_thread(write_report, View(screen.feed.session, raw=self._selection.raw), event, path)
        except HansardError as error:
            tell(screen, str(error), "error")
        else:
            tell(screen, f"Wrote {path}")
        screen.key_bar.clear_message()
