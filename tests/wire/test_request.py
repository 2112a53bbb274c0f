import json

import pytest

from hansard_tui.wire import PATHS, api_for_path, parse_request
from hansard_tui.wire.content import tool_name
from hansard_tui.wire.model import CHAT, MESSAGES, RESPONSES, ToolCall
from hansard_tui.wire.request import without_conversation
from tests.wire.bodies import REQUESTS


@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize("api", REQUESTS)
def test_the_three_apis_give_one_shape(api, named):
    request = parse_request(json.dumps(REQUESTS[api]).encode(), api if named else None)
    assert (request.api, request.model, request.system) == (api, "m-1", "Be careful.")
    assert [(item.role, item.text) for item in request.history] == [
        ("user", "Refund order 8472"),
        ("assistant", ""),
        ("tool", '{"total": 84.2}'),
    ]
    asked, called, result = request.history
    assert asked.attachments == ["image"]
    assert called.tool_calls == [ToolCall("lookup", {"order_id": 8472}, "c1")]
    assert (result.name, result.tool_call_id) == ("lookup", "c1")
    assert [tool_name(tool) for tool in request.tools] == ["lookup"]
    assert request.settings == {"temperature": 0.2, "top_k": 5}
    assert not request.held_by_provider


@pytest.mark.parametrize("api", REQUESTS)
def test_paths_lead_to_the_content(api):
    def at(path):
        value = REQUESTS[api]
        for step in path:
            value = value[step]
        return value

    request = parse_request(REQUESTS[api], api)
    assert at(request.history[-1].path) == '{"total": 84.2}'
    assert "Be careful." in str(at(*request.system_paths))


def test_only_opening_instructions_are_the_system_prompt():
    roles = ["system", "developer", "user", "system"]
    request = parse_request({"messages": [{"role": role, "content": role} for role in roles]}, CHAT)
    assert request.system == "system\n\ndeveloper"
    assert [item.role for item in request.history] == ["user", "system"]


def test_a_message_after_a_tool_result_block_is_an_item_of_its_own():
    blocks = [{"type": "tool_result", "tool_use_id": "c", "content": "42"}, {"type": "text", "text": "Stop"}]
    request = parse_request({"messages": [{"role": "user", "content": blocks}]}, MESSAGES)
    assert [(item.role, item.text) for item in request.history] == [("tool", "42"), ("user", "Stop")]


@pytest.mark.parametrize(
    "fields",
    [
        {"previous_response_id": "resp_1"},
        {"conversation": {"id": "conv_1"}},
        {"prompt": {"id": "pmpt_1"}},
        {"input": [{"type": "item_reference", "id": "msg_1"}]},
        {"input": [{"type": "compaction", "encrypted_content": "x"}]},
    ],
)
def test_history_held_by_the_provider_is_noticed(fields):
    assert parse_request({"input": "Go on"} | fields, RESPONSES).held_by_provider


def test_a_customers_data_is_no_setting():
    body = {"input": "x", "prompt": {"id": "p", "version": "2", "variables": {"name": "Ada"}}, "metadata": {"a": 1}}
    assert parse_request(body, RESPONSES).settings == {"prompt": {"id": "p", "version": "2"}}


@pytest.mark.parametrize("body", [b"", b"[]", b"{}", b'{"messages": 3}', b"\xff", b"[" * 5000])
def test_what_is_no_request_is_refused(body):
    with pytest.raises(ValueError, match=r"JSON|messages|UTF-8|nested"):
        parse_request(body, CHAT)


def test_only_model_calls_have_an_api():
    assert {api: api_for_path(f"/v1{path}?beta=true") for api, path in PATHS.items()} == {api: api for api in PATHS}
    for path in ("/v1/embeddings", "/v1/messages/count_tokens", "/v1/responses/r_1", "/v1/threads/t/messages"):
        assert api_for_path(path) is None
    vertex = "/v1/projects/p/locations/r/publishers/anthropic/models"
    assert api_for_path(f"{vertex}/claude-x@1:rawPredict") == api_for_path("/model/arn:aws:x/y/invoke") == MESSAGES
    assert api_for_path(f"{vertex}/count-tokens:rawPredict") is api_for_path("/model/amazon.titan/invoke") is None


def user(text):
    return {"role": "user", "content": text}


def said(request):
    return [(item.role, item.text) for item in request.history]


@pytest.mark.parametrize(
    ("fields", "held"),
    [
        ({"thread": {"type": "continue", "previous_message_id": "msg_1"}}, True),
        ({"thread": {"type": "create"}}, False),
        ({"resumption": {"type": "enabled", "token": "t"}}, True),
    ],
)
def test_a_continued_thread_is_held_by_the_provider(fields, held):
    request = parse_request({"messages": [user("Go on")]} | fields, MESSAGES)
    assert (request.held_by_provider, request.settings) == (held, {})


