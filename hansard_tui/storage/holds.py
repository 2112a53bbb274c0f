"""Holds, which keep a session from `prune`, whoever runs it.

Each is a small file beside the sessions of a root, named after the session's id. A cold session's holds are in its
store as well, since `prune URL` sees no root.
"""

import getpass
import os
import stat
from contextlib import suppress
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path
from secrets import token_hex

import msgspec
from msgspec import Struct

from hansard_tui.errors import HansardError
from hansard_tui.log.base import Log
from hansard_tui.record.files import flush
from hansard_tui.storage.archived import find_in_bucket
from hansard_tui.storage.bucket import Bucket, Buckets
from hansard_tui.storage.catalog import open_log, store_url
from hansard_tui.storage.disk import publish
from hansard_tui.storage.layout import SessionPaths
from hansard_tui.storage.ownership import Ownership, ownership, root_name
from hansard_tui.storage.rows import spellable
from hansard_tui.storage.settings import load_settings
from hansard_tui.storage.stub import check_version, read_stub

VERSION = 1
FOLDER = ".hansard-holds"
BOOKMARKED = "bookmarked"  # the reason that a bookmark gives; its note is private
MAX_REASON_CHARS = 2000
_MAX_BYTES = 64 * 1024


class Hold(Struct, frozen=True):
    version: int = VERSION
    by: str = "someone"
    at: datetime | None = None
    reason: str = ""
    root: str | None = None  # where it was placed; None if straight in a store

    def __str__(self) -> str:
        since = f" since {self.at:%Y-%m-%d}" if self.at else ""
        reason = f": {self.reason}" if self.reason else ""
        return f"held by {self.by}{since}{reason}"


_UNREADABLE = Hold(reason="its record cannot be read")  # which holds no less


def _decoded(document: bytes) -> Hold:
    try:
        check_version(document, VERSION)
        return msgspec.json.decode(document, type=Hold)
    except (ValueError, RecursionError):
        return _UNREADABLE


def _digest(sid: str) -> str:
    return sha256(sid.encode(errors="surrogatepass")).hexdigest()


def _user() -> str:
    try:
        return spellable(getpass.getuser())
    except (KeyError, OSError):  # a container's user may have no name
        return f"user {os.getuid()}"


class RootHolds:
    def __init__(self, root: Path, sid: str) -> None:
        self.root = root
        self._folder = root / FOLDER
        self._prefix = f"{_digest(sid)}-"

    def read(self) -> dict[str, Hold]:
        """By id. Raises if it cannot be known whether there are any."""
        try:
            names = [path.name for path in self._folder.iterdir() if path.name.startswith(self._prefix)]
        except FileNotFoundError:
            return {}
        return {name.removeprefix(self._prefix): self._read(self._folder / name) for name in sorted(names)}

    def _read(self, path: Path) -> Hold:
        with suppress(OSError):
            if path.is_file() and not path.is_symlink() and path.stat().st_size <= _MAX_BYTES:
                return _decoded(path.read_bytes())
        return _UNREADABLE

    def add(self, hold_id: str, hold: Hold) -> None:
        if self._folder.is_symlink():
            raise HansardError(f"{self._folder} is a link; remove it")
        with suppress(FileExistsError):
            self._folder.mkdir()
            self._share(self._folder, 0o7777)
            flush(self.root)
        draft = self._folder / f".{hold_id}"
        draft.write_bytes(msgspec.json.encode(hold))
        self._share(draft, 0o666)
        publish(draft, self._folder / (self._prefix + hold_id))

    def _share(self, path: Path, bits: int) -> None:
        """As open as the root, whatever the umask, so that the account that prunes it can see its holds."""
        root = self.root.stat()
        with suppress(PermissionError, AttributeError):  # Windows has no owners to set
            os.chown(path, root.st_uid if os.geteuid() == 0 else -1, root.st_gid)
        path.chmod(stat.S_IMODE(root.st_mode) & bits)

    def remove(self, hold_id: str) -> None:
        (self._folder / (self._prefix + hold_id)).unlink(missing_ok=True)


class StoreHolds:
    def __init__(self, bucket: Bucket, sid: str) -> None:
        self._bucket = bucket
        self._prefix = f"holds/{_digest(sid)}/"

    def read(self) -> dict[str, Hold]:
        objects = self._bucket.objects(self._prefix)
        return {name.removeprefix(self._prefix): self._read(name, size) for name, size in objects}

    def _read(self, name: str, size: int) -> Hold:
        return _decoded(self._bucket.read(name)) if size <= _MAX_BYTES else _UNREADABLE

    def add_missing(self, holds: dict[str, Hold]) -> None:
        present = self.read() if holds else {}
        for hold_id in holds.keys() - present.keys():
            self._bucket.write(self._prefix + hold_id, msgspec.json.encode(holds[hold_id]))

    def remove(self, hold_id: str) -> None:
        self._bucket.delete(self._prefix + hold_id)


