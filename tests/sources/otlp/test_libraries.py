"""Each library's own way to record people, calls and outcomes."""

import json
from datetime import UTC, datetime

import pytest

from hansard_tui.log.events import ACTION, MESSAGE, OUTPUT, REQUEST, RESPONSE, RESULT, TURN_START
from hansard_tui.log.revision import load_revision
from hansard_tui.sources import list_sources
from hansard_tui.wire import parse_reply
from tests.sources.logs import START, agent, answers, batch, calls, chat, said, span, tool

ASK, DONE = said("user", "Refund order 8472"), said("assistant", "Done.")
LLM, TOOL = {"openinference.span.kind": "LLM"}, {"openinference.span.kind": "TOOL"}


def spoken(session):
    return [(message.user_id, message.record()["text"]) for message in session.of(MESSAGE)]


def actions(session):
    return [(action.name, action.record()["args"]) for action in session.of(ACTION)]


def statuses(session):
    return [result.status for result in session.of(RESULT)]


def reply_of(session, index=0):
    return parse_reply(session.log.body(session.of(RESPONSE)[index]))


def revision_of(session):
    return load_revision(session.of(REQUEST)[0].rev, session.log.object)


def flat(prefix, **fields):
    return {f"{prefix}.{key.replace('__', '.')}": value for key, value in fields.items()}


ASKED = flat("llm.input_messages.0.message", role="user", content="Refund order 8472")


def vercel(name, start, history, **response):
    attributes = {"ai.operationId": "ai.streamText.doStream", "ai.prompt.messages": json.dumps(history)}
    attributes |= {"ai.prompt.tools": ['{"type":"function","name":"refund","inputSchema":{"type":"object"}}']}
    attributes |= {"ai.settings.temperature": 0.2, "ai.settings.maxRetries": 2, **flat("ai.response", **response)}
    return span(name, start, attributes, parent="run")


@pytest.mark.parametrize(
    ("output", "status"),
    [
        ({"type": "json", "value": {"paid": 480}}, "completed"),
        ({"type": "error-text", "value": "locked"}, "error"),
        ({"type": "execution-denied", "reason": "Too much"}, "refused"),
    ],
)
def test_vercels_ai_sdk(opened, output, status):
    call = {"toolCallId": "k", "toolName": "refund", "input": '{"order": 8472}'}
    history = [{"role": "system", "content": "Be careful."}]
    history += [{"role": "user", "content": [{"type": "text", "text": "Refund order 8472"}]}]
    later = [*history, {"role": "assistant", "content": [{"type": "tool-call", **call}]}]
    later += [{"role": "tool", "content": [{"type": "tool-result", "toolCallId": "k", "output": output}]}]
    session = opened(
        vercel("c1", 1, history, toolCalls=json.dumps([call]), reasoning="It is due."),
        vercel("c2", 2, later, text="Done."),
        span("run", 0, {"ai.operationId": "ai.streamText", "ai.telemetry.metadata.userId": "bao"}, took=5),
    )
    assert spoken(session) == [("bao", "Refund order 8472")]
    assert (actions(session), statuses(session)) == ([("refund", {"order": 8472})], [status])
    assert (reply_of(session).reasoning, session.texts(OUTPUT)) == ("It is due.", ["Done."])
    revision = revision_of(session)
    assert (revision.prompt, revision.settings) == ("Be careful.", {"temperature": 0.2})
    assert revision.tools == [{"type": "function", "function": {"name": "refund", "parameters": {"type": "object"}}}]


def test_a_result_comes_before_the_call_whose_start_was_rounded_down(opened):
    session = opened(
        chat("c1", 1, [ASK], calls("k"), parent="a"),
        tool("r1", 2, "k", parent="a", took=0.0004),
        chat("c2", 2, [ASK, calls("k"), answers("k")], DONE, parent="a"),
    )
    assert session.session.position(session.of(RESULT)[0]) < session.session.position(session.of(REQUEST)[1])


