"""The fields of a Codex record that are needed while reading, and what a fork's file owes to its parent."""

from datetime import datetime
from typing import Any

from msgspec import Raw, Struct

from hansard_tui.conversation.values import text_of
from hansard_tui.sources.slim import raw_value

TASK_STARTS = ("task_started", "turn_started")


class Passthrough(Struct, gc=False):
    content_item_kinds: list[str] | None = None


class Kind(Struct, gc=False):
    type: str = ""


class Counts(Struct, gc=False):
    total_token_usage: Raw = Raw()


class Item(Struct, gc=False):
    type: str = ""
    role: str | None = None
    name: str | None = None
    call_id: str | None = None
    turn_id: str | None = None
    kind: str | None = None
    item: Kind | None = None
    content: Raw = Raw()
    arguments: Raw = Raw()
    output: Any = None
    info: Counts | None = None
    internal_chat_message_metadata_passthrough: Passthrough | None = None


class Line(Struct, gc=False):
    type: str = ""
    timestamp: datetime | None = None
    payload: Item | None = None
    ordinal: int | None = None  # its place in the thread, counting what the thread inherited


class Lineage(Struct):
    """Which records of a rollout are its own."""

    first_ordinal: int = 0  # of its first line
    own_start: int = 0  # the ordinal at which its own records begin, where that is given
    parents_marks: set[object] = set()  # otherwise its records are copies for as long as they are among these
    # Only for a rollout that is read as a fork's parent:
    marks: set[object] | None = None
    end: int | None = None  # the ordinal at which the fork left it

    def ordinal(self, record: Line, line: int) -> int:
        return self.first_ordinal + line - 1 if record.ordinal is None else record.ordinal

    def is_copy(self, record: Line, line: int) -> bool:
        """Asked of each record in turn."""
        if record.payload and (self.parents_marks or self.marks is not None):
            mark = _mark(record.payload)
            if mark is not None and self.marks is not None:
                self.marks.add(mark)
            if mark is not None and mark not in self.parents_marks:
                self.parents_marks = set()
        return bool(self.parents_marks) or (self.own_start > 0 and self.ordinal(record, line) < self.own_start)


def _mark(item: Item) -> object:
    """What a record shares with its copy, whose time and spelling may differ. None if it has no such thing."""
    if item.type in TASK_STARTS:
        return item.turn_id
    if item.type == "message":
        return item.role, hash(text_of(raw_value(item.content)))
    return item.call_id if item.type.endswith("_call") else None
