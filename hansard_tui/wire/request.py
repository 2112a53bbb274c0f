"""Reads the body of a request."""

import re
from collections.abc import Iterator
from itertools import chain, repeat, takewhile
from operator import contains
from typing import Any

from msgspec.structs import replace

from hansard_tui.log.decode import loads
from hansard_tui.wire.content import (
    Json,
    as_text,
    block_tool_calls,
    chat_tool_calls,
    item_tool_call,
    mapping,
    objects,
    read_content,
    string,
    summary_in,
)
from hansard_tui.wire.model import CHAT, MESSAGES, PATHS, RESPONSES, Item, JsonPath, Request
from hansard_tui.wire.tools import offered_tools

# Named by what they are not, so that a server's own sampling settings count too. A revision is shared by
# all sessions, so nothing that identifies a customer or varies with each call may count.
_NOT_SETTINGS = frozenset(
    {"model", "messages", "input", "instructions", "system", "prompt", "prediction", "tools", "functions"}
    | {"stream", "stream_options", "background", "background_options", "resumption", "anthropic_version"}
    | {"store", "storage_routing", "include", "service_tier", "diagnostics", "fallback_credit_token"}
    | {"user", "metadata", "client_metadata", "litellm_metadata", "safety_identifier", "trace"}
    | {"conversation", "thread", "container"}
    | {"prompt_cache_key", "prompt_cache_retention", "prompt_cache_options", "cache_control"}
    # Of the reply: some tracing libraries give its fields among the request's.
    | {"id", "object", "created", "created_at", "completed_at", "status", "usage", "output"}
)
# Any other name that ends in `_id` is taken for the id of a call, a session or a person.
_IDS_THAT_ARE_SETTINGS = ("token_id", "model_id", "adapter_id", "lora_id", "prompt_id", "agent_id", "deployment_id")
_CLAUDE_IN_A_CLOUD = (
    r"/model/(?:(?:[\w-]++\.)?anthropic\.|arn).{0,2048}/invoke(?:-with-response-stream)?\Z"  # Bedrock
    r"|/publishers/anthropic/models/(?!count-tokens)[^/]+:(?:r|streamR)awPredict\Z"  # Vertex AI
)
_ROLES = {"developer": "system", "function": "tool", "model": "assistant", "human": "user"}
_HELD_ITEMS = ("item_reference", "compaction")
_DIRECTIVE_ITEMS = ("additional_tools", "configuration_update", "compaction_trigger")
_RESULT_KEYS = ("output", "outputs", "results", "error")  # within the call, for a tool that the provider ran
# Items that tell the model something and are nobody's message, with the key that holds it.
_NOTICE_ITEMS = {
    "mcp_list_tools": "tools",
    "mcp_approval_response": "approve",
    "current_time_reminder": "current_time",
    "reasoning_deadline": "deadline",
}


def api_for_path(url_path: str) -> str | None:
    """The API that a POST to this path calls, or None if it is not a model call."""
    path = url_path.partition("?")[0].rstrip("/")
    if "/threads/" in path:  # the Assistants API has a /messages too
        return None
    if re.search(_CLAUDE_IN_A_CLOUD, path):
        return MESSAGES
    return next((api for api, ending in PATHS.items() if path.endswith(ending)), None)


