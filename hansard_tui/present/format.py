"""Numbers, times, ids and values, as people read them."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, tzinfo
from typing import Any

import msgspec

from hansard_tui.log.decode import dumps
from hansard_tui.present.lines import Line, Span

_ULID_ID_LENGTH = 28  # ids made in one millisecond can differ only in their last character
_PLURALS = {"person": "people", "match": "matches", "retry": "retries", "entry": "entries"}


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun if number == 1 else _PLURALS.get(noun, noun + 's')}"


def listed(names: Sequence[str], word: str = "and") -> str:
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} {word} {names[-1]}" if names else ""


def span(seconds: float) -> str:
    """A length of time, to about three figures."""
    if not 0 <= seconds < 1e12:
        return f"{seconds:g} s"
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 59.95:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    if minutes < 60:
        return f"{minutes} min {rest} s" if rest else f"{minutes} min"
    hours, minutes = divmod(minutes, 60)
    return f"{hours} h {minutes} min" if hours < 48 else f"{hours // 24:,} days"


def size(byte_count: float) -> str:
    for unit in ("B", "KB", "MB"):
        if byte_count < 999.5:
            return f"{byte_count:.{int(unit != 'B' and byte_count < 9.95)}f} {unit}"
        byte_count /= 1000
    return f"{byte_count:,.1f} GB"


def clock(moment: datetime | None, zone: tzinfo | None = UTC) -> str:
    """The time of day. A `zone` of None is local time."""
    if moment is None:
        return "--:--:--.---"
    return (moment if moment.tzinfo is zone else moment.astimezone(zone)).time().isoformat("milliseconds")


def stamp(moment: datetime | None, zone: tzinfo | None = UTC) -> str:
    """The date, time and zone."""
    return "an unknown time" if moment is None else f"{moment.astimezone(zone):%Y-%m-%d %H:%M:%S %Z}"


def short(name: str) -> str:
    """Enough of an id or hash to recognise it, and to type as a prefix."""
    return name[7:15] if name.startswith("sha256:") else name[:_ULID_ID_LENGTH]


def abridged(name: str, limit: int) -> str:
    """Cut in the middle, because generated names differ at their end."""
    return name if len(name) <= limit else f"{name[: limit // 2]}…{name[1 - limit // 2 :]}"


def preview(value: Any, limit: int = 80) -> str:
    """Any value on one row, cut to about `limit` characters."""
    text = value if isinstance(value, str) else _spaced(dumps(value))
    head = text[: 2 * limit]
    if "\n" in head or "\t" in head:
        head = " ".join(filter(None, head.replace("\r\n", " ").replace("\n", " ").replace("\t", " ").split(" ")))
    return head if len(head) <= limit and len(text) <= 2 * limit else _cut(head, limit - 1) + "…"


def shortened(text: str, limit: int) -> str:
    """With its lines and spaces as they are."""
    return text if len(text) <= limit else _cut(text, limit - 1) + "…"


def _cut(text: str, limit: int) -> str:
    """At a space if one is near, so that 32.5 is not shown as 32."""
    space = text.rfind(" ", max(limit * 3 // 4, limit - 24), limit + 1)
    return text[: space if space > 0 else limit]


def _spaced(data: bytes) -> str:
    """With a space after each comma and colon, so that it can wrap."""
    with suppress(ValueError):  # lone surrogates
        data = msgspec.json.format(data, indent=0)
    return data.decode()


def table(rows: Sequence[Sequence[str | Span]], *, right: Sequence[int] = (), indent: int = 0) -> list[Line]:
    """Aligned columns; the last one wraps under itself. `right` names the columns to align right."""
    from hansard_tui.present.layout import cells

    grid = [[(cell, "") if isinstance(cell, str) else cell for cell in row] for row in rows]
    columns = range(max(map(len, grid), default=0))
    widths = [max(cells(row[column][0]) for row in grid if column < len(row)) for column in columns]
    lines = []
    for row in grid:
        spans: list[Span] = [(" " * indent, "")]
        for column, (text, role) in enumerate(row):
            gap = " " * (widths[column] - cells(text))
            last = column == len(row) - 1
            spans.append((gap + text if column in right else text if last else text + gap, role))
            spans += [] if last else [("  ", "")]
        lines.append(Line(spans[-1:], spans[:-1]))
    return lines
