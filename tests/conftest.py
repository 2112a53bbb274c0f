import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from hansard_tui.cli import main

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

ROUNDS = int(os.environ.get("HANSARD_FUZZ", "1"))  # multiplies the length of every seeded test
INCIDENT = Path(__file__).resolve().parents[1] / "examples/incident/s_refunds"
SHARED = Path(os.environ.get("HANSARD_SHARED") or Path(__file__).resolve().parents[2] / "shared")


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """No test sees or changes the real home folder."""
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("HOME", str(folder))
    for name in ("CONFIG", "DATA", "STATE", "CACHE"):
        monkeypatch.setenv(f"XDG_{name}_HOME", str(folder / name.lower()))
    monkeypatch.delenv("NO_COLOR", raising=False)
    return folder


@pytest.fixture(scope="session")
def shared():
    """The reference data. Tests that use it are marked `external`, and fail without it."""
    assert SHARED.is_dir(), f"no reference data at {SHARED}; set HANSARD_SHARED"
    return SHARED


@pytest.fixture
def cli(capsys):
    """Runs a command in this process, and gives its status, stdout and stderr."""

    def run(*words):
        try:
            status = main([str(word) for word in words])
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run
