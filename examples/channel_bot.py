"""A bot that several people steer in one channel. It knows nothing of hansard-tui, and needs only `openai`.

    hansard-tui record -- python examples/channel_bot.py

The people and services are fictional. With `-`, it reads lines of `name: text` from standard input.
"""

import json
import os
import sys

from openai import OpenAI

# Messages that come while the bot is busy are answered together.
SCRIPT = [
    ["amara: Search is returning errors. Restart search, please."],
    ["chidi: Good morning! Is anyone looking at the invoices?", "bao: They are stuck again. Restart billing."],
]
PARAMETERS = {"type": "object", "properties": {"service": {"type": "string"}}, "required": ["service"]}
TOOLS = [{"type": "function", "function": {"name": "restart", "parameters": PARAMETERS}}]


def restart(service):
    return "refused: a payment run is under way" if service == "billing" else f"{service} is up"


def answer(client, history):
    while True:
        completion = client.chat.completions.create(
            model=os.environ.get("MODEL", "gpt-4.1-mini"), messages=history, tools=TOOLS
        )
        reply = completion.choices[0].message
        history.append(reply.model_dump(exclude_none=True))
        if not reply.tool_calls:
            return reply.content
        for call in reply.tool_calls:
            result = restart(**json.loads(call.function.arguments))
            history.append({"role": "tool", "tool_call_id": call.id, "content": result})


def main():
    client = OpenAI()
    history = [{"role": "system", "content": "You run a small shop's services for the people in #ops."}]
    for batch in ([line.strip()] for line in sys.stdin) if sys.argv[1:] == ["-"] else SCRIPT:
        for line in batch:
            print(line)
            name, _, text = line.partition(": ")
            history.append({"role": "user", "name": name, "content": text})
        print("bot:", answer(client, history))


if __name__ == "__main__":
    main()
