import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from hansard_tui.search.index import index_path
from hansard_tui.storage import revisions
from hansard_tui.storage.bookmarks import Bookmarks
from hansard_tui.storage.catalog import list_sessions
from tests.storage.roots import action, contents, entries, recording, refund, refund_session, tree, write_events

OLD = ("--older-than", "400d")


def names(root):
    return [listing.name for listing in list_sessions(root)]


def test_deletes_from_every_tier_with_the_index_entries(root, store, run, ids, cli, to_cold):
    refund_session(root, "s_cold", 900, "zanzibar1")
    to_cold(root, store)
    refund_session(root, "s_warm", 800, "zanzibar2")
    run("tier", root, "--warm-after", "1d", "--yes")
    refund_session(root, "s_hot", 700, "zanzibar3")
    young = refund_session(root, "s_young", 399)
    (root / "notes").mkdir()
    assert len(ids(root, "tool=refund")) == 4 and len(ids(store.url, "tool=refund")) == 1
    indexes, before = [index_path(root), index_path(store.url)], tree(root)
    assert all(b"zanzibar" in path.read_bytes() for path in indexes)

    assert "3 of 4 sessions would be deleted" in cli("prune", root, *OLD)[1]
    assert tree(root) == before and store.names()
    report = run("prune", root, *OLD, "--yes")

    assert [(each["tier"], each["deleted"]) for each in report["to_delete"]] == [
        (t, True) for t in ("cold", "hot", "warm")
    ]
    assert entries(root) == ["notes", "revisions", "s_young"] and store.names() == []
    assert not any(b"anzibar" in path.read_bytes() for path in indexes)
    assert ids(root, "tool=refund") == [young]


def test_the_floor_holds_until_it_is_lowered(root, cli):
    refund_session(root, "s_a", 183.9)
    refund_session(root, "s_b", 184.1)
    status, _, err = cli("prune", root, "--older-than", "30d", "--yes")
    assert status == 2 and "--floor" in err and names(root) == ["s_a", "s_b"]
    assert cli("prune", root, "--older-than", "184d", "--yes")[0] == 0 and names(root) == ["s_a"]
    assert cli("prune", root, "--older-than", "30d", "--floor", "30d", "--yes")[0] == 0 and names(root) == []


@pytest.mark.parametrize("tier", ["hot", "warm", "cold"])
def test_spares_bookmarked_unreadable_and_resumed_sessions(root, folder_store, run, tier):
    Bookmarks("s_marked").set(refund_session(root, "s_marked", 500), "the incident")
    (root / "s_marked").rename(root / "s_renamed")
    write_events(root / "s_damaged", [action(), {"v": 4}], 500)
    write_events(root / "s_undated", [action(ts="yesterday")], 500)
    write_events(root / "s_mended", [action(name=5)], 500)
    refund_session(root, "s_resumed", 500)
    if tier != "hot":
        run("tier", root, f"--{tier}-after", "1d", *folder_store.flags, "--yes")
    refund_session(root, "s_resumed", 1)

    report = run("prune", root, *OLD, "--yes", status=1)
    assert [each["name"] for each in report["unreadable"]] == ["s_damaged", "s_undated"]
    assert names(root) == ["s_damaged", "s_renamed", "s_resumed", "s_undated"]


def test_spares_open_sessions_junk_and_damaged_archives(root, run):
    refund_session(root, "s_packed", 500)
    run("tier", root, "--warm-after", "1d", "--yes")
    warm = next(root.glob("*.zst"))
    warm.write_bytes(warm.read_bytes()[:-200])
    (root / "junk").mkdir()
    (root / "junk/w_1.jsonl").write_text("x\n")
    with recording(root, "s_open", 500) as session:
        refund(session)
        before = tree(root)
        report = run("prune", root, *OLD, "--yes", "--include-unended", status=1)
        assert tree(root) == before
    assert [each["name"] for each in report["unreadable"]] == ["junk", "s_packed"]


def test_one_host_does_not_delete_anothers_session_of_the_same_name(tmp_path, store, run, to_cold):
    refund_session(tmp_path / "one", "s_a", 500)
    expected = contents(shutil.copytree(tmp_path / "one", tmp_path / "two") / "s_a")
    to_cold(tmp_path / "one", store)
    to_cold(tmp_path / "two", store)
    run("prune", tmp_path / "one", *OLD, "--yes")
    assert contents(tmp_path / "two/s_a") == expected


def test_a_stub_stays_if_its_copy_is_not_in_the_store_that_was_named(
    root, folder_store, tmp_path, run, to_cold, new_machine
):
    refund_session(root, "s_a", 500)
    to_cold(root, folder_store)
    new_machine()
    (tmp_path / "other").mkdir()
    run("prune", root, *OLD, "--cold", (tmp_path / "other").as_uri(), "--yes", status=1)
    assert names(root) == ["s_a"]


