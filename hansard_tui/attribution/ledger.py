"""Every event under each of its tags, kept up as the session grows: for counts, lists and "next warning"."""

from collections import OrderedDict, defaultdict
from collections.abc import Iterator
from typing import Self

from hansard_tui.attribution.answers import answer_of
from hansard_tui.attribution.findings import tags_of
from hansard_tui.attribution.outdated import Unsettled, outdated_by
from hansard_tui.log.events import ATTRIBUTED, Call, Event
from hansard_tui.sessions.follower import Tracker
from hansard_tui.sessions.ordering import Walk, count_through, set_listed
from hansard_tui.sessions.session import Session
from hansard_tui.sessions.view import Update, View

Tagged = dict[str, list[Event]]

_FIRST_USES = ("rev_changed", "model_changed", "handoff")
_FAILED = "failed"
_SKIMMED_AT_ONCE = 64
_AS_WE_WATCHED = ("revised", "answer_changed")


class Ledger(Tracker):
    def __init__(self, session: Session, *, raw: bool = False) -> None:
        self.raw = raw
        super().__init__(session)

    def start_over(self) -> None:
        self.tagged: Tagged = defaultdict(list)  # each tag's events, in session order
        self._skimmed = Walk(self.session.events)  # for failures, which need no weighing and so can come first
        self._swept = Walk(self.session.events)
        self._unskimmed: list[Event] = []
        self._stale: OrderedDict[Event, None] = OrderedDict()

    def note(self, update: Update) -> None:
        if self._skimmed.last is None:
            return
        suspects = list(outdated_by(self.session, update).events)
        if any(isinstance(event, Call) and self._swept.passed(event) for event in update.new):
            suspects += [first for tag in _FIRST_USES for first in self.tagged[tag]]
        self._stale.update(dict.fromkeys(filter(self._swept.passed, suspects)))
        self._unskimmed += [event for event in suspects if event.status or event.id in self.session.index.corrections]

    def steps(self) -> Iterator[None]:
        view = self.session.view(self.raw)
        while self._stale:
            _retag(self.tagged, view, self._stale.popitem(last=False)[0])
            yield
        while self._unskimmed:
            event = self._unskimmed.pop()
            if self._skimmed.passed(event):
                set_listed(self.tagged[_FAILED], event, _has_failed(view, event))
        for number, event in enumerate(self._skimmed):
            if _has_failed(view, event):
                set_listed(self.tagged[_FAILED], event, True)
            if number % _SKIMMED_AT_ONCE == 0:
                yield
        for event in self._swept:
            for tag in _tags(view, event):
                if tag != _FAILED:
                    self.tagged[tag].append(event)
            yield

    @property
    def has_all_failures(self) -> bool:
        return self._swept.last is not None

    @property
    def progress(self) -> float:
        return self._swept.done / len(self.session.events) if self.session.events else 1.0


class LedgerAtCut(Tracker):
    """A ledger's tags as they stood at the cut of one view."""

    def __init__(self, ledger: Ledger, unsettled: Unsettled) -> None:
        self._ledger, self._unsettled = ledger, unsettled
        super().__init__(ledger.session)

    def start_over(self) -> None:
        self.view: View | None = None
        self.tagged: Tagged = defaultdict(list)
        self._left: list[Event] = []

    def look_from(self, view: View) -> Self:
        """Both of the others must have caught up."""
        self.restart()
        self.view, self._left = view, self._unsettled.at(view)[::-1]
        for tag, events in self._ledger.tagged.items():
            if tag not in _AS_WE_WATCHED:
                self.tagged[tag] = events[: count_through(events, view.cut)]
        return self

    def note(self, update: Update) -> None:
        self.start_over()  # a view with a cut is good only until the session grows

    def steps(self) -> Iterator[None]:
        while self.view and self._left:
            _retag(self.tagged, self.view, self._left.pop())
            yield


def _has_failed(view: View, event: Event) -> bool:
    return view.corrected(event).failed and event.type not in ATTRIBUTED


def _tags(view: View, event: Event) -> list[str]:
    if event.type in ATTRIBUTED:
        return list(dict.fromkeys([answer_of(view, event).grade, *tags_of(view, event)]))
    if event.status or isinstance(event, Call) or view.index.corrections:
        return tags_of(view, event)
    return []


def _retag(tagged: Tagged, view: View, event: Event) -> None:
    tags = _tags(view, event)
    for tag in {*tagged, *tags}:
        events = tagged[tag]
        if tag in tags or (events and events[0].at <= event.at <= events[-1].at):
            set_listed(events, event, tag in tags)
