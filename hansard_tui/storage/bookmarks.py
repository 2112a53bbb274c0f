"""Bookmarks and their notes. They live in the user's data folder, because viewing never writes to a log."""

import hashlib
from pathlib import Path

from platformdirs import user_data_path

from hansard_tui.errors import HansardError
from hansard_tui.log.decode import dumps, loads
from hansard_tui.storage.disk import write_private

FORMAT = 1


class Bookmarks:
    """Kept by session id, so that they follow a session through renames and tiers."""

    def __init__(self, sid: str) -> None:
        self._sid = sid
        name = hashlib.sha256(sid.encode(errors="surrogatepass")).hexdigest()
        self.path: Path = user_data_path("hansard-tui") / "bookmarks" / f"{name}.json"
        self.notes = self._read()  # by event id

    def set(self, event_id: str, note: str) -> None:
        self._write(self._read() | {event_id: note})

    def remove(self, event_id: str) -> None:
        self._write({key: note for key, note in self._read().items() if key != event_id})

    def _read(self) -> dict[str, str]:
        """Each change starts from the file, so that two open apps do not undo each other."""
        try:
            stored = loads(self.path.read_bytes())
            if stored["format"] != FORMAT:
                raise ValueError("a newer release wrote it")
            return {key: str(note) for key, note in stored["notes"].items()}
        except FileNotFoundError:
            return {}
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise HansardError(f"cannot read the bookmarks in {self.path}: {error}") from error

    def _write(self, notes: dict[str, str]) -> None:
        try:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            write_private(self.path, dumps({"format": FORMAT, "sid": self._sid, "notes": notes}))
        except OSError as error:
            raise HansardError(f"cannot save bookmarks to {self.path}: {error.strerror}") from error
        self.notes = notes
