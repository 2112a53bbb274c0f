"""Writers that are killed, interrupted, disturbed, reopened, or out of disk or descriptors."""

import errno
import itertools
import json
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import pytest

import hansard_tui as hansard
from hansard_tui.errors import ObjectError
from hansard_tui.log.objects import ObjectReader, RecentObjects, object_path, object_refs, pack, ref_of
from hansard_tui.log.revision import load_revision
from hansard_tui.record import segment, store, syncing
from tests.conftest import ROUNDS
from tests.record.support import chained, chat_reply, chat_request, conversation, only, records, stored

KILLS = 25 * ROUNDS


def record_for_ever(root, returned):
    """Tells `returned` the id of each event whose call has come back."""
    with hansard.session(path=root, agent="a", session_id="s") as session, session.turn() as turn:
        history = []
        for number in itertools.count():
            history.append(f"Message {number} from {os.getpid()}. " * 20)
            request = chat_request(*history, system=f"Prompt {number // 3}")
            call = turn.model_call(request=request, inputs={"number": number})
            os.write(returned, call.id.encode() + b"\n")
            call.response(chat_reply(history[-1]))
            action = turn.action(kind="tool", name="read", args={"text": history[-1] * 20})
            os.write(returned, action.id.encode() + b"\n")
            action.result(output=history[-1] * 200)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_writers_killed_at_random_moments_lose_nothing_that_returned(tmp_path):
    chance = random.Random(9)
    for kill in range(KILLS):
        root = tmp_path / str(kill)
        reading, writing = os.pipe()
        writers = []
        for _ in range(2):
            if not (pid := os.fork()):
                try:
                    record_for_ever(root, writing)
                finally:
                    os._exit(1)
            writers.append(pid)
        os.close(writing)
        with os.fdopen(reading) as pipe:
            returned = pipe.readline()
            time.sleep(chance.uniform(0, 0.02))
            for pid in writers:
                os.kill(pid, signal.SIGKILL)
            returned += pipe.read()
        assert [os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) for pid in writers] == [-signal.SIGKILL] * 2

        # Only the last line, whose call never returned, may be torn.
        events = [e for path in root.glob("s/*.jsonl") for e in chained(path.read_bytes().split(b"\n")[:-1])]
        assert set(returned.split()) <= {event["id"] for event in events}
        reader = ObjectReader(root / "s")
        for event in events:
            assert all(reader.get(ref) for ref in object_refs(event))
            assert "rev" not in event or load_revision(event["rev"], reader.get).prompt
        assert all(reader.get(f"sha256:{path.stem}") for path in root.rglob("*.zst"))


