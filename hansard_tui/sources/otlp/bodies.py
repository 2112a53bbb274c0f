"""Finds a model call's request and reply among a span's attributes, and rebuilds them as Chat Completions."""

import ast
import re
from collections.abc import Hashable
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Raw, Struct

from hansard_tui.conversation.values import dig, present, usage
from hansard_tui.log.decode import dumps, json_in, loads
from hansard_tui.log.events import Record
from hansard_tui.sources.otlp.messages import Message, blocks_text, chat_message, nested, read_message
from hansard_tui.sources.otlp.names import ADK_REPLY, OUTPUT_MESSAGES, OUTPUTS, PARAMETERS, WHOLE_RUN, Flat, Layout
from hansard_tui.sources.otlp.records import HIDDEN, first, label
from hansard_tui.wire import parse_reply, parse_request
from hansard_tui.wire.content import decoded, mapping, objects, string
from hansard_tui.wire.model import CHAT, HostedResult, Item, Reply, Request

_SETTING_NAMES = {"choice.count": "n", "stop_sequences": "stop"}
# Of the client or the reply, beyond those that the model APIs have themselves.
_NOT_SETTINGS = frozenset(
    {"http_options", "labels", "extra_headers", "headers", "api_key", "timeout", "maxRetries", "is_stream"}
    | {"system_instruction", "model_name", "_type", "billing", "error", "incomplete_details", "live_connect_config"}
)
# What frameworks call the argument that holds a person's request.
_TASK_KEYS = ("new_message", "task", "input", "prompt", "query", "question", "message", "user_input", "input_content")
_CACHE_BYTES = 4 * 1024 * 1024
_MAX_LITERAL = 2 * 1024 * 1024  # Python's parser takes a hundred times as much memory
_BETWEEN_LITERALS = re.compile(r"(?<=\}), (?=\{'(?:role|content)': )")

_split_list = msgspec.json.Decoder(list[Raw]).decode
# A long message is mostly one text. Where it fits this shape, its depth need not be measured.
_decode_shallow = msgspec.json.Decoder(dict[str, str | list[dict[str, str | None]] | None]).decode
_LONG_MESSAGE = 1000
_split_object = msgspec.json.Decoder(dict[str, Raw]).decode


class Sent(Struct, gc=False):
    """A request's messages."""

    messages: list[Message]
    rest: bytes = b"{}"  # the other fields of the object that held them
    is_whole: bool = False  # that object is the body as the client was given it

    def opening(self) -> int:
        """How many of them are the system prompt."""
        for count, message in enumerate(self.messages):
            if message.items[0].role != "system":
                return count
        return len(self.messages)


