"""Finds a number in a text, however it is spelled: 84.2 is in "$84.20", and is not in "184.25"."""

import re
from decimal import Decimal
from functools import cache

from hansard_tui.forensics.matching import Place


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
