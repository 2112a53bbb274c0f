import pytest

import hansard_tui as hansard
from tests.record.server import ModelServer


@pytest.fixture
def session(tmp_path):
    """Open, but not entered: captured calls are filed under it only inside one of its turns."""
    opened = hansard.session(path=tmp_path / "root", agent="test")
    yield opened
    opened.close()


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ModelServer() as running:
        yield running
