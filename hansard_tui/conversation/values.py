"""Readers for JSON in which any field may have any type, beyond those of `wire.content`."""

from typing import Any

from hansard_tui.log.events import Record
from hansard_tui.wire.content import mapping, read_content


def dig(value: Any, *keys: str) -> Any:
    for key in keys:
        value = mapping(value).get(key)
    return value


def text_of(content: object) -> str:
    """The text of a string or of content blocks. A block of another kind shows as `[image]` or the like."""
    text, others = read_content(content)
    return "\n".join(filter(None, [text, *(f"[{kind}]" for kind in others)]))


def present(**fields: Any) -> Record:
    """The fields that have a value."""
    return {name: value for name, value in fields.items() if value is not None}


def usage(input_tokens: object, output_tokens: object) -> Record | None:
    counts = {"input_tokens": input_tokens, "output_tokens": output_tokens}
    return {name: count for name, count in counts.items() if type(count) is int} or None
