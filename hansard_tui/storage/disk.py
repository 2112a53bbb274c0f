"""Walking a folder, probing a lock, and putting a file in place so that a crash cannot undo it."""

import os
from pathlib import Path

from hansard_tui.record.files import create, flush, try_lock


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


def publish(draft: Path, target: Path) -> None:
    """Put a finished file in its place, whole or not at all."""
    flush(draft)
    draft.replace(target)
    flush(target.parent)


def write_private(path: Path, data: bytes) -> None:
    """Whole or not at all, never through a link, and closed to other users."""
    draft = path.with_name(f".draft-{os.urandom(8).hex()}")
    try:
        with os.fdopen(create(draft, 0o600), "wb") as file:
            file.write(data)
        flush(draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def is_locked(path: Path) -> bool | None:
    """None if this file system cannot say."""
    try:
        with path.open("rb") as file:
            is_free = try_lock(file.fileno(), shared=True)
    except OSError:
        return None
    return None if is_free is None else not is_free
