"""A root's sessions, as a table."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

from msgspec import Struct

from hansard_tui.attribution.summary import summarise
from hansard_tui.integrity.doubts import first_tampering
from hansard_tui.log.base import Listing, Problem, how_many
from hansard_tui.log.events import MESSAGE, RESULT
from hansard_tui.present.format import abridged, count, preview, size, span, table
from hansard_tui.present.layout import cells
from hansard_tui.present.lines import Line, Span, plain
from hansard_tui.sessions.session import Session

QUIET_AFTER_S = 300  # past this, a writer that has not ended may as well have crashed
_WIDE_FROM = 120
_NARROW_TITLES = ("session", "state", "last event", "failed", "first message")
_WIDE_TITLES = (
    "session",
    "state",
    "format",
    "last event",
    "size",
    "people",
    "events",
    "failed",
    "confidence",
    "first message",
)


class Overview(Struct):
    """What reading a session adds to its listing."""

    live: bool
    last: datetime | None
    events: int
    people: int
    failures: int
    confidence: float | None
    opening: str
    problems: int
    is_tampered: bool


def overview_of(session: Session, problems: list[Problem]) -> Overview:
    view = session.view()
    summary = summarise(view)
    opening = next((view.record(message).get("text") for message in view.index.of_type(MESSAGE)), "")
    failures = sum(view.corrected(result).failed for result in view.index.of_type(RESULT))
    confidence = summary.average_confidence if summary.method_counts else None
    return Overview(
        session.log.live,
        summary.last,
        len(session.events),
        len(summary.participants),
        failures,
        confidence,
        preview(opening, 120),
        how_many(problems),
        first_tampering(problems) is not None,
    )


def listing_lines(listings: Sequence[Listing], overviews: Mapping[str, Overview], width: int) -> list[Line]:
    """A heading, then one row for each session. `overviews` is by name, and may lack any."""
    now, wide = datetime.now(UTC), width >= _WIDE_FROM
    titles = _WIDE_TITLES if wide else _NARROW_TITLES
    entries = [_entry(listing, overviews.get(listing.name), now, 48 if wide else 18) for listing in listings]
    rows: list[Sequence[str | Span]] = [
        [(title, "dim") for title in titles],
        *[[entry.get(title, "") for title in titles] for entry in entries],
    ]
    lines = table(rows, right=range(titles.index("last event"), len(titles) - 1))
    room = max(2, width - cells(plain(lines[0].prefix)) - 1)
    return [Line([*each.prefix, (preview(plain(each.spans), room), "dim")]) for each in lines]


def _entry(listing: Listing, seen: Overview | None, now: datetime, longest: int) -> dict[str, str | Span]:
    last = (seen and seen.last) or listing.updated
    age = max(0.0, (now - last).total_seconds()) if last else None
    entry: dict[str, str | Span] = {
        "session": (abridged(listing.name, longest), "strong"),
        "state": _state(listing, seen, age),
        "format": (listing.format, "dim"),
        "last event": (_ago(age), "dim"),
        "size": (size(listing.size), "dim"),
    }
    if seen:
        entry |= {"people": f"{seen.people:,}", "events": f"{seen.events:,}", "first message": seen.opening}
        entry["failed"] = f"{seen.failures:,}", "error" if seen.failures else "dim"
        entry["confidence"] = "" if seen.confidence is None else f"{seen.confidence:.2f}"
    return entry


def _state(listing: Listing, seen: Overview | None, age: float | None) -> Span:
    if seen and seen.problems:
        return "✗ chain broken" if seen.is_tampered else f"✗ {count(seen.problems, 'problem')}", "error"
    if listing.is_archived:
        return listing.tier, "accent"
    if seen and seen.live:
        return ("● live", "ok") if age is not None and age < QUIET_AFTER_S else ("○ open", "warning")
    return "ended" if seen else "", "dim"


def _ago(age: float | None) -> str:
    if age is None:
        return ""
    return "just now" if age < 60 else " ".join(span(age).split()[:2]) + " ago"
