"""Finds a number in a text, however it is spelled: 84.2 is in "$84.20", and is not in "184.25"."""

import re
from collections.abc import Iterator
from decimal import Decimal
from functools import cache

from hansard_tui.text.matching import Place

_CURRENCY = "$€£¥₹"
_CODES = "USD|EUR|GBP|CHF|JPY|CAD|AUD|INR"
_LONGEST = 100  # characters of a number
_PLAIN = r"\d*\.?\d+(?:e[-+]?\d{1,3})?"
_THOUSANDS = r"(?:[1-9]\d{0,2}(?:,\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3}|\d{1,3}(?:'\d{3})+)(?:\.\d+)?"
_DECIMAL_COMMA = r"(?:\d{1,3}(?:\.\d{3})+|\d+),\d\d?"


@cache
def _numerals() -> re.Pattern[str]:
    return re.compile(
        rf"""
        (?=[-−.\d])(?:
            \d{{4}}-\d\d-\d\d[\dTZ:.+-]* | \d\d?:\d\d[\d:.]* | \d++(?:[-/]\d++){{2,}}  # a date, time or phone number
          | (?P<minus>(?<![\w)-])[-−][{_CURRENCY}]?)?
            (?:(?<![A-Za-z\d])|(?<={_CODES}))
            (?P<digits>(?:(?<![\w.)])\.)?+\d++(?:[.,']\d++)*+(?:e[-+]?\d{{1,3}}\b)?+)
            (?!-[0-9a-f]{{4}}-)(?=(?:{_CODES}|kg|km|cm|mm|ms|px|[KMG]B|[dghs])?(?![A-Za-z\d_]))
          | \d[\d.,']*+                                                                # part of a word
        )
        """,
        re.VERBOSE | re.ASCII,
    )


def as_number(value: object) -> Decimal | None:
    """The number that a value is or spells, such as "$1,250.00". "007" is a code and not a number."""
    if isinstance(value, str):
        spelled = len(value) <= _LONGEST and re.fullmatch(
            rf"(?a)(-?)[{_CURRENCY}]?((?:0|[1-9]\d*)(?:\.\d+)?|{_THOUSANDS})", value
        )
        return Decimal(spelled[1] + _ungrouped(spelled[2])) if spelled else None
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    number = Decimal(repr(value))
    return number if number.is_finite() else None


def last_digits(number: Decimal) -> str:
    """What every spelling of the number holds, whatever its separators."""
    whole = abs(int(number))
    if whole == 0:
        return "".join(map(str, number.as_tuple().digits)).rstrip("0")[-1:] or "0"
    return str(whole % 1000).zfill(3 if whole >= 1000 else 1)


def find_number(number: Decimal, text: str) -> Place | None:
    """Only the words that hold the number's last digits are parsed, which keeps a long text quick."""
    digits, end = last_digits(number), 0
    while (at := text.find(digits, end)) >= 0:
        start, end = text.rfind(" ", 0, at) + 1, text.find(" ", at) % (len(text) + 1)
        for match in _numerals().finditer(text, start, end):
            if match["digits"] and digits in match["digits"]:
                for reading, place in _readings(match, text):
                    if Decimal(reading) == number:
                        return place
    return None


def _readings(match: re.Match[str], text: str) -> Iterator[tuple[str, Place]]:
    """A comma may group thousands, start the cents or part a list. Where nothing says which, each reading counts."""
    digits = match["digits"]
    sign = "-" if match["minus"] else ""
    start, end = match.span("digits")
    before, after = text[max(0, start - 4) : start], text[end : end + 4]
    money = bool(re.search(f"([{_CURRENCY}]|{_CODES}) ?$", before) or re.match(f" ?([{_CURRENCY}]|{_CODES})", after))
    in_row = before.endswith(("[", ",")) or re.match(r"]|,\S", after)
    if re.fullmatch(_THOUSANDS, digits):
        yield sign + _ungrouped(digits), match.span()
        if money or not in_row:
            return
    elif re.fullmatch(_DECIMAL_COMMA, digits):
        yield sign + digits.replace(".", "").replace(",", "."), match.span()
        if money or ("." in digits and not in_row):
            return
    for place, entry in enumerate(digits.split(",")):
        if re.fullmatch(_PLAIN, entry):
            yield (entry, (start, start + len(entry))) if place else (sign + entry, (match.start(), start + len(entry)))
        start += len(entry) + 1


def _ungrouped(digits: str) -> str:
    return digits.replace(",", "").replace("'", "")
