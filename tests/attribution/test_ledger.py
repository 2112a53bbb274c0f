"""Counts and filters that are kept up as events arrive equal those of a fresh read."""

import random
from collections import deque
from cProfile import Profile

import pytest

from hansard_tui.attribution.chain import effects
from hansard_tui.attribution.ledger import Ledger, LedgerAtCut
from hansard_tui.attribution.outdated import Unsettled
from hansard_tui.attribution.rules import cause_of
from hansard_tui.log.memory import MemoryLog
from hansard_tui.search.filters import Filter, Filtered
from hansard_tui.sessions.follower import Follower
from hansard_tui.sessions.session import Session
from tests.attribution.scenarios import interleaving, scenario
from tests.conftest import ROUNDS
from tests.logs import Story, session_of


def finish(steps):
    deque(steps, maxlen=0)


def listed(tagged):
    found = {tag: [event.id for event in events] for tag, events in tagged.items() if events}
    return {tag: ids for tag, ids in found.items() if tag not in ("revised", "answer_changed")}


def fresh(session):
    return listed(Ledger(session).finish().tagged)


def test_following_and_looking_back():
    for seed in range(80 * ROUNDS):
        log = MemoryLog()
        session = Session(log).read_all()
        follower, wanted = Follower(session), Filter.of_person("bao")
        ledger = follower.track(Ledger(session))
        look_back = follower.track(Unsettled(session))
        filtered = follower.track(Filtered(session.view(), wanted))
        for batch in interleaving(scenario(seed), random.Random(seed)):
            for record in batch:
                log.append(record)
            follower.read()
            finish(follower.catch_up())
            assert listed(ledger.tagged) == fresh(session), seed
            assert filtered.events == [event for event in session.events if wanted.keeps(session.view(), event)], seed
        whole, traced = Ledger(session).finish(), Unsettled(session).finish()
        for place, cut in enumerate(session.events):
            expected = fresh(session_of([event.record() for event in session.events[: place + 1]]))
            view = session.view(cut=cut)
            assert listed(LedgerAtCut(whole, traced).look_from(view).finish().tagged) == expected, (seed, place)
            assert listed(LedgerAtCut(ledger, look_back).look_from(view).finish().tagged) == expected, (seed, place)


def test_a_messages_effects_are_exactly_the_verdicts_that_credit_it():
    for seed in range(150 * ROUNDS):
        session = scenario(seed).session()
        for view in (session.view(), session.view(cut=session.events[len(session.events) * 2 // 3])):
            for message in view.of_type("message"):
                expected = [e for e in view.attributed() if message.id in [m.id for m in cause_of(view, e).messages]]
                assert [event for event, _ in effects(view, message)] == expected, seed


@pytest.mark.parametrize(
    ("target", "field", "value"),
    [("m_0", "user_id", "user{}"), ("t_0", "context_message_ids", ["m_{}"]), ("a_0", "turn_id", "t_{}")],
)
def test_tracing_is_linear_when_one_event_is_corrected_again_and_again(target, field, value):
    def calls_to_trace(turns):
        story = Story()
        for number in range(turns):
            story.turn(f"t_{number}", [story.message(f"m_{number}", "amara")])
            story.result(story.action(f"a_{number}"))
            story.end()
            own = [value[0].format(number)] if isinstance(value, list) else value.format(number)
            story.correct(target, field, own, f"c_{number}")
        profile = Profile()
        profile.runcall(Unsettled(story.session()).finish)
        return sum(function.callcount for function in profile.getstats())

    assert calls_to_trace(3000) < 3.3 * calls_to_trace(1000)
