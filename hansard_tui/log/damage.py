"""Collects what is wrong with the lines of one file, grouped so that thousands of bad lines stay readable."""

from copy import copy
from datetime import datetime

from hansard_tui.log.base import Problem

MAX_LISTED = 50


class Damage:
    def __init__(self, file: str) -> None:
        self._file = file
        self._listed: list[Problem] = []
        self._latest: dict[str, Problem] = {}
        self._overflow: Problem | None = None

    def flag(self, line: int, text: str, at: datetime | None = None, kind: str = "damaged_line") -> None:
        run = self._latest.get(text)
        if run and (run.last_line or run.line) == line - 1:
            run.last_line = line
            run.times += 1
        elif len(self._listed) < MAX_LISTED:
            self._latest[text] = Problem(kind, text, self._file, line, at=at)
            self._listed.append(self._latest[text])
        else:
            self._overflow = self._overflow or Problem("damaged_line", "", self._file, line, at=at, times=0)
            self._overflow.times += 1
            self._overflow.last_line = line
            self._overflow.text = f"{self._overflow.times:,} more problems among these lines; the last: {text}"

    def problems(self) -> list[Problem]:
        """Copies, so that whoever holds the last ones can tell when a run has grown."""
        return [copy(problem) for problem in (*self._listed, self._overflow) if problem]
