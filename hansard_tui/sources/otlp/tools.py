"""What a tool's span says: the call, what it returned, and how it ended."""

from typing import Any

from hansard_tui.conversation.agent import RETURNED
from hansard_tui.conversation.outcomes import AWAITING_APPROVAL, told_status
from hansard_tui.log.events import Record
from hansard_tui.sources.otlp.names import ADK_RESULT, INPUT_MESSAGES, OUTPUT_MESSAGES, Layout
from hansard_tui.sources.otlp.records import HIDDEN, first, label
from hansard_tui.wire.content import as_text, decoded, mapping, objects
from hansard_tui.wire.model import ToolCall


def tool_call(found: Record, layout: Layout, span_name: str | None) -> ToolCall:
    name = label(found, layout.tool_name) or span_name or "unnamed"
    arguments = found.get(layout.tool_arguments)
    if arguments is not None:
        arguments = _unwrapped(decoded(arguments))
    elif INPUT_MESSAGES in found:
        arguments = decoded(_in_messages(found[INPUT_MESSAGES]))
    return ToolCall(name.removeprefix("execute_tool "), arguments, label(found, layout.tool_call_id))


def is_phantom(call: ToolCall, layout: Layout) -> bool:
    """ADK adds a span that sums up the calls beside it. A handoff's span repeats a call under another name."""
    return call.name == "(merged tools)" if layout.tool_name else call.name.startswith("handoff")


def returned(found: Record, layout: Layout) -> Any:
    """The output as the tool gave it."""
    output = decoded(_output(found, layout))
    message = _within_wrappers(output)
    return message["content"] if _is_tool_message(message) else output


def tool_status(found: Record, layout: Layout, error: str | None) -> str | None:
    """`error` is that of a failed span. None if the tool has not returned, as while it waits for approval."""
    output = _output(found, layout)
    told = None if output is None else _told(output)
    if told == AWAITING_APPROVAL or "pydantic_ai.tool.deferral.name" in found or "GraphInterrupt" in (error or ""):
        return None
    if told:
        return told
    if error is not None or found.get("gen_ai.tool.status") == "error":
        return "error"
    if output is None:
        # OpenInference records the output whenever it records the input.
        return None if "input.value" in found else RETURNED
    return RETURNED if output in HIDDEN[:2] else "ok"


def _output(found: Record, layout: Layout) -> Any:
    """None if it was not recorded."""
    output = found.get(layout.tool_result)
    if output is None:
        return _in_messages(found[OUTPUT_MESSAGES]) if OUTPUT_MESSAGES in found else None
    return None if layout.tool_result == ADK_RESULT and output == "{}" else output


def _told(output: Any) -> str | None:
    text = as_text(output)
    told = told_status(text.removeprefix('"'))
    if told or not text.startswith("{") or 'rror"' not in text:
        return told
    fields = _within_wrappers(decoded(text))
    if fields.get("isError") is True or (_is_tool_message(fields) and fields.get("status") == "error"):
        return told_status(as_text(fields.get("content"))) or "error"
    return told_status(as_text(fields)) if fields.keys() == {"error"} else None


def _within_wrappers(output: Any) -> Record:
    """Libraries put these around LangChain's message, or ADK's."""
    fields = mapping(output)
    for wrapper in ("output", "kwargs", "data", "response"):
        fields = mapping(fields.get(wrapper)) or fields
    return fields


def _is_tool_message(fields: Record) -> bool:
    return fields.get("type") == "tool" and "content" in fields


def _unwrapped(arguments: Any) -> Any:
    """Some libraries record the arguments of their own wrapper around the tool."""
    if not isinstance(arguments, dict) or "kwargs" not in arguments:
        return arguments
    if "input_str" in arguments:
        return arguments.get("inputs") or decoded(arguments["input_str"])
    if isinstance(arguments.get("args"), list):
        return ({"args": arguments["args"]} if arguments["args"] else {}) | mapping(arguments["kwargs"])
    return arguments


def _in_messages(messages: Any) -> Any:
    """Strands records a tool's arguments and its result as one message each."""
    for message in objects(decoded(messages)):
        for part in objects(message.get("parts")):
            return first(part, "arguments", "response")
        return message.get("content")
    return None
