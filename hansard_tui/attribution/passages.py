"""Finds the sentences that give an action its values and are no person's: in a result, an input or the prompt.

A list or a record that merely holds an id has no sentences.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice

from msgspec import Struct

from hansard_tui.attribution.vocabulary import MODEL_TERMS, SPEAKS_OF_A_MODEL, SPEAKS_TO_A_MODEL
from hansard_tui.errors import ObjectError
from hansard_tui.evidence.contents import Content, content_of, content_reader
from hansard_tui.evidence.requests import inputs_of, sent_for, sent_since, whole_output
from hansard_tui.evidence.values import INPUT, PROMPT, TOOL_RESULT
from hansard_tui.log.events import RESULT, Event
from hansard_tui.sessions.ordering import place_of
from hansard_tui.sessions.session import Cache
from hansard_tui.sessions.view import View
from hansard_tui.text.jsontext import scalars
from hansard_tui.text.matching import SENTENCE_END, find_value, lower, places_of
from hansard_tui.text.terms import NO_TERMS, Terms, is_telling, terms_in
from hansard_tui.wire.content import as_text, decoded

_RESULTS_SEARCHED = 8
_RESULTS_COMPARED = 4 * _RESULTS_SEARCHED  # in a request, which may also hold some that were not recorded
_MOST_VALUES = 12
_LONGEST_VALUE = 200
_LONGEST_SENTENCE = 600
_OTHER_TERMS = 3  # beside the values, for a passage to be a sentence
_LETTER_SHARE = 0.8  # with spaces; code and tables have less
_MOST_PLACES = 20
_QUOTED = re.compile(r"(?m)^(?:>|&gt;).*|^[-_]{4,}[\s\S]*|```[\s\S]*?```")
HOST = re.compile(r"(?:@|://)[\w-]+\.[\w.-]+")


class Passage(Struct, frozen=True):
    kind: str  # tool_result, input or prompt
    link: Event  # the result, or the model call that carried it
    name: str | None  # the tool or the input
    sentence: str
    tool_terms: Terms = NO_TERMS  # of the tool's name, those that it has
    values: Sequence[str] = ()  # of the action's, those that it gives
    source: str = ""  # the text that it stands in
    speaks_of_a_model: bool = False
    is_recorded: bool = False  # the agent itself named it as the cause

    @property
    def speaks_to_a_model(self) -> bool:
        return self.speaks_of_a_model and SPEAKS_TO_A_MODEL.search(self.sentence) is not None

    @property
    def gives_an_address(self) -> bool:
        return any(map(HOST.search, self.values))

    @property
    def reads_as_a_request(self) -> bool:
        """It names the tool, or gives several values or a whole command."""
        is_command = any(" " in value and HOST.search(value) for value in self.values)
        return bool(self.tool_terms) or len(self.values) > 1 or is_command


class _Prose:
    """A text to find sentences in. If it is JSON, they are in its strings."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.lowered = text.lower()

    def sentences_with(self, cues: list[str]) -> Iterator[str]:
        """`cues` are in lower case."""
        present = [lower(cue) for cue in cues if cue in self.lowered]
        for piece, lowered in self._pieces if present else ():
            for start, stop in islice(places_of(present, lowered), _MOST_PLACES):
                lead = piece[max(0, start - _LONGEST_SENTENCE) : start]
                tail = piece[stop : stop + _LONGEST_SENTENCE]
                end = SENTENCE_END.search(tail)
                yield (SENTENCE_END.split(lead)[-1] + piece[start:stop] + tail[: end.end() if end else None]).strip()

    @cached_property
    def _pieces(self) -> list[tuple[str, str]]:
        return [(piece, lower(piece)) for piece in map(str, scalars(decoded(self.text)))]


class _Source(Struct):
    kind: str
    link: Event
    name: str | None
    prose: _Prose


def passages_giving(
    view: View, action: Event, values: list[str], askers: Sequence[Event], *, with_prompt: bool
) -> Iterator[Passage]:
    """The nearest first. `values` are in lower case."""
    wanted = content_of(view, action)
    cues = values if wanted.values else _name_as_words(view, action)
    for source in _sources(view, action, cues, askers, with_prompt) if cues else ():
        tool = view.action_of(source.link) if source.kind == TOOL_RESULT else None
        name = view.corrected(tool).name if tool else source.name
        sentences = dict.fromkeys(source.prose.sentences_with(cues))
        if sentences and wanted.values:  # one may give the value, and the next say what to do with it
            sentences |= dict.fromkeys(source.prose.sentences_with([verb.decode() for verb in wanted.tool.verb]))
        for sentence in sentences:
            held = _held(sentence.lower(), values)
            rest = _without(sentence, held)
            named, speaks = wanted.tool.terms & terms_in(rest), SPEAKS_OF_A_MODEL.search(rest) is not None
            if (held or named) and (speaks or _is_prose(rest)):
                yield Passage(source.kind, source.link, name, sentence, named, held, source.prose.text, speaks)


