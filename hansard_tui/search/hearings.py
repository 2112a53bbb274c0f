"""Has each session's hits judged the cheapest way: by a few rows, from memory, in this process or in another."""

from typing import TYPE_CHECKING

from msgspec import Struct

from hansard_tui.errors import HansardError
from hansard_tui.log.base import Listing
from hansard_tui.log.events import ATTRIBUTED, MESSAGE
from hansard_tui.search.index import Judged, SearchIndex
from hansard_tui.search.indexed import IndexedSession
from hansard_tui.search.judging import Case, Overtaken, Source, Why
from hansard_tui.search.remembered import basis_of, judged_elsewhere, packed_by_chunk, recalled, unpacked
from hansard_tui.storage.rows import IndexRow

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

MUCH_WORK = 10_000  # events read whole. Less is not worth starting processes for, or writing to the index
_WAITING_FOR_EACH_WORKER = 4


class Hearing(Struct):
    indexed: IndexedSession
    listing: Listing
    case: Case
    matches: list[tuple[IndexRow, Why]] | None = None  # once they are known
    basis: str = ""  # from before the session was read
    elsewhere: "Future[tuple[bytes, bool]] | None" = None


class Hearings:
    """Close it outside the transaction in which the index was read."""

    def __init__(self, index: SearchIndex, unsearched: dict[str, str], processes: bool) -> None:
        self._index = index
        self._unsearched = unsearched
        self._may_share = processes
        self._pool: Executor | None = None
        self._events_read = 0
        self._to_remember: list[tuple[str, Listing, str, Case]] = []
        self.room = 0  # how many hearings should be under way, to keep the other processes busy

    def begin(self, indexed: IndexedSession, listing: Listing, case: Case) -> Hearing:
        hearing = Hearing(indexed, listing, case)
        if not _needs_judging(indexed, case):
            hearing.matches = [(row, Why()) for row in case.hits]
        elif case.query.needs_session and not listing.is_local:
            self._unsearched.setdefault(listing.name, "it is cold, and this search needs its recorded requests")
            hearing.matches = []
        elif not case.query.needs_session and (rows := indexed.bearing_on(case.hits)):
            case.judge(rows)
            hearing.matches = case.matches()
        else:
            hearing.basis = basis_of(listing)
            case.judgements = recalled(indexed.judgements(hearing.basis, case.hits))
            hearing.matches = case.matches()
            if hearing.matches is None:
                self._share(hearing)
        return hearing

    def finish(self, hearing: Hearing) -> list[tuple[IndexRow, Why]]:
        """The newest first."""
        if hearing.matches is not None:
            return hearing.matches
        case, listing = hearing.case, hearing.listing
        try:
            if not _came_back(hearing):
                case.judge(_source(hearing))
                self._events_read += case.events_read
            if case.is_lasting:
                self._to_remember.append((hearing.indexed.name, listing, hearing.basis, case))
        except (HansardError, OSError) as error:
            if case.query.needs_session or not isinstance(error, Overtaken):
                self._unsearched.setdefault(listing.name, str(error))
            if case.query.needs_session:
                return []
            case.judge(hearing.indexed.all_rows())
        return case.matches() or []

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown(wait=False, cancel_futures=True)
        if self._events_read >= MUCH_WORK:
            self._index.remember(
                Judged(name, listing.stamp, basis, packed_by_chunk(case.judgements))
                for name, listing, basis, case in self._to_remember
            )

    def _share(self, hearing: Hearing) -> None:
        if not self._may_share or self._events_read < MUCH_WORK or hearing.listing.as_listed:
            return
        from concurrent.futures import BrokenExecutor  # pools take long to load

        from hansard_tui.search.workers import start_workers, worker_count

        if worker_count() > 1:
            self._pool = self._pool or start_workers(worker_count())
            self.room = _WAITING_FOR_EACH_WORKER * worker_count()
            try:
                hearing.elsewhere = self._pool.submit(judged_elsewhere, hearing.case, _source(hearing))
            except (BrokenExecutor, OSError):
                self._may_share = False


def _needs_judging(indexed: IndexedSession, case: Case) -> bool:
    kinds = {row.type for row in case.hits}
    shows_names = not kinds.isdisjoint(ATTRIBUTED) or (MESSAGE in kinds and bool(indexed.joins()))
    return bool(case.hits and (case.query.on_view or shows_names))


def _source(hearing: Hearing) -> Source:
    return hearing.listing if hearing.listing.is_local else hearing.indexed.all_rows()


def _came_back(hearing: Hearing) -> bool:
    """Whatever went wrong in another process, or killed it, the case is then judged in this one."""
    if hearing.elsewhere is None or hearing.elsewhere.exception():
        return False
    judgements, hearing.case.is_lasting = hearing.elsewhere.result()
    hearing.case.judgements = unpacked(judgements)
    return True
