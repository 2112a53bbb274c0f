"""A model server on loopback that speaks the three APIs, and keeps the bytes that it got and sent."""

import gzip
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from tests.record.support import chat_reply


class Answer(NamedTuple):
    pieces: tuple[str, ...] = ("Hel", "lo.")
    status: int = 200
    body: bytes | None = None  # in place of a reply made of `pieces`
    gzip: bool = False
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


def _messages(pieces):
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


def sse(events):
    named = (f"event: {event['type']}\n" if "type" in event else "" for event in events)
    data = (event if isinstance(event, str) else json.dumps(event) for event in events)
    return "".join(f"{name}data: {text}\n\n" for name, text in zip(named, data, strict=True)).encode()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        server = self.server
        request = self.rfile.read(int(self.headers["content-length"]))
        server.received.append(request)
        server.paths.append(self.path)
        answer = server.script.pop(0) if server.script else Answer()
        self.close_connection = answer.hang_up_at is not None or answer.stall_at is not None
        if answer.hang_up_at == -1:
            return
        replies = {"responses": _responses, "messages": _messages}.get(self.path.rpartition("/")[2], _chat)
        whole, events = replies(answer.pieces)
        streamed = b'"stream":true' in request and answer.status == 200
        body = answer.body or (sse(events[: answer.events]) if streamed else json.dumps(whole, indent=1).encode())
        server.sent.append(body)
        self.send_response(answer.status)
        if answer.gzip:
            body = gzip.compress(body)
            self.send_header("content-encoding", "gzip")
        self.send_header("content-type", "text/event-stream" if streamed else "application/json")
        self.send_header("content-length", str(len(body)))
        self.send_header("retry-after-ms", "1")
        self.send_header("x-request-id", "req_1")
        self.send_header("set-cookie", "visit=crumbs")
        self.end_headers()
        self.wfile.write(body[: answer.hang_up_at or answer.stall_at])
        if answer.stall_at:
            server.closing.wait(30)

    def log_message(self, *_):
        pass


class ModelServer(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script, self.received, self.paths, self.sent = [], [], [], []
        self.closing = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()
