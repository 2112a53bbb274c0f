"""`find`: brings an index up to date, asks it for hits, and has the engine judge them. Safe to call from any thread."""

from bisect import bisect_left, insort
from collections import deque
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing
from datetime import datetime
from itertools import takewhile
from pathlib import Path

from msgspec import Struct

from hansard_tui.errors import HansardError
from hansard_tui.log.base import Listing
from hansard_tui.search.hearings import Hearing, Hearings
from hansard_tui.search.index import Damaged, Entry, SearchIndex, Unwritable, open_index
from hansard_tui.search.indexed import IndexedSession
from hansard_tui.search.judging import Case, Why
from hansard_tui.search.scopes import RootScope, Scope, StoreScope
from hansard_tui.search.terms import Labels, Query
from hansard_tui.storage.catalog import store_url
from hansard_tui.storage.rows import IndexRow
from hansard_tui.storage.settings import Settings


class Cancelled(Exception):
    """The caller asked for the search to stop. What was indexed by then is kept."""


class Match(Struct):
    listing: Listing
    row: IndexRow
    why: Why
    chain_broken: bool | None = None  # that of its session; None if it was archived without that being checked

    @property
    def path(self) -> Path:
        """What `catalog.open_session` takes."""
        return self.listing.path

    def name_of(self, user_id: str) -> str:
        return self.why.names.get(user_id, user_id)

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

    def sessions_with(self, *, chain_broken: bool | None) -> list[str]:
        """The names of those that have a match."""
        return sorted({match.listing.name for match in self.matches if match.chain_broken is chain_broken})


def find(
    root: Path | str,
    terms: Sequence[str],
    *,
    labels: Labels | None = None,
    limit: int | None = None,
    on_progress: Callable[[float], None] = lambda _: None,
    cancelled: Callable[[], bool] = lambda: False,
    settings: Settings | None = None,
    whole_store: str | None = None,
    processes: bool = False,
) -> Found:
    """Searches a root, or a store given by its URL. With `limit`, only the newest matches are kept.

    `whole_store` is a URL whose sessions are searched besides the root's. `processes` lets much work be shared
    among cores, which needs a main module that is safe to import. Raises `Cancelled` or `HansardError`.
    """

    def tick(share: float) -> None:
        if cancelled():
            raise Cancelled
        on_progress(share)

    search = _Search(Query(terms, labels), limit, tick, processes)
    url = store_url(root)
    scope = StoreScope(url, settings) if url else RootScope(Path(root), settings)
    search.cover(scope)
    if whole_store:
        try:
            store = StoreScope(whole_store, settings)
        except HansardError as error:
            search.found.unsearched[whole_store] = str(error)
        else:
            own = {part for listing in scope.listings.values() for part in listing.stamp.split("+")}
            search.cover(store, {name for name, listing in store.listings.items() if listing.stamp in own})
    found = search.found
    found.matches.sort(key=lambda match: _order(match.row))
    if limit and len(found.matches) > limit:
        found.matches, found.limited = found.matches[-limit:], True
    return found


Order = tuple[datetime, str, int]


def _order(row: IndexRow) -> Order:
    return row.time, row.sid, row.position


class _Newest:
    """The newest matches so far: those that a limit lets us list, and one to show that there are more."""

    def __init__(self, limit: int | None) -> None:
        self._limit = limit
        self._orders: list[Order] = []  # the oldest first

    def add(self, row: IndexRow) -> None:
        order = _order(row)
        place = bisect_left(self._orders, order)
        if self._limit and order not in self._orders[place : place + 1]:
            self._orders.insert(place, order)
            del self._orders[: -self._limit - 1]

    def admits(self, row: IndexRow) -> bool:
        return self._has_room or _order(row) >= self._orders[0]

    def may_admit(self, hits: "_Hits") -> bool:
        return self._has_room or hits.latest >= self._orders[0][0].timestamp()

    @property
    def _has_room(self) -> bool:
        return not self._limit or len(self._orders) <= self._limit


class _Hits(Struct, order=True):
    """The rows of one session that a query accepts."""

    latest: float  # the time of the newest
    name: str
    rows: list[IndexRow]


