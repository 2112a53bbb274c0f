"""Sums a session up for the board, each time that it has changed."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from hansard_tui.attribution.ledger import Ledger
from hansard_tui.attribution.outdated import outdated_by
from hansard_tui.integrity.doubts import doubts_about, first_tampering
from hansard_tui.log.base import Problem, how_many
from hansard_tui.log.events import ACTION, DAWN, MESSAGE, OUTPUT, RESULT, TURN_START, WRITER_START, Event, order_key
from hansard_tui.present.alerts import deed_of
from hansard_tui.present.answers import headline
from hansard_tui.present.flags import FAILURE, KINDS, WARNING, count_at
from hansard_tui.present.format import preview
from hansard_tui.present.lines import Span
from hansard_tui.present.listing import ALERT, PULSE_S, PULSES, Notice, Overview
from hansard_tui.present.words import event_title, naming_of, person_span
from hansard_tui.sessions.follower import Tracker
from hansard_tui.sessions.people import agent_name
from hansard_tui.sessions.view import Update, View
from hansard_tui.watching.root import Reading, event_with_key, key_of
from hansard_tui.watching.totals import Tally

_MOST_NOTICES = {ALERT: 100, FAILURE: 20, WARNING: 20}  # the latest, for each session
_MOST_PULSED = 64 * PULSES  # events; more would not make a bar taller
_TORN_AFTER_S = 3.0


class Trouble(NamedTuple):
    level: str
    event: Event | None  # None for a doubt about the log itself
    labels: list[str]


class Findings(NamedTuple):
    overview: Overview
    troubles: dict[int, Trouble]  # by a key that is the same on every read
    notices: list[Notice]


def trouble_key(level: str, event_key: str) -> int:
    return hash((level, event_key))


class Survey(Tracker):
    """`alerts` has the rules that each event has matched, by the event's key, and may grow."""

    def __init__(self, reading: Reading, alerts: Mapping[str, list[str]], report: Callable[[Findings], None]) -> None:
        self._reading, self._alerts, self._report = reading, alerts, report
        self._ledger = reading.follower.track(Ledger(reading.session))
        self._tally = reading.follower.track(Tally(reading.session))
        super().__init__(reading.session)

    def start_over(self) -> None:
        self._reported_for: object = None
        self._wordings: dict[Event, tuple[str, list[Span]]] = {}

    def note(self, update: Update) -> None:
        if self._wordings:
            reached = set(outdated_by(self.session, update).events)
            view = self.session.view()
            kept = (each for each in self._wordings if reached.isdisjoint([each, deed_of(view, each)]))
            self._wordings = {event: self._wordings[event] for event in kept}

    def steps(self) -> Iterator[None]:
        session = self.session
        problems = doubts_about(session, settled=not session.log.live or self._reading.quiet_s > _TORN_AFTER_S)
        state = len(session.events), problems, session.log.live, sum(map(len, self._alerts.values()))
        if state == self._reported_for and not self._reading.was_unreadable:
            return
        view, troubles = session.view(), self._troubles()
        noticed = _latest(troubles)
        for event in filter(None, (trouble.event for trouble in noticed.values())):
            if event not in self._wordings:
                self._wordings[event] = _wording(view, event)
                yield
        notices = [self._notice(key, trouble) for key, trouble in noticed.items()]
        if problems:
            notices.append(self._doubt(problems))
            troubles[notices[-1].key] = Trouble(FAILURE, None, [])
        self._reported_for = state
        self._report(Findings(self._overview(view, problems), troubles, notices))

    def _troubles(self) -> dict[int, Trouble]:
        troubles: dict[int, Trouble] = {}

        def add(level: str, event: Event, label: str) -> None:
            key = trouble_key(level, key_of(self.session, event))
            troubles.setdefault(key, Trouble(level, event, [])).labels.append(label)

        for name, kind in KINDS.items():
            for event in self._ledger.tagged.get(name, ()) if kind.level in (FAILURE, WARNING) else ():
                add(kind.level, event, kind.label)
        for key, rules in self._alerts.items():
            for event in event_with_key(self.session, key):
                for rule in rules:
                    add(ALERT, event, rule)
        return troubles

    def _notice(self, key: int, trouble: Trouble) -> Notice:
        assert trouble.event
        listing, event = self._reading.listing, trouble.event
        label = ", ".join(trouble.labels)
        return Notice(trouble.level, key, listing.name, listing.path, event.id, event.at, label, *self._wordings[event])

    def _doubt(self, problems: list[Problem]) -> Notice:
        listing, tampering = self._reading.listing, first_tampering(problems)
        problem = tampering or problems[-1]
        label = "chain broken" if tampering else "log problem"
        key = trouble_key(label, f"{problem.file}:{problem.line}")
        at = problem.at or listing.updated or DAWN
        return Notice(FAILURE, key, listing.name, listing.path, None, at, label, preview(str(problem), 160))

    def _overview(self, view: View, problems: list[Problem]) -> Overview:
        events, tagged = self.session.events, self._ledger.tagged
        naming = naming_of(view)
        opening = next((view.record(message).get("text") for message in view.index.of_type(MESSAGE)), "")
        return Overview(
            live=self.session.log.live,
            last=events[-1].at.timestamp() if events and events[-1].at != DAWN else None,
            pulses=_pulses(events),
            events=len(events),
            agent=_agent(view),
            people=[person_span(user_id, naming) for user_id in view.participants()],
            subject=preview(opening, 120),
            latest=_latest_deed(view),
            failures=count_at(FAILURE, tagged),
            warnings=count_at(WARNING, tagged),
            problems=how_many(problems),
            is_tampered=first_tampering(problems) is not None,
            totals=self._tally.totals(),
        )


def _latest(troubles: dict[int, Trouble]) -> dict[int, Trouble]:
    latest: dict[int, Trouble] = {}
    for level, most in _MOST_NOTICES.items():
        places = [(order_key(each.event), key) for key, each in troubles.items() if each.level == level and each.event]
        latest |= {key: troubles[key] for _, key in sorted(places)[-most:]}
    return latest


def _wording(view: View, event: Event) -> tuple[str, list[Span]]:
    deed = deed_of(view, event)
    return event_title(view, event, 80), headline(view, deed).spans if deed else []


def _pulses(events: Sequence[Event]) -> dict[int, int]:
    spells = [int(event.at.timestamp() // PULSE_S) for event in islice(reversed(events), _MOST_PULSED)]
    return {spell: spells.count(spell) for spell in set(spells) if spell > spells[0] - PULSES}


def _agent(view: View) -> str:
    """The program that takes the turns. Other writers may be people's clients."""
    first = view.index.of_type(TURN_START) or view.index.of_type(WRITER_START)
    named = agent_name(view, first[0].w) if first else None
    return preview(named or view.log.format, 40)


def _latest_deed(view: View) -> Span:
    """The latest action, or its failure; in a session with no actions, the latest reply."""
    index = view.index
    failed = [result for result in index.of_type(RESULT)[-1:] if view.corrected(result).failed]
    candidates = [*failed, *index.of_type(ACTION)[-1:]] or index.of_type(OUTPUT)[-1:]
    if not candidates:
        return "", ""
    event = max(candidates, key=order_key)
    return event_title(view, event, 80), FAILURE if failed == [event] else ""
