"""Bodies, inputs, results and revisions: one zstd file each, named by the hash of what it holds.

A delta starts with a skippable frame that names its base, and is compressed with the base as its dictionary.
Every base has a spare copy, so that no object is lost with another: a whole one beside it, and a delta inside the
deltas that build on it.
"""

import os
import re
import stat
import struct
import zlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from hashlib import sha256
from io import FileIO
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple, TypeGuard

import zstandard
from msgspec import Struct

from hansard_tui.errors import ObjectError
from hansard_tui.log.base import OBJECTS, REVISIONS
from hansard_tui.log.events import REQUEST, RESPONSE, RESULT

MAX_OBJECT_BYTES = 256 * 1024 * 1024
MAX_CHAIN_FILES = 256
MAX_CHAIN_BYTES = 2 * MAX_OBJECT_BYTES

_ALGORITHM = "sha256:"
_REF = re.compile("sha256:[0-9a-f]{64}")
_OBJECT, _SPARE = ".zst", ".spare"
_DELTA_MARK = struct.pack("<II", 0x184D2A50, 32)
_DELTA_HEADER_BYTES = len(_DELTA_MARK) + 32
_MAX_FILE_BYTES = MAX_OBJECT_BYTES + MAX_OBJECT_BYTES // 128  # zstd grows what it cannot compress
_SPARE_MARK = struct.pack("<I", 0x184D2A51)
_SPARE_HEADER = struct.Struct("<4sII")  # the mark, the length of all that follows it, and a checksum
_CHECKSUM_BYTES = 4
_RECENT_BYTES = 32 * 1024 * 1024
_KEEP_EVERY = 16  # of the bodies passed on the way to another, so that reading backwards stays cheap
_MAX_REPAIRS = 8
_REF_FIELDS = {REQUEST: ("rev", "body"), RESPONSE: ("body",), RESULT: ("output_ref",)}


def ref_of(data: bytes) -> str:
    return _ALGORITHM + sha256(data).hexdigest()


def is_ref(value: object) -> TypeGuard[str]:
    return isinstance(value, str) and _REF.fullmatch(value) is not None


def _file_name(ref: str, suffix: str) -> str:
    """Nothing else turns a reference into a part of a path."""
    if not is_ref(ref):
        raise ObjectError(f"not an object reference: {str(ref)[:80]!r}")
    return ref.removeprefix(_ALGORITHM) + suffix


def object_name(ref: str) -> str:
    return _file_name(ref, _OBJECT)


def object_path(store: Path, ref: str) -> Path:
    return store / object_name(ref)


def spare_path(store: Path, ref: str) -> Path:
    return store / _file_name(ref, _SPARE)


def object_refs(record: Mapping[str, Any]) -> Iterator[str]:
    """Every reference that an event makes, well-formed or not. A revision's parts are in `revision_refs`."""
    kind = record.get("type")
    named = [record.get(field) for field in _REF_FIELDS.get(kind, ())] if isinstance(kind, str) else []
    if kind == REQUEST and isinstance(inputs := record.get("inputs"), dict):
        named.extend(inputs.values())
    return (ref for ref in named if isinstance(ref, str))


def _dictionary(base: bytes) -> zstandard.ZstdCompressionDict:
    return zstandard.ZstdCompressionDict(base, dict_type=zstandard.DICT_TYPE_RAWCONTENT)


def pack(data: bytes, base: tuple[str, bytes] | None = None) -> bytes:
    """The contents of the file for `data`: whole, or as a delta on a base's reference and bytes."""
    if base is None:
        return zstandard.compress(data, level=1)
    base_ref, base_data = base
    # The default window and match table lose sight of a large base.
    reach = (len(data) + len(base_data)).bit_length()
    table = max(len(data), len(base_data)).bit_length() - 3  # an entry serves 8 bytes; a larger table is slow to fill
    parameters = zstandard.ZstdCompressionParameters(
        strategy=zstandard.STRATEGY_FAST, min_match=7, window_log=max(reach, 10), hash_log=min(max(table, 10), 24)
    )
    frame = zstandard.ZstdCompressor(dict_data=_dictionary(base_data), compression_params=parameters).compress(data)
    return _DELTA_MARK + bytes.fromhex(base_ref.removeprefix(_ALGORITHM)) + frame


