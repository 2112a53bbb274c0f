"""An agent on the real OpenAI client, whose model calls are captured by one added line. The shop is fictional.

Run it with `--model NAME`, and type `name: message` lines such as `amara: refund order 8472`.
Follow it with `hansard-tui sessions`.
The client reads OPENAI_API_KEY, and OPENAI_BASE_URL if the server is not OpenAI's.
"""

import argparse
import json
import sys
from pathlib import Path

from openai import OpenAI

import hansard_tui as hansard

PROMPT = "You handle refunds for a teapot shop. Be brief."
ORDERS = {8472: 84.2, 8473: 480.0}
REFUND = {
    "name": "refund",
    "description": "Refund an order in full.",
    "parameters": {"type": "object", "properties": {"order_id": {"type": "integer"}}, "required": ["order_id"]},
}
MAX_CALLS_A_TURN = 5


def run_tool(turn: hansard.Turn, name: str, arguments: str) -> str:
    try:
        args = dict(json.loads(arguments))
    except (TypeError, ValueError):
        args = {"unreadable": arguments}
    action = turn.action(kind="tool", name=name, args=args)
    order = args.get("order_id")
    if name == "refund" and isinstance(order, int) and order in ORDERS:
        action.result(output={"amount": ORDERS[order]})
        return f"Refunded ${ORDERS[order]:.2f}."
    action.result(status="error", error="no such tool or order")
    return "There is no such tool or order."


def answer(client: OpenAI, turn: hansard.Turn, model: str, prompt: str, history: list) -> str:
    for _ in range(MAX_CALLS_A_TURN):
        completion = client.chat.completions.create(
            model=model,
            messages=[{"role": "system", "content": prompt}, *history],
            tools=[{"type": "function", "function": REFUND}],
        )
        reply = completion.choices[0].message
        history.append(reply.to_dict())
        if not reply.tool_calls:
            return reply.content or ""
        for call in reply.tool_calls:
            result = run_tool(turn, call.function.name, call.function.arguments)
            history.append({"role": "tool", "tool_call_id": call.id, "content": result})
    return "I gave up."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", required=True)
    parser.add_argument("--root", default="sessions", help="where to record")
    parser.add_argument("--prompt", type=Path, help="a file, read again for each turn: edit it to make a new revision")
    options = parser.parse_args()

    client = OpenAI()
    hansard.capture(client)  # the added line

    history: list = []
    with hansard.session(path=options.root, agent="refund-bot") as session:
        print(f"Recording. To follow it: hansard-tui {session.dir}", flush=True)
        for line in filter(str.strip, sys.stdin):
            name, colon, text = line.strip().partition(": ")
            asked = session.message(user_id=name if colon else "you", text=text if colon else name)
            history.append({"role": "user", "content": line.strip()})
            with session.turn(context=[asked]) as turn:
                prompt = options.prompt.read_text(encoding="utf-8") if options.prompt else PROMPT
                text = answer(client, turn, options.model, prompt, history)
                turn.output(text=text)
                print(text, flush=True)


if __name__ == "__main__":
    main()
