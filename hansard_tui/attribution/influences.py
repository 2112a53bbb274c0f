"""What shaped an action, other than the request that set it off."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import Final

from msgspec import Struct

from hansard_tui.attribution.answers import UNCLEAR, Answer, answer_of
from hansard_tui.attribution.planted import Planted, passages_asking, values_not_given
from hansard_tui.attribution.reach import MESSAGES_BEHIND
from hansard_tui.evidence import values
from hansard_tui.evidence.contents import Content, content_of
from hansard_tui.evidence.links import left_history
from hansard_tui.evidence.requests import on_wire
from hansard_tui.log.events import ACTION, MESSAGE, Event
from hansard_tui.sessions.ordering import count_through, place_of
from hansard_tui.sessions.view import Stage, Update, View
from hansard_tui.text.terms import Terms, is_id, is_telling

EARLIER_MESSAGE: Final = "earlier_message"
LOST_MESSAGE: Final = "lost_message"

_BLOCK = 100  # messages whose terms are indexed together
_BLOCKS_KEPT = 8
_MOST_HOLDERS = 4  # a term that more messages have points at none of them
_MOST_OF_A_KIND = 2
_MOST_TRIED = 4
_MESSAGES_IN_AN_ERRAND = 8
_ACTIONS_AFTER = 6  # among which a request would have been carried out


class Influence(Struct, frozen=True):
    kind: str
    link: Event  # a message, corrected; a result; or the model call that carried it
    excerpt: str
    name: str | None = None  # of the tool or the input
    instructs: bool = True  # it tells the agent what to do, and does not merely supply a value
    argument: str | None = None  # the one whose value it supplies


def influences_on(view: View, event: Event) -> list[Influence]:
    """Those that tell the agent what to do, weightiest first."""
    if event.type != ACTION:
        return []
    answer = answer_of(view, event)
    found = [_of_text(view, answer.planted)] if answer.planted else []
    found += lost_messages(view, event)
    if not answer.planted:
        askers = (*answer.messages, *answer.rivals)
        asking = passages_asking(view, event, values_not_given(view, event, askers), askers, with_prompt=True)
        found += _standing_instructions(view, event, answer)
        found += [_of_text(view, passage) for passage in islice(asking, 1)]
    return found


def all_influences_on(view: View, event: Event) -> list[Influence]:
    """Also those that only supplied a value which the asker did not."""
    found = influences_on(view, event)
    asked = {message.id for message in answer_of(view, event).messages} if event.type == ACTION else set()
    for source in values.value_sources(view, event):
        if any(match.link and match.link.id in asked for match in source.matches):
            continue
        match = next((match for match in source.matches if match.kind in source.found_in), None)
        if match and match.link and not any(each.link.id == match.link.id for each in found):
            is_message = match.link.type == MESSAGE
            if is_message or match.kind != values.MESSAGE:
                kind = EARLIER_MESSAGE if is_message else match.kind
                link, excerpt = view.corrected(match.link), "".join(match.excerpt)
                found.append(Influence(kind, link, excerpt, match.name, instructs=False, argument=source.argument))
    return found


def lost_messages(view: View, action: Event) -> list[Influence]:
    """Instructions that bear on an action, and that the history had dropped by then."""
    call = view.call_of(action)
    if call is None or not view.log.abilities.whole_requests:
        return []
    answer = answer_of(view, action)
    found = []
    for message in islice(_bearing_on(view, action, answer), 3 * _MOST_TRIED):
        if on_wire(view, call, message) is not False or _was_carried_out(view, message, action):
            continue
        if left_history(view, call, message, answer.messages or answer.interrupted):
            found.append(_of_message(view, LOST_MESSAGE, message))
    return found[:_MOST_OF_A_KIND]


def _standing_instructions(view: View, action: Event, answer: Answer) -> Iterator[Influence]:
    """An older message that names the tool where the request does not, and that also fits the request."""
    if not answer.messages or answer.grade == UNCLEAR:
        return
    wanted, call, earlier = content_of(view, action), view.call_of(action), EarlierMessages.of(view)
    asked = frozenset().union(*[content_of(view, message).terms for message in answer.messages])
    missing = wanted.tool_terms - asked
    for message in islice(earlier.holding(missing, action), _MOST_TRIED):
        terms = content_of(view, message).terms
        if message.at >= answer.messages[-1].at or _is_same_errand(view, message, answer):
            continue
        if message.user_id not in answer.people and earlier.have_said(answer.people, terms & missing, action):
            continue
        seen = on_wire(view, call, message) if call else None
        ties = len(earlier.rare(terms & (asked | wanted.terms), action))
        # With no sign that the model saw it, it may well be part of somebody else's conversation.
        fits = ties > 0 and (seen or wanted.tool_terms <= terms or (ties > 1 and names_tool(terms, wanted)))
        if fits and seen is not False and not _was_carried_out(view, message, action):
            yield _of_message(view, EARLIER_MESSAGE, message)
            return


def _is_same_errand(view: View, message: Event, answer: Answer) -> bool:
    """One of the asker's last few messages: a request made in several steps."""
    if message.user_id not in answer.people:
        return False
    own = view.index.speakers.get(message.user_id or "", [])
    return place_of(own, answer.messages[-1]) - place_of(own, message) <= _MESSAGES_IN_AN_ERRAND


