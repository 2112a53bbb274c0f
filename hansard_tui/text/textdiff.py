"""What changed between two texts, word by word.

Lines are compared first, then the words of the lines that differ. White space takes no part in lining words
up, so re-wrapping cannot hide an edit; where it differs, that is a change of its own kind.
"""

import re
from collections.abc import Callable, Iterator
from functools import cache
from itertools import accumulate

from msgspec import Struct

from hansard_tui.text.align import Gap, differences, trimmed

_PUNCTUATION = '.,:;!?()[]{}<>"`*|='
# Each of these is a word: unusual spaces, and the characters of scripts that are written without spaces.
_SINGLES = "\xa0\u0e00-\u0eff\u2000-\u200a\u2028\u2029\u202f\u205f\u2e80-\u9fff\uff00-\uffef"
_CHANCE_WORDS = 3
_SLIDE_WORDS = 100


class Change(Struct, frozen=True, gc=False):
    """`old[old_start:old_end]` became `new[new_start:new_end]`."""

    old_start: int
    old_end: int
    new_start: int
    new_end: int
    old: str
    new: str
    spacing: bool  # only white space differs

    def shifted(self, old_by: int, new_by: int) -> "Change":
        places = self.old_start + old_by, self.old_end + old_by, self.new_start + new_by, self.new_end + new_by
        return Change(*places, self.old, self.new, self.spacing)


@cache
def _word_pattern(ascii_only: bool) -> re.Pattern[str]:
    letter = f"[^ \\t\\r\\n{re.escape(_PUNCTUATION)}{'' if ascii_only else _SINGLES}]"
    return re.compile(f"({letter}++(?:[.,:][0-9]{letter}*+)*+|[^ \\t\\r\\n])")


class _Words:
    """`gaps[n]` is the white space before `words[n]`; the last gap ends the text."""

    def __init__(self, text: str) -> None:
        pieces = _word_pattern(text.isascii()).split(text)
        self.text, self.words, self.gaps = text, pieces[1::2], pieces[::2]
        offsets = list(accumulate(map(len, pieces), initial=0))
        self.gap_starts, self.gap_ends = offsets[::2], offsets[1::2]

    def gap(self, index: int) -> tuple[int, int]:
        return self.gap_starts[index], self.gap_ends[index]


def diff(old: str, new: str) -> list[Change]:
    """The changes in order. Applied to `old`, they give `new` exactly."""
    if old == new:
        return []
    old_lines, new_lines = old.splitlines(keepends=True), new.splitlines(keepends=True)
    old_at, new_at = (list(accumulate(map(len, lines), initial=0)) for lines in (old_lines, new_lines))
    hunks = [(old_at[a], old_at[b], new_at[c], new_at[d]) for a, b, c, d in differences(old_lines, new_lines)]
    changes = []
    # After re-wrapping, a line that is the same on both sides may be so by chance.
    for i, old_end, j, new_end in _joined(hunks, lambda _, length, beside: length < beside):
        for a, b, c, d in _changed_ranges(_Words(old[i:old_end]), _Words(new[j:new_end])):
            removed, added = old[i + a : i + b], new[j + c : j + d]
            if removed != added:
                spacing = not (removed + added).strip(" \t\r\n")
                changes.append(Change(i + a, i + b, j + c, j + d, removed, added, spacing))
    return changes


def similarity(a: str, b: str) -> float:
    """The share of words that the texts have in common, in order: 1 if only white space differs."""
    old, new = _Words(a).words, _Words(b).words
    changed = sum(old_end - i + new_end - j for i, old_end, j, new_end in differences(old, new))
    return 1 - changed / (len(old) + len(new)) if changed else 1.0


def _size(gap: Gap) -> int:
    return max(gap[1] - gap[0], gap[3] - gap[2])


def _joined(gaps: list[Gap], by_chance: Callable[[int, int, int], bool]) -> list[Gap]:
    """Joins neighbours if `by_chance(start, length, size of the smaller neighbour)` holds of the run between."""
    joined: list[Gap] = []
    for gap in gaps:
        while joined and by_chance(joined[-1][1], gap[0] - joined[-1][1], min(_size(joined[-1]), _size(gap))):
            before = joined.pop()
            gap = before[0], gap[1], before[2], gap[3]
        joined.append(gap)
    return joined


