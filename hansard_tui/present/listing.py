"""The board: a row for each session, a notice for each piece of trouble, and totals."""

import re
import time
from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct

from hansard_tui.log.base import Listing
from hansard_tui.present.flags import FAILURE, GLYPHS, WARNING
from hansard_tui.present.format import abridged, count, preview, span, table
from hansard_tui.present.layout import cells
from hansard_tui.present.lines import Line, Span, dotted, line, plain
from hansard_tui.present.safe import safe_line

QUIET_AFTER_S = 300  # past this, a writer that has not ended may as well have crashed
ALERT = "alert"
LEVELS = (ALERT, FAILURE, WARNING)  # the gravest first
PULSE_S, PULSES = 10, 6  # recent activity is counted in so many spells of this length
GROUPINGS = ("person", "tool", "revision")

_SIGNS: dict[str, Span] = {
    ALERT: ("!", "accent"),
    FAILURE: (GLYPHS[FAILURE], FAILURE),
    WARNING: (GLYPHS[WARNING], WARNING),
}
_BADGES = {ALERT: "badge-accent", FAILURE: "badge-error", WARNING: "match"}
_HEIGHTS = " ▂▃▄▅▆▇"
_GENERATED_NAME = re.compile(r"[0-9A-Z]{20}|[0-9a-f]{16}|[0-9a-f]{8}-[0-9a-f]{4}-")
_MOST_TOTALS = 12


class Total(Struct, gc=False):
    actions: int = 0
    failures: int = 0
    tokens: int = 0
    timed_calls: int = 0
    call_seconds: float = 0.0
    timed_actions: int = 0
    action_seconds: float = 0.0

    def add(self, other: "Total", times: int = 1) -> None:
        for field in self.__struct_fields__:
            setattr(self, field, getattr(self, field) + times * getattr(other, field))


Totals = dict[tuple[str, str], Total]  # by one of `GROUPINGS`, and a value of it


def add_totals(totals: Totals, more: Iterable[tuple[tuple[str, str], Total]], times: int = 1) -> None:
    """With `times` -1 it takes them away again. An entry in which nothing is counted is left out."""
    for key, added in more:
        total = totals.setdefault(key, Total())
        total.add(added, times)
        if not (total.actions or total.failures or total.tokens or total.timed_calls):
            del totals[key]


class Notice(Struct):
    """A failure, warning or alert, in words. It holds no event, so that its session can leave memory."""

    level: str
    key: int
    name: str
    path: Path
    event_id: str | None
    at: datetime
    label: str
    title: str
    answer: list[Span] = []


class Overview(Struct):
    """What reading a session adds to its listing."""

    live: bool
    last: float | None  # in Unix time
    pulses: Mapping[int, int]  # how many events there were in each of its last spells
    events: int
    agent: str
    people: list[Span]
    subject: str
    latest: Span
    failures: int
    warnings: int
    problems: int
    is_tampered: bool
    totals: Totals


class Row(Struct):
    listing: Listing
    overview: Overview | None = None
    unreadable: str | None = None
    fresh: dict[int, str] | None = None  # the level of each piece of trouble that has not been looked at, by its key
    news: Notice | None = None  # the gravest and latest of those
    alerts: int = 0

    @property
    def last(self) -> float:
        if self.overview and self.overview.last:
            return self.overview.last
        return self.listing.updated.timestamp() if self.listing.updated else 0.0

    @property
    def is_live(self) -> bool:
        return bool(self.overview and self.overview.live) and time.time() - self.last < QUIET_AFTER_S

    @property
    def failures(self) -> int:
        """Doubts about the log itself included."""
        return self.overview.failures + self.overview.problems if self.overview else int(bool(self.unreadable))

    @property
    def warnings(self) -> int:
        return self.overview.warnings if self.overview else 0

    @property
    def is_troubled(self) -> bool:
        return bool(self.failures or self.warnings or self.alerts)

    @property
    def fresh_level(self) -> str | None:
        return min(self.fresh.values(), key=LEVELS.index) if self.fresh else None


# The table


class Column(NamedTuple):
    title: str
    width: int  # 0 takes what is left
    spans: Callable[[Row], list[Span]]
    order: Callable[[Row], Any]  # what one would most want to see comes first
    shown_from: int = 0  # the narrowest table that has it


