"""What changed between two JSON values, part by part."""

import json
from collections.abc import Iterator
from typing import Any

from msgspec import UNSET, Struct

from hansard_tui.text.align import differences
from hansard_tui.text.jsontext import path_text
from hansard_tui.text.moves import Passage, passages
from hansard_tui.text.textdiff import Change
from hansard_tui.wire.model import JsonPath

_SHORT_TEXT = 30
_DEEPEST = 40  # below this, a value changes as a whole


class Difference(Struct):
    """One part that differs. A side that lacks it is `UNSET`, which is not the same as null."""

    path: JsonPath
    old: Any
    new: Any
    passages: list[Passage] = []  # when both sides are text that is compared by word

    @property
    def words(self) -> list[Change]:
        return [change for passage in self.passages for change in passage.changes]

    @property
    def moves(self) -> list[Passage]:
        return [passage for passage in self.passages if passage.moved]

    @property
    def part(self) -> str:
        return path_text(self.path)


def text_difference(path: JsonPath, old: str, new: str) -> Iterator[Difference]:
    if old != new:
        yield Difference(path, old, new, passages(old, new))


def data_differences(path: JsonPath, old: Any, new: Any) -> Iterator[Difference]:
    """The order of an object's keys does not count. `1`, `1.0` and `true` differ, as they do on the wire."""
    nested = len(path) < _DEEPEST
    if nested and isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from data_differences((*path, key), old.get(key, UNSET), new.get(key, UNSET))
    elif nested and isinstance(old, list) and isinstance(new, list) and not (_is_brief(old) and _is_brief(new)):
        for i, old_end, j, new_end in differences(list(map(_canonical, old)), list(map(_canonical, new))):
            for offset in range(max(old_end - i, new_end - j)):
                was = old[i + offset] if i + offset < old_end else UNSET
                now = new[j + offset] if j + offset < new_end else UNSET
                yield from data_differences((*path, (i if now is UNSET else j) + offset), was, now)
    elif isinstance(old, str) and isinstance(new, str) and _is_prose(old + new):
        yield from text_difference(path, old, new)
    elif old is UNSET or new is UNSET or _canonical(old) != _canonical(new):
        yield Difference(path, old, new)


def _is_prose(text: str) -> bool:
    return "\n" in text or (len(text) > _SHORT_TEXT and " " in text)


def _is_brief(entries: list[Any]) -> bool:
    return not any(isinstance(entry, dict | list) for entry in entries) and len(repr(entries)) <= 2 * _SHORT_TEXT


def _canonical(value: Any) -> str:
    return json.dumps(value, sort_keys=True)
