"""The sections of a report, after its opening answer."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from itertools import groupby

from hansard_tui.attribution.answers import LIKELY, STRONG, UNCLEAR
from hansard_tui.attribution.chain import delegators
from hansard_tui.evidence.requests import sent
from hansard_tui.evidence.work import work_of
from hansard_tui.integrity.checks import BROKEN
from hansard_tui.log.base import how_many
from hansard_tui.log.events import ACTION, MESSAGE, OUTPUT, Event, order_key
from hansard_tui.present.actions import Room, action_parts, output_lines
from hansard_tui.present.answers import GRADE_MEANINGS, answer_spans, reason_text
from hansard_tui.present.chain import OWN_ACCOUNT
from hansard_tui.present.diff import revision_diff_lines
from hansard_tui.present.evidence import evidence_lines
from hansard_tui.present.experiments import finding_lines
from hansard_tui.present.flags import NOTE, WARNING
from hansard_tui.present.folds import opening, unfolded
from hansard_tui.present.format import count, preview, stamp
from hansard_tui.present.integrity import problem_lines, verification_facts
from hansard_tui.present.lines import Line, plain
from hansard_tui.present.markdown import markdown_spans
from hansard_tui.present.rules import verdict_spans
from hansard_tui.present.safe import safe_line
from hansard_tui.present.values import value_lines
from hansard_tui.present.words import event_title
from hansard_tui.report.answer import answer_blocks
from hansard_tui.report.case import Case
from hansard_tui.report.document import (
    Block,
    LabelledRows,
    Listing,
    Paragraph,
    Points,
    Quote,
    Report,
    Section,
    Spans,
    Table,
    paragraph,
)
from hansard_tui.report.timeline import timeline, what, who
from hansard_tui.rerun.bisect.findings import findings_on
from hansard_tui.secrets.redaction import scrub
from hansard_tui.sessions.view import View
from hansard_tui.version import __version__

_LONGEST_TEXT = 2000
_LISTING_CHARACTERS = 40_000
_MOST_LISTED = 20
_ROOM = Room(60, _LONGEST_TEXT)
_NO_CALL = "No model call is recorded for this event"
_EXPERIMENTS_METHOD = (
    "After the event, the recorded request was sent to a model again, with parts taken out or put back, and the "
    "replies that did the same were counted. No tool was run. These results are kept apart from the log, so its "
    "integrity check does not cover them."
)


def build_report(case: Case) -> Report:
    view, event = case.view, case.event
    sections = {
        "In short": answer_blocks(case),
        "What happened": _what_happened(case),
        "Who caused it, and how sure that is": _who_caused_it(case),
        "Experiments": _experiments(case),
        OWN_ACCOUNT: _own_account(case),
        "Timeline": [timeline(case)],
        "What the model saw": _what_the_model_saw(case),
        "What changed": _what_changed(case),
        "Bookmarks": _bookmarks(case),
        "Integrity": _integrity(case),
        "What cannot be known": [Points([(NOTE, [(text, "")]) for text in _unknowns(case)])],
    }
    subject = {ACTION: view.corrected(event).name, OUTPUT: "a reply"}.get(event.type, event.type)
    scope = [f"Session {view.session.sid}", stamp(event.ts)]
    if view.raw:
        scope.append("as logged, without corrections")
    if case.as_of:
        scope.append(f"only what was known at {stamp(case.as_of)}")
    footer = (
        f"Made by hansard-tui {__version__} at {stamp(datetime.now(UTC))}. Secrets of known kinds, such as passwords "
        "and keys, were removed. Names and other personal data were not."
    )
    filled = [Section(title, list(blocks)) for title, blocks in sections.items()]
    title = f"Incident report: {preview(subject, 60)}"
    return Report(title, " · ".join(scope), [section for section in filled if section.blocks], footer)


def _excerpt(value: object) -> str:
    text = value if isinstance(value, str) else preview(value, _LONGEST_TEXT)
    head, rest = opening(text, _LONGEST_TEXT, rows=30)
    return f"{head} … ({count(len(rest), 'more character')})" if rest else head


def _quote(view: View, event: Event) -> Quote:
    text = _excerpt(view.record(event).get("text"))
    source = [who(view, event), (f", {stamp(event.ts)}", "dim")]
    return Quote(source, markdown_spans(text) if event.type == OUTPUT else [(text, "")])


def _what_happened(case: Case) -> Iterator[Block]:
    view, event = case.view, case.event
    record = view.record(event)
    if event.type in (MESSAGE, OUTPUT):
        yield _quote(view, event)
    elif event.type == ACTION:
        yield from _action(view.corrected(event).name or "", record.get("args"), event)
    else:
        yield LabelledRows([("What", what(view, event))])
    for result in case.results[-_MOST_LISTED:]:
        yield from _result(view, result)
    rows = _named("Concerns", record.get("entities"))
    rows += [("Corrected", [who(view, fix), (": ", ""), *what(view, fix)]) for fix in view.corrections(event)[-5:]]
    yield LabelledRows([*rows, ("Event id", [(scrub(event.id), "dim")])])


def _action(tool: str, args: object, event: Event) -> Iterator[Block]:
    rows: list[tuple[str, Spans]] = [("Tool", [(tool, "tool")]), ("When", [(stamp(event.ts), "")])]
    if work_of(tool, args) is None:
        yield LabelledRows(rows + _named("Given", args))
        return
    heading, body = action_parts(tool, args, _ROOM)
    yield LabelledRows(rows)
    yield Listing([Line([(safe_line(text), role) for text, role in heading]), *body])


def _result(view: View, result: Event) -> Iterator[Block]:
    outcome, corrected = view.record(result), view.corrected(result)
    role = "ok" if corrected.succeeded else ""
    if corrected.failed:
        role = "error"
    rows: list[tuple[str, Spans]] = [("Result", [(preview(outcome.get("status")), role)])]
    listing: list[Line] = []
    for label, value in (("Error", outcome.get("error")), ("Returned", outcome.get("output"))):
        if not isinstance(value, str):
            rows += _named(label, value)
            continue
        lines = output_lines(value, _ROOM, "")
        if len(lines) == 1:
            rows.append((label, lines[0].spans))
        else:
            listing += lines
    yield LabelledRows(rows)
    if listing:
        yield Listing(listing)


def _named(label: str, value: object) -> list[tuple[str, Spans]]:
    """A mapping with a row for each name, and anything else as it is."""
    if not isinstance(value, dict):
        return [] if value is None else [(label, [(_excerpt(value), "")])]
    rows = [f"{preview(name)}: {_excerpt(item)}" for name, item in list(value.items())[:_MOST_LISTED]]
    if len(value) > len(rows):
        rows.append(f"… and {len(value) - len(rows):,} more")
    return [(label, [("\n".join(rows), "")])] if rows else []


def _who_caused_it(case: Case) -> Iterator[Block]:
    view, event, cause, answer = case.view, case.event, case.cause, case.answer
    if cause is None or answer is None:
        return
    rows = [("Answer", answer_spans(answer, case.naming)), ("Meaning", [(GRADE_MEANINGS[answer.grade], "")])]
    if parent := next(delegators(view, event), None):
        rows.append(("Delegated by", [(event_title(view, parent), "tool")]))
    yield LabelledRows(rows)
    yield paragraph("Because:")
    yield Points([(NOTE, [(reason_text(reason, event.id, answer, case.naming), "")]) for reason in answer.reasons])
    quoted = [*case.askers, *answer.rivals]
    yield from (_quote(view, message) for message in quoted[:_MOST_LISTED])
    if len(quoted) > _MOST_LISTED:
        yield paragraph(f"… and {count(len(quoted) - _MOST_LISTED, 'more message')}.", "dim")
    if noted := [flag for flag in case.flags if flag.level != NOTE or flag.kind == "via_correction"]:
        yield paragraph("Also noted:")
        yield Points([(flag.level, [(flag.text, "")]) for flag in noted[:_MOST_LISTED]])
    verdict = plain(verdict_spans(cause, case.naming))
    yield paragraph(f"Ids and clocks alone, without reading any message, would give: {verdict}.", "dim")


def _own_account(case: Case) -> Iterator[Block]:
    if case.reasoning:
        yield paragraph(
            "The model recorded this as it decided. It is the model's own story, and may not be the true one."
        )
        yield Quote([("the model's reasoning", "dim")], [(_excerpt(case.reasoning), "")])


def _opened(lines: Iterable[Line]) -> list[Line]:
    """Opens folds while there is room. Sections within a section, such as each tool's schema, stay shut."""
    room = _LISTING_CHARACTERS

    def walk(group: Iterable[Line], nested: bool) -> Iterator[Line]:
        nonlocal room
        for line in group:
            inside = line.folded or []
            size = sum(len(plain(each.spans)) + 1 for each in inside)
            if inside and size <= room and not (nested and inside[0].spans == line.spans):
                room -= size
                yield from walk(inside, True)
            else:
                yield line

    return list(walk(lines, False))


