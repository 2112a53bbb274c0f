"""Takes the secrets out of a request or reply. One that has none keeps its exact bytes."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from hansard_tui.log.decode import dumps, loads
from hansard_tui.record.draft import Draft
from hansard_tui.record.redaction import Redactor, mark

_REPEATED = ("messages", "input", "system", "instructions", "tools")
_REMEMBERED_PARTS = 100_000
# The keys under which the three APIs stream a text in pieces, and those that tell one such text from another.
_PIECES = frozenset(
    {"arguments", "content", "delta", "partial_json", "reasoning", "reasoning_content", "refusal", "text", "thinking"}
    | {"transcript"}
)
_LANES = ("index", "item_id", "output_index", "content_index", "summary_index")
_DATA_LINE = r"(?:^|(?<=\r))(data: ?)([^\r\n]*)"

_Lane = tuple[str, ...]


class Body(NamedTuple):
    data: bytes  # what to store
    value: Any  # the same, decoded; None if it is not JSON
    fidelity: str
    original: bytes  # secrets and all: never to be stored


class BodyScrubber:
    """Each request repeats its history, so the parts that were found clean are remembered, by hash."""

    def __init__(self, redactor: Redactor | None) -> None:
        self._redactor = redactor
        self._clean: set[int] = set()

    def scrub(self, given: Any, draft: Draft, credentials: list[str]) -> Body:
        """`credentials` are the call's own keys, which need have no known shape: an error may quote them."""
        if isinstance(given, str):
            given = given.encode(errors="backslashreplace")
        exact = isinstance(given, bytes | bytearray | memoryview)
        original = data = bytes(given) if exact else dumps(draft.plain("body", given))
        for credential in credentials:
            data = data.replace(credential.encode(), mark("api_key").encode())
        kinds = [] if data == original else ["api_key"]
        value = _decoded(data)
        if self._redactor and value is not None:
            value, found = self._redact(self._redactor, value)
            if kinds := kinds + found:
                data = dumps(_without_logprobs(value))
        elif self._redactor:
            text, found = _scrub_stream(data.decode(errors="surrogateescape"), self._redactor)
            if kinds := kinds + found:
                data = text.encode(errors="surrogateescape")
        draft.removed(kinds)
        return Body(data, value, "scrubbed" if kinds else "exact" if exact else "reconstructed", original)

    def _redact(self, redactor: Redactor, body: Any) -> tuple[Any, list[str]]:
        if not isinstance(body, dict):
            return redactor.redact_value(body)
        if len(self._clean) > _REMEMBERED_PARTS:
            self._clean = set()
        repeated = {key: body[key] for key in _REPEATED if key in body}
        body, kinds = redactor.redact_value(body | dict.fromkeys(repeated))
        for key, value in repeated.items():
            parts = value if isinstance(value, list) else [value]
            for place, part in enumerate(parts):
                if (fingerprint := hash(dumps(part))) not in self._clean:
                    parts[place], found = redactor.redact_value(part)
                    kinds += found
                    if not found:
                        self._clean.add(fingerprint)
            body[key] = parts if parts is value else parts[0]
        return body, kinds


def _decoded(data: bytes) -> Any:
    try:
        return loads(data)
    except ValueError:
        return None


def _scrub_stream(text: str, redactor: Redactor) -> tuple[str, list[str]]:
    """Server-sent events, or any other text. A secret may be split over many events, so their pieces are joined."""
    parts = re.split(_DATA_LINE, text, flags=re.MULTILINE)  # other text, "data: ", payload, other text, ...
    events = {
        place: event
        for place in range(2, len(parts), 3)
        if isinstance(event := _decoded(parts[place].encode(errors="surrogateescape")), dict)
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
        parts[place] = dumps(_without_logprobs(parts[place])).decode()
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
                elif item and isinstance(item, str) and key in _PIECES and (key == "delta" or "delta" in lane):
                    yield (*lane, key), node, key


def _without_logprobs(value: Any) -> Any:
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
