"""What the benchmarks share. Each `bench_*.py` has `run(scratch)`, which yields a `Result` for each row."""

import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from tests.conftest import SHARED

OURS = str(Path(sys.executable).with_name("hansard-tui"))
PEER = str(Path(sys.executable).with_name("hansard"))


class Result(NamedTuple):
    work: str
    measured: str
    target: str
    met: bool | None  # None when there is no target


class Run(NamedTuple):
    seconds: float
    megabytes: float


# A child's peak memory starts at that of its parent, so a small process does the starting.
_LAUNCHER = """
import os, sys, time
start = time.perf_counter()
pid = os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=[(os.POSIX_SPAWN_OPEN, 1, os.devnull, 1, 0)])
_, status, usage = os.wait4(pid, 0)
print(time.perf_counter() - start, usage.ru_maxrss / 1024, os.waitstatus_to_exitcode(status))
"""


def run_process(*command, repeat=3):
    """The quickest of a few runs of a whole process, with its peak memory."""
    runs = []
    for _ in range(repeat):
        done = subprocess.run([sys.executable, "-Sc", _LAUNCHER, *map(str, command)], capture_output=True, text=True)
        seconds, megabytes, status = done.stdout.split()
        assert status in ("0", "1") and "Traceback" not in done.stderr, f"{command} failed: {done.stderr}"
        runs.append(Run(float(seconds), float(megabytes)))
    return min(runs)


def best_of(function, repeat=3):
    """The quickest of a few calls, in seconds."""
    times = []
    for _ in range(repeat):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def p95(values):
    return sorted(values)[round(0.95 * (len(values) - 1))]


def made_session(scratch, events, hints="mixed", *options):
    """A synthetic session from the reference generator, made once for each run."""
    path = scratch / "-".join(["s", str(events), hints, *(option.strip("-") for option in options)])
    if not path.exists():
        generator = [sys.executable, SHARED / "tools/make_session.py", path, "--seed", "7"]
        subprocess.run([*generator, "--events", str(events), "--hints", hints, *options], check=True)
    return path
