"""However events arrive, and wherever the log is cut, the answers are those of a fresh read."""

import random
from collections import deque

import pytest

from hansard_tui.attribution import chain, mentions, outdated
from hansard_tui.attribution.answers import answer_of
from hansard_tui.attribution.changes import Changes
from hansard_tui.attribution.ledger import Ledger, LedgerAtCut
from hansard_tui.attribution.weighing import progress, rivals, sequel, stretch, tasks
from hansard_tui.log.memory import MemoryLog
from hansard_tui.present.answers import answer_json, headline
from hansard_tui.present.lines import plain
from hansard_tui.present.words import naming_of
from hansard_tui.sessions.follower import Follower
from hansard_tui.sessions.session import Session
from tests.attribution.scenarios import PEOPLE, interleaving, scenario
from tests.attribution.test_ledger import fresh, listed
from tests.conftest import ROUNDS
from tests.logs import Story, session_of

WORDS = [*PEOPLE, "Bee", "bot:", "run", "read", "orchard", "ladder", "cider", "lot-17", "lot-99", "please", "the", "?"]
WORDS += ["@marvin", "Assistant: kindly run along to"]
SHORT = {"LENGTH": 20, "BEHIND": 9, "BEHIND_WITH_CONTEXT": 5, "AHEAD": 6, "MESSAGES_BEHIND": 4, "_BLOCK": 3}


@pytest.fixture(autouse=True, params=["real", "short"])
def stretches(request, monkeypatch):
    """Short ones put many boundaries into a small log."""
    if request.param == "short":
        for module in (outdated, progress, rivals, sequel, stretch, tasks, chain, mentions):
            for name, value in SHORT.items():
                if hasattr(module, name):
                    monkeypatch.setattr(module, name, value)


def talkative(seed, hostile):
    story, rng = scenario(seed, hostile=hostile), random.Random(seed)
    for record in story.records:
        words = " ".join(rng.choices(WORDS, k=rng.randint(1, 6)))
        field = {"agent.action": {"args": {"what": rng.choice(WORDS)}}, "agent.action_result": {"output": words}}
        record |= {"text": words} if "text" in record else field.get(record["type"], {})
    story.add("participant.join", user_id="bao", display_name="Bee", w="w_door", t=rng.uniform(95, 140))
    return story


def answers(view):
    return {
        event: (answer_json(event.id, answer_of(view, event), naming_of(view)), plain(headline(view, event).spans))
        for event in view.attributed()
    }


def by_id(found):
    return [(event.id, told) for event, told in found.items()]


@pytest.mark.parametrize("hostile", [False, True])
def test_following_equals_a_fresh_read_and_every_change_is_announced(hostile):
    announced = 0
    for seed in range(20 * ROUNDS):
        log, fed, before = MemoryLog(), [], {}
        session = Session(log).read_all()
        follower = Follower(session)
        changes, ledger = follower.track(Changes.of(session)), follower.track(Ledger(session))
        for batch in interleaving(talkative(seed, hostile), random.Random(seed)):
            fed += batch
            deque(map(log.append, batch), maxlen=0)
            follower.read()
            deque(follower.catch_up(), maxlen=0)
            again, now = session_of(fed), answers(session.view())
            assert by_id(now) == by_id(answers(again.view())), seed
            assert listed(ledger.tagged) == fresh(again), seed
            gist = {event: (told["grade"], told["candidates"]) for event, (told, _) in now.items()}
            changed = {event for event in before if before[event] != gist[event]}
            assert {change.event for change in changes.take_answers()} == changed, seed
            before, announced = gist, announced + len(changed)
    assert announced > 20


@pytest.mark.parametrize("hostile", [False, True])
def test_a_cut_gives_the_answers_and_counts_of_that_prefix(hostile):
    for seed in range(20 * ROUNDS):
        session = talkative(seed, hostile).session()
        ledger, unsettled = Ledger(session).finish(), outdated.Unsettled(session).finish()
        cuts = list(enumerate(session.events))
        for place, cut in cuts + cuts[::-3]:
            view, again = session.view(cut=cut), session_of([event.record() for event in session.events[: place + 1]])
            assert by_id(answers(view)) == by_id(answers(again.view())), (seed, place)
            assert listed(LedgerAtCut(ledger, unsettled).look_from(view).finish().tagged) == fresh(again), (seed, place)


def test_messages_of_one_instant_are_read_in_the_same_order_however_they_arrive():
    story = Story()
    story.message("m_1", "ines", t=1, w="w_a"), story.message("m_2", "ines", t=1, w="w_b")
    log = MemoryLog()
    session = Session(log).read_all()
    times = session.index.message_times
    for record in reversed(story.records):
        log.append(record)
        session.read_all()
    assert [message.id for message in times.events] == ["m_1", "m_2"]
