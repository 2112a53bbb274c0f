"""One span: its attributes, and what it is in each of the three spellings."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any

from msgspec import Struct

from hansard_tui.conversation.values import dig
from hansard_tui.log.decode import loads
from hansard_tui.log.events import Record
from hansard_tui.log.tail import LineTail
from hansard_tui.wire.content import mapping, objects, string
from hansard_tui.wire.model import Reply, Request

MODEL = "model"
TOOL = "tool"
AGENT = "agent"

_KINDS: dict[str, dict[str, str | None]] = {
    "gen_ai.operation.name": {
        **dict.fromkeys(("chat", "generate_content", "text_completion", "call_llm"), MODEL),
        "execute_tool": TOOL,
        "invoke_agent": AGENT,
        **dict.fromkeys(("embeddings", "create_agent", "retrieval", "invoke_workflow"), None),
    },
    "openinference.span.kind": {"llm": MODEL, "tool": TOOL, "agent": AGENT, "embedding": None, "chain": None},
    "llm.request.type": {"chat": MODEL, "completion": MODEL, "embedding": None, "rerank": None},
    "traceloop.span.kind": {"tool": TOOL, "agent": AGENT},
}
_SIGNS_OF_A_REPLY = ("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "gen_ai.output.messages")
CONVERSATION = ("gen_ai.conversation.id", "session.id", "traceloop.association.properties.session_id")
_USER = ("user.id", "enduser.id", "traceloop.association.properties.user_id")
_HISTORY = ("gen_ai.input.messages", "gen_ai.prompt.", "llm.input_messages.", "input.value")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Span(Struct, eq=False, gc=False):
    trace: str
    id: str
    parent: str | None
    kind: str | None  # None for a span that only lends its conversation and user to those below it
    start: int  # nanoseconds; 0 if unreadable
    end: int
    conversation: str | None
    user: str | None
    tool: str | None
    has_history: bool
    failed: bool
    source: bytes  # its JSON, if it has a kind
    tail: LineTail
    line: int
    decode: Callable[[bytes], "Details"]  # `read_details`, behind its log's cache

    @property
    def details(self) -> "Details":
        return self.decode(self.source)


class Details(Struct):
    """All that a span says."""

    attributes: Record
    error: str | None
    dropped: bool  # some attributes did not fit
    parsed: tuple[Request | None, Reply | None] | None = None  # filled in when first asked for


def read_span(
    source: bytes, resource: Record, tail: LineTail, line: int, index: int, decode: Callable[[bytes], Details]
) -> Span:
    """Raises ValueError, as `loads` does."""
    span = mapping(loads(source))
    found = _span_attributes(span)
    kind = _kind(found)
    return Span(
        trace=_id(_field(span, "traceId", "trace_id")) or "",
        id=_id(_field(span, "spanId", "span_id")) or f"{line}.{index}",
        parent=_id(_field(span, "parentSpanId", "parent_span_id")),
        kind=kind,
        start=_nanoseconds(_field(span, "startTimeUnixNano", "start_time_unix_nano")),
        end=_nanoseconds(_field(span, "endTimeUnixNano", "end_time_unix_nano")),
        conversation=label(found, *CONVERSATION) or label(resource, *CONVERSATION),
        user=label(found, *_USER) or label(resource, *_USER),
        tool=_tool_name(found, span) if kind == TOOL else None,
        has_history=kind is not None and any(key.startswith(_HISTORY) for key in found),
        failed=_failed(span, found),
        source=source if kind else b"",
        tail=tail,
        line=line,
        decode=decode,
    )


def read_details(source: bytes) -> Details:
    fields = mapping(loads(source))
    found = _span_attributes(fields)
    raised = (attributes(event) for event in objects(fields.get("events")) if event.get("name") == "exception")
    error = string(dig(fields, "status", "message")) or label(next(raised, {}), "exception.message", "exception.type")
    dropped = _field(fields, "droppedAttributesCount", "dropped_attributes_count") not in (None, 0, "0")
    return Details(found, (error or label(found, "error.type")) if _failed(fields, found) else None, dropped)


def _failed(span: Record, found: Record) -> bool:
    return dig(span, "status", "code") in (2, "2", "STATUS_CODE_ERROR") or "error.type" in found


def attributes(holder: object) -> Record:
    """The `attributes` of a span, event or resource, as plain values."""
    given = mapping(holder).get("attributes")
    return given if isinstance(given, dict) else _pairs(given)


def first(found: Record, *names: str) -> Any:
    for name in names:
        if (value := found.get(name)) is not None:
            return value
    return None


def label(found: Record, *names: str) -> str | None:
    """The first of these attributes that can serve as a name."""
    for name in names:
        value = found.get(name)
        if type(value) is int or (value and isinstance(value, str)):
            return str(value)
    return None


def moment(nanoseconds: int) -> datetime | None:
    return _EPOCH + timedelta(microseconds=nanoseconds // 1000) if nanoseconds else None


def _span_attributes(span: Record) -> Record:
    found = attributes(span)
    for event in objects(span.get("events")):
        if event.get("name") == "gen_ai.client.inference.operation.details":
            found = attributes(event) | found
    return found


def _pairs(pairs: object) -> Record:
    return {key: _plain(pair.get("value")) for pair in objects(pairs) if isinstance(key := pair.get("key"), str)}


def _plain(typed: object) -> Any:
    for kind, value in typed.items() if isinstance(typed, dict) else ():
        if kind == "stringValue":
            return value
        if kind in ("intValue", "int_value"):
            return _integer(value)
        if kind in ("arrayValue", "array_value"):
            return [_plain(item) for item in objects(dig(value, "values"))]
        return _pairs(dig(value, "values")) if kind in ("kvlistValue", "kvlist_value") else value
    return None


def _integer(value: Any) -> int | None:
    try:
        return int(value)
    except (ValueError, TypeError, OverflowError):
        return None


def _nanoseconds(value: object) -> int:
    number = _integer(value)
    return number if number and 0 < number < 2**64 else 0


def _field(span: Record, name: str, proto_name: str) -> Any:
    return span.get(name, span.get(proto_name))


def _id(value: object) -> str | None:
    """Hex ids ignore case. Tempo writes base64, whose lengths differ."""
    if not isinstance(value, str) or not value.strip("0"):
        return None
    return value.lower() if len(value) in (16, 32) else value


def _kind(found: Record) -> str | None:
    for name, kinds in _KINDS.items():
        if isinstance(value := found.get(name), str) and value.lower() in kinds:
            return kinds[value.lower()]
    # The list of operations is open.
    return MODEL if "gen_ai.request.model" in found and first(found, *_SIGNS_OF_A_REPLY) is not None else None


def _tool_name(found: Record, span: Record) -> str:
    name = label(found, "gen_ai.tool.name", "tool.name", "traceloop.entity.name") or label(span, "name")
    return (name or "unnamed").removeprefix("execute_tool ")
