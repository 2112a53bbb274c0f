"""Turns the records of one Claude Code file into events."""

from collections import Counter
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from hansard_tui.log.decode import loads, parse_time
from hansard_tui.log.events import ACTION, OUTPUT, RESULT, Record
from hansard_tui.sources.base import Revisions
from hansard_tui.sources.claude import payloads, records
from hansard_tui.sources.claude.payloads import Chain, Reply
from hansard_tui.sources.claude.records import Attachment, Block, Line, Message
from hansard_tui.sources.claude.threads import Pending, Setup, Thread, Use
from hansard_tui.sources.payload import Payload
from hansard_tui.sources.slim import unpack
from hansard_tui.sources.transcript import MAIN, Reader, Shared
from hansard_tui.sources.values import dig, present, text_of
from hansard_tui.sources.writer import Writer, call_origin
from hansard_tui.wire.content import mapping, objects, string

_DELEGATING_TOOLS = {"Task": "prompt", "Agent": "prompt", "SendMessage": "message"}
_SHOWN_SUBTYPES = {"compact_boundary", "api_error", "api_refusal", "model_refusal_fallback", "local_command", "error"}
_MAX_META_BYTES = 1024 * 1024

# A record: its line, its agent, what the model has yet to answer on its branch, and its time.
Node = tuple[int, Thread, Pending | None, datetime | None]


class Session(Shared):
    def __init__(self, sid: str, revisions: Revisions, skipped: Counter[str]) -> None:
        super().__init__(sid, revisions, skipped)
        self.uses: dict[str, Use] = {}
        self.delegated: dict[str, list[Use]] = {}  # by prompt; those that no subagent has taken up


