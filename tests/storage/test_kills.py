"""SIGKILL before each step in turn: nothing is lost, and the next run finishes."""

import json
import shutil
import signal
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest

from hansard_tui.search.index import index_path
from hansard_tui.storage.catalog import list_sessions
from tests.storage.roots import action, contents, entries, refund_session, write_events


@pytest.fixture
def killed():
    """Runs a command for a number of steps, and says whether it had more to take."""
    program = [sys.executable, Path(__file__).with_name("killer.py")]
    with subprocess.Popen(program, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as killer:

        def run(steps, words):
            killer.stdin.write(json.dumps([steps, list(map(str, words))]).encode() + b"\n")
            killer.stdin.flush()
            status = int(killer.stdout.readline())
            assert status in (0, -signal.SIGKILL)
            return status != 0

        yield run


@pytest.fixture
def trials(tmp_path, store, run):
    """For each number of steps, a new root and a new prefix in the store, with one session in a starting state."""
    refund_session(tmp_path / "template", "s_a", 300)

    def each(start):
        base = store.url
        for steps in count():
            root = shutil.copytree(tmp_path / "template", tmp_path / f"root{steps}")
            store.url = store.flags[1] = f"{base}/{steps}"
            if start != "hot":
                run("tier", root, f"--{start.split('+')[0]}-after", "1d", *store.flags, "--yes")
            if start.endswith("+late"):
                write_events(root / "s_a", [action(args={"customer_id": 41822})], 250)
            yield steps, root

    return each


@pytest.mark.parametrize(
    ("start", "target"),
    [("hot", "warm"), ("hot", "cold"), ("warm+late", "warm"), ("warm+late", "cold"), ("cold+late", "cold")],
)
def test_tier(trials, killed, store, run, ids, start, target):
    for steps, root in trials(start):
        expected, words = contents(root / "s_a"), ["tier", root, f"--{target}-after", "1d", *store.flags, "--yes"]
        was_killed = killed(steps, words)
        assert contents(root / "s_a") == expected
        assert len(ids(root, "customer_id=41822")) == 1 + start.endswith("+late")

        run(*words)
        assert contents(root / "s_a") == expected
        assert [listing.tier for listing in list_sessions(root)] == [target] and len(entries(root)) == 2
        assert len({Path(name).name[:49] for name in store.names()}) == (target == "cold"), "one copy's files, no more"
        if not was_killed:
            break
    assert steps >= 3


@pytest.mark.parametrize("start", ["hot", "cold+late"])
def test_prune(trials, killed, store, run, ids, start):
    for steps, root in trials(start):
        write_events(root / "s_young", [action()])
        expected, words = contents(root / "s_a"), ["prune", root, "--older-than", "200d", "--yes"]
        assert ids(root, "customer_id=41822")
        was_killed = killed(steps, words)
        if start == "hot" and (root / "s_a").exists():
            assert contents(root / "s_a") == expected

        run(*words)
        assert entries(root) == ["revisions", "s_young"] and store.names() == []
        assert b"41822" not in index_path(root).read_bytes()
        if not was_killed:
            break
    assert steps >= 2


def test_prune_of_a_store(trials, killed, store, run):
    for steps, _ in trials("cold"):
        words = ["prune", store.url, "--older-than", "200d", "--yes"]
        was_killed = killed(steps, words)
        run(*words)
        assert store.names() == []
        if not was_killed:
            break
    assert steps >= 4
