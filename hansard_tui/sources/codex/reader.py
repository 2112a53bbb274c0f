"""Turns the records of one Codex rollout into events."""

from collections.abc import Callable
from datetime import date
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from hansard_tui.conversation.agent import MAIN, Agent, Time, ToolUse, Turn, Unanswered
from hansard_tui.conversation.speech import AUTOMATIC, PARENT_PROMPT, TIMER, Utterance, machine_text
from hansard_tui.conversation.values import dig, present, text_of
from hansard_tui.log.events import Call, Record
from hansard_tui.sources.codex import payloads
from hansard_tui.sources.codex.outcomes import REPORTS, Outcomes
from hansard_tui.sources.codex.payloads import Inherited, Sample, Setup
from hansard_tui.sources.codex.records import TASK_STARTS, Item, Line, Lineage
from hansard_tui.sources.slim import raw_value
from hansard_tui.sources.transcript import INHERITED, UNTYPED, Reader, TranscriptLog
from hansard_tui.sources.unpack import tail_of
from hansard_tui.wire.content import decoded, mapping, objects, string
from hansard_tui.wire.hosted import item_result

_PROMPTING_TOOLS = {"send_input", "send_message", "followup_task"}
_ACTIVITIES = ("sub_agent_activity", "SubAgentActivity", "collab_agent_spawn_end")
_COMPACTED = "History compacted: from here the model sees a replacement, not the earlier items."


def forked_from(meta: Record) -> str | None:
    return string(dig(meta, "history_base", "thread_id") or meta.get("forked_from_id"))


class Threads(Struct):
    """What the rollouts of one session know of each other."""

    found: set[str]  # those whose rollouts are being read
    ancestor: "Callable[[str], CodexReader | None]"  # finds the rollout that one was forked from
    named: set[str] = set()  # the subagents that some record names
    spawns: int = 0
    days: set[date] = set()  # on which subagents were given work
    prompted: dict[str, list[ToolUse]] = {}  # by a subagent's thread id or path, the calls that gave it work
    tasks: dict[str, str] = {}  # the agent that first ran each turn


class OpenCall(Struct, gc=False):
    sample: Sample
    request: Call
    turn: Turn


