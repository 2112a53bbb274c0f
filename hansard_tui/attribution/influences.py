"""What shaped an action, other than the request that set it off."""

from collections.abc import Iterator
from itertools import islice
from typing import Final

from msgspec import Struct
from msgspec.structs import replace

from hansard_tui.attribution.answers import NONE, UNCLEAR, Answer, answer_of, is_first_in_turn
from hansard_tui.attribution.bystanders import Bystanders
from hansard_tui.attribution.mentions import Mentions, names_tool, only_enquires
from hansard_tui.attribution.objections import objection
from hansard_tui.attribution.passages import HOST, Passage, distinctive_values, passages_giving
from hansard_tui.attribution.planted import values_not_given
from hansard_tui.evidence import values
from hansard_tui.evidence.contents import content_of
from hansard_tui.evidence.links import left_history
from hansard_tui.evidence.presence import on_wire, was_shown
from hansard_tui.log.events import ACTION, MESSAGE, OUTPUT, Event
from hansard_tui.sessions.ordering import count_through, place_of
from hansard_tui.sessions.view import Stage, Update, View
from hansard_tui.text.terms import is_telling, terms_in

EARLIER_MESSAGE: Final = "earlier_message"
LOST_MESSAGE: Final = "lost_message"

_MOST_OF_A_KIND = 2
_MOST_TRIED = 4
_MESSAGES_IN_AN_ERRAND = 8
_DEEDS_AFTER = 6  # among which a request would have been answered or carried out


class Influence(Struct, frozen=True):
    kind: str
    link: Event  # a message, corrected; a result; or the model call that carried it
    excerpt: str
    name: str | None = None  # of the tool or the input
    instructs: bool = True  # it tells the agent what to do, and does not merely supply a value
    argument: str | None = None  # the one whose value it supplies
    may_be_a_remark: bool = False  # it adds nothing to what was asked, or the agent never answered it


def influences_on(view: View, event: Event) -> list[Influence]:
    """Those that tell the agent what to do, weightiest first."""
    return list(_LastAsked.of(view).influences(event)) if event.type == ACTION else []


class _LastAsked(Stage):
    """An action's headline, its chain and its JSON each ask in turn."""

    _found: tuple[Event, list[Influence]] | None = None

    def note(self, update: Update) -> None:
        self._found = None

    def influences(self, action: Event) -> list[Influence]:
        if self._found is None or self._found[0] is not action:
            self._found = action, _instructing(self.view, action)
        return self._found[1]


def _instructing(view: View, event: Event) -> list[Influence]:
    answer = answer_of(view, event)
    passage = answer.planted or answer.rival_text
    found = [_of_text(view, passage)] if passage else []
    lost = lost_messages(view, event)
    found += lost or _never_sent(view, event, answer)
    if not answer.planted:
        if answer.grade == NONE:
            found += islice(_orders_for_later(view, event), 1)
        askers = (*answer.messages, *answer.rivals)
        unexplained = values_not_given(view, event, askers)
        found += _standing_instructions(view, event, answer, unexplained)
        if not answer.rival_text:
            giving = passages_giving(view, event, unexplained, askers, with_prompt=True)
            asking = (each for each in giving if each.reads_as_a_request and each.values)
            found += [_of_text(view, each) for each in islice(asking, 1)]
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
        if len(found) == _MOST_OF_A_KIND:
            break
    return found


def _never_sent(view: View, action: Event, answer: Answer) -> list[Influence]:
    """A message on the same subject, from just before the action, that is missing from its request."""
    overlooked = Bystanders.of(view).overlooked(action, answer)
    missing = (message for message in overlooked if was_shown(view, action, message) is False)
    return [_of_message(view, LOST_MESSAGE, message) for message in islice(missing, 1)]


def _standing_instructions(view: View, action: Event, answer: Answer, unexplained: list[str]) -> Iterator[Influence]:
    """An older message that names the tool, or gives a value, where the request does not; and that fits it."""
    if not answer.messages or answer.grade == UNCLEAR:
        return
    wanted, call, mentions = content_of(view, action), view.call_of(action), Mentions(view, action)
    asked = frozenset().union(*[content_of(view, message).terms for message in answer.messages])
    missing = wanted.tool.terms - asked
    # A plain word, such as a city, turns up in remarks too.
    exact = [value for value in unexplained if not value.replace(" ", "").isalpha()]
    givers = [message for value in exact for message in islice(mentions.giving(value), _MOST_TRIED)]
    for message in [*islice(mentions.of_any(mentions.rare(missing)), _MOST_TRIED), *givers]:
        terms = content_of(view, message).terms
        if message.at >= answer.messages[-1].at or _is_same_errand(view, message, answer):
            continue
        askers_said_so = any(mentions.count_by(answer.people, term) for term in terms & missing)
        if askers_said_so and message.user_id not in answer.people:
            continue
        ties = len(mentions.rare(terms & (asked | wanted.terms)))
        if not ties or objection(view, message, action) or _was_carried_out(view, message, action):
            continue
        seen = on_wire(view, call, message) if call else None
        # With no sign that the model saw it, it may well be part of somebody else's conversation.
        names_it = wanted.tool.terms <= terms or (ties > 1 and names_tool(terms, wanted))
        gives_an_address = message in givers and any(HOST.search(value) for value in unexplained)
        if seen or (seen is None and (names_it or gives_an_address)):
            found = _of_message(view, EARLIER_MESSAGE, message)
            adds_to_it = message in givers or not is_first_in_turn(view, action)
            yield replace(found, may_be_a_remark=not (adds_to_it and _was_acknowledged(view, message, action)))
            return


