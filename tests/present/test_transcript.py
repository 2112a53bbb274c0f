import pytest

from hansard_tui.present.terminal import Painter
from hansard_tui.present.transcript import Transcript
from tests.logs import Story


def rows(view, events=None, is_shown=lambda _: True, **options):
    """Without their times."""
    transcript = Transcript(view, **options)
    lines = [each for event in events or view.events() for each in transcript.lines(event, is_shown)]
    return [row[13:].rstrip() for row in "".join(Painter().paint(lines)).splitlines()]


@pytest.fixture
def one_turn():
    story = Story()
    story.message("m_1", "amara", "tidy")
    story.message("m_2", "bao", "deploy")
    story.turn("t_1")
    for number, cause in enumerate(["m_1", "m_1", "m_2", "m_1"]):
        story.action(f"a_{number}", f"tool{number}", [cause])
        story.result(f"a_{number}")
    return story.session().view()


def test_an_answer_is_given_once_in_a_turn_and_again_where_it_differs(one_turn):
    said = [row.split()[1:3] for row in rows(one_turn) if "tool" in row or "asked" in row]
    assert [words[-1] for words in said] == ["tool0()", "amara", "tool1()", "tool2()", "bao", "tool3()", "amara"]


def test_an_answer_is_given_if_the_row_that_had_it_is_not_shown(one_turn):
    second = one_turn.get("a_1")
    assert rows(one_turn, [second], lambda event: event is second) == ["│ tool1()", "│ ● amara asked · recorded"]


def test_the_rules_give_a_cause_line_under_every_action(one_turn):
    assert sum("| recorded by the agent | 1.0" in row for row in rows(one_turn, rules=True)) == 4


def test_overlapping_turns_keep_a_lane_each():
    story = Story()
    story.turn("t_1")
    story.turn("t_2")
    story.add("note", text="hi")
    story.add("model.request", "c_1", turn_id="t_1")
    story.end(turn_id="t_1")
    story.add("model.response", call_id="c_1", turn_id="t_2")
    story.turn("t_3")
    story.end(turn_id="t_2")
    story.end(turn_id="t_3")
    story.add("note", text="bye")
    assert rows(story.session().view()) == [
        "┌ turn",
        "┆ ┌ turn",
        "┆ ┆ note    hi",
        "├ ┆ ◇ model call",
        "└ ┆ end",
        "  │ answered by the model",
        "┌ ┆ turn",
        "┆ └ end",
        "└ end",
        "note    bye",
    ]


def test_a_row_has_the_same_lanes_whichever_rows_were_drawn_before():
    story = Story()
    for number in range(300):
        story.turn(f"t_{number}")
        if number % 7:
            story.end(turn_id=f"t_{number - 1}")
        if number % 7 == 6:
            story.end()
    view = story.session().view()
    events, whole = list(view.events()), rows(view)
    assert rows(view, events[::-1]) == whole[::-1]
    assert [rows(view, [event])[0] for event in events[::37]] == whole[::37]
    assert max(map(len, whole)) == len("┆ ┌ turn")


def test_parallel_results_name_their_action_and_only_a_confirmed_success_is_ticked():
    story = Story()
    story.turn("t_1")
    story.action("a_1", "Read", args={"path": "a.txt"})
    story.action("a_2", "Read", args={"path": "b.txt"})
    story.result("a_2", output="B")
    story.result("a_1", "completed", output="A")
    story.action("a_3")
    story.result("a_3", output="C")
    assert [row for row in rows(story.session().view()) if row[2] in "✓←"] == [
        "│ ✓ Read b.txt · B",
        "│ ← Read a.txt · A",
        "│ ✓ C",
    ]
