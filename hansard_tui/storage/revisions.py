"""Which of a root's revision files its sessions need."""

import mmap
import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from hansard_tui.errors import ObjectError
from hansard_tui.log.objects import REVISIONS, ObjectReader, is_ref, object_path
from hansard_tui.log.revision import revision_refs
from hansard_tui.log.segment import segment_paths


def revision_files(folder: Path) -> dict[str, Path]:
    """The files in the root that a session folder needs. Found in its bytes, so that damaged lines count too."""
    revs: set[bytes] = set()
    for path in segment_paths(folder):
        if path.stat().st_size:
            with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                revs.update(re.findall(rb'"(?:rev|value)"\s*:\s*"(sha256:[0-9a-f]{64})"', data))
    refs, get = {rev.decode() for rev in revs}, ObjectReader(folder).get
    for rev in list(refs):
        with suppress(ObjectError):
            refs.update(revision_refs(rev, get))
    paths = (object_path(folder.parent / REVISIONS, ref) for ref in refs)
    return {path.name: path for path in paths if path.is_file() and not path.is_symlink()}


def unused_revisions(root: Path, gone: set[Path], idle_for: timedelta) -> list[Path]:
    """Archives carry their own, so only hot sessions count. A recorder touches a revision before it names it."""
    now = datetime.now(UTC).timestamp()

    def idle(path: Path) -> bool:
        return now - path.lstat().st_mtime >= idle_for.total_seconds()

    store = root / REVISIONS
    files = [path for path in store.glob("*.zst") if is_ref(f"sha256:{path.stem}") and idle(path)]
    if not files or store.is_symlink():
        return []
    needed = {name for folder in set(root.iterdir()) - gone for name in revision_files(folder)}
    return [path for path in files if path.name not in needed and idle(path)]