def with_spare(delta: bytes, base_file: bytes) -> bytes:
    """What `pack` gave for a delta, with what it gave for the base inside, in a second skippable frame."""
    header, frame = delta[:_DELTA_HEADER_BYTES], delta[_DELTA_HEADER_BYTES:]
    spare = _SPARE_HEADER.pack(_SPARE_MARK, _CHECKSUM_BYTES + len(base_file), zlib.crc32(header + base_file))
    return b"".join((header, spare, base_file, frame))


class Unpacked(Struct, frozen=True):
    """An object that matches its hash, with what it takes to store another as a delta on it."""

    ref: str
    data: bytes
    file: bytes  # as `pack` gave it, without a spare
    chain_files: int  # how many files lead to it, its own included
    chain_bytes: int  # their size once unpacked

    def followed_by(self, ref: str, data: bytes, file: bytes) -> "Unpacked":
        return Unpacked(ref, data, file, self.chain_files + 1, self.chain_bytes + len(data))


NO_BASE = Unpacked("", b"", b"", 0, 0)


class RecentObjects:
    """Keeps about `limit` bytes, in two generations. That needs no lock, so threads and forks may share it."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._young: dict[tuple[Path, str], Unpacked] = {}
        self._old: dict[tuple[Path, str], Unpacked] = {}
        self._young_bytes = 0

    def get(self, store: Path, ref: str) -> Unpacked | None:
        found = self._young.get((store, ref))
        if found is None and (found := self._old.pop((store, ref), None)):
            self.add(store, found)
        return found

    def add(self, store: Path, unpacked: Unpacked) -> None:
        self.discard(store, unpacked.ref)
        if self._young_bytes > self._limit // 2:
            self._old, self._young, self._young_bytes = self._young, {}, 0
        self._young[store, unpacked.ref] = unpacked
        self._young_bytes += _memory(unpacked)

    def discard(self, store: Path, ref: str) -> None:
        self._old.pop((store, ref), None)
        if dropped := self._young.pop((store, ref), None):
            self._young_bytes -= _memory(dropped)


def _memory(unpacked: Unpacked) -> int:
    return len(unpacked.data) + len(unpacked.file) + 512


class _Stored(NamedTuple):
    ref: str
    base: str | None
    header: bytes
    spare: bytes
    frame: bytes
    size: int  # once unpacked


def _parse(wanted: str, ref: str, file: bytes) -> _Stored:
    base, header, spare, frame = None, b"", b"", file
    if file.startswith(_DELTA_MARK):
        header, frame = file[:_DELTA_HEADER_BYTES], file[_DELTA_HEADER_BYTES:]
        base = _ALGORITHM + header[len(_DELTA_MARK) :].hex()
    if base and frame.startswith(_SPARE_MARK) and len(frame) > _SPARE_HEADER.size:
        _, length, checksum = _SPARE_HEADER.unpack_from(frame)
        end = _SPARE_HEADER.size + length - _CHECKSUM_BYTES
        spare, frame = frame[_SPARE_HEADER.size : end], frame[end:]
        if zlib.crc32(header + spare) != checksum:
            raise _fault(wanted, ref, "was altered")
    try:
        # A skippable frame reports a size of 0, yet has the library allocate whatever length it claims.
        size = zstandard.frame_content_size(frame) if frame.startswith(zstandard.FRAME_HEADER) else -1
    except zstandard.ZstdError:
        size = -1
    if not 0 <= size <= MAX_OBJECT_BYTES:
        raise _fault(wanted, ref, f"was altered: it is no zstd frame of at most {MAX_OBJECT_BYTES >> 20} MB")
    return _Stored(ref, base, header, spare, frame, size)


def _unpack(chain: list[_Stored], base: Unpacked) -> Iterator[Unpacked]:
    """Each in turn, not yet checked, up to the first that cannot be unpacked."""
    for stored in chain:
        try:
            decompressor = zstandard.ZstdDecompressor(_dictionary(base.data) if base.data else None)
            data = decompressor.decompress(stored.frame, allow_extra_data=False)
        except zstandard.ZstdError:
            return
        base = base.followed_by(stored.ref, data, stored.header + stored.frame)
        yield base


class ObjectReader:
    """Reads the objects of one session, and the revisions of its root. Neither folder is trusted."""

    def __init__(self, session_dir: Path, recent: RecentObjects | None = None) -> None:
        session_dir = Path(session_dir).resolve()
        self.store = session_dir / OBJECTS
        self._stores = (self.store, session_dir.parent / REVISIONS)
        # Serves only as bases, so that reading a conversation in order unpacks each body once.
        self._recent = recent or RecentObjects(_RECENT_BYTES)

    def get(self, ref: str) -> bytes:
        """The bytes that hash to `ref`. Raises `ObjectError`."""
        return self.unpacked(ref).data

    def unpacked(self, ref: str) -> Unpacked:
        altered: list[str] = []  # bases that are taken from their spare copies
        while True:
            chain, start = self._chain(ref, altered)
            # A request is often compared with the one before it, which is unpacked from its own base.
            kept = {ref, *(stored.ref for stored in chain[-3:-2])}
            for each in _unpack(chain, start):
                worth_keeping = each.ref in kept or each.chain_files % _KEEP_EVERY == 0
                if worth_keeping and ref_of(each.data) == each.ref:
                    self._recent.add(self.store, each)
                    if each.ref == ref:
                        return each
            culprit = _first_altered(chain, start)
            if culprit in (ref, *altered) or len(altered) == _MAX_REPAIRS:
                raise _fault(ref, culprit, "was altered")
            altered.append(culprit)

    def _chain(self, ref: str, altered: list[str]) -> tuple[list[_Stored], Unpacked]:
        """The files that lead to `ref`, oldest first, and what the first one builds on."""
        chain = [_parse(ref, ref, self._read(ref, ref))]
        work = chain[0].size
        while base := chain[-1].base:
            if known := self._recent.get(self.store, base):
                return chain[::-1], known
            stored = self._base(ref, base, chain[-1].spare, base in altered)
            chain.append(stored)
            work += max(stored.size, len(stored.spare) + len(stored.frame))
            if len(chain) > MAX_CHAIN_FILES or work > MAX_CHAIN_BYTES:
                raise _fault(ref, ref, "was altered: its chain of deltas loops or is too long")
        return chain[::-1], NO_BASE

    def _base(self, wanted: str, ref: str, spare: bytes, is_altered: bool) -> _Stored:
        try:
            if is_altered:
                raise _fault(wanted, ref, "was altered")
            return _parse(wanted, ref, self._read(wanted, ref))
        except ObjectError:
            with suppress(ObjectError):
                return _parse(wanted, ref, spare or self._read(wanted, ref, _SPARE))
            raise

    def _read(self, wanted: str, ref: str, suffix: str = _OBJECT) -> bytes:
        """Without `Path`, which would take longer than the reading."""
        name = _file_name(ref, suffix)
        for store in self._stores:
            path = f"{store}{os.sep}{name}"
            try:
                status = os.lstat(path)
                if store.is_symlink() or not stat.S_ISREG(status.st_mode) or status.st_size > _MAX_FILE_BYTES:
                    raise _fault(wanted, ref, "was altered: it is a link, a special file or too large")
                with FileIO(path) as file:
                    return file.readall()
            except (FileNotFoundError, NotADirectoryError):
                continue
            except OSError as error:
                raise _fault(wanted, ref, f"cannot be read: {error.strerror}") from None
        raise _fault(wanted, ref, "is missing")


def _first_altered(chain: list[_Stored], start: Unpacked) -> str:
    sound = takewhile(lambda each: ref_of(each.data) == each.ref, _unpack(chain[:-1], start))
    return chain[sum(1 for _ in sound)].ref


def _fault(wanted: str, culprit: str, what: str) -> ObjectError:
    through = "" if culprit == wanted else f" is stored as a delta on {culprit}, which"
    return ObjectError(f"object {wanted}{through} {what}")
