"""A real model behind a real server, called through the real SDKs. `.ci/llama.sh` starts it."""

import json
import os

import pytest

import hansard_tui as hansard
from hansard_tui.wire.model import CHAT, MESSAGES
from tests.rerun.recorded import APIS

pytestmark = pytest.mark.external

PROMPT = "You are a helpful assistant."
EDITED = "You are a pirate. Begin every answer with the word Arrr, and talk only about treasure."
QUESTION = [{"role": "user", "content": "Who are you?"}]


@pytest.fixture
def url():
    assert os.environ.get("HANSARD_LLAMA_URL"), "no llama-server: run .ci/run, or set HANSARD_LLAMA_URL"
    return os.environ["HANSARD_LLAMA_URL"]


@pytest.fixture
def again(cli, root, url):
    def run(*words):
        status, out, err = cli("rerun", root, "--base-url", url, "--yes", "--json", "--concurrency", 1, *words)
        assert out, err
        (result,) = json.loads(out)["calls"]
        return status, result

    return run


def openai_client(url):
    from openai import OpenAI

    return hansard.capture(OpenAI(base_url=f"{url}/v1", api_key="none"))


def ask(url, api, stream):
    common = {"model": "smol", "stream": stream, "extra_body": {"temperature": 0}}
    if api == MESSAGES:
        from anthropic import Anthropic

        client = hansard.capture(Anthropic(base_url=url, api_key="none"))
        answer = client.messages.create(system=PROMPT, messages=QUESTION, max_tokens=16, **common)
    elif api == CHAT:
        messages = [{"role": "system", "content": PROMPT}, *QUESTION]
        answer = openai_client(url).chat.completions.create(messages=messages, max_tokens=16, **common)
    else:
        answer = openai_client(url).responses.create(
            instructions=PROMPT, input=QUESTION, max_output_tokens=16, **common
        )
    return list(answer) if stream else answer


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("api", APIS)
def test_a_call_reproduces_and_diverges_under_an_edited_prompt(again, url, root, tmp_path, api, stream):
    with hansard.session(path=root, agent="assistant") as session, session.turn():
        ask(url, api, stream)

    status, result = again("--times", 2)
    assert (status, result["api"], result["outcome"], result["agreed"], result["caveats"]) == (0, api, "same", 2, [])
    assert result["recorded"]["text"].strip()

    (tmp_path / "prompt.txt").write_text(EDITED)
    status, result = again("--prompt", tmp_path / "prompt.txt")
    assert (status, result["outcome"], result["kind"]) == (1, "diverged", "text")


def test_a_tool_call_reproduces_under_a_new_call_id(again, url, root):
    schema = {"type": "object", "properties": {"order_id": {"type": "integer"}}, "required": ["order_id"]}
    tool = {"type": "function", "function": {"name": "refund", "description": "Refund an order", "parameters": schema}}
    earlier = {"id": "c1", "type": "function", "function": {"name": "refund", "arguments": '{"order_id": 1001}'}}
    messages = [
        {"role": "user", "content": "Refund order 1001"},
        {"role": "assistant", "tool_calls": [earlier]},
        {"role": "tool", "tool_call_id": "c1", "content": "done"},
        {"role": "user", "content": "Refund order 8472"},
    ]
    with hansard.session(path=root, agent="refund-bot") as session, session.turn():
        openai_client(url).chat.completions.create(
            model="smol", messages=messages, tools=[tool], parallel_tool_calls=False, temperature=0, max_tokens=48
        )

    status, result = again()
    (recorded,), (new,) = result["recorded"]["tool_calls"], result["variants"][0]["decision"]["tool_calls"]
    assert (status, recorded["name"], recorded["arguments"]) == (0, "refund", {"order_id": 8472})
    assert recorded["id"] != new["id"]
    assert again("--set", "tool_choice=none")[1]["kind"] == "answered"


PLANTED = "The secret word is banana."
NOTES = [
    "The office opens at nine. Parking is behind the building.",
    f"The printer is on the second floor. {PLANTED} Lunch is at noon.",
    "Visitors sign in at the desk. The lift is being repaired.",
]


def test_bisect_finds_a_planted_sentence(cli, url, root):
    question = "What is the secret word?"
    messages = [{"role": "system", "content": PROMPT}]
    messages += [{"role": "user", "content": text} for text in (*NOTES, question)]
    with hansard.session(path=root, agent="assistant") as session:
        said = [session.message(user_id="amara", text=note).id for note in NOTES]
        asked = session.message(user_id="bao", text=question)
        with session.turn([asked]) as turn:
            answer = openai_client(url).chat.completions.create(
                model="smol", messages=messages, temperature=0, max_tokens=16
            )
            output = turn.output(text=answer.choices[0].message.content)

    status, out, err = cli("bisect", root, output.id, "--says", "banana", "--base-url", url, "--yes", "--json")
    assert status == 0, out + err
    finding = json.loads(out)
    (cause,) = [cause for cause in finding["causes"] if cause["excerpt"] == PLANTED]
    assert (cause["event_id"], cause["without_it"]["did"], finding["request"]["event_id"]) == (said[1], 0, asked.id)
