import pytest

from hansard_tui.attribution.affected import Affected
from tests.logs import Story, verdicts


def verdict(story, event_id="a_1", raw=False):
    found = verdicts(story.session().view(raw=raw))[event_id]
    return found["method"], found["confidence"], [user for user, _ in found["candidates"]], found["markers"]


@pytest.mark.parametrize(
    ("context", "caused_by", "expected"),
    [
        (["m_2"], ["m_2", "m_1"], ("explicit", 1.0, ["bao", "amara"], [])),
        (None, ["m_1", "m_x"], ("explicit", 0.8, ["amara"], ["unresolved_reference"])),
        (None, ["m_x"], ("explicit", 0.5, [], ["unresolved_reference"])),
        (["m_1"], [], ("recorded_no_cause", 1.0, [], [])),
        (["m_1", "m_2"], None, ("turn_context", 0.9, ["amara", "bao"], [])),
        (["m_1", "m_x"], None, ("turn_context", 0.7, ["amara"], ["unresolved_reference"])),
        ([], None, ("recorded_empty_context", 0.9, [], [])),
        (None, None, ("temporal", 0.4, ["bao"], ["cross_segment"])),
    ],
)
def test_what_the_agent_declares(context, caused_by, expected):
    story = Story()
    story.message("m_1", "amara", t=1), story.message("m_2", "bao", t=9)
    story.turn("t_1", context, t=10)
    story.action("a_1", caused_by=caused_by)
    assert verdict(story) == expected


@pytest.mark.parametrize(("first", "method", "confidence"), [(8, "contested", 0.3), (7.999, "temporal", 0.6)])
def test_the_window_includes_its_boundary(first, method, confidence):
    story = Story()
    story.message("m_1", "amara", t=first, w="w_agent"), story.message("m_2", "bao", t=9, w="w_agent")
    story.turn("t_1", t=10)
    story.action("a_1")
    assert verdict(story)[:2] == (method, confidence)


def test_a_later_turn_takes_a_message_away_once_it_ends():
    story = Story()
    story.message("m_1", "amara", t=1)
    story.turn("t_1", t=5), story.action("a_1"), story.end()
    story.turn("t_2", ["m_1"])
    assert verdict(story)[0] == "temporal"
    story.end()
    assert verdict(story) == ("unattributed", 0.0, [], [])


@pytest.mark.parametrize(("status", "method"), [("SUCCESS", "temporal"), ("Completed", "temporal"), ("503", "cascade")])
def test_which_statuses_are_failures(status, method):
    story = Story()
    story.message("m_1", "amara")
    story.turn("t_1")
    story.result(story.action("a_0"), status)
    story.action("a_1")
    assert verdict(story)[0] == method


def test_failures_that_name_each_other_end():
    story = Story()
    story.message("m_1", "amara")
    story.turn("t_1")
    story.result("a_1", "error")
    story.action("a_1")
    assert verdict(story) == ("unattributed", 0.0, [], ["cyclic_retry_chain"])


@pytest.mark.parametrize(("second", "people"), [("bao", []), ("amara", ["amara"])])
def test_an_id_that_two_different_messages_claim_resolves_to_neither(second, people):
    story = Story()
    story.message("m_1", "amara"), story.message("m_1", second)
    story.turn("t_1")
    story.action("a_1", caused_by=["m_1"])
    assert verdict(story)[2] == people


@pytest.mark.parametrize(("bounded", "expected"), [(False, "unattributed"), (True, "temporal")])
def test_an_unreadable_time_matters_only_if_it_could_change_the_answer(bounded, expected):
    story = Story()
    story.message("m_1", "amara", ts="?")
    if bounded:
        story.add("note", w="w_amara", text="so m_1 came before this", t=2)
    story.message("m_2", "bao", t=50)
    story.turn("t_1", t=60)
    story.action("a_1")
    method, _, _, markers = verdict(story)
    assert (method, "malformed_timestamp" in markers) == (expected, not bounded)


def test_the_last_correction_wins_and_the_raw_view_ignores_them():
    story = Story()
    story.message("m_1", "amara")
    story.turn("t_1", ["m_1"])
    story.action("a_1")
    story.correct("m_1", "user_id", "bao"), story.correct("m_1", "user_id", "chidi")
    story.correct("m_1", "user_id", 7), story.correct("m_1", "seq", 7), story.correct("m_1", "colour", "red")
    assert verdict(story) == ("turn_context", 0.9, ["chidi"], ["via_correction"])
    assert verdict(story, raw=True) == ("turn_context", 0.9, ["amara"], [])


@pytest.mark.parametrize("hinted", [False, True])
def test_an_append_reaches_no_further_in_a_longer_session(hinted):
    story = Story()
    story.message("m_pinned", "amara")
    for number in range(300):
        message = story.message(f"m_{number}", "bao", t=story.now + 5)
        story.turn(f"t_{number}", ["m_pinned", message] if hinted else None)
        story.result(story.action(f"a_{number}"), "error")
        story.end()
    session = story.session()
    reach = Affected(session, set(session.events[-5:]))
    assert [event.id for event in reach.events] == ["a_299"]


def test_a_retry_finds_its_failed_action_however_far_before_the_result_that_lies():
    story = Story()
    story.message("m_1", "amara")
    story.turn("t_1")
    story.action("a_slow", caused_by=["m_1"])
    for _ in range(100):
        story.add("note", text="still waiting")
    story.result("a_slow", "error")
    story.action("a_again")
    assert verdicts(story.session().view())["a_again"]["method"] == "cascade"
