"""Reading and attributing from Python, with the names that programs written for `hansard` use."""

import gc
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar

from msgspec import Struct

from hansard_tui.attribution.rules import DEFAULT_WINDOW_S
from hansard_tui.catalog import open_session
from hansard_tui.errors import HansardError
from hansard_tui.log import events as types
from hansard_tui.log.memory import MemoryLog
from hansard_tui.log.schema import ENVELOPE, FIELDS
from hansard_tui.present.words import evidence
from hansard_tui.timeline import Session as Timeline


class CorruptLogError(HansardError, ValueError):
    """What was given is not an event."""


class SchemaVersionError(CorruptLogError):
    """The event is in another version of the log format."""


class Event:
    """One event. Its fields are attributes; an optional one that was left out is None."""

    __slots__ = ("_record", "_slim", "corrections")
    _BY_TYPE: ClassVar[dict[str, type["Event"]]] = {}

    def __init_subclass__(cls, of_type: str | None = None) -> None:
        if of_type:
            cls._BY_TYPE[of_type] = cls

    def __init__(self, record: types.Record, slim: types.Event | None = None) -> None:
        self._record = record
        self._slim = slim  # spares `attribute` from checking the record again
        self.corrections: list[types.Record] = []

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name in self._record:
            return self._record[name]
        if name == "redacted":
            return []
        if name in ENVELOPE or name in FIELDS.get(self._record["type"], ()):
            return None
        raise AttributeError(f"{self._record['type']} has no field {name}")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Event) and self._record == other._record

    def __hash__(self) -> int:
        return hash(self._record["id"])

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._record!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._record,)

    def payload(self) -> types.Record:
        return {name: value for name, value in self._record.items() if name not in ENVELOPE}

    def to_json_dict(self) -> types.Record:
        return dict(self._record)


class WriterStart(Event, of_type=types.WRITER_START): ...


class WriterEnd(Event, of_type=types.WRITER_END): ...


class ParticipantJoin(Event, of_type=types.JOIN): ...


class ParticipantLeave(Event, of_type=types.LEAVE): ...


class Message(Event, of_type=types.MESSAGE): ...


class TurnStart(Event, of_type=types.TURN_START): ...


class TurnEnd(Event, of_type=types.TURN_END): ...


class AgentAction(Event, of_type=types.ACTION): ...


class AgentActionResult(Event, of_type=types.RESULT): ...


class AgentOutput(Event, of_type=types.OUTPUT): ...


class Note(Event, of_type=types.NOTE): ...


class Correction(Event, of_type=types.CORRECTION): ...


class UnknownEvent(Event):
    """Any type that `hansard` has no class for, `model.request` and `model.response` among them."""

    @property
    def raw_type(self) -> str:
        return str(self._record["type"])


class Candidate(Struct, frozen=True):
    user_id: str
    message_id: str


class Attribution(Struct, frozen=True):
    event_id: str
    method: str
    confidence: float
    candidates: list[Candidate]
    markers: list[str]
    evidence: str


@contextmanager
def _without_collection() -> Iterator[None]:
    """Building many objects that all stay alive sets off one futile garbage collection after another."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_without_collection()
def read_session(directory: str | Path, *, on_truncated: Callable[[str], None] | None = None) -> list[Event]:
    """A session's events as they were logged, in session order, from any tier or format.

    Each problem in the log goes to `on_truncated`, or else becomes a warning. Raises `HansardError` if the path names
    no session.
    """
    timeline = open_session(Path(directory))
    timeline.log.watches_clocks = False
    timeline.read_all()
    for problem in timeline.log.problems():
        if on_truncated:
            on_truncated(str(problem))
        else:
            warnings.warn(ascii(str(problem))[1:-1], stacklevel=3)
    return [_public(event.record(), event) for event in timeline.events]


def read_events(path: str | Path, on_truncated: Callable[[str], None] | None = None) -> list[Event]:
    """The events of one segment file."""
    name = Path(path).name
    return [
        event
        for event in read_session(path, on_truncated=on_truncated)
        if event._slim and event._slim.origin.name == name
    ]


def event_from_json(data: Mapping[str, Any]) -> Event:
    slim = _slim(MemoryLog(), data)
    return _public(slim.record())


@_without_collection()
def attribute(
    events: Iterable[Event | Mapping[str, Any]],
    *,
    ambiguity_window_s: float = DEFAULT_WINDOW_S,
    use_corrections: bool = True,
) -> dict[str, Attribution]:
    """The verdict on every action and output, by event id. Events may also be dicts, or `hansard`'s own."""
    view = _timeline(events, ambiguity_window_s).view(raw=not use_corrections)
    verdicts = {}
    for event in view.attributed():
        verdict = view.verdict(event)
        cause = verdict.cause
        candidates = [Candidate(message.user_id or "", message.id) for message in cause.messages]
        sentence = evidence(view, event, cause)
        verdicts[event.id] = Attribution(
            event.id, cause.method, cause.confidence, candidates, list(verdict.markers), sentence
        )
    return verdicts


def apply_corrections(events: Iterable[Event | Mapping[str, Any]]) -> Iterator[Event]:
    """The events in session order, with corrected fields replaced. Each lists its own in `corrections`."""
    timeline = _timeline(events, DEFAULT_WINDOW_S)
    view = timeline.view()
    for slim in timeline.events:
        event = _public(view.record(slim))
        event.corrections = [correction.record() for correction in view.corrections(slim)]
        yield event


def _public(record: types.Record, slim: types.Event | None = None) -> Event:
    return Event._BY_TYPE.get(record["type"], UnknownEvent)(record, slim)


def _slim(log: MemoryLog, record: Mapping[str, Any]) -> types.Event:
    try:
        return log.append(dict(record))
    except ValueError as reason:
        raise (CorruptLogError if record.get("v", 3) == 3 else SchemaVersionError)(str(reason)) from None


def _timeline(events: Iterable[Event | Mapping[str, Any]], window_s: float) -> Timeline:
    log = MemoryLog()
    for event in events:
        if isinstance(event, Event) and event._slim:
            log.adopt(event._slim)
        else:
            _slim(log, event if isinstance(event, Mapping) else event.to_json_dict())
    return Timeline(log, window_s).read_all()
