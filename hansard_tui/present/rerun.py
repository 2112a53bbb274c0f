"""A rerun's plan and results, as lines."""

import shlex
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import pairwise, zip_longest
from typing import Any

from msgspec import UNSET

from hansard_tui.log.decode import dumps
from hansard_tui.present.changes import change_lines
from hansard_tui.present.format import count, preview, short, stamp
from hansard_tui.present.lines import Line, Span, line
from hansard_tui.rerun import compare
from hansard_tui.rerun.compare import Decision, call_meaning, changed_arguments, meaning
from hansard_tui.rerun.endpoint import Endpoint
from hansard_tui.rerun.results import DIVERGED, ERROR, SAME, Change, Result, Subject, Summary, Variant
from hansard_tui.rerun.run import Plan
from hansard_tui.text.moves import passages
from hansard_tui.text.textdiff import diff
from hansard_tui.wire.model import ToolCall

_GROUPS = {
    compare.TOOL: "different tools",
    compare.ACTED: "calls a tool where it had answered",
    compare.ANSWERED: "answers where it had called a tool",
    compare.ARGUMENTS: "different arguments",
    compare.TEXT: "different text",
    compare.UNSTABLE: "unstable: the recorded decision came back only some of the time",
    ERROR: "errors: these calls are not known to agree",
}
_OUTCOMES = {SAME: ("✓", "ok"), DIVERGED: ("✗", "error"), ERROR: ("!", "warning")}
_CAVEATS = {
    "scrubbed": "secrets were scrubbed",
    "reconstructed": "the request was reconstructed",
    "held_by_provider": "history is on the provider's side",
}
_LONGEST_SHOWN = 20_000
_BRIEF = 60
_INDENT: list[Span] = [("  ", "")]


class Verbatim(Line):
    """A command or path, which wrapping would spoil for copying."""


def _json(value: Any, limit: int = _BRIEF) -> str:
    return "(absent)" if value is UNSET else preview(dumps(value).decode(), limit)


def _percent(similarity: float) -> str:
    """Rounded down, so that only equal texts read 100%."""
    return f"{int(similarity * 100 + 1e-9)}%"


def labelled(label: str, spans: list[Span], role: str = "dim") -> Line:
    return Line(spans, [(f"{label} ", role)])


def endpoint_line(endpoint: Endpoint) -> Line:
    key = f"with the key in {endpoint.key_variable}" if endpoint.key_variable else "with no key"
    return labelled("Endpoint", [(str(endpoint), ""), (f", {key}", "dim")])


def _warning(text: str) -> Line:
    return labelled("▲", [(text, "")], "warning")


def call_lines(subject: Subject, inferred: bool) -> list[Line]:
    about = [stamp(subject.ts), subject.api, subject.rev and f"revision {short(subject.rev)}"]
    lines = [labelled("Call", [(subject.id, "strong"), (" · " + " · ".join(filter(None, about)), "dim")])]
    if inferred:
        text = "No call is named for this event: this is the latest before it in its turn."
        lines.append(labelled("○", [(text, "")], "inferred"))
    return lines


def caveat_lines(subject: Subject) -> list[Line]:
    lead = ("Cannot be reproduced exactly. ", "warning")
    return [labelled("▲", [lead, (caveat.text, "")], "warning") for caveat in subject.caveats]


def edit_lines(changes: list[Change]) -> list[Line]:
    lines = [] if changes else [line("Nothing is changed: the stored bytes are sent.", "dim")]
    for change in changes:
        old, new = change.old, change.new
        if isinstance(old, str) and isinstance(new, str) and (" " in change.part or change.part == "prompt"):
            lines += [
                labelled("Changed", [(change.part, "strong")]),
                *change_lines(old, new, passages(old, new), False),
            ]
        elif new is UNSET and " " in change.part:
            lines.append(labelled("Left out", [(f"{change.part}  ", "strong"), (_json(old, 400), "dim")]))
        else:
            values = [(_json(old), "dim"), (" → ", "dim"), (_json(new, 400), "")]
            lines.append(labelled("Changed", [(f"{change.part}  ", "strong"), *values]))
    return lines


def verdict_line(result: Result) -> Line:
    glyph, role = _OUTCOMES[result.outcome]
    words = {SAME: "Same decision", ERROR: "Error: not known to agree"}.get(result.outcome)
    spans = [(words or f"Diverged: {_GROUPS[result.kind or '']}", role)]
    if result.times > 1 and result.recorded:
        spans.append((f" · {result.agreed} of {result.times} agree with the record", ""))
    return labelled(glyph, spans, role)


