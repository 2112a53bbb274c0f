"""Which root may delete a cold archive: the one that made it, and never a copy of that root."""

import os
import socket
from contextlib import suppress
from enum import Enum, auto
from pathlib import Path

import msgspec

from hansard_tui.errors import HansardError
from hansard_tui.storage.rows import spellable
from hansard_tui.storage.stub import MAX_STUB_BYTES, TOO_LARGE, ColdCopy, Owner, read_stub


class Ownership(Enum):
    OURS = auto()
    THEIRS = auto()  # the root that made it is on this host, and still has its stub
    UNKNOWN = auto()


def root_name(root: Path) -> str:
    return spellable(f"{socket.gethostname()}:{root.resolve()}")


def write_stub(copy: ColdCopy, root: Path, draft: Path) -> None:
    """Signs it as this root's. Raises for one that could not be read back."""
    with draft.open("wb") as file:
        owner = Owner(root_name(root), os.fstat(file.fileno()).st_ino)
        document = msgspec.json.format(msgspec.json.encode(msgspec.structs.replace(copy, owner=owner))) + b"\n"
        if len(document) > MAX_STUB_BYTES:
            raise HansardError(f"its stub cannot be written: {TOO_LARGE}")
        file.write(document)


def ownership(stub: Path, root: Path) -> Ownership:
    """Whether a stub is the very one that `tier` wrote, so that its archive is this root's to delete."""
    copy = read_stub(stub)
    if copy.owner is None:
        return Ownership.UNKNOWN
    if copy.owner.root == root_name(root):
        return Ownership.OURS
    host, _, folder = copy.owner.root.partition(":")
    original = Path(folder, stub.relative_to(root))
    with suppress(HansardError, OSError):
        if host == socket.gethostname() and original.is_file() and read_stub(original).key == copy.key:
            # One folder may be mounted in two places.
            return Ownership.OURS if root.samefile(folder) else Ownership.THEIRS
    status = stub.stat()
    return Ownership.OURS if (status.st_ino, status.st_nlink) == (copy.owner.inode, 1) else Ownership.UNKNOWN
