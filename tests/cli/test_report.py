import json

import pytest

from tests.conftest import INCIDENT
from tests.evidence.incident import copy_incident, segment


def test_the_report_holds_the_digest_that_verify_gives(cli, tmp_path):
    status, out, err = cli("report", INCIDENT, "a_06", "-o", tmp_path / "r.HTML", "--json")
    written = json.loads(out)
    assert (status, err, written["ok"], written["id"][:4]) == (0, "", True, "a_06")
    assert written["digest"] in (tmp_path / "r.HTML").read_text("utf-8")
    assert cli("verify", INCIDENT, "--expect", written["digest"])[0] == 0
    assert [path.name for path in tmp_path.iterdir()] == ["r.HTML"]


@pytest.mark.parametrize(
    ("event", "name", "complaint"),
    [
        ("a_06", "r.pdf", ".md or .html"),
        ("a_06", "nowhere/r.md", "cannot write"),
        ("a_06", "folder.md", "cannot write"),
        ("a_99", "r.md", "no event"),
    ],
)
def test_bad_input_is_refused_and_leaves_nothing(cli, tmp_path, event, name, complaint):
    (tmp_path / "folder.md").mkdir()
    status, out, err = cli("report", INCIDENT, event, "-o", tmp_path / name)
    assert (status, out) == (2, "")
    assert complaint in err
    assert [path.name for path in tmp_path.iterdir()] == ["folder.md"]


def test_a_damaged_log_is_reported_on_with_a_warning(cli, tmp_path):
    incident = copy_incident(tmp_path)
    segment(incident, 2).unlink()
    status, out, err = cli("report", incident, "a_02", "-o", tmp_path / "r.md")
    assert (status, out) == (0, f"Wrote {tmp_path / 'r.md'}\n")
    assert "problems in this log" in err


@pytest.mark.external
def test_other_tools_logs_are_unchained_and_can_be_reported_on(cli, shared, tmp_path):
    from hansard_tui.report import write_report
    from hansard_tui.storage.catalog import sessions_in

    reported = 0
    for path in sorted((shared / "samples").glob("*/*.json*")):
        for session in sessions_in(path):
            for event in session.view().attributed()[:4]:
                checked = write_report(session.view(), event, tmp_path / "r.html")
                assert (checked.integrity.state, checked.digest) == ("unchained", None)
                reported += 1
    assert reported > 20
    status, _, err = cli("verify", shared / "samples/claude-code/crud.jsonl", "--expect", "a" * 64)
    assert (status, "no digest" in err) == (2, True)
