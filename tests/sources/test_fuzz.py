"""Seeded damage to each format: whatever opens must give every record, body and verdict."""

import gzip
import json
import random
import sqlite3
from contextlib import closing, suppress

import pytest
import zstandard

from hansard_tui.attribution.rules import verdict_of
from hansard_tui.errors import HansardError
from hansard_tui.log.decode import dumps
from hansard_tui.log.events import ATTRIBUTED, order_key
from hansard_tui.sessions.session import Session
from hansard_tui.sources import list_sources, open_source
from tests.conftest import ROUNDS
from tests.fuzzing import capped, change_values, with_noise
from tests.sources.logs import BUSY, append, as_lines, store

SEEDS = 150 * ROUNDS


def mutated(records, chance):
    records = change_values(json.loads(json.dumps(records)), chance)
    for _ in range(chance.randint(0, 2)):
        records.insert(chance.randrange(len(records)), chance.choice(records))
        records.pop(chance.randrange(len(records)))
    return with_noise(json.dumps(records, indent=1).encode() if chance.random() < 0.1 else as_lines(records), chance)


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
@capped()
def test_no_damage_gives_a_traceback(tmp_path, source):
    records, path, events = BUSY[source](), tmp_path / "log.jsonl", 0
    for seed in range(SEEDS):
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
    assert events > 5 * SEEDS


def use_all_in(folder):
    events = 0
    for listing in list_sources(folder):
        with suppress(HansardError):
            if log := open_source(listing.path):
                events += use_everything(Session(log).read_all())
    return events


@pytest.mark.parametrize(("suffix", "pack"), [("gz", gzip.compress), ("zst", zstandard.compress)])
@capped()
def test_nor_does_damage_to_a_compressed_file(tmp_path, suffix, pack):
    events = 0
    for seed in range(SEEDS // 2):
        chance = random.Random(seed)
        packed = with_noise(pack(as_lines(chance.choice(list(BUSY.values()))())), chance)
        (tmp_path / f"log.jsonl.{suffix}").write_bytes(packed[: chance.choice([None, chance.randrange(len(packed))])])
        events += use_all_in(tmp_path)
    assert events > SEEDS


@capped()
def test_nor_does_damage_to_a_database(tmp_path):
    events = 0
    for seed in range(SEEDS // 2):
        chance = random.Random(seed)
        with closing(sqlite3.connect(":memory:")) as database:
            store(database, "p1", change_values(BUSY["pi"](), chance))
            column = chance.choice(["session_id", "seq", "event_json", "event_zstd", "created_at"])
            odd = chance.choice([None, -1, 1e308, "", "x", b"\xff", 2**62])
            database.execute(f"UPDATE transcript_events SET {column} = ? WHERE seq = ?", (odd, chance.randrange(9)))
            database.commit()
            data = bytearray(database.serialize())
        for _ in range(chance.choice([0, 0, 30])):
            data[chance.randrange(16, len(data))] = chance.randrange(256)
        (tmp_path / "openclaw-agent.sqlite").write_bytes(data)
        events += use_all_in(tmp_path)
    assert events > SEEDS
