"""Nothing is sent that would have the provider act."""

import pytest

import hansard_tui as hansard
from hansard_tui.wire.model import CHAT, MESSAGES, RESPONSES
from tests.rerun.recorded import record, record_call, request

MCP = {"type": "mcp", "server_label": "payments"}
SEARCH = {"type": "web_search_20250305", "name": "web_search"}
REFUND = {"type": "function", "name": "refund"}
ADDED = {"type": "tool_addition", "tool": {"type": "tool_definition", "definition": SEARCH}}


def with_entry(api, entry):
    return request(api, prompt=None, said=[entry, "Refund order 8472"])


@pytest.mark.parametrize(
    ("api", "entry", "named"),
    [
        (RESPONSES, {"type": "additional_tools", "tools": [REFUND, MCP]}, "payments (input.0.tools.1)"),
        (RESPONSES, {"type": "configuration_update", "tools": [MCP]}, "payments"),
        (RESPONSES, {"type": "configuration_update", "tools": {"add": [{"definition": MCP}]}}, "payments"),
        (RESPONSES, {"type": "configuration_update", "tools": {"replace": [{"reference": MCP}]}}, "payments"),
        (RESPONSES, {"type": "tool_search_output", "tools": [MCP]}, "payments"),
        (RESPONSES, {"type": "not_invented_yet", "within": [{"tools": [{"type": "launch"}]}]}, "launch"),
        (RESPONSES, {"type": "mcp_approval_response", "approve": True}, "an approved MCP call"),
        (MESSAGES, {"role": "system", "content": [ADDED]}, "web_search"),
        (MESSAGES, {"role": "assistant", "content": [{"type": "compaction", "tool_changes": [ADDED]}]}, "web_search"),
    ],
)
def test_a_providers_tool_within_the_history_is_refused(rerun, server, root, api, entry, named):
    call = record(root, with_entry(api, entry), api)
    status, _, err = rerun(call)
    assert (status, named in err, server.seen) == (2, True, [])
    assert rerun(call, "--unset", "input.0" if api == RESPONSES else "messages.0")[0] == 0


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"tools": [{"type": "namespace", "name": "all", "tools": [MCP]}]}, "payments (tools.0.tools.0)"),
        ({"tools": [{"google_search": {}}]}, "google_search"),
        ({"tools": ["web_search"]}, "web_search"),
        ({"tools": [{"type": "bash_code_execution"}]}, "bash_code_execution"),
        ({"tools": [{"type": "tool_search"}]}, "tool_search"),
        ({"extra_body": {"google": {"tools": [{"code_execution": {}}]}}}, "code_execution"),
        ({"plugins": [{"id": "web"}]}, "plugins"),
        ({"container": {"skills": [{"skill_id": "xlsx"}]}}, "container.skills"),
        ({"model": "m:online"}, ":online"),
    ],
)
def test_whatever_is_not_known_to_be_the_callers_is_refused(rerun, server, root, fields, named):
    status, _, err = rerun(record(root, request(CHAT, **fields)))
    assert (status, named in err, server.seen) == (2, True, [])


def test_the_callers_tools_and_data_are_no_obstacle(rerun, root):
    tools = [
        {"type": "browser_toolset_20260801"},
        {"type": "wait_20261101", "name": "wait"},
        {"type": "tool_search", "execution": "client"},
        {"type": "namespace", "name": "shop", "tools": [REFUND]},
        REFUND | {"parameters": {"properties": {"tools": {"type": "array"}, "plugins": {"type": "array"}}}},
    ]
    update = {"type": "configuration_update", "tools": {"add": [{"definition": REFUND}], "remove": [MCP]}}
    body = with_entry(RESPONSES, update) | {"tools": tools, "metadata": {"tools": "hammer"}}
    assert rerun(record(root, body, RESPONSES))[0] == 0


def test_a_tool_that_an_earlier_call_left_with_the_provider_is_refused(rerun, server, root):
    goes_on = {"model": "m", "input": "Go on", "previous_response_id": "resp_1"}
    declares = with_entry(RESPONSES, {"type": "additional_tools", "tools": [MCP]})
    bodies = [request(RESPONSES, tools=[MCP]), goes_on, declares, goes_on]
    with hansard.session(path=root, agent="bot") as session:
        _, before, declaring, after = (record_call(session, body, RESPONSES)[0] for body in bodies)
    status, _, err = rerun(after)
    assert (status, f"{declaring} declared" in err, server.seen) == (2, True, [])
    assert rerun(before)[0] == 0


def test_a_place_outside_a_list_is_an_error(rerun, root):
    status, _, err = rerun(record(root), "--unset", "messages.9")
    assert (status, "9 is no place in a list of 4" in err) == (2, True)
