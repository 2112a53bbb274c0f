"""The index of one root or store: a SQLite file in the user's cache, which may be deleted at any time.

Rows are kept in compressed chunks, and a full-text table says which chunks hold a word or an id.
"""

import os
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path

import msgspec
import zstandard
from msgspec import Struct
from platformdirs import user_cache_path

from hansard_tui.errors import HansardError
from hansard_tui.search.chunks import Chunk, chunked
from hansard_tui.search.terms import Query
from hansard_tui.storage.rows import IndexRow
from hansard_tui.storage.settings import APP
from hansard_tui.storage.stub import ColdCopy

# Part of the file's name. Raise it when the tables change, or what is taken from a session does.
VERSION = 2
_WAIT_S = 60
_SCHEMA = """
PRAGMA secure_delete = ON;
CREATE TABLE IF NOT EXISTS sessions (
    id INTEGER PRIMARY KEY, name BLOB UNIQUE, stamp TEXT, sound INTEGER, checkpoint BLOB
);
CREATE TABLE IF NOT EXISTS chunks (
    id INTEGER PRIMARY KEY AUTOINCREMENT, session INTEGER, number INTEGER, first REAL, last REAL,
    links BLOB, offsets BLOB, rows BLOB
);
CREATE INDEX IF NOT EXISTS chunks_by_session ON chunks (session, number, first, last);
CREATE VIRTUAL TABLE IF NOT EXISTS tokens USING fts5 (
    text, tokenize = "ascii tokenchars '_'", detail = none, columnsize = 0
);
"""
_OF_SESSION = "FROM chunks WHERE session = (SELECT id FROM sessions WHERE name = ?)"


class Damaged(HansardError):
    """The index file cannot be trusted, and has been deleted."""


class Indexed(Struct):
    """A session's rows, made ready outside the transaction that stores them."""

    name: str
    stamp: str
    sound: bool
    chunks: list[Chunk]
    checkpoint: bytes | None = None  # how far it was read, if it can be brought up to date in place


class Entry(Struct):
    """What the index knows of a session as a whole."""

    stamp: str
    sound: bool  # whether all its lines could be read


class Candidate(Struct):
    """A session that may match."""

    name: str
    latest: float  # the latest time in its chunks
    chunks: list[int]  # those to look at


def index_path(place: Path | str) -> Path:
    """`place` is a root, or a store's URL."""
    identity = os.fsencode(place if isinstance(place, str) else place.resolve())
    return user_cache_path(APP) / "index" / f"{sha256(identity).hexdigest()[:32]}.v{VERSION}.sqlite"


@contextmanager
def open_index(place: Path | str, *, keep: bool = True) -> Iterator["SearchIndex"]:
    """Without `keep`, or with no cache to write to, it lasts only as long as it is open."""
    path, name = index_path(place), ""
    _delete_earlier_versions(path)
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


def _delete_earlier_versions(path: Path) -> None:
    """They hold customers' data, which nothing else would ever erase."""
    for version in range(1, VERSION):
        with suppress(OSError):
            path.with_name(path.name.replace(f".v{VERSION}.", f".v{version}.")).unlink()


def note_upload(root: Path, name: str, copy: ColdCopy, rows: list[IndexRow]) -> None:
    """This machine can then search a cold session even while its store is down."""
    with suppress(HansardError), open_index(root) as index:
        index.put([Indexed(name, copy.key, copy.sound, chunked(rows))])


def restamp(root: Path, before: Mapping[str, str], after: Mapping[str, str]) -> None:
    """Packing changes a session's stamp and not its events, so the next search need not read it again."""
    if after and index_path(root).exists():
        with suppress(HansardError), open_index(root) as index, index.writing():
            for name, stamp in after.items():
                index.restamp(name, before[name], stamp)


def forget(place: Path | str, names: Iterable[str]) -> None:
    """Erase sessions from an index, if there is one."""
    _delete_earlier_versions(index_path(place))
    if index_path(place).exists():
        with suppress(Damaged), open_index(place) as index:
            index.erase(names)


