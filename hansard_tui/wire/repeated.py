"""Reads the requests of a conversation. Each mostly repeats the one before, so only what differs is read anew."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import compress, count
from operator import ne
from typing import Any, TypeVar

import msgspec
from msgspec import Raw, Struct

from hansard_tui.log.decode import is_safe_to_decode, loads
from hansard_tui.wire.model import Item, Request
from hansard_tui.wire.request import items_of, parse_request

_Value = TypeVar("_Value")

_NOTHING = Raw()
_split_lists = msgspec.json.Decoder(dict[str, list[Raw] | dict[str, Raw] | str | int | float | bool | None]).decode


class Entries(Struct):
    """The list that holds a request's history."""

    key: str = ""
    written: list[Raw] = []
    decoded: list[Any] = []
    items: list[list[Item]] = []  # several requests share them, so they must not be changed

    def lined_up_with(self, other: "Entries") -> "Entries | None":
        """Moved along to where the other has them, as when the oldest were dropped. None if they seem unrelated."""
        middle = min(len(self.written), len(other.written)) // 2
        if self.key != other.key or not middle:
            return None
        probe = other.written[middle]
        if self.written[middle] == probe:
            return self
        if probe not in self.written:
            return None
        ahead = self.written.index(probe) - middle
        padding, start = [_NOTHING] * -ahead, max(ahead, 0)
        return Entries(self.key, padding + self.written[start:], padding + self.decoded[start:])


def parse_after(body: bytes, api: str | None, recent: Iterable[Entries]) -> tuple[Request, Entries]:
    """What `parse_request` gives, and what to pass among the `recent` for a later request."""
    parts, entries = _split(body)
    key, written = entries.key, entries.written
    if not written:
        return parse_request(body, api), entries
    earlier = next(filter(None, (each.lined_up_with(entries) for each in recent)), Entries())
    changed = [*compress(count(), map(ne, written, earlier.written)), *range(len(earlier.written), len(written))]
    if earlier.written:
        body = msgspec.json.encode(parts | {key: [written[place] for place in changed]})
    fields = loads(body)
    entries.decoded = _with(earlier.decoded[: len(written)], changed, fields[key])
    unread = changed if earlier.items else range(len(written))  # an item knows its place, so it cannot be moved
    read = [items_of(entries.decoded[place], key, place) for place in unread]
    entries.items = _with(earlier.items[: len(written)], unread, read)
    return parse_request(fields | {key: entries.decoded}, api, entries.items), entries


def _with(values: list[_Value], places: Sequence[int], new: list[_Value]) -> list[_Value]:
    """Puts each new value at its place, which may be just past the end."""
    if not values:
        return new
    for place, value in zip(places, new, strict=True):
        values[place : place + 1] = [value]
    return values


def _split(body: bytes) -> tuple[dict[str, Any], Entries]:
    """Nothing, unless the body is plain JSON with its history in a list."""
    with suppress(ValueError, RecursionError):
        parts = _split_lists(body) if is_safe_to_decode(body) else {}
        key = "messages" if "messages" in parts else "input"
        written = parts.get(key)
        if isinstance(written, list):
            return parts, Entries(key, written)
    return {}, Entries()
