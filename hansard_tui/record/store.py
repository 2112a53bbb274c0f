"""Writes objects. Each appears under its name whole or not at all."""

# To build a `Path` takes longer than the system call that it is for.
# ruff: noqa: PTH105, PTH108, PTH110, PTH116

import os
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from hansard_tui.errors import ObjectError, WriterError
from hansard_tui.log.base import OBJECTS
from hansard_tui.log.objects import (
    MAX_OBJECT_BYTES,
    NO_BASE,
    ObjectReader,
    RecentObjects,
    Unpacked,
    object_name,
    pack,
    ref_of,
    spare_path,
    with_spare,
)
from hansard_tui.record.earlier import latest_requests
from hansard_tui.record.files import create, make_folder, write_all
from hansard_tui.record.stamps import new_id
from hansard_tui.record.syncing import Unsynced

_CHAIN_FILES = 250
_CHAIN_BYTES = 64 * 1024 * 1024
_CONVERSATIONS = 16
_SAMPLE_BYTES = 96
_SEARCHED = 4
_STEP_BYTES = 16
_EARLY_BYTES = 128

# For all sessions together, however many are open. What has been dropped is read from the disk again.
_bases = RecentObjects(64 * 1024 * 1024)


def _longest(differs: Callable[[int], bool], limit: int) -> int:
    """To the nearest step below. Unrelated bodies differ early, so that is tried first."""
    if limit > _EARLY_BYTES and differs(_EARLY_BYTES):
        limit = _EARLY_BYTES
    return _STEP_BYTES * bisect_left(range(_STEP_BYTES, limit + 1, _STEP_BYTES), True, key=differs)


def _shared_ends(old: bytes, new: bytes) -> tuple[int, int]:
    """About how many bytes at the start are the same, and how many more at the end."""
    view, limit = memoryview(old), min(len(old), len(new))
    start = _longest(lambda length: not new.startswith(view[:length]), limit)
    return start, _longest(lambda length: not new.endswith(view[-length:]), limit - start)


def _closest(bases: Iterable[Unpacked], data: bytes) -> tuple[Unpacked | None, bool]:
    """The best base for `data`, and whether `data` carries its conversation on."""
    compared = []
    for base in bases:
        start, end = _shared_ends(base.data, data)
        differing = len(base.data) - start - end
        if differing <= _SAMPLE_BYTES and len(base.data) > len(data) * 0.9:
            return base, True
        compared.append((base, start, differing))
    grown = [base for base, _, differing in compared if differing <= _SAMPLE_BYTES]
    if grown:
        return max(grown, key=lambda base: len(base.data)), True
    # A history that is trimmed at its start moves along, so look for a late piece of what differs.
    for base, start, differing in compared[:_SEARCHED]:
        late = start + differing * 3 // 4
        if differing > 4 * _SAMPLE_BYTES and data.find(base.data[late : late + _SAMPLE_BYTES], start) >= 0:
            return base, True
    best, most_saved = None, len(data) // 64
    for base, _, differing in compared:
        saved = len(base.data) - differing - len(base.file)  # a base needs a spare copy
        if saved > most_saved:
            best, most_saved = base, saved
    return best, False


def require_storable(data: bytes) -> None:
    if len(data) > MAX_OBJECT_BYTES:
        raise WriterError(f"an object is over the limit of {MAX_OBJECT_BYTES >> 20} MB")


class ObjectWriter:
    """Takes no lock: threads and processes that race to store the same bytes all succeed."""

    def __init__(self, folder: Path, unsynced: Unsynced) -> None:
        self._folder = folder
        self._unsynced = unsynced
        self._mode: int | None = None

    def put(self, data: bytes) -> str:
        ref = ref_of(data)
        path = self._path(ref)
        if not self._holds(path, data):
            self._place(path, pack(data))
        return ref

    def _path(self, ref: str) -> str:
        return f"{self._folder}{os.sep}{object_name(ref)}"

    def _holds(self, path: str, data: bytes) -> bool:
        require_storable(data)
        try:
            if os.stat(path).st_size:
                with suppress(PermissionError):
                    os.utime(path)  # tells a clean-up that runs right now that it is in use
                self._sync_soon(path)  # whoever wrote it may not have, yet
                return True
            os.unlink(path)  # what a power cut leaves
        except OSError:
            pass
        return False

    def _place(self, path: str | Path, packed: bytes) -> bool:
        """False if another writer got there first."""
        draft = f"{self._folder}{os.sep}.{new_id('draft')}"
        try:
            descriptor = self._create(draft)
            try:
                write_all(descriptor, packed)
            finally:
                os.close(descriptor)
            try:
                os.link(draft, path)
            except FileExistsError:
                return False
            except OSError:  # a file system without hard links
                os.replace(draft, path)
        except OSError as error:
            raise WriterError(f"cannot write an object in {self._folder}: {error.strerror}") from error
        finally:
            with suppress(OSError):
                os.unlink(draft)
            self._sync_soon(path)
        return True

    def _create(self, path: str) -> int:
        if self._mode:
            with suppress(FileNotFoundError):  # the folder was moved or deleted
                return create(path, self._mode)
        self._mode = make_folder(self._folder)
        self._unsynced.add(self._folder.parent)
        return create(path, self._mode)

    def _sync_soon(self, path: str | Path) -> None:
        self._unsynced.add(path)
        self._unsynced.add(self._folder)


class SessionObjects(ObjectWriter):
    """Also stores requests, each as a delta on the recent one that it most resembles, whoever wrote that."""

    def __init__(self, session_dir: Path, unsynced: Unsynced) -> None:
        super().__init__(session_dir / OBJECTS, unsynced)
        self._reader = ObjectReader(session_dir, _bases)
        self._latest: list[str] | None = None  # the last request of each conversation, newest first

    def put_request(self, data: bytes) -> str:
        ref = ref_of(data)
        path = self._path(ref)
        if self._holds(path, data):
            return ref
        if self._latest is None:
            self._latest = latest_requests(self._folder.parent, _CONVERSATIONS)
        closest, continued = _closest(self._usable(self._latest), data)
        if closest and self._can_follow(closest, data):
            stored = closest.followed_by(ref, data, pack(data, (closest.ref, closest.data)))
            file = self._with_base_protected(stored.file, closest)
        else:
            file = pack(data)
            stored = NO_BASE.followed_by(ref, data, file)
        if self._place(path, file):  # another writer's file may be packed differently
            _bases.add(self._reader.store, stored)
        others = self._latest
        if closest and continued:
            others = [other for other in others if other != closest.ref]
            _bases.discard(self._reader.store, closest.ref)
        self._latest = [ref, *others[: _CONVERSATIONS - 1]]
        return ref

    def _with_base_protected(self, delta: bytes, base: Unpacked) -> bytes:
        if base.chain_files > 1:
            return with_spare(delta, base.file)
        spare = spare_path(self._folder, base.ref)
        if not spare.exists():
            self._place(spare, base.file)
        return delta

    def _usable(self, refs: list[str]) -> Iterator[Unpacked]:
        for ref in refs:
            try:
                yield _bases.get(self._reader.store, ref) or self._reader.unpacked(ref)
            except ObjectError:
                continue

    def _can_follow(self, base: Unpacked, data: bytes) -> bool:
        has_room = base.chain_files < _CHAIN_FILES and base.chain_bytes + len(data) <= _CHAIN_BYTES
        return has_room and os.path.exists(self._path(base.ref))
