"""Events whose records are held in memory."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

from hansard_tui.errors import ObjectError
from hansard_tui.log.base import Log, Problem
from hansard_tui.log.events import DAWN, Event, Record, order_key
from hansard_tui.log.schema import mend, row_of
from hansard_tui.log.slim import slim


def latest_credible_time() -> datetime:
    """A `ts` past this is treated as unreadable, so that one bad clock cannot drag later events with it."""
    return datetime.now(UTC) + timedelta(days=1)


class MemoryOrigin:
    def __init__(self, name: str) -> None:
        self.name = name
        self._records: list[Record] = []
        self._latest: dict[str, datetime] = {}
        self._limit = latest_credible_time()

    def add(self, record: Record) -> Event:
        """Each writer's records must come in their own order. Raises ValueError if it is not an event."""
        record = dict(record)
        mend(record)
        row = row_of(record)
        if row.ts is not None and row.ts > self._limit:
            self._limit = latest_credible_time()
            row.ts = None if row.ts > self._limit else row.ts
        at = self._latest[row.w] = max(self._latest.get(row.w, DAWN), row.ts or DAWN)
        self._records.append(record)
        event = slim(row, at, row.w, self, len(self._records))
        assert event is not None, "a mended record has all that its type requires"
        return event

    def record(self, event: Event) -> Record:
        return dict(self._records[event.line - 1])


class PreparedLog(Log):
    """Hands out events that were made elsewhere, and are in session order."""

    def __init__(self, events: list[Event], path: Path = Path()) -> None:
        super().__init__(path)
        self.unread = events

    def read(self) -> list[Event]:
        events, self.unread = self.unread, []
        return events

    @property
    def progress(self) -> float:
        return 0.0 if self.unread else 1.0

    @property
    def live(self) -> bool:
        return False

    def problems(self, *, settled: bool = True) -> list[Problem]:
        return []

    def object(self, ref: str) -> bytes:
        raise ObjectError("this log holds no objects")


class MemoryLog(PreparedLog):
    """A log that is fed by hand, in any order."""

    format = "hansard"
    live = True

    def __init__(self, sid: str = "") -> None:
        super().__init__([])
        self.sid = sid
        self._origin = MemoryOrigin("memory")

    def append(self, record: Record) -> Event:
        return self.adopt(self._origin.add(record))

    def adopt(self, event: Event) -> Event:
        self.unread.append(event)
        return event

    def read(self) -> list[Event]:
        return sorted(super().read(), key=order_key)
