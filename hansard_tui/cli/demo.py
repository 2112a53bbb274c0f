"""`demo`: a fictional incident, written live by four writers and followed in the app."""

import argparse
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory

from hansard_tui.cli.view import open_app, require_terminal
from hansard_tui.demo import SID, play, stories
from hansard_tui.demo.script import Story
from hansard_tui.demo.standin import serving
from hansard_tui.errors import HansardError
from hansard_tui.rerun.store import forget_results
from hansard_tui.storage.catalog import open_session
from hansard_tui.watching.rules import Rule

_GREETING = "A fictional shop and its staff. Watch for a refund that goes wrong. q quits."
_THINK_S = 0.15
_RULE = "tool:refund amount>100"
_MOST_SESSIONS = 50
_LEAD_IN_S = 1.5  # for the board to open: what is there before it does is history, and raises no alert


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--speed", type=float, default=1.0, metavar="N", help="play N times as fast")
    parser.add_argument("--sessions", type=int, default=1, metavar="N", help="play N sessions at once, on the board")
    parser.add_argument("--keep", type=Path, metavar="ROOT", help="write the log under ROOT, and leave it there")


def run(args: argparse.Namespace) -> int:
    if not args.speed > 0:
        raise HansardError("--speed must be above 0")
    if not 1 <= args.sessions <= _MOST_SESSIONS:
        raise HansardError(f"--sessions must be from 1 to {_MOST_SESSIONS}")
    require_terminal()
    with nullcontext(args.keep) if args.keep else TemporaryDirectory(prefix="hansard-demo-") as root:
        told = stories(args.sessions)
        try:
            return _show(Path(root), told, args.speed)
        finally:
            if not args.keep:
                forget_results(Path(root), {story.sid for story in told})


def _show(root: Path, told: list[Story], speed: float) -> int:
    for story in told:
        if (root / story.sid).exists():
            raise HansardError(f"{root / story.sid} exists already; name another root")
    (root / SID).mkdir(mode=0o700, parents=True)
    is_board = len(told) > 1
    stop = threading.Event()

    def play_one(story: Story) -> None:
        stop.wait(_LEAD_IN_S * is_board)
        play(root, stop, speed, story)

    with ThreadPoolExecutor(len(told), "demo") as players, serving(_THINK_S / speed) as stand_in:
        playing = players.map(play_one, told)
        try:
            opened = root if is_board else open_session(root / SID)
            status = open_app(opened, greeting=_GREETING, stand_in=stand_in, rules=[Rule(_RULE)] * is_board)
        finally:
            stop.set()
        list(playing)  # raises what stopped a player
    return status