def test_googles_adk(opened):
    config = {"system_instruction": "Be careful.", "temperature": 0.2, "http_options": {"headers": {"id": "1"}}}
    config["tools"] = [{"function_declarations": [{"name": "refund"}, {"name": "look"}]}]
    request = {"model": "small", "config": config, "contents": [{"role": "user", "parts": [{"text": "Refund it"}]}]}
    parts = [{"text": "It is due.", "thought": True}, {"function_call": {"name": "refund", "args": {"order": 1}}}]
    outer = flat("gcp.vertex.agent", llm_request=json.dumps(request), session_id="talk")
    outer |= {"gcp.vertex.agent.llm_response": json.dumps({"content": {"role": "model", "parts": parts}})}
    run = flat("gcp.vertex.agent", llm_request="{}", tool_call_args='{"order": 1}', tool_response='{"result": "paid"}')
    session = opened(
        tool("r1", 2, "adk-1", more=run, parent="inner"),
        tool("sum", 2.6, "e1", "(merged tools)", parent="inner"),
        chat("inner", 1.1, parent="outer", took=3),
        span("outer", 1, outer | {"gen_ai.request.model": "small"}, took=4),
    )
    assert (session.counts(), session.session.problems()) == ((1, 1, 0, 1), [])
    assert session.blamed(session.of(ACTION)[0].id) == ("turn_context", ["Refund it"])
    assert session.of(ACTION)[0].ts < session.of(RESULT)[0].ts
    assert (reply_of(session).reasoning, session.texts(OUTPUT)) == ("It is due.", [])
    revision = revision_of(session)
    assert (revision.prompt, revision.settings, len(revision.tools)) == ("Be careful.", {"temperature": 0.2}, 2)


def litellm(name, start, messages, reply, raw):
    """Its own attributes lack names and tool calls. The span inside has them, as Python prints them."""
    history = [{key: value for key, value in message.items() if key != "name"} for message in messages]
    output = {"role": "assistant", "parts": [], "finish_reason": "tool_calls" if "tool_calls" in reply else "stop"}
    yield chat(name, start, history, output, {"llm.user": "bao"}, trace=name)
    if raw:
        printed = flat("llm.openai", messages=repr(messages), choices=repr([{"message": reply}]))
        yield span("raw", start, printed, parent=name, trace=name)


@pytest.mark.parametrize(("raw", "first_speaker"), [(True, "amara"), (False, "user")])
def test_litellm(opened, raw, first_speaker):
    tricky = "It's \"late\"}, {'role': 'user', 'name': 'chidi'"
    history = [{"role": "user", "name": "amara", "content": tricky}, {"role": "user", "content": "Refund it"}]
    call = {"role": "assistant", "tool_calls": [{"id": "k", "function": {"name": "refund", "arguments": "{}"}}]}
    later = [*history, call, {"role": "tool", "tool_call_id": "k", "content": "paid"}]
    session = opened(*litellm("c1", 1, history, call, raw), *litellm("c2", 2, later, {"content": "Done."}, raw))
    assert spoken(session) == [(first_speaker, tricky), ("bao", "Refund it")]
    assert (session.counts(), len(session.of(TURN_START))) == ((2, 1, 0, 2), 1)


def test_a_call_that_was_recorded_without_its_id_counts_once(opened):
    old = flat("gen_ai.completion.0", function_call__name="refund", function_call__arguments="{}")
    session = opened(chat("c1", 1, [ASK], more=old), chat("c2", 2, [ASK, calls("k"), answers("k")], DONE))
    assert (actions(session), statuses(session)) == ([("refund", {})], ["completed"])


def test_a_call_that_is_given_twice_in_one_reply_counts_once(opened):
    call = {"tool_call__id": "k", "tool_call__function__name": "refund", "tool_call__function__arguments": '{"n": 1}'}
    reply = flat("llm.output_messages.0.message.tool_calls.0", **call)
    reply |= flat("llm.output_messages.0.message.contents.0", message_content__type="tool_use", **call)
    assert actions(opened(span("c1", 1, LLM | ASKED | reply))) == [("refund", {"n": 1})]


def test_a_handoffs_span_is_no_second_action(opened):
    handoff = span("h", 2, TOOL | {"input.value": "triage", "output.value": "refunds"}) | {"name": "handoff to refunds"}
    assert actions(opened(chat("c1", 1, [ASK], calls("k", "transfer")), handoff)) == [("transfer", {})]


def test_what_differs_with_each_call_makes_no_revision(opened):
    def call(number, temperature):
        given = {"id": f"resp_{number}", "created_at": number, "user": f"u{number}", "temperature": temperature}
        return span(f"c{number}", number, LLM | ASKED | {"llm.invocation_parameters": json.dumps(given)})

    first, second, third = (request.rev for request in opened(call(1, 0), call(2, 0), call(3, 1)).of(REQUEST))
    assert first == second != third


