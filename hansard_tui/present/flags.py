"""Markers, findings and failures: their names, what each means, and the sentence for one case."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec import Struct

from hansard_tui.attribution.answers import UNCLEAR, answer_of
from hansard_tui.attribution.bystanders import Bystanders, interruptions
from hansard_tui.attribution.changes import Changes
from hansard_tui.attribution.findings import Finding, answer_findings, findings, verdict_findings
from hansard_tui.attribution.rules import Rules, cause_of, is_retry, verdict_of
from hansard_tui.attribution.verdict import Cause, Verdict
from hansard_tui.evidence.presence import was_shown
from hansard_tui.log.base import Problem
from hansard_tui.log.events import ATTRIBUTED, Call, Event
from hansard_tui.present.answers import answer_spans, source_text
from hansard_tui.present.format import listed, preview, short, span
from hansard_tui.present.lines import plain
from hansard_tui.present.rules import verdict_spans
from hansard_tui.present.safe import safe_line
from hansard_tui.present.words import field_word, names, naming_of, person_span
from hansard_tui.sessions.view import View

FAILURE, WARNING, CHANGE, NOTE = "error", "warning", "accent", "dim"  # each level is also its role
LEVEL_NAMES = {FAILURE: "failure", WARNING: "warning", CHANGE: "change", NOTE: "note"}
GLYPHS = {FAILURE: "✗", WARNING: "▲", CHANGE: "◆", NOTE: "·"}


class Kind(NamedTuple):
    level: str
    label: str
    meaning: str


# In the order that they are listed: the gravest first.
KINDS = {
    "chain_break": Kind(FAILURE, "chain break", "A line was edited, inserted, removed or moved after it was written."),
    "missing_segment": Kind(FAILURE, "missing file", "One of the log's files names another, which is not here."),
    "damaged_line": Kind(FAILURE, "damaged line", "Part of the log could not be read as it was written."),
    "seq_gap": Kind(FAILURE, "missing events", "The numbering in one of the log's files skips, or runs backwards."),
    "duplicate_id": Kind(FAILURE, "duplicate", "Two lines claim to be the same event."),
    "bad_object": Kind(FAILURE, "bad object", "A stored request, result or revision is missing or was altered."),
    "after_footer": Kind(FAILURE, "added lines", "A file of the log has lines after its closing line."),
    "lost_events": Kind(FAILURE, "lost events", "The recorder says that it could not write some events."),
    "failed": Kind(FAILURE, "failed", "An action, a model call or a turn did not succeed."),
    "not_asked_for": Kind(WARNING, "not asked for", "A tool's result or a document asked for it, and no person did."),
    "lost_message": Kind(WARNING, "lost instruction", "A message that bears on it had been dropped from the history."),
    "unseen": Kind(WARNING, "request not seen", "The message that it is traced to is not in what the model was sent."),
    "overlooked": Kind(WARNING, "overlooked", "A message on the same subject may not have reached the model."),
    "not_run": Kind(WARNING, "tool not run", "The model asked for a tool, and no action was recorded."),
    "record_in_doubt": Kind(
        WARNING, "record in doubt", "Its values are in someone else's message, not the recorded one."
    ),
    "unclear": Kind(WARNING, "unclear", "The log cannot tell who asked."),
    "answer_changed": Kind(WARNING, "answer changed", "Later events changed who is named, as we watched."),
    "changes_later": Kind(WARNING, "changes later", "What came after this point changed who is named."),
    "doubtful_order": Kind(WARNING, "doubtful order", "A clock jumped, or a time cannot be read, where order matters."),
    "unresolved_reference": Kind(WARNING, "unresolved id", "The agent cited an id that does not lead to one message."),
    "rev_changed": Kind(CHANGE, "new revision", "The first call under another prompt, settings or tools."),
    "model_changed": Kind(CHANGE, "new model", "The first call that asked for, or was answered by, another model."),
    "handoff": Kind(NOTE, "handoff", "Within a turn, another agent's prompt took over."),
    "not_on_wire": Kind(NOTE, "not sent", "A message that ids and clocks point to was not sent to the model."),
    "contested": Kind(NOTE, "close timing", "Several messages came just before the turn."),
    "possible_conflict": Kind(NOTE, "possible conflict", "Someone spoke while the agent acted on an earlier message."),
    "passed_over": Kind(NOTE, "passed over", "Someone else's message was also waiting when the turn began."),
    "revised": Kind(NOTE, "revised", "What ids and clocks point to changed as we watched."),
    "stale_cause": Kind(NOTE, "stale cause", "The last message was over five minutes old when the turn began."),
    "inherited_contested": Kind(NOTE, "inherited doubt", "It follows a failure that came after several messages."),
    "cyclic_retry_chain": Kind(NOTE, "retry loop", "Failures refer to each other in a loop."),
    "malformed_timestamp": Kind(NOTE, "unreadable time", "A time that cannot be read could change the order."),
    "clock_step": Kind(NOTE, "clock step", "A clock jumped near the times that matter here."),
    "via_correction": Kind(NOTE, "corrected", "A correction bears on who asked. The raw view shows it without."),
    "after_failed_action": Kind(NOTE, "after a failure", "It follows a failed action, and takes that action's cause."),
    "arrived_mid_turn": Kind(NOTE, "mid-turn message", "A message arrived after the turn began and before this."),
    "follow_up": Kind(NOTE, "follow-up", "The same person wrote again mid-turn. That is no conflict."),
    "cross_segment": Kind(NOTE, "different clocks", "The order rests on the clocks of different programs."),
}


_ABOUT_A_MESSAGE = {
    "lost_message": "{whose} had been dropped from the history by then.",
    "unseen": "{whose} is not in the request that produced this.",
    "not_on_wire": "{whose} is not in the request that produced this.",
    "overlooked": "{whose} is on the same subject. Nothing shows that the model saw it.",
    "overlooked_for_sure": "{whose} is on the same subject, and was not in the request.",
    "record_in_doubt": "{whose} gives this action's values. The recorded cause has none of them.",
    "passed_over": "{whose} had been waiting {age} when the turn began.",
    "stale_cause": "{whose} was already {age} old when the turn began.",
}
_RANKS = {name: rank for rank, name in enumerate(KINDS)}


def count_at(level: str, tagged: Mapping[str, Sequence[Event]]) -> int:
    return sum(len(tagged.get(name, ())) for name, kind in KINDS.items() if kind.level == level)


def kind_of(name: str) -> Kind:
    return KINDS.get(name) or Kind(FAILURE, name.replace("_", " "), "The stored record is not as it was written.")


class Flag(Struct):
    kind: str
    level: str
    text: str
    link: Event | None = None


def flags(view: View, event: Event, problems: Sequence[Problem] = ()) -> list[Flag]:
    """All that stands beside an event, the gravest first."""
    found = finding_flags(view, event, problems)
    if event.type in ATTRIBUTED:
        found += _markers(view, event, verdict_of(view, event)) + _later_change(view, event)
    return sorted(found, key=_gravity)


def warnings_of(view: View, event: Event) -> list[Flag]:
    """Of an action or reply itself, not of its model call or the log. That it is unclear is left to its answer."""
    found = _later_change(view, event)
    for finding in answer_findings(view, event):
        if finding.kind != UNCLEAR:
            found.append(_worded(view, event, finding))
    if "unresolved_reference" in cause_of(view, event).markers:
        found.append(_marker(view, event, verdict_of(view, event), "unresolved_reference"))
    return sorted(found, key=_gravity)


def verdict_flags(view: View, event: Event, verdict: Verdict) -> list[Flag]:
    """Those that need no answer."""
    found = _markers(view, event, verdict) if verdict.markers else []
    for finding in verdict_findings(view, event, verdict.cause):
        found.append(_worded(view, event, finding))
    return sorted(found, key=_gravity) if len(found) > 1 else found


def finding_flags(view: View, event: Event, problems: Sequence[Problem] = ()) -> list[Flag]:
    return sorted([_worded(view, event, finding) for finding in findings(view, event, problems)], key=_gravity)


def _later_change(view: View, event: Event) -> list[Flag]:
    if view.cut is None:
        return []
    whole = view.session.view(view.raw)
    final = answer_of(whole, event)
    if final.names_the_same(answer_of(view, event)):
        return []
    text = f"In the whole log this reads: {plain(answer_spans(final, naming_of(whole)))}."
    return [Flag("changes_later", WARNING, text)]


def _gravity(flag: Flag) -> int:
    return _RANKS.get(flag.kind, -1)


def _worded(view: View, event: Event, finding: Finding) -> Flag:
    return Flag(finding.kind, kind_of(finding.kind).level, safe_line(_finding_text(view, event, finding)), finding.link)


def _markers(view: View, event: Event, verdict: Verdict) -> list[Flag]:
    implied = "arrived_mid_turn" if "possible_conflict" in verdict.markers else None
    return [_marker(view, event, verdict, name) for name in verdict.markers if name != implied]


def _marker(view: View, event: Event, verdict: Verdict, name: str) -> Flag:
    kind, cause = KINDS[name], verdict.cause
    if name in ("possible_conflict", "arrived_mid_turn"):
        rival = Bystanders.of(view).first_rival(event, cause)
        message = rival or next(interruptions(view, event))
        who = person_span(message.user_id, naming_of(view))[0]
        if rival is None:
            return Flag("follow_up", NOTE, f"{who} added a message after the turn began, and before this.", message)
        if name == "arrived_mid_turn":
            return Flag(name, NOTE, f"{who} wrote after the turn began, and before this.", message)
        return Flag(name, NOTE, f"{who} wrote while the agent was acting on an earlier message.", message)
    if name == "after_failed_action" and cause.follows:
        what = "A retry of" if is_retry(view, event, cause.follows) else "It follows"
        return Flag(
            name, NOTE, f"{what} a failed {safe_line(view.corrected(cause.follows).name or 'step')}.", cause.follows
        )
    if name == "via_correction":
        was = cause_of(view.uncorrected, event)
        fixes = Rules.of(view).deciding_corrections(event, cause)
        by = "A correction changed this"
        if fixes:
            by = f"{names([fixes[-1].user_id or ''], naming=naming_of(view))} corrected the {field_word(fixes[-1])}"
        logged = "That changed nothing here." if was.agrees_with(cause) else f"As logged: {_worded_cause(view, was)}."
        return Flag(name, NOTE, f"{by}. {logged}", fixes[-1] if fixes else None)
    return Flag(name, kind.level, kind.meaning)


def _finding_text(view: View, event: Event, finding: Finding) -> str:
    kind, about = finding.kind, finding.link
    if finding.problem:
        return f"The log is in doubt near here. {finding.problem}"
    if finding.planted:
        source = source_text(finding.planted.kind, finding.planted.name)
        if finding.planted.is_recorded:
            return f"The agent recorded {source} as the cause, and no message."
        lead = "No" if answer_of(view, event).planted else "Whatever the agent recorded, no"
        return f"{lead} person's words ask for this, but {source} says “{preview(finding.planted.sentence, 160)}”"
    if kind == "answer_changed":
        was = plain(answer_spans(Changes.of(view.session).renamed[event], naming_of(view)))
        return f"This answer changed as we watched. It was: {was}."
    if kind == "revised":
        return _revised_text(view, event)
    if about is None:
        return KINDS[kind].meaning
    if kind == "not_run":
        return f"The model asked for {listed(finding.tools)}, and no such action was recorded."
    if isinstance(about, Call) and finding.earlier:
        return f"The first call with {change_text(kind, finding.earlier, about)}."
    if kind == "clock_step":
        way = "forward" if finding.seconds > 0 else "back"
        return f"The clock of {about.w} stepped {way} {span(abs(finding.seconds))} near this, so the order may be off."
    if kind == "overlooked" and was_shown(view, event, about) is False:
        kind = "overlooked_for_sure"
    whose = f"{naming_of(view)(about.user_id or '')}'s “{preview(view.record(about).get('text'), 70)}”"
    return _ABOUT_A_MESSAGE[kind].format(whose=whose, age=span(finding.seconds))


def _worded_cause(view: View, cause: Cause) -> str:
    return plain(verdict_spans(cause, naming_of(view)))


def _revised_text(view: View, event: Event) -> str:
    changes = Changes.of(view.session).by_event[event]
    old = next((change for change in reversed(changes) if change.of_cause), changes[-1]).old
    if old.cause.agrees_with(cause_of(view, event)):
        labels = [kind_of(marker).label for marker in old.markers]
        return f"Its markers changed as we watched. They were: {', '.join(labels) or 'none'}."
    return f"{KINDS['revised'].meaning} It was: {_worded_cause(view, old.cause)}."


def change_text(kind: str, earlier: Call, call: Call) -> str:
    if kind == "rev_changed" or (kind == "handoff" and call.rev != earlier.rev):
        return f"revision {short(call.rev or '')}, after {short(earlier.rev or '')}"
    return f"model {call.model}, after {earlier.model}"
