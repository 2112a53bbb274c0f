"""Ids: a prefix and a ULID."""

import os
import random
import time
from functools import lru_cache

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
