"""A model server on loopback that answers as a test tells it to."""

import json
import threading
import time
from typing import NamedTuple

from hansard_tui.wire.model import CHAT, MESSAGES, PATHS, RESPONSES
from tests.loopback import Loopback, sse


class Seen(NamedTuple):
    path: str
    headers: dict
    body: bytes
    at: float

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def api(self):
        return next(api for api, path in PATHS.items() if self.path.partition("?")[0].endswith(path))


class Answer(NamedTuple):
    body: bytes = b""
    status: int = 200
    headers: tuple = ()
    promised: int = 0  # bytes that the headers announce and the server never sends


def reply(api, text="", calls=(), stream=False, call_id="call_1"):
    """The body of a reply. `calls` are (tool, arguments)."""
    build = {CHAT: _chat, RESPONSES: _responses, MESSAGES: _messages}[api]
    whole, events = build(text, [(f"{call_id}_{n}", *call) for n, call in enumerate(calls)])
    return sse(events) if stream else json.dumps(whole).encode()


def _chat(text, calls):
    tool_calls = [
        {"index": n, "id": id_, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
        for n, (id_, name, arguments) in enumerate(calls)
    ]
    message = {"role": "assistant", "content": text, "tool_calls": tool_calls}
    end = {"finish_reason": "tool_calls" if calls else "stop"}
    usage = {"prompt_tokens": 100, "completion_tokens": 10}
    whole = {"model": "m-1", "choices": [{"message": message, **end}], "usage": usage}
    return whole, [{"choices": [{"delta": message}]}, {"choices": [{"delta": {}, **end}]}, "[DONE]"]


def _responses(text, calls):
    output = [{"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}] * bool(text)
    output += [
        {"type": "function_call", "call_id": id_, "name": name, "arguments": json.dumps(arguments)}
        for id_, name, arguments in calls
    ]
    whole = {"model": "m-1", "status": "completed", "output": output}
    items = [{"type": "response.output_item.done", "output_index": n, "item": item} for n, item in enumerate(output)]
    return whole, [*items, {"type": "response.completed", "response": whole}]


def _messages(text, calls):
    content = [{"type": "text", "text": text}] * bool(text)
    content += [{"type": "tool_use", "id": id_, "name": name, "input": arguments} for id_, name, arguments in calls]
    blocks = [{"type": "content_block_start", "index": n, "content_block": block} for n, block in enumerate(content)]
    whole = {"model": "m-1", "content": content, "stop_reason": "end_turn"}
    return whole, [{"type": "message_start", "message": {"model": "m-1"}}, *blocks, {"type": "message_stop"}]


class Server(Loopback):
    """Gives each answer of `script` once, and then `answer`. Either is bytes, an `Answer`, or a function of `Seen`."""

    def __init__(self, answer=b""):
        super().__init__("/v1")
        self.answer, self.script, self.seen = answer, [], []
        self.active = self.most_active = 0
        self.lock = threading.Lock()

    def respond(self, handler, body):
        headers = {name.lower(): value for name, value in handler.headers.items()}
        seen = Seen(handler.path, headers, body, time.monotonic())
        with self.lock:
            self.seen.append(seen)
            self.active += 1
            self.most_active = max(self.most_active, self.active)
            answer = self.script.pop(0) if self.script else self.answer
        answer = answer(seen) if callable(answer) else answer
        answer = Answer(answer) if isinstance(answer, bytes) else answer
        with self.lock:
            self.active -= 1
        handler.send(answer.status, answer.headers, answer.body, len(answer.body) + answer.promised)

    def hang(self, seen):
        self.released.wait(30)
        return self.answer(seen) if callable(self.answer) and self.answer != self.hang else Answer(status=503)
