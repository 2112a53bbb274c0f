"""The bookmarks of the session on screen."""

import asyncio
from typing import TYPE_CHECKING

from hansard_tui.errors import HansardError
from hansard_tui.log.events import Event, order_key
from hansard_tui.storage.bookmarks import Bookmarks
from hansard_tui.tui.screens.base import ask, tell

if TYPE_CHECKING:
    from hansard_tui.tui.screens.session.screen import SessionScreen


class SessionBookmarks:
    def __init__(self, screen: "SessionScreen") -> None:
        self.notes: dict[str, str] = {}  # by event id; replaced on each change, which is how the screen notices
        self._screen, self._selection = screen, screen.selection
        self._loaded_for: str | None = None
        self._holding = asyncio.Lock()

    def load(self) -> None:
        sid = self._screen.feed.session.sid
        if sid == self._loaded_for:
            return
        self._loaded_for = sid
        try:
            self.notes = Bookmarks(sid).notes
        except HansardError as error:
            tell(self._screen, str(error), "error")
        self._screen.draw()

    def by_event(self) -> dict[Event, str]:
        events = filter(None, map(self._selection.view.get, self.notes))
        return {event: self.notes[event.id] for event in sorted(events, key=order_key)}

    def edit(self) -> None:
        event = self._selection.cursor
        if event is None:
            return
        if event.id in self.notes:
            hint = "Change the note, or clear it to remove the bookmark."
            ask(
                self._screen,
                "Bookmark",
                hint,
                lambda note: self._set(event, note.strip() or None),
                self.notes[event.id],
            )
        else:
            hint = "A note, or nothing. Bookmarks appear in reports, and keep the session from being pruned."
            ask(self._screen, "Bookmark", hint, lambda note: self._set(event, note.strip()))

    def to_next(self, step: int) -> None:
        events = map(self._selection.session.view().get, self.notes)
        self._screen.navigation.to_next([[event] for event in events if event], step, "bookmark")

    def _set(self, event: Event, note: str | None) -> None:
        stored = Bookmarks(self._screen.feed.session.sid)
        if note is None:
            stored.remove(event.id)
        else:
            stored.set(event.id, note)
        self.notes = stored.notes
        self._screen.draw()
        self._screen.run_worker(self._hold(), group="hold")

    async def _hold(self) -> None:
        """On a thread, since a cold session's hold goes to its store too."""
        from hansard_tui.storage.holds import hold_for_bookmarks  # a twentieth of the app's start-up

        async with self._holding:
            try:
                await asyncio.to_thread(hold_for_bookmarks, self._screen.feed.session.log, any_left=bool(self.notes))
            except HansardError as error:
                tell(self._screen, str(error), "warning")
