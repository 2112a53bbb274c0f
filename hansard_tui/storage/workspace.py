"""What `tier` and `prune` hold while they change a root: its lock, scratch folders, and notes of work to finish."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import mkdtemp

from hansard_tui.errors import HansardError
from hansard_tui.record.files import flush
from hansard_tui.storage.bucket import Buckets
from hansard_tui.storage.disk import publish
from hansard_tui.storage.layout import COLD_SUFFIX
from hansard_tui.storage.ownership import Ownership, ownership, write_stub
from hansard_tui.storage.stub import ColdCopy, read_stub

FOLDER = ".hansard-work"
_SCRATCH = "scratch"


class Workspace:
    def __init__(self, root: Path, buckets: Buckets) -> None:
        self.root, self.buckets = root, buckets
        self.folder = root / FOLDER

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """On the root's own disk, so that a file can be renamed into place."""
        self.folder.mkdir(mode=0o700, exist_ok=True)
        folder = Path(mkdtemp(prefix=_SCRATCH, dir=self.folder))
        try:
            yield folder
        finally:
            shutil.rmtree(folder)

    def doubt(self, copy: ColdCopy, scratch: Path) -> None:
        """Note a copy that is about to be written or replaced, so that a kill cannot leave it behind unowned."""
        write_stub(copy, self.root, scratch / "note")
        publish(scratch / "note", self._note(copy))
        flush(self.root)

    def settle(self, copy: ColdCopy, *, keep: bool) -> None:
        if not keep:
            self.buckets.discard(copy)
        self._note(copy).unlink()
        flush(self.folder)

    def recover(self) -> None:
        """Finish what a killed run left: a copy in doubt stays if a stub names it, and goes if none does."""
        for scratch in self.folder.glob(f"{_SCRATCH}*"):
            shutil.rmtree(scratch, ignore_errors=True)
        if doubted := [read_stub(note) for note in sorted(self.folder.glob("*.json"))]:
            owned = {read_stub(stub).key for stub in self.root.glob(f"*{COLD_SUFFIX}")}
            for copy in doubted:
                # A root that was copied in mid-run has the notes of an upload that the original went on to finish.
                is_ours = copy.owner is None or ownership(self._note(copy), self.root) is Ownership.OURS
                self.settle(copy, keep=copy.key in owned or not is_ours)

    def _note(self, copy: ColdCopy) -> Path:
        return self.folder / f"{copy.key}.json"


@contextmanager
def locked(root: Path, buckets: Buckets) -> Iterator[Workspace]:
    """The lock is on the root itself, and goes with the process."""
    try:
        import fcntl
    except ImportError:
        raise HansardError("tier and prune need file locks, which this system lacks") from None
    workspace = Workspace(root, buckets)
    if workspace.folder.is_symlink():
        raise HansardError(f"{workspace.folder} is a link; remove it")
    descriptor = os.open(root, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise HansardError(f"another tier or prune is at work on {root}") from None
        yield workspace
        with suppress(OSError):
            workspace.folder.rmdir()
    finally:
        os.close(descriptor)
