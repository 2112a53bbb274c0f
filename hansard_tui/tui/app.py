"""The app: it opens what a path names, and holds what outlives one screen."""

import asyncio
import gc
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from textual import events
from textual.app import App
from textual.binding import Binding, BindingType
from textual.reactive import Reactive
from textual.screen import Screen
from textual.theme import Theme

from hansard_tui.errors import HansardError
from hansard_tui.sessions.session import Session
from hansard_tui.storage.catalog import IsRoot, open_session
from hansard_tui.tui.alarm import Alarm
from hansard_tui.tui.palette import KeyCommands
from hansard_tui.tui.screens.base import AppState, OpenPath, tell
from hansard_tui.tui.screens.session.screen import SessionScreen
from hansard_tui.tui.themes import DARK, LIGHT, PALETTE, remember_theme, remembered_theme
from hansard_tui.tui.widgets.pane import Pane

# What follows a root is loaded only for a root, or for rules: it would slow the first screen of a session.
if TYPE_CHECKING:
    from hansard_tui.tui.lookout import Lookout
    from hansard_tui.watching.alarms import Match
    from hansard_tui.watching.rules import Rule

_TITLE_EVERY_S = 0.5


class Investigator(App[None]):
    """`opened` is a session, or the path of a root."""

    TITLE = "hansard-tui"
    CSS_PATH = "app.tcss"
    COMMANDS: ClassVar = {KeyCommands}
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+c", "quit", show=False)]

    theme: Reactive[str] = Reactive(lambda: remembered_theme().name)  # to set it later would parse all styles again

    def __init__(
        self,
        opened: Session | Path,
        at: str | None = None,
        greeting: str = "",
        stand_in: str | None = None,
        rules: "Sequence[Rule]" = (),
    ) -> None:
        super().__init__()
        self._rules, self._alarm = rules, Alarm(self)
        self._lookout: Lookout | None = None
        self._state = AppState(greeting, stand_in)
        self._opened, self._at = opened, at
        PALETTE.use(self.current_theme)

    @property
    def available_themes(self) -> dict[str, Theme]:
        return {theme.name: theme for theme in (DARK, LIGHT)}

    def on_load(self) -> None:
        # Ahead of any key, but after the mounting, during which Textual draws frames and throws them away.
        self.call_later(self._show_what_was_opened)

    def _show_what_was_opened(self) -> None:
        self._state.pacer.hurry()
        self.theme_changed_signal.subscribe(self, self._use_theme)
        self.push_screen(self._screen_for(self._opened, self._at))
        if self._rules:
            self.set_interval(_TITLE_EVERY_S, self._mark_title)
            if isinstance(self._opened, Session) and not self._opened.log.is_archived:
                self._look_out_over(self._opened.log.path)

    def on_unmount(self) -> None:
        gc.enable()  # the pacer may have been holding it back
        self._alarm.mark_title(0)

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key | events.MouseDown):
            self._state.pacer.note_input()
        await super().on_event(event)

    def on_open_path(self, message: OpenPath) -> None:
        self.run_worker(self._open(message), group="open", exclusive=True)

    def action_alerts(self) -> None:
        if self._rules and self._lookout:
            from hansard_tui.tui.screens.alerts import AlertList

            self.push_screen(AlertList(self._lookout))
        else:
            tell(self, "Nothing is watched. Open a root or a live session with a rule: --on 'tool:refund amount>100'")

    def action_light_or_dark(self) -> None:
        self.theme = (LIGHT if self.current_theme.dark else DARK).name
        remember_theme(self.current_theme)

    async def _open(self, wanted: OpenPath) -> None:
        opened: Session | Path
        try:
            # In a thread, because a cold session has to be fetched first.
            opened = await asyncio.to_thread(open_session, wanted.path)
        except IsRoot:
            opened = wanted.path
        except (HansardError, OSError) as error:
            tell(self, str(error), "error")
            return
        while wanted.instead and len(self.screen_stack) > 1:
            self.pop_screen()
        self.push_screen(self._screen_for(opened, wanted.at))

    def _screen_for(self, opened: Session | Path, at: str | None) -> Screen[None]:
        if isinstance(opened, Path):
            from hansard_tui.tui.screens.board.screen import BoardScreen

            return BoardScreen(self._look_out_over(opened), self._state)
        return SessionScreen(opened, self._state, at)

    def _look_out_over(self, path: Path) -> "Lookout":
        from hansard_tui.tui.lookout import Lookout

        self._lookout = Lookout(path, self._rules, self._state.pacer, self._on_alert)
        self.run_worker(self._lookout.run(), group="lookout", exclusive=True)
        return self._lookout

    def _on_alert(self, match: "Match") -> None:
        self._alarm.ring(match, with_toast=self.screen.id != "board-screen")
        self._mark_title()

    def _mark_title(self) -> None:
        self._alarm.mark_title(self._lookout.unseen_alerts if self._lookout else 0)

    def _use_theme(self, theme: Theme) -> None:
        PALETTE.use(theme)
        for screen in self.screen_stack:
            for pane in screen.query(Pane):
                pane.restyle_border()
            screen.query("*").refresh()  # some may already have been drawn, with the old palette
