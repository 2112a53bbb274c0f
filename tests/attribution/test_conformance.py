import json

import pytest

from hansard_tui.storage.catalog import open_session
from tests.attribution.scenarios import scenario
from tests.conftest import ROUNDS
from tests.logs import encode, verdicts

pytestmark = pytest.mark.external


def test_all_reference_cases(shared, tmp_path):
    cases = [json.loads(line) for line in (shared / "conformance/cases.jsonl").read_text().splitlines()]
    assert len(cases) == 600
    for case in cases:
        folder = tmp_path / case["sid"]
        folder.mkdir()
        for w, records in case["segments"].items():
            (folder / f"{w}.jsonl").write_bytes(b"".join(map(encode, records)))
        session = open_session(folder).read_all()
        assert [event.id for event in session.events] == case["order"], case["sid"]
        assert verdicts(session.view()) == case["corrected"], case["sid"]
        assert verdicts(session.view(raw=True)) == case["raw"], case["sid"]


def without_sentences(document):
    for event in document.get("events", ()):
        event.get("attribution", {}).pop("evidence", None)
        event.get("attribution", {}).get("markers", []).sort()
    if "nudge" in document:
        document["nudge"] = bool(document["nudge"])
    return document


@pytest.mark.parametrize("name", ["with-context-hints", "without-context-hints"])
@pytest.mark.parametrize("command", ["replay", "inspect", "verify"])
def test_captured_sessions_give_the_recorded_json(shared, cli, monkeypatch, name, command):
    monkeypatch.chdir(shared / "conformance/captured" / name)
    expected = without_sentences(json.loads((shared / "conformance/captured" / name / f"{command}.json").read_text()))
    status, out, _ = cli(command, "s_x", "--json")
    ours = without_sentences(json.loads(out))
    assert status == 0
    for event in ours.get("events", ()):
        assert ("attribution" in event) == bool(event.pop("answer", None))  # our one addition
    assert {key: ours[key] for key in expected} == expected


def test_seeded_sessions_agree_with_hansard(tmp_path):
    import hansard

    for seed in range(400 * ROUNDS):
        folder = scenario(seed).write(tmp_path / str(seed))
        session, theirs = open_session(folder).read_all(), list(hansard.read_session(folder))
        for raw in (False, True):
            expected = {
                event_id: {
                    "method": verdict.method,
                    "confidence": verdict.confidence,
                    "candidates": [[candidate.user_id, candidate.message_id] for candidate in verdict.candidates],
                    "markers": sorted(verdict.markers),
                }
                for event_id, verdict in hansard.attribute(theirs, use_corrections=not raw).items()
            }
            assert verdicts(session.view(raw=raw)) == expected, seed
