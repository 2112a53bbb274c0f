"""Windows over a screen: a long text, the help, and the revision picker."""

import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import tzinfo
from itertools import zip_longest
from typing import ClassVar, TypeVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import ModalScreen

from hansard_tui.log.events import Event
from hansard_tui.present.glossary import glossary_lines
from hansard_tui.present.lines import Line, line
from hansard_tui.present.revisions import revision_row
from hansard_tui.revisions.uses import RevisionUse
from hansard_tui.search.fulltext import Search
from hansard_tui.tui.keys import Key, hints
from hansard_tui.tui.screens.base import ask, copy
from hansard_tui.tui.widgets.bars import KeyBar
from hansard_tui.tui.widgets.document import Document
from hansard_tui.tui.widgets.picker import Picker

_Result = TypeVar("_Result")
_TWO_COLUMNS_FROM = 104


class Dialog(ModalScreen[_Result]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,q", "dismiss", show=False)]

    def on_mount(self) -> None:
        self.app.clear_notifications()

    def on_click(self, event: events.Click) -> None:
        if event.widget is self:
            self.dismiss()


class _WholeText(Document):
    def action_edge(self, step: int) -> None:
        """A very long text is in pages, and ends in the last."""
        if step > 0 and self.lines and self.lines[-1].folded is not None:
            self.choose(len(self.lines) - 1)
        super().action_edge(step)


class Reader(Dialog[Event]):
    """Opens at the first match of `pattern`, if there is one. It closes with the event of a link that is followed."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("o,question_mark", "dismiss", show=False),
        Binding("y", "copy", show=False),
        Binding("slash", "search", show=False),
        Binding("n", "match(1)", show=False),
        Binding("N", "match(-1)", show=False),
    ]

    def __init__(self, title: str, lines: list[Line], pattern: re.Pattern[str] | None = None) -> None:
        super().__init__()
        self.document, self._key_bar = _WholeText(id="reader"), KeyBar()
        self.document.pattern = pattern
        self._heading, self._lines = title, lines

    def compose(self) -> ComposeResult:
        yield self.document
        yield self._key_bar

    def on_mount(self) -> None:
        self.document.set_tabs([("reader", self._heading)])
        self.document.show(self._lines)
        jump = ["Enter jump"] if any(each.link for each in self._lines) else []
        self._key_bar.show(hints("j scroll", *jump, "G", "/", "n", "y", "Esc close"))
        if self.document.pattern:
            self.call_after_refresh(self.document.find_next)

    def on_document_chosen(self, message: Document.Chosen) -> None:
        self.dismiss(message.event)

    def action_search(self) -> None:
        ask(self, "Search", "Plain text, in any letter case. n and N go to the next and previous.", self._search_for)

    def action_match(self, step: int, *, afresh: bool = False) -> None:
        self._key_bar.clear_message()
        if self.document.pattern is None:
            self.action_search()
        elif not self.document.find_next(step, afresh=afresh):
            self._key_bar.flash("No match in this text", "warning")

    def action_copy(self) -> None:
        self._key_bar.flash(copy(self, self.document.text, "this text"))

    def _search_for(self, text: str) -> None:
        self.document.pattern = Search(text).pattern if text else None
        self.document.refresh()
        if text:
            self.action_match(1, afresh=True)


def help_lines(groups: Mapping[str, Sequence[Key]], width: int) -> list[Line]:
    blocks = [[line(title, "heading"), *_key_lines(keys), line()] for title, keys in groups.items()]
    if width < _TWO_COLUMNS_FROM or len(groups) < 2:
        return [*(each for block in blocks for each in block), *glossary_lines()]
    left, right = ([each for block in half for each in block] for half in (blocks[:3], blocks[3:]))
    pairs = zip_longest(left, right, fillvalue=line())
    return [*(Line(ours.spans, ours.prefix, beside=theirs) for ours, theirs in pairs), *glossary_lines()]


def _key_lines(keys: Sequence[Key]) -> Iterator[Line]:
    return (Line([(key.help, "")], [(f"{key.shown:>7} ", "strong")]) for key in keys if key.shown)


class PickRevisions(Dialog[tuple[str, str]]):
    def __init__(self, uses: list[RevisionUse], zone: tzinfo | None) -> None:
        super().__init__()
        self._uses, self._zone = uses, zone
        self._old: int | None = None
        self._picker = Picker(id="picker")

    def compose(self) -> ComposeResult:
        yield self._picker
        yield KeyBar()

    def on_mount(self) -> None:
        self._picker.options = range(len(self._uses))
        self.query_one(KeyBar).show(hints("j move", "Enter pick", "Esc cancel"))
        self._list("Compare from which revision?")

    def on_picker_picked(self, message: Picker.Picked) -> None:
        if self._old is None:
            self._old = message.number
            self._list("…to which?")
            self._picker.select(message.number + 1 if message.number + 1 < len(self._uses) else message.number - 1)
        else:
            self.dismiss((self._uses[self._old].rev, self._uses[message.number].rev))

    def _list(self, title: str) -> None:
        rows = [revision_row(use, self._zone).spans for use in self._uses]
        marks = [("- ", "error") if number == self._old else ("  ", "") for number in range(len(rows))]
        self._picker.set_tabs([("picker", title)])
        self._picker.show([Line(spans, [mark]) for spans, mark in zip(rows, marks, strict=True)], keep_place=True)
