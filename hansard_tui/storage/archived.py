"""An archived session, put together with its late segments in a private folder and read from there."""

import shutil
import weakref
from collections.abc import Callable
from pathlib import Path

from hansard_tui.errors import HansardError, ObjectError
from hansard_tui.log.base import REVISIONS
from hansard_tui.log.events import Event
from hansard_tui.log.folder import FolderLog
from hansard_tui.log.objects import ObjectReader
from hansard_tui.log.segment import Segment, segment_paths
from hansard_tui.storage.bucket import Bucket, Buckets, slug_of
from hansard_tui.storage.disk import files_under
from hansard_tui.storage.layout import SessionPaths
from hansard_tui.storage.pack import Manifest, describe, unpack
from hansard_tui.storage.settings import load_settings
from hansard_tui.storage.stub import ColdCopy, read_stub
from hansard_tui.storage.temporary import TemporaryFolder

_STEP = 1024 * 1024


class UnpackedRoot:
    """A root that holds one session. Whatever is added, no byte of it is left out."""

    def __init__(self, scratch: Path, name: str) -> None:
        self._scratch = scratch
        self.session = scratch / "root" / (name if name != REVISIONS else "session")
        self.revisions = scratch / "root" / REVISIONS
        self.manifests: list[Manifest] = []
        self._added: set[Path] = set()
        self.session.mkdir(parents=True)
        self.revisions.mkdir(exist_ok=True)

    def add_archived(self, paths: SessionPaths, buckets: Buckets) -> None:
        if paths.tier == "cold":
            copy = read_stub(paths.stub)
            self.add_cold(copy, buckets.bucket_of(copy))
        if paths.warm.is_file():
            self.add_archive(paths.warm)

    def add_cold(self, copy: ColdCopy, bucket: Bucket) -> None:
        download = self._scratch / "download"
        bucket.download(copy.archive, download)
        self.add_archive(download, f"{bucket.url}/{copy.archive}")
        download.unlink()

    def add_archive(self, archive: Path, shown_as: str | None = None) -> None:
        folder = self._scratch / str(len(self.manifests))
        self.manifests.append(unpack(archive, folder / "session", folder / REVISIONS, shown_as))
        for part, merged in ((folder / "session", self.session), (folder / REVISIONS, self.revisions)):
            for name, source in files_under(part).items():
                if place := _place_for(source, merged / name):
                    source.replace(place)

    def add_hot(self, files: dict[str, Path]) -> None:
        """Files that were added before are passed over."""
        for name, source in files.items():
            if source not in self._added and source.is_file():
                self._added.add(source)
                if place := _place_for(source, self.session / name):
                    place.unlink(missing_ok=True)
                    if name.endswith(".jsonl"):  # so that what is appended later shows
                        place.symlink_to(source.absolute())
                    else:
                        shutil.copyfile(source, place)


def _place_for(source: Path, place: Path) -> Path | None:
    """Where a file goes among the others, or None if all its bytes are there already."""
    try:
        place.parent.mkdir(parents=True, exist_ok=True)
        while place.exists():
            if _begins_with(place, source):
                return None
            if _begins_with(source, place):
                break
            digest = describe({"": source})[0].sha256
            place = place.with_stem(f"{place.stem}.{digest[:8]}")
    except (FileExistsError, IsADirectoryError, NotADirectoryError):
        raise HansardError(f"{source.name} is a file in one part of the session and a folder in another") from None
    return place


def _begins_with(whole: Path, start: Path) -> bool:
    with whole.open("rb") as longer, start.open("rb") as shorter:
        while block := shorter.read(_STEP):
            if longer.read(len(block)) != block:
                return False
    return True


# An event reads its payload through its segment, and may outlive its log.
_IN_USE: "weakref.WeakKeyDictionary[Segment, TemporaryFolder]" = weakref.WeakKeyDictionary()


class ArchivedLog(FolderLog):
    """`path` is where the session belongs, and where a late segment goes. `directory` is only a copy."""

    def __init__(self, path: Path, tier: str, fill: Callable[[UnpackedRoot], None]) -> None:
        self._folder = TemporaryFolder()
        self._unpacked = UnpackedRoot(self._folder.path, path.name)
        try:
            fill(self._unpacked)
        except BaseException:
            self.close()
            raise
        super().__init__(self._unpacked.session)
        self.path, self.tier = path, tier
        self._late = path.absolute()
        self._unpacked.add_hot(files_under(self._late))

    @property
    def home(self) -> Path:
        return self.path

    def close(self) -> None:
        self._folder.remove()

    def read(self) -> list[Event]:
        if self.progress == 1:
            self._unpacked.add_hot({path.name: path for path in segment_paths(self._late)})
        events = super().read()
        _IN_USE.update(dict.fromkeys(self.segments, self._folder))
        return events

    def object(self, ref: str) -> bytes:
        try:
            return super().object(ref)
        except ObjectError:
            self._unpacked.add_hot(files_under(self._late))
        try:
            return super().object(ref)
        except ObjectError as error:
            # A late segment's revision is still in the root.
            try:
                return ObjectReader(self._late).get(ref)
            except ObjectError:
                raise error from None


def open_in_root(paths: SessionPaths, buckets: Buckets | None = None) -> ArchivedLog:
    def fill(unpacked: UnpackedRoot) -> None:
        if paths.tier == "warm":
            unpacked.add_archive(paths.warm)
            return
        try:
            unpacked.add_archived(paths, buckets or Buckets(load_settings()))
        except HansardError as error:
            raise type(error)(f"{paths.name} is in the cold tier: {error}") from None

    return ArchivedLog(paths.hot, paths.tier, fill)


def open_in_bucket(url: str) -> ArchivedLog:
    bucket, copy = find_in_bucket(url, Buckets(load_settings()))
    return ArchivedLog(Path(bucket.url, copy.slug), "cold", lambda unpacked: unpacked.add_cold(copy, bucket))


def find_in_bucket(url: str, buckets: Buckets) -> tuple[Bucket, ColdCopy]:
    """`URL/SID`, or `URL/SID@KEY` when several sessions have that name."""
    store_url, _, last = url.rpartition("/")
    name, _, key = last.partition("@")
    bucket, slug = buckets.at(buckets.settings.store_at(store_url)), slug_of(name)
    named = bucket.copies(slug) or [copy for copy in bucket.copies() if copy.slug.startswith(slug)]
    copies = [copy for copy in named if copy.key.startswith(key)]
    if not copies:
        raise HansardError(f"no session at {url}. Name one as STORE/SID; only find and prune take a whole store")
    if len(copies) > 1:
        choices = ", ".join(copy.label for copy in copies[:10])
        raise HansardError(f"{len(copies):,} sessions in {bucket.url} fit {last}; name one, such as: {choices}")
    return bucket, copies[0]
