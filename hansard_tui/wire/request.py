"""Reads the body of a request."""

from itertools import takewhile
from typing import Any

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
)
from hansard_tui.wire.model import CHAT, MESSAGES, PATHS, RESPONSES, Item, JsonPath, Request

# Named by what they are not, so that a server's own sampling settings count too. A revision is shared by
# all sessions, so nothing that identifies a customer or varies with each call may count.
_NOT_SETTINGS = frozenset(
    {"model", "messages", "input", "instructions", "system", "prompt", "prediction", "tools", "functions"}
    | {"stream", "stream_options", "background", "store", "include", "service_tier", "anthropic_version"}
    | {"user", "metadata", "client_metadata", "safety_identifier", "previous_response_id", "conversation", "container"}
    | {"prompt_cache_key", "prompt_cache_retention", "cache_control"}
)
_ROLES = {"developer": "system", "function": "tool", "model": "assistant", "human": "user"}
_HELD_ITEMS = ("item_reference", "compaction")


def api_for_path(url_path: str) -> str | None:
    """The API that a POST to this path calls, or None if it is not a model call."""
    path = url_path.partition("?")[0].rstrip("/")
    if "/threads/" in path:  # the Assistants API has a /messages too
        return None
    return next((api for api, ending in PATHS.items() if path.endswith(ending)), None)


def parse_request(body: bytes | Json, api: str | None = None) -> Request:
    """Raises ValueError if the body is no request. Without a known `api`, the body's shape decides."""
    fields = loads(body) if isinstance(body, bytes) else body
    if not isinstance(fields, dict):
        raise ValueError("not a JSON object")
    has_messages = isinstance(fields.get("messages"), list)
    if not has_messages and not {"input", "instructions", "previous_response_id", "prompt"} & fields.keys():
        raise ValueError("it has no messages and no input")
    if not has_messages:
        api, key = RESPONSES, "instructions"
        history, held = _read_input(fields)
    else:
        api, key = api if api in (CHAT, MESSAGES) else _messages_api(fields), "system"
        history, held = _read_messages(fields["messages"]), False
    _name_results(history)

    opening = list(takewhile(lambda item: item.role == "system", history))
    del history[: len(opening)]
    if fields.get(key) is not None:
        opening.insert(0, Item("system", read_content(fields[key])[0], (key,)))
    settings = {name: value for name, value in fields.items() if name not in _NOT_SETTINGS}
    if stored := mapping(fields.get("prompt")):
        settings["prompt"] = {name: stored[name] for name in ("id", "version") if name in stored}
    tools = fields.get("tools") or fields.get("functions")
    return Request(
        api=api,
        model=string(fields.get("model")),
        system="\n\n".join([item.text for item in opening]) if opening else None,
        history=history,
        tools=tools if isinstance(tools, list) else [],
        settings=settings,
        held_by_provider=held,
        system_paths=[item.path for item in opening],
    )


def _messages_api(fields: Json) -> str:
    blocks = (block for message in objects(fields["messages"]) for block in objects(message.get("content")))
    anthropic = (
        {"system", "anthropic_version", "stop_sequences"} & fields.keys()
        or any("input_schema" in tool for tool in objects(fields.get("tools")))
        or any(block.get("type") in ("tool_use", "tool_result") for block in blocks)
    )
    return MESSAGES if anthropic else CHAT


def _read_messages(messages: list[Any]) -> list[Item]:
    history: list[Item] = []
    for index, message in enumerate(messages):
        _add_message(history, message, ("messages", index))
    return history


def _add_message(history: list[Item], message: Any, path: JsonPath) -> None:
    if not isinstance(message, dict):
        history.append(Item("user", as_text(message), path))
        return
    role = string(message.get("role")) or "user"
    content = message.get("content")
    item = Item(_ROLES.get(role, role), "", (*path, "content"), string(message.get("name")))
    if isinstance(content, list):
        blocks, content = content, []
        for index, block in enumerate(blocks):
            if (string(mapping(block).get("type")) or "").endswith("tool_result"):
                history.append(_result(block.get("content"), (*item.path, index, "content"), block.get("tool_use_id")))
            else:
                content.append(block)
        if blocks and not content:
            return
        item.tool_calls = block_tool_calls(content)
    item.text, item.attachments = read_content(content)
    if item.role == "tool":
        item.tool_call_id = string(message.get("tool_call_id"))
    elif "tool_calls" in message or "function_call" in message:
        item.tool_calls += chat_tool_calls(message)
    history.append(item)


def _result(content: object, path: JsonPath, call_id: object) -> Item:
    text, attachments = read_content(content)
    if attachments and not text and set(attachments) - {"image", "file", "audio", "document"}:
        text, attachments = as_text(content), []  # data that merely has a "type" key
    return Item("tool", text, path, tool_call_id=string(call_id), attachments=attachments)


def _read_input(fields: Json) -> tuple[list[Item], bool]:
    prompt = fields.get("prompt")
    held = bool(fields.get("previous_response_id") or fields.get("conversation") or mapping(prompt))
    given = fields.get("input")
    if given is None and isinstance(prompt, str):
        return [Item("user", prompt, ("prompt",))], held
    if not isinstance(given, list):
        return [] if given is None else [Item("user", as_text(given), ("input",))], held
    history: list[Item] = []
    for index, entry in enumerate(given):
        path = ("input", index)
        kind = string(mapping(entry).get("type")) or "message"
        if kind in _HELD_ITEMS or mapping(entry).keys() == {"id"}:
            held = True
        elif kind == "message":
            _add_message(history, entry, path)
        elif kind.endswith("_output"):
            history.append(_result(entry.get("output"), (*path, "output"), entry.get("call_id")))
        elif call := item_tool_call(entry):
            history.append(Item("assistant", "", path, tool_calls=[call]))
            if outputs := [key for key in ("output", "results") if entry.get(key)]:
                history.append(_result(entry[outputs[0]], (*path, outputs[0]), call.id))
        else:
            history.append(Item("assistant", "", path, attachments=[kind]))
    return history, held


def _name_results(history: list[Item]) -> None:
    names: dict[str | None, str] = {}
    for item in history:
        for call in item.tool_calls:
            names[call.id] = call.name
        if item.role == "tool" and item.name is None:
            item.name = names.get(item.tool_call_id)
