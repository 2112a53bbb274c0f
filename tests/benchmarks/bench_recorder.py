"""The recorder's speed beside hansard's, the cost of capture, and the size of stored bodies."""

import json
import random
import time
from contextlib import nullcontext
from functools import partial
from statistics import median

import hansard_tui
from hansard_tui.log.objects import ObjectReader
from tests.benchmarks.harness import Result, best_of
from tests.record.support import chat_reply, chat_request, conversation, prose, records

TURNS = 3000
EVENTS = 6 * TURNS
CALLS = 200
CAPTURES = [("90 messages", 1050, False, 2), ("900 messages", 80, False, 2), ("all of it new", 1050, True, 1.5)]
# Each is repeated to fill a text: the starts of secrets that never finish, which is what makes a pattern backtrack.
HOSTILE = [
    *("password", "password=", "password='", 'token="', "token=a", "key:", "password is ", "<password>", "--secret "),
    *(
        "://a:",
        "://a:@",
        "Bearer ",
        "Basic ",
        "curl ",
        "sk-",
        "eyJaaaaaaaa-",
        "eyJaaaaaaaa.",
        "a@",
        "a.",
        "\\",
        '"',
        "[",
    ),
    *("-----BEGIN PRIVATE KEY-----", "cookie: a ", "authorization: ", '{"a":', '["\\"', "password=a(", "http://"),
    *("password ", "password for ", "password|", "password:\n", "token a", "pw", "pw_", "mysql -", "api key "),
    *("password,", "id,password\n", "password  a\n", "'password) values (',", "a:b@c:12/", "a:5432:a:", "auth=('a','"),
    *("mysql -p", "PASSWORD=a;", "password: a b", "password: |\n ", "\x1b[0m", "sqlplus a/", "Uid=a;Pwd={"),
]


def run(scratch):
    import hansard

    ours, theirs = _cpu_by_turns(lambda: _record(hansard_tui, scratch), lambda: _record(hansard, scratch))
    rates = f"{EVENTS / ours:,.0f} events/s against {EVENTS / theirs:,.0f}: {theirs / ours:.1f}×"
    yield Result("record, with chain and redaction", rates, "4× hansard", theirs / ours >= 4)
    for work, size, fresh, target in CAPTURES:
        added = _capture_cost(scratch, size, fresh) * 1000
        measured = f"adds {added:.2f} ms of processor time"
        yield Result(f"capture a 100 KB request, {work}", measured, f"under {target} ms", added < target)
    few, many = (_capture_cost(scratch, 1050, False, open_turns) * 1000 for open_turns in (2, 200))
    measured = f"adds {many:.2f} ms, against {few:.2f} among 2"
    yield Result("the same 90 messages, filed by content among 200 open turns", measured, "flat", many < 1.2 * few)
    yield from _storage(scratch)
    yield _reopened(scratch)
    growth, unit = max((_growth(unit), unit) for unit in HOSTILE)
    yield Result("redact 8× as much hostile text", f"{growth:.1f}× the time at worst ({unit!r})", "linear", growth < 16)


def _cpu_by_turns(*functions, rounds=5):
    """The least processor time of each. They take turns, so that a busy machine slows them alike."""
    times = [[] for _ in functions]
    for _ in range(rounds):
        for function, taken in zip(functions, times, strict=True):
            start = time.process_time()
            function()
            taken.append(time.process_time() - start)
    return map(min, times)


def _record(library, scratch):
    with library.session(path=scratch / "recorded", agent="bench") as session:
        for order in range(TURNS):
            asked = session.message(user_id="amara", text=f"Please refund order {order}, it arrived broken.")
            with session.turn(context=[asked]) as turn:
                args = {"order_id": order, "reason": "arrived broken"}
                action = turn.action(kind="tool", name="refund", args=args, caused_by=[asked])
                action.result(output={"amount": 84.2, "currency": "EUR"}, duration_ms=41)
                turn.output(text=f"Order {order} is refunded: you should see the money in three days.")


