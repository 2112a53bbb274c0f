"""Other tools' logs: a large transcript, how its cost grows, a file of traces, and a folder of transcripts."""

import json
import random
import sys
import uuid

from hansard_tui.sources import list_sources
from hansard_tui.storage.catalog import open_session
from tests.benchmarks.harness import OURS, Result, best_of, run_process
from tests.sources.logs import (
    Claude,
    Codex,
    Pi,
    agent,
    answers,
    append,
    as_lines,
    batch,
    calls,
    chat,
    in_group,
    said,
    tool,
    write,
)

DECODE = "import sys, {0}\nfor line in open(sys.argv[1], 'rb'): {1}(line)"
DECODERS = {"json": "json.loads", "msgspec": "msgspec.json.decode"}
SOURCE_LINE = '    {:4}→    total = sum(item["price"] * item.count for item in basket)  # fictional\n'
ENVELOPE = {"userType": "external", "cwd": "/home/amara/shop", "gitBranch": "main", "slug": "tidy-green-basket"}
USAGE = {
    "cache_creation": {"ephemeral_5m_input_tokens": 446, "ephemeral_1h_input_tokens": 0},
    "service_tier": "standard",
}


def tool_output(chance):
    """Mostly a few lines, and sometimes a whole file."""
    return "".join(map(SOURCE_LINE.format, range(chance.choice([1, 1, 2, 5, 10, 20, 50, 200]))))


def claude_turns(chance):
    log = Claude(str(uuid.UUID(int=chance.getrandbits(128))), **ENVELOPE)
    while True:
        log.name, log.records = str(uuid.UUID(int=chance.getrandbits(128))), []
        log.user("Find out why the basket total is wrong, and fix it")
        for step in range(10):
            call, reply, output = f"toolu_{log.name}{step}", f"msg_{log.name}{step}", tool_output(chance)
            log.say("The total leaves out the count, so I will read the next caller.", reply_id=reply)
            log.use(call, "Read", {"file_path": "/home/amara/shop/basket.py"}, reply_id=reply)
            log.result(call, output, toolUseResult={"type": "text", "file": {"content": output}})
        log.say("Fixed.", stop="end_turn")
        for record in log.records:
            record["message"].get("usage", {}).update(USAGE)
        yield log.records


def codex_turns(chance):
    log = Codex()
    while True:
        log.task("Find out why the basket total is wrong, and fix it")
        for _ in range(10):
            log.item("reasoning", summary=[], encrypted_content="x" * 1200)
            log.use(f"call_{log.second}", "Exit code: 0\nWall time: 0.1 seconds\nOutput:\n" + tool_output(chance))
        log.finish()
        yield log.records
        log.records = []


def pi_turns(chance):
    log = Pi()
    while True:
        log.user(in_group(chance.choice(["amara", "bao"]), "Find out why the basket total is wrong, and fix it"))
        for _ in range(10):
            log.use(f"call_{log.second}")
            log.records[-1]["message"]["content"][0]["text"] = tool_output(chance)
        log.say("Fixed.")
        yield log.records
        log.records = []


def trace_turns(chance):
    for turn in range(sys.maxsize):
        history, spans = [said("system", "Be careful. " * 200), said("user", f"Check basket {turn}")], []
        for step in range(3):
            name, start = f"{turn}.{step}", turn * 10 + step * 2
            spans.append(chat("c" + name, start, history, calls(name), trace=f"t{turn}"))
            spans.append(tool("r" + name, start + 1, name, trace=f"t{turn}"))
            history = [*history, calls(name), answers(name, tool_output(chance))]
        yield [batch(*spans)]


def instrumented_turns(chance):
    """With the ids, settings, tool schemas and parent span that a real instrumentation writes."""
    schema = {"type": "object", "properties": {"order_id": {"type": "integer", "description": "As on the receipt"}}}
    tools = [{"type": "function", "name": f"tool_{number}", "parameters": schema} for number in range(5)]
    sent = {"gen_ai.provider.name": "openai", "gen_ai.request.temperature": 0.2, "gen_ai.request.max_tokens": 1024}
    sent |= {"gen_ai.tool.definitions": json.dumps(tools), "server.address": "models.example", "server.port": 443}
    sent |= {"gen_ai.response.model": "small-2026", "gen_ai.response.finish_reasons": ["tool_calls"]}
    sent |= {"gen_ai.usage.input_tokens": 900, "gen_ai.usage.output_tokens": 40, "gen_ai.conversation.id": "baskets"}
    for turn in range(sys.maxsize):
        if turn % 4 == 0:
            history = [said("system", "Be careful. " * 200)]
        history, spans = [*history, said("user", f"Check basket {turn}")], []
        root, *ids = (f"{chance.getrandbits(64):016x}" for _ in range(7))
        within = {"trace": root * 2, "parent": root}
        for step in range(3):
            call, start, output = f"call_{ids[step]}", turn * 10 + step * 2, tool_output(chance)
            reply = calls(call, basket=turn) | {"finish_reason": "tool_call"}
            spans.append(chat(ids[step], start, history, reply, sent | {"gen_ai.response.id": ids[step]}, **within))
            ran = {"gen_ai.tool.call.arguments": json.dumps({"basket": turn}), "gen_ai.tool.call.result": output}
            spans.append(tool(ids[step + 3], start + 1, call, more=ran, **within))
            history = [*history, calls(call, basket=turn), answers(call, output)]
        yield [batch(*spans, agent(root, turn * 10, {"user.id": "amara"}, took=9, trace=root * 2), library="bench")]


