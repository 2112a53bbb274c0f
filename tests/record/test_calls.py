import json
import random
import re

import pytest
from openai.types.chat import ChatCompletion

import hansard_tui as hansard
from hansard_tui.log.revision import Revision, load_revision
from hansard_tui.record import bodies, store
from hansard_tui.wire import parse_reply
from tests.conftest import ROUNDS
from tests.loopback import sse
from tests.record.support import chat_reply, chat_request, conversation, everything_on_disk, only, records, stored


def test_the_whole_record(session):
    body = json.dumps(chat_request("Hi", temperature=0.2, tools=[{"name": "refund"}]), indent=3).encode()
    details = {"rev_name": "v3.1", "user_id": "ana", "tenant": "acme", "entities": {"order_id": "8472"}}
    turn = session.turn()
    call = turn.model_call(
        request=body, api="openai.chat", template="Be {tone}.", inputs={"tone": ["brief"]}, **details
    )
    assert stored(session, only(session, "model.request")["body"]) == body
    call.response(ChatCompletion.construct(**chat_reply("Hello.")), latency_ms=12)
    request, response = only(session, "model.request"), only(session, "model.response")
    assert request.items() >= (details | {"id": call.id, "turn_id": turn.id, "fidelity": "exact"}).items()
    assert stored(session, request["inputs"]["tone"]) == b'["brief"]'
    revision = load_revision(request["rev"], lambda ref: stored(session, ref))
    assert revision == Revision("Be {tone}.", {"temperature": 0.2}, [{"name": "refund"}])
    assert json.loads(stored(session, response["body"])) == chat_reply("Hello.")
    assert (response["status"], response["fidelity"], response["latency_ms"]) == ("ok", "reconstructed", 12)
    assert (response["model"], response["usage"]) == ("small-0601", {"input_tokens": 7, "output_tokens": 2})


def test_a_body_of_another_api_is_kept_too(session):
    session.turn().model_call(request=b"\xff\x00 not json", api="other").response(b'{"answer": 42}')
    request = only(session, "model.request")
    assert (stored(session, request["body"]), request["rev"]) == (b"\xff\x00 not json", None)
    assert only(session, "model.response")["status"] == "ok"


def test_as_a_block_a_call_always_gets_a_response(session):
    turn = session.turn()
    with turn.model_call(request=chat_request("Hi")) as call:
        call.response(chat_reply("Hello."))
    with turn.model_call(request=chat_request("Hi")):
        pass
    with pytest.raises(TimeoutError), turn.model_call(request=chat_request("Hi")):
        raise TimeoutError("30 s")
    assert [(r["status"], r.get("error")) for r in records(session, "model.response")] == [
        *(("ok", None), ("incomplete", None), ("error", "TimeoutError: 30 s"))
    ]


def test_an_action_names_its_call_only_when_that_is_known(session):
    turn = session.turn()

    def called(**tools):
        call = turn.model_call(request=chat_request("Hi"))
        call.response(chat_reply(**tools))
        return call.id

    def named(name, call=None, **args):
        turn.action(kind="tool", name=name, args=args, call=call)
        return records(session, "agent.action")[-1].get("call_id")

    first, second = called(refund={"order": 1}, notify={}), called(refund={"order": 2})
    assert named("refund", order=3) is None
    assert (named("refund", order=1), named("notify"), named("refund", order=2)) == (first, first, second)
    assert named("refund", order=2) is None  # asked for once, done twice
    third, fourth = called(wait={}), called(wait={})
    assert named("wait") is None
    assert (named("wait", call=fourth), named("wait")) == (fourth, third)


def test_a_scrubbed_body_is_json_and_says_so_every_time(session):
    request = chat_request("Hi", 'log in with {"password": "hunter2"}', system="Use DB_PASSWORD=hunter2")
    for _ in range(2):
        session.turn().model_call(request=json.dumps(request).encode())
    for call in records(session, "model.request"):
        assert (call["fidelity"], call["redacted"]) == ("scrubbed", ["password"])
        assert stored(session, call["body"]).decode() == json.dumps(request, separators=(",", ":")).replace(
            "hunter2", "[REDACTED:password]"
        )
        assert (
            load_revision(call["rev"], lambda ref: stored(session, ref)).prompt == "Use DB_PASSWORD=[REDACTED:password]"
        )


