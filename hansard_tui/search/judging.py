"""The one place where a hit meets the engine. What it says is kept as judgements, which outlast the session."""

from collections.abc import Sequence
from contextlib import closing
from functools import partial
from itertools import islice
from typing import Any

from msgspec import Struct

from hansard_tui.attribution.answers import RECORDED, Answer, answer_of
from hansard_tui.attribution.rules import cause_of
from hansard_tui.attribution.verdict import Cause
from hansard_tui.errors import HansardError
from hansard_tui.log.base import Listing
from hansard_tui.log.events import ATTRIBUTED, Event
from hansard_tui.search.indexed import RowLog
from hansard_tui.search.terms import OF_THE_ANSWER, Query, Term
from hansard_tui.sessions.people import People
from hansard_tui.sessions.session import Session
from hansard_tui.sessions.view import View
from hansard_tui.storage.catalog import open_listed
from hansard_tui.storage.rows import IndexRow, spellable

Source = Listing | list[IndexRow]  # a session to open, or rows that stand for it


class Overtaken(HansardError):
    """A session is no longer as it was indexed a moment ago."""


class Why(Struct):
    """What is shown with a match."""

    names: dict[str, str] = {}  # of the people that it mentions, by id
    cause: Cause | None = None  # None unless it is an action or an output
    answer: Answer | None = None
    without_requests: bool = False  # its session recorded model calls, and is cold, so they were not weighed


class Judgement(Struct):
    """As much of one hit as searches have needed."""

    values: dict[str, list[Any]] = {}  # by the name of their term
    why: Why | None = None

    def values_of(self, term: Term) -> list[Any]:
        return self.values[term.names[0]]


Judgements = dict[int, Judgement]  # by position in the session


class Case(Struct):
    """The hits of one session, and what is known of them."""

    query: Query
    hits: list[IndexRow]  # the newest first
    most: int | None  # how many matches are of use
    judgements: Judgements = {}
    events_read: int = 0
    is_lasting: bool = True  # no object was missing, which might yet arrive

    def matches(self) -> list[tuple[IndexRow, Why]] | None:
        """None if it takes `judge` to tell."""
        confirmed = (row for row in self.hits if self.query.confirms(row, self.judgements[row.position].values_of))
        try:
            found = [(row, self.judgements[row.position].why) for row in islice(confirmed, self.most)]
        except KeyError:
            return None
        explained = [(row, why) for row, why in found if why]
        return explained if len(explained) == len(found) else None

    def judge(self, source: Source) -> None:
        if isinstance(source, Listing):
            session = open_listed(source)
            with closing(session.log):
                self._judge_in(session.read_all(), [row.position for row in self.hits])
        else:
            places = {row.position: place for place, row in enumerate(source)}
            self._judge_in(Session(RowLog(source)).read_all(), [places[row.position] for row in self.hits])

    def _judge_in(self, session: Session, places: Sequence[int]) -> None:
        view, events = session.view(), session.events
        pairs = list(zip(self.hits, places, strict=True))
        if any(place >= len(events) or spellable(events[place].id) != row.id for row, place in pairs):
            raise Overtaken("it changed during the search")
        found = 0
        for row, place in pairs:
            judgement = self.judgements.setdefault(row.position, Judgement())
            values_of = partial(_noted_values, judgement, view, events[place])
            is_match = self.query.confirms(row, values_of)
            if is_match or any(term.names[0] in judgement.values for term in OF_THE_ANSWER):
                # It has been weighed, so what a search for somebody else would need comes almost free.
                judgement.why = _why(row, view, events[place])
                for term in OF_THE_ANSWER:
                    values_of(term)
            found += is_match
            if found == self.most:
                break
        self.events_read, self.is_lasting = len(events), not session.log.object_faults


def _noted_values(judgement: Judgement, view: View, event: Event, term: Term) -> list[Any]:
    assert term.values, "a term that needs a view has values there"
    if term.names[0] not in judgement.values:
        judgement.values[term.names[0]] = list(term.values(view, event))
    return judgement.values_of(term)


def _why(row: IndexRow, view: View, event: Event) -> Why:
    """Payloads can be read here, and not later."""
    people = People.of(view)
    if event.type not in ATTRIBUTED:
        return Why({row.user_id: people.name(row.user_id)} if row.user_id else {})
    answer = answer_of(view, event)
    linked = [each for reason in answer.reasons for each in (reason.link, reason.step) if each]
    ids = {each.user_id for each in (*answer.messages, *answer.rivals, *linked) if each.user_id}
    names = {user_id: people.name(user_id) for user_id in ids}
    is_partial = not view.log.abilities.bodies and answer.grade != RECORDED and view.call_of(event) is not None
    return Why(names, cause_of(view, event), answer, is_partial)
