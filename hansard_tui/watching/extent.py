"""How far a session had got when watching began, noted without reading it."""

import math
import os
import time

from msgspec import Struct, msgpack

from hansard_tui.log.base import Listing
from hansard_tui.log.events import Event
from hansard_tui.log.segment import Segment
from hansard_tui.sessions.session import Session
from hansard_tui.sources.base import LIVE_SECONDS

_COARSE_S = 2.0  # a file's time may be this far behind that of its last event


class Extent(Struct, array_like=True, gc=False):
    sizes: dict[bytes, int] = {}  # of the segments in its folder, by file name
    until: float | None = None  # for an archive or another tool's log, in Unix time

    @classmethod
    def of(cls, listing: Listing, sizes: dict[str, int]) -> "Extent":
        by_name = {os.fsencode(name): size for name, size in sizes.items()}
        if sizes and not listing.is_archived:
            return cls(by_name)
        updated = listing.updated.timestamp() if listing.updated else time.time()
        if not listing.is_archived and time.time() - updated < LIVE_SECONDS:
            return cls(until=math.inf)
        return cls(by_name, updated + _COARSE_S)

    def packed(self) -> bytes:
        return msgpack.encode(self)

    @classmethod
    def unpacked(cls, data: bytes) -> "Extent":
        return msgpack.decode(data, type=cls)

    @property
    def is_first_read(self) -> bool:
        """The log is in use and its times cannot be relied on, so its history is all that a first read finds."""
        return self.until == math.inf

    def beyond(self, session: Session) -> set[Event]:
        """The events that came afterwards."""
        if self.is_first_read:
            return set()
        old_lines = {segment.name: self._old_lines(session, segment) for segment in session.log.segments}
        return {event for event in session.events if self._is_new(event, old_lines.get(event.origin.name))}

    def _old_lines(self, session: Session, segment: Segment) -> int | None:
        """None if only its events' times can tell."""
        size = self.sizes.get(os.fsencode(segment.name))
        if size is not None:
            return segment.tail.lines_within(size)
        return 0 if (session.log.path / segment.name).exists() else None

    def _is_new(self, event: Event, old_lines: int | None) -> bool:
        if old_lines is not None:
            return event.line > old_lines
        return self.until is None or event.at.timestamp() > self.until
