"""The cause chain: for an action, back to its people; for a message, on to all that it caused."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, tzinfo
from itertools import islice

from hansard_tui.attribution import verdict as methods
from hansard_tui.attribution.chain import delegators, effects, failed_attempts, is_retry
from hansard_tui.attribution.rules import Rules, cause_of
from hansard_tui.attribution.verdict import Cause
from hansard_tui.evidence.requests import on_wire
from hansard_tui.log.base import Problem
from hansard_tui.log.events import (
    ACTION,
    ATTRIBUTED,
    CORRECTION,
    MESSAGE,
    REQUEST,
    RESPONSE,
    RESULT,
    TURN_TYPES,
    Event,
)
from hansard_tui.present.flags import GLYPHS, Flag, flags, kind_of
from hansard_tui.present.format import clock, count, preview, short, span
from hansard_tui.present.lines import Line, Span, line
from hansard_tui.present.safe import safe_line
from hansard_tui.present.values import value_lines
from hansard_tui.present.words import (
    METHOD_LABELS,
    cause_glyph,
    cause_spans,
    evidence,
    headline,
    person_span,
    unanswered,
    who_spans,
)
from hansard_tui.sessions.view import View

_ABOUT_PEOPLE = ("not_on_wire", "passed_over", "possible_conflict")
_EFFECTS = {
    "Caused, as the agent recorded": (methods.EXPLICIT,),
    "Was in view for, as the agent recorded": (methods.TURN_CONTEXT,),
    "May have caused, as inferred": (methods.CASCADE, methods.TEMPORAL, methods.CONTESTED),
}
_MOST_BRANCHES = 12
_MOST_EFFECTS = 50
_QUOTE_CHARS = 240


def chain_lines(view: View, event: Event, problems: Sequence[Problem] = (), zone: tzinfo | None = UTC) -> list[Line]:
    return _Chain(view, problems, zone).lines(event)


def _tree(branches: Sequence[Sequence[Line]]) -> Iterator[Line]:
    for number, branch in enumerate(branches, 1):
        fork, rest = ("└ ", "  ") if number == len(branches) else ("├ ", "│ ")
        for row, item in enumerate(branch):
            stem: list[Span] = [(rest, "dim")]
            yield Line(item.spans, stem if row else [(fork, "dim")], stem, link=item.link)


def _section(title: str, lines: Iterable[Line]) -> list[Line]:
    body = list(lines)
    return [line(), line(title, "heading"), *body] if body else []


class _Chain:
    def __init__(self, view: View, problems: Sequence[Problem], zone: tzinfo | None) -> None:
        self._view, self._problems, self._zone = view, problems, zone

    def lines(self, event: Event) -> list[Line]:
        view = self._view
        if event.type in ATTRIBUTED:
            return self._causes(event)
        if event.type == MESSAGE:
            return self._effects(event)
        if event.type == RESULT and (action := view.action_of(event)):
            return self._causes(action)
        title = [line(headline(view, event), "strong"), *self._flags(flags(view, event))]
        if event.type == CORRECTION:
            target = view.get(event.target)
            return title + _section("Corrects", [line(headline(view, target), link=target)] if target else [])
        if call := event.type in (REQUEST, RESPONSE) and view.call_of(event):
            produced = _section("Produced", self._outcomes(view.produced(call)))
            silent = [] if view.response(call) else [line(f"{unanswered(view, call).capitalize()}.", "warning")]
            return title + silent + (produced or [line("No action or output is linked to this call.", "dim")])
        if event.type in TURN_TYPES:
            members = view.members(view.index.turns, view.corrected(event).turn_id)
            return title + _section("In this turn", self._outcomes(e for e in members if e.type in ATTRIBUTED))
        return [*title, line(), line("Select an action to see who caused it, or a message for its effects.", "dim")]

    def _causes(self, event: Event) -> list[Line]:
        view = self._view
        cause = cause_of(view, event)
        found = flags(view, event, self._problems)
        values = value_lines(view, event) if event.type == ACTION else []
        outcome = [self._status(result) for result in view.results(event)[-1:]]
        if event.type == ACTION and not outcome:
            outcome = [(f"  {unanswered(view, event)}", "warning")]
        return [
            Line([(headline(view, event), "strong"), *outcome], hanging=[("    ", "")]),
            Line(cause_spans(cause), [cause_glyph(cause)]),
            *_tree(self._people(event, cause, found)),
            *_section("Worth knowing", self._flags(found)),
            *([line(), *values] if values else []),
            *_section("Came through", _tree(self._path(event))),
            *_section("How this was decided", [line(evidence(view, event, cause)), *self._rules(event, cause)]),
        ]

    def _status(self, result: Event) -> Span:
        fixed = self._view.corrected(result)
        if fixed.failed:
            return f"  ✗ {safe_line(str(fixed.status))}", "error"
        if fixed.succeeded:
            return "  ✓", "ok"
        return f"  ? {safe_line(fixed.status or 'no status')}", "dim"

    def _people(self, event: Event, cause: Cause, found: list[Flag]) -> list[list[Line]]:
        start = self._view.start_of(event)
        notes = {flag.link.id: kind_of(flag.kind).label for flag in found if flag.link and flag.kind in _ABOUT_PEOPLE}
        others = [
            flag.link for flag in found if flag.link and flag.kind in _ABOUT_PEOPLE and flag.kind != "not_on_wire"
        ]
        messages = list({message.id: message for message in (*cause.messages, *others)}.values())
        branches = []
        for message in messages[-_MOST_BRANCHES:]:
            spans = [person_span(message.user_id), (f" · {self._when(message, start)}", "dim")]
            if message.id in notes:
                credited = any(message.id == candidate.id for candidate in cause.messages)
                spans.append((f" · {notes[message.id] if credited else self._standing(event, message)}", "warning"))
            quote = line(f"“{preview(self._view.record(message).get('text'), _QUOTE_CHARS)}”")
            branches.append([Line(spans, link=message), quote])
        if len(messages) > len(branches):
            branches.insert(0, [line(count(len(messages) - len(branches), "earlier message"), "dim", link=messages[0])])
        return branches

    def _standing(self, event: Event, message: Event) -> str:
        """Of a message that is near the action but not among its causes."""
        call = self._view.call_of(event)
        seen = on_wire(self._view, call, message) if call else None
        return {
            True: "not credited, but in the request",
            False: "not credited, not in the request",
            None: "not credited",
        }[seen]

    def _when(self, message: Event, start: Event | None) -> str:
        if not (start and start.ts and message.ts):
            return clock(message.ts, self._zone)
        lead = (start.ts - message.ts).total_seconds()
        return f"{span(lead)} before the turn" if lead > 0 else f"{span(-lead)} after the turn began"

    def _flags(self, found: list[Flag]) -> list[Line]:
        return [
            Line(
                [(kind_of(flag.kind).label, flag.level), (f" · {flag.text}", "")],
                [(f"{GLYPHS[flag.level]} ", flag.level)],
                link=flag.link,
            )
            for flag in found[: 2 * _MOST_BRANCHES]
        ]

    def _path(self, event: Event) -> list[list[Line]]:
        view = self._view
        attempts = list(failed_attempts(view, event))
        branches = []
        for later, failed in islice(zip([event, *attempts], attempts, strict=False), _MOST_BRANCHES):
            lead = "retry of " if is_retry(view, later, failed) else "follows "
            status = [self._status(result) for result in view.results(failed)[-1:]]
            branches.append([Line([(lead, "dim"), (headline(view, failed, 60), ""), *status], link=failed)])
        if len(attempts) > len(branches):
            more = count(len(attempts) - len(branches), "earlier failure")
            branches.append([line(f"{more}, back to the first", "dim", link=attempts[-1])])
        call, inferred = view.call_of(event), view.call_is_inferred(event)
        if call:
            name = view.record(call).get("rev_name")
            revision = call.rev and f"revision {short(call.rev)}" + (f" ({preview(name, 30)})" if name else "")
            details = filter(None, [call.model, revision, inferred and "link inferred from order"])
            branches.append(
                [Line([("model call", ""), (safe_line("".join(f" · {d}" for d in details)), "dim")], link=call)]
            )
        else:
            branches.append([line("model call not recorded", "dim")])
        if start := view.start_of(event):
            branches.append([Line([("turn", ""), (f" · began {clock(start.ts, self._zone)}", "dim")], link=start)])
        for parent in islice(delegators(view, event), _MOST_BRANCHES):
            branches.append([Line([("subagent of ", "dim"), (headline(view, parent, 60), "")], link=parent)])
        return branches

    def _rules(self, event: Event, cause: Cause) -> Iterator[Line]:
        started = self._view.start_of(event) is not None
        if "cyclic_retry_chain" in cause.markers or "malformed_timestamp" in cause.markers:
            timing = "could not be applied"
        else:
            timing = "no message was waiting" if started else "the turn's start is not in the log"
        turn_id, no_cascade = self._view.corrected(event).turn_id or "", "no failure directly before"
        if Rules.of(self._view).failure_before(event, turn_id):
            no_cascade = "the failed action has no cause"
        elif failure := Rules.of(self._view).failed_result_before(event, turn_id):
            no_cascade = (
                "a message came after the failure"
                if self._view.action_of(failure)
                else "the failed action is not in the log"
            )
        why_not = {
            methods.EXPLICIT: "caused_by names no message",
            methods.RECORDED_NO_CAUSE: "caused_by was not recorded",
            methods.TURN_CONTEXT: "the turn lists no context" if started else timing,
            methods.RECORDED_EMPTY_CONTEXT: "the turn's context was not recorded" if started else timing,
            methods.CASCADE: no_cascade,
            methods.TEMPORAL: "several messages in the window" if cause.messages else timing,
            methods.CONTESTED: timing,
        }
        for number, method in enumerate(methods.METHODS, 1):
            if method == cause.method:
                role = "recorded" if cause.recorded else "inferred"
                text = (
                    f"{method}: {METHOD_LABELS[method]} ({role if cause.recorded or cause.messages else 'no answer'})"
                )
                yield Line([(text, role)], [(f"{number} ✓ ", role)])
                return
            yield Line([(f"{method}: {why_not[method]}", "dim")], [(f"{number} · ", "dim")])

    def _effects(self, message: Event) -> list[Line]:
        view = self._view
        found = list(islice(effects(view, message), _MOST_EFFECTS + 1))
        text = preview(view.record(message).get("text"), 2 * _QUOTE_CHARS)
        lines = [Line([person_span(view.corrected(message).user_id), (f" “{text}”", "")])]
        for title, rules in _EFFECTS.items():
            lines += _section(title, self._outcomes(event for event, cause in found if cause.method in rules))
        if len(found) > _MOST_EFFECTS:
            lines.append(line(f"These are the first {_MOST_EFFECTS}; filter by person to see the rest.", "dim"))
        return lines if found else [*lines, line(), line("No action or output is credited to this message.", "dim")]

    def _outcomes(self, events: Iterable[Event]) -> Iterator[Line]:
        view, branches = self._view, []
        for event in islice(events, _MOST_EFFECTS):
            cause = cause_of(view, event)
            what = [(headline(view, event, 60), ""), *[self._status(result) for result in view.results(event)[-1:]]]
            how = [cause_glyph(cause), *who_spans(cause), (f" · {METHOD_LABELS[cause.method]}", "dim")]
            branches.append([Line(what, link=event), Line(how)])
        return _tree(branches)