def _word_gaps(old: _Words, new: _Words) -> list[Gap]:
    def by_chance(start: int, length: int, beside: int) -> bool:
        if length > _CHANCE_WORDS:
            return False
        if any("\n" in gap for gap in old.gaps[start : start + length + 1]) and length * _CHANCE_WORDS**2 > beside:
            return False
        return length * _CHANCE_WORDS <= beside or not "".join(old.words[start : start + length]).strip(_PUNCTUATION)

    gaps = _joined(differences(old.words, new.words), by_chance)
    for index, gap in enumerate(gaps):
        if gap[0] == gap[1] or gap[2] == gap[3]:
            room_before = gap[0] - (gaps[index - 1][1] + 1 if index else 0)
            room_after = (gaps[index + 1][0] - 1 if index + 1 < len(gaps) else len(old.words)) - gap[1]
            side, start, end = (new, gap[2], gap[3]) if gap[0] == gap[1] else (old, gap[0], gap[1])
            shift = _best_shift(side, start, end, room_before, room_after)
            gaps[index] = gap[0] + shift, gap[1] + shift, gap[2] + shift, gap[3] + shift
    return gaps


def _best_shift(side: _Words, start: int, end: int, room_before: int, room_after: int) -> int:
    """A run that is only on one side can often slide. It reads best as whole lines, or else whole sentences."""
    words = side.words
    low = high = 0
    while -low < min(room_before, _SLIDE_WORDS) and words[start + low - 1] == words[end + low - 1]:
        low -= 1
    while high < min(room_after, _SLIDE_WORDS) and words[start + high] == words[end + high]:
        high += 1

    def edge(index: int) -> int:
        if index in (0, len(words)) or "\n" in side.gaps[index]:
            return 4
        return bool(side.gaps[index]) + (words[index - 1] in ".!?")

    return max(range(high, low - 1, -1), key=lambda shift: edge(start + shift) + edge(end + shift))


def _changed_ranges(old: _Words, new: _Words) -> Iterator[Gap]:
    """Character ranges that may differ: each run of changed words, and the white space apart from it."""
    x = y = 0
    for i, old_end, j, new_end in _word_gaps(old, new):
        yield from _respaced(old, new, x, y, i - x)
        x, y = old_end + 1, new_end + 1
        if i == old_end:
            yield from _one_sided(old, i, new, j, new_end)
        elif j == new_end:
            yield from ((c, d, a, b) for a, b, c, d in _one_sided(new, j, old, i, old_end))
        else:
            yield *old.gap(i), *new.gap(j)
            yield old.gap_ends[i], old.gap_starts[old_end], new.gap_ends[j], new.gap_starts[new_end]
            yield *old.gap(old_end), *new.gap(new_end)
    yield from _respaced(old, new, x, y, len(old.gaps) - x)


def _respaced(old: _Words, new: _Words, i: int, j: int, count: int) -> Iterator[Gap]:
    before, after = old.gaps[i : i + count], new.gaps[j : j + count]
    if before != after:
        for offset, (was, now) in enumerate(zip(before, after, strict=True)):
            if was != now:
                a, b, c, d = trimmed(was, now, (0, len(was), 0, len(now)))
                x, y = old.gap_starts[i + offset], new.gap_starts[j + offset]
                yield x + a, x + b, y + c, y + d


def _one_sided(without: _Words, at: int, side: _Words, start: int, end: int) -> Iterator[Gap]:
    """Words put into one gap of the other text. As much of that gap as possible counts as unchanged."""
    gap, lead, trail = without.gaps[at], side.gaps[start], side.gaps[end]
    (x, x_end), y, y_end = without.gap(at), side.gap_starts[start], side.gap_ends[end]
    kept = trimmed(gap, lead, (0, len(gap), 0, len(lead)))[0]
    if trail.endswith(gap[kept:]):
        yield x + kept, x + kept, y + kept, y_end - len(gap) + kept
    elif trail.endswith(gap):
        yield x, x, y, y_end - len(gap)
    else:
        yield x, x_end, y, y + len(lead)
        yield x_end, x_end, y + len(lead), y_end
