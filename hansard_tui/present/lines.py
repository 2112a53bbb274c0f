"""Styled text that knows nothing of where it will be drawn.

Spans hold a log's text untouched. Whatever draws them makes it safe, through `present.safe`.
"""

from collections.abc import Iterable, Sequence
from typing import Generic, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from hansard_tui.log.events import Event

# A role is "" or one of: dim, strong, heading, ok, error, warning, accent, tool, recorded, inferred,
# added, removed, match, code, emphasis, primary, or `person(user_id)`.
Span = tuple[str, str]  # text, role

CHANGE_MARKS = {"added": "{{+{}+}}", "removed": "[-{}-]"}
_Colour = TypeVar("_Colour")


class Line(Struct):
    """A paragraph. It wraps when drawn, and breaks at each LF in its spans."""

    spans: list[Span]
    prefix: list[Span] = []  # drawn before the first row, such as a tree branch or a line number
    hanging: list[Span] | None = None  # drawn before the later rows; blanks by default
    link: Event | None = None  # where Enter goes
    beside: "Line | None" = None  # a right-hand column
    folded: "Sequence[Line] | None" = None  # what Enter puts in this line's place
    flat: bool = False  # a line break in it is shown, not obeyed
    change: bool = False  # the keys for the next and previous change stop here


def line(text: str = "", role: str = "", *, indent: int = 0, link: Event | None = None) -> Line:
    return Line([(text, role)], [(" " * indent, "")] if indent else [], link=link)


def person(user_id: str) -> str:
    """The role that draws text in this person's colour."""
    return f"person:{user_id}"


class People(Generic[_Colour]):
    """Hands each person's role the next colour, and keeps it theirs."""

    def __init__(self, colours: Sequence[_Colour]) -> None:
        self.colours = colours
        self._numbers: dict[str, int] = {}

    def get(self, role: str) -> _Colour | None:
        if not role.startswith("person:"):
            return None
        return self.colours[self._numbers.setdefault(role, len(self._numbers)) % len(self.colours)]


def marked_changes(line: Line) -> Line:
    """For where there is no colour to tell added text from removed."""
    spans = [
        (CHANGE_MARKS[role].format(text), "") if role in CHANGE_MARKS else (text, role) for text, role in line.spans
    ]
    return replace(line, spans=spans, beside=line.beside and marked_changes(line.beside))


def dotted(parts: list[Span]) -> list[Span]:
    """With a dot between each two."""
    spans = [(" · ", "dim")] * (2 * len(parts) - 1)
    spans[::2] = parts
    return spans


def split_rows(spans: Iterable[Span]) -> list[list[Span]]:
    """At each LF."""
    rows: list[list[Span]] = [[]]
    for text, role in spans:
        first, *others = text.split("\n")
        rows[-1].append((first, role))
        rows += [[(other, role)] for other in others]
    return rows


def placed(inner: Line, lead: list[Span], hanging: list[Span] | None = None) -> Line:
    """A line that already has a prefix, behind a further one."""
    own = [(" " * len(plain(inner.prefix)), "")] if inner.hanging is None else inner.hanging
    later = lead if hanging is None else hanging
    return Line(inner.spans, [*lead, *inner.prefix], [*later, *own], flat=inner.flat)


def plain(spans: Iterable[Span]) -> str:
    return "".join([text for text, _ in spans])
