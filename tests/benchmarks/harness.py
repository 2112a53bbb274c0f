"""What the benchmarks share. Each `bench_*.py` has `run(scratch)`, which yields a `Result` for each row."""

import os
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


def run_process(*command, repeat=3):
    """The quickest of a few runs of a whole process, with its peak memory."""
    runs = []
    for _ in range(repeat):
        start = time.perf_counter()
        process = subprocess.Popen([str(word) for word in command], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        assert process.returncode in (0, 1), f"{command} exited with {process.returncode}"
        runs.append(Run(time.perf_counter() - start, usage.ru_maxrss / 1024))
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
