"""What the header and the transcript's border say about the session."""

from datetime import UTC, datetime, timedelta

from hansard_tui.attribution.ordering import count_through
from hansard_tui.forensics.ledger import Tagged, mean_confidence
from hansard_tui.log.events import DAWN
from hansard_tui.present.format import clock, count, preview, span
from hansard_tui.present.lines import Span
from hansard_tui.tui.selection import Selection

Item = list[list[Span]]  # its forms, longest first

_QUIET_AFTER = timedelta(minutes=5)
_DOUBTFUL_BELOW = 0.6


def header_items(selection: Selection, tagged: Tagged | None) -> list[Item]:
    """`tagged` is None until it has been counted."""
    sid = selection.feed.session.sid
    name: Item = [[(preview(sid, limit), "strong")] for limit in (40, 24, 12)]
    if selection.pending:
        done = selection.feed.session.log.progress
        bar = ("█" * round(done * 12), "primary"), ("░" * (12 - round(done * 12)), "dim")
        events = count(len(selection.feed.session.events), "event")
        return [name, [[("reading history ", ""), *bar, (f" {done:.0%} · {events}", "dim")]]]
    return [name, _state(selection), _sizes(selection), _confidence(selection, tagged), *_integrity(selection)]


def header_right(selection: Selection) -> list[Span]:
    zone = datetime.now(UTC).astimezone(selection.zone).tzname() or ""
    local = "" if selection.zone else "local "
    return [*([(" RAW ", "badge-accent"), (" ", "")] if selection.raw else []), (local + zone, "dim")]


def transcript_status(selection: Selection, speed: float | None) -> list[Span]:
    """`speed` is None unless it is playing."""
    spans: list[Span] = []
    if filtered := selection.filtered:
        found = f"{len(filtered.events):,}{'' if filtered.complete else '…'}"
        spans.append((f"{preview(selection.filter_text, 30)} · {found} of {len(selection.session.events):,}", "accent"))
    if selection.cut:
        ahead = len(selection.session.events) - count_through(selection.session.events, selection.cut)
        spans.append((f"▶ {speed:g}× · {ahead:,} ahead" if speed else f"{ahead:,} ahead →", "primary"))
    elif unseen := selection.unseen:
        spans.append((f" {unseen:,} new ↓ ", "badge"))
    elif selection.session.log.live and not selection.pending:
        spans.append(("following", "ok") if selection.following else ("paused · f follows", "dim"))
    return [part for each in spans for part in ((" · ", "dim"), each)][1:]


def _state(selection: Selection) -> Item:
    events = selection.session.events
    if selection.cut:
        return [[(" STEP ", "badge"), (f" {clock(selection.cut.ts, selection.zone)}", "")], [(" STEP ", "badge")]]
    if not selection.session.log.live:
        return [[("■ ended", "dim")]]
    if not events:
        return [[("○ waiting", "warning")]]
    quiet = datetime.now(UTC) - events[-1].at
    if quiet > _QUIET_AFTER and events[-1].at != DAWN:
        # A writer that never said goodbye may be idle or may have crashed: the log cannot tell.
        return [[("○ open", "warning"), (f", quiet {span(quiet.total_seconds())}", "dim")], [("○ open", "warning")]]
    return [[("● live", "ok")]]


def _sizes(selection: Selection) -> Item:
    view = selection.view
    people = count(len(view.participants()), "person")
    writers = sum(view.known(events[0]) for events in view.index.writers.values())
    events = count_through(view.index.events, view.cut)
    return [
        [(f"{people} · {count(writers, 'writer')} · {count(events, 'event')}", "")],
        [(f"{people} · {writers:,} wr · {events:,} ev", "")],
        [(count(events, "event"), "")],
    ]


def _confidence(selection: Selection, tagged: Tagged | None) -> Item:
    if tagged is None:
        return [[(f"counting {selection.feed.ledger.progress:.0%}" if not selection.feed.counted else "…", "dim")]]
    if (mean := mean_confidence(tagged)) is None:
        return [[]]
    value = f"{mean:.2f}", "warning" if mean < _DOUBTFUL_BELOW else "ok"
    return [[(label, "dim"), value] for label in ("confidence ", "conf ", "conf ")]


def _integrity(selection: Selection) -> list[Item]:
    feed = selection.feed
    items: list[Item] = []
    others = len(feed.problems)
    if feed.integrity and feed.session.events:
        from hansard_tui.present.integrity import STATES, state_span

        full, faults = state_span(feed.integrity), feed.integrity.problems
        others -= len(faults)
        if faults:
            brief = f"✗ {full[0].partition(': ')[2].partition(' of ')[0]}"
            items.append([[full], [(brief, full[1])]])
        else:
            items.append([[full], [(STATES[feed.integrity.state][0].removeprefix("chain "), full[1])]])
    if others > 0:
        items.append([[(f"✗ {count(others, 'log problem')}", "error")], [(f"✗ {others:,}", "error")]])
    return items
