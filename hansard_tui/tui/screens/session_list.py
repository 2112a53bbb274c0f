"""A root: the live list of its sessions, and search across them."""

import asyncio
import time
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.screen import Screen

from hansard_tui.errors import HansardError
from hansard_tui.integrity.checks import LiveIntegrity
from hansard_tui.log.base import Listing, Problem
from hansard_tui.log.events import DAWN
from hansard_tui.present.find import doubts, match_line, summary
from hansard_tui.present.format import count, preview
from hansard_tui.present.labels import LABELS
from hansard_tui.present.lines import line
from hansard_tui.present.listing import Overview, listing_lines, overview_of
from hansard_tui.search.find import Cancelled, Found, find
from hansard_tui.search.terms import Query
from hansard_tui.sessions.follower import Follower
from hansard_tui.sessions.session import Session
from hansard_tui.storage.catalog import list_sessions, open_listed, open_session
from hansard_tui.text.moments import split_terms
from hansard_tui.tui import keys
from hansard_tui.tui.screens.base import OpenPath, ask, tell
from hansard_tui.tui.screens.dialogs import Reader, help_lines
from hansard_tui.tui.widgets.bars import KeyBar, StatusBar
from hansard_tui.tui.widgets.picker import Picker

_TICK_S = 0.25
_READ_UP_TO_BYTES = 20_000_000
_MOST_MATCHES = 500
_SEARCH_HINT = "customer_id=41822  person=bao  tool=refund  rev=v2  model=NAME  since=30d  or any words"


class _Reading:
    """One session of the list, with its checks."""

    def __init__(self, session: Session) -> None:
        self._follower = Follower(session)
        self._integrity = self._follower.track(LiveIntegrity(session))
        self._counted: tuple[int, list[Problem]] | None = None
        self._overview: Overview | None = None

    def overview(self) -> Overview:
        session = self._follower.session
        self._follower.read()
        while self._follower.is_behind:
            self._follower.read()
        deque(self._follower.catch_up(), maxlen=0)
        problems = self._integrity.all_problems(settled=not session.log.live)
        if self._follower.failure:
            problems.append(self._follower.failure)
        if self._overview is None or self._counted != (len(session.events), problems):
            self._counted = len(session.events), problems
            self._overview = overview_of(session, problems)
        return self._overview


class _Overviews:
    """Reads the sessions in view. One that is seen to grow is followed, so that each line is read once."""

    def __init__(self) -> None:
        self.by_name: dict[str, Overview] = {}
        self._stamps: dict[str, str] = {}  # the one that each session had when it was last read
        self._followed: dict[str, _Reading] = {}

    async def refresh(self, in_view: list[Listing], *, followed_too: bool) -> bool:
        """True if any had to be read."""
        small = {each.name: each for each in in_view if each.is_local and each.size <= _READ_UP_TO_BYTES}
        self._followed = {name: reading for name, reading in self._followed.items() if name in small}
        due = [listing for name, listing in small.items() if self._stamps.get(name) != listing.stamp]
        if followed_too:  # their checks may find more, a moment after the last change
            due += [small[name] for name in self._followed if small[name] not in due]
        if due:
            await asyncio.to_thread(self._read_some, due)
        return bool(due)

    def _read_some(self, listings: list[Listing]) -> None:
        deadline = time.monotonic() + 2 * _TICK_S
        for listing in listings:
            with suppress(HansardError, OSError):  # opening it will say what is wrong
                self._read(listing)
            self._stamps[listing.name] = listing.stamp
            if time.monotonic() > deadline:
                return

    def _read(self, listing: Listing) -> None:
        reading = self._followed.pop(listing.name, None)
        is_growing = listing.name in self._stamps and not listing.is_archived
        if reading is None or not is_growing:
            reading = _Reading(open_session(listing.path) if is_growing else open_listed(listing))
        overview = self.by_name[listing.name] = reading.overview()
        if is_growing and overview.live:
            self._followed[listing.name] = reading


