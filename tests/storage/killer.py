"""For each line `[N, words]` on stdin, runs a command in a child that is killed before its Nth change or request."""

import json
import os
import signal
import sys

import pyarrow.parquet  # noqa: F401  (loaded once, here, and not by each child)

from hansard_tui.cli import main, prune, tier  # noqa: F401
from hansard_tui.storage.bucket import Bucket


def run_until(steps, words):
    def step():
        nonlocal steps
        if (steps := steps - 1) < 0:
            os.kill(os.getpid(), signal.SIGKILL)

    def on_event(event, arguments):
        if event == "os.rename" or (event in ("os.remove", "os.rmdir") and str(arguments[0]).startswith(words[1])):
            step()

    asking = Bucket._asking
    Bucket._asking = lambda *arguments: step() or asking(*arguments)
    sys.addaudithook(on_event)
    os.dup2(2, 1)
    return main(words)


for line in sys.stdin:
    if not (child := os.fork()):
        os._exit(run_until(*json.loads(line)))
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
