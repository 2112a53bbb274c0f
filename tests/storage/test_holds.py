"""A held session is never pruned: in any tier, by any account, through its root or its store."""

import json
import shutil
import stat
from pathlib import Path

import pytest

from hansard_tui.errors import HansardError
from hansard_tui.storage import holds, prune
from hansard_tui.storage.catalog import open_log
from hansard_tui.storage.holds import FOLDER, hold_for_bookmarks
from hansard_tui.storage.settings import Store, remember
from tests.storage.roots import contents, entries, refund_session, tree

PRUNE = ("--older-than", "400d", "--yes")


def reasons(report):
    return [each["reason"] for each in report["kept"]]


@pytest.mark.parametrize("placed", ["before", "after"])
@pytest.mark.parametrize("tier", ["hot", "warm", "cold"])
def test_a_hold_is_honoured_in_every_tier_until_it_is_released(root, store, run, new_machine, tier, placed):
    store.names()  # makes a folder store
    refund_session(root, "s_case", 500)
    expected = contents(root / "s_case")
    hold = ["hold", root / "s_c", "--reason", "legal hold"]
    move = ["tier", root, f"--{tier}-after", "1d", *store.flags, "--yes"]
    for words in [hold, move] if placed == "before" else [move, hold]:
        if words is hold or tier != "hot":
            run(*words)

    new_machine()
    remember(Store(store.url, store.endpoint))
    (reason,) = reasons(run("prune", root, *PRUNE))
    assert reason.startswith("held by ") and reason.endswith(": legal hold")
    if tier == "cold":
        assert reasons(run("prune", store.url, *PRUNE)) == [reason]
    assert contents(root / "s_case") == expected

    released = run("hold", root / "s_case", "--release")
    assert (released["held"], [each["reason"] for each in released["released"]]) == (False, ["legal hold"])
    run("prune", root, *PRUNE)
    assert tree(root) == {} and store.names() == []


def test_holds_add_up_follow_a_rename_and_leave_the_log_alone(root, run, cli):
    refund_session(root, "s_a", 500)
    before = tree(root / "s_a")
    for reason in ("audit", "audit", "case 7"):
        held = run("hold", root / "s_a", "--reason", reason)
    assert sorted(each["reason"] for each in held["holds"]) == ["audit", "case 7"]
    assert tree(root / "s_a") == before
    (root / "s_a").rename(root / "s_renamed")
    out = cli("prune", root, *PRUNE)[1]
    assert "audit" in out and "case 7" in out and "0 of 1 session deleted" in out


def test_a_hold_can_be_placed_from_a_machine_with_no_root(root, store, run, to_cold):
    refund_session(root, "s_a", 500)
    to_cold(root, store)
    run("hold", f"{store.url}/s_a", "--reason", "audit")
    assert "audit" in reasons(run("prune", root, *PRUNE))[0]
    assert not run("hold", root / "s_a", "--release")["held"]
    assert run("prune", root, *PRUNE)["to_delete"][0]["deleted"]


def test_a_copy_of_a_root_cannot_release_the_originals_hold(root, folder_store, tmp_path, run, to_cold):
    refund_session(root, "s_a", 500)
    run("hold", root / "s_a")
    to_cold(root, folder_store)
    assert run("hold", shutil.copytree(root, tmp_path / "copy") / "s_a", "--release", status=1)["held"]
    assert run("prune", folder_store.url, *PRUNE)["to_delete"] == []
    assert not run("hold", root.rename(tmp_path / "moved") / "s_a", "--release")["held"]


def test_with_the_store_down_the_root_is_held_and_the_rest_is_said(root, folder_store, tmp_path, run, cli, to_cold):
    refund_session(root, "s_a", 500)
    to_cold(root, folder_store)
    (tmp_path / "cold store").rename(tmp_path / "away")
    status, _, err = cli("hold", root / "s_a")
    assert status == 2 and "held in its root, but not yet against `prune URL`" in err
    (tmp_path / "away").rename(tmp_path / "cold store")
    assert run("prune", root, *PRUNE)["to_delete"] == []
    assert len(run("hold", root / "s_a")["holds"]) == 1
    assert run("prune", folder_store.url, *PRUNE)["to_delete"] == []


@pytest.mark.parametrize("text", ["", "{", '{"version": 2}', "[" * 100_000])
def test_a_hold_that_cannot_be_read_still_holds(root, run, text):
    refund_session(root, "s_a", 500)
    run("hold", root / "s_a")
    next((root / FOLDER).iterdir()).write_text(text)
    assert "its record cannot be read" in reasons(run("prune", root, *PRUNE))[0]


def test_nothing_goes_if_the_holds_cannot_be_listed(root, run, unprivileged):
    refund_session(root, "s_a", 500)
    (root / FOLDER).mkdir(mode=0)
    status, out = unprivileged("prune", root, *PRUNE, "--json")
    assert status == 1 and "Permission denied" in json.loads(out)["unreadable"][0]["reason"]
    assert (root / "s_a").is_dir()


def test_a_hold_that_is_placed_during_a_run_counts(root, run, monkeypatch):
    refund_session(root, "s_a", 500)
    carry_out = prune._carry_out
    monkeypatch.setattr(prune, "_carry_out", lambda *rest: run("hold", root / "s_a") and carry_out(*rest))
    assert "held by" in run("prune", root, *PRUNE, status=1)["to_delete"][0]["error"]
    assert (root / "s_a").is_dir()


def test_holds_are_as_open_as_their_root(root, run):
    refund_session(root, "s_a", 500)
    root.chmod(0o2770)
    run("hold", root / "s_a")
    modes = [stat.S_IMODE(path.stat().st_mode) for path in (root / FOLDER, *(root / FOLDER).iterdir())]
    assert modes == [0o2770, 0o660]


def test_bookmarks_hold_until_each_user_has_removed_theirs(root, run, monkeypatch):
    refund_session(root, "s_a", 500)
    log = open_log(root / "s_a")
    for user, any_left in [("amara", True), ("bao", True), ("amara", False)]:
        monkeypatch.setattr(holds.getpass, "getuser", lambda user=user: user)
        hold_for_bookmarks(log, any_left=any_left)
    (reason,) = reasons(run("prune", root, *PRUNE))
    assert reason.startswith("held by bao ") and reason.endswith(": bookmarked") and "amara" not in reason


def test_a_bookmark_says_when_it_could_not_hold(root):
    refund_session(root, "s_a", 500)
    (root / FOLDER).touch()
    with pytest.raises(HansardError, match="another account's prune may delete this session"):
        hold_for_bookmarks(open_log(root / "s_a"), any_left=True)


def test_nothing_is_written_beside_another_tools_log(root, cli):
    log = Path(shutil.copy(Path(__file__).parents[2] / "examples/sources/codex.jsonl", root))
    hold_for_bookmarks(open_log(log), any_left=True)
    status, _, err = cli("hold", log)
    assert (status, entries(root)) == (2, ["codex.jsonl"]) and "prune never deletes" in err


@pytest.mark.parametrize(
    "words", [["s_none"], ["."], ["s_a", "--reason", "x" * 2001], ["s_a", "--release", "--reason=x"]]
)
def test_a_mistake_holds_nothing(root, cli, words):
    refund_session(root, "s_a")
    assert cli("hold", root / words[0], *words[1:])[0] == 2
    assert not (root / FOLDER).exists()
