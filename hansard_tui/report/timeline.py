"""A report's timeline: the events around its subject, and those that bear on it from further away."""

from collections.abc import Iterable
from itertools import islice, pairwise

from hansard_tui.attribution.chain import delegators, failed_attempts
from hansard_tui.attribution.influences import influences_on
from hansard_tui.log.events import ACTION, CORRECTION, MESSAGE, NOTE, OUTPUT, REQUEST, Event
from hansard_tui.present.actions import output_preview
from hansard_tui.present.flags import finding_flags
from hansard_tui.present.format import clock, preview
from hansard_tui.present.lines import Span, plain
from hansard_tui.present.markdown import markdown_spans
from hansard_tui.present.words import event_title, naming_of, person_span
from hansard_tui.report.case import Case
from hansard_tui.report.document import Spans, Table
from hansard_tui.sessions.view import View

_BEFORE, _AFTER, _RELATED = 14, 6, 10
_TEXT = 240
_TOLD = frozenset({MESSAGE, ACTION, OUTPUT, NOTE, CORRECTION})


def timeline(case: Case) -> Table:
    view, subject = case.view, case.event
    events, here = view.session.events, view.session.position(subject)

    def told(places: Iterable[int], most: int) -> list[int]:
        return list(islice((place for place in places if _is_told(view, events[place])), most))

    related = [
        *case.askers[:_RELATED],
        *[each.link for each in influences_on(view, subject) if each.link.type in _TOLD],
        *islice(failed_attempts(view, subject), _RELATED),
        *islice(delegators(view, subject), _RELATED),
        *[flag.link for flag in case.flags if flag.link and flag.link.type in _TOLD][:_RELATED],
        *view.corrections(subject)[:_RELATED],
    ]
    near = [*told(range(here - 1, -1, -1), _BEFORE), here, *told(range(here + 1, len(events)), _AFTER)]
    table = Table(["UTC", "Who", "What"], [])
    for previous, place in pairwise([-1, *sorted({*near, *map(view.session.position, related)})]):
        if told(range(previous + 1, place), 1):
            table.rows.append([[], [], [("… other events", "dim")]])
        event = events[place]
        if place == here:
            table.marked = len(table.rows)
        day = "" if event.at.date() == subject.at.date() else f"{event.at.date()} "
        table.rows.append([[(day + clock(event.ts)[:10], "")], [who(view, event)], what(view, event)])
    return table


def _is_told(view: View, event: Event) -> bool:
    return event.type in _TOLD or (event.type == REQUEST and bool(finding_flags(view, event)))


def who(view: View, event: Event) -> Span:
    user_id = view.corrected(event).user_id
    if user_id and event.type != REQUEST:
        return person_span(user_id, naming_of(view))
    return {ACTION: "agent", OUTPUT: "agent", NOTE: "note"}.get(event.type, "system"), "dim"


def what(view: View, event: Event) -> Spans:
    record = view.record(event)
    if event.type == OUTPUT:
        return [(preview(plain(markdown_spans(str(record.get("text")))), _TEXT), "")]
    if event.type in (MESSAGE, NOTE):
        return [(preview(record.get("text"), _TEXT), "")]
    if event.type == CORRECTION:
        target = view.get(event.target)
        about = f"“{event_title(view.session.view(raw=True), target, 40)}”" if target else "an event that is not here"
        reason = f" Reason: {preview(record['reason'], _TEXT)}" if record.get("reason") else ""
        return [(f"Correction: {record.get('field')} of {about} should be {preview(record.get('value'))}.{reason}", "")]
    if event.type == REQUEST and (changes := finding_flags(view, event)):
        return [(" ".join(flag.text for flag in changes), "accent")]
    spans = [(event_title(view, event), "tool" if event.type == ACTION else "")]
    for result in view.results(event)[-1:]:
        corrected = view.corrected(result)
        if corrected.failed:
            spans.append((f" ✗ {output_preview(view.record(result).get('error') or corrected.status, 80)}", "error"))
        elif corrected.succeeded:
            spans.append((" ✓", "ok"))
    return spans
