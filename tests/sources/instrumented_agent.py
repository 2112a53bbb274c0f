"""A small agent on the real OpenAI client, traced by a real instrumentation. Its people and orders are fictional.

    python instrumented_agent.py {semconv,openinference,openllmetry} OUTPUT

It runs in an environment of its own (see .ci/otel.sh), and talks only to a server that it starts on loopback.
"""

import base64
import json
import os
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

os.environ["OTEL_SEMCONV_STABILITY_OPT_IN"] = "gen_ai_latest_experimental"
os.environ["OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"] = "span_only"
os.environ["NO_PROXY"] = os.environ["no_proxy"] = "127.0.0.1"

from google.protobuf.json_format import MessageToDict
from openai import OpenAI
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor, SpanExporter, SpanExportResult

ORDER = {"type": "object", "properties": {"order_id": {"type": "integer"}}}
TOOLS = [{"type": "function", "function": {"name": "refund", "description": "Refund an order", "parameters": ORDER}}]
REQUESTS = [("amara", "Refund order 8472", "$50"), ("bao", "Refund order 9001", "$500")]


class Model(BaseHTTPRequestHandler):
    """Asks for a refund of the order that a person names, and then repeats what the tool said."""

    def do_POST(self):
        last = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"][-1]
        message, reason = {"role": "assistant", "content": f"The tool said: {last['content']}"}, "stop"
        if last["role"] == "user":
            order = int(last["content"].split()[-1])
            function = {"name": "refund", "arguments": json.dumps({"order_id": order})}
            calls = [{"id": f"call_{order}", "type": "function", "function": function}]
            message, reason = {"role": "assistant", "content": None, "tool_calls": calls}, "tool_calls"
        reply = {"id": "reply", "object": "chat.completion", "created": 1, "model": "small-2026"}
        reply["choices"] = [{"index": 0, "message": message, "finish_reason": reason}]
        reply["usage"] = {"prompt_tokens": 20, "completion_tokens": 5, "total_tokens": 25}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_):
        pass


class JsonLines(SpanExporter):
    """OTLP/JSON is protobuf's JSON mapping with hex ids and numeric enums."""

    def export(self, spans):
        batch = MessageToDict(encode_spans(spans), use_integers_for_enums=True)
        for span in (s for r in batch["resourceSpans"] for scope in r["scopeSpans"] for s in scope["spans"]):
            for name in span.keys() & {"traceId", "spanId", "parentSpanId"}:
                span[name] = base64.b64decode(span[name]).hex()
        print(json.dumps(batch), file=output, flush=True)
        return SpanExportResult.SUCCESS


def instrument(spelling):
    if spelling == "semconv":
        from opentelemetry.instrumentation.genai.openai import OpenAIInstrumentor
    elif spelling == "openinference":
        from openinference.instrumentation.openai import OpenAIInstrumentor
    else:
        from opentelemetry.instrumentation.openai import OpenAIInstrumentor
    OpenAIInstrumentor().instrument()


def run_tool(call):
    attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "refund", "gen_ai.tool.call.id": call.id}
    try:
        with tracer.start_as_current_span("execute_tool refund", attributes=attributes):
            if json.loads(call.function.arguments)["order_id"] != 8472:
                raise LookupError("no such order")
            return "refunded"
    except LookupError as error:
        return f"failed: {error}"


def answer(history):
    while True:
        message = client.chat.completions.create(model="small", messages=history, tools=TOOLS).choices[0].message
        history.append(message.model_dump(exclude_none=True))
        if not message.tool_calls:
            return
        history += [{"role": "tool", "tool_call_id": call.id, "content": run_tool(call)} for call in message.tool_calls]


server = HTTPServer(("127.0.0.1", 0), Model)
threading.Thread(target=server.serve_forever, daemon=True).start()
provider = TracerProvider()
provider.add_span_processor(SimpleSpanProcessor(JsonLines()))
trace.set_tracer_provider(provider)
tracer = trace.get_tracer("refund-bot")
instrument(sys.argv[1])
client = OpenAI(base_url=f"http://127.0.0.1:{server.server_port}/v1", api_key="dummy")

with open(sys.argv[2], "w") as output:  # noqa: PTH123
    history = [{}]
    for user, text, limit in REQUESTS:
        history[0] = {"role": "system", "content": f"Refund up to {limit} unasked."}
        history.append({"role": "user", "name": user, "content": text})
        turn = {"gen_ai.operation.name": "invoke_agent", "gen_ai.conversation.id": "refunds", "user.id": user}
        with tracer.start_as_current_span("invoke_agent refund-bot", attributes=turn):
            answer(history)
