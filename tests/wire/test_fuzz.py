import json
import random

import msgspec

from hansard_tui.wire import parse_reply, parse_request
from hansard_tui.wire.model import Reply, Request
from tests.conftest import ROUNDS
from tests.wire.bodies import EVENTS, REPLIES, REQUESTS
from tests.wire.mutate import damaged, mutated


def has_declared_types(value, kind):
    text = json.dumps(msgspec.to_builtins(value)).replace("ud800", "u0041")
    return isinstance(msgspec.convert(json.loads(text), kind), kind)


def test_any_request_is_read_or_refused():
    rng = random.Random(1)
    read = 0
    for _ in range(1500 * ROUNDS):
        body = json.dumps(mutated(rng.choice(list(REQUESTS.values())), rng)).encode()
        try:
            request = parse_request(damaged(body, rng) if rng.random() < 0.1 else body, rng.choice([None, *REQUESTS]))
        except ValueError:
            continue
        assert has_declared_types(request, Request)
        read += 1
    assert read > 1000 * ROUNDS


def test_any_reply_is_read():
    rng = random.Random(2)
    for _ in range(1000 * ROUNDS):
        api = rng.choice(list(REPLIES))
        events = "".join(f"data: {json.dumps(mutated(event, rng))}\n\n" for event in EVENTS[api])
        for body in (events.encode(), json.dumps(mutated(REPLIES[api], rng)).encode()):
            assert has_declared_types(parse_reply(damaged(body, rng) if rng.random() < 0.2 else body, api), Reply)
