"""Running counts for each revision: its names, models, actions and failures.

They are kept as lists of events in session order, so that a count as of any event is a bisection. They follow the
raw log; the few events that a view corrects are adjusted for when it asks.
"""

from bisect import insort
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator
from math import inf

from msgspec import Struct

from hansard_tui.log.events import ACTION, CORRECTION, REQUEST, RESPONSE, RESULT, Call, Correction, Event, order_key
from hansard_tui.sessions.follower import Tracker, run_for
from hansard_tui.sessions.ordering import count_through, place_of
from hansard_tui.sessions.view import View

_LINKING_FIELDS = frozenset({"name", "status", "turn_id", "call_id", "action_id", "rev"})

Firsts = dict[str, Event]  # each value, and the first event that had it


class Usage(Struct):
    """What the agent did under one revision."""

    tools: Counter[str]  # actions, by tool
    failures: Counter[str]
    failed_calls: int = 0  # model calls that ended in an error or were cut short, as logged

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(self.tools + other.tools, self.failures + other.failures, self.failed_calls + other.failed_calls)


class _Bucket:
    """The actions of one tool under one revision, and the first failed result of each that has one."""

    def __init__(self) -> None:
        self.actions: list[Event] = []
        self.failures: list[Event] = []


class _Arrivals:
    """Hands out each event of a growing list once, also those that were put in the middle of it."""

    def __init__(self) -> None:
        self._seen: list[Event] = []
        self._waiting: deque[Event] = deque()

    def take(self, events: list[Event]) -> Iterator[Event]:
        new, old = len(events), len(self._seen)
        found: list[Event] = []
        if old and events[old - 1] is not self._seen[-1]:
            while old and new > old:
                new -= 1
                if events[new] is self._seen[old - 1]:
                    old -= 1
                else:
                    found.append(events[new])
        self._waiting += events[old:new] + found[::-1]
        self._seen[old:] = events[old:]
        while self._waiting:
            yield self._waiting.popleft()


class UsageCounter(Tracker):
    def start_over(self) -> None:
        self.names: dict[str, Firsts] = defaultdict(dict)  # by revision, as are the next two
        self.models: dict[str, Firsts] = defaultdict(dict)
        self.versions: dict[str, Firsts] = defaultdict(dict)  # the models that answered
        self.named: dict[str, Firsts] = defaultdict(dict)  # by name, its revisions
        self._buckets: dict[str, dict[str, _Bucket]] = defaultdict(lambda: defaultdict(_Bucket))
        self._failed_responses: dict[str, set[Event]] = defaultdict(set)
        self._filed: dict[Event, _Bucket] = {}
        self._failed_by: dict[Event, Event] = {}
        self._arrivals: dict[str, _Arrivals] = defaultdict(_Arrivals)

    def steps(self, *, usage: bool = True) -> Iterator[None]:
        index = self.session.index
        if not index.of_type(REQUEST):
            return
        raw = self.session.view(raw=True)
        takers: dict[str, Callable[[View, Event], None]] = {REQUEST: self._add_call, RESPONSE: self._add_response}
        if usage:
            takers |= {ACTION: self._file, RESULT: self._add_result}
        for kind, take in takers.items():
            for event in self._arrivals[kind].take(index.of_type(kind)):
                take(raw, event)
                yield

    def count(self, seconds: float | None = None, *, usage: bool = True) -> bool:
        """Catches up for at most about `seconds`. True if that was enough."""
        return not run_for(self.steps(usage=usage), inf if seconds is None else seconds)

    def usage(self, view: View, rev: str) -> Usage:
        usage = Usage(Counter(), Counter())
        for tool, bucket in self._buckets.get(rev, {}).items():
            usage.tools[tool] = count_through(bucket.actions, view.cut)
            usage.failures[tool] = count_through(bucket.failures, view.cut)
        if corrected := _corrected_actions(view):
            raw = view.session.view(raw=True, cut=view.cut)
            for action in corrected:
                for side, sign in ((raw, -1), (view, 1)):
                    if revision_of(side, action) == rev:
                        usage.tools[tool := side.corrected(action).name or ""] += sign
                        usage.failures[tool] += sign * bool(_first_failure(side, action))
        return Usage(+usage.tools, +usage.failures, sum(map(view.known, self._failed_responses.get(rev, ()))))

    def _add_call(self, raw: View, call: Event) -> None:
        if not isinstance(call, Call) or call.rev is None:
            return
        _note(self.models[call.rev], call.model, call)
        if isinstance(name := call.record().get("rev_name"), str):
            _note(self.names[call.rev], name, call)
            _note(self.named[name], call.rev, call)
        # The call may have come late, after what belongs to it.
        if RESPONSE in self._arrivals and (response := raw.response(call)):
            self._add_response(raw, response)
        if ACTION in self._arrivals:
            for event in raw.produced(call):
                if event.type == ACTION:
                    self._file(raw, event)

    def _add_response(self, raw: View, response: Event) -> None:
        if isinstance(response, Call) and (rev := revision_of(raw, response)):
            _note(self.versions[rev], response.model, response)
            if response.failed:
                self._failed_responses[rev].add(response)

    def _add_result(self, raw: View, result: Event) -> None:
        if result.failed and (action := raw.get(result.target)) and action.type == ACTION:
            self._file(raw, action)

    def _file(self, raw: View, action: Event) -> None:
        if bucket := self._filed.pop(action, None):
            del bucket.actions[place_of(bucket.actions, action)]
            if failure := self._failed_by.pop(action, None):
                del bucket.failures[place_of(bucket.failures, failure)]
        if rev := revision_of(raw, action):
            bucket = self._filed[action] = self._buckets[rev][action.name or ""]
            _insert(bucket.actions, action)
            if failure := _first_failure(raw, action):
                failure = self._failed_by[action] = max(action, failure, key=order_key)  # clocks may disagree
                _insert(bucket.failures, failure)


def _insert(events: list[Event], event: Event) -> None:
    if events and order_key(event) < order_key(events[-1]):
        insort(events, event, key=order_key)
    else:
        events.append(event)


def _note(firsts: Firsts, value: str | None, event: Event) -> None:
    if value and (value not in firsts or order_key(event) < order_key(firsts[value])):
        firsts[value] = event


def revision_of(view: View, event: Event) -> str | None:
    """Of a call, or of the call behind an event."""
    call = view.call_of(event)
    return getattr(view.corrected(call), "rev", None) if call else None


def _first_failure(view: View, action: Event) -> Event | None:
    return next((result for result in view.results(action) if view.corrected(result).failed), None)


def _relinked(view: View) -> list[Event]:
    """The events whose revision, tool or outcome this view may have corrected."""
    corrections = () if view.raw else view.of_type(CORRECTION)
    targets = {fix.target for fix in corrections if isinstance(fix, Correction) and fix.field in _LINKING_FIELDS}
    return [event for target in targets if (event := view.get(target))]


def _corrected_actions(view: View) -> set[Event]:
    touched: set[Event | None] = set()
    for event in _relinked(view):
        touched.add(event)
        if event.type == RESULT:
            touched |= {view.get(target) for target in view.index.versions(event, "target")}
        elif event.type == REQUEST:
            touched.update(view.index.replies.get(event.id, ()))
            for turn_id in view.index.versions(event, "turn_id"):
                touched.update(view.index.turns.get(turn_id, ()))
    return {event for event in touched if event and event.type == ACTION and view.known(event)}
