"""Search in whole payloads, without decoding the lines that cannot match."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from hansard_tui.errors import ObjectError
from hansard_tui.evidence.requests import reasoning_of, whole_output
from hansard_tui.log.events import RESPONSE, Event
from hansard_tui.log.schema import ENVELOPE
from hansard_tui.log.segment import Segment
from hansard_tui.sessions.view import View

_UNSEEN, _CANNOT_MATCH, _MAY_MATCH = 0, 1, 2
_BLOCK_LINES = 512
_NOT_SEARCHED = frozenset(ENVELOPE) - {"id", "type"}
_STORED_APART = b'"output_ref"'


class Search:
    """Plain text, in any letter case. It looks in values, their keys, large results and a model's reasoning."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.pattern = re.compile(re.escape(text), re.IGNORECASE)
        self._clues = [*_spellings(text), _STORED_APART]
        self._lines: dict[Segment, bytearray] = {}

    def match(self, view: View, event: Event) -> re.Match[str] | None:
        found = self._in_payload(view, event)
        if found is None and event.type == RESPONSE:
            return self.pattern.search(reasoning_of(view, event))
        return found

    def _in_payload(self, view: View, event: Event) -> re.Match[str] | None:
        segment = event.origin
        if isinstance(segment, Segment) and event.id not in view.index.corrections:
            lines = self._lines.get(segment)
            if lines is None or event.line >= len(lines) or lines[event.line] == _UNSEEN:
                lines = self._skim(segment, event.line)
            if lines[event.line] == _CANNOT_MATCH:
                return None
        record = view.record(event)
        values = [value for name, value in record.items() if name not in _NOT_SEARCHED]
        if record.get("output_ref"):
            with suppress(ObjectError):
                values.append(whole_output(view, event))
        return next(filter(None, map(self.pattern.search, _texts(values))), None)

    def _skim(self, segment: Segment, line: int) -> bytearray:
        lines = self._lines.setdefault(segment, bytearray())
        lines.extend(bytes(segment.tail.lines_read + 1 - len(lines)))
        first = line - (line - 1) % _BLOCK_LINES
        while first <= line:
            block, count = segment.tail.block(first)
            lines[first : first + count] = bytes([_CANNOT_MATCH]) * count
            block = block.lower()
            for clue in self._clues:
                number, start = first, 0
                while (found := block.find(clue, start)) >= 0 and number < first + count:
                    number += block.count(b"\n", start, found)
                    lines[min(number, first + count - 1)] = _MAY_MATCH
                    number, start = number + 1, block.find(b"\n", found) + 1 or len(block)
            first += count
        return lines


def _spellings(text: str) -> set[bytes]:
    """Lower-cased bytes, one of which any JSON line that holds the text must contain."""
    plain = max(re.findall(r"[A-Za-z0-9 _.,:-]*", text), key=len)
    rare = next((character for character in text if not character.isascii()), None)
    if rare is None or len(plain) >= 3:
        return {plain.lower().encode()}
    cases = {rare, rare.lower(), rare.upper()}
    return {form.encode(errors="surrogatepass").lower() for case in cases for form in (case, json.dumps(case)[1:-1])}


def _texts(unvisited: list[Any]) -> Iterator[str]:
    while unvisited:
        item = unvisited.pop()
        if isinstance(item, str):
            yield item
        elif isinstance(item, dict):
            unvisited += [*item, *item.values()]
        elif isinstance(item, list):
            unvisited += item
        elif item is not None:
            yield str(item)