def _new(row: Row) -> list[Span]:
    level = row.fresh_level
    return [(f"{_SIGNS[level][0]}NEW", _BADGES[level])] if level else []


def _session(row: Row) -> list[Span]:
    """A generated name tells nobody anything, so its subject comes first."""
    name, subject = row.listing.name, row.overview.subject if row.overview else ""
    role = "strong" if row.fresh or row.is_live else ""
    if subject and _GENERATED_NAME.search(name):
        return [(subject, role)]
    return [(abridged(name, _NAME_CELLS), role), (f" {subject}", "dim")]


def _state(row: Row) -> list[Span]:
    if row.listing.is_archived:
        return [(row.listing.tier, "accent")]
    if row.overview is None:
        return [("…", "dim")] * (not row.unreadable)
    if not row.overview.live:
        return [("ended", "dim")]
    return [("● live", "ok") if row.is_live else ("○ open", "warning")]


def _agent(row: Row) -> list[Span]:
    return [(row.overview.agent if row.overview else "", "dim")]


def _people(row: Row) -> list[Span]:
    people = row.overview.people if row.overview else []
    if len(people) > 1 and cells(plain(people)) + len(people) - 1 > _PEOPLE_CELLS:
        rest = f" +{len(people) - 1}"
        return [*clipped(people[:1], _PEOPLE_CELLS - len(rest)), (rest, "dim")]
    return [part for person in people for part in (person, (" ", ""))][:-1]


