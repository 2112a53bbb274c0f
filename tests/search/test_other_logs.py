"""The index keeps up with changes to other tools' logs that leave a session's own size and date as they were."""

import sqlite3
from contextlib import closing

import pytest
import zstandard

from hansard_tui.search.find import find
from tests.sources.logs import Claude, Codex, Pi, in_group, store, write


def claude_fork():
    parent = Claude()
    parent.user("Refund it")
    parent.use("refund")
    copies = [record | {"sessionId": "s2", "forkedFrom": {"sessionId": "s1"}} for record in parent.records]
    return {"s1": parent.records, "s2": copies}


def codex_fork():
    parent, fork = Codex(), Codex("t2", 50)
    parent.task("Refund it")
    parent.use("refund")
    parent.finish()
    fork.records[0]["payload"]["forked_from_id"] = "t1"
    return {"t1": parent.records, "t2": fork.records + parent.records}


def pi_fork(parent_as="/home/amara/sessions/p1.jsonl"):
    parent, fork = Pi(), Pi("p2", 50, parentSession=parent_as)
    parent.user(in_group("amara", "Refund it"))
    parent.use("refund")
    return {"p1": parent.records, "p2": fork.records + parent.records[1:]}


def sessions_with_actions(root, *terms):
    return [match.listing.name for match in find(root, ["type:action", *terms]).matches]


@pytest.mark.parametrize("make", [claude_fork, codex_fork, pi_fork])
def test_an_action_is_found_once_as_a_forks_parent_goes_and_comes(root, make):
    (parent, original), (fork, copy) = make().items()
    path = write(root / f"{parent}.jsonl", original)
    write(root / f"{fork}.jsonl", copy)
    assert sessions_with_actions(root) == [parent]
    path.unlink()
    assert sessions_with_actions(root) == [fork]
    write(path, original)
    assert sessions_with_actions(root) == [parent]


@pytest.fixture
def database(root):
    root.mkdir(exist_ok=True)
    with closing(sqlite3.connect(root / "openclaw-agent.sqlite", isolation_level=None)) as database:
        for sid, records in pi_fork(parent_as="p1").items():
            store(database, sid, records)
        yield database


def test_a_fork_in_a_database_takes_over_from_a_deleted_parent(root, database):
    assert sessions_with_actions(root) == ["p1"]
    database.execute("DELETE FROM transcript_events WHERE session_id = 'p1'")
    assert sessions_with_actions(root) == ["p2"]


def test_a_row_that_is_rewritten_in_place_is_read_again(root, database):
    assert sessions_with_actions(root, "user=amara") == ["p1"]
    [(packed,)] = database.execute("SELECT event_zstd FROM transcript_events WHERE session_id = 'p1' AND seq = 1")
    edited = zstandard.compress(zstandard.decompress(packed).replace(b"amara", b"dagny"))
    database.execute("UPDATE transcript_events SET event_zstd = ? WHERE session_id = 'p1' AND seq = 1", [edited])
    assert (sessions_with_actions(root, "user=amara"), sessions_with_actions(root, "user=dagny")) == ([], ["p1"])


def test_a_database_with_no_column_for_compressed_rows_is_searched(root, database):
    database.execute("DELETE FROM transcript_events WHERE event_json IS NULL")
    database.execute("ALTER TABLE transcript_events DROP COLUMN event_zstd")
    assert sessions_with_actions(root) == ["p1"]
