"""One person gives an action its subject, and another asks for it. The people are fictional."""

import pytest

from hansard_tui.attribution.answers import answer_of
from tests.attribution.test_answers import asked, reasons
from tests.logs import Story

REMARKS = [
    ("kiln-4 is running hot", "shut it down"),
    ("kiln-4 wird zu heiß", "mach ihn aus"),
    ("kiln-4 温度太高了", "把它关掉"),
]
EITHER = pytest.mark.parametrize("context", [False, True])


def two_waiting(first, second, *, context):
    story = Story()
    story.add("writer.start", meta={"agent": "potbot"}, t=0)
    story.message("m_1", "ines", first, t=1)
    story.message("m_2", "omar", second, t=1.5)
    story.turn("t_1", ["m_1", "m_2"] if context else None, t=2)
    return story


def stop(story, event_id="a_1", **fields):
    story.result(story.action(event_id, "power_off", args={"unit": "kiln-4"}, **fields))


def rivals(story, event_id):
    session = story.session()
    return [rival.user_id for rival in answer_of(session.view(), session.find(event_id)).rivals]


@EITHER
@pytest.mark.parametrize("asides", ["", "before", "before after"])
@pytest.mark.parametrize(("remark", "order"), REMARKS)
def test_values_alone_do_not_make_an_answer_sure_beside_an_unanswered_message(remark, order, asides, context):
    story = two_waiting(remark, order, context=context)
    if "before" in asides:
        story.output("e_1", "…")
    stop(story)
    story.output("e_2", "✓")
    if "after" in asides:
        story.output("e_3", order)
    assert (asked(story, "a_1"), rivals(story, "a_1")) == (("likely", ["ines"]), ["omar"])


@EITHER
def test_an_objector_in_any_language_is_not_surely_the_asker(context):
    story = two_waiting("Apaga el viejo", "kiln-4 no, que está lleno", context=context)
    stop(story)
    assert (asked(story, "a_1")[0], rivals(story, "a_1")) == ("likely", ["ines"])


@EITHER
@pytest.mark.parametrize("call", ["@potbot {}", "{} @PotBot", "potbot, {}", "bot, {}", "<at>PotBot</at> {}", "бот, {}"])
@pytest.mark.parametrize(("remark", "order"), REMARKS)
def test_the_one_who_called_on_the_agent_is_named(remark, order, call, context):
    story = two_waiting(remark, call.format(order), context=context)
    stop(story)
    assert (asked(story, "a_1"), rivals(story, "a_1")) == (("likely", ["omar"]), ["ines"])
    session = story.session()
    assert "omar's message is addressed to the agent" in reasons(session.view(), session.find("a_1"))


@EITHER
def test_two_people_on_one_subject_are_unclear(context):
    story = two_waiting("mach kiln-4 aus", "wer hat kiln-4 zuletzt gewartet?", context=context)
    stop(story)
    assert asked(story, "a_1") == ("unclear", ["ines", "omar"])


def test_a_handle_that_may_be_the_agents_leaves_it_unclear():
    story = two_waiting("kiln-4 is running hot", "<@U0POT> shut it down", context=True)
    stop(story)
    assert asked(story, "a_1") == ("unclear", ["ines", "omar"])


@EITHER
@pytest.mark.parametrize(
    ("first", "second"),
    [("Power down kiln-4", "Good morning"), ("@potbot mach kiln-4 aus", "Guten Morgen")],
    ids=["names the tool", "calls the agent"],
)
def test_a_plain_request_is_sure_beside_chatter(first, second, context):
    story = two_waiting(first, second, context=context)
    stop(story)
    assert asked(story, "a_1") == ("strong", ["ines"])


@EITHER
def test_a_rival_with_an_action_of_their_own_is_ruled_out(context):
    story = two_waiting("mach kiln-4 aus", "bestell Glasur G-88", context=context)
    stop(story)
    story.action("a_2", "order", args={"item": "G-88"})
    assert [asked(story, each) for each in ("a_1", "a_2")] == [("strong", ["ines"]), ("strong", ["omar"])]


def test_a_rival_in_another_thread_is_ruled_out():
    story = Story()
    story.message("m_1", "ines", "mach kiln-4 aus", thread="a"), story.message("m_2", "omar", "mach das", thread="b")
    story.turn("t_1", ["m_1", "m_2"]), stop(story)
    assert asked(story, "a_1") == ("strong", ["ines"])


def test_a_new_order_outranks_the_answered_question_that_gave_its_subject():
    story = Story()
    story.message("m_1", "ines", "Which kiln is overheating?", t=1)
    story.turn("t_1", t=1.2), story.output("e_1", "The overheating one is kiln-4."), story.end()
    story.message("m_2", "omar", "Then shut it down", t=40)
    story.turn("t_2", t=40.2), stop(story)
    assert asked(story, "a_1")[1] == ["omar"]


@EITHER
def test_an_action_on_a_result_stays_with_the_person_that_it_was_fetched_for(context):
    story = two_waiting("storniere die Lieferung an Brückner", "Mahlzeit", context=context)
    story.result(story.action("a_1", "find", args={"customer": "Brückner"}), output={"id": "SH-7781"})
    story.action("a_2", "void", args={"shipment": "SH-7781"})
    assert asked(story, "a_2")[1] == ["ines"]


