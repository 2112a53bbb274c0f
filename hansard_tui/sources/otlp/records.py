"""A span or a log record as OTLP/JSON writes it, and its attributes as plain values."""

from typing import Annotated, Any

import msgspec
from msgspec import Struct

from hansard_tui.conversation.values import dig
from hansard_tui.log.decode import loads
from hansard_tui.log.events import Record
from hansard_tui.wire.content import mapping, objects, string

# What instrumentations write in place of a value that they hide or lack.
HIDDEN = ("__REDACTED__", "[REDACTED]", "<elided>", "redacted-by-litellm", "None", "null", "N/A", "")


Nanoseconds = Annotated[int, msgspec.Meta(ge=0)]


class Pair(Struct, gc=False):
    key: str
    value: dict[str, Any] = {}


class SpanRecord(Struct, rename="camel", gc=False):
    span_id: str | None
    trace_id: str | None = None
    parent_span_id: str | None = None
    name: str | None = None
    start_time_unix_nano: Nanoseconds = 0
    end_time_unix_nano: Nanoseconds = 0
    attributes: list[Pair] | dict[str, Any] = {}
    dropped_attributes_count: Any = None
    events: Any = None
    status: Any = None


_decode_span = msgspec.json.Decoder(SpanRecord, strict=False).decode


def span_record(source: bytes | msgspec.Raw) -> SpanRecord:
    """With its attributes made plain. Raises ValueError, as `loads` does."""
    try:
        span = _decode_span(source)
        if isinstance(span.attributes, list):
            span.attributes = {pair.key: pair.value.get("stringValue") or plain(pair.value) for pair in span.attributes}
    except (ValueError, RecursionError):
        return _mended(mapping(loads(bytes(source))))
    return span


def _mended(fields: Record) -> SpanRecord:
    """The slow path, for fields that have the wrong type, or protobuf's own names."""
    return SpanRecord(
        span_id=string(either(fields, "spanId", "span_id")),
        trace_id=string(either(fields, "traceId", "trace_id")),
        parent_span_id=string(either(fields, "parentSpanId", "parent_span_id")),
        name=string(fields.get("name")),
        start_time_unix_nano=nanoseconds(either(fields, "startTimeUnixNano", "start_time_unix_nano")),
        end_time_unix_nano=nanoseconds(either(fields, "endTimeUnixNano", "end_time_unix_nano")),
        attributes=attributes(fields),
        dropped_attributes_count=either(fields, "droppedAttributesCount", "dropped_attributes_count"),
        events=fields.get("events"),
        status=fields.get("status"),
    )


def either(fields: Record, name: str, proto_name: str) -> Any:
    return fields.get(name, fields.get(proto_name))


def attributes(holder: object) -> Record:
    """The `attributes` of a span, event, log record or resource."""
    given = mapping(holder).get("attributes")
    return given if isinstance(given, dict) else _pairs(given)


def plain(typed: object) -> Any:
    for kind, value in mapping(typed).items():
        if kind in ("intValue", "int_value"):
            return _integer(value)
        if kind in ("arrayValue", "array_value"):
            return [plain(item) for item in objects(dig(value, "values"))]
        if kind in ("kvlistValue", "kvlist_value"):
            return _pairs(dig(value, "values"))
        return value
    return None


def first(found: Record, *names: str) -> Any:
    for name in names:
        value = found.get(name)
        if value is not None:
            return value
    return None


def label(found: Record, *names: str) -> str | None:
    """The first of these that can serve as a name."""
    for name in names:
        value = found.get(name)
        if type(value) is str and value:
            return value
        if type(value) is int:
            return str(value)
    return None


def nanoseconds(value: object) -> int:
    """0 if it is no time."""
    number = _integer(value)
    return number if number and number > 0 else 0


def otlp_id(value: object) -> str | None:
    """Hex ids ignore case. Tempo writes base64, whose lengths differ."""
    if not isinstance(value, str) or not value.strip("0"):
        return None
    return value.lower() if len(value) in (16, 32) else value


def _pairs(pairs: object) -> Record:
    return {pair["key"]: plain(pair.get("value")) for pair in objects(pairs) if isinstance(pair.get("key"), str)}


def _integer(value: Any) -> int | None:
    try:
        return int(value)
    except (ValueError, TypeError, OverflowError):
        return None
