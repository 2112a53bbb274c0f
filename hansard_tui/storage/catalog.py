"""What a path names: a session in any tier or format, or a root that holds several."""

import os
import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from hansard_tui.errors import HansardError
from hansard_tui.log.base import REVISIONS, Listing, Log
from hansard_tui.log.folder import FolderLog
from hansard_tui.log.segment import first_record, segment_paths
from hansard_tui.sessions.session import Session
from hansard_tui.storage.layout import COLD_SUFFIX, WARM_SUFFIX, SessionPaths, session_name
from hansard_tui.storage.stub import read_stub

_NAMED_IN_ERRORS = 10
_FILES_PROBED = 8


class NoSuchSession(HansardError, FileNotFoundError):
    pass


class IsRoot(HansardError):
    def __init__(self, path: Path, listings: list[Listing]) -> None:
        self.listings = listings
        names = [f"  {listing.path}" for listing in listings[:_NAMED_IN_ERRORS]]
        if len(listings) > len(names):
            names.append(f"  and {len(listings) - len(names):,} more")
        super().__init__("\n".join([f"{path} is a root, not a session. Name one of its sessions:", *names]))


def open_log(path: Path) -> Log:
    """Raises `IsRoot` for a root. A folder with nothing in it yet is a session that has not begun."""
    if stored := open_stored(path):
        return stored
    if _holds_segments(path):
        return FolderLog(path)
    from hansard_tui.sources import open_source

    if listings := list_sessions(path):
        raise IsRoot(path, listings)
    if source := open_source(path):
        return source
    if path.is_dir() or path.is_file():
        return FolderLog(path)
    if path.exists():
        raise HansardError(f"{path} is a pipe or a device; save it to a file first")
    siblings = list_sessions(path.parent) if path.name else []
    matches = [listing for listing in siblings if listing.name.startswith(path.name)]
    if len(matches) > 1:
        raise HansardError(f"{len(matches):,} sessions start with {path.name!r}, such as {matches[0].name}")
    if not matches or matches[0].path == path:
        raise NoSuchSession(f"{path}: no such file, folder or session")
    return open_log(matches[0].path)


def open_session(path: Path) -> Session:
    """Nothing is read until `advance` or `read_all`."""
    return Session(open_log(path))


def open_listed(listing: Listing) -> Session:
    """For reading many sessions of a root once each: it may show one as it was when listed, and not follow it."""
    return Session(listing.as_listed()) if listing.as_listed else open_session(listing.path)


def sessions_in(path: Path) -> Iterator[Session]:
    """The session that a path names, or each one of a root, read whole."""
    try:
        sessions: Iterator[Session] = iter([open_session(path)])
    except IsRoot as root:
        sessions = map(open_listed, root.listings)
    return (session.read_all() for session in sessions)


def list_sessions(root: Path) -> list[Listing]:
    """By name. A session that has moved tier and has a late segment is listed once."""
    folders = _listed_folders(root)
    ours = {folder.listing.name for folder in folders if _named_as_ours(folder.sizes)}
    foreign = []
    if _may_hold_others(root, ours):
        from hansard_tui.sources import list_sources

        foreign = list_sources(root, skipping=ours)
    listings = {listing.name: listing for listing in list_stored(root)}
    for hot, _ in folders:
        stored = listings.get(hot.name)
        listings[hot.name] = with_late_segments(stored, hot) if stored else hot
    return sorted([*listings.values(), *foreign], key=lambda listing: listing.name)


def _may_hold_others(root: Path, ours: set[str]) -> bool:
    """Whether to load the readers of other tools' logs, which take a tenth of a search."""
    names = {entry.name for entry in _entries(root) if session_name(entry.name) == entry.name}
    return not ours or bool(names - ours - {REVISIONS})


def our_listing(name: str, path: Path, tier: str, size: int, updated: datetime | None, stamp: str) -> Listing:
    return Listing(name, path, tier, FolderLog.format, size, updated, stamp, segment_files=True)


def with_late_segments(stored: Listing, hot: Listing) -> Listing:
    return replace(stored, stamp=f"{stored.stamp}+{hot.stamp}", updated=hot.updated)


class ListedFolder(NamedTuple):
    listing: Listing
    sizes: dict[str, int]  # of its segments, by name


def list_folder(folder: Path) -> ListedFolder | None:
    """None unless it holds our own segments. Runs for every session on every search, so it seldom opens a file."""
    files = {file.name: file for file in _entries(folder) if file.name.endswith(".jsonl")}
    if not (_named_as_ours(files) or (files and _holds_segments(folder))):
        return None
    sizes, modified, changed = {}, [0.0], [0]
    for name, file in files.items():
        try:
            stat = file.stat()
        except OSError:  # a broken link, or moved just now
            continue
        sizes[name] = stat.st_size
        modified.append(stat.st_mtime)
        changed.append(stat.st_ctime_ns)
    size, updated = sum(sizes.values()), datetime.fromtimestamp(max(modified), UTC)
    stamp = f"{len(sizes)}:{size}:{max(changed)}"
    return ListedFolder(our_listing(folder.name, folder, "hot", size, updated, stamp), sizes)