def _capture_cost(scratch, size, fresh, open_turns=1):
    """With no network and the body ready made. The text is Python's manual: its code and punctuation cost the most.

    Beside other turns, the call is made in none, as from a thread pool.
    """
    from pydoc_data.topics import topics

    import httpx2

    manual = " ".join(" ".join(topics.values()).split())

    chance, reply = random.Random(1), json.dumps(chat_reply("Done.")).encode()

    def answer(_):
        return httpx2.Response(200, content=iter([reply.replace(b"chatcmpl-1", chance.randbytes(8).hex().encode())]))

    clients = [httpx2.Client(transport=httpx2.MockTransport(answer)) for _ in range(2)]
    hansard_tui.capture(clients[1])
    history, added = [], []
    sessions = [hansard_tui.session(path=scratch / "captured", agent="bench") for _ in range(open_turns)]
    for session in sessions:
        *earlier, asked = [prose(chance, 20) for _ in range(8)]
        turn = session.turn(context=[session.message(user_id="bao", text=text) for text in (*earlier, asked)])
    with turn if open_turns == 1 else nullcontext():
        for _ in range(CALLS):
            history = [] if fresh else history[1:]
            while len(body := json.dumps(chat_request(*history, asked)).encode()) < 100_000:
                starts = chance.sample(range(len(manual) - size), 8 if len(body) < 90_000 else 1)
                history += [manual[start : start + size] for start in starts]
            posts = [partial(each.post, "http://127.0.0.1/v1/chat/completions", content=body) for each in clients]
            without, with_capture = _cpu_by_turns(*posts, rounds=1)
            added.append(with_capture - without)
    for each in sessions:
        each.close()
    assert [response["turn_id"] for response in records(session, "model.response")] == [turn.id] * CALLS
    return median(added)


def _storage(scratch):
    chance, sent = random.Random(2), 0
    with hansard_tui.session(path=scratch / "stored", agent="bench") as session, session.turn() as turn:
        for body in conversation(chance, 200):
            turn.model_call(request=body).response(chat_reply(prose(chance, 100)))
            sent += len(body)
    files = [path.stat() for path in (session.dir / "objects").iterdir()]
    ratio = sent / sum(file.st_size for file in files)
    yield Result("store the bodies of 200 turns", f"1/{ratio:.0f} of {sent / 1e6:.1f} MB sent", "1/50", ratio >= 50)
    yield Result(
        "the same, in whole disk blocks", f"1/{sent / sum(file.st_blocks * 512 for file in files):.0f}", "", None
    )
    refs = [request["body"] for request in records(session, "model.request")]
    slowest = max(best_of(lambda ref=ref: ObjectReader(session.dir).get(ref)) for ref in refs) * 1000
    yield Result("read any one of them back", f"{slowest:.1f} ms at worst", "50 ms", slowest < 50)


def _reopened(scratch):
    def record(session, body):
        with session.turn(context=[session.message(user_id="amara", text="And now?")]) as turn:
            turn.model_call(request=body).response(chat_reply(str(len(body))))

    bodies = list(conversation(random.Random(3), 400))
    with hansard_tui.session(path=scratch / "reopened", agent="bench") as single:
        for body in bodies:
            record(single, body)
    for body in bodies:
        with hansard_tui.session(path=scratch / "reopened", agent="bench", session_id="s") as session:
            record(session, body)
    once, each = (sum(path.stat().st_size for path in kept.dir.rglob("*.*")) / 1e6 for kept in (single, session))
    sizes = f"{each:.2f} MB against {once:.2f} with one handle"
    return Result("reopen a session for each of 400 turns", sizes, "2× at most", each <= 2 * once)


def _growth(unit):
    def redact(size):
        text = unit * (size // len(unit))
        return lambda: hansard_tui.Redactor(optional={"email", "url", "ip_address"}).redact_text(text)

    small, large = _cpu_by_turns(redact(10_000), redact(80_000))
    return large / small
