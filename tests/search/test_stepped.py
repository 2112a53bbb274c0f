"""In step mode, a filter keeps what it would keep in a fresh read of the log up to the cut."""

import random
from collections import deque

import pytest

from hansard_tui.attribution.outdated import Unsettled
from hansard_tui.log.memory import MemoryLog
from hansard_tui.present.labels import LABELS
from hansard_tui.search.filters import Filter, Filtered
from hansard_tui.sessions.follower import Follower
from hansard_tui.sessions.session import Session
from tests.attribution.scenarios import interleaving, scenario
from tests.conftest import ROUNDS
from tests.logs import session_of


def keys(events):
    return [(event.w, event.seq) for event in events]


@pytest.mark.parametrize(
    "text", ["person:bao", "grade:likely,unclear", "marker:failed", "method:contested", "tool:read confidence<0.9"]
)
def test_every_cut_equals_a_fresh_read(text):
    wanted = Filter.parse(text, labels=LABELS)
    for seed in range(10 * ROUNDS):
        log = MemoryLog()
        session = Session(log).read_all()
        follower = Follower(session)
        live = follower.track(Filtered(session.view(), wanted)), follower.track(Unsettled(session))
        for batch in interleaving(scenario(seed), random.Random(seed)):
            for record in batch:
                log.append(record)
            follower.read()
            deque(follower.catch_up(), maxlen=0)
        afterwards = Filtered(session.view(), wanted).finish(), Unsettled(session).finish()
        prefixes = [session.events[: place + 1] for place in range(len(session.events))]
        fresh = [session_of([event.record() for event in prefix]) for prefix in prefixes]
        kept = [keys(Filtered(each.view(), wanted).finish().events) for each in fresh]
        raw = Filtered(session.view(raw=True), wanted).finish().events
        uncorrected = keys(event for event in raw if event.type in ("message", "agent.action", "agent.output"))
        for place, cut in enumerate(session.events):
            view = session.view(cut=cut)
            stops = [key for key in keys(session.events[place + 1 :]) if key in kept[-1] + uncorrected]
            for filtered, unsettled in (afterwards, live):
                assert keys(filtered.events_at(view, unsettled.at(view))) == kept[place] + stops, (seed, place)
