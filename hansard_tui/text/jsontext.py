"""JSON values by path, and JSON that sits inside text."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from hansard_tui.wire.model import JsonPath


def leaves(value: Any, path: JsonPath = ()) -> Iterator[tuple[JsonPath, Any]]:
    """Each string, number, boolean and null in a JSON value, with its path."""
    waiting = [(path, value)]
    while waiting:
        path, value = waiting.pop()
        if isinstance(value, dict | list):
            entries = value.items() if isinstance(value, dict) else enumerate(value)
            waiting += reversed([((*path, key), entry) for key, entry in entries])
        else:
            yield path, value


def scalars(value: Any) -> list[Any]:
    """The strings and numbers in a JSON value, the shallowest first."""
    found, unvisited = [], [value]
    for item in unvisited:
        if isinstance(item, dict):
            unvisited += item.values()
        elif isinstance(item, list):
            unvisited += item
        elif item is not None and not isinstance(item, bool):
            found.append(item)
    return found


def path_text(path: JsonPath) -> str:
    return "".join([f"[{step}]" if isinstance(step, int) else f".{step}" for step in path]).removeprefix(".")


def spaced_json(text: str, indent: int = 0) -> str | None:
    """Every token as it was, on one row unless there is an `indent`. None if the text is not JSON."""
    try:
        return msgspec.json.format(text, indent=indent) if text[:80].lstrip()[:1] in ("{", "[", '"') else None
    except (ValueError, RecursionError):
        return None


def unescaped(text: str) -> str:
    """Undoes one level of the escapes of JSON or Python strings, wherever in the text they are quoted."""
    if "\\" not in text:
        return text
    escapes = r"""(?:\\(?:u[0-9a-fA-F]{4}|x[0-9a-f]{2}|U000[0-9a-f]{5}|["'\\bfnrt]))+|\\/"""
    return re.sub(escapes, _characters, text)


def _characters(escapes: re.Match[str]) -> str:
    if escapes[0] == "\\/":
        return "/"
    units = escapes[0].encode().decode("unicode_escape")
    # Through UTF-16, to join the two halves in which JSON spells an emoji.
    return units.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