class Bodies:
    """Each call repeats its history, so it remembers the messages that it last read."""

    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self._messages: dict[Hashable, Message | None] = {}
        self._size = 0
        self._before: tuple[list[Any], list[Message]] = [], []

    def sent(self, found: Record, layout: Layout) -> Sent | None:
        """None if the messages were not recorded, or cannot be read. The places with the most detail come first."""
        if layout.raw and (messages := self._literal_messages(found.get(layout.raw.get("messages", "")))):
            return Sent(messages)
        whole = found.get("input.value")
        if isinstance(whole, str) and whole.startswith("{") and (sent := self._held_in(whole, "messages")):
            sent.is_whole = True
            return sent
        for key in layout.histories:
            if sent := self._held_in(found[key], "contents"):
                return sent
        if messages := self._flat_messages(found, layout.flat_history, "user"):
            return Sent(messages)
        for key in layout.inputs:
            if sent := self._held_in(found[key], "messages", "contents", "input"):
                return sent
        return None

    def task(self, found: Record, layout: Layout) -> Sent | None:
        """What an agent or a workflow was asked to do."""
        if WHOLE_RUN in found:
            run = self._held_in(found[WHOLE_RUN])
            new = found.get("pydantic_ai.new_message_index")
            return run and Sent(run.messages[: (new if type(new) is int else 0) + 1])
        sent = self.sent(found, layout)
        if sent or not layout.inputs:
            return sent
        asked = _task_in(found[layout.inputs[0]])
        return self._held_in(asked if isinstance(asked, list) else [asked])

    def reply(self, found: Record, layout: Layout) -> tuple[Reply | None, str | None]:
        """With the type of a part of it that was not understood."""
        whole = whole_reply(found, layout) if layout.raw or "output.value" in found else None
        if whole:
            return parse_reply(whole), None
        messages = self._reply_messages(found, layout)
        if not messages:
            return None, None
        if len(messages) > 1 and setup(found, layout, None).settings.get("n") not in (None, 1):
            messages = messages[:1]
        reply, unknown = Reply(), None
        for message in messages:  # most libraries list each item of one reply as a message of its own
            _add_to_reply(reply, message)
            unknown = unknown or message.unknown
        return reply, unknown

    def _reply_messages(self, found: Record, layout: Layout) -> list[Message]:
        if OUTPUT_MESSAGES in found and (listed := self._held_in(found[OUTPUT_MESSAGES], role="assistant")):
            return listed.messages
        flat = self._flat_messages(found, layout.flat_reply, "assistant")
        if flat:
            return flat
        given = _vercel_reply(found) or _adk_reply(found) or _returned(found)
        return list(filter(None, map(read_message, given)))

    def _held_in(self, value: Any, *members: str, role: str | None = None) -> Sent | None:
        """`value` is a list of messages, or an object with one as a member; either may be JSON."""
        entries, rest = _split(value, members)
        messages = self._as_before(entries) if role is None else []
        for entry in entries[len(messages) :]:
            if type(entry) is Raw:
                source = bytes(entry)
                message = self._messages.get(source) or self._remember(source, len(source), _loaded(source), role)
            else:
                message = read_message(entry, role)
            if message is None:
                return None
            messages.append(message)
        if role is None and messages and type(entries[0]) is Raw:
            self._before = entries, messages
        return Sent(messages, rest) if messages else None

    def _as_before(self, entries: list[Any]) -> list[Message]:
        """Those that the last history began with too. Comparing them is quicker than looking each one up."""
        before, messages = self._before
        if entries[: len(before)] == before:
            return messages.copy()
        return messages[:1] if entries[:1] == before[:1] else []

    def _flat_messages(self, found: Record, entries: list[Flat], role: str) -> list[Message]:
        messages = []
        for prefix_length, keys in entries:
            values = tuple(map(_hashable, map(found.__getitem__, keys)))
            message = self._messages.get((keys, values))
            if message is None:
                fields = nested(prefix_length, keys, found)
                message = self._remember((keys, values), sum(map(len, values)), fields, role)
            if message:
                messages.append(message)
        return messages

    def _literal_messages(self, text: object) -> list[Message] | None:
        """Python's parser is slow, so the list is cut into its messages. A wrong cut leaves a piece unreadable."""
        if not isinstance(text, str) or not text.endswith("]"):
            return None
        messages = []
        for piece in _BETWEEN_LITERALS.split(text[1:-1]):
            message = self._messages.get(piece) or self._remember(piece, len(piece), _literal(piece), None)
            if message is None:
                sent = self._held_in(_literal(text) or text)
                return sent.messages if sent else None
            messages.append(message)
        return messages

    def _remember(self, key: Hashable, size: int, fields: Any, role: str | None) -> Message | None:
        self._size += 2 * size + 500
        if self._size > _CACHE_BYTES:
            self.forget()
        message = self._messages[key] = read_message(fields, role)
        return message


