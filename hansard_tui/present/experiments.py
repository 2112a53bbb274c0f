"""What an experiment found, in words: for `bisect`, the cause chain and the report."""

from collections import Counter
from collections.abc import Iterator
from datetime import UTC, tzinfo

from hansard_tui.attribution.influences import LOST_MESSAGE
from hansard_tui.evidence.values import MESSAGE
from hansard_tui.log.decode import dumps
from hansard_tui.log.events import Event
from hansard_tui.present.actions import arguments
from hansard_tui.present.answers import source_text
from hansard_tui.present.format import count, listed, preview, stamp
from hansard_tui.present.lines import Line, Span, line
from hansard_tui.present.words import naming_of, person_span
from hansard_tui.rerun.bisect import findings
from hansard_tui.rerun.bisect.findings import Cause, Finding, Part, findings_on
from hansard_tui.rerun.bisect.odds import Tally
from hansard_tui.rerun.bisect.target import Target
from hansard_tui.rerun.compare import Decision
from hansard_tui.sessions.view import View

_QUOTED = 240
_MOST_SHOWN = 3
_INDENT: list[Span] = [("  ", "")]
_RELATIONS = {
    None: "Found the cause.",
    findings.TOGETHER: "Found {causes}, which are needed together.",
    findings.EITHER: "Found {causes}, of which any one is enough.",
    findings.MIXED: "Found {causes}. One of each number is needed.",
}


def experiment_lines(view: View, event: Event, zone: tzinfo | None = UTC) -> Iterator[Line]:
    """The experiments that were kept for an event, each under a heading."""
    for finding in findings_on(view, event)[:_MOST_SHOWN]:
        yield line()
        yield Line([("Experiment", "heading"), (f" · not part of the log · on {_models(finding)}", "dim")])
        yield from finding_lines(view, finding, zone)


def finding_lines(view: View, finding: Finding, zone: tzinfo | None = UTC) -> Iterator[Line]:
    yield line(question_text(finding.target), "dim")
    yield line(_verdict(finding), "strong")
    if finding.instead:
        yield line(f"Most often {_did(finding.instead)}")
    for cause in finding.causes:
        yield from cause_lines(view, cause, finding.relation)
    if finding.request and finding.outcome != findings.NOT_REPRODUCED:
        lead = "Set off by " if finding.request.kind == findings.REQUEST else "Kept in every call: "
        spans = [(lead, "dim"), *part_spans(view, finding.request, _QUOTED)]
        yield Line(spans, link=view.get(finding.request.event_id))
    for cause in finding.needed_in_request:
        yield from cause_lines(view, cause, findings.MIXED if len(finding.needed_in_request) > 1 else None)
    yield from _the_rest(view, finding)
    for error, repeats in Counter(finding.errors).most_common(_MOST_SHOWN):
        yield Line([(f"{count(repeats, 'error')}, not counted as replies: {error}", "")], [("! ", "warning")])
    warnings = [*(caveat.text for caveat in finding.caveats), *(f"Not tried: {each}." for each in finding.not_tried)]
    yield from (Line([(warning, "")], [("▲ ", "warning")]) for warning in warnings)
    if finding.reproduced.of:
        scope = f"This holds for {_models(finding)} at {finding.endpoint}, and may not for another."
        yield line(f"{scope} {count(finding.calls, 'call')}, {stamp(finding.finished, zone)}.", "dim")


def _models(finding: Finding) -> str:
    return listed([preview(name) for name in finding.models]) or "the model"


def question_text(target: Target) -> str:
    words = f"“{preview(target.text)}”"
    if target.tool is None:
        return f"Why the reply {words}?" if target.whole else f"Why does the reply say {words}?"
    if target.whole:
        return f"Why {target.tool}({arguments(target.arguments, 100)})?"
    values = [f"{name}={preview(dumps(value).decode(), 40)}" for name, value in target.arguments.items()]
    values += [words] * (target.text is not None)
    return f"Why {listed(values)} in {target.tool}?" if values else f"Why {target.tool}, with any arguments?"


