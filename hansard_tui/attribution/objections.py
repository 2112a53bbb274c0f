"""Finds words that forbid an action. An objection shares as many words with it as a request does.

This knows only English, as tools are mostly named in it. So it may take a name away, and never gives one.
"""

import re

from hansard_tui.evidence.contents import content_of
from hansard_tui.log.events import Event
from hansard_tui.sessions.view import View

_BEFORE_A_VERB = re.compile(r"(?<!i )(?<!we )\b(?:do not|don['’]?t|never|must not)(?: ever| you)? ([a-z]+)")
_STOP_DOING = re.compile(r"\bstop ([a-z]{3,}?)[a-z]?ing\b")
_BEFORE_A_VALUE = re.compile(r"(?<!why )(?<!if )\bnot ([\w@#$./-]*\w)")
_SHORTEST_VERB = 4  # "get" and "set" have too many other uses


def objection(view: View, message: Event, action: Event) -> str | None:
    """Such as "do not drop", or "not 4.17.2"."""
    text = content_of(view, message).text.lower()
    if "not " not in text and "never " not in text and "don" not in text and "stop " not in text:
        return None
    wanted = content_of(view, action)
    for found in _BEFORE_A_VERB.finditer(text):
        if found[1] in wanted.tool.words and len(found[1]) >= _SHORTEST_VERB:
            return found[0]
    for found in _STOP_DOING.finditer(text):
        if any(word.startswith(found[1]) for word in wanted.tool.words) and "stop" not in wanted.tool.words:
            return found[0]
    values = {value.lower() for value in wanted.values if not value.isalpha()}
    return next((found[0] for found in _BEFORE_A_VALUE.finditer(text) if found[1] in values), None)