def _what_the_model_saw(case: Case) -> Iterator[Block]:
    view, event = case.view, case.event
    if case.call is None:
        if case.cause:
            yield paragraph(f"Not recorded. {_NO_CALL}, so what the model was sent cannot be shown.")
        return
    yield paragraph(
        "The agent decides by sending a request to a language model: its instructions (the system prompt), the "
        "conversation so far, and the tools that it may use. This is the request behind this event."
    )
    yield Listing(_opened(evidence_lines(view, event)))
    if matches := value_lines(view, event):
        yield paragraph("Where the values that the tool was given also appear in that request:")
        yield Listing(list(unfolded(matches)))


def _what_changed(case: Case) -> Iterator[Block]:
    if case.call:
        yield paragraph("The agent's instructions, settings and tools for this event, against those used before them.")
        yield Listing(revision_diff_lines(case.view, case.event, wide=False))
    elif case.cause:
        yield paragraph(f"Not recorded. {_NO_CALL}, so there are no instructions to compare.")


def _bookmarks(case: Case) -> Iterator[Block]:
    view = case.view
    events = sorted(filter(None, map(view.get, case.notes)), key=order_key)
    rows = [
        [[(stamp(event.ts), "")], [who(view, event), (": ", ""), *what(view, event)], [(case.notes[event.id], "")]]
        for event in events
    ]
    yield Table(["Time", "Event", "Investigator's note"], rows) if rows else paragraph("None.", "dim")


