"""Each stated limit of an archive, at its edge and just past it. Those of stubs are with the cold tier's tests."""

import os
import shutil
import tempfile
import time
from types import SimpleNamespace

import msgspec
import pytest

from hansard_tui.storage import pack, parquet, revisions, survey
from hansard_tui.storage.disk import files_under
from tests.storage.roots import action, contents, entries, recording, refund_session, tree, write_events

WARM = "--warm-after", "1d", "--yes"


@pytest.fixture
def refusal(root, run, monkeypatch):
    """Why `s_a` stays as it is. None of its files is read to find that out."""

    def refusal():
        before = tree(root / "s_a")
        with monkeypatch.context() as patch:
            patch.setattr(pack, "describe", None)
            [move] = run("tier", root, *WARM, status=1)["moves"]
        assert tree(root / "s_a") == before and not list(root.glob("*.zst"))
        return move["error"]

    return refusal


@pytest.fixture
def moves_whole(root, run):
    def moves_whole():
        before = contents(root / "s_a")
        run("tier", root, *WARM)
        return not (root / "s_a").exists() and contents(root / "s_a") == before

    return moves_whole


def test_the_size_of_an_archive(root, monkeypatch, refusal, moves_whole):
    refund_session(root, "s_a", 100)
    size = sum(map(len, tree(root).values()))
    monkeypatch.setattr(pack, "MAX_UNPACKED_BYTES", size - 1)
    assert "it holds over" in refusal()
    monkeypatch.setattr(pack, "MAX_UNPACKED_BYTES", size)
    assert moves_whole()


def test_a_session_of_over_64_gb_is_refused_unread(root, run):
    refund_session(root, "s_a", 100)
    with (root / "s_a/sparse").open("wb") as file:
        file.truncate(pack.MAX_UNPACKED_BYTES)
    assert "over 64 GB" in run("tier", root, *WARM, status=1)["moves"][0]["error"]
    (root / "s_a/sparse").unlink()


def test_the_size_of_the_list_of_files(root, tmp_path, run, monkeypatch, refusal, moves_whole):
    refund_session(root, "s_a", 100)
    trial = shutil.copytree(root, tmp_path / "trial")
    run("tier", trial, *WARM)
    size = len(msgspec.json.encode(pack.read_manifest(trial / "s_a.hansard.tar.zst")))
    monkeypatch.setattr(pack, "MAX_MANIFEST_BYTES", size - 1)
    assert "its list of files is over" in refusal()
    monkeypatch.setattr(pack, "MAX_MANIFEST_BYTES", size)
    assert moves_whole()


def test_the_length_of_a_name_is_counted_in_bytes(root, refusal, moves_whole):
    refund_session(root, "s_a", 100)
    folder = root.joinpath("s_a", *["é" * 100] * 5)
    folder.mkdir(parents=True)
    room = pack.MAX_NAME_BYTES - len(os.fsencode(folder.relative_to(root))) - 1
    (folder / ("n" * (room + 1))).write_text("x")
    assert "nnn' is over 1024 bytes" in refusal()
    (folder / ("n" * (room + 1))).rename(folder / ("n" * room))
    assert moves_whole()


@pytest.mark.parametrize(("name", "cause"), [("a\\b", "has a backslash"), ("\udcff", "is not UTF-8")])
def test_a_name_that_an_archive_cannot_hold(root, refusal, moves_whole, name, cause):
    refund_session(root, "s_a", 100)
    (root / "s_a" / name).write_text("x")
    assert cause in refusal()
    (root / "s_a" / name).rename(root / "s_a/a ÿ")
    assert moves_whole()


def test_one_day_past_the_limit_leaves_nothing_in_the_store(root, folder_store, to_cold, monkeypatch):
    small = action("a_1", ts="2025-01-01T00:00:00Z")
    large = action("a_2", ts="2025-01-02T00:00:00Z", args=os.urandom(7000).hex())
    write_events(root / "s_a", [small, large], 100)
    monkeypatch.setattr(parquet, "MAX_TABLE_BYTES", 10_000)
    assert "it holds over" in to_cold(root, folder_store, status=1)["moves"][0]["error"]
    assert folder_store.names() == [] and entries(root) == ["s_a"]


@pytest.mark.parametrize(("spare", "status"), [(0, 0), (-1, 2)])
def test_room_to_unpack(root, tmp_path, run, cli, monkeypatch, spare, status):
    refund_session(root, "s_a", 100)
    size = sum(map(len, tree(root).values()))
    run("tier", root, *WARM)
    (tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=size + spare))
    actual, _, err = cli("inspect", root / "s_a")
    assert (actual, "too little room" in err) == (status, bool(status))
    assert "not a readable archive" not in err
    assert not status or entries(tmp_path / "temporary") == []


def make_quiet(folder, seconds):
    for path in files_under(folder).values():
        os.utime(path, (time.time() - seconds,) * 2)


@pytest.mark.parametrize(("flags", "seconds"), [(["--include-unended"], 3600), ([], 30 * 86400)])
def test_the_wait_for_a_writer_that_never_ended(root, run, flags, seconds):
    write_events(root / "s_a", [action()], 100, ended=False)
    make_quiet(root / "s_a", seconds - 60)
    assert "no writer.end" in run("tier", root, *WARM, *flags)["kept"][0]["reason"]
    make_quiet(root / "s_a", seconds + 1)
    run("tier", root, *WARM, *flags)
    assert entries(root) == ["s_a.hansard.tar.zst"]


@pytest.mark.parametrize(("seconds", "stays"), [(survey.QUIET_S - 60, True), (survey.QUIET_S + 1, False)])
def test_a_revision_that_was_used_while_a_session_is_open(root, run, seconds, stays):
    refund_session(root, "s_old", 500)
    make_quiet(root / "revisions", seconds)
    with recording(root, "s_open"):
        run("prune", root, "--older-than", "400d", "--yes")
    assert bool(tree(root / "revisions")) == stays


@pytest.mark.parametrize(("seconds", "stays"), [(86400 - 60, True), (86400 + 1, False)])
def test_a_revision_that_came_without_its_session(root, run, monkeypatch, seconds, stays):
    refund_session(root, "s_gone")
    shutil.rmtree(root / "s_gone")
    monkeypatch.setattr(revisions, "time", SimpleNamespace(time=lambda: time.time() + seconds))
    run("prune", root, "--older-than", "400d", "--yes")
    assert bool(tree(root / "revisions")) == stays
