"""The index of one root or store: a SQLite file in the user's cache, which may be deleted at any time.

Rows are kept in compressed chunks, and a full-text table says which chunks hold a word or an id.
"""

import os
import sqlite3
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from hashlib import sha256
from pathlib import Path

import msgspec
import zstandard
from msgspec import Struct
from platformdirs import user_cache_path

from hansard_tui.errors import HansardError
from hansard_tui.search.chunks import Chunk, chunked
from hansard_tui.search.terms import Query
from hansard_tui.storage.rows import SessionRows
from hansard_tui.storage.settings import APP
from hansard_tui.storage.stub import ColdCopy

# Part of the file's name. Raise it when the tables change, or what is taken from a session does.
VERSION = 5
_WAIT_S = 60
_BRIEF_WAIT_MS = 100
_SCHEMA = """
PRAGMA secure_delete = ON;
PRAGMA temp_store = MEMORY;
CREATE TABLE IF NOT EXISTS sessions (
    id INTEGER PRIMARY KEY, name BLOB UNIQUE, stamp TEXT, sound INTEGER, chain_broken INTEGER, checkpoint BLOB
);
CREATE TABLE IF NOT EXISTS chunks (
    id INTEGER PRIMARY KEY AUTOINCREMENT, session INTEGER, number INTEGER, first REAL, last REAL,
    links BLOB, offsets BLOB, rows BLOB
);
CREATE INDEX IF NOT EXISTS chunks_by_session ON chunks (session, number, first, last);
CREATE TABLE IF NOT EXISTS judgements (
    session INTEGER, number INTEGER, basis TEXT, packed BLOB, PRIMARY KEY (session, number)
);
CREATE VIRTUAL TABLE IF NOT EXISTS tokens USING fts5 (
    text, tokenize = "ascii tokenchars '_'", detail = none, columnsize = 0
);
"""
_FLAGS = {None: None, 0: False, 1: True}
_OF_SESSION = "WHERE session = (SELECT id FROM sessions WHERE name = ?)"


class Damaged(HansardError):
    """The index file cannot be trusted, and has been deleted."""


class Unwritable(HansardError):
    """The index file cannot be changed just now, as on a full disk."""


class Entry(Struct):
    """What the index knows of a session as a whole."""

    stamp: str
    sound: bool  # whether all its lines could be read
    chain_broken: bool | None


class Indexed(Struct):
    """A session's rows, made ready outside the transaction that stores them."""

    name: str
    entry: Entry
    chunks: list[Chunk]
    checkpoint: bytes | None = None  # how far it was read, if it can be brought up to date in place

    @classmethod
    def of(cls, name: str, stamp: str, whole: SessionRows, offsets: Sequence[int] = ()) -> "Indexed":
        return cls(name, Entry(stamp, whole.sound, whole.chain_broken), chunked(whole.rows, offsets))


class Judged(Struct):
    """What a search found out about a session's hits."""

    name: str
    stamp: str
    basis: str  # the state of the files that it rests on
    by_chunk: dict[int, bytes]


class Candidate(Struct):
    """A session that may match."""

    name: str
    latest: float  # the latest time in its chunks
    chunks: list[int]  # those to look at


def _index_folder() -> Path:
    return user_cache_path(APP) / "index"


def index_path(place: Path | str) -> Path:
    """`place` is a root, or a store's URL."""
    identity = os.fsencode(place if isinstance(place, str) else place.resolve())
    return _index_folder() / f"{sha256(identity).hexdigest()[:32]}.v{VERSION}.sqlite"


@contextmanager
def open_index(place: Path | str, *, keep: bool = True) -> Iterator["SearchIndex"]:
    """Without `keep`, or with no cache to write to, it starts from what is on disk and goes on in memory."""
    path = index_path(place)
    _delete_earlier_versions(path)
    with suppress(OSError):
        if keep:
            path.parent.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.parent.mkdir(mode=0o700, exist_ok=True)
            # Closing any descriptor of the file would drop the locks of a search in another thread.
            path.touch(mode=0o600, exist_ok=False)
    with _opened(path, in_memory=not (keep and os.access(path, os.W_OK))) as index:
        yield index


@contextmanager
def _opened(path: Path, *, in_memory: bool = False) -> Iterator["SearchIndex"]:
    try:
        connection = sqlite3.connect(":memory:" if in_memory else path, timeout=_WAIT_S, isolation_level=None)
        with closing(connection):
            if in_memory:
                _copy_into(connection, path)
            connection.executescript(_SCHEMA)
            yield SearchIndex(connection)
    except (sqlite3.DatabaseError, zstandard.ZstdError, msgspec.DecodeError) as error:
        code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
        if code not in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR):
            raise Unwritable(f"cannot use the index {path}: {error}") from None
        path.unlink(missing_ok=True)
        raise Damaged(f"the index {path} was damaged: {error}") from None


def _copy_into(memory: sqlite3.Connection, path: Path) -> None:
    with suppress(sqlite3.Error), closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as stored:
        stored.execute("BEGIN")
        stored.execute("SELECT count(*) FROM sessions")  # fails if it is locked, where a backup would wait for ever
        stored.backup(memory)


