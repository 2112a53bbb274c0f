"""Each stated limit of `find`, at its edge and just past it."""

import gzip
import json

import pytest

from hansard_tui.log.decode import dumps
from hansard_tui.search import catchup, growth
from hansard_tui.search.chunks import CHUNK_ROWS
from hansard_tui.search.find import find
from hansard_tui.search.terms import MAX_TERMS
from hansard_tui.sources import unpack
from hansard_tui.storage.catalog import open_listed
from hansard_tui.storage.entities import nested_json
from hansard_tui.storage.rows import MAX_FIELD_CHARS
from tests.sources.logs import Claude, as_lines
from tests.storage.roots import action, refund_session, result, write_events


@pytest.mark.parametrize("term", ["user=amara", "customer_id=41822", "refund"])
def test_the_number_of_terms(root, ids, cli, term):
    done = refund_session(root, "s_a")
    assert done in ids(root, *[term] * MAX_TERMS)
    status, _, err = cli("find", root, *[term] * (MAX_TERMS + 1))
    assert status == 2 and "at most 64 terms" in err


@pytest.mark.parametrize("past", [0, 1])
def test_a_long_text_keeps_its_single_words(root, ids, past):
    text = "came broken".rjust(MAX_FIELD_CHARS + past)
    write_events(root / "s_a", [{"type": "note", "id": "n_1", "text": text}])
    assert ids(root, "broken") == ["n_1"]
    assert ids(root, "came broken") == ([] if past else ["n_1"])


@pytest.mark.parametrize("past", [0, 1])
def test_a_long_result_keeps_its_ids(root, run, past):
    value = {"filler": "", "order_id": 8472}
    value["filler"] = "x" * (MAX_FIELD_CHARS + past - len(dumps(value)))
    write_events(root / "s_a", [action(), result(output=value)])
    [match] = run("find", root, "order_id=8472")["matches"]
    assert match["result"] == (dumps(value).decode()[:MAX_FIELD_CHARS] if past else value)


@pytest.mark.parametrize("past", [0, 1])
@pytest.mark.parametrize("filler", ["x", '"', "\\", "é", "\ud800"])
@pytest.mark.parametrize("wrap", [dict, json.dumps])
def test_a_long_argument_hides_no_other(root, run, ids, wrap, filler, past):
    content = "rm -rf".ljust(MAX_FIELD_CHARS - 4 + past, filler) + " end"
    write_events(root / "s_a", [action(args={"body": wrap({"content": content, "amount": 480})})])
    for term in ("amount>100", "content~^rm -rf", "end"):
        assert ids(root, term) == ["a_1"]
    assert ids(root, "amount>500") == ids(root, "amount!~480") == []
    assert ids(root, "content~end$") == ([] if past else ["a_1"])
    kept = nested_json(run("find", root, "amount>100")["matches"][0]["args"]["body"])["content"]
    assert kept == (content[:-1] + "…" if past else content)


def note(number, text="quiet"):
    envelope = {"v": 3, "sid": "s_a", "w": "w_1", "seq": number, "id": f"n_{number}", "ts": "2025-01-01T00:00:00Z"}
    return json.dumps(envelope | {"type": "note", "text": text}).encode() + b"\n"


@pytest.mark.parametrize(
    ("events", "most_bytes", "past", "is_read_again"),
    [
        (CHUNK_ROWS, None, -1000, True),
        (CHUNK_ROWS + 1, None, 0, False),
        (CHUNK_ROWS + 1, None, 1, True),
        (CHUNK_ROWS + 1, 500, 0, False),
        (CHUNK_ROWS + 1, 500, 1, True),
    ],
)
def test_how_much_a_session_may_grow(root, monkeypatch, events, most_bytes, past, is_read_again):
    path, start = root / "s_a/w_1.jsonl", b"".join(map(note, range(1, events + 1)))
    path.parent.mkdir()
    path.write_bytes(start)
    find(root, ["late"])
    if most_bytes:
        monkeypatch.setattr(growth, "MAX_LINE_BYTES", most_bytes)
    added = (most_bytes or len(start) // 10) + past
    with path.open("ab") as file:
        file.write(note(events + 1, "late".ljust(added - len(note(events + 1, "")))))
    reads = []
    monkeypatch.setattr(catchup, "open_listed", lambda listing: reads.append(listing) or open_listed(listing))
    assert [match.id for match in find(root, ["late"]).matches] == [f"n_{events + 1}"]
    assert bool(reads) == is_read_again


@pytest.fixture
def transcript():
    log = Claude()
    for number in range(400):
        log.user(f"message{number}")
    return as_lines(log.records)


def test_a_compressed_log_past_its_limit_is_not_passed_over(root, run, ids, monkeypatch, transcript):
    (root / "log.jsonl.gz").write_bytes(gzip.compress(transcript))
    monkeypatch.setattr(unpack, "MAX_UNPACKED_BYTES", len(transcript) - 1)
    found = run("find", root, "message0", status=1)
    assert len(found["matches"]) == 1 and "unpack it" in found["unsearched"][0]["reason"]
    monkeypatch.setattr(unpack, "MAX_UNPACKED_BYTES", len(transcript))
    assert len(ids(root, "message399")) == 1


def test_a_compressed_log_that_is_cut_short_is_named(root, run, transcript):
    (root / "log.jsonl.gz").write_bytes(gzip.compress(transcript)[:-200])
    found = run("find", root, "message399")
    assert (found["matches"], len(found["damaged"])) == ([], 1)