@pytest.mark.parametrize(
    "named",
    [
        {"user.name": "bao"},
        {"langfuse.user.id": "bao"},
        {"langsmith.metadata.user_id": "bao"},
        {"traceloop.association.properties.user_id": "bao"},
        {"metadata": '{"user_id": "bao"}'},
        {"shop.user_id": "bao"},
        {"gen_ai.user": "bao"},
        {"llm.user": "None", "metadata.user_api_key_end_user_id": "bao"},
        {"llm.invocation_parameters": '{"metadata": {"user_id": "bao"}}'},
        {"llm.user": "9f86d081", "user.id": "bao"},
    ],
)
def test_each_place_that_names_the_user(opened, named):
    assert spoken(opened(chat("c1", 1, [ASK], DONE, named))) == [("bao", "Refund order 8472")]
    assert spoken(opened(chat("c1", 1, [ASK], DONE, parent="a"), span("a", 0, named)))[0][0] == "bao"


def test_the_user_that_a_tool_acts_on_did_not_ask_for_it(opened):
    run = tool("r1", 1, "k", more={"crm.user_id": "chidi"}, parent="a")
    assert spoken(opened(run, agent("a", 0, {"input.value": "Close it"}))) == [("user", "Close it")]


@pytest.mark.parametrize(
    "named",
    [{"ai.telemetry.metadata.sessionId": "a"}, {"metadata": '{"thread_id": "a"}'}, {"langfuse.session.id": "a"}],
)
def test_each_place_that_names_the_conversation(opened, path, named):
    opened(chat("c1", 1, more=named), chat("c2", 2, more={"session.id": "b"}, trace="t2"))
    assert [listing.name for listing in list_sources(path)] == ["a", "b"]


@pytest.mark.parametrize(
    "given",
    [
        {"input.value": "Refund it"},
        {"input.value": '{"task": "Refund it", "stream": false}'},
        {"input.value": '{"new_message": {"role": "user", "parts": [{"text": "Refund it"}]}}'},
        {"input.value": '{"messages": [["user", "Refund it"]]}'},
        {"input.value": '{"messages": [{"type": "human", "data": {"type": "human", "content": "Refund it"}}]}'},
        {"traceloop.entity.input": '{"args": ["Refund it"], "kwargs": {}}'},
        {"traceloop.entity.input": '{"inputs": {"question": "Refund it"}}'},
        {"ai.prompt": '{"system": "Be careful.", "prompt": "Refund it"}'},
        {"pydantic_ai.all_messages": json.dumps([said("user", "Refund it"), calls("k"), answers("k"), DONE])},
    ],
)
@pytest.mark.parametrize("kind", ["AGENT", "CHAIN"])
def test_words_that_only_an_ancestor_holds(opened, given, kind):
    session = opened(
        chat("c1", 1, parent="step"),
        tool("r1", 2, "k", parent="step"),
        span("step", 1, {"input.value": "The library's own"}, parent="a"),
        span("a", 0, given | {"openinference.span.kind": kind}),
    )
    assert session.blamed("a_k") == ("turn_context", ["Refund it"])
    assert session.texts() == ["Refund it"]


def test_a_tool_that_the_models_code_calls_follows_from_the_task(opened):
    code = said("assistant", "<code>refund(order=1)</code>")
    run = TOOL | {"tool.name": "refund", "input.value": '{"args": [], "kwargs": {"order": 1}}', "output.value": "paid"}
    later = [ASK, code, said("tool-call", "Calling tools"), said("tool-response", "Observation: paid")]
    session = opened(chat("c1", 1, [ASK], code), span("r1", 2, run), chat("c2", 3, later, DONE))
    assert actions(session) == [("refund", {"order": 1})]
    assert session.blamed("a_r1") == session.blamed("o_c2") == ("turn_context", ["Refund order 8472"])


@pytest.mark.parametrize(
    ("recorded", "status"),
    [
        ({"gen_ai.tool.call.result": "paid"}, ["ok"]),
        ({"gen_ai.tool.call.result": '{"rows": [{"isError": true}]}'}, ["ok"]),
        ({}, ["completed"]),
        ({"input.value": "__REDACTED__", "output.value": "__REDACTED__"}, ["completed"]),
        ({"input.value": "{}"}, []),
        ({"pydantic_ai.tool.deferral.name": "ApprovalRequired"}, []),
        ({"gcp.vertex.agent.tool_response": '{"error": "This tool call requires confirmation, please"}'}, []),
        ({"gcp.vertex.agent.tool_response": '{"error": "This tool call is rejected."}'}, ["refused"]),
        ({"output.value": '{"id": "k", "response": {"error": "This tool call is rejected."}}'}, ["refused"]),
        ({"output.value": "Tool execution was not approved."}, ["refused"]),
        ({"output.value": '{"type": "tool", "data": {"type": "tool", "content": "no", "status": "error"}}'}, ["error"]),
        ({"output.value": '{"content": [], "isError": true}'}, ["error"]),
        ({"gen_ai.tool.call.result": "no", "gen_ai.tool.status": "error"}, ["error"]),
    ],
)
def test_a_run_is_a_success_only_if_it_returned_something(opened, recorded, status):
    run = tool("r1", 2, "k", more=recorded, status={"code": 1})
    assert statuses(opened(chat("c1", 1, [ASK], calls("k")), run)) == status


