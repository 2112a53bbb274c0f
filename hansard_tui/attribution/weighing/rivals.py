"""Keeps in the running a person whose message came for a turn, and for whom the turn did nothing else.

Words that an action shares with a message show what it is about, and not who asked: one person reports a fault or
objects, and another says "do it". The weights cannot know this: in their data each person has a subject of their own.
"""

import re
from collections.abc import Set

from msgspec import Struct

from hansard_tui.attribution.bounds import AHEAD
from hansard_tui.attribution.weighing.claims import Part
from hansard_tui.attribution.weighing.handles import PERHAPS, SURELY
from hansard_tui.attribution.weighing.talk import Said, Talk
from hansard_tui.attribution.weighing.tasks import BURST_S, Field, Task, Work
from hansard_tui.evidence.tools import Tool
from hansard_tui.log.events import ACTION, Event
from hansard_tui.text.terms import is_id, is_telling, terms_in

Chances = dict[Said, float]

# The least chance that a rival is left with.
_RULED_OUT, _IN_THE_RUNNING, _LEVEL, _AHEAD = 0.0, 0.2, 0.5, 0.75
_NEARLY_ALL, _SELDOM = 0.9, 0.4
_CLAUSE_END = re.compile(r"[.,;:!?]\s|\n|\S*@\S+")
_LEADING_WORDS = 4
_SCANNED_CHARACTERS = 600


class _Favourite(Struct):
    """The message that the weights put first, and what speaks for its being a request."""

    said: Said
    mentions_agent: float
    names_the_tool: bool  # as a request does
    is_spent: bool  # its author has nothing waiting, as an earlier turn took it up
    was_let_lie: bool  # by an idle agent, until the turn's trigger came


def account_for(talk: Talk, work: Work, chances: Chances, field: Field) -> None:
    """A reply alone does not settle a call on the agent: it may only announce the action."""
    for said in field.came_for_turn:
        if chances.get(said, 0.0) > 0.5 and (work.acts or not talk.mentions_agent(said)):
            is_plain = said.author in work.address.named or _tells_of(work.terms, said, field)
            said.is_accounted_for = is_plain


def passed_over(talk: Talk, work: Work, field: Field, chances: list[Chances]) -> list[Said]:
    """Messages that came for a turn, or still call on the agent, of people whom no part of its task is put down to."""
    served = {max(own, key=own.__getitem__).author for own in chances if own}
    waiting = [said for said in field.candidates if said.answered < 0.5] if work.acts else []
    calling = [said for said in waiting if talk.surely_calls_agent(said)]
    rivals = dict.fromkeys(filter(None, [*calling, *field.came_for_turn, field.trigger]))
    return [said for said in rivals if said.author not in served]


def with_rival(
    talk: Talk, task: Task, part: Part, work: Work, chances: Chances, field: Field, rivals: list[Said]
) -> tuple[Chances, Said | None]:
    """The chances of one part, and the rival who stays in the running. A recorded cause leaves no room for one."""
    if any(talk.view.corrected(step).causes for step in part.steps):
        return chances, None
    best = max(chances, key=chances.__getitem__)
    theirs = [best, *(said for said in field.came_for_turn if said.author is best.author)]
    tools = [talk.content(step).tool for step in part.steps if step.type == ACTION]
    favourite = _Favourite(
        best,
        mentions_agent=max(map(talk.mentions_agent, theirs)),
        names_the_tool=any(tool.is_named_in(best.terms) and _leads_with(tool, best.text) for tool in tools),
        is_spent=all(said.answered > _NEARLY_ALL and said.came_for != task.turn_id for said in theirs),
        was_let_lie=all(_was_let_lie(said, field) for said in theirs),
    )
    shares = {rival: _share(talk, task, work, field, favourite, rival) for rival in rivals}
    rival = max(reversed(rivals), key=shares.__getitem__)
    share, own = shares[rival], chances.get(rival, 0.0)
    if share <= own:
        return chances, rival if share else None
    rest = (1 - share) / (1 - own)
    return {said: chance * rest for said, chance in chances.items()} | {rival: share}, rival


def who_broke_in(talk: Talk, deed: Event, work: Work, field: Field) -> tuple[Event, ...]:
    """Messages from the middle of a turn that alone have a word of an action, or that call on the agent.

    With no recorded request, a call may as well be waiting for a turn of its own.
    """
    if deed.type != ACTION:
        return ()
    values = work.values & talk.content(deed).terms
    found = []
    for said in field.mid_turn:
        new_words = (term for term in values & said.terms if talk.is_only_in(said, term))
        is_call = talk.surely_calls_agent(said) and talk.view.call_of(deed) is not None
        if said.event.at <= deed.at and (is_call or any(map(is_telling, new_words))):
            found.append(said.event)
    return tuple(found)


