import json

import pytest

from hansard_tui.wire import parse_reply
from hansard_tui.wire.model import CHAT, ToolCall
from tests.wire.bodies import EVENTS, REPLIES, chunk, stream

CALL = ToolCall("lookup", {"order_id": 8472}, "c1")


@pytest.mark.parametrize("api", REPLIES)
def test_the_three_apis_give_one_shape(api):
    reply = parse_reply(json.dumps(REPLIES[api]).encode(), api)
    assert (reply.text, reply.tool_calls, reply.model) == ("On it…", [CALL], "m-1-0801")
    assert reply.reasoning == "Hm"
    assert reply.usage == {"input_tokens": 30, "output_tokens": 7}
    assert (reply.complete, reply.error) == (True, None)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("api", EVENTS)
def test_a_stream_gives_the_same_reply(api, end):
    assert parse_reply(stream(EVENTS[api], end), api) == parse_reply(REPLIES[api], api)


@pytest.mark.parametrize("api", EVENTS)
def test_a_cut_stream_is_incomplete_and_keeps_what_came(api):
    body = stream(EVENTS[api]).rstrip()
    assert not any(parse_reply(body[:end], api).complete for end in range(len(body)))
    reply = parse_reply(body[:-3], api)
    assert (reply.text, reply.tool_calls, reply.reasoning) == ("On it…", [CALL], "Hm")


@pytest.mark.parametrize("error", [{"error": {"message": "Overloaded"}}, {"type": "error", "message": "Overloaded"}])
@pytest.mark.parametrize("api", EVENTS)
def test_an_error_is_found_in_a_stream_or_alone(api, error):
    for body in (stream([*EVENTS[api][:4], error]) + b"data: [DONE]\n\n", json.dumps(error).encode()):
        reply = parse_reply(body, api)
        assert (reply.complete, reply.error) == (False, "Overloaded")


def test_tool_calls_without_an_index_stay_apart():
    pieces = [{"id": name, "function": {"name": name, "arguments": "{"}} for name in "ab"]
    pieces = [piece for first in pieces for piece in (first, {"function": {"arguments": "}"}})]
    reply = parse_reply(stream([chunk({"tool_calls": [piece]}) for piece in pieces]), CHAT)
    assert reply.tool_calls == [ToolCall("a", {}, "a"), ToolCall("b", {}, "b")]


@pytest.mark.parametrize("body", [b"", b"<html>502</html>", b"[]", b'{"ok": true}', b"data: \xff\n\n"])
def test_what_is_no_reply_is_not_complete(body):
    assert not parse_reply(body, CHAT).complete


def test_a_batch_of_computer_actions_is_the_calls_arguments():
    item = {"type": "computer_call", "call_id": "c1", "action": None, "actions": [{"type": "click", "x": 4}]}
    assert parse_reply({"output": [item]}).tool_calls[0].arguments == item["actions"]


def test_a_spoken_reply_is_read_from_its_transcript():
    assert parse_reply({"choices": [{"message": {"content": None, "audio": {"transcript": "Hi"}}}]}).text == "Hi"
    assert parse_reply(b'data: {"choices": [{"delta": {"audio": {"transcript": "Hi"}}}]}\n\n' * 2).text == "HiHi"


@pytest.mark.parametrize(
    "message",
    [
        {"reasoning": "Hm"},
        {"reasoning": "Hm", "reasoning_details": [{"type": "reasoning.text", "text": "Hm"}]},
        {"reasoning_details": [{"type": "reasoning.summary", "summary": "Hm"}, {"type": "reasoning.encrypted"}]},
        {"content": [{"type": "thinking", "thinking": [{"type": "text", "text": "Hm"}]}]},
    ],
)
def test_reasoning_is_found_wherever_a_chat_server_puts_it(message):
    assert parse_reply({"choices": [{"message": message}]}).reasoning == "Hm"
    assert parse_reply(stream([chunk(message)] * 2)).reasoning == "HmHm"


def test_whole_reasoning_is_preferred_to_its_summary():
    item = {"type": "reasoning", "summary": [{"text": "Short"}], "content": [{"text": "One"}, {"text": "Two"}]}
    assert parse_reply({"output": [item]}).reasoning == "One\n\nTwo"


def call_piece(arguments, name=None, call_id=None, index=0):
    return {"index": index, "id": call_id, "function": {"name": name, "arguments": arguments}}


