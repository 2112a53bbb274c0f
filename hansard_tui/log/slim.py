"""Turns a checked row into the event that stays in memory."""

from datetime import datetime
from typing import Any

from hansard_tui.log.events import (
    ACTION,
    CORRECTION,
    JOIN,
    LEAVE,
    MESSAGE,
    NOTE,
    OUTPUT,
    REQUEST,
    RESPONSE,
    RESULT,
    TURN_END,
    TURN_START,
    Call,
    Correction,
    Event,
    Origin,
)
from hansard_tui.log.schema import Row

_MOST_SHARED = 40_000
# Strings that repeat would be much of a session's weight. `sys.intern` never frees one on Python 3.12.3.
_lately_read: dict[Any, Any] = {}
_shared = _lately_read.setdefault


def slim(row: Row, at: datetime, w: str, origin: Origin, line: int, last_id: str = "") -> Event | None:
    """None if the row lacks a field that its type requires. `last_id` is that of the writer's previous event.

    This runs once for every line, so the commonest types come first and arguments are positional.
    """
    kind, turn = row.type, _shared(row.turn_id, row.turn_id)
    if kind == ACTION:
        if turn is None or row.name is None or row.kind is None:
            return None
        name, causes = _shared(row.name, row.name), row.caused_by and _shared_ids(row.caused_by)
        return Event(ACTION, row.id, row.ts, at, w, row.seq, origin, line, turn, None, name, None, causes, row.call_id)
    if kind == RESULT:
        if row.action_id is None or row.status is None:
            return None
        status = _shared(row.status, row.status)
        target = last_id if row.action_id == last_id else row.action_id
        return Event(RESULT, row.id, row.ts, at, w, row.seq, origin, line, turn, None, None, status, None, target)
    if len(_lately_read) > _MOST_SHARED:
        _lately_read.clear()
    if kind == MESSAGE:
        if row.user_id is None or row.text is None:
            return None
        user_id = _shared(row.user_id, row.user_id)
        return Event(MESSAGE, _shared(row.id, row.id), row.ts, at, w, row.seq, origin, line, None, user_id)
    event = Event(_shared(kind, kind), row.id, row.ts, at, w, row.seq, origin, line, turn)
    if kind == TURN_START:
        event.causes = row.context_message_ids and _shared_ids(row.context_message_ids)
        event.id = _shared(row.id, row.id)
        return None if turn is None else event
    if kind == OUTPUT:
        event.causes, event.target = row.caused_by, row.call_id
        return None if turn is None or row.text is None else event
    if kind == TURN_END:
        event.status = _shared(row.status, row.status)
        return None if turn is None else event
    return _rare(row, event)


def _shared_ids(ids: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(map(_shared, ids, ids))


def _rare(row: Row, event: Event) -> Event | None:
    envelope = event.type, event.id, event.ts, event.at, event.w, event.seq, event.origin, event.line
    model = _shared(row.model, row.model)
    if event.type == REQUEST:
        return Call(*envelope, event.turn_id, row.user_id, model=model, rev=_shared(row.rev, row.rev))
    if event.type == RESPONSE:
        if row.call_id is None:
            return None
        return Call(*envelope, event.turn_id, status=row.status, target=row.call_id, model=model)
    if event.type == CORRECTION:
        if row.target_id is None or row.field is None or row.user_id is None:
            return None
        return Correction(*envelope, user_id=row.user_id, target=row.target_id, field=row.field, value=row.value)
    if event.type in (JOIN, LEAVE):
        return None if row.user_id is None else Event(*envelope, user_id=row.user_id)
    return None if event.type == NOTE and row.text is None else Event(*envelope)
