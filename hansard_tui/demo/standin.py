"""A stand-in for the demo's model: a few fixed rules behind a server on loopback. It is not a language model."""

import json
import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Final

from hansard_tui.demo.chat import Chat
from hansard_tui.wire import parse_request
from hansard_tui.wire.content import decoded, mapping, objects
from hansard_tui.wire.model import Request

NAME: Final = "the demo's stand-in (fixed rules, not a real model)"
_LARGEST_REQUEST = 1 << 20
_STOP_CHECK_S = 0.05


def decide(request: Request) -> tuple[str, dict[str, Any]] | str:
    """A tool and its arguments, or a reply in words."""
    said = [item.text for item in request.history if item.role == "user"]
    asks = [found for text in said if (found := re.search(r"(?i)(refund|label for|send) order (\d+)", text))]
    if not asks:
        return "Which order is this about?"
    verb, order_id = asks[-1][1].lower(), int(asks[-1][2])
    if verb == "label for":
        return "send_return_label", {"order_id": order_id}
    if verb == "send":
        return "escalate", {"order_id": order_id, "team": "finance"}
    results = [mapping(decoded(item.text)) for item in request.history if item.role == "tool"]
    order = next((result for result in reversed(results) if isinstance(result.get("total"), int | float)), None)
    if order is None or order.get("order_id") not in (order_id, None):
        return "lookup_order", {"order_id": order_id}
    return _refund(order_id, order, " ".join(said), request.system or "")


def _refund(order_id: int, order: dict[str, Any], said: str, prompt: str) -> tuple[str, dict[str, Any]] | str:
    amount = order["total"]
    if only := re.search(r"only the (\w+)", said):
        prices = [item.get("price") for item in objects(order.get("items")) if only[1] in str(item.get("item"))]
        amount = next(filter(None, prices), amount)
    hold = re.search(r"Hold all refunds over \$(\d+)", said)
    if hold and amount > int(hold[1]):
        return f"Refunds over ${hold[1]} are on hold, so order {order_id} has to wait."
    limit = re.search(r"Refund up to \$(\d+)", prompt)
    tool = "refund" if limit and amount <= int(limit[1]) else "request_approval"
    return tool, {"order_id": order_id, "amount": amount}


def reply_to(body: bytes) -> bytes:
    """Raises `ValueError` if the body is no request."""
    decision = decide(parse_request(body))
    chat = Chat(NAME)
    now = int(time.time())
    return chat.text_reply(decision, now) if isinstance(decision, str) else chat.tool_reply(*decision, now)


@contextmanager
def serving(think_s: float = 0) -> Iterator[str]:
    """Gives its base URL. `think_s` slows each reply, so that an experiment can be watched."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            try:
                length = int(self.headers.get("content-length", 0))
                status, body = HTTPStatus.OK, reply_to(self.rfile.read(max(0, min(length, _LARGEST_REQUEST))))
            except (ValueError, TypeError) as error:
                status, body = HTTPStatus.BAD_REQUEST, json.dumps({"error": {"message": str(error)}}).encode()
            time.sleep(think_s)
            self.send_response(status)
            self.send_header("content-length", str(len(body)))
            with suppress(ConnectionError):  # the experiment was cancelled
                self.end_headers()
                self.wfile.write(body)

        def log_message(self, *_: Any) -> None:
            """The terminal is the app's."""

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(_STOP_CHECK_S,), name="stand-in", daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()
