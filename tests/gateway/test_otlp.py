"""Spans that are sent to the gateway."""

import gzip
import json
import subprocess
import sys
import time
from base64 import b64encode

import pytest
from google.protobuf.json_format import ParseDict
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from hansard_tui.gateway.otlp import JSON, PROTOBUF
from tests.gateway.model import REFUNDED, ShopModel
from tests.gateway.support import RECORD, Recording, environment, everything_stored, sessions, user
from tests.rerun.server import Answer, Server
from tests.sources.logs import START, agent, answers, batch, calls, chat, said, tool
from tests.sources.otlp.test_events import SPANS, log_batch, records

ASK, DONE = said("user", "Refund order 8472"), said("assistant", "It failed.")
FAILED = {"code": 2, "message": "locked"}
SECRET = "sk-ant-api03-" + "Zq8x" * 12


def turn(trace, person, history, more=None, start=0):
    """One trace, with a tool that fails. Children come before their parent, as an exporter sends them."""
    root = f"{trace}0" * 8
    place = {"trace": trace * 32, "parent": root}
    asked = calls(f"call_{trace}", order=8472)
    return [
        chat(f"{trace}1" * 8, start + 1, history, asked, **place),
        tool(f"{trace}2" * 8, start + 2, f"call_{trace}", status=FAILED, **place),
        chat(f"{trace}3" * 8, start + 3, [*history, asked, answers(f"call_{trace}")], DONE, **place),
        agent(root, start, {"user.id": person} | (more or {}), took=4, trace=trace * 32),
    ]


def export(gateway, *spans):
    response = gateway.send("/v1/traces", batch(*spans), {"Content-Type": JSON})
    assert (response.status, response.read()) == (200, b"{}")


def as_protobuf(spans):
    ids = ("traceId", "spanId", "parentSpanId")
    spans = [span | {key: b64encode(bytes.fromhex(span[key])).decode() for key in ids} for span in spans]
    return ParseDict(batch(*spans), ExportTraceServiceRequest()).SerializeToString()


@pytest.mark.parametrize("content_type", [JSON, PROTOBUF])
def test_spans_that_were_acknowledged_survive_a_kill_and_become_a_session(tmp_path, cli, content_type):
    spans = turn("a", "amara", [said("user", f"Refund 8472 with {SECRET}")], {"db.password": "hunter2-Xy81"})
    body = json.dumps(batch(*spans)).encode() if content_type == JSON else as_protobuf(spans)
    with Recording(tmp_path) as gateway:
        response = gateway.send(
            "/v1/traces", gzip.compress(body), {"Content-Type": content_type, "Content-Encoding": "gzip"}
        )
        assert (response.status, response.headers["Content-Type"]) == (200, content_type)
        gateway.kill()
    spooled = everything_stored(tmp_path)
    assert b"Refund 8472" in spooled and SECRET.encode() not in spooled and b"hunter2" not in spooled
    Recording(tmp_path).stop()
    [logged] = sessions(tmp_path)
    assert [person for [(person, _)] in logged.could_see()] == ["amara"]
    assert logged.of("action_result", "status", "error", "duration_ms") == [("error", "locked", 500)]
    assert logged.of("model.request", "fidelity", "trace_id") == [("reconstructed", "a" * 32)] * 2
    assert logged.of("model.response", "latency_ms") == [500, 500]
    assert logged.of("action", "ts")[0].startswith(START.strftime("%Y-%m-%dT%H:%M:01.5"))
    assert cli("verify", logged.folder)[0] == 0
    assert cli("tier", tmp_path, "--warm-after", "0s", "--yes")[0] == 0 and sessions(tmp_path) == []
    assert "Refund 8472" in cli("replay", logged.folder)[1]
    assert cli("prune", tmp_path, "--older-than", "0s", "--floor", "0s", "--yes")[0] == 0
    assert b"Refund 8472" not in everything_stored(tmp_path)


@pytest.mark.parametrize("named", [{}, {"session.id": "ops"}])
def test_traces_of_one_conversation_share_a_session_and_a_span_counts_once(tmp_path, named):
    first, second = turn("a", "amara", [ASK], named), turn("b", "bao", [ASK, DONE, said("user", "Try again")], named, 9)
    with Recording(tmp_path) as gateway:
        for span in first:
            export(gateway, span)
        export(gateway, *turn("c", "chidi", [said("user", "Something else")], start=20))
    with Recording(tmp_path) as gateway:
        export(gateway, *first, *second)
    shared, other = sorted(sessions(tmp_path), key=lambda each: -len(each.records))
    assert shared.could_see() == [[("amara", "Refund order 8472")], [("bao", "Try again")]]
    assert [len(shared.of(kind)) for kind in ("message", "model.request", "action_result")] == [2, 4, 2]
    assert (shared.folder.name == "ops", other.of("message", "user_id")) == (bool(named), ["chidi"])


