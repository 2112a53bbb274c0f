"""Rebuilds a model call, in the shape of Chat Completions, from the attributes of any of the three spellings."""

from typing import Any

from hansard_tui.conversation.values import dig, present, text_of, usage
from hansard_tui.log.events import Record
from hansard_tui.sources.otlp.spans import first, label
from hansard_tui.wire.content import as_text, decoded, mapping, objects, string

_SETTING_NAMES = {"choice.count": "n", "stop_sequences": "stop"}
_MAX_KEY_PARTS = 8


def request_body(found: Record) -> Record | None:
    """None if the messages were not recorded, or were cut so that they cannot be read."""
    whole = mapping(decoded(found.get("input.value")))
    if (sent := objects(whole.get("messages"))) and all("role" in message for message in sent):
        return whole
    messages = _messages(found, "gen_ai.input.messages", "gen_ai.prompt.", "llm.input_messages.")
    if not messages:
        return None
    instructions = system_instructions(found)
    opening = {"role": "system", "content": instructions}
    if instructions and messages[0] != opening:
        messages.insert(0, opening)
    return present(model=model_asked(found), messages=messages, tools=tools(found) or None) | settings(found)


def response_body(found: Record) -> Record | None:
    whole = mapping(decoded(found.get("output.value")))
    if any("message" in choice for choice in objects(whole.get("choices"))):
        return whole
    messages = _messages(found, "gen_ai.output.messages", "gen_ai.completion.", "llm.output_messages.")
    if not messages:
        return None
    choices = [{"finish_reason": message.pop("finish_reason", None), "message": message} for message in messages]
    if "gen_ai.output.messages" not in found and "gen_ai.request.choice.count" not in found:
        choices = _as_one_choice(choices) if settings(found).get("n") in (None, 1) else choices
    return present(object="chat.completion", model=model_answered(found), choices=choices, usage=token_counts(found))


def model_asked(found: Record) -> str | None:
    parameters = mapping(decoded(found.get("llm.invocation_parameters")))
    return label(found, "gen_ai.request.model") or label(parameters, "model") or label(found, "llm.model_name")


def model_answered(found: Record) -> str | None:
    return label(found, "gen_ai.response.model", "llm.model_name")


def token_counts(found: Record) -> Record | None:
    return usage(
        first(found, "gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt"),
        first(found, "gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion"),
    )


def system_instructions(found: Record) -> str | None:
    given = found.get("gen_ai.system_instructions")
    parts = objects(decoded(given))
    return "\n".join(filter(None, map(_part_text, parts))) if parts else string(given) or None


def settings(found: Record) -> Record:
    named = {key.removeprefix("gen_ai.request."): found[key] for key in found if key.startswith("gen_ai.request.")}
    given = {_SETTING_NAMES.get(name, name): value for name, value in named.items()}
    given |= mapping(decoded(found.get("llm.invocation_parameters")))
    return {name: value for name, value in given.items() if name not in ("model", "messages", "tools", "system")}


def tools(found: Record) -> list[Record]:
    schemas = objects(decoded(found.get("gen_ai.tool.definitions")))
    schemas = schemas or objects([decoded(dig(tool, "tool", "json_schema")) for tool in _indexed(found, "llm.tools.")])
    schemas = schemas or _indexed(found, "llm.request.functions.")
    return [_chat_tool(schema) for schema in schemas]


def _chat_tool(schema: Record) -> Record:
    if "function" in schema or schema.get("type", "function") != "function":
        return schema
    function = {name: decoded(value) if name == "parameters" else value for name, value in schema.items()}
    function.pop("type", None)
    return {"type": "function", "function": function}


def _as_one_choice(choices: list[Record]) -> list[Record]:
    """The flattened spellings list each item of one reply as a message of its own."""
    messages = [choice["message"] for choice in choices]
    text = "\n".join(filter(None, (message["content"] for message in messages)))
    calls = [call for message in messages for call in message.get("tool_calls", ())]
    message = {"role": "assistant", "content": text or None} | present(tool_calls=calls or None)
    return [{"finish_reason": choices[-1]["finish_reason"], "message": message}]


def _messages(found: Record, whole: str, openllmetry: str, openinference: str) -> list[Record]:
    given = objects(decoded(found.get(whole))) or _indexed(found, openllmetry)
    given = given or [mapping(entry.get("message")) for entry in _indexed(found, openinference)]
    return [converted for message in given for converted in _chat_messages(message)]


def _indexed(found: Record, prefix: str) -> list[Record]:
    """The list that attributes such as `prefix.0.role` spell out."""
    tree: Record = {}
    for key, value in found.items():
        if key.startswith(prefix):
            *path, leaf = key[len(prefix) :].split(".", _MAX_KEY_PARTS)
            node = tree
            for part in path:
                if not isinstance(node.get(part), dict):
                    node[part] = {}
                node = node[part]
            node[leaf] = value
    return _listed(tree)


def _listed(value: Any) -> list[Record]:
    if not isinstance(value, dict):
        return objects(value)
    return objects([value[key] for key in sorted(filter(str.isdecimal, value), key=lambda key: (len(key), key))])


def _chat_messages(message: Record) -> list[Record]:
    """One message, except that each tool result inside it becomes a message of its own."""
    role, call_id = label(message, "role") or "user", label(message, "tool_call_id")
    results, texts = [], []
    listed = _listed(message["tool_calls"]) if "tool_calls" in message else ()
    calls = [_chat_call(mapping(call.get("tool_call", call))) for call in listed]
    for part in _parts(message, role):
        kind = part.get("type")
        if kind in ("tool_call", "tool_use"):
            calls.append(_chat_call(part))
        elif kind in ("tool_call_response", "tool_result"):
            answer = first(part, "response", "result", "content")
            content = text_of(answer) if isinstance(answer, list | None) else as_text(answer)
            results.append({"role": "tool", "tool_call_id": label(part, "id", "tool_use_id"), "content": content})
        elif text := _part_text(part):
            texts.append(text)
    if results and not texts and not calls:
        return results
    rest = present(
        name=label(message, "name"),
        tool_call_id=call_id,
        finish_reason=message.get("finish_reason"),
        tool_calls=calls or None,
    )
    return [*results, {"role": role, "content": "\n".join(texts) or None, **rest}]


def _parts(message: Record, role: str) -> list[Record]:
    content = message.get("content")
    if parts := objects(message.get("parts")):
        return parts
    if parts := [mapping(entry.get("message_content")) for entry in _listed(message.get("contents"))]:
        return parts
    blocks = objects(decoded(content)) if role != "tool" and str(content)[:2] == "[{" else []
    if blocks and all("type" in block for block in blocks):
        return blocks
    return [] if content is None else [{"type": "text", "content": as_text(content)}]


def _part_text(part: Record) -> str:
    kind = label(part, "type") or "text"
    if kind.endswith("text"):
        text = first(part, "content", "text")
        return text if isinstance(text, str) else text_of(text)
    return "" if kind in ("reasoning", "thinking") else f"[{label(part, 'modality') or kind}]"


def _chat_call(call: Record) -> Record:
    function = mapping(call.get("function")) or call
    arguments = first(function, "arguments", "input")
    named = {"name": label(function, "name") or "unnamed", "arguments": "" if arguments is None else as_text(arguments)}
    return {"id": label(call, "id"), "type": "function", "function": named}
