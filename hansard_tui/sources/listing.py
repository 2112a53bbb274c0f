"""Finds the sessions of other tools below a folder."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from hansard_tui.errors import HansardError
from hansard_tui.log.base import Listing, Log
from hansard_tui.sources.detect import CLAUDE, EMPTY, HANSARD, OTLP, Head, identify

MAX_DEPTH = 4  # enough for `.codex`, which holds sessions/YYYY/MM/DD
MAX_FOLDERS = 50_000
_ENDINGS = (".jsonl", ".json", ".ndjson")
_NEVER_LOG_FILES = (".hansard-cold.json", ".meta.json")
_NEVER_LOG_FOLDERS = {"node_modules", "objects", "revisions", "site-packages"}


class ReadListing(Listing):
    """A session whose files had to be read to list it, and need not be read again."""

    as_listed: Callable[[], Log]


def list_folder(root: Path) -> list[Listing]:
    transcripts: list[tuple[Path, Head]] = []
    found: list[Listing] = []
    for folder, names in _walk(root):
        heads = list(_heads(folder, names))
        transcripts += [(path, head) for path, head in heads if head.format != OTLP]
        if traces := [path for path, head in heads if head.format == OTLP]:
            from hansard_tui.sources.otlp.listing import list_traces

            found += list_traces(traces)
    found += _list_transcripts(transcripts)
    names_used = Counter(listing.name for listing in found)
    for listing in found:
        if names_used[listing.name] > 1:
            listing.name = listing.path.relative_to(root).as_posix()
    return sorted(found, key=lambda listing: listing.name)


def trace_files(folder: Path) -> list[Path]:
    """Those directly in a folder."""
    _, names = next(_walk(folder), (folder, []))
    return [path for path, head in _heads(folder, names) if head.format == OTLP]


def measured(files: Iterable[Path]) -> tuple[int, datetime, str]:
    """The `size`, `updated` and `stamp` of a listing."""
    size = changed = 0
    for file in files:
        with suppress(OSError):
            stat = file.stat()
            size, changed = size + stat.st_size, max(changed, stat.st_mtime_ns)
    return size, datetime.fromtimestamp(changed / 1e9, UTC), f"{size}:{changed}"


def claude_subagents(folder: Path) -> list[Path]:
    """The subagents' files in the folder that is named after a Claude Code session."""
    with suppress(OSError, ValueError):
        if (folder / "subagents").is_dir():
            return sorted(filter(Path.is_file, (folder / "subagents").rglob("agent-*.jsonl")))
    return []


def _walk(root: Path) -> Iterator[tuple[Path, list[str]]]:
    """Each folder that has files which may be logs, and their names."""
    folders = [(str(root), 0)]
    for folder, depth in folders:
        try:
            with os.scandir(folder) as scan:
                entries = [entry for entry in scan if not entry.name.startswith(".")]
        except OSError:
            continue
        if depth and any(entry.name.startswith("w_") and entry.name.endswith(".jsonl") for entry in entries):
            continue  # a Hansard session
        names = {entry.name for entry in entries if entry.name.endswith(_ENDINGS) and _is_file(entry)}
        if names or not depth:
            yield Path(folder), sorted(name for name in names if not name.endswith(_NEVER_LOG_FILES))
        if depth < MAX_DEPTH:
            below = (entry for entry in entries if entry.is_dir(follow_symlinks=False))
            # A folder named after a transcript holds its subagents.
            wanted = (
                entry for entry in below if entry.name not in _NEVER_LOG_FOLDERS and f"{entry.name}.jsonl" not in names
            )
            folders += [(entry.path, depth + 1) for entry in wanted]
        if len(folders) > MAX_FOLDERS and depth:
            raise HansardError(f"{root} has over {MAX_FOLDERS:,} folders to search; name one nearer to the logs")


def _is_file(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_file()
    except OSError:  # a link that loops, or leads where we may not look
        return False


def _heads(folder: Path, names: list[str]) -> Iterator[tuple[Path, Head]]:
    for name in names:
        with suppress(HansardError):
            if (head := identify(path := folder / name)).format not in (HANSARD, EMPTY):
                yield path, head


def _list_transcripts(transcripts: list[tuple[Path, Head]]) -> Iterator[Listing]:
    by_sid = {head.sid: (path, head) for path, head in transcripts}
    files: dict[Path, list[Path]] = {}
    for path, head in transcripts:
        files.setdefault(_owner(path, head, by_sid), []).append(path)
    for path, head in transcripts:
        if path in files:
            below = claude_subagents(path.with_suffix("")) if head.format == CLAUDE else []
            yield Listing(head.sid, path, "hot", head.format, *measured(files[path] + below))


def _owner(path: Path, head: Head, by_sid: dict[str, tuple[Path, Head]]) -> Path:
    """The file whose session this one is read as part of: itself, unless it is a subagent's."""
    seen, own = {path}, path
    while head.parent in by_sid and path.stem.endswith(head.sid):
        path, head = by_sid[head.parent]
        if path in seen:
            return own
        seen.add(path)
    return path
