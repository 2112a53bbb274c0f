"""What one view of a session knows: raw or corrected, whole or as of one event."""

from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator
from datetime import datetime, timedelta
from itertools import chain
from typing import Any

from msgspec.structs import replace

from hansard_tui.attribution.corrections import ATTRIBUTE_OF
from hansard_tui.attribution.index import Index
from hansard_tui.attribution.ordering import Groups, place_of
from hansard_tui.log.events import ATTRIBUTED, MESSAGE, TURN_TYPES, Correction, Event, Record, order_key, placed_at


class Facts:
    """Lookups give events as they were logged; `fixed` applies this view's corrections to one."""

    def __init__(
        self, index: Index, *, raw: bool = False, cut: Event | None = None, hidden: Collection[Event] = ()
    ) -> None:
        self.index = index
        self.raw = raw
        self.cut = cut
        self.hidden = hidden
        self._cut_key = None if cut is None else order_key(cut)
        self._whole = cut is None and not hidden
        self._corrected_ids: Collection[str] = () if raw else index.corrections
        self._fixed: dict[Event, Event] = {}
        self._applied: dict[tuple[str, str], list[Correction]] = {}
        self._disputed: dict[tuple[str, int], bool] = {}
        self._consumed_back_to: dict[int, int] = {}

    def known(self, event: Event) -> bool:
        if self._whole:
            return True
        return (self._cut_key is None or order_key(event) <= self._cut_key) and event not in self.hidden

    def corrections(self, event: Event) -> list[Correction]:
        if event.id not in self._corrected_ids:
            return []
        if (key := (event.id, event.type)) not in self._applied:
            self._applied[key] = [fix for fix in self.index.corrections_of(event) if self.known(fix)]
        return self._applied[key]

    def fixed(self, event: Event) -> Event:
        if event.id not in self._corrected_ids:
            return event
        if event not in self._fixed:
            changes: dict[str, Any] = {ATTRIBUTE_OF.get(fix.field, ""): fix.value for fix in self.corrections(event)}
            changes.pop("", None)
            self._fixed[event] = replace(event, **changes) if changes else event
        return self._fixed[event]

    def record(self, event: Event) -> Record:
        record = event.record()
        if event.id in self._corrected_ids:
            record.update({correction.field: correction.value for correction in self.corrections(event)})
        return record

    def get(self, event_id: str | None) -> Event | None:
        """The first event with an id."""
        return next(filter(self.known, self.index.with_id(event_id or "")), None)

    def resolve(self, message_id: str) -> Event | None:
        """The message with an id, corrected. An id that two different messages claim resolves to neither."""
        claims = self.index.messages.get(message_id)
        message = claims and (claims[0] if self._whole else next(filter(self.known, claims), None))
        if not claims or not message or (len(claims) > 1 and self._is_disputed(claims)):
            return None
        return self.fixed(message) if message_id in self._corrected_ids else message

    def action_of(self, result: Event) -> Event | None:
        """The action or output that a result names. If several have that id, the nearest before it."""
        named = self.index.with_id(self.fixed(result).target or "")
        place = place_of(named, result) if len(named) > 1 else 0
        nearest_first = map(named.__getitem__, chain(range(place - 1, -1, -1), range(place, len(named))))
        return next((action for action in nearest_first if action.type in ATTRIBUTED and self.known(action)), None)

    def belongs(self, event: Event, attribute: str, key: str | None) -> bool:
        """Whether an event that the index files under a key has that value in this view."""
        if self._whole and event.id not in self.index.corrections:
            return True
        return self.known(event) and getattr(self.fixed(event), attribute) == key

    def members(self, groups: Groups, key: str | None) -> Iterator[Event]:
        return (event for event in groups.get(key or "", ()) if self.belongs(event, groups.attribute, key))

    def first(self, groups: Groups, key: str | None) -> Event | None:
        if key is not None:
            for event in groups.get(key, ()):
                if self.belongs(event, groups.attribute, key):
                    return event
                if self._cut_key and order_key(event) > self._cut_key:
                    break
        return None

    def turn_start(self, turn_id: str | None) -> Event | None:
        return self.first(self.index.starts, turn_id)

    def previous_in_turn(self, event: Event, turn_id: str) -> Event | None:
        members = self.index.turns.get(turn_id, [])
        for place in range(place_of(members, event) - 1, -1, -1):
            member = members[place]
            if member.type in TURN_TYPES and self.belongs(member, "turn_id", turn_id):
                return member
        return None

    def messages_between(self, after: datetime, before: datetime) -> Iterator[Event]:
        times = self.index.message_times
        return filter(self.known, map(times.events.__getitem__, times.between(after, before)))

    def any_message_between(self, after: datetime, before: datetime) -> bool:
        found = bool(self.index.message_times.between(after, before))
        return found and (self._whole or any(self.messages_between(after, before)))

    def is_consumed(self, message: Event, other_than: str | None = None) -> bool:
        for citer in self.index.citers.get(message.id, ()):
            corrected = citer.id in self.index.corrections
            fixed = self.fixed(citer) if corrected else citer
            if fixed.turn_id == other_than or not self.known(citer):
                continue
            if (not corrected or message.id in (fixed.causes or ())) and self.first(self.index.ends, fixed.turn_id):
                return True
        return False

    def waiting(self, messages: Iterable[Event], turn_id: str | None) -> Iterator[Event]:
        """Those that no other turn consumed."""
        known, cited = messages if self._whole else filter(self.known, messages), self.index.citers
        return (message for message in known if message.id not in cited or not self.is_consumed(message, turn_id))

    def waiting_in_window(self, turn_id: str, start: datetime, window: timedelta) -> list[Event]:
        times = self.index.message_times
        low = high = bisect_left(times.times, start)
        while low and start - times.times[low - 1] <= window:
            low -= 1
        return sorted(self.waiting(times.events[low:high], turn_id), key=order_key)

    def last_waiting(self, turn_id: str, start: datetime) -> Event | None:
        """The last message in session order from before `start` that no other turn consumed."""
        times = self.index.message_times
        if times.lagging and (late := next(self.waiting(times.placed_after(start), turn_id), None)):
            return late
        messages = self.index.of_type(MESSAGE)
        newest = bisect_left(messages, start, key=placed_at) - 1
        place = self._last_unconsumed(messages, newest)
        found = [messages[place]] if place >= 0 else []
        if place != newest:
            # What this turn alone consumed was skipped with the rest, but still waits for it.
            cited = {id_ for event in self.index.turns.get(turn_id, ()) for id_ in self.fixed(event).causes or ()}
            own = [m for id_ in cited for m in self.index.messages.get(id_, ()) if m.ts and m.ts < start]
            found += self.waiting(own, turn_id)
        return max(found, key=order_key, default=None)

    def forget_corrections(self) -> None:
        self._fixed.clear()
        self._applied.clear()
        self.forget_message_places()

    def forget_message_places(self) -> None:
        self._consumed_back_to.clear()

    def _is_disputed(self, claims: list[Event]) -> bool:
        if (key := (claims[0].id, len(claims))) not in self._disputed:
            contents = ((claim.user_id, claim.record().get("text")) for claim in claims if self.known(claim))
            first = next(contents)
            self._disputed[key] = any(content != first for content in contents)
        return self._disputed[key]

    def _last_unconsumed(self, messages: list[Event], place: int) -> int:
        """Remembers the runs that it skips, or a long consumed history would be walked again for every turn."""
        skipped = []
        while place >= 0:
            message = messages[place]
            if place not in self._consumed_back_to and message.ts and any(self.waiting((message,), None)):
                break
            skipped.append(place)
            place = self._consumed_back_to.get(place, place - 1)
        self._consumed_back_to.update(dict.fromkeys(skipped, place))
        return place
