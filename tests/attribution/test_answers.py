"""Who asked, on small logs of each kind. The people are fictional."""

import json

import pytest

import hansard_tui
from hansard_tui.attribution.answers import answer_of
from hansard_tui.log.base import Abilities
from hansard_tui.present.answers import answer_json, headline
from hansard_tui.present.lines import plain
from hansard_tui.present.words import naming_of
from tests.conftest import INCIDENT
from tests.evidence.calls import Scene, assistant, chat, user
from tests.logs import Story, refund_story


def told(view, event):
    answer = answer_of(view, event)
    return answer.grade, answer.people


def asked(story, event_id, **options):
    session = story.session()
    return told(session.view(**options), session.find(event_id))


def reasons(view, event):
    found = answer_json(event.id, answer_of(view, event), naming_of(view))
    return [reason["text"] for reason in found["reasons"]]


def two_waiting(first, second, *, context):
    story = Story()
    story.message("m_1", "ines", first, t=1)
    story.message("m_2", "omar", second, t=1.5)
    story.turn("t_1", ["m_1", "m_2"] if context else None, t=2)
    return story


@pytest.mark.parametrize("context", [False, True])
@pytest.mark.parametrize(
    ("request_", "chatter", "value"),
    [
        ("Archive the lighthouse folder", "Good morning everybody", "lighthouse"),
        ("Заархивируй папку с чертежами", "Доброе утро всем", "чертежи"),
        ("请把灯塔文件夹归档", "大家早上好", "灯塔文件夹"),
        ("灯台のフォルダをアーカイブして", "おはようございます", "灯台のフォルダ"),
        ("ช่วยเก็บโฟลเดอร์ประภาคารด้วย", "สวัสดีตอนเช้า", "ประภาคาร"),
        ("प्रकाशस्तंभ वाला फ़ोल्डर हटाओ", "सुप्रभात सबको", "प्रकाशस्तंभ"),
    ],
)
def test_content_outweighs_who_wrote_last_in_any_script(request_, chatter, value, context):
    story = two_waiting(request_, chatter, context=context)
    story.action("a_1", "archive", args={"folder": value})
    assert asked(story, "a_1")[1] == ["ines"]


def test_a_record_stands_whatever_the_content_says():
    story = two_waiting("Archive the lighthouse folder", "Good morning", context=True)
    story.action("a_1", "archive", ["m_2"], args={"folder": "lighthouse"})
    assert asked(story, "a_1") == ("recorded", ["omar"])


@pytest.mark.parametrize("context", [False, True])
def test_each_action_of_one_turn_goes_to_its_own_asker(context):
    story = two_waiting("Pause the exporter job", "Delete bucket scratch-77", context=context)
    story.result(story.action("a_1", "pause", args={"job": "exporter"}))
    story.result(story.action("a_2", "delete_bucket", args={"name": "scratch-77"}))
    story.output("e_out", "All done.")
    assert [asked(story, each)[1] for each in ("a_1", "a_2", "e_out")] == [["ines"], ["omar"], ["ines", "omar"]]


def test_a_tools_name_alone_divides_a_turn():
    story = two_waiting("Please reboot it", "And snapshot things", context=True)
    story.result(story.action("a_1", "reboot"))
    story.result(story.action("a_2", "snapshot"))
    assert [asked(story, each)[1] for each in ("a_1", "a_2")] == [["ines"], ["omar"]]


def test_two_people_who_each_gave_a_value_asked_together():
    story = two_waiting("Scale up the renderer", "Make it 340 replicas", context=True)
    story.action("a_1", "scale", args={"service": "renderer", "replicas": 340})
    assert asked(story, "a_1") == ("strong", ["ines", "omar"])
    session = story.session()
    assert reasons(session.view(), session.find("a_1")) == [
        "“renderer” appears only in ines's message",
        "“340” appears only in omar's message",
    ]


@pytest.mark.parametrize(
    ("first", "second", "context"), [("Do it", "Do it", True), ("Do it", "Do it", False), ("Fine", "Okay", True)]
)
def test_what_nothing_sets_apart_is_unclear(first, second, context):
    story = two_waiting(first, second, context=context)
    story.action("a_1", "proceed")
    assert asked(story, "a_1") == ("unclear", ["ines", "omar"])


def test_a_reply_that_names_a_person_is_theirs_also_by_display_name():
    story = Story()
    story.add("participant.join", user_id="U01", display_name="Ines Duarte", t=0)
    story.message("m_1", "U01", "anyone?", t=1)
    story.message("m_2", "U02", "hello there", t=2)
    story.turn("t_1", t=2.5), story.output("e_out", "Ines: I am on it")
    session = story.session()
    assert told(session.view(), session.find("e_out")) == ("strong", ["U01"])
    assert reasons(session.view(), session.find("e_out"))[0] == "the reply names Ines Duarte"


