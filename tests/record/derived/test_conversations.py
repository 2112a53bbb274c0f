"""Which session each call goes to, and the people, turns and actions that are read from it."""

import json
import random
import time
from datetime import UTC, datetime, timedelta

import pytest

from hansard_tui.record.derived import finder, session, switchboard
from hansard_tui.record.derived.agents import Agents
from hansard_tui.record.derived.sent import Sent, session_id_for
from hansard_tui.record.exchange import Outcome
from hansard_tui.wire.model import CHAT, MESSAGES, RESPONSES
from tests.conftest import ROUNDS
from tests.gateway import model
from tests.gateway.model import reply
from tests.gateway.support import assistant, sessions, user

SUMMARY = "The customer asked about a broken jug, order 8472, and was told that a refund takes five working days."


class Wire:
    def __init__(self, root):
        self.root = root
        self.board = switchboard.Switchboard(root, "bot")

    def restart(self):
        self.board.close()
        self.board = switchboard.Switchboard(self.root, "bot")

    def begin(self, history, api=CHAT, headers=None, **fields):
        body = {"model": "m", "input" if api == RESPONSES else "messages": history, **fields}
        return self.board.begin(Sent.over_http(json.dumps(body).encode(), api, headers or {}, {}))

    def end(self, line, text="", calls=(), status=200):
        answer = reply(line.opened.call.api, text, calls) if status == 200 else b"{}"
        self.board.end(line, Outcome(answer, status, {}, None), datetime.now(UTC))
        return json.loads(answer)

    def call(self, history, text="", calls=(), status=200, **more):
        return self.end(self.begin(history, **more), text, calls, status)

    def use_tool(self, history, name, arguments, result, **more):
        """Gives the history with the call and its result."""
        said = self.call(history, calls=[(name, arguments)], **more)["choices"][0]["message"]
        return [*history, said, {"role": "tool", "tool_call_id": said["tool_calls"][0]["id"], "content": result}]

    def texts(self):
        return sorted(each.of("message", "text") for each in sessions(self.root))


@pytest.fixture
def wire(tmp_path):
    made = Wire(tmp_path)
    yield made
    made.board.close()


def test_a_tool_loop_becomes_a_turn(wire, cli):
    history = wire.use_tool([user("Refund 8472", name="bao")], "refund", {"order": 8472}, "done")
    [logged] = sessions(wire.root)
    assert (logged.of("action", "name", "args", "caused_by"), logged.of("action_result")) == (
        [("refund", {"order": 8472}, None)],
        [],
    )
    wire.call(history, "Refunded.")
    wire.board.close()
    [logged] = sessions(wire.root)
    assert [(record["type"], record.get("derived")) for record in logged.records[1:-1]] == [
        ("message", True),
        ("turn.start", True),
        ("model.request", None),
        ("model.response", None),
        ("agent.action", True),
        ("agent.action_result", True),
        ("model.request", None),
        ("model.response", None),
        ("agent.output", True),
        ("turn.end", True),
    ]
    assert logged.of("action", "call_id") + logged.of("output", "call_id") == logged.of("model.request", "id")
    assert logged.of("action_result", "action_id", "status", "output") == [
        (*logged.of("action", "id"), "completed", "done")
    ]
    assert logged.could_see() == [[("bao", "Refund 8472")]]
    assert [record["ts"] for record in logged.records] == sorted(record["ts"] for record in logged.records)
    assert cli("verify", logged.folder)[0] == 0


@pytest.mark.parametrize(
    ("message", "more", "speaker", "read_from"),
    [
        (user("Hello"), {"headers": {"x-hansard-user": "amara"}, "user": "u1"}, "amara", None),
        (user("Hello", name="bao"), {"user": "u1"}, "bao", None),
        (user("Hello"), {"safety_identifier": "u1"}, "u1", None),
        (user("Hello"), {"api": MESSAGES, "metadata": {"user_id": "u2"}}, "u2", None),
        (user("chidi: Hello"), {}, "chidi", "text"),
        (user("chidi: Hello"), {"user": "mallory"}, "mallory", None),
        (user("Hello"), {"api": MESSAGES, "metadata": {"user_id": '{"session_id": "s1"}'}}, "unknown", None),
        (user("Hello"), {}, "unknown", None),
    ],
)
def test_the_speaker(wire, message, more, speaker, read_from):
    wire.call([message], "Hi.", **more)
    assert sessions(wire.root)[0].of("message", "user_id", "user_id_from") == [(speaker, read_from)]