@contextmanager
def files_limited_to(size):
    """The kernel then writes what fits and refuses the rest, as it does on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_a_full_disk_raises_leaves_whole_lines_and_is_noted_afterwards(session):
    with files_limited_to(session.path.stat().st_size + 50), pytest.raises(hansard.WriterError, match="too large"):
        session.note("does not fit")
    assert records(session, "note") == []
    session.note("fits")
    loss, note = records(session, "note")
    assert (loss["lost"], note["text"]) == (1, "fits")


def test_no_line_names_an_object_that_did_not_fit(session):
    turn = session.turn()
    with files_limited_to(5000), pytest.raises(hansard.WriterError, match="cannot write an object"):
        turn.model_call(request=chat_request(random.Random(1).randbytes(9000).hex()))
    assert (records(session, "model.request"), os.listdir(session.dir / "objects")) == ([], [])  # noqa: PTH208
    assert session.lost == 1


def test_a_session_that_cannot_start_leaves_no_segment(tmp_path):
    with files_limited_to(10), pytest.raises(hansard.WriterError):
        hansard.session(path=tmp_path, agent="a")
    assert not list(tmp_path.rglob("*.jsonl"))


def test_a_failure_to_record_does_not_replace_the_programs_exception(session):
    turn = session.turn()
    with files_limited_to(10), pytest.raises(KeyError) as raised, session, turn:
        raise KeyError
    assert len(raised.value.__notes__) == 2


def test_an_interrupt_in_the_middle_of_a_line_leaves_the_chain_whole(session, monkeypatch):
    write = os.write

    def interrupted(descriptor, data):
        write(descriptor, data[:20])
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(os, "write", interrupted)
        session.note("interrupted")
    session.note("next")
    assert only(session, "note")["text"] == "next"


def test_a_half_line_that_cannot_be_removed_ends_its_segment(session, monkeypatch):
    def refused(*_):
        raise OSError(errno.EPERM, "append only")

    torn = session.path
    monkeypatch.setattr(os, "ftruncate", refused)
    with files_limited_to(torn.stat().st_size + 50), pytest.raises(hansard.WriterError):
        session.note("does not fit")
    session.note("fits")
    assert session.path != torn
    assert chained(session.path.read_bytes().splitlines())[-1]["text"] == "fits"


@pytest.fixture
def synced(monkeypatch):
    """The threads that synced each file or folder, by its inode."""
    threads, fsync = defaultdict(list), os.fsync

    def watched(descriptor):
        fsync(descriptor)
        threads[os.fstat(descriptor).st_ino].append(threading.current_thread())

    monkeypatch.setattr(os, "fsync", watched)
    return threads


def inodes(root):
    return {path.stat().st_ino for path in (root, *root.rglob("*"))}


def wait_until(is_done):
    deadline = time.monotonic() + 30
    while not is_done():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def converse(session, bodies):
    for body in bodies:
        with session.turn(context=[session.message(user_id="ana", text="And now?")]) as turn:
            turn.model_call(request=body).response(chat_reply(str(len(body))))


def test_everything_is_synced_unasked_in_groups_and_not_by_the_caller(synced, session):
    converse(session, conversation(random.Random(1), 20))
    wait_until(lambda: inodes(session.dir.parent) <= synced.keys())
    threads = synced[session.path.stat().st_ino]
    assert threading.current_thread() not in threads
    assert len(threads) < 20


@pytest.mark.parametrize("wait", [lambda session: session.sync(), lambda session: session.close(wait=True)])
def test_a_caller_can_wait_until_all_is_on_disk(synced, session, wait):
    converse(session, conversation(random.Random(1), 3))
    wait(session)
    assert inodes(session.dir.parent) <= synced.keys()


def test_closing_starts_a_sync_at_once_and_does_not_wait_for_it(synced, tmp_path, monkeypatch):
    monkeypatch.setattr(syncing, "DELAY_S", 600)
    with hansard.session(path=tmp_path, agent="a") as session:
        session.note("last words")
    wait_until(lambda: inodes(tmp_path) <= synced.keys())
    monkeypatch.undo()
    syncing.hurry()
    assert threading.current_thread() not in synced[session.path.stat().st_ino]


def test_when_syncing_falls_behind_the_whole_file_system_is_synced(synced, tmp_path, monkeypatch):
    whole, sync_file_system = [], syncing._sync_file_system
    monkeypatch.setattr(syncing, "_sync_file_system", lambda root: whole.append(root) or sync_file_system(root))
    monkeypatch.setattr(syncing, "DELAY_S", 0.01)
    monkeypatch.setattr(os, "fsync", lambda descriptor, fsync=os.fsync: time.sleep(0.005) or fsync(descriptor))
    sessions = [hansard.session(path=tmp_path, agent="a") for _ in range(10)]
    wait_until(lambda: inodes(tmp_path) <= synced.keys())
    assert tmp_path in whole
    for session in sessions:
        session.close()


def test_a_pools_worker_syncs_before_it_exits(tmp_path):
    program = """
import multiprocessing, os, sys, time, hansard_tui
def work():
    os.fsync = lambda descriptor: time.sleep(0.02) or print(os.fstat(descriptor).st_ino, flush=True)
    hansard_tui.session(path=sys.argv[1], agent="a").close()