def test_what_changes_with_each_call_is_no_setting():
    settings = {"temperature": 0, "eos_token_id": 2, "stop_token_ids": [2]}
    ids = {
        "diagnostics": {"previous_message_id": "msg_1"},
        "prompt_cache_options": {"comparison_response_id": "resp_1"},
        **dict.fromkeys(["session_id", "litellm_call_id", "request_id", "id", "created_at"], "1"),
    }
    assert parse_request({"input": "x"} | settings | ids).settings == settings


def test_a_compaction_hides_all_before_it():
    blocks = [
        {"type": "text", "text": "Hm"},
        {"type": "compaction", "content": "So far"},
        {"type": "text", "text": "Ok"},
    ]
    body = {"system": "Be careful.", "messages": [user("Hold"), {"role": "assistant", "content": blocks}, user("Go")]}
    request = parse_request(body, MESSAGES)
    assert said(request) == [("assistant", "So far"), ("assistant", "Ok"), ("user", "Go")]
    assert (request.system, request.history[0].is_summary) == ("Be careful.", True)


@pytest.mark.parametrize("block", [{"type": "compaction", "content": None}, {"type": "fallback", "to": {"model": "m"}}])
def test_a_block_that_only_steers_the_provider_hides_and_holds_nothing(block):
    answer = {"role": "assistant", "content": [block, {"type": "text", "text": "Ok"}]}
    request = parse_request({"messages": [user("Hold"), answer]}, MESSAGES)
    assert said(request) == [("user", "Hold"), ("assistant", "Ok")]
    assert request.history[1].attachments == []


def test_a_cleared_instruction_is_no_longer_seen():
    once = {"role": "system", "content": "Be quick", "clear_at": "next_user_message"}
    assert said(parse_request({"messages": [user("a"), once]})) == [("user", "a"), ("system", "Be quick")]
    assert said(parse_request({"messages": [user("a"), once, user("b")]})) == [("user", "a"), ("user", "b")]


def function(name):
    return {"type": "function", "name": name}


@pytest.mark.parametrize(
    ("updates", "names"),
    [
        ([], "ab"),
        ([{"add": [{"definition": function("c")}], "remove": [function("a")]}], "bc"),
        ([{"replace": [{"definition": function("c")}, {"reference": function("b")}]}], "cb"),
        ([{"remove": [function("a")]}, {"add": [{"reference": function("a")}]}], "ba"),
    ],
)
def test_tools_declared_within_the_input_are_offered(updates, names):
    opening = [{"type": "additional_tools", "tools": [function("b")]}, {"role": "developer", "content": "Be careful."}]
    changes = [{"type": "configuration_update", "tools": update} for update in updates]
    effort = {"type": "configuration_update", "reasoning": {"effort": "high"}}
    body = {"tools": [function("a")], "input": [*opening, user("Hi"), *changes, user("Go"), effort]}
    for request in map(parse_request, (body, without_conversation(body))):
        assert [tool_name(tool) for tool in request.tools] == list(names)
        assert (request.system, request.settings) == ("Be careful.", {"reasoning": {"effort": "high"}})
    assert said(parse_request(body)) == [("user", "Hi"), ("user", "Go")]


def test_tools_declared_within_the_messages_are_offered():
    added = {"type": "tool_addition", "tool": {"type": "tool_definition", "definition": {"name": "b"}}}
    removed = {"type": "tool_removal", "tool": {"type": "tool_reference", "name": "a"}}
    compacted = {"role": "assistant", "content": [{"type": "compaction", "content": "x", "tool_changes": [added]}]}
    body = {"tools": [{"name": "a"}], "messages": [user("Hi"), compacted, {"role": "system", "content": [removed]}]}
    assert parse_request(body).tools == parse_request(without_conversation(body)).tools == [{"name": "b"}]
    assert said(parse_request(body)) == [("assistant", "x")]


@pytest.mark.parametrize(
    ("entries", "name"),
    [
        (
            [{"type": "code_interpreter_call", "id": "i", "outputs": [{"type": "logs", "logs": "480"}]}],
            "code_interpreter",
        ),
        ([{"type": "mcp_call", "id": "i", "name": "refund", "error": "480"}], "refund"),
        ([{"type": "program", "call_id": "i"}, {"type": "program_output", "call_id": "i", "result": "480"}], "program"),
    ],
)
def test_a_hosted_tools_result_is_in_the_history(entries, name):
    call, result = parse_request({"input": entries}).history
    assert (call.tool_calls[0].name, result.name, result.text) == (name, name, "480")


def test_a_result_within_the_models_message_follows_its_call():
    blocks = [{"type": "mcp_tool_use", "id": "i", "name": "refund"}, {"type": "mcp_tool_result", "tool_use_id": "i"}]
    history = parse_request({"messages": [{"role": "assistant", "content": blocks}]}, MESSAGES).history
    assert [(item.role, item.name) for item in history] == [("assistant", None), ("tool", "refund")]
