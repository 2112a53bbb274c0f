"""Reads the body of a response. A stream is first put together into the reply that it stands for."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress

from msgspec import Struct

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
    summary_in,
)
from hansard_tui.wire.hosted import hosted_results
from hansard_tui.wire.model import Reply

# Anthropic counts cached input apart from the rest; OpenAI includes it.
_USAGE_PARTS = {
    "input_tokens": ("input_tokens", "prompt_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"),
    "output_tokens": ("output_tokens", "completion_tokens"),
}
_DONE: Json = {"type": "[DONE]"}
_LAST_OF_RESPONSE = ("response.completed", "response.incomplete", "response.failed")
# In a streamed response: the type of item that a piece of text belongs to, and the field that it adds to.
_RESPONSE_PIECES = {
    "response.output_text.delta": ("message", "content"),
    "response.refusal.delta": ("message", "content"),
    "response.reasoning_text.delta": ("reasoning", "content"),
    "response.reasoning_summary_text.delta": ("reasoning", "summary"),
    "response.function_call_arguments.delta": ("function_call", "arguments"),
    "response.custom_tool_call_input.delta": ("custom_tool_call", "input"),
    "response.mcp_call_arguments.delta": ("mcp_call", "arguments"),
    "response.code_interpreter_call_code.delta": ("code_interpreter_call", "code"),
}
# In a streamed message: the key of a delta that holds a piece of text, and the field of the block that it adds to.
_BLOCK_PIECES = {"text": "text", "thinking": "thinking", "partial_json": "input", "content": "content"}


def parse_reply(body: bytes | Json, api: str | None = None) -> Reply:
    """Never raises. A reply's own shape decides how it is read; `api` only words the error when it has none."""
    fields, ended = whole_reply(body)
    reply = Reply(model=string(fields.get("model")), usage=_usage(mapping(fields.get("usage"))))
    if choices := objects(fields.get("choices")):
        _read_chat(choices[0], reply)
    elif isinstance(fields.get("output"), list):
        _read_responses(fields, reply)
        ended = ended and fields.get("status") not in ("queued", "in_progress", "cancelled", "failed")
    elif "content" in fields:
        _read_message(fields, reply)
    elif fields:
        reply.error = string(fields.get("message") or fields.get("detail")) or f"not a reply of {api or 'a model API'}"
    else:
        ended = False
    if fields.get("error"):
        reply.error = _error_text(fields["error"])
    reply.hosted = hosted_results(fields)
    reply.complete = ended and reply.error is None
    return reply


def whole_reply(body: bytes | Json) -> tuple[Json, bool]:
    """The reply as its API would have sent it unstreamed, and whether it reached its end."""
    if not isinstance(body, bytes):
        return mapping(body), True
    try:
        return mapping(loads(body)), True
    except ValueError:
        return _assemble(list(_events(body)))


def _error_text(error: object) -> str:
    return string(mapping(error).get("message")) or as_text(error)


def _read_chat(choice: Json, reply: Reply) -> None:
    message = mapping(choice.get("message"))
    reply.text = read_content(chat_content(message) or choice.get("text"))[0]
    reply.tool_calls = chat_tool_calls(message)
    reply.reasoning = _chat_reasoning(message)
    reply.finish_reason = string(choice.get("finish_reason"))
    if choice.get("error") or reply.finish_reason == "error":  # a gateway's provider failed after it had begun
        reply.error = _error_text(choice.get("error") or "the reply ended in an error")


def _read_message(fields: Json, reply: Reply) -> None:
    reply.text = read_content(fields["content"])[0]
    blocks: list[Json] = []
    for block in objects(fields["content"]):
        if block.get("type") == "fallback":
            # Another model takes over. What the provider has run stands; the caller is not to run the rest.
            blocks = [earlier for earlier in blocks if earlier.get("type") not in ("tool_use", "thinking")]
            reply.model = string(mapping(block.get("to")).get("model")) or reply.model
        blocks.append(block)
        reply.summary = summary_in(block) or reply.summary
    reply.tool_calls = block_tool_calls(blocks) + chat_tool_calls(fields)
    reply.reasoning = _thinking(blocks) or _chat_reasoning(fields)
    reply.finish_reason = string(fields.get("stop_reason"))


