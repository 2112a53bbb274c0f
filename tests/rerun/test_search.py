"""The search's error rates, over more trials than a server would allow."""

import random
from contextlib import suppress

import pytest

from hansard_tui.rerun.bisect.experiment import DEFAULT_BUDGET
from hansard_tui.rerun.bisect.search import Search
from tests.conftest import ROUNDS

TRIALS = 100 * ROUNDS
LEADS = [99, 98, 97]


def searched(acts, budget=DEFAULT_BUDGET):
    """Among 100 suspects, of which the answer points at three. Gives the needs, and the calls."""
    search = Search([0.4 / 97] * 97 + [0.2] * 3, [None] * 100, LEADS)
    steps = search.steps()
    removed = next(steps)
    with suppress(StopIteration):
        for _ in range(budget):
            removed = steps.send(acts(removed))
    return search.needs, sum(tally.of for tally in search.replies.values())


def test_every_single_cause_is_found():
    for cause in range(100):
        needs, calls = searched(lambda removed, cause=cause: cause not in removed)
        assert needs == [[cause]] and calls <= (10 if cause in LEADS else 25)


def test_a_noisy_models_cause_is_found():
    right = 0
    for seed in range(2 * TRIALS):
        chance = random.Random(seed)
        cause = chance.randrange(100)
        needs, _ = searched(lambda removed, c=cause, r=chance: r.random() < (0.02 if c in removed else 0.8))
        right += needs == [[cause]]
    assert right >= 0.95 * 2 * TRIALS


@pytest.mark.parametrize(("rate", "budget"), [(0.2, 80), (0.5, 80), (0.8, 80), (0.5, 400)])
def test_noise_is_not_a_cause_however_long_the_search(rate, budget):
    chance = random.Random(budget)
    named = sum(bool(searched(lambda _: chance.random() < rate, budget)[0]) for _ in range(TRIALS))
    assert named <= 0.05 * TRIALS


def test_any_pattern_of_replies_ends_or_asks_again():
    """A model need not be monotonic: taking more out may bring the action back."""
    for seed in range(TRIALS):
        needs, calls = searched(lambda removed, seed=seed: not removed or hash((seed, removed)) % 3 > 0)
        assert calls <= DEFAULT_BUDGET
        assert all(hash((seed, frozenset(need))) % 3 == 0 for need in needs)
