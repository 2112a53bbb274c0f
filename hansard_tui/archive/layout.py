"""Where the parts of a session lie in a root, and the stub that a cold session leaves there."""

import os
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from hansard_tui.errors import HansardError

WARM_SUFFIX = ".hansard.tar.zst"
COLD_SUFFIX = ".hansard-cold.json"
STUB_VERSION = 1
MAX_STUB_BYTES = 1024 * 1024

# These become parts of object names, and a root's files are not trusted.
KEY_PATTERN = r"\d{8}T\d{6}Z-[0-9a-f]{32}"
SLUG_PATTERN = r"[A-Za-z0-9_-]{1,100}"
DAY_PATTERN = r"\d{4}-\d\d-\d\d"


class Copy(Struct):
    """A session's archive and index files in a bucket. As JSON, it is the stub."""

    version: int
    store: str  # only ever compared with the stores that the user has named
    slug: Annotated[str, Meta(pattern=rf"\A{SLUG_PATTERN}\Z")]
    key: Annotated[str, Meta(pattern=rf"\A{KEY_PATTERN}\Z")]
    days: list[Annotated[str, Meta(pattern=rf"\A{DAY_PATTERN}\Z")]]
    size: int
    sid: str = ""
    sound: bool = True  # whether every line could be read

    @property
    def last(self) -> datetime:
        """The last event's time. It is part of the key, so no stub can make a session look older than it is."""
        return datetime.fromisoformat(self.key[:15]).replace(tzinfo=UTC)

    @property
    def label(self) -> str:
        """Its name in the bucket, where several sessions may share a slug."""
        return f"{self.slug}@{self.key}"

    @property
    def archive(self) -> str:
        return f"sessions/{self.slug}/{self.key}{WARM_SUFFIX}"

    def table(self, day: str) -> str:
        return f"index/v1/day={day}/{self.key}.parquet"


class _Versioned(Struct):
    version: int


def check_version(document: bytes, supported: int) -> None:
    """Comes before decoding the rest, which a later release may have changed."""
    version = msgspec.json.decode(document, type=_Versioned).version
    if version != supported:
        raise ValueError(f"it has format version {version}, and this release reads version {supported}")


def read_stub(path: Path) -> Copy:
    with path.open("rb") as file:
        document = file.read(MAX_STUB_BYTES)
    try:
        check_version(document, STUB_VERSION)
        copy = msgspec.json.decode(document, type=Copy)
        _ = copy.last
    except (ValueError, RecursionError) as error:
        raise HansardError(f"{path} is not a readable cold stub: {error}") from None
    return copy


class Parts(Struct, frozen=True):
    """The three places of one name. More than one is in use after a late segment, or after a move was cut short."""

    root: Path
    name: str

    @classmethod
    def of(cls, path: Path) -> "Parts":
        """From `ROOT/SID`, a warm file or a stub."""
        if path.name in ("", ".."):
            path = path.resolve()
        return cls(path.parent, session_name(path.name))

    @property
    def hot(self) -> Path:
        return self.root / self.name

    @property
    def warm(self) -> Path:
        return self.root / (self.name + WARM_SUFFIX)

    @property
    def stub(self) -> Path:
        return self.root / (self.name + COLD_SUFFIX)

    @property
    def tier(self) -> str:
        """The lowest tier that holds any of it."""
        # Unlike Path.is_file, this does not raise when the suffix makes a name too long.
        is_file = os.path.isfile
        return "cold" if is_file(self.stub) else "warm" if is_file(self.warm) else "hot"


def session_name(file_name: str) -> str:
    """The session that a warm file or a stub belongs to. Any other name is returned as it is."""
    for suffix in (WARM_SUFFIX, COLD_SUFFIX):
        if file_name.endswith(suffix) and file_name.removesuffix(suffix).strip("."):
            return file_name.removesuffix(suffix)
    return file_name


def files_under(folder: Path) -> dict[str, Path]:
    """All but the folders, by relative name. Links are listed and not followed."""
    found = {}
    pending = [("", folder)] if folder.is_dir() else []
    while pending:
        prefix, directory = pending.pop()
        with os.scandir(directory) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    pending.append((f"{prefix}{entry.name}/", Path(entry.path)))
                else:
                    found[prefix + entry.name] = Path(entry.path)
    return dict(sorted(found.items()))


def flush(*paths: Path) -> None:
    """Force files or folders to disk, so that a power cut cannot undo a copy whose source is gone."""
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def publish(draft: Path, target: Path) -> None:
    """Put a finished file in its place, whole or not at all."""
    flush(draft)
    draft.replace(target)
    flush(target.parent)
