"""What passes through the gateway, and what it keeps."""

import gzip
import http.client
import json
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count

import pytest
import zstandard

from hansard_tui.wire.model import CHAT, MESSAGES, PATHS, RESPONSES
from tests.gateway.model import reply
from tests.gateway.support import KEY, Recording, everything_stored, sessions, user
from tests.loopback import Loopback
from tests.rerun.server import Answer, Server

PATH = "/v1/chat/completions"
ASKED = {"model": "m", "messages": [user("Hello")]}
HELLO = reply(CHAT, "Hello to you.")


@pytest.fixture(scope="module")
def upstream():
    with Server() as server:
        yield server


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("root")


@pytest.fixture(scope="module")
def gateway(root, upstream):
    with Recording(root, upstream.url.removesuffix("/v1")) as recording:
        yield recording


@pytest.fixture
def call(gateway, upstream, root, request):
    """Gives the response, its body, and the session."""

    def send(answer, body=ASKED, headers=None, path=PATH):
        upstream.script.append(answer)
        response = gateway.send(path, body, {"X-Hansard-Session": request.node.name, **(headers or {})})
        return response, response.read(), max(sessions(root), key=lambda found: found.records[-1]["ts"])

    return send


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("api", [CHAT, RESPONSES, MESSAGES])
def test_bodies_pass_and_are_stored_byte_for_byte(call, upstream, api, stream):
    sent = b'{ "model":"m",\n"%s": [{"role":"user","content":"caf\\u00e9"}] }' % (
        b"input" if api == RESPONSES else b"messages"
    )
    answer = reply(api, "Voilà.", stream=stream)
    _, body, session = call(answer, sent, path=f"/v1{PATHS[api]}?beta=true&a=%2F")
    assert (body, upstream.seen[-1].body, upstream.seen[-1].path) == (answer, sent, f"/v1{PATHS[api]}?beta=true&a=%2F")
    assert (session.bodies("model.request"), session.bodies("model.response")) == ([sent], [answer])
    assert session.of("model.request", "api", "fidelity") == [(api, "exact")]
    assert session.of("message", "user_id", "text", "derived") == [("unknown", "café", True)]
    assert session.of("output", "text") == ["Voilà."]


def test_headers_pass_both_ways_except_our_own(call, upstream):
    headers = {"Authorization": f"Bearer {KEY}", "X-Custom": "kept", "X-Hansard-User": "bao"}
    answer = Answer(HELLO, headers=(("Set-Cookie", "a=1"), ("Set-Cookie", "b=2"), ("x-request-id", "r1")))
    response, _, session = call(answer, headers=headers)
    call(HELLO, headers=headers)
    passed = upstream.seen[-1].headers
    assert passed.keys() == {"host", "accept-encoding", "content-length", "authorization", "x-custom"}
    assert (passed["authorization"], passed["host"]) == (f"Bearer {KEY}", f"127.0.0.1:{upstream.server_port}")
    assert response.headers.get_all("Set-Cookie") == ["a=1", "b=2"]
    assert session.of("message", "user_id") == ["bao"]


@pytest.mark.parametrize("status", [307, 401, 429, 500])
def test_an_error_or_redirect_passes_unchanged_and_once(call, upstream, root, status):
    error, before = json.dumps({"error": {"message": f"Bad key {KEY}"}}).encode(), len(upstream.seen)
    answer = Answer(error, status, (("Retry-After", "7"), ("Location", f"{upstream.url}/elsewhere")))
    response, body, session = call(answer, headers={"x-api-key": KEY})
    assert (response.status, body, response.headers["Retry-After"]) == (status, error, "7")
    assert len(upstream.seen) == before + 1
    assert session.of("model.response", "status", "http_status") == [("error", status)]
    assert KEY.encode() not in everything_stored(root)


def test_secrets_reach_the_model_and_not_the_log(call, upstream, root):
    secret = "sk-ant-api03-" + "Zq8x" * 12
    asked = {"model": "m", "messages": [{"role": "system", "content": f"Use {secret}"}, user(f"Try {secret}")]}
    _, body, session = call(reply(CHAT, calls=[("login", {"key": secret})]), asked)
    assert secret.encode() in upstream.seen[-1].body and secret.encode() in body
    assert secret.encode() not in everything_stored(root)
    assert session.of("message", "text")[0].startswith("Try [REDACTED:")


