"""The slim record kept in memory for each event. Payloads stay on disk until `Event.record` asks for them."""

from collections.abc import Sequence
from datetime import UTC, datetime
from operator import attrgetter
from typing import Any, Final, Protocol

from msgspec import Struct

WRITER_START: Final = "writer.start"
WRITER_END: Final = "writer.end"
JOIN: Final = "participant.join"
LEAVE: Final = "participant.leave"
MESSAGE: Final = "message"
TURN_START: Final = "turn.start"
TURN_END: Final = "turn.end"
ACTION: Final = "agent.action"
RESULT: Final = "agent.action_result"
OUTPUT: Final = "agent.output"
NOTE: Final = "note"
CORRECTION: Final = "correction"
REQUEST: Final = "model.request"
RESPONSE: Final = "model.response"

ATTRIBUTED: Final = frozenset({ACTION, OUTPUT})

UNNAMED: Final = "user"  # a person whom the log does not name
TURN_TYPES: Final = frozenset({TURN_START, ACTION, RESULT, OUTPUT, TURN_END})
_SUCCESSES: Final = frozenset({"ok", "success", "succeeded"})
# `completed` says only that something returned, and a status that is missing says nothing.
_NOT_FAILURES: Final = _SUCCESSES | {"completed", ""}

# The place of an event that has no readable time and nothing before it.
DAWN: Final = datetime(1, 1, 3, tzinfo=UTC)

Record = dict[str, Any]
OrderKey = tuple[datetime, str, int]


def is_failure(status: str | None) -> bool:
    return status is not None and status not in _NOT_FAILURES and status.strip().lower() not in _NOT_FAILURES


class Origin(Protocol):
    """Where an event's payload is kept. Events are not garbage-collected in cycles, so it must hold none."""

    @property
    def name(self) -> str:
        """The file's name, for messages."""

    def record(self, event: "Event") -> Record: ...


class Event(Struct, gc=False, eq=False):
    """What ordering, attribution and navigation need of one event. Compared and hashed by identity."""

    type: str
    id: str
    ts: datetime | None  # None when the log's own time is unreadable
    at: datetime  # the latest `ts` so far from this writer, which is what places the event
    w: str
    seq: int
    origin: Origin
    line: int
    turn_id: str | None = None
    user_id: str | None = None
    name: str | None = None  # an action's tool
    status: str | None = None
    causes: Sequence[str] | None = None  # `caused_by`, or a turn's `context_message_ids`
    target: str | None = None  # the event that it refers to: `action_id`, `call_id` or `target_id`

    def record(self) -> Record:
        """The whole event as it was logged, in a dict that the caller may change."""
        return self.origin.record(self)

    @property
    def failed(self) -> bool:
        return is_failure(self.status)

    @property
    def succeeded(self) -> bool:
        """The log says so. An event may have neither failed nor succeeded."""
        return (self.status or "").strip().lower() in _SUCCESSES

    def __repr__(self) -> str:
        return f"<{self.type} {self.id}>"


class Call(Event, gc=False):
    """A `model.request` or a `model.response`."""

    model: str | None = None
    rev: str | None = None


class Correction(Event, gc=False):
    field: str = ""
    value: Any = None


placed_at: "attrgetter[datetime]" = attrgetter("at")
order_key: "attrgetter[OrderKey]" = attrgetter("at", "w", "seq")
