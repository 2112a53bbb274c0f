"""A word-level diff as lines: changed lines with a little context, and the rest folded."""

import unicodedata
from bisect import bisect_right
from itertools import accumulate, groupby

from hansard_tui.present.format import count
from hansard_tui.present.lines import Line, Span
from hansard_tui.present.safe import reveal
from hansard_tui.text.textdiff import Change

_CONTEXT_ROWS = 1
_LONGEST_CONTEXT = 240  # characters; a longer unchanged stretch of one line is folded too
_KEPT_BESIDE_CHANGE = 80
_MOST_SPACING_MARKED = 8
_SPACES_SHOWN = str.maketrans({" ": "·", "\n": "↵\n"})


class _Row:
    """Starts a line of the texts, or goes on with one that is too long to keep together."""

    def __init__(self, old_at: int, new_at: int) -> None:
        self.old_at, self.new_at = old_at, new_at
        self.old: list[Span] = []
        self.new: list[Span] = []
        self.both: list[Span] = []
        self.changed = False
        self.respaced = False  # it differs, but only in white space that is not marked as a change
        self.length = 0


class _Layout:
    def __init__(self, old: str, new: str, changes: list[Change]) -> None:
        self.rows = [_Row(0, 0)]
        has_words = any(not change.spacing for change in changes)
        crowded = sum(change.spacing and not _is_rewrap(change) for change in changes) > _MOST_SPACING_MARKED
        old_at = new_at = 0
        for change in changes:
            self._same(new[new_at : change.new_start], old_at, new_at)
            old_at, new_at = change.old_end, change.new_end
            if change.spacing and has_words and (crowded or _is_rewrap(change)):
                self._respaced(change)
            else:
                self._changed(change, old, new)
        self._same(new[new_at:], old_at, new_at)
        if not self.rows[-1].both:
            self.rows.pop()

    def _same(self, text: str, old_at: int, new_at: int) -> None:
        *whole, rest = text.split("\n")
        for piece in whole:
            self._same_in_line(piece, old_at, new_at)
            old_at, new_at = old_at + len(piece) + 1, new_at + len(piece) + 1
            self.rows.append(_Row(old_at, new_at))
        self._same_in_line(rest, old_at, new_at)

    def _same_in_line(self, text: str, old_at: int, new_at: int) -> None:
        if len(text) > _LONGEST_CONTEXT + 2 * _KEPT_BESIDE_CHANGE:
            start = text.rfind(" ", 0, _KEPT_BESIDE_CHANGE) + 1 or _KEPT_BESIDE_CHANGE
            end = text.find(" ", -_KEPT_BESIDE_CHANGE) + 1 or len(text) - _KEPT_BESIDE_CHANGE
            self._add(text[:start])
            for at, piece in ((start, text[start:end]), (end, text[end:])):
                self.rows.append(_Row(old_at + at, new_at + at))
                self._add(piece)
        elif text:
            self._add(text)

    def _add(self, text: str) -> None:
        row = self.rows[-1]
        span = (text.removesuffix("\r"), "")
        row.old.append(span)
        row.new.append(span)
        row.both.append(span)
        row.length += len(text)

    def _respaced(self, change: Change) -> None:
        row = self.rows[-1]
        row.respaced = True
        was, now = (reveal(text).translate(_SPACES_SHOWN).replace("\n", "") for text in (change.old, change.new))
        row.old.append((" " if change.old == " " else was, "dim"))
        row.new.append((" " if change.new == " " else now, "dim"))
        row.both.append((now or was, "dim"))
        if "\n" in change.new:
            self.rows.append(_Row(change.old_end, change.new_end))

    def _changed(self, change: Change, old: str, new: str) -> None:
        row = self.rows[-1]
        row.changed = True
        before = old[change.old_start - 1 : change.old_start] + new[change.new_start - 1 : change.new_start]
        ends_row = not before.strip("\n") and all(text.endswith("\n") for text in (change.old, change.new) if text)
        alike = not (change.old + change.new).isascii() and _look_alike(change.old, change.new)
        for text, role, side in ((change.old, "removed", row.old), (change.new, "added", row.new)):
            if text:
                shown = reveal(_escaped(text) if alike else text)
                shown = shown.translate(_SPACES_SHOWN) if change.spacing else shown
                ends_text = change.old_end == len(old) and change.new_end == len(new) and change.spacing
                shown = shown.removesuffix("\n") if ends_row or ends_text else shown
                # A line that is put in after another starts on a row of its own, as does its mark.
                spans = [("\n", ""), (shown[1:], role)] if shown.startswith("\n") else [(shown, role)]
                side += spans
                row.both += spans
        if ends_row:
            self.rows.append(_Row(change.old_end, change.new_end))


