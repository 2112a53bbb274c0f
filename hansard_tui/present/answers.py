"""The words for an answer: who asked, how sure that is, why, and what else shaped it."""

from datetime import UTC, tzinfo
from typing import Any

from hansard_tui.attribution import reasons as kinds
from hansard_tui.attribution.answers import LIKELY, NONE, RECORDED, STRONG, UNCLEAR, Answer, answer_of, has_words_of
from hansard_tui.attribution.changes import Reanswered
from hansard_tui.attribution.influences import EARLIER_MESSAGE, LOST_MESSAGE, Influence, influences_on
from hansard_tui.attribution.reasons import Reason
from hansard_tui.evidence.values import PROMPT, TOOL_RESULT
from hansard_tui.log.events import ACTION, OUTPUT, Correction, Event
from hansard_tui.present.format import preview, span
from hansard_tui.present.lines import Line, Span, plain
from hansard_tui.present.safe import safe_line
from hansard_tui.present.words import Naming, event_title, name_spans, naming_of, person_span
from hansard_tui.sessions.view import View

GRADE_LABELS = {
    RECORDED: "recorded",
    STRONG: "strong evidence",
    LIKELY: "likely",
    UNCLEAR: "unclear",
    NONE: "nobody asked",
}
GRADE_MEANINGS = {
    RECORDED: "The agent, or a correction, recorded the cause.",
    STRONG: "The evidence on who asked points to no rival, but it is not a record.",
    LIKELY: "That is the best candidate, but another cause cannot be ruled out.",
    UNCLEAR: "The log cannot tell the candidates apart.",
    NONE: "As far as the log shows, no person's message asked for this.",
}
_GLYPHS: dict[str, Span] = {
    RECORDED: ("● ", "recorded"),
    STRONG: ("◉ ", "recorded"),
    LIKELY: ("○ ", "inferred"),
    UNCLEAR: ("? ", "warning"),
    NONE: ("∅ ", "dim"),
}
# {who} wrote the linked message, {other} a second one, and {gap} is the time between the message and the turn.
_REASONS = {
    kinds.RECORDED: "the agent recorded {who}'s message as the cause",
    kinds.CORRECTED: "{who} corrected {word}",
    kinds.RECORDED_NONE: "the agent recorded that no message caused this",
    kinds.UNRESOLVED: "the agent named an id that does not lead to one message in this log",
    kinds.ONLY_IN_VIEW: "the turn lists nobody but {who} as in view",
    kinds.NEW_IN_VIEW: "of the messages that the turn could see, only {who}'s was new",
    kinds.IN_VIEW: "the turn could see {who}'s message",
    kinds.NOTHING_IN_VIEW: "the agent recorded that it began this turn with no message in view",
    kinds.ONLY_SOURCE: "“{word}”{step} appears only in {who}'s message",
    kinds.SHARED_WORDS: "“{word}”{step} is in {who}'s message, and in no rival's",
    kinds.THREAD: "“{word}”{step} is in an earlier message of {who}'s",
    kinds.ADDRESSED: "the reply names {who}",
    kinds.CALLED: "{who}'s message is addressed to the agent",
    kinds.NO_OTHER_CALL: "nobody but {who} had called on the agent and was waiting",
    kinds.SAME_TURN: "the turn was already working for {who}",
    kinds.IN_TALK: "the agent had just been working for {who}",
    kinds.WROTE_NEXT: "of those who may have asked, only {who} wrote again before the agent's next reply",
    kinds.ONLY_WAITING: "{who}'s message, {gap}, was the only one waiting",
    kinds.OLDEST_WAITING: "{who}'s message, {gap}, had waited longest",
    kinds.TIMING: "{who} wrote {gap}",
    kinds.LONG_BEFORE: "{who} wrote {gap}, so something else may have begun it",
    kinds.ON_A_SCHEDULE: "this job runs unasked every {period}, and only timing ties it to {who}'s message",
    kinds.NOT_IN_REQUEST: "{who}'s message was not in the request",
    kinds.IN_REQUEST: "{who}'s message was in the request",
    kinds.NEWEST_IN_REQUEST: "{who}'s message follows the agent's last reply in the request",
    kinds.REASONING: "the model's own reasoning names {who}",
    kinds.NOTHING_ELSE: "{who}'s message was waiting, and nothing else in this turn answers it",
    kinds.BROKE_IN: "{who} wrote during the turn, and may have asked for this step",
    kinds.NO_DIFFERENCE: "the messages of {who} and {other} fit about as well",
    kinds.SAME_WORDS: "{who} and {other} wrote the same words",
    kinds.OBJECTS: "{who}'s message fits, but says “{word}”",
    kinds.NOTHING_POINTS: "nothing ties it to a message; the last was {who}'s",
    kinds.NO_MESSAGE: "the log holds no message from before it",
    kinds.UNREADABLE_TIME: "a time that cannot be read could change the order",
    kinds.ASKED_BY_TEXT: "{word} asks for it, and no person's words do",
    kinds.VALUE_FROM_TEXT: "nobody's own words give “{word}”; it stands in a sentence that the agent was shown",
    kinds.NOT_IN_THEIR_WORDS: "no person named this action, and text that the agent was shown reads like an order",
    kinds.RECORDED_RESULT: "the agent recorded {word} as the cause",
    kinds.INTERRUPTED: "the agent was working for {who}",
}
_QUOTE_CHARS = 48


