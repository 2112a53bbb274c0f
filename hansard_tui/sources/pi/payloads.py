"""The whole records of a pi session's events, and its model calls in the shape of Chat Completions."""

from msgspec import Struct

from hansard_tui.conversation.payload import Exchange, Place
from hansard_tui.conversation.values import blocks_of, chat_tool_call, dig, present, text_of, usage
from hansard_tui.log.events import Event, Record
from hansard_tui.wire.content import mapping, string
from hansard_tui.wire.model import CHAT

MIRRORS = ("delivery-mirror", "gateway-injected")  # the "models" of text that OpenClaw itself adds as the assistant's


def _message(entry: Record) -> Record:
    """A `custom_message` is its own message."""
    return mapping(entry.get("message")) or entry


def _blocks(message: Record, kind: str) -> list[Record]:
    return [block for block in blocks_of(message.get("content")) if block.get("type") == kind]


def note(place: Place, event: Event, title: str) -> Record:
    message = _message(place.load(event.line))
    return {"text": title + text_of(message.get("summary") or message.get("content"))}


def shell_command(place: Place, event: Event, _: None) -> Record:
    return {"text": "!" + text_of(_message(place.load(event.line)).get("command"))}


def output(place: Place, event: Event, _: None) -> Record:
    return {"text": text_of(_blocks(_message(place.load(event.line)), "text"))}


def action(place: Place, event: Event, index: int) -> Record:
    calls = _blocks(_message(place.load(event.line)), "toolCall")
    return {"kind": "tool", "args": calls[index].get("arguments") if index < len(calls) else None}


def nested_action(place: Place, event: Event, _: None) -> Record:
    return {"kind": "tool", "args": dig(_message(place.load(event.line)), "details", "input")}


def result(place: Place, event: Event, nested: bool) -> Record:
    message = _message(place.load(event.line))
    content = dig(message, "details", "result", "content") if nested else message.get("content")
    return {"error" if event.failed else "output": text_of(content)}


class Tree(Struct):
    """How the entries of a session link up, by line number."""

    parents: dict[int, int] = {}
    first_kept: dict[int, int] = {}  # for a compaction, the earliest line that the model still sees

    def history(self, line: int, since_line: int) -> list[int]:
        """What came before a line. The latest compaction stands first, for all that it did not keep."""
        path, summary, first = [], list[int](), since_line
        while (line := self.parents.get(line, 0)) >= first:
            if line not in self.first_kept:
                path.append(line)
            elif not summary:
                summary, first = [line], max(since_line, self.first_kept[line])
        return summary + path[::-1]


class Reply(Exchange):
    __slots__ = ("line", "tree")

    def __init__(self, tree: Tree, line: int) -> None:
        self.tree = tree
        self.line = line

    def request_fields(self, place: Place) -> Record:
        return present(api=CHAT, provider=string(_message(place.load(self.line)).get("provider")))

    def response_fields(self, place: Place) -> Record:
        message = _message(place.load(self.line))
        return present(usage=_usage(message), error=string(message.get("errorMessage")))

    def request_body(self, place: Place, since_line: int) -> Record:
        sent = (_as_sent(place.load(line)) for line in self.tree.history(self.line, since_line))
        return {"model": _message(place.load(self.line)).get("model"), "messages": list(filter(None, sent))}

    def response_body(self, place: Place) -> Record:
        message = _message(place.load(self.line))
        choice = {"message": _as_reply(message), "finish_reason": message.get("stopReason")}
        return present(object="chat.completion", model=message.get("model"), choices=[choice], usage=_usage(message))


def _usage(message: Record) -> Record | None:
    counts = mapping(message.get("usage"))
    inputs = [counts[name] for name in ("input", "cacheRead", "cacheWrite") if type(counts.get(name)) is int]
    return usage(sum(inputs) if inputs else None, counts.get("output"))


def _as_reply(message: Record) -> Record:
    asked = _blocks(message, "toolCall")
    calls = [chat_tool_call(call.get("id"), call.get("name"), call.get("arguments", {})) for call in asked]
    reasoning = "\n\n".join(text_of(block.get("thinking")) for block in _blocks(message, "thinking"))
    said = {"role": "assistant", "content": text_of(_blocks(message, "text")) or None}
    return said | present(reasoning_content=reasoning or None, tool_calls=calls or None)


def _as_sent(entry: Record) -> Record | None:
    message = _message(entry)
    role = message.get("role") or entry.get("type")
    if role == "assistant":
        # pi does not send a reply again that was cut short.
        dropped = message.get("stopReason") in ("error", "aborted") or message.get("model") in MIRRORS
        return None if dropped else _as_reply(message)
    if role == "toolResult":
        return {"role": "tool", "tool_call_id": message.get("toolCallId"), "content": text_of(message.get("content"))}
    if message.get("excludeFromContext"):
        return None
    if role == "bashExecution":
        return {"role": "user", "content": f"!{text_of(message.get('command'))}\n{text_of(message.get('output'))}"}
    text = text_of(message.get("summary") or message.get("content"))
    return {"role": "user", "content": text} if text else None
