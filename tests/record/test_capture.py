"""The real SDKs against a server on loopback."""

import asyncio
import gc
import inspect
import json
import os
import shutil
import ssl
import struct
import zlib
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module

import anthropic
import openai
import pytest

import hansard_tui as hansard
from hansard_tui.log.revision import load_revision
from hansard_tui.wire import parse_reply
from tests.loopback import sse
from tests.record.server import Answer, messages_reply
from tests.record.support import chat_reply, everything_on_disk, hansard_verify, only, records, stored

httpx = import_module("httpx" if int(openai.__version__.partition(".")[0]) < 3 else "httpx2")  # the SDKs' own
KEY = "0f3a9c5e7b1d2468ace013579bdf8642"  # of no known shape
APIS = ["openai.chat", "openai.responses", "anthropic.messages"]
NO_CERTIFICATES = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # loading them is most of the cost of a client


def connect(server, api="openai.chat", asynchronous=False, max_retries=0, **options):
    sync, other = (
        (openai.OpenAI, openai.AsyncOpenAI) if "openai" in api else (anthropic.Anthropic, anthropic.AsyncAnthropic)
    )
    options.setdefault("http_client", (httpx.AsyncClient if asynchronous else httpx.Client)(verify=NO_CERTIFICATES))
    return (other if asynchronous else sync)(base_url=server.url, api_key=KEY, max_retries=max_retries, **options)


def ask(client, api="openai.chat", text="Hi", system="Be brief.", **options):
    user = {"role": "user", "content": text}
    if api == "openai.responses":
        return client.responses.create(model="small", instructions=system, input=[user], **options)
    if api == "anthropic.messages":
        return client.messages.create(model="small", system=system, messages=[user], max_tokens=9, **options)
    return client.chat.completions.create(
        model="small", messages=[{"role": "system", "content": system}, user], **options
    )


async def ask_to_the_end(client, api, stream, **options):
    reply = ask(client, api, stream=stream, **options)
    if inspect.isawaitable(reply):
        reply = await reply
        return [event async for event in reply] if stream else reply
    return list(reply) if stream else reply


@pytest.mark.parametrize("gzip", [False, True])
@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("asynchronous", [False, True])
@pytest.mark.parametrize("api", APIS)
async def test_both_bodies_are_kept_byte_for_byte(session, server, api, asynchronous, stream, gzip):
    server.script = [Answer(gzip=gzip)] * 2
    expected = await ask_to_the_end(connect(server, api, asynchronous), api, stream, text="Grüße")
    client = hansard.capture(connect(server, api, asynchronous))
    with session.turn() as turn:
        assert await ask_to_the_end(client, api, stream, text="Grüße") == expected
        turn.output(text="Hello.")
    request, response = only(session, "model.request"), only(session, "model.response")
    assert stored(session, request["body"]) == server.received[1] == server.received[0]
    assert stored(session, response["body"]) == server.sent[1]
    assert (request["api"], request["model"], request["turn_id"], request["fidelity"]) == (
        api,
        "small",
        turn.id,
        "exact",
    )
    assert (response["status"], response["http_status"], response["model"]) == ("ok", 200, "small-0601")
    assert response["call_id"] == only(session, "agent.output")["call_id"] == request["id"]
    assert response["headers"]["x-request-id"] == "req_1"
    assert ("anthropic-version" in request["headers"]) == (api == "anthropic.messages")
    assert load_revision(request["rev"], lambda ref: stored(session, ref)).prompt == "Be brief."
    assert KEY.encode() not in everything_on_disk(session)
    assert b"crumbs" not in everything_on_disk(session)


def test_a_client_as_the_sdk_makes_it_and_its_copies_are_captured_once(session, server):
    client = hansard.capture(hansard.capture(anthropic.Anthropic(base_url=server.url, api_key=KEY)))
    with session.turn():
        messages = [{"role": "user", "content": "Hi"}]
        with client.with_options(timeout=9).messages.stream(model="small", max_tokens=9, messages=messages) as stream:
            assert stream.get_final_text() == "Hello."
    assert only(session, "model.response")["usage"] == {"input_tokens": 7, "output_tokens": 2}


@pytest.mark.parametrize("asynchronous", [False, True])
@pytest.mark.parametrize("api", ["openai.chat", "anthropic.messages"])
async def test_each_retry_is_a_call_of_its_own(session, server, api, asynchronous):
    server.script = [Answer(status=429, body=b'{"error": {"message": "slow down"}}'), Answer(status=502, body=b"<h1>")]
    with session.turn():
        await ask_to_the_end(hansard.capture(connect(server, api, asynchronous, max_retries=2)), api, False)
    responses = records(session, "model.response")
    assert [(r["status"], r["http_status"]) for r in responses] == [("error", 429), ("error", 502), ("ok", 200)]
    assert [r["call_id"] for r in responses] == [r["id"] for r in records(session, "model.request")]
    assert [stored(session, r["body"]) for r in responses] == server.sent
    assert [r.get("error") for r in responses] == ["slow down", "HTTP 502", None]


