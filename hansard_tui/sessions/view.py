"""A session as one reader sees it: raw or corrected, whole or as of one event."""

from bisect import bisect_left
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from functools import cached_property
from itertools import chain, islice
from operator import attrgetter
from typing import TYPE_CHECKING, Any, Self, cast

from msgspec import Struct
from msgspec.structs import replace

from hansard_tui.log.events import (
    ATTRIBUTED,
    CORRECTION,
    JOIN,
    REQUEST,
    RESPONSE,
    RESULT,
    TURN_TYPES,
    Call,
    Correction,
    Event,
    Record,
    order_key,
)
from hansard_tui.sessions.corrections import ATTRIBUTE_OF
from hansard_tui.sessions.ordering import Groups, before, count_through, place_of

if TYPE_CHECKING:
    from hansard_tui.sessions.session import Session

_NEARBY = 64  # events


class Update(Struct, eq=False):
    """What one `Session.advance` brought."""

    new: list[Event]
    restarted: bool = False  # the log was rewritten, and all that came before is void
    is_history: bool = False  # it was there before we began to watch, so nothing has been derived yet


class Stage:
    """Work that is derived from one view. The view makes it on first use, holds it, and tells it of new events."""

    def __init__(self, view: "View") -> None:
        self.view = view

    @classmethod
    def of(cls, view: "View") -> Self:
        try:
            return view.stages[cls]  # type: ignore[return-value]
        except KeyError:
            stage = view.stages[cls] = cls(view)
            return stage

    def note(self, update: Update) -> None:
        """Forget whatever the update may have changed. Other stages may not have done so yet."""