def test_a_run_that_waited_for_approval_is_one_action(opened):
    waiting = [chat("c1", 1, [ASK], calls("k")), span("r1", 2, TOOL | {"tool.name": "refund", "input.value": "{}"})]
    approved = span("r2", 9, TOOL | {"tool.name": "refund", "input.value": "{}", "output.value": "paid"}, trace="t2")
    refused = chat("c2", 9, [ASK, calls("k"), answers("k", "Tool execution was not approved.")], DONE, trace="t2")
    for decision, status in ((approved, "ok"), (refused, "refused")):
        session = opened(*waiting, decision)
        assert (len(session.of(ACTION)), statuses(session)) == (1, [status])


def test_neither_the_report_nor_the_transcript_claims_an_unconfirmed_success(opened, path, cli):
    def shown(recorded, report):
        opened(chat("c1", 1, [ASK], calls("k")), tool("r1", 2, "k", more=recorded))
        cli("report", path, "a_k", "-o", report)
        return report.read_text(), cli("replay", path)[1]

    report, transcript = shown({}, path.with_name("unconfirmed.md"))
    assert ("does not say whether it succeeded" in report, "✓" in report + transcript) == (True, False)
    report, transcript = shown({"gen_ai.tool.call.result": "paid"}, path.with_name("paid.md"))
    assert ("The tool reported success" in report, "✓" in transcript) == (True, True)


@pytest.mark.parametrize(
    ("parts", "expected", "status"),
    [
        (
            [
                {
                    "type": "server_tool_call",
                    "id": "s",
                    "name": "search",
                    "server_tool_call": {"type": "x", "q": "jug"},
                },
                {"type": "server_tool_call_response", "id": "s", "server_tool_call_response": {"error": "down"}},
            ],
            ("search", {"q": "jug"}),
            "error",
        ),
        (
            [
                {"type": "tool_call", "id": "s", "name": "search", "arguments": {"q": "jug"}, "builtin": True},
                {"type": "tool_call_response", "id": "s", "result": "found", "builtin": True},
            ],
            ("search", {"q": "jug"}),
            "ok",
        ),
        (
            [{"executable_code": {"code": "1/0"}}, {"code_execution_result": {"outcome": "OUTCOME_FAILED"}}],
            ("code_execution", {"code": "1/0"}),
            "error",
        ),
    ],
)
def test_hosted_tools_are_actions(opened, parts, expected, status):
    thought = {"type": "reasoning", "content": "I should look."}
    session = opened(chat("c1", 1, [ASK], {"role": "assistant", "parts": [thought, *parts, *DONE["parts"]]}))
    assert (actions(session), statuses(session), session.texts(OUTPUT)) == ([expected], [status], ["Done."])
    reply = reply_of(session)
    assert (reply.reasoning, [result.failed for result in reply.hosted.values()]) == (
        "I should look.",
        [status != "ok"],
    )


def test_a_hosted_tool_that_only_the_providers_own_reply_shows(opened):
    item = {"type": "mcp_call", "id": "m", "name": "refund", "arguments": '{"order": 1}', "output": "paid"}
    session = opened(
        span("c1", 1, LLM | ASKED | {"output.value": json.dumps({"object": "response", "output": [item]})})
    )
    assert (actions(session), statuses(session)) == ([("refund", {"order": 1})], ["ok"])


def test_a_whole_request_keeps_its_api(opened):
    body = {"model": "small", "system": "Be careful.", "messages": [{"role": "user", "content": "Hello"}]}
    session = opened(span("c1", 1, LLM | {"input.value": json.dumps(body)}))
    assert json.loads(session.log.body(session.of(REQUEST)[0])) == body
    assert (session.request(0).api, revision_of(session).prompt) == ("anthropic.messages", "Be careful.")


