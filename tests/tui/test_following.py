import asyncio
import os
import re
import shutil
import subprocess
import sys
import threading
import time
import weakref
from pathlib import Path
from unittest.mock import Mock

import pytest

from hansard_tui import demo
from hansard_tui.attribution.ledger import Ledger
from hansard_tui.log.tail import LineTail
from hansard_tui.tui.feed import Feed
from hansard_tui.tui.screens.session import screen
from tests.conftest import INCIDENT
from tests.evidence.incident import copy_incident
from tests.integrity.test_doubts import forge
from tests.log.test_folder import long_story
from tests.logs import Story, hostile_story, refund_story
from tests.tui.driving import driving


async def test_an_empty_folder_fills_as_writers_arrive_and_ends(tmp_path):
    (tmp_path / "s_test").mkdir()
    async with driving(tmp_path / "s_test", (80, 24)) as app:
        await app.sees("Waiting for events")
        story = refund_story()
        story.write(tmp_path)
        await app.sees("amara asked · recorded", "1 person", "100% sure")
        story.close().write(tmp_path)
        await app.sees("ended")


async def test_a_folder_above_a_root_says_where_the_sessions_are(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    refund_story().write(tmp_path / "logs/support")
    async with driving(Path("logs")) as app:
        await app.sees("Waiting for events", "Try: hansard-tui logs/support")


async def test_a_long_session_that_was_left_is_freed_for_the_next(tmp_path, monkeypatch):
    monkeypatch.setattr(screen, "_IDLE_INTERVAL_S", 1)  # a timer holds its screen until it is due
    long_story(1200).write(tmp_path)
    async with driving(tmp_path) as app:
        await app.sees("s_test")
        await app.press("enter")
        await app.sees("6,000 events")
        session = weakref.ref(app.selection.session)
        await app.press("escape")
        await asyncio.sleep(1.1)
        await app.press("enter")
        await app.sees("6,000 events")
        assert session() is None


async def test_moving_up_pauses_and_the_cursor_holds_its_event_and_its_row(tmp_path):
    story = long_story(30)
    async with driving(story.write(tmp_path)) as app:
        await app.press("k k k k k")
        cursor, row = app.cursor, app.place_of("▌")
        story.message("m_new", "bao", "below")
        story.message("m_late", "chidi", "above", t=story.now - 0.95)
        story.write(tmp_path)
        await app.sees("new ↓", "above")
        assert (app.cursor, app.place_of("▌")) == (cursor, row)
        await app.press("G")
        await app.sees("below", "following")


async def test_a_changed_answer_is_announced(tmp_path):
    story = refund_story()
    async with driving(story.write(tmp_path)) as app:
        story.correct("m_1", "user_id", "bao")
        story.write(tmp_path)
        await app.sees("The answer changed", "was: amara asked", "now: bao asked", "2 answer changed")
        await app.press("r")
        await app.sees("RAW", "● amara asked")


@pytest.fixture
def go_on(monkeypatch):
    """The history does not load until this is set."""
    signal, run = asyncio.Event(), Feed.run

    async def held(*args):
        await signal.wait()
        await run(*args)

    monkeypatch.setattr(Feed, "run", held)
    return signal


async def test_the_newest_rows_show_as_pending_and_keys_work_while_the_history_loads(tmp_path, go_on):
    async with driving(long_story(2000).write(tmp_path), ready=False) as app:
        await app.sees("reading history", "answer pending")
        assert "asked" not in app.text
        await app.press("k k")
        cursor = app.cursor
        go_on.set()
        await app.sees("10,000 events", "user4 asked", "100% of answers sure")
        await app.until(lambda: app.cursor == cursor == "m_1999")


async def test_what_is_asked_while_the_history_loads_is_answered_after_it(tmp_path, go_on):
    async with driving(long_story(2000).write(tmp_path), ready=False) as app:
        await app.sees("reading history")
        await app.answer("colon", "a_7")
        go_on.set()
        await app.until(lambda: app.cursor == "a_7")


async def test_failures_and_the_first_warnings_show_while_the_rest_is_counted(tmp_path, monkeypatch):
    def steps_that_stall(ledger):
        work = steps(ledger)
        while ledger.progress < 0.5:
            yield next(work)
        while True:
            time.sleep(0.005)  # the pilot waits for an idle processor
            yield

    steps = Ledger.steps
    monkeypatch.setattr(Ledger, "steps", steps_that_stall)
    story = Story()
    for number in range(10):
        story.turn(f"t_{number}", [story.message(f"m_{number}", "amara")])
        story.result(story.action(f"a_{number}", caused_by=["m_gone"]), "error")
        story.end()
    async with driving(story.write(tmp_path), ready=False) as app:
        await app.sees("counting 50%", "✗ 10 failures", "▲ 10 warnings so far")
        await app.press("3")
        await app.sees("10 failed", "5 unresolved id", "still counting")
        assert "sure" not in app.text


async def test_a_truncated_file_is_shown_and_counted_once(tmp_path):
    folder = refund_story().write(tmp_path)
    async with driving(folder) as app:
        (folder / "w_agent.jsonl").write_bytes(b"")
        await app.sees("1 event ", "1 log problem")
        await app.press("3")
        await app.sees("damaged line")
        await app.press("enter")
        await app.sees("w_agent.jsonl: truncated while being watched")


@pytest.mark.parametrize("size", [(80, 24), (160, 45)])
async def test_the_header_names_the_first_edited_line(tmp_path, size):
    folder = shutil.copytree(INCIDENT.parent, tmp_path / "root") / "s_refunds"
    path = max(folder.glob("*.jsonl"), key=lambda path: path.stat().st_size)
    data = path.read_bytes()
    path.write_bytes(data.replace(b'"amount":480', b'"amount":24'))
    line = data[: data.index(b'"amount":480')].count(b"\n") + 1
    async with driving(folder, size) as app:
        await app.until(lambda: f"at line {line}" in app.text.splitlines()[0])


async def test_a_logs_text_stays_text_in_every_pane_and_toast(tmp_path):
    story = hostile_story()
    async with driving(story.write(tmp_path), at="a_1") as app:
        story.correct("m_1", "user_id", "[/y]")
        story.write(tmp_path)
        await app.sees("The answer changed")
        for keys in ("1", "2", "3 enter", "4", "5", "1 o", "escape y"):
            await app.press(keys)
            await app.sees("[/x] x[i] [link=a]")
            assert not set("\x1b\x07\x9b\u202e\u200b") & set(app.text + app.app.clipboard)


async def test_the_demo_shows_all_four_panes(tmp_path):
    (tmp_path / demo.SID).mkdir()
    async with driving(tmp_path / demo.SID) as app:
        await asyncio.to_thread(demo.play, tmp_path, threading.Event(), 60)
        app.app.clear_notifications()
        await app.sees(
            "ended", "67 events", "log intact", "Transcript", "Cause chain", "1 lost instruction", "$50→$500"
        )


async def test_a_root_lists_sessions_as_they_start_and_finds_by_customer(tmp_path):
    root = tmp_path / "root"
    root.mkdir()
    async with driving(root) as app:
        refund_story().write(root)
        await app.sees("1 session", "Refund order 12")
        shutil.copytree(INCIDENT.parent, root, dirs_exist_ok=True)
        await app.sees("2 sessions", "s_refunds")
        await app.answer("slash", "customer_id=41822 tool=refund")
        await app.sees("amount=480")
        await app.press("enter")
        await app.sees("Cause chain")
        await app.until(lambda: app.cursor.startswith("a_06"))
        await app.press("b escape")
        await app.sees("Feed")


async def test_another_tools_log_opens_and_grows(tmp_path):
    lines = (INCIDENT.parents[1] / "sources/claude-code.jsonl").read_bytes().splitlines(keepends=True)
    (path := tmp_path / "transcript.jsonl").write_bytes(lines[0])
    async with driving(path) as app:
        with path.open("ab") as file:
            file.write(b"".join(lines[1:]))
        await app.sees(" asked", "no tamper check")


WRITER = """
import sys, hansard
with hansard.session(path=sys.argv[1], agent="a", session_id="s_real") as session:
    asked = session.message(user_id=sys.argv[2], text="go")
    with session.turn(context=[asked]) as turn:
        turn.action(kind="tool", name="tool_of_" + sys.argv[2], caused_by=[asked]).result(status="ok")
"""


@pytest.mark.external
async def test_it_follows_hansards_own_recorder_in_several_processes(tmp_path):
    (tmp_path / "s_real").mkdir()
    async with driving(tmp_path / "s_real") as app:
        writers = [
            subprocess.Popen([sys.executable, "-c", WRITER, tmp_path, name]) for name in ("amara", "bao", "chidi")
        ]
        await app.sees("3 people · 21 events", "tool_of_bao", "chidi asked · recorded")
        assert [writer.wait() for writer in writers] == [0, 0, 0]


@pytest.mark.external
@pytest.mark.parametrize("name", ["with-context-hints", "without-context-hints"])
async def test_the_captured_sessions(shared, name):
    async with driving(shared / "conformance/captured" / name / "s_x") as app:
        await app.sees("of answers sure", "model call not recorded")
        await app.press("v")
        await app.sees("Not recorded.", "capture(client)")


async def test_a_large_result_opens_whole_at_its_match(tmp_path):
    story = Story()
    story.turn("t_1"), story.result(story.action("a_1"), output="hay " * 50_000 + "needle")
    async with driving(story.write(tmp_path)) as app:
        await app.answer("slash", "needle")
        await app.until(lambda: app.selection.cursor.type == "agent.action_result")
        await app.sees("… hay hay hay hay hay hay needle")
        await app.press("o")
        await app.sees("needle")


async def test_a_detail_pane_holds_still_while_it_is_read(tmp_path):
    story = refund_story()
    async with driving(story.write(tmp_path)) as app:
        await app.press("enter")
        story.turn("t_2", []), story.action("a_2")
        story.write(tmp_path)
        await app.sees("2 new ↓")
        await app.until(lambda: app.cursor == "e_out")
        await app.press("escape")
        await app.until(lambda: app.cursor == "a_2")


async def test_a_folder_that_cannot_be_read_for_a_while_is_shown_and_then_followed_again(tmp_path, monkeypatch):
    story = refund_story()
    async with driving(story.write(tmp_path)) as app:
        with monkeypatch.context() as patch:
            patch.setattr(LineTail, "poll", Mock(side_effect=OSError("Stale file handle")))
            story.message("m_2", "bao", "while it was away")
            story.write(tmp_path)
            await app.sees("1 log problem")
        await app.until(lambda: "while it was away" in app.text and "log problem" not in app.text)


async def test_the_header_never_vouches_for_what_was_changed_under_it(tmp_path):
    incident = copy_incident(tmp_path)
    async with driving(incident) as app:
        await app.sees("log intact")
        (incident / "objects").rename(tmp_path / "away")
        await app.sees("bad object")
        assert "intact" not in app.text
        (tmp_path / "away").rename(incident / "objects")
        await app.sees("log intact")
        forge(incident)
        await app.sees("edited at line", "eve")
        assert "intact" not in app.text


async def test_the_list_shows_which_sessions_are_in_doubt(tmp_path):
    incident = copy_incident(tmp_path)
    story = refund_story()
    folder = story.write(incident.parent)
    async with driving(incident.parent, size=(80, 24)) as app:
        await app.sees("ended", "Refund order 12")
        assert "chain broken" not in app.text and "problem" not in app.text
        forge(incident)
        await app.sees("✗ chain broken")
        story.result("a_1", "error")
        story.write(incident.parent)
        await app.until(lambda: re.search(r"Refund order 12.* 1 +refund → error", app.text))
        with (folder / "w_agent.jsonl").open("ab") as file:
            file.write(b"not JSON\n")
        await app.sees("✗ 1 problem")


def test_the_app_ends_with_its_terminal_where_sighup_is_ignored():
    ours, theirs = os.openpty()
    words = ["sh", "-c", 'trap "" HUP; exec "$@"', "sh", sys.executable, "-m", "hansard_tui", INCIDENT]
    process = subprocess.Popen(words, stdin=theirs, stdout=theirs, stderr=theirs)
    try:
        os.close(theirs)
        drawn = b""
        while b"Transcript" not in drawn:
            drawn += os.read(ours, 65536)
        os.close(ours)
        assert process.wait(15) != 0
    finally:
        process.kill()
