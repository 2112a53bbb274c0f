import shutil
import time

import pytest

from hansard_tui.storage.holds import RootHolds
from tests.conftest import INCIDENT
from tests.logs import refund_story
from tests.tui.driving import driving

SIZES = pytest.mark.parametrize("size", [(80, 24), (160, 45)], ids=["small", "large"])


@SIZES
async def test_the_wrong_refund_is_solved_and_reported_in_a_dozen_keys(size, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    async with driving(INCIDENT, size) as app:
        await app.press("w w enter")
        await app.sees("refund(order_id=8472, amount=480)", "Bao asked for it. The model never saw Chidi")
        await app.press("v")
        await app.sees("13 items dropped", "Hold all refunds")
        await app.press("d")
        await app.sees("$50→$500")
        await app.press("x enter")
        await app.sees("Wrote ")
    [report] = tmp_path.glob("incident-refund-*.html")
    assert "Hold all refunds" in report.read_text()


@SIZES
async def test_enter_jumps_along_the_chain_and_escape_returns(size):
    async with driving(INCIDENT, size, at="a_06") as app:
        await app.press("enter enter")
        await app.until(lambda: app.cursor.startswith("m_03"))
        await app.sees("No action or reply is traced to this message")
        await app.press("escape")
        await app.until(lambda: app.cursor.startswith("a_06"))


async def test_a_jump_to_what_the_session_lacks_does_not_suggest_looking_the_other_way(tmp_path):
    async with driving(refund_story().write(tmp_path), at="a_1") as app:
        await app.press("e")
        await app.sees("No failure here")
        await app.press("a")
        await app.sees("No action after this")


async def test_markers_open_and_jump():
    async with driving(INCIDENT) as app:
        await app.press("3 enter")
        await app.sees("→ error")
        await app.press("j enter")
        await app.until(lambda: app.selection.cursor.failed)


async def test_step_mode_shows_only_what_was_known():
    async with driving(INCIDENT, at="a_03") as app:
        await app.press("s")
        await app.sees("STEP", "◉ Amara asked", "changes later")
        assert not any(later in app.text for later in ("timed out", "lost instruction", "Chidi asked"))
        await app.press("right")
        await app.sees("timed out", "1 failed")
        await app.press("left")
        await app.until(lambda: "1 failed" not in app.text)
        await app.press("right_square_bracket a")
        await app.until(lambda: app.selection.cut.id.startswith("a_05"))
        await app.press("greater_than_sign " * 6 + "space")
        await app.until(lambda: app.selection.cut.type == "correction")
        await app.press("s")
        await app.sees("ended")


async def step_and_wait_for_the_next_to_be_counted(app, key):
    await app.press(key)
    await app.until(lambda: app.selection._counted_ahead and app.selection._counted_ahead.ready)
    return app.selection._counted_ahead.view


async def test_a_step_that_was_counted_ahead_shows_what_one_from_the_other_side_does():
    async with driving(INCIDENT, at="a_03") as app:
        await app.press("s")
        await app.sees("sure")
        await step_and_wait_for_the_next_to_be_counted(app, "left")
        ahead = await step_and_wait_for_the_next_to_be_counted(app, "right")
        await app.press("right")
        assert app.selection.view is ahead
        await app.sees("timed out", "1 failed")
        header = app.text.splitlines()[0]
        await app.press("right left")
        assert app.selection.view is not ahead
        await app.until(lambda: app.text.splitlines()[0] == header)


async def test_what_was_counted_ahead_gives_way_to_a_late_event(tmp_path):
    story = refund_story()
    async with driving(story.write(tmp_path), at="t_1") as app:
        await app.press("s")
        await app.sees("STEP", "2 events")
        await step_and_wait_for_the_next_to_be_counted(app, "right")
        story.correct("m_1", "user_id", "bao", t=1.15)
        story.write(tmp_path)
        await app.sees("4 events")
        await app.press("right")
        await app.sees("5 events", "bao asked")


async def test_getting_around():
    async with driving(INCIDENT, (80, 24)) as app:
        for keys, expected in [("e", "r_"), ("A", "a_03"), ("left_square_bracket", "t_02"), ("g a", "a_01")]:
            await app.press(keys)
            await app.until(lambda expected=expected: app.cursor.startswith(expected))
        await app.answer("colon", "14:23:04")
        await app.until(lambda: app.cursor.startswith("a_06"))
        await app.answer("slash", "TEAPOT")
        await app.until(lambda: app.cursor.startswith("m_01"))
        await app.answer("colon", "nonsense")
        await app.sees("no event in s_refunds")


async def test_a_filter_narrows_and_escape_clears_it():
    async with driving(INCIDENT) as app:
        await app.answer("F", "colour:red")
        await app.sees("is not a filter")
        await app.press("escape")
        await app.answer("F", "tool:refund person:bao")
        await app.sees("amount=480", "rf_2208", "6 of 67", "Worth knowing")
        assert "lookup_order(" not in app.text
        await app.press("escape")
        await app.sees("escalate(")


async def test_a_bookmark_survives_a_restart_and_holds_its_session(tmp_path):
    session = shutil.copytree(INCIDENT.parent, tmp_path / "root") / INCIDENT.name
    holds = RootHolds(session.parent, INCIDENT.name)
    async with driving(session, at="a_02") as app:
        await app.answer("m", "the good one")
        await app.until(holds.read)
    async with driving(session) as app:
        await app.until(lambda: app.app.screen.bookmarks.notes)
        await app.press("u")
        await app.sees("★ the good one")
        await app.answer("m", "")
        await app.until(lambda: "★" not in app.text and not holds.read())


async def test_a_bookmark_says_when_it_cannot_hold(tmp_path):
    session = shutil.copytree(INCIDENT.parent, tmp_path / "root") / INCIDENT.name
    (session.parent / ".hansard-holds").touch()
    async with driving(session, at="a_02") as app:
        await app.answer("m", "legal hold")
        await app.sees("★ legal hold", "Bookmarked, but another account's")


async def test_any_two_revisions_or_calls_compare():
    async with driving(INCIDENT, at="a_02") as app:
        await app.press("D")
        await app.sees("v1 · 6 calls · from 2025-11-04")
        await app.press("j enter enter")
        await app.sees("$500→$50", "0.4 → 0.2")
        await app.press("escape c a a a a c plus")
        await app.sees("Inputs", "41822", " │ ")


async def test_the_mouse():
    async with driving(INCIDENT, (80, 24)) as app:
        await app.click("I am sorry")
        await app.until(lambda: not app.selection.following)
        await app.click("✗▁")
        await app.until(lambda: app.selection.cursor.failed)
        await app.click("4 Prompt diff")
        await app.sees("first revision")
        await app.click("? help")
        await app.sees("Next warning")


async def test_palette_theme_zone_and_copy(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "XYZ-2")
        time.tzset()
        async with driving(INCIDENT, at="a_06") as app:
            await app.press("ctrl+p l o c a l")
            await app.until(lambda: "Time zone: local or UTC" in app.text and "Next warning" not in app.text)
            await app.press("enter")
            await app.sees("local XYZ", "16:23:04 ")
            await app.press("t y")
            assert not app.app.current_theme.dark
            assert "amount=480" in app.app.clipboard and app.cursor in app.app.clipboard
    time.tzset()


async def test_search_in_a_pane_opens_folds_and_crosses_wrapped_rows():
    async with driving(INCIDENT, (80, 24), at="a_06") as app:
        await app.press("v")
        await app.answer("slash", "call request_approval and wait")
        await app.sees("Refund up to $500")


async def test_step_mode_holds_back_later_damage(tmp_path):
    story = refund_story()
    story.message("m_1", "bao", t=50)
    async with driving(story.write(tmp_path), at="a_1") as app:
        await app.sees("1 log problem", "duplicate")
        await app.press("s")
        await app.until(lambda: "● amara asked" in app.text and "problem" not in app.text)
        assert "duplicate" not in app.text


async def test_a_filter_in_step_mode_knows_nothing_of_a_later_correction(tmp_path):
    story = refund_story()
    story.correct("m_1", "user_id", "bao")
    async with driving(story.write(tmp_path), at="m_1") as app:
        await app.press("s")
        await app.answer("F", "person:bao")
        await app.sees("No event has passed this filter by this point")
        await app.answer("F", "person:amara")
        await app.sees("1 of 1")
        await app.press("right")
        await app.sees("refund(order_id=12)", "3 of 3")
        await app.press("s")
        await app.sees("No event passes this filter")
