import json
import os
import pty
import subprocess
import sys
from contextlib import suppress
from types import SimpleNamespace

import pytest

import hansard_tui

REQUEST = '{ "messages" :[{"role":"user","content":"Zoë \\u00e9 \u202e\x9b2J"}],\r\n"temperature":1.0 }'.encode()
STREAM = b'data: {"choices":[{"delta":{"content":"Hi"}}]}\n\n: \x1b]0;title\x07 \xff\x00\n\ndata: [DONE]'
ROWS = [{"row": number} for number in range(20_000)]


@pytest.fixture
def log(tmp_path):
    with hansard_tui.session(path=tmp_path, agent="bot") as session, session.turn() as turn:
        message = session.message(user_id="bao", text="Zoë \x1b[2J\u202e\x9b")
        call = turn.model_call(request=REQUEST, api="openai.chat")
        call.response(STREAM)
        action = turn.action(kind="tool", name="query", args={"limit": 20_000})
        action.result(output=ROWS)
        secret = turn.model_call(request={"messages": [{"role": "user", "content": "DB_PASSWORD=hunter2hunter2"}]})
        secret.response(error="timed out")
        session.correct(target_id=message.id, field="user_id", value="amara", user_id="chidi")
    events = [json.loads(row) for row in session.path.read_bytes().splitlines()]
    responses = [event["id"] for event in events if event["type"] == "model.response"]
    result = next(event["id"] for event in events if event["type"] == "agent.action_result")
    ids = {"message": message.id, "call": call.id, "action": action.id, "secret": secret.id}
    return SimpleNamespace(dir=session.dir, **ids, response=responses[0], failed=responses[1], result=result)


def command(*words):
    return [sys.executable, "-m", "hansard_tui", "show", *words]


def test_a_pipe_gets_a_body_byte_for_byte(log):
    for event_id, body in ((log.call, REQUEST), (log.response, STREAM)):
        done = subprocess.run(command(log.dir, event_id), capture_output=True, check=True)
        assert (done.stdout, done.stderr) == (body, b"")


@pytest.mark.parametrize("which", ["call", "response", "message"])
def test_a_terminal_gets_no_control_character(log, which):
    ours, theirs = pty.openpty()
    subprocess.run(
        command(log.dir, getattr(log, which)), stdout=theirs, check=True, env=os.environ | {"PYTHONUTF8": "1"}
    )
    os.close(theirs)
    shown = b""
    with suppress(OSError):  # the end of a terminal's output
        while piece := os.read(ours, 4096):
            shown += piece
    os.close(ours)
    text = shown.decode().replace("\r\n", "")
    assert text.isprintable()
    assert "␛" in text or "‹U+202E›" in text


def test_json_is_always_json(cli, log):
    assert json.loads(cli("show", log.dir, log.call, "--json")[1])["temperature"] == 1
    assert json.loads(cli("show", log.dir, log.response, "--json")[1]).encode(errors="surrogateescape") == STREAM


def test_a_large_result_is_shown_whole(cli, log):
    record = json.loads(cli("show", log.dir, log.result)[1])
    assert record["output_ref"].startswith("sha256:")
    assert record["output"] == ROWS


def test_a_correction_is_applied_and_announced(cli, log):
    _, out, err = cli("show", log.dir, log.message[:5])
    assert (json.loads(out)["user_id"], "corrected: user_id" in err) == ("amara", True)
    assert json.loads(cli("show", log.dir, log.message, "--raw")[1])["user_id"] == "bao"


def test_a_scrubbed_body_is_labelled_apart_from_its_bytes(cli, log):
    _, out, err = cli("show", log.dir, log.secret)
    assert "hunter2" not in json.loads(out)["messages"][0]["content"]
    assert "Scrubbed" in err


def test_a_call_without_a_body_points_to_its_event(cli, log):
    status, _, err = cli("show", log.dir, log.failed)
    assert (status, "--event" in err) == (2, True)
    assert json.loads(cli("show", log.dir, log.failed, "--event")[1])["error"] == "timed out"


def test_an_altered_body_is_not_shown(cli, log):
    for path in (log.dir / "objects").rglob("*"):
        if path.is_file():
            path.chmod(0o600)
            path.write_bytes(path.read_bytes()[:-4] + b"evil")
    status, out, err = cli("show", log.dir, log.call)
    assert (status, out, "sha256:" in err) == (2, "", True)


def test_evidence_is_readable_or_json(cli, log):
    assert "limit = 20000\n  ! in no message" in cli("show", log.dir, log.action, "--evidence")[1]
    evidence = json.loads(cli("show", log.dir, log.action, "--evidence", "--json")[1])
    assert (evidence["call"], evidence["values"]) == (log.call, [{"argument": "limit", "found_in": []}])
