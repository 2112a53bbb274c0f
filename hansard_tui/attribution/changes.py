"""Verdicts and answers that were given, and that later input changed as we watched."""

from collections.abc import Iterator

from msgspec import Struct

from hansard_tui.attribution.affected import affected_by
from hansard_tui.attribution.answers import Answer, Answers, answer_of
from hansard_tui.attribution.outdated import outdated_by
from hansard_tui.attribution.rules import verdict_of
from hansard_tui.attribution.verdict import Verdict
from hansard_tui.log.events import ATTRIBUTED, UNNAMED, Event, order_key
from hansard_tui.sessions.follower import Tracker
from hansard_tui.sessions.session import Session
from hansard_tui.sessions.view import Update, View

_MOST_COMPARED = 400  # answers, for one update: a late segment can reach the whole of a long log


class Revised(Struct):
    event: Event
    old: Verdict
    new: Verdict

    @property
    def of_cause(self) -> bool:
        """More than its markers changed."""
        return not self.old.cause.agrees_with(self.new.cause)


class Reanswered(Struct):
    event: Event
    old: Answer
    new: Answer

    @property
    def of_people(self) -> bool:
        """More than its grade, or the choice among one person's messages, changed. To learn a name is no change."""
        return not self.old.names_the_same(self.new) and self.old.people != [UNNAMED]


class Changes(Tracker):
    """In the corrected view. What was said before need not be stored: a view that hides the news gives it again."""

    def __init__(self, session: Session) -> None:
        self.with_answers = True
        super().__init__(session)

    def start_over(self) -> None:
        self.by_event: dict[Event, list[Revised]] = {}
        self.renamed: dict[Event, Answer] = {}  # what each was, before it last came to name other people
        self._verdicts: list[Revised] = []
        self._answers: list[Reanswered] = []

    def note(self, update: Update) -> None:
        news = set(update.new)
        earlier, now = View(self.session, hidden=news), self.session.view()
        revised = []
        for event in sorted(affected_by(self.session, update).earlier, key=order_key):
            change = Revised(event, verdict_of(earlier, event), verdict_of(now, event))
            if not change.old.agrees_with(change.new):
                revised.append(change)
                self.by_event.setdefault(event, []).append(change)
        self._verdicts += revised
        if self.with_answers:
            causes = [change.event for change in revised if change.of_cause]
            near = [event for event in outdated_by(self.session, update).events if event.type in ATTRIBUTED]
            suspects = [event for event in dict.fromkeys(causes + near) if event not in news]
            self._compare_answers(sorted(suspects[:_MOST_COMPARED], key=order_key), earlier, now)

    def steps(self) -> Iterator[None]:
        return iter(())  # what was said before can be had only at the moment of the update

    def take(self) -> list[Revised]:
        """The verdicts that changed since it was last asked."""
        taken, self._verdicts = self._verdicts, []
        return taken

    def take_answers(self) -> list[Reanswered]:
        taken, self._answers = self._answers, []
        return taken

    def _compare_answers(self, events: list[Event], earlier: View, now: View) -> None:
        withdrawn = Answers.of(now).withdrawn
        for event in events:
            change = Reanswered(event, withdrawn.get(event) or answer_of(earlier, event), answer_of(now, event))
            if _gist(change.old) != _gist(change.new):
                self._answers.append(change)
            if change.of_people:
                self.renamed[event] = change.old


def _gist(answer: Answer) -> object:
    return answer.grade, [(message.user_id, message.id) for message in answer.messages]
