"""JSON in and out, for text that we did not write."""

import gc
import re
import sys
from contextlib import suppress
from datetime import UTC, datetime
from itertools import accumulate
from typing import Any

import msgspec

MAX_LINE_BYTES = 64 * 1024 * 1024
MAX_NESTING = 500
TOO_DEEP = f"nested more than {MAX_NESTING} levels deep"

_SAFE_RECURSION = 2000
_LONG = 16 * 1024
_decode = msgspec.json.Decoder().decode
_decode_shallow = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_encode = msgspec.json.Encoder().encode
_NOT_BRACKETS = bytes(set(range(256)) - set(b'[]{}"'))
_DEPTH_STEP = {ord("["): 1, ord("{"): 1, ord("]"): -1, ord("}"): -1}


def too_deep(data: bytes) -> bool:
    if len(data) > _LONG:
        # Most of a long line is usually one string, which the decoder passes over far faster than we can.
        with suppress(ValueError, RecursionError):
            values = _decode_shallow(data).values()
            # A repeated key hides its earlier value, so the short cut holds only if the values cover the line.
            if len(data) - sum(map(len, values)) <= 2 * MAX_NESTING:
                data = b"[%b]" % b"".join([value for value in values if memoryview(value)[0] in b"[{"])
    if data.count(b"[") + data.count(b"{") <= MAX_NESTING:
        return False
    marks = data.replace(b"\\\\", b"").replace(b'\\"', b"").translate(None, _NOT_BRACKETS)
    brackets = b"".join(marks.replace(b'""', b"").split(b'"')[::2])
    return any(map(MAX_NESTING.__lt__, accumulate(map(_DEPTH_STEP.__getitem__, brackets))))


def is_safe_to_decode(data: bytes) -> bool:
    """A decoder gives up on deep nesting, unless the program has let it recurse until the stack runs out."""
    return sys.getrecursionlimit() <= _SAFE_RECURSION or not too_deep(data)


def loads(data: bytes) -> Any:
    """Decode JSON, lone surrogates and NaN included. Raises ValueError with a reason fit to show."""
    may_be_deep = len(data) > 2 * MAX_NESTING
    if may_be_deep and not is_safe_to_decode(data):
        raise ValueError(TOO_DEEP)
    try:
        value = _decode(data)
    except (ValueError, RecursionError):
        return _loads_leniently(data)
    if may_be_deep and _nests_too_deep(value):
        raise ValueError(TOO_DEEP)
    return value


def json_in(data: bytes) -> Any:
    """None if it is not JSON."""
    try:
        return loads(data)
    except ValueError:
        return None


def _nests_too_deep(value: Any) -> bool:
    """Several times as quick as `too_deep`: no text is looked at."""
    level = [value]
    for _ in range(MAX_NESTING):
        level = gc.get_referents(*level)  # all that its lists and dicts hold
        if not level:
            return False
    return any(isinstance(item, list | dict) for item in level)


def _loads_leniently(data: bytes) -> Any:
    import json

    if len(data) > 2 * MAX_NESTING and too_deep(data):
        raise ValueError(TOO_DEEP)
    try:
        return json.loads(data.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise ValueError("not UTF-8 text") from None
    except (ValueError, RecursionError):
        raise ValueError("not valid JSON") from None


def dumps(value: Any) -> bytes:
    """Compact JSON for anything that `loads` returned."""
    try:
        return _encode(value)
    except UnicodeEncodeError:
        import json

        finite = json.loads(json.dumps(msgspec.to_builtins(value)), parse_constant=lambda _: None)
        return json.dumps(finite, separators=(",", ":")).encode()


def is_whole(line: bytes) -> bool:
    """Whether a line that has no end yet already holds a complete JSON object."""
    return line.rstrip().endswith(b"}") and json_in(line) is not None


def parse_time(value: object) -> datetime | None:
    """An ISO 8601 time as an instant in UTC. No zone means UTC."""
    if not isinstance(value, str) or not re.match(r"\d{4}-?\d\d-?\d\d[Tt ]\d", value):
        return None
    try:
        moment = datetime.fromisoformat(value.upper())
        moment = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        return None
    return moment if 1 < moment.year < 9999 else None


def format_time(moment: datetime) -> str:
    """An instant as the log writes it."""
    return moment.astimezone(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")
