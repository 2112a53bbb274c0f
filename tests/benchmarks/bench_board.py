"""The board and `watch`, on a root of 20,000 sessions of which 200 are live. Linux only."""

import os
import threading
import time
from contextlib import contextmanager
from itertools import cycle

from tests.benchmarks.harness import OURS, Result, p95
from tests.benchmarks.terminal import Terminal
from tests.logs import Story
from tests.watching.support import live_story, refund

SESSIONS, LIVE = 20_000, 200
_RULE = "tool:refund amount>100"
_IDLE_S = 20
_LONG_AGO = 1.7e9


def _filled(story):
    for number in range(10):
        refund(story, f"a_{number}", 5).result(f"a_{number}")
        story.end()
    return story


def _make_old(root, count):
    files = {path.name: path.read_bytes() for path in _filled(Story("s_old")).close().write(root).iterdir()}
    for number in range(count - 1):
        folder = root / f"s_old{number:05}"
        folder.mkdir()
        for name, data in files.items():
            (folder / name).write_bytes(data.replace(b"s_old", folder.name.encode()))
            os.utime(folder / name, (_LONG_AGO + number, _LONG_AGO + number))


def _make_live(root):
    stories = [_filled(live_story(f"s_live{number:03}", ago=10)) for number in range(LIVE)]
    for story in stories:
        story.write(root)
    return stories


def _alert_delays(terminal, root, stories, expected):
    delays = []
    for number, story in enumerate(stories, 1):
        refund(story, f"a_bad{len(story.records)}", 1000 + number).write(root)
        delays.append(terminal.wait_for(expected(number), time.perf_counter()))
        terminal.drain(0.1)
    return delays


def _key_delays(app):
    delays = []
    for key in "j" * 60 + "k" * 20:
        delays.append(app.wait_for("▌", app.send(key)))
        app.drain(0.08)
    return delays


@contextmanager
def _all_writing(root, stories):
    """Each takes one turn a second."""
    stop = threading.Event()

    def write():
        for number, story in enumerate(cycle(stories)):
            if stop.wait(1 / len(stories)):
                return
            refund(story, f"a_busy{number}", 5).result(f"a_busy{number}")
            story.write(root)

    writer = threading.Thread(target=write)
    writer.start()
    try:
        yield
    finally:
        stop.set()
        writer.join()


def _idle_share(terminal):
    terminal.drain(10)
    before = terminal.cpu_seconds()
    terminal.drain(_IDLE_S)
    return (terminal.cpu_seconds() - before) / _IDLE_S


def _within(work, seconds, target):
    return Result(work, f"{seconds * 1000:,.0f} ms", f"{target * 1000:,.0f} ms", seconds <= target)


def _board(root, stories):
    with Terminal(OURS, root, "--on", _RULE) as app:
        yield _within("Board, 20,000 sessions: first rows", app.wait_for("s_old"), 0.5)
        yield Result("Board: all listed, and the live ones read", f"{app.wait_for(f'{LIVE} live'):.1f} s", "", None)
        share = _idle_share(app)
        yield Result("Board: idle", f"{share:.1%} of a core", "5%", share < 0.05)
        delays = []
        for number in range(10):
            refund(live_story(f"s_{number}fresh"), "a_1", 5).write(root)
            delays.append(app.wait_for(f"s_{number}fresh", time.perf_counter()))
            app.drain(0.3)
        yield _within("Board: a new session shown, worst of 10", max(delays), 1)
        delays = _alert_delays(app, root, stories[:40], lambda number: f"({number} alert")
        yield _within("Board: append to alert, p95", p95(delays), 0.25)
        app.drain(1)
        yield _within("Board: a key, p95", p95(_key_delays(app)), 0.033)
        megabytes = app.megabytes()
        with _all_writing(root, stories[40:]):
            app.send("D")
            app.drain(2)
            delays = _alert_delays(app, root, stories[:40], lambda number: f"({number} alert")
            yield _within("Board, 160 turns a second: append to alert, p95", p95(delays), 0.25)
            yield _within("Board, 160 turns a second: a key, p95", p95(_key_delays(app)), 0.033)
        app.send("T")
        app.drain(3)
        yield _within("Board, reading every session for totals: a key, p95", p95(_key_delays(app)), 0.033)
        return megabytes


def _watch(root, stories):
    with Terminal(OURS, "watch", root, "--on", _RULE, "--json") as watch:
        yield Result("`watch`, 20,000 sessions: caught up", f"{watch.wait_for('watching'):.1f} s", "", None)
        share = _idle_share(watch)
        yield Result("`watch`: idle", f"{share:.1%} of a core", "5%", share < 0.05)
        delays = _alert_delays(watch, root, stories[100:140], lambda number: f"amount={1000 + number}")
        yield _within("`watch`: append to alert, p95", p95(delays), 0.25)
        return watch.megabytes()


def run(scratch):
    root, small = scratch / "many", scratch / "only-live"
    _make_old(root, SESSIONS - LIVE)
    stories = _make_live(root)
    board = yield from _board(root, stories)
    watch = yield from _watch(root, stories)
    _make_live(small)
    with Terminal(OURS, small, "--on", _RULE) as app:
        app.wait_for(f"{LIVE} live")
        yield Result(
            "Board: memory, and with only the live sessions", f"{board:.0f} MB, {app.megabytes():.0f} MB", "", None
        )
    with Terminal(OURS, "watch", small, "--on", _RULE) as alone:
        alone.wait_for("watching")
        yield Result("`watch`: the same", f"{watch:.0f} MB, {alone.megabytes():.0f} MB", "", None)
