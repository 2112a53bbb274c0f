import fcntl
import gc
import os
import shutil
import socket
import stat
import subprocess
import sys
import tarfile
import time

import pytest
import zstandard

from hansard_tui.search import catchup
from hansard_tui.search.find import find
from hansard_tui.search.index import index_path
from hansard_tui.storage import tier as move
from hansard_tui.storage.catalog import list_sessions, open_session
from hansard_tui.storage.disk import files_under
from hansard_tui.storage.layout import SessionPaths
from tests.storage.roots import (
    action,
    assert_same_when_cold,
    contents,
    entries,
    recording,
    refund,
    refund_session,
    tree,
    write_events,
)

WARM = ("--warm-after", "3d", "--yes")


def tiers(root):
    return {listing.name: listing.tier for listing in list_sessions(root)}


def leave_quiet(folder):
    for path in folder.iterdir():
        os.utime(path, (time.time() - 7200,) * 2)


def test_round_trip(root, store, run, ids, to_cold):
    done = refund_session(root, "s_a b%é", 100)
    path, expected = root / "s_a b%é", contents(root / "s_a b%é")
    assert expected["revisions"] and not expected["problems"]
    hot = run("find", root, "user=amara")["matches"]

    run("tier", root, *WARM)
    shutil.rmtree(root / "revisions")
    assert entries(root) == ["s_a b%é.hansard.tar.zst"]
    assert contents(path) == contents(SessionPaths(root, path.name).warm) == contents(root / "s_") == expected
    assert run("find", root, "user=amara")["indexed"] == 0
    index_path(root).unlink()
    assert run("find", root, "user=amara")["matches"] == [match | {"tier": "warm"} for match in hot]

    to_cold(root, store)
    assert entries(root) == ["s_a b%é.hansard-cold.json"]
    assert contents(path) == expected
    assert_same_when_cold(run("find", root, "user=amara")["matches"], hot)
    assert run("verify", path)["digest"] == expected["digest"]
    assert ids(path, "tool=refund") == [done]
    assert to_cold(root, store)["moves"] == []


def test_age_is_that_of_the_last_event_and_nothing_moves_without_yes(root, folder_store, run, cli, tmp_path):
    for name, days in [("s_new", 1), ("s_mid", 10), ("s_old", 100), ("s_resumed", 100), ("s_resumed", 1)]:
        refund_session(root, name, days)
    for path in files_under(root / "s_new").values():
        os.utime(path, (0, 0))
    before, words = tree(tmp_path), ["tier", root, "--warm-after", "3d", "--cold-after", "90d", *folder_store.flags]

    assert "Nothing was changed. Add --yes" in cli(*words)[1]
    assert [(move["sid"], move["to"]) for move in run(*words)["moves"]] == [("s_mid", "warm"), ("s_old", "cold")]
    assert tree(tmp_path) == before and entries(tmp_path) == ["root"]
    run(*words, "--yes")
    assert tiers(root) == {"s_new": "hot", "s_mid": "warm", "s_old": "cold", "s_resumed": "hot"}


def test_standard_tools_restore_a_warm_file(root, tmp_path, run):
    refund_session(root, "s_" + "long" * 30, 10)
    before = tree(root)
    run("tier", root, *WARM)
    with zstandard.open(next(root.glob("*.zst"))) as stream, tarfile.open(fileobj=stream, mode="r|") as archive:
        members = {member.name: archive.extractfile(member).read() for member in archive}
    assert members.pop(".hansard-archive.json") and members == before


def test_a_session_with_a_live_writer_is_left_alone(root, run):
    with recording(root, "s_a", 100) as session:
        refund(session)
        leave_quiet(session.dir)
        (kept,) = run("tier", root, *WARM, "--include-unended")["kept"]
        assert kept["reason"] == "a writer has it open"
    (session.dir / "w_starting.jsonl").touch()
    run("tier", root, *WARM)
    assert tiers(root) == {"s_a": "hot"}


