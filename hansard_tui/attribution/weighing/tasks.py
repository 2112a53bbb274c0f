"""A task is the part of a turn that serves one request: its actions, up to and including a reply."""

from collections.abc import Sequence

from msgspec import Struct, field

from hansard_tui.attribution.bounds import AHEAD
from hansard_tui.attribution.weighing.names import Address
from hansard_tui.attribution.weighing.talk import Person, Said, Talk, seconds_of
from hansard_tui.log.events import ACTION, ATTRIBUTED, OUTPUT, RESULT, TURN_START, Event
from hansard_tui.sessions.view import View
from hansard_tui.text.matching import SENTENCE_END
from hansard_tui.text.terms import NO_TERMS, Terms, is_telling, terms_in

BURST_S = 15.0  # an idle agent that leaves a message for longer was not about to answer it

_LONGEST_REPLY = 4000
_MOST_SENTENCES = 20


class Task(Struct, eq=False, gc=False):
    turn_id: str | None
    place: int  # where it is weighed: at its turn's start if it is the first, and else at its own first event
    steps: list[Event] = field(default_factory=list)  # actions, results and the reply
    deeds: list[tuple[int, Event]] = field(default_factory=list)  # the actions and the reply, by their places
    follows: "Task | None" = None
    followed_by: "Task | None" = None
    is_open: bool = True
    is_overlapped: bool = False  # another turn began while it was at work

    @property
    def shares_turn(self) -> bool:
        return self.followed_by is not None or self.follows is not None


class Work(Struct, eq=False, gc=False):
    """What the agent did in a task. What it merely copied from the task's own results tells nothing of who asked."""

    terms: set[bytes]  # of its tools' names and arguments, and of its reply
    values: set[bytes]  # of the arguments alone
    learned: set[bytes]  # of its results
    address: Address[Person]  # of its reply
    began: float  # when its turn did
    told: Terms = NO_TERMS  # of its reply
    acts: bool = False  # it is more than a reply


class Comeback(Struct, gc=False):
    """A person's first message since a task began."""

    message: Event
    is_early: bool  # it came before the task's reply
    replies_since: int  # how many more the agent had given by then


class Field(Struct, gc=False):
    """The messages that a task may have been for."""

    candidates: list[Said]
    is_context: bool  # its turn recorded them as all that it could see
    mid_turn: list[Said]  # those that came while it was at work
    so_far: dict[Said, float]  # whom its turn's previous task was for
    came_for_turn: list[Said]  # new in its turn's context, or what woke the agent; and not yet accounted for
    comebacks: dict[Said, Comeback]
    summons: Said | None  # it called on the agent, so that what was only overheard is no candidate
    trigger: Said | None  # it came while the agent was idle, and the turn began at once


def tasks_among(view: View, events: Sequence[Event]) -> dict[int, Task]:
    """By their place among the events."""
    tasks: dict[int, Task] = {}
    latest: dict[str | None, Task] = {}
    starts: dict[str | None, int] = {}
    by_action: dict[str | None, Task] = {}
    last_start = -1
    for place, event in enumerate(events):
        kind = event.type
        if kind in ATTRIBUTED:
            turn_id = view.corrected(event).turn_id
            task = earlier = latest.get(turn_id)
            if task is None or not task.is_open or place - task.place >= AHEAD:
                begins = starts.pop(turn_id, place)
                task = Task(turn_id, begins if place - begins < AHEAD and not earlier else place, follows=earlier)
                tasks[task.place] = latest[turn_id] = task
                if earlier and place - earlier.place < AHEAD:
                    earlier.followed_by = task
            task.steps.append(event)
            task.deeds.append((place, event))
            task.is_open = kind != OUTPUT
            task.is_overlapped = last_start > task.place
            by_action[event.id] = task
        elif kind == RESULT:
            task = by_action.get(view.corrected(event).target)
            if task and place - task.place < AHEAD:
                task.steps.append(event)
        elif kind == TURN_START:
            starts.setdefault(view.corrected(event).turn_id, place)
            last_start = place
    return tasks


def works_of(talk: Talk, parts: list[list[Event]], start: Event | None) -> list[Work]:
    """For each of the parts of one task."""
    began = seconds_of(start or parts[0][0])
    works = [Work(set(), set(), set(), Address(), began) for _ in parts]
    learned: set[bytes] = set()
    reply = None
    for work, steps in zip(works, parts, strict=True):
        for step in steps:
            content = talk.content(step)
            if step.type == RESULT:
                work.learned |= content.terms
                learned |= content.terms
            elif step.type == ACTION:
                work.values |= content.terms - learned
                work.terms |= content.tool.terms
                work.acts = True
            else:
                reply = content
        work.terms |= work.values
    if reply and len(works) > 1:
        _share_out(talk, reply.text, works, learned)
    elif reply:
        works[0].told = reply.terms - learned
        works[0].terms |= works[0].told
        works[0].address = talk.names.address(reply.text)
    return works


def _share_out(talk: Talk, reply: str, works: list[Work], learned: set[bytes]) -> None:
    """Gives each part the sentences of a reply that tell of it. They say in its asker's words what a tool did."""
    sentences = [sentence for sentence in SENTENCE_END.split(reply[:_LONGEST_REPLY]) if sentence.strip()]
    told_of = {sentence: _told_of(terms_in(sentence), works) for sentence in sentences[:_MOST_SENTENCES]}
    loose = [sentence for sentence, own in told_of.items() if not own]
    untold = [work for work in works if not any(work in own for own in told_of.values())]
    for place, sentence in enumerate(loose):
        told_of[sentence] = [untold[place]] if len(loose) == len(untold) else works
    for sentence, own in told_of.items():
        address = talk.names.address(sentence)
        for work in own:
            work.told |= terms_in(sentence) - learned
            work.terms |= work.told
            if address.named and len(own) == 1:
                work.address = address


def _told_of(sentence: Terms, works: list[Work]) -> list[Work]:
    """Those with which it shares the most."""
    telling = set(filter(is_telling, sentence))
    ties = [len(telling & work.terms) + len(telling & work.learned) for work in works]
    return [work for work, own in zip(works, ties, strict=True) if own and own == max(ties)]
