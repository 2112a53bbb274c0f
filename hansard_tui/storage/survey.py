"""What `tier` and `prune` know of each session, read without the network or writing, and what they plan for it."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from msgspec import Struct

from hansard_tui.errors import HansardError
from hansard_tui.log.folder import FolderLog
from hansard_tui.log.segment import Segment, first_record, segment_paths
from hansard_tui.record.claims import is_claimed
from hansard_tui.sessions.session import Session
from hansard_tui.sources.registry import identify
from hansard_tui.storage.bucket import Unreachable
from hansard_tui.storage.disk import files_under, is_locked
from hansard_tui.storage.layout import SessionPaths, session_name
from hansard_tui.storage.ownership import Ownership, ownership
from hansard_tui.storage.pack import read_manifest
from hansard_tui.storage.stub import ColdCopy, read_stub

QUIET_S = 3600
ABANDONED_S = 30 * 86400


class Fingerprint(Struct, frozen=True):
    inode: int
    size: int
    modified: int


class Options(Struct):
    """What `tier` and `prune` both take."""

    apply: bool  # otherwise they only plan
    include_unended: bool
    include_shared: bool
    on_progress: Callable[[float], None]


class StoredSession(Struct):
    """One name in a root, across its tiers."""

    paths: SessionPaths
    tier: str
    sid: str = ""
    last: datetime | None = None  # the time of its last event
    sound: bool = True  # whether every line and time could be read
    size: int = 0  # bytes, in all its tiers
    copy: ColdCopy | None = None
    ownership: Ownership = Ownership.OURS  # of that copy
    hot_files: dict[str, Fingerprint] = {}
    busy: str | None = None  # why it may still be written to
    fault: str | None = None  # why it cannot be handled

    @property
    def scattered(self) -> bool:
        """Some of it lies above its tier: a late segment, or what a move that was cut short left."""
        above = self.paths.hot.is_dir() or (self.tier == "cold" and self.paths.warm.exists())
        return self.tier != "hot" and above

    @property
    def age(self) -> timedelta:
        return datetime.now(UTC) - self.last if self.last else timedelta()

    @property
    def why_shared(self) -> str:
        maker = self.copy.owner.root if self.copy and self.copy.owner else "a root that it does not name"
        return f"its archive was made by {maker}; if no other root needs that archive, pass --include-shared"

    def unchanged(self) -> bool:
        return fingerprints(self.paths.hot) == self.hot_files

    def note(self, sid: str, last: datetime, sound: bool) -> None:
        if self.sid not in ("", sid):
            raise HansardError(f"two sessions have this name, {self.sid} and {sid}; rename the folder")
        self.sid = sid
        self.last = max(last, self.last or last)
        self.sound = sound and self.sound


def fingerprint(path: Path) -> Fingerprint:
    stat = path.lstat()
    return Fingerprint(stat.st_ino, stat.st_size, stat.st_mtime_ns)


def fingerprints(folder: Path) -> dict[str, Fingerprint]:
    return {name: fingerprint(path) for name, path in files_under(folder).items()}


def survey(root: Path, options: Options, progress_share: float) -> tuple[list[StoredSession], list[str]]:
    """The sessions of a root, and the names of its other entries."""
    if not root.is_dir():
        raise HansardError(f"{root} is not a folder")
    if any(map(first_record, segment_paths(root))):
        raise HansardError(f"{root} is a session; give the root that holds it")
    names = sorted({session_name(path.name) for path in root.iterdir() if not path.name.startswith(".")})
    sessions, others = [], []
    for number, name in enumerate(names):
        options.on_progress(progress_share * number / len(names))
        paths = SessionPaths(root, name)
        stored = StoredSession(paths, paths.tier)
        try:
            if stored.tier == "hot" and not _is_ours(stored.paths.hot):
                others.append(name)
                continue
            _read_archived(stored)
            _read_hot(stored, options.include_unended)
        except (HansardError, OSError) as error:
            stored.fault = str(error)
        sessions.append(stored)
    return sessions, others


def _is_ours(folder: Path) -> bool:
    """A folder with no readable event counts too, unless another tool wrote it: it should be reported."""
    segments = segment_paths(folder)
    if not segments or any(map(first_record, segments)):
        return bool(segments)
    for path in segments:
        with suppress(HansardError):
            if identify(path):
                return False
    return True


def _read_archived(stored: StoredSession) -> None:
    if stored.tier == "cold":
        stored.copy = copy = read_stub(stored.paths.stub)
        stored.note(copy.sid, copy.last, copy.sound)
        stored.size += copy.size
        stored.ownership = ownership(stored.paths.stub, stored.paths.root)
    if stored.tier != "hot" and stored.paths.warm.exists():
        if stored.paths.warm.is_symlink():
            raise HansardError("its warm file is a link")
        manifest = read_manifest(stored.paths.warm)
        stored.note(manifest.sid, manifest.last, manifest.sound)
        stored.size += stored.paths.warm.stat().st_size


def _read_hot(stored: StoredSession, include_unended: bool) -> None:
    folder = stored.paths.hot
    if folder.is_symlink():
        raise HansardError("its folder is a link")
    stored.hot_files = fingerprints(folder)
    stored.size += sum(file.size for file in stored.hot_files.values())
    if any(map(_is_open, segment_paths(folder))):
        stored.busy = "a writer has it open"
    log = FolderLog(folder)
    events = Session(log).read_all().events
    times = [event.ts for event in events if event.ts]
    if times:
        stored.note(log.sid, max(times), len(times) == len(events) and all(map(_is_sound, log.segments)))
    if stored.busy:
        return
    if stored.last is None:
        raise HansardError("it has no event with a readable time")
    _check_files(stored, {segment.name for segment in log.segments})
    if events and log.live:
        stored.busy = _why_unfinished([segment for segment in log.segments if not segment.ended], include_unended)


def _is_open(segment: Path) -> bool:
    if not segment.stat().st_size:  # its writer is about to lock it, and our probe must not get in the way
        return not _is_quiet(segment)
    # A writer takes the lock before it drops its claim, and the other way round.
    return bool(is_locked(segment) or is_claimed(segment) or is_locked(segment))


def _is_sound(segment: Segment) -> bool:
    return not (segment.lost_lines or segment.error or segment.tail.partial.strip())


def _check_files(stored: StoredSession, own_segments: set[str]) -> None:
    for name, file in stored.hot_files.items():
        path = stored.paths.hot / name
        if path.is_symlink() or not path.is_file():
            raise HansardError(f"{name} in it is a link or a special file")
        if file.size and name.endswith(".jsonl") and not path.name.startswith(".") and name not in own_segments:
            raise HansardError(f"{name} in it holds no event of this session")


def _is_quiet(path: Path, seconds: int = QUIET_S) -> bool:
    return time.time() - path.stat().st_mtime >= seconds


def _why_unfinished(segments: list[Segment], include_unended: bool) -> str | None:
    """None if each of these writers is known to be dead, or the user has said so."""
    for segment in segments:
        path = segment.tail.path
        if not _is_quiet(path):
            return f"{segment.name} has no writer.end and changed within the hour"
        # Our recorder locks its segment. The lock shows across containers, whatever they call their host.
        meta = (first_record(path) or {}).get("meta")
        lock_is_gone = isinstance(meta, dict) and "hansard_tui_format" in meta and is_locked(path) is False
        if not (include_unended or lock_is_gone or _is_quiet(path, ABANDONED_S)):
            return f"{segment.name} has no writer.end; if its writer is dead, pass --include-unended"
    return None


class Step(Struct):
    """What happens to one session."""

    stored: StoredSession
    to: str | None = None  # "warm", "cold" or "deleted"; None if it stays
    reason: str | None = None  # why it stays although it is old enough
    keeps_archive: bool = False  # its cold archive is another root's, and stays in the store
    done: bool = False
    size_after: int | None = None
    error: str | None = None


class Report(Struct):
    root: Path | str  # or a store's URL
    dry_run: bool
    steps: list[Step] = []
    others: list[str] = []  # entries of the root that are not our sessions
    errors: list[str] = []  # those that belong to no one session
    revisions: int = 0  # files of revisions that no session needs any more
    outage: str | None = None  # why a store could not be used

    @property
    def due(self) -> list[Step]:
        return [step for step in self.steps if step.to]

    @property
    def ok(self) -> bool:
        return not self.errors and not any(step.error or step.stored.fault for step in self.steps)

    @contextmanager
    def attempt(self, step: Step | None = None) -> Iterator[None]:
        """One session's failure does not stop the others."""
        try:
            yield
        except (HansardError, OSError) as error:
            if isinstance(error, Unreachable):
                self.outage = str(error)
            if step:
                step.error = str(error)
            else:
                self.errors.append(str(error))
