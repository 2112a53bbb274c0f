"""A fictional shop's model on loopback, whose replies the real SDKs and frameworks accept."""

import json
import re
from uuid import uuid4

from hansard_tui.wire import api_for_path, parse_request
from hansard_tui.wire.content import tool_name
from hansard_tui.wire.model import CHAT, MESSAGES, RESPONSES
from tests.loopback import Loopback, sse

REFUNDED = "Order 1001 is refunded, but 1002 could not be."
CANCELLED = "Subscription 7731 is cancelled."


def decide(request):
    """The reply's text, and its tool calls."""
    asked = [item.text for item in request.history if item.role == "user"][-1]
    tools = [tool_name(tool) for tool in request.tools]
    last = request.history[-1]
    if "transfer_to_billing" in tools and "Cancel" in asked:
        return "", [("transfer_to_billing", {})]
    if last.role == "tool" and last.name != "transfer_to_billing":
        return CANCELLED if "Cancel" in asked else REFUNDED, []
    if cancelled := re.search(r"Cancel subscription (\d+)", asked):
        return "", [("cancel", {"subscription": int(cancelled[1])})]
    return "", [("refund", {"order": int(order)}) for order in re.findall(r"\d{4}", asked)]


def new_id(prefix):
    return f"{prefix}_{uuid4().hex[:24]}"


def reply(api, text="", calls=(), stream=False):
    whole, events = {CHAT: _chat, RESPONSES: _responses, MESSAGES: _messages}[api](text, calls)
    return sse(events) if stream else json.dumps(whole).encode()


def _chat(text, calls):
    message = {"role": "assistant", "content": text or None}
    for index, (name, arguments) in enumerate(calls):
        function = {"name": name, "arguments": json.dumps(arguments)}
        call = {"index": index, "id": new_id("call"), "type": "function", "function": function}
        message.setdefault("tool_calls", []).append(call)
    end = {"index": 0, "finish_reason": "tool_calls" if calls else "stop"}
    head = {"id": new_id("chatcmpl"), "object": "chat.completion", "created": 1, "model": "shop-1"}
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
    chunk = head | {"object": "chat.completion.chunk"}
    events = [chunk | {"choices": [{"index": 0, "delta": message}]}, chunk | {"choices": [end | {"delta": {}}]}]
    return head | {"choices": [end | {"message": message}], "usage": usage}, [*events, "[DONE]"]


def _responses(text, calls):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    output = [{"type": "message", "id": new_id("msg"), "role": "assistant", "content": content}] * bool(text)
    for name, arguments in calls:
        call = {"call_id": new_id("call"), "name": name, "arguments": json.dumps(arguments)}
        output.append({"type": "function_call", "id": new_id("fc"), **call})
    output = [item | {"status": "completed"} for item in output]
    usage = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
    usage |= {"input_tokens_details": {"cached_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0}}
    head = {"id": new_id("resp"), "object": "response", "created_at": 1, "model": "shop-1"}
    whole = head | {"status": "completed", "output": output, "usage": usage}
    events = [{"type": "response.created", "response": head | {"status": "in_progress", "output": []}}]
    for index, item in enumerate(output):
        events.append({"type": "response.output_item.added", "output_index": index, "item": item})
        if item["type"] == "message":
            place = {"item_id": item["id"], "output_index": index, "content_index": 0}
            events.append({"type": "response.output_text.delta", "delta": text, **place})
        events.append({"type": "response.output_item.done", "output_index": index, "item": item})
    return whole, [*events, {"type": "response.completed", "response": whole}]


def _messages(text, calls):
    content = [{"type": "text", "text": text}] * bool(text)
    content += [{"type": "tool_use", "id": new_id("toolu"), "name": name, "input": given} for name, given in calls]
    usage = {"input_tokens": 100, "output_tokens": 10}
    head = {"id": new_id("msg"), "type": "message", "role": "assistant", "model": "shop-1", "usage": usage}
    end = {"stop_reason": "tool_use" if calls else "end_turn", "stop_sequence": None}
    events = [{"type": "message_start", "message": head | {"content": []}}]
    for index, block in enumerate(content):
        if block["type"] == "text":
            empty, delta = block | {"text": ""}, {"type": "text_delta", "text": text}
        else:
            empty, delta = (
                block | {"input": {}},
                {"type": "input_json_delta", "partial_json": json.dumps(block["input"])},
            )
        events.append({"type": "content_block_start", "index": index, "content_block": empty})
        events.append({"type": "content_block_delta", "index": index, "delta": delta})
        events.append({"type": "content_block_stop", "index": index})
    events += [{"type": "message_delta", "delta": end, "usage": usage}, {"type": "message_stop"}]
    return head | end | {"content": content}, events


class ShopModel(Loopback):
    def __init__(self):
        super().__init__()
        self.bodies = []

    def respond(self, handler, body):
        self.bodies.append(body)
        api, stream = api_for_path(handler.path), json.loads(body).get("stream")
        answer = reply(api, *decide(parse_request(body, api)), stream)
        handler.send(
            200, [("content-type", "text/event-stream" if stream else "application/json")], answer, len(answer)
        )
