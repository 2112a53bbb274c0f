"""The fields of each event type, and how a line that gets them wrong is read as it was plainly meant."""

from copy import copy
from datetime import datetime
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from hansard_tui.log import events as types
from hansard_tui.log.decode import dumps, parse_time
from hansard_tui.log.events import Record

ENVELOPE = ("v", "sid", "w", "seq", "id", "ts", "mono", "type", "prev")

_Text = str | None
_Ids = list[str] | None
_Object = dict[str, Any] | None

# A field whose type is plain `str` is required.
FIELDS: dict[str, dict[str, Any]] = {
    types.WRITER_START: {"writer_id": _Text, "meta": _Object},
    types.JOIN: {"user_id": str, "display_name": _Text},
    types.LEAVE: {"user_id": str},
    types.MESSAGE: {
        "user_id": str,
        "text": str,
        "client_ts": _Text,
        "thread": _Text,
        "reply_to": _Text,
        "entities": _Object,
    },
    types.TURN_START: {"turn_id": str, "context_message_ids": _Ids, "entities": _Object},
    types.ACTION: {
        "turn_id": str,
        "kind": str,
        "name": str,
        "args": _Object,
        "caused_by": _Ids,
        "caused_by_results": _Ids,
        "call_id": _Text,
        "entities": _Object,
    },
    types.RESULT: {
        "action_id": str,
        "status": str,
        "turn_id": _Text,
        "output": Any,
        "error": _Text,
        "duration_ms": float | None,
    },
    types.OUTPUT: {
        "turn_id": str,
        "text": str,
        "caused_by": _Ids,
        "caused_by_results": _Ids,
        "call_id": _Text,
        "entities": _Object,
    },
    types.TURN_END: {"turn_id": str, "status": _Text},
    types.NOTE: {"text": str},
    types.CORRECTION: {"target_id": str, "field": str, "value": Any, "user_id": str, "reason": _Text},
    types.WRITER_END: {"reason": _Text},
    types.REQUEST: {"turn_id": _Text, "model": _Text, "rev": _Text, "user_id": _Text, "entities": _Object},
    types.RESPONSE: {"call_id": str, "turn_id": _Text, "status": _Text, "model": _Text},
}

# What `hansard` gives for an optional field that a line leaves out.
_SCRUBBED: Record = {"redacted": []}
_DEFAULTS: dict[str, Record] = {
    types.WRITER_START: {"writer_id": "", "meta": {}, **_SCRUBBED},
    types.JOIN: {"display_name": None},
    types.MESSAGE: {"client_ts": None, **_SCRUBBED},
    types.TURN_START: {"context_message_ids": None},
    types.ACTION: {"args": {}, "caused_by": None, **_SCRUBBED},
    types.RESULT: {"turn_id": "", "output": None, "error": None, "duration_ms": None, **_SCRUBBED},
    types.OUTPUT: {"caused_by": None, **_SCRUBBED},
    types.TURN_END: {"status": "ok"},
    types.NOTE: _SCRUBBED,
    types.CORRECTION: {"value": None, "reason": "", **_SCRUBBED},
    types.WRITER_END: {"reason": "complete"},
}

_EXPECTED = {str: "text", _Text: "text", _Ids: "a list of ids", _Object: "an object", float | None: "a number"}


class _Skipped(Struct, gc=False):
    """Checks that a value is an object, without building it."""


class Row(Struct, gc=False, kw_only=True):
    """One line, decoded just far enough to check it and make an `Event`."""

    v: Literal[3]
    sid: str
    w: str
    seq: int
    id: str
    ts: Annotated[datetime, Meta(tz=True)] | None
    mono: float | None = None
    type: str
    # The decoder tries fields in this order, so it follows the commonest lines.
    action_id: str | None = None
    turn_id: str | None = None
    kind: str | None = None
    name: str | None = None
    args: _Skipped | None = None
    status: str | None = None
    error: str | None = None
    duration_ms: float | None = None
    user_id: str | None = None
    text: str | None = None
    client_ts: str | None = None
    context_message_ids: tuple[str, ...] | None = None
    caused_by: tuple[str, ...] | None = None
    call_id: str | None = None
    model: str | None = None
    rev: str | None = None
    entities: _Skipped | None = None
    target_id: str | None = None
    field: str | None = None
    value: Any = None
    reason: str | None = None
    display_name: str | None = None
    meta: _Skipped | None = None
    thread: str | None = None
    reply_to: str | None = None
    caused_by_results: tuple[str, ...] | None = None
    prev: Any = None


decode_row = msgspec.json.Decoder(Row).decode


def with_defaults(record: Record) -> Record:
    for name, value in _DEFAULTS.get(record["type"], {}).items():
        if name not in record:
            record[name] = copy(value)
    return record


def fits(value: object, kind: Any) -> bool:
    if kind is Any or value is None:
        return kind is not str
    if kind == _Ids:
        return isinstance(value, list | tuple) and all(isinstance(item, str) for item in value)
    if kind == _Object:
        return isinstance(value, dict)
    if kind in (str, _Text):
        return isinstance(value, str)
    return isinstance(value, int | float) and not isinstance(value, bool)


def expected(kind: Any) -> str:
    return _EXPECTED[kind]


def _as_text(value: object) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else dumps(value).decode()


def _as_meant(value: Any, kind: Any) -> Any:
    if kind == _Ids:
        named = [_as_text(item) for item in (value if isinstance(value, list) else [value]) if item not in (None, "")]
        return named or None  # an empty list would claim that the agent recorded no cause
    if kind == _Object:
        return {"value": value}
    if kind in (str, _Text):
        return _as_text(value)
    try:
        return float(value)
    except (TypeError, ValueError):
        return None


def mend(record: object) -> list[str]:
    """Give a record's fields their proper types, in place, and say what was wrong.

    Raises ValueError if it is not an event that this version can read.
    """
    if not isinstance(record, dict) or "v" not in record:
        raise ValueError("JSON, but not a Hansard event")
    if record["v"] not in (3, "3"):
        raise ValueError(f"written in log format version {_as_text(record['v'])[:20]}; this program reads version 3")
    missing = [name for name in ("sid", "w", "seq", "id", "type") if record.get(name) is None]
    if missing:
        raise ValueError(f"an event without {' or '.join(missing)}")
    complaints = []
    if type(record["seq"]) is not int:
        try:
            record["seq"] = int(record["seq"])
        except (TypeError, ValueError, OverflowError):
            raise ValueError("an event whose seq is not a number") from None
        complaints.append("seq is not a whole number")
    own_fields = FIELDS.get(_as_text(record["type"]), {})
    for name, kind in (dict.fromkeys(("sid", "w", "id", "type"), str) | own_fields).items():
        if not fits(record.get(name), kind):
            complaints.append(f"{name} is not {expected(kind)}" if name in record else f"{name} is missing")
            record[name] = _as_meant(record.get(name), kind)
    return complaints


def row_of(record: Record) -> Row:
    """The row of a mended record."""
    names = FIELDS.get(record["type"], ())
    own: Record = {name: record.get(name) for name in names if name in Row.__struct_fields__}
    mono = record.get("mono")
    own["mono"] = mono if isinstance(mono, int | float) and abs(mono) < 1e18 else None
    envelope = {name: record[name] for name in ("sid", "w", "seq", "id", "type")}
    return Row(v=3, ts=parse_time(record.get("ts")), **envelope, **own)
