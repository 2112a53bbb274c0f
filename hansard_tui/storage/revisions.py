"""Which of a root's revision files its sessions need, and removing the rest."""

import mmap
import re
import shutil
import time
from contextlib import suppress
from pathlib import Path

from hansard_tui.errors import ObjectError
from hansard_tui.log.base import REVISIONS
from hansard_tui.log.objects import ObjectReader, is_ref, object_path
from hansard_tui.log.revision import revision_refs
from hansard_tui.log.segment import segment_paths
from hansard_tui.storage.pack import read_manifest
from hansard_tui.storage.survey import QUIET_S, Report, StoredSession
from hansard_tui.storage.workspace import Workspace

STRAY_S = 86400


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


class RevisionSweep:
    """Removes the revision files that no hot session needs. Archives carry their own, and prompts may quote customers.

    Make it before the survey. A recorder opens its segment, touches a revision, and only then names it in a line.
    """

    def __init__(self, root: Path) -> None:
        self._root = root
        self._started = time.time()
        self._freed: set[str] = set()

    def expect_to_lose(self, stored: StoredSession) -> None:
        """Call it before a session is moved or deleted."""
        self._freed.update(revision_files(stored.paths.hot))
        if stored.tier != "hot" and stored.paths.warm.exists():
            self._freed.update(entry.path for entry in read_manifest(stored.paths.warm).revisions)

    def run(self, report: Report, workspace: Workspace | None) -> int:
        """How many files went or, without a workspace, would go."""
        store = self._root / REVISIONS
        any_writer = any(step.stored.busy or step.stored.fault for step in report.steps)
        untouched_since = self._started - (QUIET_S if any_writer else 0)
        files = [path for path in store.glob("*.zst") if self._is_idle(path, untouched_since)]
        if not files or store.is_symlink():
            return 0
        gone = set() if workspace else {step.stored.paths.hot for step in report.due}
        folders = (folder for folder in set(self._root.iterdir()) - gone if folder.name != "lost+found")
        needed = {name for folder in folders for name in revision_files(folder)}
        unneeded = [path for path in files if path.name not in needed]
        if workspace is None:
            return len(unneeded)
        with workspace.scratch() as scratch:
            return sum(_remove(path, untouched_since, scratch) for path in unneeded)

    def _is_idle(self, path: Path, untouched_since: float) -> bool:
        status = path.lstat()
        # One that no session of this run had may be on its way in with a session, as by rsync.
        is_settled = path.name in self._freed or self._started - status.st_ctime >= STRAY_S
        return is_ref(f"sha256:{path.stem}") and is_settled and status.st_mtime < untouched_since


def _remove(path: Path, untouched_since: float, scratch: Path) -> bool:
    """Looks again once it is out of reach: from then on, a recorder that needs it writes it anew."""
    if path.lstat().st_mtime >= untouched_since:
        return False
    taken = Path(shutil.move(path, scratch))
    if taken.lstat().st_mtime >= untouched_since:
        shutil.move(taken, path)
        return False
    return True
