"""What people wrote after a reply. Whoever it was for tends to speak next, and to take up its words.

After an action, the next to speak is as often somebody who protests. So this is asked only of plain replies.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence

from hansard_tui.attribution.bounds import AHEAD
from hansard_tui.attribution.weighing.talk import Said
from hansard_tui.attribution.weighing.tasks import Comeback, Task
from hansard_tui.log.events import MESSAGE, OUTPUT, Event
from hansard_tui.sessions.view import View


class Sequels:
    def __init__(self, view: View, events: Sequence[Event]) -> None:
        self._events = events
        self._replies: list[int] = []  # places
        self._spoke: dict[str, list[int]] = defaultdict(list)
        for place, event in enumerate(events):
            if event.type == MESSAGE:
                self._spoke[view.corrected(event).user_id or ""].append(place)
            elif event.type == OUTPUT:
                self._replies.append(place)

    def comebacks(self, task: Task, candidates: list[Said]) -> dict[Said, Comeback]:
        """For each candidate whose author has written since the task began."""
        replied = task.deeds[-1][0]
        replies = bisect_right(self._replies, replied)
        found = {}
        for said in candidates:
            places = self._spoke[said.author.user_id]
            number = bisect_right(places, task.place)
            if number < len(places) and places[number] < task.place + AHEAD:
                place = places[number]
                since = bisect_right(self._replies, place) - replies
                found[said] = Comeback(self._events[place], is_early=place < replied, replies_since=since)
        return found
