import json
import subprocess
import sys

import pytest

from hansard_tui.storage.catalog import open_session
from tests.coding import REASONING, write_coding_session
from tests.logs import refund_story


@pytest.fixture
def log(tmp_path):
    return write_coding_session(tmp_path)


@pytest.fixture
def script(log):
    return next(event.id for event in open_session(log).read_all().events if event.name == "Bash")


def test_why_gives_the_script_and_the_models_own_account(cli, log, script):
    out = cli("why", log, script)[1]
    assert "The model's own account" in out and "┃ The disk is full of stale artefacts." in out
    assert "I will start from a **clean** tree." in out
    assert "# tidy up\n    rm -rf build\n" in out
    assert json.loads(cli("why", log, script, "--json")[1])["reasoning"] == REASONING


@pytest.mark.parametrize("name", ["report.md", "report.html"])
def test_a_report_shows_them_too(cli, log, script, tmp_path, name):
    cli("report", log, script, "-o", tmp_path / name)
    text = (tmp_path / name).read_text()
    assert "own account" in text and "stale artefacts" in text and "compiled" in text
    assert "tidy up rm" not in text and "tidy up\\nrm" not in text


def test_inspect_lists_files_with_who_asked_and_counts_tokens(cli, log):
    found = json.loads(cli("inspect", log, "--files", "--usage", "--json")[1])
    files = [
        (use["path"], use["verb"], use["failed"], use["answer"]["candidates"][0]["user_id"]) for use in found["files"]
    ]
    assert files == [("/srv/app/limits.py", "edit", False, "user"), ("/etc/motd", "write", True, "user")]
    (use,) = found["usage"]
    assert (use["calls"], use["input_tokens"], use["output_tokens"]) == (3, 13_000, 30)
    assert (use["median_seconds"], use["slowest_seconds"]) == (7, 13)
    out = cli("inspect", log, "--files")[1]
    assert "2 touched, 1 changed" in out and "failed to write" in out and "also ran 1 command" in out


def test_a_pipe_gets_replies_as_written_and_loads_no_renderer(log):
    code = (
        "import sys; from hansard_tui.cli import main; main(sys.argv[1:]);"
        "print({'pygments', 'markdown_it'} & set(sys.modules))"
    )
    out = subprocess.run([sys.executable, "-c", code, "replay", log], capture_output=True, text=True, check=True).stdout
    assert "**clean**" in out and out.endswith("set()\n")


def test_a_report_does_not_piece_together_a_secret_that_a_colour_split(cli, tmp_path):
    story, secret = refund_story(), "Zq8" * 12
    story.action("a_2", "Bash", args={"command": "grep --color ghp_ notes"})
    story.result("a_2", output=f"\x1b[31mghp_\x1b[m\x1b[K{secret}")
    cli("report", story.write(tmp_path / "root"), "a_2", "-o", tmp_path / "report.md")
    text = (tmp_path / "report.md").read_text()
    assert "REDACTED" in text and secret not in text
