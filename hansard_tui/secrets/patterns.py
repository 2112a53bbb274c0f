"""What the finders of secrets share.

They take linear time. A cheap search for a literal comes first, and a pattern runs only where that hits. No pattern
backtracks over text of unbounded length, and each search goes on from where the last match ended. Text may hold JSON,
so a quote may be escaped, and a line break may be spelled `\\n`.
"""

import re
from functools import cache
from typing import NamedTuple


class Secret(NamedTuple):
    start: int
    end: int
    kind: str
    quote: str = ""  # to put around the mark, where it replaces a number in JSON


@cache
def pattern(source: str) -> re.Pattern[str]:
    return re.compile(source, re.ASCII)
