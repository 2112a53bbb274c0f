"""Runs the real app without a terminal, and reads its screen."""

import asyncio
from contextlib import asynccontextmanager

from hansard_tui.storage.catalog import IsRoot, open_session
from hansard_tui.tui.app import Investigator
from hansard_tui.watching.rules import rules_from

_PATIENCE_S = 15


class Driver:
    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    @property
    def text(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    @property
    def selection(self):
        return self.app.screen.selection

    @property
    def cursor(self):
        return self.selection.cursor.id

    async def until(self, condition):
        loop = asyncio.get_running_loop()
        deadline = loop.time() + _PATIENCE_S
        while not condition():
            assert loop.time() < deadline, f"it never happened; the screen shows:\n{self.text}"
            await asyncio.sleep(0.02)

    async def sees(self, *texts):
        await self.until(lambda: all(text in self.text for text in texts))

    async def press(self, keys):
        await self.pilot.press(*keys.split())

    async def answer(self, key, text):
        """Open a prompt with a key, and type over what it holds."""
        await self.press(key)
        await self.until(lambda: self.app.screen.query("Input"))
        self.app.screen.query_one("Input").value = text
        await self.press("enter")

    def place_of(self, text):
        return next((row.index(text), y) for y, row in enumerate(self.text.splitlines()) if text in row)

    async def click(self, text, **options):
        await self.sees(text)
        await self.pilot.click(offset=self.place_of(text), **options)


@asynccontextmanager
async def driving(path, size=(160, 45), at=None, ready=True, stand_in=None, rules=()):
    try:
        opened = open_session(path)
    except IsRoot:
        opened = path
    app = Investigator(opened, at, stand_in=stand_in, rules=rules_from(rules))
    async with app.run_test(size=size, notifications=True) as pilot:
        driver = Driver(pilot)
        if ready and opened is not path:
            await driver.until(lambda: getattr(driver.app.screen, "feed", None) and driver.app.screen.feed.is_caught_up)
            await driver.until(lambda: "counting" not in driver.text.lower())
        yield driver
