"""Checks one segment's hash chain as it grows, and works out what was done to it."""

from binascii import hexlify
from bisect import bisect_right
from collections.abc import Callable, Iterator
from hashlib import sha256

from hansard_tui.log.base import Problem
from hansard_tui.log.decode import json_in, parse_time
from hansard_tui.log.events import Record

MAX_EXPLAINED = 20  # changes in one segment; each costs a search through its hashes
_KEPT = 8  # bytes of each line's hash: enough to find a line again, while links are checked in full
_LAST_VALUE = slice(-66, -2)  # 64 hex digits, before the closing quote and brace
_START = sha256().digest()


def record_of(line: bytes) -> Record:
    """A line's fields; none if it cannot be read."""
    record = json_in(line)
    return record if isinstance(record, dict) else {}


def _link_to(digest: bytes) -> str:
    return f"sha256:{digest.hex()}"


def _kept(link: object) -> bytes | None:
    try:
        digest = bytes.fromhex(link.removeprefix("sha256:")) if isinstance(link, str) else b""
    except ValueError:
        return None
    return digest[:_KEPT] if len(digest) == len(_START) else None


class HashChain:
    """Each line's `prev` is the hash of the line before it. Blank lines and line ends take no part."""

    def __init__(self, name: str, line_at: Callable[[int], bytes]) -> None:
        self._name = name
        self._line_at = line_at
        self._last = _START
        self._hashes = bytearray(_START[:_KEPT])  # by line number; the start of the file counts as line 0
        self._breaks: list[int] = []  # lines that do not link to the line before them
        self._links: list[bytes | None] = []  # what each of those links to instead
        self._explained: list[Problem] | None = []

    @property
    def lines(self) -> int:
        return len(self._hashes) // _KEPT - 1

    @property
    def broken(self) -> bool:
        return bool(self._breaks)

    def extend(self, lines: list[bytes]) -> None:
        digests = [sha256(line).digest() for line in lines]
        # Our recorder ends each line with its link, so a sound block of its lines can be checked in one comparison.
        links = b"".join([line[_LAST_VALUE] for line in lines])
        if lines and links == hexlify(b"".join([self._last, *digests[:-1]])):
            self._hashes += b"".join([digest[:_KEPT] for digest in digests])
            self._last = digests[-1]
        else:
            for line in lines:
                self._add(line)
        if self._breaks:
            self._explained = None  # a line that seemed removed may turn up further on

    def problems(self) -> list[Problem]:
        if self._explained is None:
            self._explained = list(self._explain_all())
        return self._explained

    def _add(self, line: bytes) -> None:
        if not line.strip():
            self._hashes += bytes(_KEPT)
            return
        if b'"prev":"sha256:%s"' % hexlify(self._last) not in line:
            link = record_of(line).get("prev")
            if link != _link_to(self._last):
                self._breaks.append(self.lines + 1)
                self._links.append(_kept(link))
        self._last = sha256(line.removesuffix(b"\r")).digest()
        self._hashes += self._last[:_KEPT]

    def _explain_all(self) -> Iterator[Problem]:
        index = 0
        for _ in range(MAX_EXPLAINED):
            problem, accounted_for = self._explain(index)
            yield problem
            index = bisect_right(self._breaks, accounted_for)
            if index == len(self._breaks):
                return
        more = len(self._breaks) - index
        yield self._problem(f"the chain breaks {more:,} more times from here on", self._breaks[index], self._breaks[-1])

    def _explain(self, index: int) -> tuple[Problem, int]:
        """The simplest change that gives this break, and the last line whose link that change also breaks."""
        number, link = self._breaks[index], self._links[index]
        before = self._neighbour(number, -1)
        target = None if link is None else self._find(link, number)
        resumed = self._break_linking_to(before, index)
        twin = self._find(self._hash(number), number)
        if twin is not None:
            return self._problem(f"inserted: this is a copy of line {twin}", number), resumed or number
        if target is not None and target > number:
            moved = f"reordered: this line was written after the one that is now line {target}"
            return self._problem(moved, number), self._end_of_shuffle(index)
        if resumed is not None:
            return self._inserted(number, resumed), resumed
        if target is not None and target < before:
            return self._inserted(self._neighbour(target, 1), number), number
        return self._explain_dead_link(index, before)

    def _explain_dead_link(self, index: int, before: int) -> tuple[Problem, int]:
        number, end = self._breaks[index], self._end_of_run(index)
        if self._links[index] is None:
            last = self._breaks[end] if self._links[end] is None else self._neighbour(self._breaks[end], -1)
            return self._problem("edited or inserted: no link to the line before", number, last), self._breaks[end]
        if removed := self._missing_seqs(before, number):
            which = f"seq {removed[0]}" + (f"-{removed[-1]}" if removed[-1] > removed[0] else "")
            return self._problem(f"removed: what was written just before this line is gone ({which})", number), number
        first = number if not before or (end > index and self._only_link_changed(index, before)) else before
        last = max(first, self._neighbour(self._breaks[end], -1))
        edited = self._problem("edited: this no longer matches the hash that the chain holds", first, last)
        return edited, self._breaks[end]

    def _inserted(self, first: int, resumed: int) -> Problem:
        return self._problem(f"inserted: the chain skips this, and goes on at line {resumed}", first, resumed - 1)

    def _missing_seqs(self, before: int, number: int) -> range:
        """The sequence numbers skipped between two lines, unless an edit to one of their own accounts for it."""
        earlier, previous, this, following = (
            self._seq(n) for n in (self._neighbour(before, -1), before, number, self._neighbour(number, 1))
        )
        if previous is None or this is None or earlier == this - 2 or following == previous + 2:
            return range(0)
        return range(previous + 1, this)

    def _only_link_changed(self, index: int, before: int) -> bool:
        """Whether putting the right link back on a line gives the hash that the next line holds."""
        line = self._line(self._breaks[index])
        wrong = str(record_of(line).get("prev")).encode(errors="replace")
        right = _link_to(sha256(self._line(before)).digest()).encode()
        return sha256(line.replace(wrong, right)).digest()[:_KEPT] == self._links[index + 1]

    def _end_of_run(self, index: int) -> int:
        """The last of the breaks that follow this one line after line."""
        while index + 1 < len(self._breaks) and self._breaks[index + 1] == self._neighbour(self._breaks[index], 1):
            index += 1
        return index

    def _end_of_shuffle(self, index: int) -> int:
        """Lines that were only moved still have all their links, so the shuffle ends where those balance again."""
        loose: set[bytes | None] = set()
        for at in range(index, len(self._breaks)):
            loose ^= {self._links[at]}
            loose ^= {self._hash(self._neighbour(self._breaks[at], -1))}
            if not loose:
                break
        return self._breaks[at]

    def _break_linking_to(self, number: int, after: int) -> int | None:
        try:
            return self._breaks[self._links.index(self._hash(number), after + 1)]
        except ValueError:
            return None

    def _find(self, kept: bytes, apart_from: int) -> int | None:
        at = -1
        while any(kept) and (at := self._hashes.find(kept, at + 1)) >= 0:  # zeros stand for blank lines
            if at % _KEPT == 0 and at // _KEPT != apart_from:
                return at // _KEPT
        return None

    def _hash(self, number: int) -> bytes:
        return bytes(self._hashes[number * _KEPT : (number + 1) * _KEPT])

    def _neighbour(self, number: int, step: int) -> int:
        """The nearest line that is not blank. May lie outside the file."""
        number += step
        while 0 < number <= self.lines and not any(self._hash(number)):
            number += step
        return number

    def _line(self, number: int) -> bytes:
        return self._line_at(number).removesuffix(b"\r") if 0 < number <= self.lines else b""

    def _seq(self, number: int) -> int | None:
        seq = record_of(self._line(number)).get("seq") if number else 0
        return seq if isinstance(seq, int) else None

    def _problem(self, text: str, first: int, last: int = 0) -> Problem:
        at = parse_time(record_of(self._line(first)).get("ts"))
        return Problem("chain_break", text, self._name, first, last if last > first else None, at)
