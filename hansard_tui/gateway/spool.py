"""Keeps spans on disk from before they are acknowledged until their trace has become part of a session."""

import time
from collections.abc import Iterator
from pathlib import Path

from hansard_tui.gateway.otlp import Piece
from hansard_tui.record.database import Database

FILE_NAME = ".spans-1.db"
SETTLE_S = 6  # after the outermost span; its log records come from another exporter, which may wait 5 seconds
GIVE_UP_S = 300  # without it
MAX_BYTES = 1024**3

_RETRY_S = 60
_SCHEMA = """
PRAGMA auto_vacuum = FULL;
PRAGMA synchronous = EXTRA;
PRAGMA secure_delete = ON;
CREATE TABLE IF NOT EXISTS traces (trace TEXT PRIMARY KEY, due REAL, has_ended INTEGER);
CREATE INDEX IF NOT EXISTS by_due ON traces (due);
CREATE TABLE IF NOT EXISTS pieces (id INTEGER PRIMARY KEY AUTOINCREMENT, trace TEXT, line BLOB);
CREATE INDEX IF NOT EXISTS by_trace ON pieces (trace);
"""
_SIZE = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
_POSTPONE = """
INSERT INTO traces VALUES (:trace, iif(:is_last, :soon, :late), :is_last)
ON CONFLICT DO UPDATE SET has_ended = has_ended OR :is_last,
    due = iif(trace = '', due, iif(has_ended OR :is_last, :soon, :late))
"""


class Spool(Database):
    """For one thread. Gateways may share a root."""

    def __init__(self, root: Path) -> None:
        super().__init__(root / FILE_NAME, _SCHEMA)

    def add(self, pieces: list[Piece]) -> None:
        """On return they are on the disk itself. If they do not all fit, none is kept."""
        times = {"soon": time.time() + SETTLE_S, "late": time.time() + GIVE_UP_S}
        with self._db:
            for piece in pieces:
                self._db.execute("INSERT INTO pieces VALUES (NULL, ?, ?)", (piece.trace, piece.line))
                self._db.execute(_POSTPONE, times | {"trace": piece.trace, "is_last": piece.is_last})
                if self._db.execute(_SIZE).fetchone()[0] > MAX_BYTES:
                    raise OSError(f"waiting spans may take at most {MAX_BYTES >> 20} MB; try again")

    def take(self, due_by: float, most: int) -> list[str]:
        """Traces to convert, oldest first. Unless they are then removed, they fall due again."""
        if not self._connection and not self._path.exists():
            return []
        with self._db:
            self._db.execute("BEGIN IMMEDIATE")
            rows = self._db.execute(
                "SELECT trace FROM traces WHERE due <= ? ORDER BY due, rowid LIMIT ?", (due_by, most)
            )
            traces = [trace for [trace] in rows]
            again = max(due_by, time.time()) + _RETRY_S
            self._db.executemany("UPDATE traces SET due = ? WHERE trace = ?", [(again, trace) for trace in traces])
        return traces

    def lines(self, trace: str) -> Iterator[tuple[int, bytes]]:
        yield from self._db.execute("SELECT id, line FROM pieces WHERE trace = ? ORDER BY id", (trace,))

    def remove(self, last_pieces: dict[str, int]) -> None:
        """Each trace up to the piece given: more may have come since."""
        with self._db:
            for trace, last in last_pieces.items():
                self._db.execute("DELETE FROM pieces WHERE trace = ? AND id <= ?", (trace, last))
                if not self._db.execute("SELECT 1 FROM pieces WHERE trace = ? LIMIT 1", (trace,)).fetchall():
                    self._db.execute("DELETE FROM traces WHERE trace = ?", (trace,))
