"""Finds the events that come to match a rule, each once."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from hansard_tui.log.base import Listing
from hansard_tui.log.events import Event
from hansard_tui.sessions.view import Update, View
from hansard_tui.storage.catalog import why_partly_read
from hansard_tui.watching.extent import Extent
from hansard_tui.watching.journal import Journal
from hansard_tui.watching.root import Observer, Reading, key_of
from hansard_tui.watching.rules import Rule
from hansard_tui.watching.sweep import Sweep


class Match(NamedTuple):
    rule: Rule
    reading: Reading
    event: Event


class Alarms(Observer):
    """`on_match` is called before the journal is saved, so what it posts there is saved with the match."""

    def __init__(
        self,
        journals: Mapping[Rule, Journal],
        on_match: Callable[[Match], None],
        on_trouble: Callable[[str, str], None] = lambda name, reason: None,
    ) -> None:
        self._journals, self._on_match, self._on_trouble = journals, on_match, on_trouble

    def listed(self, listing: Listing, history: Extent | None) -> bool:
        place = str(listing.path)  # a name may change, when another session comes to share it
        for journal in self._journals.values():
            if history and journal.is_first_start:
                journal.set_history(place, history, None if history.is_first_read else listing.stamp)
        return not all(journal.is_checked(place, listing.stamp) for journal in self._journals.values())

    def listed_all(self) -> None:
        for journal in self._journals.values():
            journal.begin()
            journal.save()

    def opened(self, reading: Reading) -> None:
        for rule, journal in self._journals.items():
            reading.track_urgently(_Matcher(reading, rule, journal, self._on_match, self._on_trouble))

    def unreadable(self, listing: Listing, reason: str) -> None:
        self._on_trouble(listing.name, reason)


class _Matcher(Sweep):
    """An event from before the first start is reported only if it did not match then."""

    def __init__(
        self,
        reading: Reading,
        rule: Rule,
        journal: Journal,
        on_match: Callable[[Match], None],
        on_trouble: Callable[[str, str], None],
    ) -> None:
        self._reading, self._rule, self._journal = reading, rule, journal
        self._on_match, self._on_trouble = on_match, on_trouble
        self._place = str(reading.listing.path)
        self._checked = ""
        super().__init__(reading.session)

    def start_over(self) -> None:
        super().start_over()
        self._history = self._journal.history(self._place)
        self._settled: set[Event] = set()
        self._news: set[Event] | None = None  # those beyond the history, once that is needed
        self.__dict__.pop("_view_at_start", None)
        if self._history and self._history.is_first_read:
            self._news = set()

    def note(self, update: Update) -> None:
        self.__dict__.pop("_view_at_start", None)
        if self._news is not None:
            self._news.update(update.new)
        super().note(update)

    def steps(self) -> Iterator[None]:
        yield from super().steps()
        self._note_progress()

    def visit(self, view: View, event: Event) -> None:
        if event in self._settled or not self._rule.matches(view, event):
            return
        self._settled.add(event)
        key = key_of(self.session, event)
        if self._journal.is_reported(self._place, key):
            return
        if not self._matched_at_start(event):
            self._on_match(Match(self._rule, self._reading, event))
        self._journal.set_reported(self._place, key)

    def _matched_at_start(self, event: Event) -> bool:
        if self._history is None:
            return False
        if self._news is None:
            self._news = self._history.beyond(self.session)
        if event in self._news:
            return False
        return not self._news or self._rule.matches(self._view_at_start, event)

    @cached_property
    def _view_at_start(self) -> View:
        return View(self.session, hidden=self._news or ())

    def _note_progress(self) -> None:
        reading = self._reading
        if self._checked == reading.stamp_read or reading.follower.failure:
            return
        self._checked = reading.stamp_read
        if self._history and self._history.is_first_read:  # no later read could tell what that one found
            self._journal.forget_history(self._place)
            self._history = self._news = None
        reason = why_partly_read(self.session)
        if reason:
            self._on_trouble(reading.listing.name, reason)
        else:
            self._journal.set_checked(self._place, self._checked)