class View:
    """Lookups give events as they were logged; `corrected` applies this view's corrections to one."""

    def __init__(
        self, session: "Session", *, raw: bool = False, cut: Event | None = None, hidden: Collection[Event] = ()
    ) -> None:
        self.session = session
        self.log = session.log
        self.index = session.index
        self.raw = raw
        self.cut = cut
        self.hidden = hidden
        self.is_whole = cut is None and not hidden
        self.corrected_ids: Collection[str] = () if raw else self.index.corrections
        self.stages: dict[type[Stage], Stage] = {}
        self._cut_key = cut and order_key(cut)
        self._corrected: dict[Event, Event] = {}
        self._applied: dict[tuple[str, str], list[Correction]] = {}
        self._disputed: dict[tuple[str, int], bool] = {}

    def note(self, update: Update) -> None:
        if self.is_correcting(update):
            self._corrected.clear()
            self._applied.clear()
        for stage in list(self.stages.values()):
            stage.note(update)

    def is_correcting(self, update: Update) -> bool:
        """Whether it brought a correction, or an event that one was waiting for."""
        return any(event.type == CORRECTION or event.id in self.index.corrections for event in update.new)

    @cached_property
    def uncorrected(self) -> "View":
        if self.is_whole:
            return self.session.view(raw=True)
        return View(self.session, raw=True, cut=self.cut, hidden=self.hidden)

    # One event

    def known(self, event: Event) -> bool:
        if self.is_whole:
            return True
        if self._cut_key and order_key(event) > self._cut_key:
            return False
        return event not in self.hidden

    def corrections(self, event: Event) -> list[Correction]:
        if event.id not in self.corrected_ids:
            return []
        key = event.id, event.type
        if key not in self._applied:
            self._applied[key] = [fix for fix in self.index.corrections_of(event) if self.known(fix)]
        return self._applied[key]

    def corrected(self, event: Event) -> Event:
        if event.id not in self.corrected_ids:
            return event
        if event not in self._corrected:
            fixes = [fix for fix in self.corrections(event) if fix.field in ATTRIBUTE_OF]
            changes: dict[str, Any] = {ATTRIBUTE_OF[fix.field]: fix.value for fix in fixes}
            self._corrected[event] = replace(event, **changes) if changes else event
        return self._corrected[event]

    def record(self, event: Event) -> Record:
        record = event.record()
        if event.id in self.corrected_ids:
            record.update({correction.field: correction.value for correction in self.corrections(event)})
        return record

    def get(self, event_id: str | None) -> Event | None:
        """The first event with an id."""
        return next(filter(self.known, self.index.with_id(event_id or "")), None)

    def resolve(self, message_id: str) -> Event | None:
        """The message with an id, corrected. An id that two different messages claim resolves to neither."""
        claims = self.index.messages.get(message_id)
        if not claims:
            return None
        message = claims[0] if self.is_whole else next(filter(self.known, claims), None)
        if message is None or (len(claims) > 1 and self._is_disputed(claims)):
            return None
        return self.corrected(message)

    def _is_disputed(self, claims: Sequence[Event]) -> bool:
        if claims[0].id in self.log.disputed_ids:
            return True
        key = claims[0].id, len(claims)
        if key not in self._disputed:
            contents = ((claim.user_id, claim.record().get("text")) for claim in claims if self.known(claim))
            first = next(contents)
            self._disputed[key] = any(content != first for content in contents)
        return self._disputed[key]

    # Groups of events

    def belongs(self, event: Event, attribute: str, key: str | None) -> bool:
        """Whether an event that the index files under a key has that value in this view."""
        if self.is_whole and event.id not in self.index.corrections:
            return True
        return self.known(event) and getattr(self.corrected(event), attribute) == key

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

    def latest_before(self, groups: Groups, key: str | None, event: Event) -> Event | None:
        earlier = before(groups.get(key or "", []), event)
        return next((member for member in earlier if self.belongs(member, groups.attribute, key)), None)

    def of_type(self, kind: str) -> list[Event]:
        events = self.index.of_type(kind)
        return events[: count_through(events, self.cut)]

    def events(self) -> Iterator[Event]:
        return islice(self.index.events, count_through(self.index.events, self.cut))

    def position(self, event: Event) -> int:
        """Among the events that this view knows."""
        place = place_of(self.index.events, event)
        return place - bisect_left(self._hidden_places, place)

    def events_at(self, places: range) -> list[Event]:
        events = self.index.events
        start, stop = places.start, places.stop
        for hidden in self._hidden_places:
            start += hidden <= start
            stop += hidden < stop
        found = events[start : min(stop, count_through(events, self.cut))]
        return list(filter(self.known, found)) if self.hidden else found

    @cached_property
    def _hidden_places(self) -> list[int]:
        return sorted(place_of(self.index.events, event) for event in self.hidden)

    def attributed(self) -> list[Event]:
        """Every action and output, in session order."""
        return [event for event in self.events() if event.type in ATTRIBUTED]

    def writers(self) -> list[str]:
        return sorted(set(map(attrgetter("w"), self.events())))

    def participants(self) -> list[str]:
        index = self.index
        people = {user_id for user_id in index.speakers if self.first(index.speakers, user_id)}
        fixes = cast(list[Correction], index.of_type(CORRECTION))
        to_newcomers = {fix.target or "" for fix in fixes if fix.field == "user_id" and str(fix.value) not in people}
        reassigned = [message for target in to_newcomers for message in index.messages.get(target, ())]
        for event in filter(self.known, (*index.of_type(JOIN), *reassigned)):
            people.add(self.corrected(event).user_id or "")
        return sorted(people)

    def messages_between(self, after: datetime, until: datetime) -> Iterator[Event]:
        times = self.index.message_times
        return filter(self.known, map(times.events.__getitem__, times.between(after, until)))

    def any_message_between(self, after: datetime, until: datetime) -> bool:
        if not self.index.message_times.between(after, until):
            return False
        return self.is_whole or any(self.messages_between(after, until))

    # Turns, actions and model calls

    def turn_start(self, turn_id: str | None) -> Event | None:
        return self.first(self.index.starts, turn_id)

    def start_of(self, event: Event) -> Event | None:
        """The start of an event's turn."""
        return self.first(self.index.starts, self.corrected(event).turn_id)

    def previous_in_turn(self, event: Event, turn_id: str) -> Event | None:
        for member in before(self.index.turns.get(turn_id, []), event):
            if member.type in TURN_TYPES and self.belongs(member, "turn_id", turn_id):
                return member
        return None

    def action_of(self, result: Event) -> Event | None:
        """The action or output that a result names. If several have that id, the nearest before it."""
        target = self.corrected(result).target or ""
        for action in islice(before(self.index.events, result), _NEARBY):  # this spares an index of every id
            if action.id == target and action.type in ATTRIBUTED and self.known(action):
                return action
        named = self.index.with_id(target)
        if len(named) > 1:
            named = list(chain(before(named, result), named[place_of(named, result) :]))
        return next((action for action in named if action.type in ATTRIBUTED and self.known(action)), None)

    def results(self, action: Event) -> list[Event]:
        found = [event for event in self.members(self.index.replies, action.id) if event.type == RESULT]
        if len(self.index.with_id(action.id)) == 1:
            return found
        owners = map(self.action_of, found)
        pairs = zip(found, owners, strict=True)
        return [result for result, owner in pairs if owner and order_key(owner) == order_key(action)]

    def is_answered(self, action: Event) -> bool:
        for event in self.index.replies.get(action.id, ()):
            if event.type == RESULT and self.belongs(event, "target", action.id):
                return True
        return False

    def calls(self) -> list[Call]:
        return cast(list[Call], self.of_type(REQUEST))

    def in_one_series(self, call: Event, other: Event) -> bool:
        """A subagent's calls are a series of their own, with their own prompt and history."""
        return call.w == other.w or not self.log.abilities.subagent_writers

    def previous_call(self, call: Event) -> Call | None:
        """The request before a request, or the response before a response."""
        earlier = before(self.index.of_type(call.type), call)
        return cast(Call | None, next((other for other in earlier if self.in_one_series(call, other)), None))

    def call_before(self, event: Event) -> Call | None:
        calls = self.index.of_type(REQUEST)
        count = count_through(calls, event)
        return cast(Call, calls[count - 1]) if count else None

    def response(self, call: Event) -> Call | None:
        """The last: a background call has a second if its reply came after its writer had closed."""
        responses = [event for event in self.members(self.index.replies, call.id) if event.type == RESPONSE]
        return cast(Call, responses[-1]) if responses else None

    def call_of(self, event: Event) -> Call | None:
        """The model call behind an event: the one that it names, or else the latest before it in its turn."""
        if event.type == REQUEST:
            return cast(Call, event)
        if event.type == RESULT:
            action = self.action_of(event)
            return self.call_of(action) if action else None
        if REQUEST not in self.index.by_type or event.type not in (*ATTRIBUTED, RESPONSE):
            return None
        corrected = self.corrected(event)
        if corrected.target is None:
            return cast(Call | None, self.latest_before(self.index.turn_calls, corrected.turn_id, event))
        named = self.get(corrected.target)
        return cast(Call, named) if named and named.type == REQUEST else None

    def call_is_inferred(self, event: Event) -> bool:
        """Whether `call_of` rests only on the order of the turn."""
        if event.type == REQUEST or self.call_of(event) is None:
            return False
        action = self.action_of(event) if event.type == RESULT else None
        return self.corrected(action or event).target is None

    def produced(self, call: Event) -> list[Event]:
        """The actions and outputs that came from a call."""
        found = list(self.members(self.index.replies, call.id))
        turn_id = self.corrected(call).turn_id
        turn = self.index.turns.get(turn_id or "", [])
        for place in range(count_through(turn, call), len(turn)):
            event = turn[place]
            is_next_call = event.type == REQUEST and self.belongs(event, "turn_id", turn_id)
            if is_next_call or not self.known(event):
                break
            if event not in found:
                found.append(event)
        return [event for event in found if event.type in ATTRIBUTED and self.call_of(event) is call]
