"""Sessions of awkward shapes, each made once for a run."""

import json
import random
import string
from functools import cache
from pydoc_data.topics import topics

import msgspec

import hansard_tui
from tests.benchmarks.harness import made_session
from tests.evidence.calls import assistant, chat, tool_use, user
from tests.logs import Story


def long_turns(scratch):
    return made_session(scratch, 30_000, "mixed", "--actions-per-turn", "2000")


@cache
def many_writers(scratch):
    story = Story("s_writers")
    for number in range(20_000):
        w = f"w_{number % 200:03}"
        story.turn(f"t_{number}", [story.message(f"m_{number}", f"user{number % 200}", "check the deploy", w=w)], w=w)
        story.result(story.action(f"a_{number}", w=w), w=w)
        story.end(w=w)
    return story.close().write(scratch)


@cache
def large_payloads(scratch):
    story, rows = Story("s_payloads"), json.dumps([{"row": n, "text": "x" * 80} for n in range(9000)])
    for number in range(100):
        story.turn(f"t_{number}", [story.message(f"m_{number}", "amara")])
        story.result(story.action(f"a_{number}"), output=rows)
        story.end()
    return story.close().write(scratch)


@cache
def captured(scratch):
    """Each request carries the last 120 messages, about 25 KB."""
    history = []
    with hansard_tui.session(path=scratch / "with-calls", agent="bench") as session:
        for number in range(3000):
            text = f"Please refund order {number}. " + "It arrived broken. " * 10
            history = [*history[-119:], {"role": "user", "content": text}]
            body = {"model": "m", "messages": [{"role": "system", "content": f"Rules, v{number // 500}"}, *history]}
            with session.turn(context=[session.message(user_id="amara", text=text)]) as turn:
                turn.model_call(request=json.dumps(body).encode(), api="openai.chat").response({"choices": []})
                turn.action(kind="tool", name="refund", args={"order_id": number}).result()
    return session.dir


@cache
def long_requests(scratch, calls=20_000):
    """An agent's requests, of 200 KB on average: each adds to the last, until half of the history is dropped."""
    words = random.Random(7)
    vocabulary = ["".join(words.choices(string.ascii_lowercase, k=words.randint(2, 9))) for _ in range(3000)]

    def prose(count):
        return " ".join(words.choices(vocabulary, k=count))

    def turn_of(number):
        """What somebody asked, the tool call, its result, and the reply."""
        function = {"name": "lookup_order", "arguments": json.dumps({"order_id": 10_000 + number})}
        return [
            {"role": "user", "content": f"Please look at order {10_000 + number}: {prose(20)}"},
            {"role": "assistant", "tool_calls": [{"id": f"call_{number}", "type": "function", "function": function}]},
            {"role": "tool", "tool_call_id": f"call_{number}", "content": prose(200)},
            {"role": "assistant", "content": prose(30)},
        ]

    def ask(turn, answer):
        request = msgspec.json.encode({"model": "m", "messages": [prompt, *history]})
        call = turn.model_call(request=request, api="openai.chat")
        call.response({"choices": [{"message": answer}]})
        return call

    prompt = {"role": "system", "content": prose(600)}
    history = [message for number in range(-65, 0) for message in turn_of(number)]
    options = {"agent": "bench", "session_id": "s_long", "redact": None}
    with hansard_tui.session(path=scratch / f"long-requests-{calls}", **options) as session:
        for number in range(calls // 2):
            asked, calling, returned, reply = turn_of(number)
            history = [*history[-4 * 65 if len(history) > 4 * 130 else 0 :], asked]
            message = session.message(user_id=("amara", "bao", "chidi")[number % 3], text=asked["content"])
            with session.turn(context=[message]) as turn:
                call = ask(turn, calling)
                action = turn.action(kind="tool", name="lookup_order", args={"order_id": 10_000 + number}, call=call)
                action.result(status="ok", output=returned["content"])
                history += [calling, returned]
                turn.output(text=reply["content"], call=ask(turn, reply))
                history.append(reply)
    return session.dir


@cache
def trimmed_channel(scratch):
    """Five people share one history, which keeps its last 200 items, so each action has dropped messages near it."""
    chance, history = random.Random(7), []
    sentences = [each for each in " ".join(" ".join(topics.values()).split()).split(". ") if 30 < len(each) < 200]

    def ask(turn, answer):
        call = turn.model_call(request=chat(*history[-200:]), api="openai.chat")
        call.response({"choices": [{"message": answer}]})
        return call

    with hansard_tui.session(path=scratch / "trimmed", agent="bench", redact=None) as session:
        for number in range(1000):
            person, text = f"user{chance.randrange(5)}", f"{chance.choice(sentences)} It is number {number}."
            history.append(user(f"{person}: {text}"))
            with session.turn(context=[session.message(user_id=person, text=text)]) as turn:
                args, output = {"query": chance.choice(sentences)}, " ".join(chance.sample(sentences, 10))
                calling, returned = tool_use("search_docs", args, output, f"c{number}")
                turn.action(kind="tool", name="search_docs", args=args, call=ask(turn, calling)).result(output=output)
                history += [calling, returned]
                reply = assistant(chance.choice(sentences))
                turn.output(text=reply["content"], call=ask(turn, reply))
                history.append(reply)
    return session.dir
