"""For sources that write one record a line and one session a file, with more files for its subagents."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, ClassVar, Generic, Protocol, TypeVar

import msgspec

from hansard_tui.conversation.agent import Agent, Conversation, Time
from hansard_tui.conversation.payload import Place, given
from hansard_tui.log.base import Abilities, Listing
from hansard_tui.log.decode import loads, parse_time
from hansard_tui.log.events import Event, Record, order_key
from hansard_tui.log.memory import latest_credible_time
from hansard_tui.log.tail import LineTail
from hansard_tui.sources.base import FollowedFile, LogFile, SourceLog, bare_name, measured
from hansard_tui.sources.slim import salvage
from hansard_tui.sources.unpack import DAMAGED, open_unpacked, plain_path
from hansard_tui.wire.content import mapping

# Why a record is skipped, in any format.
REPEATED = "repeated record"
INHERITED = "record inherited from the parent"
UNTYPED = "record without a type"


def earlier_of(logged: Time, claimed: Time) -> Time:
    """A message may say that it was sent before its record was written, and never after."""
    return min(logged, claimed) if logged and claimed else logged


class Stamped(Protocol):
    timestamp: datetime | None


Line = TypeVar("Line", bound=Stamped)


class Reader(ABC, Generic[Line]):
    """Turns the lines of one file into events. `shape` is a struct of the fields that are needed while reading."""

    def __init__(self, tail: LineTail, log: "TranscriptLog", shape: Any) -> None:
        self.file = FollowedFile(tail)
        self.place = Place(log.sid, tail.path.name, tail.line)
        self.conversation, self.revisions, self.skipped = log.conversation, log.revisions, log.skipped
        self.last_damaged = 0
        self.outdated = False  # a record has changed what was handed out, so the session is read again
        self._latest: datetime | None = None
        self._taking = b""
        self._shape = shape
        self._decode = msgspec.json.Decoder(shape).decode

    @property
    def ready(self) -> bool:
        """False while the call that started this subagent has not been read."""
        return True

    @abstractmethod
    def take(self, record: Line, line: int) -> None: ...

    def caught_up(self) -> None:
        """All that the file holds so far has been taken."""

    def note_fork(self, agent: Agent, parent: str, ts: Time) -> None:
        text = f"Forked from {parent}. The model sees that session's history, whose events are shown there."
        agent.note("fork", ts, given, {"text": text})

    def whole(self) -> Record:
        """All of the record being taken, for the few kinds that need more than their slim fields."""
        try:
            return mapping(loads(self._taking))
        except ValueError as error:
            self.file.damaged(self.conversation.line, self.conversation.line, str(error))
            return {}

    def advance(self) -> None:
        decode, take, conversation = self._decode, self.take, self.conversation
        conversation.place, limit = self.place, latest_credible_time()
        for number, line in self.file.read():
            self._taking, conversation.line = line, number
            try:
                record = decode(line)
            except (ValueError, RecursionError):
                if not line.strip():
                    continue
                try:
                    record = salvage(line, self._shape)
                except ValueError as error:
                    self.file.damaged(number, number, str(error), self._latest)
                    self.last_damaged = number
                    continue
                if record.timestamp is None and self.whole().get("timestamp") is not None:
                    self.file.damage.flag(number, "its time cannot be read; placed after the line before", self._latest)
            ts = record.timestamp
            if ts is not None and (ts.tzinfo is not UTC or not 1 < ts.year < 9999):
                record.timestamp = ts = parse_time(ts.isoformat())
            if ts is not None and ts > limit:
                text = "its time is over a day ahead of this machine's clock; placed after the line before"
                self.file.damage.flag(number, text, self._latest)
                record.timestamp = ts = None
            self._latest = ts or self._latest
            take(record, number)
        if not self.file.tail.behind:
            self.caught_up()


class TranscriptLog(SourceLog):
    """Parents are read before their subagents, so that each subagent finds the call that started it."""

    abilities = Abilities(
        whole_requests=False, pieced_requests=True, all_messages=False, subagent_writers=True, mixes_conversations=False
    )
    delegation: ClassVar[bytes] = b""  # a pattern for the records that make a session look for its subagents

    def __init__(self, path: Path, sid: str) -> None:
        super().__init__(path, sid)
        self._polled = False
        self._restart()

    @abstractmethod
    def start(self) -> Reader[Any]:
        """Forget all that was read, and give the reader of the main file."""

    def new_subagents(self) -> Iterable[Reader[Any]]:
        """Readers for the subagents' files that are not in `readers` yet."""
        return ()

    @classmethod
    def hidden_files(cls, path: Path) -> list[Path]:
        """Files of a session that the walk of a root does not reach."""
        return []

    @classmethod
    def within_reach(cls, parent: Path, subagent: Path) -> bool:
        """Whether `new_subagents` looks where this file is."""
        return parent.parent == subagent.parent

    @classmethod
    def listings(cls, files: list[LogFile]) -> Iterable[Listing]:
        """A subagent is listed on its own, unless its parent's session would show it."""
        by_sid = {file.sid: file for file in files}
        parents = {file.path: by_sid[file.parent] for file in files if file.parent in by_sid}
        delegating = {path for path in {parent.path for parent in parents.values()} if _holds(path, cls.delegation)}
        parents = {
            path: parent
            for path, parent in parents.items()
            if parent.path in delegating and cls.within_reach(parent.path, path)
        }
        members: dict[Path, list[Path]] = {}
        for file in files:
            members.setdefault(_owner(file, parents), []).append(file.path)
        at_hand = by_sid.keys() | {bare_name(file.path.name) for file in files}
        for file in files:
            if file.path in members:
                size, updated, stamp = measured(members[file.path] + cls.hidden_files(file.path))
                if file.forked_from:
                    stamp = fork_stamp(stamp, bare_name(file.forked_from) in at_hand)
                yield Listing(file.sid, file.path, "hot", cls.format, size, updated, stamp)

    def files(self) -> list[FollowedFile]:
        return [reader.file for reader in self.readers.values()]

    @property
    def progress(self) -> float:
        return self.share_read() if self._polled else 0.0

    def read(self) -> list[Event]:
        reader = self._next()
        if reader is None:
            generation = self.generation
            self._poll()
            reader = self._next()
            if reader is None or generation != self.generation:
                return []
        reader.advance()
        if reader.outdated:
            self._read_again()
            return []
        if self._next() is None:
            self._discover()
        return sorted(self.conversation.drain(), key=order_key)

    def _restart(self) -> None:
        self.conversation, self.skipped = Conversation(self.sid), Counter()
        self.readers = {self.path: self.start()}

    def _next(self) -> Reader[Any] | None:
        behind = [reader for reader in self.readers.values() if reader.file.tail.behind]
        return next((reader for reader in behind if reader.ready), behind[0] if behind else None)

    def _poll(self) -> None:
        self._polled = True
        if self.poll_files():
            self._read_again()
        else:
            self._discover()

    def _read_again(self) -> None:
        self.generation += 1
        self._restart()
        self.poll_files()

    def _discover(self) -> None:
        found = {reader.file.tail.path: reader for reader in self.new_subagents()}
        if found:
            self.readers |= found
            self._poll()


def fork_stamp(stamp: str, has_parent: bool) -> str:
    """A fork shows its copy of a parent that is gone, so it changes when that comes or goes."""
    return f"{stamp}:fork" if has_parent else stamp


def _owner(file: LogFile, parents: dict[Path, LogFile]) -> Path:
    """The file whose session this one is read as part of: itself, unless it is a subagent's."""
    seen, own = {file.path}, file.path
    while file.path in parents and plain_path(file.path).stem.endswith(file.sid):
        file = parents[file.path]
        if file.path in seen:
            return own
        seen.add(file.path)
    return file.path


def _holds(path: Path, pattern: bytes) -> bool:
    carried = b""
    with suppress(OSError, *DAMAGED), open_unpacked(path) as file:
        while block := file.read(256 * 1024):
            if re.search(pattern, carried + block):
                return True
            carried = block[-100:]
    return False
