"""Following causes: back from an action to its people, and on from a message to all that it caused."""

from collections.abc import Iterator

from hansard_tui.attribution.reach import Reach
from hansard_tui.attribution.verdict import Cause
from hansard_tui.log.events import Event, order_key
from hansard_tui.timeline import View


def failed_attempts(view: View, event: Event) -> Iterator[Event]:
    """The failed actions that lead up to an event in its turn, latest first, whichever rule gave its verdict."""
    seen = {event}
    while (failed := view.failure_before(event, view.fixed(event).turn_id or "")) and failed not in seen:
        seen.add(event := failed)
        yield failed


def is_retry(view: View, event: Event, failed: Event) -> bool:
    name = view.fixed(event).name
    return name is not None and name == view.fixed(failed).name


def delegators(view: View, event: Event) -> Iterator[Event]:
    """For a subagent's event, the calls that started it, nearest first."""
    seen = {event}
    while (start := view.turn_start(event.turn_id)) and start.target and (parent := view.get(start.target)):
        if parent in seen:
            return
        seen.add(event := parent)
        yield parent


def interruptions(view: View, event: Event) -> Iterator[Event]:
    """The messages that arrived between the start of an event's turn and the event; corrected."""
    start = view.turn_start(view.fixed(event).turn_id)
    if start and start.ts and event.ts:
        yield from map(view.fixed, view.messages_between(start.ts, event.ts))


def effects(view: View, message: Event) -> Iterator[tuple[Event, Cause]]:
    """Every action and output that has this message among its candidates, in session order."""
    reach = Reach(view.index, view.window, (), view.cut, also=[message])
    for event in sorted(reach.events, key=order_key):
        cause = view.cause(event)
        if any(candidate.id == message.id for candidate in cause.messages):
            yield event, cause
