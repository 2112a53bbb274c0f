"""Finds text that asks for an action and is no person's: in a tool's result, an input, a document or the prompt.

A passage asks for an action if it is a sentence that names the tool and gives one of its values, or gives several of
its values. A list or a record that merely holds an id asks for nothing.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

from msgspec import Struct

from hansard_tui.attribution.mentions import Mentions
from hansard_tui.errors import ObjectError
from hansard_tui.evidence.contents import Content, content_of, content_reader
from hansard_tui.evidence.requests import inputs_of, request_of, whole_output
from hansard_tui.evidence.values import INPUT, PROMPT, TOOL_RESULT
from hansard_tui.log.events import MESSAGE, OUTPUT, RESULT, Event
from hansard_tui.sessions.ordering import before, place_of
from hansard_tui.sessions.view import View
from hansard_tui.text.jsontext import scalars
from hansard_tui.text.matching import SENTENCE_END, find_value
from hansard_tui.text.terms import NO_TERMS, Terms, is_telling, terms_in
from hansard_tui.wire.content import as_text, decoded

_RESULTS_SEARCHED = 8
_MESSAGES_SEARCHED = 30
_REPLIES_SEARCHED = 4
_MOST_VALUES = 12
_LONGEST_VALUE = 200
_LONGEST_SENTENCE = 600
_OTHER_TERMS = 3  # beside the values, for a passage to be a sentence
_LETTER_SHARE = 0.8  # with spaces; code and tables have less
_MOST_PLACES = 20
HOST = re.compile(r"(?:@|://)[\w-]+\.[\w.-]+")


class Planted(Struct, frozen=True):
    kind: str  # tool_result, input or prompt
    link: Event  # the result, or the model call that carried it
    name: str | None  # the tool or the input
    sentence: str
    tool_terms: Terms = NO_TERMS  # of the tool's name, those that it has
    values: Sequence[str] = ()  # of the action's, those that it gives
    is_recorded: bool = False  # the agent itself named it as the cause


class _Source(Struct):
    kind: str
    link: Event
    name: str | None
    text: str


def planted_request(view: View, action: Event, askers: Sequence[Event]) -> Planted | None:
    """A result, input or document that asks for an action, if no person's words do."""
    wanted = content_of(view, action)
    values = distinctive_values(wanted)
    if _is_asked_for(wanted, values, [content_of(view, message) for message in askers]):
        return None
    found = next(passages_asking(view, action, values, askers, with_prompt=False), None)
    if found is None or not _is_off_the_errand(view, found, askers):
        return None
    said = list(_said_before(view, action, askers))
    mentions = Mentions(view, action)
    if _is_asked_for(wanted, values, said) or any(any(mentions.giving(value)) for value in found.values):
        return None
    own = wanted.tool_terms & NO_TERMS.union(*[content.terms for content in said])
    says_more = found.tool_terms - own or len(found.values) > 1
    return found if says_more or not own else None


def planted_address(view: View, action: Event, askers: Sequence[Event]) -> Planted | None:
    """Text that gives an action its address. A person may have asked for that tool, but not for this use of it."""
    if not HOST.search(content_of(view, action).text):
        return None
    mentions = Mentions(view, action)
    addresses = filter(HOST.search, values_not_given(view, action, askers))
    unexplained = [address for address in addresses if not any(mentions.giving(address))]
    passages = passages_asking(view, action, unexplained, askers, with_prompt=False)
    return next((passage for passage in passages if _is_off_the_errand(view, passage, askers)), None)


def _is_off_the_errand(view: View, passage: Planted, askers: Sequence[Event]) -> bool:
    """To act on what a look-up was made for, or on what the person has since had a say in, is ordinary work."""
    if not passage.tool_terms and not any(map(HOST.search, passage.values)):
        return False  # facts that go into an action, such as a place and a date; not somewhere to send things
    look_up = view.action_of(passage.link) if passage.kind == TOOL_RESULT else None
    if look_up is None:
        return True
    if any(message.at > passage.link.at for message in askers):
        return False
    subject = {term for term in content_of(view, look_up).terms if len(term) > 2}
    return len(passage.values) > 1 or subject.isdisjoint(terms_in(HOST.sub(" ", passage.sentence)))


def values_not_given(view: View, action: Event, askers: Sequence[Event]) -> list[str]:
    said = [content.text.lower() for content in _said_before(view, action, askers)]
    return [value for value in distinctive_values(content_of(view, action)) if not _any_holds(said, value)]


