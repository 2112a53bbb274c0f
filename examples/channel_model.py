"""A scripted stand-in for a model, so that channel_bot.py runs with no key. Give it a port, or 0 for any."""

import json
import re
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from uuid import uuid4


def reply_to(last):
    wanted = re.search(r"[Rr]estart (\w+)", last["content"])
    if last["role"] == "tool":
        return {"content": f"I tried the restart, and got: {last['content']}."}
    if not wanted:
        return {"content": "I can restart a service. Which one?"}
    function = {"name": "restart", "arguments": json.dumps({"service": wanted[1]})}
    return {"tool_calls": [{"id": f"call_{uuid4().hex}", "type": "function", "function": function}]}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        message = {"role": "assistant", **reply_to(request["messages"][-1])}
        choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if "tool_calls" in message else "stop"}
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"model": "scripted", "choices": [choice]}).encode())

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    server = HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler)
    print(f"a scripted model at http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()
