"""Draws every picture in this folder from the real app, on fictional sessions.

Needs the `dev` extra, and the Fira Code font (Debian: fonts-firacode).
"""

import asyncio
import io
import json
import os
import shutil
import tempfile
from contextlib import chdir
from datetime import UTC, datetime, timedelta
from pathlib import Path
from unittest.mock import patch

import resvg_py
from PIL import Image

from hansard_tui import demo
from hansard_tui.demo.player import Player
from hansard_tui.demo.stage import Stage
from hansard_tui.log.decode import format_time
from hansard_tui.storage.catalog import open_session
from hansard_tui.tui.app import Investigator
from hansard_tui.watching.rules import Rule

HERE = Path(__file__).resolve().parent
INCIDENT = HERE.parent / "examples/incident/s_refunds"
BOARD, BOARD_AT_S = (160, 22), 21
CODING = HERE.parent / "examples/sources/claude-code.jsonl"
MEDIUM, WIDE, SMALL = (130, 36), (140, 26), (80, 24)
STILLS = {
    "overview": (INCIDENT, MEDIUM, "w w"),
    "small": (INCIDENT, SMALL, "w w enter"),
    "evidence": (INCIDENT, MEDIUM, "w w v"),
    "diff": (INCIDENT, WIDE, "w w d plus t"),
    "step": (INCIDENT, MEDIUM, "e s right right"),
    "coding": (CODING, MEDIUM, "g a a"),
}
# Keys, and how many milliseconds their result stays.
TOUR = [
    ("w w w w", 1000),  # past the three answers that the correction changed
    ("w", 4000),
    ("v", 3200),
    ("d", 3200),
    ("escape s left left", 1500),
    ("right right", 2500),
]


def picture(app, zoom):
    svg = app.export_screenshot()
    return Image.open(io.BytesIO(bytes(resvg_py.svg_to_bytes(svg_string=svg, zoom=zoom))))


def with_few_colours(image, count):
    """Text needs few, and the files stay small."""
    return image.quantize(count, Image.Quantize.FASTOCTREE, dither=Image.Dither.NONE)


async def still(name, log, size, keys):
    app = Investigator(open_session(log))
    async with app.run_test(size=size) as pilot:
        await pilot.pause(1)
        await pilot.press(*keys.split())
        await pilot.pause(0.6)
        with_few_colours(picture(app, 1), 256).save(HERE / f"{name}.png", optimize=True)


async def board(scratch):
    """Twelve sessions, caught just after the refund."""
    root, rules = scratch / "sessions", [Rule("tool:refund amount>100")]
    root.mkdir()
    with chdir(scratch):
        app = Investigator(Path("sessions"), rules=rules)
        async with app.run_test(size=BOARD) as pilot:
            await pilot.pause(0.6)
            start = datetime.now(UTC) - timedelta(seconds=BOARD_AT_S)
            for story in demo.stories(12):
                folder = scratch / "played" / story.sid
                Player(story, folder.parent, Stage(start)).play()
                for path in folder.glob("*.jsonl"):
                    lines = path.read_bytes().splitlines(True)
                    until = format_time(start + timedelta(seconds=BOARD_AT_S))
                    path.write_bytes(b"".join(line for line in lines if json.loads(line)["ts"] <= until))
            shutil.copytree(scratch / "played", root, dirs_exist_ok=True)
            await pilot.pause(3)
            await pilot.press("r")
            await pilot.pause(0.6)
            with_few_colours(picture(app, 1), 256).save(HERE / "board.png", optimize=True)


async def tour(scratch):
    """Writes the incident's lines into an empty folder as the app watches, then investigates it."""
    folder = (
        shutil.copytree(INCIDENT.parent, scratch / "root", ignore=shutil.ignore_patterns("*.jsonl")) / INCIDENT.name
    )
    lines = [(path.name, line) for path in INCIDENT.glob("*.jsonl") for line in path.read_bytes().splitlines(True)]
    lines.sort(key=lambda item: json.loads(item[1])["ts"])
    app, frames = Investigator(open_session(folder)), []
    with patch("hansard_tui.tui.status.datetime", wraps=datetime) as clock:
        async with app.run_test(size=MEDIUM) as pilot:
            for name, line in lines:
                event = json.loads(line)
                clock.now.return_value = datetime.fromisoformat(event["ts"]).astimezone(UTC)
                with (folder / name).open("ab") as file:
                    file.write(line)
                if event["type"] in ("agent.action", "agent.output"):
                    await pilot.pause(0.8)
                    frames.append((picture(app, 0.7), 700))
            await pilot.pause(0.8)
            for keys, milliseconds in TOUR:
                await pilot.press(*keys.split())
                await pilot.pause(0.6)
                frames.append((picture(app, 0.7), milliseconds))
    # The first frame is what shows where animation is off.
    frames.insert(0, (frames[-len(TOUR) + 1][0], 1800))
    # With one palette for all, a frame need hold only what changed.
    palette = with_few_colours(frames[0][0].convert("RGB"), 96)
    images = [image.convert("RGB").quantize(palette=palette, dither=Image.Dither.NONE) for image, _ in frames]
    images[0].save(
        HERE / "tour.gif", save_all=True, append_images=images[1:], duration=[ms for _, ms in frames], loop=0
    )


async def main():
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XDG_DATA_HOME"] = scratch
        for name, scene in STILLS.items():
            os.environ["XDG_STATE_HOME"] = f"{scratch}/{name}"  # where the theme is remembered
            await still(name, *scene)
        os.environ["XDG_STATE_HOME"] = scratch
        await board(Path(scratch))
        await tour(Path(scratch))


if __name__ == "__main__":
    asyncio.run(main())
