"""However events arrive, and wherever the log is cut, the verdicts are those of a fresh read."""

import random

import pytest

from hansard_tui.attribution.changes import Changes
from hansard_tui.log.memory import MemoryLog
from hansard_tui.sessions.follower import Follower
from hansard_tui.sessions.session import Session
from tests.attribution.scenarios import interleaving, scenario
from tests.conftest import ROUNDS
from tests.logs import session_of, verdicts


def gist(verdict):
    return verdict | {"candidates": {tuple(candidate) for candidate in verdict["candidates"]}}


@pytest.mark.parametrize("hostile", [False, True])
def test_any_prefix_of_any_interleaving_and_every_change_is_announced(hostile):
    announced = 0
    for seed in range(200 * ROUNDS):
        log, fed, before = MemoryLog(), [], {}
        session = Session(log).read_all()
        follower = Follower(session)
        changes = follower.track(Changes.of(session))
        for batch in interleaving(scenario(seed, hostile=hostile), random.Random(seed)):
            for record in batch:
                log.append(record)
            fed += batch
            follower.read()
            fresh = session_of(fed)
            now = verdicts(fresh.view())
            assert [event.id for event in session.events] == [event.id for event in fresh.events], seed
            assert verdicts(session.view()) == now, seed
            assert verdicts(session.view(raw=True)) == verdicts(fresh.view(raw=True)), seed
            changed = {event_id for event_id in before if gist(before[event_id]) != gist(now[event_id])}
            assert {change.event.id for change in changes.take()} == changed, seed
            before, announced = now, announced + len(changed)
    assert announced > 100


@pytest.mark.parametrize("hostile", [False, True])
def test_a_cut_gives_the_verdicts_of_that_prefix(hostile):
    for seed in range(120 * ROUNDS):
        session = scenario(seed, hostile=hostile).session()
        for place, cut in enumerate(session.events):
            fresh = session_of([event.record() for event in session.events[: place + 1]])
            for raw in (False, True):
                assert verdicts(session.view(raw=raw, cut=cut)) == verdicts(fresh.view(raw=raw)), (seed, place)
