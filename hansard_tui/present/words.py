"""The words for people, events and the rules' verdicts. They claim only what the log shows."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from hansard_tui.attribution import verdict as methods
from hansard_tui.attribution.rules import Rules, cause_of, is_retry, verdict_of
from hansard_tui.attribution.verdict import Cause
from hansard_tui.log.events import (
    ACTION,
    MESSAGE,
    OUTPUT,
    REQUEST,
    RESPONSE,
    RESULT,
    TURN_END,
    TURN_START,
    Correction,
    Event,
)
from hansard_tui.present.actions import action_title, output_preview
from hansard_tui.present.format import count, listed, preview, span
from hansard_tui.present.lines import Span, person, plain
from hansard_tui.present.safe import safe_line
from hansard_tui.sessions.people import People
from hansard_tui.sessions.view import View

if TYPE_CHECKING:  # it loads all that answers need, which is a fifth of a small `inspect`
    from hansard_tui.attribution.changes import Revised

# As `hansard` words them, for `replay --rules`.
METHOD_LABELS = {
    methods.EXPLICIT: "recorded by the agent",
    methods.RECORDED_NO_CAUSE: "agent recorded no cause",
    methods.TURN_CONTEXT: "turn context",
    methods.RECORDED_EMPTY_CONTEXT: "agent recorded it saw nothing",
    methods.CASCADE: "retry after a failed action",
    methods.TEMPORAL: "last message before the turn",
    methods.CONTESTED: "ambiguous -- several candidates",
    methods.UNATTRIBUTED: "no cause found",
}
_FIELD_WORDS = {"user_id": "author", "caused_by": "cause", "context_message_ids": "messages in view"}
_PLAIN_TYPES = {TURN_START: "turn began", TURN_END: "turn ended", RESPONSE: "model response"}
_MOST_NAMES = 6


Naming = Callable[[str], str]  # from a user id to what to call that person


def naming_of(view: View) -> Naming:
    return People.of(view).name


def person_span(user_id: str | None, naming: Naming = str) -> Span:
    return safe_line(naming(user_id or "") or "(unnamed)"), person(user_id or "")


def names(people: list[str], word: str = "and", naming: Naming = str) -> str:
    return plain(name_spans(people, word, naming))


def name_spans(people: list[str], word: str, naming: Naming = str) -> list[Span]:
    if len(people) == 1:
        return [person_span(people[0], naming)]
    named = [person_span(user_id, naming) for user_id in people[:_MOST_NAMES]]
    if len(people) > len(named):
        named.append((count(len(people) - len(named), "other"), ""))
    spans = [part for name in named[:-1] for part in (name, (", ", "dim"))][:-1]
    return [*spans, (f" {word} ", "dim"), *named[-1:]]


def field_word(fix: Correction) -> str:
    return _FIELD_WORDS.get(fix.field, fix.field)


def who_spans(cause: Cause) -> list[Span]:
    people = cause.people
    if not people:
        certain = cause.recorded and not cause.markers
        return [("caused by no one" if certain else "cause unknown", "dim" if certain else "warning")]
    if cause.contested and len(people) > 1:
        return [("one of ", "dim"), *name_spans(people, "or")]
    return [("caused by ", "dim"), *name_spans(people, "and")]


def cause_spans(cause: Cause) -> list[Span]:
    how = f"{METHOD_LABELS[cause.method]} | {cause.confidence}", "recorded" if cause.recorded else "inferred"
    return [*who_spans(cause), (" | ", "dim"), how]


def cause_glyph(cause: Cause) -> Span:
    """Solid for what the agent recorded, hollow for what we infer."""
    return ("● ", "recorded") if cause.recorded else ("○ ", "inferred")


def cause_line(cause: Cause) -> str:
    return plain(cause_spans(cause))


def evidence(view: View, event: Event, cause: Cause | None = None) -> str:
    cause = cause or cause_of(view, event)
    start = view.start_of(event)
    fixes = Rules.of(view).deciding_corrections(event, cause) if view.index.corrections else []
    if not fixes:
        return _evidence(view, event, start, cause)
    fix, logged = fixes[-1], cause_of(view.uncorrected, event)
    by = f"{names([fix.user_id or ''])} corrected {fix.field} ({safe_line(fix.id)})"
    if logged.agrees_with(cause):
        return f"{_evidence(view, event, start, cause)} {by}, which changed nothing."
    return f"{by}, so this is now {plain(who_spans(cause))}. As logged: {_evidence(view, event, start, logged)}"


def _evidence(view: View, event: Event, start: Event | None, cause: Cause) -> str:
    if cause.recorded:
        return _recorded(cause, start)
    if cause.follows:
        what = "retries" if is_retry(view, event, cause.follows) else "follows"
        failed = safe_line(view.corrected(cause.follows).name or "step")
        doubt = ", which could not be narrowed to one message" if cause.contested else ""
        who = names(cause.people, "or" if cause.contested else "and")
        return f"This {what} a failed {failed}, with no message in between, and takes its cause: {who}{doubt}."
    if not cause.messages or not start or not start.ts:
        return _unattributed(cause, start)
    clocks = " The order rests on different writers' clocks." if "cross_segment" in cause.markers else ""
    if cause.contested:
        window = span(view.session.window.total_seconds())
        return (
            f"No cause was recorded. {len(cause.messages)} messages, from {names(cause.people)}, arrived within "
            f"{window} before the turn; the log cannot tell which was acted on.{clocks}"
        )
    age = span((start.ts - (cause.messages[0].ts or start.ts)).total_seconds())
    who = names(cause.people)
    return f"No cause was recorded. The last message still waiting was from {who}, {age} before the turn.{clocks}"


def _recorded(cause: Cause, start: Event | None) -> str:
    if cause.method == methods.RECORDED_NO_CAUSE:
        return "The agent recorded that no message caused this."
    if cause.method == methods.RECORDED_EMPTY_CONTEXT:
        return "The agent recorded that it began this turn with no message in view."
    if not cause.messages:
        return "The agent named messages, but none of those ids leads to one message in this log."
    what = (
        f"{'a message' if len(cause.messages) == 1 else f'{len(cause.messages)} messages'} from {names(cause.people)}"
    )
    missing = " It also named an id that does not lead to one message in this log." if cause.markers else ""
    if cause.method == methods.EXPLICIT:
        return f"The agent recorded that {what} caused this.{missing}"
    if start and start.target:
        return f"A subagent did this. The call that started it was made with {what} in view.{missing}"
    return f"The agent could see {what} in this turn. It did not record what it acted on.{missing}"


def _unattributed(cause: Cause, start: Event | None) -> str:
    if "cyclic_retry_chain" in cause.markers:
        return "The failures before this refer to each other in a loop, so there is no cause to inherit."
    if "malformed_timestamp" in cause.markers:
        return "No cause was recorded, and a time that cannot be read could change who came last."
    if start is None:
        return "No cause was recorded, and the start of this turn is not in the log."
    return "No cause was recorded, and no message was waiting when the turn began."


def attribution_json(view: View, event: Event) -> dict[str, Any]:
    verdict = verdict_of(view, event)
    cause = verdict.cause
    return {
        "method": cause.method,
        "confidence": cause.confidence,
        "candidates": [{"user_id": message.user_id, "message_id": message.id} for message in cause.messages],
        "markers": verdict.markers,
        "evidence": evidence(view, event, cause),
    }


def event_title(view: View, event: Event, limit: int = 100) -> str:
    """What an event is, on one row."""
    return _event_title(view, event, limit).replace("\n", "␊")


def _event_title(view: View, event: Event, limit: int) -> str:
    record, corrected = view.record(event), view.corrected(event)
    if event.type == ACTION:
        return action_title(str(corrected.name), record.get("args"), limit)
    if event.type == MESSAGE:
        return f"{person_span(corrected.user_id, naming_of(view))[0]}: {preview(record.get('text'), limit)}"
    if event.type == OUTPUT:
        return f"reply: {preview(record.get('text'), limit)}"
    if event.type == RESULT:
        action = view.action_of(event)
        detail = record.get("error") or record.get("output")
        outcome = listed([str(corrected.status), *([output_preview(detail, limit)] if detail is not None else [])], "·")
        return f"{(action and view.corrected(action).name) or 'result'} → {outcome}"
    if event.type == REQUEST:
        return f"model call to {record.get('model') or 'an unnamed model'}"
    kind = _PLAIN_TYPES.get(event.type, event.type)
    return f"{kind} {preview(record.get('text') or record.get('status') or '', limit)}".rstrip()


def revision_notice(view: View, change: "Revised") -> str:
    was, now = cause_line(change.old.cause), cause_line(change.new.cause)
    return f"Verdict revised for {event_title(view, change.event, 60)}\nwas: {was}\nnow: {now}"


def unanswered(view: View, event: Event) -> str:
    """For an action without a result, or a model call without a response."""
    may_come = view.cut or (view.log.live and not view.first(view.index.ends, event.turn_id))
    return f"no {'response' if event.type == REQUEST else 'result'} {'yet' if may_come else 'recorded'}"