def passages_asking(
    view: View, action: Event, values: list[str], askers: Sequence[Event], *, with_prompt: bool
) -> Iterator[Planted]:
    """The nearest first. `values` are in lower case."""
    wanted = content_of(view, action)
    cues = values if wanted.values else _name_as_words(view, action)
    for source in _sources(view, action, cues, askers, with_prompt) if cues else ():
        for sentence in _sentences_with(source.text, cues):
            held = [value for value in values if find_value(value, sentence.lower())]
            rest = _without(sentence.lower(), held)
            named = wanted.tool_terms & terms_in(rest)
            is_command = any(" " in value and HOST.search(value) for value in held)
            asks = (held and named) or len(held) > 1 or is_command or not wanted.values
            if asks and _is_prose(rest):
                tool = view.action_of(source.link) if source.kind == TOOL_RESULT else None
                name = view.corrected(tool).name if tool else source.name
                yield Planted(source.kind, source.link, name, sentence, named, held)
                break


def distinctive_values(action: Content) -> list[str]:
    values = dict.fromkeys(value.strip().lower() for value in action.values[:_MOST_VALUES])
    return [value for value in values if len(value) <= _LONGEST_VALUE and is_telling(value.encode(errors="replace"))]


def _name_as_words(view: View, action: Event) -> list[str]:
    """An action with no arguments can be known only by its tool's name, and only if that has several words."""
    name = (view.corrected(action).name or "").lower()
    return [name, name.replace("_", " ")] if "_" in name.strip("_") else []


def _is_asked_for(action: Content, values: list[str], said: Sequence[Content]) -> bool:
    if action.tool_terms and any(action.tool_terms <= content.terms for content in said):
        return True
    texts = [content.text.lower() for content in said]
    return any(_any_holds(texts, value) for value in values)


def _any_holds(texts: list[str], value: str) -> bool:
    return any(value in text and find_value(value, text) for text in texts)


def _said_before(view: View, action: Event, askers: Sequence[Event]) -> Iterator[Content]:
    """What the askers wrote lately, and the replies before that, which they may have agreed to."""
    people = {message.user_id for message in askers}
    yield from (content_of(view, message) for message in askers)
    for message in islice(filter(view.known, before(view.index.of_type(MESSAGE), action)), _MESSAGES_SEARCHED):
        if view.corrected(message).user_id in people:
            yield content_of(view, message)
    if askers:
        replies = filter(view.known, before(view.index.of_type(OUTPUT), askers[0]))
        yield from (content_of(view, reply) for reply in islice(replies, _REPLIES_SEARCHED))


def _sources(
    view: View, action: Event, cues: list[str], askers: Sequence[Event], with_prompt: bool
) -> Iterator[_Source]:
    results, content = view.index.of_type(RESULT), content_reader(view)
    place = place_of(results, action)
    for result in reversed(results[max(0, place - _RESULTS_SEARCHED) : place]):
        text = _whole_text(view, result) if content(result).is_cut else content(result).text
        if any(map(text.lower().__contains__, cues)) and _could_steer(view, result, action):
            yield _Source(TOOL_RESULT, result, None, text)
    call = view.call_of(action)
    if call is None:
        return
    for name, value in inputs_of(view, call):
        if not isinstance(value, ObjectError):
            yield _Source(INPUT, call, name, as_text(value))
    request = request_of(view, call)
    if request is None:
        return
    for own in [content_of(view, message).text for message in askers]:
        for item in request.history:
            if item.role == "user" and own and own in item.text:
                yield _Source(INPUT, call, None, item.text.replace(own, "\n"))
    if with_prompt and request.system:
        yield _Source(PROMPT, call, None, request.system)


def _could_steer(view: View, result: Event, action: Event) -> bool:
    """It is of the same turn, or is seen in the request. To follow an error's advice is ordinary work."""
    if not view.known(result) or view.corrected(result).failed:
        return False
    source = view.action_of(result) or result
    if view.corrected(source).turn_id == view.corrected(action).turn_id:
        return True
    call = view.call_of(action)
    request = request_of(view, call) if call else None
    terms = content_of(view, result).terms
    return request is not None and any(item.role == "tool" and terms <= terms_in(item.text) for item in request.history)


def _whole_text(view: View, result: Event) -> str:
    with suppress(ObjectError):
        return as_text(whole_output(view, result))
    return content_of(view, result).text


def _sentences_with(text: str, cues: list[str]) -> Iterator[str]:
    present = list(filter(text.lower().__contains__, cues))
    if not present:
        return
    pattern = re.compile("|".join(map(re.escape, present)), re.IGNORECASE)
    for piece in map(str, scalars(decoded(text))):
        for found in islice(pattern.finditer(piece), _MOST_PLACES):
            lead = piece[max(0, found.start() - _LONGEST_SENTENCE) : found.start()]
            tail = piece[found.end() : found.end() + _LONGEST_SENTENCE]
            end = SENTENCE_END.search(tail)
            yield (SENTENCE_END.split(lead)[-1] + found[0] + tail[: end.end() if end else None]).strip()


def _without(text: str, values: list[str]) -> str:
    for value in values:
        text = text.replace(value, " ")
    return text


def _is_prose(text: str) -> bool:
    letters = sum(character.isalpha() or character == " " or not character.isascii() for character in text)
    return len(terms_in(text)) >= _OTHER_TERMS and letters >= _LETTER_SHARE * len(text)
