"""A session that grows is indexed in place, and the index ends up as if it had been read whole."""

import json
from datetime import UTC, datetime, timedelta
from random import Random

import pytest

from hansard_tui.attribution.rules import cause_of
from hansard_tui.search import catchup, chunks, growth, indexed
from hansard_tui.search.find import find
from hansard_tui.search.index import open_index
from hansard_tui.sessions.session import Session
from hansard_tui.storage.catalog import open_listed, open_session
from hansard_tui.storage.rows import rows_of
from tests.conftest import ROUNDS
from tests.storage.roots import recording, refund, refund_session


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_ROWS", 4)
    for module in (growth, indexed):
        monkeypatch.setattr(module, "MOST_SHARE", 10)


@pytest.fixture
def whole_reads(monkeypatch):
    reads = []
    monkeypatch.setattr(catchup, "open_listed", lambda listing: reads.append(listing) or open_listed(listing))
    return reads


def assert_as_if_read_whole(root):
    found = find(root, ["since=0001-01-02"])
    assert not found.unsearched
    with open_index(root) as index:
        stored = indexed.IndexedSession(index, "s_a")
        kept = stored.all_rows()
        session = open_session(root / "s_a").read_all()
        assert kept == rows_of(session)
        for event in session.view().attributed():
            row = kept[session.position(event)]
            rows = (row.causes is not None and stored.linked(indexed.needs_of([row]))) or kept
            from_rows = Session(indexed.RowLog(rows)).read_all()
            ours = cause_of(from_rows.view(), from_rows.events[rows.index(row)])
            theirs = cause_of(session.view(), event)
            assert (ours.method, ours.confidence, ours.candidates) == (
                theirs.method,
                theirs.confidence,
                theirs.candidates,
            )
    return found


def any_event(chance):
    def id_(kind):
        return f"{kind}_{chance.randrange(12)}"

    cited = chance.choice([None, [], [id_("m")], [id_("m"), id_("m")]])
    entities = chance.choice([None, {"customer": chance.randrange(99)}])
    field, target, value = chance.choice(
        [
            ("user_id", id_("m"), id_("u")),
            ("entities", id_("m"), {"case": 7}),
            ("caused_by", id_("a"), cited),
            ("turn_id", id_("a"), id_("t")),
            ("context_message_ids", id_("s"), cited),
        ]
    )
    call, turn = chance.choice([None, id_("e")]), {"turn_id": id_("t")}
    return chance.choice(
        [
            {"type": "message", "id": id_("m"), "user_id": id_("u"), "text": id_("x"), "entities": entities},
            {"type": "turn.start", "id": id_("s"), "context_message_ids": cited, "entities": entities, **turn},
            {"type": "agent.action", "id": id_("a"), "kind": "tool", "name": "f", "caused_by": cited, **turn},
            {"type": "agent.output", "id": id_("a"), "text": "café", "call_id": call, **turn},
            {"type": "agent.action_result", "action_id": id_("a"), "status": id_("x"), "output": {"id": id_("x")}},
            {"type": "model.request", "id": id_("e"), "model": id_("x"), "entities": entities, **turn},
            {"type": "model.response", "call_id": id_("e"), "model": id_("x"), "status": "ok"},
            {"type": "correction", "target_id": target, "field": field, "value": value, "user_id": "eve"},
        ]
    )


def test_any_growth_gives_the_rows_of_a_whole_read(tmp_path, whole_reads):
    searches = 0
    for seed in range(8 * ROUNDS):
        chance, folder, seqs = Random(seed), tmp_path / str(seed) / "s_a", {}
        folder.mkdir(parents=True)
        for second in range(50):
            w = f"w_{chance.randrange(3)}"
            seq = seqs[w] = seqs.get(w, 0) + chance.choice([1] * 200 + [0, 2])
            ts = datetime(2025, 1, 1, tzinfo=UTC) + timedelta(seconds=second // 2 - chance.choice([0, 0, 0, 2, 9]))
            envelope = {"v": 3, "sid": "s_a", "w": w, "seq": seq, "id": f"x_{second}"}
            envelope["ts"] = ts.isoformat() if chance.random() < 0.98 else "unreadable"
            with (folder / f"{w}.jsonl").open("a") as file:
                file.write(json.dumps(envelope | any_event(chance)) + "\n")
            if second > 5 and chance.random() < 0.5:
                assert_as_if_read_whole(folder.parent)
                searches += 1
    assert len(whole_reads) < searches / 3


def test_a_live_session_is_read_once(root, whole_reads):
    with recording(root, "s_a") as session:
        first = refund(session, 1)
        find(root, ["customer_id=1"])
        second = refund(session, 2, user="bao")
        session.correct(target_id=first, field="args", value={"customer_id": 3}, user_id="eve", reason="a typing error")
        found = {term: [match.id for match in find(root, [term, "tool=refund"]).matches] for term in TERMS}
    assert found == dict(zip(TERMS, [[], [second], [first], [first], [second]], strict=True))
    assert_as_if_read_whole(root)
    assert len(whole_reads) == 1


TERMS = ["customer_id=1", "customer_id=2", "customer_id=3", "user=amara", "user=bao"]
NOTE = {"v": 3, "sid": "s_a", "w": "w_late", "seq": 1, "id": "n_1", "ts": "2025-01-01T00:00:00Z", "type": "note"}


def line(**fields):
    return json.dumps(NOTE | {"text": "late"} | fields).encode()


def rewrite(path, change):
    path.write_bytes(change(path.read_bytes()))


CHANGES = {
    "edited": lambda old, late: rewrite(old, lambda data: data.replace(b"41822", b"41823")),
    "cut": lambda old, late: rewrite(old, lambda data: data[: len(data) // 2]),
    "deleted": lambda old, late: (old.unlink(), late.write_bytes(line() + b"\n")),
    "copied": lambda old, late: late.write_bytes(old.read_bytes()),
    "damaged": lambda old, late: late.write_bytes(b"{oops\n" + line() + b"\n"),
    "no object": lambda old, late: late.write_bytes(b"5\n"),
    "foreign": lambda old, late: late.write_bytes(line(sid="s_b") + b"\n"),
    "unended": lambda old, late: late.write_bytes(line()),
    "half-written": lambda old, late: late.write_bytes(line()[:30]),
    "surrogate": lambda old, late: late.write_bytes(line(w="w_\ud800", id="n_\ud800") + b"\n"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_other_changes_are_noticed(root, change):
    refund_session(root, "s_a")
    find(root, ["customer_id=41822"])
    late = root / "s_a/w_late.jsonl"
    CHANGES[change](next((root / "s_a").glob("*.jsonl")), late)
    assert assert_as_if_read_whole(root).damaged == (["s_a"] if change in ("damaged", "no object", "foreign") else [])
    late.write_bytes(line() + b"\n" + line(seq=2, id="n_2") + b"\n")
    assert not assert_as_if_read_whole(root).damaged
