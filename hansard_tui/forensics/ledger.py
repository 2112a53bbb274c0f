"""Every event under each of its tags, kept up as the session grows: for counts, lists and "next warning"."""

from collections import defaultdict, deque
from collections.abc import Iterator

from hansard_tui.attribution.ordering import Walk, count_through, place_of, set_listed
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
        self._swept = Walk(session.events)
        self._stale: deque[Event] = deque()
        # For looking back: the events whose tags may have changed after their own time, and the last such time.
        self._unsettled_until: dict[Event, Event] = {}
        self._traced = Walk(session.events)

    def note(self, update: Update) -> None:
        if self._swept.last is None:
            return
        index = self._session.index
        suspects = [*update.new, *update.touched]
        for event in update.new:
            if event.type == CORRECTION:
                suspects += index.with_id(event.target or "")
            elif isinstance(event, Call) and self._swept.passed(event):
                calls = index.of_type(event.type)
                suspects += calls[place_of(calls, event) + 1 :][:1]
                suspects += [first for tag in _FIRST_USES for first in self._tagged[tag]]
        late = [event for event in dict.fromkeys(suspects) if self._swept.passed(event)]
        self._stale += late
        if self._traced.passed(update.new[0]):
            self._unsettled_until.update(dict.fromkeys(late, index.events[-1]))

    def sweep(self) -> Iterator[None]:
        """Yields after each event, and stops once it has caught up. Start it again after the session grows."""
        view = self._session.view(self.raw)
        while self._stale:
            _retag(self._tagged, view, self._stale.popleft())
            yield
        for event in self._swept:
            for tag in _tags(view, event):
                self._tagged[tag].append(event)
            yield

    def trace(self) -> Iterator[None]:
        """Like `sweep`, for what `tagged` needs to look back from a cut."""
        session = self._session
        for event in self._traced:
            reached = Reach(session.index, session.window, (event,), event).events
            if event.type == CORRECTION:
                reached.update(session.index.with_id(event.target or ""))
            for earlier in reached - {event}:
                self._unsettled_until[earlier] = max(event, self._unsettled_until.get(earlier, event), key=order_key)
            yield

    @property
    def progress(self) -> float:
        return self._swept.done / len(self._session.events) if self._session.events else 1.0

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
        set_listed(tagged[tag], event, tag in tags)
