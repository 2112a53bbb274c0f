"""Which answers and findings later events put out of date: after an update, or beyond a cut."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice

from msgspec import Struct

from hansard_tui.attribution.affected import Affected, affected_by
from hansard_tui.attribution.bounds import AHEAD, BEHIND, LENGTH, MESSAGES_BEHIND
from hansard_tui.log.events import CORRECTION, MESSAGE, RESPONSE, TURN_START, Event, order_key
from hansard_tui.sessions.follower import Tracker
from hansard_tui.sessions.ordering import before, count_through
from hansard_tui.sessions.session import Cache, Session
from hansard_tui.sessions.view import Update, View

_CALLS_SETTLED = 3


def outdated_by(session: Session, update: Update) -> "Outdated":
    """Worked out once for all who ask about the same update."""
    return _LatestOutdated.of(session).get(update, lambda: Outdated(session, update))


class _LatestOutdated(Cache["Outdated"]):
    size = 1


class Outdated:
    """All that an update can change. An event that arrives late moves everything after it."""

    def __init__(self, session: Session, update: Update) -> None:
        self._session, self._news = session, update.new
        self._affected = affected_by(session, update).earlier
        altered = _altered_by(session, update.new, self._affected)
        self.first_change = min(map(session.position, [update.new[0], *altered]))

    @cached_property
    def events(self) -> list[Event]:
        """Those whose verdict, answer or findings may differ, the new ones included."""
        near = self._session.events[max(0, self.first_change - AHEAD) :]
        return list(dict.fromkeys([*near, *self._affected, *_replies_settled_by(self._session, self._news)]))


class _Span(Struct):
    events: list[Event]
    until: Event  # the last that may change them


class Unsettled(Tracker):
    """Knows until when each event could still change, so that a cut need judge only a few events again."""

    paused = False  # no cut is in use, so the work can wait

    def start_over(self) -> None:
        self._spans: list[_Span] = []  # one for each batch that reaches far back, in order
        self._traced = 0  # events
        self._batch_size = AHEAD // 2

    def note(self, update: Update) -> None:
        self._traced = min(self._traced, self.session.position(update.new[0]))  # what follows a late event has moved

    def catch_up(self) -> Iterator[None]:
        if self.paused:
            self.ready = False
        else:
            yield from super().catch_up()

    def steps(self) -> Iterator[None]:
        events = self.session.events
        while self._traced < len(events):
            batch = events[self._traced : self._traced + self._batch_size]
            reached = self._reached_by(batch)
            self._traced += len(batch)
            self._batch_size = AHEAD // 2
            if reached:
                self._spans.append(_Span(sorted(reached, key=order_key), batch[-1]))
                # After a clock steps back, every event reaches far. Taking more of them at once keeps that linear.
                self._batch_size = max(AHEAD // 2, len(reached - set(batch)) // 2)
            yield

    def at(self, view: View) -> list[Event]:
        """The events of a view that something after its cut may bear on, in session order."""
        if view.cut is None:
            return []
        cut, place = order_key(view.cut), view.position(view.cut)
        found = set(view.events_at(range(max(0, place - AHEAD), place + 1)))
        for span in self._spans:
            if order_key(span.events[0]) <= cut < order_key(span.until):
                found.update(span.events[: count_through(span.events, view.cut)])
        return sorted(found, key=order_key)

    def _reached_by(self, batch: list[Event]) -> set[Event]:
        """Less those that are within `AHEAD` of any cut in the batch."""
        session, last, stop = self.session, batch[-1], self._traced + len(batch)
        news = [event for event in batch if not self._is_traced_later(event)]
        affected = Affected(session, set(news), last=last).earlier
        reached = affected.union(batch, _replies_settled_by(session, batch))
        covered = range(0)
        for place in sorted(map(session.position, set(_altered_by(session, news, affected)))):
            if place < stop - 1:
                resting = self._resting_on(place)
                reached.update(session.events[max(resting.start, covered.stop) : min(resting.stop, stop)])
                covered = resting
        return reached.difference(session.events[max(0, stop - AHEAD) : stop])

    def _is_traced_later(self, event: Event) -> bool:
        """A message's last correction reaches all that its earlier ones do, and to find that may take the whole log."""
        index, target = self.session.index, event.target or ""
        if event.type != CORRECTION or target not in index.messages or len(index.with_id(target)) > 1:
            return False
        may_mark_a_jump = bool(self.session.log.clock_steps(event.w))
        return index.corrections[target][-1] is not event and not may_mark_a_jump

    def _resting_on(self, place: int) -> range:
        """The places of the events whose answer or findings may rest on one."""
        session, messages = self.session, self.session.index.of_type(MESSAGE)
        later = count_through(messages, session.events[place]) + MESSAGES_BEHIND
        last = session.position(messages[later]) if later < len(messages) else len(session.events)
        return range(max(0, place - AHEAD), max(last, place + LENGTH + BEHIND))


def alters_the_past(session: Session, events: Sequence[Event]) -> bool:
    """Whether any earlier event reads differently with these than without."""
    return any(event.type == CORRECTION for event in events) or any(_altered_by(session, events, set()))


def _altered_by(session: Session, news: Sequence[Event], affected: set[Event]) -> Iterator[Event]:
    """Older events that now read differently: those corrected, and those that named something which has just come."""
    index = session.index
    if any(event.type == CORRECTION for event in news):
        yield from affected
    for event in news:
        if event.type == CORRECTION:
            yield from index.with_id(event.target or "")
        elif event.type == MESSAGE:
            for citer in before(index.citers.get(event.id, []), event):
                yield citer
                if citer.type == TURN_START:
                    yield from before(index.turns.get(citer.turn_id or "", []), citer)
        elif event.type == TURN_START:
            yield from before(index.turns.get(event.turn_id or "", []), event)


def _replies_settled_by(session: Session, news: Sequence[Event]) -> list[Event]:
    """Whether a reply's tools were run is judged by how its turn goes on."""
    index = session.index
    if RESPONSE not in index.by_type:
        return []
    calls: dict[Event, None] = {}
    for event in news:
        earlier = before(index.turn_calls.get(event.turn_id or "", []), event)
        calls |= dict.fromkeys(islice(earlier, _CALLS_SETTLED))
    return [reply for call in calls for reply in index.replies.get(call.id, ()) if reply.type == RESPONSE]
