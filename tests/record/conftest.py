import pytest

import hansard_tui as hansard
from hansard_tui.record import waiting
from hansard_tui.record.activity import sessions
from tests.record.server import ModelServer


@pytest.fixture(autouse=True)
def no_other_sessions():
    """Where a call is filed depends on what else the process has open, and other tests leave sessions open."""
    for session in sessions.open_now():
        sessions.closed(session)
    sessions.last_root = None
    waiting._waiting.start_over()


@pytest.fixture
def session(tmp_path):
    """Open, but not entered."""
    opened = hansard.session(path=tmp_path / "root", agent="test")
    yield opened
    opened.close()


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ModelServer() as running:
        yield running
