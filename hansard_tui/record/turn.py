"""A turn of the agent, and what it does in it."""

import os
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Self, Unpack

from msgspec import Struct

from hansard_tui.errors import WriterError
from hansard_tui.log.decode import dumps
from hansard_tui.log.events import ACTION, OUTPUT, RESULT, TURN_END
from hansard_tui.record import scope
from hansard_tui.record.calls import ModelCall
from hansard_tui.record.draft import Draft, error_text
from hansard_tui.record.references import OutputRef, Reference, References, ResultRef, cause_fields, id_of
from hansard_tui.wire.model import Reply

if TYPE_CHECKING:
    from hansard_tui.record.derived.filling import Filling
    from hansard_tui.record.recorder import SessionRecorder

LARGE_RESULT_BYTES = 64 * 1024
_PREVIEW_CHARS = 500
_PROPOSALS_KEPT = 256


class _Proposal(Struct):
    """What a reply asked for, and the agent has not done yet."""

    call_id: str
    tool: str | None  # None for text
    content: Any  # the arguments, or the text


def store_large_output(session: "SessionRecorder", result: Draft) -> None:
    output = result.fields.get("output")
    encoded = dumps(output)
    if len(encoded) > LARGE_RESULT_BYTES:
        with session.storing():
            result.fields["output_ref"] = session.objects.put(encoded)
        text = output if isinstance(output, str) else encoded[: 4 * _PREVIEW_CHARS].decode(errors="ignore")
        result.fields["output"] = text[:_PREVIEW_CHARS] + "…"


def as_args(arguments: Any) -> dict[str, Any]:
    """An action's arguments are an object, but a model may give a tool plain text."""
    if isinstance(arguments, dict | None):
        return arguments or {}
    return {"input": arguments}


class ActionRef(Struct, eq=False):
    _session: "SessionRecorder"
    id: str
    turn_id: str

    def result(
        self,
        *,
        status: str = "ok",
        output: Any = None,
        error: str | BaseException | None = None,
        duration_ms: float | None = None,
    ) -> ResultRef:
        session = self._session
        draft = session.draft({"action_id": self.id, "turn_id": self.turn_id})
        draft.add(status=status, output=output, error=error and error_text(error), duration_ms=duration_ms)
        store_large_output(session, draft)
        return ResultRef(session.write(RESULT, "r", draft), self.id)


class Turn:
    """Inside its `with` block, calls of a captured client are filed under it."""

    def __init__(self, session: "SessionRecorder", turn_id: str, context: list[str] | None = None) -> None:
        self.session = session
        self.id = turn_id
        self.context = context
        self.follows = session.activity.last_message
        self.prompt: str | None = None  # the message that its own task or thread recorded just before
        self.ended_before = session.activity.ended_elsewhere()
        self.ended = False
        self.filling: Filling | None = None
        self._pid = os.getpid()
        self._proposed: list[_Proposal] = []

    def model_call(
        self,
        *,
        request: bytes | str | Mapping[str, Any],
        api: str | None = None,
        headers: Mapping[str, str] | None = None,
        **details: Unpack[scope.Details],
    ) -> ModelCall:
        """Records a request that is about to be sent. Give the bytes to have them kept exactly."""
        here = scope.Scope(self.session, self)
        details = scope.details_for(here, here) | scope.checked(details)
        return ModelCall(self.session, self, api, headers).request(request, details)

    def action(
        self,
        *,
        kind: str,
        name: str,
        args: Mapping[str, Any] | None = None,
        caused_by: References | None = None,
        call: Reference | None = None,
        entities: Mapping[str, Any] | None = None,
    ) -> ActionRef:
        draft = self.session.draft({"turn_id": self.id, **cause_fields(caused_by, self.session.folder)})
        args = {} if args is None else args
        draft.add(kind=kind, name=name, args=args)
        if call or self._proposed:
            self._name_call(draft, call, name, draft.plain("args", args))
        return ActionRef(self.session, self.session.write(ACTION, "a", draft, entities), self.id)

    def output(
        self,
        *,
        text: str,
        caused_by: References | None = None,
        call: Reference | None = None,
        entities: Mapping[str, Any] | None = None,
    ) -> OutputRef:
        draft = self.session.draft({"turn_id": self.id, **cause_fields(caused_by, self.session.folder)}).add(text=text)
        if call or self._proposed:
            self._name_call(draft, call, None, str(text).strip())
        return OutputRef(self.session.write(OUTPUT, "e", draft, entities))

    def end(self, status: str = "ok") -> None:
        if not self.ended:
            self.ended = True
            if self.filling:
                self.filling.write()
            fields = {"turn_id": self.id, "status": status}
            if status != "ok":
                self.session.draft(fields).add(status=status)
            try:
                self.session.writer.append(TURN_END, self.session.stamps.new_id("e"), fields)
            except WriterError:
                self.ended = False
                raise
            self.session.activity.ended(self)

    def replied(self, call_id: str, reply: Reply) -> None:
        self._proposed += [_Proposal(call_id, tool.name, tool.arguments or {}) for tool in reply.tool_calls]
        if text := reply.text.strip():
            self._proposed.append(_Proposal(call_id, None, text))
        del self._proposed[:-_PROPOSALS_KEPT]

    def _name_call(self, draft: Draft, declared: Reference | None, tool: str | None, content: Any) -> None:
        """The declared call, or the only one whose reply holds exactly this. Anything less is left to inference."""
        calls = {asked.call_id for asked in self._proposed if asked.tool == tool and asked.content == content}
        if declared or len(calls) == 1:
            call_id = draft.fields["call_id"] = id_of(declared or calls.pop())
            with suppress(ValueError):  # the declared call did not ask for it, or another thread just took it
                self._proposed.remove(_Proposal(call_id, tool, content))

    def __enter__(self) -> Self:
        scope.enter(self.session, self)
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        scope.leave(self.session, self)
        if os.getpid() == self._pid:  # a forked child does not end its parent's turn
            scope.close_after(error, self.end, "ok")

    def __repr__(self) -> str:
        return f"<Turn {self.id}>"
