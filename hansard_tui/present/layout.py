"""Breaks lines into rows of a given width, making their text safe on the way."""

from collections.abc import Iterator
from itertools import zip_longest

from hansard_tui.present.lines import CHANGE_MARKS, Line, Span, plain
from hansard_tui.present.safe import safe, safe_line

_NARROWEST = 8
_LONGEST_STRUCK = 40
_DIVIDER = (" │ ", "dim")


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len  # most commands print only ASCII, and need not wait for it

    return cell_len(text)


def cells(text: str) -> int:
    """The columns that text takes when it is drawn on one row."""
    return _width(safe_line(text))


def rows(line: Line, width: int) -> Iterator[list[Span]]:
    if line.beside is None:
        return _wrapped(line, width)
    return _side_by_side(line, line.beside, width)


def _side_by_side(left: Line, right: Line, width: int) -> Iterator[list[Span]]:
    half = (width - len(_DIVIDER[0])) // 2
    for ours, theirs in zip_longest(_wrapped(left, half), _wrapped(right, half), fillvalue=list[Span]()):
        yield [*ours, (" " * (half - _width(plain(ours))), ""), _DIVIDER, *theirs]


def _safe_spans(line: Line) -> list[Span]:
    """Also parts removed text from the added text after it, or $50 and $500 would read as one number."""
    made: list[Span] = []
    last_role = ""
    for text, role in line.spans:
        if (last_role, role) == ("removed", "added"):
            made.append(("→", "dim"))
        last_role = role
        if role in CHANGE_MARKS and (len(text) > _LONGEST_STRUCK or "\n" in text.strip()):
            role += "-passage"  # coloured, but not struck through or underlined, so that it can be read
        made.append((safe_line(text) if line.flat else safe(text), role))
    return made


def _wrapped(line: Line, width: int) -> Iterator[list[Span]]:
    lead, spans = [(safe_line(text), role) for text, role in line.prefix], _safe_spans(line)
    hanging = [(" " * _width(plain(lead)), "")] if line.hanging is None else line.hanging
    first, later = width - _width(plain(lead)), width - _width(plain(hanging))
    if min(first, later) < min(width, _NARROWEST):  # no room to hang: let the prefix wrap with the rest
        lead, spans, hanging, first, later = [], lead + spans, [], width, width
    which, base = 0, 0  # the span being drawn, and where it starts in the whole text
    for start, end in _breaks(plain(spans), max(1, first), max(1, later)):
        row = list(lead)
        while which < len(spans):
            text, role = spans[which]
            if piece := text[max(0, start - base) : max(0, end - base)]:
                row.append((piece, role))
            if base + len(text) > end:
                break
            which, base = which + 1, base + len(text)
        yield row
        lead = hanging


def _breaks(text: str, width: int, later_width: int) -> Iterator[tuple[int, int]]:
    start = 0
    while True:
        end = min(len(text), start + width)
        if (newline := text.find("\n", start, end + 1)) >= 0:
            end = newline
        while (excess := _width(text[start:end]) - width) > 0 and end > start + 1:
            end = max(start + 1, end - (excess + 1) // 2)
        if end == len(text):
            yield start, end
            return
        space = end if end == newline else text.rfind(" ", start + width // 4 + 1, end + 1)
        yield start, space if space >= 0 else end
        start, width = space + 1 if space >= 0 else end, later_width
