"""What can be done with model calls: compare them or their revisions, read one raw, or send one again."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from hansard_tui.errors import HansardError
from hansard_tui.log.events import Event
from hansard_tui.revisions.compare import Comparison
from hansard_tui.revisions.sides import compare_calls, compare_revisions
from hansard_tui.revisions.uses import revisions
from hansard_tui.tui.screens.dialogs import PickRevisions

if TYPE_CHECKING:
    from hansard_tui.tui.screens.session.screen import SessionScreen


class ModelCalls:
    def __init__(self, screen: "SessionScreen") -> None:
        self._screen, self._selection = screen, screen.selection

    def show_diff(self) -> None:
        self._selection.pin(None)
        self._screen.use_pane("diff")

    def show_raw_or_readable(self) -> None:
        self._selection.raw_request = not self._selection.raw_request
        self._screen.use_pane("evidence")

    def pick_revisions(self) -> None:
        def compare(picked: tuple[str, str] | None) -> None:
            if picked:
                self._pin(lambda: compare_revisions(self._selection.view, *picked))

        if not self._screen.history_is_read():
            return
        uses = revisions(self._selection.view, seconds=0.05)
        if len(uses) < 2:
            self._screen.key_bar.flash("There is only one revision here" if uses else "No revisions were recorded")
            self.show_diff()
        else:
            self._screen.app.push_screen(PickRevisions(uses, self._selection.zone), compare)

    def compare(self) -> None:
        view, call, app_state = self._selection.view, self._selected(), self._screen.app_state
        if call is None:
            return
        if first := app_state.call_to_compare:
            app_state.call_to_compare = None
            self._pin(lambda: compare_calls(*first, view, call))
        else:
            app_state.call_to_compare = view, call
            self._screen.key_bar.flash("Now press c on another action, here or in another session (b lists them)")

    def unpin(self) -> bool:
        if self._selection.pinned is None or self._screen.arrangement.zoomed:
            return False
        self._selection.pin(None)
        self._screen.use_pane("transcript")
        return True

    def rerun(self) -> None:
        from hansard_tui.tui.screens.rerun.again import RerunScreen  # 15 ms that the first screen need not wait for

        if self._selected() and (event := self._selection.hold_cursor()):
            self._screen.app.push_screen(RerunScreen(self._selection.view, event, self._screen.app_state))

    def bisect(self) -> None:
        from hansard_tui.tui.screens.rerun.bisect import BisectScreen  # as for `rerun`

        if self._selected() and (event := self._selection.hold_cursor()):
            screen = BisectScreen(self._selection.view, event, self._screen.app_state)
            self._screen.app.push_screen(screen, lambda _: self._screen.draw())

    def _pin(self, compare: Callable[[], Comparison]) -> None:
        try:
            self._selection.pin(compare())
        except HansardError as error:
            self._screen.key_bar.flash(str(error), "error")
        else:
            self._screen.use_pane("diff")

    def _selected(self) -> Event | None:
        event = self._selection.cursor
        if not self._screen.history_is_read() or event is None:
            return None
        call = self._selection.view.call_of(event)
        if call is None:
            self._screen.key_bar.flash("No model call is recorded for this event")
        return call
