"""Which verdicts new events can change. It may name too many, but never too few."""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime, timedelta
from operator import attrgetter
from typing import Any

from hansard_tui.log.events import (
    ATTRIBUTED,
    CORRECTION,
    DAWN,
    MESSAGE,
    RESULT,
    TURN_END,
    TURN_START,
    TURN_TYPES,
    Event,
    order_key,
    placed_at,
)
from hansard_tui.log.sequence import CLOCK_STEP_LINES
from hansard_tui.sessions.ordering import count_through, place_of
from hansard_tui.sessions.session import Cache, Session
from hansard_tui.sessions.view import Update


def affected_by(session: Session, update: Update) -> "Affected":
    """Worked out once for all who ask about the same update."""
    return _LatestAffected.of(session).get(update, lambda: Affected(session, set(update.new)))


class _LatestAffected(Cache["Affected"]):
    size = 1


def _near_clock_steps(session: Session, news: Collection[Event], last: Event | None) -> Iterator[Event]:
    """Older events that a new one puts near a jump of their writer's clock, or no longer near one."""
    by_writer: dict[str, list[Event]] = {}
    for event in news:
        by_writer.setdefault(event.w, []).append(event)
    for w, own in by_writer.items():
        written = session.index.writers[w]
        lowest = min(event.seq for event in own)
        latest_old = next((event for event in reversed(written) if event not in news), None)
        if last is None and latest_old and latest_old.seq > lowest:  # a gap was filled, which can move a later jump
            yield from (event for event in written if event.seq >= lowest - CLOCK_STEP_LINES)
        elif steps := session.log.clock_steps(w):
            for event in own:
                number = bisect_left(steps, event.seq, key=lambda step: step[0].seq)
                if number < len(steps) and steps[number][0] is event:
                    place = place_of(written, event)
                    yield from written[max(0, place - CLOCK_STEP_LINES) : place]


