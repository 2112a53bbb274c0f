"""A comparison, as lines and as JSON."""

import re
from collections.abc import Iterator
from datetime import UTC, tzinfo
from itertools import groupby
from typing import Any

from msgspec import UNSET

from hansard_tui.log.events import Call
from hansard_tui.present.changes import change_lines
from hansard_tui.present.folds import opening, rest_lines, value_text
from hansard_tui.present.format import count, preview, stamp
from hansard_tui.present.lines import Line, Span, line
from hansard_tui.present.revisions import namesake_spans, revision_json, revision_spans, usage_lines
from hansard_tui.present.safe import reveal
from hansard_tui.revisions.compare import PROMPT, SYSTEM, TOOL_ORDER, TOOLS, Comparison, Side
from hansard_tui.text.datadiff import Difference
from hansard_tui.text.jsontext import path_text
from hansard_tui.text.moves import Passage
from hansard_tui.text.textdiff import Change

_LONGEST_VALUE = 1200
_SETUP = ("settings", "model", "model_version")
_MOST_NAMED = 3  # in the summary, of each kind
_LONGEST_NAMED = 40
# Words that make or lift a rule. Edits to them lead the summary.
_BINDING = re.compile(r"\b(never|not|no|always|must|only|may|can|should|unless|without|except)\b|n['’]t\b|\d", re.I)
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
    lines = _summary_lines(comparison.differences)
    for title, group in groupby(comparison.differences, key=_section):
        differences = list(group)
        heading: list[Span] = [
            ("Text" if comparison.old.file and comparison.new.file else title.capitalize(), "heading")
        ]
        if len(differences[0].path) == 1 and differences[0].passages:
            heading.append((f" · {_change_count(differences[0])}", "dim"))
        lines += [line(), Line(heading)]
        for difference in differences:
            lines += _part_lines(difference, wide)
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


def _summary_lines(differences: list[Difference]) -> list[Line]:
    """What matters most, in a few lines: tools that came or went, the weightiest edits, and the settings."""
    by_part: dict[str, list[Difference]] = {}
    for difference in differences:
        by_part.setdefault(str(difference.path[0]), []).append(difference)
    prompts = by_part.get(PROMPT, []) + by_part.get(SYSTEM, [])
    setup = [difference for part in _SETUP for difference in by_part.get(part, [])]
    tools = by_part.get(TOOLS, [])
    whole_tools = [difference for difference in tools if len(difference.path) == 2 and _kind(difference) != "changed"]
    edited_tools = {str(each.path[1]): None for each in tools if len(each.path) > 1 and each not in whole_tools}
    moves = sum(len(difference.moves) for difference in prompts)
    others = [part for part in by_part if part not in (PROMPT, SYSTEM, TOOLS, *_SETUP)]
    rows: dict[str, list[list[Span]]] = {
        "Tools removed": [[(str(each.path[1]), "error")] for each in whole_tools if each.new is UNSET],
        "Tools added": [[(str(each.path[1]), "ok")] for each in whole_tools if each.old is UNSET],
        "Edited": [_edit_spans(change) for change in _weightiest_first(prompts)],
        "Settings": [[(f"{_label(each)} ", ""), *_value_spans(each, _LONGEST_NAMED)] for each in setup],
        "Tools changed": [[(name, "warning")] for name in edited_tools],
        "Moved": [[(count(moves, "passage"), "accent")]] if moves else [],
        "Also differs": [[(_title(part), "")] for part in others],
    }
    return [_summary_line(label, entries) for label, entries in rows.items() if entries]


def _summary_line(label: str, entries: list[list[Span]]) -> Line:
    named = entries[:_MOST_NAMED] if label == "Edited" else entries[: 4 * _MOST_NAMED]
    spans = [span for entry in named for span in ((" · ", "dim"), *entry)][1:]
    if len(entries) > len(named):
        spans.append((f" · and {len(entries) - len(named):,} more", "dim"))
    return Line([(reveal(text), role) for text, role in spans], [(f"{label}: ", "strong")], [("  ", "")], flat=True)


def _weightiest_first(prompts: list[Difference]) -> list[Change]:
    edits = {(each.old, each.new): each for prompt in prompts for each in prompt.words if not each.spacing}
    return sorted(edits.values(), key=lambda change: not _BINDING.search(f"{change.old} {change.new}"))


