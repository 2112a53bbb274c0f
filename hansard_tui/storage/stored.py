"""How the catalog sees warm and cold sessions. Every command imports this, so the work is elsewhere."""

import os
import re
from datetime import UTC, datetime
from pathlib import Path

from hansard_tui.errors import HansardError
from hansard_tui.log.base import Listing, Log
from hansard_tui.storage.layout import COLD_SUFFIX, WARM_SUFFIX, Parts, session_name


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
    modified, stamp = datetime.fromtimestamp(stat.st_mtime, UTC), f"{stat.st_ino}:{stat.st_size}:{stat.st_ctime_ns}"
    if entry.name.endswith(WARM_SUFFIX):
        return Listing(name, root / name, "warm", "hansard", stat.st_size, modified, stamp)
    from hansard_tui.storage.stub import read_stub

    try:
        copy = read_stub(root / entry.name)
    except (HansardError, OSError):  # listed all the same: opening it says what is wrong
        return Listing(name, root / name, "cold", "hansard", 0, None, stamp)
    return Listing(name, root / name, "cold", "hansard", copy.size, copy.last, copy.key)


def open_stored(path: Path) -> Log | None:
    """`ROOT/SID`, a warm file, a stub or `URL/SID`, with any late segments. None if it is not archived."""
    url, parts = store_url(path), Parts.of(path)
    if url is None and parts.tier == "hot":
        return None
    from hansard_tui.storage.opened import open_in_bucket, open_in_root

    return open_in_bucket(url) if url else open_in_root(parts)
