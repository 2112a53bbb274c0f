"""Reads the body of a response, whole or streamed."""

from hansard_tui.log.decode import loads
from hansard_tui.wire.content import (
    Json,
    as_text,
    block_tool_calls,
    chat_content,
    chat_tool_calls,
    item_tool_call,
    mapping,
    objects,
    read_content,
    string,
)
from hansard_tui.wire.model import Reply
from hansard_tui.wire.stream import assemble

# Anthropic counts cached input apart from the rest; OpenAI includes it.
_USAGE_PARTS = {
    "input_tokens": ("input_tokens", "prompt_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"),
    "output_tokens": ("output_tokens", "completion_tokens"),
}


def parse_reply(body: bytes | Json, api: str | None = None) -> Reply:
    """Never raises. A reply's own shape decides how it is read; `api` only words the error when it has none."""
    ended = True
    try:
        fields = mapping(loads(body) if isinstance(body, bytes) else body)
    except ValueError:
        fields, ended = (assemble(body) if isinstance(body, bytes) else None) or ({}, False)
    reply = Reply(model=string(fields.get("model")), usage=_usage(mapping(fields.get("usage"))))
    if choices := objects(fields.get("choices")):
        _read_chat(choices[0], reply)
    elif isinstance(fields.get("output"), list):
        _read_responses(fields, reply)
        ended = ended and fields.get("status") not in ("queued", "in_progress", "cancelled", "failed")
    elif "content" in fields:
        reply.text = read_content(fields["content"])[0]
        reply.tool_calls = block_tool_calls(fields["content"]) + chat_tool_calls(fields)
        reply.finish_reason = string(fields.get("stop_reason"))
    elif fields:
        reply.error = string(fields.get("message") or fields.get("detail")) or f"not a reply of {api or 'a model API'}"
    else:
        ended = False
    if error := fields.get("error"):
        reply.error = string(mapping(error).get("message")) or as_text(error)
    reply.complete = ended and reply.error is None
    return reply


def _read_chat(choice: Json, reply: Reply) -> None:
    message = mapping(choice.get("message"))
    reply.text = read_content(chat_content(message) or choice.get("text"))[0]
    reply.tool_calls = chat_tool_calls(message)
    reply.finish_reason = string(choice.get("finish_reason"))


def _read_responses(fields: Json, reply: Reply) -> None:
    items = objects(fields["output"])
    messages = [item for item in items if item.get("type", "message") == "message"]
    reply.text = "\n".join([read_content(message.get("content"))[0] for message in messages])
    reply.tool_calls = [call for item in items if (call := item_tool_call(item))]
    reply.finish_reason = string(mapping(fields.get("incomplete_details")).get("reason") or fields.get("status"))


def _usage(given: Json) -> dict[str, int]:
    usage = {}
    for name, keys in _USAGE_PARTS.items():
        counts = {key: given[key] for key in keys if type(given.get(key)) is int}
        if counts:
            # A gateway may give both names, and then OpenAI's is the total already.
            usage[name] = counts.get(keys[1], sum(counts.values()))
    return usage
