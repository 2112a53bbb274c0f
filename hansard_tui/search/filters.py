"""Filters: which events to show, by who, what and when."""

import operator
import re
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, datetime, tzinfo
from difflib import get_close_matches
from typing import NamedTuple

from hansard_tui.attribution.affected import affected_by
from hansard_tui.attribution.findings import tags_of
from hansard_tui.attribution.rules import cause_of
from hansard_tui.errors import HansardError
from hansard_tui.log.events import (
    ACTION,
    ATTRIBUTED,
    CORRECTION,
    DAWN,
    REQUEST,
    RESPONSE,
    RESULT,
    TURN_END,
    TURN_START,
    Event,
)
from hansard_tui.sessions.follower import Tracker
from hansard_tui.sessions.ordering import Walk, set_listed
from hansard_tui.sessions.view import Update, View
from hansard_tui.text.moments import parse_moment, split_terms

KEYS = ("person", "tool", "method", "marker", "confidence", "revision", "since", "until")
_ALIASES = {"user": "person", "rev": "revision", "conf": "confidence", "after": "since", "before": "until"}
_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_TERM = r"([a-z]+)(<=|>=|[:=<>])(.+)"

Test = Callable[[View, Event], bool]


def _by_person(is_wanted: Callable[[str], bool]) -> Test:
    def test(view: View, event: Event) -> bool:
        if event.type in ATTRIBUTED:
            return any(map(is_wanted, cause_of(view, event).people))
        user_id = view.corrected(event).user_id
        return user_id is not None and is_wanted(user_id)

    return test


def _by_revision(wanted: list[str]) -> Test:
    prefixes = tuple(f"sha256:{name.removeprefix('sha256:')}" for name in wanted)

    def test(view: View, event: Event) -> bool:
        call = view.call_of(event)
        return bool(call and call.rev and (call.rev.startswith(prefixes) or call.record().get("rev_name") in wanted))

    return test


def _by_confidence(sign: str, text: str) -> Test:
    try:
        compare, bound = _COMPARISONS.get(sign, operator.eq), float(text)
    except ValueError:
        raise HansardError(f"{text!r} is not a confidence; write it like confidence<0.5") from None
    return lambda view, event: event.type in ATTRIBUTED and compare(cause_of(view, event).confidence, bound)


def _named(what: str, values: list[str], labels: Mapping[str, str]) -> set[str]:
    """The names that the values pick out. Each is a name, or the start of the label that the screen gives it."""
    spellings = {label.replace(" ", "_").replace("-", "_"): name for name, label in labels.items()}
    spellings |= {name: name for name in labels}
    names = set()
    for value in (value.replace(" ", "_").replace("-", "_") for value in values):
        fitting = {name for spelling, name in spellings.items() if value and spelling.startswith(value)}
        if value not in spellings and len(fitting) != 1:
            likely = sorted(fitting) or get_close_matches(value, spellings, 3, 0.4)
            raise HansardError(f"there is no {what} {value!r}" + (f"; try {' or '.join(likely)}" if likely else ""))
        names.add(spellings.get(value) or fitting.pop())
    return names


class Labels(NamedTuple):
    """What the screen calls each marker and method."""

    markers: Mapping[str, str]
    methods: Mapping[str, str]


class Filter:
    """Events that pass every test, with the results, model calls and turn brackets that go with them."""

    def __init__(self, tests: list[Test], since: datetime | None = None, until: datetime | None = None) -> None:
        self._tests, self._since, self._until = tests, since, until

    @classmethod
    def of_person(cls, user_id: str) -> "Filter":
        return cls([_by_person(user_id.__eq__)])

    @classmethod
    def parse(cls, text: str, *, labels: Labels, zone: tzinfo | None = UTC, start: datetime = DAWN) -> "Filter":
        """Terms such as `person:bao,chidi tool:refund confidence<0.5 since:14:20`. A comma means "or"."""
        tests, times = [], {}
        for term in split_terms(text):
            match = re.fullmatch(_TERM, term, re.DOTALL)
            key = _ALIASES.get(match[1], match[1]) if match else ""
            if not match or key not in KEYS or (match[2] in _COMPARISONS and key != "confidence"):
                raise HansardError(f"{term!r} is not a filter; write KEY:VALUE, with one of {', '.join(KEYS)}")
            if key in ("since", "until"):
                times[key] = parse_moment(match[3], zone=zone, after=start)
            else:
                tests.append(cls._test(key, match[2], match[3], labels))
        return cls(tests, **times)

    @staticmethod
    def _test(key: str, sign: str, text: str, labels: Labels) -> Test:
        values = text.lower().split(",")
        if key == "person":
            return _by_person(lambda user_id: user_id.lower() in values)
        if key == "revision":
            return _by_revision(text.split(","))
        if key == "confidence":
            return _by_confidence(sign, text)
        if key == "tool":
            return lambda view, event: event.type == ACTION and str(view.corrected(event).name).lower() in values
        if key == "method":
            methods = _named("method", values, labels.methods)
            return lambda view, event: event.type in ATTRIBUTED and cause_of(view, event).method in methods
        tags = _named("marker", values, labels.markers)
        return lambda view, event: any(tags.intersection(tags_of(view, part)) for part in (event, *view.results(event)))

    def keeps(self, view: View, event: Event) -> bool:
        return any(self._passes(view, candidate) for candidate in self._stands_for(view, event))

    def _passes(self, view: View, event: Event) -> bool:
        if (self._since and event.at < self._since) or (self._until and event.at > self._until):
            return False
        return all(test(view, event) for test in self._tests)

    def _stands_for(self, view: View, event: Event) -> Iterator[Event]:
        yield event
        if event.type == RESULT:
            yield from filter(None, [view.action_of(event)])
        elif event.type in (REQUEST, RESPONSE) and (call := view.call_of(event)):
            yield from view.produced(call)
        elif event.type in (TURN_START, TURN_END):
            yield from (
                e for e in view.members(view.index.turns, view.corrected(event).turn_id) if e.type in ATTRIBUTED
            )


class Filtered(Tracker):
    """The events that a filter keeps in one view."""

    def __init__(self, view: View, wanted: Filter) -> None:
        self._raw, self._filter = view.raw, wanted
        super().__init__(view.session)

    def start_over(self) -> None:
        self.events: list[Event] = []
        self._walk = Walk(self.session.events)
        self._stale: deque[Event] = deque()

    @property
    def _view(self) -> View:
        return self.session.view(self._raw)

    def note(self, update: Update) -> None:
        corrected = [self._view.get(event.target) for event in update.new if event.type == CORRECTION]
        changed = [*update.new, *affected_by(self.session, update).earlier, *filter(None, corrected)]
        self._stale += dict.fromkeys(relative for event in changed for relative in self._relatives(event))

    def steps(self) -> Iterator[None]:
        view = self._view
        for event in self._walk:
            if self._filter.keeps(view, event):
                self.events.append(event)
            yield
        while self._stale:
            event = self._stale.popleft()
            set_listed(self.events, event, self._filter.keeps(view, event))
            yield

    def _relatives(self, event: Event) -> list[Event]:
        """Those that are kept or dropped along with an event."""
        view = self._view
        action = (view.action_of(event) if event.type == RESULT else None) or event
        turn_id, call = view.corrected(action).turn_id, view.call_of(action)
        brackets = [*view.members(view.index.starts, turn_id), *view.members(view.index.ends, turn_id)]
        return [event, action, *view.results(action), *brackets, *filter(None, [call, call and view.response(call)])]
