"""What each event is stamped with: its times, and an id that is a prefix and a ULID."""

import os
import time
from collections.abc import Callable
from datetime import UTC, datetime
from functools import lru_cache

from hansard_tui.log.decode import format_time
from hansard_tui.record.process import after_fork

_DIGITS = b"0123456789ABCDEFGHJKMNPQRSTVWXYZ"
_BYTE_TO_DIGIT = _DIGITS * 8
_RANDOM_DIGITS = 16

_chances: list[str] = []  # the random parts of the next ids: they are far cheaper made many at a time
after_fork(_chances.clear)


@lru_cache(maxsize=1)
def _time_digits(milliseconds: int) -> str:
    return bytes([_DIGITS[milliseconds >> shift & 31] for shift in range(45, -1, -5)]).decode()


def new_id(prefix: str) -> str:
    try:
        chance = _chances.pop()
    except IndexError:
        digits = os.urandom(256 * _RANDOM_DIGITS).translate(_BYTE_TO_DIGIT).decode()
        chance, *rest = [digits[start : start + _RANDOM_DIGITS] for start in range(0, len(digits), _RANDOM_DIGITS)]
        _chances.extend(rest)
    return f"{prefix}_{_time_digits(time.time_ns() // 1_000_000)}{chance}"


@lru_cache(maxsize=1)
def _second(seconds: str) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(int(seconds)))


def _system_time() -> str:
    nanoseconds = str(time.time_ns()).zfill(10)
    return f"{_second(nanoseconds[:-9])}.{nanoseconds[-9:-3]}Z"


class Clock:
    """Gives an event the time at which it was seen, which is a little before it is written, or long before."""

    def __init__(self, at: datetime | None) -> None:
        self.at = at

    def wall(self) -> datetime:
        return self.at or datetime.now(UTC)

    def mono(self) -> float:
        return self.wall().timestamp() - time.time() + time.monotonic()


class Stamps:
    """Where `ts`, `mono` and ids come from. Given only a wall clock, `mono` follows it."""

    def __init__(
        self,
        monotonic: Callable[[], float] | None,
        wall: Callable[[], datetime] | None,
        ids: Callable[[str], str] | None,
    ) -> None:
        self.new_id = ids or new_id
        self.ts: Callable[[], str] = _system_time
        self.mono: Callable[[], float] = monotonic or time.monotonic
        if wall:
            self.ts = lambda: format_time(wall())
            self.mono = monotonic or (lambda: wall().timestamp())
