"""Turns a checked row into the event that stays in memory."""

from datetime import datetime
from sys import intern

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


def slim(row: Row, at: datetime, w: str, origin: Origin, line: int, last_id: str = "") -> Event | None:
    """None if the row lacks a field that its type requires.

    This runs once for every line, so the commonest types come first and arguments are positional. Strings that
    repeat are shared, or they would be much of a session's weight: `last_id` is that of the writer's previous event.
    """
    kind, turn = row.type, row.turn_id
    if turn is not None:
        turn = intern(turn)
    if kind == ACTION:
        if turn is None or row.name is None or row.kind is None:
            return None
        name, causes = intern(row.name), row.caused_by and tuple(map(intern, row.caused_by))
        return Event(ACTION, row.id, row.ts, at, w, row.seq, origin, line, turn, None, name, None, causes, row.call_id)
    if kind == RESULT:
        if row.action_id is None or row.status is None:
            return None
        status = intern(row.status)
        target = last_id if row.action_id == last_id else row.action_id
        return Event(RESULT, row.id, row.ts, at, w, row.seq, origin, line, turn, None, None, status, None, target)
    if kind == MESSAGE:
        if row.user_id is None or row.text is None:
            return None
        return Event(MESSAGE, intern(row.id), row.ts, at, w, row.seq, origin, line, None, intern(row.user_id))
    event = Event(intern(kind), row.id, row.ts, at, w, row.seq, origin, line, turn)
    if kind == TURN_START:
        event.causes = row.context_message_ids and tuple(map(intern, row.context_message_ids))
        event.id = intern(row.id)
        return None if turn is None else event
    if kind == OUTPUT:
        event.causes, event.target = row.caused_by, row.call_id
        return None if turn is None or row.text is None else event
    if kind == TURN_END:
        event.status = row.status and intern(row.status)
        return None if turn is None else event
    return _rare(row, event)


def _rare(row: Row, event: Event) -> Event | None:
    envelope = event.type, event.id, event.ts, event.at, event.w, event.seq, event.origin, event.line
    model = row.model and intern(row.model)
    if event.type == REQUEST:
        return Call(*envelope, event.turn_id, row.user_id, model=model, rev=row.rev and intern(row.rev))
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
