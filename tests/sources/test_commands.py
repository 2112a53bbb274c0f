"""The commands know nothing of the sources, and work on them all the same."""

import json
import os
import shutil
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples/sources"


@pytest.fixture
def root(tmp_path):
    return Path(shutil.copytree(EXAMPLES, tmp_path / "logs"))


@pytest.fixture
def answer(cli):
    return lambda *words: json.loads(cli(*words, "--json")[1])


@pytest.mark.parametrize(
    ("session", "action", "person", "words"),
    [
        ("claude-code.jsonl", "a_toolu_remove", "user", "Clear out the old build folders"),
        ("fix-basket", "a_call_test", "user", "Why does the basket test fail?"),
        ("traces.jsonl/refunds", "a_call_9001", "bao", "Refund order 9001"),
    ],
)
def test_why_and_report(cli, answer, root, tmp_path, session, action, person, words):
    attribution = answer("why", root / session, action)["attribution"]
    assert (attribution["method"], [one["user_id"] for one in attribution["candidates"]]) == ("turn_context", [person])
    assert cli("report", root / session, action, "-o", tmp_path / "report.md")[0] == 0
    assert words in (tmp_path / "report.md").read_text(encoding="utf-8")


def test_what_find_names_can_be_opened(answer, root):
    matches = answer("find", root, "9001")["matches"]
    assert matches[-1]["id"] == "a_call_9001"
    assert answer("why", root / matches[-1]["sid"], "a_call_9001")["values"][0]["found_in"] == ["message"]


def test_revisions_can_be_compared(answer, root):
    old, new = (one["rev"] for one in answer("revs", root / "traces.jsonl")["revs"])
    changes = answer("diff", old, new, "--in", root)["changes"]
    assert [(change["old"], change["new"]) for change in changes] == [("$50", "$500")]


def test_tier_and_prune_leave_them_alone(cli, root):
    shutil.copytree(EXAMPLES, root / "project")
    for path in root.rglob("*"):
        os.utime(path, (0, 0))

    def contents():
        return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}

    before = contents()
    assert cli("tier", root, "--warm-after", "1d", "--include-unended", "--yes")[0] == 0
    assert cli("prune", root, "--older-than", "1d", "--include-unended", "--yes")[0] == 0
    assert before.items() <= contents().items()
