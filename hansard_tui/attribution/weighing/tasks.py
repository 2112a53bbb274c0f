"""A task is the part of a turn that serves one request: its actions, up to and including a reply."""

from collections.abc import Sequence

from msgspec import Struct, field

from hansard_tui.attribution.bounds import AHEAD
from hansard_tui.attribution.weighing.names import Address
from hansard_tui.attribution.weighing.talk import Person, Said, Talk, seconds_of
from hansard_tui.log.events import ACTION, ATTRIBUTED, OUTPUT, RESULT, TURN_START, Event
from hansard_tui.sessions.view import View


class Task(Struct, eq=False, gc=False):
    turn_id: str | None
    place: int  # where it is weighed: at its turn's start if it is the first, and else at its own first event
    steps: list[Event] = field(default_factory=list)  # actions, results and the reply
    follows: "Task | None" = None
    is_followed: bool = False
    is_open: bool = True

    @property
    def shares_turn(self) -> bool:
        return self.is_followed or self.follows is not None


class Work(Struct, gc=False):
    """What the agent did in a task. What it merely copied from the task's own results tells nothing of who asked."""

    terms: set[bytes]  # of its tools' names and arguments, and of its reply
    values: set[bytes]  # of the arguments alone
    learned: set[bytes]  # of its results
    address: Address[Person]  # of its reply
    began: float  # when its turn did


class Field(Struct, gc=False):
    """The messages that a task may have been for."""

    candidates: list[Said]
    is_context: bool  # its turn recorded them as all that it could see
    mid_turn: list[Said]  # those that came while it was at work
    so_far: dict[Said, float]  # whom its turn's previous task was for


def tasks_among(view: View, events: Sequence[Event]) -> dict[int, Task]:
    """By their place among the events."""
    tasks: dict[int, Task] = {}
    latest: dict[str | None, Task] = {}
    starts: dict[str | None, int] = {}
    by_action: dict[str | None, Task] = {}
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
                    earlier.is_followed = True
            task.steps.append(event)
            task.is_open = kind != OUTPUT
            by_action[event.id] = task
        elif kind == RESULT:
            task = by_action.get(view.corrected(event).target)
            if task and place - task.place < AHEAD:
                task.steps.append(event)
        elif kind == TURN_START:
            starts.setdefault(view.corrected(event).turn_id, place)
    return tasks


def works_of(talk: Talk, parts: list[list[Event]], start: Event | None) -> list[Work]:
    """For each of the parts of one task."""
    works = []
    began, learned = seconds_of(start or parts[0][0]), set[bytes]()
    for steps in parts:
        work = Work(set(), set(), set(), Address(), began)
        for step in steps:
            content = talk.content(step)
            if step.type == RESULT:
                work.learned |= content.terms
                learned |= content.terms
                continue
            own = content.terms - learned
            work.terms |= own
            if step.type == ACTION:
                work.terms |= content.tool_terms
                work.values |= own
            else:
                work.address = talk.names.address(content.text)
        works.append(work)
    return works
