"""However a log was shuffled, every way of reading it gives the same answers."""

import random
from collections import deque

import hansard_tui
from hansard_tui.attribution.ledger import Ledger, LedgerAtCut
from hansard_tui.attribution.outdated import Unsettled
from hansard_tui.sessions.follower import Follower
from hansard_tui.storage.catalog import open_session
from tests.attribution.scenarios import scenario
from tests.attribution.test_ledger import fresh, listed
from tests.conftest import ROUNDS
from tests.logs import Story, encode


def swap_some(story, rng):
    for segment in story.segments.values():
        for _ in range(rng.choice([0, 1, 2])):
            one, other = rng.randrange(len(segment)), rng.randrange(len(segment))
            segment[one], segment[other] = segment[other], segment[one]


def read_and_from_dicts(folder):
    events = hansard_tui.read_session(folder, on_truncated=lambda _: None)
    return hansard_tui.attribute(events), hansard_tui.attribute([event.to_json_dict() for event in events])


def test_a_line_out_of_order_keeps_its_own_time(tmp_path):
    story = Story()
    story.message("m_1", "amara", t=1)
    story.turn("t_1", t=2)
    story.action("a_1", t=3)
    story.message("m_2", "bao", t=10)
    story.add("note", text="later", t=20)
    story.segments["w_agent"].reverse()
    session = open_session(story.write(tmp_path)).read_all()
    assert [event.id for event in session.events[:4]] == ["m_1", "t_1", "a_1", "m_2"]


def test_dicts_get_the_verdicts_of_the_events_that_they_came_from(tmp_path):
    for seed in range(150 * ROUNDS):
        story = scenario(seed, hostile=True)
        swap_some(story, random.Random(seed))
        read, from_dicts = read_and_from_dicts(story.write(tmp_path / str(seed)))
        assert read == from_dicts, seed


def test_a_clock_step_counts_against_the_verdict_just_before_it(tmp_path):
    story = Story()
    story.message("m_1", "amara", t=1)
    story.turn("t_1", t=2)
    story.action("a_1", t=3)
    follower = Follower(open_session(story.write(tmp_path)).read_all())
    session, ledger = follower.session, follower.track(Ledger(follower.session)).finish()
    story.add("note", text="an hour on, by one clock", t=3600, mono=4)
    story.write(tmp_path)
    follower.read()
    assert listed(ledger.finish().tagged)["clock_step"] == ["a_1"]
    view = session.view(cut=session.find("a_1"))
    assert "clock_step" not in listed(LedgerAtCut(ledger, Unsettled(session).finish()).look_from(view).finish().tagged)


def test_clock_steps_that_arrive_live_count_as_in_a_fresh_read(tmp_path):
    for seed in range(60 * ROUNDS):
        rng, story = random.Random(seed), scenario(seed)
        for record in story.records:
            record["mono"] += rng.choice([0] * 12 + [0.6, -0.6, 30])
        if seed % 2:
            swap_some(story, rng)
        folder = tmp_path / str(seed) / story.sid
        folder.mkdir(parents=True)
        follower = Follower(open_session(folder).read_all())
        ledger = follower.track(Ledger(follower.session))
        while unwritten := [w for w, segment in story.segments.items() if segment]:
            w = rng.choice(unwritten)
            with (folder / f"{w}.jsonl").open("ab") as file:
                file.write(encode(story.segments[w].pop(0)))
            follower.read()
            deque(follower.catch_up(), maxlen=0)
        assert listed(ledger.tagged) == fresh(open_session(folder).read_all()), seed
