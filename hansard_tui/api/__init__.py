"""Reading and attributing from Python, with the names that programs written for `hansard` use."""

import gc
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

from hansard_tui.api.events import (
    AgentAction,
    AgentActionResult,
    AgentOutput,
    Answer,
    Attribution,
    Candidate,
    Correction,
    Event,
    Influence,
    Message,
    Note,
    ParticipantJoin,
    ParticipantLeave,
    Reason,
    TurnEnd,
    TurnStart,
    UnknownEvent,
    WriterEnd,
    WriterStart,
    public_event,
)
from hansard_tui.attribution.answers import answer_of
from hansard_tui.attribution.influences import influences_on
from hansard_tui.attribution.rules import verdict_of
from hansard_tui.errors import HansardError
from hansard_tui.integrity.doubts import doubts_about
from hansard_tui.log import events as types
from hansard_tui.log.base import Log
from hansard_tui.log.folder import FolderLog
from hansard_tui.log.memory import MemoryLog
from hansard_tui.log.schema import with_defaults
from hansard_tui.present.answers import answer_json, headline, influence_json
from hansard_tui.present.doubts import problem_notice
from hansard_tui.present.lines import plain
from hansard_tui.present.words import evidence, naming_of
from hansard_tui.sessions.corrections import applies
from hansard_tui.sessions.session import DEFAULT_WINDOW_S, Session
from hansard_tui.storage.catalog import open_log

__all__ = [
    "AgentAction",
    "AgentActionResult",
    "AgentOutput",
    "Answer",
    "Attribution",
    "Candidate",
    "Correction",
    "CorruptLogError",
    "Event",
    "Influence",
    "Message",
    "Note",
    "ParticipantJoin",
    "ParticipantLeave",
    "Reason",
    "SchemaVersionError",
    "TurnEnd",
    "TurnStart",
    "UnknownEvent",
    "WriterEnd",
    "WriterStart",
    "answer",
    "apply_corrections",
    "attribute",
    "event_from_json",
    "read_events",
    "read_session",
]

_READ_AS = "_slim"  # on an event that we read, its slim form, which spares `attribute` checking it again


class CorruptLogError(HansardError, ValueError):
    """What was given is not an event."""


class SchemaVersionError(CorruptLogError):
    """The event is in another version of the log format."""


@contextmanager
def _without_collection() -> Iterator[None]:
    """Building many objects that all stay alive sets off futile collections, which add two thirds to the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if not gc.get_freeze_count():  # this pair files them as old at once, which spares another tenth
            gc.freeze()
            gc.unfreeze()
        if was_enabled:
            gc.enable()


def read_session(directory: str | Path, *, on_truncated: Callable[[str], None] | None = None) -> list[Event]:
    """A session's events as they were logged, in session order, from any tier or format.

    Each problem in the log goes to `on_truncated`, or else becomes a warning. Raises `HansardError` if the path names
    no session.
    """
    return _read(open_log(Path(directory)), on_truncated)


def read_events(path: str | Path, on_truncated: Callable[[str], None] | None = None) -> list[Event]:
    """The events of one segment file."""
    Path(path).stat()
    return _read(FolderLog(Path(path), alone=True), on_truncated)


def event_from_json(data: Mapping[str, Any]) -> Event:
    return public_event(with_defaults(_slim(MemoryLog(), data).record()), [])


@_without_collection()
def attribute(
    events: Iterable[Event | Mapping[str, Any]],
    *,
    ambiguity_window_s: float = DEFAULT_WINDOW_S,
    use_corrections: bool = True,
) -> dict[str, Attribution]:
    """The verdict on every action and output, by event id. Events may also be dicts, or `hansard`'s own."""
    view = _session_of(events, ambiguity_window_s).view(raw=not use_corrections)
    verdicts = {}
    for event in view.attributed():
        verdict = verdict_of(view, event)
        cause = verdict.cause
        candidates = [Candidate(message.user_id or "", message.id) for message in cause.messages]
        sentence = evidence(view, event, cause)
        verdicts[event.id] = Attribution(
            event.id, cause.method, cause.confidence, candidates, list(verdict.markers), sentence
        )
    return verdicts


def answer(
    directory: str | Path, *, use_corrections: bool = True, on_truncated: Callable[[str], None] | None = None
) -> dict[str, Answer]:
    """Who asked for every action and output of a session, by event id. Problems are reported as by `read_session`."""
    view = _opened(open_log(Path(directory)), on_truncated, stacklevel=3).view(raw=not use_corrections)
    answers = {}
    for event in view.attributed():
        found = answer_json(event.id, answer_of(view, event), naming_of(view))
        answers[event.id] = Answer(
            event.id,
            found["grade"],
            candidates=[Candidate(**each) for each in found["candidates"]],
            rivals=[Candidate(**each) for each in found["rivals"]],
            reasons=[Reason(**each) for each in found["reasons"]],
            headline=plain(headline(view, event).spans),
            influences=[Influence(**influence_json(each)) for each in influences_on(view, event)],
        )
    return answers


def apply_corrections(events: Iterable[Event | Mapping[str, Any]]) -> Iterator[Event]:
    """The events in session order, with corrected fields replaced. Each lists its own in `corrections`."""
    session = _session_of([_as_record(event) for event in events], DEFAULT_WINDOW_S)
    view = session.view()
    for slim in session.events:
        yield public_event(with_defaults(view.record(slim)), _history(session, slim))


def _opened(log: Log, on_problem: Callable[[str], None] | None, stacklevel: int) -> Session:
    session = Session(log).read_all()
    for problem in doubts_about(session, settled=True):
        if on_problem:
            on_problem(problem_notice(problem))
        else:
            warnings.warn(ascii(problem_notice(problem))[1:-1], stacklevel=stacklevel)
    return session


def _read(log: Log, on_problem: Callable[[str], None] | None) -> list[Event]:
    with _without_collection():
        session = _opened(log, on_problem, stacklevel=4)
        events = [public_event(with_defaults(slim.record()), []) for slim in session.events]
    for event, slim in zip(events, session.events, strict=True):
        event.__dict__[_READ_AS] = slim
    return events


def _history(session: Session, event: types.Event) -> list[types.Record]:
    """Each correction that names an event, applied or not."""
    history: list[types.Record] = []
    fixes = cast(list[types.Correction], session.index.corrections.get(event.id, []))
    values = event.record() if fixes else {}
    for fix in fixes:
        change = {"field": fix.field, "from": values.get(fix.field), "to": fix.value, "applied": applies(fix, event)}
        source = {"by": fix.w, "by_user": fix.user_id, "correction_id": fix.id}
        history.append(change | source | {"reason": fix.record().get("reason", "")})
        if change["applied"]:
            values[fix.field] = fix.value
    return history


def _as_record(event: Event | Mapping[str, Any]) -> Mapping[str, Any]:
    return event if isinstance(event, Mapping) else event.to_json_dict()


def _slim(log: MemoryLog, record: Mapping[str, Any]) -> types.Event:
    try:
        return log.append(dict(record))
    except ValueError as reason:
        raise (CorruptLogError if record.get("v", 3) == 3 else SchemaVersionError)(str(reason)) from None


def _session_of(events: Iterable[Event | Mapping[str, Any]], window_s: float) -> Session:
    log = MemoryLog()
    for event in events:
        if isinstance(event, Event) and _READ_AS in event.__dict__:
            log.adopt(event.__dict__[_READ_AS])
        else:
            _slim(log, _as_record(event))
    return Session(log, window_s).read_all()
