"""Verdicts that were given, and that later input changed as we watched."""

from collections.abc import Iterator

from msgspec import Struct

from hansard_tui.attribution.affected import affected_by
from hansard_tui.attribution.rules import verdict_of
from hansard_tui.attribution.verdict import Verdict
from hansard_tui.log.events import Event, order_key
from hansard_tui.sessions.follower import Tracker
from hansard_tui.sessions.view import Update, View


class Revised(Struct):
    event: Event
    old: Verdict
    new: Verdict

    @property
    def of_cause(self) -> bool:
        """More than its markers changed."""
        return not self.old.cause.agrees_with(self.new.cause)


class Changes(Tracker):
    """In the corrected view. No old verdict is stored: a view that hides the new events gives it again."""

    def start_over(self) -> None:
        self.by_event: dict[Event, list[Revised]] = {}
        self._unannounced: list[Revised] = []

    def note(self, update: Update) -> None:
        earlier, now = View(self.session, hidden=set(update.new)), self.session.view()
        for event in sorted(affected_by(self.session, update).earlier, key=order_key):
            change = Revised(event, verdict_of(earlier, event), verdict_of(now, event))
            if not change.old.agrees_with(change.new):
                self._unannounced.append(change)
                self.by_event.setdefault(event, []).append(change)

    def steps(self) -> Iterator[None]:
        return iter(())  # the old verdicts can be had only at the moment of the update

    def take(self) -> list[Revised]:
        """The changes since it was last asked."""
        taken, self._unannounced = self._unannounced, []
        return taken
