"""A search of the whole root, which is run again as its sessions change."""

import asyncio
import time
from pathlib import Path

from hansard_tui.errors import HansardError
from hansard_tui.present.find import doubts, match_line, summary
from hansard_tui.present.labels import LABELS
from hansard_tui.present.lines import Line, line
from hansard_tui.present.listing import Row
from hansard_tui.search.find import Cancelled, Found, find
from hansard_tui.search.terms import Query
from hansard_tui.text.moments import split_terms
from hansard_tui.tui.widgets.notices import Entry

_MOST_MATCHES = 500
_SOONEST_AGAIN_S = 0.3
_BUSY_SHARE = 0.2  # of the time, while sessions keep changing


class RootSearch:
    """It wants the sessions that have a matching event, and those that are called so. Raises `HansardError`."""

    def __init__(self, root: Path, text: str) -> None:
        self.text = text
        self._root, self._terms = root, split_terms(text)
        Query(self._terms, LABELS)
        self.entries: list[Entry] = []
        self.notes: list[Line] = []
        self.summary = ""
        self.rounds = 0
        self.is_stale = True
        self._progress = 0.0
        self._names: set[str] = set()
        self._words = [term.casefold() for term in self._terms]
        self._is_cancelled = False

    @property
    def status(self) -> str:
        return self.summary if self.rounds else f"searching… {self._progress:.0%}"

    def wants(self, row: Row) -> bool:
        return row.listing.name in self._names or self.is_called_so(row)

    def is_called_so(self, row: Row) -> bool:
        overview = row.overview
        called = f"{row.listing.name} {overview.subject} {overview.agent}" if overview else row.listing.name
        return all(word in called.casefold() for word in self._words)

    async def run(self) -> None:
        try:
            while True:
                began = time.monotonic()
                if self.is_stale:
                    self.is_stale = False
                    await self._search_once()
                took = time.monotonic() - began if self.rounds > 1 else 0  # the first also builds the index
                await asyncio.sleep(max(_SOONEST_AGAIN_S, took / _BUSY_SHARE))
        finally:
            self._is_cancelled = True

    async def _search_once(self) -> None:
        try:
            found = await asyncio.to_thread(self._find)
        except (HansardError, OSError) as error:
            self.notes, self.summary = [line(str(error), "error")], "the search failed"
        else:
            newest_first = found.matches[::-1]
            self.entries = [Entry(match_line(each), each.listing.name, each.path, each.id) for each in newest_first]
            self.notes = [line(note, "warning") for note in doubts(found)]
            self.summary, self._names = summary(found), {entry.name for entry in self.entries}
        self.rounds += 1

    def _find(self) -> Found:
        def note(share: float) -> None:
            self._progress = share

        try:
            return find(
                self._root,
                self._terms,
                labels=LABELS,
                limit=_MOST_MATCHES,
                on_progress=note,
                cancelled=lambda: self._is_cancelled,
            )
        except Cancelled:
            return Found()