def setup(found: Record, layout: Layout, sent: Sent | None) -> Request:
    """A call's prompt, settings and tools, without its history."""
    rest = mapping(_loaded(sent.rest)) if sent else {}
    rest = mapping(rest.get("config")) or rest  # Gemini's
    given = rest if sent and sent.is_whole else _settings(found, layout) | rest
    opening = [message.items[0].text for message in sent.messages[: sent.opening()]] if sent else []
    instructions = _instructions(found.get("gen_ai.system_instructions"))
    if not instructions and not opening:
        raw = found.get(layout.raw.get("system", ""))
        instructions = _instructions(first(given, "system", "system_instruction") or _literal(raw) or raw)
    if instructions and instructions not in opening[:1]:
        opening.insert(0, instructions)
    settings = {name: value for name, value in given.items() if name not in _NOT_SETTINGS}
    request = parse_request(settings | {"messages": []}, CHAT)
    request.model = model_asked(found, layout) or request.model
    request.system = "\n\n".join(opening) if opening else None
    if not (sent and sent.is_whole):
        request.tools = [tool for schema in _tools(found, layout) or request.tools for tool in _chat_tools(schema)]
    return request


def history(sent: Sent) -> list[Item]:
    return [item for message in sent.messages[sent.opening() :] for item in message.items]


def request_body(found: Record, layout: Layout, sent: Sent) -> Record:
    if sent.is_whole:
        return mapping(decoded(found["input.value"]))
    request = setup(found, layout, sent)
    opening = [{"role": "system", "content": request.system}] if request.system is not None else []
    messages = [*opening, *map(chat_message, history(sent))]
    return present(model=request.model, messages=messages, tools=request.tools or None) | request.settings


def response_body(found: Record, layout: Layout, reply: Reply) -> Record:
    message = chat_message(Item("assistant", reply.text, (), tool_calls=reply.tool_calls))
    message |= present(reasoning_content=reply.reasoning or None)
    hosted = [
        {"type": "tool_result", "tool_use_id": call_id, "content": result.output, "is_error": result.failed}
        for call_id, result in reply.hosted.items()
    ]
    return present(
        object="chat.completion",
        model=label(found, layout.model_answered),
        choices=[{"finish_reason": reply.finish_reason, "message": message}],
        hosted_results=hosted or None,
        usage=token_counts(found),
    )


def whole_reply(found: Record, layout: Layout) -> Record | None:
    """The provider's own body, where a library records it."""
    if layout.raw:
        for member in ("choices", "content"):
            listed = objects(_literal(found.get(layout.raw.get(member, ""))))
            if listed:
                return present(model=label(found, layout.model_answered), usage=token_counts(found)) | {member: listed}
    if "output.value" not in found:
        return None
    whole = mapping(decoded(found["output.value"]))
    if whole.get("object") == "response" or (whole.get("type") == "message" and "stop_reason" in whole):
        return whole
    return whole if any("message" in choice for choice in objects(whole.get("choices"))) else None


def model_asked(found: Record, layout: Layout) -> str | None:
    named = label(found, layout.model_asked)
    return named or label(mapping(decoded(found.get(PARAMETERS))), "model") or label(found, "llm.model_name")


def token_counts(found: Record) -> Record | None:
    return usage(
        first(found, "gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt"),
        first(found, "gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion"),
    )


def _split(value: Any, members: tuple[str, ...]) -> tuple[list[Any], bytes]:
    """The entries, left undecoded if that can be done, and what else the value holds."""
    if isinstance(value, str):
        try:
            if not value.startswith("{"):
                return _split_list(value), b"{}"
            fields = _split_object(value)
            member = next(filter(fields.__contains__, members), None)
            return (_split_list(fields.pop(member)), dumps(fields)) if member else ([], b"{}")
        except (ValueError, RecursionError):
            value = decoded(value)
    if isinstance(value, list):
        return value, b"{}"
    for member in members:
        if isinstance(mapping(value).get(member), list):
            return value[member], dumps(value | {member: None})
    return [], b"{}"


def _loaded(source: bytes) -> Any:
    if len(source) > _LONG_MESSAGE:
        try:
            return _decode_shallow(source)
        except ValueError:
            pass
    return json_in(source)


def _literal(text: object) -> Any:
    """LiteLLM writes values as Python prints them."""
    if isinstance(text, str) and len(text) <= _MAX_LITERAL and text.startswith(("[", "{")):
        with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            return loads(dumps(ast.literal_eval(text)))
    return None