def _verdict(finding: Finding) -> str:
    if finding.causes:
        return _RELATIONS[finding.relation].format(causes=count(len(finding.causes), "cause"))
    if finding.outcome == findings.NOT_REPRODUCED:
        return f"Not reproduced: sent unchanged, the model did it in {_of(finding.reproduced)} replies."
    if finding.alone:
        return "No cause was found beyond the message that was kept in every call."
    if finding.stopped_by == findings.ERRORS:
        return "Inconclusive: stopped by errors, before any cause was proven."
    return f"Inconclusive: no cause was proven in {count(finding.calls, 'call')}."


def _of(tally: Tally) -> str:
    return f"{tally.did} of {tally.of}"


def _did(decision: Decision) -> str:
    calls = [f"{call.name}({arguments(call.arguments, 100)})" for call in decision.tool_calls]
    return f"it called {listed(calls)}." if calls else f"it replied “{preview(decision.text, 100)}”"


def cause_lines(view: View, cause: Cause, relation: str | None) -> Iterator[Line]:
    bullet = f"{cause.need} " if relation == findings.MIXED else "● "
    yield Line(part_spans(view, cause, _QUOTED), [(bullet, "accent")], link=view.get(cause.event_id))
    present, absent = "With it", "without it"
    if cause.kind == LOST_MESSAGE:
        present, absent = "While it is missing", "put back"
    elif cause.was is not None:
        present, absent = "With the edit", "undone"
    if relation == findings.EITHER:
        present, absent = f"{present} and none of the others", "with none"
    yield Line([(f"{present}, {_of(cause.with_it)}; {absent}, {_of(cause.without_it)}.", "strong")], _INDENT)
    if cause.instead:
        yield Line([(f"Instead {_did(cause.instead)}", "dim")], _INDENT)


def part_spans(view: View, part: Part, limit: int) -> list[Span]:
    """Where it is, and what it says."""
    words, was = f"“{preview(part.excerpt, limit)}”", f"“{preview(part.was, limit)}”"
    if part.was == "":
        words = f"added {words}"
    elif part.was:
        words = f"{was} became {words}" if part.excerpt else f"removed {was}"
    return [*_place(view, part), (f": {words}", "")]


def _place(view: View, part: Part) -> list[Span]:
    noun = {MESSAGE: "message", LOST_MESSAGE: "lost message", findings.REQUEST: "request"}.get(part.kind)
    if noun:
        # From the log as it is now, in case the message was corrected after the experiment.
        event = view.get(part.event_id)
        who = view.corrected(event).user_id if event and part.name else part.name
        return [person_span(who, naming_of(view)), (f"'s {noun}", "")] if who else [(f"a {noun}", "")]
    places = {
        findings.REPLY: "the agent's earlier reply",
        findings.PROMPT_EDIT: "an edit of the prompt",
        findings.SETTING: "a changed setting",
        findings.TOOL: f"the definition of {preview(part.name)}",
    }
    return [(places.get(part.kind) or source_text(part.kind, part.name and preview(part.name)), "")]


def _the_rest(view: View, finding: Finding) -> Iterator[Line]:
    if finding.outcome == findings.NOT_REPRODUCED or not finding.reproduced.of:
        return
    ruled_out = f"{finding.ruled_out:,} of {count(finding.suspects, 'suspect')}"
    without = f"without them, {_of(finding.without_ruled_out)}"
    if finding.alone:
        yield line(f"Ruled out {ruled_out}: {without}." if finding.ruled_out else "There was no other suspect.")
        return
    so_far = f"Not needed so far: {ruled_out}; {without}." if finding.ruled_out else "Nothing else was ruled out."
    ended = "The budget ran out" if finding.stopped_by == findings.BUDGET else "The search was stopped"
    more = ", so more may be needed" if finding.causes else ""
    yield Line([(f"{ended}{more}. Sent unchanged, {_of(finding.reproduced)}. {so_far}", "")], [("▲ ", "warning")])
    for part in finding.remaining[:_MOST_SHOWN]:
        yield Line([("Still open: ", "dim"), *part_spans(view, part, 60)], _INDENT, link=view.get(part.event_id))
