"""Events and verdicts as the Python API gives them: the dataclasses that programs written for `hansard` expect."""

from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, dataclass_transform

from hansard_tui.log import events as types
from hansard_tui.log.events import Record

_ENVELOPE = ("v", "sid", "w", "seq", "id", "ts", "mono")
_CLASSES: dict[str, type["Event"]] = {}


@dataclass_transform(kw_only_default=True, frozen_default=True, field_specifiers=(field,))
class _Frozen:
    def __init_subclass__(cls) -> None:
        dataclass(cls, frozen=True, kw_only=True)


class Event(_Frozen):
    """Fields that its class does not name are in `extra`, and can be read as attributes too."""

    type: ClassVar[str] = ""
    _own: ClassVar[tuple[str, ...]] = ()
    _named: ClassVar[frozenset[str]] = frozenset(_ENVELOPE)
    sid: str
    w: str
    seq: int
    id: str
    ts: str = ""
    mono: float = 0.0
    v: int = 3
    extra: Record | None = None
    corrections: list[Record] = field(default_factory=list)

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls._own = tuple(each.name for each in fields(cls)[len(fields(Event)) :])
        cls._named = frozenset((*_ENVELOPE, *cls._own))
        if isinstance(cls.type, str):
            _CLASSES[cls.type] = cls

    def __getattr__(self, name: str) -> Any:
        unnamed = self.__dict__.get("extra") or self.__dict__.get("body") or {}
        if name not in unnamed:
            raise AttributeError(f"{type(self).__name__} has no field {name}")
        return unnamed[name]

    def __getstate__(self) -> Record:
        """A copy or a pickle takes the fields, and no link to the log."""
        return {each.name: getattr(self, each.name) for each in fields(self)}

    def payload(self) -> Record:
        return {name: getattr(self, name) for name in self._own}

    def to_json_dict(self) -> Record:
        envelope = {name: getattr(self, name) for name in _ENVELOPE}
        return envelope | {"type": self.type} | self.payload() | (self.extra or {})


class WriterStart(Event):
    type = types.WRITER_START
    writer_id: str = ""
    meta: Record = field(default_factory=dict)
    redacted: list[str] = field(default_factory=list)


class WriterEnd(Event):
    type = types.WRITER_END
    reason: str = "complete"


class ParticipantJoin(Event):
    type = types.JOIN
    user_id: str
    display_name: str | None = None


class ParticipantLeave(Event):
    type = types.LEAVE
    user_id: str


class Message(Event):
    type = types.MESSAGE
    user_id: str
    text: str
    client_ts: str | None = None
    redacted: list[str] = field(default_factory=list)


class TurnStart(Event):
    type = types.TURN_START
    turn_id: str
    context_message_ids: list[str] | None = None


class TurnEnd(Event):
    type = types.TURN_END
    turn_id: str
    status: str = "ok"


class AgentAction(Event):
    type = types.ACTION
    turn_id: str
    kind: str
    name: str
    args: Record = field(default_factory=dict)
    caused_by: list[str] | None = None
    redacted: list[str] = field(default_factory=list)


class AgentActionResult(Event):
    type = types.RESULT
    action_id: str
    turn_id: str = ""
    status: str
    output: Any = None
    error: str | None = None
    duration_ms: float | None = None
    redacted: list[str] = field(default_factory=list)


class AgentOutput(Event):
    type = types.OUTPUT
    turn_id: str
    text: str
    caused_by: list[str] | None = None
    redacted: list[str] = field(default_factory=list)


class Note(Event):
    type = types.NOTE
    text: str
    redacted: list[str] = field(default_factory=list)


class Correction(Event):
    type = types.CORRECTION
    redacted: list[str] = field(default_factory=list)
    target_id: str
    field: str
    value: Any = None
    user_id: str
    reason: str = ""


class UnknownEvent(Event):
    """Any type that `hansard` has no class for, `model.request` and `model.response` among them."""

    raw_type: str
    body: Record = field(default_factory=dict)

    @property
    def type(self) -> str:  # type: ignore[override]
        return self.raw_type

    def payload(self) -> Record:
        return dict(self.body)


@dataclass(frozen=True, slots=True)
class Candidate:
    user_id: str
    message_id: str


@dataclass(frozen=True, slots=True)
class Attribution:
    event_id: str
    method: str
    confidence: float
    candidates: list[Candidate]
    markers: list[str]
    evidence: str


@dataclass(frozen=True, slots=True)
class Reason:
    kind: str
    text: str
    event_id: str | None


@dataclass(frozen=True, slots=True)
class Influence:
    kind: str
    event_id: str | None
    user_id: str | None
    excerpt: str


@dataclass(frozen=True, slots=True)
class Answer:
    event_id: str
    grade: str
    candidates: list[Candidate]
    rivals: list[Candidate]
    reasons: list[Reason]
    headline: str
    influences: list[Influence]  # those that tell the agent what to do; `why` also lists where its values came from


def public_event(record: Record, corrections: list[Record]) -> Event:
    """Takes over a record that has all the fields of its type."""
    kind = record.pop("type")
    of_class = _CLASSES.get(kind, UnknownEvent)
    known = (Event if of_class is UnknownEvent else of_class)._named
    others = None
    if not known.issuperset(record):
        others = {name: record.pop(name) for name in list(record) if name not in known}
    if of_class is UnknownEvent:
        record |= {"raw_type": kind, "body": others or {}}
    else:
        record["extra"] = others
    record["corrections"] = corrections
    # A frozen dataclass sets its fields one slow call at a time.
    event = object.__new__(of_class)
    object.__setattr__(event, "__dict__", record)
    return event
