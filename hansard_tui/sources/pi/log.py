"""A pi session in a file of its own, or as rows of OpenClaw's database."""

import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, suppress
from datetime import UTC, datetime
from glob import escape
from pathlib import Path, PureWindowsPath
from typing import Any
from urllib.parse import quote, unquote

import zstandard

from hansard_tui.log.base import Listing
from hansard_tui.log.decode import MAX_LINE_BYTES, json_in
from hansard_tui.log.events import Record
from hansard_tui.sources.base import LogFile, measured
from hansard_tui.sources.pi.reader import PiReader, forked_from
from hansard_tui.sources.transcript import TranscriptLog, fork_stamp
from hansard_tui.sources.unpack import CopiedTail, plain_path, tail_of
from hansard_tui.wire.content import mapping, string


class PiLog(TranscriptLog):
    format = "pi"
    title = "pi sessions"

    @classmethod
    def recognise(cls, record: Record, path: Path) -> LogFile | None:
        kind, sid = record.get("type"), string(record.get("id"))
        if kind == "session" and sid and record.keys() & {"cwd", "version", "timestamp"}:
            parent = forked_from(record)
            return LogFile(path, cls, sid, forked_from=parent and PureWindowsPath(parent).name)
        if kind == "message" and "timestamp" in record and "role" in mapping(record.get("message")):
            return LogFile(path, cls, plain_path(path).stem)
        return None

    def start(self) -> PiReader:
        here = self.path.absolute().parent
        return PiReader(tail_of(self.path), self, lambda parent: _is_near(PureWindowsPath(parent), here))


def _is_near(parent: PureWindowsPath, here: Path) -> bool:
    """The path is of the machine that wrote the log, so only its end is of use. An archived file has a longer name."""
    with suppress(OSError, ValueError):
        folders = (here, here.parent / parent.parent.name)
        return parent.suffix == ".jsonl" and any(any(folder.glob(escape(parent.name) + "*")) for folder in folders)
    return False


class OpenClawLog(TranscriptLog):
    """The database holds many sessions, each opened as `FILE/ID`."""

    format = "openclaw"
    title = "OpenClaw's sessions"

    @classmethod
    def opens(cls, path: Path, start: bytes) -> bool:
        if not start.startswith(b"SQLite format 3"):
            return False
        try:
            list(_query(path, "SELECT session_id, seq, event_json FROM transcript_events LIMIT 0"))
        except OSError:
            return False
        return True

    @classmethod
    def listings(cls, files: list[LogFile]) -> list[Listing]:
        return [listing for file in files for listing in cls.sessions_in(file.path)]

    @classmethod
    def sessions_in(cls, path: Path) -> list[Listing]:
        found = []
        with suppress(OSError):
            columns = f"session_id, count(*), max(created_at), total(length(event_json)), {_checksum(path)}"
            sessions = list(_query(path, f"SELECT {columns} FROM transcript_events GROUP BY session_id"))
            parents = _parents(path)
            for sid, count, created, size, checksum in sessions:
                updated = None
                name = quote(str(sid), safe="@:+=", errors="replace").replace("..", "%2E%2E")
                with suppress(TypeError, ValueError, OverflowError, OSError):
                    updated = datetime.fromtimestamp(created / 1000, UTC)
                stamp = fork_stamp(f"{count}:{checksum}", parents.get(sid) in parents)
                found.append(Listing(name, path / name, "hot", cls.format, int(size), updated, stamp))
        return found

    @classmethod
    def open_named(cls, path: Path, files: list[Path]) -> "OpenClawLog | None":
        sid = unquote(path.name)
        return cls(path, sid) if files == [path.parent] and _has_session(path.parent, sid) else None

    def start(self) -> PiReader:
        database = self.path if self.path.is_file() else self.path.parent
        return PiReader(RowsTail(database, self.sid), self, lambda parent: _has_session(database, parent))


class RowsTail(CopiedTail):
    """One session's rows, as lines."""

    def __init__(self, path: Path, sid: str) -> None:
        super().__init__(path)
        self._sid = sid
        self.parts = [path, _journal(path)]
        self._last = -1  # the `seq` of the last row that was copied
        self._copied: tuple[Any, ...] = ()
        self._rewrites = 0

    def _measure(self) -> tuple[object, int]:
        size, updated, _ = measured(self.parts)  # not its stamp, which SQLite can change merely by reading
        inode, stamp = self.path.stat().st_ino, (size, hash(updated))
        if stamp != self.stamp:
            if self._copied and self._copied != self._summary():
                self.copy.truncate(0)
                self._last, self._rewrites = -1, self._rewrites + 1
            sql = "SELECT * FROM transcript_events WHERE session_id = ? AND seq > ? ORDER BY seq"
            for row in _query(self.path, sql, self._sid, self._last):
                if not self.append(_line_of(dict(row))):
                    break
                self._last = row["seq"]
            self.stamp, self._copied = stamp, self._summary()
        return (inode, self._rewrites), self.copy.seek(0, 2)

    def _summary(self) -> tuple[Any, ...]:
        sql = f"SELECT count(*), {_checksum(self.path)} FROM transcript_events WHERE session_id = ? AND seq <= ?"
        return tuple(*_query(self.path, sql, self._sid, self._last))


def _checksum(database: Path) -> str:
    """SQL for a number that changes with any edit to the rows. Not every database has compressed ones."""
    columns = {column["name"] for column in _query(database, "PRAGMA table_info(transcript_events)")}
    content = "event_json, event_zstd" if "event_zstd" in columns else "event_json"
    return f"sum(crc32(CAST(coalesce({content}, '') AS BLOB)))"


def _parents(database: Path) -> dict[str, str | None]:
    """For every session, the one that it was forked from."""
    headers = _query(database, "SELECT *, min(seq) FROM transcript_events GROUP BY session_id")
    return {row["session_id"]: forked_from(mapping(json_in(_line_of(dict(row))))) for row in headers}


def _line_of(row: Record) -> bytes:
    """A row that cannot be unpacked gives a line that is reported as damaged."""
    text, packed = row["event_json"], row.get("event_zstd")
    data = text.encode(errors="surrogateescape") if isinstance(text, str) else b"?"
    if text is None and isinstance(packed, bytes):
        with suppress(zstandard.ZstdError):
            data = zstandard.ZstdDecompressor().stream_reader(packed).read(MAX_LINE_BYTES)
    return data.replace(b"\n", b" ") + b"\n"


def _has_session(database: Path, sid: str) -> bool:
    with suppress(OSError, ValueError):
        return any(_query(database, "SELECT 1 FROM transcript_events WHERE session_id = ? LIMIT 1", sid))
    return False


def _journal(database: Path) -> Path:
    return database.with_name(database.name + "-wal")


def _query(database: Path, sql: str, *values: object) -> Iterator[sqlite3.Row]:
    """Raises OSError. A database that nobody has open is read as immutable, or SQLite would make files beside it."""
    mode = "mode=ro" if _journal(database).exists() else "immutable=1"
    try:
        with closing(sqlite3.connect(f"{database.absolute().as_uri()}?{mode}", uri=True)) as connection:
            connection.row_factory = sqlite3.Row
            connection.text_factory = lambda data: data.decode(errors="surrogateescape")
            connection.create_function("crc32", 1, zlib.crc32)
            yield from connection.execute(sql, values)
    except (sqlite3.Error, UnicodeDecodeError) as error:  # the second, if the error quotes a damaged schema
        raise OSError(0, str(error)) from None
