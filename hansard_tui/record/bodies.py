"""Takes the secrets out of a request or reply, whole or streamed. One that has none keeps its exact bytes."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from hansard_tui.log.decode import dumps, json_in
from hansard_tui.record.draft import Draft
from hansard_tui.record.store import require_storable
from hansard_tui.secrets.redaction import Redactor, mark, with_repeated_keys
from hansard_tui.wire.content import objects

_REPEATED = ("messages", "input", "system", "instructions", "tools")
_REMEMBERED_PARTS = 100_000
_HOLDS_LOGPROBS = ("choices", "output", "content", "response", "item", "part")
# Any other string in a delta is a piece of a longer text. The keys in `_PLACE_KEYS` tell one such text from another.
_NOT_TEXT = frozenset({"data", "id", "name", "role", "signature", "type"})
_TEXT_KEYS = ("text", "content", "response")  # of those in other APIs' events, which have no type and no delta
_PLACE_KEYS = ("index", "item_id", "output_index", "content_index", "summary_index")
_DATA_LINE = r"(?:^|(?<=\r))(data: ?|(?=\{))([^\r\n]*)"

_TextId = tuple[str, ...]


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

    def scrub(self, given: Any, draft: Draft, credentials: list[str], *, streamed: bool = False) -> Body:
        """`credentials` are the call's own keys, which need have no known shape: an error may quote them.

        `streamed` says that `given` is a list of a stream's events.
        """
        if isinstance(given, str):
            given = given.encode(errors="backslashreplace")
        exact = isinstance(given, bytes | bytearray | memoryview)
        encode = _as_stream if streamed else dumps
        original = data = bytes(given) if exact else encode(draft.plain("body", given))
        require_storable(data)  # before the search, which would take many seconds
        for credential in credentials:
            data = data.replace(credential.encode(), mark("api_key").encode())
        kinds = [] if data == original else ["api_key"]
        value = json_in(data)
        if self._redactor and value is not None:
            scrubbed, found = self._redact(self._redactor, with_repeated_keys(value, data))
            kinds += found
            if kinds:
                value, data = scrubbed, dumps(_without_logprobs(scrubbed))
        elif self._redactor:
            text, found = _scrub_stream(data.decode(errors="surrogateescape"), self._redactor)
            kinds += found
            if kinds:
                data = text.encode(errors="surrogateescape")
        draft.removed(kinds)
        fidelity = "exact" if exact else "reconstructed"
        return Body(data, value, "scrubbed" if kinds else fidelity, original)

    def _redact(self, redactor: Redactor, body: Any) -> tuple[Any, list[str]]:
        if not isinstance(body, dict):
            kinds = _scrub_pieces(objects(body), redactor)
            body, found = redactor.redact_value(body)
            return body, kinds + found
        if len(self._clean) > _REMEMBERED_PARTS:
            self._clean = set()
        repeated = {key: body[key] for key in _REPEATED if key in body}
        body, kinds = redactor.redact_value(body | dict.fromkeys(repeated))
        for key, value in repeated.items():
            parts = value if isinstance(value, list) else [value]
            hashes = [hash(dumps(part)) for part in parts]
            unseen = [place for place, fingerprint in enumerate(hashes) if fingerprint not in self._clean]
            scrubbed, found = redactor.redact_value([parts[place] for place in unseen])
            kinds += found
            for place, part in zip(unseen, scrubbed, strict=True):
                if found and part != parts[place]:
                    parts[place] = part
                else:
                    self._clean.add(hashes[place])
            body[key] = parts if parts is value else parts[0]
        return body, kinds


def _as_stream(events: list[Any]) -> bytes:
    return b"".join([b"data: %s\n\n" % dumps(event) for event in events])


def _scrub_stream(text: str, redactor: Redactor) -> tuple[str, list[str]]:
    """For server-sent events, lines of JSON, or any other text."""
    parts = re.split(_DATA_LINE, text, flags=re.MULTILINE)  # other text, "data: ", payload, other text, ...
    events = {}
    for place in range(2, len(parts), 3):
        payload = parts[place].encode(errors="surrogateescape")
        if isinstance(event := json_in(payload), dict):
            events[place] = with_repeated_keys(event, payload)
    kinds = _scrub_pieces(events.values(), redactor)
    parts, found = redactor.redact_value([events.get(place, part) for place, part in enumerate(parts)])
    kinds += found
    if not kinds:
        return text, kinds
    for place in events:
        parts[place] = dumps(_without_logprobs(parts[place])).decode()
    # A line that the stream's end cut short may hold the last piece of a secret.
    if events and not parts[-1] and len(parts) - 2 not in events and parts[-2].startswith("{"):
        parts[-2] = "{"
    return "".join(parts), kinds


def _scrub_pieces(events: Iterable[dict[str, Any]], redactor: Redactor) -> list[str]:
    """A text that holds a secret is moved into its first piece, without it."""
    texts: defaultdict[_TextId, list[tuple[dict[str, Any], str]]] = defaultdict(list)
    for event in events:
        for text_id, holder, key in _pieces(event):
            texts[text_id].append((holder, key))
    kinds: list[str] = []
    for pieces in texts.values():
        joined, found = redactor.redact_text("".join(holder[key] for holder, key in pieces))
        if found:
            kinds += found
            for holder, key in pieces:
                holder[key], joined = joined, ""
    return kinds


def _pieces(event: dict[str, Any]) -> Iterator[tuple[_TextId, dict[str, Any], str]]:
    """Each piece of streamed text in an event: which text it continues, and where it sits."""
    pending: list[tuple[_TextId, Any]] = [((str(event.get("type")),), event)]
    while pending:
        text_id, node = pending.pop()
        if isinstance(node, list):
            pending += [(text_id, item) for item in reversed(node)]
        elif isinstance(node, dict):
            text_id = (*text_id, *(str(node[key]) for key in _PLACE_KEYS if key in node))
            for key, item in node.items():
                if isinstance(item, dict | list):
                    pending.append(((*text_id, key), item))
                elif item and isinstance(item, str) and key not in _NOT_TEXT:
                    is_untyped_text = key in _TEXT_KEYS and "type" not in event
                    if is_untyped_text or "delta" in (*text_id, key):
                        yield (*text_id, key), node, key


def _without_logprobs(value: Any) -> Any:
    """Log probabilities spell a reply out token by token, its secrets included."""
    pending = [value]
    while pending:
        node = pending.pop()
        if isinstance(node, dict):
            if isinstance(node.get("logprobs"), dict | list):
                node["logprobs"] = None
            pending += [node[key] for key in _HOLDS_LOGPROBS if key in node]
        elif isinstance(node, list):
            pending += node
    return value
