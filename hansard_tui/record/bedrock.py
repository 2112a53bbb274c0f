"""Bedrock streams a reply in binary frames and base64, which neither a reader nor the scrubber can see into."""

import struct
from base64 import b64decode
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from hansard_tui.log.decode import loads

EVENT_STREAM = "application/vnd.amazon.eventstream"

_PRELUDE = struct.Struct(">II4x")  # the frame's length, that of its headers, and a checksum
_CHECKSUM_BYTES = 4


def events_in(stream: bytes) -> Iterator[Any]:
    """Up to the first frame that is cut or cannot be read."""
    start = 0
    with suppress(struct.error, ValueError, TypeError):
        while True:
            length, headers = _PRELUDE.unpack_from(stream, start)
            payload_end = start + max(length - _CHECKSUM_BYTES, 0)
            payload = loads(stream[start + _PRELUDE.size + headers : payload_end])
            yield loads(b64decode(payload["bytes"])) if "bytes" in payload else {"type": "error", "error": payload}
            start += length
