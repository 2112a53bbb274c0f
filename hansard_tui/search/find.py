"""`find`: brings an index up to date, then asks it. Safe to call from any thread."""

from collections.abc import Callable, Collection, Sequence
from datetime import datetime
from pathlib import Path

from msgspec import Struct

from hansard_tui.attribution.verdict import Cause
from hansard_tui.errors import HansardError
from hansard_tui.log.base import Listing
from hansard_tui.search.index import Damaged, SearchIndex, open_index
from hansard_tui.search.indexed import IndexedSession
from hansard_tui.search.shelves import RootShelf, Shelf, StoreShelf
from hansard_tui.search.terms import Query
from hansard_tui.storage.rows import IndexRow
from hansard_tui.storage.settings import Settings
from hansard_tui.storage.stored import store_url


class Cancelled(Exception):
    """The caller asked for the search to stop. What was indexed by then is kept."""


class Match(Struct):
    listing: Listing
    row: IndexRow
    cause: Cause | None  # worked out just now; None unless it is an action or an output

    @property
    def path(self) -> Path:
        """What `catalog.open_session` takes."""
        return self.listing.path

    @property
    def id(self) -> str:
        return self.row.id


class Found(Struct):
    matches: list[Match] = []  # oldest first
    sessions: int = 0  # how many there are to search
    indexed: int = 0  # how many of those had to be read, being new or changed
    unsearched: dict[str, str] = {}  # by name, why a session could not be read as it is now
    damaged: list[str] = []  # sessions with lines that cannot be read, and so cannot match
    limited: bool = False  # there are older matches than these


def find(
    root: Path | str,
    terms: Sequence[str],
    *,
    limit: int | None = None,
    on_progress: Callable[[float], None] = lambda _: None,
    cancelled: Callable[[], bool] = lambda: False,
    settings: Settings | None = None,
    whole_store: str | None = None,
    processes: bool = False,
) -> Found:
    """Searches a root, or a store given by its URL. With `limit`, only the newest matches are kept.

    `whole_store` is a URL whose sessions are searched besides the root's. `processes` lets a large backlog be indexed
    on several cores, which needs a main module that is safe to import. Raises `Cancelled` or `HansardError`.
    """

    def tick(share: float) -> None:
        if cancelled():
            raise Cancelled
        on_progress(share)

    search, url = _Search(Query(terms), limit, tick, processes), store_url(root)
    shelf = StoreShelf(url, settings) if url else RootShelf(Path(root), settings)
    search.cover(shelf)
    if whole_store:
        try:
            store = StoreShelf(whole_store, settings)
        except HansardError as error:
            search.found.unsearched[whole_store] = str(error)
        else:
            own = {part for listing in shelf.listings.values() for part in listing.stamp.split("+")}
            search.cover(store, {name for name, listing in store.listings.items() if listing.stamp in own})
    return search.finish()


def _order(match: Match) -> tuple[datetime, str, int]:
    return match.row.time, match.row.sid, match.row.position


class _Search:
    def __init__(self, query: Query, limit: int | None, tick: Callable[[float], None], processes: bool) -> None:
        self._query, self._limit, self._tick, self._processes = query, limit, tick, processes
        self.found = Found()

    def cover(self, shelf: Shelf, without: Collection[str] = ()) -> None:
        wanted = {name: listing for name, listing in shelf.listings.items() if name not in without}
        try:
            matches = self._attempt(shelf, wanted)
        except Damaged:  # it has been deleted, and is built anew
            matches = self._attempt(shelf, wanted)
        self.found.matches += matches
        self.found.sessions += len(wanted)

    def finish(self) -> Found:
        self._trim(self.found.matches)
        return self.found

    def _attempt(self, shelf: Shelf, wanted: dict[str, Listing]) -> list[Match]:
        with open_index(shelf.place, keep=shelf.kept) as index:
            known = index.sessions()
            if gone := known.keys() - shelf.listings.keys():
                index.erase(gone)
            if stale := [name for name in wanted if name not in known or known[name][0] != wanted[name].stamp]:
                from hansard_tui.search.catchup import catch_up

                failures = catch_up(index, shelf, stale, self._tick, self._processes)
                self.found.unsearched |= failures
                self.found.indexed += len(stale) - len(failures)
                known = index.sessions()
            with index.reading():
                matches = self._ask(index, wanted)
            self.found.damaged += [wanted[name].name for name in wanted if name in known and not known[name][1]]
            return matches

    def _ask(self, index: SearchIndex, wanted: dict[str, Listing]) -> list[Match]:
        matches: list[Match] = []
        candidates = [candidate for candidate in index.candidates(self._query) if candidate[0] in wanted]
        for number, (name, latest, likely) in enumerate(candidates):
            self._tick(number / len(candidates))
            if self._limit and self._trim(matches) and latest < matches[0].row.time.timestamp():
                break
            session = IndexedSession(index, name)
            if hits := [row for chunk in likely for row in session.rows(chunk) if self._query.accepts(row)]:
                judged = (Match(wanted[name], *each) for each in zip(hits, session.causes(hits), strict=True))
                matches += [match for match in judged if self._query.involves_people(match.row, match.cause)]
        return matches

    def _trim(self, matches: list[Match]) -> bool:
        """Puts them in order, and keeps the newest. True once any has been dropped."""
        matches.sort(key=_order)
        if self._limit and len(matches) > self._limit:
            del matches[: -self._limit]
            self.found.limited = True
        return self.found.limited and len(matches) == self._limit