@pytest.mark.parametrize("asynchronous", [False, True])
async def test_a_failed_connection_is_recorded_and_still_raised(session, server, asynchronous):
    server.script = [Answer(hang_up_at=-1)]
    with session.turn(), pytest.raises(openai.APIConnectionError):
        await ask_to_the_end(hansard.capture(connect(server, asynchronous=asynchronous)), "openai.chat", False)
    response = only(session, "model.response")
    assert response["status"] == "error"
    assert response["error"].startswith("RemoteProtocolError")
    assert "body" not in response


@pytest.mark.parametrize("asynchronous", [False, True])
@pytest.mark.parametrize("answer", [Answer(hang_up_at=200), Answer(stall_at=200)])
async def test_a_stream_that_breaks_or_times_out_keeps_what_arrived(session, server, asynchronous, answer):
    server.script = [answer]
    client = hansard.capture(connect(server, asynchronous=asynchronous, timeout=0.5))
    with session.turn(), pytest.raises((openai.APIConnectionError, httpx.TransportError)):  # by the SDK's version
        await ask_to_the_end(client, "openai.chat", True)
    response = only(session, "model.response")
    assert (response["status"], stored(session, response["body"])) == ("error", server.sent[0][:200])


@pytest.mark.parametrize("api", APIS)
def test_a_stream_that_ends_early_is_incomplete(session, server, api):
    server.script = [Answer(events=2)]
    with session.turn():
        list(ask(hansard.capture(connect(server, api)), api, stream=True))
    assert only(session, "model.response")["status"] == "incomplete"


def test_an_error_under_status_200_is_an_error(session, server):
    server.script = [Answer(body=sse([{"type": "error", "error": {"type": "overloaded_error", "message": "Busy"}}]))]
    client = hansard.capture(connect(server, APIS[2]))
    with session.turn(), pytest.raises(anthropic.APIError), ask(client, APIS[2], stream=True) as stream:
        list(stream)
    response = only(session, "model.response")
    assert (response["status"], response["http_status"], response["error"]) == ("error", 200, "Busy")


@pytest.mark.parametrize("ending", ["closed", "dropped", "session closed"])
def test_a_stream_that_is_given_up_still_gets_its_response(session, server, ending):
    server.script = [Answer(stall_at=200)]
    with session.turn():
        stream = ask(hansard.capture(connect(server)), stream=True)
        next(stream)
    if ending == "closed":
        stream.close()
    elif ending == "dropped":
        del stream
        gc.collect()
    else:
        session.close()
    assert only(session, "model.response")["status"] == "incomplete"


async def test_a_cancelled_call_is_incomplete(session, server):
    server.script = [Answer(stall_at=10)]
    client = hansard.capture(connect(server, asynchronous=True))
    with session.turn():
        task = asyncio.create_task(ask(client))
        while not server.sent:
            await asyncio.sleep(0.01)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
    assert only(session, "model.response")["status"] == "incomplete"


def filed_under(session):
    requests = records(session, "model.request")
    return {json.loads(stored(session, r["body"]))["messages"][1]["content"]: r.get("turn_id") for r in requests}


async def test_concurrent_tasks_each_find_their_turn(session, server):
    client = hansard.capture(connect(server, asynchronous=True))

    async def work():
        with session.turn() as turn:
            await asyncio.sleep(0)
            await ask(client, text=turn.id)
            return turn.id

    turns = await asyncio.gather(*(work() for _ in range(12)))
    assert filed_under(session) == {turn: turn for turn in turns}


def test_concurrent_threads_each_find_their_session_and_turn(tmp_path, server):
    client = hansard.capture(connect(server))

    def work(_):
        with hansard.session(path=tmp_path, agent="test") as session, session.turn() as turn:
            ask(client, text=turn.id)
        return session, turn

    with ThreadPoolExecutor(4) as pool:
        for session, turn in pool.map(work, range(12)):
            assert filed_under(session) == {turn.id: turn.id}


def test_a_call_is_never_filed_under_someone_elses_turn(session, server, caplog):
    client = hansard.capture(connect(server))

    def attached(turn):
        with session.attach(turn):
            ask(client, text="attached")

    ask(client, text="before")
    with session, ThreadPoolExecutor(1) as pool:
        ask(client, text="between turns")
        with session.turn() as turn:
            pool.submit(attached, turn).result()
            pool.submit(ask, client, text="another thread").result()
    ask(client, text="after the session")
    assert filed_under(session) == dict.fromkeys(["before", "between turns", "another thread"]) | {"attached": turn.id}
    assert len(server.received) == 5
    assert caplog.text.count("could not be placed") == 1


