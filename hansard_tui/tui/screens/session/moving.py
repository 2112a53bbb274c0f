"""Moving the cursor, and moving among the panes."""

from bisect import bisect_left
from collections.abc import Callable, Iterable
from datetime import UTC
from functools import cached_property, partial

from textual import events

from hansard_tui.errors import HansardError
from hansard_tui.log.events import ATTRIBUTED, MESSAGE, Event, order_key, placed_at
from hansard_tui.log.folder import FolderLog
from hansard_tui.present.flags import CHANGE, FAILURE, WARNING
from hansard_tui.present.words import revision_notice
from hansard_tui.sessions.ordering import began
from hansard_tui.sessions.view import Update
from hansard_tui.text.moments import parse_moment
from hansard_tui.tui.arrangement import TITLES
from hansard_tui.tui.rows import Rows
from hansard_tui.tui.screens.base import OpenPath, ask, tell
from hansard_tui.tui.screens.session.drawing import Drawing
from hansard_tui.tui.widgets.activity import ActivityStrip
from hansard_tui.tui.widgets.document import Document
from hansard_tui.tui.widgets.pane import Pane
from hansard_tui.tui.widgets.transcript import TranscriptPane

_PROBE_S = 1.0


class Moving(Drawing):
    once_read: Callable[[], None] | None = None

    @cached_property
    def _jumps(self) -> list[tuple[Event, str]]:
        """Where each followed link was followed from."""
        return []

    def on_mount(self) -> None:
        self.once_read = partial(self._go_to, self.opened_at) if self.opened_at else None
        self.call_later(self._do_what_waited)
        self.set_interval(_PROBE_S, self._see_if_it_became_a_root)

    def on_key(self, event: events.Key) -> None:
        self.key_bar.clear_message()

    def on_feed_update(self, update: Update) -> None:
        super().on_feed_update(update)
        self._do_what_waited()
        changes = [change for change in self.feed.changes.take() if change.of_cause and not self.selection.raw]
        if changes:
            more = f"\nand {len(changes) - 1:,} more, listed under Markers" if changes[1:] else ""
            self.app.clear_notifications()
            tell(self, revision_notice(self.feed.session.view(), changes[0]) + more, "warning")

    def go(self, event: Event | None, *, with_cut: bool = False) -> None:
        selection = self.selection
        if event is None or not selection.session.events:
            return
        selection.go(event, with_cut=with_cut)
        if selection.filtered and selection.cursor and not selection.rows().holds(selection.cursor):
            selection.set_filter("", None)
            self.key_bar.flash("The filter hid that event, so it was cleared")
        self.draw()

    def go_to_next(self, lists: Iterable[list[Event]], step: int, what: str) -> None:
        """To the nearest event ahead in any of the lists that the filter lets through."""
        selection = self.selection
        if not self.history_is_read():
            return
        shown = selection.rows(past_cut=True)
        # While following, all that there is to find lies behind.
        start = None if selection.following else selection.cursor
        firsts = [next(filter(shown.holds, Rows(found).beyond(start, step)), None) for found in lists]
        nearest = (min if step > 0 else max)(filter(None, firsts), key=order_key, default=None)
        if nearest is None:
            where = "here" if start is None else "after this" if step > 0 else "before this"
            self.key_bar.flash(f"No {what} {where}" + ("" if self.feed.ledger.ready else " so far; still counting"))
        self.go(nearest, with_cut=True)

    def history_is_read(self) -> bool:
        if self.selection.pending:
            self.key_bar.flash("Still reading the history")
        return not self.selection.pending

    def action_move(self, step: int) -> None:
        selection = self.selection
        event = selection.rows(past_cut=True).next(selection.cursor, step)
        if event is None and step > 0 and selection.cut is None:
            self.action_edge(1)
        self.go(event)

    def action_page(self, share: float) -> None:
        self.go(self.transcript.page_from_cursor(share))

    def action_edge(self, step: int) -> None:
        if step > 0 and self.selection.cut is None:
            self.selection.follow()
            self.draw()
        elif step > 0 or self.history_is_read():
            self.go(self.selection.rows(past_cut=True).next(None, -step), with_cut=True)

    def action_follow(self) -> None:
        if self.selection.following:
            self.selection.following = False
        else:
            self.selection.follow()
        self.draw()

    def action_next_of(self, kind: str, step: int) -> None:
        what = "turn" if kind.startswith("turn") else "action"
        self.go_to_next([self.selection.session.index.of_type(kind)], step, what)

    def action_trouble(self, level: str, step: int) -> None:
        levels, what = ((FAILURE,), "failure") if level == FAILURE else ((WARNING, CHANGE), "warning")
        self.go_to_next([found for own, found in self.trouble() if own in levels], step, what)

    def ask_about_history(self, title: str, hint: str, accept: Callable[[str], None], value: str = "") -> None:
        """The prompt always opens, or what is typed next would be taken for keys. Its answer may have to wait."""

        def accept_when_read(text: str) -> None:
            if self.selection.pending:
                self.once_read = partial(accept, text)
                self.key_bar.flash(f"{title}: as soon as the history has been read")
            else:
                accept(text)

        ask(self, title, hint, accept_when_read, value)

    def action_go_to(self) -> None:
        hint = "An id or the start of one, or a time: 14:23:05, 2026-11-03T14:23, 10m (ago)"
        self.ask_about_history("Go to", hint, self._go_to)

    def action_enter(self) -> None:
        cursor = self.selection.cursor
        if cursor and cursor.type in (*ATTRIBUTED, MESSAGE):
            self.action_pane("chain")
        elif cursor:
            self.call_later(self.run_action, "open")

    def action_pane(self, pane_id: str) -> None:
        self.use_pane(pane_id)

    def action_next_pane(self, step: int) -> None:
        order = list(TITLES)
        self.action_pane(order[(order.index(self.arrangement.current) + step) % len(order)])

    def action_zoom(self) -> None:
        self.arrangement.zoomed = not self.arrangement.zoomed
        self.use_pane(self.arrangement.current)

    def action_zone(self) -> None:
        self.selection.zone = None if self.selection.zone else UTC
        self.selection.look_again()
        self.draw()

    def action_raw(self) -> None:
        self.selection.set_raw(not self.selection.raw)
        self.key_bar.flash("Raw view: corrections are ignored" if self.selection.raw else "Corrected view")
        self.draw()

    def action_sessions(self) -> None:
        if self.came_from_list:
            self.dismiss()
        else:
            log = self.feed.session.log
            is_segment = isinstance(log, FolderLog) and log.path.suffix == ".jsonl" and log.path.is_file()
            self.post_message(OpenPath((log.path.parent if is_segment else log.path).resolve().parent, instead=True))

    def jump_back(self) -> bool:
        if not self._jumps:
            return False
        event, pane_id = self._jumps.pop()
        self.go(event)
        self.use_pane(pane_id)
        return True

    def leave_pane(self) -> bool:
        if self.arrangement.zoomed:
            self.action_zoom()
        elif self.arrangement.current != "transcript":
            self.use_pane("transcript")
        else:
            return False
        return True

    def on_document_chosen(self, message: Document.Chosen) -> None:
        cursor = self.selection.cursor
        if not Rows(self.selection.session.events).holds(self.selection.view.get(message.event.id) or message.event):
            self.key_bar.flash("That is in another session")
            return
        if cursor:
            self._jumps.append((cursor, self.arrangement.current))
        self.go(message.event)
        if self.arrangement.current != "chain":
            self.use_pane("transcript")

    def on_pane_tab_chosen(self, message: Pane.TabChosen) -> None:
        self.action_pane(message.pane_id)

    def on_transcript_pane_clicked(self, message: TranscriptPane.Clicked) -> None:
        self.go(message.event)

    def on_transcript_pane_double_clicked(self) -> None:
        self.action_enter()

    def on_transcript_pane_scrolled(self) -> None:
        self.selection.following = False
        self.draw()

    def on_activity_strip_scrubbed(self, message: ActivityStrip.Scrubbed) -> None:
        self.go(self.selection.rows(past_cut=True).nearest(message.event), with_cut=True)

    def _go_to(self, text: str) -> None:
        session, text = self.feed.session, text.strip()
        event: Event | None
        try:
            event = session.find(text)
        except HansardError:
            if not text[:1].isdigit() or not session.events:
                raise
            moment = parse_moment(text, zone=self.selection.zone, after=began(session.events))
            rows = self.selection.rows(past_cut=True)
            earlier = bisect_left(rows.events, moment, key=placed_at)
            event = rows.next(rows.events[earlier - 1] if earlier else None, 1) or rows.next(None, -1)
        self.go(event, with_cut=True)

    def _do_what_waited(self) -> None:
        if self.once_read and self.feed.session.history_read:
            waited, self.once_read = self.once_read, None
            try:
                waited()
            except HansardError as error:
                tell(self, str(error), "error")

    def _see_if_it_became_a_root(self) -> None:
        """An empty folder can turn out to be a session or a root."""
        from hansard_tui.storage.catalog import list_sessions

        session = self.feed.session
        if self.is_current and not session.events and session.log.path.is_dir() and list_sessions(session.log.path):
            self.post_message(OpenPath(session.log.path, instead=True))
