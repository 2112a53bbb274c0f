"""Walking a folder, probing a lock, and putting a file in place so that a crash cannot undo it."""

import os
from pathlib import Path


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


def is_locked(path: Path) -> bool | None:
    """None if this file system cannot say."""
    try:
        import fcntl  # not on Windows

        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except (ImportError, OSError):
        return None
    return False
