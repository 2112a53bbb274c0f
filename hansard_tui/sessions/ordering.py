"""Lists of events that stay sorted as events arrive, early or late."""

import heapq
from bisect import bisect_left, bisect_right, insort
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from operator import attrgetter

from hansard_tui.log.events import DAWN, Event, order_key, placed_at

_SHORT_LIST = 32
_SHORT_GROUP = 16
_NONE = range(0)
_ts = attrgetter("ts")


def place_of(events: Sequence[Event], event: Event) -> int:
    """Where an event is, or would go, in a list that is in session order."""
    if len(events) <= _SHORT_LIST and event in events:
        return events.index(event)
    place = bisect_left(events, event.at, key=placed_at)  # far cheaper than whole keys, and nearly always enough
    if place == len(events) or events[place] is event or events[place].at != event.at:
        return place
    return bisect_left(events, order_key(event), place, key=order_key)


def count_through(events: Sequence[Event], last: Event | None) -> int:
    """How many events of a list in session order come no later than `last`; all of them if it is None."""
    return len(events) if last is None else bisect_right(events, order_key(last), key=order_key)


def before(events: Sequence[Event], event: Event) -> Iterator[Event]:
    """The events of a list in session order that come before one, nearest first."""
    return map(events.__getitem__, range(place_of(events, event) - 1, -1, -1))


def began(events: Sequence[Event]) -> datetime:
    """The first readable time in a list that is in session order; `DAWN` if it has none."""
    place = bisect_right(events, DAWN, key=placed_at)
    return events[place].at if place < len(events) else DAWN


def merge(events: list[Event], news: Sequence[Event]) -> None:
    """Both are in session order. Costs a bisection for each new event, however long the list."""
    start = done = place_of(events, news[0])
    merged = []
    for event in news:
        place = bisect_left(events, order_key(event), done, key=order_key)
        merged += events[done:place]
        merged.append(event)
        done = place
    events[start:done] = merged


def set_listed(events: list[Event], event: Event, listed: bool) -> None:
    place = place_of(events, event)
    events[place : place + (place < len(events) and events[place] is event)] = [event] if listed else []


class Walk:
    """Goes through a growing list once, and can be left off and taken up again."""

    def __init__(self, events: list[Event]) -> None:
        self._events = events
        self.last: Event | None = None

    @property
    def done(self) -> int:
        return count_through(self._events, self.last) if self.last else 0

    def passed(self, event: Event) -> bool:
        return self.last is not None and order_key(event) <= order_key(self.last)

    def __iter__(self) -> Iterator[Event]:
        for place in range(self.done, len(self._events)):
            self.last = self._events[place]
            yield self.last


class Groups(dict[str, Sequence[Event]]):
    """Events by the value of one attribute, each group in session order. `causes` files an event under each id.

    Most groups are short, and as tuples they take half the memory. So a group is good only until events are added.
    """

    def __init__(self, attribute: str, only_type: str | None = None) -> None:
        self.attribute = attribute
        self.only_type = only_type

    def add(self, events: Sequence[Event], *, late: bool) -> None:
        values = map(attrgetter(self.attribute), events)
        pairs: Iterable[tuple[str | None, Event]] = zip(values, events, strict=True)
        if self.attribute == "causes":
            pairs = ((cited, event) for event in events if event.causes for cited in event.causes)
        get = self.get
        for key, event in pairs:
            if key is None:
                continue
            group = get(key)
            if group is None:
                self[key] = (event,)
            elif late:
                insort(self._as_list(key), event, key=order_key)
            elif isinstance(group, list):
                group.append(event)
            elif len(group) < _SHORT_GROUP:
                self[key] = (*group, event)
            else:
                self[key] = [*group, event]

    def also_file(self, event: Event, value: str | Sequence[str] | None) -> None:
        """File an event under a value that a correction gives it."""
        for key in [value] if isinstance(value, str) else value or ():
            set_listed(self._as_list(key), event, True)

    def _as_list(self, key: str) -> list[Event]:
        group = self.get(key, ())
        if not isinstance(group, list):
            group = self[key] = list(group)
        return group


class ByTime:
    """Events by their own `ts`, which a clock that steps back makes differ from session order."""

    def __init__(self) -> None:
        self.times: list[datetime] = []
        self.events: list[Event] = []
        self.untimed: list[Event] = []
        # By writer, those whose `ts` is earlier than their place, in runs that are in order both ways.
        self.lagging: dict[str, list[list[Event]]] = {}

    def add(self, events: Iterable[Event]) -> None:
        times = self.times
        for event in events:
            ts = event.ts
            if ts is None:
                self.untimed.append(event)
                continue
            if ts != event.at:
                runs = self.lagging.setdefault(event.w, [[]])
                if runs[-1] and (_ts(runs[-1][-1]) > ts or order_key(runs[-1][-1]) > order_key(event)):
                    runs.append([])
                runs[-1].append(event)
            place = len(times)
            if times and ts <= times[-1]:  # equal times go in session order, however they arrived
                equal = bisect_left(times, ts), bisect_right(times, ts)
                place = bisect_right(self.events, order_key(event), *equal, key=order_key)
            times.insert(place, ts)
            self.events.insert(place, event)

    def placed_after(self, moment: datetime) -> Iterator[Event]:
        """Those from before a time that session order puts at or after it, last first."""
        runs = [run for runs in self.lagging.values() for run in runs if _ts(run[0]) < moment <= run[-1].at]
        spans = [
            range(bisect_left(run, moment, key=_ts) - 1, bisect_left(run, moment, key=placed_at) - 1, -1)
            for run in runs
        ]
        return heapq.merge(
            *(map(run.__getitem__, span) for run, span in zip(runs, spans, strict=True)), key=order_key, reverse=True
        )

    def between(self, after: datetime, before: datetime) -> range:
        """The places of events strictly between two times."""
        times = self.times
        first = bisect_right(times, after)
        if first == len(times) or times[first] >= before:  # as it mostly is
            return _NONE
        return range(first, bisect_left(times, before, first))
