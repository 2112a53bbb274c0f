"""A report's opening: what was done, who caused it, how sure that is, and what stands out. In plain words."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice

from msgspec import UNSET

from hansard_tui.attribution.answers import LIKELY, RECORDED, STRONG, UNCLEAR
from hansard_tui.attribution.chain import asked_by
from hansard_tui.attribution.influences import EARLIER_MESSAGE, influences_on
from hansard_tui.errors import HansardError
from hansard_tui.evidence import values
from hansard_tui.evidence.work import work_of
from hansard_tui.integrity.checks import INTACT
from hansard_tui.log.base import how_many
from hansard_tui.log.events import ACTION, MESSAGE, OUTPUT, Event
from hansard_tui.present.actions import arguments, output_preview
from hansard_tui.present.answers import GRADE_MEANINGS, headline, influence_spans
from hansard_tui.present.flags import CHANGE, FAILURE, NOTE, WARNING
from hansard_tui.present.format import count, listed, preview, span, stamp
from hansard_tui.present.values import match_place
from hansard_tui.present.words import event_title, person_span
from hansard_tui.report.case import Case
from hansard_tui.report.document import Block, Paragraph, Points, Quote, Spans
from hansard_tui.revisions.compare import PROMPT, TOOLS, compare
from hansard_tui.revisions.sides import call_side
from hansard_tui.revisions.uses import call_before_change
from hansard_tui.text.datadiff import Difference
from hansard_tui.text.textdiff import Change

_Point = tuple[str, Spans]
_MOST_OF_A_KIND = 4
_LINKED_HOW = {
    RECORDED: "by its own record",
    STRONG: "on strong evidence",
    LIKELY: "as the likeliest cause",
    UNCLEAR: "as one of several candidates",
}
_SETUP_WORDS = {"settings": "The setting {}", "model": "The model", "model_version": "The model's version"}


def answer_blocks(case: Case) -> list[Block]:
    points = [*_warnings(case), *_influences(case), *_changes(case), *_values(case), _integrity(case)]
    asked = [Quote([person_span(each.user_id, case.naming)], [(_text_of(case, each), "")]) for each in case.askers[:3]]
    return [Paragraph(_what(case)), Paragraph(_who(case)), *asked, Points(points)]


def _text_of(case: Case, message: Event) -> str:
    return preview(case.view.record(message).get("text"), 400)


def _quoted(value: object, limit: int = 160) -> str:
    return f"“{preview(value, limit)}”"


def _what(case: Case) -> Spans:
    view, event = case.view, case.event
    record, corrected = view.record(event), view.corrected(event)
    when = (f"At {stamp(event.ts)}, ", "")
    if event.type == OUTPUT:
        return [when, (f"the agent replied {_quoted(record.get('text'))}", "")]
    if event.type == MESSAGE:
        return [when, person_span(corrected.user_id, case.naming), (f" wrote {_quoted(record.get('text'))}", "")]
    if event.type != ACTION:
        return [when, (f"the log recorded {_quoted(event_title(view, event))}.", "")]
    if work_of(corrected.name or "", record.get("args")):
        return [when, ("the agent ran ", ""), (event_title(view, event, 120), "tool"), (f". {_outcome(case)}", "")]
    given = arguments(record.get("args"), 120)
    details = [(" with ", ""), (given, "strong")] if given else []
    tool = (corrected.name or "", "tool")
    return [when, ("the agent used its tool ", ""), tool, *details, (f". {_outcome(case)}", "")]


def _outcome(case: Case) -> str:
    if not case.results:
        return "No result is recorded."
    result = case.results[-1]
    corrected = case.view.corrected(result)
    if corrected.succeeded:
        return "The tool reported success."
    if not corrected.failed:
        return "The log does not say whether it succeeded."
    record = case.view.record(result)
    return f"It did not succeed: “{output_preview(record.get('error') or record.get('status'), 160)}”."


def _who(case: Case) -> Spans:
    if case.answer:
        names_someone = case.answer.people and case.answer.grade != UNCLEAR
        how_sure = f" {GRADE_MEANINGS[case.answer.grade]}" if names_someone else ""
        return [*headline(case.view, case.event).spans, (how_sure, "")]
    if case.event.type != MESSAGE:
        return [("Only the agent's actions and replies have a cause, so this report names nobody.", "")]
    grades = Counter(answer.grade for _, answer in asked_by(case.view, case.event))
    links = [f"{grades[grade]:,} {label}" for grade, label in _LINKED_HOW.items() if grades[grade]]
    return [(f"The agent's actions and replies that are linked to it: {listed(links) or 'none'}.", "")]


def _warnings(case: Case) -> Iterator[_Point]:
    grave = [flag for flag in case.flags if flag.level == WARNING and flag.kind != UNCLEAR]
    return ((WARNING, [(flag.text, "")]) for flag in grave[:_MOST_OF_A_KIND])


def _influences(case: Case) -> Iterator[_Point]:
    """The standing instructions, which no warning quotes."""
    for influence in influences_on(case.view, case.event):
        if influence.kind == EARLIER_MESSAGE:
            yield NOTE, influence_spans(influence, case.event, case.naming)


def _changes(case: Case) -> Iterator[_Point]:
    view, call = case.view, case.call
    before = call_before_change(view, call) if call else None
    if not call or not before:
        return
    try:
        differences = compare(call_side(view, before), call_side(view, call)).differences
    except HansardError:
        return  # the section on what changed gives the reason
    sentences = list(dict.fromkeys(text for difference in differences for text in _difference_sentences(difference)))
    if len(sentences) > _MOST_OF_A_KIND:
        sentences[_MOST_OF_A_KIND:] = [f"{count(len(sentences) - _MOST_OF_A_KIND, 'more change')} further down."]
    if sentences:
        ago = span((case.event.at - before.at).total_seconds())
        yield CHANGE, [(f"The agent's setup changed in the {ago} before this. {' '.join(sentences)}", "")]


def _difference_sentences(difference: Difference) -> list[str]:
    part = str(difference.path[0])
    if part == PROMPT:
        edits = [_edit_sentence(difference.new, change) for change in difference.words if not change.spacing]
        return [*edits, "Its instructions were reordered."] if difference.moves else edits
    if part == TOOLS:
        return ["Its tools changed."]
    if part not in _SETUP_WORDS:
        return []
    old, new = ("unset" if value is UNSET else preview(value, 60) for value in (difference.old, difference.new))
    return [f"{_SETUP_WORDS[part].format(difference.part.removeprefix('settings.'))} went from {old} to {new}."]


def _edit_sentence(prompt: str, change: Change) -> str:
    old, new = (_quoted(text.strip().removesuffix(".") or text, 80) for text in (change.old, change.new))
    if not change.old.strip():
        return f"Its instructions gained {new}."
    if not change.new.strip():
        return f"Its instructions lost {old}."
    lead = prompt[max(0, change.new_start - 200) : change.new_start].rpartition("\n")[2].lstrip("-* ").split()[-5:]
    return f"In its instructions, {old} became {new}" + (f" after {_quoted(' '.join(lead))}." if lead else ".")


def _values(case: Case) -> Iterator[_Point]:
    """The values that no person gave."""
    sources = values.value_sources(case.view, case.event) if case.event.type == ACTION else []
    ungiven = (source for source in sources if values.MESSAGE not in source.found_in and not source.gaps)
    for source in islice((source for source in ungiven if len(preview(source.value).split()) <= 3), _MOST_OF_A_KIND):
        value = (f"{source.argument}={preview(source.value, 60)}", "strong")
        matches = [match for match in source.matches if match.kind in source.found_in]
        places = list(dict.fromkeys(match_place(match, case.naming)[0] for match in matches))
        if places:
            yield NOTE, [value, (f" matches {listed(places)}, and no message that the model was sent.", "")]
        else:
            yield WARNING, [value, (" is in no message, result or instruction that the model was sent.", "")]


def _integrity(case: Case) -> _Point:
    checked = case.checked
    if checked.problems:
        found = count(how_many(checked.problems), "problem")
        return FAILURE, [(f"Checking the log found {found}: see Integrity.", "error")]
    if checked.footers_ok < checked.segment_count:
        return WARNING, [("The log has no proper end: it is still being written, or was stopped or cut short.", "")]
    if checked.integrity.state == INTACT:
        return "ok", [("The log passes its own checks for damage and tampering.", "")]
    return NOTE, [("No damage was found in the log, but it cannot show by itself whether it was edited.", "")]
