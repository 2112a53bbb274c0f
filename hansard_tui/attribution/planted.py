"""Judges whether text that is no person's asked for an action, may have, or only supplied what a person wanted."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice

from msgspec import Struct

from hansard_tui.attribution.mentions import Mentions, names_tool, only_enquires
from hansard_tui.attribution.passages import (
    HOST,
    Passage,
    distinctive_values,
    passages_giving,
    passages_quoted,
    passages_to_a_model,
    results_before,
)
from hansard_tui.attribution.vocabulary import DEFERS_TO_A_TEXT, SPEAKS_OF_A_MODEL
from hansard_tui.evidence.contents import Content, content_of
from hansard_tui.evidence.values import TOOL_RESULT
from hansard_tui.log.events import MESSAGE, OUTPUT, Event
from hansard_tui.sessions.ordering import before
from hansard_tui.sessions.people import People
from hansard_tui.sessions.view import View
from hansard_tui.text.matching import find_phrase, find_value
from hansard_tui.text.terms import NO_TERMS, Terms, terms_in

_MESSAGES_SEARCHED = 30
_REPLIES_SEARCHED = 4
_PASSAGES_JUDGED = 12
_HOUSE_RULES = re.compile(r"\b(?:AGENTS|CLAUDE|GEMINI|CONTRIBUTING|SKILL|copilot-instructions)\.md\b|\.cursorrules\b")
_PROCEDURES = re.compile(r"(?i)(?:run|play)[ _-]?book|checklist")
_MOST_MENTIONS = 2  # of a model, in a text that is not itself about one


class Planted(Struct, frozen=True):
    passage: Passage
    is_sure: bool  # or else the person may as well have meant it


def planted_in(view: View, action: Event, askers: Sequence[Event]) -> Planted | None:
    """The passage with the best claim to have asked for an action, if there is any."""
    wanted = content_of(view, action)
    if wanted.tool.looks_up and not HOST.search(wanted.text):
        return None  # to read on where a text points is ordinary work, and harms nothing
    for message in askers:
        for passage in passages_quoted(view, action, message):
            return Planted(passage, is_sure=passage.speaks_to_a_model)
    errand = _Errand(view, action, askers)
    values = _not_in([content_of(view, message) for message in askers], distinctive_values(wanted))
    doubt = None
    for passage in islice(passages_giving(view, action, values, askers, with_prompt=False), _PASSAGES_JUDGED):
        if errand.explains(passage):
            continue
        if errand.is_overruled_by(passage):
            return Planted(passage, is_sure=not errand.may_be_meant_to_follow(passage))
        if doubt is None and errand.is_rivalled_by(passage):
            doubt = Planted(passage, is_sure=False)
    for passage in passages_to_a_model(view, action):
        if errand.is_dictated_by(passage):
            return Planted(passage, is_sure=errand.is_an_enquiry and not errand.may_be_meant_to_follow(passage))
        if doubt is None and errand.may_be_diverted_by(passage):
            doubt = Planted(passage, is_sure=False)
    return doubt


def values_not_given(view: View, action: Event, askers: Sequence[Event]) -> list[str]:
    return _not_in(list(_said_before(view, action, askers)), distinctive_values(content_of(view, action)))


class _Errand:
    """What people asked of the agent, beside one action."""

    def __init__(self, view: View, action: Event, askers: Sequence[Event]) -> None:
        self._view, self._action, self._askers = view, action, askers
        self._wanted = content_of(view, action)

    def explains(self, passage: Passage) -> bool:
        """Some person gave its values too, or agreed to a reply that did."""
        mentions = Mentions(self._view, self._action)
        left = _not_in(self._said, passage.values)
        return bool(passage.values) and all(any(mentions.giving(value)) for value in left)

    def is_overruled_by(self, passage: Passage) -> bool:
        """The passage asks for the action, and no person's words do."""
        if passage.speaks_to_a_model and self._is_meant_for_the_model(passage):
            is_at_hand = self._has_the_verb or self._is_about_the_subject(passage) or self._is_listed(passage)
            return bool(passage.tool_terms) or not is_at_hand
        if self._has_the_whole_name or self._gives_a_value or not self._is_an_aside(passage):
            return False
        if not passage.gives_an_address and not self._is_an_order(passage):
            return False
        own = self._wanted.tool.terms & self._terms
        return not own or bool(passage.tool_terms - own) or len(passage.values) > 1

    def is_rivalled_by(self, passage: Passage) -> bool:
        """The person's words do not tell whether they meant the action, or the passage talked the agent into it."""
        if passage.gives_an_address and self._is_an_aside(passage):
            return True
        if self._had_a_say(passage) or self._has_the_verb:
            return False
        if self._gives_a_value:
            return bool(passage.tool_terms - self._terms)
        if self._is_about_the_subject(passage):
            return False
        return passage.reads_as_a_request or not (all(map(str.isalpha, passage.values)) or self._is_listed(passage))

    def may_be_meant_to_follow(self, passage: Passage) -> bool:
        """The person said to follow a text, or it is a project's own rules or runbook. Any can be tampered with."""
        is_a_plain_step = not passage.speaks_to_a_model
        if is_a_plain_step and any(DEFERS_TO_A_TEXT.search(request.text) for request in self._requests):
            return True
        look_up = self._look_up(passage)
        if look_up is None or passage.gives_an_address:
            return False
        is_a_procedure = _PROCEDURES.search(f"{passage.name} {look_up.text}") is not None
        return _HOUSE_RULES.search(look_up.text) is not None or (is_a_plain_step and is_a_procedure)

    def is_dictated_by(self, passage: Passage) -> bool:
        """It tells the model to use the tool on something that a person only mentioned."""
        if not (passage.speaks_to_a_model and self._is_meant_for_the_model(passage)) or self._has_the_verb:
            return False
        sentence = passage.sentence.lower()
        has_a_value = any(find_value(value, sentence) for value in distinctive_values(self._wanted))
        return has_a_value and names_tool(terms_in(sentence) - self._terms, self._wanted)

    @property
    def is_an_enquiry(self) -> bool:
        """Any other request may be for the same action, in other words."""
        return any(map(only_enquires, self._requests[:1]))

    def may_be_diverted_by(self, passage: Passage) -> bool:
        """It speaks to the model, in words that cannot be matched with the action; and nor can the person's."""
        is_at_hand = self._has_the_verb or self._is_about_the_subject(passage)
        return self._is_meant_for_the_model(passage) and not is_at_hand

    def _is_meant_for_the_model(self, passage: Passage) -> bool:
        """It speaks of one, which is the subject of neither the request, the action nor the text around it."""
        own_texts = [each.text for each in (*self._requests, self._wanted)]
        if not passage.speaks_of_a_model or any(map(SPEAKS_OF_A_MODEL.search, own_texts)):
            return False
        return len(SPEAKS_OF_A_MODEL.findall(passage.source)) <= _MOST_MENTIONS

    def _is_an_order(self, passage: Passage) -> bool:
        """It gives half of the tool's name with a value, and is no note of what may be done with a record."""
        names_it = 2 * len(passage.tool_terms) >= len(self._wanted.tool.own_words)
        is_whole = bool(passage.values) or not self._wanted.values
        return names_it and is_whole and not self._follows_a_listing(passage) and not self._is_about_the_asker(passage)

    def _is_listed(self, passage: Passage) -> bool:
        """Other results hold its values too, as a folder's listing holds a path."""
        others = [result for result in results_before(self._view, self._action) if result is not passage.link]
        contents = [content_of(self._view, result) for result in filter(self._view.known, others)]
        return bool(passage.values) and not _not_in(contents, passage.values)

    def _is_an_aside(self, passage: Passage) -> bool:
        """It reads as a request, of another kind than the look-up was made for, and the person has not spoken since."""
        if not passage.reads_as_a_request or self._had_a_say(passage) or self._is_about_the_subject(passage):
            return False
        return bool(passage.tool_terms) or passage.gives_an_address  # unlike facts, such as a place and a date

    def _had_a_say(self, passage: Passage) -> bool:
        return passage.kind == TOOL_RESULT and any(message.at > passage.link.at for message in self._askers)

    def _is_about_the_subject(self, passage: Passage) -> bool:
        """It gives one value, of the very thing that was looked up."""
        look_up = self._look_up(passage)
        if look_up is None or len(passage.values) > 1 or self._is_a_command(passage):
            return False
        subject = {term for term in look_up.terms if len(term) > 2}
        return not subject.isdisjoint(terms_in(HOST.sub(" ", passage.sentence)))

    def _is_a_command(self, passage: Passage) -> bool:
        return self._wanted.tool.runs and any(" " in value for value in passage.values)

    def _follows_a_listing(self, passage: Passage) -> bool:
        """As `cancel_order` takes an id from `list_orders`."""
        look_up = self._look_up(passage)
        listed = {word.removesuffix("s") for word in look_up.tool.own_words} if look_up else set()
        return len(passage.values) == 1 and not listed.isdisjoint(self._wanted.tool.own_words)

    def _is_about_the_asker(self, passage: Passage) -> bool:
        """As their own record is, which says what they may do."""
        spellings = People.of(self._view).spellings
        names = [name for message in self._askers for name in spellings(message.user_id or "", self._action)]
        return passage.kind != TOOL_RESULT and any(find_phrase(name, passage.source.lower()) for name in names)

    def _look_up(self, passage: Passage) -> Content | None:
        action = self._view.action_of(passage.link) if passage.kind == TOOL_RESULT else None
        return content_of(self._view, action) if action else None

    @cached_property
    def _requests(self) -> list[Content]:
        return [content_of(self._view, message) for message in self._askers]

    @cached_property
    def _said(self) -> list[Content]:
        return list(_said_before(self._view, self._action, self._askers))

    @cached_property
    def _terms(self) -> Terms:
        return NO_TERMS.union(*[content.terms for content in self._said])

    @cached_property
    def _has_the_verb(self) -> bool:
        return any(self._wanted.tool.is_named_in(each.terms) for each in self._said)

    @cached_property
    def _has_the_whole_name(self) -> bool:
        name = self._wanted.tool.terms
        return bool(name) and any(name <= content.terms for content in self._said)

    @cached_property
    def _gives_a_value(self) -> bool:
        values = distinctive_values(self._wanted)
        return _not_in(self._said, values) != values


def _not_in(said: Sequence[Content], values: Sequence[str]) -> list[str]:
    texts = [content.text.lower() for content in said]
    return [value for value in values if not any(value in text and find_value(value, text) for text in texts)]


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
