"""Pydantic AI, on Anthropic's Messages. People are in the API's user field. With `traced`, it exports spans too."""

import sys

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from pydantic_ai import Agent, ModelRetry

if sys.argv[1:] == ["traced"]:
    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)
    Agent.instrument_all()

agent = Agent("anthropic:shop-1", instructions="You help a shop's staff.")


@agent.tool_plain
def refund(order: int) -> str:
    if order == 1002:
        raise ModelRetry("the card has expired")
    return "refunded"


@agent.tool_plain
def cancel(subscription: int) -> str:
    return "cancelled"


history = []
for person, text in (("amara", "Refund orders 1001 and 1002, please."), ("bao", "Cancel subscription 7731.")):
    with trace.get_tracer("shop").start_as_current_span("message", attributes={"user.id": person}):
        result = agent.run_sync(
            text, message_history=history, model_settings={"anthropic_metadata": {"user_id": person}}
        )
    history = result.all_messages()
print(result.output)
