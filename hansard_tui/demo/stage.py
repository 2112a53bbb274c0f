"""A story's clock and ids, which come out the same each time that it is played."""

import math
import random
import threading
import time
from collections import Counter
from datetime import datetime, timedelta

_ULID_DIGITS = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"
_WRITE_S = 0.002  # so that no two events share an instant


class StoppedError(Exception):
    """The audience has left."""


class Stage:
    def __init__(self, start: datetime, stop: threading.Event | None = None, speed: float = math.inf) -> None:
        self._start = start
        self._stop = stop or threading.Event()
        self._speed = speed
        self._began = time.monotonic()
        self._elapsed = 0.0
        self._issued: Counter[str] = Counter()

    def mono(self) -> float:
        return self._elapsed

    def stamp(self) -> datetime:
        """The time of the event being written."""
        self._elapsed += _WRITE_S
        return self._start + timedelta(seconds=self._elapsed)

    def pause(self, seconds: float) -> None:
        self._elapsed += seconds
        if self._stop.wait(max(0.0, self._began + self._elapsed / self._speed - time.monotonic())):
            raise StoppedError

    def new_id(self, prefix: str) -> str:
        """A ULID that starts with a count, so that `a_06` is enough to name the sixth action."""
        self._issued[prefix] += 1
        start = f"{prefix}_{self._issued[prefix]:02}"
        return start + "".join(random.Random(start).choices(_ULID_DIGITS, k=24))
