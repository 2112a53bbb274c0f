"""The live list of a root's sessions: which there are, and which have changed. It reads none of them."""

import heapq
import os
import time
from abc import ABC, abstractmethod
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from hansard_tui.errors import HansardError
from hansard_tui.log.base import Listing
from hansard_tui.log.edits import Patrol
from hansard_tui.log.events import DAWN
from hansard_tui.sources import list_sources
from hansard_tui.storage.catalog import list_folder, list_stored, unreadable_in, with_late_segments
from hansard_tui.watching.extent import Extent
from hansard_tui.watching.hints import Hints

NEWEST_WATCHED = 300  # at the start
_MOST_WATCHED = 1000
# Shares of a core, for finding what no hint tells of.
_ALL_SHARE = 0.015
_WATCHED_SHARE = 0.005
_OTHERS_SHARE = 0.005
_OTHERS_HINTED_SHARE = 0.1
_OTHERS_EVERY_S = 1.0


class Change(Struct):
    name: str
    listing: Listing | None  # None if it has gone
    history: Extent | None = None  # set if it was there when we began
    is_hinted: bool = False  # it is being written just now


class _Others(NamedTuple):
    listings: list[Listing]
    unreadable: dict[str, str]
    cost_s: float


class Roster(ABC):
    keeps_all_open = False

    def __init__(self, wake: Callable[[], None]) -> None:
        self.listings: dict[str, Listing] = {}
        self.is_complete = False  # everything has been listed once
        self.failure: str | None = None
        self.unreadable: dict[str, str] = {}  # by name, why what may be a session cannot even be listed
        self._changes: list[Change] = []
        self._hints = Hints(wake)

    def close(self) -> None:
        self._hints.close()

    def take_changes(self) -> list[Change]:
        changes, self._changes = self._changes, []
        return changes

    def newest(self, count: int) -> list[Listing]:
        hot = (listing for listing in self.listings.values() if not listing.is_archived)
        return heapq.nlargest(count, hot, key=lambda listing: listing.updated or DAWN)

    @abstractmethod
    def heed_hints(self) -> None:
        """Looks at once at what file events have pointed to."""

    def steps(self) -> Iterator[None]:
        """Looks for all other changes, when that is due."""
        return iter(())