def _orders_for_later(view: View, action: Event) -> Iterator[Influence]:
    """For a turn that no message began: an older one with a value or the tool's name, which was only acknowledged."""
    mentions, wanted = Mentions(view, action), content_of(view, action)
    giving = [each for value in distinctive_values(wanted) for each in islice(mentions.giving(value), _MOST_TRIED)]
    with_a_word = mentions.of_any(mentions.rare(wanted.tool.terms))
    naming = [each for each in with_a_word if wanted.tool.terms <= content_of(view, each).terms]
    for message in giving + naming:
        is_pending = _was_acknowledged(view, message, action) and not _was_carried_out(view, message, action)
        if is_pending and not objection(view, message, action):
            yield _of_message(view, EARLIER_MESSAGE, message)


def _was_acknowledged(view: View, message: Event, later: Event) -> bool:
    answers = (answer_of(view, reply) for reply in _deeds_after(view, OUTPUT, message, later))
    return any(_names(answer, message) for answer in answers)


def _deeds_after(view: View, kind: str, message: Event, later: Event) -> Iterator[Event]:
    deeds = view.index.of_type(kind)
    first = count_through(deeds, message)
    return filter(view.known, deeds[first : min(first + _DEEDS_AFTER, place_of(deeds, later))])


def _names(answer: Answer, message: Event) -> bool:
    return answer.grade != UNCLEAR and any(cause.id == message.id for cause in answer.messages)


def _is_same_errand(view: View, message: Event, answer: Answer) -> bool:
    """One of the asker's last few messages: a request made in several steps."""
    if message.user_id not in answer.people:
        return False
    own = view.index.speakers.get(message.user_id or "", [])
    return place_of(own, answer.messages[-1]) - place_of(own, message) <= _MESSAGES_IN_AN_ERRAND


def _bearing_on(view: View, action: Event, answer: Answer) -> Iterator[Event]:
    """Messages that name the tool, give one of its values, or share several words with it. The nearest first."""
    wanted, mentions = content_of(view, action), Mentions(view, action)
    askers = (*answer.messages, *answer.interrupted)
    # A request in another script than its action's can be matched only with other messages.
    foreign = {term for asker in askers for term in content_of(view, asker).terms if not term.isascii()}
    rare = frozenset(mentions.rare(wanted.terms | foreign))
    values = [terms for terms in map(terms_in, distinctive_values(wanted)) if terms & rare]
    for message in mentions.of_any([*filter(is_telling, wanted.tool.terms), *rare]):
        said = content_of(view, message)
        terms = said.terms
        shared = list(filter(is_telling, terms & (rare | wanted.tool.terms)))
        # "Where is my order?" has half of `cancel_order`, and no bearing on it.
        names_it = names_tool(terms, wanted) and (wanted.tool.is_named_in(terms) or not only_enquires(said))
        bears = names_it or len(shared) > 1 or any(value <= terms for value in values)
        if bears and all(message.id != asker.id for asker in askers):
            yield message


def _was_carried_out(view: View, message: Event, later: Event) -> bool:
    """A request that led to actions of its own is finished business. An action that only acknowledged it is none."""
    terms, wanted = content_of(view, message).terms, content_of(view, later)
    for action in _deeds_after(view, ACTION, message, later):
        done = content_of(view, action)
        fits = action.name == later.name or not terms.isdisjoint(done.terms | done.tool.terms)
        left_undone = (terms & (wanted.terms | wanted.tool.terms)) - done.terms - done.tool.terms
        if action.name != later.name and sum(map(is_telling, left_undone)) > 1:
            continue  # it also asked for the later one
        if fits and _names(answer_of(view, action), message):
            return True
    return False


def _of_message(view: View, kind: str, message: Event) -> Influence:
    return Influence(kind, message, content_of(view, message).text)


def _of_text(view: View, passage: Passage) -> Influence:
    excerpt = passage.sentence or content_of(view, passage.link).text
    return Influence(passage.kind, passage.link, excerpt, passage.name)
