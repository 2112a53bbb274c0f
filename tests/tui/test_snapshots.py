"""The main screens, cell by cell, in both themes. After a deliberate change: `UPDATE_SNAPSHOTS=1 pytest` this file."""

import os
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from string import ascii_letters

import pytest

from hansard_tui.present.lines import People
from hansard_tui.tui.themes import PALETTE
from tests.coding import write_coding_session
from tests.tui.driving import driving

SNAPSHOTS = Path(__file__).parent / "snapshots"
INCIDENT = Path(__file__).parents[2] / "examples/incident/s_refunds"
SCREENS = {  # size and keys
    "overview": ((120, 35), ""),
    "small": ((80, 24), "enter"),
    "evidence": ((120, 35), "v"),
    "diff": ((140, 30), "d plus"),
    "coding": ((120, 35), "g a"),
}


def styles_of(app):
    """Each row as runs of a style's letter and its length, and then what the letters stand for."""
    letters = {}
    rows = []
    for strip in app.screen._compositor.render_strips():
        cells = [str(segment.style) for segment in strip for _ in range(segment.cell_length)]
        runs = [(letters.setdefault(style, ascii_letters[len(letters)]), len([*run])) for style, run in groupby(cells)]
        rows.append(" ".join(f"{letter}{length}" for letter, length in runs))
    return [*rows, "", *(f"{letter}: {style}" for style, letter in letters.items())]


async def check(app, path):
    def drawn():
        return "\n".join([*(row.rstrip() for row in app.text.splitlines()), "", *styles_of(app.app), ""])

    if os.environ.get("UPDATE_SNAPSHOTS"):
        await app.pilot.pause(1)
        path.write_text(drawn(), encoding="utf-8")
    expected = path.read_text(encoding="utf-8")
    with suppress(AssertionError):  # the comparison below says more than a timeout does
        await app.until(lambda: drawn() == expected)
    assert drawn() == expected


@pytest.mark.parametrize("name", SCREENS)
async def test_a_screen_looks_as_it_did(name, tmp_path, monkeypatch):
    monkeypatch.setattr(PALETTE, "_people", People(()))  # earlier tests have taken colours
    size, keys = SCREENS[name]
    log, at = (write_coding_session(tmp_path), None) if name == "coding" else (INCIDENT, "a_06")
    async with driving(log, size=size, at=at) as app:
        await app.sees("no tamper check" if name == "coding" else "intact")
        await app.press(keys)
        await check(app, SNAPSHOTS / f"{name}-dark.txt")
        await app.press("t")
        await check(app, SNAPSHOTS / f"{name}-light.txt")
