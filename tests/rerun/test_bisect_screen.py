import asyncio
import shutil

import pytest

from hansard_tui.demo.standin import serving
from tests.conftest import INCIDENT
from tests.rerun.crowd import REQUEST, chatter, model, record_crowd
from tests.rerun.recorded import files_in
from tests.tui.driving import driving


@pytest.mark.parametrize("size", [(80, 24), (160, 45)])
def test_it_shows_the_cost_can_be_stopped_resumes_and_ends_in_the_chain(root, server, size):
    action, _ = record_crowd(root, [*chatter(9), ("bao", REQUEST)])
    before, acting = files_in(root), model(lambda sent: "n3x" in sent)
    server.answer, server.script = acting, [*[acting] * 5, server.hang]

    async def use():
        async with driving(next(root.glob("s_*")), size, at=action) as app:
            await app.press("B")
            await app.sees("Press B to name an endpoint")
            await app.answer("B", server.url)
            await app.sees("At most 80 calls")
            assert server.seen == []
            await app.press("B")
            await app.sees("ruled out, in 5 calls")
            await app.until(lambda: len(server.seen) == 6)
            await app.press("escape")
            await app.sees("Stopped.")
            await app.until(lambda: not app.app.screen.busy)
            await app.press("B")
            await app.sees("Found the cause", "n3x")
            assert len(server.seen) > 6 and server.seen[6].body == server.seen[5].body
            await app.press("escape")
            if size == (80, 24):
                await app.press("2")
            await app.until(lambda: "Found the cause" in app.app.screen.documents["chain"].text)

    asyncio.run(use())
    assert files_in(root) == before


def test_the_demo_runs_against_its_stand_in_and_says_so(tmp_path):
    folder = shutil.copytree(INCIDENT.parent, tmp_path / "root") / INCIDENT.name

    async def use(url):
        async with driving(folder, at="a_06", stand_in=url) as app:
            await app.press("B")
            await app.sees("stand-in, not a real model", "At most 80 calls")
            await app.click("why amount is 480")
            await app.sees("Why amount=480 in refund?")
            await app.press("B")
            await app.sees("needed together", "Hold all refunds", "only the jug", "$500", "fixed rules")

    with serving() as url:
        asyncio.run(use(url))