def parse_request(body: bytes | Json, api: str | None = None, items: list[list[Item]] | None = None) -> Request:
    """Raises ValueError if the body is no request. Without a known `api`, the body's shape decides.

    `items` is `items_of` each entry of its history, if the caller has that already.
    """
    fields = loads(body) if isinstance(body, bytes) else body
    if not isinstance(fields, dict):
        raise ValueError("not a JSON object")
    has_messages = isinstance(fields.get("messages"), list)
    if not has_messages and not {"input", "instructions", "previous_response_id", "prompt"} & fields.keys():
        raise ValueError("it has no messages and no input")
    if has_messages:
        if api not in (CHAT, MESSAGES):
            api = _messages_api(fields)
        prompt_key, history = "system", _read_messages(fields["messages"], items)
    else:
        api = RESPONSES
        prompt_key, history = "instructions", _read_input(fields, items)
    _name_results(history)

    opening = list(takewhile(lambda item: item.role == "system", history))
    summaries = [place for place, item in enumerate(history) if item.is_summary]
    del history[: max([len(opening), *summaries])]
    if fields.get(prompt_key) is not None:
        opening.insert(0, Item("system", read_content(fields[prompt_key])[0], (prompt_key,)))
    return Request(
        api=api,
        model=string(fields.get("model")),
        system="\n\n".join([item.text for item in opening]) if opening else None,
        history=history,
        tools=offered_tools(fields),
        settings=_settings(fields),
        held_by_provider=held_by_provider(fields),
        system_paths=[item.path for item in opening],
    )


def without_conversation(fields: Json) -> Json:
    """The request, less most of its history. It has the same prompt, settings and tools, and is quicker to read."""
    for key in ("messages", "input"):
        entries = fields.get(key)
        if not isinstance(entries, list):
            continue
        for place, entry in enumerate(entries, start=1):
            if mapping(entry).get("role") == "user":
                return fields | {key: [*entries[:place], *_directives(entries[place:])]}
    return fields


def _directives(entries: list[Any]) -> Iterator[Json]:
    """The entries that may change the tools or settings. Plain text changes neither."""
    for entry in entries:
        if isinstance(entry, dict) and not isinstance(entry.get("content"), str):
            compacts = any("tool_changes" in block for block in objects(entry.get("content")))
            if compacts or entry.get("type") in _DIRECTIVE_ITEMS or entry.get("role") == "system":
                yield entry


def _settings(fields: Json) -> Json:
    settings = {name: value for name, value in fields.items() if _is_setting(name)}
    if stored := mapping(fields.get("prompt")):
        settings["prompt"] = {name: stored[name] for name in ("id", "version") if name in stored}
    for item in objects(fields.get("input")):
        if item.get("type") == "configuration_update":
            for name in ("reasoning", "text"):
                if update := mapping(item.get(name)):
                    settings[name] = mapping(settings.get(name)) | update
    return settings


def _is_setting(name: str) -> bool:
    if name.endswith("_id"):
        return name.endswith(_IDS_THAT_ARE_SETTINGS)
    return name not in _NOT_SETTINGS


def held_by_provider(fields: Json) -> bool:
    """Whether some of what the model sees is on the provider's side, and not in this request."""
    return bool(
        fields.get("previous_response_id")
        or fields.get("conversation")
        or mapping(fields.get("prompt"))
        or mapping(fields.get("thread")).get("type") == "continue"
        or mapping(fields.get("resumption")).get("token")
        or any(map(_is_held, objects(fields.get("input"))))
    )


def _is_held(item: Json) -> bool:
    return item.get("type") in _HELD_ITEMS or item.keys() == {"id"}


def _messages_api(fields: Json) -> str:
    blocks = (block for message in objects(fields["messages"]) for block in objects(message.get("content")))
    anthropic = (
        {"system", "anthropic_version", "stop_sequences"} & fields.keys()
        or any("input_schema" in tool for tool in objects(fields.get("tools")))
        or any(block.get("type") in ("tool_use", "tool_result") for block in blocks)
    )
    return MESSAGES if anthropic else CHAT


def items_of(entry: Any, key: str, place: int) -> list[Item]:
    """For one entry of a request's `messages` or `input`."""
    return _read_message(entry, (key, place)) if key == "messages" else _read_entry(entry, (key, place))


def _read_messages(messages: list[Any], items: list[list[Item]] | None) -> list[Item]:
    items = items or [_read_message(message, ("messages", index)) for index, message in enumerate(messages)]
    if any(map(contains, objects(messages), repeat("clear_at"))):
        by_users = (index for index in reversed(range(len(messages))) if mapping(messages[index]).get("role") == "user")
        answered = messages[: next(by_users, 0)]
        cleared = {n for n, message in enumerate(answered) if mapping(message).get("clear_at") == "next_user_message"}
        items = [own for index, own in enumerate(items) if index not in cleared]
    return list(chain.from_iterable(items))


