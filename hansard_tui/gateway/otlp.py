"""Reads a request of OTLP/HTTP, as protobuf or JSON, into one scrubbed line of OTLP/JSON for each trace."""

from base64 import b64decode
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from google.protobuf.json_format import MessageToDict
from google.protobuf.message import DecodeError
from msgspec import Struct
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from hansard_tui.log.decode import dumps, loads
from hansard_tui.secrets.redaction import scrub, scrub_named
from hansard_tui.wire.content import Json, objects, string

PROTOBUF = "application/x-protobuf"
JSON = "application/json"

_IDS = ("traceId", "spanId", "parentSpanId")
_PARENT_IS_REMOTE = 0x200  # in a span's flags


class _Signal(Struct):
    message: Any
    resources: str
    scopes: str
    records: str


STORED_SIGNALS = {
    "traces": _Signal(ExportTraceServiceRequest, "resourceSpans", "scopeSpans", "spans"),
    "logs": _Signal(ExportLogsServiceRequest, "resourceLogs", "scopeLogs", "logRecords"),
}


class Piece(Struct):
    """What one request holds of one trace."""

    trace: str
    line: bytes
    is_last: bool  # it has the outermost span, which ends after the others


def read_export(body: bytes, content_type: str, signal_name: str) -> list[Piece]:
    """Raises ValueError."""
    signal = STORED_SIGNALS[signal_name]
    export = loads(body) if content_type == JSON else _from_protobuf(body, signal)
    if not isinstance(export, dict) or not isinstance(export.get(signal.resources, None if export else []), list):
        raise ValueError(f"it has no list of {signal.resources}")
    by_trace: defaultdict[str, list[Json]] = defaultdict(list)
    ended = set()
    for resource in objects(export.get(signal.resources)):
        shared = _scrubbed(resource.get("resource"))
        for scope in objects(resource.get(signal.scopes)):
            for trace, records in _by_trace(scope.get(signal.records)).items():
                scoped = {"scope": _scrubbed(scope.get("scope")), signal.records: _scrubbed(records)}
                by_trace[trace].append({"resource": shared, signal.scopes: [scoped]})
                if not trace or (signal_name == "traces" and any(map(_is_outermost, records))):
                    ended.add(trace)
    return [Piece(trace, dumps({signal.resources: held}), trace in ended) for trace, held in by_trace.items()]


def _from_protobuf(body: bytes, signal: _Signal) -> Json:
    try:
        export: Json = MessageToDict(signal.message.FromString(body), use_integers_for_enums=True)
    except DecodeError as error:
        raise ValueError("it is not OTLP in protobuf") from error
    for record in _records(export, signal):
        for holder in (record, *record.get("links", ())):
            holder |= {key: b64decode(holder[key]).hex() for key in _IDS if key in holder}
    return export


def _records(export: Json, signal: _Signal) -> Iterator[Json]:
    for resource in export.get(signal.resources, ()):
        for scope in resource.get(signal.scopes, ()):
            yield from scope.get(signal.records, ())


def _by_trace(records: object) -> dict[str, list[Json]]:
    grouped = defaultdict(list)
    for record in objects(records):
        grouped[(string(record.get("traceId")) or "").lower()].append(record)
    return grouped


def _is_outermost(span: Json) -> bool:
    """Within its own service: the caller's span may never be sent here."""
    flags = span.get("flags")
    return not span.get("parentSpanId") or (isinstance(flags, int) and bool(flags & _PARENT_IS_REMOTE))


def _scrubbed(value: Any, name: str | None = None) -> Any:
    """`name` is that of the attribute which holds `value`. OTLP's nesting would hide it from the redactor."""
    if isinstance(value, list):
        return [_scrubbed(item, name) for item in value]
    if isinstance(value, dict):
        name = string(value.get("key")) or name
        held = {key: item for key, item in value.items() if key != "bytesValue"}  # which cannot be searched
        return {key: _scrubbed(item, None if key == "key" else name) for key, item in held.items()}
    if not isinstance(value, str):
        return value
    return scrub_named(name, value) if name else scrub(value)
