"""The events that a growing file has given so far, and how a late span amends them."""

from collections import deque
from itertools import count
from typing import Any

from msgspec.structs import replace

from hansard_tui.conversation.payload import Payload, given
from hansard_tui.log.events import (
    ACTION,
    CORRECTION,
    DAWN,
    MESSAGE,
    OUTPUT,
    REQUEST,
    RESPONSE,
    RESULT,
    TURN_END,
    TURN_START,
    Correction,
    Event,
)

# By type of event: the attributes that a correction can change, with their names in a record.
_CORRECTABLE = {
    MESSAGE: {"user_id": "user_id"},
    TURN_START: {"causes": "context_message_ids"},
    ACTION: {"turn_id": "turn_id", "name": "name", "target": "call_id"},
    OUTPUT: {"turn_id": "turn_id"},
    RESULT: {"turn_id": "turn_id", "status": "status", "target": "action_id"},
    REQUEST: {"turn_id": "turn_id", "model": "model", "rev": "rev"},
    RESPONSE: {"turn_id": "turn_id", "status": "status", "model": "model"},
}
_CORRECTOR = "a later span"


class ShownEvents:
    def __init__(self) -> None:
        self.queue: deque[Event] = deque()  # those that are yet to be read
        self._numbers = count(1)
        self._at = DAWN
        self._by_id: dict[str, Event] = {}
        self._unfiled: list[Event] = []  # most logs never grow, so they are filed only when that is needed
        self._corrected: dict[Event, Event] = {}
        self._lingering: set[str] = set()  # starts and ends of turns that were shown, and no longer stand

    @property
    def is_empty(self) -> bool:
        return not self._by_id and not self._unfiled

    def add(self, events: list[Event]) -> None:
        if self._lingering:
            events = [event for event in events if event.id not in self._lingering]
        for event in events:
            event.seq = next(self._numbers)
        self._unfiled += events
        self.queue += events

    def name_user(self, event_id: str, user: str | None) -> None:
        event = self._filed()[event_id]
        self._amend(event, replace(self._corrected.get(event, event), user_id=user))

    def become(self, events: list[Event]) -> bool:
        """Show these from now on. False, with nothing done, if what was shown cannot be corrected into them."""
        shown, wanted = self._filed(), {event.id: event for event in events}
        gone = [event for event in shown.values() if event.id not in wanted or wanted[event.id].w != event.w]
        if any(event.type not in (TURN_START, TURN_END) or event.id in wanted for event in gone):
            return False
        self._lingering = {event.id for event in gone}
        self.add([event for event in events if event.id not in shown])
        for event in events:
            if event.id in shown:
                self._amend(shown[event.id], event)
        return True

    def _amend(self, old: Event, new: Event) -> None:
        old.origin, old.line = new.origin, new.line
        if old.type == REQUEST:
            old.user_id = new.user_id  # nothing is filed under it, and one correction a call would bury the others
        elif old.type == TURN_START:
            old.target = new.target  # a correction cannot name it
        now = self._corrected.get(old, old)
        for attribute, field in _CORRECTABLE.get(old.type, {}).items():
            value = getattr(new, attribute)
            if value != getattr(now, attribute):
                self._corrected[old] = new
                self._correct(old, field, list(value) if isinstance(value, tuple) else value)

    def _correct(self, event: Event, field: str, value: Any) -> None:
        assert isinstance(event.origin, Payload)
        origin = Payload(event.origin.place, given, {"field": field, "value": value})
        seq = next(self._numbers)
        correction = Correction(CORRECTION, f"k_{seq}", self._at, self._at, event.w, seq, origin, event.line)
        correction.user_id, correction.target, correction.field, correction.value = _CORRECTOR, event.id, field, value
        self.queue.append(correction)

    def _filed(self) -> dict[str, Event]:
        for event in self._unfiled:
            self._by_id[event.id] = event
            self._at = max(self._at, event.at)
        self._unfiled = []
        return self._by_id
