"""An archived session as a log: unpacked into a private folder that goes once nothing reads from it."""

import shutil
import tempfile
import weakref
from collections.abc import Callable
from pathlib import Path

from hansard_tui.errors import HansardError, ObjectError
from hansard_tui.log.events import Event
from hansard_tui.log.folder import FolderLog
from hansard_tui.log.objects import ObjectReader
from hansard_tui.log.segment import Segment, segment_paths
from hansard_tui.storage.assemble import Assembly
from hansard_tui.storage.bucket import Buckets, slug_of
from hansard_tui.storage.disk import files_under
from hansard_tui.storage.layout import Parts
from hansard_tui.storage.settings import load_settings

# An event reads its payload through its segment, and may outlive its log.
_IN_USE: "weakref.WeakKeyDictionary[Segment, Assembly]" = weakref.WeakKeyDictionary()


class StoredLog(FolderLog):
    """`path` is where the session belongs, and where a late segment goes. `directory` is only a copy."""

    def __init__(self, path: Path, tier: str, fill: Callable[[Assembly], None]) -> None:
        scratch = Path(tempfile.mkdtemp(prefix="hansard-tui-"))
        self._assembly = Assembly(scratch, path.name)
        remove = weakref.finalize(self._assembly, shutil.rmtree, scratch, ignore_errors=True)
        try:
            fill(self._assembly)
        except BaseException:
            remove()
            raise
        super().__init__(self._assembly.session)
        self.path, self.tier = path, tier
        self._late = path.absolute()
        self._assembly.add_hot(files_under(self._late))

    def read(self) -> list[Event]:
        if self.progress == 1:
            self._assembly.add_hot({path.name: path for path in segment_paths(self._late)})
        events = super().read()
        _IN_USE.update(dict.fromkeys(self.segments, self._assembly))
        return events

    def object(self, ref: str) -> bytes:
        try:
            return super().object(ref)
        except ObjectError:
            self._assembly.add_hot(files_under(self._late))
        try:
            return super().object(ref)
        except ObjectError as error:
            # A late segment's revision is still in the root.
            try:
                return ObjectReader(self._late).get(ref)
            except ObjectError:
                raise error from None


def open_in_root(parts: Parts, buckets: Buckets | None = None) -> StoredLog:
    def fill(assembly: Assembly) -> None:
        if parts.tier == "warm":
            assembly.add_archive(parts.warm)
            return
        try:
            assembly.add_archived(parts, buckets or Buckets(load_settings()))
        except HansardError as error:
            raise type(error)(f"{parts.name} is in the cold tier: {error}") from None

    return StoredLog(parts.hot, parts.tier, fill)


def open_in_bucket(url: str) -> StoredLog:
    """`URL/SID`, or `URL/SID@KEY` when several sessions have that name."""
    store_url, _, last = url.rpartition("/")
    name, _, key = last.partition("@")
    buckets = Buckets(load_settings())
    bucket, slug = buckets.at(buckets.settings.store_at(store_url)), slug_of(name)
    named = bucket.copies(slug) or [copy for copy in bucket.copies() if copy.slug.startswith(slug)]
    copies = [copy for copy in named if copy.key.startswith(key)]
    if not copies:
        raise HansardError(f"no session at {url}. Name one as STORE/SID; only find takes a whole store")
    if len(copies) > 1:
        choices = ", ".join(copy.label for copy in copies[:10])
        raise HansardError(f"{len(copies):,} sessions in {bucket.url} fit {last}; name one, such as: {choices}")
    path = Path(bucket.url, copies[0].slug)
    return StoredLog(path, "cold", lambda assembly: assembly.add_cold(copies[0], bucket))
