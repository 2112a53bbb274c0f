"""A session made of OpenTelemetry traces."""

import time
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, count
from operator import attrgetter
from pathlib import Path

from hansard_tui.log.events import Event, order_key
from hansard_tui.sources.base import SourceLog, share_read
from hansard_tui.sources.detect import OTLP
from hansard_tui.sources.otlp import payloads
from hansard_tui.sources.otlp.files import TraceFile
from hansard_tui.sources.otlp.index import Index, Step
from hansard_tui.sources.otlp.payloads import Digest, Said
from hansard_tui.sources.otlp.snapshot import Key, Part, key_of, recent_snapshot
from hansard_tui.sources.otlp.spans import Span
from hansard_tui.sources.otlp.story import Story

_SLICE_SECONDS = 0.004
_SLICE_EVENTS = 1000
_in_order = attrgetter("order")
_meaning = attrgetter("type", "ts", "at", "w", "turn_id", "user_id", "name", "status", "causes", "target")


class TraceLog(SourceLog):
    """A span is written when it ends, so a later line can change what earlier ones meant.

    Then the events are worked out again. Only if one that was handed out differs does `generation` go up.
    """

    format = OTLP

    def __init__(self, path: Path, sid: str, paths: list[Path], key: Key | None = None) -> None:
        """`key` picks one session of the files. Without it, all that they hold is shown."""
        super().__init__(path, sid)
        self._paths = paths
        self._key = key
        self._snapshot = recent_snapshot(paths, key)
        self._index = self._snapshot.index if self._snapshot else Index(paths)
        self._digests: dict[Span, Digest] = {}
        self._said: dict[Said, Said] = {}
        self._story: Story | None = None
        self._told: dict[str, Event] = {}
        self._queue: deque[Event] = deque()
        self._numbers = count(1)
        self._work: Iterator[None] | None = None

    def files(self) -> list[TraceFile]:
        return [self._index.files[path] for path in self._paths]

    @property
    def progress(self) -> float:
        if self._story is not None and self._work is None and not self._queue:
            return 1.0
        return 0.9 * share_read(self.files()) if self._work or self._story else 0.0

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
        afresh = self._poll() or self._story is None
        if self._snapshot is None:
            yield from self._index.catch_up(touched)
        self.skipped = self._index.skipped
        added = None if afresh else self._appended(touched)
        if added is None:
            yield from self._retell()
        elif self._story:
            for step in added:
                self._story.add(step)
                self._tell(self._story.outbox.drain())
                yield

    def _poll(self) -> bool:
        """Whether the files have to be read from their start."""
        if self._snapshot:
            if self._snapshot.current(self._paths):
                return False
        else:
            rewrites = list(filter(None, [file.poll() for file in self.files()]))
            if not rewrites:
                return False
            self.notices += rewrites
        self._snapshot, self._index, self._digests = None, Index(self._paths), {}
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
        last = self._story and self._story.last
        return None if added and last and added[0].order < last.order else added

    def _retell(self) -> Iterator[None]:
        story = self._story = Story(self.sid, self._digest)
        first_telling = not self._told
        for step in sorted(self._all_steps(), key=_in_order):
            story.add(step)
            if first_telling:
                self._tell(story.outbox.drain())
            yield
        events = story.outbox.drain()
        kept = [(old, new) for new in events if (old := self._told.get(new.id)) and _meaning(old) == _meaning(new)]
        if first_telling or len(kept) == len(self._told):
            for old, new in kept:
                old.origin, old.line = new.origin, new.line
        else:
            self.generation += 1
            self._told, self._numbers = {}, count(1)
        self._tell([event for event in events if event.id not in self._told])

    def _ours(self, trace: list[Step]) -> list[Step]:
        return [step for step in trace if self._key in (None, key_of(step, trace))]

    def _all_steps(self) -> Iterable[Step]:
        if self._snapshot and self._key in self._snapshot.parts:
            return self._snapshot.parts[self._key].steps
        return chain.from_iterable(map(self._ours, self._index.steps.values()))

    def _tell(self, events: list[Event]) -> None:
        for event in events:
            event.seq = next(self._numbers)
            self._told[event.id] = event
        self._queue += events

    def _digest(self, span: Span) -> Digest:
        if span not in self._digests:
            self._digests[span] = payloads.digest(span, self.revisions, self._said)
        return self._digests[span]


class ListedTraces(TraceLog):
    """A session as it was when its files were listed. They are not looked at again."""

    def __init__(self, path: Path, sid: str, index: Index, part: Part) -> None:
        super().__init__(path, sid, [])
        self._paths, self._index, self._part = sorted(part.files), index, part
        self.skipped = index.skipped

    def _catch_up(self) -> Iterator[None]:
        if self._story is None:
            yield from self._retell()

    def _all_steps(self) -> Iterable[Step]:
        return self._part.steps + self._part.unfinished
