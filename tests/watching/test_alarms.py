import gc
import os
import random
import shutil
import tracemalloc
import weakref

import pytest

import hansard_tui as hansard
from hansard_tui.errors import HansardError
from hansard_tui.log import objects
from hansard_tui.log.segment import Segment
from hansard_tui.storage.catalog import open_session, sessions_in
from hansard_tui.watching import root as following
from hansard_tui.watching import roster
from hansard_tui.watching.rules import Rule
from tests.conftest import INCIDENT
from tests.evidence.calls import chat, user
from tests.logs import Story
from tests.watching.support import refund, watching

LARGE = "tool:refund amount>100"


@pytest.fixture
def root(tmp_path):
    (tmp_path / "root").mkdir()
    return tmp_path / "root"


def make_old(folder):
    for path in folder.glob("*.jsonl"):
        os.utime(path, (1e9, 1e9))


@pytest.mark.parametrize("named", ["root", "folder", "segment"])
def test_history_is_silent_and_a_restart_reports_what_was_missed_once(root, named):
    story = refund(Story(), "a_old")
    folder = story.write(root)
    path = {"root": root, "folder": folder, "segment": folder / "w_agent.jsonl"}[named]
    with watching(path, LARGE) as watcher:
        refund(refund(story, "a_small", 5), "a_live").result("a_live")
        story.write(root)
        watcher.hears("a_live")
    refund(story, "a_meanwhile").write(root)
    with watching(path, LARGE) as watcher:
        assert watcher.ids == ["a_meanwhile"]
    with watching(path, LARGE) as watcher:
        assert watcher.ids == []


@pytest.mark.parametrize("is_running", [True, False])
def test_history_that_comes_to_match_is_reported_then(root, is_running):
    story = refund(refund(refund(Story(), "a_matched"), "a_fixed", 5), "a_late", 5)
    story.action("a_orphan", "refund", ["m_lost"], args={"amount": 999})
    for _ in range(300):
        story.add("note", text="far behind")
    make_old(story.write(root))
    rules = [f"{LARGE} person:bao", "marker:failed"]

    def change():
        story.correct("a_fixed", "args", {"amount": 500})
        story.result("a_late", "error")
        story.message("m_lost", "bao", w="w_late", t=0.05)
        story.write(root)

    with watching(root, *rules) as watcher:
        assert watcher.root.readings == {}
        if is_running:
            change()
            watcher.until(lambda: len(watcher.alerts) >= 3)
    if not is_running:
        change()
    with watching(root, *rules) as restarted:
        assert sorted(watcher.ids + restarted.ids) == ["a_fixed", "a_late", "a_orphan"]


def test_a_new_rule_has_a_history_of_its_own(root):
    story = Story()
    with watching(root, LARGE):
        refund(story, "a_1").write(root)
    with watching(root, LARGE, "tool:refund") as watcher:
        assert [alert["rule"] for alert in watcher.alerts] == [LARGE]


def test_an_empty_folder_may_become_a_session(root):
    (root / "s_test").mkdir()
    with watching(root / "s_test", LARGE) as watcher:
        refund(Story(), "a_1").write(root)
        watcher.hears("a_1")


def test_a_line_half_written_at_the_first_start_is_news(root):
    segment = refund(Story(), "a_1").write(root) / "w_agent.jsonl"
    whole = segment.read_bytes()
    segment.write_bytes(whole[:-9])
    with watching(root, LARGE) as watcher, segment.open("ab", buffering=0) as file:
        file.write(whole[-9:])
        watcher.hears("a_1")


def test_a_repeated_id_cannot_hide_and_a_rewritten_log_repeats_nothing(root):
    story = Story()
    with watching(root, LARGE) as watcher:
        folder = refund(story, "a_1").write(root)
        watcher.hears("a_1")
        segment = folder / "w_agent.jsonl"
        segment.write_bytes(segment.read_bytes().replace(b"480", b"4800"))
        story.action("a_1", "refund", args={"amount": 900})
        refund(story, "a_2").write(root)
        watcher.hears("a_1", "a_1", "a_2")
        assert len({alert["key"] for alert in watcher.alerts}) == 3


def test_archiving_repeats_nothing_and_a_late_segment_is_heard(root, cli):
    story = refund(refund(Story(), "a_old"), "a_fixed", 5).close()
    make_old(story.write(root))
    with watching(root, LARGE):
        pass
    assert cli("tier", root, "--warm-after", "1d", "--yes")[0] == 0 and not (root / story.sid).exists()
    with watching(root, LARGE, "tool:refund amount>99") as watcher:
        assert watcher.ids == []
        late = Story()
        late.correct("a_fixed", "args", {"amount": 500}, t=9)
        late.write(root)
        watcher.hears("a_fixed", "a_fixed")


def test_another_tools_log_is_followed_in_a_root(root):
    lines = (INCIDENT.parents[1] / "sources/claude-code.jsonl").read_bytes().splitlines(True)
    whole = open_session(INCIDENT.parents[1] / "sources/claude-code.jsonl").read_all()
    deeds = [event.id for event in whole.view().attributed()]
    (root / "project").mkdir()
    log = root / "project/chat.jsonl"
    log.write_bytes(b"".join(lines[:-1]))
    old = [event.id for event in open_session(log).read_all().view().attributed()]
    assert 0 < len(old) < len(deeds)
    with watching(root, "type:action,reply") as watcher, log.open("ab", buffering=0) as file:
        file.write(lines[-1])
        watcher.hears(*deeds[len(old) :])


