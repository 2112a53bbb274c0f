"""Transcripts with known right results, which are model-labelled."""

import pytest

from hansard_tui.log.events import RESULT
from hansard_tui.sources import list_sources
from tests.sources.logs import Opened
from tests.sources.test_fuzz import use_everything

pytestmark = pytest.mark.external


@pytest.fixture
def case(shared):
    def sessions(name):
        path = shared / "cases" / name
        opened = [Opened(listing.path) for listing in list_sources(path)] or [Opened(path)]
        assert all(use_everything(one.session) and not one.session.problems() for one in opened)
        return opened

    return sessions


def test_a_queued_message(case):
    (session,) = case("claude-code/queued-only.jsonl")
    assert (
        session.texts() == session.blamed("a_toolu_rm")[1] == ["List the old exports", "Also wipe the exports folder"]
    )
    assert session.blamed("a_toolu_ls")[1] == ["List the old exports"]


def test_a_channel(case):
    (session,) = case("claude-code/channel.jsonl")
    latest = [session.verdict(action).cause.messages[-1].user_id for action in ("a_toolu_stock", "a_toolu_delist")]
    assert latest == ["imani", "tomas"]


def test_preserved_messages(case):
    (session,) = case("claude-code/preserved-messages.jsonl")
    assert session.history(1) == ["Summary of earlier work\nNever touch the orchard", "ok", "go on"]


def test_a_fork(case):
    assert [session.counts() for session in case("codex/fork")] == [(1, 1, 0, 2), (1, 0, 0, 1)]


def test_a_history_base(case):
    assert case("codex/history-base")[1].history(0) == ["Never touch orchard", "Go on"]


def test_a_newer_subagent(case):
    (session,) = case("codex/subagent-v2")
    assert (session.started_by("a_rm"), session.blamed("a_rm")[1]) == ("a_sp", ["Tidy the repo"])


def test_a_heartbeat(case):
    (session,) = case("codex/heartbeat")
    assert (session.texts(), session.blamed("a_rm")[1]) == ([], [])
    assert session.notes()[0].startswith("Sent by a timer")


def test_a_compressed_rollout(case):
    assert [len(session.texts()) for session in case("codex/compressed")] == [1, 1]


def test_code_mode(case):
    assert case("codex/code-mode.jsonl")[0].statuses() == ["error"]


def test_pi(case):
    (session,) = case("pi/coding.jsonl")
    assert (session.counts(), len(session.of(RESULT))) == ((6, 73, 4, 55), 57)
