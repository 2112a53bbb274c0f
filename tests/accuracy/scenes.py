"""The reference scenes, and variations on them that keep the weights from fitting one harness, pace or script."""

import gzip
import json
import random
import runpy
import zlib
from collections import Counter
from datetime import timedelta
from functools import cache
from types import SimpleNamespace
from typing import NamedTuple
from unittest.mock import patch

from hansard_tui.log.memory import MemoryLog
from hansard_tui.sessions.session import Session
from tests.conftest import SHARED

DESKS = ("airline", "services")
DEEDS = ("agent.action", "agent.output")
NOBODY = {"people": [], "messages": []}


class Scene(NamedTuple):
    name: str
    session: Session
    truth: dict  # by event id, its `people` and `messages`


@cache
def tool():
    return SimpleNamespace(**runpy.run_path(str(SHARED / "tools/truth.py")))


@cache
def conversations(name, half):
    """Half 0 or 1, or all of them for None. No topic is in both halves."""
    rows = [json.loads(line) for line in gzip.decompress((SHARED / f"truth/{name}.jsonl.gz").read_bytes()).splitlines()]
    topics = sorted({row["topic"] for row in rows})
    wanted = set(topics if half is None else topics[half::2])
    return [row for row in rows if row["topic"] in wanted]


def as_scene(name, log):
    memory, seqs = MemoryLog(), Counter()
    for at, w, event in sorted(log.events, key=lambda entry: entry[0]):
        seqs[w] += 1
        ts = (tool().START + timedelta(seconds=at)).isoformat()
        memory.append({"v": 3, "sid": "s", "w": w, "seq": seqs[w], "ts": ts, **event})
    return Scene(name, Session(memory).read_all(), log.truth)


def desk(rows, rng, workers, writing, batched):
    distinct = list({row["topic"]: row for row in rng.sample(rows, len(rows))}.values())
    with patch.dict(tool().SCENES, own=(workers, writing, batched)):
        return tool().desk(distinct[: rng.randint(4, 7)], "own", rng)


def channels(half, rng, agents):
    for row in conversations("channel", half):
        for agent, _ in Counter(line["who"] for line in row["lines"] if "answers" in line).most_common(agents):
            yield tool().channel(row["lines"], agent, rng), [line for line in row["lines"] if line["who"] == agent]


def reference(half, seed, count=20, agents=3):
    """Built as the reference data's own tool builds them."""
    rng = random.Random(seed)
    for name in DESKS:
        for scene, manner in tool().SCENES.items():
            for _ in range(count):
                yield as_scene(f"{name}-{scene}", desk(conversations(name, half), rng, *manner))
    for log, _ in channels(half, rng, agents):
        yield as_scene("channel", log)


def varied(half, seed, count=10):
    rng = random.Random(seed)
    for variation in VARIATIONS:
        for number in range(count):
            rows = conversations(DESKS[number % 2], half)
            batched = variation in (unhinted_batch, one_reply_for_all)
            workers = 1 if batched else rng.choice([1, 1, 2, 3, 5])
            log = desk(rows, rng, workers, rng.choice([4, 8, 15, 30, 90]), batched)
            log.events.sort(key=lambda entry: entry[0])
            variation(log, rng, rows, half)
            yield as_scene(variation.__name__, log)


def other_pace(log, rng, *_):
    """Everything is 5 times as fast, or up to 30 times as slow."""
    factor = rng.choice([0.2, 0.5, 3, 10, 30])
    log.events = [(at * factor, w, event) for at, w, event in log.events]


def slow_harness(log, rng, *_):
    """Messages reach the agent seconds after they are logged."""
    lag = rng.uniform(0.5, 3)
    log.events = [(at - lag * rng.uniform(0.8, 1.2) * (w == "chat"), w, event) for at, w, event in log.events]


def clocks_differ(log, rng, *_):
    """The chat's clock is ahead, so turns can seem to begin before their message."""
    lead = rng.uniform(0.2, 0.8)
    log.events = [(at + lead * (w == "chat"), w, event) for at, w, event in log.events]


def unhinted_batch(log, *_):
    """One turn takes all that is waiting, and does not record that."""
    for _, _, event in log.events:
        event.pop("context_message_ids", None)


def one_reply_for_all(log, *_):
    """A batch whose actions for different people follow each other, with no reply between."""
    log.events = [entry for entry in log.events if entry[2]["type"] != "agent.output"]
    kept = {event["id"] for _, _, event in log.events}
    log.truth = {deed: truth for deed, truth in log.truth.items() if deed in kept}


def whole_history(log, rng, *_):
    """Each turn records the last messages of the channel as its context."""
    heard, keep = [], rng.choice([8, 20])
    for _, _, event in log.events:
        if event["type"] == "message":
            heard.append(event["id"])
        elif event["type"] == "turn.start":
            event["context_message_ids"] = heard[-keep:]


def thinks_aloud(log, rng, *_):
    """The agent says that it is at work before it acts."""
    for at, w, event in list(log.events):
        if event["type"] in DEEDS and rng.random() < 0.6:
            text = rng.choice(["One moment.", "Let me check that.", "Working on it."])
            aside = log.add(at - 0.01, w, "agent.output", "e", turn_id=event["turn_id"], text=text)
            log.truth[aside] = log.truth[event["id"]]


def busy_room(log, rng, _, half):
    """People chat around the agent, which answers only its own customers. In some rooms they mention it."""
    if rng.random() < 0.6:
        asked = {message for truth in log.truth.values() for message in truth["messages"]}
        for _, _, event in log.events:
            if event["id"] in asked:
                event["text"] = f"@deskbot {event['text']}"
    lines = rng.choice(conversations("channel", half))["lines"][: rng.randint(60, 200)]
    times = sorted(rng.uniform(0, log.events[-1][0]) for _ in lines)
    for at, line in zip(times, lines, strict=True):
        log.add(at, "chat", "message", "m", user_id=line["who"], text=line["text"])


def timers(log, rng, rows, _):
    """Some turns are set off by a timer, and by nobody."""
    end = log.events[-1][0]
    for at in [rng.uniform(0, end) for _ in range(3)] + [end + rng.expovariate(1 / 600) for _ in range(2)]:
        steps = [step for exchange in rng.choice(rows)["exchanges"] for step in exchange["steps"] if "reply" in step]
        turn = log.add(at, "timer", "turn.start", "t")
        log.truth[log.add(at + 1, "timer", "agent.output", "e", turn_id=turn, text=rng.choice(steps)["reply"])] = NOBODY


def unspaced_script(log, *_):
    """Every word becomes two Han characters, with no spaces. Tools keep their names, and ids their spelling."""

    def word(text):
        if not text.isalpha():
            return text
        code = zlib.crc32(text.lower().encode())
        return chr(0x4E00 + code % 1500) + chr(0x4E00 + code // 1500 % 1500)

    def translated(value):
        if isinstance(value, dict):
            return {key: translated(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(translated, value))
        if not isinstance(value, str):
            return value
        return "".join(map(word, value.replace(",", " ， ").replace(". ", " 。 ").replace("?", " ？").split()))

    for _, _, event in log.events:
        event.update({name: translated(event[name]) for name in ("text", "args", "output") if name in event})


VARIATIONS = [
    other_pace,
    slow_harness,
    clocks_differ,
    unhinted_batch,
    one_reply_for_all,
    whole_history,
    thinks_aloud,
    busy_room,
    timers,
    unspaced_script,
]