def _share(talk: Talk, task: Task, work: Work, field: Field, favourite: _Favourite, rival: Said) -> float:
    best, is_named = favourite.said, favourite.names_the_tool
    lead = talk.mentions_agent(rival) - favourite.mentions_agent
    if (lead < 0 and favourite.mentions_agent == SURELY) or _is_apart(best, rival):
        return _RULED_OUT
    if best.is_overheard:
        return _AHEAD
    if rival is field.trigger and favourite.was_let_lie:
        if is_named and lead <= PERHAPS:
            return _LEVEL if lead > 0 else _IN_THE_RUNNING
        return _AHEAD
    if rival not in field.came_for_turn:  # it may be waiting for a turn of its own
        return _IN_THE_RUNNING if lead > PERHAPS and not is_named else _RULED_OUT
    if lead > PERHAPS:
        return _LEVEL if is_named or talk.attention(best.author) > _NEARLY_ALL else _AHEAD
    if lead > 0:
        return _IN_THE_RUNNING if is_named else _LEVEL
    if not work.acts:
        has_bare_name = best.author in work.address.named and not work.address.is_marked
        return _IN_THE_RUNNING if has_bare_name and rival.asks and not best.asks else _RULED_OUT
    if _is_served_later(talk, task, rival, field):
        return _RULED_OUT
    if favourite.is_spent:
        return _IN_THE_RUNNING if is_named else _AHEAD
    # "Did anyone restart it?" "No, go ahead." Or "Marvin, do that".
    may_be_answered = rival.time > best.time and (best.asks or rival.call.opening is not None)
    if (is_named and not may_be_answered) or _is_addressed(best, work):
        return _RULED_OUT
    return _LEVEL if _share_a_subject(talk, work, best, rival) else _IN_THE_RUNNING


def _leads_with(tool: Tool, text: str) -> bool:
    """Early in a clause, as in "can you please restart it", and not as in "last time we had to restart it"."""
    openings = (" ".join(clause.split()[:_LEADING_WORDS]) for clause in _CLAUSE_END.split(text[:_SCANNED_CHARACTERS]))
    return any(tool.is_named_in(terms_in(opening)) for opening in openings)


def _share_a_subject(talk: Talk, work: Work, best: Said, rival: Said) -> bool:
    """These two alone have used an id of the action, or a word of its reply: one may only have asked about it."""
    subject = work.told.union(filter(is_id, work.values))
    return any(is_telling(term) and talk.frequency[term] <= 2 for term in subject & rival.terms & best.terms)


def _tells_of(terms: Set[bytes], said: Said, field: Field) -> bool:
    """They hold a word of its thread that nobody else's message has."""
    others = [other.terms for other in field.candidates if other.author is not said.author]
    return any(map(is_telling, said.topic.intersection(terms).difference(*others)))


def _is_served_later(talk: Talk, task: Task, rival: Said, field: Field) -> bool:
    """A later reply may only report this action in the rival's words, unless turns here serve people in a row."""
    goes_round = talk.habits.stays.mean < _SELDOM
    later = [step for step in _later_steps(task) if goes_round or step.type == ACTION]
    return any(_tells_of(talk.content(step).terms, rival, field) for step in later)


def _later_steps(task: Task) -> list[Event]:
    """What its turn goes on to do and say, as far as it may look."""
    steps: list[Event] = []
    later, horizon = task.followed_by, task.place + AHEAD
    while later and later.place < horizon:
        steps += [step for place, step in later.deeds if place < horizon]
        later = later.followed_by
    return steps


def _was_let_lie(said: Said, field: Field) -> bool:
    return field.trigger is not None and said.woke is not None and field.trigger.time - said.time > BURST_S


def _is_apart(best: Said, rival: Said) -> bool:
    """The rival spoke to somebody else, or in another thread."""
    to_another = rival.address.opens_with not in (None, best.author)
    return to_another or (rival.thread is not None and best.thread not in (None, rival.thread))


def _is_addressed(said: Said, work: Work) -> bool:
    """By the reply. That tells nothing if the action was done to them."""
    return work.address.opens_with is said.author and work.values.isdisjoint(said.author.name_terms)
