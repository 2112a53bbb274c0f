"""Turns the entries of one pi session into events."""

from collections.abc import Callable
from datetime import datetime, timedelta
from pathlib import PureWindowsPath
from typing import Any

from msgspec import Raw, Struct
from msgspec.structs import replace

from hansard_tui.conversation.agent import RETURNED, Agent, Time, ToolUse, Unanswered
from hansard_tui.conversation.speech import AUTOMATIC, SUMMARY, TIMER, Utterance
from hansard_tui.conversation.values import dig, text_of
from hansard_tui.log.events import Record
from hansard_tui.log.tail import LineTail
from hansard_tui.sources.pi import chat, payloads
from hansard_tui.sources.pi.payloads import Reply, Tree
from hansard_tui.sources.transcript import INHERITED, REPEATED, UNTYPED, Reader, TranscriptLog, earlier_of
from hansard_tui.wire.content import mapping, string

# pi writes a steering message as the model takes it up. After a longer silence, the turn before was cut off.
_STEERING_DELAY = timedelta(minutes=1)
_RUNTIME_CONTEXT = "openclaw.runtime-context"
_NESTED_TOOL = "openclaw.nested-tool.v1"  # a tool that a script called
_FAILED = ("error", "failed", "forbidden", "timeout", "denied", "blocked", "approval-unavailable")
_UNFINISHED = ("running", "accepted", "pending")
_NOT_RUN = "approval-pending"
_REPLY_STATUS = {"error": "error", "aborted": "incomplete"}
_TURN_STATUS = {"stop": "ok", "length": "ok", "error": "error", "aborted": "interrupted"}


def forked_from(header: Record) -> str | None:
    """The parent's path or, in OpenClaw's database, its id."""
    return string(header.get("parentSession") or header.get("branchedFrom"))


class Block(Struct, gc=False):
    type: str = ""
    text: str = ""
    id: str = ""
    name: str = ""


class Details(Struct, gc=False, rename="camel"):
    status: Any = None
    exit_code: Any = None


class Message(Struct, gc=False, rename="camel"):
    role: str = ""
    content: str | list[Block] = ""
    model: str | None = None
    stop_reason: str | None = None
    tool_call_id: str = ""
    is_error: bool | None = None
    details: Details | list[Raw] | str | None = None
    custom_type: str = ""


class Entry(Struct, gc=False, rename="camel"):
    type: str = ""
    id: str | None = None
    parent_id: str | None = ""  # null at a root; absent in version 1, where each entry follows the last
    timestamp: datetime | None = None
    message: Message | None = None
    custom_type: str = ""


class Node(Struct, gc=False):
    """An entry's place in the tree."""

    key: str
    line: int
    ts: Time
    unanswered: Unanswered  # along its branch


class Prompt(Struct):
    """A user message, held until the next entry, which may say who sent it."""

    node: Node
    message: Record
    mid_turn: bool


