"""A batch against a loopback server that takes 100 ms for each call. Times are of the whole process."""

import json
import math
import time

import hansard_tui as hansard
from hansard_tui.wire.model import CHAT
from tests.benchmarks.harness import OURS, Result, run_process
from tests.rerun.recorded import ASKED, REFUND, record_call, request
from tests.rerun.server import Server, reply

CONCURRENCY = 16
CALLS_IN_A_SESSION = 100
HISTORY = [f"bao: Note {number}. " + "The customer wrote again about the broken jug. " * 10 for number in range(20)]


def _root(path, calls):
    for _ in range(calls // CALLS_IN_A_SESSION):
        with hansard.session(path=path, agent="refund-bot") as session:
            for number in range(CALLS_IN_A_SESSION):
                record_call(session, request(said=[*HISTORY, f"{ASKED} ({number})"]))
    return path


def _rerun(root, calls, delay_s, repeat):
    answer, results = reply(CHAT, calls=[REFUND]), root.with_name(f"{root.name}-results")

    def slowly(_):
        server.seen.clear()
        time.sleep(delay_s)
        return answer

    with Server(slowly) as server:
        options = ["--base-url", server.url, "--yes", "--json", "--concurrency", CONCURRENCY, "--results", results]
        run = run_process(OURS, "rerun", root, *options, repeat=repeat)
    for path in results.iterdir():
        assert [json.loads(line)["outcome"] for line in path.read_bytes().splitlines()[1:]] == ["same"] * calls
    return run


def run(scratch):
    few = _rerun(_root(scratch / "rerun-few", 1000), 1000, 0.1, repeat=3)
    ratio = few.seconds / (math.ceil(1000 / CONCURRENCY) * 0.1)
    work = f"`rerun`, 1,000 calls of 11 KB at concurrency {CONCURRENCY}, 100 ms each"
    yield Result(work, f"{few.seconds:.2f} s, {ratio:.2f}× the ideal", "1.2×", ratio <= 1.2)

    many = _rerun(_root(scratch / "rerun-many", 10_000), 10_000, 0, repeat=1)
    measured = f"{few.megabytes:.0f} MB, then {many.megabytes:.0f} MB"
    yield Result(
        "`rerun`, peak memory for 1,000 and 10,000 calls", measured, "flat", many.megabytes <= 1.2 * few.megabytes
    )
