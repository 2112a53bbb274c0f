"""Turns the records of one Claude Code file into events."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from hansard_tui.conversation.agent import MAIN, RETURNED, Agent, Conversation, Time, ToolUse, Turn, Unanswered
from hansard_tui.conversation.values import dig, present, tagged, text_of
from hansard_tui.log.decode import loads, parse_time
from hansard_tui.log.events import Call, Record
from hansard_tui.sources.claude import payloads, records
from hansard_tui.sources.claude.payloads import Chain, Reply
from hansard_tui.sources.claude.queue import Queue, Queued
from hansard_tui.sources.claude.records import Attachment, Block, Launch, Line, Message
from hansard_tui.sources.slim import raw_value
from hansard_tui.sources.transcript import INHERITED, REPEATED, UNTYPED, Reader, TranscriptLog, earlier_of
from hansard_tui.sources.unpack import ENDINGS, plain_path, tail_of
from hansard_tui.wire.content import mapping, objects, string
from hansard_tui.wire.hosted import block_result

_DELEGATING_TOOLS = {"Task": "prompt", "Agent": "prompt", "SendMessage": "message"}
_SHOWN_SUBTYPES = {"compact_boundary", "api_error", "api_refusal", "model_refusal_fallback", "local_command", "error"}
_FROM_PEOPLE = (records.TYPED, records.COMMAND, records.SHELL, records.RELAYED)
_MAX_META_BYTES = 1024 * 1024
_NOTHING, _NEW_TURN = Unanswered(), Unanswered(starts_turn=True)


class ToolCalls(Struct):
    """Those of all the files of a session."""

    by_id: dict[str, ToolUse] = {}
    delegating: dict[str, list[ToolUse]] = {}  # by prompt; those that no subagent has taken up


class Setup(Struct):
    """A system prompt and its tools."""

    fields: Record = {}
    rev: str | None = None


class OpenReply(Struct, gc=False):
    id: str | None
    request: Call
    turn: Turn
    lines: list[int]


class ClaudeAgent(Agent):
    def __init__(self, conversation: Conversation, name: str) -> None:
        super().__init__(conversation, name)
        self.subagent = name != MAIN
        self.setup = Setup()
        self.snapshotted = False
        self.reply: OpenReply | None = None


class Node(Struct, gc=False):
    """A record's place in the tree."""

    key: str
    line: int
    ts: Time
    agent: ClaudeAgent
    unanswered: Unanswered  # along its branch


