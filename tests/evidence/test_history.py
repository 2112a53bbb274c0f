import pytest

from hansard_tui.evidence.links import Links, changes_between, earlier_call
from hansard_tui.evidence.requests import request_of
from hansard_tui.wire.model import Item
from tests.evidence.calls import Scene, assistant, chat, tool_use, user

HOLD, NOTED, REFUND = user("chidi: Hold all refunds over $100 until I say so"), assistant("Noted."), user("Refund 8472")
LOOKUP = tool_use("lookup", {"order_id": 8472}, "row " * 50)
BEFORE = [HOLD, NOTED, REFUND, *LOOKUP]


def changes(after, before=BEFORE, said=(), **fields):
    scene = Scene()
    earlier = scene.call(chat(*before))
    for text in said:
        scene.say("bao", text)
    call = scene.call(chat(*after, **fields))
    found = changes_between(scene.view(), earlier, call)
    return [(change.kind, [item.text[:11] for item in change.was]) for change in found]


@pytest.mark.parametrize(
    "after",
    [
        [*BEFORE, assistant("Done")],
        [REFUND, *LOOKUP, HOLD, NOTED],
        [user([{"type": "text", "text": HOLD["content"], "cache_control": {}}]), *BEFORE[1:]],
        [user(HOLD["content"] + "\n"), *BEFORE[1:]],
    ],
    ids=["grown", "reordered", "marked for caching", "respaced"],
)
def test_nothing_is_lost(after):
    assert changes(after) == []


def test_dropped_items_are_named():
    assert changes(BEFORE[2:]) == [("dropped", ["chidi: Hold"]), ("dropped", ["Noted."])]


def test_what_a_harness_folds_into_one_message_is_not_dropped():
    transcript = f"{HOLD['content']}\nbot: Noted.\nbao: Refund 8472"
    assert changes([user(transcript), *LOOKUP]) == [("merged", ["chidi: Hold", "Noted.", "Refund 8472"])]
    assert changes([user(f"{transcript}\nbao: Well?")], before=[user(transcript)]) == [("merged", ["chidi: Hold"])]
    assert changes([user("bao: Refund 8472")], before=[HOLD, REFUND]) == [
        ("dropped", ["chidi: Hold"]),
        ("merged", ["Refund 8472"]),
    ]
    assert changes([user("No, stop that")], before=[user("stop")]) == [("dropped", ["stop"])]


def test_one_of_two_equal_messages_can_be_dropped():
    assert changes([REFUND], before=[REFUND, REFUND]) == [("dropped", ["Refund 8472"])]


def test_shortened_messages_and_cleared_results():
    after = [user("chidi: Hold all ref…"), NOTED, REFUND, *tool_use("lookup", {"order_id": 8472}, "[cleared]")]
    assert changes(after) == [("shortened", ["chidi: Hold"]), ("shortened", ["row row row"])]


@pytest.mark.parametrize(
    ("opening", "system"),
    [
        ([user("Summary of the conversation: chidi spoke.")], "Be careful."),
        ([assistant("Chidi spoke of limits, and I agreed.")], "Be careful."),
        ([{"role": "system", "content": "Summary: chidi spoke."}], "Be careful."),
        ([], "Be careful.\n\n## Conversation so far\nChidi spoke."),
    ],
)
def test_a_summary_stands_for_what_it_replaced(opening, system):
    assert changes([*opening, *BEFORE[2:]], system=system) == [("summarised", ["chidi: Hold", "Noted."])]


def test_a_person_who_asks_for_a_summary_has_not_written_one():
    asked = "Give me a summary of order 9001"
    assert changes([user(asked)], before=[HOLD], said=[asked]) == [("dropped", ["chidi: Hold"])]


def test_a_similar_request_is_not_an_edit():
    assert changes([user("Please refund order 9001")], before=[user("Please refund order 8472")]) == [
        ("dropped", ["Please refu"])
    ]


def test_history_held_by_the_provider_cannot_be_compared():
    scene = Scene()
    calls = scene.call({"input": "Hold"}), scene.call({"input": "Refund", "previous_response_id": "r_1"})
    assert changes_between(scene.view(), *calls) is None


def test_overlapping_turns_are_not_compared_with_each_other():
    scene = Scene()
    calls = [scene.call(chat(), turn_id=turn_id) for turn_id in ("t_1", "t_2", "t_1")]
    assert [earlier_call(scene.view(), call) for call in calls] == [None, calls[0], calls[0]]


def test_items_link_to_the_events_that_they_came_from():
    scene = Scene()
    first, second = scene.say("amara", "yes"), scene.say("bao", "yes")
    merged = [scene.say("bao", "Refund order 8472 today"), scene.say("chidi", "Hold all refunds")]
    output = scene.add("agent.output", turn_id="t_1", text="Noted.")
    action = scene.act("lookup", {"order_id": 8472})
    history = [user("bao: yes"), user("yes", name="amara"), user("Refund order 8472 today\nHold all refunds")]
    call = scene.call(chat(*history, NOTED, *LOOKUP, user("Never logged, yes, at all")))
    scene.say("amara", "Never logged, yes, at all")
    view = scene.view()
    links = Links(view, call)
    assert [links.events(item) for item in request_of(view, call).history] == [
        [second],
        [first],
        merged,
        [output],
        [action],
        view.results(action),
        [],
    ]
    assert links.event(Item("user", "yes", ())) is None
