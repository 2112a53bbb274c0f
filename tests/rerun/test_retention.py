"""Results quote sessions, so `prune` erases them with the session."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from hansard_tui.rerun import sender
from hansard_tui.rerun.store import read_results
from hansard_tui.wire.model import CHAT
from tests.rerun.recorded import files_in, record_call, request
from tests.rerun.server import Answer, reply
from tests.storage.roots import recording


@pytest.fixture
def prune(cli):
    def run(place, *words):
        status, out, err = cli("prune", place, "--older-than", "400d", *words)
        assert status == 0, out + err

    return run


@pytest.fixture(autouse=True)
def customers(root):
    for sid, days_old, customer in (("s_old", 500, "Zanzibar"), ("s_young", 1, "Yarrow")):
        with recording(root, sid, days_old) as session:
            record_call(session, request(prompt=f"Serve {customer}."), answer=reply(CHAT, customer), rev_name=sid)


def quoted_in(*folders):
    data = b"".join([content for folder in folders for content in files_in(folder).values()])
    return {name for name in ("Zanzibar", "Yarrow") if name.encode() in data}


def test_only_the_pruned_sessions_calls_go(rerun, prune, root, home, tmp_path):
    named = tmp_path / "named"
    both = rerun("--yes")[1]["results"]
    rerun("--yes", "--results", named, path=root / "s_old")
    prune(root)
    assert quoted_in(named) == {"Zanzibar"}

    prune(root, "--yes")
    assert (quoted_in(home), files_in(named)) == ({"Yarrow"}, {})
    assert [result.sid for result in read_results(Path(both))] == ["s_young"]


def test_a_prompt_taken_from_a_pruned_session_goes(rerun, prune, root, home):
    call = rerun("--yes", path=root / "s_young")[1]["calls"][0]["id"]
    results = rerun(call, "--prompt-rev", "s_old", path=root / "s_young")[1]["results"]
    assert "Zanzibar" in quoted_in(home)
    prune(root, "--yes")
    assert quoted_in(home) == {"Yarrow"}
    assert [change.part for result in read_results(Path(results)) for change in result.changes] == ["prompt"]


def test_an_unfinished_run_goes(rerun, prune, server, root, home, monkeypatch):
    monkeypatch.setattr(sender, "GIVE_UP_AFTER", 2)
    server.answer = Answer(b"", 401)
    assert (rerun("--yes")[0], "Zanzibar" in quoted_in(home)) == (2, True)
    prune(root, "--yes")
    assert "Zanzibar" not in quoted_in(home)


@pytest.mark.parametrize("by_url", [False, True])
def test_a_cold_sessions_calls_go(cli, rerun, prune, root, home, tmp_path, by_url):
    store = (tmp_path / "store").as_uri()
    assert cli("tier", root, "--cold-after", "100d", "--cold", store, "--yes")[0] == 0
    rerun("--yes")
    assert "Zanzibar" in quoted_in(home)
    prune(store if by_url else root, "--yes")
    assert quoted_in(home) == {"Yarrow"}


def test_pruning_a_copy_spares_the_originals_results(rerun, prune, root, home, monkeypatch):
    monkeypatch.chdir(root.parent)
    rerun("--yes", path=root.name)
    monkeypatch.chdir(home)
    prune(shutil.copytree(root, root.with_name("copy")), "--yes")
    assert "Zanzibar" in quoted_in(home)


def test_rerun_loads_where_there_is_no_fcntl():
    code = "import sys; sys.modules['fcntl'] = None; import hansard_tui.cli.rerun"
    subprocess.run([sys.executable, "-c", code], check=True)
