"""Names a format that we do not read, from the start of its file."""

import re

_UNPACK = "; unpack it first"
_EXPORT = "; export the traces as OTLP/JSON (`format: json` in the Collector's file exporter)"
_SIGNATURES = (
    (rb"\x1f\x8b|\x28\xb5\x2f\xfd", "data that was compressed twice" + _UNPACK),
    (rb"(?s).{257}ustar", "a tar archive" + _UNPACK),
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
    ({"parentId", "timestamp", "type"}, "a pi session that is damaged or reformatted; it needs one entry on each line"),
    ({"sessionId", "updatedAt"}, "OpenClaw's index of sessions; open its folder"),
    ({"sid", "seq", "w"}, "a Hansard segment that is damaged or reformatted; it needs one event on each line"),
)


def by_signature(start: bytes) -> str | None:
    if start.startswith(b'{"'):
        return None
    return next((name for signature, name in _SIGNATURES if re.match(signature, start)), None)


def by_content(start: bytes) -> str:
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
