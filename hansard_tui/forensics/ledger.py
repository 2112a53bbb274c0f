"""Every event under each of its tags, kept up as the session grows: for counts, lists and "next warning"."""

from collections import defaultdict, deque
from collections.abc import Iterator

from hansard_tui.attribution.ordering import count_through, place_of
from hansard_tui.attribution.reach import Reach
from hansard_tui.forensics.tags import tags_of
from hansard_tui.log.events import ATTRIBUTED, CORRECTION, Call, Event, order_key
from hansard_tui.timeline import Session, Update, View

Tag = str | float  # a float is a confidence
Tagged = dict[Tag, list[Event]]

_FIRST_USES = ("rev_changed", "model_changed")


def mean_confidence(tagged: Tagged) -> float | None:
    counts = {tag: len(events) for tag, events in tagged.items() if isinstance(tag, float) and events}
    return sum(value * number for value, number in counts.items()) / sum(counts.values()) if counts else None


class Ledger:
    """It works one event at a time, so that the app can interleave it with keys."""

    def __init__(self, session: Session, *, raw: bool = False) -> None:
        self.raw = raw
        self._session = session
        self._tagged: Tagged = defaultdict(list)
        self._swept: Event | None = None
        self._stale: deque[Event] = deque()
        # For looking back: the events whose tags may have changed after their own time, and the last such time.
        self._unsettled_until: dict[Event, Event] = {}
        self._traced: Event | None = None

    def note(self, update: Update) -> None:
        if self._swept is None:
            return
        index, swept = self._session.index, order_key(self._swept)
        suspects = [*update.new, *update.touched]
        for event in update.new:
            if event.type == CORRECTION:
                suspects += index.with_id(event.target or "")
            elif isinstance(event, Call) and order_key(event) <= swept:
                calls = index.of_type(event.type)
                suspects += calls[place_of(calls, event) + 1 :][:1]
                suspects += [first for tag in _FIRST_USES for first in self._tagged[tag]]
        late = [event for event in dict.fromkeys(suspects) if order_key(event) <= swept]
        self._stale += late
        if self._traced and order_key(update.new[0]) <= order_key(self._traced):
            self._unsettled_until.update(dict.fromkeys(late, index.events[-1]))

    def sweep(self) -> Iterator[None]:
        """Yields after each event, and stops once it has caught up. Start it again after the session grows."""
        view, events = self._session.view(self.raw), self._session.events
        while self._stale:
            _retag(self._tagged, view, self._stale.popleft())
            yield
        for place in range(count_through(events, self._swept) if self._swept else 0, len(events)):
            event = self._swept = events[place]
            for tag in _tags(view, event):
                self._tagged[tag].append(event)
            yield

    def trace(self) -> Iterator[None]:
        """Like `sweep`, for what `tagged` needs to look back from a cut."""
        session = self._session
        for place in range(count_through(session.events, self._traced) if self._traced else 0, len(session.events)):
            event = self._traced = session.events[place]
            reached = Reach(session.index, session.window, (event,), event).events
            if event.type == CORRECTION:
                reached.update(session.index.with_id(event.target or ""))
            for earlier in reached - {event}:
                self._unsettled_until[earlier] = max(event, self._unsettled_until.get(earlier, event), key=order_key)
            yield

    @property
    def progress(self) -> float:
        events = self._session.events
        return (count_through(events, self._swept) if self._swept else 0) / len(events) if events else 1.0

    def tagged(self, view: View | None = None) -> Tagged:
        """Each tag's events in session order; for a view with a cut, as they stood then. Do not change them."""
        if view is None or view.cut is None:
            return self._tagged
        tagged: Tagged = defaultdict(list)
        tagged.update({tag: found[: count_through(found, view.cut)] for tag, found in self._tagged.items()})
        tagged.pop("revised", None)
        cut = order_key(view.cut)
        for event, until in self._unsettled_until.items():
            if order_key(event) <= cut < order_key(until):
                _retag(tagged, view, event)
        return tagged


def _tags(view: View, event: Event) -> list[Tag]:
    if event.type in ATTRIBUTED:
        verdict = view.verdict(event)
        return [verdict.cause.confidence, *tags_of(view, event, verdict)]
    return [*tags_of(view, event)] if event.status or isinstance(event, Call) or view.index.corrections else []


def _retag(tagged: Tagged, view: View, event: Event) -> None:
    tags = _tags(view, event)
    for tag in {*tagged, *tags}:
        events = tagged[tag]
        place = place_of(events, event)
        listed = place < len(events) and events[place] is event
        events[place : place + listed] = [event] if tag in tags else []