@pytest.mark.parametrize("way", ["prune", "warm", "cold"])
def test_a_revision_leaves_the_root_with_the_last_hot_session_that_needs_it(root, folder_store, run, way):
    refund_session(root, "s_young", 10, prompt="Kept.")
    needed, expected = tree(root / "revisions"), contents(root / "s_young")
    refund_session(root, "s_old", 500, prompt="The customer is 41822.")
    refund_session(root, "s_older", 600, prompt="Kept.")
    old = contents(root / "s_old")

    if way == "prune":
        assert run("prune", root, *OLD)["revision_files"] == run("prune", root, *OLD, "--yes")["revision_files"] == 2
    else:
        assert run("tier", root, f"--{way}-after", "400d", *folder_store.flags, "--yes")["revision_files"] == 2
        assert contents(root / "s_old") == old
    assert tree(root / "revisions") == needed and contents(root / "s_young") == expected


def test_a_revision_that_may_be_about_to_be_named_goes_later(root, run, monkeypatch):
    refund_session(root, "s_old", 500)
    before = tree(root / "revisions")
    with recording(root, "s_open"):
        run("prune", root, *OLD, "--yes")
    run("prune", root, *OLD, "--yes")
    assert names(root) == ["s_open"] and tree(root / "revisions") == before
    monkeypatch.setattr(revisions, "STRAY_S", 0)
    run("prune", root, *OLD, "--yes")
    assert tree(root / "revisions") == {}


def test_a_revision_that_a_recorder_takes_up_during_the_run_stays(root, run, monkeypatch):
    refund_session(root, "s_old", 500)
    move = shutil.move

    def record_then_move(source, target):
        if not (root / "s_new").exists():
            time.sleep(0.02)  # file times are coarse
            refund_session(root, "s_new")
        return move(source, target)

    monkeypatch.setattr(shutil, "move", record_then_move)
    run("prune", root, *OLD, "--yes")
    assert contents(root / "s_new")["problems"] == []


@pytest.mark.parametrize(("ours", "quiet_days", "goes"), [(True, 1, True), (False, 29, False), (False, 31, True)])
def test_a_session_whose_container_was_stopped_goes(root, run, ours, quiet_days, goes):
    if ours:
        with recording(root, "s_a", 500, meta={"host": "3f9c2a"}) as session:
            refund(session)
            lines = session.path.read_bytes()
        session.path.write_bytes(lines)
    else:
        write_events(root / "s_a", [action()], 500, ended=False)
    os.utime(next((root / "s_a").glob("*.jsonl")), (time.time() - quiet_days * 86400,) * 2)
    run("prune", root, *OLD, "--yes")
    assert names(root) == ([] if goes else ["s_a"])


def test_a_store_is_pruned_by_its_url_with_or_without_stubs(tmp_path, store, run, ids, cli, to_cold):
    refund_session(tmp_path / "gone", "s_lost", 500, "zanzibar1")
    refund_session(tmp_path / "kept", "s_old", 450, "zanzibar2")
    write_events(tmp_path / "kept/s_damaged", [action(), {"v": 4}], 500)
    young = refund_session(tmp_path / "kept", "s_young", 100)
    for name in ("gone", "kept"):
        to_cold(tmp_path / name, store)
    shutil.rmtree(tmp_path / "gone")
    assert len(ids(store.url, "tool=refund")) == 3
    before = store.names()

    assert "2 of 4 sessions would be deleted" in cli("prune", store.url, *OLD)[1]
    assert "--floor" in cli("prune", store.url, "--older-than", "30d", "--yes")[2]
    assert store.names() == before
    report = run("prune", store.url, *OLD, "--yes", status=1)

    assert [(each["sid"], each["deleted"]) for each in report["to_delete"]] == [("s_lost", True), ("s_old", True)]
    assert report["to_delete"][0]["path"].startswith(f"{store.url}/s_lost@")
    assert [each["sid"] for each in report["unreadable"]] == ["s_damaged"]
    assert len(store.names()) == 4
    assert not any(b"anzibar" in path.read_bytes() for path in index_path(store.url).parent.iterdir())
    assert ids(store.url, "tool=refund") == [young]
    copy = shutil.copytree(tmp_path / "kept", tmp_path / "copy")
    shutil.rmtree(tmp_path / "kept")
    run("prune", copy, *OLD, "--yes", status=1)  # a stub whose archive is gone goes, whoever made it
    assert names(copy) == ["s_damaged", "s_young"]


@pytest.mark.external
def test_takes_the_flags_and_gives_the_keys_of_hansard(root, run):
    refund_session(root, "s_old", 500)
    refund_session(root, "s_young", 10)
    words = ["prune", root, *OLD, "--no-color"]
    theirs = json.loads(subprocess.check_output([Path(sys.executable).with_name("hansard"), *words, "--json"]))
    ours = run(*words)
    for key, value in theirs.items():
        if key in ("to_delete", "kept"):
            (entry,), (our_entry,) = value, ours[key]
            assert our_entry["age_seconds"] == pytest.approx(entry.pop("age_seconds"), abs=60)
            assert entry.items() <= our_entry.items()
        else:
            assert ours[key] == value or key == "now"
