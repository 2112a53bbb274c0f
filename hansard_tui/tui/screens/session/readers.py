"""Texts that open over the screen: an event in full, the help, and the session's files, tokens and latency."""

from itertools import chain
from typing import TYPE_CHECKING

from hansard_tui.attribution.footprint import Footprint
from hansard_tui.log.events import Event
from hansard_tui.present.detail import detail_lines
from hansard_tui.present.footprint import file_lines, usage_lines
from hansard_tui.present.format import preview
from hansard_tui.present.lines import line
from hansard_tui.sessions.follower import run_for
from hansard_tui.tui import keys
from hansard_tui.tui.feed import SLICE_S
from hansard_tui.tui.screens.dialogs import Reader, help_lines

if TYPE_CHECKING:
    from hansard_tui.tui.screens.session.screen import SessionScreen


class Readers:
    def __init__(self, screen: "SessionScreen") -> None:
        self._screen = screen

    def open_event(self) -> None:
        screen, selection = self._screen, self._screen.selection
        if event := selection.cursor:
            lines = detail_lines(selection.view, event, selection.zone)
            screen.app.push_screen(Reader(preview(event.type, 40), lines, screen.transcript.pattern))

    def open_help(self) -> None:
        self._screen.app.push_screen(Reader("Keys, signs and words", help_lines(keys.GROUPS, self._screen.size.width)))

    def open_footprint(self) -> None:
        if self._screen.history_is_read():
            self._screen.run_worker(self._count_and_show(), group="footprint", exclusive=True)

    def cancel(self) -> bool:
        return bool(self._screen.workers.cancel_group(self._screen, "footprint"))

    async def _count_and_show(self) -> None:
        screen = self._screen
        footprint = Footprint(screen.selection.view)
        steps = chain(footprint.model_steps(), footprint.file_steps())
        while run_for(steps, 3 * SLICE_S):
            screen.key_bar.flash("Counting files and tokens…  Esc cancels")
            await screen.app_state.pacer.yield_to_keys()
        screen.key_bar.clear_message()
        lines = [*usage_lines(footprint), line(), *file_lines(footprint)]
        screen.app.push_screen(Reader("Files, tokens and latency", lines), self._go)

    def _go(self, event: Event | None) -> None:
        if event:
            self._screen.navigation.follow_link(event)
