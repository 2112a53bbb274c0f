"""Following causes: back from an action to its people, and on from a message to all that it caused."""

from collections.abc import Iterator

from hansard_tui.attribution.affected import Affected
from hansard_tui.attribution.answers import Answer, answer_of
from hansard_tui.attribution.bounds import AHEAD
from hansard_tui.attribution.rules import Rules, cause_of
from hansard_tui.attribution.verdict import Cause
from hansard_tui.log.events import ATTRIBUTED, Event, order_key
from hansard_tui.sessions.view import View

_EVENTS_SEARCHED = 2 * AHEAD


def failed_attempts(view: View, event: Event) -> Iterator[Event]:
    """The failed actions that lead up to an event in its turn, latest first, whichever rule gave its verdict."""
    seen = {event}
    while (failed := Rules.of(view).failure_before(event, view.corrected(event).turn_id or "")) and failed not in seen:
        seen.add(event := failed)
        yield failed


def delegators(view: View, event: Event) -> Iterator[Event]:
    """For a subagent's event, the calls that started it, nearest first."""
    seen = {event}
    while (start := view.turn_start(event.turn_id)) and start.target and (parent := view.get(start.target)):
        if parent in seen:
            return
        seen.add(event := parent)
        yield parent


def effects(view: View, message: Event) -> Iterator[tuple[Event, Cause]]:
    """Every action and output that has this message among the rules' candidates, in session order."""
    affected = Affected(view.session, (), view.cut, also=[message])
    for event in sorted(affected.events, key=order_key):
        cause = cause_of(view, event)
        if any(candidate.id == message.id for candidate in cause.messages):
            yield event, cause


def asked_by(view: View, message: Event, *, as_rival_too: bool = False) -> Iterator[tuple[Event, Answer]]:
    """Every action and output whose answer names this message: those soon after it, and those that the rules link."""
    place = view.position(message)
    near = view.events_at(range(place, place + _EVENTS_SEARCHED))
    suspects = {event for event in near if event.type in ATTRIBUTED}
    suspects |= Affected(view.session, (), view.cut, also=[message]).events
    for event in sorted(suspects, key=order_key):
        answer = answer_of(view, event)
        named = (*answer.messages, *answer.rivals) if as_rival_too else answer.messages
        if any(candidate.id == message.id for candidate in named):
            yield event, answer