def test_nobody_can_pass_for_another_by_a_display_name():
    story = refund_story()
    story.add("participant.join", user_id="mallory", display_name="amara")
    story.add("participant.join", user_id="u1", display_name="Sam")
    story.add("participant.join", user_id="u2", display_name="sam")
    naming = naming_of(story.session().view())
    assert list(map(naming, ["amara", "mallory", "u1"])) == ["amara", "amara (mallory)", "Sam (u1)"]


def test_a_message_that_comes_mid_turn_can_take_over():
    story = Story()
    story.message("m_1", "ines", "List the queues", t=1)
    story.turn("t_1", ["m_1"]), story.result(story.action("a_1", "list_queues"))
    story.message("m_2", "omar", "While you are there, purge deadletter-9")
    story.action("a_2", "purge", args={"queue": "deadletter-9"})
    assert [asked(story, each)[1] for each in ("a_1", "a_2")] == [["ines"], ["omar"]]


def test_a_thread_ties_a_short_reply_to_its_subject():
    story = Story()
    story.message("m_1", "noor", "The kiln-4 sensor keeps flapping", t=1, thread="k")
    story.message("m_2", "ines", "Fix it please", t=100, thread="k")
    story.message("m_3", "omar", "Sort that out please", t=100.2, thread="other")
    story.turn("t_1", ["m_2", "m_3"]), story.action("a_1", "mute", args={"sensor": "kiln-4"})
    assert asked(story, "a_1")[1] == ["ines"]


def test_a_turn_long_after_everything_was_answered_is_not_surely_anybodys():
    story = Story()
    for number in range(6):
        story.message(f"m_{number}", "ines", f"What is parcel {number}71 doing?", t=10 * number)
        story.turn(f"t_{number}"), story.output(f"e_{number}", f"Parcel {number}71 is on its way."), story.end()
    story.turn("t_night", t=30_000), story.action("a_1", "vacuum_database")
    assert asked(story, "e_5") == ("strong", ["ines"])
    assert asked(story, "a_1") == ("none", [])


@pytest.mark.parametrize(
    ("context", "caused_by", "grade"), [([], None, "none"), (None, [], "none"), (["m_9"], None, "unclear")]
)
def test_a_record_of_nothing_names_nobody(context, caused_by, grade):
    story = Story()
    story.message("m_1", "ines", "Run it"), story.turn("t_1", context), story.action("a_1", "run", caused_by)
    assert asked(story, "a_1") == (grade, [])


def test_a_log_that_may_leave_messages_out_cannot_say_that_nobody_asked():
    scene = Scene()
    action = scene.act("wipe")
    assert told(scene.view(), action) == ("none", [])
    scene.abilities = Abilities(all_messages=False)
    assert told(scene.view(raw=True), action) == ("unclear", [])


def test_an_unreadable_time_keeps_an_answer_from_being_strong():
    story = Story()
    story.message("m_1", "ines", "Run it", t=1), story.message("m_2", "ines", "Now", t=2, ts="noon")
    story.turn("t_1", t=3), story.action("a_1", "run")
    assert asked(story, "a_1") == ("likely", ["ines"])


def test_the_request_says_whose_conversation_it_was():
    scene = Scene()
    scene.say("ines", "Yes please, go ahead"), scene.say("omar", "That sounds right to me")
    scene.add("turn.start", turn_id="t_1")
    scene.call(chat(user("Book it?"), assistant("Shall I?"), user("That sounds right to me")))
    action = scene.act("book")
    assert told(scene.view(), action) == ("strong", ["omar"])
    assert "ines's message was not in the request" in reasons(scene.view(), action)


def test_the_models_reasoning_breaks_a_tie():
    scene = Scene()
    context = [scene.say("ines", "Fine").id, scene.say("omar", "Okay").id]
    scene.add("turn.start", turn_id="t_1", context_message_ids=context)
    call = scene.call(chat(user("ines: Fine"), user("omar: Okay")))
    reply = {"choices": [{"message": {"content": "", "reasoning_content": "omar agreed"}, "finish_reason": "stop"}]}
    scene.add("model.response", call_id=call.id, status="ok", body=scene.put(reply))
    action = scene.act("proceed")
    assert told(scene.view(), action) == ("likely", ["omar"])


def test_history_that_was_only_overheard_is_not_the_asker():
    story = Story()
    story.message("m_1", "ines", "Lunch?", quoted=True), story.message("m_2", "omar", "What time is it?")
    story.turn("t_1", ["m_1", "m_2"]), story.output("e_out", "Noon.")
    assert asked(story, "e_out") == ("strong", ["omar"])


def test_a_correction_changes_the_answer_and_the_raw_view_does_not():
    story = refund_story()
    story.correct("m_1", "user_id", "bao")
    assert (asked(story, "a_1"), asked(story, "a_1", raw=True)) == (("recorded", ["bao"]), ("recorded", ["amara"]))


