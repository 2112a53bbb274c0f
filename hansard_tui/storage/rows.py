"""What the index keeps of an event: facts from the log, with corrections applied, and never a verdict."""

from bisect import bisect_left
from collections.abc import Callable, Iterable
from datetime import datetime
from operator import attrgetter
from typing import Any

import msgspec
from msgspec import Struct

from hansard_tui.attribution.rules import Rules
from hansard_tui.attribution.verdict import Cause
from hansard_tui.log.events import ATTRIBUTED, CORRECTION, DAWN, NOTE, Event, Record
from hansard_tui.log.memory import MemoryLog
from hansard_tui.sessions.session import Session
from hansard_tui.storage.words import unescaped

DISPUTED = "disputed"  # the status of a message whose id a different message also claims
_CHECKED_AT_ONCE = 1024


class RuleRow(Struct, array_like=True, gc=False):
    """What the attribution rules read. Every event has one, so a cause needs no session to be opened."""

    sid: str
    position: int
    id: str
    type: str
    ts: datetime | None
    placed_at: datetime | None
    writer: str
    turn_id: str | None
    user_id: str | None
    tool: str | None
    status: str | None
    causes: list[str] | None
    target: str | None


class IndexRow(RuleRow, gc=False):
    """Adds what a search reads. Its fields are the columns of the Parquet files; docs/archive.md describes each."""

    findable: bool = False
    entities: list[str] | None = None
    text: str | None = None
    args: str | None = None
    result_status: str | None = None
    result: str | None = None
    more_words: str | None = None
    rev: str | None = None
    rev_name: str | None = None
    model: str | None = None
    model_asked: str | None = None
    call_user_id: str | None = None

    @property
    def time(self) -> datetime:
        return self.ts or self.placed_at or DAWN

    def prose(self) -> str:
        """All that a search for words looks through. The bars keep a phrase from running across two fields."""
        fields = (self.text, self.tool, unescaped(self.args or ""), unescaped(self.result or ""), self.more_words)
        return " | ".join([*filter(None, fields), *(self.entities or ())])


def spellable(text: str) -> str:
    """Lone surrogates as escapes, since neither SQLite nor Parquet can hold them."""
    return text.encode(errors="backslashreplace").decode()


def storable(rows: list[IndexRow]) -> list[IndexRow]:
    try:
        for start in range(0, len(rows), _CHECKED_AT_ONCE):
            msgspec.msgpack.encode(rows[start : start + _CHECKED_AT_ONCE])
    except UnicodeEncodeError:
        return [IndexRow(*map(_storable, msgspec.structs.astuple(row))) for row in rows]
    return rows


def _storable(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(spellable, value))
    return spellable(value) if isinstance(value, str) else value


class _Texts:
    """The rules read a payload only to tell apart two messages that claim one id."""

    name = "the index"

    def record(self, event: Event) -> Record:
        return {"text": event.seq if event.status == DISPUTED else None}


def judge_of(rows: Iterable[RuleRow]) -> Callable[[RuleRow], Cause | None]:
    """Runs today's rules over rows of one session, in order. Only an action or output has a cause."""
    origin = _Texts()
    events = [
        Event(
            NOTE if row.type == CORRECTION else row.type,  # it has been applied already
            row.id, row.ts, row.placed_at or DAWN, row.writer, row.position, origin, row.position,
            row.turn_id, row.user_id, row.tool, row.status, row.causes, row.target,
        )
        for row in rows
    ]  # fmt: skip
    session = Session(MemoryLog())
    session.index.add(events)
    rules = Rules.of(session.view(raw=True))

    def cause_of(row: RuleRow) -> Cause | None:
        event = events[bisect_left(events, row.position, key=attrgetter("seq"))]
        return rules.cause(event) if row.type in ATTRIBUTED else None

    return cause_of
