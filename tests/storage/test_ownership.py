"""A copy of a root shares its cold archives with the original, and must never delete them."""

import json
import os
import shutil

import pytest

from hansard_tui.storage import ownership
from hansard_tui.storage.workspace import Workspace
from tests.storage.roots import action, contents, entries, refund_session, write_events

PRUNE = ("--older-than", "400d", "--yes")


@pytest.fixture
def original(root, store, to_cold):
    """What the root's one session, now cold, holds."""
    refund_session(root, "s_a", 500)
    expected = contents(root / "s_a")
    to_cold(root, store)
    return expected


@pytest.mark.parametrize("copy_file", [shutil.copy2, os.link])
def test_pruning_a_copy_leaves_the_archive(root, original, store, tmp_path, cli, run, copy_file):
    copy = shutil.copytree(root, tmp_path / "copy", copy_function=copy_file)
    status, out, _ = cli("prune", copy, *PRUNE)
    assert status == 0 and f"{root} stays" in out
    assert entries(copy) == ["revisions"] and contents(root / "s_a") == original
    run("prune", root, *PRUNE)
    assert store.names() == []


def test_merging_a_late_segment_in_a_copy_leaves_the_archive(root, original, store, tmp_path, run, to_cold):
    copy = shutil.copytree(root, tmp_path / "copy")
    write_events(copy / "s_a", [action()], 450)
    to_cold(copy, store)
    assert len(contents(copy / "s_a")["files"]) == len(original["files"]) + 1
    run("prune", copy, *PRUNE)
    assert contents(root / "s_a") == original and len(store.names()) == 2


@pytest.mark.parametrize("doubt", ["another host", "the original has moved", "a stub with no owner"])
def test_in_doubt_it_takes_a_flag(root, original, store, tmp_path, run, to_cold, monkeypatch, doubt):
    copy = shutil.copytree(root, tmp_path / "copy")
    if doubt == "another host":
        monkeypatch.setattr(ownership.socket, "gethostname", lambda: "elsewhere")
    elif doubt == "the original has moved":
        root = root.rename(tmp_path / "moved")
    else:
        stub = copy / "s_a.hansard-cold.json"
        stub.write_text(json.dumps(json.loads(stub.read_text()) | {"owner": None}))
    write_events(copy / "s_a", [action()], 450)

    for report in (run("prune", copy, *PRUNE), to_cold(copy, store)):
        assert "--include-shared" in report["kept"][0]["reason"]
    assert contents(root / "s_a") == original
    run("prune", copy, *PRUNE, "--include-shared")
    assert store.names() == []


@pytest.mark.parametrize("change", ["renamed", "seen from a new container", "restored in place"])
def test_the_root_itself_stays_the_owner(root, original, store, tmp_path, run, monkeypatch, change):
    if change == "renamed":
        root = root.rename(tmp_path / "moved")
    elif change == "restored in place":
        shutil.copytree(root.rename(tmp_path / "backup"), root)
    else:
        monkeypatch.setattr(ownership.socket, "gethostname", lambda: "3f9c2a")
    run("prune", root, *PRUNE)
    assert store.names() == []


def test_a_copy_taken_during_an_upload_does_not_clear_it_away(root, store, tmp_path, run, to_cold, monkeypatch):
    refund_session(root, "s_a", 100)
    expected, doubt = contents(root / "s_a"), Workspace.doubt
    with monkeypatch.context() as patch:
        patch.setattr(Workspace, "doubt", lambda *rest: doubt(*rest) or shutil.copytree(root, tmp_path / "copy"))
        to_cold(root, store)
    run("prune", tmp_path / "copy", *PRUNE)
    assert contents(root / "s_a") == expected
