"""Judgements as bytes, for the index or another process, and what they hold good for."""

import pickle
import sys
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from hashlib import sha256
from io import BytesIO
from pathlib import Path
from typing import Any

import zstandard
from msgspec import Struct
from msgspec.structs import astuple, replace

from hansard_tui.log.base import OBJECTS, Listing
from hansard_tui.log.events import Event
from hansard_tui.search import chunks
from hansard_tui.search.judging import Case, Judgements, Source
from hansard_tui.version import __version__

_PACKAGE = Path(__file__).parents[1]


def basis_of(listing: Listing) -> str:
    """Changes with the session, and with the bodies that it has."""
    bodies = 0
    with suppress(OSError):
        bodies = (listing.path / OBJECTS).stat().st_ctime_ns
    return f"{listing.stamp} {bodies}"


@cache
def _code_stamp() -> bytes:
    """A version number is not enough: it stays the same from one commit to the next."""
    files = sorted((str(path), path.stat().st_ctime_ns) for path in _PACKAGE.rglob("*.py"))
    return sha256(repr((__version__, files)).encode()).digest()


class _Pickler(pickle.Pickler):
    """Pickle, because an answer's events are told apart by identity. They go without their logs."""

    def reducer_override(self, value: object) -> Any:
        if isinstance(value, Event):
            return type(value), astuple(replace(value, origin=None))
        return NotImplemented


class _Unpickler(pickle.Unpickler):
    """Makes only times and our own plain records, so a file can run nothing."""

    def find_class(self, module: str, name: str) -> Any:
        if module == "datetime" or module.startswith(f"{_PACKAGE.name}."):
            found = getattr(sys.modules.get(module), name, None)  # to import a module would run it
            if isinstance(found, type) and (issubclass(found, Struct) or found.__module__ == "datetime"):
                return found
        raise pickle.UnpicklingError(f"{module}.{name} is no part of a judgement")


def packed(judgements: Judgements) -> bytes:
    file = BytesIO()
    _Pickler(file).dump(judgements)
    return zstandard.ZstdCompressor(level=1, write_checksum=True).compress(file.getvalue())


def packed_by_chunk(judgements: Judgements) -> dict[int, bytes]:
    by_chunk: dict[int, Judgements] = defaultdict(dict)
    for position, judgement in judgements.items():
        by_chunk[position // chunks.CHUNK_ROWS][position] = judgement
    return {number: _code_stamp() + packed(some) for number, some in by_chunk.items()}


def unpacked(data: bytes) -> Judgements:
    judgements: Judgements = _Unpickler(BytesIO(zstandard.decompress(data))).load()
    return judgements


def recalled(stored: Iterable[bytes]) -> Judgements:
    """From what `packed_by_chunk` gave, if this very code gave it."""
    judgements: Judgements = {}
    for data in stored:
        if data.startswith(_code_stamp()):
            with suppress(pickle.UnpicklingError):
                judgements |= unpacked(data.removeprefix(_code_stamp()))
    return judgements


def judged_elsewhere(case: Case, source: Source) -> tuple[bytes, bool]:
    """What a worker does. It gives the case's judgements, and whether they last."""
    case.judge(source)
    return packed(case.judgements), case.is_lasting
