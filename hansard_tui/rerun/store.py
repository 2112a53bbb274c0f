"""Results on disk, away from the logs: a journal while a run lasts, and one file in call order when it ends."""

import json
import os
import re
import time
from collections.abc import Iterable, Iterator, Set
from contextlib import suppress
from datetime import UTC, datetime
from hashlib import sha256
from itertools import chain
from pathlib import Path
from typing import IO, Any

import msgspec
import platformdirs

from hansard_tui.errors import HansardError
from hansard_tui.log.base import REVISIONS
from hansard_tui.log.decode import dumps, loads
from hansard_tui.record.files import try_lock
from hansard_tui.rerun.results import ERROR, Result
from hansard_tui.wire.content import Json, mapping, objects

FORMAT = 1
# The model behind a name can change, so an old answer says little about today's.
RESUMABLE_S = 24 * 3600
_RESULT_FILES = "????????T??????.??????Z-????????.ndjson"
_RUN_NAME = "[0-9a-f]" * 32
EXPERIMENTS = ".experiments"
_QUOTING = (
    *("edits", "changes", "recorded", "variants", "errors"),
    *("target", "causes", "needed_in_request", "instead"),  # of an experiment
)


def root_around(path: Path) -> Path | None:
    """The root that holds a session or one of its segments. Any root with model calls has a store of revisions."""
    levels = 2 if path.is_file() else 1
    parents = path.resolve().parents[:levels]
    return next((parent for parent in parents if (parent / REVISIONS).is_dir()), None)


def _default_folder() -> Path:
    return platformdirs.user_data_path("hansard-tui") / "reruns"


def _folder_list() -> Path:
    """Lists the other folders that results were put in, so that `prune` can reach them."""
    return _default_folder().with_name("rerun-folders.ndjson")


def known_folders() -> list[Path]:
    try:
        lines = _folder_list().read_bytes().splitlines()
    except FileNotFoundError:
        lines = []
    return [_default_folder().resolve(), *(Path(loads(line)) for line in lines if line.endswith(b'"'))]


def _remember(folder: Path) -> None:
    with suppress(OSError):  # a data folder that cannot be written to is one reason to name another
        if folder not in known_folders():
            _folder_list().parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with _open_private(_folder_list(), "ab") as file:
                file.write(_encode(str(folder)))


def results_folder(evidence: Path, named: Path | None = None) -> Path:
    """Refuses a folder inside the session or root that `evidence` names."""
    folder = (named or _default_folder()).resolve()
    # A root may be the home folder itself, which is no reason to refuse the data folder.
    protected = (named and root_around(evidence)) or evidence.resolve()
    if folder.is_relative_to(protected):
        raise HansardError(f"results are kept apart from the logs in {protected}: name another folder with --results")
    return folder


def _open_private(path: Path, mode: str) -> IO[bytes]:
    no_links = getattr(os, "O_NOFOLLOW", 0)
    return open(path, mode, opener=lambda name, flags: os.open(name, flags | no_links, 0o600))


def _encode(value: Any) -> bytes:
    return dumps(value) + b"\n"


def _without_secrets(value: Any) -> Json:
    from hansard_tui.secrets.redaction import DEFAULT_REDACTOR  # 9 ms, and the cause chain only reads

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


def read_records(path: Path) -> list[Json]:
    with path.open("rb") as file:
        return list(map(_fields_of, file))


def write_records(path: Path, header: Json, records: Iterable[Any]) -> None:
    _write_whole(path, path.with_suffix(".draft"), [header, *map(_without_secrets, records)])


def _write_whole(path: Path, draft: Path, lines: Iterable[Any]) -> None:
    """Or not at all. The draft has a name by which `forget_results` finds it after a kill."""
    with _open_private(draft, "wb") as out:
        out.writelines(map(_encode, lines))
    draft.replace(path)


