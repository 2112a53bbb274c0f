import asyncio
import enum
import json
import multiprocessing
import os
import random
import re
import signal
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from itertools import count

import pytest

import hansard_tui as hansard
from hansard_tui.log.decode import parse_time
from hansard_tui.record import segment
from tests.record.support import chat_reply, chat_request, everything_on_disk, hansard_verify, only, records, stored


def record_everything(library, root):
    with library.session(path=root, agent="bot", app="shop", session_id="s_1", meta={"region": "eu"}) as session:
        session.join("ana", "Ana")
        asked = session.message(user_id="ana", text="Refund 8472, password=hunter2", client_ts="noon")
        with session.turn(context=[asked]) as turn:
            action = turn.action(kind="tool", name="refund", args={"order": 8472, "file": b"x"}, caused_by=asked)
            action.result(status="error", error="declined", duration_ms=4)
            turn.action(kind="tool", name="wait", caused_by=[]).result(output=(1, "\ud800"))
            turn.output(text="Declined.", caused_by=[asked.id])
        session.turn().end("cancelled")
        session.note("Checked.")
        session.correct(target_id=action.id, field="caused_by", value=[], user_id="bao", reason="unprompted")
        session.leave(asked.user_id)
    return session


def test_every_kind_of_event(tmp_path):
    session = record_everything(hansard, tmp_path)
    events = records(session)
    assert [event["type"] for event in events] == [
        *("writer.start", "participant.join", "message", "turn.start"),
        *("agent.action", "agent.action_result") * 2,
        *(
            "agent.output",
            "turn.end",
            "turn.start",
            "turn.end",
            "note",
            "correction",
            "participant.leave",
            "writer.end",
        ),
    ]
    assert "".join(event["id"][0] for event in events) == "wemtarareeteecee"
    assert all(re.fullmatch(r"._[0-9A-HJKMNP-TV-Z]{26}", event["id"]) for event in events)
    assert all(re.fullmatch(r"[\d-]{10}T[\d:]{8}\.\d{6}Z", event["ts"]) for event in events)
    assert abs(parse_time(events[0]["ts"]).timestamp() - session.path.stat().st_mtime) < 600
    assert {(event["v"], event["sid"], event["w"]) for event in events} == {(3, "s_1", session.writer_id)}
    assert events[0]["meta"].items() >= {"agent": "bot", "region": "eu", "hansard_tui_format": 2}.items()
    assert [event["caused_by"] for event in records(session, "agent.action")] == [[events[2]["id"]], []]
    assert [event["context_message_ids"] for event in records(session, "turn.start")] == [[events[2]["id"]], None]


@pytest.mark.external
def test_the_same_program_gives_hansards_fields_and_passes_its_verify(tmp_path):
    import hansard as theirs

    def comparable(library):
        text = record_everything(library, tmp_path / library.__name__).path.read_text()
        ids = {}
        text = re.sub(r"\b(._)[0-9A-Z]{26}", lambda found: found[1] + str(ids.setdefault(found[0], len(ids))), text)
        varying = ("ts", "mono", "meta", "prev")
        return [
            {k: v for k, v in json.loads(line).items() if k not in varying and v != []} for line in text.splitlines()
        ]

    assert comparable(hansard) == comparable(theirs)
    assert hansard_verify(tmp_path / "hansard_tui/s_1") == 0
    assert set(theirs.__all__) <= set(hansard.__all__)


def test_every_export_exists():
    assert [name for name in hansard.__all__ if not hasattr(hansard, name)] == []
    assert not hasattr(hansard, "missing")