def result_lines(result: Result) -> list[Line]:
    """The verdict, then the recorded decision beside each new one."""
    lines = [verdict_line(result), *caveat_lines(result)]
    for error, repeats in Counter(result.errors).items():
        lines.append(labelled("!", [(error + (f" ({repeats} times)" if repeats > 1 else ""), "")], "warning"))
    for variant in result.variants:
        lines += [line(), *_side_by_side(result, variant)]
    if result.outcome == DIVERGED and result.times == 1:
        lines += [line(), line("One answer cannot tell a change from noise: send it several times.", "dim")]
    return lines


def _side_by_side(result: Result, variant: Variant) -> Iterator[Line]:
    old, new = result.recorded or Decision([], ""), variant.decision
    share = f", {variant.count} of {result.times}" if result.times > 1 else ""
    left, right = _heading("Recorded", old), _heading(f"New{share}", new)
    if result.times > 1 and result.recorded:
        right.spans.append((" · differs", "error") if variant.kind else (" · same", "ok"))
    yield _pair(left, right)
    if not result.recorded:
        yield _pair(line("no decision was recorded", "dim"), line())
    for was, now in _matched_calls(old, new):
        rows = zip_longest(_call_rows(was, now, "removed"), _call_rows(now, was, "added"))
        yield from (_pair(ours or line(), theirs or line()) for ours, theirs in rows)
    if old.text.strip() or new.text.strip() or not (old.tool_calls or new.tool_calls):
        yield _pair(*_text_columns(old.text[:_LONGEST_SHOWN], new.text[:_LONGEST_SHOWN], variant.similarity))
    if max(len(old.text), len(new.text)) > _LONGEST_SHOWN:
        yield line(f"Only the first {_LONGEST_SHOWN:,} characters are shown; all were compared.", "dim")
    if variant.similarity is not None:
        yield labelled("Text similarity", [(_percent(variant.similarity), "strong")])
    if new.cut_off:
        yield line(f"The new reply was cut off ({new.finish_reason}).", "warning")


def _heading(title: str, decision: Decision) -> Line:
    return Line([(title, "heading"), (f" · {preview(decision.model, _BRIEF)}" if decision.model else "", "dim")])


def _pair(left: Line, right: Line) -> Line:
    left.beside = right
    return left


def _matched_calls(old: Decision, new: Decision) -> Iterator[tuple[ToolCall | None, ToolCall | None]]:
    """Each call beside its likeliest counterpart."""

    def order(call: ToolCall) -> tuple[bool, bool, str]:
        return call_meaning(call) not in equal, call.name not in shared, call.name

    equal = set(map(call_meaning, old.tool_calls)) & set(map(call_meaning, new.tool_calls))
    shared = {call.name for call in old.tool_calls} & {call.name for call in new.tool_calls}
    return zip_longest(sorted(old.tool_calls, key=order), sorted(new.tool_calls, key=order))


def _call_rows(call: ToolCall | None, other: ToolCall | None, role: str) -> Iterator[Line]:
    if call is None:
        yield line("no tool call", "dim")
        return
    yield line(call.name, "tool")
    theirs = other.arguments if other and other.name == call.name else call.arguments
    if not isinstance(call.arguments, dict) or not isinstance(theirs, dict):
        differs = meaning(call.arguments) != meaning(theirs)
        yield Line([(_json(call.arguments, _LONGEST_SHOWN), role if differs else "")], _INDENT)
        return
    for name in sorted(call.arguments | theirs):
        value = call.arguments.get(name, UNSET)
        style = role if meaning(value) != meaning(theirs.get(name, UNSET)) else ""
        yield Line([(f"{name} = ", "dim"), (_json(value, _LONGEST_SHOWN), "dim" if value is UNSET else style)], _INDENT)


def _text_columns(old: str, new: str, similarity: float | None) -> tuple[Line, Line]:
    """Changed words are marked only where the texts are alike enough for that to help."""
    changes = [change for change in diff(old, new) if not change.spacing] if (similarity or 0) >= 0.5 else []
    sides = (
        (old, "removed", [(change.old_start, change.old_end) for change in changes]),
        (new, "added", [(change.new_start, change.new_end) for change in changes]),
    )
    columns = []
    for text, role, ranges in sides:
        edges = [0, *(edge for pair in ranges for edge in pair), len(text)]
        spans = [(text[start:end], role * (n % 2)) for n, (start, end) in enumerate(pairwise(edges)) if end > start]
        columns.append(Line(spans) if text.strip() else line("no text", "dim"))
    return columns[0], columns[1]