@EITHER
def test_each_sentence_of_one_reply_speaks_for_its_own_action(context):
    story = two_waiting("ich brauche eine Grafik Lizenz", "mein Zugang ist gesperrt", context=context)
    story.result(story.action("a_1", "unlock_account"), output="u-4402")
    story.result(story.action("a_2", "assign_seat"), output="s-1180")
    story.output("e_1", "Lizenz s-1180 für Grafik aktiv. Zugang u-4402 nicht mehr gesperrt.")
    assert [asked(story, each)[1] for each in ("a_1", "a_2")] == [["omar"], ["ines"]]


def test_a_remark_that_gave_one_value_is_not_surely_a_joint_request():
    story = two_waiting("The renderer is slow today", "Make it 340 replicas", context=True)
    story.action("a_1", "scale", args={"service": "renderer", "replicas": 340})
    assert asked(story, "a_1") == ("likely", ["ines", "omar"])


def test_a_turn_hours_after_a_message_is_not_surely_for_it():
    story = Story()
    story.message("m_1", "ines", "Remember the kiln-4 log", t=1)
    story.turn("t_1", t=30_000), stop(story)
    assert asked(story, "a_1") == ("likely", ["ines"])


def room(*said, context=True):
    """A channel whose last message calls on the agent."""
    story = Story()
    story.add("writer.start", meta={"agent": "potbot"}, t=0)
    ids = [story.message(f"m_{n}", who, text, t=40 * n + 1) for n, (who, text) in enumerate(said)]
    story.turn("t_1", ids if context else None)
    return story


@EITHER
@pytest.mark.parametrize("narrates", [False, True])
def test_what_the_agent_let_lie_until_it_was_called_is_no_rival(context, narrates):
    story = room(("monitor", "ALERT kiln-4 at 1400"), ("ines", "oh no"), ("omar", "@potbot do it"), context=context)
    if narrates:
        story.output("e_1", "Looking at the kiln-4 alert.")
    stop(story)
    assert asked(story, "a_1") == ("strong", ["omar"])


@EITHER
@pytest.mark.parametrize(
    ("words", "grade"), [("@PotBot do it", "strong"), ("<@U0POT> do it", "likely"), ("do it", "likely")]
)
def test_the_message_that_woke_the_agent_comes_before_what_it_let_lie(context, words, grade):
    story = room(("monitor", "ALERT kiln-4"), ("ines", "it is at 1400"), ("omar", words), context=context)
    story.action("a_1", "power_off", args={"unit": "kiln-4", "seen": 1400})
    assert asked(story, "a_1") == (grade, ["omar"])


@EITHER
@pytest.mark.parametrize(
    "chatter", ["@priya standup?", "FYI: standup moved", "@here standup", "@pot lunch", "I love this bot, it helps"]
)
def test_a_request_that_was_let_lie_is_never_surely_a_bystanders(context, chatter):
    story = room(("ines", "power down kiln-4 please"), ("omar", chatter), context=context)
    stop(story)
    assert "ines" in asked(story, "a_1")[1]


def test_an_agent_that_polls_is_not_woken_by_what_came_last():
    story = Story()
    for n in range(8):
        story.message(f"m_{n}", "ines", f"mach kiln-{n}00 aus", t=60 * n + 10)
        story.message(f"n_{n}", "omar", "Mahlzeit", t=60 * n + (58 if n == 7 else 30))
        story.turn(f"t_{n}", [f"m_{n}", f"n_{n}"], t=60 * n + 60)
        story.action(f"a_{n}", "power_off", args={"unit": f"kiln-{n}00"}), story.end()
    assert asked(story, "a_7")[1] == ["ines"]


@pytest.mark.parametrize("order", ["@marvin do that", "yes do that @marvin", "hey @marvin do that"])
def test_a_handle_is_learned_from_one_answer_and_a_late_verb_makes_no_request(order):
    story = Story()
    story.message("m_0", "noor", "@marvin how warm is it?"), story.turn("t_0", ["m_0"])
    story.output("e_0", "Very."), story.end()
    story.message("m_1", "ines", "last time we had to power down kiln-4"), story.message("m_2", "omar", order)
    story.turn("t_1", ["m_1", "m_2"]), stop(story)
    assert asked(story, "a_1") == ("likely", ["omar"])


def test_quoted_history_that_gives_the_values_is_not_the_asker():
    story = Story()
    story.message("m_1", "ines", "kiln-4 is running hot", quoted=True), story.message("m_2", "omar", "see to it")
    story.turn("t_1", ["m_1", "m_2"]), stop(story)
    assert asked(story, "a_1") == ("strong", ["omar"])


def test_a_call_that_an_earlier_turn_left_is_still_a_candidate():
    story = two_waiting("@potbot mach den Ofen aus", "@potbot order glaze G-88", context=True)
    story.action("a_0", "order", args={"item": "G-88"}), story.end()
    story.message("m_3", "noor", "schönes Wochenende")
    story.turn("t_2", ["m_1", "m_2", "m_3"]), stop(story)
    assert asked(story, "a_1")[1] == ["ines"]
