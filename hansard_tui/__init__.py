"""Record what an agent did and saw, and find out who caused it."""

from importlib import import_module
from typing import TYPE_CHECKING

from hansard_tui.version import __version__

if TYPE_CHECKING:
    from hansard_tui.api import (
        AgentAction,
        AgentActionResult,
        AgentOutput,
        Answer,
        Attribution,
        Candidate,
        Correction,
        CorruptLogError,
        Event,
        Influence,
        Message,
        Note,
        ParticipantJoin,
        ParticipantLeave,
        Reason,
        SchemaVersionError,
        TurnEnd,
        TurnStart,
        UnknownEvent,
        WriterEnd,
        WriterStart,
        answer,
        apply_corrections,
        attribute,
        event_from_json,
        read_events,
        read_session,
    )
    from hansard_tui.errors import HansardError, SessionClosedError, WriterError
    from hansard_tui.record.calls import ModelCall
    from hansard_tui.record.capture import capture
    from hansard_tui.record.recorder import SessionRecorder as Session
    from hansard_tui.record.recorder import SessionRecorder as session
    from hansard_tui.record.references import MessageRef, OutputRef, ResultRef
    from hansard_tui.record.scope import current_turn, describe
    from hansard_tui.record.turn import ActionRef, Turn
    from hansard_tui.secrets.redaction import DEFAULT_REDACTOR, Redactor

__all__ = [
    "DEFAULT_REDACTOR",
    "ActionRef",
    "AgentAction",
    "AgentActionResult",
    "AgentOutput",
    "Answer",
    "Attribution",
    "Candidate",
    "Correction",
    "CorruptLogError",
    "Event",
    "HansardError",
    "Influence",
    "Message",
    "MessageRef",
    "ModelCall",
    "Note",
    "OutputRef",
    "ParticipantJoin",
    "ParticipantLeave",
    "Reason",
    "Redactor",
    "ResultRef",
    "SchemaVersionError",
    "Session",
    "SessionClosedError",
    "Turn",
    "TurnEnd",
    "TurnStart",
    "UnknownEvent",
    "WriterEnd",
    "WriterError",
    "WriterStart",
    "__version__",
    "answer",
    "apply_corrections",
    "attribute",
    "capture",
    "current_turn",
    "describe",
    "event_from_json",
    "read_events",
    "read_session",
    "session",
]

# Each is imported on first use, so that a command pays only for what it needs. Other names are in `api`.
_HOMES = {
    "HansardError": "errors",
    "ModelCall": "record.calls",
    "capture": "record.capture",
    "SessionClosedError": "errors",
    "WriterError": "errors",
    "DEFAULT_REDACTOR": "secrets.redaction",
    "Redactor": "secrets.redaction",
    "current_turn": "record.scope",
    "describe": "record.scope",
    "MessageRef": "record.references",
    "Session": "record.recorder",
    "session": "record.recorder",
    "ActionRef": "record.turn",
    "OutputRef": "record.references",
    "ResultRef": "record.references",
    "Turn": "record.turn",
}
_NAMES_AT_HOME = {"Session": "SessionRecorder", "session": "SessionRecorder"}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        home = import_module(f"{__name__}.{_HOMES.get(name, 'api')}")
        value = globals()[name] = getattr(home, _NAMES_AT_HOME.get(name, name))
        return value

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
