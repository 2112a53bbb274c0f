from pathlib import Path

from tests.coding import write_coding_session
from tests.logs import refund_story
from tests.tui.driving import driving

INCIDENT = Path(__file__).parents[2] / "examples/incident/s_refunds"
JARGON = ("not on wire", "unchained", "writer", "credited", "turn context", "caused_by", "contested", "ambiguous")


async def test_search_finds_the_models_reasoning_and_leads_to_what_it_did(tmp_path):
    async with driving(write_coding_session(tmp_path)) as app:
        await app.answer("slash", "STALE artefacts")
        await app.sees("Produced", "Bash $ cd /srv/app (+3 lines)", "The model's own account")
        assert app.selection.cursor.type == "model.response"


async def test_the_list_of_files_jumps_to_the_edit(tmp_path):
    async with driving(write_coding_session(tmp_path)) as app:
        await app.press("i")
        await app.sees("13,000 tokens in", "2 touched, 1 changed")
        await app.click("edited")
        await app.until(lambda: "2 touched" not in app.text)
        assert app.selection.cursor.name == "Edit"


async def test_one_key_hides_a_flooding_type(tmp_path):
    story = refund_story()
    story.add("model.request", "c_1", turn_id="t_1", t=1.15, w="w_model")
    for _ in range(100):
        story.add("heartbeat", t=5, w="w_pulse")
    async with driving(story.write(tmp_path), size=(100, 40)) as app:
        await app.press("H")
        await app.sees("Refund order 12", "◇ model call")
        await app.answer("colon", "c_1")
        await app.press("H")
        await app.until(lambda: "◇ model call" not in app.text and "refund(order_id=12)" in app.text)
        await app.press("escape G")
        await app.sees("09:00:05 heartbeat")


async def test_a_pane_with_nothing_to_say_takes_no_room_until_it_has(tmp_path):
    story = refund_story()
    async with driving(story.write(tmp_path)) as app:
        arrangement = app.app.screen.arrangement
        assert arrangement.shown == {"transcript", "chain"}
        story.turn("t_2")
        story.end(status="error")
        story.write(tmp_path)
        await app.sees("1 failed")
        assert arrangement.shown == {"transcript", "markers", "chain"}


async def test_the_answer_and_its_warnings_need_no_scrolling_and_no_jargon():
    async with driving(INCIDENT, size=(120, 35), at="a_06") as app:
        await app.sees("Bao asked for it. The model never saw Chidi's", "▲ overlooked · Amara's")
        await app.press("enter G enter")
        await app.sees("Eight fixed rules")
        shown = app.text + app.app.screen.pane.text
        await app.press("question_mark")
        await app.sees("Keys, signs and words")
        shown += app.app.screen.document.text
        assert "no tamper check" in shown
        assert [word for word in JARGON if word in shown] == []
