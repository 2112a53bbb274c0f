"""Where the user is in a session, and how they are looking at it."""

from collections.abc import Iterator
from datetime import UTC, tzinfo
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING

from hansard_tui.attribution.ledger import LedgerAtCut, Tagged
from hansard_tui.log.base import Problem
from hansard_tui.log.events import ATTRIBUTED, Event, order_key
from hansard_tui.present.transcript import Transcript
from hansard_tui.revisions.compare import Comparison
from hansard_tui.sessions.follower import run_for
from hansard_tui.sessions.ordering import count_through
from hansard_tui.sessions.session import Session
from hansard_tui.sessions.view import Update, View
from hansard_tui.tui.feed import Feed
from hansard_tui.tui.rows import Rows

if TYPE_CHECKING:
    from hansard_tui.search.filters import Filter, Filtered

_FOLLOW_LOOKBACK = 4
_COUNTED_AT_ONCE_S = 0.05  # a step that is a little late is better than counts that flicker


class Selection:
    def __init__(self, feed: Feed) -> None:
        self.feed = feed
        self.cursor: Event | None = None
        self.following = True
        self.cut: Event | None = None  # set in step mode
        self.raw = False
        self.raw_request = False
        self.zone: tzinfo | None = UTC
        self.filter_text = ""
        self.filtered: Filtered | None = None
        self._filter: Filter | None = None
        self._pinned: Comparison | None = None
        self._pinned_at: object = None
        self._arrived_since_pause = 0
        self._counted_ahead: LedgerAtCut | None = None
        self.settle()

    @property
    def session(self) -> Session:
        return self.feed.preview or self.feed.session

    @property
    def pending(self) -> bool:
        return self.feed.preview is not None

    @cached_property
    def view(self) -> View:
        return self.session.view(self.raw, self.cut)

    @cached_property
    def transcript(self) -> Transcript:
        return Transcript(self.view, zone=self.zone, compact=True, pending=self.pending)

    @cached_property
    def _kept_at_cut(self) -> list[Event]:
        return self.filtered.events_at(self.view, self.feed.unsettled.at(self.view)) if self.filtered else []

    @property
    def is_filtering(self) -> bool:
        """The filter has not been through the whole log yet."""
        if self.filtered is None:
            return False
        return not self.filtered.ready or (self.cut is not None and not self.feed.unsettled.ready)

    def rows(self, *, past_cut: bool = False) -> Rows:
        events = self.session.events
        if self.filtered and self.cut:
            events = [] if self.is_filtering else self._kept_at_cut
        elif self.filtered:
            events = self.filtered.events
        return Rows(events, None if past_cut else self.cut, self.transcript.is_quiet, self.cursor)

    def passes_filter(self, event: Event) -> bool:
        """At the cut, or in the whole log: one may jump to the start of a turn whose actions are still to come."""
        if self.filtered is None or Rows(self.filtered.events).holds(event):
            return True
        return self.cut is not None and self.rows(past_cut=True).holds(event)

    @property
    def problems(self) -> list[Problem]:
        cut = self.cut
        return [each for each in self.feed.problems if not (cut and each.at and each.at > cut.at)]

    @property
    def unseen(self) -> int:
        """How many events arrived since following paused, and are still below the cursor."""
        events = self.rows(past_cut=True).events
        return min(self._arrived_since_pause, len(events) - count_through(events, self.cursor))

    @property
    def search_start(self) -> Event | None:
        """While following, all that there is to find lies behind, so a search starts from an end."""
        return None if self.following else self.cursor

    @property
    def pinned(self) -> Comparison | None:
        """A comparison that the user asked for. It stays until the cursor or the cut moves."""
        if self._pinned_at != (self.cursor, self.cut):
            self._pinned = None
        return self._pinned

    def pin(self, comparison: Comparison | None) -> None:
        self._pinned = comparison
        self._pinned_at = self.cursor, self.cut

    def tagged(self) -> Tagged | None:
        """None until it has been counted."""
        if self.pending or not self.feed.ledger.ready or (self.cut and not self.feed.unsettled.ready):
            return None
        if self.cut is None:
            return self.feed.ledger.tagged
        at_cut = self.feed.ledger_at_cut
        if at_cut.view is not self.view:
            at_cut.look_from(self.view)
            self._finish_counting()
        return at_cut.tagged if at_cut.ready else None

    def tagged_so_far(self) -> Tagged | None:
        """While the whole log is being counted, once every failure has been."""
        ledger = self.feed.ledger
        return ledger.tagged if ledger.has_all_failures and not (self.pending or self.cut) else None

    def count_ahead(self, cut: Event) -> Iterator[None]:
        """Counts for the cut that is likely to come next, which is most of a step's work."""
        feed = self.feed
        if not (feed.is_caught_up and feed.ledger.ready and feed.unsettled.ready):
            return
        ahead = LedgerAtCut(feed.ledger, feed.unsettled).look_from(self.session.view(self.raw, cut))
        self._counted_ahead = ahead
        for _ in ahead.catch_up():
            yield
            if self._counted_ahead is not ahead:
                return

    def hold_cursor(self) -> Event | None:
        self.following = False
        return self.cursor

    def look_again(self) -> None:
        """After any change to the session, the cut, `raw` or `zone`."""
        self._counted_ahead = None
        for name in ("view", "transcript", "_kept_at_cut"):
            self.__dict__.pop(name, None)

    def go(self, event: Event, *, with_cut: bool = False) -> None:
        """In step mode the cut comes along if asked to, or if the event lies beyond it."""
        events = self.session.events
        self.cursor = event = events[min(self.session.position(event), len(events) - 1)]  # not a corrected copy
        self.following = False
        if self.cut and (with_cut or order_key(event) > order_key(self.cut)):
            self.set_cut(event)

    def follow(self) -> None:
        self.following, self._arrived_since_pause = True, 0
        self.set_cut(None)
        self.settle()

    def set_cut(self, event: Event | None) -> None:
        self.cut = event
        if self.feed.unsettled.paused != (event is None):
            self.feed.unsettled.paused = event is None
            self.feed.wake()
        ahead = self._counted_ahead
        self.look_again()
        if ahead and ahead.view and ahead.view.cut is event:
            self.view = ahead.view
            self.feed.use_ledger_at_cut(ahead)
            self._finish_counting()

    def set_raw(self, raw: bool) -> None:
        self.raw = raw
        self.feed.use_view(raw=raw)
        self.set_filter(self.filter_text, self._filter)

    def set_filter(self, text: str, wanted: "Filter | None") -> None:
        self.filter_text, self._filter = text, wanted
        if self.filtered:
            self.feed.follower.trackers.remove(self.filtered)
        self.filtered = None
        if wanted:
            from hansard_tui.search.filters import Filtered  # 5 ms that the first screen need not wait for

            self.filtered = self.feed.follower.track(Filtered(self.feed.session.view(self.raw), wanted), urgent=True)
        self.feed.wake()
        self.look_again()

    def note_progress(self) -> None:
        """The trackers have done more work."""
        self.__dict__.pop("_kept_at_cut", None)

    def note(self, update: Update) -> None:
        self.look_again()
        if update.restarted:
            self.set_cut(self._counterpart(self.cut))
            self.cursor = self._counterpart(self.cursor)
        elif not (self.pending or self.following):
            self._arrived_since_pause += len(update.new)

    def settle(self) -> None:
        """Put the cursor on a row that is shown. While following, on the newest verdict, which the panes explain."""
        if self.following:
            self.cursor = None
            newest = list(islice(self.rows().beyond(None, -1), _FOLLOW_LOOKBACK))
            verdicts = [event for event in newest if event.type in ATTRIBUTED]
            self.cursor = next(iter(verdicts or newest), None)
        elif self.cursor is None:
            self.cursor = self.rows().next(None, -1)
        elif not self.is_filtering:
            self.cursor = self.rows().nearest(self.cursor) or self.cursor

    def _finish_counting(self) -> None:
        if run_for(self.feed.ledger_at_cut.catch_up(), _COUNTED_AT_ONCE_S):
            self.feed.wake()

    def _counterpart(self, event: Event | None) -> Event | None:
        """The same event, or the nearest, once the session has been read anew."""
        events = self.session.events
        if event is None or not events:
            return None
        return self.session.view().get(event.id) or events[min(self.session.position(event), len(events) - 1)]