def _caveat_counts(caveats: Mapping[str, int]) -> Iterator[Line]:
    for kind, calls in caveats.items():
        yield _warning(f"{count(calls, 'call')} cannot be reproduced exactly: {_CAVEATS[kind]}")


def _left_out(plan: Plan) -> Iterator[Line]:
    for calls, reason in (
        (plan.undecided, "the recorded call failed or never ended"),
        (plan.inapplicable, "the request has no such part as an edit names"),
    ):
        if calls:
            yield line(f"{count(calls, 'call')} left out: {reason}.", "dim")
    if plan.unchanged:
        yield _warning(f"{count(plan.unchanged, 'call')} that the edits do not change")
    if plan.damaged_sessions:
        yield _warning(
            f"{count(plan.damaged_sessions, 'session')} with damage, which may hide calls; `verify` lists it"
        )


def plan_lines(plan: Plan, endpoint: Endpoint, times: int) -> list[Line]:
    repeated = f", {times} times each" if times > 1 else ""
    unknown = f" (usage was not recorded for {count(plan.without_usage, 'call')})" if plan.without_usage else ""
    amount = f"{count(plan.to_send, 'call')}{repeated}: {count(plan.tokens * times, 'recorded token')}"
    lines = [endpoint_line(endpoint), labelled("To send ", [(amount, "strong"), (unknown, "dim")])]
    if plan.resumed:
        lines.append(line(f"Resuming: {count(plan.resumed, 'call')} already answered. --fresh starts again."))
    lines += _caveat_counts(plan.caveats)
    if plan.blocked:
        lines.append(labelled("!", [(f"{count(plan.blocked, 'call')} cannot be sent, each an error:", "")], "warning"))
        lines += [line(f"{calls:,} × {reason}", indent=2) for reason, calls in plan.obstacles.most_common(5)]
    return [*lines, *_left_out(plan)]


def _brief(decision: Decision) -> str:
    return ", ".join([call.name for call in decision.tool_calls]) or f"“{preview(decision.text, _BRIEF)}”"


def _difference(result: Result) -> str:
    variant = next((variant for variant in result.variants if variant.kind), None)
    if variant is None or result.recorded is None:
        return result.errors[0]
    if variant.kind == compare.ARGUMENTS:
        changes = changed_arguments(result.recorded, variant.decision)
        text = preview("; ".join([f"{name}: {_json(old)} → {_json(new)}" for name, old, new in changes]), 4 * _BRIEF)
    else:
        text = f"{_brief(result.recorded)} → {_brief(variant.decision)}"
    notes = [f"{_percent(variant.similarity or 0)} similar"] if variant.kind == compare.TEXT else []
    notes += [f"{result.agreed} of {result.times} agree"] if result.times > 1 else []
    notes += dict.fromkeys([_CAVEATS[caveat.kind] for caveat in result.caveats])
    return f"{text} ({'; '.join(notes)})" if notes else text


def summary_lines(summary: Summary, plan: Plan) -> Iterator[Line]:
    """Divergences by kind, each with the command that opens its event."""
    for group, title in _GROUPS.items():
        if total := summary.groups[group]:
            role = _OUTCOMES[ERROR if group == ERROR else DIVERGED][1]
            yield Line([(f"{title[0].upper()}{title[1:]}", role), (f" ({total:,})", "dim")])
            for result in summary.examples[group]:
                yield line(_difference(result), indent=2)
                yield Verbatim([(shlex.join(["hansard-tui", result.session, "--at", result.id]), "")], _INDENT * 2)
            if more := total - len(summary.examples[group]):
                yield line(f"and {more:,} more, which --all lists", "dim", indent=2)
            if group == compare.TEXT:
                yield line("--min-similarity 0.8 would accept rewording.", "dim", indent=2)
            yield line()
    yield from _caveat_counts(summary.caveats)
    yield from _left_out(plan)
    outcomes = summary.outcomes
    resumed = f" ({plan.resumed:,} answered before an interruption)" if plan.resumed else ""
    tally = f"{outcomes[SAME]:,} same, {outcomes[DIVERGED]:,} diverged, {count(outcomes[ERROR], 'error')}"
    yield Line([(f"{count(outcomes.total(), 'call')}: {tally}", "strong"), (resumed, "dim")])
