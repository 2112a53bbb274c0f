import json
import os

import pytest

from hansard_tui.cli import sharing
from tests.log.test_folder import long_story


@pytest.fixture
def three_cores(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1, 2}, raising=False)
    monkeypatch.setattr(sharing, "BATCH", 7)


@pytest.mark.parametrize("options", [[], ["--json"], ["--user", "user3"], ["--user", "nobody", "--json"]])
def test_shared_work_prints_what_one_process_does(tmp_path, cli, request, options):
    folder = long_story(60).write(tmp_path)
    alone = cli("replay", folder, *options)
    request.getfixturevalue("three_cores")
    shared = cli("replay", folder, *options)
    assert json.loads(shared[1]) == json.loads(alone[1]) if "--json" in options else shared == alone


def test_the_share_of_a_process_that_dies_is_still_printed(three_cores):
    parent = os.getpid()

    def render(batch):
        if os.getpid() != parent and batch[0] > 40:
            os._exit(1)
        return bytes(batch)

    assert b"".join(sharing.rendered(range(200), render)) == bytes(range(200))
