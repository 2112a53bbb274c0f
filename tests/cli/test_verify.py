import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from hansard_tui.log.objects import ref_of
from hansard_tui.record.recorder import SessionRecorder
from tests.evidence.incident import copy_incident, rewrite, segment

HANSARD_KEYS = ["hansard_verify_version", "session_dir", "ok", "segment_count", "footers_ok"]
HANSARD_KEYS += ["resolved_references", "unresolved_references"]


@pytest.fixture
def incident(tmp_path):
    return copy_incident(tmp_path)


@pytest.fixture
def verify(cli):
    def run(*words):
        status, out, err = cli("verify", "--json", *words)
        found = json.loads(out)
        assert (status, err) == (0 if found["ok"] else 1, "")
        return found

    return run


def kinds(found):
    return [(detail["kind"], detail["line"]) for detail in found["details"]]


def relinked(lines):
    before = b""
    for line in lines:
        before = json.dumps(json.loads(line) | {"prev": ref_of(before)}).encode()
        yield before + b"\n"


def test_a_clean_session(cli, verify, incident):
    found = verify(incident)
    assert [found[key] for key in HANSARD_KEYS] == [1, str(incident), True, 4, 4, 6, 0]
    assert (found["problems"], found["chain"], found["digest_matches"]) == ([], "intact", None)
    status, out, _ = cli("verify", incident, "--no-color", "--ascii", "--expect", found["digest"])
    assert status == 0
    assert "no problems found" in out
    assert f"{found['digest']} as expected" in out


def test_an_edit_is_reported_with_file_and_line(cli, incident):
    path = segment(incident, 4)
    rewrite(path, lambda lines: [line.replace(b"$100", b"$900") for line in lines])
    status, out, _ = cli("verify", incident)
    assert status == 1
    assert f"{path.name}:3: edited" in out


@pytest.mark.parametrize(
    "hide",
    [
        lambda session: rewrite(segment(session), lambda lines: lines[:-9]),
        lambda session: rewrite(segment(session), lambda lines: [*lines[:-1], lines[-1].replace(b"complete", b"x")]),
        lambda session: rewrite(segment(session, 4), lambda ls: relinked(x.replace(b"$100", b"$900") for x in ls)),
    ],
    ids=["cut end", "last line edited", "rewritten chain"],
)
def test_expect_catches_what_a_chain_cannot(verify, incident, hide):
    digest = verify(incident)["digest"]
    assert verify(incident, "--expect", digest[7:19].upper())["digest_matches"] is True
    hide(incident)
    assert verify(incident, "--live")["ok"]
    assert kinds(verify(incident, "--live", "--expect", digest)) == [("digest_mismatch", None)]


@pytest.mark.parametrize("digest", ["", "sha256:", "abc", "g" * 64, "a" * 65, "aaaa-zz-aaaa"])
def test_a_malformed_digest_is_refused(cli, incident, digest):
    status, out, err = cli("verify", incident, "--expect", digest)
    assert (status, out) == (2, "")
    assert "is not a digest" in err


def test_live_accepts_an_open_writer_and_its_half_written_line(cli, verify, incident):
    rewrite(segment(incident, 3), lambda lines: lines[:-1])
    assert "--live" in cli("verify", incident)[1]
    rewrite(segment(incident, 3), lambda lines: [*lines, b'{"v":3,"si'])
    (incident / "w_new.jsonl").touch()
    found = verify(incident)
    assert kinds(found) == [("damaged_line", 4), ("no_footer", 3), ("no_footer", None)]
    assert (found["segment_count"], found["footers_ok"]) == (5, 3)
    assert verify(incident, "--live")["ok"]


def test_a_stale_copy_is_not_an_open_writer(verify, incident):
    rewrite(shutil.copy(segment(incident), incident / f"{segment(incident).stem} copy.jsonl"), lambda ls: ls[:9])
    assert verify(incident)["problems"] == []


