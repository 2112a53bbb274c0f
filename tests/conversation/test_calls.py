"""The builder on bare request and reply bodies, as a live caller has them."""

from datetime import timedelta

import pytest

from hansard_tui.conversation.agent import Conversation
from hansard_tui.conversation.calls import CallingAgent, Content, ModelCall
from hansard_tui.conversation.history import outline
from hansard_tui.conversation.payload import Exchange
from hansard_tui.wire import parse_reply, parse_request
from tests.sources.logs import START

DONE = {"content": [{"type": "text", "text": "Done."}]}
RESTART = {"content": [{"type": "tool_use", "id": "k1", "name": "restart", "input": {}}]}


class NoBodies(Exchange):
    request_fields = response_fields = request_body = response_body = lambda self, place: {}


def records(*calls):
    """Each call is its history (texts that alternate from the user's), its reply and its caller."""
    agent = CallingAgent(Conversation("s"), "main")
    for number, (texts, reply, user) in enumerate(calls):
        messages = [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(texts)]
        parsed = parse_request({"messages": messages}), parse_reply(reply)
        content = Content(f"c{number}", 0, outline(*parsed, {}), lambda parsed=parsed: parsed)
        ts = START + timedelta(seconds=number)
        agent.model_call(ModelCall(content, NoBodies(), key=content.key, start=ts, end=ts, user=user, trace=str(ts)))
    return [event.record() for event in agent.conversation.drain()]


def of(found, kind, *fields):
    return [tuple(map(record.get, fields)) for record in found if record["type"] == kind]


def test_a_batch_becomes_a_message_from_each_speaker_once():
    batch = "amara: restart it\nbao: it"
    found = records(([batch], DONE, "bao"), ([batch, "Done.", "bao: thanks"], DONE, "bao"))
    assert of(found, "message", "user_id", "text", "user_id_from") == [
        ("amara", "restart it", "text"),
        ("bao", "it", "text"),
        ("bao", "thanks", None),
    ]
    assert of(found, "turn.start", "context_message_ids") == [(["m_c0.0", "m_c0.0.1"],), (["m_c1.2"],)]


def test_work_after_a_librarys_feedback_is_still_for_the_person():
    feedback = "Validation feedback:\nNo.\n\nFix the errors and try again."
    found = records((["Restart it"], DONE, "bao"), (["Restart it", "Done.", feedback], RESTART, "bao"))
    assert of(found, "message", "text") == [("Restart it",)]
    assert of(found, "turn.start", "context_message_ids") == [(["m_c0.0"],)] * 2
    assert of(found, "note", "text")[0][0].endswith(feedback)


def test_another_agents_words_are_no_person():
    relayed = "For context:\n[triage] said: it is a restart"
    found = records((["Restart it"], DONE, "bao"), (["Restart it", "Done.", relayed], RESTART, "bao"))
    assert of(found, "turn.start", "context_message_ids") == [(["m_c0.0"],)] * 2


def test_work_after_a_timer_is_for_nobody():
    found = records((["Hello"], DONE, "bao"), (["Hello", "Done.", "<heartbeat>tidy</heartbeat>"], RESTART, "bao"))
    assert of(found, "turn.start", "context_message_ids") == [(["m_c0.0"],), ([],)]


def test_hosted_tools_are_actions_with_their_outcomes():
    blocks = [
        {"type": "server_tool_use", "id": "s1", "name": "web_search", "input": {"query": "jugs"}},
        {"type": "web_search_tool_result", "tool_use_id": "s1", "content": {"error_code": "unavailable"}},
    ]
    items = [
        {"type": "mcp_call", "id": "m1", "name": "refund", "arguments": "{}", "output": "paid"},
        {"type": "web_search_call", "id": "w1", "status": "searching"},
    ]
    found = records((["Search"], {"content": blocks}, None), (["Refund"], {"output": items}, None))
    assert of(found, "agent.action", "name") == [("web_search",), ("refund",), ("web_search",)]
    results = of(found, "agent.action_result", "action_id", "status", "output")
    assert results == [("a_s1", "error", None), ("a_m1", "ok", "paid")]
    assert of(found, "turn.end", "turn_id") == [("t_c0",)]


@pytest.mark.parametrize(
    ("result", "status"),
    [
        ({"content": "No such host", "is_error": True}, "error"),
        ({"content": "An error occurred while running the tool."}, "error"),
        ({"content": "Error: KeyError('web')\n Please fix your mistakes."}, "error"),
        ({"content": "No such host\n\nFix the errors and try again."}, "error"),
        ({"content": '{"error": "locked"}'}, "error"),
        ({"content": "Tool execution was not approved."}, "refused"),
        ({"content": "The tool call was denied."}, "refused"),
        ({"content": '{"error": "This tool call is rejected."}'}, "refused"),
        ({"content": '{"error": null, "paid": true}'}, "completed"),
        ({"content": "Error rate: 0.1%", "is_error": False}, "completed"),
    ],
)
def test_a_result_in_a_history_is_a_failure_only_if_it_says_so(result, status):
    returned = [{"type": "tool_result", "tool_use_id": "k1", **result}]
    found = records((["Restart it"], RESTART, "bao"), (["Restart it", RESTART["content"], returned], DONE, "bao"))
    assert of(found, "agent.action_result", "status", "output") == [(status, result["content"])]