@pytest.mark.parametrize(("encoding", "pack"), [("gzip", gzip.compress), ("zstd", zstandard.compress)])
def test_compressed_bodies_pass_as_they_are_and_are_stored_unpacked(call, upstream, encoding, pack):
    asked, packed = json.dumps(ASKED).encode(), gzip.compress(HELLO)
    headers = {"Content-Encoding": encoding, "Accept-Encoding": "br, gzip, zstd"}
    sent = pack(asked)
    _, body, session = call(Answer(packed, headers=(("Content-Encoding", "gzip"),)), sent, headers)
    assert (body, upstream.seen[-1].body, upstream.seen[-1].headers["accept-encoding"]) == (packed, sent, "gzip")
    assert (session.bodies("model.request"), session.bodies("model.response")) == ([asked], [HELLO])


@pytest.mark.parametrize("body", [b"", b"not json", b"[1]", b'{"messages": [1, null, {"role": 5}], "user": {}}'])
def test_a_body_that_is_no_request_is_passed_on_and_kept(call, body):
    response, _, session = call(Answer(b"{}", 400), body)
    assert (response.status, session.bodies("model.request")) == (400, [body])


def test_a_large_call_is_in_the_log_by_the_time_it_is_answered(call):
    _, _, session = call(HELLO, {"messages": [user("word " * 400_000)]})
    assert session.of("output", "text") == ["Hello to you."]


def test_other_requests_pass_unrecorded(gateway, upstream, root):
    before = len(sessions(root))
    upstream.script.append(b"[0.5]")
    assert gateway.send("/v1/embeddings", b"x" * 300_000).read() == b"[0.5]"
    assert (upstream.seen[-1].body, len(sessions(root))) == (b"x" * 300_000, before)


@pytest.mark.parametrize(
    ("path", "headers", "status"),
    [
        (PATH, {"Origin": "http://localhost:3000"}, 403),
        (PATH, {"Sec-Fetch-Site": "cross-site"}, 403),
        (PATH, {"Host": "page.invalid"}, 403),
        ("/v1/traces", {"Origin": "null"}, 403),
        (PATH, {"Content-Length": str(65 << 20)}, 413),
        ("/v1/responses", {"Upgrade": "websocket"}, 426),
    ],
)
def test_refusals_say_why_and_send_nothing(gateway, upstream, path, headers, status):
    before = len(upstream.seen)
    response = gateway.send(path, b"", headers)
    assert (response.status, len(upstream.seen)) == (status, before)
    assert json.load(response)["error"]["message"].startswith("hansard-tui record: ")


def test_bad_http_is_refused_and_not_repeated_on_stderr(tmp_path):
    with Recording(tmp_path) as gateway, socket.create_connection(("127.0.0.1", gateway.port)) as connection:
        connection.sendall(f"POST {PATH} HTTP/1.1\r\nAuthorization : {KEY}\r\n\r\n".encode())
        assert b" 400 " in connection.recv(99)
    assert gateway.said == ""


def test_a_request_cannot_choose_its_host(gateway, upstream):
    with Server(HELLO) as other:
        assert gateway.send(f"{other.url}/chat/completions", ASKED).status == 400
        for path in (f"//127.0.0.1:{other.server_port}/x", f"/@127.0.0.1:{other.server_port}/x"):
            gateway.send(path, ASKED, {"Host": f"127.0.0.1:{other.server_port}"}).read()
            assert upstream.seen[-1].path.lstrip("/") == path.lstrip("/")
        assert other.seen == []


class Streaming(Loopback):
    """Sends each piece once it is allowed to, and then neither ends the stream nor closes it."""

    def __init__(self, pieces, breaks_off=False):
        super().__init__()
        self.pieces, self.breaks_off = pieces, breaks_off
        self.allowed, self.hung_up = threading.Semaphore(1), threading.Event()

    def respond(self, handler, _body):
        handler.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
        for piece in self.pieces:
            self.allowed.acquire()
            handler.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))
        if not self.breaks_off and not handler.rfile.read(1):
            self.hung_up.set()
        handler.close_connection = True


def events_of(api):
    return [event + b"\n\n" for event in reply(api, "Hello to you.", stream=True).split(b"\n\n")[:-1]]


