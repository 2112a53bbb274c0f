"""A session's copy in a bucket, and the stub that names it in the root."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from hansard_tui.errors import HansardError
from hansard_tui.storage.layout import WARM_SUFFIX

STUB_VERSION = 1
MAX_STUB_BYTES = 1024 * 1024
TOO_LARGE = f"it is over the limit of {MAX_STUB_BYTES >> 20} MB"

# These become parts of object names, and a root's files are not trusted.
KEY_PATTERN = r"\d{8}T\d{6}Z-[0-9a-f]{32}"
SLUG_PATTERN = r"[A-Za-z0-9_-]{1,100}"
DAY_PATTERN = r"\d{4}-\d\d-\d\d"


class Owner(Struct):
    """The root that made a copy in a bucket. Its stub may have been copied or moved since."""

    root: str  # as `ownership.root_name` gives it
    inode: int  # of the stub, which a move keeps and a copy does not


class ColdCopy(Struct):
    """A session's archive and index files in a bucket. As JSON, it is the stub."""

    version: int
    store: str  # only ever compared with the stores that the user has named
    slug: Annotated[str, Meta(pattern=rf"\A{SLUG_PATTERN}\Z")]
    key: Annotated[str, Meta(pattern=rf"\A{KEY_PATTERN}\Z")]
    days: list[Annotated[str, Meta(pattern=rf"\A{DAY_PATTERN}\Z")]]
    size: int
    sid: str = ""
    sound: bool = True  # whether every line could be read
    owner: Owner | None = None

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


def read_stub(path: Path) -> ColdCopy:
    with path.open("rb") as file:
        document = file.read(MAX_STUB_BYTES + 1)
    try:
        if len(document) > MAX_STUB_BYTES:
            raise ValueError(TOO_LARGE)
        check_version(document, STUB_VERSION)
        copy = msgspec.json.decode(document, type=ColdCopy)
        _ = copy.last
    except (ValueError, RecursionError) as error:
        raise HansardError(f"{path} is not a readable cold stub: {error}") from None
    return copy
