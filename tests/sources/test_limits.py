"""Each stated limit, at its edge and just past it."""

import json

import pytest

from hansard_tui.conversation.agent import MAX_CONTEXT
from hansard_tui.errors import HansardError
from hansard_tui.log.decode import MAX_LINE_BYTES, MAX_NESTING
from hansard_tui.sources import open_source
from hansard_tui.sources.base import HEAD_LINES
from tests.sources.logs import BUSY, Claude, Opened, append, as_lines, batch, busy_claude, chat, write


def test_the_format_must_show_near_the_top(tmp_path):
    path = write(tmp_path / "log.jsonl", [{}] * (HEAD_LINES - 1) + busy_claude())
    assert open_source(path).format == "claude-code"
    with pytest.raises(HansardError, match="looks like"):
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


def test_nesting_in_a_tools_input_shows_when_it_is_opened(tmp_path):
    log = Claude()
    log.user("Go")
    log.use("deep", args={"tree": "here"})
    path = tmp_path / "log.jsonl"
    path.write_bytes(as_lines(log.records).replace(b'"here"', b"[" * MAX_NESTING + b"]" * MAX_NESTING))
    assert "nested more than 500" in Opened(path).session.find("a_deep").record()["text"]


def test_a_context_keeps_the_latest_messages(tmp_path):
    log = Claude()
    for number in range(MAX_CONTEXT + 1):
        log.user(str(number))
    log.use("go")
    blamed = Opened(write(tmp_path / "log.jsonl", log.records)).blamed("a_go")[1]
    assert blamed == [str(number) for number in range(1, MAX_CONTEXT + 1)]
