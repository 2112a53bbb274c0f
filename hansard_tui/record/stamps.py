"""What each event is stamped with: its times, and an id that is a prefix and a ULID."""

import os
import random
import time
from collections.abc import Callable
from datetime import datetime
from functools import lru_cache

from hansard_tui.log.decode import format_time

_DIGITS = b"0123456789ABCDEFGHJKMNPQRSTVWXYZ"
_BYTE_TO_DIGIT = _DIGITS * 8

# Our own generator, so that a program that seeds `random` does not repeat ids.
_random = random.Random()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_random.seed)


@lru_cache(maxsize=1)
def _time_digits(milliseconds: int) -> str:
    return bytes([_DIGITS[milliseconds >> shift & 31] for shift in range(45, -1, -5)]).decode()


def new_id(prefix: str) -> str:
    chance = _random.getrandbits(128).to_bytes(16).translate(_BYTE_TO_DIGIT).decode()
    return f"{prefix}_{_time_digits(time.time_ns() // 1_000_000)}{chance}"


@lru_cache(maxsize=1)
def _second(seconds: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds))


def _system_time() -> str:
    seconds, nanoseconds = divmod(time.time_ns(), 1_000_000_000)
    return f"{_second(seconds)}.{nanoseconds // 1000:06}Z"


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
