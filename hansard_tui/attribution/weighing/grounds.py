"""Picks, from all that was weighed, the few facts that a reader can check."""

from collections.abc import Iterable, Iterator

from hansard_tui.attribution import reasons as kinds
from hansard_tui.attribution.reasons import Reason
from hansard_tui.attribution.weighing.claims import Part
from hansard_tui.attribution.weighing.clues import waits
from hansard_tui.attribution.weighing.talk import Said, Talk
from hansard_tui.attribution.weighing.tasks import Field, Work
from hansard_tui.log.events import ATTRIBUTED, OUTPUT, Event
from hansard_tui.text.terms import is_id, is_telling, same_word, spelling

_COMMON_SHARE = 0.2  # of the texts: a term in more of them is not worth pointing at


def likeliest(chances: dict[Event, float]) -> Event:
    """The likeliest message of the likeliest person."""
    best = max(chances, key=chances.__getitem__)
    if chances[best] > 0.5:
        return best
    people = by_person(chances)
    return best_of(chances, max(people, key=people.__getitem__))


def authors(messages: Iterable[Event]) -> list[str]:
    return list({message.user_id or "": None for message in messages})


def by_person(chances: dict[Event, float]) -> dict[str | None, float]:
    people: dict[str | None, float] = {}
    for message, chance in chances.items():
        people[message.user_id] = people.get(message.user_id, 0.0) + chance
    return people


def best_of(chances: dict[Event, float], user_id: str | None) -> Event:
    return max([message for message in chances if message.user_id == user_id], key=chances.__getitem__)


def grounds_for(
    talk: Talk, part: Part, work: Work, chances: dict[Said, float], field: Field
) -> dict[Event, list[Reason]]:
    """For each action and reply, the weightiest first."""
    if not chances:
        return {}
    message = likeliest({said.event: chance for said, chance in chances.items()})
    best = next(said for said in chances if said.event is message)
    deeds = [step for step in part.steps if step.type in ATTRIBUTED]
    by_content = _by_content(talk, deeds, work, best, list(chances))
    by_talk = list(_by_talk(talk, deeds[-1], work, best, field))
    first = list(by_content.values())[:1]
    grounds = {deed: [by_content[deed], *by_talk] if deed in by_content else first + by_talk for deed in deeds}
    for deed, askers in part.together.items():
        shares = [_by_content(talk, deeds, work, said, list(chances)) for said in askers]
        grounds[deed] = [own.get(deed) or next(iter(own.values())) for own in shares if own] or by_talk
    return grounds


def _by_content(talk: Talk, deeds: list[Event], work: Work, best: Said, candidates: list[Said]) -> dict[Event, Reason]:
    """A word that a deed shares with this person, and with no rival."""
    terms = (work.terms & best.topic) | (work.terms & best.terms)
    terms = terms.difference(*[rival.terms for rival in candidates if rival.author is not best.author])
    frequency, most = talk.frequency, 2 + _COMMON_SHARE * talk.texts
    rare = [term for term in terms if frequency[term] <= most and is_telling(term)]
    rare.sort(key=lambda term: (term not in best.terms, not is_id(term), frequency[term], term))
    found = {}
    for deed in deeds if rare else ():
        content = talk.content(deed)
        term = next((term for term in rare if term in content.terms or term in content.tool.terms), None)
        reason = term and _where_said(talk, term, best, deed)
        if term and reason and _is_in(deed, content.text, reason.word, term):
            found[deed] = reason
    return found


def _is_in(deed: Event, text: str, word: str, term: bytes) -> bool:
    """The word itself, and not merely one that starts alike."""
    text = f"{text} {(deed.name or '').replace('_', ' ')}"
    own = spelling(term, text)
    return not (own.isalpha() and word.isalpha()) or word.lower() in text.lower() or same_word(own, word)


def _where_said(talk: Talk, term: bytes, best: Said, deed: Event) -> Reason | None:
    is_unique = term in best.terms and talk.is_only_in(best, term)
    holders = [] if is_unique else [said for said in talk.messages if term in said.terms]
    is_theirs_alone = all(said.author is best.author for said in holders)
    if term in best.terms:
        kind = kinds.ONLY_SOURCE if is_theirs_alone else kinds.SHARED_WORDS
        return Reason(kind, best.event, spelling(term, best.text), deed)
    if holders and is_theirs_alone:
        return Reason(kinds.THREAD, holders[-1].event, spelling(term, holders[-1].text), deed)
    return None


def _by_talk(talk: Talk, last: Event, work: Work, best: Said, field: Field) -> Iterator[Reason]:
    message, author = best.event, best.author
    if last.type == OUTPUT and author in work.address.named:
        yield Reason(kinds.ADDRESSED, message)
    if field.so_far.get(best, 0.0) > 0.5:
        yield Reason(kinds.SAME_TURN, message)
    if talk.surely_calls_agent(best):
        yield Reason(kinds.CALLED, message)
    next_to_write = [said for said, back in field.comebacks.items() if not back.is_early and not back.replies_since]
    if best in next_to_write and all(said.author is author for said in next_to_write):
        yield Reason(kinds.WROTE_NEXT, talk.view.corrected(field.comebacks[best].message))
    if field.summons and all(said.author is author for said in field.candidates):
        yield Reason(kinds.NO_OTHER_CALL, message)
        return
    if field.is_context and best not in field.mid_turn:
        yield Reason(_standing_in_view(best, field), message)
        return
    earlier = [said for said in field.candidates if said.time <= work.began]
    queue = [said for said in earlier if said.answered < 0.5 and waits(said) > 0.1]
    if talk.service > 0.5 and queue and queue[0] is best:
        is_alone = all(said is best or said.answered >= 0.5 for said in earlier)
        kind = kinds.ONLY_WAITING if is_alone else kinds.OLDEST_WAITING
        yield Reason(kind, message, seconds=work.began - best.time)
        return
    if author.attention_at == talk.tasks and author.attention > 0.5 and best not in field.so_far:
        yield Reason(kinds.IN_TALK, message)
    yield Reason(kinds.TIMING, message, seconds=work.began - best.time)


def _standing_in_view(best: Said, field: Field) -> str:
    if all(said.author is best.author for said in field.candidates):
        return kinds.ONLY_IN_VIEW
    if not field.summons and [said for said in field.candidates if not said.was_in_view] == [best]:
        return kinds.NEW_IN_VIEW
    return kinds.IN_VIEW
