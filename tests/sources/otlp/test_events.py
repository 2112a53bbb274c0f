"""Content in log records, and in the events of a span."""

import json

import pytest

from hansard_tui.log.events import ACTION, MESSAGE, REQUEST, RESULT
from hansard_tui.log.revision import load_revision
from hansard_tui.sources import list_sources
from tests.sources.logs import Opened, batch, calls, chat, log_batch, log_record, pairs, said, span, tool, write

CALL = {"id": "k", "type": "function", "function": {"name": "refund", "arguments": '{"order": 1}'}}
ASKED = [("gen_ai.system.message", {"content": "Be careful."}), ("gen_ai.user.message", {"content": "Refund it"})]
FIRST = [*ASKED, ("gen_ai.choice", {"index": 0, "message": {"tool_calls": [CALL]}})]
SECOND = [
    *ASKED,
    ("gen_ai.assistant.message", {"tool_calls": [CALL]}),
    ("gen_ai.tool.message", {"id": "k", "content": "paid"}),
    ("gen_ai.choice", {"index": 0, "message": {"content": "Done."}}),
]
SPANS = [chat("c1", 1, more={"gen_ai.request.temperature": 0.2}), chat("c2", 2)]


def records(first="c1", second="c2", trace="t1"):
    for start, events, span_id in ((1, FIRST, first), (2, SECOND, second)):
        for number, (name, body) in enumerate(events):
            yield log_record(name, start + number / 100, body, span_id, trace)


def assert_refund(session):
    assert (session.counts(), session.session.problems()) == ((1, 1, 0, 2), [])
    assert session.blamed("a_k") == ("turn_context", ["Refund it"])
    assert session.of(ACTION)[0].record()["args"] == {"order": 1}
    assert session.history(1) == ["Refund it", "k", "paid"]


@pytest.mark.parametrize("order", [1, -1])
def test_log_records_give_their_spans_the_content(opened, order):
    session = opened(*[log_batch(*records()), batch(*SPANS)][::order])
    assert_refund(session)
    revision = load_revision(session.of(REQUEST)[0].rev, session.log.object)
    assert (revision.prompt, revision.settings) == ("Be careful.", {"temperature": 0.2})


@pytest.mark.parametrize("ids", [("c1", "c2", "t1"), ("app", "app", "t1"), ("", "", "")])
def test_log_records_without_a_model_span_are_calls(opened, ids):
    assert_refund(opened(*map(log_batch, records(*ids)), span("app", 0)))


def test_a_batch_that_was_sent_again_counts_once(opened):
    assert_refund(opened(*[log_batch(*records("", "", ""))] * 2))


def test_logs_and_traces_in_two_files_of_a_folder(tmp_path):
    write(tmp_path / "logs.jsonl", [log_batch(*records())])
    write(tmp_path / "traces.jsonl", [batch(*SPANS)])
    (listing,) = list_sources(tmp_path)
    assert_refund(Opened(listing.path))


def test_a_log_record_with_the_whole_call(opened):
    content = {"gen_ai.input.messages": [said("user", "Refund it")], "gen_ai.output.messages": [calls("k")]}
    record = log_record("", 1, "", attributes={"event.name": "gen_ai.client.inference.operation.details", **content})
    assert opened(log_batch(record), SPANS[0]).blamed("a_k") == ("turn_context", ["Refund it"])


def test_googles_records_name_the_user_and_hold_every_role(opened):
    history = [("user", "Hello"), ("model", "Yes?"), ("user", "Refund it")]
    bodies = [{"content": {"role": role, "parts": [{"text": text}]}} for role, text in history]
    logged = [log_record("gen_ai.user.message", 1, body, attributes={"user.id": "bao"}) for body in bodies]
    session = opened(log_batch(*logged), SPANS[0])
    assert (session.texts(), session.of(MESSAGE)[1].user_id) == (["Hello", "Refund it"], "bao")


@pytest.mark.parametrize("body", [{}, {"content": "<elided>"}])
def test_records_with_content_turned_off_are_no_messages(opened, body):
    session = opened(log_batch(log_record("gen_ai.user.message", 1, body)), SPANS[0])
    assert (session.counts(), session.log.problems()) == ((0, 0, 0, 1), [])


def test_other_log_records_are_counted_and_content_in_them_is_reported(opened):
    session = opened(log_batch(log_record("", 1, "started"), log_record("acme.ask", 1, {"prompt": "Hi"})), SPANS[0])
    assert session.log.skipped == {"log record that is no model's message": 2}
    assert ["acme.ask" in problem.text for problem in session.log.problems()] == [True]


def test_events_of_a_span_as_strands_writes_them(opened):
    def event(name, key, value):
        return {"name": f"gen_ai.{name}", "attributes": pairs({key: json.dumps(value)})}

    asked = event("user.message", "content", [{"text": "Refund it"}])
    use = [{"toolUse": {"toolUseId": "k", "name": "refund", "input": {"order": 1}}}]
    result = [{"toolResult": {"toolUseId": "k", "status": "success", "content": [{"text": "paid"}]}}]
    later = [asked, event("assistant.message", "content", use), event("tool.message", "content", result)]
    session = opened(
        chat("c1", 1, events=[asked, event("choice", "message", use)]),
        tool("r1", 2, "k", events=[event("tool.message", "content", {"order": 1}), event("choice", "message", "paid")]),
        chat("c2", 3, events=[*later, event("choice", "message", [{"text": "Done."}])]),
    )
    assert_refund(session)
    assert (session.of(RESULT)[0].status, session.of(RESULT)[0].record()["output"]) == ("ok", "paid")


@pytest.mark.parametrize("spelling", ["one attribute", "JSON in each event"])
def test_other_places_for_events(opened, spelling):
    def call(name, start, events):
        if spelling == "one attribute":
            return chat(name, start, more={"events": json.dumps([{"event.name": n, **body} for n, body in events])})
        listed = [{"name": n, "attributes": pairs({"gen_ai.event.content": json.dumps(body)})} for n, body in events]
        return chat(name, start, events=listed)

    assert_refund(opened(call("c1", 1, FIRST), call("c2", 2, SECOND)))
