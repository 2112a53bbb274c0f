"""Where in the request each argument of an action also appears. A match is a lead, not proof of where it came from."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from msgspec import Struct

from hansard_tui.errors import ObjectError
from hansard_tui.evidence.links import Links
from hansard_tui.evidence.requests import REMOVED, SCRUBBED, Sent, inputs_of, sent
from hansard_tui.log.events import ACTION, Event
from hansard_tui.secrets.names import looks_secret
from hansard_tui.sessions.view import View
from hansard_tui.text.jsontext import leaves, path_text
from hansard_tui.text.matching import Phrase, Text, find_value, text_of
from hansard_tui.text.numerals import as_number, find_number, last_digits
from hansard_tui.wire.content import as_text, tool_name
from hansard_tui.wire.model import Item

MESSAGE, TOOL_RESULT, PROMPT, INPUT = KINDS = ("message", "tool_result", "prompt", "input")
OWN_WORDS = "assistant"  # the model said it before, which is no source
MAX_VALUES = 40

_MATCHES_OF_A_KIND = 3
_CONTEXT = 24
_TRIVIAL = frozenset({"yes", "true", "false", "null", "none", "n/a", "default", "auto", "off", "all", "any", "other"})

Excerpt = tuple[str, str, str]  # before, the match itself, after


class Match(Struct):
    kind: str  # one of KINDS, or OWN_WORDS
    name: str | None  # the person, tool or input
    excerpt: Excerpt
    link: Event | None


class ValueSource(Struct):
    argument: str
    value: Any
    found_in: list[str]  # of KINDS, in that order
    matches: list[Match]  # newest first
    gaps: list[str]  # why it may have been seen even if it was not found


class _Passage(Struct):
    kind: str
    name: str | None
    text: Text
    item: Item | None = None


class _Wanted:
    def __init__(self, value: Any) -> None:
        self._number = as_number(value)
        self.phrase = Phrase(as_text(value))
        self._hints = self.phrase.hints if self._number is None else [last_digits(self._number).encode()]

    @property
    def trivial(self) -> bool:
        """It would match almost anywhere."""
        if self._number is not None:
            return abs(self._number) < 10 and self._number == int(self._number)
        return self.phrase.text in _TRIVIAL or len(self.phrase.text) < (3 if self.phrase.text.isascii() else 2)

    def find(self, text: Text) -> Excerpt | None:
        for index, form in enumerate(text.forms if text.may_hold(self._hints) else ()):
            if self._number is None:
                place = find_value(self.phrase.text, text.lowered[index])
            else:
                place = find_number(self._number, form)
            if place:
                return _excerpt(form, *place)
        return None


def value_sources(view: View, action: Event) -> list[ValueSource]:
    """Empty if the action's request cannot be read: `found_in` is empty only when there was something to search."""
    call = view.call_of(action) if action.type == ACTION else None
    if call is None or (seen := sent(view, call)).request is None:
        return []
    search = _Search(view, call, seen)
    return [search.source(argument, value) for argument, value in islice(arguments_of(view, action), MAX_VALUES)]


def arguments_of(view: View, action: Event) -> Iterator[tuple[str, Any]]:
    """The values worth looking for, each with its path."""
    for path, value in leaves(view.record(action).get("args")):
        if not _Wanted(value).trivial:
            yield path_text(path) or "args", value


class _Search:
    def __init__(self, view: View, call: Event, seen: Sent) -> None:
        self._view, self._call, self._seen = view, call, seen
        self._links = Links(view, call)
        self._gaps = list(seen.gaps)
        if "image" in seen.attachments:
            self._gaps.append("the request holds an image")
        self._inputs: list[_Passage] = []
        for name, value in inputs_of(view, call):
            if isinstance(value, ObjectError):
                self._gaps.append(f"input {name} cannot be read")
            else:
                self._inputs.append(_Passage(INPUT, name, seen.text(as_text(value))))
        self._passages = [*_passages(seen), *self._inputs]

    def source(self, argument: str, value: Any) -> ValueSource:
        if REMOVED in as_text(value):  # any two secrets of a kind look alike once removed
            return ValueSource(argument, value, [], [], [*self._gaps, f"a secret was scrubbed from {argument}"])
        wanted = _Wanted(value)
        found: dict[str, list[Match]] = {kind: [] for kind in (*KINDS, OWN_WORDS)}
        for passage in self._passages:
            if len(found[passage.kind]) < _MATCHES_OF_A_KIND and (excerpt := wanted.find(passage.text)):
                match = self._match(wanted, passage, excerpt)
                found[match.kind].append(match)
        matches = [match for of_kind in found.values() for match in of_kind[:_MATCHES_OF_A_KIND]]
        gaps = self._gaps
        if looks_secret("password", as_text(value)) and self._seen.is_scrubbed:
            gaps = [*gaps, SCRUBBED]
        return ValueSource(argument, value, [kind for kind in KINDS if found[kind]], matches, gaps)

    def _match(self, wanted: _Wanted, passage: _Passage, excerpt: Excerpt) -> Match:
        events = self._links.events(passage.item) if passage.item else []
        if passage.kind != MESSAGE:
            return Match(passage.kind, passage.name, excerpt, events[0] if events else self._call)
        for message in reversed(events):
            speaker = self._view.corrected(message).user_id
            own_words = wanted.find(text_of(str(message.record().get("text"))))
            if own_words or wanted.phrase.text == (speaker or "").lower():
                return Match(MESSAGE, speaker, own_words or excerpt, message)
        # A harness may put retrieved text into the user's role. That is part of the prompt, and no person's words.
        inputs = (given.text for given in self._inputs if wanted.find(given.text))
        if events or self._seen.rebuilt or any(text.forms[0] in passage.text.forms[0] for text in inputs):
            return Match(PROMPT, "text added by the harness", excerpt, self._call)
        return Match(MESSAGE, passage.name, excerpt, self._call)


def _passages(seen: Sent) -> Iterator[_Passage]:
    assert seen.request
    kinds = {"tool": TOOL_RESULT, "system": PROMPT, "assistant": OWN_WORDS}
    for item in reversed(seen.request.history):
        if item.text:
            yield _Passage(kinds.get(item.role, MESSAGE), item.name, seen.text(item.text), item)
        for call in item.tool_calls:
            yield _Passage(OWN_WORDS, call.name, seen.text(as_text(call.arguments)), item)
    yield _Passage(PROMPT, None, seen.text(seen.request.system or ""))
    for schema in seen.request.tools:
        # Its keys are the names of the arguments, and say nothing of their values.
        words = [leaf for path, leaf in leaves(schema) if not {"type", "required"} & {*path[-2:]}]
        yield _Passage(PROMPT, f"schema of {tool_name(schema)}", seen.text(as_text(words)))


def _excerpt(text: str, start: int, end: int) -> Excerpt:
    before, after = text[max(0, start - _CONTEXT) : start], text[end : end + _CONTEXT]
    if start > _CONTEXT:
        before = "…" + before.split(" ", 1)[-1]
    if len(text) - end > _CONTEXT:
        after = after.rsplit(" ", 1)[0] + "…"
    return before, text[start:end], after
