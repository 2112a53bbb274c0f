"""The overview of a session's trouble: each kind with its count, its meaning and its events."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import tzinfo

from hansard_tui.attribution.ledger import Tagged
from hansard_tui.log.base import Problem, how_many
from hansard_tui.log.events import Event, placed_at
from hansard_tui.present.flags import GLYPHS, KINDS, kind_of
from hansard_tui.present.format import clock
from hansard_tui.present.lines import Line, Span, line
from hansard_tui.present.safe import safe_line
from hansard_tui.present.words import event_title
from hansard_tui.sessions.view import View

BOOKMARKS = "bookmarks"
_MOST_LISTED = 100


def event_near(view: View, problem: Problem) -> Event | None:
    events = view.index.events
    if problem.at is None or not events:
        return None
    return events[min(len(events) - 1, bisect_left(events, problem.at, key=placed_at))]


def marker_sections(
    view: View,
    tagged: Tagged,
    problems: Sequence[Problem],
    bookmarks: Mapping[Event, str],
    opened: Collection[str],
    zone: tzinfo | None,
) -> Iterator[tuple[str, Line, list[Line]]]:
    """For each kind that occurs: its name, its title and, if it is among `opened`, its entries."""
    by_kind: dict[str, list[Problem]] = defaultdict(list)
    for problem in problems:
        by_kind[problem.kind].append(problem)
    counts = {name: how_many(by_kind.get(name, ())) or len(tagged.get(name, ())) for name in (*by_kind, *KINDS)}
    width = len(f"{max(len(bookmarks), *counts.values()):,}")
    for name, number in counts.items():
        if number:
            kind = kind_of(name)
            title = _title(GLYPHS[kind.level], f"{number:{width},}", kind.label, kind.level, kind.meaning)
            if name not in opened:
                yield name, title, []
            elif name in by_kind:
                yield name, title, [line(safe_line(str(p)), indent=2, link=event_near(view, p)) for p in by_kind[name]]
            else:
                yield name, title, _entries(view, name, tagged[name], zone)
    if bookmarks:
        title = _title("★", f"{len(bookmarks):{width},}", "bookmarked", "accent", "Yours, kept outside the log.")
        entries = [_entry(view, event, zone, note) for event, note in bookmarks.items() if BOOKMARKS in opened]
        yield BOOKMARKS, title, entries


def _title(glyph: str, number: str, label: str, role: str, meaning: str) -> Line:
    name: Span = label, "" if role == "dim" else role
    return Line([name, (f" · {meaning}", "dim")], [(f"{glyph} ", role), (f"{number} ", "strong")], folded=[])


def _entries(view: View, name: str, events: list[Event], zone: tzinfo | None) -> list[Line]:
    lines = [_entry(view, event, zone) for event in events[-_MOST_LISTED:]]
    if earlier := len(events) - len(lines):
        lines.insert(
            0, line(f"… {earlier:,} earlier; F, then marker:{name}, shows all", "dim", indent=2, link=events[0])
        )
    return lines


def _entry(view: View, event: Event, zone: tzinfo | None, note: str = "") -> Line:
    spans: list[Span] = [(f"{note} · ", "accent")] if note else []
    return Line([*spans, (event_title(view, event, 60), "")], [(f"  {clock(event.ts, zone)[:8]} ", "dim")], link=event)