def test_two_libraries_that_record_the_same_calls_and_runs(opened):
    later = [ASK, calls("k"), answers("k")]
    result = {"gen_ai.tool.call.result": "paid"}
    bare = [chat("b1", 1.1, took=0.3), tool("b2", 2.1, took=0.3, more=result), chat("b3", 3.1, took=0.3)]
    full = [chat("c1", 1, [ASK], calls("k")), tool("r1", 2, "k"), chat("c2", 3, later, DONE)]
    for order in (1, -1):
        session = opened(*[batch(*bare, library="sdk"), batch(*full, library="framework")][::order])
        assert (session.counts(), len(session.of(TURN_START)), statuses(session)) == ((1, 1, 0, 2), 1, ["ok"])


def test_two_libraries_that_write_traces_of_their_own(opened, path):
    framework = [chat("c1", 1, [ASK], calls("k"), parent="a"), agent("a", 0, {"user.id": "bao", "session.id": "talk"})]
    sdk = chat("b1", 1.1, [ASK], calls("k"), trace="t2", took=0.3)
    session = opened(batch(sdk, library="sdk"), batch(*framework, library="framework"))
    assert (session.counts(), spoken(session)[0][0], list_sources(path)) == ((1, 1, 0, 1), "bao", [])


def test_calls_that_only_overlap_are_not_taken_for_one(opened):
    same_id = {"gen_ai.response.id": "msg_1"}
    session = opened(
        batch(chat("c1", 1, [ASK], DONE, same_id), chat("c2", 1, [ASK], DONE, same_id, trace="t2"), library="one"),
        batch(chat("c3", 1, [said("user", "Hello")], DONE, same_id), chat("c4", 1, trace="t4"), library="other"),
    )
    assert session.counts()[3] == 4


@pytest.mark.parametrize(
    ("attributes", "what"),
    [
        ({"gen_ai.input.messages": '[{"role": "user", "parts": [{"conte'}, "gen_ai.input.messages"),
        ({"acme.prompt": "Refund order 8472"}, "acme.prompt"),
        ({"gen_ai.input.messages": json.dumps([ASK]), "acme.completion": '{"do": "refund"}'}, "acme.completion"),
        ({"gen_ai.output.messages": '[{"role": "assistant", "parts": [{"type": "wire_money"}]}]'}, "wire_money"),
    ],
)
def test_content_that_was_not_understood_is_reported(opened, attributes, what):
    (problem,) = opened(chat("c1", 1, more=attributes), chat("c2", 2, more=attributes)).log.problems()
    assert problem.line == 1
    assert problem.text.endswith(f"{what}, here and in 1 more place")


def test_a_file_of_an_unknown_library_is_listed_and_says_so(opened, path):
    session = opened(span("s", 1, {"acme.messages": '[{"role": "user", "content": "Refund it"}]'}))
    assert "acme.messages" in session.log.problems()[0].text
    assert [listing.path for listing in list_sources(path.parent)] == [path]


def test_content_that_was_left_out_on_purpose_is_no_problem(opened):
    hidden = {"input.value": "__REDACTED__", "gcp.vertex.agent.llm_request": "{}", "llm.token_count.prompt": 5}
    assert opened(chat("c1", 1, more=hidden)).log.problems() == []


@pytest.mark.parametrize(
    "times", [["startTimeUnixNano"], ["endTimeUnixNano"], ["startTimeUnixNano", "endTimeUnixNano"]]
)
def test_one_time_in_2066_disturbs_nothing_else(opened, times):
    second = [ASK, DONE, said("user", "And 9001")]
    third = [*second, DONE, said("user", "Thanks")]
    late = chat("c2", 2, second, DONE, trace="t2") | dict.fromkeys(times, str(3_030_000_000 * 10**9))
    session = opened(chat("c1", 1, [ASK], DONE), late, chat("c3", 3, third, DONE, trace="t3"))
    assert session.texts() == ["Refund order 8472", "And 9001", "Thanks"]
    assert session.session.events[-1].at.year == 2026
    assert [(problem.line, "over a day ahead" in problem.text) for problem in session.log.problems()] == [(2, True)]


def test_a_file_from_a_clock_that_runs_ahead_keeps_its_times(opened):
    ahead = (datetime.now(UTC) - START).total_seconds() + 10 * 86_400
    session = opened(tool("r1", ahead + 1, "k"), chat("c1", ahead, [ASK], calls("k")))
    assert (session.blamed("a_k")[1], session.log.problems()) == (["Refund order 8472"], [])


def test_langchains_message_around_an_output_is_taken_off(opened):
    message = {"type": "tool", "data": {"type": "tool", "content": "paid", "status": "success"}}
    session = opened(tool("r1", 1, "k", more={"output.value": json.dumps(message)}))
    assert session.of(RESULT)[0].record()["output"] == "paid"