def _read_responses(fields: Json, reply: Reply) -> None:
    items = objects(fields["output"])
    messages = [item for item in items if item.get("type", "message") == "message"]
    reply.text = "\n".join([read_content(message.get("content"))[0] for message in messages])
    reply.tool_calls = list(filter(None, map(item_tool_call, items)))
    reply.reasoning = _paragraphs(_item_reasoning(item) for item in items if item.get("type") == "reasoning")
    reply.finish_reason = string(mapping(fields.get("incomplete_details")).get("reason") or fields.get("status"))


def _paragraphs(texts: Iterable[str | None]) -> str:
    return "\n\n".join(filter(None, texts))


def _thinking(content: object) -> str:
    blocks = [block for block in objects(content) if block.get("type") == "thinking"]
    return _paragraphs(read_content(block.get("thinking"))[0] for block in blocks)


def _chat_reasoning(message: Json) -> str:
    """Chat Completions has no field for it, so servers have chosen their own. Some fill two with the same text."""
    details = objects(message.get("reasoning_details"))
    return (
        string(message.get("reasoning_content"))
        or string(message.get("reasoning"))
        or _paragraphs(string(detail.get("text") or detail.get("summary")) for detail in details)
        or _thinking(message.get("content"))
    )


def _item_reasoning(item: Json) -> str:
    parts = item.get("content") or item.get("summary")
    return string(parts) or _paragraphs(string(part.get("text")) for part in objects(parts))


def _usage(given: Json) -> dict[str, int]:
    usage = {}
    for name, keys in _USAGE_PARTS.items():
        counts = {key: given[key] for key in keys if type(given.get(key)) is int}
        if counts:
            # A gateway may give both names, and then OpenAI's is the total already.
            usage[name] = counts.get(keys[1], sum(counts.values()))
    return usage


def _assemble(events: list[Json]) -> tuple[Json, bool]:
    if not events:
        return {}, False
    kinds = {string(event.get("type")) or "" for event in events}
    if any(kind.startswith("response.") for kind in kinds):
        whole, ended = _responses(events)
    elif kinds & {"message_start", "content_block_start", "content_block_delta"}:
        whole, ended = _messages(events), "message_stop" in kinds
    else:
        whole = _chat(events)
        ended = events[-1] is _DONE or whole["choices"][0]["finish_reason"] is not None
    for event in events:
        if event.get("error") or event.get("type") == "error":
            whole["error"] = event.get("error") or event
    return whole, ended


def _events(body: bytes) -> Iterator[Json]:
    data: list[bytes] = []
    for row in (*body.removeprefix(b"\xef\xbb\xbf").splitlines(), b""):
        if row.startswith(b"data:"):
            data.append(row[5:])
        elif data and not row:
            payload, data = b"\n".join(data), []
            with suppress(ValueError):  # a stream may be cut inside an event
                yield _DONE if payload.strip() == b"[DONE]" else mapping(loads(payload))


def _index(value: object) -> int:
    return value if isinstance(value, int) else 0


class _CallInPieces(Struct):
    id: str | None
    name: str | None = None
    arguments: list[str] = []

    def is_continued_by(self, call_id: str | None, name: str | None, arguments: str) -> bool:
        """Some servers give parallel calls one index, or none. Others repeat the name, or vary the id, in one call."""
        if not (name and self.name):
            return True
        if call_id and self.id:
            return call_id == self.id
        closed = bool(self.arguments) and self.arguments[-1].rstrip().endswith("}")
        return name == self.name and not (closed and arguments.startswith("{"))