@pytest.mark.parametrize(
    "more",
    [
        {"headers": {"x-hansard-session": "ops"}},
        {"metadata": {"conversation_id": "ops"}},
        {"api": RESPONSES, "conversation": {"id": "ops"}},
    ],
)
def test_a_named_conversation_needs_no_history(wire, more):
    for _ in range(2):
        wire.call([user("yes")], "Done.", **more)
        wire.restart()
    assert [(each.folder.name, each.of("message", "text")) for each in sessions(wire.root)] == [("ops", ["yes"] * 2)]


def test_any_name_gives_a_folder_of_its_own_in_the_root(wire):
    names = ["../up", "a/b", "a b", ".", "revisions", "x" * 999, "チャンネル", "a.hansard.tar.zst"]
    for name in names:
        wire.call([user("hi")], "Hello!", session_id=name)
    assert [each.folder.name for each in sessions(wire.root)] == sorted(map(session_id_for, names))


def test_a_history_that_the_provider_holds_is_followed_by_its_id(wire):
    first, other = (wire.call([user("hi")], "Hello!", api=RESPONSES) for _ in range(2))
    wire.restart()
    wire.call([user("one")], "Yes.", api=RESPONSES, previous_response_id=first["id"])
    held = {"type": "item_reference", "id": other["output"][0]["id"]}
    wire.call([user("hi"), held, user("two")], "Yes.", api=RESPONSES)
    assert wire.texts() == [["hi", "one"], ["hi", "two"]]


def test_customers_who_open_alike_stay_apart(wire):
    opening = [user("hi"), assistant("Hello!")]
    for name in ("amara", "bao", None, None):
        wire.call(opening[:1], "Hello!", user=name)
    for name, text in ((None, "three"), ("amara", "one"), ("bao", "two"), (None, "four"), (None, "five")):
        wire.call([*opening, user(text)], "Yes.", user=name)
    assert wire.texts() == [["hi", text] for text in ("five", "four", "one", "three", "two")]
    authors = {each.of("message", "text")[1]: each.of("message", "user_id") for each in sessions(wire.root)}
    assert (authors["one"], authors["two"]) == (["amara"] * 2, ["bao"] * 2)


def test_what_customers_share_joins_nothing(wire):
    shared = [{"role": "system", "content": SUMMARY}, user("An example of a question"), assistant("Its answer")]
    for text in ("one", "two"):
        wire.call([*shared, user(text)], SUMMARY)
    wire.call([user("a"), assistant("b"), user("thanks")], "Welcome!")
    wire.call([user("c"), assistant("d"), user("thanks"), assistant("Welcome!"), user("bye")], "Bye.")
    assert len(sessions(wire.root)) == 4


def test_a_retry_repeats_no_message(wire):
    for status in (500, 429, 200):
        wire.call([user("hi")], "Hello!", status=status)
    [logged] = sessions(wire.root)
    assert (logged.of("message", "text"), len(set(logged.of("model.request", "turn_id")))) == (["hi"], 1)


def test_a_branch_stays_in_its_session(wire):
    opening = [user("Plan a trip"), assistant("Where to?")]
    wire.call(opening[:1], "Where to?")
    wire.call([*opening, user("Oslo")], "Cold.")
    wire.use_tool([*opening, user("Lima")], "book", {}, "ok")
    assert wire.texts() == [["Plan a trip", "Oslo", "Lima"]]
    assert sessions(wire.root)[0].could_see() == [[("unknown", "Lima")]]


