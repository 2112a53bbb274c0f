"""Each of the gateway's limits, lowered, from just inside and just past it."""

import gzip
import json
import socket
import time

import pytest

from hansard_tui.gateway import spool
from hansard_tui.gateway.otlp import JSON, Piece
from hansard_tui.wire.model import CHAT
from tests.gateway.model import reply
from tests.gateway.support import Recording, sessions, user
from tests.rerun.server import Server
from tests.sources.logs import batch, chat, said

PATH = "/v1/chat/completions"
ASKED = json.dumps({"model": "m", "messages": [user("Hello")]}).encode()
HELLO = reply(CHAT, "Hello to you.")
MB = 2**20


def lowered(module, **limits):
    """`admission` is set before the modules that copy its limits are loaded."""
    return f"from hansard_tui.gateway import {module}; vars({module}).update({limits})"


def refusal(response):
    return response.status, json.load(response)["error"]["message"].removeprefix("hansard-tui record: ")


def stored(root, kind):
    return [body for logged in sessions(root) for body in logged.bodies(kind)]


@pytest.fixture
def upstream():
    with Server(HELLO) as server:
        yield server


@pytest.mark.parametrize("send_as", [bytes, lambda body: iter([body])], ids=["with its length", "in chunks"])
def test_a_requests_size(tmp_path, upstream, send_as):
    with Recording(tmp_path, upstream.url, lowered("admission", MAX_BODY_BYTES=MB)) as gateway:
        assert refusal(gateway.send(PATH, send_as(ASKED.ljust(MB + 1)))) == (413, "a body may be at most 1 MB")
        assert gateway.send(PATH, send_as(ASKED.ljust(MB))).read() == HELLO
    assert [seen.body for seen in upstream.seen] == stored(tmp_path, "model.request") == [ASKED.ljust(MB)]


def test_a_request_that_unpacks_to_too_much_passes_and_is_recorded_without_its_body(tmp_path, upstream):
    with Recording(tmp_path, upstream.url, lowered("admission", MAX_BODY_BYTES=MB)) as gateway:
        for size in (MB, MB + 1):
            headers = {"Content-Encoding": "gzip", "X-Hansard-Session": "s"}
            assert gateway.send(PATH, gzip.compress(ASKED.ljust(size)), headers).read() == HELLO
    [logged] = sessions(tmp_path)
    assert [ref is not None for ref in logged.of("model.request", "body")] == [True, False]
    assert "recorded without its body: the body is over 1 MB" in gateway.said


def test_the_time_to_send_a_request(tmp_path, upstream):
    def slowly():
        yield ASKED[:9]
        time.sleep(0.3)
        yield ASKED[9:]

    with Recording(tmp_path, upstream.url, lowered("admission", BODY_TIMEOUT_S=1)) as gateway:
        assert gateway.send(PATH, slowly()).read() == HELLO
        unfinished = gateway.send(PATH, ASKED[:-1], {"Content-Length": len(ASKED)})
        assert refusal(unfinished) == (408, "the body did not arrive within 1 seconds")
    assert [seen.body for seen in upstream.seen] == stored(tmp_path, "model.request") == [ASKED]


def test_a_replys_size(tmp_path, upstream):
    with Recording(tmp_path, upstream.url, lowered("admission", MAX_BODY_BYTES=MB)) as gateway:
        for size in (MB, MB + 1):
            upstream.script.append(HELLO.ljust(size))
            assert gateway.send(PATH, ASKED, {"X-Hansard-Session": "s"}).read() == HELLO.ljust(size)
    [logged] = sessions(tmp_path)
    ends = logged.of("model.response", "status", "error")
    assert ends == [("ok", None), ("error", "TooLarge: the body is over 1 MB")]
    whole, part = logged.bodies("model.response")
    assert whole == HELLO.ljust(MB) and whole.startswith(part) and part.startswith(HELLO)


def test_what_all_open_calls_hold(tmp_path, upstream):
    with Recording(tmp_path, upstream.url, lowered("admission", MAX_HELD_BYTES=MB)) as gateway:
        assert refusal(gateway.send(PATH, ASKED.ljust(MB + 1))) == (503, "open requests already hold 1 MB; try again")
        for size in (MB - len(HELLO), MB - len(HELLO) + 1):
            assert gateway.send(PATH, ASKED.ljust(size), {"X-Hansard-Session": "s"}).read() == HELLO
    [logged] = sessions(tmp_path)
    ends = logged.of("model.response", "status", "error")
    assert ends == [("ok", None), ("error", "ValueError: the gateway had no room for the rest of the reply")]


def test_connections(tmp_path, upstream):
    with Recording(tmp_path, upstream.url, lowered("server", MAX_CONNECTIONS=2, SILENT_S=1)) as gateway:
        with socket.create_connection(("127.0.0.1", gateway.port), timeout=20) as silent:
            second = gateway.connect()
            second.request("POST", PATH, ASKED)
            assert second.getresponse().read() == HELLO
            refused = gateway.send(PATH, ASKED)
            assert (refused.status, b"too many connections" in refused.read()) == (503, True)
            assert silent.recv(1) == b""
        assert gateway.send(PATH, ASKED).read() == HELLO
    assert len(upstream.seen) == len(stored(tmp_path, "model.request")) == 2


def test_waiting_spans(tmp_path):
    def export(*traces):
        spans = [chat("c1", 1, [said("user", trace + " word" * 80_000)], trace=trace * 32) for trace in traces]
        return gateway.send("/v1/traces", batch(*spans), {"Content-Type": JSON})

    full = "these traces cannot be stored: waiting spans may take at most 1 MB; try again"
    with Recording(tmp_path, prelude=lowered("spool", MAX_BYTES=MB, SETTLE_S=200)) as gateway:
        assert export("a").status == 200
        assert refusal(export("b", "c")) == (503, full)
        assert export("d").status == 200
    assert sorted(text[0] for logged in sessions(tmp_path) for text in logged.of("message", "text")) == ["a", "d"]


@pytest.mark.parametrize(("has_outermost_span", "wait_s"), [(True, 6), (False, 300)])
def test_how_long_a_trace_waits(tmp_path, has_outermost_span, wait_s):
    waiting, before = spool.Spool(tmp_path), time.time()
    waiting.add([Piece("a", b"{}", has_outermost_span)])
    assert (waiting.take(before + wait_s - 0.1, 9), waiting.take(time.time() + wait_s, 9)) == ([], ["a"])
    waiting.close()
