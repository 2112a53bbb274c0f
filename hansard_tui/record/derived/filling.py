"""Adds to a hand-made turn the actions and replies that its calls show, and that the program did not record.

It waits for the turn's end, because until then the program may yet record them.
"""

from collections.abc import Callable
from itertools import takewhile
from typing import Any

from msgspec import Struct

from hansard_tui.conversation.agent import RETURNED
from hansard_tui.conversation.history import item_text, outline
from hansard_tui.log.events import ACTION, OUTPUT, RESULT, TURN_START, Record
from hansard_tui.record.calls import ModelCall
from hansard_tui.record.derived.agents import read_request
from hansard_tui.record.earlier import records_with, segment_names
from hansard_tui.record.exchange import never_raising
from hansard_tui.record.turn import Turn, as_args, store_large_output
from hansard_tui.wire.content import decoded
from hansard_tui.wire.model import ToolCall


class _Asked(Struct, eq=False):
    call_id: str
    tool_call: ToolCall | None  # None for text
    text: str = ""
    result: tuple[str, Any] | None = None  # its status and output


_Likeness = Callable[[_Asked, Record], bool]


def _same_tool(asked: _Asked, action: Record) -> bool:
    return asked.tool_call is not None and asked.tool_call.name == action.get("name")


def _same_arguments(asked: _Asked, action: Record) -> bool:
    return asked.tool_call is not None and as_args(asked.tool_call.arguments) == action.get("args")


# The program may rename a tool, complete its arguments, or reword a reply. Surest first.
_LIKENESSES: dict[str, list[_Likeness]] = {
    ACTION: [
        lambda asked, action: _same_tool(asked, action) and _same_arguments(asked, action),
        _same_tool,
        lambda asked, action: bool(action.get("args")) and _same_arguments(asked, action),
        lambda asked, action: asked.call_id == action.get("call_id"),
    ],
    OUTPUT: [lambda asked, output: asked.text == str(output.get("text")).strip(), lambda asked, output: True],
}


class Filling:
    def __init__(self, turn: Turn) -> None:
        self._turn = turn
        self._asked: list[_Asked] = []
        turn.session.unfinished.add(self.write)  # a turn that was begun elsewhere does not end here

    @classmethod
    def of(cls, turn: Turn) -> "Filling":
        turn.filling = turn.filling or cls(turn)
        return turn.filling

    def take(self, call: ModelCall, request_body: bytes) -> None:
        """A call that has ended."""
        request, _ = read_request(decoded(request_body.decode(errors="replace")), call.api or "")
        for echo in outline(request, None, {}).results:
            waiting = (each for each in self._asked if each.tool_call and not each.result)
            asked = next((each for each in waiting if each.tool_call and each.tool_call.id == echo.call_id), None)
            if asked and request:
                asked.result = echo.status or RETURNED, item_text(request.history[echo.index])
        if call.status != "ok":
            return
        if text := call.reply.text.strip():
            self._asked.append(_Asked(call.id, None, text))
        for tool_call in call.reply.tool_calls:
            self._asked.append(_Asked(call.id, tool_call))
            if hosted := call.reply.hosted.get(tool_call.id or ""):
                self._asked[-1].result = "error" if hosted.failed else "ok", hosted.output

    def write(self) -> None:
        session = self._turn.session
        session.unfinished.discard(self.write)
        with never_raising(session):
            unrecorded, self._asked = self._unrecorded(), []
            for asked in unrecorded:
                self._write(asked)

    def _unrecorded(self) -> list[_Asked]:
        """It asks the log, since another handle or process may have recorded for this turn."""
        folder = self._turn.session.folder
        records = records_with(folder, self._turn.id)
        if len(segment_names(folder)) == 1:
            records = takewhile(lambda record: record["type"] != TURN_START, records)
        recorded = [record for record in records if record["type"] in _LIKENESSES and not record.get("derived")]
        left = list(self._asked)
        for kind, likenesses in _LIKENESSES.items():
            for is_like in likenesses:
                for record in [record for record in recorded if record["type"] == kind]:
                    rivals = (asked for asked in reversed(left) if (asked.tool_call is None) == (kind == OUTPUT))
                    if match := next((asked for asked in rivals if is_like(asked, record)), None):
                        left.remove(match)
                        recorded.remove(record)
        return left

    def _write(self, asked: _Asked) -> None:
        session, turn_id = self._turn.session, self._turn.id
        draft = session.draft({"turn_id": turn_id, "call_id": asked.call_id, "derived": True})
        if asked.tool_call is None:
            session.write(OUTPUT, "e", draft.add(text=asked.text))
            return
        draft.add(kind="tool", name=asked.tool_call.name, args=as_args(asked.tool_call.arguments))
        action_id = session.write(ACTION, "a", draft)
        if asked.result:
            status, output = asked.result
            draft = session.draft({"action_id": action_id, "turn_id": turn_id, "derived": True})
            store_large_output(session, draft.add(status=status, output=output))
            session.write(RESULT, "r", draft)
