"""Index rows as Parquet: the cold tier's index, which other engines read as it is."""

from collections import defaultdict
from datetime import UTC, datetime
from operator import attrgetter
from pathlib import Path

import msgspec
import pyarrow as pa  # type: ignore[import-untyped]
import pyarrow.parquet as pq  # type: ignore[import-untyped]

from hansard_tui.errors import HansardError
from hansard_tui.storage.bucket import Bucket
from hansard_tui.storage.rows import IndexRow, SessionRows
from hansard_tui.storage.stub import ColdCopy

VERSION = b"1"
MAX_TABLE_BYTES = 4 * 1024**3
_VERSION_KEY = b"hansard_tui_index"
_TIME = pa.timestamp("us", tz="UTC")
_TYPES = {
    "session_events": pa.int64(),
    "sound": pa.bool_(),
    "chain_broken": pa.bool_(),
    "position": pa.int64(),
    "ts": _TIME,
    "placed_at": _TIME,
    "causes": pa.list_(pa.string()),
    "findable": pa.bool_(),
    "entities": pa.list_(pa.string()),
}
_COLUMNS = ["session", "archive", "session_events", "sound", "chain_broken", *IndexRow.__struct_fields__]
SCHEMA = pa.schema([(name, _TYPES.get(name, pa.string())) for name in _COLUMNS], {_VERSION_KEY: VERSION})


def by_day(rows: list[IndexRow], last: datetime) -> dict[str, list[IndexRow]]:
    """By the UTC day of each event. One with no time at all goes with the session's last."""
    days = defaultdict(list)
    for row in rows:
        days[(row.ts or row.placed_at or last).astimezone(UTC).date().isoformat()].append(row)
    return days


def write_table(rows: list[IndexRow], session: str, whole: SessionRows, copy: ColdCopy, target: Path) -> None:
    """Raises for a file that `fetch_rows` would refuse."""
    of_session = session, copy.archive, len(whole.rows), copy.sound and whole.sound, whole.chain_broken
    shared = [[value] * len(rows) for value in of_session]
    columns = [*shared, *zip(*map(msgspec.structs.astuple, rows), strict=True)]
    try:
        pq.write_table(pa.table(columns, schema=SCHEMA), target, compression="zstd", write_page_checksum=True)
        _check(pq.read_metadata(target))
    except (pa.ArrowException, ValueError) as error:
        raise HansardError(f"its index file cannot be written: {error}") from None


def fetch_rows(copy: ColdCopy, bucket: Bucket) -> SessionRows:
    """Its archive is not touched."""
    rows: list[IndexRow] = []
    shared = {}  # what every row of the session repeats
    for name in map(copy.table, copy.days):
        try:
            table = _table(bucket.read(name))
            shared = {column: table[column][0].as_py() for column in ("session_events", "sound", "chain_broken")}
            columns = [table[field].to_pylist() for field in IndexRow.__struct_fields__]
            rows += msgspec.convert(list(zip(*columns, strict=True)), list[IndexRow])
        except (pa.ArrowException, OSError, ValueError, LookupError, OverflowError) as error:
            raise HansardError(f"{bucket.url}/{name} is not a readable index file: {error}") from None
    rows.sort(key=attrgetter("position"))
    has_gaps = any(row.position != place for place, row in enumerate(rows))
    if not rows or len(rows) != shared["session_events"] or has_gaps:
        raise HansardError(f"some of its index files are missing from {bucket.url}")
    return SessionRows(rows, bool(shared["sound"]), shared["chain_broken"])


def _table(data: bytes) -> pa.Table:
    file = pq.ParquetFile(pa.BufferReader(data), page_checksum_verification=True)
    _check(file.metadata)
    table = file.read(use_threads=False)
    if "chain_broken" not in table.column_names:  # it is optional
        table = table.append_column("chain_broken", pa.nulls(len(table), pa.bool_()))
    table = table.select(_COLUMNS).cast(SCHEMA)
    table.validate(full=True)
    return table


def _check(metadata: pq.FileMetaData) -> None:
    if (version := (metadata.metadata or {}).get(_VERSION_KEY, b"none")) != VERSION:
        raise ValueError(f"it has format version {version.decode()}, and this release reads version 1")
    if sum(metadata.row_group(n).total_byte_size for n in range(metadata.num_row_groups)) > MAX_TABLE_BYTES:
        raise ValueError(f"it holds over {MAX_TABLE_BYTES // 1024**3} GB")
