"""Lays out a session's screen, and keeps each pane in step with the feed and the selection."""

import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC
from functools import cached_property, partial
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Container, Vertical
from textual.screen import Screen

from hansard_tui.attribution.ledger import Tagged
from hansard_tui.log.events import ATTRIBUTED, MESSAGE, Event
from hansard_tui.present import layout
from hansard_tui.present.answers import change_notice
from hansard_tui.present.flags import NOTE, kind_of
from hansard_tui.present.lines import Line, line, plain
from hansard_tui.present.markers import marker_sections
from hansard_tui.present.safe import safe, safe_line
from hansard_tui.sessions.session import Session
from hansard_tui.sessions.view import Update
from hansard_tui.storage.catalog import list_sessions
from hansard_tui.tui import keys
from hansard_tui.tui.arrangement import Arrangement
from hansard_tui.tui.feed import Feed
from hansard_tui.tui.panes import ABOUT_THE_CURSOR, PANES, Content
from hansard_tui.tui.screens.base import AppState, OpenPath, copy, tell
from hansard_tui.tui.screens.session.bookmarks import SessionBookmarks
from hansard_tui.tui.screens.session.export import ReportExport
from hansard_tui.tui.screens.session.navigation import Navigation
from hansard_tui.tui.screens.session.playback import Playback
from hansard_tui.tui.screens.session.search import SessionSearch
from hansard_tui.tui.selection import Selection
from hansard_tui.tui.status import header_right, header_wordings, transcript_status
from hansard_tui.tui.widgets.activity import ActivityStrip
from hansard_tui.tui.widgets.bars import KeyBar, StatusBar
from hansard_tui.tui.widgets.document import Document
from hansard_tui.tui.widgets.markers import MarkersPane
from hansard_tui.tui.widgets.pane import Pane
from hansard_tui.tui.widgets.transcript import TranscriptPane

# What explains an event, and what opens a dialog, is loaded on first use: the first screen need not wait 10 ms.
if TYPE_CHECKING:
    from hansard_tui.tui.screens.session.calls import ModelCalls
    from hansard_tui.tui.screens.session.readers import Readers

_ROWS_INTERVAL_S = 0.05
_OVERVIEW_INTERVAL_S = 0.25
_TOO_MANY_TO_READ = 50  # events at once; their rows are drawn with the overview
_IDLE_INTERVAL_S = 30
_PROBE_S = 1.0
_STEPPING_KEYS = ("→", "←", "a", "]", "space", "s stop", "Enter", "w", ">", "<", "v", "x")


