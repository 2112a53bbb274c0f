"""Whole processes beside `hansard` 0.1.0, and the library beside its own."""

import sys

from hansard_tui.log.events import ACTION
from hansard_tui.storage.catalog import open_session
from tests.benchmarks.harness import OURS, PEER, Result, made_session, run_process
from tests.benchmarks.sessions import captured, large_payloads, long_requests, long_turns, many_writers, trimmed_channel
from tests.conftest import INCIDENT

_LIBRARY = "import sys, {0}; {0}.attribute(list({0}.read_session(sys.argv[1])))"
# The least that checks every body of one conversation, where each request is whole or a delta on the one before.
_UNPACK_AND_HASH = """
import hashlib, pathlib, re, sys, zstandard
folder, last_request = pathlib.Path(sys.argv[1]), b""
[segment] = folder.glob("*.jsonl")
for kind, digest in re.findall(r'"type":"model.(\\w+)".*"body":"sha256:(\\w+)"', segment.read_text()):
    file, base = (folder / "objects" / f"{digest}.zst").read_bytes(), None
    if not file.startswith(zstandard.FRAME_HEADER):
        base = zstandard.ZstdCompressionDict(last_request, dict_type=zstandard.DICT_TYPE_RAWCONTENT)
    while not file.startswith(zstandard.FRAME_HEADER):  # the skippable frames of a delta
        file = file[8 + int.from_bytes(file[4:8], "little") :]
    body = zstandard.ZstdDecompressor(base).decompress(file)
    assert hashlib.sha256(body).hexdigest() == digest
    if kind == "request":
        last_request = body
"""


def _beside(work, ours, theirs, times, repeat=2):
    mine, peer = run_process(*ours, repeat=5).seconds, run_process(*theirs, repeat=repeat).seconds
    measured = f"{mine:.3f} s against {peer:.3f} s: {peer / mine:.1f}×"
    return Result(work, measured, f"{times}×" if times else "", peer / mine >= times if times else None)


def _command(work, words, times, repeat=2):
    return _beside(work, [OURS, *words], [PEER, *words], times, repeat)


def run(scratch):
    hinted, small = made_session(scratch, 100_000, "all"), made_session(scratch, 200)
    corrected = made_session(scratch, 100_000, "all", "--corrections", "0.05")
    yield _command("`inspect`, 100,000 hinted events", ["inspect", hinted], 10)
    yield _command("The same with corrections", ["inspect", corrected], 10)
    yield _command("`inspect`, 30,000 unhinted", ["inspect", made_session(scratch, 30_000, "none")], 100, 1)
    yield _beside("`replay --rules`, 100,000", [OURS, "replay", hinted, "--rules"], [PEER, "replay", hinted], 8)
    yield _command("`replay` with answers, 100,000", ["replay", hinted], None)
    yield _command("`replay --json` with answers, 100,000", ["replay", hinted, "--json"], 4)
    unhinted = [made_session(scratch, events, "none") for events in (30_000, 120_000)]
    yield _command("The same, 30,000 unhinted", ["replay", unhinted[0], "--json"], 10, 1)
    less, more = (run_process(OURS, "replay", folder, "--json", repeat=2).seconds for folder in unhinted)
    yield Result("The same, four times as many", f"{more / less:.1f}× the time", "4.4×", more <= 4.4 * less)
    yield _command("`verify`, 100,000", ["verify", hinted], 6)
    for name in ("inspect", "replay", "verify"):
        yield _command(f"`{name}`, 200 events", [name, small], 1, 5)
    yield _beside(
        "`why` on the demo, beside `hansard replay`", [OURS, "why", INCIDENT, "a_06"], [PEER, "replay", INCIDENT], 1, 5
    )
    yield _command("`replay`, 30,000 in turns of 2,000 actions", ["replay", long_turns(scratch)], None, 1)
    yield _command("`inspect`, 100,000 from 200 writers", ["inspect", many_writers(scratch)], None, 1)
    yield _command("`inspect`, 100 results of 1 MB", ["inspect", large_payloads(scratch)], None)
    yield _command(
        "`verify`, 3,000 captured calls, checking chain and objects too", ["verify", captured(scratch)], None
    )
    yield _command("`replay` of those, reading each request too", ["replay", captured(scratch)], None)
    programs = ([sys.executable, "-c", _LIBRARY.format(name), hinted] for name in ("hansard_tui", "hansard"))
    yield _beside("`read_session` and `attribute`, 100,000", *programs, 5)
    yield _a_million(scratch, "all", "hinted events")
    yield _a_million(scratch, "mixed", "events with mixed hints")
    yield from _long_requests(scratch)
    replay, verify = (run_process(OURS, name, trimmed_channel(scratch)).seconds for name in ("replay", "verify"))
    measured = f"{replay:.2f} s, {replay / verify:.1f}× `verify`"
    yield Result("`replay`, 2,000 captured calls whose history drops messages", measured, "", None)


def _a_million(scratch, hints, what):
    tenth, million = (run_process(OURS, "inspect", made_session(scratch, n, hints)) for n in (100_000, 1_000_000))
    growth = million.seconds / tenth.seconds
    measured = f"{million.seconds:.2f} s, {growth:.1f}× the time of 100,000; {million.megabytes:.0f} MB"
    return Result(f"`inspect`, a million {what}", measured, "11×, 350 MB", growth <= 11 and million.megabytes <= 350)


def _within(work, seconds, times, other, of_other):
    measured = f"{seconds:.2f} s, {seconds / of_other:.1f}× {other} ({of_other:.2f} s)"
    return Result(work, measured, f"within {times}×", seconds <= times * of_other)


def _long_requests(scratch):
    folder = long_requests(scratch)
    least = "only unpacking and hashing", run_process(sys.executable, "-c", _UNPACK_AND_HASH, folder).seconds
    yield _within("`verify`, 20,000 captured calls of 200 KB", run_process(OURS, "verify", folder).seconds, 1.3, *least)
    yield _within("`replay` of those", run_process(OURS, "replay", folder, repeat=2).seconds, 2, *least)
    actions = open_session(folder).read_all().view().of_type(ACTION)
    why = run_process(OURS, "why", folder, actions[len(actions) // 2].id).seconds
    yield _within("`why` on one of those calls", why, 2, "`inspect`", run_process(OURS, "inspect", folder).seconds)
