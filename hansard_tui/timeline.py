"""A session: the merged events of a log and their verdicts. It takes new events, and says what changed."""

from collections.abc import Callable, Collection
from datetime import timedelta
from functools import cached_property
from itertools import islice
from operator import attrgetter
from typing import Any, cast

from msgspec import Struct

from hansard_tui.attribution.index import Index
from hansard_tui.attribution.ordering import count_through, place_of
from hansard_tui.attribution.reach import Reach
from hansard_tui.attribution.rules import DEFAULT_WINDOW_S, Judge
from hansard_tui.attribution.verdict import Verdict
from hansard_tui.errors import HansardError
from hansard_tui.log.base import Log, Problem
from hansard_tui.log.damage import MAX_LISTED
from hansard_tui.log.events import (
    ATTRIBUTED,
    CORRECTION,
    JOIN,
    MESSAGE,
    REQUEST,
    RESPONSE,
    RESULT,
    Call,
    Event,
    order_key,
)

_LONGEST_WINDOW_S = 1e9


class Revised(Struct):
    """A verdict that was given, and that later input changed."""

    event: Event
    old: Verdict
    new: Verdict

    @property
    def of_cause(self) -> bool:
        """More than its markers changed."""
        return not self.old.cause.agrees_with(self.new.cause)


class Update(Struct):
    new: list[Event]
    touched: Collection[Event] = ()  # earlier actions and outputs whose verdict or findings may differ
    revised: list[Revised] = []
    restarted: bool = False  # the log was rewritten, and all that came before is void


class View(Judge):
    """A session as one reader sees it, with the links between its events."""

    def __init__(
        self, session: "Session", *, raw: bool = False, cut: Event | None = None, hidden: Collection[Event] = ()
    ) -> None:
        super().__init__(session.index, session.window, raw=raw, cut=cut, hidden=hidden)
        self.session = session
        self.log = session.log
        self.memo: dict[str, Any] = {}  # for answers that hold until the session next grows

    @cached_property
    def uncorrected(self) -> Judge:
        return self.session.view(raw=True) if self._whole else super().uncorrected

    def of_type(self, kind: str) -> list[Event]:
        events = self.index.of_type(kind)
        return events[: count_through(events, self.cut)]

    def attributed(self) -> list[Event]:
        """Every action and output, in session order."""
        events = self.index.events
        return [event for event in islice(events, count_through(events, self.cut)) if event.type in ATTRIBUTED]

    def writers(self) -> list[str]:
        return sorted(set(map(attrgetter("w"), islice(self.index.events, count_through(self.index.events, self.cut)))))

    def participants(self) -> list[str]:
        index = self.index
        corrected = [m for target in index.corrections for m in index.messages.get(target, ()) if self.known(m)]
        others = {self.fixed(event).user_id or "" for event in (*self.of_type(JOIN), *corrected)}
        return sorted(others.union(user_id for user_id in index.speakers if self.first(index.speakers, user_id)))

    def results(self, action: Event) -> list[Event]:
        found = [event for event in self.members(self.index.replies, action.id) if event.type == RESULT]
        if len(self.index.with_id(action.id)) > 1:
            return [
                result for result in found if (own := self.action_of(result)) and order_key(own) == order_key(action)
            ]
        return found

    def is_answered(self, action: Event) -> bool:
        for event in self.index.replies.get(action.id, ()):
            if event.type == RESULT and self.belongs(event, "target", action.id):
                return True
        return False

    def calls(self) -> list[Call]:
        return cast(list[Call], self.of_type(REQUEST))

    def previous_call(self, call: Event) -> Call | None:
        """The request before a request, or the response before a response. A subagent's calls are its own series."""
        calls = self.index.of_type(call.type)
        earlier = map(calls.__getitem__, range(place_of(calls, call) - 1, -1, -1))
        return cast(Call | None, next((e for e in earlier if e.w == call.w or self.log.format == "hansard"), None))

    def call_before(self, event: Event) -> Call | None:
        calls = self.index.of_type(REQUEST)
        return cast(Call, calls[count - 1]) if (count := count_through(calls, event)) else None

    def response(self, call: Event) -> Call | None:
        replies = self.members(self.index.replies, call.id)
        return cast(Call | None, next((event for event in replies if event.type == RESPONSE), None))

    def call_of(self, event: Event) -> tuple[Call | None, bool]:
        """The model call behind an event, and whether that link is only inferred from their order in the turn."""
        if event.type == REQUEST:
            return cast(Call, event), False
        fixed = self.fixed(event)
        if event.type == RESULT:
            action = self.action_of(event)
            return self.call_of(action) if action else (None, False)
        if event.type not in (*ATTRIBUTED, RESPONSE) or not self.index.of_type(REQUEST):
            return None, False
        if fixed.target is not None:
            named = self.get(fixed.target)
            return cast(Call, named) if named and named.type == REQUEST else None, False
        calls = self.index.turn_calls.get(fixed.turn_id or "", [])
        earlier = map(calls.__getitem__, range(place_of(calls, event) - 1, -1, -1))
        latest = next((call for call in earlier if self.belongs(call, "turn_id", fixed.turn_id)), None)
        return cast(Call | None, latest), latest is not None

    def produced(self, call: Event) -> list[Event]:
        """The actions and outputs that came from a call."""
        found = list(self.members(self.index.replies, call.id))
        turn_id = self.fixed(call).turn_id
        turn = self.index.turns.get(turn_id or "", [])
        for event in map(turn.__getitem__, range(count_through(turn, call), len(turn))):
            if not self.known(event) or (event.type == REQUEST and self.belongs(event, "turn_id", turn_id)):
                break
            if event not in found:
                found.append(event)
        return [event for event in found if event.type in ATTRIBUTED and self.call_of(event)[0] is call]


