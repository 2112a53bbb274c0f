"""Sessions with captured calls, written by the real recorder. The people and orders are fictional."""

import json

import hansard_tui as hansard
from hansard_tui.wire.model import CHAT, MESSAGES, RESPONSES
from tests.rerun.server import reply

APIS = (CHAT, RESPONSES, MESSAGES)
PROMPT = "Refund up to $500 unasked."
ASKED = "bao: Refund order 8472"
REFUND = ("refund", {"order_id": 8472, "amount": 480})
ORDER = '{"total": 480}'


def request(api=CHAT, prompt=PROMPT, said=(ASKED,), **fields):
    """A request in which the model has looked the order up."""
    users = [text if isinstance(text, dict) else {"role": "user", "content": text} for text in said]
    function = {"name": "lookup_order", "arguments": "{}"}
    if api == CHAT:
        body = {
            "messages": [
                *[{"role": "system", "content": prompt}] * bool(prompt),
                *users,
                {"role": "assistant", "tool_calls": [{"id": "c1", "type": "function", "function": function}]},
                {"role": "tool", "tool_call_id": "c1", "content": ORDER},
            ]
        }
    elif api == RESPONSES:
        looked_up = [
            {"type": "function_call", "call_id": "c1", **function},
            {"type": "function_call_output", "call_id": "c1", "output": ORDER},
        ]
        body = {**({"instructions": prompt} if prompt else {}), "input": [*users, *looked_up]}
    else:
        looked_up = [
            {"role": "assistant", "content": [{"type": "tool_use", "id": "c1", "name": "lookup_order", "input": {}}]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c1", "content": ORDER}]},
        ]
        body = {**({"system": prompt} if prompt else {}), "messages": [*users, *looked_up], "max_tokens": 50}
    return {"model": "m", **body, "temperature": 0.4, **fields}


def as_sent(body):
    """With spacing that no encoder here would restore."""
    return json.dumps(body, indent=3).encode()


def record_call(session, body=None, api=CHAT, answer=None, **details):
    """Returns the ids of the call and of the action that came from it."""
    body = request(api) if body is None else body
    with session.turn() as turn:
        call = turn.model_call(request=body if isinstance(body, bytes) else as_sent(body), api=api, **details)
        call.response(answer or reply(api, calls=[REFUND]))
        action = None if answer else turn.action(kind="tool", name=REFUND[0], args=REFUND[1])
    return call.id, action and action.id


def record(root, *args, **details):
    """A session with one call. Returns the call's id."""
    with hansard.session(path=root, agent="refund-bot") as session:
        return record_call(session, *args, **details)[0]


def record_many(root, calls):
    """A session whose calls each carry their number as `user`."""
    with hansard.session(path=root, agent="refund-bot") as session:
        return [record_call(session, request(user=str(number)))[0] for number in range(calls)]


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
