"""A run of a session's rows, as the index stores it."""

from array import array
from collections.abc import Iterable, Sequence
from zlib import crc32

import msgspec
import zstandard
from msgspec import Struct

from hansard_tui.log.events import JOIN, MESSAGE
from hansard_tui.search.terms import tokens_of
from hansard_tui.storage.rows import IndexRow

CHUNK_ROWS = 1024
JOINS = "<>joins"  # the link of a chunk in which somebody joins
_decode_rows = msgspec.msgpack.Decoder(list[IndexRow]).decode


class Chunk(Struct):
    number: int  # its place in the session
    first: float  # the earliest and latest times in it
    last: float
    rows: bytes
    tokens: str
    links: bytes = b""  # `hashes` of its rows' links, if its session has other chunks
    offsets: bytes = b""  # where each row's line starts, if its session can be brought up to date in place


def chunked(rows: Sequence[IndexRow], offsets: Sequence[int] = ()) -> list[Chunk]:
    """`rows` begin at the start of a chunk."""
    compressor = zstandard.ZstdCompressor(level=1, write_checksum=True)
    chunks = []
    for start in range(0, len(rows), CHUNK_ROWS):
        some = rows[start : start + CHUNK_ROWS]
        times = [row.time for row in some]
        span = min(times).timestamp(), max(times).timestamp()
        packed = compressor.compress(msgspec.msgpack.encode(some))
        chunk = Chunk(some[0].position // CHUNK_ROWS, *span, packed, tokens_of(some))
        chunks.append(chunk)
        if offsets or len(rows) > CHUNK_ROWS:
            chunk.links = array("I", hashes(names_of(some) | citing(causes_of(some)) | _people_of(some))).tobytes()
            chunk.offsets = array("q", offsets[start : start + CHUNK_ROWS]).tobytes()
    return chunks


def unpacked(rows: bytes) -> list[IndexRow]:
    return _decode_rows(zstandard.decompress(rows))


def place_of(row: IndexRow) -> tuple[int, int]:
    """The number of a row's chunk, and its place in it."""
    return divmod(row.position, CHUNK_ROWS)


def names_of(rows: Sequence[IndexRow]) -> set[str]:
    """The ids that tie events together: their own, their turns' and their targets'."""
    return {name for row in rows for name in (row.id, row.turn_id, row.target) if name is not None}


def causes_of(rows: Sequence[IndexRow]) -> set[str]:
    return {cause for row in rows if row.causes for cause in row.causes}


def citing(ids: Iterable[str]) -> set[str]:
    """A link of its own kind, since two events that cite one message have no bearing on each other."""
    return {f"@{id_}" for id_ in ids}


def spoken_by(user_id: str) -> str:
    """The link of a person's messages."""
    return f"<{user_id}>"


def _people_of(rows: Sequence[IndexRow]) -> set[str]:
    links = {spoken_by(row.user_id or "") for row in rows if row.type == MESSAGE}
    if any(row.type == JOIN for row in rows):
        links.add(JOINS)
    return links


def links_of(row: IndexRow) -> Iterable[str | None]:
    speaker = spoken_by(row.user_id or "") if row.type == MESSAGE else None
    return row.id, row.turn_id, row.target, speaker, *(citing(row.causes) if row.causes else ())


def hashes(links: set[str]) -> set[int]:
    return set(map(crc32, map(str.encode, links)))
