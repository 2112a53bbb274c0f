"""What the finders of secrets share.

They take linear time. A finder runs only where a cheap search hits, looks back a bounded way, and says where the search
is to go on. No pattern backtracks over text of unbounded length. Text may hold JSON, so a quote may be escaped, and a
line break may be spelled `\\n`.
"""

import re
from functools import cache
from typing import NamedTuple

QUOTE = r"""(?:\\*+["'`])"""
LINE_BREAK = r"(?:\r?\n|(?:\\++r)?\\++n)"
BACKSLASH = r"""\\++(?![nrt"'])"""  # one that escapes nothing
# What `cat -n`, `grep -n`, a diff or an agent's file viewer puts before each line.
MARGIN = r"(?:(?: {0,8}+|[\w./-]{1,80}?[:-])\d{1,6}+(?:[\t:\u2192-]|\\++t|\\++u2192| {0,3}[|\u2502]| (?= ))|\+)"

_SIGN_OF_CODE = (
    r"\b(?:def \w++\(|class \w++[(:]|class \w++ (?:\{|extends)|from [\w.]++ import |import [\w.]++(?:[\n;]|\\n| as )"
    r"|(?:self|this)\.\w|func(?:tion)? \w*+\(|(?:const|let|var) \w++ ?[=:]|__all__ |\w++ = (?:r[\"']|[{(\[]\n))"
)
_NAME_IN_USE = r"""(?<![\w=:"'`-])(?<![=:] )[A-Za-z_]\w*+"""  # anywhere but where a secret would stand


class Secret(NamedTuple):
    start: int
    end: int
    kind: str
    quote: str = ""  # to put around the mark, where it replaces a number in JSON


class Name(NamedTuple):
    """A secret's name, where it stands in a text."""

    text: str
    kind: str
    lead: str  # what comes before it
    end: int


class Scan:
    """One text, and the secrets found in it so far."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.found: list[Secret] = []
        self.last_table = range(0)  # the places that it covers, so that it is not read again for each name in it
        # Not `cached_property`, whose lock a recording program's forked child might find taken.
        self._has_code: bool | None = None
        self._names_in_use: set[str] | None = None

    def before(self, place: int, chars: int) -> str:
        return self.text[max(place - chars, 0) : place]

    @property
    def has_code(self) -> bool:
        if self._has_code is None:
            self._has_code = pattern(_SIGN_OF_CODE).search(self.text) is not None
        return self._has_code

    @property
    def names_in_use(self) -> set[str]:
        if self._names_in_use is None:
            self._names_in_use = set(pattern(_NAME_IN_USE).findall(self.text))
        return self._names_in_use


@cache
def pattern(source: str) -> re.Pattern[str]:
    """Compiled when first needed, as most programs never meet most of them."""
    return re.compile(source, re.ASCII)


def closing_quote(text: str, start: int, quote: str) -> int:
    """Or the line's end. In JSON within a string, the quotes are escaped in their turn."""
    depth = len(quote) - 1
    for match in pattern(rf"(?<!\\)(\\*+){quote[-1]}|\n").finditer(text, start):
        if match[1] is None or len(match[1]) < depth:
            return match.start()
        if len(match[1]) % (2 * depth + 2) == depth:
            return match.end() - len(quote)
    return len(text)
