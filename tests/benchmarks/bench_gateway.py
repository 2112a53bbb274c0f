"""`record` beside `claude-tap`, on requests of 100 KB to a loopback server.

The peer is run if `HANSARD_CLAUDE_TAP` names its command: `pip install claude-tap` in an environment of its own.
"""

import asyncio
import json
import os
import random
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import NamedTuple

import aiohttp
from aiohttp import web

from hansard_tui.wire.model import MESSAGES
from tests.benchmarks.harness import OURS, Result
from tests.gateway.model import reply

CONVERSATIONS = 16
CALLS_IN_EACH = 64
THINKING_S = 0.02  # of the model `slow`; the model `quick` answers at once
HEADERS = {"content-type": "application/json", "anthropic-version": "2023-06-01", "x-api-key": "dummy"}

_chance = random.Random(7)
_WORDS = ["".join(_chance.choices("etaoinshrdlucmfw", k=_chance.randint(2, 9))) for _ in range(4000)]


class Measured(NamedTuple):
    call_ms: float
    slow_call_ms: float
    first_piece_ms: float
    calls_a_second: float


def _text(chance, size):
    return " ".join(chance.choices(_WORDS, k=size // 6))[:size]


def _answer_to(body):
    """It follows from the end of the request, so that the next request can hold it."""
    return f"Noted: {body[-60:-10].decode()}"


def _conversation(seed, calls, size=90_000, model="quick", stream=False):
    """Requests that begin near `size`, in messages of 1 KB, and grow by a question and its answer."""
    chance = random.Random(seed)
    history = [{"role": ("user", "assistant")[n % 2], "content": _text(chance, 1000)} for n in range(size // 2100 * 2)]
    for _ in range(calls):
        history.append({"role": "user", "content": _text(chance, 200)})
        fields = {"model": model, "max_tokens": 99, "stream": stream, "system": "You help.", "messages": history}
        body = json.dumps(fields).encode()
        yield body
        history.append({"role": "assistant", "content": _answer_to(body)})


async def _respond(request):
    body = await request.content.read()
    if b'"slow"' in body[:80]:
        await asyncio.sleep(THINKING_S)
    if b'"stream": true' not in body[:80]:
        return web.Response(body=reply(MESSAGES, _answer_to(body)), content_type="application/json")
    response = web.StreamResponse(headers={"content-type": "text/event-stream"})
    await response.prepare(request)
    for event in reply(MESSAGES, _answer_to(body), stream=True).split(b"\n\n")[:-1]:
        await response.write(event + b"\n\n")
        await asyncio.sleep(0.002)
    return response


async def _serve(port):
    await asyncio.get_running_loop().create_server(web.Server(_respond, access_log=None), "127.0.0.1", port)
    await asyncio.Event().wait()


@contextmanager
def _started(command, home):
    """Gives the URL and the process. The command has PORT in place of its port."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    home.mkdir(exist_ok=True)
    words = [str(port if word == "PORT" else word) for word in command]
    variables = {"PATH": os.environ["PATH"], "HOME": str(home), "PYTHONPATH": str(Path(__file__).parents[2])}
    with subprocess.Popen(
        words, cwd=home, env=variables, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        try:
            while not _is_listening(port):
                assert process.poll() is None, f"{words[0]} did not start"
                time.sleep(0.05)
            yield f"http://127.0.0.1:{port}", process
        finally:
            process.terminate()


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


async def _send(url, conversations):
    """All at once. Gives the milliseconds to each reply's first piece."""

    async def talk(bodies):
        for body in bodies:
            start = time.perf_counter()
            async with client.post(f"{url}/v1/messages", data=body, headers=HEADERS) as response:
                await response.content.readany()
                delays.append((time.perf_counter() - start) * 1000)
                await response.read()
                assert response.status == 200

    delays = []
    async with aiohttp.ClientSession() as client:
        await asyncio.gather(*map(talk, conversations))
    return delays


def _measure(url, one_at_a_time, together):
    delays = [median(asyncio.run(_send(url, [bodies]))) for bodies in one_at_a_time]
    start = time.perf_counter()
    calls = len(asyncio.run(_send(url, together)))
    return Measured(*delays, calls / (time.perf_counter() - start))


def _stored(folder):
    """In megabytes: the files' sizes, and the blocks that they take."""
    files = [path.stat() for path in folder.rglob("*") if path.is_file()]
    return sum(file.st_size for file in files) / 1e6, sum(file.st_blocks for file in files) * 512 / 1e6


def _resident_mb(process):
    return int(subprocess.run(["ps", "-o", "rss=", "-p", str(process.pid)], capture_output=True).stdout) / 1024


def _beside_the_peer(scratch, upstream):
    kinds = ({}, {"model": "slow"}, {"model": "slow", "stream": True})
    one_at_a_time = [list(_conversation(str(kind), CALLS_IN_EACH, **kind)) for kind in kinds]
    together = [list(_conversation(seed, CALLS_IN_EACH)) for seed in range(CONVERSATIONS)]
    sent = sum(len(body) for bodies in one_at_a_time + together for body in bodies) / 1e6
    direct = _measure(upstream, one_at_a_time, together)

    def figures(command, home):
        with _started(command, home) as (url, _):
            through = _measure(url, one_at_a_time, together)
        added = [with_it - without for with_it, without in zip(through[:3], direct[:3], strict=True)]
        return [*added, through.calls_a_second, *_stored(home)]

    ours = figures([OURS, "record", "--port", "PORT", "--upstream", upstream], scratch / "gateway")
    assert len(list((scratch / "gateway/sessions").glob("s_*"))) == CONVERSATIONS + len(kinds)
    theirs = [None] * len(ours)
    if peer := os.environ.get("HANSARD_CLAUDE_TAP"):
        listening = ["--tap-host", "127.0.0.1", "--tap-port", "PORT", "--tap-target", upstream]
        theirs = figures([peer, *listening, "--tap-no-launch", "--tap-no-live", "--tap-no-open"], scratch / "tap")
    rows = [
        ("delay added to a call of 100 KB, if the model answers at once", "{:.2f} ms", 0.5),
        ("the same, if it takes 20 ms", "{:.2f} ms", 0.5),
        ("delay added to a stream's first piece", "{:.2f} ms", None),
        (f"calls a second from {CONVERSATIONS} conversations", "{:.0f}", 2),
        (f"size of the files for {sent:.0f} MB sent", "{:.1f} MB", 0.1),
        ("the same, in disk blocks", "{:.1f} MB", 0.1),
    ]
    for (work, form, target), figure, peers in zip(rows, ours, theirs, strict=True):
        measured = form.format(figure)
        if target is None:
            yield Result(f"`record`, {work}", measured, "2 ms", figure < 2)
        elif peers is None:
            yield Result(f"`record`, {work}", measured, f"{target}× `claude-tap`, which was not run", None)
        else:
            ratio = figure / peers
            met = ratio >= target if target > 1 else ratio <= target
            yield Result(f"`record`, {work}", f"{measured}, {ratio:.2f}× `claude-tap`", f"{target}×", met)


def _memory(scratch, upstream):
    resident = []
    with _started([OURS, "record", "--port", "PORT", "--upstream", upstream], scratch / "gateway-many") as (
        url,
        process,
    ):
        for first in (0, 5000):
            seeds = [range(first + lane, first + 5000, 8) for lane in range(8)]
            asyncio.run(
                _send(url, [(body for seed in lane for body in _conversation(seed, 2, 20_000)) for lane in seeds])
            )
            resident.append(_resident_mb(process))
    measured = f"{resident[0]:.0f} MB, then {resident[1]:.0f} MB"
    return Result(
        "`record`, memory after 5,000 and 10,000 conversations", measured, "flat", resident[1] <= 1.1 * resident[0]
    )


def run(scratch):
    with _started([sys.executable, "-m", __name__, "PORT"], scratch / "upstream") as (upstream, _):
        yield from _beside_the_peer(scratch, upstream)
        yield _memory(scratch, upstream)


if __name__ == "__main__":
    asyncio.run(_serve(int(sys.argv[1])))
