"""Captured calls that were made before there was a root to record them in.

They wait in memory for the first session, since its root is the one that is read and pruned. If none has opened when
the program ends or too many are waiting, they go to the usual root.
"""

import threading
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

from msgspec import Struct

from hansard_tui.log.base import USUAL_ROOT
from hansard_tui.record.activity import Root, sessions
from hansard_tui.record.exchange import Exchange, Outcome, never_raising
from hansard_tui.record.files import make_folder
from hansard_tui.record.process import after_fork, at_exit
from hansard_tui.record.recorder import SessionRecorder
from hansard_tui.record.stamps import Clock
from hansard_tui.record.syncing import logger
from hansard_tui.record.unplaced import open_unplaced
from hansard_tui.secrets.redaction import DEFAULT_REDACTOR

MOST_CALLS = 1000
MOST_BYTES = 64 * 1024 * 1024

_ADVICE = "Open a session first, or give a root: capture(client, path=...)"

# Writes a call's request in a handle that is its own.
Begin = Callable[[SessionRecorder], Exchange | None]


class _Call(Struct, eq=False):
    begin: Begin
    size: int
    sent: datetime
    ended: datetime | None = None
    outcome: Outcome | None = None


class _Waiting:
    def __init__(self) -> None:
        self.start_over()

    def start_over(self) -> None:
        self._calls: list[_Call] = []
        self._size = 0
        self._lost = 0
        self._lock = threading.RLock()
        self._has_warned = False
        self._usual_root = USUAL_ROOT

    def hold(self, begin: Begin, size: int) -> Exchange | None:
        with self._lock:
            if not self._has_warned:
                self._has_warned = True
                logger.warning("hansard-tui: model calls are kept in memory until a session is opened. %s", _ADVICE)
                sessions.on_opening = self._write_ended
                at_exit(self._at_exit)
                with suppress(OSError):
                    self._usual_root = USUAL_ROOT.absolute()  # the program may change its directory
            is_full = len(self._calls) >= MOST_CALLS or self._size + size > MOST_BYTES
            if is_full and not self._take_usual_root():
                if not self._lost:
                    logger.error("hansard-tui: too many model calls are waiting, and the rest are lost. %s", _ADVICE)
                self._lost += 1
                return None
            call = _Call(begin, size, datetime.now(UTC))
            self._calls.append(call)
            self._size += size
        return Exchange(None, partial(self._end, call))

    def _take_usual_root(self) -> bool:
        """False if it cannot be made, or the program has named a root that has since been removed."""
        if sessions.last_root is None:
            with suppress(OSError):
                make_folder(self._usual_root)
                sessions.last_root = Root(self._usual_root, DEFAULT_REDACTOR)
        self._write_ended()
        return sessions.last_root is not None and sessions.last_root.path.is_dir()

    def _end(self, call: _Call, outcome: Outcome) -> None:
        with self._lock:
            call.outcome, call.ended = outcome, datetime.now(UTC)
            call.size += len(outcome.body or b"")
            self._size += len(outcome.body or b"")
            self._write_ended()

    def _write_ended(self) -> None:
        with self._lock, never_raising(None):
            for call in list(self._calls):
                if call.outcome and not self._write(call, call.outcome):
                    return

    def _write(self, call: _Call, outcome: Outcome) -> bool:
        """False if there is still no root."""
        clock = Clock(call.sent)
        session = open_unplaced(None, clock)
        if session is None:
            return False
        self._calls.remove(call)
        self._size -= call.size
        while self._lost:
            self._lost -= 1
            session.writer.count_loss("too many model calls were made before any session was opened")
        if exchange := call.begin(session):
            clock.at = call.ended
            exchange.end_with(outcome)
        return True

    def _at_exit(self) -> None:
        for call in list(self._calls):
            call.outcome = call.outcome or Outcome(None, None, {}, None)
        if self._calls:
            self._take_usual_root()
        if lost := len(self._calls) + self._lost:
            logger.error("hansard-tui: %d model call(s) were not recorded: they have no root. %s", lost, _ADVICE)
        self.start_over()


_waiting = _Waiting()
hold = _waiting.hold
after_fork(_waiting.start_over)
