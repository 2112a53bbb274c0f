"""Takes the secrets out of a streamed reply, in which one may be spread over many events."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from hansard_tui.log.decode import dumps, loads
from hansard_tui.secrets.redaction import Redactor

# Any other string in a delta is a piece of a longer text. The keys in `_LANES` tell one such text from another.
_NOT_TEXT = frozenset({"data", "id", "name", "role", "signature", "type"})
_LANES = ("index", "item_id", "output_index", "content_index", "summary_index")
_DATA_LINE = r"(?:^|(?<=\r))(data: ?)([^\r\n]*)"

_Lane = tuple[str, ...]


def as_stream(events: list[Any]) -> bytes:
    return b"".join([b"data: %s\n\n" % dumps(event) for event in events])


def json_in(data: bytes) -> Any:
    try:
        return loads(data)
    except ValueError:
        return None


def scrub_stream(text: str, redactor: Redactor) -> tuple[str, list[str]]:
    """For server-sent events, or any other text."""
    parts = re.split(_DATA_LINE, text, flags=re.MULTILINE)  # other text, "data: ", payload, other text, ...
    events = {
        place: event
        for place in range(2, len(parts), 3)
        if isinstance(event := json_in(parts[place].encode(errors="surrogateescape")), dict)
    }
    lanes: defaultdict[_Lane, list[tuple[dict[str, Any], str]]] = defaultdict(list)
    for event in events.values():
        for lane, holder, key in _pieces(event):
            lanes[lane].append((holder, key))
    kinds: list[str] = []
    for pieces in lanes.values():
        joined, found = redactor.redact_text("".join(holder[key] for holder, key in pieces))
        if found:
            kinds += found
            for holder, key in pieces:
                holder[key], joined = joined, ""
    parts, found = redactor.redact_value([events.get(place, part) for place, part in enumerate(parts)])
    if not (kinds := kinds + found):
        return text, kinds
    for place in events:
        parts[place] = dumps(without_logprobs(parts[place])).decode()
    # A line that the stream's end cut short may hold the last piece of a secret.
    if len(parts) > 1 and not parts[-1] and len(parts) - 2 not in events and parts[-2].startswith("{"):
        parts[-2] = "{"
    return "".join(parts), kinds


def _pieces(event: dict[str, Any]) -> Iterator[tuple[_Lane, dict[str, Any], str]]:
    """Each piece of streamed text in an event: which text it continues, and where it sits."""
    pending: list[tuple[_Lane, Any]] = [((str(event.get("type")),), event)]
    while pending:
        lane, node = pending.pop()
        if isinstance(node, list):
            pending += [(lane, item) for item in reversed(node)]
        elif isinstance(node, dict):
            lane = (*lane, *(str(node[key]) for key in _LANES if key in node))
            for key, item in node.items():
                if isinstance(item, dict | list):
                    pending.append(((*lane, key), item))
                elif item and isinstance(item, str) and key not in _NOT_TEXT and "delta" in (*lane, key):
                    yield (*lane, key), node, key


def without_logprobs(value: Any) -> Any:
    """Log probabilities spell a reply out token by token, its secrets included."""
    pending = [value]
    while pending:
        node = pending.pop()
        if isinstance(node, dict):
            if isinstance(node.get("logprobs"), dict | list):
                node["logprobs"] = None
            pending += [
                item
                for key, item in node.items()
                if key in ("choices", "output", "content", "response", "item", "part")
            ]
        elif isinstance(node, list):
            pending += node
    return value
