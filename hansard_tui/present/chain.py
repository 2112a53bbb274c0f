"""The cause chain: for an action, back to its people; for a message, on to all that it caused."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, tzinfo
from itertools import islice

from hansard_tui.attribution.answers import LIKELY, RECORDED, STRONG, UNCLEAR, Answer, answer_of
from hansard_tui.attribution.chain import asked_by, delegators, failed_attempts
from hansard_tui.attribution.influences import LOST_MESSAGE, influences_on
from hansard_tui.attribution.rules import cause_of, is_retry
from hansard_tui.evidence.requests import reasoning_of
from hansard_tui.log.base import Problem
from hansard_tui.log.events import (
    ACTION,
    ATTRIBUTED,
    CORRECTION,
    MESSAGE,
    OUTPUT,
    REQUEST,
    RESPONSE,
    RESULT,
    TURN_TYPES,
    Event,
)
from hansard_tui.present.actions import Room, action_parts
from hansard_tui.present.answers import (
    answer_spans,
    grade_glyph,
    grade_span,
    headline,
    influence_spans,
    reason_text,
)
from hansard_tui.present.experiments import experiment_lines
from hansard_tui.present.flags import GLYPHS, NOTE, Flag, flags, kind_of
from hansard_tui.present.folds import Later, fold, opening, text_lines, unfolded
from hansard_tui.present.format import clock, count, preview, short, span
from hansard_tui.present.lines import Line, Span, line, placed, plain
from hansard_tui.present.rules import rules_tried, verdict_spans
from hansard_tui.present.safe import safe_line
from hansard_tui.present.values import value_lines
from hansard_tui.present.words import (
    event_title,
    naming_of,
    person_span,
    unanswered,
)
from hansard_tui.sessions.view import View

OWN_ACCOUNT = "The model's own account"
_EFFECTS = {
    "Asked for, as the agent recorded": (RECORDED,),
    "Asked for, on strong evidence": (STRONG,),
    "May have asked for": (LIKELY, UNCLEAR),
}
_MOST_BRANCHES = 12
_MOST_EFFECTS = 50
_QUOTE_CHARS = 240
_TITLE_CHARS = 72
_ACCOUNT_ROWS = 6


def chain_lines(
    view: View, event: Event, problems: Sequence[Problem] = (), zone: tzinfo | None = UTC, *, in_full: bool = False
) -> list[Line]:
    """The rules' own verdict comes last, folded. `in_full` is for where no key can open the rest of a long text."""
    return _Chain(view, problems, zone, in_full).lines(event)


def _tree(branches: Sequence[Sequence[Line]]) -> Iterator[Line]:
    for number, (first, *others) in enumerate(branches, 1):
        fork, rest = ("└ ", "  ") if number == len(branches) else ("├ ", "│ ")
        stem: list[Span] = [(rest, "dim")]
        yield Line(first.spans, [(fork, "dim")], stem, link=first.link)
        yield from (Line(other.spans, stem, stem, link=other.link) for other in others)


def _section(title: str, lines: Iterable[Line]) -> list[Line]:
    body = list(lines)
    return [line(), line(title, "heading"), *body] if body else []


def _flag_lines(found: Iterable[Flag]) -> list[Line]:
    lines = []
    for flag in islice(found, 2 * _MOST_BRANCHES):
        spans = [(kind_of(flag.kind).label, flag.level), (f" · {flag.text}", "")]
        lines.append(Line(spans, [(f"{GLYPHS[flag.level]} ", flag.level)], link=flag.link))
    return lines