def test_a_trace_shows_while_the_gateway_runs_and_needs_no_content(tmp_path):
    usage = {"gen_ai.usage.input_tokens": 7, "gen_ai.usage.output_tokens": 3}
    with Recording(tmp_path, prelude="from hansard_tui.gateway import spool; spool.SETTLE_S = 0") as gateway:
        export(gateway, chat("c1", 1, more=usage, parent="root"), tool("k1", 2, parent="root"), agent("root", 0))
        deadline = time.monotonic() + 20
        while not any(each.of("action_result") for each in sessions(tmp_path)):
            assert time.monotonic() < deadline
            time.sleep(0.05)
    [logged] = sessions(tmp_path)
    assert logged.of("model.request", "model", "body") == [("small", None)]
    assert logged.of("model.response", "status", "usage") == [("ok", {"input_tokens": 7, "output_tokens": 3})]
    assert (logged.of("turn.start", "context_message_ids"), logged.of("action", "name")) == ([None], ["refund"])


@pytest.mark.parametrize("has_content", [True, False])
def test_a_call_that_comes_both_ways_counts_once_and_the_span_adds_what_it_knows(tmp_path, has_content):
    def spanned(name, history, told):
        began = time.time()
        message = json.load(gateway.send("/chat/completions", {"messages": history}))["choices"][0]["message"]
        content = (told, calls("another id", order=8472) if len(history) == 1 else said("assistant", REFUNDED))
        times = {"start": began - START.timestamp(), "took": time.time() - began}
        history, reply = content if has_content else (None, None)
        spans.append(chat(name, history=history, reply=reply, parent="root", **times))
        return message

    spans, asked = [], "Refund 8472"
    with ShopModel() as model, Recording(tmp_path, model.url) as gateway:
        began = time.time() - START.timestamp()
        message = spanned("c1", [user(asked)], [said("user", asked)])
        call_id = message["tool_calls"][0]["id"]
        spans.append(tool("k1", time.time() - START.timestamp(), call_id, took=0, status=FAILED, parent="root"))
        result = {"role": "tool", "tool_call_id": call_id, "content": "locked"}
        spanned("c2", [user(asked), message, result], [said("user", asked), calls(call_id), answers(call_id)])
        export(gateway, *spans, agent("root", began, {"user.id": "amara"}))
    [logged] = sessions(tmp_path)
    assert logged.of("model.request", "fidelity") == ["exact", "exact"]
    assert [len(logged.of(kind)) for kind in ("message", "action", "action_result", "output")] == [1] * 4
    corrections = logged.of("correction", "target_id", "field", "value")
    assert corrections[-1] == (*logged.of("action_result", "id"), "status", "error")
    if has_content:  # or else either call could be the span's
        assert corrections[:-1] == [(*logged.of("message", "id"), "user_id", "amara")]


def test_log_records_give_their_spans_the_content(tmp_path):
    with Recording(tmp_path) as gateway:
        export(gateway, *SPANS)
        assert gateway.send("/v1/logs", log_batch(*records()), {"Content-Type": JSON}).status == 200
    [logged] = sessions(tmp_path)
    assert (len(logged.of("message")), logged.of("action", "name"), len(logged.of("output"))) == (1, ["refund"], 1)


def test_what_cannot_be_read_is_refused_and_other_telemetry_makes_no_session(tmp_path):
    bomb = gzip.compress(b" " * (65 << 20), 1)
    tries = [
        ("traces", b"{", {"Content-Type": JSON}, 400),
        ("traces", b'{"spans": []}', {"Content-Type": JSON}, 400),
        ("traces", b"\xff\xff", {"Content-Type": PROTOBUF}, 400),
        ("traces", b"x", {"Content-Type": JSON, "Content-Encoding": "gzip"}, 400),
        ("traces", bomb, {"Content-Type": JSON, "Content-Encoding": "gzip"}, 413),
        ("traces", b"{}", {"Content-Type": "text/plain"}, 415),
        ("traces", b"", {"Content-Type": PROTOBUF}, 200),
        ("traces", batch({"traceId": 5, "attributes": [1]}, {"name": "GET /"}), {"Content-Type": JSON}, 200),
        ("logs", {"resourceLogs": [{"scopeLogs": [{"logRecords": [{"body": {}}]}]}]}, {"Content-Type": JSON}, 200),
        ("metrics", b"", {"Content-Type": PROTOBUF}, 200),
    ]
    with Recording(tmp_path) as gateway:
        statuses = [gateway.send(f"/v1/{signal}", body, headers).status for signal, body, headers, _ in tries]
    assert statuses == [status for *_, status in tries]
    assert (sessions(tmp_path), gateway.said) == ([], "")


def test_a_commands_spans_still_reach_its_own_collector(tmp_path):
    body = json.dumps(batch(*turn("a", "amara", [ASK]))).encode()
    program = f"""
import os, urllib.request as web
url = os.environ["OTEL_EXPORTER_OTLP_ENDPOINT"] + "/v1/traces"
print(web.urlopen(web.Request(url, {body!r}, {{"Content-Type": "application/json"}})).status)
"""
    with Server(Answer(status=202)) as collector:
        variables = environment(OTEL_EXPORTER_OTLP_ENDPOINT=collector.url.replace("/v1", "/otlp"))
        command = [*RECORD, "--root", tmp_path, "--upstream", collector.url, "--", sys.executable, "-c", program]
        assert subprocess.run(command, env=variables, capture_output=True, text=True).stdout == "202\n"
    assert [(seen.path, seen.body) for seen in collector.seen] == [("/otlp/v1/traces", body)]
    assert sessions(tmp_path)[0].of("message", "user_id") == ["amara"]
