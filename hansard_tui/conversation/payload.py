"""Builds an event's whole record when it is asked for, so that its text need not stay in memory."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from msgspec import Struct

from hansard_tui.conversation.values import present
from hansard_tui.log.decode import format_time, loads
from hansard_tui.log.events import CORRECTION, REQUEST, RESULT, TURN_START, Call, Event, Record
from hansard_tui.wire.content import mapping

_TARGET_FIELDS = {RESULT: "action_id", TURN_START: "parent_action_id", CORRECTION: "target_id"}


class Place(Struct):
    """Where some of a session's events were read from: usually a file."""

    sid: str
    name: str
    line: Callable[[int], bytes] = lambda _: b"{}"

    def load(self, line: int) -> Record:
        """Raises ValueError if the line can no longer be read."""
        return mapping(loads(self.line(line)))


# Gives the fields that the slim event lacks. Its last argument is the `detail` that was passed along with it.
Build = Callable[[Place, Event, Any], Record]


class Payload(Struct, gc=False):
    """The `Origin` of every event that the builder makes."""

    place: Place
    build: Build
    detail: Any = None

    @property
    def name(self) -> str:
        return self.place.name

    def record(self, event: Event) -> Record:
        record = {"v": 3, "sid": self.place.sid, "w": event.w, "seq": event.seq, "id": event.id}
        record |= {"ts": event.ts and format_time(event.ts), "type": event.type}
        record |= present(turn_id=event.turn_id, user_id=event.user_id, name=event.name, status=event.status)
        if event.type == TURN_START:
            record["context_message_ids"] = None if event.causes is None else list(event.causes)
        if event.target:
            record[_TARGET_FIELDS.get(event.type, "call_id")] = event.target
        if isinstance(event, Call):
            record |= present(model=event.model, rev=event.rev, fidelity="reconstructed")
        try:
            record |= self.build(self.place, event, self.detail)
        except (ValueError, OSError) as error:
            record["text"] = f"[{self.name}:{event.line} cannot be read: {error}]"
        return record | {"source": f"{self.name}:{event.line}"}


class Exchange(ABC):
    """One model call. Its bodies are rebuilt on demand; a method may raise ValueError, as `Place.load` does."""

    __slots__ = ()

    @abstractmethod
    def request_fields(self, place: Place) -> Record: ...

    @abstractmethod
    def response_fields(self, place: Place) -> Record: ...

    @abstractmethod
    def request_body(self, place: Place, since_line: int) -> Record | None:
        """If it is pieced together from earlier lines, it leaves out those before `since_line`."""

    @abstractmethod
    def response_body(self, place: Place) -> Record | None: ...


def exchanged(place: Place, event: Event, exchange: Exchange) -> Record:
    return exchange.request_fields(place) if event.type == REQUEST else exchange.response_fields(place)


def given(_place: Place, _event: Event, fields: Record | None) -> Record:
    """For an event whose few fields are kept in memory."""
    return dict(fields or {})