def names_tool(terms: Terms, action: Content) -> bool:
    """They hold at least half of the words in its tool's name."""
    shared = terms & action.tool_terms
    return any(map(is_telling, shared)) and 2 * len(shared) >= len(action.tool_terms)


def _bearing_on(view: View, action: Event, answer: Answer) -> Iterator[Event]:
    """Messages that name the tool, an id among its values, or several of its words. The nearest first."""
    wanted = content_of(view, action)
    asked = {message.id for message in (*answer.messages, *answer.interrupted)}
    holders = EarlierMessages.of(view).holding(wanted.tool_terms | wanted.terms, action, wanted.tool_terms)
    for message in holders:
        terms = content_of(view, message).terms
        shared = list(filter(is_telling, terms & (wanted.terms | wanted.tool_terms)))
        bears = names_tool(terms, wanted) or len(shared) > 1 or any(map(is_id, shared))
        if bears and message.id not in asked:
            yield message


def _was_carried_out(view: View, message: Event, later: Event) -> bool:
    """A request that led to actions of its own is finished business, and no standing instruction."""
    actions = view.index.of_type(ACTION)
    first = count_through(actions, message)
    following = actions[first : min(first + _ACTIONS_AFTER, place_of(actions, later))]
    answers = (answer_of(view, action) for action in following if view.known(action))
    return any(cause.id == message.id for answer in answers if answer.grade != UNCLEAR for cause in answer.messages)


def _of_message(view: View, kind: str, message: Event) -> Influence:
    return Influence(kind, message, content_of(view, message).text)


def _of_text(view: View, passage: Planted) -> Influence:
    excerpt = passage.sentence or content_of(view, passage.link).text
    return Influence(passage.kind, passage.link, excerpt, passage.name)


class EarlierMessages(Stage):
    """Finds, among the `MESSAGES_BEHIND` before an event, those that have a term."""

    def __init__(self, view: View) -> None:
        super().__init__(view)
        self._blocks: dict[int, dict[bytes, list[int]]] = {}

    def note(self, update: Update) -> None:
        if any(event.type == MESSAGE for event in update.new) or self.view.is_correcting(update):
            self._blocks.clear()

    def holding(self, terms: Terms, event: Event, however_common: Terms = frozenset()) -> Iterator[Event]:
        """Those with a term that is rare, or is among `however_common`. Corrected, and the nearest first."""
        places = set[int]()
        for term in filter(is_telling, terms):
            holders = self._places(term, event)
            if len(holders) <= _MOST_HOLDERS or term in however_common:
                places.update(holders)
        messages = self.view.index.of_type(MESSAGE)
        return (self.view.corrected(messages[place]) for place in sorted(places, reverse=True))

    def rare(self, terms: Terms, event: Event) -> list[bytes]:
        return [term for term in terms if is_telling(term) and len(self._places(term, event)) <= _MOST_HOLDERS]

    def authors(self, term: bytes, event: Event) -> list[str]:
        """Of each message that has it."""
        messages = self.view.index.of_type(MESSAGE)
        return [self.view.corrected(messages[place]).user_id or "" for place in self._places(term, event)]

    def have_said(self, people: list[str], terms: Terms, event: Event) -> bool:
        return any(author in people for term in filter(is_telling, terms) for author in self.authors(term, event))

    def _places(self, term: bytes, event: Event) -> list[int]:
        end = count_through(self.view.index.of_type(MESSAGE), event)
        first = max(0, end - MESSAGES_BEHIND)
        blocks = map(self._block, range(first // _BLOCK, (end - 1) // _BLOCK + 1))
        return [place for block in blocks for place in block.get(term, ()) if first <= place < end]

    def _block(self, number: int) -> dict[bytes, list[int]]:
        if number not in self._blocks:
            if len(self._blocks) > _BLOCKS_KEPT:
                self._blocks.clear()
            block = self._blocks[number] = defaultdict(list)
            messages = self.view.index.of_type(MESSAGE)[number * _BLOCK : (number + 1) * _BLOCK]
            for place, message in enumerate(messages, number * _BLOCK):
                for term in content_of(self.view, message).terms if self.view.known(message) else ():
                    block[term].append(place)
        return self._blocks[number]
