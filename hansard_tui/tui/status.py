"""What the header and the transcript's border say about the session."""

from collections.abc import Iterator
from datetime import UTC, datetime
from math import floor

from hansard_tui.attribution.answers import LIKELY, RECORDED, STRONG, UNCLEAR
from hansard_tui.attribution.ledger import Tagged
from hansard_tui.log.base import how_many
from hansard_tui.log.events import DAWN
from hansard_tui.present.flags import FAILURE, GLYPHS, LEVEL_NAMES, WARNING, count_at
from hansard_tui.present.format import clock, count, preview, span
from hansard_tui.present.integrity import state_spans
from hansard_tui.present.lines import Span, dotted
from hansard_tui.present.listing import QUIET_AFTER_S
from hansard_tui.sessions.ordering import count_through
from hansard_tui.tui.selection import Selection

# An item of the header, in forms from the longest, each keyed by how cramped the header must be to use it.
Item = dict[int, list[Span]]
_TIGHTEST = 7

_DOUBTFUL_BELOW = 0.6


def header_wordings(selection: Selection, tagged: Tagged | None) -> list[list[list[Span]]]:
    """From the fullest to the shortest. `tagged` is None until it has been counted."""
    session = selection.feed.session
    items: list[Item] = [{level: [(preview(session.sid, n), "strong")] for level, n in ((0, 40), (2, 20), (5, 12))}]
    if selection.pending:
        done = session.log.progress
        bar = ("█" * round(done * 12), "primary"), ("░" * (12 - round(done * 12)), "dim")
        items.append(
            {0: [("reading history ", ""), *bar, (f" {done:.0%} · {count(len(session.events), 'event')}", "dim")]}
        )
    else:
        items += [_state(selection), _sizes(selection), *_answers(selection, tagged), *_integrity(selection)]
    return [[item[max(key for key in item if key <= level)] for item in items] for level in range(_TIGHTEST + 1)]


def header_right(selection: Selection) -> list[Span]:
    zone = datetime.now(UTC).astimezone(selection.zone).tzname() or ""
    local = "" if selection.zone else "local "
    return [*([(" RAW ", "badge-accent"), (" ", "")] if selection.raw else []), (local + zone, "dim")]


def transcript_status(selection: Selection, speed: float | None) -> list[Span]:
    """`speed` is None unless it is playing."""
    spans: list[Span] = []
    if selection.cursor and selection.cursor.ts:
        spans.append((f"{selection.cursor.ts.astimezone(selection.zone):%a %Y-%m-%d}", "dim"))
    if selection.filtered:
        found = f"{len(selection.rows()):,}{'…' if selection.is_filtering else ''}"
        total = count_through(selection.session.events, selection.cut)
        spans.append((f"{preview(selection.filter_text, 30)} · {found} of {total:,}", "accent"))
    if selection.cut:
        ahead = len(selection.session.events) - count_through(selection.session.events, selection.cut)
        spans.append((f"▶ {speed:g}× · {ahead:,} ahead" if speed else f"{ahead:,} ahead →", "primary"))
    elif unseen := selection.unseen:
        spans.append((f" {unseen:,} new ↓ ", "badge"))
        spans += _trouble_among_last(selection, unseen)
    elif selection.session.log.live and not selection.pending:
        spans.append(("following", "ok") if selection.following else ("paused · f follows", "dim"))
    return dotted(spans)


def _trouble_among_last(selection: Selection, unseen: int) -> Iterator[Span]:
    """In the rows that have arrived below a paused transcript."""
    events = selection.rows(past_cut=True).events
    last_seen = events[-unseen - 1] if unseen < len(events) else None
    trouble = selection.feed.trouble()
    for level, noun, role in ((FAILURE, "failure", "badge-error"), (WARNING, "warning", "match")):
        lists = [found for kind, found in trouble if kind == level]
        number = sum(len(found) - (count_through(found, last_seen) if last_seen else 0) for found in lists)
        if number:
            yield f" {GLYPHS[level]} {count(number, noun)} ", role


def _state(selection: Selection) -> Item:
    events = selection.session.events
    if selection.cut:
        step = " STEP ", "badge"
        return {0: [step, (f" {clock(selection.cut.ts, selection.zone)}", "")], 1: [step]}
    if not selection.session.log.live:
        return {0: [("■ ended", "dim")]}
    if not events:
        return {0: [("○ waiting", "warning")]}
    quiet = datetime.now(UTC) - events[-1].at
    if quiet.total_seconds() > QUIET_AFTER_S and events[-1].at != DAWN:
        state = "○ open", "warning"
        return {0: [state, (f", quiet for {span(quiet.total_seconds())}", "dim")], 1: [state]}
    return {0: [("● live", "ok")]}


def _sizes(selection: Selection) -> Item:
    view = selection.view
    people = count(len(view.participants()), "person")
    events = count(count_through(view.index.events, view.cut), "event")
    return {0: [(f"{people} · {events}", "")], 7: [(events, "")]}


def _answers(selection: Selection, tagged: Tagged | None) -> list[Item]:
    """How many answers are sure, and how many events failed or have a warning."""
    if tagged is None:
        return _while_counting(selection)
    items: list[Item] = []
    named = {grade: len(tagged.get(grade, ())) for grade in (RECORDED, STRONG, LIKELY, UNCLEAR)}
    if total := sum(named.values()):
        share = (named[RECORDED] + named[STRONG]) / total
        value = f"{floor(100 * share)}%", "warning" if share < _DOUBTFUL_BELOW else "ok"
        items.append({0: [value, (" of answers sure", "dim")], 3: [value, (" sure", "dim")]})
    return [*items, *_trouble(FAILURE, tagged), *_trouble(WARNING, tagged)]


def _while_counting(selection: Selection) -> list[Item]:
    """Warnings rest on answers, which take a minute for a million events. Failures need none."""
    ledger, so_far = selection.feed.ledger, selection.tagged_so_far()
    progress: Item = {0: [("counting…" if ledger.ready else f"counting {ledger.progress:.0%}", "dim")]}
    if so_far is None:
        return [progress]
    return [progress, *_trouble(FAILURE, so_far), *_trouble(WARNING, so_far, is_partial=True)]


def _trouble(level: str, tagged: Tagged, *, is_partial: bool = False) -> Iterator[Item]:
    number, glyph = count_at(level, tagged), GLYPHS[level]
    if number:
        full, brief = f"{glyph} {count(number, LEVEL_NAMES[level])}", f"{glyph} {number:,}"
        if is_partial:
            full, brief = f"{full} so far", f"{brief}+"
        yield {0: [(full, level)], 1: [(brief, level)]}


def _integrity(selection: Selection) -> Iterator[Item]:
    feed = selection.feed
    faults = feed.integrity.problems if feed.integrity.ready else []
    others = how_many(problem for problem in selection.problems if problem not in faults)
    if feed.integrity.ready and feed.session.events:
        full, brief = state_spans(feed.integrity)
        yield {0: [full], 4: [brief]}
    if others > 0:
        yield {0: [(f"✗ {count(others, 'log problem')}", "error")], 7: [(f"✗ {others:,}", "error")]}
