"""The app on a pseudo-terminal of 160×45, beside a bare Textual app and lnav. Linux only."""

import json
import shutil
import subprocess
import sys
import time
from datetime import UTC, datetime

from hansard_tui.log.decode import format_time
from tests.benchmarks.harness import OURS, Result, made_session, p95, run_process
from tests.benchmarks.sessions import captured, large_payloads, long_turns, many_writers
from tests.benchmarks.terminal import Terminal
from tests.logs import encode

_BARE_APP = """
from textual.app import App
from textual.widgets import Static
class Bare(App):
    def compose(self):
        yield Static("first screen")
Bare().run()
"""
_FLOOD = """
import sys, time, hansard_tui
sessions = [hansard_tui.session(path=sys.argv[1], agent="a", session_id="s_flood") for _ in range(20)]
start = time.monotonic()
for number in range(int(sys.argv[2]) * 1000):
    time.sleep(max(0, start + number / 1000 - time.monotonic()))
    session = sessions[number % 20]
    with session.turn(context=[session.message(user_id=f"user{number % 20}", text="check the deploy")]) as turn:
        turn.action(kind="tool", name="deploy", args={"n": number}).result(status="ok", output="done")
for session in sessions:
    session.close()
"""
_LNAV_FORMAT = {
    "$schema": "https://lnav.org/schemas/format-v1.schema.json",
    "hansard": {"json": True, "timestamp-field": "ts", "body-field": "text", "line-format": [{"field": "text"}]},
}
_FLOOD_S = 60


def _ms(seconds):
    return f"{seconds * 1000:.0f} ms"


class Appender:
    """One more writer, whose messages are the newest events."""

    def __init__(self, folder):
        self.path, self._sid, self._seq = folder / "w_bench.jsonl", folder.name, 0

    def say(self, text):
        """Gives the text that shows once it has been drawn."""
        self._append({"type": "message", "user_id": "u", "text": text})
        return text

    def ask_and_act(self, person):
        """A turn that records no cause, so that its answer has to be weighed."""
        turn = {"turn_id": f"t_{person}"}
        self._append(
            {"type": "message", "user_id": person, "text": f"Restart worker w-{person}, please"},
            turn | {"type": "turn.start"},
            turn | {"type": "agent.action", "kind": "tool", "name": "restart", "args": {"worker": f"w-{person}"}},
            turn | {"type": "turn.end", "status": "ok"},
        )
        return f"{person} asked"

    def _append(self, *records):
        lines = []
        for record in records:
            self._seq += 1
            envelope = {"v": 3, "sid": self._sid, "w": "w_bench", "seq": self._seq, "id": f"e_bench{self._seq}"}
            lines.append(encode(envelope | {"ts": format_time(datetime.now(UTC))} | record))
        with self.path.open("ab") as file:
            file.write(b"".join(lines))


def _append_to_screen(terminal, append):
    times = []
    for number in range(40):
        terminal.drain(0.3 + number % 7 * 0.03)
        word = f"{chr(97 + number % 26) * 9}{number}"  # unlike the row that it replaces, so it is drawn whole
        times.append(terminal.wait_for(append(word), time.perf_counter()))
    return p95(times)


def _zone_key(terminal):
    """`z` redraws every row and the header, and shows plainly even while much else is being drawn."""
    seconds = terminal.wait_for("local", terminal.send("z"))
    terminal.wait_for("UTC", terminal.send("z"))
    return seconds


def _drawn(terminal, keys):
    """The p95 of the time from a key to the last byte that it causes."""
    terminal.settle(0.6)
    return p95(list(map(terminal.time_key, keys)))


def _first_screen(text, *command):
    times = []
    for _ in range(3):
        with Terminal(*command) as terminal:
            times.append(terminal.wait_for(text))
    return min(times)


def _within(work, seconds, target):
    return Result(work, _ms(seconds), _ms(target), seconds <= target)


def _million(scratch):
    folder = made_session(scratch, 1_000_000, "all")
    appender = Appender(folder)
    ours = _first_screen(appender.say("the-newest-row"), OURS, folder)
    bare = _first_screen("first screen", sys.executable, "-c", _BARE_APP)
    measured = f"{ours:.2f} s against {bare:.2f} s for a bare app: {ours / bare:.1f}× its time"
    yield Result("Newest rows on screen, a million events", measured, "1.3×", ours <= 1.3 * bare)
    with Terminal(OURS, folder) as terminal:
        terminal.wait_for("the-newest-row")
        keys = []
        while time.perf_counter() - terminal.started < 3:
            terminal.drain(0.1)
            keys.append(_zone_key(terminal))
        yield Result("A key while those load, p95", _ms(p95(keys)), "", None)
    inspect = run_process(OURS, "inspect", folder).seconds
    with Terminal(OURS, folder) as terminal:
        read = terminal.wait_for("people")
        measured = f"{read:.1f} s, {read / inspect:.1f}× `inspect`"
        yield Result("Answers on screen, a million events", measured, "1.5×", read <= 1.5 * inspect)
        measured = f"failures after {terminal.wait_for('failures'):.1f} s"
        measured += f", all after {terminal.wait_for('sure', timeout=300):.1f} s"
        yield Result("The header's counts of those", measured, "", None)
        megabytes = terminal.megabytes()
        yield Result("The app's memory by then", f"{megabytes:.0f} MB", "400 MB", megabytes <= 400)
        append = _append_to_screen(terminal, appender.ask_and_act)
        yield _within("Append to screen, with its answer, p95, a million events", append, 0.033)
        terminal.drain(1)
        before = terminal.cpu_seconds()
        terminal.drain(20)
        idle = (terminal.cpu_seconds() - before) / 20
        yield Result("Idle, following", f"{idle:.2%} of a core", "1%", idle < 0.01)
        yield _within("A jump to any row of the million, with its answers, p95", _jumps(terminal, folder), 0.05)
    if shutil.which("lnav"):
        yield from _beside_lnav(scratch, appender, ours, append)
    appender.path.unlink()


