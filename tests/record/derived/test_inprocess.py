"""`capture(client, path=...)`."""

import subprocess
import sys
from contextlib import closing
from contextvars import copy_context
from types import SimpleNamespace

import anthropic
import openai
import pytest

import hansard_tui as hansard
from hansard_tui.record.derived.inprocess import close_all
from tests.gateway.model import REFUNDED, ShopModel
from tests.gateway.support import environment, sessions, user

ASKED = "Refund 1001 and 1002"


@pytest.fixture
def model():
    with ShopModel() as server:
        yield server
    close_all()


@pytest.fixture
def client(model, tmp_path):
    return hansard.capture(openai.OpenAI(base_url=model.url, api_key="dummy"), path=tmp_path)


def work(client, **more):
    history = [user(ASKED, name="bao")]
    said = client.chat.completions.create(model="m", messages=history, **more).choices[0].message
    history.append(said.model_dump(exclude_none=True))
    history += [{"role": "tool", "tool_call_id": call.id, "content": "done"} for call in said.tool_calls]
    client.chat.completions.create(model="m", messages=history, **more)


def test_one_line_gives_people_turns_and_tools(client, model, tmp_path):
    work(client)
    [logged] = sessions(tmp_path)
    assert logged.could_see() == [[("bao", ASKED)]] * 2
    assert (logged.of("output", "text"), logged.bodies("model.request")) == ([REFUNDED], model.bodies)


async def test_a_streamed_call_is_named_by_headers_that_go_no_further(model, tmp_path):
    client = hansard.capture(anthropic.AsyncAnthropic(base_url=model.url, api_key="dummy"), path=tmp_path)
    named = {"X-Hansard-Session": "ops", "X-Hansard-User": "amara"}
    async with client.messages.stream(model="m", max_tokens=9, messages=[user(ASKED)], extra_headers=named) as stream:
        await stream.until_done()
        assert "X-Hansard-User" not in stream.response.request.headers
    [logged] = sessions(tmp_path)
    assert (logged.folder.name, logged.could_see()) == ("ops", [[("amara", ASKED)]] * 2)


def test_a_session_without_turns_gets_them(client, tmp_path):
    with hansard.session(path=tmp_path, agent="bot", session_id="mine"):
        work(client)
    [logged] = sessions(tmp_path)
    assert (logged.folder.name, len(logged.could_see()), len(logged.of("writer.end"))) == ("mine", 2, 2)


@pytest.mark.parametrize(
    ("own", "filled"),
    [
        ([], [1001, 1002]),
        ([("refund", {"order": 1001})], [1002]),
        ([("payments.refund", {"order": 1001}), ("metric", {})], [1002]),
        ([("refund", {"order": "1002", "currency": "EUR"}), ("refund", {"order": 1001})], []),
    ],
)
def test_a_hand_made_turn_is_filled_in_and_nothing_is_doubled(client, tmp_path, own, filled):
    with hansard.session(path=tmp_path, agent="bot") as session:
        asked = session.message(user_id="bao", text=ASKED)
        with session.turn([asked]) as turn:
            work(client)
            for name, args in own:
                turn.action(kind="tool", name=name, args=args)
            if own:
                turn.output(text="In my own words: done.")
    [logged] = sessions(tmp_path)
    assert [args["order"] for args, derived in logged.of("action", "args", "derived") if derived] == filled
    assert logged.of("action_result", "output") == ["done"] * len(filled)
    assert logged.of("output", "text") == ["In my own words: done." if own else REFUNDED]
    assert (len(logged.of("message")), len(logged.of("turn.start")), logged.records[-2]["type"]) == (1, 1, "turn.end")


def test_a_model_of_another_kind_is_told_what_to_pass():
    with pytest.raises(TypeError, match=r"ChatOpenAI or ChatAnthropic, not SimpleNamespace.*hansard-tui record"):
        hansard.capture(SimpleNamespace(client=None))


def test_a_forked_worker_carries_a_conversation_on_and_exit_ends_the_log(model, tmp_path):
    program = f"""
import os, sys, openai, hansard_tui
def ask(*history):
    client = hansard_tui.capture(openai.OpenAI(base_url={model.url!r}), path={str(tmp_path)!r})
    return client.chat.completions.create(model="m", messages=history).choices[0].message.model_dump()
asked = {{"role": "user", "content": "Refund 1001"}}
said = ask(asked)
if os.fork():
    os.wait()
else:
    ask(asked, said, {{"role": "tool", "tool_call_id": said["tool_calls"][0]["id"], "content": "done"}})
"""
    done = subprocess.run([sys.executable, "-c", program], env=environment(), capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    [logged] = sessions(tmp_path)
    assert [len(logged.of(kind)) for kind in ("message", "action_result", "output", "writer.end")] == [1, 1, 1, 2]


def test_a_worker_derives_nothing_in_the_session_that_it_inherited_beside_another(client, tmp_path):
    with hansard.session(path=tmp_path, agent="bot", session_id="ana"):
        worker = copy_context()
        with closing(hansard.session(path=tmp_path, agent="bot", session_id="bao")):
            worker.run(work, client)
    assert {logged.folder.name[:2]: len(logged.of("model.request")) for logged in sessions(tmp_path)} == {
        "an": 0,
        "ba": 0,
        "s_": 2,
    }
