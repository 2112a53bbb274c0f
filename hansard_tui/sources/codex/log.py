"""A Codex session: one rollout, and the rollouts of the subagents that it spawned."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from functools import partial
from glob import escape
from itertools import chain, islice
from pathlib import Path

from hansard_tui.conversation.values import dig
from hansard_tui.log.events import Record
from hansard_tui.sources.base import LogFile, first_records
from hansard_tui.sources.codex.reader import CodexReader, Threads, forked_from
from hansard_tui.sources.transcript import TranscriptLog
from hansard_tui.sources.unpack import plain_path
from hansard_tui.wire.content import string

_TYPES = ("session_meta", "response_item", "event_msg", "turn_context", "compacted")
_MAX_ANCESTORS = 50


class CodexLog(TranscriptLog):
    format = "codex"
    title = "Codex rollouts"
    delegation = rb'"name": ?"spawn_agent", ?"(?!description)|"(?:agent|new)_thread_id": ?"'

    @classmethod
    def recognise(cls, record: Record, path: Path) -> LogFile | None:
        payload = record.get("payload")
        if record.get("type") not in _TYPES or not isinstance(payload, dict):
            return None
        if record["type"] != "session_meta":
            return LogFile(path, cls, plain_path(path).stem)
        parent = dig(payload, "source", "subagent", "thread_spawn", "parent_thread_id")
        sid = string(payload.get("id")) or plain_path(path).stem
        return LogFile(path, cls, sid, string(parent), forked_from=forked_from(payload))

    @classmethod
    def within_reach(cls, parent: Path, subagent: Path) -> bool:
        return (_dated_root(parent) or parent.parent) == (_dated_root(subagent) or subagent.parent)

    def start(self) -> CodexReader:
        self._threads = Threads({self.sid}, partial(_ancestor, (self.path,)))
        self._headers: dict[Path, LogFile] = {}
        return CodexReader(self.path, self, self._threads, None)

    def new_subagents(self) -> Iterator[CodexReader]:
        """Those that a record names by their thread id, and those that name this session as their parent."""
        threads = self._threads
        unlinked = threads.spawns >= len(threads.found)
        if not unlinked and threads.named <= threads.found:
            return
        for path in chain.from_iterable(map(_rollouts, self._folders())):
            pieces = plain_path(path).stem.split("-")
            endings = ("-".join(pieces[start:]) for start in range(len(pieces)))
            thread = next(filter(threads.named.__contains__, endings), None)
            if thread is None and unlinked:
                thread = self._own_subagent(path)
            if thread and thread not in threads.found and path != self.path:
                threads.found.add(thread)
                yield CodexReader(path, self, threads, thread)

    def _own_subagent(self, path: Path) -> str | None:
        if path not in self._headers:
            with suppress(OSError):
                for record in islice(first_records(path), 1):
                    self._headers[path] = self.recognise(record, path) or LogFile(path, None, "")
        header = self._headers.get(path)
        return header.sid if header and header.parent in self._threads.found else None

    def _folders(self) -> list[Path]:
        """The parent's folder and, under `YYYY/MM/DD`, those of the days on which the subagents began."""
        root = _dated_root(self.path)
        if root is None:
            return [self.path.parent]
        # Folders go by local time, and records by UTC.
        days = {day + timedelta(days=step) for day in self._threads.days for step in (-1, 0, 1)}
        return [self.path.parent, *(root / f"{day:%Y/%m/%d}" for day in sorted(days))]


def _dated_root(path: Path) -> Path | None:
    folder = path.absolute().parent
    return folder.parents[2] if len(folder.parts) > 3 and "".join(folder.parts[-3:]).isdigit() else None


def _rollouts(folder: Path, pattern: str = "*") -> list[Path]:
    """A plain file comes before its compressed copy."""
    with suppress(OSError, ValueError):
        paths = (path for path in folder.glob(pattern) if plain_path(path).suffix == ".jsonl")
        return sorted(path for path in paths if not path.name.startswith(".") and path.is_file())
    return []


def _ancestor(descendants: tuple[Path, ...], thread: str) -> CodexReader | None:
    """A reader of the rollout that the last of these was forked from, whose events go nowhere."""
    if "/" in thread or len(descendants) > _MAX_ANCESTORS:
        return None
    here, name = descendants[-1].absolute(), f"*{escape(thread)}.jsonl*"
    root = _dated_root(here) or here.parent
    places = [(here.parent, name)]
    if root != here.parent:
        places.append((root, f"*/*/*/{name}"))
    if root.name in ("sessions", "archived_sessions"):
        places += [(root.parent / "archived_sessions", name), (root.parent / "sessions", f"*/*/*/{name}")]
    for path in chain.from_iterable(_rollouts(*place) for place in places):
        if path not in map(Path.absolute, descendants):
            threads = Threads({thread}, partial(_ancestor, (*descendants, path)))
            return CodexReader(path, CodexLog(path, thread), threads, None)
    return None
