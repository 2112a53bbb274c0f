"""Writes small fictional logs in other tools' formats, and reads them back."""

import json
from datetime import UTC, datetime, timedelta

import zstandard

from hansard_tui.attribution.rules import verdict_of
from hansard_tui.log.events import ACTION, CORRECTION, MESSAGE, NOTE, REQUEST, RESULT
from hansard_tui.sessions.session import Session
from hansard_tui.sources import open_source
from hansard_tui.wire import parse_request

START = datetime(2026, 3, 2, 9, tzinfo=UTC)


def stamp(second):
    return (START + timedelta(seconds=second)).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def as_lines(records):
    return "".join(json.dumps(record, separators=(",", ":")) + "\n" for record in records).encode()


def write(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(as_lines(records))
    return path


def append(path, data):
    with path.open("ab") as file:
        file.write(data)


class Claude:
    """Each record follows the one before, a second later, unless told otherwise."""

    def __init__(self, name="u", second=0, **common):
        self.records, self.name, self.second, self.last = [], name, second, None
        self.common = {"isSidechain": False, "sessionId": "s1", "version": "2.1.0"} | common

    def add(self, kind, **fields):
        self.second += 1
        uuid = f"{self.name}{len(self.records)}"
        envelope = {"parentUuid": self.last, "type": kind, "uuid": uuid, "timestamp": stamp(self.second)}
        self.records.append(self.common | envelope | fields)
        self.last = uuid
        return uuid

    def user(self, content, **fields):
        return self.add("user", message={"role": "user", "content": content}, **fields)

    def reply(self, block, reply_id=None, stop=None, model="claude-x", **fields):
        message = {"id": reply_id or f"msg_{self.name}{len(self.records)}", "model": model, "role": "assistant"}
        usage = {"input_tokens": 3, "cache_read_input_tokens": 7, "output_tokens": len(self.records)}
        return self.add(
            "assistant", message=message | {"content": [block], "stop_reason": stop, "usage": usage}, **fields
        )

    def say(self, text, **fields):
        return self.reply({"type": "text", "text": text}, **fields)

    def use(self, call, name="Bash", args=None, **fields):
        return self.reply({"type": "tool_use", "id": call, "name": name, "input": args or {"command": call}}, **fields)

    def result(self, call, content="done", error=False, **fields):
        return self.user(
            [{"type": "tool_result", "tool_use_id": call, "content": content, "is_error": error}], **fields
        )

    def attach(self, kind, **fields):
        return self.add("attachment", attachment={"type": kind} | fields)


class Codex:
    def __init__(self, thread="t1", second=0, parent=None, prompt="Be careful."):
        self.records, self.second, self.tokens, self.thread = [], second, 0, thread
        source = {"subagent": {"thread_spawn": {"parent_thread_id": parent}}} if parent else "cli"
        self.add("session_meta", id=thread, source=source, base_instructions={"text": prompt}, model_provider="openai")

    def add(self, record_type, **payload):
        self.second += 1
        self.records.append({"timestamp": stamp(self.second), "type": record_type, "payload": payload})

    def event(self, kind, /, **fields):
        self.add("event_msg", type=kind, **fields)

    def item(self, kind, **fields):
        self.add("response_item", type=kind, **fields)

    def inject(self, text):
        self.item("message", role="user", content=[{"type": "input_text", "text": text}])

    def user(self, text):
        self.inject(text)
        self.event("user_message", message=text)

    def task(self, text, effort="low"):
        self.event("task_started", turn_id=f"{self.thread}-{len(self.records)}")
        self.add("turn_context", model="gpt-x", effort=effort, approval_policy="never")
        self.user(text)

    def count(self):
        self.tokens += 10
        last = {"input_tokens": self.tokens, "output_tokens": 1}
        self.event("token_count", info={"total_token_usage": {"total_tokens": self.tokens}, "last_token_usage": last})

    def use(self, call, output="Exit code: 0\nOutput:\n", name="shell", args=None):
        self.item("function_call", name=name, call_id=call, arguments=json.dumps(args or {"command": call}))
        self.count()
        self.item("function_call_output", call_id=call, output=output)

    def finish(self, text="Done."):
        self.item("message", role="assistant", content=[{"type": "output_text", "text": text}])
        self.count()
        self.event("task_complete")


class Pi:
    def __init__(self, sid="p1", second=0, **header):
        self.second, self.last = second, None
        self.records = [{"type": "session", "version": 3, "id": sid, "timestamp": stamp(second), "cwd": "/"} | header]

    def add(self, kind, **fields):
        self.second += 1
        entry = {"type": kind, "id": f"e{self.second}", "parentId": self.last, "timestamp": stamp(self.second)}
        self.records.append(entry | fields)
        self.last = entry["id"]
        return self.last

    def message(self, role, **fields):
        return self.add("message", message={"role": role} | fields)

    def user(self, text, **fields):
        return self.message("user", content=[{"type": "text", "text": text}], **fields)

    def reply(self, *blocks, stop="stop", model="small"):
        usage = {"input": 3, "cacheRead": 7, "output": 2}
        return self.message("assistant", content=list(blocks), model=model, stopReason=stop, usage=usage)

    def say(self, text="Done.", **fields):
        return self.reply({"type": "text", "text": text}, **fields)

    def use(self, call, **result):
        self.reply({"type": "toolCall", "id": call, "name": "exec", "arguments": {"command": call}}, stop="toolUse")
        self.message("toolResult", toolCallId=call, content=[{"type": "text", "text": "done"}], **result)


def store(database, sid, records, first=0):
    database.execute(
        "CREATE TABLE IF NOT EXISTS transcript_events (session_id, seq, event_json, event_zstd, created_at)"
    )
    for seq, record in enumerate(records, first):
        text = json.dumps(record)
        columns = (None, zstandard.compress(text.encode())) if seq % 2 else (text, None)
        database.execute("INSERT INTO transcript_events VALUES (?, ?, ?, ?, 1772442000000)", (sid, seq, *columns))
    database.commit()


def block(label, value, mark=" (untrusted metadata):"):
    return f"{label}{mark}\n```json\n{json.dumps(value, indent=2)}\n```\n\n"


def in_group(name, text, history=None, **info):
    """A group chat's message, as OpenClaw words it."""
    info = {"sender_id": f"id-{name}", "sender": name, "is_group_chat": True} | info
    quoted = block("Chat history since last reply", history, " (untrusted, for context):") if history else ""
    return block("Conversation info", info) + quoted + text


def typed(value):
    if isinstance(value, dict):
        return {"kvlistValue": {"values": pairs(value)}}
    if isinstance(value, list):
        return {"arrayValue": {"values": list(map(typed, value))}}
    kind = {str: "stringValue", int: "intValue", float: "doubleValue", bool: "boolValue"}[type(value)]
    return {kind: str(value) if type(value) is int else value}


def pairs(attributes):
    return [{"key": key, "value": typed(value)} for key, value in attributes.items()]


def span(name, start, attributes=None, *, parent=None, trace="t1", took=0.5, **fields):
    nanoseconds = int(START.timestamp()) * 10**9
    times = {"startTimeUnixNano": start, "endTimeUnixNano": start + took}
    fields |= {key: str(nanoseconds + round(second * 10**9)) for key, second in times.items()}
    return {
        "traceId": trace,
        "spanId": name,
        "parentSpanId": parent or "",
        "attributes": pairs(attributes or {}),
    } | fields


def said(role, text, name=None):
    return {"role": role, "parts": [{"type": "text", "content": text}]} | ({"name": name} if name else {})


def calls(call, tool="refund", **args):
    return {"role": "assistant", "parts": [{"type": "tool_call", "id": call, "name": tool, "arguments": args}]}


def answers(call, text="done"):
    return {"role": "tool", "parts": [{"type": "tool_call_response", "id": call, "response": text}]}


def chat(name, start, history=None, reply=None, more=None, **fields):
    attributes = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "small"}
    if history is not None:
        attributes["gen_ai.input.messages"] = json.dumps(history)
    if reply is not None:
        attributes["gen_ai.output.messages"] = json.dumps([reply])
    return span(name, start, attributes | (more or {}), **fields)


