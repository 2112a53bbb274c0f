"""Turns the records of one Codex rollout into events."""

from datetime import datetime
from pathlib import Path
from typing import Any

from msgspec import Raw, Struct
from msgspec.structs import replace

from hansard_tui.conversation.agent import MAIN, Agent, Time, ToolUse, Turn, Unanswered
from hansard_tui.conversation.values import dig, present, text_of
from hansard_tui.log.events import Call, Record
from hansard_tui.sources.codex import payloads
from hansard_tui.sources.codex.payloads import Sample, Setup
from hansard_tui.sources.slim import unpack
from hansard_tui.sources.transcript import Reader, TranscriptLog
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


class Threads(Struct):
    """What the rollouts of one session know of each other."""

    found: set[str]  # those whose rollouts are being read
    prompted: dict[str, list[ToolUse]] = {}  # by a subagent's thread id, the calls that gave it work
    tasks: dict[str, str] = {}  # the agent that first ran each turn


class OpenCall(Struct, gc=False):
    sample: Sample
    request: Call
    turn: Turn


class CodexReader(Reader[Line]):
    def __init__(self, path: Path, log: TranscriptLog, threads: Threads, thread: str | None) -> None:
        super().__init__(path, log, Line)
        self.threads = threads
        self.thread = thread  # a subagent's id, when it is read as part of its parent's session
        self.subagent = thread is not None
        self.agent = Agent(self.conversation, f"sub-{thread}" if thread else MAIN)
        self.prefix = f"{(thread or log.sid)[-8:]}."  # records have no ids, so events are named by line
        self.meta: Record | None = None
        self.setup = Setup()
        self.history: list[int] = []
        self.task_starts: list[int] = []  # positions in `history`
        self.uses: dict[str, ToolUse] = {}
        self.in_task = False
        self.inherited = False  # within the parent's history, which a forked subagent's file repeats
        self.unanswered = Unanswered()
        self.last_prompt: tuple[str, str] | None = None
        self.asked: Time = None
        self.call: OpenCall | None = None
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
            self._configure(kind, mapping(self.whole().get("payload")))
        elif kind == "compacted":
            self.history, self.task_starts, self.call, self.early_count = [line], [], None, 0
            self._note(_COMPACTED, ts)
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
        if (body, fields) != (self.setup.body, self.setup.fields):
            self.setup = Setup(body, fields, self.revisions.add(prompt, settings, tools) if prompt else None)

    def _key(self) -> str:
        return f"{self.prefix}{self.conversation.line}"

    def _item(self, item: Item, ts: Time, line: int) -> None:
        kind, agent = item.type, self.agent
        if kind.endswith("_output"):
            self._result(item, ts)
        elif kind == "reasoning":
            self._produced(ts, line)
        elif kind == "message" and item.role == "assistant":
            agent.output(self._key(), ts, self._produced(ts, line).request, payloads.output)
        elif kind.endswith("_call"):
            call, key, name = self._produced(ts, line), item.call_id or self._key(), item.name or kind[: -len("_call")]
            use = self.uses[key] = agent.action(key, ts, name, call.turn, call.request, payloads.action)
            if item.name in _PROMPTING_TOOLS:
                arguments = mapping(decoded(unpack(item.arguments)))
                self._prompted(arguments.get("target") or arguments.get("id"), use)
        elif kind == "agent_message":
            self._parent_prompt("Message from another agent:", ts)
        elif kind == "message":
            self.asked = ts
            if item.role == "user" and text_of(unpack(item.content)).startswith("<subagent_notification>"):
                self._note("Sent to the agent, not by a person:", ts)
        else:
            self.skipped[f"response_item ({kind})"] += 1

    def _result(self, item: Item, ts: Time) -> None:
        use = self.uses.get(item.call_id or "")
        tool = use.action.name if use else None
        self.agent.result(item.call_id or self._key(), ts, use, payloads.outcome(tool, item.output), payloads.result)
        self.asked = ts
        if not self.total:
            self.call = None  # without token counts, only a result shows that the call is over
        if tool == "spawn_agent":
            self._prompted(dig(decoded(item.output), "agent_id"), use)

    def _prompted(self, thread: object, use: ToolUse | None) -> None:
        if use and isinstance(thread, str) and thread:
            self.threads.prompted.setdefault(thread, []).append(use)

    def _produced(self, ts: Time, line: int) -> OpenCall:
        """The call that produced an item. The first such item begins it."""
        if self.call is None:
            agent, key, asked = self.agent, self._key(), self.asked or ts
            new = self.unanswered if self._in_turn else replace(self.unanswered, starts_turn=True)
            turn = agent.turn_for(new, key, asked)
            sample = Sample(self.history, self.setup, self.early_count)
            self.unanswered, self.last_prompt, self.early_count = Unanswered(), None, 0
            request = agent.request(key, asked, turn, sample, self.setup.body.get("model"), self.setup.rev)
            agent.response(request, ts, None)
            self.call = OpenCall(sample, request, turn)
        self.call.sample.lines.append(line)
        return self.call

    @property
    def _in_turn(self) -> bool:
        return self.agent.turn is not None and self.agent.turn.open

    def _event(self, item: Item, ts: Time, line: int) -> None:
        kind = item.type
        if kind in ("task_started", "turn_started"):
            self._end_turn(ts)
            self.in_task, self.asked = True, ts
            self.task_starts.append(len(self.history))
            name = self.agent.name
            self.inherited = bool(item.turn_id and self.threads.tasks.setdefault(item.turn_id, name) != name)
        elif self.inherited:
            self.skipped["record inherited from the parent"] += 1
        elif kind == "token_count":
            self._count(bytes(item.info.total_token_usage) if item.info else b"", line)
        elif kind == "user_message" or (kind == "item_completed" and item.item and item.item.type == "UserMessage"):
            self._prompt(item, ts)
        elif kind in ("task_complete", "turn_complete", "turn_aborted"):
            failed = dig(self.whole(), "payload", "error")
            self._end_turn(ts, "interrupted" if kind == "turn_aborted" else "error" if failed else "ok")
            self.in_task, self.unanswered = False, replace(self.unanswered, messages=())
        elif kind in ("error", "stream_error"):
            self._note("Error:", ts)
        elif kind == "collab_agent_spawn_end":
            self._prompted(dig(self.whole(), "payload", "new_thread_id"), self.uses.get(item.call_id or ""))
        elif kind == "thread_rolled_back":
            self._roll_back(dig(self.whole(), "payload", "num_turns"), ts)
        else:
            self.skipped[f"event_msg ({kind})"] += 1

    def _count(self, total: bytes, line: int) -> None:
        if total in (self.total, b"", b"null"):
            return
        self.total = total
        # Some versions write the count before the items of its call, and others after them.
        if self.call and not self.call.sample.count:
            self.call.sample.count = line
        else:
            self.early_count = line
        self.call = None

    def _prompt(self, item: Item, ts: Time) -> None:
        text = payloads.prompt_text(mapping(self.whole().get("payload")))
        repeated = self.last_prompt is not None and self.last_prompt[0] != item.type and self.last_prompt[1] == text
        self.last_prompt = None if repeated else (item.type, text)
        if repeated or item.kind in ("user_instructions", "environment_context"):
            self.skipped["event_msg (injected or repeated prompt)"] += 1
            return
        if not self.in_task:
            self._end_turn(ts)
        if self.subagent:
            self._parent_prompt("Prompt from the parent agent:", ts)
            return
        message = self.agent.message(self._key(), ts, payloads.message, self._in_turn)
        self.unanswered = self.unanswered.plus(message, mid_turn=True)
        self.asked = ts

    def _parent_prompt(self, title: str, ts: Time) -> None:
        self._note(title, ts)
        calls = reversed(self.threads.prompted.get(self.thread or "", ()))
        self.unanswered = Unanswered(delegation=next((use for use in calls if not use.after(ts)), None))
        self.asked = ts

    def _roll_back(self, turns: object, ts: Time) -> None:
        if type(turns) is int and turns > 0 and self.task_starts:
            self.history = self.history[: self.task_starts[-turns:][0]]
            del self.task_starts[-turns:]
            self._note(f"Rolled back: the model no longer sees the last {turns} turn(s).", ts)

    def _end_turn(self, ts: Time, status: str | None = None) -> None:
        self.agent.end(self.agent.turn, ts, status)
        self.call, self.early_count = None, 0

    def _note(self, title: str, ts: Time) -> None:
        if not self.inherited:
            self.agent.note(self._key(), ts, payloads.note, title)
