"""What one rule has seen and reported at one path, and what is still to be delivered. It outlives a restart."""

import hashlib
import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_state_path

from hansard_tui.errors import HansardError
from hansard_tui.log.decode import dumps, loads
from hansard_tui.log.events import Record
from hansard_tui.watching.extent import Extent

FORMAT = 1
_SCHEMA = f"""
CREATE TABLE IF NOT EXISTS sessions (place BLOB PRIMARY KEY, history BLOB, stamp TEXT) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS reported (place BLOB, event BLOB, PRIMARY KEY (place, event)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS outbox (number INTEGER PRIMARY KEY, receiver TEXT, alert BLOB);
CREATE INDEX IF NOT EXISTS outbox_by_receiver ON outbox (receiver, number);
CREATE TABLE IF NOT EXISTS begun (at TEXT);
PRAGMA user_version = {FORMAT};
"""


class Letter(NamedTuple):
    """An alert that one receiver has yet to take."""

    journal: "Journal"
    number: int
    alert: Record


def journal_path(watched: Path, rule: str, folder: Path | None = None) -> Path:
    name = hashlib.sha256(os.fsencode(watched.resolve()) + b"\0" + _blob(rule)).hexdigest()[:32]
    return (folder or user_state_path("hansard-tui") / "watch") / f"{name}.db"


def _blob(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


class Journal:
    """Changes last from the next `save`, all of them or none.

    Without a path it lasts for one run, and what outgrows SQLite's cache goes to a private file with no name.
    """

    def __init__(self, path: Path | None = None) -> None:
        if path:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.touch(mode=0o600)
        self._path = path
        self._db = sqlite3.connect(path or "", timeout=1)
        try:
            with self._explained():
                self._prepare()
        except HansardError:
            self._db.close()
            raise

    def _prepare(self) -> None:
        self._db.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT")
        version = self._db.execute("PRAGMA user_version").fetchone()[0]
        if version > FORMAT:
            raise HansardError(f"{self._path} was written by a newer release")
        self._db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON")
        self._db.executescript(_SCHEMA)
        self.is_first_start = self._run("SELECT 1 FROM begun").fetchone() is None

    def close(self) -> None:
        self._db.close()

    def save(self) -> None:
        with self._explained():
            self._db.commit()

    # Sessions, each known by its path

    def set_history(self, place: str, history: Extent, stamp: str | None) -> None:
        row = _blob(place), history.packed(), stamp
        self._run("INSERT OR REPLACE INTO sessions VALUES (?, ?, ?)", *row)

    def begin(self) -> None:
        """From now on, whatever has no history here is news."""
        if self.is_first_start:
            self._run("INSERT INTO begun VALUES (datetime())")
            self.is_first_start = False

    def history(self, place: str) -> Extent | None:
        row = self._run("SELECT history FROM sessions WHERE place = ?", _blob(place)).fetchone()
        return Extent.unpacked(row[0]) if row and row[0] else None

    def forget_history(self, place: str) -> None:
        self._run("UPDATE sessions SET history = NULL WHERE place = ?", _blob(place))

    def is_checked(self, place: str, stamp: str) -> bool:
        return bool(self._run("SELECT 1 FROM sessions WHERE place = ? AND stamp = ?", _blob(place), stamp).fetchone())

    def set_checked(self, place: str, stamp: str) -> None:
        sql = "INSERT INTO sessions VALUES (?1, NULL, ?2) ON CONFLICT DO UPDATE SET stamp = ?2"
        self._run(sql, _blob(place), stamp)

    # Alerts

    def is_reported(self, place: str, key: str) -> bool:
        sql = "SELECT 1 FROM reported WHERE place = ? AND event = ?"
        return bool(self._run(sql, _blob(place), _blob(key)).fetchone())

    def set_reported(self, place: str, key: str) -> None:
        self._run("INSERT INTO reported VALUES (?, ?)", _blob(place), _blob(key))

    def post(self, alert: Record, receivers: Sequence[str]) -> None:
        for receiver in receivers:
            self._run("INSERT INTO outbox VALUES (NULL, ?, ?)", receiver, dumps(alert))

    def letters(self, receiver: str, most: int) -> list[Letter]:
        rows = self._run("SELECT number, alert FROM outbox WHERE receiver = ? ORDER BY number LIMIT ?", receiver, most)
        return [Letter(self, number, loads(alert)) for number, alert in rows]

    def waiting(self) -> dict[str, int]:
        """By receiver."""
        return dict(self._run("SELECT receiver, count(*) FROM outbox GROUP BY receiver"))

    def set_delivered(self, number: int) -> None:
        self._run("DELETE FROM outbox WHERE number = ?", number)

    def _run(self, sql: str, *values: object) -> sqlite3.Cursor:
        with self._explained():
            return self._db.execute(sql, values)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                advice = "stop it, or give this one a --state folder of its own"
                raise HansardError(f"another watch has the same rule on the same path; {advice}") from None
            raise HansardError(f"cannot keep track of alerts in {self._path or 'a temporary file'}: {error}") from None
