"""`hansard-tui [PATH]`: the app."""

import argparse
import gc
import os
import signal
import sys
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from hansard_tui.errors import HansardError
from hansard_tui.log.base import USUAL_ROOT
from hansard_tui.sessions.session import Session
from hansard_tui.storage.catalog import IsRoot, is_plainly_a_root, open_session
from hansard_tui.storage.settings import load_settings
from hansard_tui.storage.temporary import remove_on_signals

if TYPE_CHECKING:
    from hansard_tui.watching.rules import Rule

_TERMINAL_CHECK_S = 1.0


def configure(parser: argparse.ArgumentParser) -> None:
    what = "a session, a root of sessions, or another tool's log (default: ./sessions if it exists, or else .)"
    parser.add_argument("path", nargs="?", type=Path, metavar="PATH", help=what)
    parser.add_argument("--at", metavar="ID_OR_TIME", help="open at this event, or at this time in UTC")
    add_rule_option(parser)


def add_rule_option(parser: argparse.ArgumentParser) -> None:
    what = "raise an alert for each new event that matches, such as 'tool:refund amount>100'; may be repeated"
    parser.add_argument("--on", action="append", default=[], metavar="FILTER", help=what)


def rules_for_the_app(texts: Sequence[str]) -> "list[Rule]":
    texts = texts or load_settings().watch.on
    if not texts:
        return []
    from hansard_tui.watching.rules import rules_from  # loads the engine, which --help does not need

    return rules_from(texts)


def run(args: argparse.Namespace) -> int:
    path = args.path or (USUAL_ROOT if USUAL_ROOT.is_dir() else Path())
    rules = rules_for_the_app(args.on)
    if not args.at and is_plainly_a_root(path):
        return open_app(path, rules=rules)
    try:
        return open_app(open_session(path), args.at, rules=rules)
    except IsRoot:
        if args.at:
            raise
        return open_app(path, rules=rules)


def require_terminal() -> None:
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise HansardError("the app needs a terminal; for a pipe or a script, use `hansard-tui replay SESSION`")


def open_app(
    opened: Session | Path,
    at: str | None = None,
    greeting: str = "",
    stand_in: str | None = None,
    rules: "Sequence[Rule]" = (),
) -> int:
    require_terminal()
    gc.disable()  # what is loaded here lives for ever
    from hansard_tui.tui.app import Investigator  # loads Textual, which --help does not need

    gc.freeze()
    gc.set_threshold(10_000, 5, 10)  # every frame leaves cycles, and more of them at once would make a pause felt
    gc.enable()
    remove_on_signals()  # sessions are unpacked on other threads, which cannot ask for it
    app = Investigator(opened, at, greeting, stand_in, rules)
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
