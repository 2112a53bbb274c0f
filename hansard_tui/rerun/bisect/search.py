"""Chooses what to take out of a request next, and says what the replies prove. It knows suspects only by number."""

from collections.abc import Generator, Iterable, Sequence
from itertools import chain
from math import prod
from typing import TypeVar

from msgspec import Struct

from hansard_tui.rerun.bisect.odds import Tally, TurningPoint, beats_chance, chance_that_it_acts

Removed = frozenset[int]
_Result = TypeVar("_Result")
# Yields what to take out, and is sent whether the model then did it.
Steps = Generator[Removed, bool, _Result]

NOTHING: Removed = frozenset()
_MOST_TO_REPRODUCE = 12
_NEVER_AFTER = 8
_LEAST_REPEATS = 3
_FIRST_DOUBT = 0.02  # that a turn is where it seems. A wrong one costs calls, and is then caught by the check
_DOUBT_OF_AN_END = 0.03
_SURE_THAT_IT_ACTS = 0.95
_SURE_THAT_IT_STOPS = 0.007  # stricter, since this is what names a cause
_NO_MORE = 0.75  # the prior that an explanation has no further cause
_UNLIKELY = 0.02
_MOST_TO_BEAT_CHANCE = 12


class Proof(Struct, frozen=True):
    """The two requests that differ only in one cause."""

    with_it: Removed
    without_it: Removed


