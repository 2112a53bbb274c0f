"""Puts the parts of a session together as one hot session, in a scratch folder."""

import shutil
from pathlib import Path

from hansard_tui.errors import HansardError
from hansard_tui.log.objects import REVISIONS
from hansard_tui.storage.bucket import Bucket, Buckets
from hansard_tui.storage.disk import files_under
from hansard_tui.storage.layout import Parts
from hansard_tui.storage.pack import Manifest, describe, unpack
from hansard_tui.storage.stub import Copy, read_stub

_STEP = 1024 * 1024


class Assembly:
    """A root that holds one session. Whatever is added, no byte of it is left out."""

    def __init__(self, scratch: Path, name: str) -> None:
        self._scratch = scratch
        self.session = scratch / "root" / (name if name != REVISIONS else "session")
        self.revisions = scratch / "root" / REVISIONS
        self.manifests: list[Manifest] = []
        self._added: set[Path] = set()
        self.session.mkdir(parents=True)
        self.revisions.mkdir(exist_ok=True)

    def add_archived(self, parts: Parts, buckets: Buckets) -> None:
        if parts.tier == "cold":
            copy = read_stub(parts.stub)
            self.add_cold(copy, buckets.holding(copy))
        if parts.warm.is_file():
            self.add_archive(parts.warm)

    def add_cold(self, copy: Copy, bucket: Bucket) -> None:
        download = self._scratch / "download"
        bucket.download(copy.archive, download)
        self.add_archive(download, f"{bucket.url}/{copy.archive}")
        download.unlink()

    def add_archive(self, archive: Path, shown_as: str | None = None) -> None:
        folder = self._scratch / str(len(self.manifests))
        self.manifests.append(unpack(archive, folder / "session", folder / REVISIONS, shown_as))
        for unpacked, merged in ((folder / "session", self.session), (folder / REVISIONS, self.revisions)):
            for name, source in files_under(unpacked).items():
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
