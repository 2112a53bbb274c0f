"""How commands open a session."""

import argparse
from pathlib import Path

from hansard_tui.cli.output import Progress, warn
from hansard_tui.present.format import count
from hansard_tui.sessions.session import Session
from hansard_tui.storage.catalog import open_session


def add_session_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("session", metavar="SESSION", help="a session folder, ROOT/SID, or another tool's log")


def load(path: Path | str) -> Session:
    """Read a whole session, showing progress if that is slow."""
    session = open_session(Path(path))
    with Progress("reading") as progress:
        return session.read_all(progress)


def warn_of_damage(session: Session) -> None:
    """For commands whose answer may be missing something, but which do not list problems themselves."""
    if problems := session.log.problems(settled=not session.log.live):
        warn(f"{count(len(problems), 'problem')} in this log, which `verify` lists. The first: {problems[0]}")
