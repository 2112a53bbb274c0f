"""Records one turn of a refund agent. The people and the model's reply are fictional.

python examples/record.py [ROOT]
"""

import sys

import hansard_tui as hansard

TEMPLATE = "You handle refunds for {shop}. Refund up to $100 without asking."

with hansard.session(path=sys.argv[1] if len(sys.argv) > 1 else "sessions", agent="refund-bot") as session:
    asked = session.message(user_id="amara", text="Refund order 8472, it came broken")

    with session.turn(context=[asked], entities={"order_id": "8472"}) as turn:
        messages = [
            {"role": "system", "content": TEMPLATE.format(shop="Teapots Ltd")},
            {"role": "user", "content": "Refund order 8472, it came broken"},
        ]
        call = turn.model_call(
            request={"model": "example-model", "temperature": 0.2, "messages": messages},
            api="openai.chat",
            template=TEMPLATE,
            inputs={"shop": "Teapots Ltd"},
        )
        refund = {"id": "call_1", "type": "function", "function": {"name": "refund", "arguments": '{"order_id": 8472}'}}
        call.response({"choices": [{"message": {"tool_calls": [refund]}, "finish_reason": "tool_calls"}]})

        action = turn.action(kind="tool", name="refund", args={"order_id": 8472}, caused_by=[asked])
        action.result(status="ok", output={"amount": 84.2})
        turn.output(text="Refunded $84.20.")

print(f"Recorded. To open it: hansard-tui {session.dir}")