class Search:
    """Suspects are numbered in the order in which they are kept: the last is the first to be taken out.

    `priors` add up to 1. `within[n]` is the earlier suspect without which n cannot be there, if there is one.
    `leads` are worth a call each, before any halving.
    """

    def __init__(self, priors: Sequence[float], within: Sequence[int | None], leads: Sequence[int] = ()) -> None:
        self._priors, self._within = priors, within
        self._everyone = frozenset(range(len(priors)))
        self._leads = list(leads)
        self._weights = list(priors)  # for halving: a lead that has been tried is one suspect among the rest
        self._doubt = _FIRST_DOUBT  # less after each false lead
        self.replies: dict[Removed, Tally] = {}
        self.reproduced: bool | None = None
        self.needs: list[list[int]] = []  # proven: the model acts only with at least one of each list
        self.enough: Removed | None = None  # all but `needs`, once the model is seen to act without all that

    def tally(self, removed: Removed) -> Tally:
        return self.replies.get(removed, Tally())

    def proof(self, cause: int, rivals: Iterable[int]) -> Proof:
        """`rivals` are those of which any one is enough."""
        return Proof(self._with_contents(set(rivals) - {cause}), self._with_contents(rivals))

    def ruled_out(self) -> Removed:
        """The most that has been taken out of a request which the model acted on."""
        acting = (removed for removed, tally in self.replies.items() if 2 * tally.did > tally.of)
        return max(acting, key=len, default=NOTHING) if self.enough is None else self.enough

    def steps(self) -> Steps[None]:
        self.reproduced = yield from self._reproduce()
        while self.reproduced and self.enough is None:
            rivals = (yield from self._next_lead()) or (yield from self._next_need())
            if rivals:
                rivals = yield from self._checked(rivals)
            if rivals and (yield from self._beat_chance(rivals)):
                self.needs.append(rivals)
            elif self.enough is None:
                yield from self._ask(NOTHING)
                self._doubt /= 2

    def _ask(self, removed: Removed) -> Steps[None]:
        did = yield removed
        self.replies[removed] = self.tally(removed) + Tally(int(did), 1)

    def _reproduce(self) -> Steps[bool]:
        """After a first miss, one hit may be a fluke."""
        while True:
            yield from self._ask(NOTHING)
            tally = self.tally(NOTHING)
            if tally.did >= min(tally.of, _LEAST_REPEATS):
                return True
            if tally.of == _MOST_TO_REPRODUCE or tally == Tally(0, _NEVER_AFTER):
                return False

    def _next_lead(self) -> Steps[list[int]]:
        """The first of the likeliest suspects without which the model does not act, until one is proven."""
        while self._leads and not self.needs:
            lead = self._leads.pop(0)
            self._weights[lead] = 1 / len(self._priors)
            if not (yield from self._has_acted_without([lead])):
                return [lead]
        return []

    def _next_need(self) -> Steps[list[int]]:
        """Suspects that stop the action when all are taken out. Empty if those already found are enough."""
        held = self._with_containers(chain(*self.needs))
        rivals: list[int] = []
        while True:
            gone = self._with_contents(rivals)
            row = sorted(self._everyone - held - gone)
            first = _NO_MORE if self.needs and not rivals else _UNLIKELY
            last = _NO_MORE if rivals else _UNLIKELY**2
            place = yield from self._find_turn(row, gone, first, last, self._doubt)
            if 0 < place <= len(row) and (yield from self._has_acted_without([*rivals, row[place - 1]])):
                # Another suspect can stand in for it, or the turn was a fluke. The second is cheaper to rule out.
                place = yield from self._find_turn(row, gone, first, last, self._doubt**2)
            if place == 0:
                self.enough = gone.union(row)
                return []
            if place <= len(row):
                rivals.append(row[place - 1])
            elif rivals:
                return rivals
            else:  # the whole request has stopped working, unless more replies say otherwise
                yield from self._ask(NOTHING)

    def _has_acted_without(self, suspects: Iterable[int]) -> Steps[bool]:
        removed = self._with_contents(suspects)
        if removed not in self.replies:
            yield from self._ask(removed)
        return self.tally(removed).did > 0

    def _find_turn(self, row: list[int], gone: Removed, first: float, last: float, most_doubt: float) -> Steps[int]:
        """How many of `row` must be kept for the model to act; one more than there are, if it never does."""
        share = (1 - first - last) / (sum([self._weights[suspect] for suspect in row]) or 1)
        priors = [first, *(share * self._weights[suspect] for suspect in row), last]
        places, elsewhere = {}, []
        for removed, tally in self.replies.items():
            place = len(row) + len(gone) - len(removed)
            if 0 <= place <= len(row) and removed == gone.union(row[place:]):
                places[place] = removed
            else:
                elsewhere.append(tally)
        turn = TurningPoint(priors, elsewhere)
        while True:
            turn.weigh({place: self.replies[removed] for place, removed in places.items()})
            place, before, there = turn.middle()
            doubt = _DOUBT_OF_AN_END if place in (0, len(row) + 1) else most_doubt
            if 1 - there <= doubt and min(place, len(row)) in places:
                return place
            after = 1 - before - there
            if place > len(row) or (place > 0 and before > after and 1 - there > doubt):
                place -= 1
            places[place] = gone.union(row[place:])
            yield from self._ask(places[place])

    def _checked(self, rivals: list[int]) -> Steps[list[int]]:
        """Those that make the difference in the whole request, and not only in a part of it."""
        if (yield from self._acts(self._with_contents(rivals))):
            return []
        for suspect in list(rivals):
            if not (yield from self._acts(self.proof(suspect, rivals).with_it)):
                rivals = [rival for rival in rivals if rival != suspect]
        if not rivals or (yield from self._acts(self._with_contents(rivals))):
            return []
        return rivals

    def _acts(self, removed: Removed) -> Steps[bool]:
        elsewhere = [tally for other, tally in self.replies.items() if other != removed]
        while True:
            tally = self.tally(removed)
            chance = chance_that_it_acts(tally, elsewhere)
            if tally.of >= _LEAST_REPEATS and not _SURE_THAT_IT_STOPS < chance < _SURE_THAT_IT_ACTS:
                return chance > 0.5
            yield from self._ask(removed)

    def _beat_chance(self, rivals: list[int]) -> Steps[bool]:
        needs = [*self.needs, rivals]
        causes = list(chain(*needs))
        # Each further cause either joins the last list or starts one.
        prior = _NO_MORE * ((1 - _NO_MORE) / 2) ** (len(causes) - 1) * prod([self._priors[cause] for cause in causes])
        proofs = [self.proof(cause, rivals) for cause in rivals]
        for _ in range(_MOST_TO_BEAT_CHANCE):
            with_cause = without_cause = Tally()
            for removed, tally in self.replies.items():
                if any(removed.issuperset(need) for need in needs):
                    without_cause += tally
                else:
                    with_cause += tally
            if beats_chance(with_cause, without_cause, prior):
                return True
            if without_cause.of <= with_cause.of:
                yield from self._ask(proofs[0].without_it)
            else:
                yield from self._ask(min([proof.with_it for proof in proofs], key=lambda each: self.tally(each).of))
        return False

    def _with_contents(self, suspects: Iterable[int]) -> Removed:
        gone = set(suspects)
        return frozenset(gone.union(inner for inner, outer in enumerate(self._within) if outer in gone))

    def _with_containers(self, suspects: Iterable[int]) -> set[int]:
        return {each for suspect in suspects for each in (suspect, self._within[suspect]) if each is not None}
