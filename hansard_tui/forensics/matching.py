"""Finds a phrase in a text as a whole value, whatever its white space and escapes."""

import re
import unicodedata
from collections.abc import Iterator
from typing import Any

import msgspec

from hansard_tui.wire.content import decoded
from hansard_tui.wire.model import JsonPath

Place = tuple[int, int]

_JOINERS = ".-@"
_FIRST_UNSPACED_SCRIPT = "\u0e00"


def collapsed(text: str) -> str:
    """The text with each run of white space as one space."""
    if text.isascii() and "  " not in text and text.isprintable():
        return text.strip()
    return " ".join((text if text.isascii() else unicodedata.normalize("NFKC", text)).split())


def folded(text: str) -> str:
    return collapsed(text).casefold()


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


def path_text(path: JsonPath) -> str:
    return "".join([f"[{step}]" if isinstance(step, int) else f".{step}" for step in path]).removeprefix(".")


def unescaped(text: str) -> str:
    """Undoes the escapes of JSON or Python strings, wherever in the text they are quoted."""
    if "\\" not in text:
        return text
    return re.sub(r'(?:\\u[0-9a-fA-F]{4}|\\["\\/nrt])+', lambda run: decoded(f'"{run[0]}"'), text).replace("\\'", "'")


def spelled_out(text: str) -> str:
    """JSON without the escapes that would hide a value, and with spaces after commas that would join two."""
    spaced = spaced_json(text)
    return text if spaced is None else unescaped(spaced)


def spaced_json(text: str, indent: int = 0) -> str | None:
    """Every token as it was, on one row unless there is an `indent`. None if the text is not JSON."""
    try:
        return msgspec.json.format(text, indent=indent) if text[:80].lstrip()[:1] in ("{", "[", '"') else None
    except (ValueError, RecursionError):
        return None


def find_phrase(phrase: str, text: str, *, spaced: bool = True) -> Place | None:
    """Where the phrase stands, not as part of a longer word or id. Without `spaced`, only numbers can run on."""
    one_word = " " not in phrase

    def runs_on(edge: str, beyond: str) -> bool:
        if edge.isdigit() and (beyond[:1].isdigit() or (beyond[:1] == "." and beyond[1:].isdigit())):
            return True
        if not spaced or not _in_word(edge):
            return False
        return _in_word(beyond[:1]) or (one_word and beyond[:1] in _JOINERS and _in_word(beyond[1:]))

    start = text.find(phrase) if phrase else -1
    while start >= 0:
        end = start + len(phrase)
        if not runs_on(phrase[0], text[max(start - 2, 0) : start][::-1]) and not runs_on(
            phrase[-1], text[end : end + 2]
        ):
            return start, end
        start = text.find(phrase, start + max(1, len(phrase) // 2))
    return None


def _in_word(character: str) -> bool:
    return character == "_" or (character.isalnum() and character < _FIRST_UNSPACED_SCRIPT)