async def test_a_task_that_outlives_its_turn_is_not_filed_under_it(session, server):
    client = hansard.capture(connect(server, asynchronous=True))
    with session.turn():
        task = asyncio.create_task(ask(client, text="late"))
    await task
    assert filed_under(session) == {"late": None}


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_worker_does_not_inherit_the_turn_that_started_it(session, server):
    client = hansard.capture(connect(server))
    other = session.turn()
    with session.turn(), hansard.describe(user_id="amara"):
        if (child := os.fork()) == 0:
            try:
                ask(client, text="for somebody else")
                with session.attach(other.id):
                    ask(client, text="attached")
            finally:
                os._exit(0)
        os.waitpid(child, 0)
    assert filed_under(session) == {"attached": other.id}
    assert "user_id" not in only(session, "model.request")


@pytest.mark.parametrize("asynchronous", [False, True])
async def test_a_redirected_call_is_recorded(session, server, asynchronous):
    server.script = [Answer(status=307, headers=(("location", "/moved/chat/completions"),))]
    http = (httpx.AsyncClient if asynchronous else httpx.Client)(verify=NO_CERTIFICATES, follow_redirects=True)
    with session.turn():
        client = hansard.capture(connect(server, asynchronous=asynchronous, http_client=http))
        await ask_to_the_end(client, "openai.chat", False)
    assert [stored(session, request["body"]) for request in records(session, "model.request")] == server.received
    assert ([response["http_status"] for response in records(session, "model.response")], session.lost) == (
        [307, 200],
        0,
    )


def test_details_come_from_capture_and_describe(session, server):
    client = hansard.capture(connect(server), harness_version="2.1", tenant="default", guardrails={"max_refund": 50})
    with session.turn():
        for name in ("Ana", "Bao"):
            with hansard.describe(template="Help {name}.", tenant="acme"), hansard.describe(inputs={"name": name}):
                ask(client, system=f"Help {name}.")
        ask(client)
    ana, bao, other = records(session, "model.request")
    assert ana["rev"] == bao["rev"] != other["rev"]
    assert stored(session, bao["inputs"]["name"]) == b'"Bao"'
    assert (bao["tenant"], bao["harness_version"], bao["guardrails"]) == ("acme", "2.1", {"max_refund": 50})
    assert (other["tenant"], other["provider"], other.get("inputs")) == ("default", "127.0.0.1", None)


def test_mistakes_are_refused_when_capturing_and_not_during_a_call(server):
    client = hansard.capture(connect(server), tenant="a")
    with pytest.raises(ValueError, match="other details"):
        hansard.capture(client.with_options(timeout=3), tenant="b")
    with pytest.raises(TypeError, match="unknown detail 'tenent'"):
        hansard.capture(connect(server), tenent="a")
    with pytest.raises(TypeError, match="not str"):
        hansard.capture("client")


def test_the_users_transport_and_hooks_stay(session, server):
    seen = []
    transport = httpx.MockTransport(lambda request: httpx.Response(200, json=chat_reply("Mocked.")))
    http = httpx.Client(
        transport=transport, event_hooks={"response": [lambda response: seen.append(response.status_code)]}
    )
    with session.turn():
        assert ask(hansard.capture(connect(server, http_client=http))).choices[0].message.content == "Mocked."
    assert (len(seen), server.received) == (1, [])
    assert json.loads(stored(session, only(session, "model.response")["body"])) == chat_reply("Mocked.")


def test_the_users_proxy_stays(session, server, monkeypatch):
    monkeypatch.setenv("http_proxy", server.url)
    monkeypatch.setenv("no_proxy", "")
    client = hansard.capture(openai.OpenAI(base_url=server.url, api_key=KEY))
    with session.turn():
        raw = client.chat.completions.with_raw_response.create(model="small", messages=[])
    assert server.paths == [f"{server.url}/chat/completions"]  # only a proxy is sent the whole URL
    assert raw.elapsed.total_seconds() > 0
    assert only(session, "model.response")["status"] == "ok"


def test_other_endpoints_are_left_alone(session, server):
    with session.turn():
        hansard.capture(connect(server)).moderations.create(input="Hi")
    assert (len(server.received), records(session, "model.request")) == (1, [])


@pytest.mark.parametrize("stream", [False, True])
def test_a_failure_to_record_is_reported_and_causes_no_resend(session, server, caplog, stream):
    client = hansard.capture(connect(server, APIS[2], max_retries=2))
    with session.turn():
        first = ask(client, APIS[2], stream=stream)
        shutil.rmtree(session.dir / "objects")
        (session.dir / "objects").touch()
        assert list(first)
        assert list(ask(client, APIS[2], stream=stream))
    assert len(server.received) == 2
    assert "cannot write an object" in caplog.text
    assert session.lost == sum(note["lost"] for note in records(session, "note")) == 1 + stream


