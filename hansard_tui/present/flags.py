"""Markers, findings and failures: their names, what each means, and the sentence for one case."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct

from hansard_tui.attribution.chain import interruptions, is_retry
from hansard_tui.attribution.changes import Changes
from hansard_tui.attribution.findings import Bystanders, Finding, findings, own_findings
from hansard_tui.attribution.rules import Rules, cause_of, verdict_of
from hansard_tui.attribution.verdict import Verdict
from hansard_tui.log.base import Problem
from hansard_tui.log.events import ATTRIBUTED, Call, Event
from hansard_tui.present.format import preview, short, span
from hansard_tui.present.safe import safe_line
from hansard_tui.present.words import cause_line, names, person_span
from hansard_tui.sessions.view import View

FAILURE, WARNING, CHANGE, NOTE = "error", "warning", "accent", "dim"  # each level is also its role
GLYPHS = {FAILURE: "✗", WARNING: "▲", CHANGE: "◆", NOTE: "·"}


class Kind(NamedTuple):
    level: str
    label: str
    meaning: str


# In the order that they are listed: the gravest first.
KINDS = {
    "chain_break": Kind(FAILURE, "chain break", "A line was edited, inserted, removed or moved after it was written."),
    "missing_segment": Kind(FAILURE, "missing segment", "A writer saw another writer's file, which is not here."),
    "damaged_line": Kind(FAILURE, "damaged line", "Part of the log could not be read as it was written."),
    "seq_gap": Kind(FAILURE, "missing events", "A writer's numbering skips, or runs backwards."),
    "duplicate_id": Kind(FAILURE, "duplicate", "Two lines claim to be the same event."),
    "bad_object": Kind(FAILURE, "bad object", "A stored request, result or revision is missing or was altered."),
    "after_footer": Kind(FAILURE, "added lines", "Lines follow the one with which their writer ended."),
    "lost_events": Kind(FAILURE, "lost events", "The recorder says that it could not write some events."),
    "failed": Kind(FAILURE, "failed", "An action, a model call or a turn did not succeed."),
    "not_on_wire": Kind(WARNING, "not on wire", "A credited message is not in the request that the model was sent."),
    "contested": Kind(WARNING, "contested", "Several messages came just before the turn; any could be the cause."),
    "possible_conflict": Kind(
        WARNING, "possible conflict", "Someone spoke while the agent acted on an earlier message."
    ),
    "passed_over": Kind(WARNING, "passed over", "Another person's message was waiting, and was not credited."),
    "revised": Kind(
        WARNING, "revised", "A late segment, a correction or a later turn changed a verdict as we watched."
    ),
    "changes_later": Kind(WARNING, "changes later", "What came after this point changed the verdict."),
    "stale_cause": Kind(WARNING, "stale cause", "The inferred cause was over five minutes old when the turn began."),
    "unresolved_reference": Kind(WARNING, "unresolved id", "The agent cited an id that does not lead to one message."),
    "inherited_contested": Kind(WARNING, "inherited doubt", "It follows a failure whose own cause was contested."),
    "cyclic_retry_chain": Kind(WARNING, "retry loop", "Failures refer to each other in a loop."),
    "malformed_timestamp": Kind(WARNING, "unreadable time", "A time that cannot be read could change the verdict."),
    "clock_step": Kind(WARNING, "clock step", "A writer's clock jumped near the times that the verdict rests on."),
    "rev_changed": Kind(CHANGE, "new revision", "The first call under another prompt, settings or tools."),
    "model_changed": Kind(CHANGE, "new model", "The first call that asked for, or was answered by, another model."),
    "via_correction": Kind(NOTE, "corrected", "A correction touches this verdict. The raw view shows it without."),
    "after_failed_action": Kind(NOTE, "after a failure", "It follows a failed action, and takes that action's cause."),
    "arrived_mid_turn": Kind(NOTE, "mid-turn message", "A message arrived after the turn began and before this."),
    "follow_up": Kind(NOTE, "follow-up", "The credited person wrote again mid-turn. That is no conflict."),
    "cross_segment": Kind(NOTE, "across writers", "The order rests on the clocks of different writers."),
}


_RANKS = {name: rank for rank, name in enumerate(KINDS)}


def kind_of(name: str) -> Kind:
    return KINDS.get(name) or Kind(FAILURE, name.replace("_", " "), "The stored record is not as it was written.")


class Flag(Struct):
    kind: str
    level: str
    text: str
    link: Event | None = None


def flags(view: View, event: Event, problems: Sequence[Problem] = ()) -> list[Flag]:
    """All that stands beside an event, the gravest first."""
    markers = _markers(view, event, verdict_of(view, event)) if event.type in ATTRIBUTED else []
    return sorted(finding_flags(view, event, problems) + markers, key=_gravity)


def own_flags(view: View, event: Event, verdict: Verdict) -> list[Flag]:
    """Like `flags`, less those that belong to its model call or to the log as a whole."""
    found = own_findings(view, event, verdict.cause)
    if not found and not verdict.markers and view.cut is None:
        return []
    return sorted([_worded(view, event, finding) for finding in found] + _markers(view, event, verdict), key=_gravity)


def finding_flags(view: View, event: Event, problems: Sequence[Problem] = ()) -> list[Flag]:
    return [_worded(view, event, finding) for finding in findings(view, event, problems)]


def _gravity(flag: Flag) -> int:
    return _RANKS.get(flag.kind, -1)


def _worded(view: View, event: Event, finding: Finding) -> Flag:
    return Flag(finding.kind, kind_of(finding.kind).level, safe_line(_finding_text(view, event, finding)), finding.link)


def _markers(view: View, event: Event, verdict: Verdict) -> list[Flag]:
    implied = "arrived_mid_turn" if "possible_conflict" in verdict.markers else None
    found = [_marker(view, event, verdict, name) for name in verdict.markers if name != implied]
    if view.cut and not verdict.cause.agrees_with(final := cause_of(view.session.view(view.raw), event)):
        found.append(Flag("changes_later", WARNING, f"In the whole log this reads: {cause_line(final)}."))
    return found


def _marker(view: View, event: Event, verdict: Verdict, name: str) -> Flag:
    kind, cause = KINDS[name], verdict.cause
    if name in ("possible_conflict", "arrived_mid_turn"):
        rival = Bystanders.of(view).first_rival(event, cause)
        message = rival or next(interruptions(view, event))
        who = person_span(message.user_id)[0]
        if rival is None:
            return Flag("follow_up", NOTE, f"{who} added a message after the turn began, and before this.", message)
        if name == "arrived_mid_turn":
            return Flag(name, NOTE, f"{who} wrote after the turn began, and before this.", message)
        credited = names(cause.people, "or" if cause.contested else "and")
        return Flag(name, WARNING, f"{who} wrote while the agent was acting for {credited}.", message)
    if name == "after_failed_action" and cause.follows:
        what = "A retry of" if is_retry(view, event, cause.follows) else "It follows"
        return Flag(
            name, NOTE, f"{what} a failed {safe_line(view.corrected(cause.follows).name or 'step')}.", cause.follows
        )
    if name == "via_correction":
        was = cause_of(view.uncorrected, event)
        fixes = Rules.of(view).deciding_corrections(event, cause)
        by = f"{names([fixes[-1].user_id or ''])} corrected {fixes[-1].field}" if fixes else "A correction changed this"
        logged = "The verdict is the same without it." if was.agrees_with(cause) else f"As logged: {cause_line(was)}."
        return Flag(name, NOTE, f"{by}. {logged}", fixes[-1] if fixes else None)
    return Flag(name, kind.level, kind.meaning)


def _finding_text(view: View, event: Event, finding: Finding) -> str:
    about = finding.link
    if finding.problem:
        return f"The log is in doubt near here. {finding.problem}"
    if finding.kind == "revised" or about is None:
        changes = Changes.of(view.session).by_event[event]
        old = next((change for change in reversed(changes) if change.of_cause), changes[-1]).old
        if old.cause.agrees_with(cause_of(view, event)):
            return f"Its markers changed as we watched. They were: {', '.join(old.markers) or 'none'}."
        return f"This verdict changed as we watched. It was: {cause_line(old.cause)}."
    if isinstance(about, Call) and finding.earlier:
        return f"The first call with {change_text(finding.kind, finding.earlier, about)}."
    if finding.kind == "clock_step":
        way = "forward" if finding.seconds > 0 else "back"
        return f"The clock of {about.w} stepped {way} {span(abs(finding.seconds))} near this, so the order may be off."
    whose = f"{names([about.user_id or ''])}'s “{preview(view.record(about).get('text'), 60)}”"
    if finding.kind == "not_on_wire":
        return f"{whose} is not in the request that produced this."
    if finding.kind == "passed_over":
        return f"{whose} had been waiting {span(finding.seconds)} when the turn began, and was not credited."
    return f"{whose} was already {span(finding.seconds)} old when the turn began."


def change_text(kind: str, earlier: Call, call: Call) -> str:
    if kind == "rev_changed":
        return f"revision {short(call.rev or '')}, after {short(earlier.rev or '')}"
    return f"model {call.model}, after {earlier.model}"
