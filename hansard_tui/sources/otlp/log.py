"""A session made of OpenTelemetry traces."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, groupby
from pathlib import Path

from hansard_tui.log.base import Listing, Problem
from hansard_tui.log.events import Event, Record, order_key
from hansard_tui.sources.base import LogFile, SourceLog, measured
from hansard_tui.sources.otlp.agents import TracedAgents
from hansard_tui.sources.otlp.files import TraceFile
from hansard_tui.sources.otlp.index import Index, Touched
from hansard_tui.sources.otlp.shown import ShownEvents
from hansard_tui.sources.otlp.snapshot import Key, TracedSession, key_of, name_of, recent_snapshot, snapshot
from hansard_tui.sources.otlp.steps import Step, in_order

_SLICE_SECONDS = 0.004
_SLICE_EVENTS = 1000
_STEPS_AT_A_TIME = 50


class TraceLog(SourceLog):
    """A span is written when it ends, so a later line can change what earlier ones meant.

    Events that were handed out are then corrected. Only if one of them should never have been does `generation` go up.
    """

    format = "otlp"
    title = "OTLP/JSON traces"
    opening = rb'[\s\[]*\{(?:\s*"(?:trace|result)"\s*:\s*\{)?\s*"(?:resource_?(?i:spans|logs)|batches)"\s*:\s*\['

    def __init__(self, path: Path, sid: str, paths: list[Path] | None = None, key: Key | None = None) -> None:
        """`key` picks one session of the files. Without it, all that they hold is shown."""
        super().__init__(path, sid)
        self._paths = paths = [path] if paths is None else paths
        self._key = key
        self._snapshot = recent_snapshot(paths, key)
        self._use(self._snapshot.index if self._snapshot else Index(paths))
        self._agents: TracedAgents | None = None
        self._shown = ShownEvents()
        self._work: Iterator[None] | None = None

    @classmethod
    def recognise(cls, record: Record, path: Path) -> LogFile | None:
        return LogFile(path, cls, name_of(path)) if record.keys() & {"resourceSpans", "resourceLogs"} else None

    @classmethod
    def listings(cls, files: list[LogFile]) -> Iterator[Listing]:
        for _, paths in groupby((file.path for file in files), lambda path: path.parent):
            yield from _list(list(paths))

    @classmethod
    def sessions_in(cls, path: Path) -> list[Listing]:
        return list(_list([path])) if len(snapshot([path]).parts) > 1 else []

    @classmethod
    def open_named(cls, path: Path, files: list[Path]) -> "TraceLog | None":
        parts = snapshot(files).parts
        key = next((key for key in parts if path.name in (key, name_of(key))), None)
        return None if key is None else cls(path, name_of(key), sorted(parts[key].files), key)

    def files(self) -> list[TraceFile]:
        return [self._index.files[path] for path in self._paths]

    def problems(self, *, settled: bool = True) -> list[Problem]:
        return super().problems(settled=settled) + self._index.not_understood(self._paths)

    @property
    def progress(self) -> float:
        if self._agents is not None and self._work is None and not self._shown.queue:
            return 1.0
        return 0.9 * self.share_read() if self._work or self._agents else 0.0

    def read(self) -> list[Event]:
        if not self._shown.queue:
            generation, deadline = self.generation, time.perf_counter() + _SLICE_SECONDS
            self._work = self._work or self._catch_up()
            if not any(time.perf_counter() > deadline for _ in self._work):
                self._work = None
            if generation != self.generation:
                return []
        queue = self._shown.queue
        return sorted([queue.popleft() for _ in range(min(len(queue), _SLICE_EVENTS))], key=order_key)

    def _use(self, index: Index) -> None:
        self._index, self.skipped, self.revisions = index, index.skipped, index.reader.revisions

    def _catch_up(self) -> Iterator[None]:
        touched: Touched = {}
        afresh = self._poll() or self._agents is None
        if self._snapshot is None:
            yield from self._index.catch_up(touched)
        added = self._appended(self._agents, touched) if self._agents and not afresh else None
        if added is None or self._agents is None:
            yield from self._rebuild()
        else:
            yield from self._build(self._agents, added, show=True)

    def _poll(self) -> bool:
        """Whether the files have to be read from their start."""
        taken = self._snapshot
        if taken and taken.current(self._paths):
            return False
        self._snapshot = None
        if taken is None or (self._agents and taken.hand_over(self._paths)):
            if not self.poll_files():
                return False
            self._start_over()
        self._use(Index(self._paths))
        self.poll_files()
        return True

    def _start_over(self) -> None:
        if not self._shown.is_empty:
            self.generation += 1
            self._shown = ShownEvents()

    def _appended(self, agents: TracedAgents, touched: Touched) -> list[Step] | None:
        """The new steps, if they all come after the known ones and change no more of them than who spoke."""
        added: list[Step] = []
        named: list[tuple[Event, str | None]] = []
        for trace, before in touched.items():
            before, now = self._ours(before), self._ours(self._index.steps[trace])
            if len(now) < len(before):
                return None
            for old, new in zip(before, now, strict=False):
                events = [] if old == new else agents.settle(old, new)
                if events is None:
                    return None
                named += [(event, new.user) for event in events]
            added += now[len(before) :]
        added.sort(key=in_order)
        if added and agents.last and in_order(added[0]) < in_order(agents.last):
            return None
        for event, user in named:
            self._shown.name_user(event.id, user)
        return added

    def _rebuild(self) -> Iterator[None]:
        agents = self._agents = TracedAgents(self.sid, self._index.reader)
        first_time = self._shown.is_empty
        yield from self._build(agents, sorted(self._all_steps(), key=in_order), show=first_time)
        events = agents.conversation.drain()
        if not first_time and not self._shown.become(events):
            self._start_over()
            self._shown.add(events)

    def _build(self, agents: TracedAgents, steps: list[Step], *, show: bool) -> Iterator[None]:
        for start in range(0, len(steps), _STEPS_AT_A_TIME):
            for step in steps[start : start + _STEPS_AT_A_TIME]:
                try:
                    agents.add(step)
                except (ValueError, OSError):  # its file was deleted or rewritten, which the next poll says
                    continue
            if show:
                self._shown.add(agents.conversation.drain())
            yield

    def _ours(self, trace: list[Step]) -> list[Step]:
        return trace if self._key is None else [step for step in trace if self._key == key_of(step, trace)]

    def _all_steps(self) -> Iterable[Step]:
        if self._snapshot and self._key in self._snapshot.parts:
            return self._snapshot.parts[self._key].steps
        return chain.from_iterable(map(self._ours, self._index.steps.values()))


class ListedTraces(TraceLog):
    """A session as it was when its files were listed. They are not looked at again."""

    def __init__(self, path: Path, sid: str, index: Index, part: TracedSession) -> None:
        super().__init__(path, sid, [])
        self._paths, self._part = sorted(part.files), part
        self._use(index)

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
            path, name = file, name_of(file)
        size, updated, _ = measured(part.files)
        # Stamped by content, so that a file's other conversations stay indexed while one grows.
        stamp = taken.fingerprint(part)
        as_listed = partial(ListedTraces, path, name, taken.index, part)
        yield Listing(name, path, "hot", TraceLog.format, size, updated, stamp, as_listed)
