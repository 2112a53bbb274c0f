"""Keeps a session, and all that is derived from it, up with its log. It needs no screen."""

import threading
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterator
from typing import Self, TypeVar

from hansard_tui.errors import HansardError
from hansard_tui.log.base import Problem
from hansard_tui.log.edits import EditWatch
from hansard_tui.log.watch import wakeups
from hansard_tui.sessions.session import Session, SessionPart
from hansard_tui.sessions.view import Update


def run_for(steps: Iterator[object], seconds: float) -> bool:
    """Take steps for about that long. True if some may be left."""
    deadline = time.perf_counter() + seconds
    return any(time.perf_counter() > deadline for _ in steps)


class Tracker(SessionPart, ABC):
    """Work that keeps up with a session: it is told of each update at once, and catches up in small steps."""

    ready = False  # it has caught up at least once, so what it holds may be shown

    def note(self, update: Update) -> None:
        """Remember what the update calls for. Leave the work itself to `steps`."""

    @abstractmethod
    def steps(self) -> Iterator[None]:
        """Does what is outstanding, and yields often. It may be dropped at any yield, and started again."""

    def catch_up(self) -> Iterator[None]:
        yield from self.steps()
        self.ready = True

    def restart(self) -> None:
        self.ready = False
        self.start_over()

    def finish(self) -> Self:
        deque(self.catch_up(), maxlen=0)
        return self


_Tracker = TypeVar("_Tracker", bound=Tracker)


class Follower:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.trackers: list[Tracker] = []  # the most urgent first
        self.failure: Problem | None = None  # why the log cannot be read just now
        self._edits = EditWatch(session.log)

    def track(self, tracker: _Tracker, *, urgent: bool = False) -> _Tracker:
        self.trackers.insert(0 if urgent else len(self.trackers), tracker)
        return tracker

    @property
    def is_behind(self) -> bool:
        return self.session.log.progress < 1 and self.failure is None

    def read(self) -> Update:
        """Takes the log's next slice, and tells each tracker."""
        try:
            update = self.session.advance()
        except (OSError, HansardError) as error:  # such as a mount that went away; it may come back
            self.failure = Problem("damaged_line", f"cannot be read just now: {error}", self.session.log.path.name)
            return Update([])
        self.failure = None
        self._edits.note_what_was_read()
        for tracker in self.trackers:
            if update.restarted:
                tracker.restart()
            elif update.new and not update.is_history:
                tracker.note(update)
        return update

    def catch_up(self) -> Iterator[None]:
        """The steps of every tracker. There are none until the history has been read."""
        if self.session.history_read:
            yield from self._edits.steps()
            for tracker in self.trackers:
                yield from tracker.catch_up()

    def discard(self) -> None:
        """With its session and trackers. See `Session.discard`."""
        self.session.discard()
        for tracker in self.trackers:
            tracker.discard()
        vars(self._edits).clear()

    def updates(self, stop: threading.Event) -> Iterator[Update]:
        """Waits for each update until `stop` is set, and gives it once every tracker has caught up."""
        for _ in wakeups(self.session.log.path, stop):
            while True:
                update = self.read()
                deque(self.catch_up(), maxlen=0)
                yield update
                if not self.is_behind:
                    break