def tool(name, start, call=None, tool_name="refund", more=None, **fields):
    attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": tool_name}
    return span(name, start, attributes | ({"gen_ai.tool.call.id": call} if call else {}) | (more or {}), **fields)


def agent(name, start, more=None, took=20, **fields):
    return span(name, start, {"gen_ai.operation.name": "invoke_agent"} | (more or {}), took=took, **fields)


def batch(*spans, library=""):
    scope = {"scope": {"name": library}} if library else {}
    return {"resourceSpans": [{"resource": {"attributes": []}, "scopeSpans": [scope | {"spans": list(spans)}]}]}


def log_record(name, second, body, span_id="c1", trace="t1", attributes=None):
    time = str(int(START.timestamp()) * 10**9 + round(second * 10**9))
    fields = {"eventName": name, "timeUnixNano": time, "traceId": trace, "spanId": span_id}
    return fields | {"body": typed(body), "attributes": pairs(attributes or {})}


def log_batch(*records):
    return {"resourceLogs": [{"scopeLogs": [{"logRecords": list(records)}]}]}


def busy_claude():
    log = Claude()
    log.attach("prompt_snapshot", systemPrompt=["Be careful."], tools=[{"name": "Bash"}])
    log.user("Tidy the café folder")
    log.use("task", "Task", {"prompt": "List the files"})
    inner = Claude("s", log.second, isSidechain=True)
    inner.user("List the files")
    inner.use("ls")
    inner.result("ls")
    log.records += inner.records
    log.second = inner.second
    log.result("task")
    log.attach("queued_command", prompt="Keep the logs", commandMode="prompt")
    log.use("rm")
    log.result("rm", "denied", error=True)
    log.add("system", subtype="compact_boundary", parentUuid=None, logicalParentUuid=log.last)
    log.user("The story so far", isCompactSummary=True)
    log.say("Done.", stop="end_turn")
    return log.records


