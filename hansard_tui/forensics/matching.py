"""Finds a phrase or a number in a text as a whole value: 84.2 is in "$84.20", and is not in "184.25"."""

import re
import unicodedata
from collections.abc import Iterator
from decimal import Decimal
from functools import cache
from typing import Any

from hansard_tui.wire.content import as_text
from hansard_tui.wire.model import JsonPath

Place = tuple[int, int]

_JOINERS = ".-@"
_FIRST_UNSPACED_SCRIPT = "\u0e00"


def collapsed(text: str) -> str:
    """The text with each run of white space as one space."""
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


def spelled_out(value: Any) -> str:
    """JSON as `key: value; ...`, free of the escapes and commas that would hide or join values."""
    pieces = []
    before: JsonPath = ()
    for path, leaf in leaves(value):
        shared = next((n for n, (was, now) in enumerate(zip(before, path, strict=False)) if was != now), 0)
        pieces.append("".join([f"{key}: " for key in path[shared:] if isinstance(key, str)]) + as_text(leaf))
        before = path
    return "; ".join(pieces)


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


@cache
def _number_pattern() -> re.Pattern[str]:
    return re.compile(
        r"""
        (?=[-\d])(?:
            \d{4}-\d\d-\d\d[\dTZ:.+-]* | \d\d?:\d\d[\d:.]* | \d{1,4}/\d\d?/\d+     # a date or a time is one value
          | (?P<minus>(?<![\w)-])-[$€£¥]?)?
            (?:(?<![A-Za-z\d_])|(?<=USD|EUR|GBP))(?<!\d\.)(?<!\ \.)
            (?P<digits>(?>\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?+(?:e[-+]?\d{1,3}\b)?+)
            (?!\.\d|-[0-9a-f]{4}-)(?=(?:USD|EUR|GBP|kg|km|cm|mm|ms|px|[KMG]B|[dghs])?(?![A-Za-z\d_]))
        )
        """,
        re.VERBOSE | re.ASCII,
    )


def as_number(value: object) -> Decimal | None:
    """The number that a value is or spells. "007" is a code and not a number."""
    if isinstance(value, str):
        return Decimal(value) if re.fullmatch(r"-?(0|[1-9][0-9]{0,40})(\.[0-9]{1,40})?", value) else None
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    number = Decimal(repr(value))
    return number if number.is_finite() else None


def last_digits(number: Decimal) -> str:
    """What every spelling of the number holds, whatever its separators."""
    return str(abs(int(number)) % 1000).zfill(3 if abs(number) >= 1000 else 1)


def find_number(number: Decimal, text: str) -> Place | None:
    """Only the words that hold the number's last digits are parsed, which keeps a long text quick."""
    digits, end = last_digits(number), 0
    while (at := text.find(digits, end)) >= 0:
        start, end = text.rfind(" ", 0, at) + 1, text.find(" ", at) % (len(text) + 1)
        for match in _number_pattern().finditer(text, start, end):
            sign = "-" if match["minus"] else ""
            if match["digits"] and Decimal(sign + match["digits"].replace(",", "")) == number:
                return match.span()
    return None
