"""Revisions as lines: the list of them, and what the agent did under each."""

from __future__ import annotations

from datetime import UTC, tzinfo
from typing import TYPE_CHECKING, Any

from hansard_tui.log.decode import format_time
from hansard_tui.log.events import REQUEST
from hansard_tui.present.format import abridged, count, short, stamp, table
from hansard_tui.present.lines import Line, Span, line
from hansard_tui.present.safe import safe_line

if TYPE_CHECKING:  # `diff` of two files draws with this module, and opens no log
    from hansard_tui.revisions.uses import RevisionUse
    from hansard_tui.sessions.view import View

_TOOLS_LISTED = 8
_LONGEST_TOOL = 18


def not_recorded_lines(what: str) -> list[Line]:
    return [
        Line([("Not recorded.", "strong"), (f" This log holds no model calls, so {what}.", "")]),
        line(),
        line("To record them, add one line to the agent:", "dim"),
        line("client = hansard_tui.capture(client)", "accent", indent=2),
    ]


def no_call_lines(view: View, consequence: str) -> list[Line]:
    if not view.index.of_type(REQUEST):
        return not_recorded_lines(consequence)
    if view.cut and not view.known(view.index.of_type(REQUEST)[0]):
        return [line("No model call has been made by this point.", "dim")]
    return [line("No model call is recorded for this event. Select an action, an output or a call.", "dim")]


def revision_spans(use: RevisionUse) -> list[Span]:
    names = safe_line(", ".join(use.names))
    return [(safe_line(short(use.rev)), "accent"), *([(f" {names}", "strong")] if names else [])]


def namesake_spans(use: RevisionUse) -> list[Span]:
    if not use.namesakes:
        return []
    more = f" and {len(use.namesakes) - 3:,} more" if len(use.namesakes) > 3 else ""
    return [(safe_line(f"! same name as {', '.join(map(short, use.namesakes[:3]))}{more}"), "warning")]


def revision_row(use: RevisionUse, zone: tzinfo | None = UTC) -> Line:
    """One entry of a list to pick from."""
    spans = [
        *revision_spans(use),
        (f" · {count(use.calls, 'call')}", ""),
        (f" · from {stamp(use.first.ts, zone)} ", "dim"),
    ]
    return Line(spans + namesake_spans(use), link=use.first)


def revision_table(uses: list[RevisionUse], *, with_sessions: bool) -> list[Line]:
    rows: list[list[Span]] = []
    for use in uses:
        actions, failed = (use.usage.tools.total(), use.usage.failures.total()) if use.usage else (0, 0)
        rows.append(
            [
                (short(use.rev), "accent"),
                (", ".join(use.names) or "-", "strong"),
                (stamp(use.first.ts), ""),
                *([(f"{len(use.sids):,}", "")] if with_sessions else []),
                _with_failures(use.calls, use.usage.failed_calls if use.usage else 0),
                (f"{actions:,}", ""),
                (_failures(failed, actions), "error" if failed else ""),
                (safe_line(", ".join(use.versions or use.models)) or "-", ""),
                *namesake_spans(use),
            ]
        )
    titles = ["revision", "name", "first use", *["sessions"] * with_sessions, "calls", "actions", "failed", "model"]
    return table([[(title, "dim") for title in titles], *rows], right=range(3, len(titles) - 2))


def _with_failures(total: int, failed: int) -> Span:
    return (f"{total:,} ({failed:,} ✗)", "error") if failed else (f"{total:,}", "")


def _failures(failed: int, actions: int) -> str:
    if not failed:
        return "0"
    rate = failed / actions
    return f"{failed:,} ({'<1%' if rate < 0.01 else '>99%' if 0.99 < rate < 1 else f'{rate:.0%}'})"


def usage_lines(old: RevisionUse, new: RevisionUse) -> list[Line]:
    """What the agent did under each of two revisions. The traffic differs too, so this shows no cause."""
    heading = line("Under each revision", "heading")
    if old.usage is None or new.usage is None:
        return [heading, line("counting…", "dim")]
    sides = (old.usage, new.usage)

    totals = [(usage.failures.total(), usage.tools.total()) for usage in sides]
    rows: list[list[Span]] = [
        [("", ""), (short(old.rev), "accent"), (short(new.rev), "accent")],
        [("calls", ""), *map(_with_failures, (old.calls, new.calls), (usage.failed_calls for usage in sides))],
        [("actions", ""), *[(f"{actions:,}", "") for _, actions in totals]],
        [("failed", ""), *[(_failures(failed, actions), "error" if failed else "") for failed, actions in totals]],
    ]
    shown = len(rows) + _TOOLS_LISTED
    for tool, _ in (old.usage.tools + new.usage.tools).most_common():
        name = abridged(tool, _LONGEST_TOOL)
        rows.append(
            [(name or "unnamed", "tool"), *[_with_failures(usage.tools[tool], usage.failures[tool]) for usage in sides]]
        )
    lines = table(rows)
    if more := lines[shown:]:
        lines[shown:] = [Line([(f"… {count(len(more), 'more tool')}", "dim")], folded=more)]
    return [heading, *lines]


def revision_json(use: RevisionUse) -> dict[str, Any]:
    entry = {
        "rev": use.rev,
        "calls": use.calls,
        "names": use.names,
        "same_name_as": use.namesakes,
        "first_call": use.first.id,
        "first_used": use.first.ts and format_time(use.first.ts),
        "last_used": use.last.ts and format_time(use.last.ts),
        "models": use.models,
        "model_versions": use.versions,
        "sessions": use.sids,
    }
    if use.usage:
        tools, failures = use.usage.tools, use.usage.failures
        by_tool = {tool: {"actions": actions, "failed": failures[tool]} for tool, actions in tools.most_common()}
        entry |= {"actions": tools.total(), "failed": failures.total(), "tools": by_tool}
        entry["failed_calls"] = use.usage.failed_calls
    return entry
