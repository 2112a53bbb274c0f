"""The capture tests again, with the oldest SDKs that we support and with aiohttp. `.ci/sdks.sh` installs them."""

import os
import subprocess
from pathlib import Path

import pytest


@pytest.mark.external
@pytest.mark.parametrize("sdks", ["oldest", "openai2", "newest"])
def test_capture_works_with(sdks):
    python = Path(os.environ["HANSARD_SDKS"], sdks, "bin/python")
    tests = ["tests/record/test_capture.py", "tests/record/test_background.py", "tests/record/with_aiohttp.py"]
    command = [python, "-m", "pytest", "-q", "-p", "no:cacheprovider", *tests]
    assert subprocess.run(command, cwd=Path(__file__).parents[2]).returncode == 0
