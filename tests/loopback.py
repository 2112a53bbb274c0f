"""An HTTP server on loopback, for as long as its `with` block lasts."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def sse(events):
    """The body of a stream. An event is a dict, or a string such as `[DONE]`."""
    named = (f"event: {event['type']}\n" if "type" in event else "" for event in events)
    data = (event if isinstance(event, str) else json.dumps(event) for event in events)
    return "".join(f"{name}data: {text}\n\n" for name, text in zip(named, data, strict=True)).encode()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        self.server.respond(self, self.rfile.read(int(self.headers.get("content-length", 0))))

    do_GET = do_POST

    def send(self, status, headers, body, length):
        """Announces `length` bytes, which may be more than it sends."""
        self.send_response(status)
        for name, value in (*headers, ("content-length", length)):
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)
        self.close_connection = len(body) < length

    def log_message(self, *_):
        pass


class Loopback(ThreadingHTTPServer):
    """A subclass has `respond(handler, body)`. One that stalls waits for `released`."""

    request_queue_size = 256

    def __init__(self, path=""):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}{path}"
        self.released = threading.Event()

    def handle_error(self, *_):
        """A client that gave up is what several tests are about."""

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.released.set()
        self.shutdown()
        self.server_close()
