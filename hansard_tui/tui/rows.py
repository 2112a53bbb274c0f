"""Which events the transcript shows, and how to walk among them."""

from collections.abc import Callable, Iterator

from hansard_tui.log.events import Event
from hansard_tui.sessions.ordering import count_through, place_of


class Rows:
    """`events` is in session order, and may grow. Quiet events are skipped, unless one is `kept`."""

    def __init__(
        self,
        events: list[Event],
        cut: Event | None = None,
        is_quiet: Callable[[Event], bool] = lambda _: False,
        kept: Event | None = None,
    ) -> None:
        self.events, self._cut, self._is_quiet, self._kept = events, cut, is_quiet, kept

    def __len__(self) -> int:
        return count_through(self.events, self._cut)

    def beyond(self, event: Event | None, step: int, *, quiet_too: bool = False) -> Iterator[Event]:
        """The events after one (`step` 1) or before it (-1); with None, from that end."""
        count = len(self)
        if step > 0:
            places = range(count_through(self.events, event) if event else 0, count)
        else:
            places = range(min(count, place_of(self.events, event) if event else count) - 1, -1, -1)
        found = map(self.events.__getitem__, places)
        return found if quiet_too else (each for each in found if each is self._kept or not self._is_quiet(each))

    def next(self, event: Event | None, step: int) -> Event | None:
        return next(self.beyond(event, step), None)

    def holds(self, event: Event) -> bool:
        place = place_of(self.events, event)
        return place < len(self) and self.events[place] is event

    def nearest(self, event: Event) -> Event | None:
        return event if self.holds(event) else self.next(event, -1) or self.next(event, 1)
