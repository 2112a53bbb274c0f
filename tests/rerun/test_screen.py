import asyncio
import shlex
import sys
from contextlib import asynccontextmanager, nullcontext

import pytest

import hansard_tui as hansard
from hansard_tui.storage.catalog import open_session
from hansard_tui.tui.app import Investigator
from hansard_tui.tui.screens.rerun.again import RerunScreen
from hansard_tui.wire.model import CHAT, RESPONSES
from tests.rerun.recorded import ASKED, as_sent, files_in, record_call, request
from tests.rerun.server import reply

HOLD = "Hold all refunds [/over] $100"


class User:
    def __init__(self, pilot):
        self.press, self.app = pilot.press, pilot.app

    @property
    def screen(self):
        """The text that is drawn."""
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    async def sees(self, text):
        async with asyncio.timeout(20):
            while text not in self.screen:
                await asyncio.sleep(0.01)

    async def choose(self, label, key="enter"):
        picker = self.app.screen.query_one("#what-if")
        picker.focus()
        picker.select(next(number for number, row in enumerate(picker.text.splitlines()) if row.startswith(label)))
        await self.press(key)

    async def answer(self, text):
        self.app.screen.query_one("Input").value = text
        await self.press("enter")


@pytest.fixture
def opened(root, server, monkeypatch):
    """The app, after `R` on the refund."""
    monkeypatch.setenv("HANSARD_BASE_URL", server.url)

    @asynccontextmanager
    async def open_(size=(80, 24), body=None, api=CHAT):
        with hansard.session(path=root, agent="bot") as session:
            record_call(session, request(prompt="Refund nothing."), rev_name="v1")
            session.message(user_id="chidi", text=HOLD)
            session.message(user_id="bao", text="Refund order 8472")
            _, action = record_call(session, body, api)
        before = files_in(root)
        app = Investigator(open_session(session.dir).read_all(), action)
        monkeypatch.setattr(app, "suspend", nullcontext)
        async with app.run_test(size=size, notifications=True) as pilot:
            user = User(pilot)
            await user.sees("refund(")
            await user.press("R")
            await user.sees("What if")
            yield user
        assert files_in(root) == before

    return open_


def editor(monkeypatch, code):
    script = f"import pathlib, sys; path = pathlib.Path(sys.argv[1]); {code}"
    monkeypatch.setenv("EDITOR", shlex.join([sys.executable, "-c", script]))


@pytest.mark.parametrize("size", [(80, 24), (160, 45)])
async def test_it_asks_for_the_endpoint_and_shows_both_decisions(opened, server, monkeypatch, size):
    monkeypatch.delenv("HANSARD_BASE_URL")
    server.answer = reply(CHAT, "[/x] \x1b[2J", [("refund", {"order_id": 8472, "amount": 24})])
    async with opened(size) as user:
        await user.press("s")
        await user.answer("no url")
        await user.sees("must be an http or https URL")
        await user.answer(server.url)
        await user.sees("Diverged: different arguments")
        assert any("amount = 480" in row and "amount = 24" in row for row in user.screen.splitlines())
        assert "[/x] ␛[2J" in user.screen
        await user.press("escape", "R")
        await user.sees(server.url)
    assert [seen.body for seen in server.seen] == [as_sent(request())]


async def test_every_kind_of_change_and_undoing_one(opened, server, monkeypatch):
    editor(monkeypatch, "path.write_text(path.read_text().replace('500', '50').replace('480', '24') + '\\n')")
    async with opened((160, 45)) as user:
        for label in ("Prompt ", "Put back", "Result of"):
            await user.choose(label)
        for label, value in (("model", "next"), ("temperature", ""), ("Setting", "seed=7"), ("Times", "2")):
            await user.choose(label)
            await user.answer(value)
        await user.choose("seed", "backspace")
        await user.press("s")
        await user.sees("2 of 2 agree")
        await user.choose("Prompt of")
        assert "Press s to send this" in user.screen
        await user.press("s")
        await user.app.workers.wait_for_complete([user.app.screen._sending])
    expected = request(prompt="Refund up to $50 unasked.", said=[f"chidi: {HOLD}", ASKED], model="next")
    expected["messages"][-1]["content"] = '{"total": 24}'
    del expected["temperature"]
    assert [seen.json for seen in server.seen[:2]] == [expected] * 2
    assert server.seen[-1].json["messages"][0]["content"] == "Refund nothing."


async def test_an_editor_that_fails_changes_nothing(opened, monkeypatch):
    editor(monkeypatch, "path.write_text('half done'); sys.exit(1)")
    async with opened() as user:
        await user.choose("Prompt ")
        await user.sees("$EDITOR")
        assert "half done" not in user.app.screen.query_one("#what-if").text


async def test_keys_work_while_it_waits_and_escape_stops_it(opened, server):
    server.script = [server.hang]
    async with opened() as user:
        await user.press("s")
        while not server.seen:
            await asyncio.sleep(0.01)
        await user.press("j", "s")
        assert (user.app.screen.query_one("#what-if").selected, len(server.seen)) == (1, 1)
        await user.press("escape")
        await user.sees("Stopped")
        await user.press("s")
        await user.sees("Same decision")
        await user.press("escape")
        assert not isinstance(user.app.screen, RerunScreen)


async def test_it_says_why_a_call_cannot_be_reproduced_or_sent(opened, server):
    body = request(RESPONSES, previous_response_id="resp_1", conversation="conv_1")
    async with opened(body=body, api=RESPONSES) as user:
        await user.press("s")
        await user.sees("Cannot be sent: its history is in a conversation")
        await user.choose("Setting")
        await user.answer("conversation=")
        await user.sees("Cannot be reproduced exactly")
    assert server.seen == []


async def test_a_named_key_does_not_follow_to_another_endpoint(opened, server, monkeypatch):
    monkeypatch.setenv("FIRST_KEY", "dummy-key-for-tests")
    async with opened() as user:
        await user.choose("Key")
        await user.answer("FIRST_KEY")
        await user.press("s")
        await user.sees("Same decision")
        await user.choose("Endpoint")
        await user.answer(server.url + "/other")
        await user.press("s")
        await user.sees("with no key")
    assert ["authorization" in seen.headers for seen in server.seen] == [True, False]
