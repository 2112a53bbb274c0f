"""Step mode: the log is cut at one event, and every pane shows only what was known then."""

import asyncio
from typing import TYPE_CHECKING

from hansard_tui.sessions.follower import run_for
from hansard_tui.tui.feed import SLICE_S

if TYPE_CHECKING:
    from hansard_tui.tui.screens.session.screen import SessionScreen

_SPEEDS = (0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0, 64.0)
_LONGEST_GAP_S = 1.5
_FRAME_S = 0.04


class Playback:
    def __init__(self, screen: "SessionScreen") -> None:
        self._screen, self._selection = screen, screen.selection
        self._speed = 1.0
        self._playing = False

    @property
    def playing_at(self) -> float | None:
        return self._speed if self._playing else None

    def enter_or_leave_step_mode(self) -> None:
        if not self.leave_step_mode():
            self._enter_step_mode()
            self._screen.draw()

    def step(self, step: int) -> None:
        self.pause()
        if self._is_ready():
            event = self._selection.rows(past_cut=True).next(self._selection.cut, step)
            if event is None:
                self._screen.key_bar.flash("This is the last event" if step > 0 else "This is the first event")
            self._screen.navigation.go(event or self._selection.cut, with_cut=True)
            self._screen.call_after_refresh(self._prepare_another_step, step)

    def play_or_pause(self) -> None:
        selection = self._selection
        at_end = selection.following or not selection.rows(past_cut=True).next(selection.cut or selection.cursor, 1)
        if not self.pause() and self._is_ready():
            self._playing = True
            first = selection.rows(past_cut=True).next(None, 1)
            self._screen.navigation.go(first if at_end else selection.cut, with_cut=True)
            self._screen.run_worker(self._play(), group="play", exclusive=True)

    def change_speed(self, step: int) -> None:
        place = _SPEEDS.index(self._speed) + step
        if 0 <= place < len(_SPEEDS):
            self._speed = _SPEEDS[place]
        self._screen.key_bar.flash(f"Speed {self._speed:g}×")
        self._screen.draw()

    def pause(self) -> bool:
        if not self._playing:
            return False
        self._playing = False
        self._screen.workers.cancel_group(self._screen, "play")
        self._screen.draw()
        return True

    def leave_step_mode(self) -> bool:
        if self._selection.cut is None:
            return False
        self.pause()
        self._selection.set_cut(None)
        self._screen.draw()
        return True

    def _enter_step_mode(self) -> bool:
        selection = self._selection
        if selection.cut is None and selection.cursor and self._screen.history_is_read():
            selection.following = False
            selection.set_cut(selection.cursor)
        return selection.cut is not None

    def _is_ready(self) -> bool:
        if not self._enter_step_mode():
            return False
        if self._selection.is_filtering:
            self._screen.key_bar.flash("Still filtering")
            self._screen.draw()
        return not self._selection.is_filtering

    def _prepare_another_step(self, step: int) -> None:
        """While the user reads this one. The work stops by itself once the cut has moved."""
        self._screen.run_worker(self._count_ahead(step))

    async def _count_ahead(self, step: int) -> None:
        selection, pacer = self._selection, self._screen.app_state.pacer
        await pacer.yield_to_keys()
        if selection.cut and (event := selection.rows(past_cut=True).next(selection.cut, step)):
            steps = selection.count_ahead(event)
            while run_for(steps, SLICE_S):
                await pacer.yield_to_keys()

    async def _play(self) -> None:
        selection = self._selection
        while self._playing and (cut := selection.cut):
            wait, reached = 0.0, cut
            for event in selection.rows(past_cut=True).beyond(cut, 1):
                gap = min(_LONGEST_GAP_S, (event.at - reached.at).total_seconds())
                wait += max(gap / self._speed, _FRAME_S / 20)
                reached = event
                if wait >= _FRAME_S:
                    break
            if reached is cut:
                break
            await asyncio.sleep(wait)
            if selection.cut is cut:
                self._screen.navigation.go(reached, with_cut=True)
        self._playing = False
        self._screen.draw()