def _hashable(value: Any) -> str:
    return value if type(value) is str else repr(value)


def _task_in(value: Any, depth: int = 0) -> Any:
    """The message or messages among a function's arguments."""
    given = decoded(value) if isinstance(value, str) and value.startswith(("{", "[", '"')) else value
    if isinstance(given, str):
        is_text = given not in HIDDEN and not given.startswith(('{"', "[{"))
        return {"role": "user", "content": given} if is_text else None
    if not isinstance(given, dict) or "role" in given or depth > 2:
        return given
    if "messages" in given:
        return given["messages"]
    inner = first(given, *_TASK_KEYS) or given.get("inputs") or given.get("kwargs")
    if not inner and isinstance(given.get("args"), list) and len(given["args"]) == 1:
        inner = given["args"][0]
    return _task_in(inner, depth + 1)


def _add_to_reply(reply: Reply, message: Message) -> None:
    for item in message.items:
        if item.role == "tool":
            reply.hosted[item.tool_call_id or ""] = HostedResult(item.text, item.is_error)
            continue
        reply.tool_calls += item.tool_calls
        reply.text = "\n".join(filter(None, [reply.text, item.text]))
    reply.reasoning += message.reasoning
    reply.finish_reason = message.finish_reason or reply.finish_reason


def _vercel_reply(found: Record) -> list[Record]:
    text = first(found, "ai.response.text", "ai.response.object")
    calls = found.get("ai.response.toolCalls")
    if text is None and calls is None:
        return []
    return [
        {
            "role": "assistant",
            "parts": [{"type": "text", "content": text}],
            "tool_calls": decoded(calls),
            "reasoning_content": found.get("ai.response.reasoning"),
            "finish_reason": found.get("ai.response.finishReason"),
        }
    ]


def _adk_reply(found: Record) -> list[Record]:
    reply = mapping(decoded(found.get(ADK_REPLY)))
    content = mapping(reply.get("content"))
    return [content | {"role": "assistant", "finish_reason": reply.get("finish_reason")}] if content else []


def _returned(found: Record) -> list[Any]:
    value = first(found, *OUTPUTS)
    if isinstance(value, str) and value not in HIDDEN and not value.startswith(("{", "[")):
        return [{"role": "assistant", "content": value}]
    given = decoded(value)
    return given if isinstance(given, list) else [given]


def _instructions(given: Any) -> str | None:
    parts = objects(decoded(given)) or objects(dig(given, "parts"))
    return blocks_text(parts) if parts else string(given) or None


def _settings(found: Record, layout: Layout) -> Record:
    settings = {}
    for key in layout.setup:
        name = key.removeprefix("gen_ai.request.").removeprefix("ai.settings.")
        if name != key:
            settings[_SETTING_NAMES.get(name, name)] = found[key]
    return settings | mapping(decoded(found.get(PARAMETERS)))


def _tools(found: Record, layout: Layout) -> list[Any]:
    listed = decoded(first(found, "gen_ai.tool.definitions", "ai.prompt.tools"))
    if isinstance(listed, list) and listed:
        return list(map(decoded, listed))
    entries = [nested(*entry, found) for entry in layout.flattened("llm.tools.", "llm.request.functions.")]
    return [decoded(dig(entry, "tool", "json_schema")) or entry for entry in entries]


def _chat_tools(given: Any) -> list[Record]:
    schema = mapping(given)
    declared = objects(schema.get("function_declarations"))  # Gemini's
    if not declared and ("name" not in schema or schema.get("type", "function") != "function"):
        return [schema] if schema else []
    return [{"type": "function", "function": _function(function)} for function in declared or [schema]]


def _function(schema: Record) -> Record:
    spellings = ("parameters", "inputSchema", "input_schema", "parameters_json_schema")
    rest = {name: value for name, value in schema.items() if name != "type" and name not in spellings}
    return rest | present(parameters=decoded(first(schema, *spellings)))
