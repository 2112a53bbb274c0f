"""What the signs and words on screen mean."""

from hansard_tui.attribution.answers import GRADES, Answer
from hansard_tui.present.answers import GRADE_MEANINGS, grade_glyph, grade_span
from hansard_tui.present.flags import GLYPHS, KINDS
from hansard_tui.present.integrity import STATES
from hansard_tui.present.lines import Line, Span, line

_TERM_COLUMN = 23
_SIGNS = [
    (("┌ │ └", "dim"), "A turn: the agent's work from being set off until it stops."),
    (("├ ┆", "dim"), "Turns that overlap have a lane each. ├ marks the row's own turn, and ┆ one that passes by."),
    (("»", "tool"), "The agent's reply."),
    (("◇", "dim"), "A model call: a request to the language model, and its response."),
    (("✓", "ok"), "A tool reported success."),
    (("←", "dim"), "A tool returned, and the log does not say whether it succeeded."),
    (("✗", "error"), "A failure, or damage to the log."),
    (("▲", "warning"), "A reason to doubt an answer, or to look closer."),
    (("◆", "accent"), "The first call under a new revision or model."),
    (("✎", "accent"), "A correction: someone's later amendment to the log. The raw view ignores it."),
    (("↪", "dim"), "The same line of a script or of output goes on."),
]
_WORDS = {
    "answer": "Who asked for an action or reply. It is given once in a turn, and again where it differs.",
    "sure": "Recorded, or on strong evidence.",
    "request": "All that the model was sent in one call: its prompt, the history and the tools.",
    "revision": "One version of the agent's prompt, settings and tools.",
    "own account": "The reasoning that the model recorded. It is a lead, and may not be the true reason.",
    "ids and clocks": "What eight fixed rules give without reading any message. The answer weighs more than that.",
    "chain broken": "Each line of the log holds a fingerprint of the one before, and one does not match.",
}


def glossary_lines() -> list[Line]:
    sections = {
        "Who asked": [(_grade_term(Answer(grade)), GRADE_MEANINGS[grade]) for grade in GRADES],
        "Signs": _SIGNS,
        "Words": [((word, "strong"), meaning) for word, meaning in _WORDS.items()],
        "The log": [((label, role), meaning) for label, role, meaning in STATES.values()],
        "Markers": [((f"{GLYPHS[kind.level]} {kind.label}", kind.level), kind.meaning) for kind in KINDS.values()],
    }
    lines = []
    for title, entries in sections.items():
        lines += [line(title, "heading"), *(_entry(term, meaning) for term, meaning in entries), line()]
    return lines[:-1]


def _grade_term(answer: Answer) -> Span:
    label, role = grade_span(answer)
    return grade_glyph(answer)[0] + label, role


def _entry(term: Span, meaning: str) -> Line:
    text, role = term
    return Line([(meaning, "")], [(f" {text}".ljust(_TERM_COLUMN), role)])