@pytest.mark.parametrize(
    ("pieces", "items"),
    [
        ([('{"n": 1}', "price", "a"), ('{"n": 2}', "price", "b")], [1, 2]),
        ([('{"n": 1}', "price", ""), ('{"n": 2}', "price", "")], [1, 2]),
        ([("", "price", "a"), ('{"n": 1}',), ("", "price", "b"), ('{"n"',), (": 2}",)], [1, 2]),
        ([('{"n"', "price", "a"), ('{"n"', "price", "b"), (": 1}", None, "a"), (": 2}", None, "b")], [1, 2]),
        ([('{"n": 1}', "price", "a", 0), ('{"n": 2}', "price", "a", 1)], [1, 2]),
        ([('{"n"', "price", "a"), (": 1}", "price", "a"), ("", "price", "a")], [1]),
        ([('{"n"', "price", "a"), (": 1}", None, "another")], [1]),
    ],
)
def test_parallel_calls_stay_apart_and_one_call_stays_whole(pieces, items):
    reply = parse_reply(stream([chunk({"tool_calls": [call_piece(*piece)]}) for piece in pieces]))
    assert [(call.name, call.arguments) for call in reply.tool_calls] == [("price", {"n": n}) for n in items]


@pytest.mark.parametrize(
    ("ending", "error"),
    [
        ({"error": {"code": 502, "message": "Gone"}}, "Gone"),
        ({"finish_reason": "error"}, "the reply ended in an error"),
    ],
)
def test_an_error_within_a_choice_is_an_error(ending, error):
    whole = {"choices": [{"message": {"content": "On"}, **ending}]}
    streamed = stream([chunk({"content": "On"}), {"choices": [ending]}]) + b"data: [DONE]\n\n"
    for reply in map(parse_reply, (whole, streamed)):
        assert (reply.text, reply.error, reply.complete) == ("On", error, False)


def message_stream(blocks, *deltas):
    starts = [{"type": "content_block_start", "index": n, "content_block": block} for n, block in enumerate(blocks)]
    pieces = [{"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas]
    return stream(
        [{"type": "message_start", "message": {"model": "first"}}, *starts, *pieces, {"type": "message_stop"}]
    )


def test_a_compaction_is_kept_apart_from_what_the_model_said():
    said = {"type": "text", "text": "Done"}
    whole = {"model": "first", "content": [{"type": "compaction", "content": "So far"}, said]}
    streamed = message_stream([{"type": "compaction"}, said], {"type": "compaction_delta", "content": "So far"})
    for reply in map(parse_reply, (whole, streamed)):
        assert (reply.summary, reply.text) == ("So far", "Done")


def test_after_a_fallback_another_model_answers():
    blocks = [
        {"type": "thinking", "thinking": "No"},
        {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}},
        {"type": "tool_use", "id": "never run", "name": "refund", "input": {}},
        {"type": "fallback", "from": {"model": "first"}, "to": {"model": "second"}},
        {"type": "thinking", "thinking": "Yes"},
        {"type": "tool_use", "id": "c", "name": "lookup", "input": {}},
    ]
    for reply in map(parse_reply, ({"model": "first", "content": blocks}, message_stream(blocks))):
        assert (reply.model, reply.reasoning) == ("second", "Yes")
        assert [call.id for call in reply.tool_calls] == ["s", "c"]


@pytest.mark.parametrize(
    ("item", "name", "arguments"),
    [
        ({"type": "code_interpreter_call", "code": "1"}, "code_interpreter", {"code": "1"}),
        ({"type": "program", "code": "refund()"}, "program", {"code": "refund()"}),
        ({"type": "file_search_call", "queries": ["policy"]}, "file_search", {"queries": ["policy"]}),
        ({"type": "mcp_approval_request", "name": "refund", "arguments": '{"n": 1}'}, "refund", {"n": 1}),
    ],
)
def test_a_hosted_tools_call_has_its_arguments(item, name, arguments):
    assert parse_reply({"output": [item | {"id": "i"}]}).tool_calls == [ToolCall(name, arguments, "i")]


@pytest.mark.external
def test_the_reference_stream_has_two_calls(shared):
    reply = parse_reply((shared / "cases/wire/same-index.sse").read_bytes())
    assert [call.arguments for call in reply.tool_calls] == [{"item": 55}, {"item": 66}]
