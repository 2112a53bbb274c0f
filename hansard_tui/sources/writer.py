"""Numbers, names and orders the events of one agent, and keeps its turns."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from msgspec import Struct

from hansard_tui.log.events import (
    DAWN,
    MESSAGE,
    NOTE,
    REQUEST,
    RESPONSE,
    TURN_END,
    TURN_START,
    Call,
    Event,
)
from hansard_tui.sources.payload import Exchange, Payload, Place, exchanged, given

UNNAMED = "user"  # a person whom the log does not name
# Separates a message from the turn that answers it when the log has one time for both.
TICK = timedelta(microseconds=1)
# The status of a result for which the log does not say whether it was a success.
RETURNED = "completed"
# Each mid-turn message repeats the context before it, so the list must not grow for ever.
MAX_CONTEXT = 100

Context = Sequence[str] | None


class Turn(Struct):
    id: str
    context: Context  # None where the log does not show what the agent was answering
    started: datetime | None
    parent_action: str | None = None  # the call that started this subagent
    open: bool = True


class Outbox:
    """The events of a session that have not been handed out yet."""

    def __init__(self) -> None:
        self.events: list[Event] = []
        self.ids: set[str] = set()

    def drain(self) -> list[Event]:
        events, self.events = self.events, []
        return events


class Writer:
    def __init__(self, outbox: Outbox, name: str) -> None:
        self.outbox = outbox
        self.name = name
        self.seq = 0
        self.at = DAWN

    def emit(
        self,
        kind: str,
        id: str,
        ts: datetime | None,
        origin: Payload,
        line: int,
        turn_id: str | None = None,
        target: str | None = None,
        shape: type[Event] = Event,
    ) -> Event:
        """A new event, whose other slim fields the caller sets. An id that is taken gets a suffix."""
        outbox = self.outbox
        self.seq = seq = self.seq + 1
        if id in outbox.ids:
            id = f"{id}~{self.name}.{seq}"
        outbox.ids.add(id)
        if ts is not None and ts > self.at:
            self.at = ts
        event = shape(kind, id, ts, self.at, self.name, seq, origin, line, turn_id, None, None, None, None, target)
        outbox.events.append(event)
        return event

    def message(self, key: str, ts: datetime | None, origin: Payload, line: int, user: str = UNNAMED) -> str:
        event = self.emit(MESSAGE, "m_" + key, ts, origin, line)
        event.user_id = user
        return event.id

    def note(self, key: str, ts: datetime | None, origin: Payload, line: int) -> None:
        self.emit(NOTE, "n_" + key, ts, origin, line)

    def begin(self, turn: Turn, place: Place, line: int, continues: Turn | None = None) -> Turn:
        origin = Payload(place, given, continues and {"continues": continues.id})
        event = self.emit(TURN_START, turn.id, turn.started, origin, line, None, turn.parent_action)
        turn.id = event.turn_id = event.id
        event.causes = turn.context
        return turn

    def widen(self, turn: Turn, key: str, messages: Sequence[str], place: Place, line: int) -> Turn:
        """Go on with a turn whose model has now been shown further messages.

        A turn has one context, so the rest becomes a turn of its own: what was already under way is not
        credited to the newcomers. It keeps the original start time, so that they still count as mid-turn.
        """
        self.end(turn, None if self.at is DAWN else self.at, place, line)
        context = (*(turn.context or ()), *messages)[-MAX_CONTEXT:] or None
        return self.begin(Turn("t_" + key, context, turn.started, turn.parent_action), place, line, turn)

    def end(self, turn: Turn | None, ts: datetime | None, place: Place, line: int, status: str | None = None) -> None:
        if turn is not None and turn.open:
            turn.open = False
            self.emit(TURN_END, "x" + turn.id[1:], ts, Payload(place, given), line, turn.id).status = status

    def request(
        self, key: str, ts: datetime | None, origin: Payload, line: int, turn: Turn, model: str | None, rev: str | None
    ) -> Call:
        call = self.emit(REQUEST, "e_" + key, ts, origin, line, turn.id, None, Call)
        assert isinstance(call, Call)
        call.model, call.rev = model, rev
        return call

    def response(self, request: Call, ts: datetime | None, model: str | None, status: str = "ok") -> None:
        origin = request.origin
        assert isinstance(origin, Payload)
        call = self.emit(RESPONSE, "c" + request.id[1:], ts, origin, request.line, request.turn_id, request.id, Call)
        assert isinstance(call, Call)
        call.model, call.status = model, status


def call_origin(place: Place, exchange: Exchange) -> Payload:
    return Payload(place, exchanged, exchange)