def _edit_spans(change: Change) -> list[Span]:
    sides = (change.old, "removed"), (change.new, "added")
    return [(preview(text.strip(), _LONGEST_NAMED), role) for text, role in sides if text.strip()]


def usage_footer(old: Side, new: Side) -> list[Line]:
    return [line(), *usage_lines(old.use, new.use)] if old.use and new.use and old.use.rev != new.use.rev else []


def _title(part: str) -> str:
    return _TITLES.get(part, part.replace("_", " "))


def _section(difference: Difference) -> str:
    part = str(difference.path[0])
    return "settings and model" if part in _SETUP else _title(part)


def _change_count(difference: Difference) -> str:
    changes, moves = difference.words, difference.moves
    spacing = sum(change.spacing for change in changes)
    if spacing == len(changes) and not moves:
        return f"{count(spacing, 'change')}, white space only"
    counts = [count(len(changes) - spacing, "change")] if spacing < len(changes) else []
    if moves:
        counts.append(f"{count(len(moves), 'passage')} moved")
    if spacing:
        counts.append(f"and {spacing:,} of white space")
    return ", ".join(counts)


def _label(difference: Difference) -> str:
    part, *within = difference.path
    return path_text(tuple(within)) or {"model": "model", "model_version": "answered by"}.get(str(part), "")


def _value_texts(difference: Difference) -> dict[str, str]:
    """By role, for each side that has a value. Text goes unquoted if that hides nothing."""
    values = {"removed": difference.old, "added": difference.new}
    bare = all(isinstance(value, str) and value and value == value.strip() for value in values.values())
    return {role: reveal(value if bare else value_text(value)) for role, value in values.items() if value is not UNSET}


def _value_spans(difference: Difference, longest: int | None = None) -> list[Span]:
    spans = {
        role: (preview(text, longest) if longest else text, role) for role, text in _value_texts(difference).items()
    }
    return [spans.get("removed", ("none", "dim")), (" → ", "dim"), spans.get("added", ("none", "dim"))]


def _part_lines(difference: Difference, wide: bool) -> list[Line]:
    label = _label(difference)
    name: list[Span] = [(f"{reveal(label)}  ", "strong")] if label else []
    if difference.passages:
        lines = change_lines(difference.old, difference.new, difference.passages, wide)
        return [Line(name), *lines] if name else lines
    texts = _value_texts(difference)
    if not any("\n" in text or len(text) > _LONGEST_VALUE for text in texts.values()):
        return [Line([*name, *_value_spans(difference)], hanging=[("  ", "")], change=True)]
    lines = [Line([*name, (_kind(difference), "dim")], change=True)]
    for role, text in texts.items():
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
        if not difference.passages:
            old, new = (None if value is UNSET else value for value in (difference.old, difference.new))
            changes.append({"part": difference.part, "old": old, "new": new, "kind": _kind(difference)})
            continue
        entries = list(_text_entries(difference))
        has_more = any(entry["kind"] != "white_space" for entry in entries)
        for entry in entries:
            (spacing if has_more and entry["kind"] == "white_space" else changes).append(entry)
    return {
        "a": _side_json(comparison.old),
        "b": _side_json(comparison.new),
        "changes": changes,
        "white_space": spacing,
        "same": comparison.same,
        "not_compared": comparison.unknown,
    }


def _text_entries(difference: Difference) -> Iterator[dict[str, Any]]:
    def entry(kind: str, span: Passage | Change) -> dict[str, Any]:
        return {
            "part": difference.part,
            "old": difference.old[span.old_start : span.old_end],
            "new": difference.new[span.new_start : span.new_end],
            "kind": kind,
            "old_offset": span.old_start,
            "new_offset": span.new_start,
        }

    for passage in difference.passages:
        if passage.moved:
            yield entry("moved", passage)
        for change in passage.changes:
            yield entry("white_space" if change.spacing else "words", change)


def _side_json(side: Side) -> dict[str, Any]:
    if side.call:
        return {"call": side.call.id, "sid": side.sid, "rev": side.call.rev, "caveats": side.caveats}
    return revision_json(side.use) | {"caveats": side.caveats} if side.use else {"file": side.file}
