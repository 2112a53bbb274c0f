"""A comparison, as lines and as JSON."""

from datetime import UTC, tzinfo
from itertools import groupby
from typing import Any

from msgspec import UNSET

from hansard_tui.log.events import Call
from hansard_tui.present.changes import change_lines
from hansard_tui.present.folds import opening, rest_lines, value_text
from hansard_tui.present.format import count, stamp
from hansard_tui.present.lines import Line, Span, line
from hansard_tui.present.revisions import namesake_spans, revision_json, revision_spans, usage_lines
from hansard_tui.present.safe import reveal
from hansard_tui.revisions.compare import TOOL_ORDER, Comparison, Side
from hansard_tui.text.datadiff import Difference
from hansard_tui.text.jsontext import path_text

_LONGEST_VALUE = 1200
_TITLES = {"system": "system prompt as sent", "tool_order": "order of tools"}


def comparison_lines(comparison: Comparison, wide: bool, zone: tzinfo | None = UTC) -> list[Line]:
    old, new = comparison.old, comparison.new
    return [*header_lines(old, new, zone), *difference_lines(comparison, wide), *usage_footer(old, new)]


def header_lines(old: Side, new: Side, zone: tzinfo | None) -> list[Line]:
    lines = []
    for sign, side in (("- ", old), ("+ ", new)):
        link: Call | None = side.call
        if side.call:
            spans = [(side.call.id, "accent"), (f" · {side.sid} · {stamp(side.call.ts, zone)}", "dim")]
        elif side.use:
            spans, link = [*revision_spans(side.use), (f" · {count(side.use.calls, 'call')}", "dim")], side.use.first
        else:
            spans = [(side.file or "", "strong")]
        lines.append(Line(spans, [(sign, "dim")], link=link))
    if old.use and new.use and new.use.rev in old.use.namesakes:
        lines.append(line("! One name, two different revisions.", "warning"))
    elif new.use and new.use.namesakes:
        lines.append(Line(namesake_spans(new.use)))
    caveats = dict.fromkeys(old.caveats + new.caveats)
    return lines + [line(f"! Differences may be missing: {caveat}.", "warning") for caveat in caveats]


def difference_lines(comparison: Comparison, wide: bool) -> list[Line]:
    lines: list[Line] = []
    for title, group in groupby(comparison.differences, key=_section):
        differences = list(group)
        heading: list[Span] = [
            ("Text" if comparison.old.file and comparison.new.file else title.capitalize(), "heading")
        ]
        if len(differences[0].path) == 1 and differences[0].words:
            heading.append((f" · {_change_count(differences[0])}", "dim"))
        lines += [line(), Line(heading)]
        for difference in differences:
            lines += _part_lines(difference, wide)
    if first := next(filter(_shows_change, lines), None):
        first.focus = True
    lines.append(line())
    if not comparison.differences:
        lines.append(line("No differences in what was recorded." if comparison.unknown else "No differences.", "ok"))
    elif same := [_title(part) for part in comparison.same if part != TOOL_ORDER]:
        lines.append(line(f"Same: {', '.join(same)}.", "dim"))
    else:
        lines.pop()
    if comparison.unknown:
        lines.append(line(f"Recorded on one side only: {', '.join(map(_title, comparison.unknown))}.", "dim"))
    return lines


def usage_footer(old: Side, new: Side) -> list[Line]:
    return [line(), *usage_lines(old.use, new.use)] if old.use and new.use and old.use.rev != new.use.rev else []


def _title(part: str) -> str:
    return _TITLES.get(part, part.replace("_", " "))


def _section(difference: Difference) -> str:
    part = str(difference.path[0])
    return "settings and model" if part in ("settings", "model", "model_version") else _title(part)


def _change_count(difference: Difference) -> str:
    changes = difference.words or []
    spacing = sum(change.spacing for change in changes)
    if spacing == len(changes):
        return f"{count(spacing, 'change')}, white space only"
    return count(len(changes) - spacing, "change") + (f", and {spacing:,} of white space" if spacing else "")


def _shows_change(each: Line) -> bool:
    return any(role in ("added", "removed") for _, role in each.spans + (each.beside.spans if each.beside else []))


def _part_lines(difference: Difference, wide: bool) -> list[Line]:
    part, *within = difference.path
    label = path_text(tuple(within)) or {"model": "model", "model_version": "answered by"}.get(str(part), "")
    name: list[Span] = [(f"{reveal(label)}  ", "strong")] if label else []
    if difference.words:
        return [Line(name)] * bool(name) + change_lines(difference.old, difference.new, difference.words, wide)
    values = [(difference.old, "removed"), (difference.new, "added")]
    bare = all(isinstance(value, str) and value and value == value.strip() for value, _ in values)
    texts = [(reveal(value if bare else value_text(value)), role) for value, role in values if value is not UNSET]
    if not any("\n" in text or len(text) > _LONGEST_VALUE for text, _ in texts):
        old, new = (texts[index] if values[index][0] is not UNSET else ("none", "dim") for index in (0, -1))
        return [Line([*name, old, (" → ", "dim"), new], hanging=[("  ", "")])]
    lines = [Line([*name, (_kind(difference), "dim")])]
    for text, role in texts:
        head, rest = opening(text, _LONGEST_VALUE, rows=40)
        lines += [line(head, role, indent=2), *rest_lines(rest, role)]
    return lines


def _kind(difference: Difference) -> str:
    return "added" if difference.old is UNSET else "removed" if difference.new is UNSET else "changed"


def comparison_json(comparison: Comparison) -> dict[str, Any]:
    """`changes` is empty only if nothing differs. Beside changed words, white space is listed apart."""
    changes: list[dict[str, Any]] = []
    spacing: list[dict[str, Any]] = []
    for difference in comparison.differences:
        if difference.words is None:
            old, new = (None if value is UNSET else value for value in (difference.old, difference.new))
            changes.append({"part": difference.part, "old": old, "new": new, "kind": _kind(difference)})
            continue
        has_words = any(not change.spacing for change in difference.words)
        for change in difference.words:
            entry = {"part": difference.part, "old": change.old, "new": change.new}
            places = {"old_offset": change.old_start, "new_offset": change.new_start}
            kind = {"kind": "white_space" if change.spacing else "words"}
            (spacing if change.spacing and has_words else changes).append(entry | kind | places)
    return {
        "a": _side_json(comparison.old),
        "b": _side_json(comparison.new),
        "changes": changes,
        "white_space": spacing,
        "same": comparison.same,
        "not_compared": comparison.unknown,
    }


def _side_json(side: Side) -> dict[str, Any]:
    if side.call:
        return {"call": side.call.id, "sid": side.sid, "rev": side.call.rev, "caveats": side.caveats}
    return revision_json(side.use) | {"caveats": side.caveats} if side.use else {"file": side.file}
