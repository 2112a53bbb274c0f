import json

import pytest

from hansard_tui.wire import PATHS, api_for_path, parse_request
from hansard_tui.wire.content import tool_name
from hansard_tui.wire.model import CHAT, MESSAGES, RESPONSES, ToolCall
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
