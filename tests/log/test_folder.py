import random
import threading

import pytest

from hansard_tui.log import folder as folder_module
from hansard_tui.log.events import order_key
from hansard_tui.log.tail import LineTail
from hansard_tui.log.watch import wakeups
from hansard_tui.storage.catalog import open_session
from tests.attribution.scenarios import scenario
from tests.conftest import ROUNDS
from tests.logs import Story, encode, refund_story, verdicts
from tests.wire.mutate import damaged, mutated


def long_story(turns):
    story = Story()
    for number in range(turns):
        story.turn(f"t_{number}", [story.message(f"m_{number}", f"user{number % 5}", "word " * 40)])
        story.result(story.action(f"a_{number}"))
        story.end()
    return story


def test_an_empty_folder_is_waited_on_and_new_writers_are_found(tmp_path):
    (tmp_path / "s_test").mkdir()
    session = open_session(tmp_path / "s_test").read_all()
    assert (session.events, session.log.live) == ([], True)
    story = refund_story()
    story.write(tmp_path)
    assert len(session.read_all().events) == 6
    story.message("m_2", "bao")
    story.close().write(tmp_path)
    assert (len(session.read_all().events), session.log.live) == (10, False)


def test_following_reads_only_new_bytes(tmp_path, monkeypatch):
    story = long_story(200)
    session = open_session(story.write(tmp_path)).read_all()
    reads, original = [], LineTail.bytes_at
    monkeypatch.setattr(LineTail, "bytes_at", lambda *args: reads.append(args[2]) or original(*args))
    assert session.advance().new == [] and reads == []
    story.add("note", text="hello")
    story.write(tmp_path)
    assert [event.type for event in session.advance().new] == ["note"]
    assert sum(reads) < 300


def test_a_long_history_arrives_in_slices_that_are_already_in_order(tmp_path):
    story = long_story(2500)
    log = open_session(story.write(tmp_path)).log
    newest = log.peek()
    slices = [log.read()]
    while log.progress < 1:
        slices.append(log.read())
    events = [event for events in slices for event in events]
    assert len(slices) > 5 and len(events) == len(story.records)
    assert events == sorted(events, key=order_key)
    assert len(newest) > 100 and [e.id for e in newest] == [e.id for e in events[-len(newest) :]]


def test_bytes_arriving_in_any_pieces_give_the_session_of_a_fresh_read(tmp_path, monkeypatch):
    monkeypatch.setattr(folder_module, "_SLICE_EVENTS", 7)
    for seed in range(40 * ROUNDS):
        rng, story = random.Random(seed), scenario(seed, hostile=True)
        folder = tmp_path / str(seed)
        folder.mkdir()
        session = open_session(folder).read_all()
        ending = rng.choice([b"\n", b"\r\n"])
        unwritten = {w: b"".join(map(encode, records)).replace(b"\n", ending) for w, records in story.segments.items()}
        while waiting := [w for w, data in unwritten.items() if data]:
            w = rng.choice(waiting)
            count = rng.choice([1, 30, 900, unwritten[w].find(ending) + 1, unwritten[w].find(ending)])
            with (folder / f"{w}.jsonl").open("ab") as file:
                file.write(unwritten[w][:count])
            unwritten[w] = unwritten[w][count:]
            session.advance()
        expected = story.session()
        assert [e.record() for e in session.read_all().events] == [e.record() for e in expected.events], seed
        assert verdicts(session.view()) == verdicts(expected.view()), seed


@pytest.mark.parametrize("command", ["replay", "replay --json", "replay --user bao", "inspect", "verify", "why"])
def test_fuzzed_segments_never_raise(tmp_path, cli, command):
    answered = 0
    for seed in range(25 * ROUNDS):
        rng, story = random.Random(seed), scenario(seed, hostile=True)
        folder = tmp_path / str(seed)
        folder.mkdir()
        for w, records in story.segments.items():
            data = b"".join(encode(mutated(record, rng) if rng.random() < 0.3 else record) for record in records)
            (folder / f"{w}.jsonl").write_bytes(damaged(data, rng) if rng.random() < 0.4 else data)
        name, *options = command.split()
        status, out, err = cli(name, folder, *(["a_0"] if name == "why" else options))
        assert status in (0, 1) or err.startswith("hansard-tui: "), seed
        assert "\x1b" not in out + err, seed
        answered += status != 2
    assert answered > 10


def test_the_watcher_wakes_after_its_folder_is_recreated(tmp_path):
    folder, stop = tmp_path / "s", threading.Event()
    folder.mkdir()
    waking = wakeups(folder, stop)
    next(waking)
    folder.rmdir()
    next(waking)
    folder.mkdir()
    next(waking)
    stop.set()
    assert list(waking) == []