def test_a_summarised_history_stays_in_its_session(wire):
    wire.call([user("The jug broke")], SUMMARY)
    wire.call([user(f"Here is a summary of the conversation to date: {SUMMARY}"), user("And the lid?")], "Also.")
    assert wire.texts() == [["The jug broke", "And the lid?"]]


def test_a_reply_that_is_handed_to_another_agent_is_nobodys_message(wire):
    wire.call([user("The jug broke")], SUMMARY, user="bao")
    wire.call([user(SUMMARY)], "Filed.", user="bao")
    assert wire.texts() == [["The jug broke"]]


def test_a_history_that_the_application_summarised_is_known_by_what_it_kept(wire):
    kept = [user("And the lid?"), assistant("It is refunded as well.")]
    wire.call([user("The jug broke")], "Sorry.")
    wire.call([user("The jug broke"), assistant("Sorry."), kept[0]], "It is refunded as well.")
    wire.call([user("So far: a broken jug"), assistant("Noted."), *kept, user("Thanks")], "Welcome.")
    assert wire.texts() == [["The jug broke", "And the lid?", "Thanks"]]


@pytest.mark.parametrize("call_id", ["call_0", "call_the_same_every_time"])
def test_a_server_that_repeats_its_call_ids_mixes_nobody_up(wire, monkeypatch, call_id):
    monkeypatch.setattr(model, "new_id", lambda _: call_id)
    histories = []
    for name in ("amara", "bao"):
        wire.call([user(f"I am {name}")], "Go on?")
        histories.append(wire.use_tool([user(f"I am {name}"), assistant("Go on?"), user("yes")], "go", {}, name))
    for history in histories:
        wire.call(history, "Done.")
    found = sorted((each.of("message", "text")[0], each.of("action_result", "output")) for each in sessions(wire.root))
    assert found == [("I am amara", ["amara"]), ("I am bao", ["bao"])]


def test_a_prefilled_reply_hides_no_message(wire):
    for text in ("one", "two"):
        wire.call([user(text), assistant("{")], "}", api=MESSAGES, session_id="s", metadata={"user_id": "bao"})
    assert sessions(wire.root)[0].of("message", "user_id", "text") == [("bao", "one"), ("bao", "two")]


def test_a_history_with_reworded_replies_stays_in_its_session(wire):
    wire.call([user("Where is my order, please?")], "<think>hm</think>On its way.")
    wire.call([user("Where is my order, please?"), assistant("On its way."), user("Thanks")], "Welcome.")
    assert wire.texts() == [["Where is my order, please?", "Thanks"]]


@pytest.mark.parametrize("headers", [{}, {"x-hansard-session": "ops", "x-hansard-user": "bao"}])
def test_a_subagents_prompt_is_nobodys_message(wire, headers):
    task = "Find out why the search service is slow"
    history = wire.use_tool(
        [user("Look into search", name="bao")], "delegate", {"task": task}, "The disk", headers=headers
    )
    wire.call(wire.use_tool([user(task)], "top", {}, "disk 100%", headers=headers), "The disk", headers=headers)
    wire.call(history, "It is the disk.", headers=headers)
    [logged] = sessions(wire.root)
    assert logged.could_see() == [[("bao", "Look into search")]] * 2
    assert logged.of("turn.start", "parent_action_id") == [None, logged.of("action", "id")[0]]
    assert len(logged.of("message")) == 1


def test_overlapping_calls_keep_their_own_turns(wire):
    named = {"headers": {"x-hansard-session": "ops"}}
    slow, quick = (
        wire.begin([user(f"Restart {what}", name=who)], **named) for who, what in (("amara", "a"), ("bao", "b"))
    )
    wire.end(quick, calls=[("restart", {})])
    wire.end(slow, calls=[("restart", {})])
    assert sessions(wire.root)[0].could_see() == [[("bao", "Restart b")], [("amara", "Restart a")]]


