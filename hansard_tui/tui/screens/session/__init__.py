"""The screen of one session, in layers: `drawing`, then `moving`, `stepping`, `searching` and `investigating`."""

from typing import ClassVar

from textual.binding import BindingType

from hansard_tui.tui import keys
from hansard_tui.tui.screens.session.investigating import Investigating


class SessionScreen(Investigating):
    KEYS: ClassVar = keys.ALL
    BINDINGS: ClassVar[list[BindingType]] = [*keys.bindings(keys.ALL)]

    def action_back(self) -> None:
        """Undo the latest thing that is still in force."""
        undoings = [self.cancel_search, self.pause, self.unpin, self.jump_back, self.leave_pane]
        undoings += [self.clear_search, self.leave_step_mode, self.clear_filter]
        if not any(undo() for undo in undoings) and self.came_from_list:
            self.key_bar.flash("b goes back to the list of sessions")

    def action_help(self) -> None:
        from hansard_tui.tui.screens.dialogs import Reader, help_lines

        self.app.push_screen(Reader("Keys", help_lines(keys.GROUPS, self.size.width)))