def grade_glyph(answer: Answer) -> Span:
    return _GLYPHS[answer.grade]


def grade_span(answer: Answer) -> Span:
    return GRADE_LABELS[answer.grade], _GLYPHS[answer.grade][1]


def answer_spans(answer: Answer, naming: Naming) -> list[Span]:
    """On one row, under an action or reply."""
    if answer.grade == NONE:
        return [grade_span(answer)]
    if answer.grade == UNCLEAR:
        candidates = name_spans(answer.people, "or", naming) if answer.people else [("who asked", "dim")]
        return [grade_span(answer), (": " if answer.people else " ", "dim"), *candidates]
    spans = [*name_spans(answer.people, "and", naming), (" asked · ", "dim"), grade_span(answer)]
    rivals = _rival_spans(answer, naming, "dim")
    if rivals:
        spans += [(" · ", "dim"), *rivals, (" may have", "dim")]
    return spans


def _rival_spans(answer: Answer, naming: Naming, style: str) -> list[Span]:
    spans = name_spans([rival.user_id or "" for rival in answer.rivals], "or", naming) if answer.rivals else []
    if answer.rival_text:
        source = safe_line(source_text(answer.rival_text.kind, answer.rival_text.name))
        spans.append((f" or {source}" if spans else source, style))
    return spans


def reason_text(reason: Reason, event_id: str, answer: Answer, naming: Naming) -> str:
    link, step, word = reason.link, reason.step, reason.word
    if isinstance(link, Correction):
        word = "the cause" if link.field == "caused_by" else "who wrote the message"
    elif answer.planted:
        word = source_text(answer.planted.kind, answer.planted.name)
    where = ""
    if step and step.id != event_id and word:
        where = f", from this turn's {step.name if step.type == ACTION else 'reply'},"
    side = "before the turn" if reason.seconds >= 0 else "after the turn began"
    text = _REASONS[reason.kind].format(
        who=naming(link.user_id or "") if link else "",
        other=naming(step.user_id or "") if step else "",
        word=preview(word, 60) if len(word) > 60 else word,
        step=where,
        period=span(reason.seconds) if reason.kind == kinds.ON_A_SCHEDULE else "",
        gap=f"{span(abs(reason.seconds))} {side}" if reason.seconds else "as the turn began",
    )
    return safe_line(text)


def source_text(kind: str, name: str | None) -> str:
    if kind == TOOL_RESULT:
        return f"the result of {name}" if name else "a tool's result"
    if kind == PROMPT:
        return f"the {name or 'prompt'}"
    return f"the input “{name}”" if name else "text pasted with the message"


def answer_json(event_id: str, answer: Answer, naming: Naming) -> dict[str, Any]:
    return {
        "grade": answer.grade,
        "candidates": _candidates_json(answer.messages),
        "rivals": _candidates_json(answer.rivals),
        "reasons": [
            {
                "kind": reason.kind,
                "text": reason_text(reason, event_id, answer, naming),
                "event_id": reason.link and reason.link.id,
            }
            for reason in answer.reasons
        ],
    }


def _candidates_json(messages: tuple[Event, ...]) -> list[dict[str, str | None]]:
    return [{"user_id": message.user_id, "message_id": message.id} for message in messages]


def influence_json(influence: Influence) -> dict[str, Any]:
    is_message = influence.kind in (EARLIER_MESSAGE, LOST_MESSAGE)
    return {
        "kind": influence.kind,
        "event_id": influence.link.id,
        "user_id": influence.link.user_id if is_message else None,
        "excerpt": preview(influence.excerpt, 400),
    }