class _Search:
    def __init__(self, query: Query, limit: int | None, tick: Callable[[float], None], processes: bool) -> None:
        self._query = query
        self._limit = limit
        self._tick = tick
        self._processes = processes
        self.found = Found()

    def cover(self, scope: Scope, without: Collection[str] = ()) -> None:
        wanted = {name: listing for name, listing in scope.listings.items() if name not in without}
        try:
            try:
                matches = self._attempt(scope, wanted, scope.kept)
            except Damaged:  # it has been deleted, and is built anew
                matches = self._attempt(scope, wanted, scope.kept)
        except Unwritable:
            matches = self._attempt(scope, wanted, keep=False)
        self.found.unsearched |= scope.unreadable
        self.found.matches += matches
        self.found.sessions += len(wanted) + len(scope.unreadable)

    def _attempt(self, scope: Scope, wanted: dict[str, Listing], keep: bool) -> list[Match]:
        with open_index(scope.place, keep=keep) as index:
            known = index.sessions()
            if gone := known.keys() - scope.listings.keys():
                index.erase(gone)
            stale = [name for name in wanted if name not in known or known[name].stamp != wanted[name].stamp]
            if stale:
                from hansard_tui.search.catchup import catch_up  # its pools take long to load

                failures = catch_up(index, scope, stale, self._tick, self._processes)
                self.found.unsearched |= failures
                self.found.indexed += len(stale) - len(failures)
            with closing(Hearings(index, self.found.unsearched, self._processes)) as hearings, index.reading():
                known = index.sessions()
                matches = list(self._ask(index, hearings, wanted, known))
            self.found.damaged += [wanted[name].name for name in wanted if name in known and not known[name].sound]
            return matches

    def _ask(
        self, index: SearchIndex, hearings: Hearings, wanted: dict[str, Listing], known: dict[str, Entry]
    ) -> Iterator[Match]:
        newest = _Newest(self._limit)
        begun: deque[tuple[_Hits, Hearing]] = deque()

        def finish(leaving: int) -> Iterator[Match]:
            while len(begun) > leaving:
                hits, hearing = begun.popleft()
                if not newest.may_admit(hits):  # newer matches were found since it began
                    continue
                for row, why in hearings.finish(hearing):
                    if newest.admits(row):
                        newest.add(row)
                        yield Match(hearing.listing, row, why, known[hits.name].chain_broken)

        every_hit = self._hits(index, wanted)
        if self._limit and not self._query.on_view:
            every_hit = self._listable(every_hit)
        for hits in takewhile(newest.may_admit, every_hit):
            rows = sorted(filter(newest.admits, hits.rows), key=_order, reverse=True)
            case = Case(self._query, rows, self._limit and self._limit + 1)
            begun.append((hits, hearings.begin(IndexedSession(index, hits.name), wanted[hits.name], case)))
            yield from finish(leaving=hearings.room)
        yield from finish(leaving=0)

    def _listable(self, every_hit: Iterator[_Hits]) -> Iterator[_Hits]:
        """Where each hit is a match, the newest are known before any is judged."""
        newest, likely = _Newest(self._limit), []
        for hits in takewhile(newest.may_admit, every_hit):
            likely.append(hits)
            for row in hits.rows:
                newest.add(row)
        for number, hits in enumerate(likely):
            self._tick(number / len(likely))
            yield _Hits(hits.latest, hits.name, list(filter(newest.admits, hits.rows)))

    def _hits(self, index: SearchIndex, wanted: dict[str, Listing]) -> Iterator[_Hits]:
        """The newest first, so that a limit spares judging the rest."""
        candidates = [candidate for candidate in index.candidates(self._query) if candidate.name in wanted]
        waiting: list[_Hits] = []  # the newest last
        for number, candidate in enumerate(candidates):
            self._tick(number / len(candidates))
            while waiting and waiting[-1].latest >= candidate.latest:
                yield waiting.pop()
            session = IndexedSession(index, candidate.name)
            rows = [row for chunk in candidate.chunks for row in session.rows(chunk) if self._query.accepts(row)]
            if rows:
                insort(waiting, _Hits(max(row.time for row in rows).timestamp(), candidate.name, rows))
        for number, hits in enumerate(reversed(waiting)):
            self._tick(number / len(waiting))
            yield hits