def test_a_change_that_no_file_event_tells_of_is_found(root, monkeypatch):
    monkeypatch.setattr(roster.Hints, "take", lambda _: [])
    story = refund(Story(), "a_old")
    make_old(story.write(root))
    with watching(root, LARGE) as watcher:
        refund(story, "a_1").write(root)
        watcher.hears("a_1")


def test_only_live_sessions_stay_in_memory(root, monkeypatch):
    monkeypatch.setattr(following, "ENDED_KEPT_S", 0.2)
    story = refund(Story("s_live"), "a_1")
    story.write(root)
    for number in range(20):
        make_old(refund(Story(f"s_{number}"), "a_1").close().write(root))
    with watching(root, LARGE) as watcher:
        assert list(watcher.root.readings) == ["s_live"]
        refund(story, "a_2").write(root)
        watcher.hears("a_2")
        payloads = weakref.ref(watcher.root.readings["s_live"].session.events[0].origin)  # which each event holds
        gc.disable()
        try:
            story.close().write(root)
            watcher.until(lambda: not watcher.root.readings)
            assert payloads() is None
        finally:
            gc.enable()
        shutil.rmtree(root / "s_live")
        watcher.until(lambda: len(watcher.root.roster.listings) == 20)


def test_any_run_of_appends_and_restarts_reports_each_match_once(root):
    rng, stories, expected, heard = random.Random(3), [Story(f"s_{n}") for n in range(4)], [], []

    def append():
        for _ in range(rng.randint(0, 6)):
            id_, amount = f"a_{rng.getrandbits(40)}", rng.choice([5, 500])
            refund(rng.choice(stories), id_, amount).write(root)
            expected.extend([id_] * (amount > 100))

    for _ in range(8):
        with watching(root, LARGE) as watcher:
            append()
            for _ in range(rng.randint(0, 300)):
                watcher.root.work()
        heard += watcher.ids
        append()
    with watching(root, LARGE) as watcher:
        assert len(expected) > 10 and sorted(heard + watcher.ids) == sorted(expected)


@pytest.mark.parametrize(
    ("text", "expected"),
    [("marker:failed", ["a_03"]), ("marker:lost_message", ["a_06"]), ("rev:v2 tool:refund", ["a_06"])],
)
def test_one_deed_is_one_match(text, expected):
    session, rule = open_session(INCIDENT).read_all(), Rule(text)
    assert [event.id[:4] for event in session.events if rule.matches(session.view(), event)] == expected


@pytest.mark.parametrize("text", ["", " ", "refund", "amount > 100", "marker:answer_changed"])
def test_a_rule_that_could_never_be_meant_is_refused(text):
    with pytest.raises(HansardError):
        Rule(text)


def test_a_file_that_fails_while_it_is_judged_loses_nothing_and_stops_no_other(root, monkeypatch):
    bad, good, record = Story("s_bad"), Story("s_good"), Segment.record

    def failing(segment, event):
        if event.id == "m_a_1":
            raise OSError(5, "Input/output error")
        return record(segment, event)

    with watching(root, "type:message text:refund") as watcher:
        monkeypatch.setattr(Segment, "record", failing)
        refund(bad, "a_1").write(root)
        watcher.until(lambda: watcher.troubles)
        refund(good, "a_2").write(root)
        watcher.hears("m_a_2")
        monkeypatch.setattr(Segment, "record", record)
        bad.result("a_1")
        bad.write(root)
        watcher.hears("m_a_2", "m_a_1")


def test_a_folder_that_may_not_be_read_is_named(root, monkeypatch):
    (root / "s_private").mkdir()
    monkeypatch.setattr(os, "access", lambda path, _: not os.fspath(path).endswith("s_private"))
    with watching(root, LARGE) as watcher:
        assert watcher.root.roster.unreadable == {"s_private": "permission denied"}


def test_an_old_file_of_traces_that_grows_is_followed(root):
    lines = (INCIDENT.parents[1] / "sources/traces.jsonl").read_bytes().splitlines(True)
    rule = "type:action,reply"
    with watching(root, rule) as watcher:
        (root / "traces.jsonl").write_bytes(b"".join(lines[:2]))
        make_old(root)
        watcher.until(lambda: watcher.root.roster.listings and not watcher.root.left_to_read)
        with (root / "traces.jsonl").open("ab") as file:
            file.write(b"".join(lines[2:]))
        deeds = [event.id for session in sessions_in(root) for event in session.view().attributed()]
        watcher.until(lambda: set(watcher.ids) >= set(deeds))
    with watching(root, rule) as restarted:
        assert deeds and sorted(watcher.ids + restarted.ids) == sorted(deeds)


def test_many_open_sessions_do_not_each_keep_their_requests(root):
    size, sessions = 100_000, [hansard.session(path=root, agent="bot") for _ in range(12)]
    try:
        with watching(root, LARGE) as watcher:
            for session in sessions:
                for number in range(4):
                    session.message(user_id="amara", text="Refund it")
                    body = chat(user(f"{number}" + " words" * (size // 6)), user("Refund it"))
                    with session.turn() as turn:
                        turn.model_call(request=body).response({"choices": []})
                        turn.action(kind="tool", name="refund", args={"amount": 480})
            tracemalloc.start()
            watcher.until(lambda: len(watcher.alerts) == 4 * len(sessions))

            def read_back():
                held = tracemalloc.take_snapshot().filter_traces([tracemalloc.Filter(True, objects.__file__)])
                return sum(trace.size for trace in held.traces if trace.size >= size * 0.9)

            watcher.until(lambda: read_back() < len(sessions) * 4 * size / 2)
    finally:
        tracemalloc.stop()
        for session in sessions:
            session.close()
