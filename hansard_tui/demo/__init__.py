"""A fictional incident, played through the real recorder. It needs no key and no network."""

import threading
from datetime import UTC, datetime
from pathlib import Path

from hansard_tui.demo.player import Player
from hansard_tui.demo.stage import Stage
from hansard_tui.demo.story import INCIDENT, SID

__all__ = ["SID", "play"]


def play(root: Path, stop: threading.Event, speed: float = 1.0) -> None:
    """Writes the session `root/SID` as it happens, until the story ends or `stop` is set.

    `speed` changes only the waiting. The logged times keep the story's own pace, because verdicts depend on them.
    """
    if not speed > 0:
        raise ValueError("speed must be above 0")
    Player(INCIDENT, root, Stage(datetime.now(UTC), stop, speed)).play()
