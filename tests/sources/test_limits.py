"""Each stated limit, at its edge and just past it."""

import gzip
import json
from datetime import UTC, datetime

import pytest

from hansard_tui.conversation.agent import MAX_CONTEXT
from hansard_tui.errors import HansardError
from hansard_tui.log.decode import MAX_LINE_BYTES, MAX_NESTING
from hansard_tui.sources import list_sources, open_source, unpack
from hansard_tui.sources.base import HEAD_LINES
from hansard_tui.sources.otlp import spans
from tests.sources.logs import BUSY, START, Claude, Opened, append, as_lines, batch, busy_claude, chat, said, write


def test_the_format_must_show_near_the_top(tmp_path):
    path = write(tmp_path / "log.jsonl", [{}] * (HEAD_LINES - 1) + busy_claude())
    assert open_source(path).format == "claude-code"
    with pytest.raises(HansardError, match=r"looks like.*first 200 lines"):
        open_source(write(path, [{}] * HEAD_LINES + busy_claude()))


@pytest.mark.parametrize("source", BUSY)
def test_an_oversized_line_is_refused_by_name(tmp_path, source):
    first, *rest = BUSY[source]()
    expected = Opened(path := write(tmp_path / "log.jsonl", [first, *rest])).counts()
    append(write(path, [first]), b"x" * (MAX_LINE_BYTES + 1) + b"\n" + as_lines(rest))
    session = Opened(path)
    assert session.counts() == expected
    assert list(map(str, session.log.problems())) == ["log.jsonl:2: left out: longer than 64 MB"]
    path.unlink()


def test_an_oversized_document_is_refused_by_name(tmp_path):
    path = tmp_path / "traces.json"
    path.write_text(json.dumps(batch(*[chat("c", 1, more={"note": "x" * 2**20})] * 64), indent=1))
    append(path, b"\n" + as_lines([batch(chat("after", 2))]))
    session = Opened(path)
    assert session.counts() == (0, 0, 0, 1)
    assert [problem.text for problem in session.log.problems()] == ["left out: longer than 64 MB"]
    path.unlink()


def test_a_line_of_64_mb_is_read(tmp_path):
    log = Claude()
    log.user("Go", filler="")
    line = as_lines(log.records).rstrip()
    path = tmp_path / "log.jsonl"
    path.write_bytes(line.replace(b'""', b'"%s"' % (b"x" * (MAX_LINE_BYTES - len(line)))) + b"\n")
    session = Opened(path)
    assert (session.texts(), session.log.problems()) == (["Go"], [])
    path.unlink()


@pytest.mark.parametrize("past", [0, 1])
def test_nesting_in_a_tools_input_shows_when_it_is_opened(tmp_path, past):
    log = Claude()
    log.user("Go")
    log.use("deep", args={"tree": "here"})
    levels = MAX_NESTING - 5 + past  # the record, its message, the content, the block and its input are five
    path = tmp_path / "log.jsonl"
    path.write_bytes(as_lines(log.records).replace(b'"here"', b"[" * levels + b"]" * levels))
    record = Opened(path).session.find("a_deep").record()
    assert "nested more than 500" in record["text"] if past else "tree" in record["args"]


def test_folders_are_searched_to_four_levels_down(tmp_path):
    inside, beyond = (write(tmp_path / folder / "log.jsonl", busy_claude()) for folder in ("1/2/3/4", "1/2/3/4/5"))
    assert [listing.path for listing in list_sources(tmp_path)] == [inside]
    assert [listing.path for listing in list_sources(tmp_path / "1")] == [beyond, inside]


@pytest.mark.parametrize("past", [0, 1])
def test_a_compressed_file_reads_the_same_from_a_temporary_one(tmp_path, past):
    expected = Opened(path := write(tmp_path / "log.jsonl", busy_claude())).texts()
    path.write_bytes(gzip.compress(path.read_bytes().ljust(unpack._IN_MEMORY_BYTES + past - 1) + b"\n"))
    session = Opened(path)
    assert (session.texts(), session.log.tails()[0].copy.name is not None) == (expected, bool(past))


@pytest.mark.parametrize(("room", "kept"), [(12, 2), (10, 1)])
def test_messages_that_are_not_kept_in_memory_are_read_again(tmp_path, monkeypatch, room, kept):
    monkeypatch.setattr(spans, "_KEPT_TEXT_BYTES", room)
    calls = [chat(text, n, [said("user", text)], trace=text) for n, text in enumerate(["first", "second"], 1)]
    session = Opened(write(tmp_path / "traces.jsonl", [batch(*calls)]))
    assert (session.texts(), len(session.log._index.reader.texts)) == (["first", "second"], kept)


@pytest.mark.parametrize(("days", "is_believed"), [(364, True), (367, False)])
def test_traces_from_a_clock_that_runs_ahead(tmp_path, days, is_believed):
    ahead = (datetime.now(UTC) - START).total_seconds() + days * 86_400
    session = Opened(write(tmp_path / "traces.jsonl", [batch(chat("c1", ahead, [said("user", "Go")]))]))
    assert session.texts() == ["Go"]
    assert ["ahead" in problem.text for problem in session.log.problems()] == ([] if is_believed else [True])


@pytest.mark.parametrize("past", [0, 1])
def test_a_context_keeps_the_latest_messages(tmp_path, past):
    log = Claude()
    for number in range(MAX_CONTEXT + past):
        log.user(str(number))
    log.use("go")
    blamed = Opened(write(tmp_path / "log.jsonl", log.records)).blamed("a_go")[1]
    assert blamed == [str(number) for number in range(past, MAX_CONTEXT + past)]
