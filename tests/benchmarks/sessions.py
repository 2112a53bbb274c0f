"""Sessions of awkward shapes, each made once for a run."""

import json
from functools import cache

import hansard_tui
from tests.benchmarks.harness import made_session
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
