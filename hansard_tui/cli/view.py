"""`hansard-tui [PATH]`: the app."""

import argparse
import os
import signal
import sys
import threading
from pathlib import Path

from hansard_tui.errors import HansardError
from hansard_tui.sessions.session import Session
from hansard_tui.storage.catalog import IsRoot, open_session
from hansard_tui.storage.temporary import remove_on_signals

_USUAL_ROOT = Path("sessions")
_TERMINAL_CHECK_S = 1.0


def configure(parser: argparse.ArgumentParser) -> None:
    what = "a session, a root of sessions, or another tool's log (default: ./sessions if it exists, or else .)"
    parser.add_argument("path", nargs="?", type=Path, metavar="PATH", help=what)
    parser.add_argument("--at", metavar="ID_OR_TIME", help="open at this event, or at this time in UTC")


def run(args: argparse.Namespace) -> int:
    path = args.path or (_USUAL_ROOT if _USUAL_ROOT.is_dir() else Path())
    try:
        return open_app(open_session(path), args.at)
    except IsRoot:
        if args.at:
            raise
        return open_app(path)


def require_terminal() -> None:
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise HansardError("the app needs a terminal; for a pipe or a script, use `hansard-tui replay SESSION`")


def open_app(opened: Session | Path, at: str | None = None, greeting: str = "", stand_in: str | None = None) -> int:
    require_terminal()
    from hansard_tui.tui.app import Investigator  # loads Textual, which --help does not need

    remove_on_signals()  # sessions are unpacked on other threads, which cannot ask for it
    app = Investigator(opened, at, greeting, stand_in)
    finished = threading.Event()
    threading.Thread(target=_end_with_terminal, args=(sys.stdin.fileno(), finished), daemon=True).start()
    try:
        app.run()
    finally:
        finished.set()
    return 2 if app.return_code else 0


def _end_with_terminal(terminal: int, finished: threading.Event) -> None:
    """Where SIGHUP is ignored, nothing tells us that it has gone. The app cannot ask: its next write may never end."""
    while not finished.wait(_TERMINAL_CHECK_S):
        if not os.isatty(terminal):
            os.kill(os.getpid(), signal.SIGTERM)
            return
