"""What a person tries without reading the help."""

from textual import events

from tests.conftest import INCIDENT
from tests.log.test_folder import long_story
from tests.logs import refund_story
from tests.tui.driving import driving


async def drag(app, *points):
    """As a terminal sends it, so that the widget that holds the mouse gets it wherever it goes."""
    kinds = [events.MouseDown, *[events.MouseMove] * (len(points) - 1), events.MouseUp]
    for kind, (x, y) in zip(kinds, [*points, points[-1]], strict=True):
        app.app.post_message(kind(None, x, y, 0, 0, 1, False, False, False, screen_x=x, screen_y=y))
        await app.pilot.pause()


async def test_escape_goes_back_to_the_list_once_nothing_else_is_left_to_undo():
    async with driving(INCIDENT.parent) as app:
        await app.sees("ended")
        await app.press("enter")
        await app.sees("Esc sessions", "log intact")
        await app.press("v escape")
        await app.sees("Esc sessions")
        await app.press("escape")
        await app.sees("Feed")


async def test_the_full_view_has_search_and_reaches_its_end(tmp_path):
    story = refund_story()
    story.result("a_1", id_="r_long", output="\n".join(f"row {number} of the log" for number in range(30_000)))
    async with driving(story.write(tmp_path), size=(80, 24), at="r_long") as app:
        await app.press("o G")
        await app.sees("row 29999 of")
        await app.answer("slash", "ROW 17000 ")
        await app.sees("row 17000 of")
        await app.answer("slash", "needle")
        await app.sees("No match in this text")


async def test_every_bad_line_is_counted(tmp_path):
    folder = refund_story().write(tmp_path)
    async with driving(folder) as app:
        for total in ("10,000", "20,000"):
            with (folder / "w_agent.jsonl").open("ab") as file:
                file.write(b"not JSON\n" * 10_000)
            await app.sees(f"{total} log problems", f"{total} damaged line")


async def test_brackets_go_from_change_to_change_in_a_diff_and_by_turn_elsewhere():
    async with driving(INCIDENT, size=(80, 24), at="a_06") as app:
        cursor = app.cursor
        await app.press("d right_square_bracket right_square_bracket")
        await app.sees("Change 2 of 3", "+│ Be warm")
        await app.press("left_square_bracket")
        await app.sees("Change 1 of 3")
        assert app.cursor == cursor
        await app.press("2 left_square_bracket")
        assert app.selection.cursor.type == "turn.start"


async def test_the_scroll_bar_and_the_strip_can_be_dragged(tmp_path):
    async with driving(long_story(200).write(tmp_path)) as app:
        box = app.app.screen.transcript.content_region
        first_row = app.text.splitlines()[box.y]
        await drag(app, (box.right - 1, box.bottom - 1), (box.right - 1, box.y + 9), (box.right + 20, 0))
        await app.until(lambda: app.app.screen.transcript.scrolled()[0] == 0)
        assert app.text.splitlines()[box.y] != first_row
        await drag(app, (box.right - 1, box.y), (box.right - 1, box.bottom + 3))
        await app.until(lambda: sum(app.app.screen.transcript.scrolled()) > 0.99)
        await drag(app, (150, 1), (120, 1), (80, 12))
        await app.until(lambda: 450 < app.selection.session.position(app.selection.cursor) < 550)