def test_a_segment_without_an_end_moves_only_once_its_writer_is_known_to_be_dead(root, run):
    write_events(root / "s_unknown", [action()], 100, ended=False)
    with recording(root, "s_crashed", 100, meta={"host": socket.gethostname()}) as session:
        refund(session)
    session.path.write_bytes(session.path.read_bytes()[:-20])
    run("tier", root, *WARM, "--include-unended")
    assert tiers(root) == {"s_unknown": "hot", "s_crashed": "hot"}

    leave_quiet(root / "s_unknown")
    leave_quiet(root / "s_crashed")
    expected = contents(root / "s_crashed")
    assert "--include-unended" in run("tier", root, *WARM)["kept"][0]["reason"]
    assert tiers(root) == {"s_unknown": "hot", "s_crashed": "warm"}
    assert contents(root / "s_crashed") == expected
    run("tier", root, *WARM, "--include-unended")
    assert tiers(root)["s_unknown"] == "warm"


@pytest.mark.parametrize("tier", ["warm", "cold"])
def test_a_late_segment_opens_with_its_session_and_is_merged(root, store, run, ids, tmp_path, tier):
    words = ["tier", root, f"--{tier}-after", "3d", *store.flags, "--yes"]
    first = refund_session(root, "s_a", 100)
    whole = shutil.copytree(root, tmp_path / "whole")
    run(*words)
    following = open_session(root / "s_a").read_all()
    with recording(root, "s_a", 50) as session:
        late = refund(session, 7, prompt="A new prompt.")
        session.correct(target_id=first, field="args", value={"customer_id": 7}, user_id="bao")
    expected = contents(
        shutil.copytree(root, whole, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.hansard*")) / "s_a"
    )

    assert contents(root / "s_a") == expected
    assert [following.log.body(call) for call in following.read_all().view().calls()] == expected["bodies"][::2]
    assert ids(root, "customer_id=7") == [first, late]
    run(*words)
    shutil.rmtree(root / "revisions")
    assert len(entries(root)) == 1 and tiers(root) == {"s_a": tier}
    assert contents(root / "s_a") == expected
    assert ids(root, "customer_id=7") == [first, late]
    assert len(store.names()) == (3 if tier == "cold" else 0)  # one archive and two days; the old copy is gone


def test_correct_on_an_archived_session_is_kept(root, run, cli, ids):
    done = refund_session(root, "s_a", 100)
    run("tier", root, *WARM)
    assert cli("correct", root / "s_a", done, "name", "repay", "--as", "bao", "--reason", "typo")[0] == 0
    assert ids(root, "tool=repay") == [done]


@pytest.mark.parametrize(("packed", "late", "kept"), [(2, 4, [4]), (4, 2, [4]), (2, None, [2, 1])])
def test_two_files_of_one_name_lose_no_line(root, run, packed, late, kept):
    write_events(root / "s_a", [action("a_1"), {"type": "writer.end"}, action("a_2")], 100)
    path = root / "s_a/w_1.jsonl"
    lines = path.read_bytes().splitlines(keepends=True)
    path.write_bytes(b"".join(lines[:packed]))
    run("tier", root, *WARM)
    path.parent.mkdir()
    path.write_bytes(b"".join(lines[:late] if late else lines[3:]))
    run("tier", root, *WARM)

    assert not path.parent.exists()
    files = contents(root / "s_a")["files"]
    assert sorted((data.count(b"\n") for data in files.values()), reverse=True) == kept


@pytest.mark.parametrize("moment", ["pack", "publish"])
def test_a_segment_that_arrives_during_the_move_is_not_lost(root, cli, ids, monkeypatch, moment):
    done, step = [refund_session(root, "s_a", 100)], getattr(move, moment)

    def arrive(*arguments):
        done.append(refund_session(root, "s_a", 50))
        step(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(move, moment, arrive)
        cli("tier", root, *WARM)
    assert ids(root, "tool=refund") == done
    assert contents(root / "s_a")["problems"] == []


def test_a_search_that_is_overtaken_by_a_move_misses_nothing(root, run, ids, monkeypatch):
    done = refund_session(root, "s_a", 100)

    def open_then_move(listing):
        session = open_session(listing.path)
        run("tier", root, *WARM)
        return session

    monkeypatch.setattr(catchup, "open_listed", open_then_move)
    assert [match.id for match in find(root, ["tool=refund"]).matches] == ids(root, "tool=refund") == [done]


def test_a_different_session_under_an_archived_name_overwrites_nothing(root, run):
    refund_session(root, "s_a", 100)
    run("tier", root, *WARM)
    write_events(root / "s_a", [action()], 50, sid="s_other")
    before = tree(root)
    assert "two sessions have this name" in run("tier", root, *WARM, status=1)["unreadable"][0]["reason"]
    assert tree(root) == before
    assert run("find", root, "tool=refund")["damaged"] == ["s_a"]


@pytest.mark.parametrize("odd", ["link", "pipe", "other log", "bad name", "linked folder"])
def test_what_cannot_be_packed_exactly_is_left_and_the_rest_moves(root, tmp_path, run, odd):
    refund_session(root, "s_a", 100)
    refund_session(root, "s_b", 100)
    spoil = {
        "link": lambda: (root / "s_a/secret").symlink_to(tmp_path / "secret"),
        "pipe": lambda: os.mkfifo(root / "s_a/pipe"),
        "other log": lambda: (root / "s_a/other.jsonl").write_text('{"type": "user"}\n'),
        "bad name": lambda: (root / "s_a/\udcff").touch(),
        "linked folder": lambda: (root / "s_a").symlink_to((root / "s_a").rename(tmp_path / "s_a")),
    }
    spoil[odd]()
    before = files_under(root / "s_a")
    run("tier", root, *WARM, status=1)
    assert tiers(root) == {"s_a": "hot", "s_b": "warm"} and files_under(root / "s_a") == before


def test_copies_are_no_more_readable_than_their_source(root, folder_store, run, to_cold, tmp_path):
    write_events(root / "s_private", [action()], 100)
    write_events(root / "s_shared", [action()], 100)
    for name, mode in [("s_private", 0o700), ("s_shared", 0o750)]:
        (root / name).chmod(mode)
        (root / name / "w_1.jsonl").chmod(0o644)
    run("tier", root, *WARM)
    assert [stat.S_IMODE(path.stat().st_mode) for path in sorted(root.iterdir())] == [0o600, 0o640]
    (tmp_path / "cold store").mkdir(mode=0o755)
    to_cold(root, folder_store)
    assert {stat.S_IMODE(path.stat().st_mode) for path in files_under(tmp_path / "cold store").values()} == {0o600}


def test_the_unpacked_copy_is_private_and_goes_with_its_last_event(root, run):
    refund_session(root, "s_a", 100)
    run("tier", root, *WARM)
    session = open_session(root / "s_a").read_all()
    scratch = session.log.directory.parents[1]
    assert stat.S_IMODE(scratch.stat().st_mode) == 0o700
    message = session.view().of_type("message")[0]
    del session
    gc.collect()
    assert message.record()["text"] == "Please refund this order"
    del message
    gc.collect()
    assert not scratch.exists()


def test_one_run_at_a_time(root, cli):
    descriptor = os.open(root, os.O_RDONLY)
    fcntl.flock(descriptor, fcntl.LOCK_EX)
    status, _, err = cli("tier", root, *WARM)
    os.close(descriptor)
    assert status == 2 and "another tier or prune" in err


def test_a_session_is_not_taken_for_a_root(root, cli):
    refund_session(root, "s_a", 100)
    assert "is a session" in cli("tier", root / "s_a", *WARM)[2]
    assert "inside the session" in cli("tier", root, "--cold-after", "1d", "--cold", (root / "s_a/x").as_uri())[2]


def test_a_warm_search_loads_no_cloud_library(root, run):
    refund_session(root, "s_a", 100)
    run("tier", root, *WARM)
    program = "import sys; from hansard_tui.cli import main; main(sys.argv[1:]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program, "find", root, "tool=refund"], text=True).split()
    assert "match" in loaded and not {"obstore", "pyarrow", "textual"} & set(loaded)
