"""A fictional incident, played through the real recorder. It needs no key and no network."""

import threading
from datetime import UTC, datetime
from pathlib import Path

from hansard_tui.demo.desks import desk
from hansard_tui.demo.player import Player
from hansard_tui.demo.script import Story
from hansard_tui.demo.stage import Stage
from hansard_tui.demo.story import INCIDENT, SID

__all__ = ["SID", "play", "stories"]


def stories(count: int) -> list[Story]:
    """The incident, among others in which all goes well."""
    return [INCIDENT, *map(desk, range(count - 1))]


def play(root: Path, stop: threading.Event, speed: float = 1.0, story: Story = INCIDENT) -> None:
    """Writes a session under `root` as it happens, until the story ends or `stop` is set.

    `speed` changes only the waiting. The logged times keep the story's own pace, because verdicts depend on them.
    """
    if not speed > 0:
        raise ValueError("speed must be above 0")
    Player(story, root, Stage(datetime.now(UTC), stop, speed)).play()
