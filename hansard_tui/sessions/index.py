"""The events of a session, and the lookups among them.

The index only grows. It files a corrected event under its old and its new values alike, and holds events from after
any point that one may look from, so a lookup gives candidates that a `View` then narrows. Most lookups are
built when first used and kept up from then on, so a command pays only for those that it needs.
"""

from bisect import insort
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain
from operator import attrgetter
from typing import Any, cast

from hansard_tui.log.events import (
    CORRECTION,
    MESSAGE,
    REQUEST,
    RESPONSE,
    TURN_END,
    TURN_START,
    WRITER_START,
    Correction,
    Event,
    order_key,
)
from hansard_tui.sessions.corrections import ATTRIBUTE_OF, applies
from hansard_tui.sessions.ordering import ByTime, Groups, count_through, merge, place_of

ByType = dict[str, list[Event]]

_REFILING_FIELDS = frozenset(ATTRIBUTE_OF) - {"user_id", "name", "status"}


class Index:
    def __init__(self) -> None:
        self.events: list[Event] = []
        self.by_type: ByType = {}
        self.corrections = Groups("target", CORRECTION)
        self.messages = Groups("id", MESSAGE)
        self.starts = Groups("turn_id", TURN_START)
        self.twins: dict[str, list[Event]] = {}  # ids that several events claim; filled with `by_id`
        self._groups = [self.corrections, self.messages, self.starts]
        self._updaters: list[Callable[[Sequence[Event], ByType], None]] = []
        self._refilings: dict[str, dict[str, list[Correction]]] = {}  # by target, then by attribute

    def add(self, news: Sequence[Event]) -> None:
        """`news` is in session order, but may belong anywhere among the events already here."""
        late = bool(self.events) and order_key(news[0]) < order_key(self.events[-1])
        if late:
            merge(self.events, news)
        else:
            self.events += news
        new_by_type: ByType = defaultdict(list)
        for event in news:
            new_by_type[event.type].append(event)
        for kind, events in new_by_type.items():
            if late:
                merge(self.by_type.setdefault(kind, []), events)
            else:
                self.by_type.setdefault(kind, []).extend(events)
        for groups in self._groups:
            groups.add(new_by_type.get(groups.only_type, ()) if groups.only_type else news, late=late)
        for follow in self._updaters:
            follow(news, new_by_type)
        corrections = cast(list[Correction], new_by_type.get(CORRECTION, []))
        refilings = [correction for correction in corrections if correction.field in _REFILING_FIELDS]
        awaited = self._refilings.keys() & map(attrgetter("id"), news) if self._refilings else ()
        self._refile(chain(refilings, self._refilings_of(awaited)), self._groups)
        for correction in refilings:
            by_attribute = self._refilings.setdefault(correction.target or "", {})
            insort(by_attribute.setdefault(ATTRIBUTE_OF[correction.field], []), correction, key=order_key)

    def prepare(self) -> None:
        """Keep every lookup from now on, so that none has to be built in one long pause."""
        for name, member in vars(Index).items():
            if isinstance(member, cached_property):
                getattr(self, name)

    def of_type(self, kind: str) -> list[Event]:
        return self.by_type.get(kind, [])

    def with_id(self, event_id: str) -> Sequence[Event]:
        event = self.by_id.get(event_id)
        return self.twins.get(event_id) or (() if event is None else (event,))

    def corrections_of(self, event: Event) -> list[Correction]:
        """Those that apply to an event, in session order."""
        found = cast(list[Correction], self.corrections.get(event.id, ()))
        return [correction for correction in found if applies(correction, event)]

    def versions(self, event: Event, attribute: str) -> Iterator[Any]:
        """Every value under which an event is filed in some view."""
        values = [getattr(event, attribute), *(correction.value for correction in self.refilings(event, attribute))]
        return (value for value in values if value is not None)

    def refilings(self, event: Event, attribute: str, last: Event | None = None) -> Iterator[Correction]:
        """The corrections up to `last` that change an attribute by which events are filed, the latest first."""
        found = self._refilings.get(event.id, {}).get(attribute, [])
        latest_first = (found[place] for place in reversed(range(count_through(found, last))))
        return (correction for correction in latest_first if applies(correction, event))

    @cached_property
    def by_id(self) -> dict[str, Event]:
        by_id: dict[str, Event] = {}

        def follow(news: Sequence[Event], _: ByType) -> None:
            for event in news:
                if (first := by_id.setdefault(event.id, event)) is not event:
                    twins = self.twins.setdefault(event.id, [first])
                    twins.insert(place_of(twins, event), event)

        self._keep_up(follow)
        return by_id

    @cached_property
    def turns(self) -> Groups:
        """A turn's events, with its model calls."""
        return self._keep(Groups("turn_id"))

    @cached_property
    def ends(self) -> Groups:
        return self._keep(Groups("turn_id", TURN_END))

    @cached_property
    def turn_calls(self) -> Groups:
        return self._keep(Groups("turn_id", REQUEST))

    @cached_property
    def speakers(self) -> Groups:
        """Messages by their author as logged."""
        return self._keep(Groups("user_id", MESSAGE))

    @cached_property
    def writers(self) -> Groups:
        return self._keep(Groups("w"))

    @cached_property
    def writer_starts(self) -> Groups:
        return self._keep(Groups("w", WRITER_START))

    @cached_property
    def citers(self) -> Groups:
        """By message id, the events that name it as a cause or as context."""
        return self._keep(Groups("causes"))

    @cached_property
    def replies(self) -> Groups:
        """By event id, the events that refer to it: results, responses, corrections and what a call produced."""
        return self._keep(Groups("target"))

    @cached_property
    def revisions(self) -> Groups:
        return self._keep(Groups("rev", REQUEST))

    @cached_property
    def models_asked(self) -> Groups:
        return self._keep(Groups("model", REQUEST))

    @cached_property
    def models_answering(self) -> Groups:
        return self._keep(Groups("model", RESPONSE))

    @cached_property
    def message_times(self) -> ByTime:
        return self._keep_times(MESSAGE)

    @cached_property
    def start_times(self) -> ByTime:
        return self._keep_times(TURN_START)

    @cached_property
    def message_times_by_writer(self) -> dict[str, ByTime]:
        by_writer: dict[str, ByTime] = {}

        def follow(_: Sequence[Event], by_type: ByType) -> None:
            for message in by_type.get(MESSAGE, ()):
                (by_writer.get(message.w) or by_writer.setdefault(message.w, ByTime())).add((message,))

        self._keep_up(follow)
        return by_writer

    @cached_property
    def next_timed(self) -> dict[Event, Event]:
        """For a message with no readable time, its writer's next event that has one: the latest it can have been."""
        found: dict[Event, Event] = {}
        unbounded: dict[str, list[Event]] = {}

        def follow(news: Sequence[Event], _: ByType) -> None:
            for event in news:
                if event.ts is None:
                    if event.type == MESSAGE:
                        unbounded.setdefault(event.w, []).append(event)
                elif unbounded and event.w in unbounded:
                    found.update(dict.fromkeys(unbounded.pop(event.w), event))

        self._keep_up(follow)
        return found

    def _keep_up(self, follow: Callable[[Sequence[Event], ByType], None]) -> None:
        follow(self.events, self.by_type)
        self._updaters.append(follow)

    def _keep_times(self, kind: str) -> ByTime:
        times = ByTime()
        self._keep_up(lambda _, by_type: times.add(by_type.get(kind, ())))
        return times

    def _keep(self, groups: Groups) -> Groups:
        groups.add(self.of_type(groups.only_type) if groups.only_type else self.events, late=False)
        self._refile(self._refilings_of(self._refilings), [groups])
        self._groups.append(groups)
        return groups

    def _refilings_of(self, ids: Iterable[str]) -> Iterator[Correction]:
        for event_id in ids:
            yield from chain.from_iterable(self._refilings[event_id].values())

    def _refile(self, corrections: Iterable[Correction], lookups: list[Groups]) -> None:
        for correction in corrections:
            attribute = ATTRIBUTE_OF[correction.field]
            for event in self.with_id(correction.target or ""):
                for groups in lookups if applies(correction, event) else ():
                    if groups.attribute == attribute and groups.only_type in (None, event.type):
                        groups.also_file(event, correction.value)