def _is_rewrap(change: Change) -> bool:
    return bool(change.old and change.new) and change.old.count("\n") + change.new.count("\n") == 1


def _look_alike(old: str, new: str) -> bool:
    """Composed against decomposed accents, or a Greek or Cyrillic letter in a Latin word."""
    if unicodedata.normalize("NFC", old) == unicodedata.normalize("NFC", new):
        return True
    swapped = [sorted(pair) for pair in zip(old, new, strict=False) if pair[0] != pair[1]]
    mixed = all(low.isascii() and "\u0370" <= high <= "\u04ff" for low, high in swapped)
    return len(old) == len(new) > len(swapped) and mixed


def _escaped(text: str) -> str:
    return "".join([character if character.isascii() else f"‹U+{ord(character):04X}›" for character in text])


class _Gutter:
    def __init__(self, text: str) -> None:
        self._starts = list(accumulate([len(row) + 1 for row in text.split("\n")], initial=0))
        self._width = len(str(len(self._starts) - 1))
        self.blank: list[Span] = [(" " * (self._width + 1), "")]

    def line(self, spans: list[Span], at: int, changed: bool) -> Line:
        number = bisect_right(self._starts, at)
        label = str(number) if self._starts[number - 1] == at or changed else ""
        return Line(spans, [(f"{label:>{self._width}} ", "strong" if changed else "dim")])


def change_lines(old: str, new: str, changes: list[Change], wide: bool) -> list[Line]:
    """Numbered by the new text's lines; when `wide`, the old text is on the left with numbers of its own."""
    rows = _Layout(old, new, changes).rows
    new_gutter = _Gutter(new)
    old_gutter = _Gutter(old) if wide else new_gutter

    def drawn(row: _Row) -> Line:
        spans = row.new if wide else row.both
        if row.changed:
            spans = [(text if role else reveal(text), role) for text, role in spans]
        removed_whole = row.changed and not row.new
        right = Line(spans, new_gutter.blank) if removed_whole else new_gutter.line(spans, row.new_at, row.changed)
        if not wide:
            return right
        left = old_gutter.line(row.old, row.old_at, row.changed) if row.old or not row.changed else Line([])
        left.beside = right
        return left

    shown = [row.changed for row in rows]
    for index in [index for index, row in enumerate(rows) if row.changed]:
        for near in range(max(0, index - _CONTEXT_ROWS), min(len(rows), index + _CONTEXT_ROWS + 1)):
            shown[near] = shown[near] or rows[near].length <= _LONGEST_CONTEXT
    lines: list[Line] = []
    for visible, group in groupby(zip(shown, rows, strict=True), key=lambda pair: pair[0]):
        run = [row for _, row in group]
        if visible or (len(run) == 1 and run[0].length <= _KEPT_BESIDE_CHANGE):
            lines += map(drawn, run)
        else:
            lines.append(Line([(_fold_text(run), "dim")], old_gutter.blank, folded=list(map(drawn, run))))
    return lines


def _fold_text(rows: list[_Row]) -> str:
    amount = count(len(rows), "line") if len(rows) > 3 or all(row.length <= _LONGEST_CONTEXT for row in rows) else ""
    amount = amount or count(sum(row.length for row in rows), "character")
    return f"… {amount}, " + ("white space only" if any(row.respaced for row in rows) else "unchanged")
