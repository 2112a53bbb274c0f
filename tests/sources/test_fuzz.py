"""Seeded damage to each format: whatever opens must give every record, body and verdict."""

import json
import os
import random
from contextlib import suppress

import pytest

from hansard_tui.attribution.rules import verdict_of
from hansard_tui.errors import HansardError
from hansard_tui.log.decode import dumps
from hansard_tui.log.events import ATTRIBUTED, order_key
from hansard_tui.sessions.session import Session
from hansard_tui.sources import list_sources, open_source
from tests.sources.logs import BUSY, append, as_lines

ROUNDS = 150 * int(os.environ.get("HANSARD_FUZZ", "1"))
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


def mutated(records, chance):
    records = change_values(json.loads(json.dumps(records)), chance)
    for _ in range(chance.randint(0, 2)):
        records.insert(chance.randrange(len(records)), chance.choice(records))
        records.pop(chance.randrange(len(records)))
    data = bytearray(json.dumps(records, indent=1).encode() if chance.random() < 0.1 else as_lines(records))
    for _ in range(chance.choice([0, 0, 1, 5])):
        at = chance.randrange(len(data))
        data[at : at + chance.randint(0, 3)] = chance.choice(NOISE)
    return bytes(data)


def use_everything(session):
    events, view = session.events, session.view()
    assert events == sorted(events, key=order_key)
    assert len({event.id for event in events}) == len({(event.w, event.seq) for event in events}) == len(events)
    for event in events:
        assert dumps(event.record())
        with suppress(HansardError):
            session.log.body(event)
        if event.type in ATTRIBUTED:
            assert "unresolved_reference" not in verdict_of(view, event).markers
    session.problems()
    return len(events)


@pytest.mark.parametrize("source", BUSY)
def test_no_damage_gives_a_traceback(tmp_path, source):
    records, path, events = BUSY[source](), tmp_path / "log.jsonl", 0
    for seed in range(ROUNDS):
        chance = random.Random(seed)
        data = mutated(records, chance)
        cut = chance.randrange(len(data) // 2, len(data))
        path.write_bytes(data[:cut])
        with suppress(HansardError):
            session = Session(log).read_all() if (log := open_source(path)) else None
            append(path, data[cut:])
            events += use_everything(session.read_all()) if session else 0
        for listing in list_sources(tmp_path):
            use_everything(Session(open_source(listing.path)).read_all())
    assert events > 5 * ROUNDS
