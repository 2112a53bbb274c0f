"""How the app tells of alerts: the bell, a toast and the window's title."""

import math
import time
from typing import TYPE_CHECKING

from textual.app import App

from hansard_tui.present.format import count, preview
from hansard_tui.present.safe import safe_line
from hansard_tui.present.words import event_title
from hansard_tui.tui.screens.base import tell

if TYPE_CHECKING:
    from hansard_tui.watching.alarms import Match

_QUIET_S = 1.0  # after ringing, so that a flood is not a siren
_KEEP_TITLE, _SET_TITLE, _RESTORE_TITLE = "\x1b[22;2t", "\x1b]2;{}\x07", "\x1b[23;2t"


class Alarm:
    def __init__(self, app: App[None]) -> None:
        self._app = app
        self._rang_at = -math.inf
        self._marked = 0

    def ring(self, match: "Match", *, with_toast: bool) -> None:
        if time.monotonic() - self._rang_at < _QUIET_S:
            return
        self._rang_at = time.monotonic()
        self._app.bell()
        if with_toast:
            where, what = (
                preview(match.reading.listing.name, 40),
                event_title(match.reading.session.view(), match.event),
            )
            self._app.clear_notifications()
            tell(self._app, f"Alert in {safe_line(where)}: {match.rule.text}\n{what}\n! lists the alerts", "error")

    def mark_title(self, unseen: int) -> None:
        """The title holds a count, and never a log's text. With none, the terminal gets its own title back."""
        if unseen == self._marked:
            return
        app = self._app
        app.title = f"({count(unseen, 'alert')}) {app.TITLE}" if unseen else str(app.TITLE)
        codes = _SET_TITLE.format(app.title)
        if not self._marked:
            codes = _KEEP_TITLE + codes
        elif not unseen:
            codes += _RESTORE_TITLE
        self._marked = unseen
        if app._driver:  # Textual has no way of its own to set a terminal's title
            app._driver.write(codes)
