"""A SQLite file that is kept beside the sessions of a root."""

import os
import sqlite3
from contextlib import suppress
from pathlib import Path

from hansard_tui.record.files import create, make_folder


class Database:
    """Opened on first use, and closed to other users, as the log is. Any use may raise `sqlite3.Error` or `OSError`."""

    def __init__(self, path: Path, schema: str) -> None:
        self._path = path
        self._schema = schema
        self._connection: sqlite3.Connection | None = None

    @property
    def _db(self) -> sqlite3.Connection:
        if self._connection is None:
            with suppress(FileExistsError):
                os.close(create(self._path, make_folder(self._path.parent)))
            connection = sqlite3.connect(self._path, timeout=2, check_same_thread=False)
            connection.executescript(self._schema)
            self._connection = connection
        return self._connection

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            connection.close()
