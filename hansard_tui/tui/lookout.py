"""Follows a root on the app's event loop, whichever screen is showing, and raises the alarm."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from pathlib import Path

from hansard_tui.present.listing import ALERT
from hansard_tui.tui.feed import Pacer
from hansard_tui.watching.alarms import Alarms, Match
from hansard_tui.watching.board import Board
from hansard_tui.watching.journal import Journal
from hansard_tui.watching.root import TICK_S, RootFollower
from hansard_tui.watching.rules import Rule


class Lookout:
    """What it has reported is not kept, so each run of the app is a first start."""

    def __init__(self, path: Path, rules: Sequence[Rule], pacer: Pacer, on_alert: Callable[[Match], None]) -> None:
        self.path, self.rules = path, rules
        self.board = Board()
        self._pacer, self._on_alert = pacer, on_alert
        self._loop, self._woken = asyncio.get_running_loop(), asyncio.Event()
        self._journals = {rule: Journal() for rule in rules}
        self.root = RootFollower(path, [self.board, Alarms(self._journals, self._raise)], self._wake)

    @property
    def unseen_alerts(self) -> int:
        rows = map(self.board.rows.__getitem__, self.board.fresh)
        return sum(level == ALERT for row in rows for level in (row.fresh or {}).values())

    async def run(self) -> None:
        try:
            with closing(self.root):
                while True:
                    self._woken.clear()
                    if not self.root.work():
                        timer = self._loop.call_later(TICK_S, self._woken.set)
                        await self._woken.wait()
                        timer.cancel()
                    await self._pacer.yield_to_keys()
        finally:
            for journal in self._journals.values():
                journal.close()

    def _raise(self, match: Match) -> None:
        self.board.note_alert(match)
        self._on_alert(match)

    def _wake(self) -> None:
        with suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(self._woken.set)
