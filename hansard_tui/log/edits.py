"""Notices when bytes that were read are overwritten in place, which a file's size does not show."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from math import inf

from hansard_tui.log.base import Log
from hansard_tui.log.tail import LineTail

_CHUNK_BYTES = 32 * 1024
BUSY_SHARE = 0.02  # of a core, for checking again while files are changing
_SETTLED_AFTER_S = 2.0  # a file's times may be this coarse, so a second write soon after the first can leave no trace


class Patrol:
    """Repeats a round of checks, and rests between rounds for as long as keeps it to a share of a core."""

    def __init__(self, make_round: Callable[[], Iterator[None]]) -> None:
        self._make_round = make_round
        self._round: Iterator[None] | None = None
        self._ended = -inf
        self._cost = 0.0

    def steps(self, share: float) -> Iterator[None]:
        """If they are dropped, the round goes on from there the next time."""
        if self._round is None:
            if time.monotonic() - self._ended < self._cost / share:
                return
            self._round, self._cost = self._make_round(), 0.0
        began = time.thread_time()
        for _ in self._round:
            self._cost += time.thread_time() - began
            yield
            began = time.thread_time()
        self._cost += time.thread_time() - began
        self._round, self._ended = None, time.monotonic()


class _Fingerprints:
    """Of what has been read from one file, chunk by chunk. `hash` has a secret key, so no edit can be fitted to it."""

    def __init__(self, tail: LineTail) -> None:
        tail.is_fingerprinted = True
        self._tail = tail
        self._hashes: list[int] = []
        self._end = 0
        self._stamp = tail.stamp  # the file's, when it was last compared
        self._settles_at = time.monotonic() + _SETTLED_AFTER_S

    def extend(self) -> None:
        while self._end < self._tail.offset:
            number, known = divmod(self._end, _CHUNK_BYTES)
            start = number * _CHUNK_BYTES
            end = min(self._tail.offset, start + _CHUNK_BYTES)
            chunk = self._tail.bytes_at(start, end - start)
            if known and hash(chunk[:known]) != self._hashes[number]:
                self._tail.overwritten = True
            self._hashes[number:] = [hash(chunk)]
            self._end = end

    def compare(self) -> Iterator[None]:
        now = time.monotonic()
        if self._stamp != self._tail.stamp:
            self._stamp, self._settles_at = self._tail.stamp, now + _SETTLED_AFTER_S
        elif now >= self._settles_at:
            self._settles_at = inf
        else:
            return
        for number in range(len(self._hashes)):
            start = number * _CHUNK_BYTES
            try:
                chunk = self._tail.bytes_at(start, min(_CHUNK_BYTES, self._end - start))
            except OSError:  # the reader reports that
                self._settles_at = now + _SETTLED_AFTER_S
                return
            if hash(chunk) != self._hashes[number]:
                self._tail.overwritten = True
                return
            yield


class EditWatch:
    """Marks a log's file as overwritten once it is found so. The log then reads it again, and says why."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self._files: dict[LineTail, _Fingerprints] = {}
        self._patrol = Patrol(self._compare_all)
        self.note_what_was_read()

    def note_what_was_read(self) -> None:
        self._files = {tail: self._files.get(tail) or _Fingerprints(tail) for tail in self._log.tails()}
        for file in self._files.values():
            with suppress(OSError):
                file.extend()

    def steps(self) -> Iterator[None]:
        return self._patrol.steps(BUSY_SHARE)

    def _compare_all(self) -> Iterator[None]:
        for file in self._files.values():
            yield from file.compare()
