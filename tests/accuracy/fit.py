"""Fits the weights of answers: `python -m tests.accuracy.fit` writes attribution/weighing/weights.py.

The clues depend on the answers before them, so it reads every scene, fits, and reads them again with the new weights.
"""

import random
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from hansard_tui.attribution.weighing import clues, weights
from hansard_tui.attribution.weighing.stretch import Scale, Stretches
from tests.accuracy import scenes

ROUNDS = 3
SHARED_PENALTY, MANNER_PENALTY = 0.5, 2.0  # a clue that one manner seldom meets keeps the weight that all share
MESSAGE_SHARE = 0.3  # of the loss; the rest is for naming the person
NOBODY_SHARE = 0.1  # of the channel's lines that answer nobody: an agent speaks unasked less often than a person
HEADER = '''"""How much each clue counts, in each manner of working. Written by `tests/accuracy/fit.py`."""

from typing import Final

CHAT: Final = "chat"  # it joins in now and then
QUEUE: Final = "queue"  # it takes up most messages, one in each turn
BATCH: Final = "batch"  # the same, with several replies in a turn
CONTEXT: Final = "context"  # its turn recorded what it could see
MANNERS: Final = (CHAT, QUEUE, BATCH, CONTEXT)

WEIGHTS: Final = {
'''


class Example(NamedTuple):
    rows: np.ndarray
    mix: list
    is_person: list
    is_message: list


class Learner(Scale):
    """Keeps each weighing as an example. With no weights yet, it gives the true answer, with some noise."""

    def __init__(self, table):
        self.table, self.truth, self.examples = table, {}, {}
        self._random = np.random.default_rng(0)

    def scores(self, steps, candidates, rows, mix):
        padded = np.array([row + (0.0,) * (len(clues.NAMES) - len(row)) for row in rows])
        shares = [mix.get(manner, 0.0) for manner in weights.MANNERS]
        truth = self.truth.get(steps[0].id)
        nobody = [truth == scenes.NOBODY] * (len(rows) - len(candidates))
        is_person = [bool(truth) and said.event.user_id in truth["people"] for said in candidates] + nobody
        is_message = [bool(truth) and said.event.id in truth["messages"] for said in candidates] + nobody
        if any(is_person):
            self.examples[steps[0]] = Example(padded, shares, is_person, is_message if any(is_message) else is_person)
        if self.table is None:
            return list(4.0 * np.array(is_message) + is_person + self._random.normal(0, 0.7, len(rows)))
        return list(padded @ (self.table @ shares))

    def read(self, scene):
        self.truth, view = scene.truth, scene.session.view()
        stretches = Stretches(view)
        stretches.scale = self
        for event in view.attributed():
            stretches.weighed(event)


def best_weights(examples):
    """A table with a row for each clue and a column for each manner."""
    sizes = [len(example.rows) for example in examples]
    firsts, owner = np.cumsum([0, *sizes[:-1]]), np.repeat(np.arange(len(examples)), sizes)
    rows = np.vstack([example.rows for example in examples])
    scale = np.sqrt((rows**2).mean(axis=0)) + 0.05  # only to help the optimiser
    mixes = np.array([[1.0, *example.mix] for example in examples])[owner]
    is_person = np.concatenate([example.is_person for example in examples])
    is_message = np.concatenate([example.is_message for example in examples])
    penalties = np.array([SHARED_PENALTY] + [MANNER_PENALTY] * len(weights.MANNERS))

    def table_of(flat):
        return flat.reshape(len(clues.NAMES), -1) / scale[:, None]

    def loss(flat):
        table = table_of(flat)
        scores = ((rows @ table) * mixes).sum(axis=1)
        odds = np.exp(scores - np.maximum.reduceat(scores, firsts)[owner]) + 1e-30
        totals = np.add.reduceat(odds, firsts)
        value, slopes = (penalties * table**2).sum() / 2, odds / totals[owner]
        for is_right, share in ((is_person, 1 - MESSAGE_SHARE), (is_message, MESSAGE_SHARE)):
            right = np.add.reduceat(odds * is_right, firsts)
            value += share * np.log(totals / right).sum()
            slopes -= share * odds * is_right / right[owner]
        gradient = rows.T @ (mixes * slopes[:, None]) + penalties * table
        return value, (gradient / scale[:, None]).ravel()

    start = np.zeros(len(clues.NAMES) * len(penalties))
    table = table_of(minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 250}).x)
    return table[:, :1] + table[:, 1:]


def training_scenes(half):
    found = [*scenes.reference(half, seed=11, count=8, agents=0), *scenes.varied(half, seed=12, count=8)]
    rng = random.Random(13)
    for log, own_lines in scenes.channels(half, rng, agents=6):
        replies = [event for _, _, event in log.events if event["type"] == "agent.output"]
        for reply, line in zip(replies, own_lines, strict=True):
            if line.get("answers") == [line["n"]] and rng.random() < NOBODY_SHARE:
                log.truth[reply["id"]] = scenes.NOBODY
        found.append(scenes.as_scene("channel", log))
    return found


def fit(half=None):
    """On one half of the conversations, or on all."""
    training, table = training_scenes(half), None
    for _ in range(ROUNDS):
        learner = Learner(table)
        for scene in training:
            learner.read(scene)
        table = best_weights(list(learner.examples.values()))
    return {
        name: tuple(round(float(weight), 2) for weight in row) for name, row in zip(clues.NAMES, table, strict=True)
    }


if __name__ == "__main__":
    lines = [f'    "{name}": {row},\n' for name, row in fit().items()]
    Path(weights.__file__).write_text("".join([HEADER, *lines, "}\n"]), encoding="utf-8")
