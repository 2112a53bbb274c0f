"""Follows a coding agent's transcript, and the files of its subagents."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

import msgspec

from hansard_tui.log.decode import loads, parse_time
from hansard_tui.log.events import Event, Record, order_key
from hansard_tui.sources.base import Followed, Revisions, SourceLog, share_read
from hansard_tui.sources.payload import Place
from hansard_tui.sources.slim import salvage
from hansard_tui.sources.writer import Outbox
from hansard_tui.wire.content import mapping

MAIN = "main"  # the writer id of the agent that the person talks to


class Stamped(Protocol):
    timestamp: datetime | None


Line = TypeVar("Line", bound=Stamped)


class Shared:
    """What the files of one session have in common."""

    def __init__(self, sid: str, revisions: Revisions, skipped: Counter[str]) -> None:
        self.sid = sid
        self.revisions = revisions
        self.skipped = skipped
        self.outbox = Outbox()


class Reader(ABC, Generic[Line]):
    """Turns the lines of one file into events."""

    def __init__(self, path: Path, shared: Shared, shape: Any) -> None:
        self.file = Followed(path)
        self.place = Place(shared.sid, self.file.tail)
        self.skipped = shared.skipped
        self.last_damaged = 0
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

    def whole(self, line: int) -> Record:
        """All of the record being taken, for the few kinds that need more than their slim fields."""
        try:
            return mapping(loads(self._taking))
        except ValueError as error:
            self.file.damaged(line, line, str(error))
            return {}

    def advance(self) -> None:
        decode, take = self._decode, self.take
        for number, line in self.file.read():
            self._taking = line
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
                if record.timestamp is None and self.whole(number).get("timestamp") is not None:
                    self.file.damage.flag(number, "its time cannot be read; placed after the line before", self._latest)
            ts = record.timestamp
            if ts is not None and (ts.tzinfo is not UTC or not 1 < ts.year < 9999):
                record.timestamp = ts = parse_time(ts.isoformat())
            self._latest = ts or self._latest
            take(record, number)


class TranscriptLog(SourceLog):
    """Parents are read before their subagents, so that each subagent finds the call that started it."""

    shared: Shared

    def __init__(self, path: Path, sid: str) -> None:
        super().__init__(path, sid)
        self._polled = False
        self._readers: dict[Path, Reader[Any]] = {path: self.start()}

    @abstractmethod
    def start(self) -> Reader[Any]:
        """Forget all that was read, set `shared`, and give the reader of the main file."""

    @abstractmethod
    def subagent_files(self) -> Iterable[Path]: ...

    @abstractmethod
    def subagent_reader(self, path: Path) -> Reader[Any]: ...

    def files(self) -> list[Followed]:
        return [reader.file for reader in self._readers.values()]

    @property
    def progress(self) -> float:
        return share_read(self.files()) if self._polled else 0.0

    def read(self) -> list[Event]:
        reader = self._next()
        if reader is None:
            generation = self.generation
            self._poll()
            reader = self._next()
            if reader is None or generation != self.generation:
                return []
        reader.advance()
        if self._next() is None:
            self._discover()
        return sorted(self.shared.outbox.drain(), key=order_key)

    def _next(self) -> Reader[Any] | None:
        orphan = None
        for reader in self._readers.values():
            if reader.file.tail.behind:
                if reader.ready:
                    return reader
                orphan = orphan or reader
        return orphan

    def _poll(self) -> None:
        self._polled = True
        # Newest first: whatever a subagent has written by now, its parent wrote the call before that.
        for file in reversed(self.files()):
            if rewrite := file.poll():
                self.notices.append(rewrite)
                self.generation += 1
                self.skipped.clear()
                self._readers = {self.path: self.start()}
                self._readers[self.path].file.poll()
                return
        self._discover()

    def _discover(self) -> None:
        found = [path for path in self.subagent_files() if path not in self._readers]
        self._readers |= {path: self.subagent_reader(path) for path in found}
        if found:
            self._poll()
