"""Seeded random keys, clicks and resizes while writers append. The app must survive, with the right verdicts."""

import random
import shutil

import pytest
from textual import events

from hansard_tui.storage.catalog import open_session
from hansard_tui.tui import keys
from tests.attribution.scenarios import interleaving, scenario
from tests.conftest import INCIDENT, ROUNDS
from tests.logs import encode, verdicts
from tests.tui.driving import driving

KEYS = [key.keys.split(",")[0] for key in keys.ALL if key.shown not in ("q", "b", "R", "ctrl+p")] + ["escape"] * 6


@pytest.mark.parametrize("seed", range(2 * ROUNDS))
async def test_monkey(tmp_path, monkeypatch, seed):
    rng, story = random.Random(seed), scenario(seed, hostile=True)
    monkeypatch.chdir(tmp_path)
    folder = shutil.copytree(INCIDENT.parent, tmp_path / "root") / "s_refunds"
    if seed % 2:
        shutil.rmtree(folder)
        folder.mkdir()
    batches = interleaving(story, rng)
    async with driving(folder, (80, 24)) as app:
        screen = app.app.screen
        for _ in range(110):
            for record in next(batches, ()) if rng.random() < 0.4 else ():
                with (folder / f"{record['w']}.jsonl").open("ab") as file:
                    file.write(encode(record | {"sid": "s_refunds"}))
            width, height = app.app.size
            point, roll = (rng.randrange(width), rng.randrange(max(1, height - 1))), rng.random()
            if roll < 0.05:
                await app.pilot.resize_terminal(rng.choice([9, 40, 80, 125, 200]), rng.choice([4, 12, 24, 50]))
            elif roll < 0.15:
                await app.pilot.click(offset=point, times=rng.randint(1, 2))
            elif roll < 0.2:
                wheel = rng.choice([events.MouseScrollUp, events.MouseScrollDown])
                app.app.post_message(wheel(None, *point, 0, 0, 0, False, False, False))
            elif roll < 0.21 and (path := next(folder.glob("w_b.jsonl"), None)):
                path.write_bytes(path.read_bytes()[:-200])
            elif app.app.screen.query("Input"):
                app.app.screen.query_one("Input").value = rng.choice(["", "go", "person:bao", "a_0", "9:02", "r.md"])
                await app.press("enter escape" if rng.random() < 0.3 else "enter")
            else:
                await app.press(rng.choice(KEYS))
        expected = verdicts(open_session(folder).read_all().view())
        await app.until(lambda: verdicts(screen.feed.session.view()) == expected)
        assert app.app.is_running
