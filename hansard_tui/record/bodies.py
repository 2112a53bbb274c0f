"""Takes the secrets out of a request or reply. One that has none keeps its exact bytes."""

from typing import Any, NamedTuple

from hansard_tui.log.decode import dumps
from hansard_tui.record.draft import Draft
from hansard_tui.record.streams import as_stream, json_in, scrub_stream, without_logprobs
from hansard_tui.secrets.redaction import Redactor, mark

_REPEATED = ("messages", "input", "system", "instructions", "tools")
_REMEMBERED_PARTS = 100_000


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
        encode = as_stream if streamed else dumps
        original = data = bytes(given) if exact else encode(draft.plain("body", given))
        for credential in credentials:
            data = data.replace(credential.encode(), mark("api_key").encode())
        kinds = [] if data == original else ["api_key"]
        value = json_in(data)
        if self._redactor and value is not None:
            value, found = self._redact(self._redactor, value)
            if kinds := kinds + found:
                data = dumps(without_logprobs(value))
        elif self._redactor:
            text, found = scrub_stream(data.decode(errors="surrogateescape"), self._redactor)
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
