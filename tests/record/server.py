"""A model server on loopback that speaks the three APIs, and keeps the bytes that it got and sent."""

import gzip
import json
from typing import NamedTuple

from tests.loopback import Loopback, sse
from tests.record.support import chat_reply


class Answer(NamedTuple):
    pieces: tuple[str, ...] = ("Hel", "lo.")
    status: int = 200
    body: bytes | None = None  # in place of a reply made of `pieces`
    gzip: bool = False
    headers: tuple = ()
    events: int | None = None  # end the stream politely after this many
    hang_up_at: int | None = None  # close the connection after this many bytes of the body; -1 for before any answer
    stall_at: int | None = None  # send this many bytes, and no more until the server closes


def _chat(pieces):
    deltas = [({"role": "assistant", "content": piece}, None) for piece in pieces] + [({}, "stop")]
    chunk = {"id": "1", "object": "chat.completion.chunk", "model": "small-0601"}
    events = [chunk | {"choices": [{"index": 0, "delta": delta, "finish_reason": end}]} for delta, end in deltas]
    return chat_reply("".join(pieces)), [*events, "[DONE]"]


def _responses(pieces):
    content = [{"type": "output_text", "text": "".join(pieces), "annotations": []}]
    item = {"id": "msg_1", "type": "message", "role": "assistant", "content": content}
    usage = {"input_tokens": 7, "output_tokens": 2}
    whole = {"object": "response", "model": "small-0601", "status": "completed", "output": [item], "usage": usage}
    place = {"item_id": "msg_1", "output_index": 0, "content_index": 0}
    return whole, [
        {"type": "response.created", "response": whole | {"status": "in_progress", "output": []}},
        {"type": "response.output_item.added", "output_index": 0, "item": item | {"content": []}},
        *({"type": "response.output_text.delta", **place, "delta": piece} for piece in pieces),
        {"type": "response.completed", "response": whole},
    ]


def messages_reply(pieces):
    usage = {"input_tokens": 7, "output_tokens": 2}
    start = {"id": "msg_1", "type": "message", "role": "assistant", "model": "small-0601", "usage": usage}
    delta = {"type": "content_block_delta", "index": 0}
    return start | {"content": [{"type": "text", "text": "".join(pieces)}], "stop_reason": "end_turn"}, [
        {"type": "message_start", "message": start | {"content": []}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        *(delta | {"delta": {"type": "text_delta", "text": piece}} for piece in pieces),
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage},
        {"type": "message_stop"},
    ]


class ModelServer(Loopback):
    def __init__(self):
        super().__init__()
        self.script, self.received, self.paths, self.sent = [], [], [], []

    def respond(self, handler, request):
        self.received.append(request)
        self.paths.append(handler.path)
        answer = self.script.pop(0) if self.script else Answer()
        if answer.hang_up_at == -1:
            handler.close_connection = True
            return
        replies = {"responses": _responses, "messages": messages_reply}.get(handler.path.rpartition("/")[2], _chat)
        whole, events = replies(answer.pieces)
        streamed = b'"stream":true' in request and answer.status == 200
        body = answer.body or (sse(events[: answer.events]) if streamed else json.dumps(whole, indent=1).encode())
        self.sent.append(body)
        headers = [*answer.headers, ("content-type", "text/event-stream" if streamed else "application/json")]
        headers += [("retry-after-ms", 1), ("x-request-id", "req_1"), ("set-cookie", "visit=crumbs")]
        if answer.gzip:
            body = gzip.compress(body)
            headers.append(("content-encoding", "gzip"))
        handler.send(answer.status, headers, body[: answer.hang_up_at or answer.stall_at], len(body))
        if answer.stall_at:
            self.released.wait(30)
