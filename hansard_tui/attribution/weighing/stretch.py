"""Reads one stretch of a log in order, and weighs each task against the messages that could have set it off."""

from collections.abc import Sequence
from itertools import chain
from math import exp
from operator import add, mul

from hansard_tui.attribution.bounds import AHEAD, BEHIND, BEHIND_WITH_CONTEXT, LENGTH
from hansard_tui.attribution.outdated import outdated_by
from hansard_tui.attribution.weighing import clues
from hansard_tui.attribution.weighing.candidates import Candidates
from hansard_tui.attribution.weighing.claims import Part, parts_of
from hansard_tui.attribution.weighing.clues import Clues
from hansard_tui.attribution.weighing.grounds import grounds_for
from hansard_tui.attribution.weighing.progress import Checkpoints, Progress, Weighed
from hansard_tui.attribution.weighing.rivals import Chances, account_for, passed_over, who_broke_in, with_rival
from hansard_tui.attribution.weighing.talk import Said, Talk, log_seconds, seconds_of
from hansard_tui.attribution.weighing.tasks import Field, Task, Work, tasks_among, works_of
from hansard_tui.attribution.weighing.weights import BATCH, CHAT, CONTEXT, MANNERS, QUEUE, WEIGHTS
from hansard_tui.log.events import ATTRIBUTED, MESSAGE, TURN_START, Event
from hansard_tui.sessions.view import Stage, Update, View

Scores = dict[Said | None, float]  # None stands for nobody
Mix = dict[str, float]  # how far the agent works in each manner

_STRETCHES_KEPT = 6
_NEGLIGIBLE = 0.02
_TAKEN_AS_KNOWN = 0.6
_STAYING = 4.0  # how many times likelier an action is to be for the same message as the one before, than for another
_CLAIM = 4.0  # added to the score of a message that alone supplies an action's values, or that its turn cites


class Scale:
    """Turns clues into scores. The fitting script puts one of its own in its place."""

    def __init__(self, table: dict[str, tuple[float, ...]]) -> None:
        self._columns = {manner: [table[name][place] for name in clues.NAMES] for place, manner in enumerate(MANNERS)}

    def scores(self, steps: Sequence[Event], candidates: list[Said], rows: list[Clues], mix: Mix) -> list[float]:
        (manner, share), *others = [(manner, share) for manner, share in mix.items() if share]
        weights = self._columns[manner]
        for other, rest in others:
            weights = [share * one + rest * two for one, two in zip(weights, self._columns[other], strict=True)]
        return [sum(map(mul, row, weights)) for row in rows]


_FITTED = Scale(dict(WEIGHTS))


class Stretches(Stage):
    """The stretches of a view that were last read."""

    def __init__(self, view: View) -> None:
        super().__init__(view)
        self.scale = _FITTED
        self._kept: dict[int, _Stretch] = {}

    def note(self, update: Update) -> None:
        changed = outdated_by(self.view.session, update).first_change
        self._kept = {number: kept for number, kept in self._kept.items() if (number + 1) * LENGTH + AHEAD <= changed}

    def weighed(self, event: Event) -> Weighed:
        number = self.view.position(event) // LENGTH
        if number not in self._kept:
            if len(self._kept) == _STRETCHES_KEPT:
                del self._kept[next(iter(self._kept))]
            self._kept[number] = _Stretch(self.view, number, self.scale)
        return self._kept[number].weighed(event)


def _chances_in_a_row(parts: list[Scores]) -> list[Chances]:
    """Each part of a task also tells of its neighbours."""
    own = []
    for part in parts:
        best = max(part.values(), default=0.0)
        own.append(_shares({said: exp(score - best) for said, score in part.items()}))
    if len(own) > 1:
        ahead, behind = _carried(own), _carried(own[::-1])[::-1]
        own = [
            _shares({said: chance * first[said] * second[said] for said, chance in part.items()})
            for part, first, second in zip(own, ahead, behind, strict=True)
        ]
    return [{said: chance for said, chance in part.items() if said} for part in own]


def _carried(parts: list[Scores]) -> list[Scores]:
    """For each part, what those before it make of each candidate."""
    found: list[Scores] = []
    last: Scores = {}
    for part in parts:
        found.append({said: 1 + (_STAYING - 1) * last.get(said, 0.0) for said in part})
        last = _shares({said: chance * found[-1][said] for said, chance in part.items()})
    return found


def _shares(odds: Scores) -> Scores:
    total = sum(odds.values())
    return {said: own / total for said, own in odds.items()}


