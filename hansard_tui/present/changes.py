"""A word-level diff as lines: changed lines with a little context, and what only moved or stayed folded."""

import unicodedata
from bisect import bisect_right
from itertools import accumulate, groupby
from operator import attrgetter

from msgspec.structs import replace

from hansard_tui.present.format import count, preview
from hansard_tui.present.lines import CHANGE_MARKS, Line, Span
from hansard_tui.present.safe import reveal
from hansard_tui.text.moves import Passage
from hansard_tui.text.textdiff import Change

_CONTEXT_ROWS = 1
_LONGEST_CONTEXT = 240  # characters; a longer unchanged stretch of one line is folded too
_KEPT_BESIDE_CHANGE = 80
_MOST_SPACING_MARKED = 8
_OPENING = 40
_ADDED, _REMOVED, _EDITED = ("+", "ok"), ("−", "error"), ("~", "warning")
_MOVED, _UNCHANGED, _RULE = ("↕", "accent"), (" ", ""), ("│ ", "dim")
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
        self.moved_in: Passage | None = None


class _Layout:
    def __init__(self, old: str, new: str, passages: list[Passage]) -> None:
        self.rows: list[_Row] = []
        self._old, self._new = old, new
        changes = [change for passage in passages for change in passage.changes]
        self._has_moves = any(passage.moved for passage in passages)
        self._has_words = not all(change.spacing for change in changes)
        self._crowded = sum(change.spacing and not _is_rewrap(change) for change in changes) > _MOST_SPACING_MARKED
        for passage in passages:
            self._lay_out(passage)

    def _lay_out(self, passage: Passage) -> None:
        first, old_at, new_at = len(self.rows), passage.old_start, passage.new_start
        self.rows.append(_Row(old_at, new_at))
        for change in passage.changes:
            self._same(self._new[new_at : change.new_start], old_at, new_at)
            old_at, new_at = change.old_end, change.new_end
            if self._is_noise(change):
                self._respaced(change)
            else:
                self._changed(change)
        self._same(self._new[new_at : passage.new_end], old_at, new_at)
        if not self.rows[-1].both:
            self.rows.pop()
        if passage.moved:
            for row in self.rows[first:]:
                row.moved_in = passage

    def _is_noise(self, change: Change) -> bool:
        """White space that would bury the real changes if it were marked like them."""
        if not change.spacing:
            return False
        if self._has_moves and not (change.old + change.new).strip("\n"):  # the blank lines that a move leaves
            return True
        return (self._has_words or self._has_moves) and (self._crowded or _is_rewrap(change))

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

    def _changed(self, change: Change) -> None:
        row, old, new = self.rows[-1], self._old, self._new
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
    """A line's number and its sign, behind a rule, so that a dash in the text does not read as a sign."""

    def __init__(self, text: str) -> None:
        self._starts = list(accumulate([len(row) + 1 for row in text.split("\n")], initial=0))
        self._width = len(str(len(self._starts) - 1))

    def number_at(self, offset: int) -> int:
        return bisect_right(self._starts, offset)

    def line(self, spans: list[Span], sign: Span, at: int | None = None) -> Line:
        """It is numbered if it is `at` the start of a line, or is changed."""
        changed, label = sign in (_ADDED, _REMOVED, _EDITED), ""
        if at is not None and (changed or self._starts[self.number_at(at) - 1] == at):
            label = str(self.number_at(at))
        numbered = [(f"{label:>{self._width}} ", "strong" if changed else "dim"), sign, _RULE]
        return Line(spans, numbered, [(" " * (self._width + 1), ""), sign, _RULE])


class _Drawing:
    def __init__(self, old: str, new: str, wide: bool) -> None:
        self._new, self._wide = new, wide
        self._old_gutter, self._new_gutter = _Gutter(old), _Gutter(new)
        self._first_gutter = self._old_gutter if wide else self._new_gutter

    def move(self, passage: Passage, rows: list[_Row]) -> list[Line]:
        """A heading, which holds the passage unless that was edited too."""
        text = self._new[passage.new_start : passage.new_end].strip()
        lines = count(text.count("\n") + 1, "line") if "\n" in text else count(len(text.split()), "word")
        was, now = self._old_gutter.number_at(passage.old_start), self._new_gutter.number_at(passage.new_start)
        spans = [(f"{lines} moved from line {was:,} to {now:,}", "accent")]
        if edits := sum(not change.spacing for change in passage.changes):
            spans.append((f", with {count(edits, 'edit')}", "warning"))
        spans.append((f": {preview(text.splitlines()[0], _OPENING)}", "dim"))
        heading = self._first_gutter.line(spans, _MOVED)
        if edits:
            return [heading, *self.with_context(rows)]
        return [replace(heading, change=True, folded=[replace(heading, change=True), *map(self._row, rows)])]

    def with_context(self, rows: list[_Row]) -> list[Line]:
        shown = [row.changed for row in rows]
        for index in [index for index, row in enumerate(rows) if row.changed]:
            for near in range(max(0, index - _CONTEXT_ROWS), min(len(rows), index + _CONTEXT_ROWS + 1)):
                shown[near] = shown[near] or rows[near].length <= _LONGEST_CONTEXT
        lines: list[Line] = []
        for visible, group in groupby(zip(shown, rows, strict=True), key=lambda pair: pair[0]):
            run = [row for _, row in group]
            if visible or (len(run) == 1 and run[0].length <= _KEPT_BESIDE_CHANGE):
                lines += map(self._row, run)
            else:
                fold = self._first_gutter.line([(_fold_text(run), "dim")], _sign([], run[0]))
                lines.append(replace(fold, folded=list(map(self._row, run))))
        return lines

    def _row(self, row: _Row) -> Line:
        spans = row.new if self._wide else row.both
        if row.changed:
            spans = [(text if role else reveal(text), role) for text, role in spans]
        removed_whole = row.changed and not row.new
        line = self._new_gutter.line(spans, _sign(spans, row, self._wide), None if removed_whole else row.new_at)
        if self._wide:
            added_whole = row.changed and not row.old
            left = self._old_gutter.line(row.old, _sign(row.old, row, True), None if added_whole else row.old_at)
            left.beside, line = line, left
        line.change = row.changed
        return line


def _sign(spans: list[Span], row: _Row, is_one_side: bool = False) -> Span:
    roles = {role for text, role in spans if role in CHANGE_MARKS or text.strip()} if row.changed else set()
    if is_one_side:
        roles &= CHANGE_MARKS.keys()
    if not roles:
        return _MOVED if row.moved_in else _UNCHANGED
    if roles == {"added"}:
        return _ADDED
    return _REMOVED if roles == {"removed"} else _EDITED


def change_lines(old: str, new: str, passages: list[Passage], wide: bool) -> list[Line]:
    """Numbered by the new text's lines; when `wide`, the old text is on the left with numbers of its own."""
    drawing, lines = _Drawing(old, new, wide), []
    for moved_in, group in groupby(_Layout(old, new, passages).rows, key=attrgetter("moved_in")):
        rows = list(group)
        lines += drawing.move(moved_in, rows) if moved_in else drawing.with_context(rows)
    return lines


def _fold_text(rows: list[_Row]) -> str:
    amount = count(len(rows), "line") if len(rows) > 3 or all(row.length <= _LONGEST_CONTEXT for row in rows) else ""
    amount = amount or count(sum(row.length for row in rows), "character")
    return f"… {amount}, " + ("white space only" if any(row.respaced for row in rows) else "unchanged")