def test_a_redactor_that_raises_does_not_reach_the_call(tmp_path, server, caplog):
    class Faulty(hansard.Redactor):
        def redact_text(self, text):
            if text == "Hello.":
                raise KeyError(text)
            return text, []

    with hansard.session(path=tmp_path, agent="test", redact=Faulty()) as session, session.turn():
        assert ask(hansard.capture(connect(server, max_retries=2))).choices[0].message.content == "Hello."
    assert (len(server.received), session.lost) == (1, 1)
    assert "KeyError" in caplog.text


@pytest.mark.parametrize("api", APIS)
def test_a_secret_split_over_a_stream_is_removed(session, server, api):
    server.script = [Answer(pieces=("Use s", "k-Ab12", "Cd34Ef56", "Gh78Ij90", " now."))]
    with session.turn():
        events = list(ask(hansard.capture(connect(server, api)), api, stream=True))
    response = only(session, "model.response")
    assert "Cd34Ef56" in str(events)
    assert (response["fidelity"], response["status"], response["redacted"]) == ("scrubbed", "ok", ["openai_api_key"])
    assert parse_reply(stored(session, response["body"]), api).text == "Use [REDACTED:openai_api_key] now."
    assert b"Cd34Ef56" not in everything_on_disk(session)


def test_an_error_that_quotes_the_key_does_not_store_it(session, server):
    server.script = [Answer(status=401, body=json.dumps({"error": {"message": f"No such key {KEY}."}}).encode())]
    with session.turn(), pytest.raises(openai.AuthenticationError):
        ask(hansard.capture(connect(server)))
    assert only(session, "model.response")["error"] == "No such key [REDACTED:api_key]."
    assert KEY.encode() not in everything_on_disk(session)


@pytest.mark.external
def test_capture_beside_hansards_own_recorder(tmp_path, server):
    import hansard as theirs

    client = hansard.capture(connect(server))
    with (
        theirs.session(path=tmp_path, agent="bot") as session,
        hansard.session(path=tmp_path, agent="capture", session_id=session.sid) as captures,
        session.turn() as turn,
        captures.attach(turn),
    ):
        ask(client)
        turn.output(text="Hello.")
    kinds = [type(event).__name__ for event in theirs.read_session(session.dir)]
    assert kinds[2:-2] == ["TurnStart", "UnknownEvent", "UnknownEvent", "AgentOutput", "TurnEnd"]
    assert json.loads(captures.path.read_text().splitlines()[1])["turn_id"] == turn.id
    assert hansard_verify(session.dir) == 0


def bedrock_frame(event):
    headers = b"".join(
        bytes([len(name)]) + name + struct.pack(">BH", 7, len(value)) + value
        for name, value in ((b":event-type", b"chunk"), (b":message-type", b"event"))
    )
    payload = json.dumps({"bytes": b64encode(json.dumps(event).encode()).decode()}).encode()
    frame = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    frame += struct.pack(">I", zlib.crc32(frame)) + headers + payload
    return frame + struct.pack(">I", zlib.crc32(frame))


@pytest.mark.parametrize("stream", [False, True])
def test_claude_on_vertex_is_recorded(session, server, stream):
    whole, events = messages_reply(["Hel", "lo."])
    server.script = [Answer(body=sse(events) if stream else json.dumps(whole).encode())]
    http = httpx.Client(verify=NO_CERTIFICATES)
    client = anthropic.AnthropicVertex(
        region="r", project_id="p", access_token=KEY, base_url=server.url, http_client=http
    )
    with session.turn():
        list(ask(hansard.capture(client), "anthropic.messages", stream=stream))
    assert stored(session, only(session, "model.request")["body"]) == server.received[0]
    assert (only(session, "model.response")["status"], only(session, "model.response")["model"]) == ("ok", "small-0601")


@pytest.mark.parametrize(("cut", "status"), [(None, "ok"), (-9, "incomplete")])
def test_a_bedrock_stream_is_unpacked_and_scrubbed(session, cut, status):
    frames = b"".join(map(bedrock_frame, messages_reply(["Use password=hun", "ter2 now"])[1]))[:cut]
    answer = httpx.Response(200, content=iter([frames]), headers={"content-type": "application/vnd.amazon.eventstream"})
    http = hansard.capture(httpx.Client(transport=httpx.MockTransport(lambda _: answer)))
    with session.turn():
        url = "http://127.0.0.1/model/eu.anthropic.claude-x-v1:0/invoke-with-response-stream"
        assert http.post(url, json={"messages": []}).content == frames
    response = only(session, "model.response")
    text = parse_reply(stored(session, response["body"])).text
    assert (response["status"], text) == (status, "Use password=[REDACTED:password] now")
