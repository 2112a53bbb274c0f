"""Public logs that the tools themselves wrote. The counts are model-labelled."""

import shutil

import pytest

from hansard_tui.sources import list_sources
from tests.sources.logs import Opened
from tests.sources.test_fuzz import use_everything

pytestmark = pytest.mark.external


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("otlp/semconv-openai-chat.json", (2, 1, 0, 3)),
        ("otlp/openinference-openai-chat.json", (2, 1, 0, 3)),
        ("otlp/tempo-adk-openllmetry.json", (1, 1, 0, 2)),
        ("claude-code/crud.jsonl", (1, 9, 0, 10)),
        ("claude-code/subagent.jsonl", (1, 1, 0, 3)),
        ("claude-code/compact.jsonl", (1, 0, 0, 1)),
        ("claude-code/interrupt.jsonl", (1, 1, 1, 1)),
        ("codex/subagents-parent.jsonl", (1, 8, 2, 6)),
    ],
)
def test_true_counts(shared, tmp_path, name, counts):
    session = Opened(tmp_path / shutil.copy(shared / "samples" / name, tmp_path))
    assert (session.counts(), session.session.problems()) == (counts, [])


def test_copilot_has_two_conversations_and_no_content(shared):
    found = list_sources(shared / "samples/otlp/copilot-tools.jsonl")
    assert [Opened(listing.path).counts() for listing in found] == [(0, 2, 0, 0), (0, 1, 0, 0)]


def test_a_codex_subagents_command_traces_back_to_the_person(shared):
    session = Opened(shared / "samples/codex/subagents-parent.jsonl")
    assert session.started_by("a_call_VCVq").startswith("a_call_YLhn")
    assert session.blamed("a_call_VCVq") == ("turn_context", session.texts())


def test_every_sample_opens_in_full(shared):
    found = list_sources(shared / "samples")
    assert len(found) == 12
    assert all(use_everything(Opened(listing.path).session) for listing in found)