class _Stretch:
    def __init__(self, view: View, number: int, scale: Scale) -> None:
        self._view, self._number, self._scale = view, number, scale
        start, stop = number * LENGTH, (number + 1) * LENGTH
        behind = view.events_at(range(max(0, start - BEHIND), start))
        contexts = [view.corrected(event).causes for event in behind if event.type == TURN_START]
        if contexts and None not in contexts:
            behind = behind[-BEHIND_WITH_CONTEXT:]
        self._first = start - len(behind)
        self._events = behind + view.events_at(range(start, stop + AHEAD))
        self._own = set(self._events[len(behind) : len(behind) + LENGTH])
        self._tasks = tasks_among(view, self._events)
        self._checkpoint_at: int | None = None
        resumed = None
        if self._first + len(self._events) < stop + AHEAD and not view.hidden and scale is _FITTED:
            resumed = Checkpoints.of(view.session).resume(view, number)
            self._checkpoint_at = len(self._events) - AHEAD - AHEAD // 2  # with room to step back
        self._progress = resumed or Progress(Talk(view))
        self._talk = self._progress.talk
        self._candidates = Candidates(self._talk, self._events)

    def weighed(self, event: Event) -> Weighed:
        """Reads on as far as is needed."""
        progress = self._progress
        while event not in progress.weighed:
            place = progress.place
            if place == self._checkpoint_at:
                Checkpoints.of(self._view.session).keep(self._view, self._number, progress, self._first + place + AHEAD)
            if self._events[place].type == MESSAGE:
                self._talk.hear(self._events[place])
            elif place in self._tasks:
                self._weigh(self._tasks[place])
            progress.place += 1
        return progress.weighed[event]

    def _weigh(self, task: Task) -> None:
        talk, start = self._talk, self._view.turn_start(task.turn_id)
        talk.begin(task.turn_id, task.steps, seconds_of(start or task.steps[0]))
        [whole] = works_of(talk, [task.steps], start)
        so_far = self._progress.served.get(task.follows.place, {}) if task.follows else {}
        field = self._candidates.field(task, start, whole, so_far)
        parts = parts_of(talk, task, field)
        works = [whole] if len(parts) == 1 else works_of(talk, [part.steps for part in parts], start)
        weighed = _chances_in_a_row(self._scores(task, parts, works, whole, field))
        rivals = passed_over(talk, whole, field, weighed)
        for part, work, by_weights in zip(parts, works, weighed, strict=True):
            chances, rival = by_weights, None
            if rivals and by_weights:
                chances, rival = with_rival(talk, task, part, work, by_weights, field, rivals)
            self._keep(part, work, chances, field, rival)
            if rival and chances.get(rival, 0.0) < 0.5:
                chances = by_weights  # a doubt is for the reader, and would blur what is remembered
            served = {said: chance for said, chance in chances.items() if chance > _NEGLIGIBLE}
            self._progress.served[task.place] = served
            account_for(talk, work, chances, field)
            self._learn(work, chances, field)
            talk.serve(served, work.began)
        if field.is_context and not task.followed_by:
            for said in field.candidates:
                said.was_in_view = True

    # Weighing them

    def _scores(self, task: Task, parts: list[Part], works: list[Work], whole: Work, field: Field) -> list[Scores]:
        """Only the content differs between the parts of a task."""
        talk = self._talk
        candidates = list(dict.fromkeys(chain(field.candidates, *[part.claims for part in parts])))
        if not candidates or (field.is_context and len(candidates) == 1):
            return [dict.fromkeys(candidates, 0.0) for _ in parts]
        common = [
            clues.standing_clues(talk, said, field.so_far.get(said, 0.0))
            + clues.sequel_clues(talk, whole, said, field.comebacks.get(said))
            for said in candidates
        ]
        mix, nobody = {CONTEXT: 1.0}, []
        if not field.is_context:
            common = list(map(add, common, clues.timing_clues(talk, whole, candidates)))
            nobody = [clues.nobody_clues(talk, whole)]
            service = talk.service
            mix = {CHAT: 1 - service, BATCH if task.shares_turn else QUEUE: service}
        found = []
        for part, work in zip(parts, works, strict=True):
            rows = [*map(add, clues.content_clues(talk, work, candidates), common), *nobody]
            scores = dict(zip([*candidates, None], self._scale.scores(part.steps, candidates, rows, mix), strict=False))
            for said in part.claims:
                scores[said] += _CLAIM
            for said in candidates[len(field.candidates) :]:
                if said not in part.claims:  # it came in for another part
                    del scores[said]
            found.append(scores)
        return found

    def _keep(self, part: Part, work: Work, chances: Chances, field: Field, rival: Said | None) -> None:
        deeds = [step for step in part.steps if step.type in ATTRIBUTED and step in self._own]
        if not deeds:
            return
        by_message = {said.event: chance for said, chance in chances.items()}
        grounds = grounds_for(self._talk, part, work, chances, field)
        passed = rival.event if rival else None
        is_overtaken = rival is not None and rival not in part.claims and chances.get(rival, 0.0) > 0.5
        for deed in deeds:
            together = () if is_overtaken else tuple(said.event for said in part.together.get(deed, ()))
            broke_in = who_broke_in(self._talk, deed, work, field) if field.mid_turn else ()
            self._progress.weighed[deed] = Weighed(by_message, grounds.get(deed, []), together, passed, broke_in)

    # Learning from it

    def _learn(self, work: Work, chances: Chances, field: Field) -> None:
        talk = self._talk
        if chances:
            best = max(chances, key=chances.__getitem__)
            if chances[best] > 0.5:
                self._learn_habits(work, best, field)
            if sum([chance for said, chance in chances.items() if said.author is best.author]) > _TAKEN_AS_KNOWN:
                best.topic.update(work.terms, work.learned)
        talk.count(work.terms | work.learned)
        talk.names.agents_terms |= work.terms

    def _learn_habits(self, work: Work, best: Said, field: Field) -> None:
        talk = self._talk
        if field.so_far:
            talk.habits.stays.note(field.so_far.get(best, 0.0))
            return
        delay = abs(work.began - best.time)
        talk.habits.delay.note(log_seconds(delay))
        talk.habits.is_early.note(best.time > work.began)
        talk.habits.is_prompt.note(delay < talk.instant)
        queue = [said for said in field.candidates if said.time <= work.began and clues.waits(said) > 0.5]
        if len(queue) > 1 and best in (queue[0], queue[-1]):
            talk.habits.takes_oldest.note(best is queue[0])