class PiReader(Reader[Entry]):
    def __init__(self, tail: LineTail, log: TranscriptLog, has_session: Callable[[str], bool]) -> None:
        super().__init__(tail, log, Entry)
        self.has_session = has_session  # whether the one that a header names as its parent is at hand
        self.agent = Agent(self.conversation)
        self.tree = Tree()
        self.nodes: dict[str, Node] = {}
        self.last = Node("", 0, None, Unanswered())
        self.uses: dict[str, ToolUse] = {}
        self.forked_at: Time = None  # entries from before this are copies of the parent's
        self.held: Prompt | None = None
        self.shown_early: Prompt | None = None
        self.quoted: set[tuple[str | None, Time, int]] = set()
        self.replies: set[int] = set()  # so that the agent's own words in a quoted history make no person

    def take(self, record: Entry, line: int) -> None:
        if self.held or self.shown_early:
            self._release(record)
        if record.type == "session":
            self._header(record)
            return
        if record.id in self.nodes:
            self.skipped[REPEATED] += 1
            return
        parent = self._parent(record)
        node = Node(record.id or str(line), line, record.timestamp, parent.unanswered)
        self.tree.parents[line] = parent.line
        if record.type in ("compaction", "reset"):
            self._compacted(line)
        if self.forked_at and node.ts and node.ts < self.forked_at:
            self.skipped[INHERITED] += 1
        else:
            self.forked_at = None
            self._entry(record, node, parent)
        self.last = self.nodes[node.key] = node

    def caught_up(self) -> None:
        if self.held:
            self._prompt(self.held, "")
            self.shown_early, self.held = self.held, None

    def _release(self, following: Entry) -> None:
        context = text_of(self.whole().get("content")) if following.custom_type == _RUNTIME_CONTEXT else ""
        if self.held:
            self._prompt(self.held, context)
        elif self.shown_early and context:
            message = self.shown_early.message
            self.outdated |= chat.utterances(message, context) != chat.utterances(message)
        self.held = self.shown_early = None

    def _header(self, record: Entry) -> None:
        parent = forked_from(self.whole())
        if parent and not self.nodes and self.has_session(parent):
            self.forked_at = record.timestamp
            self.note_fork(self.agent, PureWindowsPath(parent).name, record.timestamp)

    def _parent(self, record: Entry) -> Node:
        if record.parent_id is None:
            return Node("", 0, None, Unanswered(starts_turn=True))
        if record.parent_id in self.nodes:
            return self.nodes[record.parent_id]
        # A damaged line may have held a prompt, so what follows it is not credited to the one before.
        lost = self.last_damaged > self.last.line
        return replace(self.last, unanswered=Unanswered(starts_turn=True)) if lost else self.last

    def _compacted(self, line: int) -> None:
        entry = self.whole()
        kept = self.nodes.get(string(entry.get("firstKeptEntryId")) or "")
        index = entry.get("firstKeptEntryIndex")
        if kept:
            self.tree.first_kept[line] = kept.line
        else:
            self.tree.first_kept[line] = max(index, 0) + 1 if type(index) is int else line

    def _entry(self, record: Entry, node: Node, parent: Node) -> None:
        message, agent = record.message or Message(custom_type=record.custom_type), self.agent
        kind = message.role or record.type
        if kind == "toolResult" and isinstance(message.details, Details) and message.details.status == _NOT_RUN:
            agent.note(node.key, node.ts, payloads.note, "The tool has not run, and awaits approval: ")
            agent.active = node.ts
        elif kind == "toolResult":
            status = _outcome(message.is_error, message.details)
            use = self.uses.get(message.tool_call_id)
            agent.result(message.tool_call_id or node.key, node.ts, use, status, payloads.result, False)
            agent.active = node.ts
        elif kind == "assistant" and message.model in payloads.MIRRORS:
            agent.note(node.key, node.ts, payloads.note, "Added by OpenClaw, not by the model: ")
        elif kind == "assistant":
            self._assistant(message, node, parent.ts or node.ts)
        elif kind == "user":
            steering = parent is self.last and self._under_way(node.ts)
            self.held = Prompt(node, mapping(self.whole().get("message")), steering)
        elif kind == "bashExecution":
            typed = agent.message(node.key, node.ts, payloads.shell_command)
            if not dig(self.whole(), "message", "excludeFromContext"):
                node.unanswered = node.unanswered.plus(typed, mid_turn=self._under_way(node.ts))
        elif message.custom_type == _NESTED_TOOL and agent.turn:
            self._nested_tool(node)
        elif message.custom_type == _RUNTIME_CONTEXT:
            self.skipped["runtime context"] += 1
        elif kind in ("custom_message", "hookMessage") or message.role == "custom":
            agent.note(node.key, node.ts, payloads.note, AUTOMATIC)
            node.unanswered = replace(node.unanswered, starts_turn=node.unanswered.starts_turn or not agent.in_turn)
        elif kind in ("compaction", "branch_summary"):
            agent.note(node.key, node.ts, payloads.note, SUMMARY)
        elif kind == "reset":
            agent.note(node.key, node.ts, payloads.note, "Reset: the model no longer sees the earlier messages.")
        else:
            self.skipped[kind or UNTYPED] += 1

    def _under_way(self, ts: Time) -> bool:
        active = self.agent.active
        return self.agent.in_turn and not (ts and active and ts - active > _STEERING_DELAY)

    def _assistant(self, message: Message, node: Node, asked: Time) -> None:
        agent = self.agent
        ts = node.ts
        stop = message.stop_reason or ""
        turn = agent.turn_for(node.unanswered, node.key, asked)
        request = agent.request(node.key, asked, turn, Reply(self.tree, node.line), message.model, None)
        agent.response(request, ts, message.model, _REPLY_STATUS.get(stop, "ok"))
        blocks = [Block("text", message.content)] if isinstance(message.content, str) else message.content
        texts = [block.text for block in blocks if block.type == "text" and block.text]
        if texts:
            agent.output(node.key, ts, request, payloads.output)
            self.replies.add(_gist(texts[-1]))
        calls = [block for block in blocks if block.type == "toolCall"]
        for index, call in enumerate(calls):
            self.uses[call.id] = agent.action(call.id or node.key, ts, call.name, turn, request, payloads.action, index)
        if blocks or stop != "error":  # after a call that failed outright, the same messages still wait
            node.unanswered = Unanswered()
        agent.active = ts
        if stop in ("error", "aborted") or not calls:
            agent.end(turn, ts, _TURN_STATUS.get(stop))

    def _nested_tool(self, node: Node) -> None:
        call, agent = mapping(dig(self.whole(), "message", "details")), self.agent
        assert agent.turn is not None
        key = string(call.get("toolCallId")) or node.key
        name = string(call.get("toolName")) or "unnamed"
        use = agent.action(key, node.ts, name, agent.turn, None, payloads.nested_action)
        details = mapping(dig(call, "result", "details"))
        if details.get("status") != _NOT_RUN:
            status = _outcome(call.get("isError"), Details(details.get("status"), details.get("exitCode")))
            agent.result(key, node.ts, use, status, payloads.result, True)

    def _prompt(self, prompt: Prompt, context: str) -> None:
        node = prompt.node
        with self.conversation.at_line(node.line):
            if not prompt.mid_turn:
                self.agent.end(self.agent.turn, self.agent.active)
            *before, last = chat.utterances(prompt.message, context)
            for index, said in enumerate(before):
                self._hear(prompt, f"{node.key}.{index}", said)
            self._hear(prompt, node.key, last)
        if last.machine and not prompt.mid_turn:
            node.unanswered = replace(node.unanswered, starts_turn=True, timer=last.machine == TIMER)

    def _hear(self, prompt: Prompt, key: str, said: Utterance) -> None:
        if said.quoted and self._known(said):
            return
        node = prompt.node
        message = self.agent.hear(key, earlier_of(node.ts, said.sent), said, mid_turn=prompt.mid_turn)
        if message:
            node.unanswered = node.unanswered.plus(message, mid_turn=prompt.mid_turn)

    def _known(self, said: Utterance) -> bool:
        """Whether a line of quoted history has been shown before."""
        if said.message_id in self.conversation.chat_messages:
            return True
        if len(said.text) > 20 and _gist(said.text) in self.replies:  # "ok" could as well be a person's
            return True
        mark = said.name, said.sent, hash(said.text)
        known = said.sent is not None and mark in self.quoted
        self.quoted.add(mark)
        return known


def _gist(text: str) -> int:
    """Survives the trimming that quoting does."""
    return hash(" ".join(text[:300].split())[:100])


def _outcome(is_error: object, details: object) -> str:
    """OpenClaw's tools report a failure, or that they have not finished, without `isError`."""
    details = details if isinstance(details, Details) else Details()
    if is_error or details.status in _FAILED or (type(details.exit_code) is int and details.exit_code):
        return "error"
    return RETURNED if details.status in _UNFINISHED else "ok"