def is_plainly_a_root(path: Path) -> bool:
    """Told from its first few entries, where `open_log` lists them all. False means only that it takes that to tell."""
    entries = _entries(path)
    if any(entry.name.endswith(".jsonl") for entry in entries):
        return False
    return any(list_folder(Path(entry)) for entry in entries[:_FILES_PROBED])


def unreadable_in(root: Path, listings: Iterable[Listing]) -> dict[str, str]:
    """By name, what may be a session and is missing from a root's `listings` because we may not read it."""
    listed = {listing.name for listing in listings}
    if not _may_hold_others(root, listed):
        return {}
    from hansard_tui.sources.listing import unreadable_below

    return {str(path.relative_to(root)): "permission denied" for path in unreadable_below(root, skipping=listed)}


def why_partly_read(session: Session) -> str | None:
    """For a session that has been read: names a file of it that could not be."""
    problems = session.log.problems(settled=False)
    return next((str(problem) for problem in problems if problem.text.startswith("cannot be read")), None)


def list_hot(root: Path) -> list[Listing]:
    """The folders that hold our own segments."""
    return [folder.listing for folder in _listed_folders(root)]


def _listed_folders(root: Path) -> list[ListedFolder]:
    return [*filter(None, (list_folder(root / entry.name) for entry in _entries(root) if entry.is_dir()))]


def _named_as_ours(files: Iterable[str]) -> bool:
    return any(name.startswith("w_") for name in files)


def _holds_segments(path: Path) -> bool:
    paths = segment_paths(path) if path.is_dir() else [path] if path.is_file() else []
    likeliest = sorted(paths, key=lambda segment: not segment.name.startswith("w_"))[:_FILES_PROBED]
    return any(map(first_record, likeliest))


def _entries(folder: Path | str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return [entry for entry in entries if not entry.name.startswith(".")]
    except OSError:  # not a folder, not ours to read, or moved just now
        return []


def store_url(path: Path | str) -> str | None:
    """The URL that was typed, if it was one. `Path` has by then dropped a slash or two."""
    scheme, found, rest = str(path).partition(":/")
    if not found or not re.fullmatch("[a-z][a-z0-9]+", scheme) or Path(f"{scheme}:").exists():
        return None
    return f"{scheme}://{'/' if scheme == 'file' else ''}{rest.lstrip('/')}"


def list_stored(root: Path) -> list[Listing]:
    """The warm and cold sessions of a root, without the network."""
    try:
        with os.scandir(root) as entries:
            found = [entry for entry in entries if entry.name.endswith((WARM_SUFFIX, COLD_SUFFIX))]
    except (FileNotFoundError, NotADirectoryError):
        return []
    listings: dict[str, Listing] = {}
    # Warm files come first, so that a stub beside one has the last word.
    for entry in sorted(found, key=lambda entry: entry.name.endswith(COLD_SUFFIX)):
        name = session_name(entry.name)
        if not name.startswith(".") and (listing := _listing(root, name, entry)):
            if warm := listings.get(name):
                listing.stamp += f"+{warm.stamp}"
            listings[name] = listing
    return sorted(listings.values(), key=lambda listing: listing.name)


def _listing(root: Path, name: str, entry: os.DirEntry[str]) -> Listing | None:
    try:
        if not entry.is_file():
            return None
        stat = entry.stat()
    except FileNotFoundError:  # moved just now
        return None
    # `tier` dates a warm file by its last event, which saves opening it here.
    modified = datetime.fromtimestamp(stat.st_mtime, UTC)
    stamp = f"{stat.st_ino}:{stat.st_size}:{stat.st_ctime_ns}"
    if entry.name.endswith(WARM_SUFFIX):
        return our_listing(name, root / name, "warm", stat.st_size, modified, stamp)
    try:
        copy = read_stub(root / entry.name)
    except (HansardError, OSError):  # listed all the same: opening it says what is wrong
        return our_listing(name, root / name, "cold", 0, None, stamp)
    return our_listing(name, root / name, "cold", copy.size, copy.last, copy.key)


def open_stored(path: Path) -> Log | None:
    """`ROOT/SID`, a warm file, a stub or `URL/SID`, with any late segments. None if it is not archived."""
    url, paths = store_url(path), SessionPaths.of(path)
    if url is None and paths.tier == "hot":
        return None
    # Tar, zstd and the stores' settings would add a fifth to the start-up of a command on a hot session.
    from hansard_tui.storage.archived import open_in_bucket, open_in_root

    return open_in_bucket(url) if url else open_in_root(paths)
