"""An action to explain, and the request behind it with any suspects taken out."""

from collections.abc import Sequence

from hansard_tui.errors import HansardError
from hansard_tui.evidence.requests import request_of
from hansard_tui.log.decode import dumps, loads
from hansard_tui.log.events import ACTION, ATTRIBUTED, RESULT, Event
from hansard_tui.rerun.bisect.lineup import Earlier, Lineup
from hansard_tui.rerun.bisect.suspects import Suspect, request_without
from hansard_tui.rerun.bisect.target import Question, recorded_call, target_of
from hansard_tui.rerun.edits import Edits
from hansard_tui.rerun.guard import refuse_side_effects
from hansard_tui.rerun.job import prepare, recorded_tokens
from hansard_tui.revisions.sides import call_for
from hansard_tui.revisions.uses import call_before_change
from hansard_tui.sessions.view import View


class Case:
    """An action, and all that is known of it before anything is sent. Raises if no experiment can be made."""

    def __init__(
        self, view: View, event: Event, question: Question, model: str | None = None, earlier: Earlier | None = None
    ) -> None:
        self.view = view
        self.call = call_for(view, event)
        self.inferred = view.call_is_inferred(event)
        self.event = _explained(view, event)
        self.job = prepare(view, self.call, Edits(model), None)
        recorded, request = self.job.subject.recorded, request_of(view, self.call)
        if self.job.obstacle or request is None:
            raise HansardError(f"cannot send {self.call.id} again: {self.job.obstacle}")
        if recorded is None:
            raise HansardError(
                f"the reply to {self.call.id} is missing or cannot be read, so there is nothing to explain"
            )
        self._request = request
        self.tool_call = recorded_call(view, self.event, recorded)
        self.target = target_of(self.tool_call, recorded, question)
        before = call_before_change(view, self.call)
        if earlier is None and before and before.rev and before.rev != self.call.rev:
            earlier = Earlier(view, before.rev)
        self.earlier = earlier
        self.lineup = Lineup(view, self.event, self.call, request, loads(self.job.body), self.target, earlier)

    def body_without(self, removed: Sequence[Suspect]) -> bytes:
        if not removed:
            return self.job.body
        fields = request_without(self.view, self.call, self.job.body, self._request, removed)
        refuse_side_effects(self.view, self.call, fields)
        return dumps(fields)

    def tokens_a_call(self) -> int | None:
        """As recorded, and more in proportion to what may be put back."""
        tokens = recorded_tokens(self.view, self.call)
        put_back = [suspect.excerpt if suspect.restores else suspect.was or "" for suspect in self.lineup.suspects]
        return tokens and tokens + tokens * sum(map(len, put_back)) // len(self.job.body)


def _explained(view: View, event: Event) -> Event:
    """A result stands for its action, and a model call for the one thing that came of it."""
    if event.type == RESULT:
        return view.action_of(event) or event
    if event.type in ATTRIBUTED:
        return event
    call = call_for(view, event)
    produced = view.produced(call)
    made = [each for each in produced if each.type == ACTION] or list(produced)
    return made[0] if len(made) == 1 and not view.call_is_inferred(made[0]) else call
