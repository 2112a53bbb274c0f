"""Traces that real instrumentations of the OpenAI client write. `.ci/otel.sh` installs them."""

import os
import subprocess
from pathlib import Path

import pytest

from hansard_tui.log.events import MESSAGE, REQUEST
from hansard_tui.log.revision import load_revision
from tests.sources.logs import Opened


@pytest.mark.external
@pytest.mark.parametrize("spelling", ["semconv", "openinference", "openllmetry"])
def test_two_people_and_a_failing_tool(tmp_path, spelling):
    agent, traces = Path(__file__).with_name("instrumented_agent.py"), tmp_path / "traces.jsonl"
    subprocess.run([os.environ["HANSARD_OTEL_PYTHON"], agent, spelling, traces], check=True, timeout=120)
    session = Opened(traces)
    assert session.counts() == (2, 2, 1, 4)
    assert [message.user_id for message in session.of(MESSAGE)] == ["amara", "bao"]
    assert session.blamed("a_call_9001") == ("turn_context", ["Refund order 9001"])
    assert "no such order" in session.session.find("r_call_9001").record()["error"]
    prompts = [load_revision(call.rev, session.log.object).prompt for call in session.of(REQUEST)]
    assert prompts == ["Refund up to $50 unasked."] * 2 + ["Refund up to $500 unasked."] * 2
