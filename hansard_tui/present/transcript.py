"""The transcript: the lines for one event, the same in the app, `replay` and reports."""

import re
from bisect import bisect_left
from collections.abc import Callable
from datetime import UTC, datetime, timedelta, tzinfo
from itertools import islice
from typing import ClassVar, cast

from msgspec import Struct

from hansard_tui.attribution.answers import Answer, answer_of
from hansard_tui.attribution.findings import Finding, own_findings
from hansard_tui.attribution.rules import Rules, verdict_of
from hansard_tui.log import events as types
from hansard_tui.log.events import DAWN, Call, Correction, Event, Record, placed_at
from hansard_tui.log.schema import ENVELOPE
from hansard_tui.present.actions import Room, action_parts, output_lines
from hansard_tui.present.answers import answer_spans, grade_glyph
from hansard_tui.present.flags import GLYPHS, KINDS, Flag, change_text, verdict_flags, warnings_of
from hansard_tui.present.folds import opening
from hansard_tui.present.format import clock, count, listed, preview, short, size, span
from hansard_tui.present.lanes import Lanes, gutter
from hansard_tui.present.layout import cells
from hansard_tui.present.lines import Line, Span, dotted, placed
from hansard_tui.present.markdown import markdown_lines
from hansard_tui.present.safe import safe_line
from hansard_tui.present.words import (
    cause_glyph,
    cause_spans,
    event_title,
    field_word,
    names,
    naming_of,
    person_span,
    unanswered,
)
from hansard_tui.sessions.corrections import refusal
from hansard_tui.sessions.ordering import before, place_of
from hansard_tui.sessions.view import View

_SUCCEEDED, _FAILED, _UNCONFIRMED = ("✓ ", "ok"), ("✗ ", "error"), ("← ", "dim")
# Anywhere else a line break is shown, not obeyed. Later rows always hang deeper than a cause line, to be told apart.
_MULTILINE = (types.MESSAGE, types.OUTPUT, types.NOTE)
_IN_A_TURN = types.TURN_TYPES | {types.REQUEST, types.RESPONSE}
_BRACKETS = {types.TURN_START: ("┌", "│"), types.TURN_END: ("└", " ")}
_NAME_COLUMN = 7
_PREVIEW_CHARS = 200
_WORTH_SIZING = 1000
_TITLE_CHARS = 40
_EXCERPT_CHARS = 24
_FOLD_CHARS, _FOLD_ROWS = 400, 5
_LOOKBACK = 50  # events of a turn, for the answer that was last given in it
_HOW_TO_OPEN = "; o opens"

IsShown = Callable[[Event], bool]


class _Margin(Struct, gc=False):
    """What stands left of an event's text: its time, and the lanes of the turns."""

    time: Span
    lanes: Span
    later: list[Span]
    deeper: list[Span]

    def line(self, spans: list[Span], *lead: Span) -> Line:
        return Line(spans, [self.time, self.lanes, *lead], self.deeper)

    def under(self, glyph: Span, spans: list[Span]) -> Line:
        return Line(spans, [*self.later, glyph], self.deeper)

    def spoken(self, label: Span, spans: list[Span]) -> Line:
        return Line(spans, [self.time, self.lanes, label], [*self.later, (" " * cells(label[0]), "")])