def _integrity(case: Case) -> Iterator[Block]:
    checked = case.checked
    if problems := problem_lines(checked):
        found = count(how_many(checked.problems), "problem")
        yield paragraph(f"Checking the log found {found}, so read this report with care.")
        points = [("error", line.spans) for line in problems[:_MOST_LISTED]]
        if len(problems) > len(points):
            points.append((NOTE, [(f"… and {len(problems) - len(points):,} more.", "dim")]))
        yield Points(points)
    facts = {label: [(scrub(text), role) for text, role in spans] for label, spans in verification_facts(checked)}
    if checked.digest:
        facts["Digest"] = [(checked.digest, "digest")]
    yield LabelledRows(list(facts.items()))
    if checked.digest:
        yield paragraph(
            "The digest is a fingerprint of the whole log as it stood when this report was made. Giving it to "
            "“hansard-tui verify SESSION --expect” shows whether anything has been changed or added since."
        )


def _unknowns(case: Case) -> Iterator[str]:
    answer, call = case.answer, case.call
    if answer and answer.grade == UNCLEAR:
        yield "Which message the agent acted on. It did not record that, and the evidence does not settle it."
    elif answer and answer.grade in (STRONG, LIKELY):
        yield "For certain, who caused this. The agent did not record that, so the answer rests on evidence."
    if answer and answer.people:
        yield "Whether the person meant this to happen. A cause is a message that led to it, not a finding of fault."
    if call:
        lead = "Its own account" if case.reasoning else "A value that matches something it was sent"
        yield f"For certain, why the model chose as it did. {lead} is a lead, not proof."
        yield from (f"Everything that the model saw, as {gap}." for gap in sent(case.view, call).gaps)
        if case.call_inferred:
            yield "Whether the request shown is the one behind this event. It is only the latest one before it."
    elif answer:
        yield "What the model saw, and whether its instructions had changed. No model call is recorded for this."
    if case.event.type == ACTION and not case.results:
        yield "Whether the action took effect. No result is recorded."
    if case.as_of:
        yield "What came later. This report stops at a chosen point, and later events can change an answer."
    elif case.live:
        yield "How the session ended. Its end is not in the log, and later events can change an answer."
    if case.checked.integrity.state == BROKEN:
        yield "What the altered or missing parts of the log held."
    else:
        unless = ", unless its digest matches one that was kept elsewhere" if case.checked.digest else ""
        yield f"Whether the log was changed before this report{unless}."
    yield "Anything said or done outside this log."


def _experiments(case: Case) -> Iterator[Block]:
    found = findings_on(case.view, case.event)
    if found:
        yield paragraph(_EXPERIMENTS_METHOD, "dim")
    for finding in found:
        for is_point, lines in groupby(finding_lines(case.view, finding), lambda each: bool(each.prefix)):
            if is_point:
                yield _points(list(lines))
            else:
                yield from (Paragraph(each.spans) for each in lines)


def _points(lines: list[Line]) -> Points:
    """An indented line carries on the point before it."""
    items: list[tuple[str, Spans]] = []
    for each in lines:
        mark = plain(each.prefix).strip()
        if not mark:
            items[-1][1].extend([(" ", ""), *each.spans])
        elif mark.isdigit():
            items.append((NOTE, [(f"({mark}) ", ""), *each.spans]))
        else:
            items.append((WARNING if each.prefix[0][1] == "warning" else NOTE, list(each.spans)))
    return Points(items)
