"""Runs a follower on the app's event loop, in slices that leave the keys responsive."""

import asyncio
import gc
import time
from collections.abc import Callable, Iterator

from hansard_tui.attribution.changes import Changes
from hansard_tui.attribution.ledger import Ledger, LedgerAtCut
from hansard_tui.attribution.outdated import Unsettled
from hansard_tui.integrity.checks import LiveIntegrity
from hansard_tui.log.base import Problem
from hansard_tui.log.events import Event, order_key
from hansard_tui.log.memory import MemoryLog
from hansard_tui.present.flags import FAILURE, KINDS, NOTE
from hansard_tui.present.markers import event_near
from hansard_tui.revisions.usage import UsageCounter
from hansard_tui.sessions.follower import Follower, run_for
from hansard_tui.sessions.session import Session
from hansard_tui.sessions.view import Update
from hansard_tui.tui.waking import wake_on_changes

SLICE_S = 0.006
_HISTORY_SLICE_S = 0.008
_AFTER_INPUT_S = 0.03
_WORK_WITHIN_S = 0.04
_FRAME_WITHIN_S = 0.02
_TO_BEGIN_A_FRAME_S = 0.003
_TORN_AFTER_S = 3.0
_FREEZE_EVERY_EVENTS = 5000


class Pacer:
    """Shares the event loop between background work and the person at the keys, who comes first."""

    def __init__(self) -> None:
        self.last_input = 0.0

    def note_input(self) -> None:
        self.last_input = time.monotonic()
        self.hurry()

    def hurry(self) -> None:
        """Someone is waiting for the next frame, so collecting garbage can wait until it has been drawn."""
        if gc.isenabled():
            gc.disable()
            later = asyncio.get_running_loop().call_later
            later(_WORK_WITHIN_S, later, _FRAME_WITHIN_S, gc.enable)  # work that overruns puts off the second wait

    async def yield_to_keys(self) -> None:
        await asyncio.sleep(0.0005)
        if time.monotonic() - self.last_input < _AFTER_INPUT_S:
            await asyncio.sleep(_AFTER_INPUT_S)


class Feed:
    """Until the history is read, `preview` holds the newest events, so that there is something to look at."""

    def __init__(self, session: Session, pacer: Pacer) -> None:
        self.session = session
        session.index.prepare()
        session.advance()
        self.follower = Follower(session)
        self.changes = self.follower.track(Changes.of(session))
        self.integrity = self.follower.track(LiveIntegrity(session))
        self.ledger = self.follower.track(Ledger(session))
        self.unsettled = self.follower.track(Unsettled(session))
        self.unsettled.paused = True
        self.ledger_at_cut = self.follower.track(LedgerAtCut(self.ledger, self.unsettled))
        self.follower.track(UsageCounter.of(session))
        self.problems: list[Problem] = []
        self.preview: Session | None = None
        self.lock = asyncio.Lock()  # the session does not grow while this is held
        self._pacer = pacer
        self._changed = asyncio.Event()
        self._grew_at = time.monotonic()
        self._frozen_at = 0
        self._busy = True
        self.is_caught_up = False  # every tracker has done all that the latest events call for
        if not session.history_read:
            newest = MemoryLog(session.sid)
            for event in session.log.peek():
                newest.adopt(event)
            self.preview = Session(newest).read_all()

    def wake(self) -> None:
        """A tracker has new work."""
        self._busy = True
        self._changed.set()

    def use_view(self, *, raw: bool) -> None:
        self.ledger.raw = raw
        self.ledger.restart()
        self.wake()

    def use_ledger_at_cut(self, ledger: LedgerAtCut) -> None:
        self.follower.trackers.remove(self.ledger_at_cut)
        self.ledger_at_cut = self.follower.track(ledger)

    def trouble(self) -> list[tuple[str, list[Event]]]:
        """Events by level of trouble, over the whole session."""
        tagged, view = self.ledger.tagged, self.session.view()
        found = [(kind.level, tagged[name]) for name, kind in KINDS.items() if kind.level != NOTE and name in tagged]
        near_problems = filter(None, (event_near(view, problem) for problem in self.problems))
        return [*found, (FAILURE, sorted(near_problems, key=order_key))]

    async def watch(self) -> None:
        """Runs beside `run`."""
        await wake_on_changes(self.session.log.path, self._changed.set)

    async def run(self, on_update: Callable[[Update], None], on_progress: Callable[[], None]) -> None:
        follower, changed = self.follower, self._changed
        while True:
            if not self._busy:
                await changed.wait()
                self._pacer.hurry()
            await self._pacer.yield_to_keys()
            reading = changed.is_set() or self.session.log.progress < 1
            changed.clear()
            async with self.lock:
                if self.preview:
                    run_for(self._history(on_update), _HISTORY_SLICE_S)
                grew = reading and self._read(on_update)
            was_busy = self._busy
            if grew and not was_busy:
                await asyncio.sleep(_TO_BEGIN_A_FRAME_S)  # the new rows come before their counts
            self._busy = run_for(follower.catch_up(), SLICE_S) or follower.is_behind
            if not (self._busy or self.is_caught_up):
                self.is_caught_up = True
                self.ledger_at_cut.restart()  # it may have copied counts that were still changing
            can_list = self.session.history_read or follower.failure
            listed = can_list and (reading or not self._busy) and self._list_problems()
            if grew or self._busy or was_busy or listed:
                on_progress()

    def _history(self, on_update: Callable[[Update], None]) -> Iterator[None]:
        while self.preview and self.follower.is_behind:
            self._read(on_update)
            yield

    def _read(self, on_update: Callable[[Update], None]) -> bool:
        session, update = self.session, self.follower.read()
        if update.restarted:
            session.index.prepare()
            self._frozen_at = 0
        if session.history_read and self.preview:
            self.preview = None
            update.restarted = True
        if update.new:
            self._grew_at = time.monotonic()
        if len(session.events) - self._frozen_at > _FREEZE_EVERY_EVENTS:
            self._freeze()
        if not (update.new or update.restarted):
            return False
        self.is_caught_up = False
        on_update(update)
        return True

    def _freeze(self) -> None:
        """The indexes are a million small groups that live as long as the session; a collection would walk them all."""
        if not self._frozen_at:  # sessions that were frozen before, and have been left, can only go now
            gc.unfreeze()
            gc.collect()
        gc.freeze()
        self._frozen_at = len(self.session.events)

    def _list_problems(self) -> bool:
        """True if they have changed."""
        settled = time.monotonic() - self._grew_at > _TORN_AFTER_S
        listing = self.integrity.all_problems if self.integrity.ready else self.session.problems
        earlier = self.problems
        self.problems = [*filter(None, [self.follower.failure]), *listing(settled=settled)]
        return self.problems != earlier
