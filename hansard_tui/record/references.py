"""How a caller names an earlier event: by its id, or by anything that has one."""

from collections.abc import Iterable
from pathlib import Path
from typing import Protocol, cast

from msgspec import Struct

from hansard_tui.log.events import RESULT, Record
from hansard_tui.record.earlier import records_with


class HasId(Protocol):
    @property
    def id(self) -> str: ...


Reference = str | HasId
References = Reference | Iterable[Reference]


class MessageRef(Struct, frozen=True):
    id: str
    user_id: str


class OutputRef(Struct, frozen=True):
    id: str


class ResultRef(Struct, frozen=True):
    id: str
    action_id: str


def id_of(reference: Reference) -> str:
    found = reference if isinstance(reference, str) else getattr(reference, "id", None)
    if not isinstance(found, str):
        raise TypeError(f"expected an id or a handle that has one, not {type(reference).__name__}")
    return found


def ids_of(references: References | None) -> list[str] | None:
    """None (nothing declared) stays apart from [] (declared empty)."""
    if references is None:
        return None
    return [id_of(reference) for reference in _each(references)]


def cause_fields(causes: References | None, folder: Path) -> Record:
    """`hansard` takes only messages in `caused_by`, so results go in a field of their own, named by their actions."""
    if causes is None:
        return {"caused_by": None}
    messages, actions = [], []
    for cause in _each(causes):
        if type(cause) is MessageRef:
            messages.append(cause.id)
        elif action_id := _action_of(cause, folder):
            actions.append(action_id)
        else:
            messages.append(id_of(cause))
    if not actions:
        return {"caused_by": messages}
    return {"caused_by": messages, "caused_by_results": list(dict.fromkeys(actions))}


def _each(references: References) -> Iterable[Reference]:
    if isinstance(references, str) or hasattr(references, "id"):
        return [cast(Reference, references)]
    return references


def _action_of(cause: Reference, folder: Path) -> str | None:
    """The action that `cause` is, or is the result of."""
    if hasattr(cause, "action_id"):
        return id_of(cause.action_id)
    event_id = id_of(cause)
    if hasattr(cause, "result") or event_id.startswith("a_"):
        return event_id
    if event_id.startswith("r_"):
        for record in records_with(folder, event_id):
            if record["type"] == RESULT and record["id"] == event_id:
                return str(record["action_id"])
    return None