@pytest.mark.parametrize("cut", [0, 45, 130])
def test_streamed_arguments_of_interleaved_tool_calls_are_scrubbed(session, cut):
    pieces = [(0, '{"pass'), (1, '{"order":'), (0, 'word": "hun'), (1, " 7}"), (0, 'ter2"}')]
    tools = [{"index": index, "function": {"name": "", "arguments": text}} for index, text in pieces]
    spelled = {"content": [{"token": "ter2"}]}
    events = [{"choices": [{"index": 0, "delta": {"tool_calls": [tool]}, "logprobs": spelled}]} for tool in tools]
    body = sse(events)
    session.turn().model_call(request=chat_request("Hi")).response(body[: len(body) - cut])
    assert b'hun\\"' not in everything_on_disk(session)
    assert b"ter2" not in everything_on_disk(session)
    if not cut:
        reply = parse_reply(stored(session, only(session, "model.response")["body"]))
        assert [tool.arguments for tool in reply.tool_calls] == [{"password": "[REDACTED:password]"}, {"order": 7}]


@pytest.mark.parametrize("as_list", [False, True])
@pytest.mark.parametrize(
    "delta",
    [
        lambda text: {"content": text},
        lambda text: {"tool_calls": [{"index": 0, "custom": {"input": text}}]},
        lambda text: {"reasoning_details": [{"type": "reasoning.summary", "summary": text}]},
    ],
)
def test_any_streamed_text_is_joined_before_it_is_searched(session, delta, as_list):
    events = [{"choices": [{"index": 0, "delta": delta(text)}]} for text in ("DB_PASS", "WORD=swo", "rdfish")]
    events.append({"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]})
    session.turn().model_call(request=chat_request("Hi")).response(events if as_list else sse(events))
    assert b"rdfish" not in everything_on_disk(session)
    assert only(session, "model.response").items() >= {"status": "ok", "fidelity": "scrubbed"}.items()


@pytest.mark.parametrize("pack", [list, sse, lambda events: "\n".join(map(json.dumps, events))])
@pytest.mark.parametrize(
    "event",
    [
        lambda text: {"choices": [{"index": 0, "text": text}]},
        lambda text: {"candidates": [{"content": {"parts": [{"text": text}]}}]},
        lambda text: {"message": {"role": "assistant", "content": text}, "done": False},
    ],
)
def test_so_is_the_text_of_other_apis_streams(session, event, pack):
    events = [event(text) for text in ("DB_PASS", "WORD=swo", "rdfish psql")]
    session.turn().model_call(request=b"{}", api="other").response(pack(events))
    assert b"DB_PASSWORD=[REDACTED:password] psql" in everything_on_disk(session)
    assert b"rdfish" not in everything_on_disk(session)


@pytest.mark.parametrize("pack", [str, "data: {}\n\n".format, lambda text: json.dumps({"content": text})])
def test_a_secret_cannot_hide_behind_a_later_entry_of_the_same_key(session, pack):
    turn = session.turn()
    turn.model_call(request=pack('{"db": {"password": "hunter2", "host": "h1"}, "db": "\\u0022\\u0022\\u0022"}'))
    harmless = pack('{"db": 1, "db": 2}').encode()
    turn.model_call(request=harmless)
    scrubbed, kept = (stored(session, request["body"]) for request in records(session, "model.request"))
    assert (b"hunter2" in scrubbed, b"h1" in scrubbed, kept) == (False, True, harmless)


def test_a_body_past_the_limit_is_refused_unsearched_and_counted(session, monkeypatch):
    monkeypatch.setattr(store, "MAX_OBJECT_BYTES", 99)
    session.turn().model_call(request=b"a" * 99)
    monkeypatch.delattr(bodies, "_scrub_stream")
    with pytest.raises(hansard.WriterError, match="over the limit"):
        session.turn().model_call(request=b"a" * 100)
    assert (session.lost, stored(session, only(session, "model.request")["body"])) == (1, b"a" * 99)


def test_a_tools_exception_is_recorded_as_text(session):
    session.turn().action(kind="tool", name="refund").result(status="error", error=ValueError("no such order"))
    result = only(session, "agent.action_result")
    assert (result["error"], result.get("encoding_error")) == ("ValueError: no such order", None)


def test_a_revision_is_stored_once_for_a_root(tmp_path):
    for number in range(3):
        with hansard.session(path=tmp_path, agent="a") as session, session.turn() as turn:
            turn.model_call(request=chat_request(f"Hi {number}", user=str(number)))
            turn.model_call(request=chat_request("Hi", stream=True))
    assert len(list((tmp_path / "revisions").iterdir())) == 4  # its three parts, and the manifest


@pytest.mark.parametrize(
    ("conversations", "keep", "turns", "ratio"), [(1, None, 200, 80), (3, None, 60, 25), (2, 60, 90, 20)]
)
def test_bodies_are_small_on_disk_and_come_back_exactly(session, conversations, keep, turns, ratio):
    talks = [conversation(random.Random(seed), turns, keep) for seed in range(conversations)]
    bodies = [body for interleaved in zip(*talks, strict=True) for body in interleaved]
    turn = session.turn()
    for body in bodies:
        turn.model_call(request=body)
    assert [stored(session, call["body"]) for call in records(session, "model.request")] == bodies
    assert sum(path.stat().st_size for path in (session.dir / "objects").iterdir()) * ratio < sum(map(len, bodies))


def test_a_body_of_megabytes_is_still_a_small_delta(session):
    history = random.Random(1).randbytes(3_000_000).hex()
    for request in (chat_request(history), chat_request(history, "And now?")):
        session.turn().model_call(request=request)
    assert min(path.stat().st_size for path in (session.dir / "objects").iterdir()) < 2000


def test_an_object_emptied_by_a_power_cut_is_written_again(session):
    rev = session.turn().model_call(request=chat_request("Hi")).rev
    for path in session.dir.parent.rglob("*.zst"):
        path.write_bytes(b"")
    with hansard.session(path=session.dir.parent, agent="a") as later:
        later.turn().model_call(request=chat_request("Hi"))
    assert load_revision(rev, lambda ref: stored(later, ref)).prompt == "Be brief."


@pytest.mark.parametrize("depth", [490, 5000])
def test_a_deeply_nested_body_is_still_scrubbed(session, depth):
    session.turn().model_call(request=b"[" * depth + b'{"password": "hunter2"}' + b"]" * depth)
    assert only(session, "model.request")["fidelity"] == "scrubbed"
    assert b"hunter2" not in everything_on_disk(session)


def test_any_bytes_can_be_recorded_as_a_body(session):
    chance, turn = random.Random(4), session.turn()
    delta = {"choices": [{"index": 0, "delta": {"content": "password=a"}}]}
    seeds = [
        json.dumps(chat_request("Hi", tools=[{}])).encode(),
        json.dumps(chat_reply(a={})).encode(),
        sse([delta] * 2),
    ]
    junk = [b"", b"null", b"[]", b"{}", b"7", b'"', b"\xff", b"\\ud800", b"\r", b"NaN", b"data: "]
    rounds = 200 * ROUNDS
    for _ in range(rounds):
        parts = re.split(rb'("[^"]*"|\[.*?\])', chance.choice(seeds))
        parts[chance.randrange(len(parts))] = chance.choice(junk)
        turn.model_call(request=b"".join(parts), api=chance.choice([None, "openai.chat"])).response(b"".join(parts))
    assert len(records(session, "model.response")) == rounds