class FolderRoster(Roster):
    """A folder of our own segments is listed by itself, in small steps. Archives and other tools' logs are listed
    together, on a thread. The root may also be, or turn out to be, the folder of one session."""

    def __init__(self, root: Path, threads: Executor, wake: Callable[[], None]) -> None:
        super().__init__(wake)
        self.root = root.resolve()
        self._threads, self._wake = threads, wake
        self._own: dict[str, Listing] = {}
        self._others: dict[str, Listing] = {}
        self._names_by_file: dict[str, str] = {}
        self._own_are_listed = False
        self._listing_others: Future[_Others] | None = None
        self._others_cost_s = self._others_listed_at = 0.0
        self._others_are_hinted = False
        self._watched: OrderedDict[str, None] = OrderedDict()  # folders, the latest to change last
        self._hints.folders = frozenset([str(self.root)])
        self._all_patrol, self._watched_patrol = Patrol(self._list_all), Patrol(self._list_watched)

    def heed_hints(self) -> None:
        folders = dict.fromkeys(map(self._folder_hinted_at, self._hints.take()))
        for folder in filter(None, folders):
            self._list_own(folder, is_hinted=True)

    def steps(self) -> Iterator[None]:
        self._keep_others_listed()
        if self.is_complete:
            yield from self._watched_patrol.steps(_WATCHED_SHARE)
        yield from self._all_patrol.steps(_ALL_SHARE)

    def _folder_hinted_at(self, path: str) -> Path | None:
        """The folder to list again, if it may be one of our own sessions."""
        if path in self._names_by_file:
            name = self._names_by_file[path]
            self._changes.append(Change(name, self.listings.get(name), is_hinted=True))
            return None
        if path == str(self.root) or self._is_one_session:
            return self.root if self._is_one_session else None
        name = os.path.relpath(path, self.root).partition(os.sep)[0]
        if name.startswith("."):
            return None
        folder = self.root / name
        if name not in self._own:
            self._others_are_hinted = True
            if name.endswith(".jsonl") and not self.listings:
                return self.root
            if folder.is_dir():  # a session that has yet to write
                self._watch([str(folder)])
        return folder

    @property
    def _is_one_session(self) -> bool:
        own = self._own.get(self.root.name)
        return own is not None and own.path == self.root

    # Our own folders

    def _list_all(self) -> Iterator[None]:
        try:
            with os.scandir(self.root) as entries:
                names = [entry.name for entry in entries if not entry.name.startswith(".")]
        except OSError as error:  # such as a mount that went away; it may come back
            self.failure = f"{self.root} cannot be read just now: {error.strerror}"
            return
        self.failure = None
        if self._is_one_session or any(name.endswith(".jsonl") for name in names):
            self._list_own(self.root)
        if not self._is_one_session:
            # Generated names grow with time, so the newest tend to come first.
            for name in sorted({*names, *self._own}, reverse=True):
                self._list_own(self.root / name)
                yield
        self._own_are_listed = True
        self._keep_others_listed()

    def _list_watched(self) -> Iterator[None]:
        for folder in list(self._watched):
            own = self._own.get(folder.rpartition(os.sep)[2])
            if own:
                self._list_own(own.path)
                yield

    def _list_own(self, folder: Path, *, is_hinted: bool = False) -> None:
        try:
            name, found = folder.name, list_folder(folder)
        except OSError:  # we may list it and not look into it; `unreadable` says so
            return
        if found:
            self._own[name] = found.listing
        elif name in self._own and self._own[name].path == folder:
            del self._own[name]
            self._unwatch_if_gone(folder)
        else:
            self._unwatch_if_gone(folder)
            return
        self._note(name, found.sizes if found else {}, is_hinted=is_hinted)

    # Archives, and other tools' logs

    def _keep_others_listed(self) -> None:
        job = self._listing_others
        if job is None and self._own_are_listed and self._others_are_due() and not self.failure:
            self._others_are_hinted = False
            self._listing_others = self._threads.submit(self._list_others, dict(self._own), self._is_one_session)
            self._listing_others.add_done_callback(lambda _: self._wake())
        elif job and job.done():
            self._listing_others, self._others_listed_at = None, time.monotonic()
            try:
                listings, self.unreadable, self._others_cost_s = job.result()
            except (HansardError, OSError) as error:
                self.failure, listings = str(error), list(self._others.values())
            self._take_others(listings)

    def _others_are_due(self) -> bool:
        rested = time.monotonic() - self._others_listed_at
        if self._others_are_hinted:
            return rested >= self._others_cost_s / _OTHERS_HINTED_SHARE
        return rested >= max(_OTHERS_EVERY_S, self._others_cost_s / _OTHERS_SHARE)

    def _list_others(self, own: dict[str, Listing], is_one_session: bool) -> _Others:
        began = time.thread_time()
        if is_one_session:
            return _Others([], {}, 0.0)
        listings = [*list_stored(self.root), *list_sources(self.root, skipping=own)]
        return _Others(listings, unreadable_in(self.root, [*own.values(), *listings]), time.thread_time() - began)

    def _take_others(self, listings: list[Listing]) -> None:
        for listing in listings:
            if listing.name in self._own and not listing.is_archived:  # another tool's session, with one of our names
                listing.name = os.path.relpath(listing.path, self.root)
        earlier, self._others = self._others, {listing.name: listing for listing in listings}
        self._names_by_file = {str(listing.path): listing.name for listing in listings if not listing.is_archived}
        for name in earlier.keys() | self._others.keys():
            found = None if self.is_complete or name not in self._own else list_folder(self._own[name].path)
            self._note(name, found.sizes if found else {})
        if not self.is_complete:
            self.is_complete = True
            self._watch(map(_folder_of, reversed(self.newest(NEWEST_WATCHED))))

    # Both

    def _note(self, name: str, sizes: dict[str, int], *, is_hinted: bool = False) -> None:
        own, other, earlier = self._own.get(name), self._others.get(name), self.listings.get(name)
        listing = with_late_segments(other, own) if own and other else own or other
        if listing is None:
            del self.listings[name]
            self._changes.append(Change(name, None))
            return
        self.listings[name] = listing
        if earlier and earlier.stamp == listing.stamp:
            return
        is_history = not self.is_complete and (earlier is None or listing.is_archived)
        self._changes.append(Change(name, listing, Extent.of(listing, sizes) if is_history else None, is_hinted))
        if (self.is_complete or is_hinted) and (own or not listing.is_archived):
            self._watch([_folder_of(listing)])

    def _watch(self, folders: Iterable[str]) -> None:
        is_more = False
        for folder in folders:
            is_more |= folder not in self._watched
            self._watched[folder] = None
            self._watched.move_to_end(folder)
        while len(self._watched) > _MOST_WATCHED:
            self._watched.popitem(last=False)
        if is_more:
            self._tell_hints()

    def _unwatch_if_gone(self, folder: Path) -> None:
        """It would keep the place of one that is still there."""
        if str(folder) in self._watched and not folder.is_dir():
            del self._watched[str(folder)]
            self._tell_hints()

    def _tell_hints(self) -> None:
        self._hints.folders = frozenset([str(self.root), *self._watched])


def _folder_of(listing: Listing) -> str:
    return str(next(filter(os.path.isdir, (listing.path, *listing.path.parents))))


class OneSession(Roster):
    """A session that is not a folder: another tool's log, an archive, or a named segment."""

    keeps_all_open = True  # its stamp never changes, so only reading on shows news

    def __init__(self, path: Path, sid: str, wake: Callable[[], None]) -> None:
        super().__init__(wake)
        now = datetime.now(UTC)
        self._listing = self.listings[sid] = Listing(sid, path.resolve(), "hot", "", 0, now, now.isoformat())
        self._changes.append(Change(sid, self._listing, Extent.of(self._listing, {})))
        self._hints.folders = frozenset([_folder_of(self._listing)])
        self.is_complete = True

    def heed_hints(self) -> None:
        if self._hints.take():
            self._changes.append(Change(self._listing.name, self._listing, is_hinted=True))
