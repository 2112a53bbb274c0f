"""Model requests and replies in one shape, whichever API carried them."""

from typing import Any

from msgspec import Struct, field

CHAT = "openai.chat"
RESPONSES = "openai.responses"
MESSAGES = "anthropic.messages"

PATHS = {CHAT: "/chat/completions", RESPONSES: "/responses", MESSAGES: "/messages"}

JsonPath = tuple[str | int, ...]


class ToolCall(Struct, gc=False):
    name: str
    arguments: Any  # decoded; the text itself if it is not JSON
    id: str | None = None


class HostedResult(Struct):
    """What came of a tool that the provider ran."""

    output: str
    failed: bool


class Item(Struct, gc=False):
    """One piece of a request's history."""

    role: str  # user, assistant, tool (a tool's result) or system (an instruction after the history began)
    text: str
    path: JsonPath  # where its content sits in the body
    name: str | None = None  # the speaker, or the tool that gave this result
    tool_calls: list[ToolCall] = field(default_factory=list)
    tool_call_id: str | None = None
    attachments: list[str] = field(default_factory=list)  # kinds of content that are not text, such as "image"
    is_summary: bool = False  # the provider wrote it to stand for all that came before
    is_error: bool = False  # a tool's result that is flagged as a failure


class Request(Struct):
    api: str
    model: str | None
    system: str | None
    history: list[Item]  # what the model saw: less whatever the body itself tells the provider to hide
    tools: list[Any]  # the schemas in effect, wherever they were declared
    settings: dict[str, Any]  # what shapes decoding; not the model, history, tools, transport or ids of a caller
    held_by_provider: bool = False  # some of the history is on the provider's side, not in the body
    system_paths: list[JsonPath] = field(default_factory=list)  # where the pieces of `system` sit in the body

    @property
    def trimmed_by_provider(self) -> bool:
        """The provider may drop old parts of the history before the model sees it."""
        return self.settings.get("truncation") == "auto" or bool(self.settings.get("context_management"))


class Reply(Struct):
    text: str = ""
    tool_calls: list[ToolCall] = field(default_factory=list)
    model: str | None = None
    finish_reason: str | None = None
    usage: dict[str, int] = field(default_factory=dict)  # input_tokens, output_tokens
    error: str | None = None
    hosted: dict[str, HostedResult] = field(default_factory=dict)  # by the id of their calls
    complete: bool = False  # it ran to its end, and was not an error
    reasoning: str = ""  # the model's thinking, or the provider's summary of it; empty if hidden or encrypted
    summary: str = ""  # of the history, if the provider compacted it during this call
