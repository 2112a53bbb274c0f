"""Turns the records of one Codex rollout into events."""

from collections import Counter
from datetime import datetime
from pathlib import Path
from typing import Any

from msgspec import Raw, Struct

from hansard_tui.log.events import ACTION, OUTPUT, RESULT, Record
from hansard_tui.sources.base import Revisions
from hansard_tui.sources.codex import payloads
from hansard_tui.sources.codex.payloads import Sample
from hansard_tui.sources.payload import Payload
from hansard_tui.sources.slim import unpack
from hansard_tui.sources.transcript import MAIN, Reader, Shared
from hansard_tui.sources.values import dig, present, text_of
from hansard_tui.sources.writer import MAX_CONTEXT, TICK, Turn, Writer, call_origin
from hansard_tui.wire.content import decoded, mapping, objects, string

_PROMPTING_TOOLS = {"send_input", "send_message", "followup_task"}
_COMPACTED = "History compacted: from here the model sees a replacement, not the earlier items."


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


class Line(Struct, gc=False):
    type: str = ""
    timestamp: datetime | None = None
    payload: Item | None = None


class Use(Struct):
    """A tool call."""

    action_id: str
    tool: str
    ts: datetime | None
    turn: Turn


class Session(Shared):
    def __init__(self, sid: str, revisions: Revisions, skipped: Counter[str]) -> None:
        super().__init__(sid, revisions, skipped)
        self.prompted: dict[str, list[Use]] = {}  # by a subagent's thread id, the calls that gave it work
        self.tasks: dict[str, str] = {}  # the writer that first ran each turn