def _beside_lnav(scratch, appender, our_first_screen, our_append):
    formats = scratch / "lnav/formats/hansard"
    formats.mkdir(parents=True)
    (formats / "format.json").write_text(json.dumps(_LNAV_FORMAT))
    newest = appender.say("the-newest-row")
    with Terminal("lnav", "-I", scratch / "lnav", appender.path.parent) as terminal:
        first_screen = terminal.wait_for(newest)
        terminal.drain(5)
        append = _append_to_screen(terminal, appender.say)
    for work, theirs, ours in (("first screen", first_screen, our_first_screen), ("append", append, our_append)):
        yield Result(f"The same {work} in lnav", f"{theirs:.2f} s: {theirs / ours:.1f}× ours", "4×", theirs >= 4 * ours)


def _jumps(terminal, folder):
    """Goes to actions spread over the log, and times each until the screen has settled."""
    lines = max(folder.glob("*.jsonl"), key=lambda path: path.stat().st_size).read_bytes().splitlines()
    actions = [line for line in lines if b'"agent.action",' in line]
    times = []
    for line in actions[:: len(actions) // 40]:
        terminal.send(":")
        terminal.settle(0.2)
        terminal.send(json.loads(line)["id"])
        terminal.settle(0.2)
        times.append(terminal.time_key("\r"))
    return p95(times)


def _keys(scratch):
    folder = made_session(scratch, 100_000, "mixed", "--corrections", "0.02")
    appender = Appender(folder)
    appender.say("a-needle")
    with Terminal(OURS, folder) as terminal:
        terminal.wait_for("sure")
        cursor = _drawn(terminal, ["k"] * 40 + ["j"] * 15 + ["\x15", "\x04", "W", "w", "E", "[", "]"] * 4)
        terminal.send("s")
        terminal.wait_for("sure")
        step = _drawn(terminal, ["h"] * 40 + ["l"] * 30 + ["A", "a", "[", "]"] * 4)
        for work, seconds in (("A cursor key", cursor), ("A step either way", step)):
            yield _within(f"{work}, p95, 100,000 events", seconds, 0.033)
        for key in "sg/":
            terminal.send(key)
            terminal.settle(0.3)
        terminal.send("a-need")
        terminal.settle(0.2)
        search = terminal.wait_for("a-needle", terminal.send("\r"))
        yield _within("Search whose only match is 100,000 events away", search, 0.2)
    appender.path.unlink()


def _awkward(scratch):
    shapes = {"200 writers": many_writers, "turns of 2,000 actions": long_turns, "results of 1 MB": large_payloads}
    for name, make in (shapes | {"3,000 captured calls": captured}).items():
        with Terminal(OURS, make(scratch)) as terminal:
            ready = terminal.wait_for("sure")
            cursor = _drawn(terminal, "k" * 40)
            terminal.send("s")
            terminal.wait_for("sure")
            step = _drawn(terminal, "h" * 40)
        measured = f"counted after {ready:.1f} s; cursor {_ms(cursor)} and step {_ms(step)} at p95"
        yield Result(f"The app on {name}", measured, "33 ms", max(cursor, step) <= 0.033)


def _flood(scratch):
    (scratch / "s_flood").mkdir()
    with Terminal(OURS, scratch / "s_flood") as terminal:
        terminal.wait_for("Waiting")
        writers, keys = subprocess.Popen([sys.executable, "-c", _FLOOD, scratch, str(_FLOOD_S)]), []
        while writers.poll() is None:
            terminal.drain(0.23)
            keys.append(_zone_key(terminal))
        total = f"{_FLOOD_S * 5000 + 40:,} events"
        terminal.send("zz")
        behind = terminal.wait_for(total, time.perf_counter())
    measured = f"all {total} shown {behind:.1f} s after the last; keys {_ms(p95(keys))} at p95"
    yield Result("5,000 events a second from 20 writers, for a minute", measured, "none lost, 50 ms", p95(keys) <= 0.05)


def run(scratch):
    seconds = _first_screen(" asked", OURS, "demo")
    yield Result("`demo`, to the first answer", f"{seconds:.1f} s", "3 s", seconds <= 3)
    yield from _keys(scratch)
    yield from _awkward(scratch)
    yield from _million(scratch)
    yield from _flood(scratch)
