import asyncio
import os
import random
import re
import shutil
import threading

import pytest

from hansard_tui import demo
from hansard_tui.present.layout import cells
from hansard_tui.tui.screens.board import screen
from tests.conftest import INCIDENT
from tests.logs import HOSTILE, Story, hostile_story
from tests.tui.driving import driving
from tests.watching.support import live_story, refund

LARGE = "tool:refund amount>100"


def names(app):
    return app.app.screen.table.names


def row_of(app, name):
    return next(row for row in app.text.splitlines() if re.match(rf"│.{{6}}{name} ", row))


def stories(root, count):
    made = [refund(live_story(f"s_{number}", ago=60 - number), "a_1", 5) for number in range(count)]
    for story in made:
        story.write(root)
    return made


async def settled(app):
    await app.until(lambda: "live" in app.text and "…  " not in app.text and app.app.screen._is_settled)


async def test_rows_stay_put_and_new_trouble_stands_out_until_it_is_opened(tmp_path):
    made = stories(tmp_path, 4)
    made[2].result("a_1", "error", error="old news")
    made[2].write(tmp_path)
    async with driving(tmp_path) as app:
        await settled(app)
        assert names(app) == ["s_3", "s_2", "s_1", "s_0"] and "NEW" not in app.text
        await app.press("j")
        made[0].result("a_1", "error", "r_1", error="card declined", t=made[0].now + 30)
        made[0].write(tmp_path)
        refund(live_story("s_new"), "a_1", 5).write(tmp_path)
        await app.sees("5 sessions", "1 with new trouble", "card declined", "bao asked for it.")
        assert names(app) == ["s_new", "s_3", "s_2", "s_1", "s_0"] and "▌" in row_of(app, "s_2")
        assert "✗NEW" in row_of(app, "s_0") and app.text.count("NEW") == 1
        await app.press("n enter")
        await app.sees("Esc sessions")
        await app.until(lambda: app.cursor == "r_1")
        await app.press("b")
        await app.sees("Feed")
        assert "NEW" not in app.text and "▌" in row_of(app, "s_0")


@pytest.mark.parametrize("is_touched", [False, True])
async def test_a_screenful_of_newcomers_scrolls_the_board_only_to_keep_a_chosen_row(tmp_path, is_touched):
    stories(tmp_path, 2)
    async with driving(tmp_path, (80, 24)) as app:
        await settled(app)
        if is_touched:
            await app.press("j")
        for number in range(24):
            refund(live_story(f"s_new{number}"), "a_1", 5).write(tmp_path)
        await app.until(lambda: len(names(app)) == 26)
        in_view = app.app.screen.table.names_in_view
        assert (names(app)[0] in in_view, "s_0" in in_view) == (not is_touched, is_touched)


async def test_sorting_narrowing_jumping_and_dismissing(tmp_path):
    made = stories(tmp_path, 3)
    made[0].close().write(tmp_path)
    async with driving(tmp_path, (80, 24)) as app:
        await settled(app)
        made[1].result("a_1", "error")
        made[1].write(tmp_path)
        await app.sees("✗NEW")
        await app.press("e")
        assert "▌" in row_of(app, "s_1")
        await app.press("d w")
        await app.sees("No warning")
        assert "NEW" not in app.text
        for key, expected in [("o", "21"), ("o", "1"), ("escape", "210"), ("s", "120")]:
            await app.press(key)
            assert [name[-1] for name in names(app)] == list(expected)
        await app.click("session   ")
        await app.until(lambda: names(app) == ["s_0", "s_1", "s_2"])
        await app.press("S")
        assert names(app) == ["s_2", "s_1", "s_0"]


async def test_the_feed_opens_its_event_and_follows_a_correction(tmp_path):
    story = refund(live_story("s_1"), "a_1")
    story.result("a_1", "error", "r_1")
    async with driving(story.write(tmp_path).parent) as app:
        await app.sees("bao asked for it.")
        story.correct("m_a_1", "user_id", "emre")
        story.write(tmp_path)
        await app.sees("emre asked for it.")
        await app.press("tab enter")
        await app.sees("Esc sessions")
        await app.until(lambda: app.cursor == "r_1")
        await app.press("escape")
        await app.sees("Feed")


async def test_search_finds_names_and_its_matches_stay_live(tmp_path):
    made = stories(tmp_path, 3)
    async with driving(tmp_path) as app:
        await settled(app)
        await app.answer("slash", "S_1")
        await app.until(lambda: names(app) == ["s_1"])
        await app.answer("slash", "amount>100")
        await app.sees("No event matches")
        refund(made[2], "a_2").write(tmp_path)
        await app.until(lambda: names(app) == ["s_2"] and "1 match" in app.text)
        await app.answer("slash", "amount>lots")
        await app.sees("is not a number")


