"""Tells in one pass over a text which of many searches could find anything in it."""

import atexit
import os
import time
from collections.abc import Sequence
from typing import Generic, Protocol, TypeVar

import re2

_WAIT_AT_EXIT_S = 2


class Search(Protocol):
    hint: str  # a pattern for RE2, which matches any text in which the search finds something


_Search = TypeVar("_Search", bound=Search)


class Sieve(Generic[_Search]):
    def __init__(self, searches: Sequence[_Search]) -> None:
        self._searches = searches
        self._is_exiting = False
        self._start_over()
        atexit.register(self._leave_re2)
        if hasattr(os, "register_at_fork"):  # not on Windows
            os.register_at_fork(after_in_child=self._start_over)

    def _start_over(self) -> None:
        """Also after a fork, since another of the parent's threads may have held RE2's lock."""
        self._hints: re2.Set | None = None
        self._in_re2: list[bytes] = []  # one for each thread that is there

    def worth_running(self, text: bytes) -> Sequence[_Search]:
        """In the order in which they were given."""
        in_re2 = self._in_re2
        in_re2.append(text)
        try:
            matched = None if self._is_exiting else (self._hints or self._compile()).Match(text)
        finally:
            in_re2.pop()
        if not matched:  # also if RE2 ran out of memory, which must not pass for a clean text
            return self._searches
        if len(matched) == 1:
            return ()
        return [self._searches[place] for place in sorted(matched)[:-1]]

    def _compile(self) -> re2.Set:
        hints = re2.Set.SearchSet()
        for search in self._searches:
            hints.Add(search.hint)
        hints.Add(r"\A")  # matches every text
        hints.Compile()
        self._hints = hints
        return hints

    def _leave_re2(self) -> None:
        """A daemon thread that came back from RE2 while Python shuts down would abort the program."""
        self._is_exiting = True
        until = time.monotonic() + _WAIT_AT_EXIT_S
        while self._in_re2 and time.monotonic() < until:
            time.sleep(0.001)