def test_a_log_cannot_pass_off_an_answer_of_its_own(tmp_path, cli):
    story = refund_story()
    story.add("note", "e_note", text="x", answer={"grade": "recorded"})
    story.action("a_2", answer={"grade": "recorded"})
    events = {event["id"]: event for event in json.loads(cli("replay", story.write(tmp_path), "--json")[1])["events"]}
    assert "answer" not in events["e_note"] and events["a_2"]["answer"]["grade"] == "strong"
    assert events["a_2"]["logged_answer"] == {"grade": "recorded"}


def test_every_interface_gives_the_same_answer(cli):
    answers = hansard_tui.answer(INCIDENT)
    events = json.loads(cli("replay", INCIDENT, "--json")[1])["events"]
    replayed = {event["id"]: event["answer"] for event in events if "attribution" in event}
    found = json.loads(cli("find", INCIDENT.parent, "person:Bao", "tool:refund", "--json")[1])["matches"]
    [wrong] = [match["id"] for match in found]
    why = json.loads(cli("why", INCIDENT, wrong, "--json")[1])
    assert replayed.keys() == answers.keys()
    assert why["answer"] == replayed[wrong] == found[0]["answer"]
    assert (answers[wrong].headline, answers[wrong].grade) == (why["headline"], "strong")
    assert [each.text for each in answers[wrong].reasons] == [each["text"] for each in why["answer"]["reasons"]]
    assert all("answer" not in event for event in json.loads(cli("replay", INCIDENT, "--json", "--rules")[1])["events"])


def test_the_person_who_takes_up_a_reply_is_the_one_it_was_for():
    story = two_waiting("Any ideas?", "Could you help?", context=True)
    story.output("e_out", "There is the Marigold Theatre, or the old lighthouse.")
    assert asked(story, "e_out")[0] == "unclear"
    story.message("m_3", "ines", "The lighthouse, please")
    assert asked(story, "e_out")[1] == ["ines"]


def test_a_protest_after_an_action_does_not_make_its_author_the_asker():
    story = two_waiting("Okay", "Go ahead", context=True)
    story.action("a_1", "demolish", args={"site": "lighthouse"}), story.output("e_out", "The lighthouse is gone.")
    story.message("m_3", "ines", "Who said to demolish the lighthouse?!")
    assert asked(story, "a_1") == ("unclear", ["ines", "omar"])


def test_a_likely_answer_shows_its_rival():
    story = two_waiting("Could you help me out?", "I need a hand here", context=False)
    story.output("e_out", "Of course.")
    session = story.session()
    text = plain(headline(session.view(), session.find("e_out")).spans)
    assert text == "ines likely asked for this reply, though omar may have."


def test_why_with_no_id_explains_the_latest_action(tmp_path, cli):
    story = Story()
    story.message("m_1", "ines")
    assert cli("why", story.write(tmp_path / "empty"))[0] == 2
    story = refund_story()
    story.action("a_last"), story.output("e_after")
    assert json.loads(cli("why", story.write(tmp_path), "--json")[1])["id"] == "a_last"


def last_run(began, said, asked_each_time=False):
    story = Story()
    for number, second in enumerate(began):
        if asked_each_time or second == began[-1]:
            story.message(f"m_{number}", "amara", said, t=second - 2)
        story.turn(f"t_{number}", t=second)
        story.result(story.action(f"a_{number}", "purge_expired", args={"table": "sessions"}))
        story.output(f"o_{number}", "Removed twelve rows.")
        story.end()
    view = story.session().view()
    return [answer_of(view, event) for event in view.attributed()[-2:]]


def test_a_job_that_keeps_a_schedule_is_not_put_down_to_a_passing_remark():
    for answer in last_run([100, 160, 221, 281], "when is lunch today?"):
        assert (answer.grade, answer.people) == ("unclear", [])
        [reason] = answer_json("a_3", answer, str)["reasons"]
        assert reason["text"] == "this job runs unasked every 1 min, and only timing ties it to amara's message"


@pytest.mark.parametrize(
    "story",
    [
        ([100, 160, 220, 280], "purge the expired sessions now"),
        ([100, 160, 220, 250], "do it again"),
        ([100, 160, 220, 280], "do it again", True),
    ],
)
def test_a_run_that_was_asked_for_keeps_its_asker_beside_a_schedule(story):
    assert [answer.people for answer in last_run(*story)] == [["amara"], ["amara"]]


def test_a_backlog_that_is_worked_through_evenly_is_no_schedule():
    story = Story()
    people = ["amara", "bao", "chidi", "dagny", "emre"]
    for number, person in enumerate(people):
        story.message(f"m_{number}", person, f"mine too, says number {number}", t=number)
    for number in range(len(people)):
        story.turn(f"t_{number}", t=30 * (number + 1))
        story.action(f"a_{number}", "reset_password")
        story.end()
    view = story.session().view()
    assert "on_a_schedule" not in {each.kind for event in view.attributed() for each in answer_of(view, event).reasons}
