"""For commands that take either a session or a root."""

from collections.abc import Iterator
from pathlib import Path

from hansard_tui.cli.opening import load, warn_of_damage
from hansard_tui.cli.output import Progress, warn
from hansard_tui.sessions.session import Session
from hansard_tui.storage.catalog import IsRoot, open_listed


def each_session(path: Path) -> Iterator[Session]:
    """Each read whole, with progress. Damage is pointed out, as an answer may then be missing something."""
    try:
        session = load(path)
    except IsRoot as root:
        listings = root.listings
    else:
        warn_of_damage(session)
        yield session
        return
    damaged = []
    with Progress("reading") as progress:
        for done, listing in enumerate(listings):
            progress(done / len(listings), listing.name)
            session = open_listed(listing).read_all()
            if session.log.problems(settled=not session.log.live):
                damaged.append(listing.name)
            yield session
    if damaged:
        warn(f"problems in {len(damaged):,} of these sessions, which `verify` lists. The first: {damaged[0]}")