class _Chain:
    def __init__(self, view: View, problems: Sequence[Problem], zone: tzinfo | None, in_full: bool) -> None:
        self._view, self._problems, self._zone = view, problems, zone
        self._naming = naming_of(view)
        self._in_full = in_full

    def lines(self, event: Event) -> list[Line]:
        view = self._view
        if event.type in ATTRIBUTED:
            return self._causes(event)
        if event.type == MESSAGE:
            return self._effects(event)
        if event.type == RESULT and (action := view.action_of(event)):
            return self._causes(action)
        title = [line(event_title(view, event), "strong"), *_flag_lines(flags(view, event))]
        if event.type == CORRECTION:
            target = view.get(event.target)
            return title + _section("Corrects", [line(event_title(view, target), link=target)] if target else [])
        call = view.call_of(event) if event.type in (REQUEST, RESPONSE) else None
        if call:
            produced = _section("Produced", self._outcomes(view.produced(call)))
            silent = [] if view.response(call) else [line(f"{unanswered(view, call).capitalize()}.", "warning")]
            nothing = line("No action or reply is linked to this call.", "dim")
            return title + silent + (produced or [nothing]) + self._own_account(event)
        if event.type in TURN_TYPES:
            members = view.members(view.index.turns, view.corrected(event).turn_id)
            return title + _section("In this turn", self._outcomes(e for e in members if e.type in ATTRIBUTED))
        return [*title, line(), line("Select an action to see who caused it, or a message for its effects.", "dim")]

    def _causes(self, event: Event) -> list[Line]:
        view, answer = self._view, answer_of(self._view, event)
        found = flags(view, event, self._problems)
        values = value_lines(view, event)
        outcome = self._outcome(event)
        if event.type == ACTION and not outcome:
            outcome = [(f"  {unanswered(view, event)}", "warning")]
        lead = headline(view, event, self._zone)
        warnings = [flag for flag in found if flag.level != NOTE and flag.kind != UNCLEAR]  # the headline says so
        # One stays with the answer, so that a small pane shows both: if possible, one that the headline leaves out.
        untold = [flag for flag in warnings if flag.link is None or flag.link is not lead.link]
        gravest = (untold or warnings)[:1]
        others = [flag for flag in warnings if flag not in gravest]
        return [
            Line([(event_title(view, event, _TITLE_CHARS), "tool"), *outcome], hanging=[("    ", "")]),
            lead,
            Line([grade_span(answer)], [grade_glyph(answer)]),
            *self._reasons(event, answer),
            *_flag_lines(gravest),
            *_tree(self._people(event, answer)),
            *experiment_lines(view, event, self._zone),
            *self._own_account(event),
            *_section("The agent said, just before", self._said_before(event)),
            *_section("Worth knowing", [*_flag_lines(others), *self._shaping(event)]),
            *_section("The action", self._work(event)),
            *([line(), *values] if values else []),
            *_section("Came through", _tree(self._path(event))),
            line(),
            self._by_the_rules(event, [flag for flag in found if flag.level == NOTE]),
        ]

    def _outcome(self, action: Event) -> list[Span]:
        results = self._view.results(action)
        if not results:
            return []
        result = self._view.corrected(results[-1])
        if result.failed:
            return [(f"  ✗ {safe_line(str(result.status))}", "error")]
        if result.succeeded:
            return [("  ✓", "ok")]
        return [(f"  ← {safe_line(result.status or 'no status')}", "dim")]

    def _reasons(self, event: Event, answer: Answer) -> Iterator[Line]:
        for reason in answer.reasons:
            yield Line([(reason_text(reason, event.id, answer, self._naming), "")], [("  · ", "dim")], link=reason.link)

    def _people(self, event: Event, answer: Answer) -> list[list[Line]]:
        start = self._view.start_of(event)
        parts = dict.fromkeys(answer.messages[-_MOST_BRANCHES:], "")
        parts |= dict.fromkeys(answer.rivals, " · cannot be ruled out")
        parts |= dict.fromkeys(answer.interrupted, " · asked for something else")
        branches = []
        for message, part in parts.items():
            record = self._view.record(message)
            named_by = " · named in the text" if record.get("user_id_from") == "text" else ""
            details = f"{named_by} · {self._when(message, start)}{part}"
            quote = line(f"“{preview(record.get('text'), _QUOTE_CHARS)}”")
            branches.append([Line([person_span(message.user_id, self._naming), (details, "dim")], link=message), quote])
        unlisted = len(answer.messages) - _MOST_BRANCHES
        if unlisted > 0:
            branches.insert(0, [line(count(unlisted, "earlier message"), "dim", link=answer.messages[0])])
        return branches

    def _when(self, message: Event, start: Event | None) -> str:
        if not (start and start.ts and message.ts):
            return clock(message.ts, self._zone)
        lead = (start.ts - message.ts).total_seconds()
        if abs(lead) < 0.001:
            return "as the turn began"
        return f"{span(lead)} before the turn" if lead > 0 else f"{span(-lead)} after the turn began"

    def _shaping(self, event: Event) -> Iterator[Line]:
        """The influences that no warning tells of."""
        planted = answer_of(self._view, event).planted
        for influence in influences_on(self._view, event):
            if influence.kind != LOST_MESSAGE and not (planted and influence.link is planted.link):
                yield Line(influence_spans(influence, event, self._naming), [("↳ ", "accent")], link=influence.link)

    def _own_account(self, event: Event) -> list[Line]:
        reasoning = reasoning_of(self._view, event)
        if not reasoning:
            return []
        head, rest = (reasoning, "") if self._in_full else opening(reasoning, 2 * _QUOTE_CHARS, _ACCOUNT_ROWS)
        title = Line([(OWN_ACCOUNT, "heading"), (" · its reasoning, not proof", "dim")])
        bar = [("┃ ", "dim")]  # so that no line of it can pass for one of ours
        said = [placed(each, bar) for each in text_lines(head, "emphasis")]
        more = Later(lambda: [placed(each, bar) for each in unfolded(text_lines(rest, "emphasis"))])
        return [line(), title, *said, *([fold(f"… {count(len(rest), 'more character')}", more, 2)] if rest else [])]

    def _said_before(self, event: Event) -> Iterator[Line]:
        """A coding agent often announces what it is about to do, and why."""
        view = self._view
        earlier = event
        for _ in range(_MOST_BRANCHES if event.type == ACTION else 0):
            previous = view.previous_in_turn(earlier, view.corrected(event).turn_id or "")
            if previous and previous.type == OUTPUT:
                yield line(f"“{preview(view.record(previous).get('text'), _QUOTE_CHARS)}”", link=previous)
            if previous is None or previous.type != ACTION:
                return
            earlier = previous

    def _work(self, event: Event) -> list[Line]:
        """The lines of a script or an edit, which its title cannot hold."""
        if event.type != ACTION:
            return []
        room = Room(200, 2000) if self._in_full else Room(12, 200, "; o opens")
        args = self._view.record(event).get("args")
        heading, body = action_parts(self._view.corrected(event).name or "", args, room)
        if not body and plain(heading) == event_title(self._view, event, _TITLE_CHARS):
            return []
        return [Line(heading, hanging=[("    ", "")], flat=True), *(placed(each, [("  ", "")]) for each in body)]

    def _path(self, event: Event) -> list[list[Line]]:
        view = self._view
        attempts = list(failed_attempts(view, event))
        branches = []
        for later, failed in islice(zip([event, *attempts], attempts, strict=False), _MOST_BRANCHES):
            lead = "retry of " if is_retry(view, later, failed) else "follows "
            spans = [(lead, "dim"), (event_title(view, failed, 60), ""), *self._outcome(failed)]
            branches.append([Line(spans, link=failed)])
        if len(attempts) > len(branches):
            more = count(len(attempts) - len(branches), "earlier failure")
            branches.append([line(f"{more}, back to the first", "dim", link=attempts[-1])])
        branches.append([self._call_line(event)])
        start = view.start_of(event)
        if start:
            branches.append([Line([("turn", ""), (f" · began {clock(start.ts, self._zone)}", "dim")], link=start)])
        for parent in islice(delegators(view, event), _MOST_BRANCHES):
            branches.append([Line([("subagent of ", "dim"), (event_title(view, parent, 60), "")], link=parent)])
        return branches

    def _call_line(self, event: Event) -> Line:
        view, call = self._view, self._view.call_of(event)
        if call is None:
            return line("model call not recorded", "dim")
        details = [call.model]
        if call.rev:
            name = view.record(call).get("rev_name")
            details.append(f"revision {short(call.rev)}" + (f" ({preview(name, 30)})" if name else ""))
        if view.call_is_inferred(event):
            details.append("linked by order alone")
        text = "".join(f" · {detail}" for detail in details if detail)
        return Line([("model call", ""), (safe_line(text), "dim")], link=call)

    def _by_the_rules(self, event: Event, notes: list[Flag]) -> Line:
        cause = cause_of(self._view, event)
        title = [("By ids and clocks alone it would be: ", "dim"), *verdict_spans(cause, self._naming)]
        caveat = line(
            "Eight fixed rules, tried in order. They read no message, so the answer above comes first.", "dim"
        )
        opened = [Line(title), caveat, *rules_tried(self._view, event, cause), *_flag_lines(notes)]
        return Line(title, folded=opened)

    def _effects(self, message: Event) -> list[Line]:
        view = self._view
        found = list(islice(asked_by(view, message, as_rival_too=True), _MOST_EFFECTS + 1))
        text = preview(view.record(message).get("text"), 2 * _QUOTE_CHARS)
        lines = [Line([person_span(view.corrected(message).user_id, self._naming), (f" “{text}”", "")])]
        if not found:
            return [*lines, line(), line("No action or reply is traced to this message.", "dim")]
        for title, grades in _EFFECTS.items():
            lines += _section(title, self._outcomes(event for event, answer in found if answer.grade in grades))
        if len(found) > _MOST_EFFECTS:
            lines.append(line(f"These are the first {_MOST_EFFECTS}; filter by person to see the rest.", "dim"))
        return lines

    def _outcomes(self, events: Iterable[Event]) -> Iterator[Line]:
        branches = []
        for event in islice(events, _MOST_EFFECTS):
            answer = answer_of(self._view, event)
            what = Line([(event_title(self._view, event, 60), ""), *self._outcome(event)], link=event)
            branches.append([what, Line([grade_glyph(answer), *answer_spans(answer, self._naming)])])
        return _tree(branches)
