"""The fields of a Claude Code record that are needed while reading, and who wrote a `user` record."""

from datetime import datetime

from msgspec import Raw, Struct

TYPED = "typed"
COMMAND = "command"
COMMAND_OUTPUT = "command output"
SHELL = "shell"
INTERRUPTION = "interruption"
SUMMARY = "summary"
INJECTED = "injected"  # added to a prompt by the harness
AUTOMATIC = "automatic"  # a prompt in its own right, but not a person's

_OPENINGS = {
    "<command-name>": COMMAND,
    "<command-message>": COMMAND,
    "<local-command-stdout>": COMMAND_OUTPUT,
    "<local-command-stderr>": COMMAND_OUTPUT,
    "<bash-input>": SHELL,
    "<bash-stdout>": COMMAND_OUTPUT,
    "<bash-stderr>": COMMAND_OUTPUT,
    "[Request interrupted by user": INTERRUPTION,
    "<task-notification>": AUTOMATIC,
    "<teammate-message": AUTOMATIC,
    "<local-command-caveat>": INJECTED,
    "<user-prompt-submit-hook>": INJECTED,
}
# Blocks that the harness puts beside what a person typed.
_WRAPPERS = ("system-reminder", "ide_opened_file", "ide_selection")


class Block(Struct, gc=False):
    type: str = ""
    text: str = ""
    id: str = ""
    name: str = ""
    input: Raw = Raw()
    tool_use_id: str = ""
    is_error: bool | None = None


class Message(Struct, gc=False):
    id: str | None = None
    model: str | None = None
    stop_reason: str | None = None
    content: str | list[Block] = ""


class Author(Struct, gc=False):
    kind: str | None = None


class Attachment(Struct, gc=False, rename="camel"):
    type: str = ""
    prompt: str | list[Block] = ""
    command_mode: str | None = None
    origin: Author | None = None
    is_meta: bool | None = None
    timestamp: str | None = None


class Line(Struct, gc=False, rename="camel"):
    type: str = ""
    subtype: str = ""
    uuid: str | None = None
    parent_uuid: str | None = None
    logical_parent_uuid: str | None = None
    timestamp: datetime | None = None
    message: Message | None = None
    attachment: Attachment | None = None
    origin: Author | None = None
    is_sidechain: bool | None = None
    is_meta: bool | None = None
    is_compact_summary: bool | None = None
    is_api_error_message: bool | None = None
    is_aborted_mid_stream: bool | None = None


def unwrapped(text: str) -> str:
    """A prompt without the reminders and editor state around it."""
    for name in _WRAPPERS:
        kept, *rest = text.split(f"<{name}>")
        pieces = (piece.partition(f"</{name}>") for piece in rest)
        text = kept + "".join(after if closed else f"<{name}>{inside}" for inside, closed, after in pieces)
    return text.strip()


def prompt_text(content: str | list[Block]) -> str:
    if not isinstance(content, str):
        content = "\n".join(block.text if block.type == "text" else f"[{block.type}]" for block in content)
    return unwrapped(content)


def classify(text: str, author: Author | None, is_meta: bool | None) -> str:
    """What a prompt is, from its `prompt_text` and the marks on its record."""
    kind = author.kind if author else None
    opening = next((found for start, found in _OPENINGS.items() if text.startswith(start)), None)
    if kind == "human":
        return COMMAND if opening == COMMAND else TYPED
    if kind is not None:
        return AUTOMATIC
    return opening or (INJECTED if is_meta or not text else TYPED)
