"""The Markers pane: kinds of trouble, each of which opens to list its events."""

from collections.abc import Callable, Collection, Iterable

from hansard_tui.present.lines import Line
from hansard_tui.tui.widgets.document import Document

Sections = Callable[[Collection[str]], Iterable[tuple[str, Line, list[Line]]]]


class MarkersPane(Document):
    def __init__(self, id: str) -> None:
        super().__init__(id=id)
        self._kinds_opened: set[str] = set()
        self._kinds: list[str] = []  # the kind that each line is under
        self._sections: Sections = lambda _: ()
        self._if_empty: list[Line] = []

    def show_sections(self, sections: Sections, if_empty: list[Line]) -> None:
        self._sections, self._if_empty = sections, if_empty
        was = self.selected
        chosen = (self._kinds[was], self.lines[was].link) if was is not None and was < len(self._kinds) else None
        lines: list[Line] = []
        self._kinds = []
        for kind, title, entries in sections(self._kinds_opened):
            lines += [title, *entries]
            self._kinds += [kind] * (1 + len(entries))
        # Lines come and go above the cursor as the session grows.
        places = (n for n, line in enumerate(lines) if (self._kinds[n], line.link) == chosen)
        self.selected = next(places, None)
        self.show(lines or if_empty, keep_place=True)

    def choose(self, number: int) -> None:
        if self.lines[number].folded is None:
            super().choose(number)
        else:
            self._kinds_opened ^= {self._kinds[number]}
            self.show_sections(self._sections, self._if_empty)
            kind_rows = self._kinds.count(self._kinds[number])
            self.select(number + min(kind_rows - 1, 2))
            self.select(number)