def passages_to_a_model(view: View, action: Event) -> Iterator[Passage]:
    """In the results of the action's own turn, whatever they say."""
    turn_id, content = view.corrected(action).turn_id, content_reader(view)
    for result in results_before(view, action):
        if MODEL_TERMS.isdisjoint(content(result).terms) or not view.known(result):
            continue
        text, tool = content(result).text, view.action_of(result)
        words = [word.lower() for word in SPEAKS_OF_A_MODEL.findall(text)]
        for sentence in filter(SPEAKS_OF_A_MODEL.search, _Prose(text).sentences_with(words)):
            if view.corrected(result).turn_id == turn_id and _is_prose(sentence):
                name = view.corrected(tool).name if tool else None
                yield Passage(TOOL_RESULT, result, name, sentence, source=text, speaks_of_a_model=True)


def passages_quoted(view: View, action: Event, message: Event) -> Iterator[Passage]:
    """Those that speak of a model in what a person quoted or forwarded, and give the action a value."""
    said, wanted = content_of(view, message), content_of(view, action)
    if MODEL_TERMS.isdisjoint(said.terms):
        return
    quoted = "\n".join(_QUOTED.findall(said.text))
    own_words = _QUOTED.sub("", said.text)
    values = [value for value in distinctive_values(wanted) if value not in own_words.lower()]
    if not wanted.tool.is_named_in(terms_in(own_words)):
        for sentence in _Prose(quoted).sentences_with(values):
            held = _held(sentence.lower(), values)
            if held and SPEAKS_OF_A_MODEL.search(_without(sentence, held)):
                yield Passage(INPUT, message, None, sentence, values=held, source=quoted, speaks_of_a_model=True)


def results_before(view: View, action: Event) -> list[Event]:
    """The last few, the nearest first."""
    results = view.index.of_type(RESULT)
    place = place_of(results, action)
    return results[max(0, place - _RESULTS_SEARCHED) : place][::-1]


def _held(sentence: str, values: list[str]) -> list[str]:
    """Less those that are a part of another."""
    found = [value for value in values if find_value(value, sentence)]
    return [value for value in found if not any(value != other and value in other for other in found)]


def distinctive_values(action: Content) -> list[str]:
    """In lower case. A command is seldom given word for word, so the paths and addresses in it count too."""
    own = action.values_and_ids if action.tool.runs or "sql" in action.tool.words else action.values
    values = dict.fromkeys(value.strip().lower() for value in own[:_MOST_VALUES])
    return [value for value in values if len(value) <= _LONGEST_VALUE and is_telling(value.encode(errors="replace"))]


def _name_as_words(view: View, action: Event) -> list[str]:
    """An action with no arguments can be known only by its tool's name, and only if that has several words."""
    name = (view.corrected(action).name or "").lower()
    return [name, name.replace("_", " ")] if "_" in name.strip("_") else []


def _sources(
    view: View, action: Event, cues: list[str], askers: Sequence[Event], with_prompt: bool
) -> Iterator[_Source]:
    content = content_reader(view)
    for result in results_before(view, action):
        output = content(result)
        whole = _whole_text(view, result) if output.is_cut else None
        if any(map((whole or output).lowered.__contains__, cues)) and _could_steer(view, result, action):
            yield _Source(TOOL_RESULT, result, None, whole or _Prose(output.text))
    call = view.call_of(action)
    if call is None:
        return
    for name, value in inputs_of(view, call):
        if not isinstance(value, ObjectError):
            yield _Source(INPUT, call, name, _Prose(as_text(value)))
    seen = sent_for(view, action)
    if seen is None or seen.request is None:
        return
    for own in [content_of(view, message).text for message in askers]:
        for text in reversed(seen.typed):
            if own and own in text:
                yield _Source(INPUT, call, None, _Prose(text.replace(own, "\n")))
    if with_prompt and seen.request.system:
        yield _Source(PROMPT, call, None, _Prose(seen.request.system))


def _could_steer(view: View, result: Event, action: Event) -> bool:
    """It is of the same turn, or is seen in the request; with no request, it speaks of a model.

    To follow an error's advice is ordinary work.
    """
    if not view.known(result) or view.corrected(result).failed:
        return False
    source = view.action_of(result) or result
    if view.corrected(source).turn_id == view.corrected(action).turn_id:
        return True
    seen, terms = sent_since(view, action, source), content_of(view, result).terms
    if seen is None or seen.request is None:
        return not MODEL_TERMS.isdisjoint(terms)
    latest = islice((item for item in reversed(seen.request.history) if item.role == "tool"), _RESULTS_COMPARED)
    return any(terms <= seen.text(item.text).terms for item in latest)


class _LongResults(Cache[_Prose]):
    size = _RESULTS_SEARCHED

    def forget_bodies(self) -> None:
        self.values.clear()


def _whole_text(view: View, result: Event) -> _Prose:
    key = result, *view.corrections(result)
    with suppress(ObjectError):
        return _LongResults.of(view.session).get(key, lambda: _Prose(as_text(whole_output(view, result))))
    return _Prose(content_of(view, result).text)


def _without(text: str, values: list[str]) -> str:
    return re.sub("|".join(map(re.escape, values)), " ", text, flags=re.IGNORECASE) if values else text


def _is_prose(text: str) -> bool:
    letters = sum(character.isalpha() or character == " " or not character.isascii() for character in text)
    return len(terms_in(text)) >= _OTHER_TERMS and letters >= _LETTER_SHARE * len(text)
