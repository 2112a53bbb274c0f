"""Finds the sessions of other tools that a path names, or that lie below it."""

import os
import re
from collections import Counter
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from hansard_tui.errors import HansardError
from hansard_tui.log.base import Listing, Log
from hansard_tui.sources.base import LogFile, bare_name
from hansard_tui.sources.registry import SOURCES, identify, open_file
from hansard_tui.sources.unpack import ENDINGS

MAX_DEPTH = 4  # enough for `.codex`, which holds sessions/YYYY/MM/DD
MAX_FOLDERS = 50_000
# OpenClaw adds the reason and the time to the name of a session that it puts away.
_LOG_NAME = re.compile(r"\.(?:jsonl(?:\.(?:reset|deleted)\.[\w.-]+)?|json|ndjson|sqlite)(?:\.gz|\.zstd?)?\Z")
# Not sessions: notes about one, or copies of it.
_NEVER_LOG_NAME = re.compile(r"\.(?:hansard-cold\.json|meta\.json|(?:trajectory|checkpoint\.[\w-]+)\.jsonl)")
_NEVER_LOG_FOLDERS = {"lost+found", "node_modules", "objects", "revisions", "site-packages"}


def open_source(path: Path) -> Log | None:
    """The log in a file, or the conversation that `FILE/NAME` or `FOLDER/NAME` names.

    None for a Hansard segment or any other path. A file that is empty so far is waited for.
    Raises `HansardError`, naming the format, for a file that we do not read.
    """
    if path.exists():
        return open_file(path) if path.is_file() else None
    holder = path.parent
    files = _identified([holder] if holder.is_file() else next(_walk(holder), []))
    for source in SOURCES:
        paths = [file.path for file in files if file.source is source]
        log = source.open_named(path, paths) if paths else None
        if log:
            return log
    return None


def list_sources(path: Path, skipping: Container[str] = ()) -> list[Listing]:
    """The sessions below a folder, or in a file that holds several. Empty for a file that is one session.

    `skipping` names entries of the folder that are known to be our own sessions.
    """
    if path.is_file():
        return [listing for file in _identified([path]) if file.source for listing in file.source.sessions_in(path)]
    files = _identified(file for folder in _walk(path, skipping) for file in folder)
    found: list[Listing] = []
    for source in SOURCES:
        found += source.listings([file for file in files if file.source is source])
    names_used = Counter(listing.name for listing in found)
    for listing in found:
        if names_used[listing.name] > 1:
            listing.name = listing.path.relative_to(path).as_posix()
    return sorted(found, key=lambda listing: listing.name)


def unreadable_below(root: Path, skipping: Container[str] = (), depth: int = 0) -> Iterator[Path]:
    """The files and folders that a listing would look into, and may not."""
    if not root.is_dir() or depth > MAX_DEPTH:
        return
    with os.scandir(root) as scan:
        entries = [entry for entry in scan if not entry.name.startswith(".") and entry.name not in skipping]
    for entry in entries:
        if entry.is_dir(follow_symlinks=False) and entry.name not in _NEVER_LOG_FOLDERS:
            if os.access(entry, os.R_OK | os.X_OK):
                yield from unreadable_below(Path(entry), depth=depth + 1)
            else:
                yield Path(entry)
        elif _may_be_log(entry) and not os.access(entry, os.R_OK):
            yield Path(entry)


def _may_be_log(entry: os.DirEntry[str]) -> bool:
    return bool(_LOG_NAME.search(entry.name)) and not _NEVER_LOG_NAME.search(entry.name) and _is_file(entry)


def _identified(paths: Iterable[Path]) -> list[LogFile]:
    files = []
    for path in paths:
        with suppress(HansardError):  # opening it says what it is
            files.append(identify(path))
    return files


def _walk(root: Path, skipping: Container[str] = ()) -> Iterator[list[Path]]:
    """The files which may be logs, a folder at a time."""
    folders = [(str(root), 0)]
    for folder, depth in folders:
        try:
            with os.scandir(folder) as scan:
                entries = [entry for entry in scan if not entry.name.startswith(".")]
        except OSError:
            continue
        if depth == 0:
            entries = [entry for entry in entries if entry.name not in skipping]
        elif any(entry.name.startswith("w_") and entry.name.endswith(".jsonl") for entry in entries):
            continue  # a Hansard session
        names = {entry.name for entry in entries if _may_be_log(entry)}
        names -= {name + ending for name in names for ending in ENDINGS}  # compressed, and the original kept
        yield [Path(folder, name) for name in sorted(names)]
        if depth < MAX_DEPTH:
            below = (entry for entry in entries if entry.is_dir(follow_symlinks=False))
            # A folder named after a transcript holds its subagents.
            taken = _NEVER_LOG_FOLDERS | {bare_name(name) for name in names if ".jsonl" in name}
            wanted = (entry for entry in below if entry.name not in taken)
            folders += [(entry.path, depth + 1) for entry in wanted]
        if len(folders) > MAX_FOLDERS and depth:
            raise HansardError(f"{root} has over {MAX_FOLDERS:,} folders to search; name one nearer to the logs")


def _is_file(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_file()
    except OSError:  # a link that loops, or leads where we may not look
        return False