def test_a_restart_deep_in_a_turn_keeps_the_turn_and_its_people(wire):
    history = [user("Fix it", name="amara"), user("Quickly", name="bao")]
    for step in range(40):
        history = wire.use_tool(history, "step", {"n": step}, "ok")
    wire.restart()
    wire.use_tool([*history, user("Stop", name="chidi")], "stop", {}, "ok")
    [logged] = sessions(wire.root)
    assert logged.could_see()[-1] == [("amara", "Fix it"), ("bao", "Quickly"), ("chidi", "Stop")]
    assert logged.of("action_result", "action_id") == logged.of("action", "id")[:40]


def test_processes_that_share_a_root_may_take_turns(wire):
    workers, history = [wire, Wire(wire.root)], []
    for number in range(6):
        history.append(user(f"Question {number}", name="bao"))
        workers[number % 2].call(history, f"Answer {number}")
        history.append(assistant(f"Answer {number}"))
    workers[1].board.close()
    assert sorted(*wire.texts()) == [f"Question {number}" for number in range(6)]


def test_a_damaged_index_or_a_fault_in_deriving_loses_no_call(wire, monkeypatch, caplog):
    (wire.root / finder.FILE_NAME).write_bytes(b"not a database" * 99)
    wire.call([user("one")], "Yes.")
    with monkeypatch.context() as patch:
        patch.setattr(Agents, "ask", lambda *_: 1 / 0)
        wire.call([user("one"), assistant("Yes."), user("two")], "No.")
    [logged] = sessions(wire.root)
    assert logged.of("model.response", "status") == ["ok", "ok"]
    assert "ZeroDivisionError" in caplog.text


def test_an_idle_session_is_ended_and_can_be_taken_up_again(wire):
    pending = wire.begin([user("one")])
    wire.end(pending, "Yes.")
    for idle_s, has_ended in ((590, False), (610, True)):
        pending.session.used = time.monotonic() - idle_s
        wire.board.tidy()
        assert bool(sessions(wire.root)[0].of("writer.end")) == has_ended
    wire.call([user("one"), assistant("Yes."), user("two")], "No.")
    assert wire.texts() == [["one", "two"]]


def test_one_session_too_many_ends_the_longest_idle(wire, monkeypatch):
    monkeypatch.setattr(switchboard, "MAX_OPEN_SESSIONS", 3)
    for name, ended in zip("abcd", ([], [], [], ["a"]), strict=True):
        wire.call([user("one")], "Yes.", session_id=name)
        wire.board.tidy()
        assert [each.folder.name for each in sessions(wire.root) if each.of("writer.end")] == ended
    wire.call([user("one"), assistant("Yes."), user("two")], "No.", session_id="a")
    assert wire.texts() == [["one"]] * 3 + [["one", "two"]]


@pytest.mark.parametrize(("days", "texts"), [(29.9, [["one", "two"]]), (30.1, [["one"], ["one", "two"]])])
def test_a_conversation_is_followed_for_thirty_days(wire, days, texts):
    then = datetime.now(UTC) - timedelta(days=days)
    wire.board.end(wire.begin([user("one")]), Outcome(reply(CHAT, "Yes."), 200, {}, None), then)
    wire.call([user("one"), assistant("Yes."), user("two")], "No.")
    assert wire.texts() == texts


@pytest.mark.parametrize(("later_calls", "actions"), [(15, ["refund"]), (16, [])])
def test_a_background_reply_after_a_restart_gives_actions_for_sixteen_calls(wire, later_calls, actions):
    queued = b'{"id": "resp_1", "status": "queued", "output": []}'
    pending = wire.begin([user("Refund 8472")], RESPONSES, background=True, session_id="s")
    wire.board.end(pending, Outcome(queued, 200, {}, None), datetime.now(UTC))
    for number in range(later_calls):
        wire.call([user(f"Question {number}")], "Yes.", session_id="s")
    wire.restart()
    answer = reply(RESPONSES, calls=[("refund", {"order": 8472})])
    assert wire.board.fetched("resp_1", {}, Outcome(answer, 200, {}, None), datetime.now(UTC))
    [logged] = sessions(wire.root)
    assert (logged.of("action", "name"), logged.bodies("model.response")[-1]) == (actions, answer)