class CodexReader(Reader[Line]):
    def __init__(self, path: Path, session: Session, thread: str | None) -> None:
        super().__init__(path, session, Line)
        self.session = session
        self.thread = thread  # a subagent's id, when it is read as part of its parent's session
        self.subagent = thread is not None
        self.writer = Writer(session.outbox, f"sub-{thread}" if thread else MAIN)
        self.prefix = f"{(thread or session.sid)[-8:]}."  # records have no ids, so events are named by line
        self.meta: Record | None = None
        self.setup: tuple[Record, Record, str | None] = {}, {}, None  # request body, request fields and revision
        self.history: list[int] = []
        self.task_starts: list[int] = []  # positions in `history`
        self.uses: dict[str, Use] = {}
        self.turn: Turn | None = None
        self.in_task = False
        self.inherited = False  # within the parent's history, which a forked subagent's file repeats
        self.prompts: list[str] = []  # people's messages that no call has answered
        self.last_prompt: tuple[str, str] | None = None
        self.delegation: Use | None = None
        self.asked: datetime | None = None
        self.call: tuple[Sample, str, Turn] | None = None
        self.total = b""
        self.early_count = 0  # the line of a token count that came before its call's items

    def take(self, record: Line, line: int) -> None:
        kind, item, ts = record.type, record.payload, record.timestamp
        if item is None:
            self.skipped[kind or "record without a type"] += 1
        elif kind == "response_item":
            if not self.inherited:
                self._item(item, ts, line)
            self.history.append(line)
        elif kind == "event_msg":
            self._event(item, ts, line)
        elif kind == "turn_context" or (kind == "session_meta" and self.meta is None):
            self._configure(kind, mapping(self.whole(line).get("payload")))
        elif kind == "compacted":
            self.history, self.task_starts, self.call, self.early_count = [line], [], None, 0
            self._note(_COMPACTED, ts, line)
        else:
            self.skipped[kind] += 1

    def _configure(self, kind: str, context: Record) -> None:
        if kind == "session_meta":
            self.meta, context = context, {}
            self.subagent |= dig(self.meta, "source", "subagent") is not None
        meta = self.meta or {}
        instructions = context.get("base_instructions") or meta.get("base_instructions")
        prompt = string(dig(instructions, "text") or instructions)
        reasoning = present(effort=context.get("effort"), summary=context.get("summary"))
        settings, tools = present(reasoning=reasoning or None), objects(meta.get("dynamic_tools"))
        body = present(model=string(context.get("model")), instructions=prompt, tools=tools or None, **settings)
        policies = present(**{name: context.get(name) for name in ("approval_policy", "sandbox_policy")})
        version = string(meta.get("cli_version"))
        fields = present(provider=meta.get("model_provider"), guardrails=policies or None)
        fields |= present(harness_version=version and f"Codex {version}")
        if (body, fields) != self.setup[:2]:
            self.setup = body, fields, self.session.revisions.add(prompt, settings, tools) if prompt else None

    def _item(self, item: Item, ts: datetime | None, line: int) -> None:
        kind, writer = item.type, self.writer
        if kind.endswith("_output"):
            self._result(item, ts, line)
        elif kind == "reasoning":
            self._produced(ts, line)
        elif kind == "message" and item.role == "assistant":
            call_id, turn = self._produced(ts, line)
            writer.emit(
                OUTPUT, f"o_{self.prefix}{line}", ts, Payload(self.place, payloads.output), line, turn.id, call_id
            )
        elif kind.endswith("_call"):
            call_id, turn = self._produced(ts, line)
            key = item.call_id or f"{self.prefix}{line}"
            action = writer.emit(ACTION, "a_" + key, ts, Payload(self.place, payloads.action), line, turn.id, call_id)
            action.name = item.name or kind.removesuffix("_call")
            use = self.uses[key] = Use(action.id, action.name, ts, turn)
            if item.name in _PROMPTING_TOOLS:
                arguments = mapping(decoded(unpack(item.arguments)))
                self._prompted(arguments.get("target") or arguments.get("id"), use)
        elif kind == "agent_message":
            self._parent_prompt("Message from another agent:", ts, line)
        elif kind == "message":
            self.asked = ts
            if item.role == "user" and text_of(unpack(item.content)).startswith("<subagent_notification>"):
                self._note("Sent to the agent, not by a person:", ts, line)
        else:
            self.skipped[f"response_item ({kind})"] += 1

    def _result(self, item: Item, ts: datetime | None, line: int) -> None:
        use = self.uses.get(item.call_id or "")
        key = item.call_id or f"{self.prefix}{line}"
        event = self.writer.emit(RESULT, "r_" + key, ts, Payload(self.place, payloads.result), line)
        event.status = payloads.outcome(use.tool if use else None, item.output)
        self.asked = ts
        if not self.total:
            self.call = None  # without token counts, only a result shows that the call is over
        if use:
            event.turn_id, event.target = use.turn.id, use.action_id
            if use.tool == "spawn_agent":
                self._prompted(dig(decoded(item.output), "agent_id"), use)

    def _prompted(self, thread: object, use: Use | None) -> None:
        if use and isinstance(thread, str) and thread:
            self.session.prompted.setdefault(thread, []).append(use)

    def _produced(self, ts: datetime | None, line: int) -> tuple[str, Turn]:
        """The call and the turn of an item that the model produced. The first such item begins them."""
        if self.call is None:
            key, asked = f"{self.prefix}{line}", self.asked or ts
            turn = self._turn(key, asked, line)
            body, fields, rev = self.setup
            sample = Sample(self.history, body, fields)
            sample.count, self.early_count = self.early_count, 0
            asked = asked and max(asked, turn.started or asked)
            request = self.writer.request(
                key, asked, call_origin(self.place, sample), line, turn, body.get("model"), rev
            )
            self.writer.response(request, ts, None)
            self.call = sample, request.id, turn
        self.call[0].lines.append(line)
        return self.call[1:]

    def _turn(self, key: str, asked: datetime | None, line: int) -> Turn:
        prompts, self.prompts, self.last_prompt = tuple(self.prompts[-MAX_CONTEXT:]), [], None
        delegation, self.delegation = self.delegation, None
        if self.turn is None or not self.turn.open:
            turn = Turn("t_" + key, prompts or None, asked and asked + TICK)
            if delegation:
                turn.context, turn.parent_action = delegation.turn.context, delegation.action_id
            self.turn = self.writer.begin(turn, self.place, line)
        elif delegation and delegation.turn.context != self.turn.context:
            more = [message for message in delegation.turn.context or () if message not in (self.turn.context or ())]
            self.turn.parent_action = delegation.action_id
            self.turn = self.writer.widen(self.turn, key, more, self.place, line)
        elif prompts:
            self.turn = self.writer.widen(self.turn, key, prompts, self.place, line)
        return self.turn

    def _event(self, item: Item, ts: datetime | None, line: int) -> None:
        kind = item.type
        if kind in ("task_started", "turn_started"):
            self._end_turn(ts, line)
            self.in_task, self.asked = True, ts
            self.task_starts.append(len(self.history))
            name = self.writer.name
            self.inherited = bool(item.turn_id and self.session.tasks.setdefault(item.turn_id, name) != name)
        elif self.inherited:
            self.skipped["record inherited from the parent"] += 1
        elif kind == "token_count":
            self._count(bytes(item.info.total_token_usage) if item.info else b"", line)
        elif kind == "user_message" or (kind == "item_completed" and item.item and item.item.type == "UserMessage"):
            self._prompt(item, ts, line)
        elif kind in ("task_complete", "turn_complete", "turn_aborted"):
            failed = dig(self.whole(line), "payload", "error")
            self._end_turn(ts, line, "interrupted" if kind == "turn_aborted" else "error" if failed else "ok")
            self.in_task, self.prompts = False, []
        elif kind in ("error", "stream_error"):
            self._note("Error:", ts, line)
        elif kind == "collab_agent_spawn_end":
            self._prompted(dig(self.whole(line), "payload", "new_thread_id"), self.uses.get(item.call_id or ""))
        elif kind == "thread_rolled_back":
            self._roll_back(dig(self.whole(line), "payload", "num_turns"), ts, line)
        else:
            self.skipped[f"event_msg ({kind})"] += 1

    def _count(self, total: bytes, line: int) -> None:
        if total in (self.total, b"", b"null"):
            return
        self.total = total
        # Some versions write the count before the items of its call, and others after them.
        if self.call and not self.call[0].count:
            self.call[0].count = line
        else:
            self.early_count = line
        self.call = None

    def _prompt(self, item: Item, ts: datetime | None, line: int) -> None:
        text = payloads.prompt_text(mapping(self.whole(line).get("payload")))
        repeated = self.last_prompt is not None and self.last_prompt[0] != item.type and self.last_prompt[1] == text
        self.last_prompt = None if repeated else (item.type, text)
        if repeated or item.kind in ("user_instructions", "environment_context"):
            self.skipped["event_msg (injected or repeated prompt)"] += 1
            return
        if not self.in_task:
            self._end_turn(ts, line)
        if self.subagent:
            self._parent_prompt("Prompt from the parent agent:", ts, line)
            return
        origin = Payload(self.place, payloads.message, self.turn is not None and self.turn.open)
        self.prompts.append(self.writer.message(f"{self.prefix}{line}", ts, origin, line))
        self.asked = ts

    def _parent_prompt(self, title: str, ts: datetime | None, line: int) -> None:
        self._note(title, ts, line)
        calls = reversed(self.session.prompted.get(self.thread or "", ()))
        self.delegation = next((use for use in calls if not (ts and use.ts and use.ts > ts)), None)
        self.asked = ts

    def _roll_back(self, turns: object, ts: datetime | None, line: int) -> None:
        if type(turns) is int and turns > 0 and self.task_starts:
            self.history = self.history[: self.task_starts[-turns:][0]]
            del self.task_starts[-turns:]
            self._note(f"Rolled back: the model no longer sees the last {turns} turn(s).", ts, line)

    def _end_turn(self, ts: datetime | None, line: int, status: str | None = None) -> None:
        self.writer.end(self.turn, ts, self.place, line, status)
        self.call, self.early_count = None, 0

    def _note(self, title: str, ts: datetime | None, line: int) -> None:
        if not self.inherited:
            self.writer.note(f"{self.prefix}{line}", ts, Payload(self.place, payloads.note, title), line)
