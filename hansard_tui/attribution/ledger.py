"""Every event under each of its tags, kept up as the session grows: for counts, lists and "next warning"."""

from collections import defaultdict, deque
from collections.abc import Iterator

from hansard_tui.attribution.affected import Affected, affected_by
from hansard_tui.attribution.findings import tags_of
from hansard_tui.attribution.rules import verdict_of
from hansard_tui.log.events import ATTRIBUTED, CORRECTION, Call, Event, order_key
from hansard_tui.sessions.follower import Tracker
from hansard_tui.sessions.ordering import Walk, count_through, place_of, set_listed
from hansard_tui.sessions.session import Session
from hansard_tui.sessions.view import Update, View

Tag = str | float  # a float is a confidence
Tagged = dict[Tag, list[Event]]

_FIRST_USES = ("rev_changed", "model_changed")


def mean_confidence(tagged: Tagged) -> float | None:
    counts = {tag: len(events) for tag, events in tagged.items() if isinstance(tag, float) and events}
    if not counts:
        return None
    return sum(value * number for value, number in counts.items()) / sum(counts.values())


class Ledger(Tracker):
    def __init__(self, session: Session, *, raw: bool = False) -> None:
        self.raw = raw
        super().__init__(session)

    def start_over(self) -> None:
        self.tagged: Tagged = defaultdict(list)  # each tag's events, in session order
        self._swept = Walk(self.session.events)
        self._stale: deque[Event] = deque()

    def note(self, update: Update) -> None:
        self._stale += self.unsettled_by(update)

    def unsettled_by(self, update: Update) -> list[Event]:
        """The events already passed whose tags an update may change."""
        if self._swept.last is None:
            return []
        index = self.session.index
        suspects = [*update.new, *affected_by(self.session, update).earlier]
        for event in update.new:
            if event.type == CORRECTION:
                suspects += index.with_id(event.target or "")
            elif isinstance(event, Call) and self._swept.passed(event):
                calls = index.of_type(event.type)
                following = place_of(calls, event) + 1
                suspects += calls[following : following + 1]
                suspects += [first for tag in _FIRST_USES for first in self.tagged[tag]]
        return list(filter(self._swept.passed, dict.fromkeys(suspects)))

    def steps(self) -> Iterator[None]:
        view = self.session.view(self.raw)
        while self._stale:
            _retag(self.tagged, view, self._stale.popleft())
            yield
        for event in self._swept:
            for tag in _tags(view, event):
                self.tagged[tag].append(event)
            yield

    @property
    def progress(self) -> float:
        return self._swept.done / len(self.session.events) if self.session.events else 1.0


class LookBack(Tracker):
    """Gives a ledger's tags as they stood at a cut, by knowing until when each event's could still change."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self.paused = False  # no cut is in use, so the work can wait
        super().__init__(ledger.session)

    def start_over(self) -> None:
        self._unsettled_until: dict[Event, Event] = {}
        self._traced = Walk(self.session.events)

    def note(self, update: Update) -> None:
        if self._traced.passed(update.new[0]):
            self._unsettled_until.update(dict.fromkeys(self._ledger.unsettled_by(update), self.session.events[-1]))

    def catch_up(self) -> Iterator[None]:
        if self.paused:
            self.ready = False
        else:
            yield from super().catch_up()

    def steps(self) -> Iterator[None]:
        for event in self._traced:
            reached = Affected(self.session, (event,), last=event).earlier
            if event.type == CORRECTION:
                reached.update(self.session.index.with_id(event.target or ""))
            for earlier in reached:
                self._unsettled_until[earlier] = max(event, self._unsettled_until.get(earlier, event), key=order_key)
            yield

    def tagged(self, view: View) -> Tagged:
        if view.cut is None:
            return self._ledger.tagged
        tagged: Tagged = defaultdict(list)
        for tag, events in self._ledger.tagged.items():
            tagged[tag] = events[: count_through(events, view.cut)]
        tagged.pop("revised", None)
        cut = order_key(view.cut)
        for event, until in self._unsettled_until.items():
            if order_key(event) <= cut < order_key(until):
                _retag(tagged, view, event)
        return tagged


def _tags(view: View, event: Event) -> list[Tag]:
    if event.type in ATTRIBUTED:
        verdict = verdict_of(view, event)
        return [verdict.cause.confidence, *tags_of(view, event, verdict)]
    if event.status or isinstance(event, Call) or view.index.corrections:
        return [*tags_of(view, event)]
    return []


def _retag(tagged: Tagged, view: View, event: Event) -> None:
    tags = _tags(view, event)
    for tag in {*tagged, *tags}:
        set_listed(tagged[tag], event, tag in tags)
