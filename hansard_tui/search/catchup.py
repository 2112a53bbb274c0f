"""Reads new and changed sessions into an index: cold ones on threads, and a large backlog on several cores."""

import os
import time
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

from hansard_tui.errors import HansardError
from hansard_tui.log.base import Listing
from hansard_tui.search import chunks
from hansard_tui.search.growth import grow
from hansard_tui.search.index import Indexed, SearchIndex
from hansard_tui.search.marks import marks_of
from hansard_tui.search.shelves import Shelf
from hansard_tui.search.workers import mapped, process_pool
from hansard_tui.sources.listing import ReadListing
from hansard_tui.storage.catalog import open_listed
from hansard_tui.storage.extract import all_readable, rows_of
from hansard_tui.storage.layout import Parts

PARALLEL_BYTES = 32 * 1024 * 1024  # below this, starting processes costs more than it saves
_MOST_WORKERS = 8
_COMMIT_EVERY_S = 1.0

Outcome = tuple[Listing, Indexed | str]  # the text says why it could not be read


def catch_up(
    index: SearchIndex, shelf: Shelf, stale: list[str], tick: Callable[[float], None], processes: bool
) -> dict[str, str]:
    """Gives the sessions that could not be read, and why. If `tick` raises, what was read by then is kept."""
    batch, failures, committed, done = list[Indexed](), dict[str, str](), time.monotonic(), 0

    def advance(share: float = 0) -> None:
        tick((done + share) / len(stale))

    try:
        whole = []
        for name in stale:
            if _is_folder(shelf.listings[name]) and grow(index, name, shelf.listings[name]):
                done += 1
                advance()
            else:
                whole.append(name)
        with closing(_outcomes(shelf, whole, advance, processes)) as outcomes:
            for listing, outcome in outcomes:
                done += 1
                if isinstance(outcome, str):
                    failures[listing.name] = outcome
                else:
                    batch.append(outcome)
                if time.monotonic() - committed > _COMMIT_EVERY_S:
                    index.put(batch)
                    batch, committed = [], time.monotonic()
                advance()
    finally:
        index.put(batch)
    return failures


def _outcomes(
    shelf: Shelf, stale: list[str], advance: Callable[[float], None], processes: bool
) -> Generator[Outcome, None, None]:
    cold, local = [], []
    for name in stale:
        listing = shelf.listings[name]
        if listing.tier == "cold":
            cold.append(name)
        elif isinstance(listing, ReadListing):  # this process holds it already
            yield _read_local((name, listing), advance)
        else:
            local.append((name, listing))
    workers = min(os.cpu_count() or 1, _MOST_WORKERS, len(local)) if processes else 1
    if workers > 1 and sum(listing.size for _, listing in local) > PARALLEL_BYTES:
        yield from mapped(process_pool(workers), _read_local, local, 1 + min(15, len(local) // 64))
    else:
        yield from (_read_local(session, advance) for session in local)
    yield from mapped(ThreadPoolExecutor(_MOST_WORKERS), partial(_read_cold, shelf), cold, 1)


def _read_local(session: tuple[str, Listing], advance: Callable[[float], None] | None = None) -> Outcome:
    name, listing = session
    try:
        opened = open_listed(listing)
        rows = rows_of(opened.read_all(advance))
        marks, offsets = marks_of(opened) if _is_folder(listing) and len(rows) > chunks.CHUNK_ROWS else (None, [])
        if getattr(opened.log, "tier", "hot") == "hot" and _is_folder(listing) and Parts.of(listing.path).tier != "hot":
            return _read_local(session, advance)  # `tier` took its files from under us
        # The stamp is from before the reading, so whatever came since makes it stale again.
        return listing, Indexed(name, listing.stamp, all_readable(opened), chunks.chunked(rows, offsets), marks)
    except (HansardError, OSError) as error:
        return listing, str(error)


def _is_folder(listing: Listing) -> bool:
    return listing.tier == "hot" and listing.format == "hansard"


def _read_cold(shelf: Shelf, name: str) -> Outcome:
    listing = shelf.listings[name]
    try:
        rows, sound = shelf.cold_rows(name)
        return listing, Indexed(name, listing.stamp, sound, chunks.chunked(rows))
    except (HansardError, OSError) as error:
        return listing, str(error)
