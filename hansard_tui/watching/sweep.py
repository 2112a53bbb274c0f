"""A tracker that visits every event, and again whenever later events may have changed how it reads."""

from abc import abstractmethod
from collections import OrderedDict
from collections.abc import Iterator

from hansard_tui.attribution.outdated import outdated_by
from hansard_tui.log.events import RESPONSE, RESULT, Event
from hansard_tui.sessions.follower import Tracker
from hansard_tui.sessions.ordering import Walk
from hansard_tui.sessions.view import Update, View


class Sweep(Tracker):
    @abstractmethod
    def visit(self, view: View, event: Event) -> None: ...

    def start_over(self) -> None:
        self._swept = Walk(self.session.events)
        self._stale: OrderedDict[Event, None] = OrderedDict()

    def note(self, update: Update) -> None:
        if self._swept.last is not None:
            reached = outdated_by(self.session, update).events
            suspects = [*self._answered_by(reached), *reached]
            self._stale.update(dict.fromkeys(filter(self._swept.passed, suspects)))

    def steps(self) -> Iterator[None]:
        view = self.session.view()
        while self._stale:
            self.visit(view, self._stale.popitem(last=False)[0])
            yield
        for event in self._swept:
            self.visit(view, event)
            yield

    def _answered_by(self, events: list[Event]) -> Iterator[Event]:
        """An action or a call may lie any distance behind its outcome."""
        view = self.session.view()
        for event in events:
            if event.type in (RESULT, RESPONSE):
                yield from view.index.with_id(view.corrected(event).target or "")