def late_parent(path):
    call = chat("last", 10**6, [said("user", "One more")], calls("last"), parent="root", trace="last")
    append(path, as_lines([batch(call)]))
    session = open_session(path).read_all()
    append(path, as_lines([batch(agent("root", 10**6, {"user.id": "bao"}, trace="last"))]))
    seconds = best_of(session.read_all, repeat=1)
    assert session.view().corrected(session.find("m_last")).user_id == "bao"
    met = session.log.generation == 0
    return Result("A late parent span, after 100 MB of traces", f"{seconds * 1000:.0f} ms", "no restart", met)


def made(path, turns, megabytes):
    with path.open("wb") as file:
        for records in turns(random.Random(7)):
            file.write(
                "".join(json.dumps(r, separators=(",", ":"), ensure_ascii=False) + "\n" for r in records).encode()
            )
            if file.tell() >= megabytes * 1e6:
                break
    return path


def run(scratch):
    kinds = [
        ("Claude Code transcript", claude_turns, 3),
        ("Codex rollout", codex_turns, 3),
        ("OpenClaw session", pi_turns, None),
        ("file of bare traces", trace_turns, 4),
        ("file of an instrumentation's traces", instrumented_turns, 4),
    ]
    for name, turns, limit in kinds:
        small, large = (made(scratch / f"{turns.__name__}-{size}.jsonl", turns, size) for size in (10, 100))
        ours = run_process(OURS, "inspect", large, "--json")
        for module, function in DECODERS.items():
            decoding = run_process(sys.executable, "-c", DECODE.format(module, function), large).seconds
            ratio = ours.seconds / decoding
            measured = f"{ours.seconds:.2f} s, {ours.megabytes:.0f} MB; {ratio:.1f}× decoding ({decoding:.2f} s)"
            work = f"`inspect`, 100 MB {name}, against `{module}`"
            if "traces" not in name:
                yield Result(work, measured, f"at most {limit}×" if limit else "", limit and ratio <= limit)
            elif module == "json":
                yield Result(work, measured, f"at most {limit}×, in 100 MB", ratio <= limit and ours.megabytes <= 100)
        growth = ours.seconds / run_process(OURS, "inspect", small, "--json").seconds
        yield Result(f"The same {name}, 100 MB against 10 MB", f"{growth:.1f}×", "at most 12×", growth <= 12)
        if "traces" not in name:
            less, more = (run_process(OURS, "replay", path, repeat=1).seconds for path in (small, large))
            measured = f"{more:.1f} s, {more / less:.1f}× the time of 10 MB"
            yield Result(f"`replay` with answers, 100 MB {name}", measured, "at most 12×", more <= 12 * less)
        if turns is trace_turns:
            yield late_parent(large)
        large.unlink()

    turns = claude_turns(random.Random(7))
    for number in range(1000):
        records = [record | {"sessionId": f"s{number}"} for record in next(turns)]
        write(scratch / f"projects/p{number % 20}/s{number}.jsonl", records)
    assert len(list_sources(scratch / "projects")) == 1000
    seconds = best_of(lambda: list_sources(scratch / "projects"))
    yield Result("Listing a folder of 1,000 transcripts", f"{seconds:.2f} s", "within 1 s", seconds <= 1)

    for number in range(1000):
        more = {"session.id": f"talk-{number % 500}"}
        span = chat(
            f"c{number}", number, [said("user", "Check the basket")], calls(f"k{number}"), more, trace=f"t{number}"
        )
        write(scratch / f"traces/{number}.jsonl", [batch(span)])
    seconds = run_process(OURS, "find", scratch / "traces", "tool=refund", repeat=1).seconds
    yield Result("First `find`, 500 conversations in 1,000 files of traces", f"{seconds:.2f} s", "", None)
