"""`find` and `tier` on 2,000 sessions with a million events."""

import os
import runpy
import shutil
import sys
import time

import hansard_tui
from hansard_tui.search.index import index_path
from hansard_tui.storage.disk import files_under
from hansard_tui.storage.layout import WARM_SUFFIX
from tests.benchmarks.harness import OURS, Result, made_session, run_process
from tests.conftest import SHARED

SESSIONS, EVENTS_EACH = 2000, 500
CUSTOMER = "41822"
# The least that any scan has to do: read each session, and look at the arguments of each action.
SCAN = """
import sys
from pathlib import Path
from hansard_tui.attribution.rules import cause_of
from hansard_tui.storage.catalog import sessions_in
for session in sessions_in(Path(sys.argv[1])):
    view = session.view()
    for event in view.of_type("agent.action"):
        if str(view.record(event)["args"].get("customer_id")) == sys.argv[2]:
            print(event.id, cause_of(view, event).method)
"""


def make_root(root):
    generate, arguments = runpy.run_path(str(SHARED / "tools/make_session.py"))["main"], sys.argv
    for number in range(SESSIONS):
        sys.argv = ["", str(root / f"s_{number:04}"), "--events", str(EVENTS_EACH), "--seed", str(number)]
        generate()
    sys.argv = arguments


def record_calls(root):
    """A session from our recorder: chained lines, and model calls whose bodies are compressed already."""
    history = [{"role": "system", "content": "You handle refunds for a fictional shop."}]
    with hansard_tui.session(path=root, agent="refund-bot", session_id="s_recorded") as session:
        for order in range(100):
            history.append({"role": "user", "content": f"Please refund order {order}; it arrived broken."})
            with session.turn(context=[session.message(user_id="amara", text=history[-1]["content"])]) as turn:
                history.append({"role": "assistant", "content": f"Order {order} is refunded."})
                call = turn.model_call(request={"model": "small", "messages": history[:-1]}, api="openai.chat")
                call.response({"id": f"reply-{order}", "model": "small", "choices": [{"message": history[-1]}]})
                turn.action(kind="tool", name="refund", args={"order_id": order}).result(status="ok", output=order)
                turn.output(text=history[-1]["content"])


def size_of(paths):
    return sum(path.stat().st_size for path in paths)


def packing(root):
    os.sync()  # old sessions are on the disk, where they take longer to delete than in its cache
    hot, start = size_of(files_under(root).values()), time.perf_counter()
    run_process(OURS, "tier", root, "--warm-after", "0s", "--yes", repeat=1)
    return hot / size_of(root.glob(f"*{WARM_SUFFIX}")), time.perf_counter() - start


def growing(scratch):
    """Searches a session of a million events, whose longest segment gains its last lines meanwhile."""
    folder = shutil.copytree(made_session(scratch, SESSIONS * EVENTS_EACH), scratch / "live/s_live")
    segment = max(folder.glob("*.jsonl"), key=lambda path: path.stat().st_size)
    earlier, *last = segment.read_bytes().rsplit(b"\n", 301)
    segment.write_bytes(earlier + b"\n")
    nothing = OURS, "find", folder.parent, "customer_id=0"
    run_process(*nothing, repeat=1)
    with segment.open("ab") as file:
        file.write(b"\n".join(last))
    seconds = run_process(*nothing, repeat=1).seconds
    yield Result("`find` catching up, when a session of a million events gains 300", f"{seconds:.2f} s", "", None)
    seconds = run_process(OURS, "find", folder.parent, f"customer_id={CUSTOMER}").seconds
    yield Result("`find` with matches in that session, some of inferred cause", f"{seconds:.2f} s", "", None)
    shutil.rmtree(folder.parent)


def run(scratch):
    root, find = scratch / "many", (OURS, "find", scratch / "many", f"customer_id={CUSTOMER}")
    make_root(root)
    inspect = run_process(OURS, "inspect", made_session(scratch, SESSIONS * EVENTS_EACH), repeat=2).seconds
    first = run_process(*find, repeat=1).seconds
    measured = f"{first:.1f} s, {first / inspect:.1f}× `inspect`"
    yield Result("First `find`, 2,000 sessions, a million events", measured, "at most 3×", first <= 3 * inspect)

    again = run_process(*find, repeat=7).seconds
    yield Result("`find` for a customer once they are indexed, with answers", f"{again:.2f} s", "0.25 s", again <= 0.25)
    scan = run_process(sys.executable, "-c", SCAN, root, CUSTOMER, repeat=1).seconds
    yield Result("The same, against a scan", f"{scan / again:.0f}× ({scan:.1f} s)", "20×", scan >= 20 * again)
    for person, when in (("amara", "the first time"), ("amara", "again"), ("bao", "then for another person")):
        broad = run_process(OURS, "find", root, "tool=refund", f"user={person}", "rollback", "--limit", "100", repeat=1)
        yield Result(f"`find`, the newest 100 of a broad search, {when}", f"{broad.seconds:.2f} s", "", None)
    share = index_path(root).stat().st_size / size_of(files_under(root).values())
    yield Result("The index, against the hot sessions", f"1/{1 / share:.1f}", "", None)

    yield from growing(scratch)

    ratio, seconds = packing(root)
    yield Result("Warm files, against the hot sessions", f"1/{ratio:.1f}, in {seconds:.0f} s", "1/4", ratio >= 4)
    shutil.rmtree(root)
    record_calls(root)
    yield Result("The same, for a session with captured model calls", f"1/{packing(root)[0]:.1f}", "", None)
    shutil.rmtree(root)
