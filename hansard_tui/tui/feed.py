"""Keeps a session and all that is derived from it up to date, in slices that leave the keys responsive."""

import asyncio
import gc
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from hansard_tui.errors import HansardError
from hansard_tui.forensics.ledger import Ledger
from hansard_tui.log.base import Problem
from hansard_tui.log.memory import MemoryLog
from hansard_tui.log.watch import wakeups
from hansard_tui.timeline import Session, Update

if TYPE_CHECKING:
    from hansard_tui.forensics.integrity import Integrity

SLICE_S = 0.006
_AFTER_INPUT_S = 0.03
_TORN_AFTER_S = 3.0
_FREEZE_EVERY_EVENTS = 20_000


class Pacer:
    """Shares the event loop between background work and the person at the keys, who comes first."""

    def __init__(self) -> None:
        self.last_input = 0.0

    async def breathe(self) -> None:
        await asyncio.sleep(0.0005)
        if time.monotonic() - self.last_input < _AFTER_INPUT_S:
            await asyncio.sleep(_AFTER_INPUT_S)

    @staticmethod
    def run_slice(steps: Iterator[object], slices: int = 1) -> bool:
        """Take steps for a few milliseconds. True if some may be left."""
        deadline = time.perf_counter() + slices * SLICE_S
        return any(time.perf_counter() > deadline for _ in steps)


async def changes(path: Path) -> "asyncio.Event":
    """A flag that is set whenever the path may have changed, for as long as the calling task runs."""
    loop, changed, stop = asyncio.get_running_loop(), asyncio.Event(), threading.Event()

    def watch() -> None:
        with suppress(RuntimeError):  # the loop has closed
            for _ in wakeups(path, stop):
                loop.call_soon_threadsafe(changed.set)

    def finish(_: object) -> None:
        stop.set()
        thread.join(1)  # the watcher's native code must not outlive the interpreter

    thread = threading.Thread(target=watch, name="watch", daemon=True)
    thread.start()
    if task := asyncio.current_task():
        task.add_done_callback(finish)
    return changed


class Feed:
    """Until the history is read, `preview` holds the newest events, so that there is something to look at."""

    def __init__(self, session: Session, pacer: Pacer) -> None:
        self.session = session
        self.ledger = Ledger(session)
        self.integrity: Integrity | None = None  # None until it has checked the history
        self.problems: list[Problem] = []
        self.preview: Session | None = None
        self.counted = False
        self.traced = False
        self.looks_back = False  # step mode is on, so the ledger must be able to answer for a cut
        self.chores: list[Callable[[], Iterator[object]]] = []  # other work that has to keep up with the session
        self.lock = asyncio.Lock()  # the session does not grow while this is held
        self._pacer = pacer
        self._checking: Integrity | None = None
        self._changed: asyncio.Event | None = None
        self._grew_at = time.monotonic()
        self._frozen_at = 0
        self._busy = True
        self._failure: list[Problem] = []
        session.index.prepare()
        session.advance()
        if not session.history_read:
            newest = MemoryLog(session.sid)
            for event in session.log.peek():
                newest.adopt(event)
            self.preview = Session(newest).read_all()

    def wake(self) -> None:
        """There is new work among the chores."""
        self._busy = True
        if self._changed:
            self._changed.set()

    def use_view(self, *, raw: bool) -> None:
        self.ledger, self.counted, self.traced = Ledger(self.session, raw=raw), False, False
        self.wake()

    async def run(self, on_update: Callable[[Update], None], on_progress: Callable[[], None]) -> None:
        self._changed = changed = await changes(self.session.log.path)
        while True:
            if self._busy:
                await self._pacer.breathe()
            else:
                await changed.wait()
            reading = changed.is_set() or self.session.log.progress < 1
            changed.clear()
            async with self.lock:
                grew = reading and self._read(on_update)
            was_busy, ready = self._busy, self.session.history_read
            self._busy = (ready and self._derive()) or (self.session.log.progress < 1 and not self._failure)
            listed = (ready or self._failure) and (reading or not self._busy) and self._list_problems()
            if grew or self._busy or was_busy or listed:
                on_progress()

    def _read(self, on_update: Callable[[Update], None]) -> bool:
        session = self.session
        try:
            update, self._failure = session.advance(), []
        except (OSError, HansardError) as error:  # such as a mount that went away; it may come back
            self._failure = [Problem("damaged_line", f"cannot be read just now: {error}", session.log.path.name)]
            return False
        if update.restarted:
            session.index.prepare()
            self.use_view(raw=self.ledger.raw)
            self._frozen_at = 0
        if session.history_read and self.preview:
            self.preview, update.restarted = None, True
        if update.new:
            self._grew_at = time.monotonic()
            self.ledger.note(update)
        if len(session.events) - self._frozen_at > _FREEZE_EVERY_EVENTS:
            # The indexes are a million small lists that never die; a full collection would walk them all.
            gc.freeze()
            self._frozen_at = len(session.events)
        if update.new or update.restarted:
            on_update(update)
        return bool(update.new or update.restarted)

    def _derive(self) -> bool:
        """One slice of whatever is behind, what shows first coming first. False when nothing is."""
        run = self._pacer.run_slice
        if any(run(chore()) for chore in self.chores) or run(self.ledger.sweep()):
            return True
        self.counted = True
        if self.looks_back and run(self.ledger.trace()):
            return True
        self.traced = self.looks_back
        from hansard_tui.forensics.integrity import Integrity
        from hansard_tui.forensics.revision_usage import count_ahead

        self._checking = self._checking or Integrity(self.session)
        if self._checking.advance():
            return True
        self.integrity = self._checking
        return bool(self.session.index.revisions) and count_ahead(self.session)

    def _list_problems(self) -> bool:
        listing = self.integrity.all_problems if self.integrity else self.session.problems
        found = self._failure + listing(settled=time.monotonic() - self._grew_at > _TORN_AFTER_S)
        changed, self.problems = found != self.problems, found
        return changed