def _read_message(message: Any, path: JsonPath) -> list[Item]:
    if not isinstance(message, dict):
        return [Item("user", as_text(message), path)]
    role = string(message.get("role")) or "user"
    content = message.get("content")
    item = Item(_ROLES.get(role, role), "", (*path, "content"), string(message.get("name")))
    if item.role == "tool":
        item.tool_call_id = string(message.get("tool_call_id"))
    elif "tool_calls" in message or "function_call" in message:
        item.tool_calls = chat_tool_calls(message)
    if isinstance(content, list) and content:
        return _read_blocks(content, item)
    item.text, item.attachments = read_content(content)
    return [item]


def _read_blocks(blocks: list[Any], item: Item) -> list[Item]:
    """Fills in `item`. A summary and each tool's result become items of their own."""
    summary: list[Item] = []
    results: list[Item] = []
    content: list[Any] = []
    for index, block in enumerate(blocks):
        kind = string(mapping(block).get("type")) or ""
        if kind.endswith("tool_result"):
            results.append(_result(block.get("content"), (*item.path, index, "content"), block.get("tool_use_id")))
            results[-1].is_error = block.get("is_error") is True
        elif kind == "compaction" and summary_in(block):
            summary = [Item(item.role, summary_in(block), (*item.path, index, "content"), is_summary=True)]
            results, content = [], []
        elif kind not in ("tool_addition", "tool_removal"):
            content.append(block)
    if not content and not item.tool_calls:
        return summary + results
    item.text, item.attachments = read_content(content)
    item.tool_calls[:0] = block_tool_calls(content)
    if item.role == "assistant":  # these are the results of its own calls, which the provider ran
        return [*summary, item, *results]
    return [*summary, *results, item]


def _result(content: object, path: JsonPath, call_id: object) -> Item:
    text, attachments = read_content(content)
    if attachments and not text and set(attachments) - {"image", "file", "audio", "document"}:
        text, attachments = as_text(content), []  # data that merely has a "type" key
    return Item("tool", text, path, tool_call_id=string(call_id), attachments=attachments)


def _read_input(fields: Json, items: list[list[Item]] | None) -> list[Item]:
    given = fields.get("input")
    if isinstance(given, list):
        items = items or [_read_entry(entry, ("input", index)) for index, entry in enumerate(given)]
        return list(chain.from_iterable(items))
    if given is not None:
        return [Item("user", as_text(given), ("input",))]
    if isinstance(fields.get("prompt"), str):
        return [Item("user", fields["prompt"], ("prompt",))]
    return []


def _read_entry(entry: Any, path: JsonPath) -> list[Item]:
    kind = string(mapping(entry).get("type")) or "message"
    if kind in _DIRECTIVE_ITEMS or _is_held(mapping(entry)):
        return []
    if kind == "message":
        return _read_message(entry, path)
    if kind.endswith("_output"):
        key = next((key for key in ("output", "result", "tools") if key in entry), "output")
        return [_result(entry.get(key), (*path, key), entry.get("call_id") or entry.get("id"))]
    if kind in _NOTICE_ITEMS:
        key = _NOTICE_ITEMS[kind]
        return [Item("tool", as_text(entry.get(key)), (*path, key), name=kind)]
    if call := item_tool_call(entry):
        results = [_result(entry[key], (*path, key), call.id) for key in _RESULT_KEYS if entry.get(key)]
        return [Item("assistant", "", path, tool_calls=[call]), *results]
    return [Item("assistant", "", path, attachments=[kind])]


def _name_results(history: list[Item]) -> None:
    names: dict[str | None, str] = {}
    for place, item in enumerate(history):
        for call in item.tool_calls:
            names[call.id] = call.name
        if item.role == "tool" and item.name is None:
            history[place] = replace(item, name=names.get(item.tool_call_id))
