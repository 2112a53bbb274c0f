"""The transcript: the lines for one event, the same in the app, `replay` and reports."""

import re
from bisect import bisect_left
from collections.abc import Callable
from datetime import UTC, datetime, timedelta, tzinfo
from typing import ClassVar, cast

from hansard_tui.attribution.answers import UNCLEAR, answer_of
from hansard_tui.attribution.findings import Finding, own_findings
from hansard_tui.attribution.rules import Rules, verdict_of
from hansard_tui.log import events as types
from hansard_tui.log.events import DAWN, Call, Correction, Event, Record, placed_at
from hansard_tui.log.schema import ENVELOPE
from hansard_tui.present.answers import answer_spans, grade_glyph
from hansard_tui.present.flags import GLYPHS, KINDS, Flag, change_text, verdict_flags, warnings_of
from hansard_tui.present.format import clock, listed, preview, short, size, span
from hansard_tui.present.layout import cells
from hansard_tui.present.lines import Line, Span, dotted
from hansard_tui.present.safe import safe_line
from hansard_tui.present.words import arguments, cause_glyph, cause_spans, names, naming_of, person_span, unanswered
from hansard_tui.sessions.corrections import refusal
from hansard_tui.sessions.ordering import place_of
from hansard_tui.sessions.view import View

_NO_TIME = (" " * len(clock(None)) + " ", "")
_BAR = ("│ ", "dim")
_BROKEN_BAR = ("┆ ", "dim")
_IN_TURN = [_NO_TIME, _BAR]
_UNDER = [*_IN_TURN, ("  ", "")]
_SUCCEEDED, _FAILED, _UNCONFIRMED = ("✓ ", "ok"), ("✗ ", "error"), ("? ", "dim")
# Anywhere else a line break is shown, not obeyed. Later rows always hang deeper than a cause line, to be told apart.
_MULTILINE = (types.MESSAGE, types.OUTPUT, types.NOTE)
_DEEP = [_NO_TIME, ("    ", "")]
_NAME_COLUMN = 7
_PREVIEW_CHARS = 200
_COMPACT_RESULT_CHARS = 90
_WORTH_SIZING = 1000
_EXCERPT_CHARS = 24
_FOLD_CHARS, _FOLD_ROWS = 400, 5


