"""Counts and filters that are kept up as events arrive equal those of a fresh read."""

import random
from collections import deque

from hansard_tui.forensics.chain import effects
from hansard_tui.forensics.filters import Filter, Filtered
from hansard_tui.forensics.ledger import Ledger
from hansard_tui.log.memory import MemoryLog
from hansard_tui.timeline import Session
from tests.attribution.scenarios import interleaving, scenario
from tests.conftest import ROUNDS
from tests.logs import session_of


def finish(steps):
    deque(steps, maxlen=0)


def listed(tagged):
    return {tag: [event.id for event in events] for tag, events in tagged.items() if events and tag != "revised"}


def fresh(session):
    ledger = Ledger(session)
    finish(ledger.sweep())
    return listed(ledger.tagged())


def test_following_and_looking_back():
    for seed in range(80 * ROUNDS):
        log = MemoryLog()
        session = Session(log).read_all()
        ledger, wanted = Ledger(session), Filter.of_person("bao")
        filtered = Filtered(session.view(), wanted)
        for batch in interleaving(scenario(seed), random.Random(seed)):
            for record in batch:
                log.append(record)
            update = session.advance()
            ledger.note(update), filtered.note(update)
            finish(ledger.sweep()), finish(ledger.trace()), finish(filtered.sweep())
            assert listed(ledger.tagged()) == fresh(session), seed
            assert filtered.events == [event for event in session.events if wanted.keeps(session.view(), event)], seed
        whole = Ledger(session)
        finish(whole.sweep()), finish(whole.trace())
        for place, cut in enumerate(session.events):
            expected = fresh(session_of([event.record() for event in session.events[: place + 1]]))
            assert listed(whole.tagged(session.view(cut=cut))) == expected, (seed, place)
            assert listed(ledger.tagged(session.view(cut=cut))) == expected, (seed, place)


def test_a_messages_effects_are_exactly_the_verdicts_that_credit_it():
    for seed in range(150 * ROUNDS):
        session = scenario(seed).session()
        for view in (session.view(), session.view(cut=session.events[len(session.events) * 2 // 3])):
            for message in view.of_type("message"):
                expected = [e for e in view.attributed() if message.id in [m.id for m in view.cause(e).messages]]
                assert [event for event, _ in effects(view, message)] == expected, seed