class Journal:
    """Holds a place for each result, and no result, in memory. Only an unfinished run leaves one to resume."""

    def __init__(self, folder: Path, asked: object, *, fresh: bool) -> None:
        """An unfinished run is resumed only if what it `asked` is the same."""
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        _remember(folder)
        self._path = folder / f"{sha256(dumps(asked)).hexdigest()[:32]}.unfinished"
        self._file = self._locked()
        self._earlier: dict[str, int] = {}
        self._offsets: dict[int, int] = {}
        if not fresh:
            self._file.seek(0)
            self._file.truncate(self._read_earlier())

    def _locked(self) -> IO[bytes]:
        while True:
            file = _open_private(self._path, "a+b")
            if try_lock(file.fileno()) is False:
                file.close()
                raise HansardError("the same run is already under way")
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

    @property
    def reusable(self) -> int:
        return len(self._earlier)

    def get(self, key: str) -> Result:
        return msgspec.convert(self._fields_at(self._earlier[key]), Result)

    def _fields_at(self, offset: int) -> Any:
        self._file.seek(offset)
        return _decode(self._file.readline())[3]

    def reuse(self, position: int, key: str) -> None:
        self._offsets[position] = self._earlier[key]

    def add(self, position: int, key: str, result: Result) -> None:
        if not self._earlier and not self._offsets:  # only now, so that a fresh run that sends nothing loses nothing
            self._file.truncate(0)
        self._offsets[position] = self._file.seek(0, os.SEEK_END)
        self._file.write(_encode([FORMAT, key, time.time(), _without_secrets(result)]))
        self._file.flush()

    def finish(self, header: dict[str, Any]) -> Path:
        now = datetime.now(UTC)
        path = self._path.with_name(f"{now:%Y%m%dT%H%M%S.%f}Z-{self._path.name[:8]}.ndjson")
        about = {"hansard_tui_rerun": FORMAT, "finished": now, "working_folder": str(Path.cwd())}
        results = (self._fields_at(self._offsets[position]) for position in sorted(self._offsets))
        _write_whole(path, self._path.with_suffix(".draft"), chain([about | _without_secrets(header)], results))
        self.discard()
        return path

    def discard(self) -> None:
        self._path.unlink()

    def close(self) -> None:
        status = os.fstat(self._file.fileno())
        if status.st_nlink and not status.st_size:
            self._path.unlink()
        self._file.close()


def forget_results(root: Path, sids: Set[str]) -> None:
    """Erases what this account's results quote of these sessions, which are being deleted from a root or a store."""
    if not sids:
        return
    for folder in known_folders():
        for path in [*folder.glob(f"{_RUN_NAME}.unfinished"), *folder.glob(f"{_RUN_NAME}.draft")]:
            _forget_unfinished(path, sids)
        for path in [*folder.glob(_RESULT_FILES), *folder.glob(_RUN_NAME + EXPERIMENTS)]:
            _forget_finished(path, root, sids)


def _mentions(path: Path, sids: Set[str]) -> bool:
    """A quick test, which also works on a damaged file."""
    named = {dumps(sid) for sid in sids}
    with path.open("rb") as file:
        return any(not named.isdisjoint(re.findall(rb'"sid":("(?:[^"\\]|\\.)*+")', line)) for line in file)


def _forget_unfinished(path: Path, sids: Set[str]) -> None:
    if not _mentions(path, sids):
        return
    with path.open("rb") as file:
        if try_lock(file.fileno()) is False:
            raise HansardError(f"nothing was deleted: a rerun of one of these sessions is writing to {path}")
        path.unlink()


def _forget_finished(path: Path, root: Path, sids: Set[str]) -> None:
    if not _mentions(path, sids):
        return
    draft = path.with_suffix(".pruning")
    kept = 0
    with path.open("rb") as file, _open_private(draft, "wb") as out:
        header = _fields_of(file.readline())
        prompt = mapping(mapping(header.get("edits")).get("prompt"))
        loses_prompt = prompt.get("sid") in sids
        if loses_prompt:
            prompt["text"] = ""
        out.write(_encode(header))
        for result in filter(None, map(_fields_of, file)):
            session = Path(header.get("working_folder", ""), result.get("session", ""))
            quoted = result.get("sid"), mapping(result.get("against")).get("sid")
            if any(sid in sids for sid in quoted) and not _is_in_another_root(session, root):
                continue
            if loses_prompt:
                result["changes"] = [{"part": change.get("part")} for change in objects(result.get("changes"))]
            out.write(_encode(result))
            kept += 1
    if kept:
        draft.replace(path)
    else:
        path.unlink()
        draft.unlink()


def _fields_of(line: bytes) -> Json:
    """Empty for a damaged line, which nothing can read but which may still quote a session."""
    try:
        return mapping(_decode(line))
    except (ValueError, RecursionError):
        return {}


def _is_in_another_root(session: Path, root: Path) -> bool:
    """As when it is only a copy of the root that is pruned."""
    other = root_around(session) if session.is_absolute() else None
    return other is not None and root.is_dir() and not other.samefile(root)
