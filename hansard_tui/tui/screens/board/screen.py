"""Lays out the board, and keeps it in step with what the lookout finds."""

import time
from collections.abc import Callable
from typing import TYPE_CHECKING, ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Container
from textual.screen import Screen

from hansard_tui.present.flags import FAILURE, WARNING
from hansard_tui.present.format import count, preview
from hansard_tui.present.lines import line
from hansard_tui.present.listing import (
    ACTIVITY,
    COLUMNS,
    NEW,
    SESSION,
    Column,
    Row,
    about_row,
    clipped,
    column_name,
    totals_lines,
)
from hansard_tui.tui import keys
from hansard_tui.tui.keys import Key
from hansard_tui.tui.lookout import Lookout
from hansard_tui.tui.screens.base import AppState, OpenPath, ask
from hansard_tui.tui.screens.board.header import header_wordings
from hansard_tui.tui.screens.board.table import SessionTable
from hansard_tui.tui.screens.dialogs import Reader, help_lines
from hansard_tui.tui.widgets.bars import KeyBar, StatusBar
from hansard_tui.tui.widgets.notices import Notices
from hansard_tui.tui.widgets.pane import Pane

if TYPE_CHECKING:
    from hansard_tui.tui.screens.board.search import RootSearch

_DRAW_EVERY_S = 0.15
_REDRAW_EVERY_S = 5.0  # though nothing has changed, for the sake of ages
_WHILE_TYPING_EVERY_S = 1.0
_TOTALS_EVERY_S = 1.0
_HEAVY_SHARE = 0.1  # of the time, for sorting and summing every row
_READ_AT_FIRST = 200  # of the newest sessions
_SIDE_BY_SIDE_FROM = 150
_SEARCH_HINT = "A session's name, or: customer_id=41822  person=bao  tool=refund  amount>100  since=30d  any words"
_SCOPES: dict[str, Callable[[Row], bool]] = {
    "all": lambda row: True,
    "live": lambda row: row.is_live,
    "troubled": lambda row: row.is_troubled,
}
_HAVING: dict[str, Callable[[Row], bool]] = {
    FAILURE: lambda row: bool(row.failures),
    WARNING: lambda row: bool(row.warnings),
    "new": lambda row: bool(row.fresh),
}
_KEYS = (
    Key("enter", "Enter", "open", "open", "Open the session, at its new trouble; or the event"),
    Key("escape", "Esc", "back", "back", "Leave the pane, the search, or the choice of sessions"),
    Key("n", "n", "jump('new', 1)", "new", "Next session with new trouble"),
    Key("e", "e", f"jump({FAILURE!r}, 1)", "failure", "Next session, or entry, with a failure"),
    Key("E", "E", f"jump({FAILURE!r}, -1)", "", "Previous failure"),
    Key("w", "w", f"jump({WARNING!r}, 1)", "warning", "Next session, or entry, with a warning"),
    Key("W", "W", f"jump({WARNING!r}, -1)", "", "Previous warning"),
    Key("d", "d", "dismiss_trouble(False)", "dismiss", "Dismiss this session's new trouble"),
    Key("D", "D", "dismiss_trouble(True)", "", "Dismiss all new trouble"),
    Key("slash", "/", "search", "find", "Find by name, customer, person, tool or words"),
    Key("o", "o", "next_scope", "only", "Show all sessions, only live ones, or only troubled ones"),
    Key("s", "s", "sort_by_next", "sort", "Sort by the next column"),
    Key("S", "S", "sort_again(True)", "", "Sort the other way"),
    Key("r", "r", "sort_again(False)", "", "Sort again, as things stand now"),
    Key("tab", "Tab", "other_pane", "pane", "Go to the other pane"),
    Key("T", "T", "totals", "totals", "Totals by person, tool and revision, or the feed"),
    *keys.hints("!", "t", "?", "q"),
)


