import asyncio
import shutil
import sys
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import pytest

from hansard_tui.tui import waking

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="inotify")


@asynccontextmanager
async def watching(path):
    """Gives a function that waits for the next wake-up."""
    woken = asyncio.Event()

    async def next_wake_up():
        await asyncio.wait_for(woken.wait(), 15)
        woken.clear()

    task = asyncio.create_task(waking.wake_on_changes(path, woken.set))
    try:
        yield next_wake_up
    finally:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task


@on_linux
async def test_a_write_wakes_it_without_a_poll_and_nothing_is_left_open(tmp_path, monkeypatch):
    monkeypatch.setattr(waking, "POLL_S", 3600)
    (log := tmp_path / "log.jsonl").touch()
    open_before = set(Path("/proc/self/fd").iterdir())
    async with watching(log) as next_wake_up:
        await next_wake_up()
        for change in (lambda: log.write_text("a"), (tmp_path / "other").touch, log.unlink):
            change()
            await next_wake_up()
    assert set(Path("/proc/self/fd").iterdir()) == open_before


@on_linux
async def test_a_folder_that_is_made_anew_is_watched_again(tmp_path, monkeypatch):
    monkeypatch.setattr(waking, "POLL_S", 3600)
    (folder := tmp_path / "s_test").mkdir()
    async with watching(folder) as next_wake_up:
        await next_wake_up()
        shutil.rmtree(folder)
        folder.mkdir()
        await next_wake_up()
        (folder / "w_1.jsonl").touch()
        await next_wake_up()


@pytest.mark.parametrize("platform", [sys.platform, "another"])
async def test_it_wakes_now_and_then_where_the_system_tells_of_nothing(tmp_path, monkeypatch, platform):
    monkeypatch.setattr(waking, "sys", SimpleNamespace(platform=platform))
    async with watching(tmp_path / "gone" / "log.jsonl") as next_wake_up:
        await next_wake_up()
        await next_wake_up()
