"""Where in the request each argument of an action also appears. A match is a lead, not proof of where it came from."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import Any

from msgspec import Struct

from hansard_tui.errors import ObjectError
from hansard_tui.forensics.evidence import Sent, inputs_of, sent
from hansard_tui.forensics.links import Links
from hansard_tui.forensics.matching import (
    Place,
    collapsed,
    find_phrase,
    leaves,
    path_text,
    spelled_out,
)
from hansard_tui.forensics.numerals import as_number, find_number, last_digits
from hansard_tui.log.events import ACTION, Event
from hansard_tui.timeline import View
from hansard_tui.wire.content import as_text, tool_name
from hansard_tui.wire.model import Item

MESSAGE, TOOL_RESULT, PROMPT, INPUT = KINDS = ("message", "tool_result", "prompt", "input")
OWN_WORDS = "assistant"  # the model said it before, which is no source
MAX_VALUES = 40

_MATCHES_OF_A_KIND = 3
_CONTEXT = 24
_SPEAKER_LENGTH = 60
_TRIVIAL = frozenset({"yes", "true", "false", "null", "none", "n/a"})


class Match(Struct):
    kind: str  # one of KINDS, or OWN_WORDS
    name: str | None  # the person, tool or input
    excerpt: tuple[str, str, str]  # before, the match itself, after
    link: Event | None


class ValueSource(Struct):
    argument: str
    value: Any
    found_in: list[str]  # of KINDS, in that order
    matches: list[Match]  # newest first
    gaps: list[str]  # why it may have been seen even if it was not found


class _Passage:
    def __init__(self, kind: str, name: str | None, raw: str, item: Item | None = None) -> None:
        self.kind, self.name, self.raw, self.item = kind, name, raw, item

    @cached_property
    def lowered(self) -> str:
        return self.raw.lower()

    @cached_property
    def text(self) -> str:
        return collapsed(spelled_out(self.raw))


class _Wanted:
    def __init__(self, value: Any) -> None:
        self._number = as_number(value)
        self._phrase = _lower(collapsed(as_text(value)))
        if self._number is None:
            self._hint = max(re.findall("[a-z0-9]+", self._phrase[:200]), key=len, default="")
        else:
            self._hint = last_digits(self._number)

    @property
    def trivial(self) -> bool:
        """It would match almost anywhere."""
        if self._number is not None:
            return abs(self._number) < 10 and self._number == int(self._number)
        return self._phrase in _TRIVIAL or len(self._phrase) < (3 if self._phrase.isascii() else 2)

    def find(self, passage: _Passage) -> Place | None:
        if self._hint not in passage.lowered and passage.raw.isascii():
            return None
        if self._number is not None:
            return find_number(self._number, passage.text)
        return find_phrase(self._phrase, _lower(passage.text))


def _lower(text: str) -> str:
    """Keeps every offset: "İ" is the one letter whose lower case is longer."""
    return text.replace("İ", "i").lower()


def value_sources(view: View, action: Event, links: Links | None = None) -> list[ValueSource]:
    """Empty if the action's request cannot be read: `found_in` is empty only when there was something to search."""
    call = view.call_of(action)[0] if action.type == ACTION else None
    if call is None or (seen := sent(view, call)).request is None:
        return []
    links = links or Links(view, call)
    gaps = list(seen.gaps)
    if "image" in seen.attachments:
        gaps.append("the request holds an image")
    passages = list(_passages(seen))
    for name, value in inputs_of(view, call):
        if isinstance(value, ObjectError):
            gaps.append(f"input {name} cannot be read")
        else:
            passages.append(_Passage(INPUT, name, as_text(value)))
    sources = []
    for argument, value in islice(arguments_of(view, action), MAX_VALUES):
        matches = _matches(view, _Wanted(value), passages, links, call)
        found_in = [kind for kind in KINDS if any(match.kind == kind for match in matches)]
        sources.append(ValueSource(argument, value, found_in, matches, gaps))
    return sources


def arguments_of(view: View, action: Event) -> Iterator[tuple[str, Any]]:
    """The values worth looking for, each with its path."""
    for path, value in leaves(view.record(action).get("args")):
        if not _Wanted(value).trivial:
            yield path_text(path) or "args", value


def _passages(seen: Sent) -> Iterator[_Passage]:
    assert seen.request
    kinds = {"tool": TOOL_RESULT, "system": PROMPT, "assistant": OWN_WORDS}
    for item in reversed(seen.request.history):
        if item.text:
            yield _Passage(kinds.get(item.role, MESSAGE), item.name, item.text, item)
        for call in item.tool_calls:
            yield _Passage(OWN_WORDS, call.name, as_text(call.arguments), item)
    yield _Passage(PROMPT, None, seen.request.system or "")
    for schema in seen.request.tools:
        # Its keys are the names of the arguments, and say nothing of their values.
        words = [leaf for path, leaf in leaves(schema) if not {"type", "required"} & {*path[-2:]}]
        yield _Passage(PROMPT, f"schema of {tool_name(schema)}", as_text(words))


def _matches(view: View, wanted: _Wanted, passages: list[_Passage], links: Links, call: Event) -> list[Match]:
    found: dict[str, list[Match]] = {kind: [] for kind in (*KINDS, OWN_WORDS)}
    for passage in passages:
        if len(found[passage.kind]) >= _MATCHES_OF_A_KIND or not (place := wanted.find(passage)):
            continue
        match = Match(passage.kind, passage.name, _excerpt(passage.text, *place), call)
        if passage.item:
            match.link = links.event(passage.item) or call
            if passage.kind == MESSAGE:
                inputs = [other for other in passages if other.kind == INPUT and wanted.find(other)]
                _name_speaker(view, match, wanted, passage, call, links.events(passage.item), inputs)
        if len(found[match.kind]) < _MATCHES_OF_A_KIND:
            found[match.kind].append(match)
    return [match for matches in found.values() for match in matches]


def _name_speaker(
    view: View,
    match: Match,
    wanted: _Wanted,
    passage: _Passage,
    call: Event,
    messages: list[Event],
    inputs: list[_Passage],
) -> None:
    """A harness may put retrieved text into the user's role. That is part of the prompt, and no person's words."""
    own = [(message, _Passage(MESSAGE, None, str(message.record().get("text")))) for message in messages]
    speaker = next((message for message, words in reversed(own) if wanted.find(words)), None)
    if speaker is None and own and len(passage.raw) - sum(len(words.raw) for _, words in own) <= _SPEAKER_LENGTH:
        speaker = messages[0] if not inputs else None
    if speaker:
        match.name, match.link = view.fixed(speaker).user_id, speaker
    elif own or sent(view, call).rebuilt or any(other.text in passage.text for other in inputs):
        match.kind, match.name = PROMPT, "text added by the harness"


def _excerpt(text: str, start: int, end: int) -> tuple[str, str, str]:
    before, after = text[max(0, start - _CONTEXT) : start], text[end : end + _CONTEXT]
    if start > _CONTEXT:
        before = "…" + before.split(" ", 1)[-1]
    if len(text) - end > _CONTEXT:
        after = after.rsplit(" ", 1)[0] + "…"
    return before, text[start:end], after
