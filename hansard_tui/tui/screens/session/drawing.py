"""Lays out a session's screen, and keeps each pane in step with the feed and the selection."""

import time
from collections.abc import Callable
from functools import partial

from textual import events
from textual.app import ComposeResult
from textual.containers import Container, Vertical
from textual.screen import Screen

from hansard_tui.attribution.ledger import Tagged
from hansard_tui.log.events import Event, order_key
from hansard_tui.present.flags import FAILURE, KINDS, NOTE
from hansard_tui.present.lines import Line, line
from hansard_tui.present.markers import event_near, marker_sections
from hansard_tui.present.safe import safe_line
from hansard_tui.sessions.session import Session
from hansard_tui.sessions.view import Update
from hansard_tui.tui.arrangement import Arrangement
from hansard_tui.tui.details import Details
from hansard_tui.tui.feed import Feed
from hansard_tui.tui.keys import hints
from hansard_tui.tui.screens.base import Desk
from hansard_tui.tui.selection import Selection
from hansard_tui.tui.status import header_right, header_wordings, transcript_status
from hansard_tui.tui.widgets.activity import ActivityStrip
from hansard_tui.tui.widgets.bars import KeyBar, StatusBar
from hansard_tui.tui.widgets.document import Document
from hansard_tui.tui.widgets.markers import MarkersPane
from hansard_tui.tui.widgets.pane import Pane
from hansard_tui.tui.widgets.transcript import TranscriptPane

_ROWS_INTERVAL_S = 0.05
_OVERVIEW_INTERVAL_S = 0.25
_IDLE_INTERVAL_S = 30

_BROWSING = hints("Enter", "w", "e", "/", "s", "d", "v", "F", "x", "f", "m", "c", "R", "+", "q", "?")
_STEPPING = hints("→", "←", "a", "]", "space", "s stop", "Enter", "w", ">", "<", "v", "x", "?")
_IN_PANE = {
    "chain": hints("Enter jump", "Esc", "v", "d", "x", "Tab", "+", "y", "R", "?"),
    "markers": hints("Enter open", "Esc", "w", "e", "F", "Tab", "+", "?"),
    "diff": hints("Esc", "D", "c", "Enter unfold", "+", "v", "x", "Tab", "y", "?"),
    "evidence": hints("Enter open", "Esc", "J", "d", "x", "+", "R", "Tab", "y", "?"),
}