def test_recording_loads_no_interface_and_no_sdk(tmp_path):
    program = (
        "import sys, hansard_tui; assert 'msgspec' not in sys.modules; hansard_tui.capture;"
        "hansard_tui.session(path=sys.argv[1], agent='a').turn().model_call(request={'messages': []});"
        "assert not {'textual', 'rich', 'openai', 'anthropic', 'httpx2'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program, tmp_path]).returncode == 0


def test_clocks_and_ids_can_be_scripted(tmp_path):
    now, numbers = datetime(2026, 5, 1, tzinfo=UTC), count()
    with hansard.session(
        path=tmp_path, agent="a", wall_clock=lambda: now, ids=lambda p: f"{p}_{next(numbers)}"
    ) as session:
        now += timedelta(seconds=1.5)
    end = only(session, "writer.end")
    assert (end["sid"], end["id"], end["ts"], end["mono"]) == ("s_0", "e_2", "2026-05-01T00:00:01.500000Z", 1.5)
    with hansard.session(path=tmp_path, agent="a", clock=count(100).__next__) as session:
        pass
    assert [event["mono"] for event in records(session)] == [1, 2]


def test_seeding_random_does_not_repeat_ids(session):
    random.seed(1)
    first = session.turn().id
    random.seed(1)
    assert session.turn().id[-16:] != first[-16:]


@pytest.mark.parametrize("sid", ["", " ", "..", "../x", "a/b", "a\\b", ".hidden", "revisions"])
def test_a_session_id_is_a_plain_name(tmp_path, sid):
    with pytest.raises(ValueError, match="invalid session_id"):
        hansard.session(path=tmp_path, agent="a", session_id=sid)
    assert not list(tmp_path.iterdir())


def test_an_exception_ends_the_turn_and_session_as_errors(session):
    with pytest.raises(KeyError), session, session.turn():
        raise KeyError
    assert only(session, "turn.end")["status"] == only(session, "writer.end")["reason"] == "error"
    with pytest.raises(hansard.SessionClosedError):
        session.note("late")


def test_changing_directory_does_not_move_the_log(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with hansard.session(path="root", agent="a") as session:
        monkeypatch.chdir(tmp_path / "root")
        call = session.turn().model_call(request=chat_request("Hi"))
    monkeypatch.chdir(tmp_path)
    assert stored(session, call.rev)


class Colour(enum.Enum):
    RED = "red"


class Unprintable:
    def __repr__(self):
        raise RuntimeError


def circular():
    value = []
    value += [value, value]
    return value


@pytest.mark.parametrize(
    ("value", "written", "flagged"),
    [
        ({1: (2, Colour.RED), None: 10**30}, {"1": [2, "red"], "null": 10**30}, False),
        ("\ud800\u2028", "\ud800\u2028", False),
        (float("nan"), "nan", True),
        (b"password=hunter2", "b'password=[REDACTED:password]'", True),
        (Unprintable(), "<Unprintable that cannot be shown>", True),
        (circular(), ["<circular reference>"] * 2, True),
        (10**5000, "<int that cannot be shown>", True),
    ],
    ids=count(),
)
def test_a_value_with_no_json_form_is_flagged(session, value, written, flagged):
    session.turn().action(kind="tool", name="x", args={"v": value})
    action = only(session, "agent.action")
    assert (action["args"]["v"], action.get("encoding_error")) == (written, ["args"] if flagged else None)


def test_deep_nesting_is_cut_to_what_can_be_read(session):
    value = []
    for _ in range(5000):
        value = [value]
    session.turn().action(kind="tool", name="x").result(output=value)
    assert only(session, "agent.action_result")["encoding_error"] == ["output"]
    assert session.path.read_text().count("[") < 500


@pytest.mark.parametrize(("levels", "is_cut"), [(200, False), (201, True)])
def test_a_value_is_whole_up_to_200_levels(session, levels, is_cut):
    value = json.loads("[" * levels + "]" * levels)
    session.turn().action(kind="tool", name="x").result(output=value)
    result = only(session, "agent.action_result")
    assert (result["output"] != value, "encoding_error" in result) == (is_cut, is_cut)


def test_a_line_that_could_not_be_read_back_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(segment, "MAX_LINE_BYTES", 2**20)
    with hansard.session(path=tmp_path, agent="test", clock=lambda: 0) as session:
        session.note("")
        fits = "." * (2**20 - len(session.path.read_bytes().splitlines()[-1]))
        session.note(fits)
        with pytest.raises(hansard.WriterError, match="limit of 1 MB"):
            session.note(fits + ".")
    _, kept, loss = records(session, "note")
    assert (kept["text"], loss["lost"], session.lost) == (fits, 1, 1)


@pytest.mark.parametrize("output", ["row " * 20_000, [{"row": number} for number in range(9000)]], ids=["text", "rows"])
def test_a_large_result_becomes_an_object(session, output):
    session.turn().action(kind="tool", name="x").result(output=output)
    result = only(session, "agent.action_result")
    assert json.loads(stored(session, result["output_ref"])) == output
    assert "row" in result["output"]
    assert len(result["output"]) == 501


def test_no_field_lets_a_secret_through(tmp_path):
    leak = "DB_PASSWORD=hunter2"
    with hansard.session(path=tmp_path, agent=leak, app=leak, meta={leak: leak}) as session:
        session.join("ana", leak)
        session.message(user_id="ana", text=leak, client_ts=leak, entities={"a": leak})
        session.note(leak)
        session.correct(target_id="m_1", field="text", value=leak, user_id="ana", reason=leak)
        turn = session.turn(entities={"a": leak})
        action = turn.action(kind=leak, name=leak, args={"a": [leak]}, entities={"a": leak})
        action.result(status=leak, output=leak + " row" * 20_000, error=ValueError(leak))
        turn.output(text=leak, entities={"a": leak})
        request = chat_request(leak, system=leak, stop=[leak], tools=[{"description": leak}], model=leak)
        details = dict.fromkeys(("template", "rev_name", "harness_version", "guardrails", "provider"), leak)
        turn.model_call(request=request, inputs={"a": leak, "password": "hunter2"}, **details).response(leak)
        call = turn.model_call(request=request, headers={"User-Agent": leak, "X-Custom": "hunter2"})
        call.response(chat_reply(leak, login={"password": "hunter2"}) | {"model": leak}, error=OSError(leak))
        turn.end(leak)
        session.close(leak)
    assert b"hunter2" not in everything_on_disk(session)
    assert only(session, "note")["redacted"] == ["password"]


def test_identities_are_never_scrubbed_and_redaction_can_be_turned_off(tmp_path):
    with hansard.session(path=tmp_path, agent="a", redact=hansard.Redactor(optional={"email"})) as session:
        asked = session.message(user_id="ana@example.com", text="I am ana@example.com")
        session.correct(target_id=asked, field="user_id", value="bao@example.com", user_id="cy@example.com")
    message, correction = records(session)[1:3]
    assert (message["user_id"], message["text"]) == ("ana@example.com", "I am [REDACTED:email]")
    assert (correction["value"], correction["user_id"]) == ("bao@example.com", "cy@example.com")
    with hansard.session(path=tmp_path, agent="a", redact=None) as session:
        session.note("password=hunter2")
    assert only(session, "note")["text"] == "password=hunter2"


@pytest.mark.parametrize(("root_mode", "expected"), [(0o777, {0o600, 0o700}), (0o2770, {0o660, 0o770})])
def test_files_are_private_unless_the_folder_is_shared_with_a_group(tmp_path, root_mode, expected):
    tmp_path.chmod(root_mode)
    before = os.umask(0)
    try:
        with hansard.session(path=tmp_path / "a/root", agent="a") as session:
            session.turn().model_call(request=chat_request("Hi"))
    finally:
        os.umask(before)
    assert {stat.S_IMODE(path.stat().st_mode) & 0o777 for path in tmp_path.rglob("*")} == expected


def test_threads_and_tasks_share_one_chain(session):
    async def task(name):
        for number in range(50):
            session.note(f"{name} {number}")
            await asyncio.sleep(0)

    async def thread(name):
        await asyncio.gather(task(f"{name}a"), task(f"{name}b"))

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda name: asyncio.run(thread(name)), range(6)))
    notes = records(session, "note")
    assert len({note["text"] for note in notes}) == len({note["id"] for note in notes}) == 600
    assert [note["mono"] for note in notes] == sorted(note["mono"] for note in notes)


