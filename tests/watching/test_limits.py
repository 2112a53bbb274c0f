"""Each stated limit of the board and `watch`, at its edge and just past it."""

import os
import shutil
import time
from contextlib import closing
from types import SimpleNamespace

import pytest

from hansard_tui.present.alerts import chat_json
from hansard_tui.present.flags import FAILURE
from hansard_tui.present.listing import ALERT
from hansard_tui.sources.base import LIVE_SECONDS
from hansard_tui.tui.screens.board.search import RootSearch
from hansard_tui.watching import courier, roster
from hansard_tui.watching.alarms import Alarms
from hansard_tui.watching.board import Board
from hansard_tui.watching.courier import Courier
from hansard_tui.watching.journal import Journal
from hansard_tui.watching.root import OPEN_KEPT_S, RootFollower
from hansard_tui.watching.rules import Rule
from tests.logs import Story
from tests.sources.logs import Claude, append, as_lines, write
from tests.watching.support import live_story, refund, until, watching
from tests.watching.test_command import alert


@pytest.fixture
def root(tmp_path):
    (tmp_path / "root").mkdir()
    return tmp_path / "root"


def make_quiet(folder, seconds):
    for path in folder.glob("*.jsonl"):
        os.utime(path, (time.time() - seconds,) * 2)


@pytest.fixture
def followed(root):
    board = Board()
    with closing(Journal()) as journal:
        alarms = Alarms({Rule("tool:refund"): journal}, board.note_alert)
        with closing(RootFollower(root, [board, alarms], lambda: None)) as follower:
            until(lambda: follower.is_listed, follower.work)
            yield board, follower


def test_an_open_session_stays_in_memory_until_it_is_long_quiet(root):
    for name, seconds in (("s_lately", OPEN_KEPT_S - 60), ("s_long_ago", OPEN_KEPT_S + 1)):
        make_quiet(refund(Story(name), "a_1").write(root), seconds)
    with watching(root, "tool:refund") as watcher:
        watcher.root.wish(["s_long_ago"])
        watcher.until(lambda: not watcher.root.left_to_read)
        assert list(watcher.root.readings) == ["s_lately"]


def test_a_session_beyond_those_watched_is_still_heard(root, monkeypatch):
    monkeypatch.setattr(roster, "NEWEST_WATCHED", 2)
    monkeypatch.setattr(roster, "_MOST_WATCHED", 3)
    stories = [refund(Story(f"s_{number}"), "a_old") for number in range(4)]
    for number, story in enumerate(stories):
        make_quiet(story.write(root), 10_000 + number)
    with watching(root, "tool:refund") as watcher:
        watched = watcher.root.roster._watched
        assert set(watched) == {str(root / "s_0"), str(root / "s_1")}
        for number in (2, 3, 1):
            refund(stories[number], f"a_{number}").write(root)
            watcher.until(lambda number=number: f"a_{number}" in watcher.ids)
            assert len(watched) == 3 and str(root / f"s_{number}") in watched
    assert watcher.ids == ["a_2", "a_3", "a_1"]


@pytest.mark.parametrize(
    ("seconds", "heard"), [(LIVE_SECONDS - 30, ["a_dated", "a_new"]), (LIVE_SECONDS + 1, ["a_new"])]
)
def test_in_a_quiet_log_of_another_tool_only_times_tell_news(root, seconds, heard):
    log = Claude()
    log.user("Go")
    log.use("old")
    path, written = write(root / "log.jsonl", log.records), len(log.records)
    make_quiet(root, seconds)
    with watching(root, "type:action") as watcher:
        log.use("dated")
        log.use("new")
        log.records[-1]["timestamp"] = time.strftime("%FT%TZ", time.gmtime())
        append(path, as_lines(log.records[written:]))
        watcher.hears(*heard)


@pytest.mark.parametrize("past", [0, 1])
def test_the_feed_has_the_latest_failures_of_a_session(root, followed, past):
    board, follower = followed
    story = live_story("s_a", ago=600)
    story.turn("t_1")
    for number in range(20 + past):
        story.action(f"a_{number}")
        story.result(f"a_{number}", "error", f"r_{number}")
    story.write(root)
    until(lambda: board.failures == 20 + past, follower.work)
    assert [each.event_id for each in board.feed(FAILURE)] == [f"r_{n}" for n in reversed(range(past, 20 + past))]


@pytest.mark.parametrize("past", [0, 1])
def test_the_feed_has_the_latest_troubles(root, followed, past):
    board, follower = followed
    for number in range(100 + past):
        refund(live_story(f"s_{number}", ago=10_000 - 10 * number), "a_1").write(root)
    until(lambda: len(board.read) == 100 + past and not follower._unsettled, follower.work)
    assert [each.name for each in board.feed(ALERT)] == [f"s_{n}" for n in reversed(range(past, 100 + past))]


@pytest.mark.parametrize(("past", "summary"), [(0, "500 matches in"), (1, "there are more")])
async def test_a_search_of_the_board_lists_the_newest(root, past, summary):
    story = Story()
    for number in range(500 + past):
        story.message(f"m_{number}", "bao", "hello")
    story.write(root)
    search = RootSearch(root, "hello")
    await search._search_once()
    assert [entry.event_id for entry in search.entries] == [f"m_{n}" for n in reversed(range(past, 500 + past))]
    assert summary in search.summary


def test_after_a_burst_a_receiver_waits_its_turn(monkeypatch):
    clock, taken, journal = SimpleNamespace(now=0.0), [], Journal()
    monkeypatch.setattr(courier, "time", SimpleNamespace(monotonic=lambda: clock.now))
    receiver = SimpleNamespace(name="exec", deliver=taken.append)
    with closing(Courier(receiver, [journal], lambda: None, print)) as carrier:
        for number in range(10):
            journal.post(alert(number), ["exec"])
        until(lambda: not journal.waiting(), carrier.work)
        for number in range(10, 1011):
            journal.post(alert(number), ["exec"])
        clock.now = 5.99
        carrier.work()
        assert carrier._job is None
        for clock.now, left in ((6.01, {"exec": 1}), (12.02, {})):
            until(lambda left=left: journal.waiting() == left, carrier.work)
    assert list(map(len, taken)) == [1] * 10 + [1000, 1]


@pytest.mark.parametrize("past", [0, 1])
def test_a_chat_is_shown_five_matches(past):
    message = chat_json([alert(number) for number in range(5 + past)])
    assert (message["text"].count("Alert in"), len(message["matches"])) == (5, 5 + past)
    assert message["text"].endswith("and 1 more") == bool(past)


def test_nothing_is_kept_of_a_session_that_has_left(root, followed):
    board, follower = followed
    for _ in range(2):  # the second time under a name that has been used
        story = refund(live_story("s_a"), "a_1")
        story.result("a_1", "error")
        story.write(root)
        until(lambda: board.failures, follower.work)
        shutil.rmtree(root / "s_a")
        until(lambda: not board.rows and not follower.work(), follower.work)
        board.changed.clear()
        for holder in (board, follower, follower.roster):
            assert not {name: kept for name, kept in vars(holder).items() if isinstance(kept, dict | set) and kept}
