"""A root: the live list of its sessions, and search across them."""

import asyncio
import time
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.screen import Screen

from hansard_tui.errors import HansardError
from hansard_tui.log.base import Listing
from hansard_tui.log.events import DAWN
from hansard_tui.present.format import count, preview
from hansard_tui.present.labels import LABELS
from hansard_tui.present.lines import line
from hansard_tui.present.listing import Glance, glance, listing_lines
from hansard_tui.storage.catalog import list_sessions, open_listed
from hansard_tui.text.moments import split_terms
from hansard_tui.tui import keys
from hansard_tui.tui.screens.base import Desk, OpenPath, ask, tell
from hansard_tui.tui.widgets.bars import KeyBar, StatusBar
from hansard_tui.tui.widgets.picker import Picker

if TYPE_CHECKING:
    from hansard_tui.search.find import Found

_TICK_S = 0.25
_GLANCE_UP_TO_BYTES = 20_000_000
_MOST_MATCHES = 500
_SEARCH_HINT = "customer_id=41822  person=bao  tool=refund  rev=v2  model=NAME  since=30d  or any words"


class SessionsScreen(Screen[None]):
    KEYS: ClassVar = [
        *keys.hints("Enter open", "Esc", "t", "?", "q"),
        keys.Key("slash", "/", "search", "find", "Find by customer, person, tool, revision or words"),
    ]
    BINDINGS: ClassVar[list[BindingType]] = [*keys.bindings(KEYS)]

    def __init__(self, root: Path, desk: Desk) -> None:
        super().__init__()
        self.root, self.desk = root, desk
        self.header, self.picker, self.key_bar = StatusBar(), Picker("sessions"), KeyBar()
        self.listings: list[Listing] = []
        self.found: Found | None = None
        self._glances: dict[str, Glance] = {}
        self._glanced: dict[str, str] = {}  # the stamp that each session had when it was read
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
            if listing.tier == "cold":
                self.key_bar.flash(f"Fetching {listing.name}…")
            self.post_message(OpenPath(listing.path))

    def action_enter(self) -> None:
        self.picker.action_choose()

    def action_search(self) -> None:
        ask(self, "Find in all sessions", _SEARCH_HINT, self._start_search, self._query)

    def action_back(self) -> None:
        self._start_search("")

    def action_help(self) -> None:
        from hansard_tui.tui.screens.dialogs import Reader, help_lines

        own = [key._replace(help="Open the session or event") if key.shown == "Enter" else key for key in self.KEYS]
        self.app.push_screen(Reader("Keys", help_lines({"Sessions": [*keys.MOVES[:2], *own]}, self.size.width)))

    async def _keep_up(self) -> None:
        """A large root is listed less often, so that an idle list stays cheap."""
        due = 0.0
        while True:
            if self.is_current and time.monotonic() >= due:
                began = time.monotonic()
                listings = await asyncio.to_thread(self._list)
                due = time.monotonic() + max(1.0, 50 * (time.monotonic() - began))
                self._draw(listings)
            wanted = self._unread_in_view() if self.is_current else []
            if wanted:
                await asyncio.to_thread(self._glance_at, wanted)
                self._draw()
            await asyncio.sleep(_TICK_S)

    def _list(self) -> list[Listing]:
        with suppress(HansardError, OSError):  # the root went away; it may come back
            return sorted(list_sessions(self.root), key=lambda listing: listing.updated or DAWN, reverse=True)
        return []

    def _unread_in_view(self) -> list[Listing]:
        shown = (
            []
            if self.found
            else [self.listings[n - 1] for n in self.picker.lines_in_view() if n in self.picker.options]
        )
        small = [listing for listing in shown if listing.tier != "cold" and listing.size <= _GLANCE_UP_TO_BYTES]
        return [listing for listing in small if self._glanced.get(listing.name) != listing.stamp]

    def _glance_at(self, listings: list[Listing]) -> None:
        deadline = time.monotonic() + 2 * _TICK_S
        for listing in listings:
            self._glanced[listing.name] = listing.stamp
            with suppress(HansardError, OSError):  # opening it will say what is wrong
                self._glances[listing.name] = glance(open_listed(listing).read_all())
            if time.monotonic() > deadline:
                return

    def _draw(self, listings: list[Listing] | None = None) -> None:
        picker = self.picker
        chosen = (
            self.listings[picker.selected - 1].name
            if not self.found and picker.selected in picker.options and picker.selected
            else None
        )
        self.listings = self.listings if listings is None else listings
        total = [(count(len(self.listings), "session"), "")]
        self.header.show([[[(preview(str(self.root), limit), "strong")], total] for limit in (120, 50)])
        self.key_bar.show(keys.hints("Enter open", "/ find", *["Esc"] * bool(self.found), "q", "?"))
        if self.found is None:
            picker.set_tabs([("sessions", "Sessions")])
            picker.set_status([])
            picker.options = range(1, len(self.listings) + 1)
            picker.selected = next((n for n, each in enumerate(self.listings, 1) if each.name == chosen), None)
            empty = [line("No sessions here yet. They are listed as they start.", "dim")]
            picker.show(
                listing_lines(self.listings, self._glances, picker.text_width) if self.listings else empty,
                keep_place=True,
            )

    def _start_search(self, text: str) -> None:
        from hansard_tui.search.terms import Query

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
        from hansard_tui.present.find import doubts, match_line, summary
        from hansard_tui.search.find import Cancelled, find

        shares = deque([0.0], maxlen=1)  # written by the thread, read here

        def search() -> "Found":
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
