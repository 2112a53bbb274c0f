"""Step mode: the log is cut at one event, and every pane shows only what was known then."""

import asyncio

from hansard_tui.tui.screens.session.moving import Moving

_SPEEDS = (0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0, 64.0)
_LONGEST_GAP_S = 1.5
_FRAME_S = 0.04


class Stepping(Moving):
    _chosen_speed = 1.0

    def action_step_mode(self) -> None:
        if not self.leave_step_mode():
            self._enter_step_mode()
            self.draw()

    def action_step(self, step: int) -> None:
        self.pause()
        if self._enter_step_mode():
            event = self.selection.rows(past_cut=True).next(self.selection.cut, step)
            if event is None:
                self.key_bar.flash("This is the last event" if step > 0 else "This is the first event")
            self.go(event or self.selection.cut, with_cut=True)

    def action_play(self) -> None:
        selection = self.selection
        from_start = selection.following or not selection.rows(past_cut=True).next(selection.cut or selection.cursor, 1)
        if not self.pause() and self._enter_step_mode():
            self.speed = self._chosen_speed
            self.go(selection.rows().next(None, 1) if from_start else selection.cut, with_cut=True)
            self.run_worker(self._play(), group="play", exclusive=True)

    def action_speed(self, step: int) -> None:
        self._chosen_speed = _SPEEDS[min(len(_SPEEDS) - 1, max(0, _SPEEDS.index(self._chosen_speed) + step))]
        self.speed = self.speed and self._chosen_speed
        self.key_bar.flash(f"Speed {self._chosen_speed:g}×")
        self.draw()

    def pause(self) -> bool:
        if self.speed is None:
            return False
        self.speed = None
        self.workers.cancel_group(self, "play")
        self.draw()
        return True

    def leave_step_mode(self) -> bool:
        if self.selection.cut is None:
            return False
        self.pause()
        self.selection.set_cut(None)
        self.draw()
        return True

    def _enter_step_mode(self) -> bool:
        selection = self.selection
        if selection.cut is None and selection.cursor and self.history_is_read():
            selection.following = False
            selection.set_cut(selection.cursor)
        return selection.cut is not None

    async def _play(self) -> None:
        selection = self.selection
        while self.speed and (cut := selection.cut):
            wait, reached = 0.0, cut
            for event in selection.rows(past_cut=True).beyond(cut, 1):
                gap = min(_LONGEST_GAP_S, (event.at - reached.at).total_seconds())
                wait, reached = wait + max(gap / self.speed, _FRAME_S / 20), event
                if wait >= _FRAME_S:
                    break
            if reached is cut:
                break
            await asyncio.sleep(wait)
            if selection.cut is cut:
                self.go(reached, with_cut=True)
        self.speed = None
        self.draw()
