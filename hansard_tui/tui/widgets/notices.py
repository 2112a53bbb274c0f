"""A live list of events from any session. The cursor stays on its entry as others come and go."""

from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from textual.message import Message

from hansard_tui.present.lines import Line
from hansard_tui.present.listing import Notice, Row, notice_line
from hansard_tui.tui.widgets.picker import Picker


class Entry(NamedTuple):
    line: Line
    name: str
    path: Path
    event_id: str | None
    level: str = ""

    @property
    def identity(self) -> Hashable:
        return self[1:]


class Notices(Picker):
    class Opened(Message):
        def __init__(self, entry: Entry) -> None:
            super().__init__()
            self.name, self.path, self.event_id = entry.name, entry.path, entry.event_id

    entries: Sequence[Entry] = ()

    @property
    def entry(self) -> Entry | None:
        return self.entries[self.selected] if self.selected is not None and self.is_stop(self.selected) else None

    def show_notices(self, notices: Sequence[Notice], rows: Mapping[str, Row], otherwise: list[Line]) -> None:
        lines = [notice_line(notice, rows.get(notice.name)) for notice in notices]
        pairs = zip(lines, notices, strict=True)
        entries = [Entry(line, each.name, each.path, each.event_id, each.level) for line, each in pairs]
        self.show_entries(entries, [] if entries else otherwise)

    def show_entries(self, entries: Sequence[Entry], after: list[Line]) -> None:
        chosen = self.entry.identity if self.entry and self.has_focus else None
        is_same = entries == self.entries
        self.entries, self.options = entries, range(len(entries))
        self.show([*(entry.line for entry in entries), *after], keep_place=is_same or self.has_focus)
        place = next((number for number, entry in enumerate(entries) if entry.identity == chosen), None)
        if place is not None and not is_same:
            self.select(place)

    def to_next(self, level: str, step: int) -> bool:
        here = self.selected or 0
        places = ((here + step * distance) % len(self.entries) for distance in range(1, len(self.entries) + 1))
        place = next((place for place in places if self.entries[place].level == level), None)
        if place is not None:
            self.select(place)
        return place is not None

    def choose(self, number: int) -> None:
        if self.is_stop(number):
            self.post_message(self.Opened(self.entries[number]))