def test_references_are_counted_before_corrections(cli, verify, tmp_path):
    with SessionRecorder(path=tmp_path, agent="a") as recorder:
        asked = recorder.message(user_id="ann", text="go")
        with recorder.turn([asked, asked, "m_gone", "m_lost"]) as turn:
            action = turn.action(kind="tool", name="x", caused_by=["\x1b[2J"])
        recorder.correct(target_id=action, field="caused_by", value=[asked], user_id="ann")
    found = verify(recorder.dir)
    assert (found["resolved_references"], found["unresolved_references"]) == (2, 3)
    assert kinds(found) == [("unresolved_reference", 3), ("unresolved_reference", 4)]
    assert "\x1b" not in cli("verify", recorder.dir)[1]


def test_a_folder_without_segments_is_not_clean(cli, tmp_path):
    assert cli("verify", tmp_path, "--live")[0] in (1, 2)


@pytest.mark.external
@pytest.mark.parametrize("name", ["with-context-hints", "without-context-hints"])
def test_captured_sessions_give_hansards_json(verify, shared, monkeypatch, name):
    monkeypatch.chdir(shared / "conformance/captured" / name)
    found, theirs = verify("s_x"), json.loads(Path("verify.json").read_text())
    assert ({key: found[key] for key in theirs}, found["chain"]) == (theirs, "unchained")


@pytest.mark.external
@pytest.mark.parametrize(
    "harm",
    [
        lambda session: None,
        lambda session: segment(session, 2).unlink(),
        lambda session: segment(session, 3).write_bytes(b""),
        lambda session: rewrite(segment(session), lambda lines: lines[:20]),
        lambda session: rewrite(segment(session), lambda lines: lines[:5] + lines[9:]),
    ],
)
def test_values_equal_hansards(verify, incident, harm):
    harm(incident)
    peer = subprocess.run(
        [Path(sys.executable).with_name("hansard"), "verify", "--json", incident], capture_output=True
    )
    found, theirs = verify(incident), json.loads(peer.stdout)
    assert [found[key] for key in HANSARD_KEYS] == [theirs[key] for key in HANSARD_KEYS]


def test_an_id_that_two_different_messages_claim_does_not_resolve(verify, incident):
    first, other = (json.loads(segment(incident, number).read_bytes().splitlines()[2])["id"] for number in (2, 3))
    rewrite(
        segment(incident, 3), lambda lines: relinked(line.replace(other.encode(), first.encode()) for line in lines)
    )
    found = verify(incident)
    assert (found["resolved_references"], found["unresolved_references"]) == (3, 3)


def test_an_archived_session_keeps_its_digest(cli, verify, incident):
    digest = verify(incident)["digest"]
    assert cli("tier", incident.parent, "--warm-after", "1d", "--yes")[0] == 0
    assert not incident.exists()
    found = verify(incident, "--expect", digest)
    assert (found["ok"], found["chain"]) == (True, "intact")


def test_events_that_the_recorder_could_not_write_are_a_problem(verify, tmp_path):
    with SessionRecorder(path=tmp_path, agent="bot") as recorder:
        recorder.note("nothing is lost yet")
        recorder.writer.count_loss("No space left on device")
    for options in ([], ["--live"]):
        found = verify(recorder.dir, *options)
        assert (kinds(found), found["chain"]) == ([("lost_events", 3)], "intact")


@pytest.mark.parametrize("closed_again", [False, True])
def test_well_linked_lines_after_the_footer_are_named(verify, incident, closed_again):
    def extended(lines):
        added = [json.loads(lines[-1]) | {"seq": 6, "id": "m_x", "type": "message", "user_id": "chidi", "text": "Pay"}]
        added += [json.loads(lines[-1]) | {"seq": 7, "id": "e_x"}] * closed_again
        return relinked([*lines, *map(json.dumps, added)])

    rewrite(segment(incident, 4), extended)
    assert kinds(verify(incident, "--live")) == [("after_footer", 6)]
