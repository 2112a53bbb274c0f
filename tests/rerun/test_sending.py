import gzip
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import httpx2
import pytest

from hansard_tui.errors import HansardError
from hansard_tui.rerun import sender
from hansard_tui.rerun.endpoint import Endpoint
from hansard_tui.wire.model import CHAT, MESSAGES, RESPONSES
from tests.rerun.recorded import APIS, REFUND, files_in, record, record_many, request
from tests.rerun.server import Answer, Server, reply

KEY = "dummy-key-for-tests"


def error_of(run):
    status, out, _ = run
    assert (status, out["calls"][0]["outcome"]) == (1, "error")
    return out["calls"][0]["errors"][0]


def test_retry_after_holds_back_every_call(rerun, server, root):
    record_many(root, 3)
    server.script = [Answer(b"{}", 429, [("retry-after", "0.2")])]
    status, out, _ = rerun("--yes", "--concurrency", 1, "--retries", 0)
    assert [call["outcome"] for call in out["calls"]] == ["error", "same", "same"]
    assert (status, server.seen[1].at - server.seen[0].at >= 0.2) == (1, True)


def test_a_failure_that_passes_is_retried(rerun, server, root):
    server.script = [Answer(b"{}", 429, [("retry-after-ms", "100")]), Answer(b"", 503), Answer(b"{", promised=9)]
    assert rerun(record(root))[0] == 0
    assert (len(server.seen), server.seen[1].at - server.seen[0].at >= 0.1) == (4, True)


@pytest.mark.parametrize(
    ("status", "advice", "attempts"), [(409, None, 2), (400, None, 1), (400, "true", 2), (503, "false", 1)]
)
def test_the_server_may_say_whether_to_retry(rerun, server, root, status, advice, attempts):
    server.script = [Answer(b"{}", status, [("x-should-retry", advice)] if advice else [])]
    rerun(record(root))
    assert len(server.seen) == attempts


@pytest.mark.parametrize(
    ("url", "key", "header"),
    [
        ("https://shop.openai.azure.com/openai/v1", KEY, {"api-key": KEY}),
        ("https://gateway.example/openai/deployments/m", KEY, {"api-key": KEY}),
        ("https://gateway.example/v1?api-version=1", KEY, {"api-key": KEY}),
        ("https://shop.openai.azure.com/openai/v1", "eyJ.dummy", {"authorization": "Bearer eyJ.dummy"}),
        ("https://gateway.example/openai/v1", KEY, {"authorization": f"Bearer {KEY}"}),
    ],
)
def test_azure_takes_its_key_in_a_header_of_its_own(monkeypatch, url, key, header):
    monkeypatch.setenv("HANSARD_API_KEY", key)
    assert {name: value for name, value in Endpoint(url).headers(CHAT, {}).items() if key in value} == header


def test_retries_are_bounded(rerun, server, root):
    server.answer = Answer(b'{"error": {"message": "slow down"}}', 429)
    assert error_of(rerun(record(root), "--retries", 2)) == "HTTP 429: slow down (3 attempts)"
    assert len(server.seen) == 3


def test_a_wait_too_long_to_sit_out_is_not_cut_short(rerun, server, root):
    server.answer = Answer(b"", 429, [("retry-after", "3600")])
    assert "a wait of 3,600 s" in error_of(rerun(record(root)))
    assert len(server.seen) == 1


def test_retry_after_in_every_form():
    def wait(value):
        return sender.retry_after(httpx2.Headers({"retry-after": value}))

    assert [wait(value) for value in ("7", "Mon, 01 Jan 2001 00:00:00 GMT")] == [7, 0]
    assert [wait(value) for value in ("", "soon", "-1", "nan")] == [None] * 4
    assert wait(format_datetime(datetime.now(UTC) + timedelta(hours=1), usegmt=True)) == pytest.approx(3600, abs=60)


def test_a_timeout_is_an_error(rerun, server, root):
    server.answer = server.hang
    assert error_of(rerun(record(root), "--timeout", 0.05, "--retries", 1)) == "timed out after 0.05 s (2 attempts)"


@pytest.mark.parametrize("api", APIS)
def test_a_cut_stream_is_an_error_though_what_arrived_agrees(rerun, server, root, api):
    call = record(root, request(api, stream=True), api)
    events = reply(api, calls=[REFUND], stream=True).split(b"\n\n")
    arrived = b"\n\n".join(events[: 1 + (api == MESSAGES)]) + b"\n\n"
    assert b"8472" in arrived
    server.script = [Answer(arrived), Answer(arrived, promised=100)]
    assert "ended early" in error_of(rerun(call, "--retries", 0))
    assert "cut short" in error_of(rerun(call, "--retries", 0))


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (Answer(b'{"error": {"message": "overloaded"}}'), "overloaded"),
        (Answer(b"<html>Sign in</html>"), "not a reply of openai.chat"),
        (Answer(b""), "ended early"),
        (Answer(b"no gzip", headers=[("content-encoding", "gzip")]), "cut short"),
        (Answer(reply(CHAT, calls=[REFUND]), 500), "HTTP 500"),
        (Answer(b"Not Found", 404), "speaks openai.chat at /v1/chat/completions"),
        (Answer(b"", 401), "no key was sent; set HANSARD_API_KEY"),
    ],
)
def test_what_is_no_reply_is_an_error(rerun, server, root, answer, words):
    server.answer = answer
    assert words in error_of(rerun(record(root), "--retries", 0))


