"""A report's opening: what was done, who caused it, how sure that is, and what stands out. In plain words."""

from collections.abc import Iterator
from itertools import islice

from msgspec import UNSET

from hansard_tui.attribution.chain import effects
from hansard_tui.attribution.verdict import EXPLICIT, Cause
from hansard_tui.errors import HansardError
from hansard_tui.evidence import values
from hansard_tui.evidence.links import earlier_call
from hansard_tui.evidence.requests import on_wire
from hansard_tui.integrity.checks import INTACT
from hansard_tui.log.base import how_many
from hansard_tui.log.events import ACTION, MESSAGE, OUTPUT, Event
from hansard_tui.present.flags import CHANGE, FAILURE, NOTE, WARNING
from hansard_tui.present.format import count, listed, preview, span, stamp
from hansard_tui.present.lines import Span
from hansard_tui.present.values import match_place
from hansard_tui.present.words import arguments, headline, names, person_span
from hansard_tui.report.case import Case
from hansard_tui.report.document import Block, Paragraph, Points, Spans
from hansard_tui.revisions.compare import PROMPT, TOOLS, compare
from hansard_tui.revisions.sides import call_side
from hansard_tui.revisions.uses import call_before_change
from hansard_tui.text.datadiff import Difference
from hansard_tui.text.textdiff import Change

_Point = tuple[str, Spans]
_MOST_OF_A_KIND = 4
_SURENESS = [(0.9, "high", "ok"), (0.5, "medium", "warning"), (0.01, "low", "error"), (0.0, "none", "error")]
_SETUP_WORDS = {"settings": "The setting {}", "model": "The model", "model_version": "The model's version"}


def answer_blocks(case: Case) -> list[Block]:
    points = [*_unseen(case), *_warnings(case), *_changes(case), *_values(case), _integrity(case)]
    return [Paragraph(_what(case)), Paragraph(_who(case)), Points(points)]


def sureness(cause: Cause) -> Span:
    return next((word, role) for least, word, role in _SURENESS if cause.confidence >= least)


def _quoted(value: object, limit: int = 160) -> str:
    return f"“{preview(value, limit)}”"


def _what(case: Case) -> Spans:
    view, event = case.view, case.event
    record, fixed = view.record(event), view.corrected(event)
    when = (f"At {stamp(event.ts)}, ", "")
    if event.type == OUTPUT:
        return [when, (f"the agent replied {_quoted(record.get('text'))}", "")]
    if event.type == MESSAGE:
        return [when, person_span(fixed.user_id), (f" wrote {_quoted(record.get('text'))}", "")]
    if event.type != ACTION:
        return [when, (f"the log recorded {_quoted(headline(view, event))}.", "")]
    given = arguments(record, 120)
    details = [(" with ", ""), (given, "strong")] if given else []
    return [when, ("the agent used its tool ", ""), (fixed.name or "", "tool"), *details, (f". {_outcome(case)}", "")]


def _outcome(case: Case) -> str:
    if not case.results:
        return "No result is recorded."
    result = case.results[-1]
    fixed = case.view.corrected(result)
    if fixed.succeeded:
        return "The tool reported success."
    if not fixed.failed:
        return "The log does not say whether it succeeded."
    record = case.view.record(result)
    return f"It did not succeed: {_quoted(record.get('error') or record.get('status'))}."


def _who(case: Case) -> Spans:
    cause = case.cause
    if cause is None and case.event.type == MESSAGE:
        recorded = [found.recorded for _, found in effects(case.view, case.event)]
        ways = {"by its own record": recorded.count(True), "by the order of events alone": recorded.count(False)}
        links = [f"{number:,} {way}" for way, number in ways.items() if number]
        return [(f"The agent's actions and replies that are linked to it: {listed(links) or 'none'}.", "")]
    if cause is None:
        return [("Only the agent's actions and replies have a cause, so this report names nobody.", "")]
    basis = "the agent's own record" if cause.recorded else "the order of events alone"
    how_sure = [(" Confidence is ", ""), sureness(cause), (f": this rests on {basis}.", "")] if cause.people else []
    return [(_verdict(cause), "strong"), (".", ""), *how_sure]


def _verdict(cause: Cause) -> str:
    people = cause.people
    if not people:
        if cause.recorded and not cause.markers:
            return "By the agent's own record, no message led to this"
        return "The log does not show who caused this"
    if cause.contested and len(people) > 1:
        return f"The log cannot tell whether {names(people, 'or')} caused this"
    if cause.method == EXPLICIT:
        return f"The agent was acting on what {names(people)} wrote"
    return f"The likeliest cause is what {names(people)} wrote"


def _unseen(case: Case) -> Iterator[_Point]:
    view = case.view
    before = earlier_call(view, case.call) if case.call else None
    unseen: list[Event] = [flag.link for flag in case.flags if flag.kind == "not_on_wire" and flag.link]
    for message in unseen[:_MOST_OF_A_KIND]:
        text = f"'s message {_quoted(view.record(message).get('text'))} was not in what the model was sent."
        if before and on_wire(view, before, message):
            text += " It was there one step earlier, so it was dropped in between."
        yield WARNING, [person_span(message.user_id), (text, "")]


def _warnings(case: Case) -> Iterator[_Point]:
    grave = [flag for flag in case.flags if flag.level == WARNING and flag.kind != "not_on_wire"]
    for flag in grave[:_MOST_OF_A_KIND]:
        said = case.view.record(flag.link).get("text") if flag.link and flag.kind == "possible_conflict" else None
        yield WARNING, [(f"{flag.text.removesuffix('.')}: {_quoted(said)}" if said else flag.text, "")]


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
        places = list(dict.fromkeys(match_place(match)[0] for match in source.matches if match.kind in source.found_in))
        if places:
            yield NOTE, [value, (f" matches {listed(places)}, and no message that the model was sent.", "")]
        else:
            yield WARNING, [value, (" is in no message, result or instruction that the model was sent.", "")]


def _integrity(case: Case) -> _Point:
    checked = case.checked
    if checked.problems:
        return FAILURE, [
            (f"Checking the log found {count(how_many(checked.problems), 'problem')}: see Integrity.", "error")
        ]
    if checked.footers_ok < checked.segment_count:
        return WARNING, [("The log has no proper end: it is still being written, or was stopped or cut short.", "")]
    if checked.integrity.state == INTACT:
        return "ok", [("The log passes its own checks for damage and tampering.", "")]
    return NOTE, [("No damage was found in the log, but it cannot show by itself whether it was edited.", "")]
