"""Reads one message, however a library spells it, and writes messages as Chat Completions does."""

from typing import Any

from msgspec import Struct

from hansard_tui.conversation.history import ItemKey, item_text
from hansard_tui.conversation.values import chat_tool_call, dig, present
from hansard_tui.log.events import Record
from hansard_tui.sources.otlp.names import numbered
from hansard_tui.sources.otlp.records import first, label
from hansard_tui.wire.content import as_text, decoded, mapping, objects, string
from hansard_tui.wire.hosted import block_result
from hansard_tui.wire.model import Item, ToolCall

_ROLES = {
    **{role: role for role in ("user", "assistant", "system", "tool")},
    "human": "user",
    "developer": "system",
    **dict.fromkeys(("model", "ai", "tool-call"), "assistant"),
    **dict.fromkeys(("function", "tool-response"), "tool"),
}
_TEXT, _REASONING, _CALL, _RESULT, _MEDIA, _NOTHING = "text", "reasoning", "call", "result", "media", "nothing"
_PARTS = {
    **dict.fromkeys(("text", "input_text", "output_text", "refusal"), _TEXT),
    **dict.fromkeys(("reasoning", "thinking", "redacted_thinking", "redacted-reasoning"), _REASONING),
    **dict.fromkeys(("tool_call", "tool-call", "tool_use", "function_call", "custom_tool_call"), _CALL),
    **dict.fromkeys(("server_tool_call", "server_tool_use", "mcp_tool_use", "executable_code"), _CALL),
    **dict.fromkeys(("tool_call_response", "tool-result", "tool_result", "function_response"), _RESULT),
    **dict.fromkeys(("function_call_output", "custom_tool_call_output"), _RESULT),
    **dict.fromkeys(("server_tool_call_response", "code_execution_result"), _RESULT),
    **dict.fromkeys(("blob", "binary", "uri", "file", "image", "audio", "video", "document", "source"), _MEDIA),
    **dict.fromkeys(("tool-approval-request", "tool-approval-response", "reasoningContent", "cachePoint"), _NOTHING),
}
# Gemini's and Bedrock's parts have no type: their one key says what they are.
_KEYED_PARTS = {
    **dict.fromkeys(("function_call", "functionCall", "toolUse"), "tool_call"),
    **dict.fromkeys(("function_response", "functionResponse", "toolResult"), "tool_call_response"),
    **dict.fromkeys(("inline_data", "inlineData", "file_data", "fileData"), "file"),
    **{key: key for key in ("executable_code", "code_execution_result", "image", "video", "document", "cachePoint")},
    "reasoningContent": "reasoning",
}
_CALL_IDS = ("call_id", "tool_use_id", "toolCallId", "toolUseId", "id")
_MAX_KEY_PARTS = 8


class Message(Struct, gc=False):
    """It is several items if tools' results are inside it."""

    items: list[Item]
    said: list[ItemKey] | None = None  # filled in by whoever outlines a history
    reasoning: str = ""
    finish_reason: str | None = None
    unknown: str | None = None  # the type of a part that was not understood


def read_message(given: Any, usual_role: str | None = None) -> Message | None:
    """None if it is no message."""
    fields = given if isinstance(given, dict) and "role" in given else _with_role(given, usual_role)
    if fields is None:
        return None
    role = str(fields["role"])
    item = Item(_ROLES.get(role) or _ROLES.get(role.lower(), role), "", (), label(fields, "name"))
    message, texts, results = Message([item]), [], []
    message.finish_reason = string(fields.get("finish_reason"))
    for part in _parts(fields, item.role):
        kind = part.get("type")
        if type(kind) is not str:
            kind, part = _keyed(part)
        meaning = _PARTS.get(kind) or _meaning(kind)
        if meaning == _TEXT:
            texts.append(_text(part))
        elif meaning == _CALL:
            _add_call(item, kind, part)
        elif meaning == _RESULT:
            results.append(_result(item, kind, part))
        elif meaning == _REASONING:
            message.reasoning += _text(part)
        elif meaning != _NOTHING:
            texts.append(f"[{label(part, 'modality') or kind}]")
            if not meaning:
                message.unknown = kind
    if texts:
        item.text = texts[0] if len(texts) == 1 else "\n".join(filter(None, texts))
    if item.role == "assistant":
        _add_listed_calls(item, fields)
        message.reasoning = message.reasoning or string(fields.get("reasoning_content")) or ""
        message.items += results  # of tools that the provider ran
    elif results:
        message.items = [*results, item] if item.text and item.role != "tool" else results
    elif item.role == "tool":
        item.tool_call_id = label(fields, "tool_call_id", "id")
        item.is_error = fields.get("status") == "error"
    return message


def nested(prefix_length: int, keys: tuple[str, ...], found: Record) -> Record:
    """One entry of a flattened list. Lists inside it stay objects whose keys are their indexes."""
    tree: Record = {}
    for key in keys:
        *path, leaf = key[prefix_length:].split(".", _MAX_KEY_PARTS)
        node = tree
        for step in path:
            if not isinstance(node.get(step), dict):
                node[step] = {}
            node = node[step]
        node[leaf] = found[key]
    return tree


def chat_message(item: Item) -> Record:
    calls = [chat_tool_call(call.id, call.name, call.arguments) for call in item.tool_calls]
    rest = present(name=item.name, tool_call_id=item.tool_call_id, tool_calls=calls or None)
    return {"role": item.role, "content": item_text(item) or None, **rest}


