"""The eight rules' verdict in everyday words. `replay --rules` and JSON keep the rules' own."""

from collections.abc import Iterator

from hansard_tui.attribution import verdict as methods
from hansard_tui.attribution.rules import Rules
from hansard_tui.attribution.verdict import Cause
from hansard_tui.log.events import Event
from hansard_tui.present.lines import Line, Span
from hansard_tui.present.words import Naming, name_spans
from hansard_tui.sessions.view import View

RULE_NAMES = {
    methods.EXPLICIT: "recorded by the agent",
    methods.RECORDED_NO_CAUSE: "agent recorded no cause",
    methods.TURN_CONTEXT: "in view when the turn began",
    methods.RECORDED_EMPTY_CONTEXT: "agent recorded it saw nothing",
    methods.CASCADE: "retry after a failed action",
    methods.TEMPORAL: "last message before the turn",
    methods.CONTESTED: "several messages just before the turn",
    methods.UNATTRIBUTED: "no cause found",
}


def verdict_spans(cause: Cause, naming: Naming) -> list[Span]:
    rule = RULE_NAMES[cause.method]
    if not cause.people:
        return [("an id that leads to no one message" if cause.recorded and cause.markers else rule, "dim")]
    return [*name_spans(cause.people, "or" if cause.contested else "and", naming), (f" ({rule})", "dim")]


def rules_tried(view: View, event: Event, cause: Cause) -> Iterator[Line]:
    """Why each rule did not apply, down to the one that did."""
    why_not = _why_not(view, event, cause)
    for number, method in enumerate(methods.METHODS, 1):
        if method == cause.method:
            role = "recorded" if cause.recorded else "inferred"
            yield Line([(RULE_NAMES[method], role)], [(f"{number} → ", role)])
            return
        yield Line([(why_not[method], "dim")], [(f"{number} · ", "dim")])


def _why_not(view: View, event: Event, cause: Cause) -> dict[str, str]:
    no_start = None if view.start_of(event) else "the turn's start is not in the log"
    timing = no_start or "no message was waiting when the turn began"
    if "cyclic_retry_chain" in cause.markers or "malformed_timestamp" in cause.markers:
        timing = "the order of events cannot be worked out"
    return {
        methods.EXPLICIT: "the agent did not record a message as the cause",
        methods.RECORDED_NO_CAUSE: "nor did it record that there was none",
        methods.TURN_CONTEXT: no_start or "the turn does not list the messages that it had in view",
        methods.RECORDED_EMPTY_CONTEXT: no_start or "nor does it say that it had none",
        methods.CASCADE: _why_no_cascade(view, event),
        methods.TEMPORAL: "more than one message came just before the turn" if cause.messages else timing,
        methods.CONTESTED: timing,
    }


def _why_no_cascade(view: View, event: Event) -> str:
    rules, turn_id = Rules.of(view), view.corrected(event).turn_id or ""
    if rules.failure_before(event, turn_id):
        return "it follows a failed action, for which these rules find no cause"
    failure = rules.failed_result_before(event, turn_id)
    if failure is None:
        return "it does not directly follow a failure"
    if view.action_of(failure):
        return "it follows a failure, but a message came in between"
    return "it follows a failure whose action is not in the log"
