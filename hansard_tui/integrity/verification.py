"""Everything that can be checked about a session that has been read: damage, tampering, footers and references."""

from collections.abc import Iterator
from itertools import chain
from operator import attrgetter

from msgspec import Struct

from hansard_tui.errors import HansardError
from hansard_tui.integrity.checks import Integrity
from hansard_tui.log.base import Problem
from hansard_tui.log.damage import MAX_LISTED
from hansard_tui.log.events import ACTION, MESSAGE, OUTPUT, TURN_START, Event, order_key
from hansard_tui.log.segment import Segment
from hansard_tui.sessions.session import Session

MIN_DIGEST_DIGITS = 8
_DIGEST_DIGITS = 64


class Verification(Struct):
    integrity: Integrity
    digest: str | None
    digest_matches: bool | None  # None when no digest was expected
    segment_count: int
    footers_ok: int
    resolved_references: int
    unresolved_references: int
    problems: list[Problem]

    @property
    def ok(self) -> bool:
        return not self.problems


def parse_digest(text: str) -> str:
    """A digest, or its start, with or without `sha256:`."""
    digits = text.strip().lower().removeprefix("sha256:")
    if not MIN_DIGEST_DIGITS <= len(digits) <= _DIGEST_DIGITS or digits.strip("0123456789abcdef"):
        raise HansardError(f"{text[:80]!r} is not a digest: give {MIN_DIGEST_DIGITS} to {_DIGEST_DIGITS} hex digits")
    return f"sha256:{digits}"


def verify(session: Session, *, live: bool = False, expect: str | None = None) -> Verification:
    """`live` accepts writers that have not finished. `expect` is what `parse_digest` gave."""
    log, integrity = session.log, Integrity(session, with_digest=True).finish()
    if expect and not log.abilities.segment_files:
        raise HansardError(f"{log.format} logs have no digest to compare")
    files = [*log.segments, *log.empty_segments]
    problems = integrity.all_problems(settled=not live)
    # A stale copy of a finished segment is not an open writer.
    ended = {file.w for file in files if file.ended}
    unfinished = [file for file in files if file.w not in ended]
    if not live:
        problems += [_no_footer(file) for file in unfinished if file.w or not file.lost_lines]
    if log.abilities.segment_files and not files:
        problems.append(Problem("no_segments", "no segments: nothing was recorded here", str(log.path)))
    references, unresolved = _references(session)
    problems += _unresolved_problems(unresolved)
    digest = integrity.digest
    matches = (digest or "").startswith(expect) if expect else None
    if matches is False:
        cause = "since that was taken, lines or segments were changed, removed or added"
        text = f"the digest is not {expect}: {cause}" if digest else f"there is no digest to compare with {expect}"
        problems.append(Problem("digest_mismatch", text, session.sid))
    missing = sum(map(len, unresolved.values()))
    footers = len(files) - len(unfinished)
    return Verification(integrity, digest, matches, len(files), footers, references - missing, missing, problems)


def _no_footer(file: Segment) -> Problem:
    if file.w is None:
        return Problem("no_footer", "holds no events and no writer.end: it was emptied, or only just made", file.name)
    text = "no writer.end after this line: the writer is still running or crashed, or the end was cut off"
    return Problem("no_footer", text, file.name, file.tail.lines_read, at=file.reached)


def _references(session: Session) -> tuple[int, dict[Event, list[str]]]:
    """How many message ids the log cites, before corrections, and those that name no single message."""
    of_type = session.index.of_type
    citers = [*of_type(TURN_START), *of_type(ACTION), *of_type(OUTPUT)]
    cited = list(chain.from_iterable(filter(None, map(attrgetter("causes"), citers))))
    ids = set(map(attrgetter("id"), of_type(MESSAGE)))
    # An id with one claim always resolves, which spares a clean log the index that `resolve` builds.
    doubtful = set(cited) - ids if len(ids) == len(of_type(MESSAGE)) else set(cited)
    bad = {id_ for id_ in doubtful if session.view(raw=True).resolve(id_) is None}
    citers = [event for event in citers if not bad.isdisjoint(event.causes or ())] if bad else []
    return len(cited), {event: [id_ for id_ in event.causes or () if id_ in bad] for event in citers}


def _unresolved_problems(unresolved: dict[Event, list[str]]) -> Iterator[Problem]:
    events = sorted(unresolved, key=order_key)
    for place, event in enumerate(events[:MAX_LISTED], 1):
        first, *others = unresolved[event]
        text = f"cites {first[:80]}, which names no single message of this session"
        if others:
            text += f", and {len(others):,} more such"
        if place == MAX_LISTED < len(events):
            text += f"; {len(events) - place:,} later events with the same fault are not listed"
        yield Problem("unresolved_reference", text, event.origin.name, event.line, at=event.at)
