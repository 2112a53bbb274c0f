"""Writes objects. Each appears under its name whole or not at all."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from hansard_tui.log.objects import MAX_OBJECT_BYTES, object_path, pack, ref_of
from hansard_tui.record.errors import WriterError
from hansard_tui.record.files import create, make_folder, write_all
from hansard_tui.record.ids import new_id

_CHAIN_FILES = 50
_CHAIN_BYTES = 64 * 1024 * 1024
_CONVERSATIONS = 16
_SAMPLE_BYTES = 48
_SAMPLES = 8


class _Base(NamedTuple):
    """The latest body of one conversation."""

    ref: str
    data: bytes
    chain_files: int
    chain_bytes: int

    def shares(self, data: bytes) -> int:
        """How many of a few samples of this body recur in `data`."""
        step = max(len(self.data) // _SAMPLES, _SAMPLE_BYTES)
        starts = range(step // 2, len(self.data), step)
        # A history that only grew holds each sample where it was, which saves the search.
        return sum(
            data.startswith(sample := self.data[start : start + _SAMPLE_BYTES], start) or sample in data
            for start in starts[:_SAMPLES]
        )


class ObjectWriter:
    """Takes no lock: threads and processes that race to store the same bytes all succeed."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._mode: int | None = None
        self._bases: tuple[_Base, ...] = ()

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
        closest, continued = self._closest(data)
        if closest and closest.chain_files < _CHAIN_FILES and closest.chain_bytes + len(data) <= _CHAIN_BYTES:
            packed = pack(data, (closest.ref, closest.data))
            latest = _Base(ref, data, closest.chain_files + 1, closest.chain_bytes + len(data))
        else:
            packed, latest = pack(data), _Base(ref, data, 1, len(data))
        # Only a file that we placed is a base: of another writer's, we do not know how long its chain is.
        if self._place(ref, packed):
            others = [base for base in self._bases if not (continued and base is closest)]
            self._bases = (latest, *others[: _CONVERSATIONS - 1])
        return ref

    def forget(self) -> None:
        self._bases = ()

    def _closest(self, data: bytes) -> tuple[_Base | None, bool]:
        """The best base, and whether `data` carries on from it."""
        best, best_share = None, 0
        for base in self._bases:
            shared = base.shares(data)
            if shared == _SAMPLES:
                return base, True
            if shared * len(base.data) > best_share:
                best, best_share = base, shared * len(base.data)
        return best, False

    def _holds(self, ref: str, data: bytes) -> bool:
        if len(data) > MAX_OBJECT_BYTES:
            raise WriterError(f"an object is over the limit of {MAX_OBJECT_BYTES >> 20} MB")
        path = object_path(self._folder, ref)
        try:
            if path.stat().st_size:
                with suppress(OSError):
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
