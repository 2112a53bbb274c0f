"""Writes objects. Each appears under its name whole or not at all."""

import os
from bisect import bisect_left
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from hansard_tui.errors import WriterError
from hansard_tui.log.objects import MAX_OBJECT_BYTES, object_path, pack, ref_of
from hansard_tui.record.files import create, make_folder, write_all
from hansard_tui.record.stamps import new_id

_CHAIN_FILES = 50
_CHAIN_BYTES = 64 * 1024 * 1024
_CONVERSATIONS = 16
_KEPT_BYTES = 32 * 1024 * 1024
_SAMPLE_BYTES = 96
_SEARCHED = 4
_STEP_BYTES = 16
_EARLY_BYTES = 128


class _Base(NamedTuple):
    """The latest body of one conversation."""

    ref: str
    data: bytes
    chain_files: int
    chain_bytes: int

    def has_room(self, data: bytes) -> bool:
        return self.chain_files < _CHAIN_FILES and self.chain_bytes + len(data) <= _CHAIN_BYTES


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


def _closest(bases: tuple[_Base, ...], data: bytes) -> tuple[_Base | None, bool]:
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
    shared, best = max(((len(base.data) - differing, base) for base, _, differing in compared), default=(0, None))
    return best if shared > len(data) // 64 else None, False


class ObjectWriter:
    """Takes no lock: threads and processes that race to store the same bytes all succeed."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._mode: int | None = None
        self.bases: tuple[_Base, ...] = ()

    def put(self, data: bytes) -> str:
        ref = ref_of(data)
        if not self._holds(ref, data):
            self._place(ref, pack(data))
        return ref

    def put_request(self, data: bytes) -> str:
        """Stores a body as a delta on the recent one that it most resembles."""
        ref = ref_of(data)
        if self._holds(ref, data):
            return ref
        closest, continued = _closest(self.bases, data)
        if closest and closest.has_room(data) and object_path(self._folder, closest.ref).exists():
            packed = pack(data, (closest.ref, closest.data))
            latest = _Base(ref, data, closest.chain_files + 1, closest.chain_bytes + len(data))
        else:
            packed, latest = pack(data), _Base(ref, data, 1, len(data))
        # Only a file that we placed is a base: of another writer's, we do not know how long its chain is.
        if self._place(ref, packed):
            others = [base for base in self.bases if not (continued and base is closest)]
            self.bases = (latest, *others[: min(_CONVERSATIONS - 1, _KEPT_BYTES // (len(data) + 1))])
        return ref

    def _holds(self, ref: str, data: bytes) -> bool:
        if len(data) > MAX_OBJECT_BYTES:
            raise WriterError(f"an object is over the limit of {MAX_OBJECT_BYTES >> 20} MB")
        path = object_path(self._folder, ref)
        try:
            if path.stat().st_size:
                with suppress(PermissionError):
                    os.utime(path)  # tells a clean-up that runs right now that it is in use
                return True
            path.unlink()  # what a power cut leaves
        except OSError:
            pass
        return False

    def _place(self, ref: str, packed: bytes) -> bool:
        """False if another writer got there first."""
        draft, path = self._folder / f".{new_id('draft')}", object_path(self._folder, ref)
        try:
            self._mode = self._mode or make_folder(self._folder)
            descriptor = create(draft, self._mode)
            try:
                write_all(descriptor, packed)
            finally:
                os.close(descriptor)
            try:
                os.link(draft, path)
            except FileExistsError:
                return False
            except OSError:  # a file system without hard links
                draft.replace(path)
        except OSError as error:
            self._mode = None
            raise WriterError(f"cannot write an object in {self._folder}: {error.strerror}") from error
        finally:
            with suppress(OSError):
                draft.unlink()
        return True
