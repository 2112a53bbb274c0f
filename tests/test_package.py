import subprocess
import sys
import venv
from pathlib import Path

import pytest

from tests.benchmarks.terminal import Terminal

ROOT = Path(__file__).parents[1]


@pytest.mark.external
def test_installed_from_a_git_url_the_demo_runs_on_a_terminal_outside_the_checkout(tmp_path, monkeypatch):
    venv.create(tmp_path / "env", with_pip=False)
    pip = [sys.executable, "-m", "pip", "--python", tmp_path / "env/bin/python"]
    subprocess.run([*pip, "install", "-q", f"git+{ROOT.as_uri()}"], check=True)
    monkeypatch.chdir(tmp_path)
    with Terminal(tmp_path / "env/bin/hansard-tui", "demo", "--speed", "20") as terminal:
        for text in ("Cause chain", " asked", "$500", "ended"):
            terminal.wait_for(text, timeout=30)
        terminal.send("q")
        while terminal.process.poll() is None:
            terminal.drain(0.1)
        assert terminal.process.returncode == 0