def _delete_earlier_versions(path: Path) -> None:
    """They hold customers' data, which nothing else would ever erase."""
    for version in range(1, VERSION):
        with suppress(OSError):
            path.with_name(path.name.replace(f".v{VERSION}.", f".v{version}.")).unlink()


def note_upload(root: Path, name: str, copy: ColdCopy, whole: SessionRows) -> None:
    """This machine can then search a cold session even while its store is down."""
    with suppress(HansardError), open_index(root) as index:
        index.put([Indexed.of(name, copy.key, whole)])


def restamp(root: Path, before: Mapping[str, str], after: Mapping[str, str]) -> None:
    """Packing changes a session's stamp and not its events, so the next search need not read it again."""
    if after and index_path(root).exists():
        with suppress(HansardError), open_index(root) as index, index.writing():
            for name, stamp in after.items():
                index.restamp(name, before[name], stamp)


def forget(root: Path, names: Collection[str]) -> None:
    """Erase sessions from a root's index."""
    _delete_earlier_versions(index_path(root))
    _erase(index_path(root), lambda name, _: name in names)


def forget_copies(keys: Collection[str]) -> None:
    """Erase cold sessions from every index of this user's: their store's, and those of roots with their stubs."""
    if not keys:
        return
    for path in _index_folder().glob("*.sqlite"):
        if path.name.endswith(f".v{VERSION}.sqlite"):
            _erase(path, lambda _, entry: entry.stamp.partition("+")[0] in keys)
        else:
            path.unlink(missing_ok=True)


def _erase(path: Path, is_gone: Callable[[str, Entry], bool]) -> None:
    if path.exists():
        try:
            with suppress(Damaged), _opened(path) as index:
                index.erase([name for name, entry in index.sessions().items() if is_gone(name, entry)])
        except Unwritable:  # as on a full disk, which is just when one prunes
            path.unlink()
            path.with_name(f"{path.name}-journal").unlink(missing_ok=True)


class SearchIndex:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection

    def sessions(self) -> dict[str, Entry]:
        found = self._db.execute("SELECT name, stamp, sound, chain_broken FROM sessions")
        return {os.fsdecode(name): Entry(stamp, bool(sound), _FLAGS[broken]) for name, stamp, sound, broken in found}

    def put(self, sessions: Iterable[Indexed]) -> None:
        with self.writing():
            for session in sessions:
                self._delete(session.name)
                values = os.fsencode(session.name), *msgspec.structs.astuple(session.entry), session.checkpoint
                added = self._db.execute("INSERT INTO sessions VALUES (NULL, ?, ?, ?, ?, ?)", values)
                self._insert(added.lastrowid, session.chunks)

    def amend(self, name: str, stamp: str, checkpoint: bytes, chunks: list[Chunk]) -> None:
        """Add or replace some chunks. Call it within the `writing` in which the others were read."""
        (session,) = self._db.execute("SELECT id FROM sessions WHERE name = ?", (os.fsencode(name),)).fetchone()
        self._db.execute("UPDATE sessions SET stamp = ?, checkpoint = ? WHERE id = ?", (stamp, checkpoint, session))
        self._db.execute("DELETE FROM judgements WHERE session = ?", (session,))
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
        sql = f"SELECT rows, offsets FROM chunks {_OF_SESSION} AND number = ?"
        rows, offsets = self._db.execute(sql, (os.fsencode(name), number)).fetchone()
        return rows, offsets

    def links(self, name: str) -> list[bytes]:
        found = self._db.execute(f"SELECT links FROM chunks {_OF_SESSION} ORDER BY number", (os.fsencode(name),))
        return [links for (links,) in found]

    def judgements(self, name: str, number: int, basis: str) -> bytes | None:
        sql = f"SELECT packed FROM judgements {_OF_SESSION} AND number = ? AND basis = ?"
        found = self._db.execute(sql, (os.fsencode(name), number, basis)).fetchone()
        return found[0] if found else None

    def remember(self, sessions: Iterable[Judged]) -> None:
        """Not those that have changed or gone meanwhile, and none if the index is busy or the disk is full."""
        sql = "INSERT OR REPLACE INTO judgements SELECT id, ?, ?, ? FROM sessions WHERE name = ? AND stamp = ?"
        values = [
            (number, session.basis, packed, os.fsencode(session.name), session.stamp)
            for session in sessions
            for number, packed in session.by_chunk.items()
        ]
        self._db.execute(f"PRAGMA busy_timeout = {_BRIEF_WAIT_MS}")
        with suppress(sqlite3.OperationalError), self.writing():
            self._db.executemany(sql, values)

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
            self._db.execute("DELETE FROM judgements WHERE session = ?", found)
            self._db.execute("DELETE FROM sessions WHERE id = ?", found)
        return found is not None

    def _delete_chunks(self, where: str, *values: int) -> None:
        self._db.execute(f"DELETE FROM tokens WHERE rowid IN (SELECT id FROM chunks WHERE {where})", values)
        self._db.execute(f"DELETE FROM chunks WHERE {where}", values)


def _any_of(tokens: list[str]) -> str:
    """Tokens hold only letters, digits and `_`, so quoting them is enough."""
    return "(" + " OR ".join(f'"{token}"' for token in tokens) + ")"
