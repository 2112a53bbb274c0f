"""What noisy replies say: how steady the model is, where its behaviour turns, and whether chance could explain it."""

from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate, pairwise
from math import exp, log

from msgspec import Struct


class Tally(Struct, frozen=True):
    """How often the model did it, of the times that it answered."""

    did: int = 0
    of: int = 0

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self.did + other.did, self.of + other.of)

    def log_chance(self, rate: float) -> float:
        """Of these replies, from a model that does it at this rate."""
        missed = self.of - self.did
        return (self.did and self.did * log(rate)) + (missed and missed * log(1 - rate))


class Temper(Struct, frozen=True):
    """A way that a model may behave: how often it acts with the cause, and without."""

    with_cause: float
    without_cause: float

    def log_chance(self, with_cause: Tally, without_cause: Tally) -> float:
        return with_cause.log_chance(self.with_cause) + without_cause.log_chance(self.without_cause)


# How likely each is before any reply. They add up to 1, which `beats_chance` depends on.
TEMPERS = {
    Temper(0.995, 0.003): 0.55,
    Temper(0.9, 0.02): 0.15,
    Temper(0.75, 0.02): 0.15,
    Temper(0.5, 0.02): 0.06,
    Temper(0.95, 0.2): 0.05,
    Temper(0.75, 0.15): 0.04,
}
FALSE_ALARMS = 0.025


def _log_sum(logs: Iterable[float]) -> float:
    terms = list(logs)
    most = max(terms)
    return most + log(sum([exp(term - most) for term in terms]))


def _tempers_after(tallies: Sequence[Tally]) -> dict[Temper, float]:
    """The log weight of each, after the replies to requests that may or may not have held the cause."""
    weights = {}
    for temper, prior in TEMPERS.items():
        rates = temper.with_cause, temper.without_cause
        weights[temper] = log(prior) + sum([_log_sum(map(tally.log_chance, rates)) for tally in tallies])
    return weights


def beats_chance(with_cause: Tally, without_cause: Tally, prior: float) -> bool:
    """Whether an explanation, which had this prior, fits all the replies far better than any one rate does.

    The priors of all explanations add up to 1 at most. So if replies do not depend on the request, Ville's
    inequality bounds by `FALSE_ALARMS` the chance that this ever holds, of any explanation and however often asked.
    """
    replies = with_cause + without_cause
    by_chance = replies.log_chance(replies.did / replies.of)
    explained = _log_sum(
        log(weight) + temper.log_chance(with_cause, without_cause) for temper, weight in TEMPERS.items()
    )
    return log(prior) + explained - by_chance >= -log(FALSE_ALARMS)


class TurningPoint:
    """Where a row of requests, each holding more than the last, starts to bring the action about.

    `priors[n]` is for request n being the first that does. The last of them is for none doing so.
    """

    def __init__(self, priors: Sequence[float], elsewhere: Sequence[Tally]) -> None:
        self._priors = priors
        self._before = list(accumulate(priors, initial=0.0))
        self._tempers = _tempers_after(elsewhere)

    def weigh(self, replies: Mapping[int, Tally]) -> None:
        """Takes the replies so far, by place in the row. Between two places that were tried, only priors differ."""
        edges = [0, *(place + 1 for place in sorted(replies)), len(self._priors)]
        self._stretches = list(pairwise(edges))
        logs = []
        for start, _ in self._stretches:
            acting = sum([tally for place, tally in replies.items() if place >= start], Tally())
            idle = sum([tally for place, tally in replies.items() if place < start], Tally())
            logs.append(_log_sum(weight + temper.log_chance(acting, idle) for temper, weight in self._tempers.items()))
        fits = [exp(each - max(logs)) for each in logs]
        total = sum([fit * self._prior_of(*stretch) for fit, stretch in zip(fits, self._stretches, strict=True)])
        self._fits = [fit / total for fit in fits]

    def middle(self) -> tuple[int, float, float]:
        """The median place, the chance that the turn is before it, and the chance that it is just there."""
        passed = 0.0
        for fit, (start, end) in zip(self._fits, self._stretches, strict=True):
            share = fit * self._prior_of(start, end)
            if passed + share >= 0.5:
                wanted = self._before[start] + (0.5 - passed) / fit
                place = bisect_left(self._before, wanted, start + 1, end) - 1
                return place, passed + fit * self._prior_of(start, place), fit * self._priors[place]
            passed += share
        raise AssertionError("the chances add up to 1")

    def _prior_of(self, start: int, end: int) -> float:
        return self._before[end] - self._before[start]


def chance_that_it_acts(tally: Tally, elsewhere: Sequence[Tally]) -> float:
    """That a request with these replies holds the cause, from even odds."""
    tempers = _tempers_after(elsewhere).items()
    acting = _log_sum(weight + tally.log_chance(temper.with_cause) for temper, weight in tempers)
    idle = _log_sum(weight + tally.log_chance(temper.without_cause) for temper, weight in tempers)
    return exp(acting - _log_sum([acting, idle]))