class ClaudeReader(Reader[Line]):
    def __init__(self, path: Path, log: TranscriptLog, calls: ToolCalls, name: str) -> None:
        super().__init__(tail_of(path), log, Line)
        self.calls = calls
        self.agent = ClaudeAgent(self.conversation, name)
        self.chain = Chain()
        self.nodes: dict[str, Node] = {}
        self.reply_lines: dict[str, list[int]] = {}  # by tool call, the lines of the reply that made it
        self.latest: dict[bool, str] = {}  # the last record's uuid, off and on a sidechain
        self.started_by: str | None = None  # the id of the tool call that started this file's subagent
        self.shapes: dict[str, Setup] = {}
        self.queue = Queue()
        self.forked_from: dict[str, bool] = {}  # sessions that records were copied from, and whether each is at hand

    @property
    def ready(self) -> bool:
        if not self.agent.subagent or self.nodes:
            return True
        path = plain_path(self.file.tail.path).with_suffix(".meta.json")
        with suppress(OSError, ValueError), path.open("rb") as meta:
            self.started_by = string(dig(loads(meta.read(_MAX_META_BYTES)), "toolUseId"))
        return self.started_by is None or self.started_by in self.calls.by_id

    def take(self, record: Line, line: int) -> None:
        kind, uuid = record.type, record.uuid
        if uuid is None:
            if kind not in ("attachment", "user", "assistant"):
                self._bookkeeping(kind, line, record.timestamp)
                return
        elif uuid in self.nodes:
            self.skipped[REPEATED] += 1
            return
        side = record.is_sidechain is True
        parent = self.nodes.get(record.parent_uuid or "") or self._adopt(record, line, side)
        self.chain.parents[line] = parent.line
        node = Node(uuid or f"{parent.agent.name}.{line}", line, record.timestamp, parent.agent, parent.unanswered)
        if record.subtype == "compact_boundary":
            self._compacted(mapping(self.whole().get("compactMetadata")), node)
        if record.forked_from and self._shown_elsewhere(record.forked_from.session_id, node):
            self.skipped[INHERITED] += 1
        elif kind == "assistant" and record.message:
            self._assistant(record, record.message, node, parent.ts)
        elif kind == "user" and record.message:
            self._user(record, record.message.content, node)
        elif kind == "attachment" and record.attachment:
            self._attachment(record.attachment, node)
        elif kind == "system":
            self._system(record.subtype, node)
        else:
            self.skipped[kind or UNTYPED] += 1
        # Nothing can name a record that has no uuid, so it stands in for the one before it.
        self.latest[side] = uuid = uuid or self.latest.get(side) or node.key
        self.nodes[uuid] = node

    def _adopt(self, record: Line, line: int, side: bool) -> Node:
        """What comes before a record whose parent is not in the file."""
        previous = self.nodes.get(record.logical_parent_uuid or "") or self.nodes.get(self.latest.get(side, ""))
        if record.subtype == "compact_boundary" and previous:
            return replace(previous, line=0)
        if previous and (record.parent_uuid or not record.uuid):
            # A damaged line may have held a prompt, so what follows it is not credited to the one before.
            return replace(previous, unanswered=_NEW_TURN) if self.last_damaged > previous.line else previous
        if side and not self.agent.subagent:
            return Node("", 0, None, ClaudeAgent(self.conversation, f"sub-{line}"), _NOTHING)
        return Node("", 0, None, self.agent, _NEW_TURN)

    def _shown_elsewhere(self, sid: str, node: Node) -> bool:
        if sid not in self.forked_from:
            self.forked_from[sid], here = False, self.file.tail.path
            with suppress(OSError, ValueError):
                parents = [here.with_name(f"{sid}.jsonl{ending}") for ending in ("", *ENDINGS)]
                self.forked_from[sid] = here not in parents and any(map(Path.is_file, parents))
            if self.forked_from[sid]:
                self.note_fork(node.agent, sid, node.ts)
        return self.forked_from[sid]

    def _assistant(self, record: Line, message: Message, node: Node, asked: Time) -> None:
        agent, ts = node.agent, node.ts
        if record.is_api_error_message or message.model == "<synthetic>":
            agent.note(node.key, ts, payloads.notice)
            return
        reply = agent.reply
        if reply and message.id is not None and reply.id == message.id:
            reply.lines.append(node.line)
        else:
            reply = agent.reply = self._begin_reply(message, node, asked or ts)
            agent.response(reply.request, ts, message.model, "incomplete" if record.is_aborted_mid_stream else "ok")
        self.chain.groups[node.line] = reply.lines
        agent.active = ts
        content, spoke = message.content, False
        for index, block in enumerate([Block("text", content)] if isinstance(content, str) else content):
            if block.type == "text" and block.text:
                spoke = True
                agent.output(node.key, ts, reply.request, payloads.output, index)
            elif block.type.endswith("tool_use"):
                self._action(block, index, node, reply)
            elif block.type.endswith("tool_result"):
                hosted = block_result({"type": block.type, "content": raw_value(block.content)})
                self._result(block, index, node, "error" if block.is_error or (hosted and hosted.failed) else "ok")
        if spoke and message.stop_reason == "end_turn":
            agent.end(agent.turn, ts, "ok")

    def _begin_reply(self, message: Message, node: Node, asked: Time) -> OpenReply:
        self._take_absorbed(node)
        agent = node.agent
        new = node.unanswered
        key = message.id or node.key
        lines = [node.line]
        if new.command:
            typed = agent.message(new.command.key, new.command.ts, payloads.message, records.COMMAND)
            typed.line = new.command.line
            new = new.plus(typed, mid_turn=False)
        node.unanswered = _NOTHING
        turn = agent.turn_for(new, key, asked)
        exchange = Reply(self.chain, lines, agent.setup.fields)
        request = agent.request(key, asked, turn, exchange, message.model, agent.setup.rev)
        return OpenReply(message.id, request, turn, lines)

    def _action(self, block: Block, index: int, node: Node, reply: OpenReply) -> None:
        key = block.id or node.key
        use = node.agent.action(key, node.ts, block.name, reply.turn, reply.request, payloads.action, index)
        self.calls.by_id[block.id], self.reply_lines[block.id] = use, reply.lines
        if block.name in _DELEGATING_TOOLS:
            prompt = string(dig(raw_value(block.input), _DELEGATING_TOOLS[block.name])) or ""
            self.calls.delegating.setdefault(records.unwrapped(prompt), []).append(use)

    def _result(self, block: Block, index: int, node: Node, status: str) -> None:
        call_id = block.tool_use_id
        node.agent.result(call_id or node.key, node.ts, self.calls.by_id.get(call_id), status, payloads.result, index)
        node.agent.active = node.ts
        lines = self.reply_lines.get(call_id)
        if lines and lines[-1] != node.line:
            lines.append(node.line)
            self.chain.groups[node.line] = lines

    def _tool_result(self, record: Line, block: Block, index: int, node: Node) -> None:
        launch = record.tool_use_result
        only_started = isinstance(launch, Launch) and (launch.background_task_id or launch.is_async)
        if not block.is_error:
            self._result(block, index, node, RETURNED if only_started else "ok")
            return
        self._result(block, index, node, "error")
        if records.words_of_refusal(text_of(raw_value(block.content))):
            message = node.agent.message(node.key, node.ts, payloads.refusal, index)
            node.unanswered = node.unanswered.plus(message, mid_turn=True)

    def _user(self, record: Line, content: str | list[Block], node: Node) -> None:
        agent, results = node.agent, False
        if not isinstance(content, str):
            for index, block in enumerate(content):
                if block.type == "tool_result":
                    results = True
                    self._tool_result(record, block, index, node)
        if results:
            return
        text = records.prompt_text(content)
        kind = records.SUMMARY if record.is_compact_summary else records.classify(text, record.origin, record.is_meta)
        by_person = record.origin is not None and record.origin.kind == "human"
        if agent.subagent and not by_person and kind in (records.TYPED, records.COMMAND, records.AUTOMATIC):
            agent.note(node.key, node.ts, payloads.prompt_note, payloads.PARENT_PROMPT)
            node.unanswered = Unanswered(starts_turn=True, delegation=self._delegation(text, node))
            return
        if agent is self.agent and (kind in _FROM_PEOPLE or kind == records.AUTOMATIC):
            self._note_undelivered(self.queue.prompted(text, typed=kind == records.TYPED))
            self._take_absorbed(node)
        if kind in _FROM_PEOPLE:
            agent.end(agent.turn, agent.active)
        self._prompt(kind, text, node, node.ts, mid_turn=False)

    def _prompt(self, kind: str, text: str, node: Node, ts: Time, *, mid_turn: bool) -> None:
        agent, before = node.agent, node.unanswered
        if kind == records.RELAYED:
            message = agent.hear(node.key, ts, records.relayed(text), mid_turn=mid_turn)
            fresh = replace(before, starts_turn=before.starts_turn or not mid_turn)
            node.unanswered = before.plus(message, mid_turn=mid_turn) if message else fresh
            return
        has_words = kind == records.COMMAND and tagged(text, "command-args")
        if kind in (records.TYPED, records.SHELL) or has_words:
            node.unanswered = before.plus(agent.message(node.key, ts, payloads.message, kind), mid_turn=mid_turn)
            return
        if kind in (records.INJECTED, records.COMMAND_OUTPUT):
            self.skipped[f"user ({kind})"] += 1
        else:
            agent.note(node.key, ts, payloads.prompt_note, kind)
        if kind == records.INTERRUPTION:
            agent.end(agent.turn, ts, "interrupted")
        elif kind == records.COMMAND:
            node.unanswered = replace(before, command=replace(node, ts=ts))
        elif kind == records.COMMAND_OUTPUT:  # a command that printed its own output was not a question for the model
            node.unanswered = replace(before, command=None)
        elif kind == records.AUTOMATIC and not mid_turn:
            node.unanswered = replace(before, starts_turn=True)

    def _take_absorbed(self, node: Node) -> None:
        """The queued messages that the model has been given, and that have no other record."""
        if node.agent is not self.agent:
            return
        for queued in self.queue.absorbed():
            self.chain.queued.setdefault(node.line, []).append(queued.line)
            own = replace(node, key=f"queued.{queued.line}", line=queued.line)
            with self.conversation.at_line(queued.line):
                self._prompt(_queued_kind(queued), queued.text, own, queued.ts, mid_turn=True)
            node.unanswered = own.unanswered

    def _note_undelivered(self, left: list[Queued]) -> None:
        for queued in left:
            if _queued_kind(queued) in _FROM_PEOPLE:
                with self.conversation.at_line(queued.line):
                    self.agent.note(f"queued.{queued.line}", queued.ts, payloads.prompt_note, payloads.UNDELIVERED)

    def _delegation(self, prompt: str, node: Node) -> ToolUse | None:
        """The call that gave a subagent this prompt: the one that its file names, or else one with the same words."""
        named = self.calls.by_id.get(self.started_by or "") if node.agent.turn is None else None
        waiting = self.calls.delegating.get(prompt, [])
        for index in reversed(range(len(waiting))):
            if waiting[index] is named or (named is None and not waiting[index].after(node.ts)):
                return waiting.pop(index)
        return named

    def _attachment(self, attachment: Attachment, node: Node) -> None:
        agent = node.agent
        if attachment.type == "queued_command":
            text = records.prompt_text(attachment.prompt)
            kind = records.classify(text, attachment.origin, attachment.is_meta)
            if attachment.command_mode not in (None, "prompt") or (agent.subagent and attachment.origin is None):
                kind = records.AUTOMATIC
            self.queue.recorded(text)
            typed = earlier_of(node.ts, parse_time(attachment.timestamp))
            self._prompt(kind, text, node, typed, mid_turn=True)
        elif attachment.type == "prompt_snapshot":
            snapshot = mapping(self.whole().get("attachment"))
            agent.setup = self._setup(snapshot.get("systemPrompt"), snapshot.get("tools"), agent.setup)
            agent.snapshotted = True
        else:
            self.skipped[f"attachment ({attachment.type})"] += 1

    def _system(self, subtype: str, node: Node) -> None:
        if subtype == "local_command":
            node.unanswered = replace(node.unanswered, command=None)
            text = text_of(self.whole().get("content"))
            if records.classify(text, None, None) == records.COMMAND and tagged(text, "command-args"):
                self._prompt(records.COMMAND, text, node, node.ts, mid_turn=node.agent.in_turn)
                return
        if subtype == "turn_duration":
            node.agent.end(node.agent.turn, node.ts)
        elif subtype in _SHOWN_SUBTYPES:
            node.agent.note(node.key, node.ts, payloads.system_note, subtype)
        else:
            self.skipped[f"system ({subtype})"] += 1

    def _compacted(self, details: Record, node: Node) -> None:
        if details.get("trigger") == "manual":
            node.agent.end(node.agent.turn, node.agent.active)
        ends = (string(dig(details, "preservedSegment", end)) for end in ("headUuid", "tailUuid"))
        head, tail = (self.nodes.get(uuid or "") for uuid in ends)
        listed = dig(details, "preservedMessages", "uuids")
        if isinstance(listed, list):
            kept = (self.nodes.get(string(uuid) or "") for uuid in listed)
            self.chain.preserved[node.line] = [earlier.line for earlier in kept if earlier]
        elif head and tail:
            self.chain.preserved[node.line] = self.chain.back_to(tail.line, head.line)

    def _bookkeeping(self, kind: str, line: int, ts: Time) -> None:
        if kind == "queue-operation":
            record = self.whole()
            subject = Queued(line, ts, records.unwrapped(text_of(record.get("content"))))
            self._note_undelivered(self.queue.apply(str(record.get("operation")), subject, record.get("reason")))
        elif kind == "api-request-shape":
            record = self.whole()
            shape = mapping(record.get("shape"))
            self.shapes[str(record.get("shapeHash"))] = self._setup(shape.get("system"), shape.get("tools"), Setup())
        elif kind == "api-request" and not self.agent.snapshotted:
            self.agent.setup = self.shapes.get(str(self.whole().get("shapeHash")), Setup())
        else:
            self.skipped[kind or UNTYPED] += 1

    def _setup(self, prompt: Any, tools: Any, before: Setup) -> Setup:
        system = text_of(prompt) or None
        tools = before.fields.get("tools", []) if tools is None else objects(tools)
        return Setup(present(system=system, tools=tools or None), self.revisions.add(system, {}, tools))


def _queued_kind(queued: Queued) -> str:
    """The queue's records do not say who wrote a prompt, so only its text can."""
    return records.classify(queued.text, None, is_meta=queued.text.startswith("<channel "))
