"""Long text and values, as a few lines with the rest a key away."""

from collections import UserList
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

from hansard_tui.log.decode import dumps
from hansard_tui.present.format import count
from hansard_tui.present.lines import Line, Span, line
from hansard_tui.text.jsontext import spaced_json

_PIECE = 4000  # characters in one line, so that no single line is slow to wrap
_PAGE = 200_000


class Later(UserList[Line]):
    """The inside of a fold, made when it is first looked at. Most of a large request never is."""

    def __init__(self, make: Callable[[], list[Line]]) -> None:
        self._make = make

    @cached_property
    def data(self) -> list[Line]:  # type: ignore[override]
        return self._make()

    def __eq__(self, other: object) -> bool:
        """A pane compares its lines with the last ones, which must not make them."""
        return self is other


def indented(data: bytes, indent: int = 2) -> str:
    """JSON with every token as it was, on one row if `indent` is 0. Anything else stays as it is."""
    text = data.decode(errors="backslashreplace")
    return spaced_json(text, indent) or text


def value_text(value: Any, one_line_up_to: int | None = 60) -> str:
    data = dumps(value)
    return indented(data, 0 if one_line_up_to is None or len(data) <= one_line_up_to else 2)


def text_lines(text: str, role: str = "", indent: int = 0) -> list[Line]:
    """All of the text. Each page past the first is behind a fold."""
    pages: list[list[Line]] = [[]]
    start = 0
    while start < len(text):
        end = start + _PIECE
        breaks = (text.rfind(mark, start + 1, end) for mark in "\n ") if end < len(text) else ()
        cut = next((at for at in breaks if at > 0), None)
        if start >= _PAGE * len(pages):
            pages.append([])
        pages[-1].append(line(text[start : cut or end], role, indent=indent))
        start = cut + 1 if cut else end
    others = [fold(f"… page {number} of {len(pages)}", page, indent) for number, page in enumerate(pages[1:], 2)]
    return pages[0] + others


def fold(summary: str, lines: Sequence[Line], indent: int = 0) -> Line:
    folded = line(summary, "dim", indent=indent)
    folded.folded = lines
    return folded


def section(title: list[Span], body: Callable[[], list[Line]], indent: int = 0) -> Line:
    """A title that opens onto its body."""
    prefix = [(" " * indent, "")] if indent else []
    return Line(title, prefix, folded=Later(lambda: [Line(title, prefix), *body()]))


def opening(text: str, limit: int, rows: int = 3) -> tuple[str, str]:
    """The start of a text, cut at a line or word, and the rest."""
    head = "\n".join(text[: limit + limit // 4].split("\n")[:rows])
    if len(head) == len(text):
        return text, ""
    if len(head) > limit:
        head = head[: space if (space := head.rfind(" ", 0, limit)) > limit // 2 else limit]
    rest = text[len(head) :]
    return head, rest[1:] if rest[0] in " \n" else rest


def rest_lines(rest: str, role: str = "", indent: int = 2) -> list[Line]:
    inside = Later(lambda: text_lines(rest, role, indent)) if len(rest) > _PIECE else text_lines(rest, role, indent)
    return [fold(f"… {count(len(rest), 'more character')}", inside, indent)] if rest else []


def unfolded(lines: Iterable[Line]) -> Iterator[Line]:
    for each in lines:
        if each.folded is None:
            yield each
        else:
            yield from unfolded(each.folded)
