"""Tells from the start of a file which tool wrote it."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from hansard_tui.errors import HansardError
from hansard_tui.log.decode import MAX_LINE_BYTES, loads
from hansard_tui.log.events import Record
from hansard_tui.sources.unknown import by_content, by_signature, refusal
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
    if not start.startswith(b'{"') and (name := by_signature(start)):
        raise refusal(path, name)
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
    raise refusal(path, by_content(start))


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