class Transcript:
    """`compact` folds long text and shortens flags to their labels, for where other panes give the rest.

    With `rules`, each action has the verdict of the eight rules in place of its answer.
    Without `coloured`, code is not highlighted, and a reply keeps its Markdown as it was written.
    With `pending`, the view holds only the end of the log, so nothing that rests on the history is shown.
    """

    def __init__(
        self,
        view: View,
        *,
        zone: tzinfo | None = UTC,
        compact: bool = False,
        pending: bool = False,
        rules: bool = False,
        coloured: bool = True,
    ) -> None:
        self._rules = rules
        self._naming = str if rules else naming_of(view)
        self.view, self._zone, self._compact, self._pending = view, zone, compact, pending
        self._has_subagents = view.log.abilities.subagent_writers
        self._needs_no_record = (types.TURN_END,) if self._has_subagents else (types.TURN_END, types.TURN_START)
        self._day = DAWN, DAWN + timedelta(days=1)
        self._first_of_day: Event | None = None
        self._lanes = Lanes(view)
        self._coloured = coloured
        self._time_cells = len("14:23:05" if compact else clock(None))
        self._action_room = Room(12, _PREVIEW_CHARS, coloured=coloured)
        self._error_room = self._output_room = Room(4, _PREVIEW_CHARS)
        if compact:
            self._action_room = Room(_FOLD_ROWS, _PREVIEW_CHARS, _HOW_TO_OPEN)
            self._error_room = Room(3, _PREVIEW_CHARS, _HOW_TO_OPEN)
            self._output_room = Room(2, 90, _HOW_TO_OPEN)
        self._cause_spans: dict[tuple[object, ...], list[Span]] = {}
        self._margins: dict[tuple[object, ...], _Margin] = {}

    def is_quiet(self, event: Event) -> bool:
        """Bookkeeping, which gets a row only when someone asks for that very event."""
        if event.type == types.RESPONSE:
            return not event.failed and not self._call_findings(event)
        if event.type == types.WRITER_END:
            return event.record().get("reason") in (None, "complete")
        return event.type == types.WRITER_START

    def day_lines(self, event: Event) -> list[Line]:
        """A rule above the first row of each day after the first."""
        if not self._day[0] <= event.at < self._day[1]:
            self._day, self._first_of_day = self._day_of(event.at)
        if event is not self._first_of_day:
            return []
        return [Line([(f"── {event.at.astimezone(self._zone):%A %Y-%m-%d} ──", "heading")])]

    def _day_of(self, moment: datetime) -> tuple[tuple[datetime, datetime], Event | None]:
        events, day = self.view.index.events, moment.astimezone(self._zone).date()
        start, end = (
            datetime.combine(day + timedelta(n), datetime.min.time(), self._zone).astimezone(UTC) for n in (0, 1)
        )
        place = bisect_left(events, start, key=placed_at)
        shown = (events[n] for n in range(place, len(events)) if not self.is_quiet(events[n]))
        return (start, end), next(shown, None) if place and events[place - 1].at != DAWN else None

    def lines(self, event: Event, is_shown: IsShown | None = None) -> list[Line]:
        """Among other rows, which pass `is_shown`, an answer that its turn has just given is not given again."""
        view, margin = self.view, self._margin(event)
        record = {} if event.type in self._needs_no_record else view.record(event)
        lines = self._BY_TYPE.get(event.type, Transcript._other)(self, event, record, margin)
        lines[0].flat = event.type not in _MULTILINE
        if event.type in types.ATTRIBUTED:
            lines += self._who_asked(event, margin, is_shown)
            start = self._has_subagents and view.turn_start(event.turn_id)
            if start and start.target:
                lines[0].spans.append((f"  subagent {event.w[-4:]}", "accent"))
        if event.id in view.index.corrections and (fixes := view.corrections(event)):
            fields = dict.fromkeys(map(field_word, fixes))
            lines[0].spans.append((f"  ✎ {', '.join(fields)} corrected", "accent"))
        return lines

    def overlaps(self, event: Event) -> bool:
        """Whether several turns are open at it."""
        return len(self._lanes.open_at(event)) > 1

    def excerpt_line(self, event: Event, match: re.Match[str]) -> Line:
        """For a search match in a part of an event that its rows do not show."""
        start, end = max(0, match.start() - _EXCERPT_CHARS), match.end() + _EXCERPT_CHARS
        around = safe_line(match.string[start:end].strip()) + "…" * (end < len(match.string))
        return self._margin(event).under(("… ", "dim"), [(around, "dim")])

    def _margin(self, event: Event) -> _Margin:
        """Good until the next call."""
        open_turns = self._lanes.open_at(event)
        own = None
        if event.type in _IN_A_TURN:
            is_plain = event.turn_id and not self.view.corrected_ids
            own = open_turns.get(event.turn_id if is_plain else self._turn_of(event))
        key = event.type, own, *open_turns.values()
        margin = self._margins.get(key)
        if margin is None:
            margin = self._margins[key] = self._untimed_margin(event.type, own, set(open_turns.values()))
        margin.time = clock(event.ts, self._zone)[: self._time_cells] + " ", "dim"
        return margin

    def _turn_of(self, event: Event) -> str | None:
        """A result or response need not name its turn."""
        corrected = self.view.corrected(event)
        if corrected.turn_id:
            return corrected.turn_id
        answered = self.view.get(corrected.target)
        return self.view.corrected(answered).turn_id if answered else None

    def _untimed_margin(self, kind: str, own: int | None, lanes: set[int]) -> _Margin:
        if own is None and kind in _IN_A_TURN:  # its turn's start is not in the log, or lies far back
            own = max(lanes, default=-1) + 1
        sign, below = _BRACKETS.get(kind, ("├" if lanes - {own} else "│", "│"))
        no_time = " " * (self._time_cells + 1), ""
        later = [no_time, gutter(lanes, own, below)]
        indent = "    " if own is None else "  "
        return _Margin(no_time, gutter(lanes, own, sign), later, [*later, (indent, "")])

    def _folded(self, value: object) -> tuple[str, list[Span]]:
        """The text to show, and a word on the rest."""
        text = value if isinstance(value, str) else preview(value, _FOLD_CHARS)
        text = text.replace("\r\n", "\n").rstrip("\n")
        if not self._compact:
            return text, []
        shown, rest = opening(text, _FOLD_CHARS, _FOLD_ROWS)
        if not rest:
            return shown, []
        amount = count(rest.count("\n") + 1, "more line") if "\n" in rest else count(len(rest), "more character")
        return shown.rstrip("\n"), [(f" … {amount}{_HOW_TO_OPEN}", "dim")]

    def _message(self, event: Event, record: Record, margin: _Margin) -> list[Line]:
        name, role = person_span(self.view.corrected(event).user_id, self._naming)
        who = f"{name if len(name) <= 24 else preview(name, 24):<{_NAME_COLUMN}} ", role
        text, more = self._folded(record.get("text"))
        if record.get("mid_turn") or margin.lanes[0]:
            more.append(("  mid-turn", "dim"))
        return [margin.spoken(who, [(text, ""), *more])]

    def _turn_start(self, event: Event, record: Record, margin: _Margin) -> list[Line]:
        text = f"subagent {event.w[-4:]}" if event.target else "turn continues" if record.get("continues") else "turn"
        relation = "started for" if event.target else "could see"
        if self.view.corrected(event).causes and not self._pending:
            people = Rules.of(self.view).context(event.turn_id or "")
            text += f" · {relation} {names(people.people, naming=self._naming)}" if people and people.messages else ""
        return [margin.line([(text, "dim")])]

    def _turn_end(self, event: Event, record: Record, margin: _Margin) -> list[Line]:
        corrected = self.view.corrected(event)
        return [margin.line([(f"✗ {corrected.status}", "error") if corrected.failed else ("end", "dim")])]

    def _action(self, event: Event, record: Record, margin: _Margin) -> list[Line]:
        heading, body = action_parts(str(record.get("name")), record.get("args"), self._action_room)
        if not self._pending and not self.view.is_answered(event):
            heading.append((f"  {unanswered(self.view, event)}", "dim"))
        lines = [margin.line(heading)]
        for each in body:
            lines.append(placed(each, margin.deeper))
        return lines

    def _output(self, event: Event, record: Record, margin: _Margin) -> list[Line]:
        text, more = self._folded(record.get("text"))
        if not self._coloured:
            return [margin.line([(text, ""), *more], ("» ", "tool"))]
        first, *others = markdown_lines(text)
        lines = [placed(first, [margin.time, margin.lanes, ("» ", "tool")], margin.deeper)]
        lines += [placed(each, margin.deeper) for each in others]
        lines[-1].spans += more
        return lines

    def _who_asked(self, event: Event, margin: _Margin, is_shown: IsShown | None) -> list[Line]:
        if self._pending:
            return [margin.under(("… ", "dim"), [("answer pending", "dim")])]
        if self._rules:
            return self._verdict(event, margin)
        flag_lines = self._flag_lines(warnings_of(self.view, event), margin)
        answer = answer_of(self.view, event)
        if is_shown and self._was_just_said(event, answer, is_shown):
            return flag_lines
        spans = answer_spans(answer, self._naming)
        if self._is_corrected(event):
            spans.append((" · ✎ corrected", "accent"))
        return [margin.under(grade_glyph(answer), spans), *flag_lines]

    def _is_corrected(self, event: Event) -> bool:
        return bool(self.view.corrected_ids) and "via_correction" in verdict_of(self.view, event).markers

    def _was_just_said(self, event: Event, answer: Answer, is_shown: IsShown) -> bool:
        view = self.view
        turn_id = view.corrected(event).turn_id
        for earlier in islice(before(view.index.turns.get(turn_id or "", []), event), _LOOKBACK):
            if earlier.type in types.ATTRIBUTED and view.belongs(earlier, "turn_id", turn_id) and is_shown(earlier):
                said = answer_of(view, earlier)
                is_same = (said.grade, said.messages, said.rivals) == (answer.grade, answer.messages, answer.rivals)
                return is_same and self._is_corrected(earlier) == self._is_corrected(event)
        return False

    def _verdict(self, event: Event, margin: _Margin) -> list[Line]:
        verdict = verdict_of(self.view, event)
        cause = verdict.cause
        wording = cause.method, cause.confidence, cause.markers, *cause.people
        if wording not in self._cause_spans:
            self._cause_spans[wording] = cause_spans(cause)
        cause_line = margin.under(cause_glyph(cause), self._cause_spans[wording])
        return [cause_line, *self._flag_lines(verdict_flags(self.view, event, verdict), margin)]

    def _flag_lines(self, found: list[Flag], margin: _Margin) -> list[Line]:
        if not found:
            return []
        if self._compact:
            labels = dict.fromkeys((KINDS[flag.kind].label, flag.level) for flag in found)
            return [margin.under((f"{GLYPHS[found[0].level]} ", found[0].level), dotted(list(labels)))]
        return [margin.under((f"{GLYPHS[flag.level]} ", flag.level), [(flag.text, flag.level)]) for flag in found]

    def _result(self, event: Event, record: Record, margin: _Margin) -> list[Line]:
        view = self.view
        corrected = view.corrected(event)
        failed, parts = corrected.failed, list[Span]()
        if self._ran_beside_others(event, corrected) and (action := view.action_of(event)):
            parts.append((event_title(view, action, _TITLE_CHARS), "primary"))
        if failed:
            parts.append((str(corrected.status), "error"))
        if isinstance(duration := record.get("duration_ms"), int | float) and abs(duration) < 1e15:
            parts.append((span(duration / 1000), "dim"))
        spans, body = dotted(parts), self._returned(record)
        if len(body) == 1 and spans:
            spans += [(" · ", "dim"), *body.pop().spans]
        elif body and not spans:
            spans = body.pop(0).spans
        mark = _FAILED if failed else _SUCCEEDED if corrected.succeeded else _UNCONFIRMED
        lines = [margin.line(spans or [(corrected.status or "no status", "dim")], mark)]
        for each in body:
            lines.append(placed(each, margin.deeper))
        return lines

    def _ran_beside_others(self, result: Event, corrected: Event) -> bool:
        """Its action is not the row above it, or that action followed straight on another."""
        turn = self.view.index.turns.get(corrected.turn_id or "", [])
        place = place_of(turn, result)
        if place == 0 or turn[place - 1].id != corrected.target:
            return True
        return place > 1 and turn[place - 2].type == types.ACTION

    def _returned(self, record: Record) -> list[Line]:
        error, output = record.get("error"), record.get("output")
        lines = [] if error is None else output_lines(error, self._error_room, "error")
        if output is None:
            return lines
        shown = output_lines(output, self._output_room, "dim")
        if len(shown) == 1 and isinstance(output, str) and len(output) > _WORTH_SIZING and "output_ref" not in record:
            shown[0].spans.append((f" ({size(len(output))})", "dim"))
        return lines + shown

    def _request(self, event: Event, record: Record, margin: _Margin) -> list[Line]:
        call = cast(Call, event)
        revision = f"revision {record.get('rev_name') or short(call.rev)}" if call.rev else None
        silent = None if self._pending or self.view.response(call) else unanswered(self.view, call)
        text = " · ".join(filter(None, ["model call", call.model, revision, silent]))
        return [margin.line([(text, "dim")], ("◇ ", "dim")), *self._call_lines(call, margin)]

    def _response(self, event: Event, record: Record, margin: _Margin) -> list[Line]:
        if event.failed:
            reason = preview(record.get("error") or record.get("http_status") or "", _PREVIEW_CHARS)
            spans = [(f"✗ model call {event.status} {reason}", "error")]
        else:
            spans = [(f"answered by {record.get('model') or 'the model'}", "dim")]
        return [margin.line(spans), *self._call_lines(cast(Call, event), margin)]

    def _call_findings(self, call: Event) -> list[Finding]:
        return [] if self._pending else own_findings(self.view, call)

    def _call_lines(self, call: Call, margin: _Margin) -> list[Line]:
        lines = []
        for finding in self._call_findings(call):
            level = KINDS[finding.kind].level
            if finding.earlier:
                lead = "handoff to" if finding.kind == "handoff" else "new"
                text = f"{lead} {change_text(finding.kind, finding.earlier, call)}"
            else:
                text = f"asked for {listed(finding.tools)}, which was not run or not recorded"
            lines.append(margin.under((f"{GLYPHS[level]} ", level), [(safe_line(text), level)]))
        return lines

    def _correction(self, event: Event, record: Record, margin: _Margin) -> list[Line]:
        fix = cast(Correction, event)
        target = self.view.get(fix.target) if self._compact else None  # in the app, Enter leads to its id
        what = f"“{event_title(self.view.uncorrected, target, _TITLE_CHARS)}”" if target else short(fix.target or "")
        spans = [person_span(fix.user_id, self._naming), (f" set the {field_word(fix)} of {what} to ", "")]
        spans.append((preview(fix.value, _PREVIEW_CHARS), "strong"))
        if reason := record.get("reason"):
            spans.append((f": {preview(reason, _FOLD_CHARS)}", "dim"))
        if not self._pending and (refused := refusal(self.view.get(fix.target), fix.field, fix.value)):
            spans.append((f"  not applied: {refused}", "warning"))
        elif self.view.raw:
            spans.append(("  ignored in the raw view", "warning"))
        return [margin.line(spans, ("✎ ", "accent"))]

    def _presence(self, event: Event, record: Record, margin: _Margin) -> list[Line]:
        known_as = f" as {record['display_name']}" if record.get("display_name") else ""
        verb = f" joined{known_as}" if event.type == types.JOIN else " left"
        return [margin.line([person_span(self.view.corrected(event).user_id), (verb, "dim")])]

    def _note(self, event: Event, record: Record, margin: _Margin) -> list[Line]:
        role = "error" if record.get("lost") else "dim"  # the recorder's own report of events that it could not write
        text, more = self._folded(record.get("text"))
        return [margin.spoken(("note    ", "strong"), [(text, role), *more])]

    def _other(self, event: Event, record: Record, margin: _Margin) -> list[Line]:
        payload = {name: value for name, value in record.items() if name not in (*ENVELOPE, "redacted")}
        return [margin.line([(f"{event.type} ", ""), (preview(payload, _PREVIEW_CHARS) if payload else "", "dim")])]

    _BY_TYPE: ClassVar[dict[str, Callable[["Transcript", Event, Record, _Margin], list[Line]]]] = {
        types.MESSAGE: _message,
        types.TURN_START: _turn_start,
        types.TURN_END: _turn_end,
        types.ACTION: _action,
        types.OUTPUT: _output,
        types.RESULT: _result,
        types.REQUEST: _request,
        types.RESPONSE: _response,
        types.CORRECTION: _correction,
        types.JOIN: _presence,
        types.LEAVE: _presence,
        types.NOTE: _note,
    }