def blocks_text(value: Any) -> str:
    """The text of a list of text blocks. Anything else is shown as JSON."""
    if isinstance(value, str):
        return value
    blocks = objects(value)
    if blocks and all(block.get("type", "text") == "text" and (set(block) & {"text", "type"}) for block in blocks):
        return "\n".join(map(_text, blocks))
    return "" if value is None else as_text(value)


def _with_role(given: Any, usual_role: str | None) -> Record | None:
    """LangChain's messages and the items of the Responses API say their role in other ways."""
    if isinstance(given, list) and len(given) == 2 and string(given[0]) in _ROLES:
        return {"role": given[0], "content": given[1]}
    if not isinstance(given, dict):
        return None
    fields = mapping(given.get("message") or given.get("kwargs") or given.get("data")) or given
    kind = string(fields.get("type")) or ""
    if "role" in fields:
        return fields
    if kind in _ROLES:
        return fields | {"role": kind}
    if _PARTS.get(kind) in (_CALL, _RESULT, _REASONING):
        return {"role": "tool" if _PARTS[kind] == _RESULT else "assistant", "parts": [fields]}
    return fields | {"role": usual_role} if usual_role else None


def _parts(fields: Record, role: str) -> list[Record]:
    parts = fields.get("parts")
    if parts:
        return objects(parts)
    if "contents" in fields:  # OpenInference's, where a call's fields are beside its type
        entries = _listed(fields["contents"])
        return [mapping(entry.get("message_content")) | mapping(entry.get("tool_call")) for entry in entries]
    content = fields.get("content")
    blocks = decoded(content) if isinstance(content, str) and content.startswith("[{") else content
    if isinstance(blocks, list) and blocks and all(_is_part(block, role) for block in blocks):
        return blocks
    return [] if content is None else [{"type": "text", "content": blocks_text(content)}]


def _is_part(block: Any, role: str) -> bool:
    """What a tool returns may be a list of anything."""
    if not isinstance(block, dict):
        return False
    kind = string(block.get("type"))
    if role == "tool":
        return _PARTS.get(kind or _keyed(block)[0]) in (_RESULT, _NOTHING)
    return kind is not None or _keyed(block)[0] in _PARTS


def _keyed(part: Record) -> tuple[str, Record]:
    for key, value in part.items():
        if key in _KEYED_PARTS and isinstance(value, dict):
            return _KEYED_PARTS[key], mapping(value.get("reasoningText")) or value
    if "text" in part or "content" in part:
        return "reasoning" if part.get("thought") else "text", part
    return next(iter(part), "text"), part


def _meaning(kind: str) -> str | None:
    if kind.endswith("tool_result"):
        return _RESULT
    return _MEDIA if any(medium in kind for medium in ("image", "audio", "video", "document", "file")) else None


def _text(part: Record) -> str:
    text = part.get("content") or first(part, "text", "thinking", "refusal", "summary")
    return text if isinstance(text, str) else blocks_text(text or None)


def _add_listed_calls(item: Item, fields: Record) -> None:
    if "tool_calls" in fields and not item.tool_calls:  # some libraries give each call in the content too
        for call in _listed(fields["tool_calls"]):
            _add_call(item, "tool_call", mapping(call.get("tool_call", call)))
    if "function_call" in fields and not item.tool_calls:
        _add_call(item, "tool_call", mapping(fields["function_call"]))


def _add_call(item: Item, kind: str, part: Record) -> None:
    if kind == "executable_code":
        item.tool_calls.append(ToolCall("code_execution", part, f"code_{len(item.tool_calls)}"))
        return
    inner = mapping(part.get("function") or part.get("server_tool_call")) or part
    name = label(inner, "name", "toolName") or label(part, "name")
    arguments = first(inner, "arguments", "input", "args")
    if arguments is None and kind == "server_tool_call":
        arguments = {key: value for key, value in inner.items() if key != "type"}
    call_id = label(part, *_CALL_IDS)
    if name or call_id:
        item.tool_calls.append(ToolCall(name or "unnamed", decoded(arguments) if arguments else {}, call_id))


def _result(item: Item, kind: str, part: Record) -> Item:
    result = Item("tool", "", (), label(part, "name", "toolName"), tool_call_id=label(part, *_CALL_IDS))
    answer = first(part, "response", "result", "output", "content")
    if kind == "tool_call_response":
        result.is_error = part.get("status") == "error"
    elif kind == "server_tool_call_response":
        details = mapping(part.get(kind))
        answer = first(details, "error", "output", "outputs", "result") or details
        result.is_error = bool(details.get("error")) or details.get("status") == "failed"
    elif kind == "code_execution_result":
        result.tool_call_id = f"code_{len(item.tool_calls) - 1}"
        result.is_error = part.get("outcome") != "OUTCOME_OK"
    elif kind == "tool-result":
        answer, result.is_error = _vercel_output(answer, part)
    elif anthropic := block_result(part):
        result.is_error = anthropic.failed
    result.text = blocks_text(answer)
    return result


def _vercel_output(answer: Any, part: Record) -> tuple[Any, bool]:
    form = string(dig(answer, "type"))
    if "output" not in part or form is None:  # before version 5
        return answer, part.get("isError") is True
    if form == "execution-denied":
        return f"Tool execution denied. {string(answer.get('reason')) or ''}".strip(), True
    return answer.get("value"), form.startswith("error")


def _listed(value: Any) -> list[Record]:
    if isinstance(value, dict):
        return objects([value[key] for key in numbered(list(value))])
    return objects(value)
