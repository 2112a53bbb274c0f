import json

import pytest

from hansard_tui.rerun import sender
from tests.rerun.recorded import REFUND
from tests.rerun.server import Server, reply


@pytest.fixture(autouse=True)
def no_keys_and_short_waits(monkeypatch):
    for name in ("HANSARD_API_KEY", "OPENAI_API_KEY", "ANTHROPIC_API_KEY", "VISUAL", "EDITOR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(sender, "FIRST_BACK_OFF_S", 0.001)


@pytest.fixture
def server():
    """Until told otherwise, it repeats the recorded refund under new call ids."""
    with Server(lambda seen: reply(seen.api, calls=[REFUND], stream=seen.json.get("stream"), call_id="new")) as running:
        yield running


@pytest.fixture
def root(tmp_path):
    return tmp_path / "root"


@pytest.fixture
def rerun(cli, server, root):
    """Runs the command on the root with --json, and gives its status, JSON and stderr."""

    def run(*words, path=root):
        status, out, err = cli("rerun", path, *words, "--base-url", server.url, "--json")
        return status, json.loads(out) if out else None, err

    return run
