"""Finds the passages of a text that were moved, so that an edit inside one shows as that edit alone.

Lines that can be told apart are paired across the texts, edited or not. The longest series of pairs that is in the
same order on both sides stayed; any other run of pairs moved. Each passage is then compared with its own old self.
"""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate, pairwise

from msgspec import Struct

from hansard_tui.text.align import Gap, in_order
from hansard_tui.text.textdiff import Change, diff, similarity

_LONG_LINE = 400  # characters; the sentences of a longer line can move by themselves
_SENTENCE_START = re.compile(r"(?<=[.!?] )(?=\S)|(?<=[。！？])(?=\S)")
_LEAST_MOVED = 15  # characters; less may be the same by chance
_ALIKE = 0.7  # the share of words that makes a line an edited form of one elsewhere
_ALIKE_BESIDE = 0.4  # the same, next to lines that are already paired

_Pair = tuple[int, int]  # a line's number in the old text, and in the new


class Passage(Struct, eq=False):
    """`old[old_start:old_end]` became `new[new_start:new_end]`. Its changes have offsets in the whole texts."""

    old_start: int
    old_end: int
    new_start: int
    new_end: int
    moved: bool
    changes: list[Change]


class _Lines:
    def __init__(self, text: str) -> None:
        pieces: list[str] = []
        for line in text.splitlines(keepends=True):
            pieces += _SENTENCE_START.split(line) if len(line) > _LONG_LINE else [line]
        self.keys = [piece.strip() for piece in pieces]
        self.starts = list(accumulate(map(len, pieces), initial=0))
        self.counts = Counter(self.keys)

    def phrases_apart_from(self, other: "_Lines") -> dict[int, int]:
        """Of the lines that the other text lacks: the hash of each three words that occur once, with its line."""
        hashes: list[int] = []
        numbers: list[int] = []
        for number, key in enumerate(self.keys):
            if key not in other.counts:
                words = key.split()
                hashes += map(hash, zip(words, words[1:], words[2:], strict=False))
                numbers += [number] * (len(hashes) - len(numbers))
        counts = Counter(hashes)
        return {phrase: number for phrase, number in zip(hashes, numbers, strict=True) if counts[phrase] == 1}


class _Run(Struct):
    """Lines that are together in both texts."""

    old_start: int
    old_end: int
    new_start: int
    new_end: int
    moved: bool


def passages(old: str, new: str) -> list[Passage]:
    """In the new text's order. They cover both texts, each character once."""
    old_lines, new_lines = _Lines(old), _Lines(new)
    runs = _runs(old_lines, new_lines)
    if not any(run.moved for run in runs):
        return [Passage(0, len(old), 0, len(new), False, diff(old, new))]
    _widen(runs, old_lines.keys, new_lines.keys)
    found = []
    for (i, old_end, j, new_end), moved in _cover(runs, len(old_lines.keys), len(new_lines.keys)):
        a, b = old_lines.starts[i], old_lines.starts[old_end]
        c, d = new_lines.starts[j], new_lines.starts[new_end]
        found.append(Passage(a, b, c, d, moved, [change.shifted(a, c) for change in diff(old[a:b], new[c:d])]))
    return found


def _runs(old: _Lines, new: _Lines) -> list[_Run]:
    """In the new text's order."""
    pairs = sorted([*_same_lines(old, new), *_edited_lines(old, new)], key=lambda pair: pair[1])
    stayed = set(in_order(pairs))
    if len(stayed) == len(pairs):
        return []

    def counts(group: list[_Pair]) -> bool:
        if group[0] in stayed:
            return True
        alike = [j for i, j in group if similarity(old.keys[i], new.keys[j]) >= _ALIKE]
        return sum(len(new.keys[j]) for j in alike) >= _LEAST_MOVED

    pairs = [pair for group in _together(pairs) if counts(group) for pair in group]
    ends = [(group[0], group[-1]) for group in _together(pairs)]
    return [_Run(first[0], last[0] + 1, first[1], last[1] + 1, first not in stayed) for first, last in ends]


def _same_lines(old: _Lines, new: _Lines) -> Iterator[_Pair]:
    numbers = {key: number for number, key in enumerate(old.keys)}
    for number, key in enumerate(new.keys):
        if key and old.counts.get(key) == new.counts[key] == 1:
            yield numbers[key], number


def _edited_lines(old: _Lines, new: _Lines) -> Iterator[_Pair]:
    """Each line goes with the one that shares the most phrases with it."""
    was, now = old.phrases_apart_from(new), new.phrases_apart_from(old)
    shared = Counter([(was[phrase], number) for phrase, number in now.items() if phrase in was])
    old_taken, new_taken = set(), set()
    for (i, j), _ in shared.most_common():
        if i not in old_taken and j not in new_taken:
            old_taken.add(i)
            new_taken.add(j)
            yield i, j


def _together(pairs: list[_Pair]) -> list[list[_Pair]]:
    """Groups pairs, given in the new order, that follow one another in the old order too."""
    follower = dict(pairwise(sorted(pairs)))
    groups: list[list[_Pair]] = []
    for pair in pairs:
        if groups and follower.get(groups[-1][-1]) == pair:
            groups[-1].append(pair)
        else:
            groups.append([pair])
    return groups


def _widen(runs: list[_Run], old: list[str], new: list[str]) -> None:
    """Takes in the blank, repeated and heavily edited lines at the edges of each run."""
    old_free, new_free = set(range(len(old))), set(range(len(new)))
    for run in runs:
        old_free.difference_update(range(run.old_start, run.old_end))
        new_free.difference_update(range(run.new_start, run.new_end))

    def take(i: int, j: int, least: float) -> bool:
        if i not in old_free or j not in new_free or (old[i] != new[j] and similarity(old[i], new[j]) < least):
            return False
        old_free.remove(i)
        new_free.remove(j)
        return True

    for least in (1, _ALIKE_BESIDE):
        for run in runs:
            while take(run.old_end, run.new_end, least):
                run.old_end += 1
                run.new_end += 1
        for run in runs:
            while take(run.old_start - 1, run.new_start - 1, least):
                run.old_start -= 1
                run.new_start -= 1


def _cover(runs: list[_Run], old_count: int, new_count: int) -> Iterator[tuple[Gap, bool]]:
    """The runs, and what lies between them, in the new text's order; each with whether it moved."""
    start, end = _Run(0, 0, 0, 0, False), _Run(old_count, old_count, new_count, new_count, False)
    # What is left after each run of the old text, kept under the last run before it that stayed.
    leftovers: dict[int, list[tuple[int, int]]] = {}
    stayed = start
    for run, following in pairwise([start, *sorted(runs, key=lambda run: run.old_start), end]):
        if not run.moved:
            stayed = run
        if run.old_end < following.old_start:
            leftovers.setdefault(stayed.old_end, []).append((run.old_end, following.old_start))

    left: Iterator[tuple[int, int]] = iter(())
    for run, following in pairwise([start, *runs, end]):
        if run is not start:
            yield (run.old_start, run.old_end, run.new_start, run.new_end), run.moved
        if not run.moved:
            stayed, left = run, iter(leftovers.get(run.old_end, ()))
        if run.new_end < following.new_start:
            yield (*next(left, (stayed.old_end, stayed.old_end)), run.new_end, following.new_start), False
        if not following.moved:
            yield from (((*removed, following.new_start, following.new_start), False) for removed in left)