class Session:
    """Opening a finished log is following one that has stopped: `advance` is the only way in."""

    def __init__(self, log: Log, window_s: float = DEFAULT_WINDOW_S) -> None:
        self.log = log
        self.window = timedelta(seconds=min(window_s, _LONGEST_WINDOW_S))
        self._generation: int
        self.history_read: bool
        self._reset()

    @property
    def sid(self) -> str:
        return self.log.sid

    @property
    def events(self) -> list[Event]:
        """In session order."""
        return self.index.events

    def advance(self) -> Update:
        """Take the log's next slice. Call it until `log.progress` is 1, and again whenever the log may have grown."""
        news = self.log.read()
        restarted = self._generation != self.log.generation
        if restarted:
            self._reset()
        update = Update(news, restarted=restarted)
        if news:
            self.index.add(news)
            if self.history_read:
                self._reconsider(update)
            else:
                self._views.clear()
        self.history_read = self.history_read or self.log.progress == 1
        return update

    def read_all(self, on_progress: Callable[[float], None] | None = None) -> "Session":
        self.advance()
        while (progress := self.log.progress) < 1:
            if on_progress:
                on_progress(progress)
            self.advance()
        return self

    def view(self, raw: bool = False, cut: Event | None = None) -> View:
        """A whole view stays right as the session grows. One with a `cut` is good until the next `advance`."""
        if cut is not None:
            return View(self, raw=raw, cut=cut)
        if raw not in self._views:
            self._views[raw] = View(self, raw=raw)
        return self._views[raw]

    def position(self, event: Event) -> int:
        return place_of(self.events, event)

    def find(self, prefix: str) -> Event:
        """The event with an id, or with the only id that starts so."""
        ids = [prefix] if prefix in self.index.by_id else [id_ for id_ in self.index.by_id if id_.startswith(prefix)]
        if not ids or not prefix:
            raise HansardError(f"no event in {self.sid} has an id that starts with {prefix!r}")
        if len(ids) > 1:
            raise HansardError(
                f"{len(ids):,} ids start with {prefix!r}, such as {ids[0]} and {ids[1]}; give more of it"
            )
        return self.index.with_id(ids[0])[0]

    def problems(self, *, settled: bool = True) -> list[Problem]:
        found = self.log.problems(settled=settled)
        if len(self.index.by_id) < len(self.events):
            for first, *others in list(self.index.twins.values())[:MAX_LISTED]:
                text = f"id {first.id} is also claimed at {first.origin.name}:{first.line}"
                found.append(Problem("duplicate_id", text, others[0].origin.name, others[0].line, at=others[0].at))
        return found

    def _reset(self) -> None:
        self.index = Index()
        self.history_read = False
        self.revised: dict[Event, list[Revised]] = {}  # what changed while we watched, in the corrected view
        self._generation = self.log.generation
        self._views: dict[bool, View] = {}

    def _reconsider(self, update: Update) -> None:
        news = set(update.new)
        reach = Reach(self.index, self.window, news)
        corrected = any(event.type == CORRECTION or event.id in self.index.corrections for event in news)
        messages = [event for event in update.new if event.type == MESSAGE]
        shifted = bool(messages) and self.index.of_type(MESSAGE)[-len(messages)] is not messages[0]
        for view in self._views.values():
            view.memo.clear()
            view.forget(reach.events, reach.turn_ids)
            if corrected:
                view.forget_corrections()
            elif shifted:
                view.forget_message_places()
        update.touched = reach.events - news
        before, now = View(self, hidden=news), self.view()
        for event in sorted(update.touched, key=order_key):
            old, new = before.verdict(event), now.verdict(event)
            if not old.agrees_with(new):
                update.revised.append(Revised(event, old, new))
                self.revised.setdefault(event, []).append(update.revised[-1])
