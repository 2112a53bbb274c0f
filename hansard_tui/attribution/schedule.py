"""Notices a job that runs by the clock, so that it is not put down to whoever happened to write just before it."""

from collections.abc import Iterator
from datetime import timedelta
from itertools import islice, pairwise

from hansard_tui.log.events import ACTION, Event
from hansard_tui.sessions.ordering import before
from hansard_tui.sessions.view import View

_ACTIONS_SEARCHED = 100
_EARLIER_RUNS = 3
_LEAST_UNPROMPTED = 2  # of those
_PROMPTED_WITHIN = timedelta(seconds=15)
_DRIFT = 0.05  # of the period: a loop that sleeps between runs is late by as long as each took


def job_behind(view: View, event: Event) -> Event | None:
    """An action itself; for a reply, the action just before it, if that is of its turn."""
    if event.type == ACTION:
        return event
    action = next(_actions_before(view, event), None)
    return action if action and view.start_of(action) is view.start_of(event) else None


def period_of(view: View, action: Event, message: Event) -> float | None:
    """In seconds, if the last turns that used its tool began evenly spaced, and mostly after no message.

    None if `message` was already waiting at the run before: an agent works through a backlog evenly too.
    """
    starts = _runs(view, action)
    if len(starts) <= _EARLIER_RUNS or message.at < starts[1].at:
        return None
    period, *others = [(later.at - earlier.at).total_seconds() for later, earlier in pairwise(starts)]
    if period <= 0 or any(abs(other - period) > _DRIFT * period for other in others):
        return None
    within = min(_PROMPTED_WITHIN, timedelta(seconds=period))
    unprompted = [start for start in starts[1:] if not view.any_message_between(start.at - within, start.at)]
    return period if len(unprompted) >= _LEAST_UNPROMPTED else None


def _runs(view: View, action: Event) -> list[Event]:
    """The start of its turn, and of the last few with the same tool; the latest first."""
    start, tool = view.start_of(action), view.corrected(action).name
    if start is None:
        return []
    starts = [start]
    for other in _actions_before(view, action):
        began = view.start_of(other) if view.corrected(other).name == tool else None
        if began and began not in starts:
            starts.append(began)
        if len(starts) > _EARLIER_RUNS:
            break
    return starts


def _actions_before(view: View, event: Event) -> Iterator[Event]:
    return filter(view.known, islice(before(view.index.of_type(ACTION), event), _ACTIONS_SEARCHED))