class Transcript:
    """`compact` folds long text and shortens flags to their labels, for where other panes give the rest.

    With `rules`, each action has the verdict of the eight rules in place of its answer.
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
    ) -> None:
        self._rules = rules
        self._naming = str if rules else naming_of(view)
        self.view, self._zone, self._compact, self._pending = view, zone, compact, pending
        self._has_subagents = view.log.abilities.subagent_writers
        self._needs_no_record = (types.TURN_END,) if self._has_subagents else (types.TURN_END, types.TURN_START)
        self._day = DAWN, DAWN + timedelta(days=1)
        self._first_of_day: Event | None = None
        self._cause_lines: dict[tuple[object, ...], Line] = {}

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

    def lines(self, event: Event) -> list[Line]:
        time = clock(event.ts, self._zone) + " ", "dim"
        view = self.view
        record = {} if event.type in self._needs_no_record else view.record(event)
        lines = self._BY_TYPE.get(event.type, Transcript._other)(self, event, record, time)
        lines[0].flat = event.type not in _MULTILINE
        if (
            self._has_subagents
            and event.type in types.ATTRIBUTED
            and (start := view.turn_start(event.turn_id))
            and start.target
        ):
            lines[0].spans.append((f"  subagent {event.w[-4:]}", "accent"))
        if event.id in view.index.corrections and (fixes := view.corrections(event)):
            lines[0].spans.append((f"  ✎ {', '.join(dict.fromkeys(fix.field for fix in fixes))} corrected", "accent"))
        return lines

    def _text(self, value: object) -> list[Span]:
        text = value if isinstance(value, str) else preview(value, _FOLD_CHARS)
        if not self._compact:
            return [(text.replace("\r\n", "\n").rstrip("\n"), "")]
        shown = "\n".join(text[:_FOLD_CHARS].split("\n")[:_FOLD_ROWS])
        more = (
            [(f" … {len(text) - len(shown):,} more characters; o opens", "dim")] if len(text) > len(shown) + 1 else []
        )
        return [(shown.replace("\r\n", "\n").rstrip("\n"), ""), *more]

    def _message(self, event: Event, record: Record, time: Span) -> list[Line]:
        name, role = person_span(self.view.corrected(event).user_id, self._naming)
        spans = self._text(record.get("text"))
        who = f"{name if len(name) <= 24 else preview(name, 24):<{_NAME_COLUMN}} ", role
        if self._inside_turn(event) or record.get("mid_turn"):
            return [
                Line(
                    [*spans, ("  mid-turn", "dim")],
                    [time, _BROKEN_BAR, who],
                    [_NO_TIME, _BROKEN_BAR, (" " * cells(who[0]), "")],
                )
            ]
        return [Line(spans, [time, who])]

    def _inside_turn(self, message: Event) -> bool:
        starts = self.view.index.of_type(types.TURN_START)
        place = place_of(starts, message)
        if not place or starts[place - 1].at == message.at:
            return False
        end = self.view.first(self.view.index.ends, starts[place - 1].turn_id)
        return end is None or end.at > message.at

    def _turn_start(self, event: Event, record: Record, time: Span) -> list[Line]:
        text = f"subagent {event.w[-4:]}" if event.target else "turn continues" if record.get("continues") else "turn"
        relation = "started for" if event.target else "could see"
        if self.view.corrected(event).causes and not self._pending:
            people = Rules.of(self.view).context(event.turn_id or "")
            text += f" · {relation} {names(people.people, naming=self._naming)}" if people and people.messages else ""
        return [Line([(text, "dim")], [time, ("┌ ", "dim")], _UNDER)]

    def _turn_end(self, event: Event, record: Record, time: Span) -> list[Line]:
        fixed = self.view.corrected(event)
        return [
            Line([(f"✗ {fixed.status}", "error") if fixed.failed else ("end", "dim")], [time, ("└ ", "dim")], _DEEP)
        ]

    def _action(self, event: Event, record: Record, time: Span) -> list[Line]:
        call = [(str(record.get("name")), "tool"), (f"({arguments(record, _PREVIEW_CHARS)})", "")]
        if not self._pending and not self.view.is_answered(event):
            call.append((f"  {unanswered(self.view, event)}", "dim"))
        return [Line(call, [time, _BAR], _UNDER), *self._who_asked(event)]

    def _output(self, event: Event, record: Record, time: Span) -> list[Line]:
        return [Line(self._text(record.get("text")), [time, _BAR, ("» ", "tool")], _UNDER), *self._who_asked(event)]

    def _who_asked(self, event: Event) -> list[Line]:
        if self._pending:
            return [Line([("answer pending", "dim")], [*_IN_TURN, ("… ", "dim")])]
        if self._rules:
            return self._verdict(event)
        answer = answer_of(self.view, event)
        spans = answer_spans(answer, self._naming)
        if self.view.corrected_ids and "via_correction" in verdict_of(self.view, event).markers:
            spans.append((" · ✎ corrected", "accent"))
        warnings = [flag for flag in warnings_of(self.view, event) if flag.kind != UNCLEAR]  # the answer says so
        return [_under(grade_glyph(answer), spans), *self._flag_lines(warnings)]

    def _verdict(self, event: Event) -> list[Line]:
        verdict = verdict_of(self.view, event)
        cause = verdict.cause
        wording = cause.method, cause.confidence, cause.markers, *cause.people
        if wording not in self._cause_lines:
            self._cause_lines[wording] = _under(cause_glyph(cause), cause_spans(cause))
        return [self._cause_lines[wording], *self._flag_lines(verdict_flags(self.view, event, verdict))]

    def _flag_lines(self, found: list[Flag]) -> list[Line]:
        if found and self._compact:
            labels = dict.fromkeys((KINDS[flag.kind].label, flag.level) for flag in found)
            return [_under((f"{GLYPHS[found[0].level]} ", found[0].level), dotted(list(labels)))]
        return [_under((f"{GLYPHS[flag.level]} ", flag.level), [(flag.text, flag.level)]) for flag in found]

    def _result(self, event: Event, record: Record, time: Span) -> list[Line]:
        view = self.view
        fixed = view.corrected(event)
        failed, parts = fixed.failed, list[Span]()
        before = view.previous_in_turn(event, fixed.turn_id or "")
        if not (before and before.id == fixed.target) and (action := view.action_of(event)):
            parts.append((str(view.corrected(action).name), "tool"))  # tools ran in parallel: say whose result it is
        if failed:
            parts.append((str(fixed.status), "error"))
        if isinstance(duration := record.get("duration_ms"), int | float) and abs(duration) < 1e15:
            parts.append((span(duration / 1000), "dim"))
        if (error := record.get("error")) is not None:
            parts.append((preview(error, _PREVIEW_CHARS), "error"))
        if (output := record.get("output")) is not None:
            limit = _COMPACT_RESULT_CHARS if self._compact else _PREVIEW_CHARS
            cut = isinstance(output, str) and len(output) > _WORTH_SIZING and "output_ref" not in record
            parts.append((f"{preview(output, limit)} ({size(len(output))})" if cut else preview(output, limit), "dim"))
        mark = _FAILED if failed else _SUCCEEDED if fixed.succeeded else _UNCONFIRMED
        return [Line(dotted(parts) or [(fixed.status or "no status", "dim")], [time, _BAR, mark], _UNDER)]

    def _request(self, event: Event, record: Record, time: Span) -> list[Line]:
        call = cast(Call, event)
        revision = f"revision {record.get('rev_name') or short(call.rev)}" if call.rev else None
        silent = None if self._pending or self.view.response(call) else unanswered(self.view, call)
        text = " · ".join(filter(None, ["model call", call.model, revision, silent]))
        return [Line([(text, "dim")], [time, _BAR, ("◇ ", "dim")], _UNDER), *self._call_lines(call)]

    def _response(self, event: Event, record: Record, time: Span) -> list[Line]:
        if event.failed:
            reason = preview(record.get("error") or record.get("http_status") or "", _PREVIEW_CHARS)
            spans = [(f"✗ model call {event.status} {reason}", "error")]
        else:
            spans = [(f"answered by {record.get('model') or 'the model'}", "dim")]
        return [Line(spans, [time, _BAR], _UNDER), *self._call_lines(cast(Call, event))]

    def _call_findings(self, call: Event) -> list[Finding]:
        return [] if self._pending else own_findings(self.view, call)

    def _call_lines(self, call: Call) -> list[Line]:
        lines = []
        for finding in self._call_findings(call):
            level = KINDS[finding.kind].level
            if finding.earlier:
                lead = "handoff to" if finding.kind == "handoff" else "new"
                text = f"{lead} {change_text(finding.kind, finding.earlier, call)}"
            else:
                text = f"asked for {listed(finding.tools)}, which was not run or not recorded"
            lines.append(_under((f"{GLYPHS[level]} ", level), [(safe_line(text), level)]))
        return lines

    def _correction(self, event: Event, record: Record, time: Span) -> list[Line]:
        fix = cast(Correction, event)
        spans = [person_span(fix.user_id, self._naming), (f" set {fix.field} of {short(fix.target or '')} to ", "")]
        spans.append((preview(fix.value, _PREVIEW_CHARS), "strong"))
        if reason := record.get("reason"):
            spans.append((f": {preview(reason, _FOLD_CHARS)}", "dim"))
        if not self._pending and (refused := refusal(self.view.get(fix.target), fix.field, fix.value)):
            spans.append((f"  not applied: {refused}", "warning"))
        elif self.view.raw:
            spans.append(("  ignored in the raw view", "warning"))
        return [Line(spans, [time, ("✎ ", "accent")], _DEEP)]

    def _presence(self, event: Event, record: Record, time: Span) -> list[Line]:
        known_as = f" as {record['display_name']}" if record.get("display_name") else ""
        verb = f" joined{known_as}" if event.type == types.JOIN else " left"
        return [Line([person_span(self.view.corrected(event).user_id), (verb, "dim")], [time], _DEEP)]

    def _note(self, event: Event, record: Record, time: Span) -> list[Line]:
        role = "error" if record.get("lost") else "dim"  # the recorder's own report of events that it could not write
        return [Line([(text, role) for text, _ in self._text(record.get("text"))], [time, ("note    ", "strong")])]

    def _other(self, event: Event, record: Record, time: Span) -> list[Line]:
        payload = {name: value for name, value in record.items() if name not in (*ENVELOPE, "redacted")}
        return [
            Line([(f"{event.type} ", ""), (preview(payload, _PREVIEW_CHARS) if payload else "", "dim")], [time], _DEEP)
        ]

    _BY_TYPE: ClassVar[dict[str, Callable[["Transcript", Event, Record, Span], list[Line]]]] = {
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


def excerpt_line(match: re.Match[str]) -> Line:
    """For a search match in a part of an event that its rows do not show."""
    start, end = max(0, match.start() - _EXCERPT_CHARS), match.end() + _EXCERPT_CHARS
    around = " ".join(match.string[start:end].split())
    return _under(("… ", "dim"), [(around + "…" * (end < len(match.string)), "dim")])


def _under(glyph: Span, spans: list[Span]) -> Line:
    return Line(spans, [*_IN_TURN, glyph], _UNDER)
