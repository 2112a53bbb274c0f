"""`demo`: a fictional incident, written live by four writers and followed in the app."""

import argparse
import threading
from contextlib import nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory

from hansard_tui.cli.view import open_app, require_terminal
from hansard_tui.demo import SID, play
from hansard_tui.demo.standin import serving
from hansard_tui.errors import HansardError
from hansard_tui.rerun.store import forget_results
from hansard_tui.storage.catalog import open_session

_GREETING = "A fictional shop and its staff. Watch for a refund that goes wrong. q quits."
_THINK_S = 0.15


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--speed", type=float, default=1.0, metavar="N", help="play N times as fast")
    parser.add_argument("--keep", type=Path, metavar="ROOT", help="write the session under ROOT, and leave it there")


def run(args: argparse.Namespace) -> int:
    if not args.speed > 0:
        raise HansardError("--speed must be above 0")
    require_terminal()
    with nullcontext(args.keep) if args.keep else TemporaryDirectory(prefix="hansard-demo-") as root:
        folder = Path(root, SID)
        if folder.exists():
            raise HansardError(f"{folder} exists already; name another root")
        folder.mkdir(mode=0o700, parents=True)
        stop = threading.Event()
        player = threading.Thread(target=play, args=(Path(root), stop, args.speed), name="demo")
        player.start()
        try:
            with serving(_THINK_S / args.speed) as stand_in:
                return open_app(open_session(folder), greeting=_GREETING, stand_in=stand_in)
        finally:
            stop.set()
            player.join()
            if not args.keep:
                forget_results(Path(root), {SID})
