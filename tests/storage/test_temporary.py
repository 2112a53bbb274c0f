"""An unpacked session does not outlive the process that opened it."""

import os
import signal
import subprocess
import sys

import pytest

from tests.storage.roots import entries, refund_session


@pytest.fixture
def follow(root, tmp_path, run):
    """Starts a command that keeps an archived session open, with its own temporary folder."""
    refund_session(root, "s_a", 100)
    run("tier", root, "--warm-after", "1d", "--yes")
    (tmp_path / "tmp").mkdir()
    started = []

    def start(**options):
        words = [sys.executable, "-m", "hansard_tui", "replay", root / "s_a", "--follow"]
        environment = os.environ | {"TMPDIR": str(tmp_path / "tmp")}
        started.append(subprocess.Popen(words, env=environment, stdout=subprocess.PIPE, **options))
        assert started[-1].stdout.readline()
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_removes_it(follow, tmp_path, number):
    process = follow(preexec_fn=lambda: signal.signal(number, signal.SIG_DFL))
    assert len(entries(tmp_path / "tmp")) == 1
    process.send_signal(number)
    assert process.wait() == -number
    assert entries(tmp_path / "tmp") == []


def test_a_signal_that_was_ignored_stays_ignored(follow):
    process = follow(preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN))
    process.send_signal(signal.SIGHUP)
    process.terminate()
    assert process.wait() == -signal.SIGTERM


def test_the_next_process_removes_what_a_killed_one_left_and_no_other(follow, tmp_path):
    killed = follow()
    (left,) = entries(tmp_path / "tmp")
    follow()
    (in_use,) = set(entries(tmp_path / "tmp")) - {left}
    killed.kill()
    killed.wait()
    follow()
    assert {left, in_use} & set(entries(tmp_path / "tmp")) == {in_use}
