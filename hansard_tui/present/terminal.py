"""Draws lines for a terminal or a pipe."""

from collections.abc import Iterable, Iterator
from itertools import islice

from hansard_tui.present.layout import cells, rows
from hansard_tui.present.lines import CHANGE_MARKS, Line, People, Span, marked_changes, person, plain
from hansard_tui.present.safe import safe, safe_line

_ANSI = {
    "dim": "2",
    "strong": "1",
    "heading": "1",
    "ok": "32",
    "error": "31",
    "warning": "33",
    "accent": "35",
    "tool": "1;34",
    "recorded": "32",
    "inferred": "33",
    "added": "1;4;32",
    "removed": "9;31",
    "added-passage": "32",
    "removed-passage": "31",
    "match": "7",
    "code": "36",
    "emphasis": "3",
    "primary": "34",
}
_PEOPLE = ("1;36", "1;35", "1;94", "1;93", "1;92", "1;91", "1;96", "1;95")
_PLAIN_GLYPHS = {
    "│┃": "|",
    "├┌╭┬": "+",
    "└╰": "`",
    "─━—–−·": "-",
    "●◉◆◇•★": "*",
    "∅": "0",
    "○": "o",
    "✓": "+",
    "✗×": "x",
    "▲": "!",
    "↕": "^",
    "→": "->",
    "←": "<-",
    "…⋯": "...",
    "“”": '"',
    "‹": "<",
    "›▸»↳↪": ">",
    "✎≈": "~",
    "█": "#",
    "░": ".",
    "┆": ":",
    "↵": "\\n",
    "␡": "^?",
}
_ASCII = {ord(glyph): plain_form for glyphs, plain_form in _PLAIN_GLYPHS.items() for glyph in glyphs}
_ASCII |= {0x2400 + code: f"^{chr(code + 64)}" for code in range(32)}
_BATCH_LINES = 2000
_COLUMNS_IN_A_PIPE = 160


class Painter:
    """With no `width`, lines are not wrapped."""

    def __init__(self, *, width: int | None = None, colour: bool = False, ascii_only: bool = False) -> None:
        self._width, self.colour, self._ascii_only = width, colour, ascii_only
        self._people = People(_PEOPLE)

    def introduce(self, user_ids: Iterable[str]) -> None:
        """Give people their colours now, so that copies of this painter agree on them."""
        for user_id in user_ids:
            self._people.get(person(user_id))

    def paint(self, lines: Iterable[Line]) -> Iterator[str]:
        """Text in large pieces, each ending with a line end. Folds are shown closed."""
        remaining = iter(lines)
        while batch := list(islice(remaining, _BATCH_LINES)):
            if self._width is None and not self.colour:
                text = safe("\n".join(map(self._unwrapped, batch)))
            else:
                text = "\n".join([self._row(row) for line in batch for row in self._rows(line)])
            yield (text.translate(_ASCII) if self._ascii_only else text) + "\n"

    def _rows(self, line: Line) -> Iterator[list[Span]]:
        return rows(line if self.colour else marked_changes(line), self._width or _COLUMNS_IN_A_PIPE)

    def _row(self, row: list[Span]) -> str:
        if not self.colour:
            return plain(row).rstrip(" ")
        codes = [self._people.get(role) or _ANSI.get(role) for _, role in row]
        return "".join(
            [f"\x1b[{code}m{text}\x1b[0m" if code else text for (text, _), code in zip(row, codes, strict=True)]
        )

    def _unwrapped(self, line: Line) -> str:
        if line.beside is not None:
            return "\n".join(map(self._row, self._rows(line)))
        text = ""
        for piece, _ in line.prefix:
            text += piece
        lead = len(text)
        for piece, role in line.spans:
            text += CHANGE_MARKS[role].format(piece) if role in CHANGE_MARKS else piece
        if "\n" not in text:
            return text
        if line.flat:
            return safe_line(text)
        hanging = " " * cells(text[:lead]) if line.hanging is None else plain(line.hanging)
        return safe_line(text[:lead]) + text[lead:].replace("\n", "\n" + hanging)
