"""Finding events: by their text, or by a filter."""

import shlex
from collections.abc import Iterator
from itertools import chain
from typing import TYPE_CHECKING

from hansard_tui.log.events import Event
from hansard_tui.present.format import preview
from hansard_tui.present.lines import Line, plain
from hansard_tui.search.fulltext import Search
from hansard_tui.sessions.follower import run_for
from hansard_tui.sessions.ordering import began
from hansard_tui.tui.feed import SLICE_S
from hansard_tui.tui.widgets.document import Document
from hansard_tui.tui.widgets.pane import Pane

if TYPE_CHECKING:
    from hansard_tui.tui.screens.session.screen import SessionScreen

_FILTER_HINT = (
    "person:bao,chidi  tool:refund  grade:unclear  marker:not_asked_for  revision:v2  -type:request  "
    "since:14:20  until:14:30\nAll terms must hold. An empty filter shows everything."
)


class SessionSearch:
    def __init__(self, screen: "SessionScreen") -> None:
        self._screen, self._selection = screen, screen.selection
        self._search: Search | None = None
        self._running = False

    def ask(self) -> None:
        where = "whole events, in any letter case" if self._screen.pane is self._screen.transcript else "this pane"
        hint = f"Plain text in {where}. n and N go to the next and previous."
        self._screen.navigation.ask_about_history("Search", hint, self._start)

    def next_match(self, step: int, *, afresh: bool = False) -> None:
        pane = self._screen.pane
        if self._search is None:
            self.ask()
        elif not isinstance(pane, Document):
            self._running = True
            self._screen.run_worker(self._find(self._search, step), group="search", exclusive=True)
        elif not pane.find_next(step, afresh=afresh):
            self._screen.key_bar.flash("No match in this pane", "warning")

    def excerpt(self, event: Event, shown: list[Line]) -> list[Line]:
        """The match in an event whose own lines do not show it."""
        if self._search is None or any(self._search.pattern.search(plain(each.spans)) for each in shown):
            return []
        match = self._search.match(self._selection.view, event)
        return [self._selection.transcript.excerpt_line(event, match)] if match else []

    def cancel(self) -> bool:
        if not self._running:
            return False
        self._running = False
        self._screen.workers.cancel_group(self._screen, "search")
        self._screen.key_bar.flash("Search cancelled")
        return True

    def clear(self) -> bool:
        was_set = self._search is not None
        self._start("")
        return was_set

    def ask_for_filter(self) -> None:
        self._screen.navigation.ask_about_history("Filter", _FILTER_HINT, self._set_filter, self._selection.filter_text)

    def hide_type(self) -> None:
        """Adds to the filter, so that all that is hidden is said in one place, and comes back in one way."""
        event, key_bar = self._selection.cursor, self._screen.key_bar
        if event is None or not event.type.strip() or not self._screen.history_is_read():
            return
        self._set_filter(f"{self._selection.filter_text} type!={shlex.quote(event.type)}")
        key_bar.flash(f"Hiding each {preview(event.type, 40)}. Esc shows them again")

    def clear_filter(self) -> bool:
        was_set = self._selection.filtered is not None
        self._set_filter("")
        return was_set

    def _start(self, text: str) -> None:
        self._search = Search(text) if text else None
        for pane in self._screen.query(Pane):
            pane.pattern = self._search.pattern if self._search else None
            pane.refresh()
        self._screen.draw_rows()
        if text:
            self.next_match(1, afresh=True)

    async def _find(self, search: Search, step: int) -> None:
        selection, key_bar = self._selection, self._screen.key_bar
        rows, view, start = selection.rows(), selection.view, selection.search_start
        wrapped = rows.beyond(None, step, quiet_too=True) if start else ()
        events = chain(rows.beyond(start, step, quiet_too=True), wrapped)
        found: list[Event] = []

        def look() -> Iterator[None]:
            for number, event in enumerate(events):
                if search.match(view, event):
                    found.append(event)
                    return
                if number % 32 == 0:
                    yield

        steps, wanted = look(), preview(search.text, 30)
        while run_for(steps, 3 * SLICE_S):
            key_bar.flash(f"Searching for “{wanted}”…  Esc cancels")
            await self._screen.app_state.pacer.yield_to_keys()
        self._running = False
        key_bar.clear_message()
        if not found:
            key_bar.flash(f"No match for “{wanted}”", "warning")
            return
        self._screen.navigation.go(found[0])
        if start and (selection.session.position(found[0]) - selection.session.position(start)) * step <= 0:
            key_bar.flash("Search wrapped round")

    def _set_filter(self, text: str) -> None:
        from hansard_tui.present.labels import LABELS  # 5 ms that the first screen need not wait for
        from hansard_tui.search.filters import Filter

        selection, text = self._selection, text.strip()
        start = began(selection.session.events)
        wanted = Filter.parse(text, labels=LABELS, zone=selection.zone, start=start) if text else None
        selection.set_filter(text, wanted)
        self._screen.draw()