class ClaudeReader(Reader[Line]):
    def __init__(self, path: Path, session: Session, name: str) -> None:
        super().__init__(path, session, Line)
        self.session = session
        self.chain = Chain()
        self.nodes: dict[str, Node] = {}
        self.thread = Thread(Writer(session.outbox, name), self.place, subagent=name != MAIN)
        self.latest: dict[bool, str] = {}  # the last record's uuid, off and on a sidechain
        self.started_by: str | None = None  # the id of the tool call that started this file's subagent
        self.shapes: dict[str, Setup] = {}

    @property
    def ready(self) -> bool:
        if not self.thread.subagent or self.nodes:
            return True
        with suppress(OSError, ValueError), self.file.tail.path.with_suffix(".meta.json").open("rb") as meta:
            self.started_by = string(dig(loads(meta.read(_MAX_META_BYTES)), "toolUseId"))
        return self.started_by is None or self.started_by in self.session.uses

    def take(self, record: Line, line: int) -> None:
        kind, uuid = record.type, record.uuid
        if uuid is None:
            if kind not in ("attachment", "user", "assistant"):
                self._bookkeeping(kind, line)
                return
        elif uuid in self.nodes:
            self.skipped["repeated record"] += 1
            return
        side = record.is_sidechain is True
        parent, thread, pending, asked = self.nodes.get(record.parent_uuid or "") or self._adopt(record, line, side)
        self.chain.parents[line] = parent
        key = uuid or f"{thread.writer.name}.{line}"
        if kind == "assistant" and record.message:
            pending = self._assistant(record, record.message, key, line, thread, pending, asked)
        elif kind == "user" and record.message:
            pending = self._user(record, record.message.content, key, line, thread, pending)
        elif kind == "attachment" and record.attachment:
            pending = self._attachment(record, record.attachment, key, line, thread, pending)
        elif kind == "system":
            pending = self._system(record, key, line, thread, pending)
        else:
            self.skipped[kind or "record without a type"] += 1
        # Nothing can name a record that has no uuid, so it stands in for the one before it.
        self.latest[side] = uuid = uuid or self.latest.get(side) or key
        self.nodes[uuid] = line, thread, pending, record.timestamp

    def _adopt(self, record: Line, line: int, side: bool) -> Node:
        """What comes before a record whose parent is not in the file."""
        previous = self.nodes.get(record.logical_parent_uuid or "") or self.nodes.get(self.latest.get(side, ""))
        if record.subtype == "compact_boundary" and previous:
            return 0, *previous[1:]
        if previous and (record.parent_uuid or not record.uuid):
            # A damaged line may have held a prompt, so what follows it is not credited to the one before.
            lost = self.last_damaged > previous[0]
            return previous[0], previous[1], Pending(fresh=True) if lost else previous[2], previous[3]
        if side and not self.thread.subagent:
            return 0, Thread(Writer(self.session.outbox, f"sub-{line}"), self.place, subagent=True), None, None
        return 0, self.thread, Pending(fresh=True), None

    def _assistant(
        self,
        record: Line,
        message: Message,
        key: str,
        line: int,
        thread: Thread,
        pending: Pending | None,
        asked: datetime | None,
    ) -> Pending | None:
        writer, place, ts = thread.writer, self.place, record.timestamp
        if record.is_api_error_message or message.model == "<synthetic>":
            writer.note(key, ts, Payload(place, payloads.notice), line)
            return pending
        if thread.reply and message.id is not None and thread.reply[0] == message.id:
            _, call_id, turn, group = thread.reply
            group.append(line)
        else:
            name, group, asked = message.id or key, [line], asked or ts
            if pending is None and thread.turn and thread.turn.open:
                turn = thread.turn
            else:
                turn = thread.turn_for(pending, name, asked, line)
                asked = asked and max(asked, turn.started or asked)
            origin = call_origin(place, Reply(self.chain, group, thread.setup.fields))
            request = writer.request(name, asked, origin, line, turn, message.model, thread.setup.rev)
            writer.response(request, ts, message.model, "incomplete" if record.is_aborted_mid_stream else "ok")
            call_id, pending = request.id, None
            thread.reply = message.id, call_id, turn, group
        self.chain.groups[line] = group
        thread.active = ts
        content, spoke = message.content, False
        for index, block in enumerate([Block("text", content)] if isinstance(content, str) else content):
            kind = block.type
            if kind == "text":
                if block.text:
                    spoke = True
                    writer.emit(OUTPUT, "o_" + key, ts, Payload(place, payloads.output, index), line, turn.id, call_id)
            elif kind.endswith("tool_use"):
                origin = Payload(place, payloads.action, index)
                action = writer.emit(ACTION, "a_" + (block.id or key), ts, origin, line, turn.id, call_id)
                action.name = block.name
                use = self.session.uses[block.id] = Use(action.id, ts, turn, group, place)
                if block.name in _DELEGATING_TOOLS:
                    prompt = string(dig(unpack(block.input), _DELEGATING_TOOLS[block.name])) or ""
                    self.session.delegated.setdefault(records.unwrapped(prompt), []).append(use)
            elif kind.endswith("tool_result"):
                self._result(block, index, key, ts, line, thread)
        if spoke and message.stop_reason == "end_turn":
            thread.end_turn(ts, line, "ok")
        return pending

    def _result(self, block: Block, index: int, key: str, ts: datetime | None, line: int, thread: Thread) -> None:
        use = self.session.uses.get(block.tool_use_id)
        origin = Payload(self.place, payloads.result, index)
        event = thread.writer.emit(RESULT, "r_" + (block.tool_use_id or key), ts, origin, line)
        event.status = "error" if block.is_error else "ok"
        thread.active = ts
        if use:
            event.turn_id, event.target = use.turn.id, use.action_id
            if use.place is self.place and use.group[-1] != line:
                use.group.append(line)
                self.chain.groups[line] = use.group

    def _user(
        self, record: Line, content: str | list[Block], key: str, line: int, thread: Thread, pending: Pending | None
    ) -> Pending | None:
        ts, results = record.timestamp, False
        if not isinstance(content, str):
            for index, block in enumerate(content):
                if block.type == "tool_result":
                    results = True
                    self._result(block, index, key, ts, line, thread)
        if results:
            return pending
        text = records.prompt_text(content)
        kind = records.SUMMARY if record.is_compact_summary else records.classify(text, record.origin, record.is_meta)
        by_person = record.origin is not None and record.origin.kind == "human"
        if thread.subagent and not by_person and kind in (records.TYPED, records.COMMAND, records.AUTOMATIC):
            thread.writer.note(key, ts, Payload(self.place, payloads.prompt_note, payloads.PARENT_PROMPT), line)
            return Pending(fresh=True, delegation=self._delegation(text, ts, thread))
        if kind in (records.TYPED, records.COMMAND, records.SHELL):
            thread.end_turn(thread.active, line)
        return self._prompt(kind, key, ts, line, thread, pending, mid_turn=False)

    def _prompt(
        self,
        kind: str,
        key: str,
        ts: datetime | None,
        line: int,
        thread: Thread,
        pending: Pending | None,
        mid_turn: bool,
    ) -> Pending | None:
        if kind == records.TYPED:
            message = thread.writer.message(key, ts, Payload(self.place, payloads.message, kind), line)
            return (pending or Pending()).heard(message, mid_turn=mid_turn)
        if kind in (records.INJECTED, records.COMMAND_OUTPUT):
            self.skipped[f"user ({kind})"] += 1
            # A command that printed its own output was not a question for the model.
            return replace(pending, command=None) if pending and kind == records.COMMAND_OUTPUT else pending
        thread.writer.note(key, ts, Payload(self.place, payloads.prompt_note, kind), line)
        if kind == records.INTERRUPTION:
            thread.end_turn(ts, line, "interrupted")
        elif kind == records.COMMAND:
            return replace(pending or Pending(), command=(key, ts, line))
        elif kind != records.SUMMARY and not mid_turn:
            return replace(pending or Pending(), fresh=True)
        return pending

    def _delegation(self, prompt: str, ts: datetime | None, thread: Thread) -> Use | None:
        """The call that gave a subagent this prompt: the one that its file names, or else one with the same words."""
        named = self.session.uses.get(self.started_by or "") if thread.turn is None else None
        waiting = self.session.delegated.get(prompt, [])
        for index in reversed(range(len(waiting))):
            use = waiting[index]
            if use is named or (named is None and not (ts and use.ts and use.ts > ts)):
                return waiting.pop(index)
        return named

    def _attachment(
        self, record: Line, attachment: Attachment, key: str, line: int, thread: Thread, pending: Pending | None
    ) -> Pending | None:
        if attachment.type == "queued_command":
            kind = records.classify(records.prompt_text(attachment.prompt), attachment.origin, attachment.is_meta)
            if attachment.command_mode not in (None, "prompt") or (thread.subagent and attachment.origin is None):
                kind = records.AUTOMATIC
            typed = parse_time(attachment.timestamp) or record.timestamp
            return self._prompt(kind, key, typed, line, thread, pending, mid_turn=True)
        if attachment.type == "prompt_snapshot":
            snapshot = mapping(self.whole(line).get("attachment"))
            thread.setup = self._setup(snapshot.get("systemPrompt"), snapshot.get("tools"), thread.setup)
            thread.snapshotted = True
        else:
            self.skipped[f"attachment ({attachment.type})"] += 1
        return pending

    def _system(self, record: Line, key: str, line: int, thread: Thread, pending: Pending | None) -> Pending | None:
        subtype = record.subtype
        if subtype == "compact_boundary":
            self._compacted(mapping(self.whole(line).get("compactMetadata")), line, thread)
        if subtype == "turn_duration":
            thread.end_turn(record.timestamp, line)
        elif subtype in _SHOWN_SUBTYPES:
            thread.writer.note(key, record.timestamp, Payload(self.place, payloads.system_note, subtype), line)
        else:
            self.skipped[f"system ({subtype})"] += 1
        return replace(pending, command=None) if pending and subtype == "local_command" else pending

    def _compacted(self, details: Record, line: int, thread: Thread) -> None:
        if details.get("trigger") == "manual":
            thread.end_turn(thread.active, line)
        ends = (string(dig(details, "preservedSegment", end)) for end in ("headUuid", "tailUuid"))
        head, tail = (self.nodes.get(uuid or "") for uuid in ends)
        if head and tail:
            self.chain.preserved[line] = head[0], tail[0]

    def _bookkeeping(self, kind: str, line: int) -> None:
        if kind == "api-request-shape":
            record = self.whole(line)
            shape = mapping(record.get("shape"))
            self.shapes[str(record.get("shapeHash"))] = self._setup(shape.get("system"), shape.get("tools"), Setup())
        elif kind == "api-request" and not self.thread.snapshotted:
            self.thread.setup = self.shapes.get(str(self.whole(line).get("shapeHash")), Setup())
        else:
            self.skipped[kind or "record without a type"] += 1

    def _setup(self, prompt: Any, tools: Any, before: Setup) -> Setup:
        system = text_of(prompt) or None
        tools = before.fields.get("tools", []) if tools is None else objects(tools)
        return Setup(present(system=system, tools=tools or None), self.session.revisions.add(system, {}, tools))