class BoardScreen(Screen[None]):
    AUTO_FOCUS = "#sessions"
    KEYS: ClassVar = _KEYS
    BINDINGS: ClassVar[list[BindingType]] = [*keys.bindings(_KEYS)]

    def __init__(self, lookout: Lookout, app_state: AppState) -> None:
        super().__init__(id="board-screen")
        self._app_state = app_state
        self.lookout, self.board, self.root = lookout, lookout.board, lookout.root
        self.header, self.key_bar = StatusBar(), KeyBar()
        self.table, self.side = SessionTable(self.board.rows), Notices("side")
        self._scope = "all"
        self._search: RootSearch | None = None
        self._rounds_shown = 0
        self._shows_totals = False
        self._is_settled = False  # rows no longer move by themselves
        self._has_read_newest = False
        self._visited: str | None = None
        self._drawn_at = self._heavy_at = 0.0
        self._is_heavy_owed = False
        self._loading_drawn = ""

    def compose(self) -> ComposeResult:
        yield self.header
        with Container(id="board"):
            yield self.table
            yield self.side
        yield self.key_bar

    # Messages

    def on_mount(self) -> None:
        self.set_interval(_DRAW_EVERY_S, self._tick)
        self._draw()
        self.call_after_refresh(self._keep_up)
        if self._app_state.greeting:
            self.key_bar.flash(self._app_state.greeting, "accent")
            self._app_state.greeting = ""

    def on_resize(self) -> None:
        self.query_one("#board").set_class(self.size.width >= _SIDE_BY_SIDE_FROM, "-wide")
        self.call_after_refresh(self._draw)

    def on_key(self) -> None:
        self.key_bar.clear_message()

    def on_screen_resume(self) -> None:
        """What went wrong in a session while it was open has been seen."""
        if self._visited:
            self.board.dismiss([self._visited])
            self._visited = None
        self._keep_up()

    def on_descendant_focus(self, _: events.DescendantFocus) -> None:
        self._draw_keys()

    def on_session_table_moved(self) -> None:
        self._draw_cursor()

    def on_session_table_chosen(self) -> None:
        self._open_row()

    def on_session_table_heading_clicked(self, message: SessionTable.HeadingClicked) -> None:
        self._sort(message.column, is_reversed=message.column is self.table.column and not self.table.is_reversed)

    def on_notices_opened(self, message: Notices.Opened) -> None:
        self._open(message.name, OpenPath(message.path, message.event_id))

    def on_pane_tab_chosen(self, message: Pane.TabChosen) -> None:
        if message.pane_id == "other":
            self.action_totals()

    # Keys

    def action_open(self) -> None:
        self._open_row()

    def action_back(self) -> None:
        if self._search:
            self._start_search("")
        elif self._shows_totals:
            self.action_totals()
        elif self._scope != "all" and self.table.has_focus:
            self._scope = "all"
            self._rearrange()
        self.table.focus()

    def action_jump(self, wanted: str, step: int) -> None:
        if self.side.has_focus and wanted != "new":
            is_found = self.side.to_next(wanted, step)
        else:
            self.table.focus()
            is_found = self.table.to_next(_HAVING[wanted], step)
        if not is_found:
            what = {FAILURE: "failure", WARNING: "warning"}.get(wanted, "new trouble")
            unread = len(self.board.rows) - len(self.board.read)
            more = f" among those read. Show only troubled ones (o) to read {unread:,} more"
            self.key_bar.flash(f"No {what}" + more * (unread > 0 and wanted != "new"))

    def action_dismiss_trouble(self, everywhere: bool) -> None:
        if everywhere:
            self.board.dismiss(self.board.rows)
        elif self.side.has_focus and self.side.entry:
            self.board.dismiss([self.side.entry.name])
        elif self.table.row:
            self.board.dismiss([self.table.row.listing.name])
        self._keep_up()

    def action_search(self) -> None:
        ask(self, "Find in all sessions", _SEARCH_HINT, self._start_search, self._search.text if self._search else "")

    def action_next_scope(self) -> None:
        scopes = list(_SCOPES)
        self._scope = scopes[(scopes.index(self._scope) + 1) % len(scopes)]
        self._rearrange()

    def action_sort_by_next(self) -> None:
        self._sort(COLUMNS[(COLUMNS.index(self.table.column) + 1) % len(COLUMNS)], is_reversed=False)

    def action_sort_again(self, other_way: bool) -> None:
        self._sort(self.table.column, is_reversed=self.table.is_reversed != other_way)

    def action_other_pane(self) -> None:
        (self.side if self.table.has_focus else self.table).focus()

    def action_totals(self) -> None:
        self._shows_totals = not self._shows_totals
        self.query_one("#board").set_class(self._shows_totals, "-totals")
        self.side.show([])
        self._read_what_is_needed()
        self.call_after_refresh(self._draw)  # once the pane has its new width

    def action_help(self) -> None:
        self.app.push_screen(Reader("Keys", help_lines({"Board": [*keys.MOVES[:2], *_KEYS]}, self.size.width)))

    def _open_row(self) -> None:
        row = self.table.row
        if row:
            if not row.listing.is_local:
                self.key_bar.flash(f"Fetching {row.listing.name}…")
            self._open(
                row.listing.name, OpenPath(row.listing.path, row.news.event_id if row.fresh and row.news else None)
            )

    def _open(self, name: str, request: OpenPath) -> None:
        self._visited = name
        self.board.dismiss([name])
        self.post_message(request)

    # Which rows, in which order

    def _is_wanted(self, row: Row) -> bool:
        return _SCOPES[self._scope](row) and (self._search is None or self._search.wants(row))

    def _sort(self, column: Column, *, is_reversed: bool) -> None:
        self.table.column, self.table.is_reversed = column, is_reversed
        self._rearrange()

    def _rearrange(self) -> None:
        self.table.is_touched = self._is_settled = False
        self.table.sort_afresh(self._is_wanted)
        self._read_what_is_needed()
        self._is_settled = not self._loading()
        self._draw()

    def _start_search(self, text: str) -> None:
        from hansard_tui.tui.screens.board.search import RootSearch  # with the index, too slow for the first screen

        self._search = RootSearch(self.lookout.path, text) if text.strip() else None
        self._rounds_shown = 0
        self.workers.cancel_group(self, "search")
        if self._search:
            self.run_worker(self._search.run(), group="search")
        self.side.show([])
        self._rearrange()

    def _read_what_is_needed(self) -> None:
        """Old sessions are read only for what cannot be known without them."""
        needs_all = self._scope == "troubled" or self.table.column not in (ACTIVITY, NEW, SESSION)
        self.root.forget_wishes()
        if needs_all or self._shows_totals:
            self._read(list(self.board.rows) if needs_all else self.table.names)

    def _read(self, names: list[str], *, first: bool = False) -> None:
        rows = (self.board.rows.get(name) for name in names if name not in self.board.read)
        self.root.wish((row.listing.name for row in rows if row and _can_be_read(row)), first=first)

    def _loading(self) -> str:
        if not self.root.is_listed:
            return "listing…"
        left = self.root.left_to_read
        return f"reading, {left:,} to go…" if left else ""

    def _tick(self) -> None:
        """A key waits for any frame that is under way, so fewer are drawn while keys are coming."""
        now = time.monotonic()
        is_typing = now - self._app_state.pacer.last_input < _DRAW_EVERY_S
        if not is_typing or now - self._drawn_at > _WHILE_TYPING_EVERY_S:
            self._keep_up()

    def _keep_up(self) -> None:
        if not self.is_current:
            return
        changed, self.board.changed = self.board.changed, set()
        if self.root.is_listed and not self._has_read_newest:
            self._has_read_newest = True
            self._read_what_is_needed()
            self._read([listing.name for listing in self.root.roster.newest(_READ_AT_FIRST)])
        loading, now = self._loading(), time.monotonic()
        if self._search:
            self._follow_search(self._search, is_stale=self.board.take_growth())
        if now - self._drawn_at > _REDRAW_EVERY_S and self._scope == "live":
            changed.update(self.table.names)  # one that falls quiet does not change
        self._is_heavy_owed |= bool(changed)
        if self._is_settled:
            self.table.take_changes(changed, self._is_wanted)
        elif not loading or (now >= self._heavy_at and self._is_heavy_owed and not self.table.is_touched):
            self.table.sort_afresh(self._is_wanted)
            self._is_settled = not loading
            self._did_heavy_work(now)
        is_owed = self._is_heavy_owed and self._shows_totals and now >= self._heavy_at
        if changed or is_owed or loading != self._loading_drawn or now - self._drawn_at > _REDRAW_EVERY_S:
            self._draw(with_totals=now >= self._heavy_at)

    def _did_heavy_work(self, began: float, least_rest: float = 0.0) -> None:
        self._heavy_at = began + max(least_rest, (time.monotonic() - began) / _HEAVY_SHARE)
        self._is_heavy_owed = False

    def _follow_search(self, search: "RootSearch", *, is_stale: bool) -> None:
        search.is_stale |= is_stale
        if search.rounds == self._rounds_shown:
            self.side.set_status([(search.status, "dim")])
            return
        if self._rounds_shown:
            self.table.take_changes({*self.table.names, *(entry.name for entry in search.entries)}, self._is_wanted)
        else:
            if search.entries and not self.table.names:  # no session is called so
                self.side.focus()
            self.table.sort_afresh(self._is_wanted)
        self._rounds_shown = search.rounds
        self._draw()

    # Drawing

    def _draw(self, *, with_totals: bool = True) -> None:
        self._drawn_at, self._loading_drawn = time.monotonic(), self._loading()
        self.header.show(header_wordings(self.lookout), [(self._loading_drawn, "accent")])
        self.table.when_empty = self._why_empty()
        self.table.set_tabs([("sessions", self._table_title())])
        self.table.draw(always=False)
        self._draw_cursor()
        self._draw_keys()
        listed = preview(self._search.text, 30) if self._search else "Feed"
        if self._shows_totals:
            self.side.set_tabs([("other", listed), ("side", "Totals")])
            if with_totals:
                self._draw_totals()
        else:
            self.side.set_tabs([("side", listed), ("other", "Totals")])
            self._draw_events()

    def _draw_cursor(self) -> None:
        row = self.table.row
        self.table.set_status(clipped(about_row(row), self.table.text_width - 4) if row else [])
        if self.root.is_listed or not self.board.read:
            self._read(self.table.names_in_view, first=True)

    def _draw_keys(self) -> None:
        shown = ["Enter", *["Esc"] * bool(self._search or self.side.has_focus), *["n", "d"] * bool(self.board.fresh)]
        shown += ["Tab", "/", "o", "s", "T", "e", "w", *["!"] * bool(self.lookout.rules), "q", "?"]
        self.key_bar.show([key for each in shown for key in _KEYS if key.shown == each])

    def _draw_events(self) -> None:
        search = self._search
        if search:
            nothing = [line("No event matches.", "dim")] * (search.rounds > 0 and not search.entries)
            self.side.show_entries(search.entries, [*nothing, *search.notes])
            self.side.set_status([(search.status, "dim")])
        else:
            nothing = [line("Nothing so far. Failures, warnings and alerts from all sessions are listed here.", "dim")]
            self.side.show_notices(self.board.feed(), self.board.rows, nothing)
            self.side.set_status([("UTC", "dim")])

    def _draw_totals(self) -> None:
        began, names = time.monotonic(), self.table.names
        self.side.show_entries([], totals_lines(self.board.totals(names), self.side.text_width))
        read = len(self.board.read.intersection(names))
        covered = count(len(names), "session") if read == len(names) else f"{read:,} of {len(names):,} sessions"
        self.side.set_status([(f"{covered} · times are means", "dim")])
        self._did_heavy_work(began, least_rest=_TOTALS_EVERY_S)

    def _table_title(self) -> str:
        parts = ["Sessions" if self._scope == "all" else f"{self._scope.capitalize()} sessions"]
        if len(self.table.names) != len(self.board.rows) and self._is_settled:
            parts.append(f"{len(self.table.names):,} of {len(self.board.rows):,}")
        if self.table.column is not ACTIVITY:
            parts.append(f"by {column_name(self.table.column)}")
        return " · ".join(parts)

    def _why_empty(self) -> str:
        if self._loading_drawn or (self._search and not self._search.rounds):
            return "Looking…"
        if self.board.rows:
            return "None. Esc shows them all."
        return "No sessions here yet. They are listed as they start."


def _can_be_read(row: Row) -> bool:
    return row.listing.is_local and not row.unreadable
