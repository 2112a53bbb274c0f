"""Lines up two sequences of strings, in time and memory that grow about linearly."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

Gap = tuple[int, int, int, int]  # old[start:end] became new[start:end]
_Run = tuple[int, int, int]  # old start, new start, length

# The exact alignment takes a bit of memory for each pair of entries, so longer input is cut up first.
_WINDOW = 6000
_SHINGLE = 4
_ANCHOR_SPACING = 500
_MOST_TO_JOIN = 1000


def differences(old: list[str], new: list[str]) -> list[Gap]:
    """The stretches that differ, in order. All that lies between them is equal."""
    i, old_end, j, new_end = trimmed(old, new, (0, len(old), 0, len(new)))
    left, top = i, j
    runs = _runs(old[i:old_end], new[j:new_end]) if i < old_end and j < new_end else ()
    gaps: list[Gap] = []
    for x, y, length in (*runs, (old_end - left, new_end - top, 0)):
        if (left + x, top + y) != (i, j):
            _add(gaps, (i, left + x, j, top + y), old, new)
        i, j = left + x + length, top + y + length
    return gaps


def _add(gaps: list[Gap], gap: Gap, old: list[str], new: list[str]) -> None:
    """An edit beside repeated entries can be found in pieces. They are joined if that marks no more as changed."""
    while gaps and _weight(both := (gaps[-1][0], gap[1], gaps[-1][2], gap[3])) <= _MOST_TO_JOIN:
        both = trimmed(old, new, both)
        if not 0 < _weight(both) <= _weight(gap) + _weight(gaps[-1]):
            break
        gap = both
        gaps.pop()
    gaps.append(gap)


def _weight(gap: Gap) -> int:
    return gap[1] - gap[0] + gap[3] - gap[2]


def trimmed(old: Sequence[str], new: Sequence[str], gap: Gap) -> Gap:
    """The gap without what its two sides begin and end with alike."""
    i, old_end, j, new_end = gap
    while i < old_end and j < new_end and old[i] == new[j]:
        i, j = i + 1, j + 1
    while i < old_end and j < new_end and old[old_end - 1] == new[new_end - 1]:
        old_end, new_end = old_end - 1, new_end - 1
    return i, old_end, j, new_end


def _runs(old: list[str], new: list[str]) -> Iterator[_Run]:
    anchors = _anchors(old, new) if len(old) * len(new) > _WINDOW**2 else []
    for (i, j), (old_end, new_end) in pairwise([(0, 0), *anchors, (len(old), len(new))]):
        while (old_end - i) * (new_end - j) > _WINDOW**2:
            # Nothing here is unique. Only the first half of a window is trusted: its far end is forced to meet.
            runs = _exact(old, new, (i, min(i + _WINDOW, old_end), j, min(j + _WINDOW, new_end)))
            i, j = min(i + _WINDOW // 2, old_end), min(j + _WINDOW // 2, new_end)
            if early := [(x, y, length) for x, y, length in runs if x < i and y < j]:
                yield from early
                x, y, length = early[-1]
                if x + length > i - _WINDOW // 4 or y + length > j - _WINDOW // 4:
                    i, j = x + length, y + length
        yield from _exact(old, new, (i, old_end, j, new_end))


def _exact(old: list[str], new: list[str], gap: Gap) -> list[_Run]:
    from rapidfuzz.distance import Indel  # kept off the start-up of commands that compare nothing

    i, old_end, j, new_end = gap
    blocks = Indel.editops(old[i:old_end], new[j:new_end]).as_matching_blocks()
    return [(i + block.a, j + block.b, block.size) for block in blocks if block.size]


def _shingles(entries: list[str]) -> list[int]:
    return list(map(hash, zip(*(entries[offset:] for offset in range(_SHINGLE)), strict=False)))


def _anchors(old: list[str], new: list[str]) -> list[tuple[int, int]]:
    """Places to cut at: the longest series of phrases that occur once on each side, in the same order."""
    old_shingles, new_shingles = _shingles(old), _shingles(new)
    sampled = {old_shingles[i]: i for i in range(0, len(old_shingles), _SHINGLE**2)}
    old_counts = Counter(filter(sampled.__contains__, old_shingles))
    found = [(sampled[shingle], j) for j, shingle in enumerate(new_shingles) if old_counts.get(shingle) == 1]
    new_counts = Counter([i for i, _ in found])
    pairs = [(i, j) for i, j in found if new_counts[i] == 1]
    anchors: list[tuple[int, int]] = []
    for pair in in_order(pairs):
        if not anchors or pair[0] - anchors[-1][0] >= _ANCHOR_SPACING:
            anchors.append(pair)
    return anchors


def in_order(pairs: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """The longest series of the pairs in which their first numbers rise."""
    ends: list[int] = []  # for each length, the lowest number that a series so long ends with
    lengths = []
    for number, _ in pairs:
        length = bisect_left(ends, number)
        ends[length : length + 1] = [number]
        lengths.append(length + 1)
    series: list[tuple[int, int]] = []
    for pair, length in zip(reversed(pairs), reversed(lengths), strict=True):
        if length == len(ends) - len(series):
            series.append(pair)
    return series[::-1]
