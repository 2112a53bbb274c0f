"""One exchange, as each of the three APIs carries it."""

import json

from hansard_tui.wire.model import CHAT, MESSAGES, RESPONSES

ARGUMENTS = '{"order_id": 8472}'
RESULT = '{"total": 84.2}'
COMMON = {"model": "m-1", "temperature": 0.2, "top_k": 5, "stream": True, "metadata": {"user_id": "u"}}
CHAT_CALL = {"id": "c1", "type": "function", "function": {"name": "lookup", "arguments": ARGUMENTS}}
ITEM_CALL = {"type": "function_call", "call_id": "c1", "name": "lookup", "arguments": ARGUMENTS}
BLOCK_CALL = {"type": "tool_use", "id": "c1", "name": "lookup", "input": {"order_id": 8472}}


def asked(text_type, image_type):
    return {"role": "user", "content": [{"type": text_type, "text": "Refund order 8472"}, {"type": image_type}]}


REQUESTS = {
    CHAT: {
        **COMMON,
        "messages": [
            {"role": "system", "content": "Be careful."},
            asked("text", "image_url"),
            {"role": "assistant", "content": None, "tool_calls": [CHAT_CALL]},
            {"role": "tool", "tool_call_id": "c1", "content": RESULT},
        ],
        "tools": [{"type": "function", "function": {"name": "lookup"}}],
    },
    RESPONSES: {
        **COMMON,
        "instructions": "Be careful.",
        "input": [
            asked("input_text", "input_image"),
            ITEM_CALL,
            {"type": "function_call_output", "call_id": "c1", "output": RESULT},
        ],
        "tools": [{"type": "function", "name": "lookup"}],
    },
    MESSAGES: {
        **COMMON,
        "system": [{"type": "text", "text": "Be careful."}],
        "messages": [
            asked("text", "image"),
            {"role": "assistant", "content": [BLOCK_CALL]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c1", "content": RESULT}]},
        ],
        "tools": [{"name": "lookup", "input_schema": {}}],
    },
}

CHAT_MESSAGE = {"content": "On it…", "reasoning_content": "Hm", "tool_calls": [CHAT_CALL]}
REASONING = {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Hm"}]}
CHAT_USAGE = {"prompt_tokens": 30, "completion_tokens": 7}
REPLIES = {
    CHAT: {
        "model": "m-1-0801",
        "choices": [{"message": CHAT_MESSAGE, "finish_reason": "tool_calls"}],
        "usage": CHAT_USAGE,
    },
    RESPONSES: {
        "model": "m-1-0801",
        "status": "completed",
        "error": None,
        "output": [{"type": "message", "content": [{"type": "output_text", "text": "On it…"}]}, ITEM_CALL, REASONING],
        "usage": {"input_tokens": 30, "output_tokens": 7},
    },
    MESSAGES: {
        "model": "m-1-0801",
        "content": [{"type": "thinking", "thinking": "Hm"}, {"type": "text", "text": "On it…"}, BLOCK_CALL],
        "stop_reason": "tool_use",
        "usage": {"input_tokens": 10, "cache_read_input_tokens": 20, "output_tokens": 7},
    },
}


def chunk(delta, finish_reason=None):
    return {"model": "m-1-0801", "choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}


EVENTS = {
    CHAT: [
        chunk({"role": "assistant", "reasoning_content": "H"}),
        chunk({"reasoning_content": "m", "content": "On "}),
        chunk({"content": "it…"}),
        chunk({"tool_calls": [{"index": 0, "id": "c1", "function": {"name": "lookup", "arguments": ARGUMENTS[:5]}}]}),
        chunk({"tool_calls": [{"index": 0, "function": {"arguments": ARGUMENTS[5:]}}]}),
        chunk({}, "tool_calls") | {"usage": CHAT_USAGE},
    ],
    RESPONSES: [
        {"type": "response.created", "response": {"model": "m-1-0801", "status": "in_progress", "output": []}},
        {"type": "response.output_item.added", "output_index": 0, "item": {"type": "message", "content": []}},
        {"type": "response.output_text.delta", "output_index": 0, "delta": "On "},
        {"type": "response.output_text.delta", "output_index": 0, "delta": "it…"},
        {"type": "response.output_item.added", "output_index": 1, "item": ITEM_CALL | {"arguments": ""}},
        {"type": "response.function_call_arguments.delta", "output_index": 1, "delta": ARGUMENTS},
        {"type": "response.output_item.added", "output_index": 2, "item": REASONING | {"summary": []}},
        {"type": "response.reasoning_summary_text.delta", "output_index": 2, "delta": "Hm"},
        {"type": "response.completed", "response": REPLIES[RESPONSES]},
    ],
    MESSAGES: [
        {"type": "message_start", "message": REPLIES[MESSAGES] | {"content": [], "stop_reason": None}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        {"type": "ping"},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "On "}},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "it…"}},
        {"type": "content_block_start", "index": 1, "content_block": BLOCK_CALL | {"input": {}}},
        {"type": "content_block_delta", "index": 1, "delta": {"type": "input_json_delta", "partial_json": ARGUMENTS}},
        {"type": "content_block_start", "index": 2, "content_block": {"type": "thinking", "thinking": ""}},
        {"type": "content_block_delta", "index": 2, "delta": {"type": "thinking_delta", "thinking": "Hm"}},
        {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"input_tokens": None}},
        {"type": "message_stop"},
    ],
}


def stream(events, end="\n"):
    rows = [f"event: x{end}data: {json.dumps(event, ensure_ascii=False)}{end}{end}" for event in events]
    return (f": keep-alive{end}{end}" + "".join(rows)).encode()