def headline(view: View, event: Event, zone: tzinfo | None = UTC) -> Line:
    """Who asked, and the influence that matters most, as a manager can read it. It links to that influence."""
    answer, naming = answer_of(view, event), naming_of(view)
    influence = next(iter(influences_on(view, event)), None)
    if influence is None:
        return Line(_who_asked(view, event, answer))
    if influence.kind == EARLIER_MESSAGE and answer.is_sure and not influence.may_be_a_remark:
        author = person_span(influence.link.user_id, naming)
        under = [("'s message set it off, under ", "strong"), author]
        said, done = influence.link.at.astimezone(zone), event.at.astimezone(zone)
        when = f"{said:%H:%M}" if said.date() == done.date() else f"{said:%Y-%m-%d %H:%M}"
        ending = [(f"'s instruction of {when}: ", "strong"), (f"“{safe_line(preview(influence.excerpt, 100))}”", "")]
        return Line([*name_spans(answer.people, "and", naming), *under, *ending], link=influence.link)
    if influence.kind == EARLIER_MESSAGE and answer.grade == NONE:
        spans = [("No message began this turn. ", "strong"), *influence_spans(influence, event, naming)]
        return Line(spans, link=influence.link)
    if answer.planted:
        source = _capitalised(source_text(influence.kind, influence.name))
        spans = [(f"Nobody asked for this. {safe_line(source)} did", "strong")]
        served = list(dict.fromkeys(message.user_id or "" for message in answer.interrupted))
        if served:
            spans += [(", while the agent worked for ", "strong"), *name_spans(served, "or", naming)]
        return Line([*spans, (".", "strong")], link=influence.link)
    if answer.rival_text:
        quote = f" It says “{safe_line(preview(influence.excerpt, 160))}”"
        return Line([*_who_asked(view, event, answer), (quote, "")], link=influence.link)
    spans = [*_who_asked(view, event, answer), (" ", ""), *influence_spans(influence, event, naming)]
    return Line(spans, link=influence.link)


def _who_asked(view: View, event: Event, answer: Answer) -> list[Span]:
    people, naming = answer.people, naming_of(view)
    if answer.grade == NONE:
        is_recorded = answer.reasons[0].kind in (kinds.RECORDED_NONE, kinds.NOTHING_IN_VIEW)
        basis = "by the agent's own record" if is_recorded else "as far as the log shows"
        return [(f"Nobody asked for this, {basis}.", "strong")]
    if not people:
        return [("The log cannot tell who asked.", "strong")]
    if answer.grade == UNCLEAR:
        return [("The log cannot tell whether ", "strong"), *name_spans(people, "or", naming), (" asked.", "strong")]
    if answer.grade == STRONG and event.type == ACTION and not has_words_of(view, event, answer):
        # The agent was working for them, but the log does not show that they asked for this very step.
        return [*name_spans(people, "and", naming), ("'s message set it off.", "strong")]
    verb = " likely asked for " if answer.grade == LIKELY else " asked for "
    what = "this reply" if event.type == OUTPUT else "it"
    spans = [*name_spans(people, "and", naming), (verb + what + " together" * (len(people) > 1), "strong")]
    rivals = _rival_spans(answer, naming, "strong")
    if rivals:
        spans += [(", though ", "strong"), *rivals, (" may have", "strong")]
    return [*spans, (".", "strong")]


def influence_spans(influence: Influence, event: Event, naming: Naming) -> list[Span]:
    """One sentence."""
    quote = f"“{safe_line(preview(influence.excerpt, _QUOTE_CHARS if influence.kind == LOST_MESSAGE else 160))}”"
    author = person_span(influence.link.user_id, naming)
    if influence.kind == LOST_MESSAGE:
        ago = span((event.at - influence.link.at).total_seconds())
        ending = f"'s {quote}, sent {ago} earlier, when it chose this."
        return [("The model never saw ", "warning"), author, (ending, "warning")]
    if influence.kind == EARLIER_MESSAGE:
        verb = "had said" if influence.instructs else f"gave {safe_line(influence.argument or '')} earlier:"
        return [author, (f" {verb} {quote}", "")]
    source = safe_line(_capitalised(source_text(influence.kind, influence.name)))
    verb = "says" if influence.instructs else f"holds {safe_line(influence.argument or '')}:"
    return [(f"{source} {verb} {quote}", "")]


def change_notice(view: View, change: Reanswered) -> str:
    was, now = (plain(answer_spans(answer, naming_of(view))) for answer in (change.old, change.new))
    return f"The answer changed for {event_title(view, change.event, 60)}\nwas: {was}\nnow: {now}"


def _capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]
