import json
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

import hansard_tui as hansard
from hansard_tui.attribution.rules import cause_of
from hansard_tui.storage.catalog import open_session
from tests.record.support import hansard_verify, records

WHO = ("--as", "cy", "--reason", "checked the chat")


@pytest.fixture
def log(tmp_path):
    with hansard.session(path=tmp_path, agent="bot") as session:
        ana, bao = (session.message(user_id=user, text="Refund it").id for user in ("ana", "bao"))
        with session.turn() as turn:
            action = turn.action(kind="tool", name="refund", caused_by=[ana]).id
    return SimpleNamespace(dir=session.dir, segment=session.path, ana=ana, bao=bao, action=action)


def blamed(folder, action, raw=False):
    session = open_session(folder)
    session.read_all()
    assert session.problems() == []
    return [message.user_id for message in cause_of(session.view(raw=raw), session.find(action)).messages]


def test_a_correction_goes_in_a_new_segment_and_changes_the_verdict(cli, log):
    before = log.segment.read_bytes()
    status, out, _ = cli("correct", log.dir, log.action[:-3], "caused_by", log.bao[:-3], *WHO)
    assert status == 0
    assert f'caused_by of {log.action} is now ["{log.bao}"]' in out
    assert (log.segment.read_bytes(), len(list(log.dir.iterdir()))) == (before, 2)
    assert (blamed(log.dir, log.action), blamed(log.dir, log.action, raw=True)) == (["bao"], ["ana"])


@pytest.mark.parametrize(
    ("target", "field", "given", "value"),
    [
        ("action", "caused_by", "{ana}, {bao}", ["{ana}", "{bao}"]),
        ("action", "caused_by", '["{bao}"]', ["{bao}"]),
        ("action", "caused_by", "[]", []),
        ("action", "caused_by", "null", None),
        ("action", "args", '{"order": 7}', {"order": 7}),
        ("ana", "user_id", "42", "42"),
        ("ana", "thread", "1730.20", "1730.20"),
        ("bao", "reply_to", "{ana}", "{ana}"),
        ("ana", "text", '"null"', "null"),
        ("ana", "text", "a, b password=hunter2", "a, b password=[REDACTED:password]"),
    ],
)
def test_a_value_is_read_as_its_field_needs(cli, log, target, field, given, value):
    def filled(text):
        return text.replace("{ana}", log.ana).replace("{bao}", log.bao)

    _, out, _ = cli("correct", log.dir, getattr(log, target), field, filled(given), *WHO, "--json")
    [correction] = records(log.dir, "correction")
    assert json.loads(out)["value"] == correction["value"] == json.loads(filled(json.dumps(value)))
    assert (correction["user_id"], correction["reason"]) == ("cy", "checked the chat")


@pytest.mark.parametrize(
    ("target", "field", "given", "why"),
    [
        ("ana", "ts", "2026-01-01", "envelope"),
        ("ana", "colour", "red", "has no field colour"),
        ("ana", "user_id", "null", "must be text"),
        ("ana", "user_id", '["bao"]', "must be text"),
        ("action", "args", "order 7", "must be an object"),
        ("action", "caused_by", "[7]", "must be a list of ids"),
        ("action", "caused_by", "m_nobody", "m_nobody"),
        ("action", "caused_by", "", "empty"),
        ("action", "caused_by", "t_", "not message"),
        ("action", "caused_by", "a_", "its own cause"),
        ("ana", "reply_to", "a_", "not message"),
        ("m_nobody", "text", "x", "m_nobody"),
    ],
)
def test_one_that_could_not_be_applied_is_refused_and_nothing_is_written(cli, log, target, field, given, why):
    status, out, err = cli("correct", log.dir, getattr(log, target, target), field, given, *WHO)
    assert (status, out, list(log.dir.iterdir())) == (2, "", [log.segment])
    assert why in err


def test_a_correction_cannot_be_corrected(cli, log):
    made = json.loads(cli("correct", log.dir, log.ana, "text", "x", *WHO, "--json")[1])["id"]
    assert "cannot be corrected" in cli("correct", log.dir, made, "reason", "y", *WHO)[2]


def test_one_that_a_later_dated_correction_would_overrule_is_refused(cli, log):
    ahead = datetime.now(UTC) + timedelta(hours=1)
    with hansard.session(path=log.dir.parent, agent="a", session_id=log.dir.name, wall_clock=lambda: ahead) as fast:
        fast.correct(target_id=log.ana, field="text", value="x", user_id="di")
    assert "would overrule" in cli("correct", log.dir, log.ana, "text", "y", *WHO)[2]
    assert cli("correct", log.dir, log.bao, "text", "y", *WHO)[0] == 0


def test_a_renamed_folder_is_corrected_where_it_is(cli, log):
    moved = log.dir.rename(log.dir.with_name("incident"))
    assert cli("correct", moved, log.action, "caused_by", log.bao, *WHO)[0] == 0
    assert (blamed(moved, log.action), log.dir.exists()) == (["bao"], False)


def test_a_correction_to_an_archived_session_is_kept(cli, log):
    assert cli("tier", log.dir.parent, "--warm-after", "0s", "--yes")[0] == 0
    assert not log.dir.exists()
    assert cli("correct", log.dir, log.action, "caused_by", log.bao, *WHO)[0] == 0
    assert blamed(log.dir, log.action) == ["bao"]


def test_another_tools_log_is_never_written_to(cli, tmp_path):
    path = tmp_path / "trace.json"
    span = {"traceId": "1", "spanId": "2", "startTimeUnixNano": "1", "endTimeUnixNano": "2"}
    span["attributes"] = [{"key": "gen_ai.operation.name", "value": {"stringValue": "chat"}}]
    path.write_text(json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}))
    status, _, err = cli("correct", path, "e_", "model", "x", *WHO)
    assert (status, list(tmp_path.iterdir())) == (2, [path])
    assert "another tool's" in err


@pytest.mark.external
def test_hansard_accepts_the_corrected_session(cli, log):
    assert cli("correct", log.dir, log.action, "caused_by", log.bao, *WHO)[0] == 0
    assert hansard_verify(log.dir) == 0
