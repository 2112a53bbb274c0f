"""Seeded damage to JSON and to bytes, and a cap on what the code that meets it may use."""

import json
import os
import resource
import signal
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.conftest import ROUNDS

MOST_MORE_BYTES = 512 << 20
MOST_CPU_S = 60 * ROUNDS

ODD = [None, True, 0, -1, 10**30, float("nan"), 1e308, "", "\ud800", "../..", "\0", [], {}, [[]], [None], {"type": []}]
ODD += ["0001-01-01T00:00:00+23:00", "9999-12-31T23:59:59.999999Z", "2026-03-02 09:00:00", "[" * 600, "9" * 5000]
NOISE = [b"\n", b"\0", b"\xff", b'"', b"{", b"}", b"[\n", b"\\", b"[" * 700 + b"]" * 700, b"[" * 5000]


def slots(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from slots(value[key])


def change_values(value, chance):
    """Swap in an odd value or one from elsewhere in the log, also inside JSON that a string holds."""
    places = list(slots(value))
    for holder, key in chance.sample(places, min(len(places), chance.randint(1, 8))):
        other, other_key = chance.choice(places)
        if isinstance(holder[key], str) and holder[key].startswith('[{"'):
            holder[key] = json.dumps(change_values(json.loads(holder[key]), chance))
        else:
            alike = [one[name] for one, name in places if name == key]
            holder[key] = json.loads(json.dumps(chance.choice(chance.choice([ODD, ODD, alike, [other[other_key]]]))))
    return value


def with_noise(data, chance):
    """Half of the time, none."""
    data = bytearray(data)
    for _ in range(chance.choice([0, 0, 1, 5])):
        at = chance.randrange(len(data))
        data[at : at + chance.randint(0, 3)] = chance.choice(NOISE)
    return bytes(data)


def damaged(value, chance):
    return with_noise(json.dumps(change_values(json.loads(json.dumps(value)), chance)).encode(), chance)


def _cap_memory(pid):
    """Gives the limits that it had. Only Linux can be asked."""
    status = Path(f"/proc/{pid}/status").read_text()
    used = int(status.partition("VmData:")[2].split()[0]) << 10
    _, hard = resource.prlimit(pid, resource.RLIMIT_DATA)
    return resource.prlimit(pid, resource.RLIMIT_DATA, (used + MOST_MORE_BYTES, hard))


def cap(process):
    """For the rest of a child's life."""
    if hasattr(resource, "prlimit"):
        _cap_memory(process.pid)
        resource.prlimit(process.pid, resource.RLIMIT_CPU, (MOST_CPU_S, MOST_CPU_S))


@contextmanager
def capped():
    """For this process."""
    limits = _cap_memory(os.getpid()) if hasattr(resource, "prlimit") else resource.getrlimit(resource.RLIMIT_DATA)
    handler = signal.signal(signal.SIGPROF, lambda *_: pytest.fail(f"it took over {MOST_CPU_S} s of processor time"))
    signal.setitimer(signal.ITIMER_PROF, MOST_CPU_S)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, handler)
        resource.setrlimit(resource.RLIMIT_DATA, limits)