def test_the_index_forgets_what_was_recorded_long_ago(wire, monkeypatch):
    wire.call([user("one")], "Yes.")
    index = finder.Finder(wire.root)
    for kept_s, is_known in ((60, True), (0, False)):
        monkeypatch.setattr(finder, "KEPT_S", kept_s)
        index.forget_old()
        assert bool(index.latest(sessions(wire.root)[0].folder.name)) == is_known


def customer(wire, chance, number, truth):
    """Pauses between its calls. It may be named, and may trim its history or drop tool calls from it."""
    more = {"user": f"c{number}"} if chance.random() < 0.5 else {}
    window, keeps_tools = chance.choice([None, 5, 9]), chance.random() < 0.5
    history, said, results = [], [], []
    truth.append((said, results))
    for step in range(chance.randint(2, 6)):
        text = chance.choice(["yes", f"Order {number}-{step}"]) if step > 1 else ["hi", f"I am number {number}"][step]
        said.append(text)
        history.append(user(text))
        sent = history[-window:] if window and not keeps_tools else list(history)
        while chance.random() < 0.15 and step:
            wire.call(sent, status=500, **more)
            yield
        while chance.random() < 0.4 and step:
            results.append(f"row {number}.{len(results)}")
            sent = wire.use_tool(sent, "look", {}, results[-1], **more)
            yield
        answer = f"Noted, {number}.{step}" if step else "Hello!"
        wire.call(sent, answer, **more)
        history = [*(sent if keeps_tools else history), assistant(answer)]
        yield


@pytest.mark.parametrize("seed", range(2 * ROUNDS))
def test_interleaved_conversations_through_retries_trimming_and_restarts(wire, monkeypatch, seed):
    monkeypatch.setattr(switchboard, "MAX_OPEN_SESSIONS", 30)
    monkeypatch.setattr(session, "_CALLS_REMEMBERED", 8)
    if seed % 2:
        monkeypatch.setattr(model, "new_id", lambda _: "call_0")
    chance, truth = random.Random(seed), []
    talking = [customer(wire, chance, number, truth) for number in range(60)]
    while talking:
        if chance.random() < 0.005:
            wire.restart()
        speaker = chance.choice(talking)
        if next(speaker, "done") == "done":
            talking.remove(speaker)
    logged = sessions(wire.root)
    assert sorted((each.of("message", "text"), each.of("action_result", "output")) for each in logged) == sorted(truth)
    assert all(len(set(each.of("message", "user_id"))) == 1 for each in logged)
    assert all(len(seen) == 1 for each in logged for seen in each.could_see())


def test_a_conversation_is_followed_whatever_count_of_tokens_the_server_gives(wire):
    answer = json.loads(reply(CHAT, SUMMARY)) | {"usage": {"completion_tokens": 10**30}}
    wire.board.end(wire.begin([user("Sum up")]), Outcome(json.dumps(answer).encode(), 200, {}, None), datetime.now(UTC))
    wire.call([user("Sum up"), assistant(SUMMARY), user("Thanks")])
    assert wire.texts() == [["Sum up", "Thanks"]]


def test_prompts_that_differ_in_a_date_or_a_customer_are_one_revision_and_each_is_kept(wire):
    prompts = [
        "Today is 2031-03-04. You are helping Bao Li. Refund up to $100.",
        "Today is 2031-03-05. You are helping Amara. Refund up to $100.",
        "Today is 2031-03-05. You are helping Amara. Refund up to $500.",
    ]
    for prompt in prompts:
        wire.call([{"role": "system", "content": prompt}, user("hi")], "Hello!", session_id="s")
    [logged] = sessions(wire.root)
    first, second, third = logged.of("model.request", "rev")
    assert first == second != third
    assert [json.loads(body)["messages"][0]["content"] for body in logged.bodies("model.request")] == prompts
