"""Which messages were waiting when a turn began: those that no other turn consumed by citing them."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from datetime import datetime

from hansard_tui.log.events import MESSAGE, Event, order_key, placed_at
from hansard_tui.sessions.view import Stage, Update, View


class Waiting(Stage):
    def __init__(self, view: View) -> None:
        super().__init__(view)
        self._index = view.index
        self._consumed_back_to: dict[int, int] = {}  # by place among the messages

    def note(self, update: Update) -> None:
        arrived = [event for event in update.new if event.type == MESSAGE]
        places_moved = arrived and self._index.of_type(MESSAGE)[-len(arrived)] is not arrived[0]
        if places_moved or self.view.is_correcting(update):
            self._consumed_back_to.clear()

    def is_consumed(self, message: Event, other_than: str | None = None) -> bool:
        view = self.view
        for citer in self._index.citers.get(message.id, ()):
            corrected = view.corrected(citer)
            if corrected.turn_id == other_than or not view.known(citer):
                continue
            if citer.id in self._index.corrections and message.id not in (corrected.causes or ()):
                continue
            if view.first(self._index.ends, corrected.turn_id):
                return True
        return False

    def among(self, messages: Iterable[Event], turn_id: str | None) -> Iterator[Event]:
        """Those that no other turn consumed."""
        cited = self._index.citers
        if not self.view.is_whole:
            messages = filter(self.view.known, messages)
        return (message for message in messages if message.id not in cited or not self.is_consumed(message, turn_id))

    def in_window(self, turn_id: str, start: datetime) -> list[Event]:
        times, window = self._index.message_times, self.view.session.window
        low = high = bisect_left(times.times, start)
        while low and start - times.times[low - 1] <= window:
            low -= 1
        return sorted(self.among(times.events[low:high], turn_id), key=order_key)

    def last(self, turn_id: str, start: datetime) -> Event | None:
        """The last in session order of those from before `start`."""
        times = self._index.message_times
        if times.lagging:
            for late in self.among(times.placed_after(start), turn_id):
                return late
        messages = self._index.of_type(MESSAGE)
        newest = bisect_left(messages, start, key=placed_at) - 1
        place = self._last_unconsumed(messages, newest)
        found = [messages[place]] if place >= 0 else []
        if place != newest:  # what this turn alone consumed was skipped with the rest, but still waits for it
            found += self.among(self._cited_by(turn_id, start), turn_id)
        return max(found, key=order_key, default=None)

    def _cited_by(self, turn_id: str, start: datetime) -> Iterator[Event]:
        members = map(self.view.corrected, self._index.turns.get(turn_id, ()))
        for message_id in {message_id for member in members for message_id in member.causes or ()}:
            for message in self._index.messages.get(message_id, ()):
                if message.ts and message.ts < start:
                    yield message

    def _last_unconsumed(self, messages: list[Event], place: int) -> int:
        """Remembers the runs that it skips, or a long consumed history would be walked again for every turn."""
        skipped = []
        while place >= 0:
            message = messages[place]
            if place not in self._consumed_back_to and message.ts and any(self.among((message,), None)):
                break
            skipped.append(place)
            place = self._consumed_back_to.get(place, place - 1)
        self._consumed_back_to.update(dict.fromkeys(skipped, place))
        return place