async def test_old_sessions_are_read_only_when_asked_for(tmp_path, monkeypatch):
    monkeypatch.setattr(screen, "_READ_AT_FIRST", 2)
    for number in range(60):
        story = refund(Story(f"s_{number:02}"), "a_1")
        story.result("a_1", "error" if number == 0 else "ok", duration_ms=250)
        story.close()
        for path in story.write(tmp_path).iterdir():
            os.utime(path, (1e9 + number, 1e9 + number))
    async with driving(tmp_path, (80, 24)) as app:
        await app.until(lambda: "60 sessions" in app.text and app.app.screen._is_settled)
        assert "s_00" not in app.app.screen.board.read and len(app.app.screen.board.read) < 40
        await app.press("T")
        await app.until(lambda: re.search(r"bao +60 +1 +– +– +250 ms", app.text))
        await app.press("o o")
        await app.until(lambda: names(app) == ["s_00"] and re.search(r"refund +1 +1 ", app.text))
        assert app.app.screen.root.readings == {}


async def test_totals_have_tokens_by_revision():
    async with driving(INCIDENT.parent) as app:
        await app.sees("ended")
        await app.press("T")
        await app.until(lambda: re.search(r"v2 \w{8} +3 +0 +[\d,]{3,}", app.text))
        assert re.search(r"send_return_label +2 +1 ", app.text)


@pytest.mark.parametrize("opened", ["root", "session"])
async def test_an_alert_rings_marks_the_title_and_is_listed(tmp_path, opened):
    story = refund(live_story("s_1"), "a_old")
    folder = story.write(tmp_path)
    async with driving(tmp_path if opened == "root" else folder, rules=[LARGE]) as app:
        rings = []
        app.app.bell = lambda: rings.append(1)
        await app.until(lambda: app.app._lookout.board.read)
        assert rings == [] and app.app.title == "hansard-tui"
        refund(story, "a_new", 999).write(tmp_path)
        await app.until(lambda: app.app.title == "(1 alert) hansard-tui")
        await app.sees("!NEW" if opened == "root" else "Alert in s_1")
        await app.press("exclamation_mark")
        await app.sees("Alerts", LARGE, "refund(amount=999)", "bao asked for it.")
        await app.press("enter")
        await app.until(lambda: hasattr(app.app.screen, "selection") and app.selection.cursor and app.cursor == "a_new")
        await app.until(lambda: app.app.title == "hansard-tui")
        assert rings == [1]


async def test_a_paused_transcript_says_that_trouble_has_come(tmp_path):
    story = refund(live_story("s_1"), "a_1")
    story.result("a_1", "error")
    async with driving(story.write(tmp_path)) as app:
        await app.press("k")
        refund(story, "a_2").write(tmp_path)
        await app.sees("new ↓")
        assert not re.search(r"new ↓.*✗", app.text)
        story.result("a_2", "error")
        story.write(tmp_path)
        await app.until(lambda: re.search(r"new ↓.*✗ 1 failure", app.text))


async def test_a_logs_text_stays_text_on_the_board(tmp_path):
    story = hostile_story()
    story.result("a_1", "error", w="w_timeless", ts="never")
    story.sid = HOSTILE.replace("/", "")
    story.add("writer.start", meta={"agent": "全角" * 20 + HOSTILE})
    story.write(tmp_path)
    async with driving(tmp_path) as app:
        await app.sees("[/x] x[i]")
        for key in ("j", "T"):
            await app.press(key)
            assert not set("\x1b\x07\x9b\u202e\u200b") & set(app.text)
            assert {cells(row) for row in app.text.splitlines()} == {160}


async def test_a_session_that_is_removed_leaves(tmp_path):
    stories(tmp_path, 2)
    async with driving(tmp_path) as app:
        await settled(app)
        shutil.rmtree(tmp_path / "s_1")
        await app.until(lambda: names(app) == ["s_0"])


async def test_of_the_demos_sessions_only_the_bad_one_stands_out(tmp_path):
    first, *others = demo.stories(13)
    demo.play(tmp_path, threading.Event(), 1e6, others.pop())
    async with driving(tmp_path, rules=[LARGE]) as app:
        await app.sees("ended")
        for story in (first, *others):
            await asyncio.to_thread(demo.play, tmp_path, threading.Event(), 1e6, story)
        await app.until(lambda: app.text.count("ended") == 13)
        assert [name for name, row in app.app.screen.board.rows.items() if row.is_troubled] == [demo.SID]
        assert "!NEW" in row_of(app, demo.SID) and app.text.count("NEW") == 1


async def test_no_run_of_keys_breaks_the_board_while_sessions_come_and_go(tmp_path):
    rng, made = random.Random(5), stories(tmp_path, 5)
    keys = "j k G g pagedown n e E w W d D o s S r tab T escape escape exclamation_mark question_mark"
    async with driving(tmp_path, (80, 24), rules=[LARGE]) as app:
        for number in range(80):
            story = rng.choice(made)
            if number % 9 == 8:
                shutil.rmtree(tmp_path / story.sid, ignore_errors=True)
            else:
                refund(story, f"a_x{number}").result(f"a_x{number}", rng.choice(["ok", "error"]))
                story.write(tmp_path)
            await app.press(rng.choice(keys.split()))
        await app.press("escape escape escape escape")
        await app.until(lambda: sorted(names(app)) == sorted(path.name for path in tmp_path.iterdir()))