@pytest.mark.parametrize("api", [CHAT, RESPONSES, MESSAGES])
def test_a_stream_passes_piece_by_piece_and_survives_a_kill_at_its_last_event(tmp_path, cli, api):
    pieces = events_of(api)
    with Streaming(pieces) as upstream, Recording(tmp_path, upstream.url) as gateway:
        response = gateway.send(PATHS[api], ASKED)
        for piece in pieces:
            assert response.read(len(piece)) == piece
            upstream.allowed.release()
        gateway.kill()
    [session] = sessions(tmp_path)
    assert session.bodies("model.response") == [b"".join(pieces)]
    assert (session.of("model.response", "status"), session.of("output", "text")) == (["ok"], ["Hello to you."])
    assert "Hello to you." in cli("replay", session.folder)[1]


def test_a_caller_who_hangs_up_cancels_the_call(tmp_path):
    first = events_of(CHAT)[0]
    with Streaming([first]) as upstream, Recording(tmp_path, upstream.url) as gateway:
        connection = gateway.connect()
        connection.request("POST", PATH, json.dumps(ASKED))
        response = connection.getresponse()
        assert response.read(len(first)) == first
        connection.sock.shutdown(socket.SHUT_RDWR)
        assert upstream.hung_up.wait(20)
    [session] = sessions(tmp_path)
    assert (session.of("model.response", "status"), session.bodies("model.response")) == (["incomplete"], [first])
    assert session.of("output") == []


def test_a_stream_that_breaks_off_does_so_for_the_caller_too(tmp_path):
    with Streaming(events_of(CHAT)[:1], breaks_off=True) as upstream, Recording(tmp_path, upstream.url) as gateway:
        response = gateway.send(PATH, ASKED)
        with pytest.raises(http.client.IncompleteRead):
            response.read()
    assert "broke off" in sessions(tmp_path)[0].of("model.response", "error")[0]


def test_an_upstream_that_is_down_is_a_502_and_a_failed_call(tmp_path):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        with Recording(tmp_path, f"http://127.0.0.1:{unheard.getsockname()[1]}") as gateway:
            assert gateway.send(PATH, ASKED).status == 502
    assert sessions(tmp_path)[0].of("model.response", "status") == ["error"]


def test_a_fault_in_recording_neither_fails_nor_repeats_a_call(tmp_path):
    root = tmp_path / "root"
    with Server(HELLO) as upstream, Recording(root, upstream.url) as gateway:
        assert gateway.send(PATH, ASKED).read() == HELLO
        root.rename(tmp_path / "moved")
        root.write_text("in the way")
        assert gateway.send(PATH, ASKED).read() == HELLO
    assert len(upstream.seen) == 2
    assert "was not recorded in full" in gateway.said


def test_a_kill_under_load_keeps_every_call_that_was_answered(tmp_path, cli):
    answered = []

    def ask(worker):
        with suppress(OSError, http.client.HTTPException):
            for number in count():
                text = f"Question {worker}.{number}"
                gateway.send(PATH, {"messages": [user(text)]}, {"X-Hansard-Session": f"s{worker}"}).read()
                answered.append(text)

    with Server(HELLO) as upstream, Recording(tmp_path, upstream.url) as gateway, ThreadPoolExecutor() as pool:
        pool.map(ask, range(4))
        while len(answered) < 60 and gateway.process.poll() is None:
            time.sleep(0.005)
        gateway.kill()
    kept = set()
    for session in sessions(tmp_path):
        assert "chain_break" not in cli("verify", session.folder, "--json")[1]
        requests = dict(zip(session.of("model.request", "id"), session.bodies("model.request"), strict=True))
        kept |= {json.loads(requests[call])["messages"][0]["content"] for call in session.of("output", "call_id")}
    assert len(answered) >= 60 and kept >= set(answered)


def test_a_token_is_asked_of_every_request_and_goes_no_further(tmp_path):
    token = "t0ken-of-the-test-0123"
    with Server(HELLO) as upstream, Recording(tmp_path, upstream.url, HANSARD_TOKEN=token) as gateway:
        tries = [(PATH, {}), (PATH, {"X-Hansard-Token": "wrong"}), ("/v1/traces", {})]
        tries += [(PATH, {"X-Hansard-Token": token}), (f"/{token}{PATH}", {"Host": "gateway.invalid"})]
        assert [gateway.send(path, ASKED, headers).status for path, headers in tries] == [401, 401, 401, 200, 200]
    assert [seen.path for seen in upstream.seen] == [PATH] * 2
    assert token not in repr(upstream.seen) and token.encode() not in everything_stored(tmp_path)