def _activity(row: Row) -> list[Span]:
    now, pulses = time.time(), row.overview.pulses if row.overview else {}
    latest = int(now // PULSE_S)
    counts = [pulses.get(spell, 0) for spell in range(latest - PULSES + 1, latest + 1)]
    bars = "".join(_HEIGHTS[min(number.bit_length(), len(_HEIGHTS) - 1)] for number in counts)
    return [(bars, "activity"), (f"{_ago(now - row.last) if row.last else '':>5}", "dim")]


def _ago(seconds: float) -> str:
    for unit, length in (("y", 365 * 86400), ("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= length:
            return f"{seconds // length:.0f}{unit}"
    return "now"


def _number(number: int, role: str) -> list[Span]:
    text = str(number) if number < 1000 else f"{number // 1000}k"
    return [(f"{text:>3}", role)] if number else []


def _latest(row: Row) -> list[Span]:
    overview = row.overview
    if row.unreadable:
        return [(f"✗ {row.unreadable}", FAILURE)]
    if overview is None:
        return []
    spans = [overview.latest]
    if row.fresh and row.news and row.news.event_id:
        spans = [(row.news.title, _SIGNS[row.news.level][1])]
    if overview.problems:
        doubt = "chain broken" if overview.is_tampered else count(overview.problems, "problem")
        spans.insert(0, (f"✗ {doubt}  ", FAILURE))
    return spans


def _by_text(spans: Callable[[Row], list[Span]]) -> Callable[[Row], tuple[bool, str]]:
    def order(row: Row) -> tuple[bool, str]:
        text = plain(spans(row)).casefold()
        return not text, text

    return order


_NAME_CELLS, _PEOPLE_CELLS = 24, 9
NEW = Column("new", 4, _new, lambda row: (*LEVELS, None).index(row.fresh_level))
ACTIVITY = Column("activity", PULSES + 5, _activity, lambda row: -row.last)
SESSION = Column("session", _NAME_CELLS, _session, _by_text(_session))
COLUMNS = (
    NEW,
    SESSION,
    Column("state", 6, _state, lambda row: (not row.is_live, not (row.overview and row.overview.live))),
    Column("agent", 10, _agent, _by_text(_agent), shown_from=100),
    Column("people", _PEOPLE_CELLS, _people, _by_text(_people), shown_from=86),
    ACTIVITY,
    Column("  ✗", 4, lambda row: _number(row.failures, FAILURE), lambda row: -row.failures),
    Column("  ▲", 4, lambda row: _number(row.warnings, WARNING), lambda row: -row.warnings),
    Column("latest", 0, _latest, _by_text(_latest)),
)
_SPOKEN = {"✗": "failures", "▲": "warnings"}


def column_name(column: Column) -> str:
    return _SPOKEN.get(column.title.strip(), column.title)


def columns_for(width: int) -> list[Column]:
    """Those that fit, the last with the room that is left."""
    *fixed, last = [column for column in COLUMNS if width >= column.shown_from]
    return [*fixed, last._replace(width=max(1, width - sum(column.width + 1 for column in fixed)))]


def heading_spans(columns: list[Column], sorted_by: Column, is_reversed: bool) -> list[Span]:
    arrow = "↑" if is_reversed else "↓"
    spans: list[Span] = []
    for column in columns:
        is_sorted = column.title == sorted_by.title
        spans += _cell([(column.title + arrow, "heading") if is_sorted else (column.title, "dim")], column)
    return spans


def row_spans(row: Row, columns: list[Column]) -> list[Span]:
    return [part for column in columns for part in _cell(column.spans(row), column)]


def _cell(spans: list[Span], column: Column) -> list[Span]:
    fitted = clipped(spans, column.width)
    return [*fitted, (" " * (column.width + 1 - cells(plain(fitted))), "")]


def clipped(spans: list[Span], width: int) -> list[Span]:
    """Safe to draw, and no wider than that."""
    kept: list[Span] = []
    for text, role in spans:
        text = safe_line(text[: width + 1])
        if cells(text) > width:
            while text and cells(text) >= width:
                text = text[:-1]
            return [*kept, (text + "…" * (width > 0), role)]
        kept.append((text, role))
        width -= cells(text)
    return kept


def about_row(row: Row) -> list[Span]:
    """What the columns have no room for."""
    facts = [preview(row.listing.name, 50)]
    if row.overview:
        people = ", ".join(name for name, _ in row.overview.people)
        facts += [row.overview.agent, people, count(row.overview.events, "event"), row.overview.subject]
    return dotted([(fact, "dim") for fact in facts if fact])


# The feed


def notice_line(notice: Notice, row: Row | None) -> Line:
    sign, role = _SIGNS[notice.level]
    is_fresh = row is not None and notice.key in (row.fresh or ())
    moment = notice.at.astimezone(UTC)
    when = f"{moment:%H:%M:%S}" if moment.date() == datetime.now(UTC).date() else f"{moment:%Y-%m-%d %H:%M}"
    spans = [(abridged(safe_line(notice.name), _NAME_CELLS), "strong"), (f" {when} ", "dim")]
    spans += [(safe_line(notice.label), role), ("\n", ""), (safe_line(notice.title), "")]
    if notice.answer:
        spans += [("\n", ""), *[(safe_line(text), role.replace("strong", "dim")) for text, role in notice.answer]]
        if row and row.overview and row.overview.is_tampered:
            spans.append((" The chain is broken, so this may be forged.", FAILURE))
    return Line(spans, [(sign, _BADGES[notice.level] if is_fresh else role), (" ", "")])


# Totals


def totals_lines(totals: Totals, width: int) -> list[Line]:
    rows: list[list[Span]] = []
    for grouping in GROUPINGS:
        found = [(value, total) for (kind, value), total in totals.items() if kind == grouping]
        found.sort(key=lambda item: (-item[1].actions, -item[1].tokens, item[0]))
        if len(found) > _MOST_TOTALS:
            rest = Total()
            for _, total in found[_MOST_TOTALS - 1 :]:
                rest.add(total)
            found[_MOST_TOTALS - 1 :] = [(count(len(found) - _MOST_TOTALS + 1, "other"), rest)]
        if found:
            titles = [(title, "dim") for title in ("actions", "✗", "tokens", "model", "tool")]
            rows += [[("", "")]] * bool(rows) + [[(grouping, "heading"), *titles]]
            rows += [_total_cells(value, total, max(10, width - 39)) for value, total in found]
    return table(rows, right=range(1, 6)) or [line("No actions or model calls yet.", "dim")]


def _total_cells(value: str, total: Total, room: int) -> list[Span]:
    return [
        (plain(clipped([(value, "")], room)), ""),
        (f"{total.actions:,}", ""),
        (f"{total.failures:,}", FAILURE if total.failures else "dim"),
        (_tokens(total.tokens), ""),
        (_mean(total.call_seconds, total.timed_calls), "dim"),
        (_mean(total.action_seconds, total.timed_actions), "dim"),
    ]


def _tokens(number: int) -> str:
    if number >= 1_000_000:
        return f"{number / 1e6:,.1f}M"
    return f"{number / 1e3:.0f}k" if number >= 100_000 else f"{number:,}" if number else "–"


def _mean(seconds: float, number: int) -> str:
    return span(max(0.0, seconds) / number) if number else "–"
