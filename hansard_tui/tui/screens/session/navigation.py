"""Moves the cursor: by a row, to the next of a kind, to an id or a time, and along links and back."""

from bisect import bisect_left
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from hansard_tui.errors import HansardError
from hansard_tui.log.events import TURN_START, Event, order_key, placed_at
from hansard_tui.present.flags import CHANGE, FAILURE, WARNING
from hansard_tui.sessions.ordering import began
from hansard_tui.text.moments import parse_moment
from hansard_tui.tui.rows import Rows
from hansard_tui.tui.screens.base import ask, tell

if TYPE_CHECKING:
    from hansard_tui.tui.screens.session.screen import SessionScreen


class Navigation:
    def __init__(self, screen: "SessionScreen", opened_at: str | None) -> None:
        self._screen, self._selection = screen, screen.selection
        self._jumps: list[tuple[Event, str]] = []  # the event and pane that each link was followed from
        self._once_read: Callable[[], None] | None = partial(self._go_to, opened_at) if opened_at else None

    def go(self, event: Event | None, *, with_cut: bool = False) -> None:
        selection = self._selection
        if event is None or not selection.session.events:
            return
        selection.go(event, with_cut=with_cut)
        if selection.cursor and not selection.passes_filter(selection.cursor):
            selection.set_filter("", None)
            self._screen.key_bar.flash("The filter hid that event, so it was cleared")
        self._screen.draw()

    def move(self, step: int) -> None:
        selection = self._selection
        event = selection.rows(past_cut=True).next(selection.cursor, step)
        if event is None and step > 0 and selection.cut is None:
            self.to_edge(1)
        self.go(event)

    def to_edge(self, step: int) -> None:
        if step > 0 and self._selection.cut is None:
            self._selection.follow()
            self._screen.draw()
        elif step > 0 or self._screen.history_is_read():
            self.go(self._selection.rows(past_cut=True).next(None, -step), with_cut=True)

    def follow_or_pause(self) -> None:
        if self._selection.following:
            self._selection.following = False
        else:
            self._selection.follow()
        self._screen.draw()

    def to_next(self, lists: list[list[Event]], step: int, what: str) -> None:
        """To the nearest event ahead in any of the lists that the filter lets through."""
        selection = self._selection
        if not self._screen.history_is_read():
            return
        start = selection.search_start
        firsts = [next(filter(selection.passes_filter, Rows(found).beyond(start, step)), None) for found in lists]
        if found := sorted(filter(None, firsts), key=order_key, reverse=step < 0):
            self.go(found[0], with_cut=True)
            return
        where = "after this" if step > 0 else "before this"
        message = f"No {what} {where if start and any(lists) else 'here'}"
        if not selection.feed.ledger.ready:
            message += " so far; still counting"
        self._screen.key_bar.flash(message)

    def to_next_of(self, kind: str, step: int) -> None:
        self.to_next([self._selection.session.index.of_type(kind)], step, "turn" if kind == TURN_START else "action")

    def to_next_trouble(self, what: str, step: int) -> None:
        levels = {"failure": (FAILURE,), "warning": (WARNING, CHANGE)}[what]
        self.to_next([found for level, found in self._selection.feed.trouble() if level in levels], step, what)

    def follow_link(self, event: Event) -> None:
        screen, selection = self._screen, self._selection
        if not Rows(selection.session.events).holds(selection.view.get(event.id) or event):
            screen.key_bar.flash("That is in another session")
            return
        if selection.cursor:
            self._jumps.append((selection.cursor, screen.arrangement.current))
        self.go(event)
        if screen.arrangement.current != "chain":
            screen.use_pane("transcript")

    def jump_back(self) -> bool:
        if not self._jumps:
            return False
        event, pane_id = self._jumps.pop()
        self.go(event)
        self._screen.use_pane(pane_id)
        return True

    def ask_where(self) -> None:
        hint = "An id or the start of one, or a time: 14:23:05, 2026-11-03T14:23, 10m (ago)"
        self.ask_about_history("Go to", hint, self._go_to)

    def ask_about_history(self, title: str, hint: str, accept: Callable[[str], None], value: str = "") -> None:
        """The prompt always opens, or what is typed next would be taken for keys. Its answer may have to wait."""

        def accept_when_read(text: str) -> None:
            if self._selection.pending:
                self._once_read = partial(accept, text)
                self._screen.key_bar.flash(f"{title}: as soon as the history has been read")
            else:
                accept(text)

        ask(self._screen, title, hint, accept_when_read, value)

    def do_what_waited(self) -> None:
        if self._once_read and self._selection.feed.session.history_read:
            waited, self._once_read = self._once_read, None
            try:
                waited()
            except HansardError as error:
                tell(self._screen, str(error), "error")

    def _go_to(self, text: str) -> None:
        session, text = self._selection.feed.session, text.strip()
        event: Event | None
        try:
            event = session.find(text)
        except HansardError:
            if not text[:1].isdigit() or not session.events:
                raise
            moment = parse_moment(text, zone=self._selection.zone, after=began(session.events))
            rows = self._selection.rows(past_cut=True)
            earlier = bisect_left(rows.events, moment, key=placed_at)
            last_before = rows.events[earlier - 1] if earlier else None
            event = rows.next(last_before, 1) or rows.next(None, -1)
        self.go(event, with_cut=True)
