"""Sessions that earlier releases stored still open whole, in every form."""

import json
from pathlib import Path

import pytest

from hansard_tui.attribution.rules import cause_of
from hansard_tui.log.objects import object_refs, ref_of
from hansard_tui.storage.catalog import open_session
from tests.storage.roots import contents

STORED = Path(__file__).parents[1] / "fixtures/stored"
VERSIONS = ["v1", "v2"]


def facts(path):
    session, read = open_session(path).read_all(), contents(path)
    view, refs = session.view(), [ref for event in session.events for ref in object_refs(event.record())]
    return {
        "digest": read["digest"],
        "problems": read["problems"],
        "events": [event.id for event in session.events],
        "files": {name: ref_of(data) for name, data in read["files"].items()},
        "object_sizes": {ref: len(session.log.object(ref)) for ref in refs},
        "prompts": [revision.prompt for revision in read["revisions"]],
        "causes": {event.id: cause_of(view, event).people for event in view.attributed()},
    }


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("tier", ["hot", "warm", "cold"])
def test_opens_whole_with_the_same_digest(run, monkeypatch, version, tier):
    root, expected = STORED / version / tier, json.loads((STORED / version / "expected.json").read_text())
    monkeypatch.setenv("HANSARD_TUI_COLD", (STORED / version / "store").as_uri())

    assert facts(root / "s_stored") == expected
    assert run("verify", root / "s_stored", "--expect", expected["digest"])["digest"] == expected["digest"]
    matches = run("find", root, "customer_id=41822")["matches"]
    assert {match["tier"] for match in matches} == {tier}
    found = {match["id"]: [each["user_id"] for each in match["attribution"]["candidates"]] for match in matches}
    assert found == expected["causes"]


def test_a_stored_hold_holds_in_its_root_and_its_store(run, monkeypatch):
    root, store = STORED / "held/root", (STORED / "held/store").as_uri()
    monkeypatch.setenv("HANSARD_TUI_COLD", store)
    assert facts(root / "s_stored") == json.loads((STORED / "v1/expected.json").read_text())
    for place in (root, store):
        (kept,) = run("prune", place, "--older-than", "0s")["kept"]
        assert kept["reason"].startswith("held by dagny ") and kept["reason"].endswith(": a fictional dispute")
        assert {match["chain_broken"] for match in run("find", place, "customer_id=41822")["matches"]} == {False}


def test_an_index_that_does_not_know_of_chains_does_not_vouch_for_one(run, cli):
    words = "find", (STORED / "v1/store").as_uri(), "customer_id=41822"
    assert {match["chain_broken"] for match in run(*words)["matches"]} == {None}
    assert "does not say whether the hash chain is broken in s_stored" in cli(*words)[2]
