"""What requests and replies share: content blocks and tool calls. Any field may have any JSON type."""

from typing import Any

from hansard_tui.log.decode import dumps, loads
from hansard_tui.wire.model import ToolCall

Json = dict[str, Any]

_TOOL_USES = ("tool_use", "server_tool_use", "mcp_tool_use")
_ARGUMENT_KEYS = ("arguments", "input", "action", "actions", "operation")
_HOSTED_ARGUMENTS = ("code", "queries", "revised_prompt")  # each is one argument, where the keys above hold them all
_CALL_ITEMS = ("mcp_approval_request", "program")  # besides those whose type ends in `_call`
# Blocks that steer the provider, and put nothing before the model.
_NOT_CONTENT = (*_TOOL_USES, "fallback", "tool_addition", "tool_removal", "mcp_tool_listing", "compaction")
_KINDS = {
    "image_url": "image",
    "input_image": "image",
    "input_file": "file",
    "input_audio": "audio",
    "redacted_thinking": "thinking",
}


def string(value: object) -> str | None:
    return value if isinstance(value, str) else None


def mapping(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def objects(value: object) -> list[Json]:
    return [entry for entry in value if isinstance(entry, dict)] if isinstance(value, list) else []


def as_text(value: object) -> str:
    """A string as it is, and anything else as JSON."""
    return value if isinstance(value, str) else dumps(value).decode()


def decoded(text: object) -> Any:
    """The JSON that a string holds, or else the value itself."""
    if not isinstance(text, str):
        return text
    try:
        return loads(text.encode())
    except ValueError:
        return text


def tool_call(name: object, arguments: object, call_id: object) -> ToolCall:
    return ToolCall(string(name) or "", decoded(arguments) if arguments != "" else {}, string(call_id))


def chat_content(message: Json) -> Any:
    """What a reply, or a streamed piece of one, says in Chat Completions."""
    return message.get("content") or message.get("refusal") or mapping(message.get("audio")).get("transcript")


def chat_tool_calls(message: Json) -> list[ToolCall]:
    calls = []
    for call in objects(message.get("tool_calls")):
        function = mapping(call.get("function") or call.get("custom"))
        calls.append(tool_call(function.get("name"), function.get("arguments", function.get("input")), call.get("id")))
    if legacy := mapping(message.get("function_call")):
        calls.append(tool_call(legacy.get("name"), legacy.get("arguments"), None))
    return calls


def block_tool_calls(content: object) -> list[ToolCall]:
    uses = [block for block in objects(content) if block.get("type") in _TOOL_USES]
    return [tool_call(use.get("name"), use.get("input"), use.get("id")) for use in uses]


def item_tool_call(item: Json) -> ToolCall | None:
    """The call that an item of the Responses API makes, to the caller's tool or to a built-in one."""
    kind = string(item.get("type")) or ""
    if not kind.endswith("_call") and kind not in _CALL_ITEMS:
        return None
    arguments: Any = {key: item[key] for key in _HOSTED_ARGUMENTS if item.get(key)}
    if not arguments:
        arguments = next((item[key] for key in _ARGUMENT_KEYS if item.get(key) is not None), {})
    return tool_call(item.get("name") or kind.removesuffix("_call"), arguments, item.get("call_id") or item.get("id"))


def read_content(content: object) -> tuple[str, list[str]]:
    """The text of a message or result, and the kinds of whatever else it holds."""
    if isinstance(content, str):
        return content, []
    if content is None:
        return "", []
    texts: list[str] = []
    attachments: list[str] = []
    blocks: list[Any] = content if isinstance(content, list) else [content]
    for block in blocks:
        kind = string(block.get("type")) if isinstance(block, dict) else None
        if kind is None:
            texts.append(as_text(block))
        elif (text := _block_text(kind, block)) is not None:
            texts.append(text)
        elif kind not in _NOT_CONTENT:
            attachments.append(_KINDS.get(kind, kind))
    return "\n".join(texts), attachments


def summary_in(block: object) -> str:
    """What a compaction block puts in place of all before it. One that failed has nothing, and hides nothing."""
    if isinstance(block, dict) and block.get("type") == "compaction":
        return read_content(block.get("content"))[0]
    return ""


def _block_text(kind: str, block: Json) -> str | None:
    if kind == "document":
        source = mapping(block.get("source"))
        if source.get("type") in ("text", "content"):
            return read_content(source.get("data", source.get("content")))[0]
    if kind == "search_result":
        return read_content(block.get("content"))[0]
    if kind == "logs":
        return string(block.get("logs"))
    return string(block.get("text", block.get("refusal")))


def tool_name(schema: object) -> str:
    """What a tool schema is called, in any of the three APIs."""
    outer = mapping(schema)
    inner = mapping(outer.get("function") or outer.get("custom"))
    names = (inner.get("name"), outer.get("name"), outer.get("server_label"), outer.get("type"))
    return next(filter(None, map(string, names)), "unnamed")