def busy_codex():
    log = Codex()
    log.task("Tidy the café folder")
    log.use("spawn", '{"agent_id": "t2"}', "spawn_agent")
    log.user("Keep the logs")
    log.use("rm", "Exit code: 1\nOutput:\ndenied")
    log.add("compacted", message="The story so far", replacement_history=[{"role": "user", "content": "Summary"}])
    log.finish()
    log.event("thread_rolled_back", num_turns=1)
    return log.records


def busy_pi():
    log = Pi()
    log.user("Tidy the café folder")
    log.use("ls")
    kept = log.user(in_group("bao", "Keep the logs", [{"sender": "emre", "timestamp_ms": 1, "body": "Careful"}]))
    log.use("rm", details={"status": "completed", "exitCode": 1})
    log.add("compaction", summary="The story so far", firstKeptEntryId=kept)
    log.reply({"type": "thinking", "thinking": "It failed."}, {"type": "text", "text": "Done."})
    log.message("bashExecution", command="ls", output="logs")
    log.user("[Telegram Shop id:-1 2026-03-02 09:00 UTC] Amara (7): Thanks\n[message_id: 4]")
    return log.records


def busy_traces():
    history = [said("system", "Be careful."), said("user", "Refund order 8472, café")]
    flat = {"llm.request.type": "chat", "gen_ai.prompt.0.role": "user", "gen_ai.prompt.0.content": "Check it"}
    flat |= {"gen_ai.completion.0.content": "Fine", "llm.request.functions.0.name": "look"}
    inference = {"openinference.span.kind": "LLM", "llm.input_messages.0.message.content": "And order 9001?"}
    inference |= {"llm.output_messages.0.message.tool_calls.0.tool_call.function.name": "refund"}
    spans = [
        chat("c1", 1, history, calls("k1", order_id=8472), {"gen_ai.request.temperature": 0.2}, parent="a1"),
        span("c2", 2.1, flat, parent="r1", took=0.1),
        tool("r1", 2, "k1", parent="a1", status={"code": 2, "message": "locked"}),
        chat("c3", 3, [*history, calls("k1"), answers("k1")], said("assistant", "It is locked."), parent="a1"),
        agent("a1", 0, {"user.id": "amara", "gen_ai.conversation.id": "refunds"}),
        span("c4", 30, inference | {"session.id": "refunds"}, trace="t2"),
    ]
    return list(map(batch, spans))


BUSY = {"claude": busy_claude, "codex": busy_codex, "otlp": busy_traces, "pi": busy_pi}


class Opened:
    """A session, with short ways to ask what it shows."""

    def __init__(self, path):
        self.session = Session(open_source(path)).read_all()
        self.log = self.session.log

    def of(self, kind):
        return [event for event in self.session.events if event.type == kind]

    def texts(self, kind=MESSAGE):
        return [event.record()["text"] for event in self.of(kind)]

    def spoken(self):
        return [(event.user_id, event.record()["text"]) for event in self.of(MESSAGE)]

    def statuses(self):
        return [result.status for result in self.of(RESULT)]

    def notes(self):
        return self.texts(NOTE)

    def counts(self):
        """People's prompts, tool calls, failed ones, and model calls."""
        failed = sum(result.failed for result in self.of(RESULT))
        return len(self.of(MESSAGE)), len(self.of(ACTION)), failed, len(self.of(REQUEST))

    def verdict(self, event_id):
        return verdict_of(self.session.view(), self.session.find(event_id))

    def blamed(self, event_id):
        cause = self.verdict(event_id).cause
        return cause.method, [message.record()["text"] for message in cause.messages]

    def started_by(self, event_id):
        """The action that started the subagent which an event belongs to."""
        return self.session.find(self.session.find(event_id).turn_id).record().get("parent_action_id")

    def request(self, index):
        call = self.of(REQUEST)[index]
        return parse_request(self.log.body(call), call.record()["api"])

    def history(self, index):
        return [item.text or item.tool_calls[0].id for item in self.request(index).history]

    def story(self):
        """Every record, corrected and but for its number, and every body."""
        view, events = self.session.view(), [event for event in self.session.events if event.type != CORRECTION]
        return [(view.record(event) | {"seq": 0}, self.log.body(event)) for event in events]