class SessionScreen(Screen[None]):
    AUTO_FOCUS = "#transcript"
    KEYS: ClassVar = keys.ALL
    BINDINGS: ClassVar[list[BindingType]] = [*keys.bindings(keys.ALL)]

    def __init__(self, session: Session, app_state: AppState, at: str | None = None) -> None:
        super().__init__()
        self.app_state = app_state
        self.feed = Feed(session, app_state.pacer)
        self.selection = Selection(self.feed)
        self.arrangement = Arrangement(self)
        self.header, self.strip, self.key_bar = StatusBar(), ActivityStrip(), KeyBar()
        self.transcript, self.markers = TranscriptPane("transcript"), MarkersPane("markers")
        self.documents = {pane_id: Document(pane_id) for pane_id in ABOUT_THE_CURSOR}
        self.navigation = Navigation(self, at)
        self.playback = Playback(self)
        self.search = SessionSearch(self)
        self.bookmarks = SessionBookmarks(self)
        self.export = ReportExport(self)
        self._drawn_for: object = None
        self._strip_is_stale = True  # it is of the whole session, so only the feed changes it
        self._subjects: dict[str, object] = {}  # what each document was last about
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

    @cached_property
    def calls(self) -> "ModelCalls":
        from hansard_tui.tui.screens.session.calls import ModelCalls

        return ModelCalls(self)

    @cached_property
    def readers(self) -> "Readers":
        from hansard_tui.tui.screens.session.readers import Readers

        return Readers(self)

    @property
    def came_from_list(self) -> bool:
        return self in self.app.screen_stack[2:]

    @property
    def pane(self) -> Pane:
        return self.query_one(f"#{self.arrangement.current}", Pane)

    def history_is_read(self) -> bool:
        if self.selection.pending:
            self.key_bar.flash("Still reading the history")
        return not self.selection.pending

    # Messages

    def on_mount(self) -> None:
        self.arrangement.apply()
        self.draw()
        self.call_after_refresh(self._start_following)
        self.call_after_refresh(self.bookmarks.load)
        self.call_later(self.navigation.do_what_waited)
        if self.app_state.greeting:
            self.key_bar.flash(self.app_state.greeting, "accent")
            self.app_state.greeting = ""
        self.set_interval(_IDLE_INTERVAL_S, self.draw_overview)
        self.set_interval(_PROBE_S, self._see_if_it_became_a_root)

    def on_resize(self) -> None:
        self.arrangement.apply()
        self.call_after_refresh(self.draw_overview)

    def on_key(self) -> None:
        self.key_bar.clear_message()

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        if event.widget.has_focus and event.widget.id and event.widget.id != self.arrangement.current:
            self.use_pane(event.widget.id)

    def on_document_chosen(self, message: Document.Chosen) -> None:
        self.navigation.follow_link(message.event)

    def on_document_at_change(self, message: Document.AtChange) -> None:
        self.key_bar.flash(f"Change {message.number:,} of {message.total:,}.  ] and [ go to the next and previous")

    def on_pane_tab_chosen(self, message: Pane.TabChosen) -> None:
        self.use_pane(message.pane_id)

    def on_transcript_pane_clicked(self, message: TranscriptPane.Clicked) -> None:
        self.navigation.go(message.event)

    def on_transcript_pane_double_clicked(self) -> None:
        self.action_enter()

    def on_transcript_pane_scrolled(self) -> None:
        self.selection.following = False
        self.draw()

    def on_activity_strip_scrubbed(self, message: ActivityStrip.Scrubbed) -> None:
        self.navigation.go(self.selection.rows(past_cut=True).nearest(message.event), with_cut=True)

    def _start_following(self) -> None:
        self.run_worker(self.feed.watch())
        self.run_worker(self.feed.run(self._take_update, self._show_progress))

    def _take_update(self, update: Update) -> None:
        self.selection.note(update)
        self._strip_is_stale = True
        if update.restarted:
            self.draw()
        elif not self.selection.pending and len(update.new) < _TOO_MANY_TO_READ:
            self._at_most_every(_ROWS_INTERVAL_S, self.draw_rows)
        self.navigation.do_what_waited()
        self.bookmarks.load()  # an empty folder may just have shown whose it is
        self._tell_of_changed_answers()

    def _show_progress(self) -> None:
        self.selection.note_progress()
        self._strip_is_stale = True
        is_stepping = self.feed.unsettled.ready  # what is left to count is then only the latest step's
        self._at_most_every(_ROWS_INTERVAL_S if is_stepping else _OVERVIEW_INTERVAL_S, self.draw_overview)

    def _tell_of_changed_answers(self) -> None:
        self.feed.changes.take()  # a verdict that changes is only counted
        changes = [change for change in self.feed.changes.take_answers() if change.of_people]
        if not changes or self.selection.raw:
            return
        notice = change_notice(self.feed.session.view(), changes[0])
        if len(changes) > 1:
            notice += f"\nand {len(changes) - 1:,} more, listed under Markers"
        self.app.clear_notifications()
        tell(self, notice, "warning")

    def _see_if_it_became_a_root(self) -> None:
        """An empty folder can turn out to be a session or a root."""
        path = self.feed.session.log.path
        if self.is_current and not self.feed.session.events and path.is_dir() and list_sessions(path):
            self.post_message(OpenPath(path, instead=True))

    # Keys

    def action_call(self, method: str, arguments: list[object]) -> None:
        """A key that is handled by an object that the screen owns, such as `playback.step`."""
        attrgetter(method)(self)(*arguments)

    def action_move(self, step: int) -> None:
        self.navigation.move(step)

    def action_page(self, share: float) -> None:
        self.navigation.go(self.transcript.page_from_cursor(share))

    def action_edge(self, step: int) -> None:
        self.navigation.to_edge(step)

    def action_enter(self) -> None:
        cursor = self.selection.cursor
        if cursor and cursor.type in (*ATTRIBUTED, MESSAGE):
            self.use_pane("chain")
        else:
            self.readers.open_event()

    def action_back(self) -> None:
        """Undo the latest thing that is still in force, down to having opened the session."""
        undoings = (
            self.search.cancel,
            self.readers.cancel,
            self.playback.pause,
            self.calls.unpin,
            self.navigation.jump_back,
            self._leave_pane,
            self.search.clear,
            self.playback.leave_step_mode,
            self.search.clear_filter,
        )
        if not any(undo() for undo in undoings) and self.came_from_list:
            self.dismiss()

    def action_sessions(self) -> None:
        if self.came_from_list:
            self.dismiss()
        else:
            self.post_message(OpenPath(self.feed.session.log.root, instead=True))

    def action_copy(self) -> None:
        pane, event = self.pane, self.selection.cursor
        if isinstance(pane, Document):
            self.key_bar.flash(copy(self, pane.text, "this pane"))
        elif event:
            rows = [plain([*each.prefix, *each.spans]) for each in self.selection.transcript.lines(event)]
            rows.append(f"{self.feed.session.sid} {event.id}")
            self.key_bar.flash(copy(self, safe("\n".join(rows)), "this event and its id"))

    def action_help(self) -> None:
        self.readers.open_help()

    def action_zone(self) -> None:
        self.selection.zone = None if self.selection.zone else UTC
        self.selection.look_again()
        self.draw()

    def action_raw(self) -> None:
        self.selection.set_raw(not self.selection.raw)
        self.key_bar.flash("Raw view: corrections are ignored" if self.selection.raw else "Corrected view")
        self.draw()

    # Panes

    def action_next_pane(self, step: int) -> None:
        order = list(PANES)
        self.use_pane(order[(order.index(self.arrangement.current) + step) % len(order)])

    def action_zoom(self) -> None:
        self.arrangement.zoomed = not self.arrangement.zoomed
        self.use_pane(self.arrangement.current)

    def use_pane(self, pane_id: str) -> None:
        selection = self.selection
        if pane_id in self.documents and selection.following:  # what is being read must hold still
            selection.following = False
            self._held_at = selection.cursor
        elif pane_id == "transcript" and self._held_at:
            if self._held_at is selection.cursor and selection.cut is None and selection.session.log.live:
                selection.follow()
            self._held_at = None
        self.arrangement.use(pane_id)
        self.set_focus(self.pane)
        self.draw()
        self.call_after_refresh(self._draw_documents)  # now that the panes have their new widths

    def _leave_pane(self) -> bool:
        if self.arrangement.zoomed:
            self.action_zoom()
        elif self.arrangement.current != "transcript":
            self.use_pane("transcript")
        else:
            return False
        return True

    # Drawing

    def draw(self) -> None:
        """After the user did something. Moving the cursor alone leaves the rows and the overview as they are."""
        selection = self.selection
        drawn_for = selection.transcript, selection.filtered, self.arrangement.shown, self.bookmarks.notes
        if drawn_for != self._drawn_for:
            self.draw_overview()
        else:
            self._draw_cursor()
        self._drawn_for = drawn_for

    def draw_rows(self) -> None:
        self.transcript.show(self.selection.rows(), self._lines_of, self._no_rows())
        self._draw_cursor()

    def draw_overview(self) -> None:
        selection = self.selection
        tagged = selection.tagged()
        self.header.show(header_wordings(selection, tagged), header_right(selection))
        if self._strip_is_stale and not selection.pending:
            self._strip_is_stale = False
            self.strip.show(self.feed.session.events, self.feed.trouble())
        if tagged is not None:
            self._fit_panes(tagged)
        if "markers" in self.arrangement.shown:
            self._draw_markers(tagged)
        if not selection.pending or self._drawn_for is None:
            self.draw_rows()

    def _fit_panes(self, tagged: Tagged) -> None:
        """By what the whole session holds, so that the panes stay put as the cursor moves."""
        selection = self.selection
        if selection.cut:
            return
        kinds = marker_sections(selection.view, tagged, selection.problems, self.bookmarks.by_event(), (), None)
        width = self.transcript.text_width - 1  # they share a column
        titles = [title for name, title, _ in kinds if kind_of(name).level != NOTE]  # notes earn no room
        marker_rows = sum(len(list(layout.rows(title, width))) for title in titles)
        if self.arrangement.fit(marker_rows=marker_rows, has_changes=len(selection.session.index.revisions) > 1):
            self.call_after_refresh(self.draw)

    def _draw_cursor(self) -> None:
        selection = self.selection
        selection.settle()
        self.transcript.place_cursor(selection.rows(), selection.cursor, at_end=selection.following)
        self.transcript.set_status(transcript_status(selection, self.playback.playing_at))
        self.strip.point_at(None if selection.following or selection.pending else selection.cursor, selection.cut)
        self.key_bar.show(keys.hints(*self._keys_to_show(), "?"))
        self._draw_documents()

    def _keys_to_show(self) -> tuple[str, ...]:
        usual = PANES[self.arrangement.current].keys
        if self.arrangement.current != "transcript":
            return usual
        if self.selection.cut:
            return _STEPPING_KEYS
        return ("Esc sessions", *usual) if self.came_from_list else usual

    def _draw_documents(self) -> None:
        for pane_id in self.arrangement.shown.intersection(self.documents):
            document = self.documents[pane_id]
            content = self._content_of(pane_id, document.text_width)
            document.show(content.lines, keep_place=content.subject == self._subjects.get(pane_id))
            self._subjects[pane_id] = content.subject

    def _content_of(self, pane_id: str, width: int) -> Content:
        selection = self.selection
        if selection.pending:
            return Content([line("Pending, until the history has been read.", "dim")])
        if selection.cursor is None:
            return Content([line(PANES[pane_id].if_nothing_selected, "dim")])
        from hansard_tui.tui.explaining import explain

        return explain(pane_id, selection, selection.cursor, width)

    def _draw_markers(self, tagged: Tagged | None) -> None:
        selection = self.selection
        self.markers.set_status([("still counting", "dim")] if tagged is None else [])
        tagged = selection.tagged_so_far() if tagged is None else tagged
        if tagged is None:
            self.markers.show_sections(lambda _: (), [line("Counting…", "dim")])
            return
        known = selection.view, tagged, selection.problems, self.bookmarks.by_event()
        nothing = line("Nothing so far. Failures, doubts about a cause and prompt changes are listed here.", "dim")
        self.markers.show_sections(partial(marker_sections, *known, zone=selection.zone), [nothing])

    def _lines_of(self, event: Event) -> list[Line]:
        transcript = self.selection.transcript
        lines = transcript.lines(event, self.selection.passes_filter)
        if event.id in self.bookmarks.notes:
            lines[0].spans.append((f"  ★ {self.bookmarks.notes[event.id]}", "accent"))
        lines = transcript.day_lines(event) + lines
        return lines + self.search.excerpt(event, lines)

    def _no_rows(self) -> list[Line]:
        if self.selection.is_filtering:
            return [line("Filtering…", "dim")]
        if self.selection.filtered and self.selection.cut:
            return [line("No event has passed this filter by this point.", "dim")]
        if self.selection.filtered:
            return [line("No event passes this filter. Esc clears it.", "dim")]
        if self.feed.problems:
            problems = [line(safe_line(str(problem))) for problem in self.feed.problems[:20]]
            return [line("No event could be read here.", "error"), *problems]
        if self.selection.session.events:
            return [line("Recording has started. Its events will appear here.", "dim")]
        waiting = line(f"Waiting for events in {self.feed.session.log.path}", "strong")
        advice = [line("They appear here as they are written. To see one now, run: hansard-tui demo", "dim")]
        if self._root_below:
            advice += [line(), line(f"There are sessions further down. Try: hansard-tui {self._root_below}")]
        return [waiting, *advice]

    @cached_property
    def _root_below(self) -> Path | None:
        with suppress(OSError):
            for segment in self.feed.session.log.path.glob("*/*/w_*.jsonl"):
                return segment.parent.parent
        return None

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