class SessionListScreen(Screen[None]):
    KEYS: ClassVar = [
        *keys.hints("Enter open", "Esc", "t", "?", "q"),
        keys.Key("slash", "/", "search", "find", "Find by customer, person, tool, revision or words"),
    ]
    BINDINGS: ClassVar[list[BindingType]] = [*keys.bindings(KEYS)]

    def __init__(self, root: Path) -> None:
        super().__init__()
        self.root = root
        self.header, self.picker, self.key_bar = StatusBar(), Picker("sessions"), KeyBar()
        self.listings: list[Listing] = []
        self.found: Found | None = None
        self._overviews = _Overviews()
        self._query = ""
        self._search_token: object = None

    def compose(self) -> ComposeResult:
        yield self.header
        yield self.picker
        yield self.key_bar

    def on_mount(self) -> None:
        self.picker.show([line("Listing…", "dim")])
        self.run_worker(self._keep_up())

    def on_resize(self) -> None:
        self.call_after_refresh(self._draw)

    def on_unmount(self) -> None:
        self._search_token = None

    def on_picker_picked(self, message: Picker.Picked) -> None:
        if self.found:
            match = self.found.matches[message.number]
            self.post_message(OpenPath(match.path, match.id))
        else:
            listing = self.listings[message.number]
            if not listing.is_local:
                self.key_bar.flash(f"Fetching {listing.name}…")
            self.post_message(OpenPath(listing.path))

    def action_enter(self) -> None:
        self.picker.action_choose()

    def action_search(self) -> None:
        ask(self, "Find in all sessions", _SEARCH_HINT, self._start_search, self._query)

    def action_back(self) -> None:
        self._start_search("")

    def action_help(self) -> None:
        own = [key._replace(help="Open the session or event") if key.shown == "Enter" else key for key in self.KEYS]
        self.app.push_screen(Reader("Keys", help_lines({"Sessions": [*keys.MOVES[:2], *own]}, self.size.width)))

    async def _keep_up(self) -> None:
        """A large root is listed less often, so that an idle list stays cheap."""
        due = 0.0
        while True:
            is_due = time.monotonic() >= due
            if self.is_current and is_due:
                began = time.monotonic()
                listings = await asyncio.to_thread(self._list)
                due = time.monotonic() + max(1.0, 50 * (time.monotonic() - began))
                self._draw(listings)
            if self.is_current and await self._overviews.refresh(self._in_view(), followed_too=is_due):
                self._draw()
            await asyncio.sleep(_TICK_S)

    def _list(self) -> list[Listing]:
        with suppress(HansardError, OSError):  # the root went away; it may come back
            return sorted(list_sessions(self.root), key=lambda listing: listing.updated or DAWN, reverse=True)
        return []

    def _in_view(self) -> list[Listing]:
        if self.found:
            return []
        return [self.listings[number - 1] for number in self.picker.lines_in_view() if number in self.picker.options]

    def _draw(self, listings: list[Listing] | None = None) -> None:
        picker, chosen = self.picker, None
        if not self.found and picker.selected and picker.selected in picker.options:
            chosen = self.listings[picker.selected - 1].name
        self.listings = self.listings if listings is None else listings
        total = [(count(len(self.listings), "session"), "")]
        self.header.show([[[(preview(str(self.root), limit), "strong")], total] for limit in (120, 50)])
        self.key_bar.show(keys.hints("Enter open", "/ find", *["Esc"] * bool(self.found), "q", "?"))
        if self.found is None:
            picker.set_tabs([("sessions", "Sessions")])
            picker.set_status([])
            picker.options = range(1, len(self.listings) + 1)
            picker.selected = next((n for n, each in enumerate(self.listings, 1) if each.name == chosen), None)
            lines = [line("No sessions here yet. They are listed as they start.", "dim")]
            if self.listings:
                lines = listing_lines(self.listings, self._overviews.by_name, picker.text_width)
            picker.show(lines, keep_place=True)

    def _start_search(self, text: str) -> None:
        terms = split_terms(text)
        if terms:
            Query(terms, LABELS)  # a mistake in it is shown in the prompt
        self._query, self._search_token, self.found = text, object(), None
        self.picker.options = range(0)
        self.picker.show([])
        self._draw()
        if terms:
            self.run_worker(self._search(terms, self._search_token), group="search", exclusive=True)

    async def _search(self, terms: list[str], token: object) -> None:
        shares = deque([0.0], maxlen=1)  # written by the thread, read here

        def search() -> Found:
            return find(
                self.root,
                terms,
                labels=LABELS,
                limit=_MOST_MATCHES,
                on_progress=shares.append,
                cancelled=lambda: self._search_token is not token,
            )

        job = asyncio.ensure_future(asyncio.to_thread(search))
        while not (await asyncio.wait([job], timeout=0.1))[0]:
            self.key_bar.flash(f"Searching… {shares[-1]:.0%}  Esc cancels")
        self.key_bar.clear_message()
        try:
            found = job.result()
        except Cancelled:
            return
        except (HansardError, OSError) as error:
            tell(self, str(error), "error")
            return
        if self._search_token is token:
            self.found = found
            self.picker.options = range(len(found.matches))
            self.picker.set_tabs([("sessions", preview(self._query, 50))])
            self.picker.set_status([(summary(found), "dim")])
            notes = [line(note, "warning") for note in doubts(found)]
            self.picker.show([*map(match_line, found.matches), *notes] or [line("Nothing matches.", "dim")])
            self._draw()
