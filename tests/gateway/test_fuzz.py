"""Seeded damage to what the real command is sent, by a caller, a model and an exporter."""

import gzip
import json
import random
import socket
import sqlite3
from contextlib import closing, suppress

from hansard_tui.gateway import spool
from hansard_tui.gateway.otlp import JSON, PROTOBUF
from hansard_tui.wire.model import CHAT, MESSAGES, PATHS, RESPONSES
from tests.conftest import ROUNDS
from tests.fuzzing import NOISE, cap, change_values, damaged, with_noise
from tests.gateway.model import reply
from tests.gateway.support import Recording, everything_stored, sessions, user
from tests.gateway.test_otlp import SECRET, as_protobuf, turn
from tests.rerun.server import Answer, Server
from tests.sources.logs import batch, busy_traces, said
from tests.sources.otlp.test_events import log_batch, records

ASKED = f"amara: Refund 8472 with {SECRET}"


def request_in(api):
    """It holds a tool call and its result."""
    answer = json.loads(reply(api, "Looking.", [("look", {"order": 8472})]))
    fields = {"model": "m", "user": "amara", "metadata": {"user_id": "amara"}, "tools": [{"name": "look"}]}
    if api == RESPONSES:
        result = {"type": "function_call_output", "call_id": answer["output"][1]["call_id"], "output": "found"}
        return fields | {"instructions": "Help.", "background": True, "input": [user(ASKED), *answer["output"], result]}
    if api == MESSAGES:
        result = user([{"type": "tool_result", "tool_use_id": answer["content"][1]["id"], "content": "found"}])
        history = [user(ASKED), {"role": "assistant", "content": answer["content"]}, result]
        return fields | {"system": "Help.", "messages": history}
    message = answer["choices"][0]["message"]
    result = {"role": "tool", "tool_call_id": message["tool_calls"][0]["id"], "content": "found"}
    return fields | {"messages": [{"role": "system", "content": "Help."}, user(ASKED, name="amara"), message, result]}


def damaged_reply(api, chance):
    if chance.random() < 0.5:
        return damaged(json.loads(reply(api, "Done.", [("refund", {"order": 8472})])), chance)
    lines = reply(api, "Done.", [("refund", {"order": 8472})], stream=True).splitlines()
    events = change_values([json.loads(line[5:]) for line in lines if line.startswith(b"data: {")], chance)
    return with_noise("".join(f"data: {json.dumps(event)}\n\n" for event in events).encode(), chance)


def assert_sound(cli, root):
    assert SECRET.encode() not in everything_stored(root)
    for logged in sessions(root):
        assert cli("verify", logged.folder)[0] == cli("replay", logged.folder)[0] == 0, logged.folder


def test_any_call_passes_unchanged_and_is_recorded_once(tmp_path, cli):
    calls = 150 * ROUNDS
    with Server() as upstream, Recording(tmp_path, upstream.url) as gateway:
        cap(gateway.process)
        for seed in range(calls):
            chance = random.Random(seed)
            api = chance.choice([CHAT, RESPONSES, MESSAGES])
            body = json.dumps(change_values(request_in(api), chance)).encode()
            head, secret, tail = body.partition(f" {SECRET}".encode())
            body = with_noise(head, chance) + secret + tail
            answer = Answer(damaged_reply(api, chance), chance.choice([200, 200, 200, 429]))
            upstream.script.append(answer)
            named = chance.choice([{}, {"X-Hansard-Session": f"s{seed // 20}"}])
            response = gateway.send(f"/v1{PATHS[api]}", body, named)
            assert (response.status, response.read(), upstream.seen[-1].body) == (answer.status, answer.body, body), (
                seed
            )
    assert gateway.said.splitlines()[:-1] == []
    for kind in ("model.request", "model.response"):
        assert sum(len(logged.of(kind)) for logged in sessions(tmp_path)) == calls
    assert_sound(cli, tmp_path)


def test_damaged_http_is_answered_or_dropped_and_the_next_call_is_served(tmp_path, cli):
    body = gzip.compress(json.dumps(request_in(CHAT)).encode())
    head = b"POST /v1/chat/completions HTTP/1.1\r\nHost: localhost\r\nX-Hansard-Session: s1\r\nX-Hansard-User: bao\r\n"
    head += b"Authorization: Bearer dummy\r\nContent-Encoding: gzip\r\nConnection: close\r\n"
    with Server(reply(CHAT, "Done.")) as upstream, Recording(tmp_path, upstream.url) as gateway:
        cap(gateway.process)
        for seed in range(150 * ROUNDS):
            chance = random.Random(seed)
            at = chance.randrange(len(head))
            sent = with_noise(body, chance)
            with socket.create_connection(("127.0.0.1", gateway.port), timeout=20) as caller, suppress(ConnectionError):
                length = b"Content-Length: %d\r\n\r\n" % len(sent)
                caller.sendall(head[:at] + chance.choice([*NOISE, b" ", b"%", b"/../"]) + head[at:] + length + sent)
                assert caller.recv(12)[9:] != b"500", seed
        assert gateway.send("/v1/chat/completions", request_in(CHAT)).status == 200
    assert "not recorded in full" not in gateway.said
    assert_sound(cli, tmp_path)


def damaged_export(seed):
    """Its signal, content type and body."""
    chance = random.Random(seed)
    spans = turn("a", "amara", [said("user", ASKED)], start=10 * seed)
    kind = chance.choice(["protobuf", "logs", "spans", "spans", "other libraries"])
    if kind == "protobuf":
        data = bytearray(as_protobuf([span | {"traceId": f"{seed:032x}"} for span in spans]))
        data[chance.randrange(len(data))] = chance.randrange(256)
        return "traces", PROTOBUF, bytes(data)
    if kind == "logs":
        return "logs", JSON, damaged(log_batch(*records(trace=f"t{seed}")), chance)
    if kind == "other libraries":
        spans = [span for each in busy_traces() for span in each["resourceSpans"][0]["scopeSpans"][0]["spans"]]
    return "traces", JSON, damaged(batch(*[span | {"traceId": f"{seed:032x}"} for span in spans]), chance)


def test_any_export_is_refused_or_converted(tmp_path, cli):
    statuses = []
    with Recording(tmp_path) as gateway:
        cap(gateway.process)
        for seed in range(100 * ROUNDS):
            signal, content_type, body = damaged_export(seed)
            statuses.append(gateway.send(f"/v1/{signal}", body, {"Content-Type": content_type}).status)
    assert set(statuses) == {200, 400}
    assert "not recorded in full" not in gateway.said
    with closing(sqlite3.connect(tmp_path / spool.FILE_NAME)) as waiting:
        assert waiting.execute("SELECT trace FROM pieces").fetchall() == []
    assert len(sessions(tmp_path)) > 10 * ROUNDS
    assert_sound(cli, tmp_path)
