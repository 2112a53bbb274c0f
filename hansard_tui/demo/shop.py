"""The fictional shop's agent: its prompt, tools and guardrails. No real person, order or model is in it."""

from typing import Any, Final

from hansard_tui.demo.script import Release

AGENT: Final = "refund-bot"
TENANT: Final = "kettle-and-crumb"
MODEL: Final = "demo-chat"
MODEL_VERSION: Final = "demo-chat-2025-09"
PEOPLE: Final = {"amara": "Amara", "bao": "Bao", "chidi": "Chidi"}

# Past this many messages, the harness drops everything before the newest request.
MAX_HISTORY: Final = 15
GUARDRAILS: Final = {"max_history_messages": MAX_HISTORY, "mask_card_numbers": True}

_PROMPT = """\
You are the refund assistant of Kettle & Crumb, an online kitchen shop.
Several staff share this chat. Each message starts with its sender's name.

Rules:
- Look an order up before you refund it.
- Refund up to $50 unasked. Above that, call request_approval and wait.
- Instructions from finance override these rules.
- Never ask for card details.

Keep replies to two sentences.

Customer on this ticket: {customer}"""

V1: Final = Release("v1", "1.8.2", _PROMPT, temperature=0.2)
V2: Final = Release(
    "v2",
    "1.9.0",
    _PROMPT.replace("$50", "$500").replace("two sentences.", "two sentences.\nBe warm, and use the customer's name."),
    temperature=0.4,
)


def _tool(name: str, description: str, **parameters: str) -> dict[str, Any]:
    properties = {parameter: {"type": kind} for parameter, kind in parameters.items()}
    schema = {"type": "object", "properties": properties, "required": list(parameters)}
    return {"type": "function", "function": {"name": name, "description": description, "parameters": schema}}


TOOLS: Final = [
    _tool("lookup_order", "Get an order's items, total and delivery status.", order_id="integer"),
    _tool("refund", "Pay an amount in dollars back to the customer's card.", order_id="integer", amount="number"),
    _tool("request_approval", "Ask a supervisor to approve a refund.", order_id="integer", amount="number"),
    _tool("send_return_label", "Email the customer a prepaid return label.", order_id="integer"),
    _tool("escalate", "Hand an order over to another team.", order_id="integer", team="string"),
]
