"""Divides a task that served several people. A message claims an action if it alone supplies one of its values."""

from collections.abc import Sequence
from itertools import chain

from msgspec import Struct

from hansard_tui.attribution.weighing.clues import waits
from hansard_tui.attribution.weighing.talk import Said, Talk
from hansard_tui.attribution.weighing.tasks import Field, Task
from hansard_tui.evidence.contents import Content
from hansard_tui.log.events import ACTION, OUTPUT, RESULT, Event
from hansard_tui.text.terms import NO_TERMS, Terms, is_telling, terms_in

_MOST_CITED = 4


class Part(Struct, gc=False):
    steps: list[Event]
    claims: list[Said] = []
    together: dict[Event, list[Said]] = {}  # for a step that several people asked for


def parts_of(talk: Talk, task: Task, field: Field) -> list[Part]:
    steps = task.steps
    claims = _claims(talk, steps, field)
    claimants = list(dict.fromkeys(chain.from_iterable(claims.values())))
    interrupts = any(said in field.mid_turn and said not in field.candidates for said in claimants)
    if len({said.author for said in claimants}) < 2 and not interrupts:
        is_cited = any(talk.view.corrected(step).causes for step in claims)
        if not is_cited and _may_serve_several(task, field):
            return _each_errand(talk, steps, field)
        return [Part(steps, claimants if is_cited else [])]
    parts = [Part([])]
    for step in steps:
        own = claims.get(step, [])
        if _begins_anew(parts[-1], own, field):
            parts.append(Part([]))
        part = parts[-1]
        part.steps.append(step)
        part.claims = own or part.claims
        if step.type == OUTPUT and not own and len(parts) > 1:
            part.together[step] = claimants
        elif len(part.claims) > 1:
            part.together[step] = part.claims
    return parts


def _may_serve_several(task: Task, field: Field) -> bool:
    """Several people's messages came for its turn, which has no further reply to give to any of them."""
    return not task.followed_by and len({said.author for said in field.came_for_turn}) > 1


def _each_errand(talk: Talk, steps: list[Event], field: Field) -> list[Part]:
    """Each action begins a part, unless it repeats the one before or takes a value from an earlier one's result."""
    parts: list[Part] = []
    part_of: dict[str | None, Part] = {}  # by action
    learned: dict[bytes, Part] = {}
    said = NO_TERMS.union(*[each.terms for each in field.came_for_turn])
    part, last = None, None
    for step in steps:
        content = talk.content(step)
        if step.type == ACTION:
            repeats = last is not None and last.tool is content.tool and last.terms <= content.terms
            part = part if repeats else _source_of(content, learned, said)
            last = content
        elif step.type == RESULT:
            part = part_of.get(talk.view.corrected(step).target, part)
        if part is None:
            part = Part([])
            parts.append(part)
        part.steps.append(step)
        part_of[step.id] = part
        if step.type == RESULT:
            learned.update(dict.fromkeys(content.terms, part))
    return parts


def _source_of(action: Content, learned: dict[bytes, Part], said: Terms) -> Part | None:
    """The part whose result holds the whole of a value, or of an id or path in one, that no message gave."""
    for value in map(terms_in, action.values_and_ids):
        new = sorted(filter(is_telling, value - said))
        if new and learned.keys() >= value:
            return learned[max(new, key=len)]
    return None


def _begins_anew(part: Part, claims: list[Said], field: Field) -> bool:
    if not (claims and part.steps) or claims == part.claims:
        return False
    return bool(part.claims) or any(said in field.mid_turn for said in claims)


def _claims(talk: Talk, steps: Sequence[Event], field: Field) -> dict[Event, list[Said]]:
    view = talk.view
    if field.is_context:
        waiting = [said for said in field.candidates if said.answered < 0.5]
    else:
        waiting = [said for said in field.candidates if said not in field.mid_turn and waits(said) > 0.5]
    is_contested = len(waiting) > 1 or bool(field.mid_turn)
    claims = {}
    learned: set[bytes] = set()
    for step in steps:
        cited = view.corrected(step).causes
        if cited:
            claims[step] = talk.cited(cited[-_MOST_CITED:])
        elif is_contested and step.type == RESULT:
            learned |= talk.content(step).terms
        elif is_contested and step.type == ACTION:
            arrived = [said for said in field.mid_turn if said.event.at <= step.at]
            rivals = dict.fromkeys(waiting + arrived)
            claims[step] = [said for said in rivals if _alone_supplies(talk, said, step, learned, field)]
    return claims


def _alone_supplies(talk: Talk, said: Said, action: Event, learned: set[bytes], field: Field) -> bool:
    """It holds the whole of some value, of which a part is in no other text so far."""
    content = talk.content(action)
    rare = {term for term in content.terms & said.terms if talk.is_only_in(said, term) and is_telling(term)}
    if not rare:
        return False
    rare = rare.difference(learned, *[other.terms for other in field.candidates if other is not said])
    if rare and said in field.mid_turn and talk.surely_calls_agent(said):
        return True  # it broke in to ask for something, so a word of it will do
    return any(value <= said.terms and not rare.isdisjoint(value) for value in map(terms_in, content.values))
