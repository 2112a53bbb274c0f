"""Which corrections apply, and what they change in an event."""

from typing import Any

from hansard_tui.log.events import CORRECTION, Correction, Event
from hansard_tui.log.schema import ENVELOPE, FIELDS, expected, fits

# The fields that an `Event` holds in memory, by their name in the log.
ATTRIBUTE_OF = {
    "turn_id": "turn_id",
    "user_id": "user_id",
    "name": "name",
    "status": "status",
    "caused_by": "causes",
    "context_message_ids": "causes",
    "action_id": "target",
    "call_id": "target",
    "model": "model",
    "rev": "rev",
}


def refusal(target: Event | None, field: str, value: Any) -> str | None:
    """Why a correction cannot be applied, or None if it can."""
    if target is None:
        return "its target is not in this session"
    if target.type == CORRECTION:
        return "a correction cannot be corrected; correct the original event again"
    if field in ENVELOPE:
        return f"{field} is part of the envelope, which cannot be corrected"
    fields = FIELDS.get(target.type, {})
    if field not in fields:
        return f"{target.type} has no field {field}" + (f"; it has {', '.join(fields)}" if fields else "")
    if not fits(value, fields[field]):
        return f"{field} must be {expected(fields[field])}"
    return None


def applies(correction: Correction, target: Event) -> bool:
    return refusal(target, correction.field, correction.value) is None
