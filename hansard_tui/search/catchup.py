"""Reads new and changed sessions into an index: cold ones on threads, and a large backlog on several cores."""

import time
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import BrokenExecutor, Executor, ThreadPoolExecutor
from contextlib import closing
from functools import partial
from typing import TypeVar

from msgspec import Struct

from hansard_tui.errors import HansardError
from hansard_tui.log.base import Listing
from hansard_tui.search import chunks
from hansard_tui.search.growth import checkpoint_of, grow
from hansard_tui.search.index import Indexed, SearchIndex
from hansard_tui.search.scopes import Scope
from hansard_tui.search.workers import MOST_WORKERS, start_workers, worker_count
from hansard_tui.storage.catalog import open_listed, why_partly_read
from hansard_tui.storage.layout import SessionPaths
from hansard_tui.storage.rows import session_rows
from hansard_tui.storage.temporary import remove_on_signals

PARALLEL_BYTES = 32 * 1024 * 1024  # below this, starting processes costs more than it saves
_COMMIT_EVERY_S = 1.0

Job = TypeVar("Job")


class Outcome(Struct):
    listing: Listing
    indexed: Indexed | None = None
    failure: str | None = None  # why some or all of it could not be read


def catch_up(
    index: SearchIndex, scope: Scope, stale: list[str], tick: Callable[[float], None], processes: bool
) -> dict[str, str]:
    """Gives the sessions that could not be read, and why. If `tick` raises, what was read by then is kept."""
    remove_on_signals()  # sessions are unpacked on other threads, which cannot ask for it
    batch: list[Indexed] = []
    failures: dict[str, str] = {}
    committed = time.monotonic()
    done = 0

    def advance(share: float = 0) -> None:
        tick((done + share) / len(stale))

    try:
        whole = []
        for name in stale:
            if grow(index, name, scope.listings[name]):
                done += 1
                advance()
            else:
                whole.append(name)
        with closing(_outcomes(scope, whole, advance, processes)) as outcomes:
            for outcome in outcomes:
                done += 1
                if outcome.failure:
                    failures[outcome.listing.name] = outcome.failure
                if outcome.indexed:
                    batch.append(outcome.indexed)
                if time.monotonic() - committed > _COMMIT_EVERY_S:
                    index.put(batch)
                    batch, committed = [], time.monotonic()
                advance()
    finally:
        index.put(batch)
    return failures


def _outcomes(
    scope: Scope, stale: list[str], advance: Callable[[float], None], processes: bool
) -> Generator[Outcome, None, None]:
    cold, local = [], []
    for name in stale:
        listing = scope.listings[name]
        if not listing.is_local:
            cold.append(name)
        elif listing.as_listed:  # this process holds it already
            yield _read_local((name, listing), advance)
        else:
            local.append((name, listing))
    workers = min(worker_count(), len(local)) if processes else 1
    if workers > 1 and sum(listing.size for _, listing in local) > PARALLEL_BYTES:
        yield from _mapped(start_workers(workers), _read_local, local, 1 + min(15, len(local) // 64))
    else:
        yield from (_read_local(session, advance) for session in local)
    yield from _mapped(ThreadPoolExecutor(MOST_WORKERS), partial(_read_cold, scope), cold, 1)


def _read_local(session: tuple[str, Listing], advance: Callable[[float], None] | None = None) -> Outcome:
    name, listing = session
    try:
        opened = open_listed(listing)
        with closing(opened.log):
            whole = session_rows(opened.read_all(advance))
        is_hot = not opened.log.is_archived
        if is_hot and SessionPaths.of(listing.path).tier != "hot":
            return _read_local(session, advance)  # `tier` took its files from under us
        if failure := why_partly_read(opened):
            return Outcome(listing, Indexed.of(name, "", whole), failure)  # with no stamp, it is tried again
        may_grow = is_hot and len(whole.rows) > chunks.CHUNK_ROWS
        checkpoint, offsets = checkpoint_of(opened) if may_grow else (None, [])
        # The stamp is from before the reading, so whatever came since makes it stale again.
        indexed = Indexed.of(name, listing.stamp, whole, offsets)
        indexed.checkpoint = checkpoint
        return Outcome(listing, indexed)
    except (HansardError, OSError) as error:
        return Outcome(listing, failure=str(error))


def _read_cold(scope: Scope, name: str) -> Outcome:
    listing = scope.listings[name]
    try:
        return Outcome(listing, Indexed.of(name, listing.stamp, scope.cold_rows(name)))
    except (HansardError, OSError) as error:
        return Outcome(listing, failure=str(error))


def _mapped(pool: Executor, read: Callable[[Job], Outcome], sessions: list[Job], at_once: int) -> Iterator[Outcome]:
    try:
        yield from pool.map(read, sessions, chunksize=at_once)
    except BrokenExecutor:
        raise HansardError(
            "a process that was indexing sessions was killed; the next search goes on from here"
        ) from None
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
