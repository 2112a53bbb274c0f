"""What the logs of all other tools have in common."""

import time
from abc import abstractmethod
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path
from typing import Any

from hansard_tui.errors import ObjectError
from hansard_tui.log.base import Abilities, Log, Problem
from hansard_tui.log.damage import Damage
from hansard_tui.log.decode import dumps
from hansard_tui.log.events import REQUEST, Event, Record
from hansard_tui.log.tail import LineTail
from hansard_tui.sources.payload import Exchange, Payload

# These logs never say that they have ended, so one counts as live for this long after it last changed.
LIVE_SECONDS = 300


class Followed:
    """A growing file, and what is wrong with it."""

    def __init__(self, path: Path) -> None:
        self.tail = LineTail(path)
        self.fault: str | None = None  # why it cannot be read now
        self.damage = Damage(path.name)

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
        if settled and not tail.behind and tail.partial.strip():
            found.append(self.problem("torn: the last line stops part way", tail.lines_read + 1))
        return found

    def problem(self, text: str, line: int | None = None) -> Problem:
        return Problem("damaged_line", text, self.tail.path.name, line)

    @property
    def recent(self) -> bool:
        try:
            return time.time() - self.tail.path.stat().st_mtime < LIVE_SECONDS
        except OSError:
            return False


class Revisions:
    """The prompt revisions that a log holds, kept in memory."""

    def __init__(self) -> None:
        self.objects: dict[str, bytes] = {}
        self._known: dict[bytes, str] = {}

    def add(self, prompt: str | None, settings: Record, tools: list[Any]) -> str:
        spelling = dumps([prompt, settings, tools])
        if spelling not in self._known:
            from hansard_tui.log.revision import Revision

            self._known[spelling], objects = Revision(prompt, settings, tools).objects()
            self.objects.update(objects)
        return self._known[spelling]


class SourceLog(Log):
    abilities = Abilities(whole_requests=False, subagent_writers=True)

    def __init__(self, path: Path, sid: str) -> None:
        super().__init__(path)
        self.sid = sid
        self.revisions = Revisions()
        self.notices: list[Problem] = []

    @abstractmethod
    def files(self) -> Iterable[Followed]: ...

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

    def body(self, event: Event) -> bytes | None:
        origin = event.origin
        if not isinstance(origin, Payload) or not isinstance(exchange := origin.detail, Exchange):
            return None
        try:
            body = (exchange.request_body if event.type == REQUEST else exchange.response_body)(origin.place)
        except (ValueError, OSError) as error:
            raise ObjectError(f"{event.id} cannot be rebuilt from {origin.name}: {error}") from None
        return None if body is None else dumps(body)


def share_read(files: Iterable[Followed]) -> float:
    """How much of these files has been read: exactly 1 when none is behind."""
    sizes = [(file.tail.offset, file.tail.size) for file in files]
    total = sum(size for _, size in sizes)
    return sum(min(offset, size) for offset, size in sizes) / total if total else 1.0
