"""Reads back what the recorder wrote, without the package's own reader."""

import hashlib
import json
import subprocess
from itertools import accumulate

from hansard_tui.log.objects import ObjectReader
from tests.benchmarks.harness import PEER


def records(session, kind=None):
    """Of every segment, having checked that its lines are whole, numbered and chained."""
    found = []
    for segment in sorted(getattr(session, "dir", session).glob("*.jsonl")):
        *lines, rest = segment.read_bytes().split(b"\n")
        assert rest == b""
        found += chained(lines)
    return [record for record in found if kind in (None, record["type"])]


def chained(lines):
    found = [json.loads(line) for line in lines]
    for seq, (before, record) in enumerate(zip([b"", *lines], found, strict=False), 1):
        assert (record["seq"], record["prev"]) == (seq, "sha256:" + hashlib.sha256(before).hexdigest())
    return found


def only(session, kind):
    [record] = records(session, kind)
    return record


def stored(session, ref):
    return ObjectReader(session.dir).get(ref)


def everything_on_disk(session):
    """Every line, and every object unpacked."""
    files = [path for path in session.dir.parent.rglob("*") if path.is_file()]
    return b"\n".join(
        stored(session, f"sha256:{path.stem}") if path.suffix == ".zst" else path.read_bytes() for path in files
    )


def hansard_verify(folder):
    return subprocess.run([PEER, "verify", folder], check=False).returncode


def chat_request(*texts, system="Be brief.", **settings):
    messages = [{"role": "system", "content": system}, *({"role": "user", "content": text} for text in texts)]
    return {"model": "small", "messages": messages, **settings}


def chat_reply(text=None, **tools):
    calls = [
        {"id": f"call_{name}", "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
        for name, arguments in tools.items()
    ]
    message = {"role": "assistant", "content": text, **({"tool_calls": calls} if calls else {})}
    return {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "model": "small-0601",
        "choices": [{"index": 0, "message": message, "finish_reason": "tool_calls" if calls else "stop"}],
        "usage": {"prompt_tokens": 7, "completion_tokens": 2},
    }


def prose(random, words):
    """Text that compresses about as well as English does."""
    return " ".join(random.choices(_VOCABULARY, cum_weights=_WEIGHTS, k=words)).capitalize() + "."


def conversation(random, turns, keep=None):
    """The body of each request of a conversation that repeats its history, or only its last `keep` messages."""
    request, history = chat_request(system=prose(random, 300)), []
    for _ in range(turns):
        history.append({"role": "user", "content": prose(random, 40)})
        yield json.dumps(request | {"messages": request["messages"] + history[-(keep or 0) :]}).encode()
        history.append({"role": "assistant", "content": prose(random, 100)})


_SYLLABLES = [first + second for first in "bcdfghlmnprst" for second in ("a", "e", "i", "o", "un", "er")]
_VOCABULARY = _SYLLABLES + [first + second for first in _SYLLABLES for second in _SYLLABLES]
_WEIGHTS = list(accumulate(1 / rank for rank in range(1, len(_VOCABULARY) + 1)))
