"""A session made of OpenTelemetry traces."""

import time
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, count, groupby
from operator import attrgetter
from pathlib import Path

from hansard_tui.log.base import Listing
from hansard_tui.log.events import Event, Record, order_key
from hansard_tui.sources.base import LogFile, SourceLog, measured
from hansard_tui.sources.otlp.agents import SpanContents, TracedAgents
from hansard_tui.sources.otlp.files import TraceFile
from hansard_tui.sources.otlp.index import Index, Step
from hansard_tui.sources.otlp.snapshot import (
    Key,
    Part,
    key_of,
    may_name_conversations,
    name_of,
    recent_snapshot,
    snapshot,
)

_SLICE_SECONDS = 0.004
_SLICE_EVENTS = 1000
_in_order = attrgetter("order")
_meaning = attrgetter("type", "ts", "at", "w", "turn_id", "user_id", "name", "status", "causes", "target")


class TraceLog(SourceLog):
    """A span is written when it ends, so a later line can change what earlier ones meant.

    Then the events are worked out again. Only if one that was handed out differs does `generation` go up.
    """

    format = "otlp"
    title = "OTLP/JSON traces"
    opening = rb'[\s\[]*\{(?:\s*"(?:trace|result)"\s*:\s*\{)?\s*"(?:resourceSpans|resource_spans|batches)"\s*:\s*\['

    def __init__(self, path: Path, sid: str, paths: list[Path] | None = None, key: Key | None = None) -> None:
        """`key` picks one session of the files. Without it, all that they hold is shown."""
        super().__init__(path, sid)
        self._paths = paths = [path] if paths is None else paths
        self._key = key
        self._snapshot = recent_snapshot(paths, key)
        self._index = self._snapshot.index if self._snapshot else Index(paths)
        self._contents = SpanContents(self.revisions)
        self._agents: TracedAgents | None = None
        self._handed_out: dict[str, Event] = {}
        self._queue: deque[Event] = deque()
        self._numbers = count(1)
        self._work: Iterator[None] | None = None

    @classmethod
    def recognise(cls, record: Record, path: Path) -> LogFile | None:
        return LogFile(path, cls, path.stem) if "resourceSpans" in record else None

    @classmethod
    def listings(cls, files: list[LogFile]) -> Iterator[Listing]:
        for _, paths in groupby((file.path for file in files), lambda path: path.parent):
            yield from _list(list(paths))

    @classmethod
    def sessions_in(cls, path: Path) -> list[Listing]:
        found = list(_list([path])) if may_name_conversations(path) else []
        return found if len(found) > 1 else []

    @classmethod
    def open_named(cls, path: Path, files: list[Path]) -> "TraceLog | None":
        parts = snapshot(files).parts
        key = next((key for key in parts if path.name in (key, name_of(key))), None)
        return None if key is None else cls(path, name_of(key), sorted(parts[key].files), key)

    def files(self) -> list[TraceFile]:
        return [self._index.files[path] for path in self._paths]

    @property
    def progress(self) -> float:
        if self._agents is not None and self._work is None and not self._queue:
            return 1.0
        return 0.9 * self.share_read() if self._work or self._agents else 0.0

    def read(self) -> list[Event]:
        if not self._queue:
            generation, deadline = self.generation, time.perf_counter() + _SLICE_SECONDS
            self._work = self._work or self._catch_up()
            if not any(time.perf_counter() > deadline for _ in self._work):
                self._work = None
            if generation != self.generation:
                return []
        return sorted([self._queue.popleft() for _ in range(min(len(self._queue), _SLICE_EVENTS))], key=order_key)

    def _catch_up(self) -> Iterator[None]:
        touched: dict[str, list[Step]] = {}
        afresh = self._poll() or self._agents is None
        if self._snapshot is None:
            yield from self._index.catch_up(touched)
        self.skipped = self._index.skipped
        added = None if afresh else self._appended(touched)
        if added is None:
            yield from self._rebuild()
        elif self._agents:
            for step in added:
                self._agents.add(step)
                self._hand_out(self._agents.conversation.drain())
                yield

    def _poll(self) -> bool:
        """Whether the files have to be read from their start."""
        if self._snapshot:
            if self._snapshot.current(self._paths):
                return False
        elif not self.poll_files():
            return False
        self._snapshot, self._index, self._contents = None, Index(self._paths), SpanContents(self.revisions)
        self._poll()
        return True

    def _appended(self, touched: dict[str, list[Step]]) -> list[Step] | None:
        """The new steps, if they all come after the known ones and change none of them."""
        added: list[Step] = []
        for trace, before in touched.items():
            before, now = self._ours(before), self._ours(self._index.steps[trace])
            if now[: len(before)] != before:
                return None
            added += now[len(before) :]
        added.sort(key=_in_order)
        last = self._agents and self._agents.last
        return None if added and last and added[0].order < last.order else added

    def _rebuild(self) -> Iterator[None]:
        agents = self._agents = TracedAgents(self.sid, self._contents)
        first_time = not self._handed_out
        for step in sorted(self._all_steps(), key=_in_order):
            agents.add(step)
            if first_time:
                self._hand_out(agents.conversation.drain())
            yield
        events = agents.conversation.drain()
        kept = [
            (old, new) for new in events if (old := self._handed_out.get(new.id)) and _meaning(old) == _meaning(new)
        ]
        if first_time or len(kept) == len(self._handed_out):
            for old, new in kept:
                old.origin, old.line = new.origin, new.line
        else:
            self.generation += 1
            self._handed_out, self._numbers = {}, count(1)
        self._hand_out([event for event in events if event.id not in self._handed_out])

    def _ours(self, trace: list[Step]) -> list[Step]:
        return [step for step in trace if self._key in (None, key_of(step, trace))]

    def _all_steps(self) -> Iterable[Step]:
        if self._snapshot and self._key in self._snapshot.parts:
            return self._snapshot.parts[self._key].steps
        return chain.from_iterable(map(self._ours, self._index.steps.values()))

    def _hand_out(self, events: list[Event]) -> None:
        for event in events:
            event.seq = next(self._numbers)
            self._handed_out[event.id] = event
        self._queue += events


class ListedTraces(TraceLog):
    """A session as it was when its files were listed. They are not looked at again."""

    def __init__(self, path: Path, sid: str, index: Index, part: Part) -> None:
        super().__init__(path, sid, [])
        self._paths, self._index, self._part = sorted(part.files), index, part
        self.skipped = index.skipped

    def _catch_up(self) -> Iterator[None]:
        if self._agents is None:
            yield from self._rebuild()

    def _all_steps(self) -> Iterable[Step]:
        return self._part.steps + self._part.unfinished


def _list(paths: list[Path]) -> Iterator[Listing]:
    """A session is at `FILE`, at `FILE/NAME` if it shares the file, or at `FOLDER/NAME` if it runs over several."""
    taken = snapshot(paths)
    sharers = Counter(file for part in taken.parts.values() for file in part.files)
    for key, part in taken.parts.items():
        file, name = min(part.files), name_of(key)
        if len(part.files) > 1:
            path = file.parent / name
        elif sharers[file] > 1:
            path = file / name
        else:
            path, name = file, file.stem
        size, updated, _ = measured(part.files)
        # Stamped by content, so that a file's other conversations stay indexed while one grows.
        stamp, as_listed = taken.fingerprint(part), partial(ListedTraces, path, name, taken.index, part)
        yield Listing(name, path, "hot", TraceLog.format, size, updated, stamp, as_listed)
