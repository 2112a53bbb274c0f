"""Writers that are killed, interrupted, or out of disk."""

import errno
import itertools
import os
import random
import resource
import signal
import time
from contextlib import contextmanager

import pytest

import hansard_tui as hansard
from hansard_tui.log.objects import ObjectReader, object_refs
from hansard_tui.log.revision import load_revision
from tests.conftest import ROUNDS
from tests.record.support import chained, chat_reply, chat_request, only, records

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
