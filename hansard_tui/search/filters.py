"""Filters: which events to show, by who, what and when."""

from collections import OrderedDict
from collections.abc import Iterator
from datetime import UTC, datetime, tzinfo

from hansard_tui.attribution.bounds import AHEAD
from hansard_tui.attribution.outdated import outdated_by
from hansard_tui.log.events import (
    ATTRIBUTED,
    DAWN,
    MESSAGE,
    REQUEST,
    RESPONSE,
    RESULT,
    TURN_END,
    TURN_START,
    Event,
)
from hansard_tui.search.terms import (
    PERSON,
    PERSON_BY_THE_RULES,
    TYPE,
    Condition,
    Context,
    Labels,
    parse_term,
)
from hansard_tui.sessions.follower import Tracker
from hansard_tui.sessions.ordering import Walk, set_listed
from hansard_tui.sessions.view import Update, View
from hansard_tui.text.moments import split_terms


def _cost(condition: Condition) -> tuple[int, bool, bool]:
    """Answers cost the most, then rows, and then any other look at a payload."""
    term = condition.term
    return term.needs.value, term.reads_row, not term.names


class Filter:
    """Events that meet every condition, with the results, model calls and turn brackets that go with them."""

    def __init__(self, conditions: list[Condition]) -> None:
        self.conditions = sorted(conditions, key=_cost)
        self._hidden_types = [each for each in conditions if each.term is TYPE and each.excludes]

    @classmethod
    def of_person(cls, name: str, *, rules: bool = False) -> "Filter":
        return cls([Condition(PERSON_BY_THE_RULES if rules else PERSON, name.__eq__)])

    @classmethod
    def parse(cls, text: str, *, labels: Labels, zone: tzinfo | None = UTC, start: datetime = DAWN) -> "Filter":
        """Terms such as `person:bao,chidi tool=refund confidence<0.5 since:14:20`. Words are left to search."""
        context = Context(labels, zone, start)
        return cls([parse_term(term, context) for term in split_terms(text)])

    def keeps(self, view: View, event: Event) -> bool:
        if not all(condition.holds(view, event) for condition in self._hidden_types):
            return False  # whatever it goes with
        return any(self.passes(view, candidate) for candidate in self._stands_for(view, event))

    def passes(self, view: View, event: Event) -> bool:
        """The event itself, and not one that it goes with."""
        return all(condition.holds(view, event) for condition in self.conditions)

    def _stands_for(self, view: View, event: Event) -> Iterator[Event]:
        yield event
        if event.type == RESULT:
            yield from filter(None, [view.action_of(event)])
        elif event.type in (REQUEST, RESPONSE) and (call := view.call_of(event)):
            yield from view.produced(call)
        elif event.type in (TURN_START, TURN_END):
            members = view.members(view.index.turns, view.corrected(event).turn_id)
            yield from (member for member in members if member.type in ATTRIBUTED)


class Filtered(Tracker):
    """The events that a filter keeps in one view."""

    def __init__(self, view: View, wanted: Filter) -> None:
        self.raw, self.filter = view.raw, wanted
        super().__init__(view.session)

    def start_over(self) -> None:
        self.events: list[Event] = []
        self._walk = Walk(self.session.events)
        self._stale: OrderedDict[Event, None] = OrderedDict()

    @property
    def _view(self) -> View:
        return self.session.view(self.raw)

    def note(self, update: Update) -> None:
        self._stale.update(self._with_relatives(self._view, outdated_by(self.session, update).events))

    def steps(self) -> Iterator[None]:
        view = self._view
        for event in self._walk:
            if self.filter.keeps(view, event):
                self.events.append(event)
            yield
        while self._stale:
            event, _ = self._stale.popitem(last=False)
            set_listed(self.events, event, self.filter.keeps(view, event))
            yield

    def events_at(self, view: View, unsettled: list[Event]) -> list[Event]:
        """Those kept by what was known at the view's cut; then those to step on to.

        These are what the whole log keeps, and the next that it would keep without its corrections.
        """
        kept = list(self.events)
        if view.corrected_ids and view.cut:
            following = view.position(view.cut) + 1
            raw = self.session.view(raw=True)
            for event in self.session.events[following : following + AHEAD]:
                if event.type in (MESSAGE, *ATTRIBUTED) and self.filter.keeps(raw, event):
                    set_listed(kept, event, True)
        doubtful = self._with_relatives(view, unsettled) | self._with_relatives(self._view, unsettled)
        for event in filter(view.known, doubtful):
            set_listed(kept, event, self.filter.keeps(view, event))
        return kept

    def _with_relatives(self, view: View, events: list[Event]) -> dict[Event, None]:
        return {relative: None for event in events for relative in self._relatives(view, event)}

    def _relatives(self, view: View, event: Event) -> list[Event]:
        """Those that are kept or dropped along with an event."""
        action = (view.action_of(event) if event.type == RESULT else None) or event
        turn_id, call = view.corrected(action).turn_id, view.call_of(action)
        brackets = [*view.members(view.index.starts, turn_id), *view.members(view.index.ends, turn_id)]
        return [event, action, *view.results(action), *brackets, *filter(None, [call, call and view.response(call)])]
