"""Seeded prompts for the diff's tests and benchmark."""

import random
import textwrap

VOCABULARY = (
    "the a of to and if when never always refund order customer policy amount ask check before after item "
    "return damaged late manager approve card store credit days within receipt gift support reply politely"
)
WORDS = VOCABULARY.split()


def prose(size, seed=1, distinct=None):
    """Lines of about `size` characters in all; with `distinct`, drawn from only that many different lines."""
    rng = random.Random(seed)

    def sentence():
        return " ".join(rng.choices(WORDS, k=rng.randint(5, 12))) + "."

    pool = [sentence() for _ in range(distinct or 0)]
    lines, total = [], 0
    while total < size:
        lines.append(rng.choice(pool) if pool else sentence())
        total += len(lines[-1]) + 1
    return lines


def edited(lines, count, seed=2):
    """The lines with one word replaced in `count` of them."""
    lines = list(lines)
    for index in random.Random(seed).sample(range(len(lines)), count):
        words = lines[index].split(" ")
        words[2] = f"EDIT{index}"
        lines[index] = " ".join(words)
    return lines


def wrapped(lines, width):
    return textwrap.fill(" ".join(lines), width)


def reordered(lines, moves, seed=1):
    """Moves that many sections of 12 lines, none next to another."""
    rng = random.Random(seed)
    sections = [lines[start : start + 12] for start in range(0, len(lines), 12)]
    places = rng.sample(range(0, len(sections) - 3, 3), 2 * moves)
    targets = dict(zip(places[:moves], places[moves:], strict=True))
    order = sorted(range(len(sections)), key=lambda number: targets.get(number, number - 0.5))
    return [line for number in order for line in sections[number]]
