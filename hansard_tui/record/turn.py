"""A turn of the agent, and what it does in it."""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Self, Unpack

from msgspec import Struct

from hansard_tui.log.decode import dumps
from hansard_tui.log.events import ACTION, OUTPUT, RESULT, TURN_END
from hansard_tui.record import scope
from hansard_tui.record.errors import SessionClosedError, WriterError
from hansard_tui.record.values import Reference, References, error_text, id_of, ids_of

if TYPE_CHECKING:
    from hansard_tui.record.calls import ModelCall
    from hansard_tui.record.session import Session
    from hansard_tui.wire.model import Reply

LARGE_RESULT_BYTES = 64 * 1024
_PREVIEW_CHARS = 500
_PROPOSALS_KEPT = 256


def close_after(error: BaseException | None, close: Callable[[str], None], success: str) -> None:
    """Ends a `with` block. A failure to record that must not replace the program's own exception."""
    try:
        close("error" if error else success)
    except (WriterError, SessionClosedError) as failure:
        if error is None:
            raise
        error.add_note(f"hansard-tui could not record this: {failure}")


class OutputRef(Struct, frozen=True):
    id: str


class ActionRef:
    __slots__ = ("_session", "id", "turn_id")

    def __init__(self, session: "Session", action_id: str, turn_id: str) -> None:
        self._session = session
        self.id = action_id
        self.turn_id = turn_id

    def result(
        self,
        *,
        status: str = "ok",
        output: Any = None,
        error: str | BaseException | None = None,
        duration_ms: float | None = None,
    ) -> None:
        session = self._session
        draft = session.draft({"action_id": self.id, "turn_id": self.turn_id})
        draft.add(status=status, output=output, error=error and error_text(error), duration_ms=duration_ms)
        output = draft.fields["output"]
        if output and len(encoded := dumps(output)) > LARGE_RESULT_BYTES:
            with session.storing():
                draft.fields["output_ref"] = session.objects.put(encoded)
            text = output if isinstance(output, str) else encoded[: 4 * _PREVIEW_CHARS].decode(errors="ignore")
            draft.fields["output"] = text[:_PREVIEW_CHARS] + "…"
        session.write(RESULT, "r", draft)


class Turn:
    """Inside its `with` block, calls of a captured client are filed under it."""

    def __init__(self, session: "Session", turn_id: str) -> None:
        self.session = session
        self.id = turn_id
        self.ended = False
        self._pid = os.getpid()
        # What replies asked for and the agent has not done yet: (call id, tool or None for text, arguments or text).
        self._proposed: list[tuple[str, str | None, Any]] = []

    def model_call(
        self,
        *,
        request: bytes | str | Mapping[str, Any],
        api: str | None = None,
        headers: Mapping[str, str] | None = None,
        **details: Unpack[scope.Details],
    ) -> "ModelCall":
        """Records a request that is about to be sent. Give the bytes to have them kept exactly."""
        from hansard_tui.record.calls import ModelCall

        return ModelCall(self.session, self, request, api, headers, scope.current_details() | scope.checked(details))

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
        draft = self.session.draft({"turn_id": self.id, "caused_by": ids_of(caused_by)})
        args = {} if args is None else args
        draft.add(kind=kind, name=name, args=args)
        if (call or self._proposed) and (call_id := self._producer(call, name, draft.plain("args", args))):
            draft.fields["call_id"] = call_id
        if entities:
            draft.add(entities=entities)
        return ActionRef(self.session, self.session.write(ACTION, "a", draft), self.id)

    def output(
        self,
        *,
        text: str,
        caused_by: References | None = None,
        call: Reference | None = None,
        entities: Mapping[str, Any] | None = None,
    ) -> OutputRef:
        draft = self.session.draft({"turn_id": self.id, "caused_by": ids_of(caused_by)}).add(text=text)
        if (call or self._proposed) and (call_id := self._producer(call, None, str(text).strip())):
            draft.fields["call_id"] = call_id
        if entities:
            draft.add(entities=entities)
        return OutputRef(self.session.write(OUTPUT, "e", draft))

    def end(self, status: str = "ok") -> None:
        if not self.ended:
            self.ended = True
            fields = {"turn_id": self.id, "status": status}
            if status != "ok":
                self.session.draft(fields).add(status=status)
            try:
                self.session.writer.append(TURN_END, self.session.sources.new_id("e"), fields)
            except WriterError:
                self.ended = False
                raise

    def replied(self, call_id: str, reply: "Reply") -> None:
        self._proposed += [(call_id, tool.name, tool.arguments or {}) for tool in reply.tool_calls]
        if text := reply.text.strip():
            self._proposed.append((call_id, None, text))
        del self._proposed[:-_PROPOSALS_KEPT]

    def _producer(self, declared: Reference | None, tool: str | None, content: Any) -> str | None:
        """The declared call, or the only one whose reply holds exactly this. Anything less is left to inference."""
        holders = {entry[0] for entry in self._proposed if entry[1] == tool and entry[2] == content}
        call_id = id_of(declared) if declared else next(iter(holders)) if len(holders) == 1 else None
        if call_id in holders:
            with suppress(ValueError):  # another thread just took it
                self._proposed.remove((call_id, tool, content))
        return call_id

    def __enter__(self) -> Self:
        scope.enter(self.session, self)
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        scope.leave(self.session, self)
        if os.getpid() == self._pid:  # a forked child does not end its parent's turn
            close_after(error, self.end, "ok")

    def __repr__(self) -> str:
        return f"<Turn {self.id}>"
