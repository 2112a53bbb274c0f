"""Results on disk, away from the logs: a journal while a run lasts, and one file in call order when it ends."""

import fcntl
import json
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Any

import msgspec
import platformdirs

from hansard_tui.errors import HansardError
from hansard_tui.log.decode import dumps, loads
from hansard_tui.log.objects import REVISIONS
from hansard_tui.rerun.results import ERROR, Result
from hansard_tui.secrets.redaction import DEFAULT_REDACTOR
from hansard_tui.wire.content import Json

FORMAT = 1
# The model behind a name can change, so an old answer says little about today's.
RESUMABLE_S = 24 * 3600
_QUOTING = ("edits", "changes", "recorded", "variants", "errors")


def root_around(path: Path) -> Path | None:
    """The root that holds a session or one of its segments. Any root with model calls has a store of revisions."""
    levels = 2 if path.is_file() else 1
    parents = path.resolve().parents[:levels]
    return next((parent for parent in parents if (parent / REVISIONS).is_dir()), None)


def results_folder(evidence: Path, named: Path | None = None) -> Path:
    """Refuses a folder inside the session or root that `evidence` names."""
    folder = (named or platformdirs.user_data_path("hansard-tui") / "reruns").resolve()
    # A root may be the home folder itself, which is no reason to refuse the data folder.
    protected = (named and root_around(evidence)) or evidence.resolve()
    if folder.is_relative_to(protected):
        raise HansardError(f"results are kept apart from the logs in {protected}: name another folder with --results")
    return folder


def _open_private(path: Path, mode: str) -> IO[bytes]:
    return open(path, mode, opener=lambda name, flags: os.open(name, flags | os.O_NOFOLLOW, 0o600))


def _encode(value: Any) -> bytes:
    return dumps(value) + b"\n"


def _without_secrets(value: Any) -> Json:
    fields: Json = msgspec.to_builtins(value)
    return fields | {name: DEFAULT_REDACTOR.redact_value(fields[name])[0] for name in _QUOTING if name in fields}


def _decode(line: bytes) -> Any:
    # A reply may be nested as deeply as `loads` allows, and here it sits a few levels further down.
    try:
        return loads(line)
    except ValueError:
        return json.loads(line)


def read_results(path: Path) -> Iterator[Result]:
    with path.open("rb") as file:
        file.readline()
        for line in file:
            yield msgspec.convert(_decode(line), Result)


class Journal:
    """Holds a place for each result, and no result, in memory. Only an unfinished run leaves one to resume."""

    def __init__(self, folder: Path, run: str, *, fresh: bool = False) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._path, self._run = folder / f"{run}.unfinished", run
        self._file = self._locked()
        self._earlier: dict[str, int] = {}
        self._offsets: dict[int, int] = {}
        self._file.seek(0)
        self._file.truncate(0 if fresh else self._read_earlier())

    def _locked(self) -> IO[bytes]:
        while True:
            file = _open_private(self._path, "a+b")
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                file.close()
                raise HansardError("the same rerun is already under way") from None
            if os.fstat(file.fileno()).st_nlink:  # else another run finished with it just now
                return file
            file.close()

    def _read_earlier(self) -> int:
        """Returns where the whole lines end."""
        offset = 0
        for line in self._file:
            if not line.endswith(b"\n"):
                break
            with suppress(ValueError, TypeError, RecursionError):  # a damaged line costs one call
                version, key, at, fields = _decode(line)
                result = msgspec.convert(fields, Result)
                answered = not result.errors and result.outcome != ERROR
                if version == FORMAT and answered and 0 <= time.time() - at < RESUMABLE_S:
                    self._earlier[key] = offset
            offset += len(line)
        return offset

    def has(self, key: str) -> bool:
        return key in self._earlier

    def reuse(self, position: int, key: str) -> None:
        self._offsets[position] = self._earlier[key]

    def add(self, position: int, key: str, result: Result) -> None:
        self._offsets[position] = self._file.seek(0, os.SEEK_END)
        self._file.write(_encode([FORMAT, key, time.time(), _without_secrets(result)]))
        self._file.flush()

    def finish(self, header: dict[str, Any]) -> Path:
        now = datetime.now(UTC)
        path = self._path.with_name(f"{now:%Y%m%dT%H%M%S.%f}Z-{self._run[:8]}.ndjson")
        draft = self._path.with_suffix(".draft")
        with _open_private(draft, "wb") as out:
            out.write(_encode({"hansard_tui_rerun": FORMAT, "finished": now, **_without_secrets(header)}))
            for position in sorted(self._offsets):
                self._file.seek(self._offsets[position])
                out.write(_encode(_decode(self._file.readline())[3]))
        draft.rename(path)
        self._path.unlink()
        return path

    def close(self) -> None:
        status = os.fstat(self._file.fileno())
        if status.st_nlink and not status.st_size:
            self._path.unlink()
        self._file.close()