class SearchIndex:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection

    def sessions(self) -> dict[str, Entry]:
        found = self._db.execute("SELECT name, stamp, sound FROM sessions")
        return {os.fsdecode(name): Entry(stamp, bool(sound)) for name, stamp, sound in found}

    def put(self, sessions: Iterable[Indexed]) -> None:
        with self.writing():
            for session in sessions:
                self._delete(session.name)
                values = os.fsencode(session.name), session.stamp, session.sound, session.checkpoint
                added = self._db.execute("INSERT INTO sessions VALUES (NULL, ?, ?, ?, ?)", values)
                self._insert(added.lastrowid, session.chunks)

    def amend(self, name: str, stamp: str, checkpoint: bytes, chunks: list[Chunk]) -> None:
        """Add or replace some chunks. Call it within the `writing` in which the others were read."""
        (session,) = self._db.execute("SELECT id FROM sessions WHERE name = ?", (os.fsencode(name),)).fetchone()
        self._db.execute("UPDATE sessions SET stamp = ?, checkpoint = ? WHERE id = ?", (stamp, checkpoint, session))
        for chunk in chunks:
            self._delete_chunks("session = ? AND number = ?", session, chunk.number)
        self._insert(session, chunks)

    def restamp(self, name: str, old: str, new: str) -> None:
        self._db.execute("UPDATE sessions SET stamp = ? WHERE name = ? AND stamp = ?", (new, os.fsencode(name), old))

    def erase(self, names: Iterable[str]) -> None:
        """Leaves no trace in the file. The full-text table keeps deleted words until it is merged."""
        with self.writing():
            if sum(map(self._delete, names)):
                self._db.execute("INSERT INTO tokens (tokens) VALUES ('optimize')")

    def candidates(self, query: Query) -> list[Candidate]:
        """The newest first."""
        sql = """SELECT name, max(last), group_concat(number) FROM chunks JOIN sessions ON sessions.id = session
                 WHERE last >= :since AND first <= :until"""
        values: dict[str, object] = {"since": query.period.since.timestamp(), "until": query.period.until.timestamp()}
        if query.tokens:
            sql += " AND chunks.id IN (SELECT rowid FROM tokens WHERE tokens MATCH :tokens)"
            values["tokens"] = " AND ".join(map(_any_of, query.tokens))
        for number, group in enumerate(query.session_tokens):
            sql += f""" AND session IN (SELECT session FROM chunks
                        WHERE id IN (SELECT rowid FROM tokens WHERE tokens MATCH :group{number}))"""
            values[f"group{number}"] = _any_of(group)
        found = self._db.execute(f"{sql} GROUP BY session ORDER BY 2 DESC", values)
        return [Candidate(os.fsdecode(name), last, sorted(map(int, chunks.split(",")))) for name, last, chunks in found]

    def chunk(self, name: str, number: int) -> tuple[bytes, bytes]:
        """Its rows and their offsets."""
        sql = f"SELECT rows, offsets {_OF_SESSION} AND number = ?"
        rows, offsets = self._db.execute(sql, (os.fsencode(name), number)).fetchone()
        return rows, offsets

    def links(self, name: str) -> list[bytes]:
        found = self._db.execute(f"SELECT links {_OF_SESSION} ORDER BY number", (os.fsencode(name),))
        return [links for (links,) in found]

    def checkpoint(self, name: str) -> bytes | None:
        found = self._db.execute("SELECT checkpoint FROM sessions WHERE name = ?", (os.fsencode(name),)).fetchone()
        return found[0] if found else None

    @contextmanager
    def reading(self) -> Iterator[None]:
        """No other process changes the index meanwhile."""
        self._db.execute("BEGIN")
        with self._db:
            yield

    @contextmanager
    def writing(self) -> Iterator[None]:
        self._db.execute("BEGIN IMMEDIATE")
        with self._db:
            yield

    def _insert(self, session: int | None, chunks: list[Chunk]) -> None:
        for chunk in chunks:
            values = session, chunk.number, chunk.first, chunk.last, chunk.links, chunk.offsets, chunk.rows
            added = self._db.execute("INSERT INTO chunks VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", values)
            self._db.execute("INSERT INTO tokens (rowid, text) VALUES (?, ?)", (added.lastrowid, chunk.tokens))

    def _delete(self, name: str) -> bool:
        found = self._db.execute("SELECT id FROM sessions WHERE name = ?", (os.fsencode(name),)).fetchone()
        if found:
            self._delete_chunks("session = ?", *found)
            self._db.execute("DELETE FROM sessions WHERE id = ?", found)
        return found is not None

    def _delete_chunks(self, where: str, *values: int) -> None:
        self._db.execute(f"DELETE FROM tokens WHERE rowid IN (SELECT id FROM chunks WHERE {where})", values)
        self._db.execute(f"DELETE FROM chunks WHERE {where}", values)


def _any_of(tokens: list[str]) -> str:
    """Tokens hold only letters, digits and `_`, so quoting them is enough."""
    return "(" + " OR ".join(f'"{token}"' for token in tokens) + ")"
