"""The index of one root or store: a SQLite file in the user's cache, which may be deleted at any time.

Rows are kept in compressed chunks, and a full-text table says which chunks hold a word or an id.
"""

import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path

import msgspec
import zstandard
from msgspec import Struct
from platformdirs import user_cache_path

from hansard_tui.archive.rows import IndexRow
from hansard_tui.archive.settings import APP
from hansard_tui.archive.terms import Query, tokens_of
from hansard_tui.errors import HansardError

# Part of the file's name. Raise it when the tables change, or what is taken from a session does.
VERSION = 1
CHUNK_ROWS = 1024
_WAIT_S = 60
_SCHEMA = """
PRAGMA secure_delete = ON;
CREATE TABLE IF NOT EXISTS sessions (id INTEGER PRIMARY KEY, name BLOB UNIQUE, stamp TEXT, sound INTEGER);
CREATE TABLE IF NOT EXISTS chunks (
    id INTEGER PRIMARY KEY AUTOINCREMENT, session INTEGER, first REAL, last REAL, rows BLOB
);
CREATE INDEX IF NOT EXISTS chunks_by_session ON chunks (session, id, first, last);
CREATE VIRTUAL TABLE IF NOT EXISTS tokens USING fts5 (
    text, tokenize = "ascii tokenchars '_'", detail = none, columnsize = 0
);
"""
_decode_rows = msgspec.msgpack.Decoder(list[IndexRow]).decode


class Damaged(HansardError):
    """The index file cannot be trusted, and has been deleted."""


class Indexed(Struct):
    """A session's rows, made ready outside the transaction that stores them."""

    name: str
    stamp: str
    sound: bool
    chunks: list[tuple[float, float, bytes, str]]


def prepare(name: str, stamp: str, sound: bool, rows: list[IndexRow]) -> Indexed:
    people = {row.user_id for row in rows if row.user_id is not None}
    compressor = zstandard.ZstdCompressor(level=1, write_checksum=True)
    chunks = []
    for start in range(0, len(rows), CHUNK_ROWS):
        some = rows[start : start + CHUNK_ROWS]
        times = [row.time for row in some]
        blob = compressor.compress(msgspec.msgpack.encode(some))
        chunks.append((min(times).timestamp(), max(times).timestamp(), blob, tokens_of(some, people)))
    return Indexed(name, stamp, sound, chunks)


def index_path(place: Path | str) -> Path:
    """`place` is a root, or a store's URL."""
    identity = os.fsencode(place if isinstance(place, str) else place.resolve())
    return user_cache_path(APP) / "index" / f"{sha256(identity).hexdigest()[:32]}.v{VERSION}.sqlite"


@contextmanager
def open_index(place: Path | str, *, keep: bool = True) -> Iterator["SearchIndex"]:
    """Without `keep`, or with no cache to write to, it lasts only as long as it is open."""
    path, name = index_path(place), ""
    with suppress(OSError):
        if keep:
            path.parent.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.parent.mkdir(mode=0o700, exist_ok=True)
            # Closing any descriptor of the file would drop the locks of a search in another thread.
            with suppress(FileExistsError):
                path.touch(mode=0o600, exist_ok=False)
            name = str(path) if os.access(path, os.W_OK) else ""
    connection = sqlite3.connect(name, timeout=_WAIT_S, isolation_level=None)
    try:
        connection.executescript(_SCHEMA)
        yield SearchIndex(connection)
    except (sqlite3.DatabaseError, zstandard.ZstdError, msgspec.DecodeError) as error:
        code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
        if code not in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR):
            raise HansardError(f"cannot use the index {path}: {error}") from None
        path.unlink(missing_ok=True)
        raise Damaged(f"the index {path} was damaged: {error}") from None
    finally:
        connection.close()


def forget(place: Path | str, names: Iterable[str]) -> None:
    """Erase sessions from an index, if there is one."""
    if index_path(place).exists():
        with suppress(Damaged), open_index(place) as index:
            index.erase(names)


class SearchIndex:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection

    def sessions(self) -> dict[str, tuple[str, bool]]:
        """By name, each session's stamp and whether all its lines could be read."""
        found = self._db.execute("SELECT name, stamp, sound FROM sessions")
        return {os.fsdecode(name): (stamp, bool(sound)) for name, stamp, sound in found}

    def put(self, sessions: Iterable[Indexed]) -> None:
        with self._writing():
            for session in sessions:
                self._delete(session.name)
                values = os.fsencode(session.name), session.stamp, session.sound
                number = self._db.execute("INSERT INTO sessions VALUES (NULL, ?, ?, ?)", values).lastrowid
                for *chunk, tokens in session.chunks:
                    row = self._db.execute("INSERT INTO chunks VALUES (NULL, ?, ?, ?, ?)", (number, *chunk)).lastrowid
                    self._db.execute("INSERT INTO tokens (rowid, text) VALUES (?, ?)", (row, tokens))

    def restamp(self, changes: Iterable[tuple[str, str, str]]) -> None:
        """Each is a name, the stamp that it has to have, and its new one."""
        with self._writing():
            values = [(new, os.fsencode(name), old) for name, old, new in changes]
            self._db.executemany("UPDATE sessions SET stamp = ? WHERE name = ? AND stamp = ?", values)

    def erase(self, names: Iterable[str]) -> None:
        """Leaves no trace in the file. The full-text table keeps deleted words until it is merged."""
        with self._writing():
            if sum(map(self._delete, names)):
                self._db.execute("INSERT INTO tokens (tokens) VALUES ('optimize')")

    def candidates(self, query: Query) -> list[tuple[str, float, list[int]]]:
        """The sessions that may match, newest first: each with its latest time and the chunks to look at."""
        sql = """SELECT name, max(last), group_concat(chunks.id) FROM chunks JOIN sessions ON sessions.id = session
                 WHERE last >= :since AND first <= :until"""
        if query.tokens:
            sql += " AND chunks.id IN (SELECT rowid FROM tokens WHERE tokens MATCH :tokens)"
        # Tokens hold only letters, digits and `_`, so quoting them is enough.
        tokens = " AND ".join("(" + " OR ".join(f'"{token}"' for token in group) + ")" for group in query.tokens)
        values = {"since": query.since.timestamp(), "until": query.until.timestamp(), "tokens": tokens}
        found = self._db.execute(f"{sql} GROUP BY session ORDER BY 2 DESC", values)
        return [(os.fsdecode(name), last, sorted(map(int, chunks.split(",")))) for name, last, chunks in found]

    def chunks(self, name: str) -> dict[int, bytes]:
        """A session's chunks, in order, for `unpacked`."""
        sql = "SELECT id, rows FROM chunks WHERE session = (SELECT id FROM sessions WHERE name = ?) ORDER BY id"
        return dict(self._db.execute(sql, (os.fsencode(name),)))

    def _delete(self, name: str) -> bool:
        found = self._db.execute("SELECT id FROM sessions WHERE name = ?", (os.fsencode(name),)).fetchone()
        if found:
            self._db.execute("DELETE FROM tokens WHERE rowid IN (SELECT id FROM chunks WHERE session = ?)", found)
            self._db.execute("DELETE FROM chunks WHERE session = ?", found)
            self._db.execute("DELETE FROM sessions WHERE id = ?", found)
        return found is not None

    @contextmanager
    def _writing(self) -> Iterator[None]:
        self._db.execute("BEGIN IMMEDIATE")
        with self._db:
            yield


def unpacked(chunk: bytes) -> list[IndexRow]:
    return _decode_rows(zstandard.decompress(chunk))
