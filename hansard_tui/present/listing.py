"""A root's sessions, as a table."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

from msgspec import Struct

from hansard_tui.forensics.summary import summarise
from hansard_tui.log.base import Listing
from hansard_tui.log.events import MESSAGE, RESULT
from hansard_tui.present.format import preview, size, span, table
from hansard_tui.present.layout import cells
from hansard_tui.present.lines import Line, Span, plain
from hansard_tui.timeline import Session

_RECENT_S = 300


class Glance(Struct):
    """What reading a session adds to its listing."""

    live: bool
    events: int
    people: int
    failures: int
    confidence: float | None
    opening: str


def glance(session: Session) -> Glance:
    view = session.view()
    summary = summarise(view)
    opening = next((view.record(message).get("text") for message in view.index.of_type(MESSAGE)), "")
    failures = sum(view.fixed(result).failed for result in view.index.of_type(RESULT))
    confidence = summary.average_confidence if summary.method_counts else None
    return Glance(
        session.log.live, len(session.events), len(summary.participants), failures, confidence, preview(opening, 120)
    )


def listing_lines(listings: Sequence[Listing], glances: Mapping[str, Glance], width: int) -> list[Line]:
    """A heading, then one row for each session. `glances` is by name, and may lack any."""
    now, wide = datetime.now(UTC), width >= 110
    titles = ["session", "state", "updated", *["size", "people"] * wide, "events", "failed", "conf", "first message"]
    rows: list[list[Span]] = [[(title, "dim") for title in titles]]
    for listing in listings:
        seen = glances.get(listing.name)
        age = max(0.0, (now - listing.updated).total_seconds()) if listing.updated else None
        figures: list[Span] = [("", "")] * (4 + wide)
        if seen:
            figures = [
                *[(f"{seen.people:,}", "")] * wide,
                (f"{seen.events:,}", ""),
                (f"{seen.failures:,}", "error" if seen.failures else "dim"),
                ("" if seen.confidence is None else f"{seen.confidence:.2f}", ""),
                (seen.opening, "dim"),
            ]
        name = preview(listing.name, 48 if wide else 28), "strong"
        rows.append(
            [name, _state(listing, seen, age), (_ago(age), "dim"), *[(size(listing.size), "dim")] * wide, *figures]
        )
    lines = table(rows, right=range(2, len(titles) - 1))
    room = width - cells(plain(lines[0].prefix)) - 1
    return [Line([*each.prefix, (preview(plain(each.spans), room) if room > 8 else "", "dim")]) for each in lines]


def _state(listing: Listing, seen: Glance | None, age: float | None) -> Span:
    if listing.tier != "hot":
        return listing.tier, "accent"
    if seen and seen.live:
        return ("● live", "ok") if age is not None and age < _RECENT_S else ("○ open", "warning")
    return (listing.format, "dim") if listing.format != "hansard" else ("ended" if seen else "", "dim")


def _ago(age: float | None) -> str:
    if age is None:
        return ""
    return "just now" if age < 60 else " ".join(span(age).split()[:2]) + " ago"
