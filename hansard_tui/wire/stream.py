"""Puts a stream of server-sent events together into the reply that it stands for, as far as it got."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

from hansard_tui.log.decode import loads
from hansard_tui.wire.content import Json, chat_content, mapping, objects, string

_DONE: Json = {"type": "[DONE]"}
_LAST_OF_RESPONSE = ("response.completed", "response.incomplete", "response.failed")


def assemble(body: bytes) -> tuple[Json, bool] | None:
    """The reply as its API would have sent it whole, and whether the stream reached its end."""
    events = list(_events(body))
    if not events:
        return None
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


def _index(value: object, default: int = 0) -> int:
    return value if isinstance(value, int) else default


def _chat(events: list[Json]) -> Json:
    whole: Json = {}
    finish_reason = None
    text: list[str] = []
    calls: dict[int, Json] = {}
    arguments: dict[int, list[str]] = defaultdict(list)
    for event in events:
        whole |= {key: event[key] for key in ("model", "usage") if event.get(key)}
        for choice in objects(event.get("choices")):
            if choice.get("index"):
                continue
            finish_reason = choice.get("finish_reason") or finish_reason
            delta = mapping(choice.get("delta"))
            text.append(string(chat_content(delta) or choice.get("text")) or "")
            legacy = [{"index": 0, "function": delta["function_call"]}] if delta.get("function_call") else []
            for piece in objects(delta.get("tool_calls")) + legacy:
                # Some servers give no index: there, an id starts the next call.
                index = _index(piece.get("index"), len(calls) - (not piece.get("id")))
                function = mapping(piece.get("function") or piece.get("custom"))
                call = calls.setdefault(index, {"id": None, "function": {"name": None}})
                call["id"] = call["id"] or piece.get("id")
                call["function"]["name"] = call["function"]["name"] or function.get("name")
                arguments[index].append(string(function.get("arguments") or function.get("input")) or "")
    for index, call in calls.items():
        call["function"]["arguments"] = "".join(arguments[index])
    message = {"content": "".join(text), "tool_calls": list(calls.values())}
    return whole | {"choices": [{"message": message, "finish_reason": finish_reason}]}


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
                for key, field in (("text", "text"), ("partial_json", "input")):
                    if piece := string(delta.get(key)):
                        pieces[index, field].append(piece)
            case "message_delta":
                counts = {key: count for key, count in mapping(event.get("usage")).items() if count is not None}
                whole |= {"stop_reason": delta.get("stop_reason"), "usage": mapping(whole.get("usage")) | counts}
    for (index, field), parts in pieces.items():
        block = blocks.setdefault(index, {"type": "text"})
        block[field] = (string(block.get(field)) or "") + "".join(parts)
    return whole | {"content": list(blocks.values())}


def _responses(events: list[Json]) -> tuple[Json, bool]:
    whole: Json = {}
    items: dict[int, Json] = {}
    pieces: dict[tuple[int, str], list[str]] = defaultdict(list)
    finished: set[int] = set()
    ended = False
    for event in events:
        kind, index = event.get("type"), _index(event.get("output_index"))
        whole = mapping(event.get("response")) or whole
        ended = ended or kind in _LAST_OF_RESPONSE
        if kind in ("response.output_item.added", "response.output_item.done"):
            if "output_index" not in event:
                index = len(finished)
            items[index] = mapping(event.get("item"))
            if kind.endswith("done"):
                finished.add(index)
        elif kind in ("response.output_text.delta", "response.refusal.delta"):
            pieces[index, "content"].append(string(event.get("delta")) or "")
        elif kind == "response.function_call_arguments.delta":
            pieces[index, "arguments"].append(string(event.get("delta")) or "")
    for (index, field), parts in pieces.items():
        if index not in finished:
            items.setdefault(index, {"type": "message"})[field] = "".join(parts)
    return whole | {"output": whole.get("output") or list(items.values())}, ended
