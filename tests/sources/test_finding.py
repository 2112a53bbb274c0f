"""Which files are logs, and which sessions a folder holds."""

import gzip
import json

import pytest

from hansard_tui.errors import HansardError
from hansard_tui.sources import list_sources, listing, open_source
from tests.sources.logs import BUSY, Claude, append, as_lines, busy_claude, busy_codex, busy_traces, write

SEGMENT = {"v": 3, "sid": "s_x", "w": "w_1", "seq": 1, "id": "w_1", "type": "writer.start"}
PROTOBUF = b"\n\xa1\x02\n\x1c\n\x1a\n\x0cservice.name\x12\n\n\x08refunder"


@pytest.mark.parametrize(
    ("source", "name"), [("claude", "claude-code"), ("codex", "codex"), ("otlp", "otlp"), ("pi", "pi")]
)
def test_the_content_decides(tmp_path, source, name):
    (path := tmp_path / "notes.txt").write_bytes(b"\ncut off}\n" + as_lines(BUSY[source]()))
    assert open_source(path).format == name


@pytest.mark.parametrize("data", [b"", b"\n \n", b'{"parentUuid":nu', as_lines([SEGMENT])])
def test_what_is_left_to_others(tmp_path, data):
    (path := tmp_path / "w_1.jsonl").write_bytes(data)
    assert [open_source(other) for other in (path, tmp_path, tmp_path / "absent", path / "x")] == [None] * 4
    assert list_sources(path) == []


@pytest.mark.parametrize(
    ("data", "name"),
    [
        (gzip.compress(PROTOBUF, mtime=0), "protobuf"),
        (b"\x28\xb5\x2f\xfd" + b"\xff" * 20, "compressed data is damaged"),
        (as_lines(busy_codex()).replace(b"\n", b"\r"), "one record on each line"),
        (PROTOBUF, "protobuf"),
        (b"\0\0\1\x24" + PROTOBUF, "protobuf"),
        (as_lines(busy_claude()).decode().encode("utf-16"), "UTF-16"),
        (b"SQLite format 3\0", "SQLite"),
        (b"time,user,text\n1,bao,hello\n", "CSV"),
        (b"Jan 2 09:00 started\n", "plain text"),
        (b'{"resourceMetrics":[]}\n', "OTLP metrics"),
        (b'{"data":[{"traceID":"1","spans":[]}]}', "Jaeger"),
        (json.dumps({"name": "chat", "context": {}, "parent_id": None}, indent=4).encode(), "console exporter"),
        (json.dumps(busy_claude(), indent=2).encode(), "Claude Code transcript that is damaged or reformatted"),
        (b'{"level":"info","msg":"up"}\n', r"JSON of another kind \(keys: level, msg\)"),
    ],
)
def test_other_formats_are_named(tmp_path, data, name):
    (path := tmp_path / "log.jsonl").write_bytes(data)
    with pytest.raises(HansardError, match=name):
        open_source(path)


def test_a_folder_lists_sessions_and_nothing_else(tmp_path):
    write(tmp_path / "projects/shop/s1.jsonl", busy_claude())
    write(tmp_path / "sessions/2026/03/02/rollout-t1.jsonl", busy_codex())
    write(tmp_path / "traces.json", busy_traces())
    inner = Claude(isSidechain=True, agentId="a")
    inner.user("Go")
    subagents = [
        write(tmp_path / "projects/shop" / name, inner.records)
        for name in ("agent-a.jsonl", "s1/subagents/agent-b.jsonl")
    ]
    for unwanted in (".hidden/x.jsonl", "._x.jsonl", "a/b/c/d/e/deep.jsonl", "s_x/stray.jsonl"):
        write(tmp_path / unwanted, busy_claude())
    write(tmp_path / "s_x/w_1.jsonl", [SEGMENT])
    write(tmp_path / "settings.json", [{"theme": "dark"}])
    (tmp_path / "loop").symlink_to(tmp_path)
    found = list_sources(tmp_path)
    assert [(one.name, one.format) for one in found] == [("s1", "claude-code"), ("t1", "codex"), ("traces", "otlp")]
    assert [open_source(one.path).sid for one in found] == ["s1", "t1", "traces"]
    stamps = {found[0].stamp}
    for path in subagents:
        append(path, b"\n")
        stamps.add(list_sources(tmp_path)[0].stamp)
    assert len(stamps) == 3


def test_copies_go_by_their_paths(tmp_path):
    for name in ("a.jsonl", "old/a.jsonl"):
        write(tmp_path / name, busy_claude())
    assert [one.name for one in list_sources(tmp_path)] == ["a.jsonl", "old/a.jsonl"]


def test_too_many_folders_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(listing, "MAX_FOLDERS", 3)
    for name in "ab":
        (tmp_path / name).mkdir()
    assert list_sources(tmp_path) == []
    (tmp_path / "c").mkdir()
    with pytest.raises(HansardError, match="over 3 folders"):
        list_sources(tmp_path)


def test_an_empty_file_that_turns_into_something_else_says_so(tmp_path):
    (path := tmp_path / "traces.json").touch()
    log = open_source(path)
    append(path, PROTOBUF)
    assert log.read() == []
    assert "protobuf" in log.problems()[0].text
