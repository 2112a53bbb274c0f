"""Which messages a task may have been for, and which of them came for its turn."""

from collections.abc import Sequence
from itertools import islice
from operator import attrgetter

from hansard_tui.attribution.weighing.sequel import Sequels
from hansard_tui.attribution.weighing.talk import AT_ONCE_S, Person, Said, Talk
from hansard_tui.attribution.weighing.tasks import BURST_S, Field, Task, Work
from hansard_tui.log.events import MESSAGE, Event, order_key
from hansard_tui.sessions.ordering import before

# How many messages back each kind of candidate may lie.
_ANY_MESSAGE, _A_PERSONS_LAST, _A_PARTNERS_LAST_BUT_ONE, _A_PARTNERS_LAST = 4, 14, 30, 60
_MOST_IN_CONTEXT = 24
_MOST_MID_TURN = 24
_MOST_EARLY = 2


class Candidates:
    """For the tasks of one stretch."""

    def __init__(self, talk: Talk, events: Sequence[Event]) -> None:
        self._talk, self._view, self._first = talk, talk.view, events[0]
        self._sequels = Sequels(talk.view, events)

    def field(self, task: Task, start: Event | None, work: Work, so_far: dict[Said, float]) -> Field:
        mid_turn = self._mid_turn(task, start)
        context = self._view.corrected(start).causes if start else None
        is_context = context is not None
        if context is None:
            early = [said for said in mid_turn if said.event.at <= task.steps[0].at]
            first = min(start or task.steps[0], task.steps[0], key=order_key)
            candidates = self._recent(work, first) + early[:_MOST_EARLY]
        else:
            candidates = self._talk.cited(context[-_MOST_IN_CONTEXT:])
        summons = self._summons(task, work, candidates, is_context=is_context)
        if summons:
            candidates = [said for said in candidates if self._stands_beside(summons, said, task)]
        new = self._new_in_view(candidates) if is_context else self._woken_by(task, work, candidates)
        came_for_turn = self._still_open(task, new if summons is None or summons in new else [*new, summons])
        carried_on = [said for said in so_far if said not in candidates]
        candidates = list(dict.fromkeys(carried_on + candidates))
        comebacks, trigger = {}, None
        if len(candidates) > 1 and (is_context or not self._is_small_talk(work)):
            comebacks = {} if work.acts else self._sequels.comebacks(task, candidates)
            trigger = self._trigger(task, work, candidates)
        return Field(candidates, is_context, mid_turn, so_far, came_for_turn, comebacks, summons, trigger)

    def _mid_turn(self, task: Task, start: Event | None) -> list[Said]:
        last = task.steps[-1]
        if not (start and start.ts and last.ts):
            return []
        arrived = self._view.messages_between(max(start.ts, self._first.at), last.ts)
        placed = (message for message in arrived if order_key(message) < order_key(last))
        return list(map(self._talk.said, sorted(islice(placed, _MOST_MID_TURN), key=order_key)))

    def _recent(self, work: Work, start: Event) -> list[Said]:
        """Oldest first: the last few messages, and the latest of each person who may be in talk with the agent."""
        talk, named = self._talk, work.address.named
        heard = [said for said in talk.messages[-_A_PARTNERS_LAST:] if said.time <= work.began]
        if not heard:  # the turn began before the stretch
            known = filter(self._view.known, before(self._view.index.of_type(MESSAGE), start))
            return list(map(talk.said, islice(known, _ANY_MESSAGE)))[::-1]
        found = []
        counts: dict[Person, int] = {}
        for distance, said in enumerate(reversed(heard)):
            later = counts.get(said.author, 0)
            counts[said.author] = later + 1
            if distance < _ANY_MESSAGE or (later < 2 and self._is_in_play(said, distance, later, named)):
                found.append(said)
        found += [talk.latest[person] for person in named if person in talk.latest and person not in counts]
        return sorted(found, key=attrgetter("number"))

    def _is_in_play(self, said: Said, distance: int, later: int, named: list[Person]) -> bool:
        """`later` is how many messages its author has written since."""
        if later == 0:
            return distance < _A_PERSONS_LAST or said.author in named or self._talk.attention(said.author) > 0.05
        if distance >= _A_PARTNERS_LAST_BUT_ONE:
            return False
        return said.author in named or (said.answered < 0.5 and self._talk.attention(said.author) > 0.2)

    # An agent that waits to be called

    def _summons(self, task: Task, work: Work, candidates: list[Said], *, is_context: bool) -> Said | None:
        """The call on the agent that the turn lists last or followed at once; or what came with quoted history."""
        sent = [said for said in candidates if not said.is_overheard]
        if sent and len(sent) < len(candidates):
            sent[-1].is_to_agent = True
            return sent[-1]
        joins_in_a_chat = not is_context and not self._talk.handles.recorded and self._is_small_talk(work)
        if joins_in_a_chat or not self._is_woken:
            return None
        for said in reversed(candidates):
            is_prompt = _is_just_before(work, said) or (is_context and said is candidates[-1])
            if is_prompt and self._talk.surely_calls_agent(said) and _is_waiting(said, task):
                return said
        return None

    def _stands_beside(self, summons: Said, said: Said, task: Task) -> bool:
        """Unlike what the agent had answered, or had let lie until somebody called on it."""
        if said.author is summons.author:
            return True
        came_while_busy = said.number >= 0 and said.woke is None
        is_recent = came_while_busy or summons.time - said.time < BURST_S
        is_a_request = any(self._talk.content(step).tool.is_named_in(said.terms) for step in task.steps)
        may_be_served = self._talk.surely_calls_agent(said) or (not said.was_in_view and (is_recent or is_a_request))
        if said.is_overheard:
            may_be_served = is_a_request
        return may_be_served and _is_waiting(said, task)

    @property
    def _is_woken(self) -> bool:
        """An agent that polls lets every message lie."""
        return self._talk.habits.is_woken.mean > 0.5

    # What came for a turn

    def _new_in_view(self, candidates: list[Said]) -> list[Said]:
        """A call on the agent that an earlier turn saw and left is as good as new."""
        return [said for said in candidates if not said.was_in_view or self._talk.surely_calls_agent(said)]

    def _woken_by(self, task: Task, work: Work, candidates: list[Said]) -> list[Said]:
        """The last burst of messages that came while the agent was idle. It had let any before those lie."""
        if task.is_overlapped or self._is_small_talk(work):  # another turn may have taken some, or none need to
            return []
        idle = [said for said in candidates if said.woke and said.woke == task.turn_id]
        burst = [said for said in idle if idle[-1].time - said.time < BURST_S or not self._is_woken]
        return [said for said in burst if said.author.heeded > 0.5 or self._talk.mentions_agent(said)]

    def _trigger(self, task: Task, work: Work, candidates: list[Said]) -> Said | None:
        """The last message, if it came while the agent was idle and the turn began at once."""
        woke = (said for said in reversed(candidates) if said.woke and said.woke == task.turn_id)
        return next((said for said in woke if self._is_woken and _is_just_before(work, said)), None)

    def _is_small_talk(self, work: Work) -> bool:
        return not work.acts and self._talk.service < 0.5

    def _still_open(self, task: Task, new: list[Said]) -> list[Said]:
        """Those not yet taken up. A reply such as "One moment" settles none of them."""
        for said in new:
            if said.answered < 0.5:
                said.came_for = task.turn_id
        return [said for said in new if said.came_for == task.turn_id and not said.is_accounted_for]


def _is_just_before(work: Work, said: Said) -> bool:
    return 0 <= work.began - said.time < AT_ONCE_S


def _is_waiting(said: Said, task: Task) -> bool:
    return said.answered < 0.5 or said.came_for == task.turn_id
