"""The list of alerts."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from hansard_tui.present.lines import line
from hansard_tui.present.listing import ALERT
from hansard_tui.tui.keys import hints
from hansard_tui.tui.lookout import Lookout
from hansard_tui.tui.screens.base import OpenPath
from hansard_tui.tui.screens.dialogs import Dialog
from hansard_tui.tui.widgets.bars import KeyBar
from hansard_tui.tui.widgets.notices import Notices


class AlertList(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("exclamation_mark", "dismiss", show=False)]

    def __init__(self, lookout: Lookout) -> None:
        super().__init__()
        self._lookout, self._notices = lookout, Notices("alerts")

    def compose(self) -> ComposeResult:
        yield self._notices
        yield KeyBar()

    def on_mount(self) -> None:
        self._notices.set_tabs([("alerts", "Alerts")])
        self.query_one(KeyBar).show(hints("j move", "Enter open", "Esc close"))
        self._draw()
        self.set_interval(0.5, self._draw)

    def on_unmount(self) -> None:
        self._lookout.board.dismiss_alerts()

    def on_notices_opened(self, message: Notices.Opened) -> None:
        self.app.post_message(OpenPath(message.path, message.event_id))
        self.dismiss()

    def _draw(self) -> None:
        board = self._lookout.board
        rules = [line(rule.text, "accent", indent=2) for rule in self._lookout.rules]
        self._notices.show_notices(board.feed(ALERT), board.rows, [line("Nothing has matched yet:", "dim"), *rules])