multiprocessing.get_context("fork").Process(target=work).start()
"""
    done = subprocess.run([sys.executable, "-c", program, tmp_path], capture_output=True)
    assert inodes(tmp_path) <= set(map(int, done.stdout.split()))


def test_a_program_that_never_closes_its_session_syncs_as_it_exits(tmp_path):
    program = (
        "import os, sys, hansard_tui; os.fsync = lambda descriptor: print(os.fstat(descriptor).st_ino);"
        "hansard_tui.session(path=sys.argv[1], agent='a').note('last words')"
    )
    done = subprocess.run([sys.executable, "-c", program, tmp_path], capture_output=True)
    assert inodes(tmp_path) <= set(map(int, done.stdout.split()))


def test_a_failed_sync_is_not_passed_over(session, monkeypatch, caplog):
    def failing(_):
        raise OSError(errno.EIO, "Input/output error")

    with monkeypatch.context() as patch, pytest.raises(hansard.WriterError, match="cannot sync"):
        patch.setattr(os, "fsync", failing)
        session.note("at risk")
        session.sync()
    with suppress(hansard.WriterError):  # the root's own sync may have failed too
        session.sync()
    assert "Input/output error" in caplog.text


def replace_with_copy(path):
    shutil.copy(path, path.with_name("copy"))
    path.with_name("copy").replace(path)


@pytest.mark.parametrize(
    ("disturb", "problem"),
    [
        (lambda session: session.path.unlink(), "missing_segment"),
        (lambda session: session.path.rename(session.path.with_suffix(".1")), "missing_segment"),
        (lambda session: session.dir.rename(session.dir.with_name("moved")), "missing_segment"),
        (lambda session: shutil.rmtree(session.dir.parent), "missing_segment"),
        (lambda session: session.path.write_bytes(b""), "no_footer"),
        (lambda session: replace_with_copy(session.path), "no_footer"),
        (lambda session: session.path.rename(session.path.with_name("kept.jsonl")), None),
    ],
    ids=["deleted", "rotated", "folder moved", "root deleted", "emptied", "replaced", "renamed"],
)
def test_the_rest_of_a_disturbed_segment_goes_in_a_new_one(cli, session, disturb, problem):
    bodies = list(conversation(random.Random(1), 5))
    converse(session, bodies[:3])
    disturb(session)
    converse(session, bodies[3:])
    session.close()
    events = chained(session.path.read_bytes().splitlines())
    assert "while it was open" in events[1]["text"]
    assert [stored(session, event["body"]) for event in events if event["type"] == "model.request"] == bodies[3:]
    found = json.loads(cli("verify", session.dir, "--json")[1])["details"]
    assert [each["kind"] for each in found] == [problem] * bool(problem)


def test_events_of_a_burst_that_went_into_a_deleted_file_are_written_again(session, monkeypatch):
    monkeypatch.setattr(segment, "_PAUSE_S", 60)
    monkeypatch.setattr(segment, "_BURST_S", 60)
    session.note("before")
    session.path.unlink()
    session.note("after")
    session.close()
    assert [note["text"] for note in records(session, "note")][1:] == ["after"]


def test_closing_does_not_bring_a_deleted_folder_back(session, caplog):
    shutil.rmtree(session.dir)
    session.close()
    assert (session.dir.exists(), "deleted" in caplog.text) == (False, True)


def test_many_more_sessions_can_be_open_than_files(tmp_path):
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (128, before[1]))
    try:
        sessions = [hansard.session(path=tmp_path, agent="a") for _ in range(200)]
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda session: session.note("Hi"), sessions * 3))
        idle = sessions[0]
        os.utime(idle.path, (0, 0))
        idle.writer.show_life()
        assert idle.path.stat().st_mtime > 0
        for session in sessions:
            session.close()
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, before)
    assert {(len(records(session)), len(list(session.dir.iterdir()))) for session in sessions} == {(5, 1)}


def test_one_session_too_many_takes_the_descriptor_of_the_oldest(tmp_path, monkeypatch):
    monkeypatch.setattr(segment, "_descriptors", segment._Descriptors())
    monkeypatch.setattr(segment, "_MOST_DESCRIPTORS", 3)
    sessions = []
    for count in range(1, 5):
        sessions.append(hansard.session(path=tmp_path, agent="a"))
        assert list(segment._descriptors.holders) == [session.writer for session in sessions[-min(count, 3) :]]
    for session in sessions:
        session.close()
    assert [len(records(session)) for session in sessions] == [2] * 4


@pytest.mark.parametrize(("room", "held"), [(400_000, 6), (50_000, 3)])
def test_a_request_that_is_no_longer_in_memory_is_still_built_on(tmp_path, monkeypatch, room, held):
    monkeypatch.setattr(store, "_bases", RecentObjects(room))
    sessions = [hansard.session(path=tmp_path, agent="a") for _ in range(6)]
    opening = random.Random(1).randbytes(5000).hex().encode()
    for body in (opening, opening + b" And now?"):
        for session in sessions:
            session.turn().model_call(request=body)
        assert len(store._bases._young | store._bases._old) <= held + 1
    for session in sessions:
        assert ObjectReader(session.dir).get(ref_of(body)) == body
        assert object_path(session.dir / "objects", ref_of(body)).stat().st_size < 200
        session.close()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has the locks")
@pytest.mark.parametrize("command", [("tier", "--warm-after", "0s"), ("prune", "--older-than", "0s", "--floor", "0s")])
def test_an_idle_session_without_a_descriptor_is_not_taken_for_dead(cli, tmp_path, command):
    live, dead = (hansard.session(path=tmp_path, agent="a", session_id=sid) for sid in ("live", "dead"))
    for session in (live, dead):
        session.writer.give_up_descriptor()
        os.utime(session.path, (0, 0))  # as if its process had been frozen
    dead.writer.__del__()
    assert cli(command[0], tmp_path, *command[1:], "--yes")[0] == 0
    assert (live.path.exists(), dead.path.exists()) == (True, False)
    live.close()


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.unlink(),
        lambda path: path.write_bytes(b""),
        lambda path: path.write_bytes(path.read_bytes()[:-9] + bytes(9)),
        lambda path: path.write_bytes(path.read_bytes()[:70] + bytes(9) + path.read_bytes()[79:]),
        lambda path: path.write_bytes(pack(b"another object")),
    ],
    ids=["deleted", "emptied", "end overwritten", "start overwritten", "replaced"],
)
def test_a_damaged_object_takes_no_other_request_with_it(session, damage):
    bodies = list(conversation(random.Random(1), 20))
    converse(session, bodies)
    for lost in bodies:
        path = object_path(session.dir / "objects", ref_of(lost))
        whole = path.read_bytes()
        damage(path)
        with pytest.raises(ObjectError):
            stored(session, ref_of(lost))
        assert all(stored(session, ref_of(body)) == body for body in bodies if body is not lost)
        path.write_bytes(whole)


@pytest.mark.parametrize("conversations", [1, 3])
@pytest.mark.parametrize("same_process", [True, False])
def test_a_session_reopened_for_each_turn_takes_under_twice_the_room(
    cli, tmp_path, monkeypatch, conversations, same_process
):
    talks = [conversation(random.Random(seed), 90 // conversations) for seed in range(conversations)]
    bodies = [body for interleaved in zip(*talks, strict=True) for body in interleaved]
    with hansard.session(path=tmp_path, agent="a") as single:
        converse(single, bodies)
    for body in bodies:
        if not same_process:
            monkeypatch.setattr(store, "_bases", RecentObjects(2**24))
        with hansard.session(path=tmp_path, agent="a", session_id="reopened") as session:
            converse(session, [body])

    def size(folder):
        return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())

    assert size(session.dir) < 1.5 * size(single.dir)
    assert size(session.dir / "objects") < 1.05 * size(single.dir / "objects")
    assert cli("verify", session.dir)[0] == 0


def test_the_longest_chain_can_be_read(session):
    bodies = [
        json.dumps(chat_request(*map(str, range(count)), system="Be brief. " * 99)).encode() for count in range(270)
    ]
    converse(session, bodies)
    lengths = [ObjectReader(session.dir).unpacked(ref_of(body)).chain_files for body in bodies[248:252]]
    assert lengths == [249, 250, 1, 2]
