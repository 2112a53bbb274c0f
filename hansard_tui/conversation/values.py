"""Reads JSON in which any field may have any type, beyond `wire.content`, and writes the pieces of rebuilt bodies."""

from collections.abc import Sequence
from typing import Any

from hansard_tui.log.events import Record
from hansard_tui.wire.content import as_text, mapping, objects, read_content


def dig(value: Any, *keys: str) -> Any:
    for key in keys:
        value = mapping(value).get(key)
    return value


def text_of(content: object) -> str:
    """The text of a string or of content blocks. A block of another kind shows as `[image]` or the like."""
    return with_attachments(*read_content(content))


def with_attachments(text: str, kinds: Sequence[str]) -> str:
    if not kinds:
        return text
    return "\n".join(filter(None, [text, *(f"[{kind}]" for kind in kinds)]))


def blocks_of(content: object) -> list[Record]:
    """A string is one block of text."""
    return [{"type": "text", "text": content}] if isinstance(content, str) else objects(content)


def tagged(text: str, name: str) -> str:
    """What the first `<name>` in a text holds."""
    return text.partition(f"<{name}>")[2].partition(f"</{name}>")[0].strip()


def chat_tool_call(call_id: object, name: object, arguments: object) -> Record:
    """As Chat Completions writes one."""
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": as_text(arguments)}}


def present(**fields: Any) -> Record:
    """The fields that have a value."""
    return {name: value for name, value in fields.items() if value is not None}


def usage(input_tokens: object, output_tokens: object) -> Record | None:
    counts = {"input_tokens": input_tokens, "output_tokens": output_tokens}
    return {name: count for name, count in counts.items() if type(count) is int} or None
