"""Search, filters and bookmarks."""

from collections.abc import Iterator
from itertools import chain
from typing import TYPE_CHECKING

from hansard_tui.errors import HansardError
from hansard_tui.log.events import Event
from hansard_tui.present.format import preview
from hansard_tui.present.labels import LABELS
from hansard_tui.present.lines import Line, plain
from hansard_tui.present.transcript import excerpt_line
from hansard_tui.search.filters import Filter
from hansard_tui.sessions.follower import run_for
from hansard_tui.sessions.ordering import began
from hansard_tui.sessions.view import Update
from hansard_tui.tui.feed import SLICE_S
from hansard_tui.tui.screens.base import ask, tell
from hansard_tui.tui.screens.session.stepping import Stepping
from hansard_tui.tui.widgets.document import Document
from hansard_tui.tui.widgets.pane import Pane

if TYPE_CHECKING:
    from hansard_tui.search.fulltext import Search
    from hansard_tui.storage.bookmarks import Bookmarks

_FILTER_HINT = (
    "person:bao,chidi  tool:refund  method:contested  marker:not_on_wire  confidence<0.5  revision:v2  "
    "since:14:20  until:14:30\nAll terms must hold. An empty filter shows everything."
)


class Searching(Stepping):
    search: "Search | None" = None
    _searching = False
    _bookmarks_of: str | None = None

    def on_mount(self) -> None:
        self.call_after_refresh(self._load_bookmarks)

    def on_feed_update(self, update: Update) -> None:
        super().on_feed_update(update)
        if self._bookmarks_of not in (None, self.feed.session.sid):  # an empty folder has just shown whose it is
            self._load_bookmarks()

    def lines_of(self, event: Event) -> list[Line]:
        lines = super().lines_of(event)
        if self.search and not any(self.search.pattern.search(plain(each.spans)) for each in lines):
            lines += map(excerpt_line, filter(None, [self.search.match(self.selection.view, event)]))
        return lines

    def action_search(self) -> None:
        where = "whole events, in any letter case" if self.pane is self.transcript else "this pane"
        self.ask_about_history(
            "Search", f"Plain text in {where}. n and N go to the next and previous.", self._start_search
        )

    def action_next_match(self, step: int, afresh: bool = False) -> None:
        if self.search is None:
            self.action_search()
        elif not isinstance(pane := self.pane, Document):
            self._searching = True
            self.run_worker(self._find(self.search, step), group="search", exclusive=True)
        elif not pane.find_next(step, afresh=afresh):
            self.key_bar.flash("No match in this pane", "warning")

    def cancel_search(self) -> bool:
        if not self._searching:
            return False
        self._searching = False
        self.workers.cancel_group(self, "search")
        self.key_bar.flash("Search cancelled")
        return True

    def clear_search(self) -> bool:
        was_set = self.search is not None
        self._use_search(None)
        return was_set

    def action_filter(self) -> None:
        self.ask_about_history("Filter", _FILTER_HINT, self._set_filter, self.selection.filter_text)

    def clear_filter(self) -> bool:
        was_set = self.selection.filtered is not None
        self._set_filter("")
        return was_set

    def action_bookmark(self) -> None:
        if (event := self.selection.cursor) is None:
            return
        if event.id not in self.bookmarks:
            hint = "A note, or nothing. Bookmarks are kept outside the log, and appear in reports."
            ask(self, "Bookmark", hint, lambda note: self._set_bookmark(event, note.strip()))
        else:
            hint = "Change the note, or clear it to remove the bookmark."
            note = self.bookmarks[event.id]
            ask(self, "Bookmark", hint, lambda note: self._set_bookmark(event, note.strip() or None), note)

    def action_next_bookmark(self, step: int) -> None:
        view = self.selection.session.view()
        self.go_to_next([[event] for event in map(view.get, self.bookmarks) if event], step, "bookmark")

    def _start_search(self, text: str) -> None:
        from hansard_tui.search.fulltext import Search

        self._use_search(Search(text) if text else None)
        if text:
            self.action_next_match(1, afresh=True)

    def _use_search(self, search: "Search | None") -> None:
        self.search = search
        for pane in self.query(Pane):
            pane.pattern = search.pattern if search else None
            pane.refresh()
        self.draw_rows()

    async def _find(self, search: "Search", step: int) -> None:
        selection, found = self.selection, list[Event]()
        rows, view, start = selection.rows(), selection.view, None if selection.following else selection.cursor
        events = chain(
            rows.beyond(start, step, quiet_too=True), rows.beyond(None, step, quiet_too=True) if start else ()
        )

        def look() -> Iterator[None]:
            for number, event in enumerate(events):
                if search.match(view, event):
                    found.append(event)
                    return
                if number % 32 == 0:
                    yield

        steps, wanted = look(), preview(search.text, 30)
        while run_for(steps, 3 * SLICE_S):
            self.key_bar.flash(f"Searching for “{wanted}”…  Esc cancels")
            await self.desk.pacer.yield_to_keys()
        self._searching = False
        self.key_bar.clear_message()
        if not found:
            self.key_bar.flash(f"No match for “{wanted}”", "warning")
            return
        self.go(found[0])
        if start and (selection.session.position(found[0]) - selection.session.position(start)) * step <= 0:
            self.key_bar.flash("Search wrapped round")

    def _set_filter(self, text: str) -> None:
        selection, text = self.selection, text.strip()
        start = began(selection.session.events)
        wanted = Filter.parse(text, labels=LABELS, zone=selection.zone, start=start) if text else None
        selection.set_filter(text, wanted)
        self.draw()

    def _stored_bookmarks(self) -> "Bookmarks":
        from hansard_tui.storage.bookmarks import Bookmarks

        return Bookmarks(self.feed.session.sid)

    def _load_bookmarks(self) -> None:
        self._bookmarks_of = self.feed.session.sid
        try:
            self.bookmarks = self._stored_bookmarks().notes
        except HansardError as error:
            tell(self, str(error), "error")
        self.draw()

    def _set_bookmark(self, event: Event, note: str | None) -> None:
        stored = self._stored_bookmarks()
        if note is None:
            stored.remove(event.id)
        else:
            stored.set(event.id, note)
        self.bookmarks = stored.notes
        self.draw()
