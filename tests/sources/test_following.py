"""What holds for every source: growing files, damage, and the ways in which editors save text."""

import gzip
import os

import pytest
import zstandard

from hansard_tui.errors import ObjectError
from hansard_tui.log.events import order_key
from hansard_tui.sources import list_sources, unpack
from tests.sources.logs import BUSY, Opened, append, as_lines, write


@pytest.fixture(params=BUSY)
def data(request):
    return as_lines(BUSY[request.param]())


@pytest.fixture
def path(tmp_path, data):
    (path := tmp_path / "log.jsonl").write_bytes(data)
    return path


def test_following_in_pieces_gives_what_one_read_gives(path, data):
    expected = Opened(path).story()
    path.write_bytes(b"")
    followed = Opened(path)
    for start in range(0, len(data), 97):
        append(path, data[start : start + 97])
        followed.session.read_all()
        assert followed.log.problems(settled=False) == []
    assert followed.story() == expected
    assert followed.log.generation == 0


def test_events_keep_the_contract_of_a_log(path):
    events = Opened(path).session.events
    assert events == sorted(events, key=order_key)
    assert len({event.id for event in events}) == len({(event.w, event.seq) for event in events}) == len(events)


def test_a_half_written_line_waits_and_is_reported_once_settled(path, data):
    path.write_bytes(data[:-20])
    log = Opened(path).log
    assert log.problems(settled=False) == []
    assert [(problem.line, problem.text[:4]) for problem in log.problems()] == [(data.count(b"\n"), "torn")]


def test_damage_and_unknown_records_cost_only_themselves(path, data):
    expected = Opened(path).counts()
    head, rest = data.split(b"\n", 1)
    path.write_bytes(head + b"\n" + b"\0\0\0\n" * 3 + b'[1]x\n{"type":"novel","message":7,"payload":[]}\n' + rest)
    session = Opened(path)
    assert session.counts() == expected
    assert [problem.place for problem in session.log.problems()] == ["log.jsonl:2-5"]
    assert session.log.skipped.keys() & {"novel", "record without spans"}


@pytest.mark.parametrize(
    "save",
    [lambda data: b"\xef\xbb\xbf" + data, lambda data: data.replace(b"\n", b"\r\n"), bytes.rstrip],
    ids=["BOM", "CRLF", "no last line end"],
)
def test_ways_of_saving(path, data, save):
    expected = Opened(path).story()
    path.write_bytes(save(data))
    assert Opened(path).story() == expected


def test_a_lone_surrogate_is_kept(path, data):
    path.write_bytes(data.replace(b"u00e9", b"ud83d"))
    session = Opened(path)
    assert "caf\ud83d" in session.texts()[0]
    assert session.log.problems() == []


def test_a_rewritten_file_is_read_again_and_counted_once(path, data):
    session = Opened(path)
    path.write_bytes(data[: data.index(b"\n", len(data) // 2) + 1])
    session.session.read_all()
    assert session.story() == Opened(path).story()
    assert "truncated" in session.log.problems()[0].text


def test_a_deleted_file_is_noticed(path):
    session = Opened(path)
    path.unlink()
    session.session.read_all()
    assert "deleted" in session.log.problems()[0].text
    assert all(event.record()["id"] == event.id for event in session.session.events)


def test_a_log_is_live_while_it_is_recent(path):
    log = Opened(path).log
    assert log.live
    os.utime(path, (0, 0))
    assert not log.live


def test_an_unknown_object_is_refused(path):
    with pytest.raises(ObjectError):
        Opened(path).log.object("../log.jsonl")


@pytest.mark.parametrize(("ending", "pack"), [(".gz", gzip.compress), (".zst", zstandard.compress)])
def test_a_compressed_log_is_listed_and_followed(path, data, ending, pack):
    expected, packed = Opened(path), path.with_name(path.name + ending)
    counts, texts = expected.counts(), expected.texts()
    packed.write_bytes(pack(data[: len(data) // 2]))
    assert len(list_sources(path.parent)) == 1 or expected.log.format == "otlp"
    path.unlink()
    session = Opened(packed)
    append(packed, pack(data[len(data) // 2 :]))
    session.session.read_all()
    assert (session.counts(), session.texts(), session.session.problems()) == (counts, texts, [])
    assert [listing.path for listing in list_sources(path.parent)] == [packed]


def test_a_compressed_log_that_stops_early_says_so(path, data, monkeypatch):
    path.write_bytes(gzip.compress(data)[:-30])
    assert any("cut short" in problem.text for problem in Opened(path).log.problems())
    monkeypatch.setattr(unpack, "MAX_UNPACKED_BYTES", 100)
    path.write_bytes(gzip.compress(data))
    assert "unpack it" in Opened(path).log.problems()[0].text


@pytest.mark.parametrize("source", ["claude", "codex", "pi"])
def test_one_time_far_ahead_does_not_disturb_the_rest(tmp_path, source):
    records = BUSY[source]()
    expected = [event.id for event in Opened(write(tmp_path / "log.jsonl", records)).session.events]
    records[5]["timestamp"] = "2999-01-01T00:00:00Z"
    session = Opened(write(tmp_path / "log.jsonl", records))
    assert sorted(event.id for event in session.session.events) == sorted(expected)
    assert session.session.events[-1].at.year == 2026
    assert [(problem.line, "ahead" in problem.text) for problem in session.log.problems()] == [(6, True)]