class Affected:
    """What `news`, already in the index, can change; and all that may rest on the events in `also`.

    With `last`, only events up to that one are looked at.
    """

    def __init__(
        self, session: Session, news: Collection[Event], last: Event | None = None, also: Collection[Event] = ()
    ) -> None:
        self.events: set[Event] = set()  # actions and outputs, the new ones included
        self.turn_ids: set[str] = set()  # turns whose context or inferred cause may differ
        self._index = index = session.index
        self._window, self._news, self._last = session.window, news, last
        self._changed_from: dict[str, Event] = {}
        self._considered: set[tuple[str, str]] = set()
        self._arrived: list[datetime] = []
        # Messages that appeared, changed hands or changed author, with the turn that is not affected by that.
        self._moved: dict[Event, str | None] = {}
        changed: dict[Event, None] = {}
        for event in (*news, *also, *_near_clock_steps(session, news, last)):
            targets = index.with_id(event.target or "") if event.type == CORRECTION else (event,)
            changed.update(dict.fromkeys(targets))
        for event in changed:
            self._note(event)
        if index.message_times.untimed:
            self._moved.update({message: None for message, bound in index.next_timed.items() if bound in news})
        if self._arrived:
            self._mark_interrupted()
        if self._moved:
            self._mark_inferring()
        for turn_id, first in self._changed_from.items():
            self._mark(turn_id, place_of(index.turns[turn_id], first))
        self._mark_retries()
        self.earlier = self.events.difference(news)

    def _values(self, event: Event, attribute: str) -> list[Any]:
        """As it was logged, as it stood before the news, and as they correct it. Other corrections are out of play."""
        values = [getattr(event, attribute)]
        if event.id in self._index.corrections:
            for correction in self._index.refilings(event, attribute, self._last):
                values.append(correction.value)
                if correction not in self._news:
                    break
        return [value for value in values if value is not None]

    def _note(self, event: Event) -> None:
        index = self._index
        if event.type == MESSAGE:
            self._moved[event] = None
            if event.ts and self._news:  # its author, too, decides whether it is a conflict
                self._arrived.append(event.ts)
            for citer in self._through_last(index.citers.get(event.id, [])):
                self._mark_citer(citer)
        elif event.type == TURN_START and event.ts:
            for start in self._next_starts(event.ts):
                self._mark_turns(start)
        for turn_id in self._values(event, "turn_id"):
            first = self._changed_from.get(turn_id)
            if first is None or order_key(event) < order_key(first):
                self._changed_from[turn_id] = event
            if event.type == TURN_START:
                self._mark_turn(turn_id)
            if event.type == TURN_END:
                for member in index.turns[turn_id]:
                    if member.causes or member.id in index.corrections:
                        self._note_consumed(member, turn_id)
            elif self._through_last(index.ends.get(turn_id, [])):
                self._note_consumed(event, turn_id)

    def _note_consumed(self, citer: Event, turn_id: str) -> None:
        for cited in {cited for ids in self._values(citer, "causes") for cited in ids}:
            if (cited, turn_id) in self._considered:
                continue
            self._considered.add((cited, turn_id))
            if not self._long_consumed(cited):
                for message in self._index.messages.get(cited, ()):
                    self._moved[message] = turn_id if self._moved.get(message, turn_id) == turn_id else None

    def _long_consumed(self, message_id: str) -> bool:
        """Once two turns have consumed a message for good, it waits for none, and a third changes nothing."""
        turn_ids = set()
        for citer in self._index.citers.get(message_id, ()):
            if self._stands(citer) and any(map(self._stands, self._index.ends.get(citer.turn_id or "", ()))):
                turn_ids.add(citer.turn_id)
                if len(turn_ids) == 2:
                    return True
        return False

    def _stands(self, event: Event) -> bool:
        return event not in self._news and event.id not in self._index.corrections and self._in_view(event)

    def _in_view(self, event: Event) -> bool:
        return self._last is None or order_key(event) <= order_key(self._last)

    def _through_last(self, events: Sequence[Event]) -> Sequence[Event]:
        return events[: count_through(events, self._last)] if self._last and events else events

    def _mark_citer(self, citer: Event) -> None:
        if citer.type == TURN_START:
            self._mark_turns(citer)
        else:
            self.events.add(citer)

    def _mark_turns(self, start: Event, but: str | None = None) -> None:
        for turn_id in self._values(start, "turn_id"):
            if turn_id != but:
                self._mark_turn(turn_id)

    def _mark_turn(self, turn_id: str) -> None:
        if turn_id not in self.turn_ids:
            self.turn_ids.add(turn_id)
            self._mark(turn_id, 0)

    def _mark(self, turn_id: str, from_place: int) -> None:
        members = self._index.turns[turn_id]
        later = members[from_place : count_through(members, self._last)]
        self.events.update([member for member in later if member.type in ATTRIBUTED])

    def _next_starts(self, after: datetime) -> list[Event]:
        """The turn that began next, for which an earlier message may have been passed over."""
        starts = self._index.start_times
        place = bisect_right(starts.times, after)
        if place == len(starts.times):
            return []
        return list(filter(self._in_view, starts.events[place : bisect_right(starts.times, starts.times[place])]))

    def _mark_interrupted(self) -> None:
        """A message that falls inside a turn matters to the rest of that turn."""
        index, times = self._index, sorted(self._arrived)
        since = index.events[
            bisect_right(index.events, times[0], key=placed_at) : count_through(index.events, self._last)
        ]
        turn_ids = set(map(attrgetter("turn_id"), since))
        if index.corrections:
            turn_ids.update(*[self._values(e, "turn_id") for e in since if e.id in index.corrections])
        for turn_id in turn_ids - {None}:
            members = index.turns[turn_id]
            place = bisect_right(times, min([member.ts or member.at for member in members]))
            if place < len(times):
                self._mark(turn_id, bisect_right(members, times[place], key=placed_at))

    def _mark_inferring(self) -> None:
        starts = self._index.start_times
        for start in starts.untimed:
            self._mark_turns(start)
        for message, own_turn in self._moved.items():
            for start in self._next_starts(message.ts) if message.ts else ():
                self._mark_turns(start, but=own_turn)
        done = 0
        for after, until in sorted(self._spans()):
            stop = bisect_right(starts.times, until)
            for start in starts.events[max(done, bisect_right(starts.times, after)) : stop]:
                if (start.causes is None or start.id in self._index.corrections) and self._in_view(start):
                    self._mark_turns(start)
            done = max(done, stop)

    def _spans(self) -> Iterator[tuple[datetime, datetime]]:
        """When a turn must have begun to infer a moved message: before a later one that nothing cites hides it."""
        index = self._index
        messages = index.of_type(MESSAGE)
        stop, end, hider = count_through(messages, self._last), (self._last or index.events[-1]).at, 0
        for message in sorted(self._moved, key=order_key):
            if message.ts is None:
                yield DAWN - timedelta(days=1), end
                continue
            hider = max(hider, place_of(messages, message) + 1)
            while hider < stop and (messages[hider].id in index.citers or messages[hider].ts != messages[hider].at):
                hider += 1
            yield message.ts, max(messages[hider].at, message.ts + self._window) if hider < stop else end

    def _mark_retries(self) -> None:
        """What follows a failure inherits its verdict, and so its changes."""
        index, unvisited, visited = self._index, {event.id for event in self.events}, set()
        while unvisited:
            visited.add(action_id := unvisited.pop())
            for result in index.replies.get(action_id, ()):
                if result.type == RESULT and (result.failed or result.id in index.corrections):
                    heirs = {heir for heir in self._next_in_turn(result) if self._in_view(heir)} - self.events
                    self.events |= heirs
                    unvisited.update(heir.id for heir in heirs if heir.id not in visited)

    def _next_in_turn(self, result: Event) -> Iterator[Event]:
        for turn_id in self._values(result, "turn_id"):
            members = self._index.turns[turn_id]
            for member in map(members.__getitem__, range(place_of(members, result) + 1, len(members))):
                if member.type in ATTRIBUTED:
                    yield member
                if member.type in TURN_TYPES and member.id not in self._index.corrections and member not in self._news:
                    break
