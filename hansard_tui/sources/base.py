"""The contract for a source, and the follower of files that all sources share."""

import re
import time
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import ClassVar

from msgspec import Struct

from hansard_tui.conversation.agent import Revisions
from hansard_tui.conversation.payload import Exchange, Payload
from hansard_tui.errors import ObjectError
from hansard_tui.log.base import Abilities, Listing, Log, Problem
from hansard_tui.log.damage import Damage
from hansard_tui.log.decode import MAX_LINE_BYTES, dumps, loads
from hansard_tui.log.events import REQUEST, Event, Record
from hansard_tui.log.tail import LineTail
from hansard_tui.sources.unpack import DAMAGED, CopiedTail, open_unpacked
from hansard_tui.wire.content import mapping

# These logs never say that they have ended, so one counts as live for this long after it last changed.
LIVE_SECONDS = 300
HEAD_LINES = 200  # the format must show within these


class LogFile(Struct):
    """What the start of a file says about it."""

    path: Path
    source: "type[SourceLog] | None"  # None for one of our own segments
    sid: str
    parent: str | None = None  # for a subagent's file, the session that started it
    certain: bool = True  # if not, a later record may decide otherwise
    forked_from: str | None = None  # for a fork, its parent's id or the name of its parent's file


class FollowedFile:
    """A growing file, and what is wrong with it."""

    def __init__(self, tail: LineTail) -> None:
        self.tail = tail
        self.fault: str | None = None  # why it cannot be read now
        self.damage = Damage(tail.path.name)

    def poll(self) -> Problem | None:
        """Look at the file again. A problem means that what was read from it no longer stands."""
        try:
            change = self.tail.poll()
        except OSError as error:
            self.fault = f"cannot be read: {error.strerror}"
            return None
        self.fault = "deleted while being watched" if change == "deleted" else None
        if change is None or self.fault:
            return None
        return self.problem(f"{change} while being watched; read again from disk")

    def read(self) -> Iterable[tuple[int, bytes]]:
        """The next lines, with their numbers."""
        first = self.tail.lines_read + 1
        try:
            return enumerate(self.tail.read(), first)
        except OSError as error:
            self.fault, self.tail.size = f"cannot be read: {error.strerror}", self.tail.offset
            return ()

    def damaged(self, first: int, last: int, reason: str, at: datetime | None = None) -> None:
        for line in range(first, last + 1):
            self.damage.flag(line, f"left out: {reason}", at)

    def problems(self, settled: bool) -> list[Problem]:
        tail, found = self.tail, self.damage.problems()
        if self.fault:
            found.append(self.problem(self.fault))
        if isinstance(tail, CopiedTail) and tail.fault and (settled or tail.is_full):
            found.append(self.problem(tail.fault))
        if settled and not tail.behind and tail.partial.strip():
            found.append(self.problem("torn: the last line stops part way", tail.lines_read + 1))
        return found

    def problem(self, text: str, line: int | None = None) -> Problem:
        return Problem("damaged_line", text, self.tail.path.name, line)

    @property
    def recent(self) -> bool:
        parts = self.tail.parts if isinstance(self.tail, CopiedTail) else [self.tail.path]
        return time.time() - measured(parts)[1].timestamp() < LIVE_SECONDS


class SourceLog(Log):
    """One kind of log. The class recognises and lists its files, and an instance reads one session.

    It sets `format`, `title` and `abilities`, and is opened as `Class(path, sid)`.
    """

    title: ClassVar[str]  # what its files are called, in the plural
    opening: ClassVar[bytes | None] = None  # a pattern for the first bytes, if a record may take many lines
    abilities = Abilities(whole_requests=False, all_messages=False, subagent_writers=True)

    def __init__(self, path: Path, sid: str) -> None:
        super().__init__(path)
        self.sid = sid
        self.revisions = Revisions()
        self.notices: list[Problem] = []

    @classmethod
    def opens(cls, path: Path, start: bytes) -> bool:
        """Whether a file's first bytes show that it is of this kind."""
        return cls.opening is not None and re.match(cls.opening, start) is not None

    @classmethod
    def recognise(cls, record: Record, path: Path) -> LogFile | None:
        """Whether one of a file's first records shows that the file is of this kind."""
        return None

    @classmethod
    def listings(cls, files: list[LogFile]) -> Iterable[Listing]:
        """The sessions in all the files of this kind below a root."""
        return ()

    @classmethod
    def sessions_in(cls, path: Path) -> list[Listing]:
        """The sessions of one file, if it has several."""
        return []

    @classmethod
    def open_named(cls, path: Path, files: list[Path]) -> Log | None:
        """The session of these files that `FILE/NAME` or `FOLDER/NAME` names, where a file may hold several."""
        return None

    @abstractmethod
    def files(self) -> Sequence[FollowedFile]:
        """Those that the session is read from, parents first."""

    def tails(self) -> list[LineTail]:
        return [file.tail for file in self.files()]

    @property
    def live(self) -> bool:
        return any(file.recent for file in self.files())

    def problems(self, *, settled: bool = True) -> list[Problem]:
        return self.notices + [problem for file in self.files() for problem in file.problems(settled)]

    def object(self, ref: str) -> bytes:
        try:
            return self.revisions.objects[ref]
        except KeyError:
            raise ObjectError(f"{self.path} holds no object {ref}") from None

    def body(self, event: Event, since_line: int = 1) -> bytes | None:
        origin = event.origin
        if not isinstance(origin, Payload) or not isinstance(origin.detail, Exchange):
            return None
        try:
            if event.type == REQUEST:
                body = origin.detail.request_body(origin.place, since_line)
            else:
                body = origin.detail.response_body(origin.place)
        except (ValueError, OSError) as error:
            raise ObjectError(f"{event.id} cannot be rebuilt from {origin.name}: {error}") from None
        return None if body is None else dumps(body)

    def poll_files(self) -> bool:
        """Look at the files again, and say whether one was rewritten, so that all must be read from the start."""
        # Parents last: whatever a subagent has written by now, its parent wrote the call before that.
        rewrites = list(filter(None, [file.poll() for file in reversed(self.files())]))
        self.notices += rewrites
        return bool(rewrites)

    def share_read(self) -> float:
        """Exactly 1 when no file is behind."""
        tails = [file.tail for file in self.files()]
        total = sum(tail.size for tail in tails)
        return sum(min(tail.offset, tail.size) for tail in tails) / total if total else 1.0


def bare_name(file_name: str) -> str:
    """The same, however the transcript was compressed or put away."""
    return file_name.partition(".jsonl")[0]


def first_records(path: Path) -> Iterator[Record]:
    with open_unpacked(path) as file, suppress(*DAMAGED):
        size = 0
        for _ in range(HEAD_LINES):
            line = file.readline(MAX_LINE_BYTES)
            size += len(line)
            if not line or size > 2 * MAX_LINE_BYTES:
                return
            with suppress(ValueError):
                yield mapping(loads(line))


def measured(files: Iterable[Path]) -> tuple[int, datetime, str]:
    """The `size`, `updated` and `stamp` of a listing."""
    size = modified = changed = 0
    for file in files:
        with suppress(OSError):
            stat = file.stat()
            size += stat.st_size
            modified = max(modified, stat.st_mtime_ns)
            changed = max(changed, stat.st_ctime_ns)  # unlike the other, no editor or copy can put it back
    return size, datetime.fromtimestamp(modified / 1e9, UTC), f"{size}:{modified}:{changed}"
