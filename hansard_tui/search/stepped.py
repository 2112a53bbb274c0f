"""A filter in step mode, where an event is kept or dropped by what was known at the cut."""

from collections import deque
from collections.abc import Iterator

from hansard_tui.attribution.affected import Affected, affected_by
from hansard_tui.log.events import Event, order_key
from hansard_tui.search.filters import Filtered
from hansard_tui.sessions.follower import Tracker
from hansard_tui.sessions.ordering import Walk, count_through, set_listed
from hansard_tui.sessions.view import Update, View


class SteppedFilter(Tracker):
    """Starts from what the whole log keeps, and judges again only the events that something past the cut bears on."""

    def __init__(self, whole: Filtered) -> None:
        self._whole = whole
        super().__init__(whole.session)

    def start_over(self) -> None:
        self._stops: list[Event] = []  # those that pass when the log is cut at themselves
        self._unsettled_until: dict[Event, Event] = {}
        self._walk = Walk(self.session.events)
        self._stale: deque[Event] = deque()

    def note(self, update: Update) -> None:
        if self._walk.passed(update.new[0]):
            concerned = self._whole.concerned(update.new, affected_by(self.session, update).earlier)
            self._unsettled_until.update(dict.fromkeys(concerned, self.session.events[-1]))
            self._stale += concerned

    def steps(self) -> Iterator[None]:
        for event in self._walk:
            reached = Affected(self.session, (event,), last=event).earlier
            for other in self._whole.concerned([event], reached):
                if order_key(other) < order_key(event):
                    self._unsettled_until[other] = max(event, self._unsettled_until.get(other, event), key=order_key)
            self._judge_as_it_came(event)
            yield
        while self._stale:
            self._judge_as_it_came(self._stale.popleft())
            yield

    def events(self, view: View) -> list[Event]:
        """Those kept as of the view's cut, and after them the ones that stepping forward stops at."""
        cut = view.cut or self.session.events[-1]
        kept = self._whole.events[: count_through(self._whole.events, cut)]
        unsettled = [event for event, until in self._unsettled_until.items() if event.at <= cut.at <= until.at]
        # A later correction may take an event away from the relatives that it has at the cut.
        corrected = [event for event in unsettled if event.id in view.corrected_ids]
        relatives = [relative for event in corrected for relative in self._whole.relatives(view, event)]
        for event in filter(view.known, {*unsettled, *relatives}):
            set_listed(kept, event, self._whole.filter.keeps(view, event))
        return kept + self._stops[count_through(self._stops, cut) :]

    def _judge_as_it_came(self, event: Event) -> None:
        view = self.session.view(self._whole.raw, cut=event)
        set_listed(self._stops, event, self._whole.filter.keeps(view, event))
