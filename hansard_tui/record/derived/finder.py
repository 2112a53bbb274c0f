"""Finds a request's session from the marks that earlier calls left. They are kept on disk, as hashes."""

import sqlite3
import time
from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct
from msgspec.structs import astuple

from hansard_tui.record.database import Database
from hansard_tui.record.derived.clues import Clue, mark

FILE_NAME = ".conversations-1.db"
KEPT_S = 30 * 24 * 3600

_COMPARED = 2000  # of the calls that left one mark, as all do that answer "hi" with "Hello!"
_CLOCK_SLACK_S = 1.0
_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = OFF;
CREATE TABLE IF NOT EXISTS calls (
    id INTEGER PRIMARY KEY AUTOINCREMENT, sid TEXT, caller INTEGER, prompt INTEGER, started REAL, ended REAL,
    failed INTEGER, reply INTEGER, tokens INTEGER, unnamed TEXT, traced INTEGER, recorded REAL, followed INTEGER
);
CREATE INDEX IF NOT EXISTS untraced ON calls (started) WHERE NOT traced;
CREATE TABLE IF NOT EXISTS marks (mark INTEGER, call INTEGER, PRIMARY KEY (mark, call)) WITHOUT ROWID;
"""
_MARKED = f"SELECT call FROM marks WHERE mark = :mark ORDER BY call DESC LIMIT {_COMPARED}"
_CANDIDATES = f"""
SELECT id, sid, NOT followed AND caller IS :caller AS is_next FROM calls
WHERE id IN ({_MARKED}) AND ended >= :since AND NOT (:once AND followed)
ORDER BY is_next DESC, prompt IS :prompt DESC, id DESC
"""
_IN_OTHERS = f"SELECT 1 FROM calls WHERE id IN ({_MARKED}) AND sid != :sid LIMIT 1"
_TWINS = """
SELECT id, sid, unnamed FROM calls
WHERE NOT traced AND started BETWEEN :started - :slack AND :ended + :slack AND ended <= :ended + :slack
    AND failed = :failed AND coalesce(reply = :reply, tokens = :tokens, 1)
ORDER BY abs(started - :started) + abs(ended - :ended) LIMIT 2
"""


class PastCall(Struct):
    """Whatever identifies a person or holds words is a `mark` here."""

    sid: str
    caller: int | None
    prompt: int | None
    started: float
    ended: float
    failed: bool
    reply: int | None
    tokens: int | None
    unnamed: str | None  # the id of the message that it brought, if nobody was named as its author
    traced: bool  # a trace has reported it


class Twin(Struct):
    """A call that was recorded on the wire, and that a trace now reports as well."""

    sid: str
    unnamed: str | None  # None too if another call could be the twin


class Finder(Database):
    """Several processes may share one root."""

    def __init__(self, root: Path) -> None:
        super().__init__(root / FILE_NAME, _SCHEMA)

    def start_over_if_damaged(self, error: Exception) -> None:
        """As it may be after a power cut. Conversations that were under way then go on in new sessions."""
        if getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            self.close()
            for path in self._path.parent.glob(f"{FILE_NAME}*"):
                path.unlink(missing_ok=True)

    def find(self, clues: Iterable[Clue], caller: int | None, prompt: int | None, now: float) -> str | None:
        """The first clue that leads anywhere decides. If it leads to several sessions alike, it finds none."""
        for clue in clues:
            since = now - (clue.within_s or KEPT_S)
            asked = {"mark": clue.mark, "once": clue.once, "since": since, "caller": caller, "prompt": prompt}
            cursor = self._db.execute(_CANDIDATES, asked)
            best = cursor.fetchone()
            if best is None:
                continue
            call, sid, is_next = best
            is_sure = is_next or all(other == sid for _, other, _ in cursor)
            cursor.close()
            if clue.alone and self._db.execute(_IN_OTHERS, {"mark": clue.mark, "sid": sid}).fetchall():
                continue
            if not is_sure:
                return None
            if clue.follows:
                with self._db:
                    self._db.execute("UPDATE calls SET followed = 1 WHERE id = ?", (call,))
            return str(sid)
        return None

    def remember(self, call: PastCall, marks: Iterable[int]) -> int | None:
        """Gives what `latest` now would."""
        with self._db:
            row = *astuple(call), time.time()
            number = self._db.execute(f"INSERT INTO calls VALUES (NULL{', ?' * len(row)}, 0)", row).lastrowid
            rows = [(each, number) for each in {*marks, mark("session", call.sid)}]
            self._db.executemany("INSERT INTO marks VALUES (?, ?)", rows)
        return number

    def latest(self, sid: str) -> int | None:
        """A number that changes with each call of a session, whichever process recorded it."""
        rows = self._db.execute("SELECT max(call) FROM marks WHERE mark = ?", (mark("session", sid),)).fetchall()
        number: int | None = rows[0][0]
        return number

    def session_with(self, left: int) -> str | None:
        rows = self._db.execute(f"SELECT sid FROM calls WHERE id IN ({_MARKED}) LIMIT 1", {"mark": left}).fetchall()
        return rows[0][0] if rows else None

    def take_twin(self, reported: PastCall, marks: Iterable[int]) -> Twin | None:
        """Each call is the twin of at most one span. It gets `marks` too."""
        asked = {name: getattr(reported, name) for name in ("started", "ended", "failed", "reply", "tokens")}
        found = self._db.execute(_TWINS, asked | {"slack": _CLOCK_SLACK_S}).fetchall()
        if not found:
            return None
        number, sid, unnamed = found[0]
        with self._db:
            self._db.execute("UPDATE calls SET traced = 1 WHERE id = ?", (number,))
            self._db.executemany("INSERT OR IGNORE INTO marks VALUES (?, ?)", [(each, number) for each in marks])
        return Twin(sid, unnamed if len(found) == 1 else None)

    def forget_old(self) -> None:
        with self._db:
            if self._db.execute("DELETE FROM calls WHERE recorded < ?", (time.time() - KEPT_S,)).rowcount:
                self._db.execute("DELETE FROM marks WHERE call NOT IN (SELECT id FROM calls)")
