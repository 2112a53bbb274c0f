"""How commands open a session."""

import argparse
from pathlib import Path

from hansard_tui.cli.output import Progress, warn
from hansard_tui.integrity.doubts import doubts_about
from hansard_tui.present.doubts import doubt_notice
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
    """For commands whose answer may be forged or missing something, but which do not list problems themselves."""
    if problems := doubts_about(session):
        warn(doubt_notice(problems))
