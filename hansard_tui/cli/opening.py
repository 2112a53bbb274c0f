"""How commands open a session, or each one of a root."""

import argparse
from collections.abc import Iterator
from pathlib import Path

from hansard_tui.cli.output import Progress, warn
from hansard_tui.errors import HansardError
from hansard_tui.integrity.doubts import doubts_about
from hansard_tui.log.base import Listing
from hansard_tui.present.doubts import doubt_notice
from hansard_tui.sessions.session import Session
from hansard_tui.storage.catalog import IsRoot, open_listed, open_session, unreadable_in, why_partly_read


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


def each_session(path: Path, unreadable: dict[str, str] | None = None) -> Iterator[Session]:
    """Each read whole, with progress. Damage is pointed out, as an answer may then be missing something.

    So are sessions that cannot be read, or not all of them. They are put in `unreadable`, with the reason.
    """
    unreadable = {} if unreadable is None else unreadable
    try:
        session = load(path)
    except IsRoot as root:
        unreadable |= unreadable_in(path, root.listings)
        yield from _each_listed(root.listings, unreadable)
    else:
        warn_of_damage(session)
        if reason := why_partly_read(session):
            unreadable[session.sid] = reason
        elif not session.events:  # it may be a root, none of whose sessions we may read
            unreadable |= unreadable_in(path, [])
        yield session
    for name, reason in unreadable.items():
        warn(f"{name} could not be read: {reason}")


def _each_listed(listings: list[Listing], unreadable: dict[str, str]) -> Iterator[Session]:
    damaged = []
    with Progress("reading") as progress:
        for done, listing in enumerate(listings):
            progress(done / len(listings), listing.name)
            try:
                session = open_listed(listing).read_all()
            except (HansardError, OSError) as error:
                unreadable[listing.name] = str(error)
                continue
            if reason := why_partly_read(session):
                unreadable[listing.name] = reason
            elif doubts_about(session):
                damaged.append(listing.name)
            yield session
    if damaged:
        warn(f"problems in {len(damaged):,} of these sessions, which `verify` lists. The first: {damaged[0]}")