def _chat_calls(pieces: list[Json]) -> list[Json]:
    calls: list[_CallInPieces] = []
    latest: dict[tuple[int, str | None], _CallInPieces] = {}  # by index and id, and by index alone
    for piece in pieces:
        index, call_id = _index(piece.get("index")), string(piece.get("id")) or None
        function = mapping(piece.get("function") or piece.get("custom"))
        name = string(function.get("name"))
        arguments = as_text(function.get("arguments") or function.get("input") or "")
        call = latest.get((index, call_id)) or latest.get((index, None))
        if call is None or not call.is_continued_by(call_id, name, arguments):
            call = _CallInPieces(call_id)
            calls.append(call)
        call.id, call.name = call.id or call_id, call.name or name
        if arguments:
            call.arguments.append(arguments)
        latest[index, None] = latest[index, call_id] = call
    return [{"id": call.id, "function": {"name": call.name, "arguments": "".join(call.arguments)}} for call in calls]


def _chat(events: list[Json]) -> Json:
    whole: Json = {}
    ending: Json = {"finish_reason": None}
    text: list[str] = []
    reasoning: list[str] = []
    call_pieces: list[Json] = []
    for event in events:
        whole |= {key: event[key] for key in ("model", "usage") if event.get(key)}
        for choice in objects(event.get("choices")):
            if choice.get("index"):
                continue
            ending |= {key: choice[key] for key in ("finish_reason", "error") if choice.get(key)}
            delta = mapping(choice.get("delta"))
            text.append(read_content(chat_content(delta) or choice.get("text"))[0])
            reasoning.append(_chat_reasoning(delta))
            call_pieces += objects(delta.get("tool_calls"))
            if delta.get("function_call"):
                call_pieces.append({"function": delta["function_call"]})
    message = {"content": "".join(text), "reasoning": "".join(reasoning), "tool_calls": _chat_calls(call_pieces)}
    return whole | {"choices": [{"message": message, **ending}]}


def _messages(events: list[Json]) -> Json:
    whole: Json = {}
    blocks: dict[int, Json] = {}
    pieces: dict[tuple[int, str], list[str]] = defaultdict(list)
    for event in events:
        index, delta = _index(event.get("index")), mapping(event.get("delta"))
        match event.get("type"):
            case "message_start":
                whole = mapping(event.get("message"))
            case "content_block_start":
                blocks[index] = mapping(event.get("content_block"))
            case "content_block_delta":
                for key, field in _BLOCK_PIECES.items():
                    if piece := string(delta.get(key)):
                        pieces[index, field].append(piece)
            case "message_delta":
                counts = {key: count for key, count in mapping(event.get("usage")).items() if count is not None}
                whole |= {"stop_reason": delta.get("stop_reason"), "usage": mapping(whole.get("usage")) | counts}
    for (index, field), parts in pieces.items():
        block = blocks.setdefault(index, {"type": "text"})
        block[field] = (string(block.get(field)) or "") + "".join(parts)
    return whole | {"content": list(blocks.values()) or objects(whole.get("content"))}


def _responses(events: list[Json]) -> tuple[Json, bool]:
    whole: Json = {}
    items: dict[int, Json] = {}
    pieces: dict[tuple[int, str], list[str]] = defaultdict(list)
    finished: set[int] = set()
    ended = False
    for event in events:
        kind, index = string(event.get("type")), _index(event.get("output_index"))
        whole = mapping(event.get("response")) or whole
        ended = ended or kind in _LAST_OF_RESPONSE
        if kind in ("response.output_item.added", "response.output_item.done"):
            if "output_index" not in event:
                index = len(finished)
            items[index] = mapping(event.get("item"))
            if kind.endswith("done"):
                finished.add(index)
        elif kind in _RESPONSE_PIECES:
            item_type, field = _RESPONSE_PIECES[kind]
            items.setdefault(index, {"type": item_type})
            pieces[index, field].append(string(event.get("delta")) or "")
        elif kind == "response.reasoning_summary_part.added" and (index, "summary") in pieces:
            pieces[index, "summary"].append("\n\n")
    for (index, field), parts in pieces.items():
        if index not in finished:
            items[index][field] = "".join(parts)
    return whole | {"output": whole.get("output") or list(items.values())}, ended
