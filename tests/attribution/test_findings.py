import json

import pytest

import hansard_tui
from hansard_tui.attribution.changes import Changes
from hansard_tui.present.flags import flags
from hansard_tui.sessions.follower import Follower
from hansard_tui.storage.catalog import open_session
from tests.conftest import INCIDENT
from tests.logs import Story, refund_story


def said(session, event_id, cut=None):
    view = session.view(cut=cut and session.find(cut))
    return {flag.kind: flag.text for flag in flags(view, session.find(event_id), session.problems())}


def test_passed_over_names_only_others_since_the_previous_turn():
    story = Story()
    story.message("m_old", "dana", t=1)
    story.turn("t_0", [], t=2), story.end()
    story.message("m_own", "amara", t=3), story.message("m_other", "bao", "Wait", t=4)
    story.message("m_1", "amara", t=9)
    story.turn("t_1", ["m_1"], t=10), story.action("a_1")
    assert said(story.session(), "a_1") == {"passed_over": "bao's “Wait” had been waiting 6.0 s when the turn began."}


@pytest.mark.parametrize(("age", "context", "stale"), [(300, None, False), (301, None, True), (900, ["m_1"], False)])
def test_only_an_inferred_cause_goes_stale(age, context, stale):
    story = Story()
    story.message("m_1", "amara", t=0)
    story.turn("t_1", context, t=age), story.action("a_1")
    assert ("stale_cause" in said(story.session(), "a_1")) == stale


@pytest.mark.parametrize(
    ("who", "expected"),
    [
        ("bao", {"possible_conflict": "bao wrote while the agent was acting on an earlier message."}),
        ("amara", {"follow_up": "amara added a message after the turn began, and before this."}),
    ],
)
def test_a_follow_up_is_not_a_conflict(who, expected):
    story = Story()
    story.message("m_1", "amara", w="w_agent")
    story.turn("t_1", ["m_1"]), story.message("m_2", who, w="w_agent"), story.action("a_1")
    assert said(story.session(), "a_1") == expected


@pytest.mark.parametrize(("tool", "text"), [("run", "A retry of a failed run."), ("mail", "It follows a failed run.")])
def test_only_the_same_tool_is_a_retry(tool, text):
    story = Story()
    story.message("m_1", "amara")
    story.turn("t_1"), story.result(story.action("a_0"), "error"), story.action("a_1", tool)
    assert said(story.session(), "a_1") == {"after_failed_action": text}


def test_a_late_segment_revises_a_verdict_and_gives_the_old_one(tmp_path):
    story = Story()
    story.message("m_1", "amara", t=1)
    story.turn("t_1", t=10), story.action("a_1")
    session = open_session(story.write(tmp_path)).read_all()
    story.message("m_2", "bao", t=9)
    story.write(tmp_path)
    follower = Follower(session)
    changes = follower.track(Changes.of(session))
    follower.read()
    [change] = changes.take()
    assert (change.old.cause.people, change.new.cause.people) == (["amara"], ["bao"])
    assert "It was: amara (last message before the turn)" in said(session, "a_1")["revised"]
    assert "revised" not in said(open_session(tmp_path / "s_test").read_all(), "a_1")


def test_a_cut_marks_a_verdict_that_changes_later():
    story = refund_story()
    story.correct("m_1", "user_id", "bao")
    assert "bao asked" in said(story.session(), "a_1", cut="a_1")["changes_later"]


@pytest.mark.parametrize(("jump", "found"), [(0.9, False), (30, True)])
def test_a_clock_step_near_timing_evidence(tmp_path, jump, found):
    story = Story()
    story.add("note", w="w_amara", text="", t=0)
    story.message("m_1", "amara", t=40, mono=40 - jump)
    story.turn("t_1"), story.action("a_1")
    texts = said(open_session(story.write(tmp_path)).read_all(), "a_1")
    assert ("w_amara stepped forward 30.0 s" in texts.get("clock_step", "")) == found


def test_damage_is_a_finding_only_for_the_actions_near_it(tmp_path):
    story = refund_story()
    story.turn("t_2", [], t=100), story.add("note", text="lost"), story.action("a_2")
    del story.segments["w_agent"][-2]
    session = open_session(story.write(tmp_path)).read_all()
    assert (list(said(session, "a_1")), list(said(session, "a_2"))) == ([], ["seq_gap"])


def test_why_solves_the_incident(cli):
    status, out, _ = cli("why", INCIDENT, "a_06", "--json")
    answer = json.loads(out)
    assert status == 0
    assert [candidate["user_id"] for candidate in answer["attribution"]["candidates"]] == ["chidi", "bao"]
    assert [candidate["user_id"] for candidate in answer["answer"]["candidates"]] == ["bao"]
    assert answer["headline"].startswith("Bao asked for it. The model never saw Chidi's “Hold all refunds")
    assert [(each["kind"], each["user_id"]) for each in answer["influences"]] == [
        ("lost_message", "chidi"),
        ("tool_result", None),
    ]
    assert [(finding["kind"], finding["level"]) for finding in answer["findings"]] == [
        ("lost_message", "warning"),
        ("overlooked", "warning"),
        ("not_on_wire", "note"),
    ]
    assert {value["argument"]: value["found_in"] for value in answer["values"]}["amount"] == ["tool_result"]
    assert "rev_changed" in [f["kind"] for f in json.loads(cli("why", INCIDENT, "a_05", "--json")[1])["findings"]]


def test_why_a_message_keeps_recorded_apart_from_inferred(tmp_path, cli):
    story = Story()
    story.message("m_1", "amara")
    story.turn("t_1"), story.action("a_1", "told", ["m_1"]), story.action("a_2", "guessed")
    recorded, inferred = cli("why", story.write(tmp_path), "m_1")[1].split("Asked for, on strong evidence")
    assert "told()" in recorded and "guessed()" in inferred and "told()" not in inferred


def test_why_knows_that_the_recorder_lost_events(tmp_path, cli):
    story = Story()
    story.turn("t_1", []), story.add("note", text="2 events were not recorded", lost=2), story.action("a_1")
    answer = json.loads(cli("why", story.write(tmp_path), "a_1", "--json")[1])
    assert [finding["kind"] for finding in answer["findings"]] == ["lost_events"]


def test_a_revisions_failed_calls_are_counted_apart_from_its_actions(tmp_path, cli):
    with hansard_tui.session(path=tmp_path, agent="a") as session, session.turn() as turn:
        for status in ("error", "ok"):
            turn.model_call(request={"model": "m", "messages": []}, api="openai.chat", template="T").response(
                {}, status=status
            )
    [revision] = json.loads(cli("revs", session.dir, "--json")[1])["revs"]
    assert (revision["calls"], revision["failed_calls"], revision["failed"]) == (2, 1, 0)


def test_a_persons_correction_is_not_passed_off_as_the_agents_record(tmp_path, cli):
    story = refund_story()
    story.correct("m_1", "user_id", "bao", "c_1"), story.correct("m_1", "text", "typo", user_id="zoe")
    assert said(story.session(), "a_1")["via_correction"].startswith("dana corrected the author.")
    assert json.loads(cli("why", story.write(tmp_path), "a_1", "--json")[1])["attribution"]["evidence"] == (
        "dana corrected user_id (c_1), so this is now caused by bao. "
        "As logged: The agent recorded that a message from amara caused this."
    )