class Drawing(Screen[None]):
    AUTO_FOCUS = "#transcript"

    def __init__(self, session: Session, desk: Desk, at: str | None = None) -> None:
        super().__init__()
        self.desk, self.opened_at = desk, at
        self.feed = Feed(session, desk.pacer)
        self.selection = Selection(self.feed)
        self.details = Details(self.selection)
        self.arrangement = Arrangement(self)
        self.speed: float | None = None  # set while playing
        self.bookmarks: dict[str, str] = {}
        self.header, self.strip, self.key_bar = StatusBar(), ActivityStrip(), KeyBar()
        self.transcript, self.markers = TranscriptPane("transcript"), MarkersPane("markers")
        self.documents = {name: Document(name) for name in ("chain", "diff", "evidence")}
        self._drawn_for: object = None
        self._held_at: Event | None = None  # where following paused, for a look at another pane
        self._last_run: dict[Callable[[], None], float] = {}
        self._waiting: set[Callable[[], None]] = set()

    def compose(self) -> ComposeResult:
        yield self.header
        yield self.strip
        with Container(id="panes"):
            yield Vertical(self.transcript, self.markers, id="left")
            yield Vertical(*self.documents.values(), id="right")
        yield self.key_bar

    def on_mount(self) -> None:
        self.arrangement.apply()
        self.draw()
        self.call_after_refresh(lambda: self.run_worker(self.feed.run(self.on_feed_update, self.on_feed_progress)))
        if self.desk.greeting:
            self.key_bar.flash(self.desk.greeting, "accent")
            self.desk.greeting = ""
        self.set_interval(_IDLE_INTERVAL_S, self.draw_overview)

    def on_resize(self) -> None:
        self.arrangement.apply()
        self.call_after_refresh(self.draw)

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        if event.widget.has_focus and event.widget.id and event.widget.id != self.arrangement.current:
            self.use_pane(event.widget.id)

    def on_feed_update(self, update: Update) -> None:
        self.selection.note(update)
        if update.restarted:
            self.draw()
        elif not self.selection.pending:
            self._at_most_every(_ROWS_INTERVAL_S, self.draw_rows)

    def on_feed_progress(self) -> None:
        self._at_most_every(_OVERVIEW_INTERVAL_S, self.draw_overview)

    @property
    def came_from_list(self) -> bool:
        return self in self.app.screen_stack[2:]

    @property
    def pane(self) -> Pane:
        return self.query_one(f"#{self.arrangement.current}", Pane)

    def use_pane(self, pane_id: str) -> None:
        selection = self.selection
        if pane_id in self.documents and selection.following:  # what is being read must hold still
            selection.following, self._held_at = False, selection.cursor
        elif pane_id == "transcript" and self._held_at:
            if self._held_at is selection.cursor and selection.cut is None and selection.session.log.live:
                selection.follow()
            self._held_at = None
        self.arrangement.use(pane_id)
        self.set_focus(self.pane)
        self.draw()
        self.call_after_refresh(self._draw_details)  # now that the panes have their new widths

    def draw(self) -> None:
        """After the user did something. Moving the cursor alone leaves the rows and the overview as they are."""
        selection = self.selection
        drawn_for = selection.transcript, selection.filtered, self.arrangement.shown, dict(self.bookmarks)
        if drawn_for != self._drawn_for:
            self.draw_overview()
        else:
            self._draw_cursor()
        self._drawn_for = drawn_for

    def draw_rows(self) -> None:
        self.transcript.show(self.selection.rows(), self.lines_of, self._no_rows())
        self._draw_cursor()

    def draw_overview(self) -> None:
        selection, feed = self.selection, self.feed
        ready = not selection.pending and feed.ledger.ready and (feed.look_back.ready or selection.cut is None)
        tagged = feed.look_back.tagged(selection.view) if ready else None
        self.header.show(header_wordings(selection, tagged), header_right(selection))
        if not selection.pending:
            self.strip.show(feed.session.events, self.trouble())
        if "markers" in self.arrangement.shown:
            self._draw_markers(tagged)
        if not selection.pending or self._drawn_for is None:
            self.draw_rows()

    def trouble(self) -> list[tuple[str, list[Event]]]:
        """Events by level of trouble, over the whole session."""
        tagged, view = self.feed.ledger.tagged, self.feed.session.view()
        near_problems = sorted(filter(None, (event_near(view, p) for p in self.feed.problems)), key=order_key)
        found = [(kind.level, tagged[name]) for name, kind in KINDS.items() if kind.level != NOTE and name in tagged]
        return [*found, (FAILURE, near_problems)]

    def bookmarked(self) -> dict[Event, str]:
        events = filter(None, map(self.selection.view.get, self.bookmarks))
        return {event: self.bookmarks[event.id] for event in sorted(events, key=order_key)}

    def _draw_cursor(self) -> None:
        selection = self.selection
        selection.settle()
        self.transcript.place_cursor(selection.rows(), selection.cursor, at_end=selection.following)
        self.transcript.set_status(transcript_status(selection, self.speed))
        self.strip.point_at(None if selection.following or selection.pending else selection.cursor, selection.cut)
        browsing = [*hints("b"), *_BROWSING] if self.came_from_list else _BROWSING
        self.key_bar.show(_IN_PANE.get(self.arrangement.current) or (_STEPPING if selection.cut else browsing))
        self._draw_details()

    def _draw_details(self) -> None:
        for name in self.arrangement.shown.intersection(self.documents):
            document = self.documents[name]
            lines, same_subject = self.details.lines(name, document.text_width)
            document.show(lines, keep_place=same_subject)

    def _draw_markers(self, tagged: Tagged | None) -> None:
        if tagged is None:
            self.markers.show_sections(lambda _: (), [line("Counting…", "dim")])
            return
        selection = self.selection
        known = selection.view, tagged, selection.problems, self.bookmarked()
        nothing = line("Nothing so far. Failures, doubts about a cause and prompt changes are listed here.", "dim")
        self.markers.show_sections(partial(marker_sections, *known, zone=selection.zone), [nothing])

    def lines_of(self, event: Event) -> list[Line]:
        lines = self.selection.transcript.lines(event)
        if event.id in self.bookmarks:
            lines[0].spans.append((f"  ★ {self.bookmarks[event.id]}", "accent"))
        return self.selection.transcript.day_lines(event) + lines

    def _no_rows(self) -> list[Line]:
        if filtered := self.selection.filtered:
            return [line("No event passes this filter. Esc clears it." if filtered.ready else "Filtering…", "dim")]
        if self.feed.problems:
            return [
                line("No event could be read here.", "error"),
                *[line(safe_line(str(p))) for p in self.feed.problems[:20]],
            ]
        if self.selection.session.events:
            return [line("A writer has started. Its events will appear here.", "dim")]
        waiting = line(f"Waiting for events in {self.feed.session.log.path}", "strong")
        return [waiting, line("They appear here as they are written. To see one now, run: hansard-tui demo", "dim")]

    def _at_most_every(self, interval: float, draw: Callable[[], None]) -> None:
        """At once after a quiet spell; during a flood, once for each interval."""

        def run() -> None:
            self._waiting.discard(draw)
            self._last_run[draw] = time.monotonic()
            draw()

        if draw not in self._waiting:
            self._waiting.add(draw)
            delay = self._last_run.get(draw, 0) + interval - time.monotonic()
            if delay > 0:
                self.set_timer(delay, run)
            else:
                run()
