"""A session in figures."""

from collections import Counter
from datetime import datetime
from math import fsum
from operator import attrgetter

from msgspec import Struct

from hansard_tui.attribution.rules import Rules
from hansard_tui.attribution.verdict import CONTESTED, EXPLICIT, TEMPORAL, TURN_CONTEXT
from hansard_tui.sessions.view import View


class Summary(Struct):
    participants: list[str]
    writers: list[str]
    event_counts: dict[str, int]
    first: datetime | None
    last: datetime | None
    method_counts: Counter[str]
    average_confidence: float

    @property
    def duration_seconds(self) -> float:
        return (self.last - self.first).total_seconds() if self.first and self.last else 0.0

    @property
    def by_timing(self) -> int:
        return self.method_counts[TEMPORAL] + self.method_counts[CONTESTED]

    @property
    def by_record(self) -> int:
        return self.method_counts[EXPLICIT] + self.method_counts[TURN_CONTEXT]


def summarise(view: View) -> Summary:
    events = view.index.events
    attributed = view.attributed()
    outcomes = Counter(map(attrgetter("method", "confidence"), map(Rules.of(view).cause, attributed)))
    methods: Counter[str] = Counter()
    for (method, _), number in outcomes.items():
        methods[method] += number
    timed = (event.ts for event in events if event.ts)
    first = next(timed, None)
    return Summary(
        participants=view.participants(),
        writers=view.writers(),
        event_counts={kind: len(of_kind) for kind, of_kind in view.index.by_type.items()},
        first=first,
        last=first and events[-1].at,
        method_counts=methods,
        average_confidence=fsum(confidence for _, confidence in outcomes.elements()) / max(1, len(attributed)),
    )