class CodexReader(Reader[Line]):
    def __init__(self, path: Path, log: TranscriptLog, threads: Threads, thread: str | None) -> None:
        super().__init__(tail_of(path), log, Line)
        self.threads = threads
        self.thread = thread  # a subagent's id, when it is read as part of its parent's session
        self.subagent = thread is not None
        self.agent = Agent(self.conversation, f"sub-{thread}" if thread else MAIN)
        self.prefix = f"{(thread or log.sid)[-8:]}."  # records have no ids, so events are named by line
        self.meta: Record | None = None
        self.setup = Setup()
        self.history: list[int | Inherited] = []
        self.task_starts: list[int] = []  # positions in `history`
        self.uses: dict[str, ToolUse] = {}
        self.in_task = False
        self.lineage = Lineage()
        self.repeated_task = False  # another agent of the session ran this task
        self.inherited = False  # within the parent's history, which a fork's file may repeat
        self.outcomes = Outcomes()
        self.from_timer: bool | None = None  # whether the last user item was a heartbeat, if the file says
        self.goal: str | None = None
        self.unanswered = Unanswered()
        self.last_prompt: tuple[str, str] | None = None
        self.asked: Time = None
        self.call: OpenCall | None = None
        self.total = b""
        self.early_count = 0  # the line of a token count that came before its call's items

    def take(self, record: Line, line: int) -> None:
        kind, item, ts = record.type, record.payload, record.timestamp
        lineage = self.lineage
        if lineage.end is not None and lineage.ordinal(record, line) >= lineage.end:
            return
        self.inherited = lineage.is_copy(record, line) or self.repeated_task
        if item is None:
            self.skipped[kind or UNTYPED] += 1
        elif kind == "response_item":
            if not self.inherited:
                self._item(item, ts, line)
            self.history.append(line)
        elif kind == "event_msg":
            self._event(item, ts, line)
        elif kind == "turn_context" or (kind == "session_meta" and self.meta is None):
            self._configure(kind, mapping(self.whole().get("payload")))
            if kind == "session_meta":
                self._inherit(ts)
        elif kind == "inter_agent_communication":
            self._parent_prompt("Message from another agent:", ts)
            self.history.append(line)
        elif kind == "compacted":
            self.history, self.task_starts, self.call, self.early_count = [line], [], None, 0
            self._note(_COMPACTED, ts)
        else:
            self.skipped[kind] += 1

    def _inherit(self, ts: Time) -> None:
        """A fork either points at its parent's history, or repeats it. Its events count in the parent."""
        meta, lineage = self.meta or {}, self.lineage
        base = mapping(meta.get("history_base"))
        own_start = meta.get("subagent_history_start_ordinal")
        thread = forked_from(meta)
        end = base.get("end_ordinal_exclusive")
        lineage.own_start = own_start if type(own_start) is int else 0
        lineage.first_ordinal = end if type(end) is int else 0
        if not thread or (not base and (self.thread or lineage.own_start or lineage.marks is not None)):
            return
        parent = self.threads.ancestor(thread)
        if parent is None:
            if base:
                self.file.damage.flag(1, f"its earlier history is in the rollout of {thread}, which is not here", ts)
            return
        parent.lineage.end, parent.lineage.marks = lineage.first_ordinal or None, set()
        parent.file.poll()
        while parent.file.tail.behind:
            parent.advance()
        if base:
            self.history = [Inherited(parent.place, at) if isinstance(at, int) else at for at in parent.history]
            self.task_starts = parent.task_starts
        else:
            lineage.parents_marks = parent.lineage.marks
        if not self.thread:
            self.goal = parent.goal
            self.note_fork(self.agent, thread, ts)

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
            call = self._produced(ts, line)
            key = item.call_id or self._key()
            name = item.name or kind.removesuffix("_call")
            use = self.uses[key] = agent.action(key, ts, name, call.turn, call.request, payloads.action)
            self.outcomes.called(key, name)
            if name == "spawn_agent":
                self.threads.spawns += 1
                self._prompted(None, use, ts)
            elif item.name is None or kind == "mcp_call":
                self._hosted_result(key, use, ts)
            elif name in _PROMPTING_TOOLS:
                arguments = mapping(decoded(raw_value(item.arguments)))
                self._prompted(arguments.get("target") or arguments.get("id"), use, ts)
        elif kind == "agent_message":
            self._parent_prompt("Message from another agent:", ts)
        elif kind == "message":
            self.asked = ts
            if item.role == "user":
                self._user_item(item, ts)
        else:
            self.skipped[f"response_item ({kind})"] += 1

    def _user_item(self, item: Item, ts: Time) -> None:
        """Most are injected, or have an event that says that they were typed."""
        text = text_of(raw_value(item.content))
        marked = item.internal_chat_message_metadata_passthrough
        kinds = marked.content_item_kinds if marked else None
        self.from_timer = "user.heartbeat" in kinds if kinds else None
        if text.startswith(("<subagent_notification>", "<hook_prompt")):
            self._note(AUTOMATIC, ts)
        elif text.startswith("<user_shell_command>"):
            typed = self.agent.message(self._key(), ts, payloads.shell_command)
            self.unanswered = self.unanswered.plus(typed, mid_turn=True)

    def _hosted_result(self, key: str, use: ToolUse, ts: Time) -> None:
        hosted = item_result(self._details())
        if hosted:
            self.agent.result(key, ts, use, "error" if hosted.failed else "ok", payloads.result)

    def _report(self, report: Record, ts: Time) -> None:
        key = string(report.get("call_id") or report.get("id")) or ""
        if self.outcomes.reported(key, report):
            self.agent.result(key, ts, self.uses.get(key), "error", payloads.reported_failure)

    def _result(self, item: Item, ts: Time) -> None:
        key = item.call_id or self._key()
        use = self.uses.get(key)
        tool = use.action.name if use else None
        self.agent.result(key, ts, use, self.outcomes.returned(key, tool, item.output), payloads.result)
        self.asked = ts
        if not self.total:
            self.call = None  # without token counts, only a result shows that the call is over
        if tool == "spawn_agent":
            spawned = mapping(decoded(item.output))
            self._named(spawned.get("agent_id"), use, ts)
            self._prompted(spawned.get("task_name"), use, ts)

    def _activity(self, details: Record, ts: Time) -> None:
        call = string(details.get("call_id") or details.get("event_id") or details.get("id"))
        use = self.uses.get(call or "") or self.uses.get(self.outcomes.script or "")
        gives_work = details.get("kind", "started") in ("started", "interacted")
        self._named(details.get("agent_thread_id") or details.get("new_thread_id"), use if gives_work else None, ts)

    def _named(self, thread: object, use: ToolUse | None, ts: Time) -> None:
        if isinstance(thread, str) and thread:
            self.threads.named.add(thread)
            self._prompted(thread, use, ts)

    def _prompted(self, subagent: object, use: ToolUse | None, ts: Time) -> None:
        if ts:
            self.threads.days.add(ts.date())
        if use and isinstance(subagent, str) and subagent:
            self.threads.prompted.setdefault(subagent, []).append(use)

    def _produced(self, ts: Time, line: int) -> OpenCall:
        """The call that produced an item. The first such item begins it."""
        if self.call is None:
            agent = self.agent
            key = self._key()
            asked = self.asked or ts
            new = self.unanswered if self.agent.in_turn else replace(self.unanswered, starts_turn=True)
            turn = agent.turn_for(new, key, asked)
            sample = Sample(self.history, self.setup, self.early_count)
            self.unanswered = Unanswered()
            self.last_prompt = None
            self.early_count = 0
            request = agent.request(key, asked, turn, sample, self.setup.body.get("model"), self.setup.rev)
            agent.response(request, ts, None)
            self.call = OpenCall(sample, request, turn)
        self.call.sample.lines.append(line)
        return self.call

    def _event(self, item: Item, ts: Time, line: int) -> None:
        kind = item.item.type if item.type == "item_completed" and item.item else item.type
        if kind in TASK_STARTS:
            self._end_turn(ts)
            self.in_task, self.asked = True, ts
            self.task_starts.append(len(self.history))
            name = self.agent.name
            self.repeated_task = bool(item.turn_id and self.threads.tasks.setdefault(item.turn_id, name) != name)
        elif self.inherited:
            self.skipped[INHERITED] += 1
        elif kind == "token_count":
            self._count(bytes(item.info.total_token_usage) if item.info else b"", line)
        elif kind in ("user_message", "UserMessage"):
            self._prompt(item, ts)
        elif kind in ("task_complete", "turn_complete", "turn_aborted"):
            status = "error" if dig(self.whole(), "payload", "error") else "ok"
            self._end_turn(ts, "interrupted" if kind == "turn_aborted" else status)
            self.in_task = False
            self.unanswered = replace(self.unanswered, messages=(), timer=False)
        elif kind in ("error", "stream_error"):
            self._note("Error:", ts)
        elif kind in REPORTS:
            self._report(self._details(), ts)
        elif kind in _ACTIVITIES:
            self._activity(self._details(), ts)
        elif kind == "thread_goal_updated":
            self._set_goal(self._details(), ts)
        elif kind == "thread_rolled_back":
            self._roll_back(dig(self.whole(), "payload", "num_turns"), ts)
        else:
            self.skipped[f"event_msg ({item.type})"] += 1

    def _details(self) -> Record:
        payload = mapping(self.whole().get("payload"))
        return mapping(payload.get("item")) or payload

    def _set_goal(self, update: Record, ts: Time) -> None:
        """One that is set within a turn is the model's own."""
        before, self.goal = self.goal, string(dig(update, "goal", "objective"))
        if self.goal and self.goal != before and not update.get("turnId") and not self.subagent:
            message = self.agent.hear(self._key(), ts, Utterance(self.goal), mid_turn=self.agent.in_turn)
            if message:
                self.unanswered = self.unanswered.plus(message, mid_turn=True)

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
            self._parent_prompt(PARENT_PROMPT, ts)
            return
        if self.from_timer or (self.from_timer is None and machine_text(text) == TIMER):
            self._note(TIMER, ts)
            self.unanswered = replace(self.unanswered, timer=True)
        else:
            message = self.agent.message(self._key(), ts, payloads.message, self.agent.in_turn)
            self.unanswered = self.unanswered.plus(message, mid_turn=True)
        self.asked = ts

    def _parent_prompt(self, title: str, ts: Time) -> None:
        self._note(title, ts)
        path = string(dig(self.meta, "source", "subagent", "thread_spawn", "agent_path"))
        calls = self.threads.prompted.get(self.thread or "") or self.threads.prompted.get(path or "", [])
        delegation = next((use for use in reversed(calls) if not use.after(ts)), None)
        self.unanswered = replace(self.unanswered, delegation=delegation)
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
