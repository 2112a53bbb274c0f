"""Bodies, inputs, results and revisions: one zstd file each, named by the hash of what it holds.

A delta starts with a skippable frame that names its base, and is compressed with the base as its dictionary.
"""

import os
import re
import stat
import struct
from collections.abc import Iterator, Mapping
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple, TypeGuard

import zstandard

from hansard_tui.errors import ObjectError
from hansard_tui.log.events import REQUEST, RESPONSE, RESULT

OBJECTS = "objects"  # in a session
REVISIONS = "revisions"  # in a root

MAX_OBJECT_BYTES = 256 * 1024 * 1024
MAX_CHAIN_FILES = 64
MAX_CHAIN_BYTES = 2 * MAX_OBJECT_BYTES

_ALGORITHM = "sha256:"
_DELTA_MARK = struct.pack("<II", 0x184D2A50, 32)
_DELTA_HEADER_BYTES = len(_DELTA_MARK) + 32
_MAX_FILE_BYTES = MAX_OBJECT_BYTES + MAX_OBJECT_BYTES // 128  # zstd grows what it cannot compress
_RECENT_BYTES = 32 * 1024 * 1024
_REF_FIELDS = {REQUEST: ("rev", "body"), RESPONSE: ("body",), RESULT: ("output_ref",)}


def ref_of(data: bytes) -> str:
    return _ALGORITHM + sha256(data).hexdigest()


def is_ref(value: object) -> TypeGuard[str]:
    return isinstance(value, str) and re.fullmatch("sha256:[0-9a-f]{64}", value) is not None


def object_path(store: Path, ref: str) -> Path:
    """The file that holds `ref`. Nothing else turns a reference into a path."""
    if not is_ref(ref):
        raise ObjectError(f"not an object reference: {str(ref)[:80]!r}")
    return store / f"{ref.removeprefix(_ALGORITHM)}.zst"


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
    parameters = zstandard.ZstdCompressionParameters(
        strategy=zstandard.STRATEGY_FAST, min_match=6, window_log=max(reach, 10), hash_log=min(max(reach - 3, 10), 24)
    )
    frame = zstandard.ZstdCompressor(dict_data=_dictionary(base_data), compression_params=parameters).compress(data)
    return _DELTA_MARK + bytes.fromhex(base_ref.removeprefix(_ALGORITHM)) + frame


class _Stored(NamedTuple):
    ref: str
    base: str | None
    frame: bytes
    size: int  # once unpacked


def _unpack(stored: _Stored, base: bytes) -> bytes | None:
    try:
        decompressor = zstandard.ZstdDecompressor(_dictionary(base) if base else None)
        return decompressor.decompress(stored.frame, allow_extra_data=False)
    except zstandard.ZstdError:
        return None


class ObjectReader:
    """Reads the objects of one session, and the revisions of its root. Neither folder is trusted."""

    def __init__(self, session_dir: Path) -> None:
        session_dir = Path(session_dir).resolve()
        self._stores = (session_dir / OBJECTS, session_dir.parent / REVISIONS)
        # Serves only as bases, so that reading a conversation in order unpacks each body once.
        self._recent: dict[str, bytes] = {}
        self._recent_bytes = 0

    def get(self, ref: str) -> bytes:
        """The bytes that hash to `ref`. Raises `ObjectError`."""
        chain, start = self._chain(ref)
        data: bytes | None = start
        for stored in chain:
            data = None if data is None else _unpack(stored, data)
        if data is None or ref_of(data) != ref:
            raise _fault(ref, _first_altered(chain, start), "was altered")
        if self._recent_bytes > _RECENT_BYTES:
            self._recent, self._recent_bytes = {}, 0
        self._recent[ref] = data
        self._recent_bytes += len(data)
        return data

    def _chain(self, ref: str) -> tuple[list[_Stored], bytes]:
        """The files that lead to `ref`, oldest first, and the bytes that the first one builds on."""
        recent = self._recent
        chain = [self._load(ref, ref)]
        while (base := chain[-1].base) and base not in recent:
            chain.append(self._load(ref, base))
            work = sum(max(stored.size, len(stored.frame)) for stored in chain)
            if len(chain) > MAX_CHAIN_FILES or work > MAX_CHAIN_BYTES:
                raise _fault(ref, ref, "was altered: its chain of deltas loops or is too long")
        return chain[::-1], recent[base] if base else b""

    def _load(self, wanted: str, ref: str) -> _Stored:
        frame, base = self._read(wanted, ref), None
        if frame.startswith(_DELTA_MARK):
            base = _ALGORITHM + frame[len(_DELTA_MARK) : _DELTA_HEADER_BYTES].hex()
            frame = frame[_DELTA_HEADER_BYTES:]
        try:
            # A skippable frame reports a size of 0, yet has the library allocate whatever length it claims.
            size = zstandard.frame_content_size(frame) if frame.startswith(zstandard.FRAME_HEADER) else -1
        except zstandard.ZstdError:
            size = -1
        if not 0 <= size <= MAX_OBJECT_BYTES:
            raise _fault(wanted, ref, f"was altered: it is no zstd frame of at most {MAX_OBJECT_BYTES >> 20} MB")
        return _Stored(ref, base, frame, size)

    def _read(self, wanted: str, ref: str) -> bytes:
        for store in self._stores:
            path = object_path(store, ref)
            try:
                status = os.lstat(path)
                if store.is_symlink() or not stat.S_ISREG(status.st_mode) or status.st_size > _MAX_FILE_BYTES:
                    raise _fault(wanted, ref, "was altered: it is a link, a special file or too large")
                return path.read_bytes()
            except (FileNotFoundError, NotADirectoryError):
                continue
            except OSError as error:
                raise _fault(wanted, ref, f"cannot be read: {error.strerror}") from None
        raise _fault(wanted, ref, "is missing")


def _first_altered(chain: list[_Stored], data: bytes) -> str:
    for stored in chain:
        unpacked = _unpack(stored, data)
        if unpacked is None or ref_of(unpacked) != stored.ref:
            break
        data = unpacked
    return stored.ref


def _fault(wanted: str, culprit: str, what: str) -> ObjectError:
    through = "" if culprit == wanted else f" is stored as a delta on {culprit}, which"
    return ObjectError(f"object {wanted}{through} {what}")
