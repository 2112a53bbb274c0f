"""Puts spans and log records back into their traces, and keeps the steps of each."""

from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from msgspec import Raw

from hansard_tui.log.base import Problem
from hansard_tui.log.decode import loads
from hansard_tui.sources.otlp.events import CHOICE, DETAILS, UNDERSTOOD, log_event
from hansard_tui.sources.otlp.files import Batch, Piece, TraceFile
from hansard_tui.sources.otlp.names import MODEL, RAW, TOOL, layout_of
from hansard_tui.sources.otlp.records import attributes, either, nanoseconds, otlp_id
from hansard_tui.sources.otlp.spans import FAR_AHEAD, Part, Span, SpanReader
from hansard_tui.sources.otlp.steps import Step, steps_of
from hansard_tui.sources.otlp.twins import SpanKey, Twins
from hansard_tui.wire.content import decoded, mapping

_SPANS_AT_A_TIME = 50

Touched = dict[str, list[Step]]  # the earlier steps of each trace that has changed


class Index:
    def __init__(self, paths: list[Path]) -> None:
        self.files = {path: TraceFile(path) for path in paths}
        self.reader = SpanReader()
        self.traces: dict[str, dict[str, Span]] = {}
        self.steps: dict[str, list[Step]] = {}  # by trace, in order
        self.skipped: Counter[str] = Counter()
        self._twins = Twins()
        self._parts: dict[SpanKey, list[Part]] = {}  # by the span that they belong to
        self._unjoined: dict[SpanKey, None] = {}
        self._stand_ins: dict[SpanKey, list[str]] = {}  # the names of the calls that only those parts show
        self._log_batches: set[int] = set()
        self._lone_call = ""  # the trace of the latest log record that named no span
        self._unread: dict[str | None, list[tuple[str, Piece]]] = {}  # by trace, if it has one

    def catch_up(self, touched: Touched) -> Iterator[None]:
        """Read what `poll` saw, pausing often."""
        for file in self.files.values():
            while file.tail.behind:
                for batch in file.batches():
                    yield from self._add_batch(batch, touched)
                yield
        while self._unjoined:
            self._join(self._unjoined.popitem()[0])
            yield
        for trace in list(touched):
            self._plan(trace, touched)
            yield

    def not_understood(self, paths: list[Path]) -> list[Problem]:
        """One problem for each kind of content in each file."""
        lines: dict[tuple[Path, str], list[int]] = {}
        for unread in self._unread.values():
            for what, piece in unread:
                lines.setdefault((piece.tail.path, what), []).append(piece.line)
        return [
            self.files[path].problem(_unread_text(what, len(numbers)), min(numbers))
            for (path, what), numbers in lines.items()
            if path in paths
        ]

    def puzzling_files(self) -> set[Path]:
        """Those that hold content which was not understood."""
        return {piece.tail.path for unread in self._unread.values() for _, piece in unread}

    def _add_batch(self, batch: Batch | None, touched: Touched) -> Iterator[None]:
        if batch is None:
            self.skipped["record without spans"] += 1
            return
        if batch.logs and self._is_repeat(batch):
            self.skipped["repeated log record"] += len(batch.logs)
            return
        add = self._add_log if batch.logs else self._add_span
        for number, (piece, source) in enumerate(batch.logs or batch.spans, 1):
            try:
                add(batch, piece, source, touched)
            except (ValueError, RecursionError) as error:
                reason = error if isinstance(error, ValueError) else "nested too deeply"
                batch.file.damaged(piece.line, piece.line, f"{'record' if batch.logs else 'span'} {number} is {reason}")
            if not number % _SPANS_AT_A_TIME:
                yield

    def _add_span(self, batch: Batch, piece: Piece, source: Raw, touched: Touched) -> None:
        span = self.reader.read(piece, source, batch.library)
        spans = self.traces[span.trace] if span.trace in touched else self._touch(span.trace, touched)
        if spans.setdefault(span.id, span) is not span:
            self.skipped["repeated span"] += 1
            return
        conversation, user = _named_by(batch.resource)
        span.conversation, span.user = span.conversation or conversation, span.user or user
        if FAR_AHEAD in (span.start, span.end):
            _flag_time(batch, piece)
        if span.kind == RAW and span.parent:
            self._add_part((span.trace, span.parent), Part(piece))
        elif span.kind is None:
            self.skipped["span that is no model call, tool or agent"] += 1
        if self._parts and (span.trace, span.id) in self._parts:
            self._unjoined[span.trace, span.id] = None

    def _add_log(self, batch: Batch, piece: Piece, source: Raw, touched: Touched) -> None:
        record = mapping(loads(bytes(source)))
        event = log_event(record)
        if event.name not in UNDERSTOOD:
            self.skipped["log record that is no model's message"] += 1
            if event.may_hold_content:
                self._unread.setdefault(None, []).append((f"a log record named {event.name[:60] or 'nothing'}", piece))
            return
        time = nanoseconds(either(record, "timeUnixNano", "time_unix_nano"))
        time = time or nanoseconds(either(record, "observedTimeUnixNano", "observed_time_unix_nano"))
        if not self.reader.clock.believes(time, piece.tail):
            _flag_time(batch, piece)
        part = Part(piece, event.name, time, batch.library)
        trace, span_id = (otlp_id(either(record, f"{name}Id", f"{name}_id")) for name in ("trace", "span"))
        if trace is None or span_id is None:
            trace = span_id = self._lone_call = self._lone_call_of(part)
        self._touch(trace, touched)
        self._add_part((trace, span_id), part)

    def _is_repeat(self, batch: Batch) -> bool:
        """Log records have no ids, but an exporter that tries again sends the whole batch again."""
        key = hash(tuple(bytes(source) for _, source in batch.logs))
        known = key in self._log_batches
        self._log_batches.add(key)
        return known

    def _lone_call_of(self, part: Part) -> str:
        before = self._parts.get((self._lone_call, self._lone_call))
        if before and not _starts_call(part, before[-1]):
            return self._lone_call
        return f"log.{len(self._parts)}"

    def _touch(self, trace: str, touched: Touched) -> dict[str, Span]:
        if trace not in touched:
            touched[trace] = self.steps.get(trace, [])
            self.traces.setdefault(trace, {})
        return self.traces[trace]

    def _add_part(self, key: SpanKey, part: Part) -> None:
        self._parts.setdefault(key, []).append(part)
        self._unjoined[key] = None

    def _join(self, key: SpanKey) -> None:
        """Give a span its parts. Log records that belong to no model or tool span are calls of their own."""
        trace, span_id = key
        spans, parts = self.traces[trace], self._parts[key]
        owner = spans.get(span_id)
        before = {name: spans.pop(name) for name in self._stand_ins.pop(key, ())}
        calls = _calls([part for part in parts if part.event])
        try:
            if owner and owner.piece and (owner.kind in (MODEL, TOOL) or not calls):
                held = (*(part for part in parts if not part.event), *(calls[-1] if calls else ()))
                spans[span_id] = self._read_again(owner, owner.piece, held)
                return
            for number, call in enumerate(calls):
                name = f"{span_id}.{number}"
                known = before.get(name)
                if known is None or known.parts != call:
                    known = self.reader.logged_call(trace, name if number else span_id, span_id, call)
                spans[name] = known
                self._stand_ins.setdefault(key, []).append(name)
        except (ValueError, OSError, RecursionError):
            self._unread.setdefault(None, []).append(("a record that could not be read again", parts[0].piece))

    def _read_again(self, span: Span, piece: Piece, parts: tuple[Part, ...]) -> Span:
        joined = self.reader.read(piece, piece.read(), span.library, parts)
        joined.conversation = joined.conversation or span.conversation
        joined.user = joined.user or span.user
        joined.placed = span.placed
        return joined

    def _plan(self, trace: str, touched: Touched) -> None:
        steps = self.steps[trace] = steps_of(self.traces[trace])
        for other in self._twins.meet(steps) - {trace}:
            self._keep(other, steps_of(self._touch(other, touched)))
        self._keep(trace, steps)

    def _keep(self, trace: str, steps: list[Step]) -> None:
        self.steps[trace] = self._twins.once(steps) if trace in self._twins.traces else steps
        unread = [step.content for step in self.steps[trace] if step.content.unread]
        if not any(step.span.kind == MODEL or step.scope.input for step in steps):
            unread += [span for span in self.traces[trace].values() if span.unread]
        if unread or trace in self._unread:
            self._unread[trace] = [(span.unread or "", span.place) for span in unread]


@lru_cache(maxsize=16)
def _named_by(resource: bytes) -> tuple[str | None, str | None]:
    """The conversation and the user of all that one process sends."""
    found = attributes(decoded(resource.decode(errors="replace")))
    layout = layout_of(tuple(found))
    return layout.conversation(found), layout.user(found)


def _calls(records: list[Part]) -> list[tuple[Part, ...]]:
    calls: list[list[Part]] = []
    for part in records:
        if not calls or _starts_call(part, calls[-1][-1]):
            calls.append([])
        calls[-1].append(part)
    return list(map(tuple, calls))


def _starts_call(part: Part, before: Part) -> bool:
    return before.event in (CHOICE, DETAILS) and part.event != CHOICE


def _flag_time(batch: Batch, piece: Piece) -> None:
    batch.file.damage.flag(piece.line, "a time is over a day ahead of this machine's clock, and is ignored")


def _unread_text(what: str, count: int) -> str:
    more = f", here and in {count - 1:,} more place{'s' * (count > 2)}" if count > 1 else ""
    return f"content was cut short or not understood, so people or actions may be missing: {what}{more}"