def test_a_signal_handler_may_record_in_the_middle_of_a_line(tmp_path):
    pending = []

    def clock():
        if pending:
            signal.raise_signal(pending.pop())
        return 0

    with hansard.session(path=tmp_path, agent="a", clock=clock) as session:
        before = signal.signal(signal.SIGUSR1, lambda *_: session.note("second"))
        pending.append(signal.SIGUSR1)
        session.note("first")
        signal.signal(signal.SIGUSR1, before)
    assert [note["text"] for note in records(session, "note")] == ["first", "second"]


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_each_forked_worker_writes_and_ends_its_own_segment(session):
    def work(turn):
        with turn:
            turn.model_call(request=chat_request("Hi")).response(chat_reply("Hello."))

    with session, session.turn() as turn:
        fork = multiprocessing.get_context("fork")
        workers = [fork.Process(target=work, args=(turn,)) for _ in range(3)] + [fork.Process(target=session.close)]
        for worker in workers:
            worker.start()
        for worker in workers:
            worker.join()
    events = records(session)
    assert [worker.exitcode for worker in workers] == [0] * 4
    assert len({start["meta"]["pid"] for start in records(session, "writer.start")}) == 4
    assert len(records(session, "writer.end")) == 4
    assert len({event["id"] for event in events}) == len(events)
    assert only(session, "turn.end")["w"] == session.writer_id


def test_an_open_segment_is_locked(session):
    import fcntl

    with session.path.open() as file:
        with pytest.raises(BlockingIOError):
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        session.close()
        fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)


def test_a_signal_handler_may_close_the_session_and_exit_in_the_middle_of_a_line(session, monkeypatch):
    write_all = segment.write_all

    def interrupted(*_):
        monkeypatch.setattr(segment, "write_all", write_all)
        session.close("SIGTERM")
        sys.exit(0)

    monkeypatch.setattr(segment, "write_all", interrupted)
    with pytest.raises(SystemExit):
        session.note("never returned")
    assert [event.get("reason") for event in records(session)] == [None, "SIGTERM"]
