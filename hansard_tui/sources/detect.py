"""Tells from the start of a file which tool wrote it."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from hansard_tui.errors import HansardError
from hansard_tui.log.decode import MAX_LINE_BYTES, loads
from hansard_tui.log.events import Record
from hansard_tui.sources.values import dig
from hansard_tui.wire.content import mapping, string

CLAUDE = "claude-code"
CODEX = "codex"
OTLP = "otlp"
HANSARD = "hansard"
EMPTY = "empty"  # no whole record yet

HEAD_LINES = 200
_HEAD_BYTES = 4096

_CODEX_TYPES = {"session_meta", "response_item", "event_msg", "turn_context", "compacted"}
# Bookkeeping that can open a transcript, each with a field that only Claude Code gives it.
_CLAUDE_OPENERS = {"summary": "leafUuid", "file-history-snapshot": "snapshot", "queue-operation": "operation"}
_TRACE_START = rb'[\s\[]*\{(?:\s*"(?:trace|result)"\s*:\s*\{)?\s*"(?:resourceSpans|resource_spans|batches)"\s*:\s*\['

_UNPACK = "; unpack it first"
_EXPORT = "; export the traces as OTLP/JSON (`format: json` in the Collector's file exporter)"
_SIGNATURES = (
    (rb"\x1f\x8b", "gzip data" + _UNPACK),
    (rb"\x28\xb5\x2f\xfd", "Zstandard data" + _UNPACK),
    (rb"PK\x03\x04", "a ZIP archive" + _UNPACK),
    (rb"BZh\d|\xfd7zXZ", "bzip2 or xz data" + _UNPACK),
    (rb"SQLite format 3", "an SQLite database"),
    (rb"PAR1", "a Parquet file"),
    (rb"%PDF", "a PDF document"),
    (rb"\xff\xfe|\xfe\xff|\{\x00|\x00\{\x00", "UTF-16 or UTF-32 text; save it as UTF-8"),
    # Field 1 inside field 1, with or without the length that the Collector puts before each batch.
    (
        rb"(?s)(?:\x00...)?\n[\x80-\xff]{0,4}[^\n][\n\x12].*[\x00-\x08\x12\x1a]",
        "protobuf, such as binary OTLP" + _EXPORT,
    ),
)
# Other JSON logs, by a set of keys that their records have.
_OTHER_JSON = (
    ({"resourceLogs"}, "OTLP logs, not traces"),
    ({"resourceMetrics"}, "OTLP metrics, not traces"),
    ({"context", "parent_id"}, "output of OpenTelemetry's console exporter" + _EXPORT),
    ({"data", "traceID", "spans"}, "a Jaeger export" + _EXPORT),
    ({"traceId", "localEndpoint"}, "a Zipkin export" + _EXPORT),
    ({"log", "entries"}, "an HTTP archive (HAR)"),
    ({"record_type"}, "a Codex rollout of the early kind, without `payload`"),
    ({"mapping", "current_node"}, "a ChatGPT export"),
    ({"display", "pastedContents"}, "Claude Code's prompt history; its transcripts are under `projects`"),
    ({"session_id", "ts", "text"}, "Codex's prompt history; its rollouts are under `sessions`"),
    ({"session_id", "type", "subtype"}, "Claude Code's `stream-json` output; open the session's transcript instead"),
    (
        {"sessionId", "parentUuid"},
        "a Claude Code transcript that is damaged or reformatted; it needs one record on each line",
    ),
    (
        {"payload", "timestamp", "type"},
        "a Codex rollout that is damaged or reformatted; it needs one record on each line",
    ),
    ({"sid", "seq", "w"}, "a Hansard segment that is damaged or reformatted; it needs one event on each line"),
)


class Head(NamedTuple):
    format: str
    sid: str
    parent: str | None = None  # for a subagent's file, the session that started it


def identify(path: Path) -> Head:
    """Raises `HansardError`, naming the format, for a file that we do not read."""
    try:
        with path.open("rb") as file:
            return _identify(file, path)
    except OSError as error:
        raise HansardError(f"cannot read {path}: {error.strerror}") from None


def _identify(file: BinaryIO, path: Path) -> Head:
    start = file.read(_HEAD_BYTES).removeprefix(b"\xef\xbb\xbf")
    if re.match(_TRACE_START, start):
        return Head(OTLP, path.stem)
    if not start.startswith(b'{"'):
        for signature, name in _SIGNATURES:
            if re.match(signature, start):
                raise _refusal(path, name)
    file.seek(0)
    likely = None
    for record in _records(file):
        if head := _by_record(record, path):
            return head
        kind = string(record.get("type"))
        if kind and (_CLAUDE_OPENERS.get(kind) in record or "sessionId" in record):
            likely = likely or Head(CLAUDE, string(record.get("sessionId")) or path.stem)
    if likely or _unfinished(file, start):
        return likely or Head(EMPTY, path.stem)
    raise _refusal(path, _describe(start))


def _records(file: BinaryIO) -> Iterator[Record]:
    for _ in range(HEAD_LINES):
        line = file.readline(MAX_LINE_BYTES)
        if not line or file.tell() > 2 * MAX_LINE_BYTES:
            return
        try:
            yield mapping(loads(line))
        except ValueError:
            continue


def _by_record(record: Record, path: Path) -> Head | None:
    kind = string(record.get("type"))
    if "v" in record and ("seq" in record or "sid" in record):
        return Head(HANSARD, path.stem)
    if kind and "uuid" in record and ("parentUuid" in record or "sessionId" in record):
        sid, agent = string(record.get("sessionId")), string(record.get("agentId"))
        if agent and record.get("isSidechain") is True:
            return Head(CLAUDE, f"agent-{agent}", sid)
        return Head(CLAUDE, sid or path.stem)
    if kind in _CODEX_TYPES and isinstance(payload := record.get("payload"), dict):
        if kind != "session_meta":
            return Head(CODEX, path.stem)
        parent = dig(payload, "source", "subagent", "thread_spawn", "parent_thread_id")
        return Head(CODEX, string(payload.get("id")) or path.stem, string(parent))
    return Head(OTLP, path.stem) if "resourceSpans" in record else None


def _unfinished(file: BinaryIO, start: bytes) -> bool:
    """Whether all that the file holds is blank, or the beginning of its first record."""
    if not start.lstrip().startswith(b"{"):
        return not start.strip()
    file.seek(0)
    line = file.readline(MAX_LINE_BYTES)
    if line.endswith(b"\n") or len(line) == MAX_LINE_BYTES or b"}\r{" in line:
        return False
    try:
        loads(line)
    except ValueError:
        return True
    return False


def _describe(start: bytes) -> str:
    text = start.decode(errors="replace").lstrip()
    if "\0" in text:
        return "binary data"
    keys = set(re.findall(r'"(\w+)"\s*:', text))
    if keys and text.startswith(("{", "[")):
        first = ", ".join(list(dict.fromkeys(re.findall(r'"(\w{1,30})"\s*:', text)))[:5])
        return next((name for needed, name in _OTHER_JSON if needed <= keys), f"JSON of another kind (keys: {first})")
    if text.startswith("<"):
        return "XML or HTML"
    rows = text.splitlines()[:2]
    if len(rows) == 2 and any(0 < rows[0].count(mark) <= rows[1].count(mark) for mark in ",;\t"):
        return "a table (CSV or TSV)"
    return "plain text"


def _refusal(path: Path, name: str) -> HansardError:
    return HansardError(
        f"{path} looks like {name}. "
        "Hansard sessions, OTLP/JSON traces, Claude Code transcripts and Codex rollouts can be opened."
    )
