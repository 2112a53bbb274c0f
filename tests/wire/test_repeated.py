import json
import random

import pytest

from hansard_tui.wire import parse_request, repeated
from hansard_tui.wire.repeated import parse_after
from tests.conftest import ROUNDS
from tests.wire.bodies import REQUESTS
from tests.wire.mutate import damaged, mutated


def outcome(parse, *arguments):
    """As text, which tells 1 from 1.0 and one order of keys from another."""
    try:
        return repr(parse(*arguments))
    except ValueError as error:
        return str(error)


def reader():
    recent = []

    def read(body, api=None):
        request, entries = parse_after(body, api, reversed(recent[-3:]))
        recent.append(entries)
        return request

    return read


def next_history(history, entries, rng):
    """It grows, and now and then is trimmed, edited or given back what it lost."""
    place = rng.randrange(len(history))
    edited = [*history[:place], mutated(history[place], rng, 0.3), *history[place + 1 :]]
    start = rng.choice([history, history, history, history[place:], history[:1] + history[place:], edited])
    new = [{"role": "user", "content": str(rng.random())}, mutated(rng.choice(entries), rng, 0.02)]
    return rng.choice([start + new, start + new, new + start])[-30:]


@pytest.mark.parametrize("api", REQUESTS)
def test_a_request_reads_the_same_whatever_was_read_before(api):
    rng, key = random.Random(3), "messages" if "messages" in REQUESTS[api] else "input"
    for _ in range(10 * ROUNDS):
        read, history = reader(), REQUESTS[api][key]
        for _ in range(20):
            history = next_history(history, REQUESTS[api][key], rng)
            body = json.dumps(REQUESTS[api] | {key: history}, indent=rng.choice([None] * 9 + [1])).encode()
            body = damaged(body, rng) if rng.random() < 0.05 else body
            assert outcome(read, body, api) == outcome(parse_request, body, api)


def test_only_the_entries_that_differ_are_read(monkeypatch):
    def body(prompt, count):
        said = [{"role": "user", "content": f"order {number}"} for number in range(count)]
        return json.dumps({"messages": [{"role": "system", "content": prompt}, *said]}).encode()

    read, places, items_of = reader(), [], repeated.items_of
    read(body("It is noon.", 50))
    read(json.dumps({"messages": ["another", "conversation"]}).encode())
    monkeypatch.setattr(repeated, "items_of", lambda *entry: places.append(entry[-1]) or items_of(*entry))
    request = read(body("It is one.", 52))
    assert places == [0, 51, 52]
    assert (request.system, len(request.history)) == ("It is one.", 52)