class SessionHolds:
    """The holds on one session, wherever they are kept. `place` is `ROOT/SID`, or `URL/SID` for one in a store."""

    def __init__(self, place: Path, sid: str, buckets: Buckets) -> None:
        self.sid = sid
        self._buckets = buckets
        self._url = store_url(place.parent)
        self._paths = SessionPaths.of(place)
        self._in_root = None if self._url else RootHolds(self._paths.root, sid)

    @classmethod
    def at(cls, path: Path, buckets: Buckets) -> "SessionHolds":
        """Downloads nothing but, for a URL, the start of the archive."""
        if url := store_url(path):
            bucket, copy = find_in_bucket(url, buckets)
            return cls(Path(bucket.url, copy.slug), bucket.manifest(copy).sid, buckets)
        paths = SessionPaths.of(path)
        if paths.tier == "cold":
            return cls(paths.hot, read_stub(paths.stub).sid, buckets)
        log = open_log(path)
        log.read()  # which settles its id
        if log.home is None:
            raise HansardError(f"{path} is another tool's log, which prune never deletes")
        return cls(log.home, log.sid, buckets)

    def read(self) -> dict[str, Hold]:
        holds = self._in_root.read() if self._in_root else {}
        in_store = self._in_store()
        return (in_store.read() if in_store else {}) | holds

    def add(self, reason: str) -> None:
        """Adding the same hold again only copies it to the store, if it has not reached there."""
        if len(reason) > MAX_REASON_CHARS:
            raise HansardError(f"a reason is at most {MAX_REASON_CHARS:,} characters")
        root = root_name(self._in_root.root) if self._in_root else None
        hold = Hold(VERSION, _user(), datetime.now(UTC), spellable(reason), root)
        holds = self._in_root.read() if self._in_root else self.read()
        if not any((other.by, other.reason) == (hold.by, hold.reason) for other in holds.values()):
            hold_id = f"{token_hex(8)}.json"
            holds[hold_id] = hold
            if self._in_root:
                self._in_root.add(hold_id, hold)
        if self._in_root and self._paths.tier == "hot" and not self._paths.hot.exists():
            raise HansardError(f"{self._paths.hot} has been deleted")
        try:
            if in_store := self._in_store():
                in_store.add_missing(holds)
        except HansardError as error:
            if self._in_root is None:
                raise
            raise HansardError(f"it is held in its root, but not yet against `prune URL`: {error}") from None

    def release(self, only_own: str | None = None) -> list[Hold]:
        """All of them, or only this user's with the reason `only_own`. Another root's stay in a shared store."""
        in_root = self._in_root.read() if self._in_root else {}
        in_store = self._in_store()
        released = []
        for hold_id, hold in self.read().items():
            if only_own and (hold.by, hold.reason) != (_user(), only_own):
                continue
            from_store = in_store is not None and self._may_release_in_store(hold, hold_id in in_root)
            if in_store and from_store:
                in_store.remove(hold_id)
            if self._in_root:
                self._in_root.remove(hold_id)
            if from_store or hold_id in in_root:
                released.append(hold)
        return released

    def _may_release_in_store(self, hold: Hold, is_in_root: bool) -> bool:
        if self._in_root is None or hold.root in (None, root_name(self._in_root.root)):
            return True
        # A root that was moved has another name, and so has a copy, which must not free the original.
        return is_in_root and ownership(self._paths.stub, self._paths.root) is Ownership.OURS

    def _in_store(self) -> StoreHolds | None:
        if self._url:
            return StoreHolds(self._buckets.at(self._buckets.settings.store_at(self._url)), self.sid)
        if self._paths.tier == "cold":
            return StoreHolds(self._buckets.bucket_of(read_stub(self._paths.stub)), self.sid)
        return None


def hold_for_bookmarks(log: Log, *, any_left: bool) -> None:
    """A user's bookmarks hold their session for as long as there are any. Raises, saying so, if that fails."""
    if log.home is None:
        return
    try:
        holds = SessionHolds(log.home, log.sid, Buckets(load_settings()))
        if any_left:
            holds.add(BOOKMARKED)
        else:
            holds.release(only_own=BOOKMARKED)
    except (HansardError, OSError) as error:
        if any_left:
            raise HansardError(f"Bookmarked, but another account's prune may delete this session: {error}") from None
        raise HansardError(f"The bookmark is gone, but its hold could not be released: {error}") from None
