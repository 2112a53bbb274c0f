"""`find` and `revs` say what they could not read, and `find` says when a match may be forged."""

import json
import resource
import shutil
from pathlib import Path

import pytest

from hansard_tui.search import catchup, chunks, growth, indexed
from hansard_tui.search.index import index_path
from hansard_tui.storage.catalog import open_listed
from tests.storage.roots import action, recording, refund, refund_session, write_events

EXAMPLES = Path(__file__).parents[2] / "examples"


def forge(folder):
    path = next(folder.glob("*.jsonl"))
    path.write_bytes(path.read_bytes().replace(b'"user_id":"amara"', b'"user_id":"chidi"'))


@pytest.mark.parametrize("tier", ["hot", "warm", "cold"])
def test_a_broken_chain_is_said_in_every_tier(root, folder_store, run, cli, tier):
    for name in ("s_forged", "s_sound"):
        refund_session(root, name, 100)
    write_events(root / "s_unchained", [action(name="refund")], 99)
    assert run("find", root, "tool=refund")["chain_broken"] == []
    forge(root / "s_forged")
    if tier != "hot":
        run("tier", root, f"--{tier}-after", "1d", *folder_store.flags, "--yes")

    for place in [root, *[folder_store.url] * (tier == "cold")]:
        found = run("find", place, "tool=refund")
        assert found["chain_broken"] == ["s_forged"]
        assert [match["chain_broken"] for match in found["matches"]] == [True, False, False]
    _, out, err = cli("find", root, "user=chidi", "tool=refund")
    assert "chain broken" in out and "the hash chain is broken in s_forged" in err
    assert cli("find", root, "user=amara")[2] == ""


@pytest.mark.parametrize("added", ["to an open segment", "after the footer", "as a new segment"])
def test_a_forged_line_is_noticed_in_a_session_that_is_indexed_as_it_grows(root, run, monkeypatch, added):
    reads = []
    monkeypatch.setattr(catchup, "open_listed", lambda listing: reads.append(listing) or open_listed(listing))
    monkeypatch.setattr(chunks, "CHUNK_ROWS", 4)
    for module in (growth, indexed):
        monkeypatch.setattr(module, "MOST_SHARE", 10)
    with recording(root, "s_a") as session:
        for _ in range(2):
            refund(session)
            assert run("find", root, "tool=refund")["chain_broken"] == []
        lines = session.path.read_bytes()
    assert len(reads) == 1
    if added == "to an open segment":
        session.path.write_bytes(lines)
    run("find", root, "tool=refund")
    forged = json.loads(lines.splitlines()[-1]) | {"id": "e_forged", "seq": 99}
    if added == "as a new segment":
        forged["w"] = "w_new"
    with (session.dir / f"{forged['w']}.jsonl").open("a") as file:
        file.write(json.dumps(forged) + "\n")
    assert run("find", root, "tool=refund")["chain_broken"] == ["s_a"]


@pytest.mark.parametrize("command", [["find", "tool=refund"], ["revs"]])
def test_sessions_that_may_not_be_read_are_named(root, run, unprivileged, command):
    refund_session(root, "s_packed", 100)
    run("tier", root, "--warm-after", "1d", "--yes")
    for name in ("s_open", "s_folder", "s_file", "s_file"):
        refund_session(root, name)
    (root / "project").mkdir()
    foreign = Path(shutil.copy(EXAMPLES / "sources/codex.jsonl", root / "project"))
    closed = [root / "s_folder", next((root / "s_file").glob("*.jsonl")), next(root.glob("*.zst")), foreign]
    for path in closed:
        path.chmod(0)

    words = command[0], root, *command[1:], "--json"
    for _ in range(2):
        status, out = unprivileged(*words)
        printed = json.loads(out)
        names = sorted(each["name"] for each in printed.get("unsearched") or printed["unreadable"])
        assert (status, names) == (1, ["project/codex.jsonl", "s_file", "s_folder", "s_packed"])
        assert len(printed["matches"]) == 2 if "matches" in printed else printed["revs"]
    for path in closed:
        path.chmod(0o700)
    assert unprivileged(*words)[0] == 0


@pytest.mark.parametrize("command", [["find", "x"], ["revs"]])
def test_a_root_with_nothing_readable_is_not_called_empty(root, unprivileged, command):
    refund_session(root, "s_a")
    (root / "s_a").chmod(0)
    status, out = unprivileged(command[0], root, *command[1:])
    assert status == 1 and ("not all of which" in out or "in what could be read" in out)


def test_a_lost_large_result_is_said(root, run):
    with recording(root, "s_a") as session, session.turn() as turn:
        turn.action(kind="tool", name="export").result(output="hay " * 200_000 + "needle")
    shutil.rmtree(session.dir / "objects")
    assert run("find", root, "needle")["damaged"] == ["s_a"]


def fill_disk():
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))


@pytest.mark.parametrize("indexed_before", [False, True])
def test_find_works_when_the_cache_disk_is_full(root, ids, unprivileged, indexed_before):
    done = [refund_session(root, "s_a", 2)]
    if indexed_before:
        ids(root, "tool=refund")
    done.append(refund_session(root, "s_b", 1))
    status, out = unprivileged("find", root, "tool=refund", "--json", before=fill_disk)
    found = json.loads(out)
    assert (status, [match["id"] for match in found["matches"]], found["indexed"]) == (0, done, 2 - indexed_before)


def test_prune_erases_its_index_when_the_cache_disk_is_full(root, ids, unprivileged):
    refund_session(root, "s_a", 500)
    ids(root, "tool=refund")
    assert unprivileged("prune", root, "--older-than", "400d", "--yes", before=fill_disk)[0] == 0
    assert not index_path(root).exists() and not (root / "s_a").exists()
