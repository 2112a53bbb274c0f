"""The places that a search covers, a root or a whole store: which sessions each has, and how to read a cold one."""

import os
from abc import ABC, abstractmethod
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from hansard_tui.log.base import Listing
from hansard_tui.log.segment import segment_paths
from hansard_tui.sessions.session import Session
from hansard_tui.storage import catalog
from hansard_tui.storage.layout import SessionPaths
from hansard_tui.storage.rows import SessionRows, session_rows
from hansard_tui.storage.settings import Settings, load_settings
from hansard_tui.storage.stub import ColdCopy, read_stub

# What reads archives and stores is loaded only for a cold session: it would add a tenth to a search.
if TYPE_CHECKING:
    from hansard_tui.storage.bucket import Buckets


class Scope(ABC):
    place: Path | str
    listings: dict[str, Listing]  # by the name that the index knows each by
    kept = True  # whether its index outlives the search

    def __init__(self, settings: Settings | None) -> None:
        self._settings = settings
        self.unreadable: dict[str, str] = {}  # by name, why what may be a session could not even be listed

    @abstractmethod
    def cold_rows(self, name: str) -> SessionRows:
        """From its store's index, where that says all."""

    @cached_property
    def _buckets(self) -> "Buckets":
        from hansard_tui.storage.bucket import Buckets

        return Buckets(self._settings or load_settings())

    def _fetch(self, copy: ColdCopy) -> SessionRows:
        bucket = self._buckets.bucket_of(copy)  # first, since it says so if pyarrow is missing
        from hansard_tui.storage.parquet import fetch_rows

        return fetch_rows(copy, bucket)


class RootScope(Scope):
    def __init__(self, root: Path, settings: Settings | None) -> None:
        super().__init__(settings)
        self.place, prefix = root, f"{root}{os.sep}"
        self.listings = {str(listing.path).removeprefix(prefix): listing for listing in catalog.list_sessions(root)}
        self.unreadable = catalog.unreadable_in(root, self.listings.values())
        if not self.listings:
            self.listings, self.kept = _one_session(root), False

    def cold_rows(self, name: str) -> SessionRows:
        listing = self.listings[name]
        paths = SessionPaths.of(listing.path)
        if not listing.has_late_segments:
            return self._fetch(read_stub(paths.stub))
        from hansard_tui.storage.archived import open_in_root

        # A late segment may correct anything in the archive, so both have to be read together.
        with closing(open_in_root(paths, self._buckets)) as log:
            return session_rows(Session(log).read_all())


def _one_session(path: Path) -> dict[str, Listing]:
    """For a path that is no root. Its index is not kept, since `prune` would not know of it."""
    paths = SessionPaths.of(path)
    if paths.tier != "hot":
        return {listing.name: listing for listing in catalog.list_sessions(paths.root) if listing.name == paths.name}
    if path.is_dir() and not segment_paths(path):
        return {}
    log = catalog.open_log(path)
    return {log.sid: Listing(log.sid, log.path, log.tier, log.format, 0, None, "+")}


class StoreScope(Scope):
    def __init__(self, url: str, settings: Settings | None) -> None:
        super().__init__(settings)
        settings = self._buckets.settings
        settings.cold = settings.store_at(url)
        self.place = settings.cold.url
        self._copies = {copy.label: copy for copy in self._buckets.at(settings.cold).indexed_copies()}
        self.listings = {
            name: catalog.our_listing(copy.slug, Path(self.place, name), "cold", copy.size, None, copy.key)
            for name, copy in self._copies.items()
        }

    def cold_rows(self, name: str) -> SessionRows:
        return self._fetch(self._copies[name])