def test_a_reply_is_unpacked_only_up_to_the_limit(rerun, server, root, monkeypatch):
    monkeypatch.setattr(sender, "MAX_REPLY_BYTES", 1 << 20)
    packed = [("content-encoding", "gzip")]
    server.script = [
        Answer(gzip.compress(body), 200, packed) for body in (reply(CHAT, calls=[REFUND]), b" " * (2 << 20))
    ]
    call = record(root)
    assert rerun(call)[0] == 0
    assert error_of(rerun(call)) == "the reply is over 1 MB"


def test_a_server_that_has_stopped_is_an_error(rerun, server, root):
    server.shutdown()
    server.server_close()
    assert "cannot connect" in error_of(rerun(record(root)))


@pytest.mark.parametrize("status", [301, 307, 308])
def test_a_redirect_is_not_followed(rerun, server, root, monkeypatch, status):
    monkeypatch.setenv("HANSARD_API_KEY", KEY)
    with Server() as other:
        server.answer = Answer(b"", status, [("location", other.url + "/chat/completions")])
        assert "was not followed" in error_of(rerun(record(root)))
    assert (len(server.seen), other.seen) == (1, [])


def test_a_call_to_this_machine_uses_no_proxy(rerun, root, monkeypatch):
    with Server() as proxy:
        for name in ("http_proxy", "HTTP_PROXY", "all_proxy"):
            monkeypatch.setenv(name, proxy.url)
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        assert (rerun(record(root))[0], proxy.seen) == (0, [])


def test_the_key_is_sent_and_never_shown_or_stored(rerun, server, root, home, monkeypatch):
    monkeypatch.setenv("HANSARD_API_KEY", KEY + "\n")
    server.answer = Answer(f'{{"error": {{"message": "bad key {KEY}"}}}}'.encode(), 401)
    server.url += "?token=dummy-token"
    runs = [rerun(record(root, api=api)) for api in (CHAT, MESSAGES)]
    chat, messages = (seen.headers for seen in server.seen)
    assert (chat["authorization"], messages["x-api-key"]) == (f"Bearer {KEY}", KEY)
    assert server.seen[0].path.endswith("/chat/completions?token=dummy-token")
    assert error_of(runs[0]) == "HTTP 401: bad key [key] (the key came from HANSARD_API_KEY)"
    assert "dummy-" not in repr([runs, files_in(home), files_in(root)])


def test_a_providers_key_goes_elsewhere_only_when_named(rerun, server, root, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    call = record(root)
    rerun(call)
    rerun(call, "--key-env", "OPENAI_API_KEY")
    assert [KEY in str(seen.headers) for seen in server.seen] == [False, True]


def test_only_version_headers_are_taken_from_the_log(rerun, server, root):
    headers = {"anthropic-version": "2031-01-01", "anthropic-beta": "a\r\nx-evil: 1", "x-request-id": "r1"}
    rerun(record(root, api=MESSAGES, headers=headers))
    rerun(record(root, api=MESSAGES))
    first, second = (seen.headers for seen in server.seen)
    assert (first["anthropic-version"], second["anthropic-version"]) == ("2031-01-01", "2023-06-01")
    assert first.keys() == second.keys()


# An `Endpoint` only works out strings: nothing below opens a connection.


@pytest.mark.parametrize(
    ("url", "variable"),
    [
        ("https://api.openai.com/v1", "OPENAI_API_KEY"),
        ("https://api.anthropic.com", "ANTHROPIC_API_KEY"),
        ("http://api.openai.com/v1", None),
        ("https://api.openai.com.example/v1", None),
        ("https://gateway.example/api.openai.com", None),
    ],
)
def test_which_variable_an_endpoint_may_use(monkeypatch, url, variable):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    assert Endpoint(url).key_variable == variable


def test_a_key_crosses_a_network_unencrypted_only_when_named(monkeypatch):
    monkeypatch.setenv("HANSARD_API_KEY", KEY)
    with pytest.raises(HansardError, match="unencrypted"):
        Endpoint("http://models.example/v1")
    assert Endpoint("http://models.example/v1", key_variable="HANSARD_API_KEY").key_variable == "HANSARD_API_KEY"


def test_a_bad_key_is_refused_without_being_quoted(monkeypatch):
    monkeypatch.setenv("BROKEN", "dummy\nkey")
    for variable in ("BROKEN", "dummy-key-given-as-a-name"):
        with pytest.raises(HansardError) as refusal:
            Endpoint("https://models.example", key_variable=variable)
        assert "dummy" not in str(refusal.value)


@pytest.mark.parametrize(
    ("base", "api", "path"),
    [
        ("", CHAT, "/v1/chat/completions"),
        ("/v1/", RESPONSES, "/v1/responses"),
        ("/v1beta/openai", CHAT, "/v1beta/openai/chat/completions"),
        ("/anthropic", MESSAGES, "/anthropic/v1/messages"),
        ("/v1", MESSAGES, "/v1/messages"),
        ("/x/chat/completions?api-version=1", CHAT, "/x/chat/completions?api-version=1"),
    ],
)
def test_base_urls_of_either_sdk_work(base, api, path):
    assert Endpoint(f"https://models.example{base}").url(api) == f"https://models.example{path}"


@pytest.mark.parametrize(
    "url", ["", "models.example", "file:///v1", "http://", "http://[", "http://a.example:x", "https://me:pw@a.example"]
)
def test_an_unusable_url_is_refused(url):
    with pytest.raises(HansardError):
        Endpoint(url)
