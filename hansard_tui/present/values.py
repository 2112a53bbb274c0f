"""Where an action's values appear in its request."""

from functools import partial
from itertools import islice

from hansard_tui.evidence import values
from hansard_tui.evidence.requests import sent
from hansard_tui.evidence.work import work_of
from hansard_tui.log.events import ACTION, Event
from hansard_tui.present.folds import fold
from hansard_tui.present.format import count, preview, shortened
from hansard_tui.present.lines import Line, Span, line, person
from hansard_tui.present.safe import safe_line
from hansard_tui.present.words import Naming, naming_of
from hansard_tui.sessions.view import View
from hansard_tui.wire.content import as_text

_PROSE_WORDS = 6


def value_lines(view: View, action: Event) -> list[Line]:
    """Where each argument also appears in the request. Empty for anything but an action that has a call."""
    call = view.call_of(action) if action.type == ACTION else None
    if call is None:
        return []
    heading = Line([("Values", "heading"), (" · matches, not proof", "dim")])
    if problem := sent(view, call).problem:
        return [heading, line(f"Cannot tell: {problem}.", "inferred")]
    sources = values.value_sources(view, action)
    if not sources:
        return [heading, line("No argument is distinctive enough to look for.", "dim")]
    is_work = work_of(view.corrected(action).name or "", view.record(action).get("args")) is not None
    if is_work and all(source.gaps and not source.found_in for source in sources):
        return []  # a model writes its own commands and code, so finding no source for them says nothing
    lines = [heading]
    match_line = partial(_match_line, naming_of(view))
    for source in sources:
        lines.append(Line([(safe_line(source.argument), "strong"), (f" = {_value(source.value)}", "")]))
        firsts = {match.kind: match for match in reversed(source.matches)}
        shown = [match for match in source.matches if firsts[match.kind] is match and match.kind in source.found_in]
        others = [match for match in source.matches if match not in shown and match.kind in source.found_in]
        lines += map(match_line, shown)
        if others:
            lines.append(fold(f"… also in {count(len(others), 'other place')}", list(map(match_line, others)), 2))
        if not source.found_in:
            lines += [_nowhere_line(source), *map(match_line, source.matches[:1])]
    if gaps := dict.fromkeys(gap for source in sources if not source.found_in for gap in source.gaps):
        lines.append(line(f"The model may have seen more: {'; '.join(gaps)}.", "dim"))
    if any(islice(values.arguments_of(view, action), values.MAX_VALUES, None)):
        lines.append(line(f"Only the first {values.MAX_VALUES} values were looked for.", "dim"))
    return lines


def _value(value: object) -> str:
    return safe_line(shortened(value, 60)) if isinstance(value, str) else preview(value, 60)


def match_place(match: values.Match, naming: Naming) -> Span:
    """Such as "bao's message" or "lookup_order's result"."""
    name = safe_line(match.name or "")
    if match.kind == values.MESSAGE and match.name:
        return f"{safe_line(naming(match.name))}'s message", person(match.name)
    if match.kind == values.MESSAGE:
        return "user text linked to no logged message", "accent"
    if match.kind == values.TOOL_RESULT:
        return f"{name}'s result" if name else "a tool's result", "tool"
    if match.kind == values.PROMPT:
        return f"the {name or 'system prompt'}", "accent"
    return (f"input {name}", "accent") if match.kind == values.INPUT else ("the model's own earlier words", "dim")


def _match_line(naming: Naming, match: values.Match) -> Line:
    before, found, after = match.excerpt
    found = found if len(found) <= 60 else f"{found[:59]}…"
    spans = [("in ", "dim"), match_place(match, naming), (f": {before}", "dim"), (found, "match"), (after, "dim")]
    return Line(spans, [("  ", "")], [("    ", "")], match.link)


def _nowhere_line(source: values.ValueSource) -> Line:
    """A match under it is in the model's own earlier words, which give it no source."""
    if source.gaps:
        text = "where it first came from was not recorded" if source.matches else "no source for it was recorded"
        return line(f"cannot tell: {text}", "inferred", indent=2)
    text = "in no message, tool result, prompt or input"
    if source.matches:
        text = "nobody gave it to the model, which had used it before"
    # A model is expected to write sentences of its own, but not amounts or ids.
    if len(as_text(source.value).split(maxsplit=_PROSE_WORDS)) > _PROSE_WORDS:
        return line(text, "dim", indent=2)
    return line(f"! {text}", "warning", indent=2)
