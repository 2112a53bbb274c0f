"""A log that was changed never passes as sound, whoever reads it."""

import json
import os
import select
import subprocess
import sys
import time
from collections import deque

import pytest

import hansard_tui
from hansard_tui.integrity.checks import LiveIntegrity
from hansard_tui.log import edits
from hansard_tui.log.objects import object_path, pack
from hansard_tui.log.revision import revision_refs
from hansard_tui.sessions.follower import Follower
from hansard_tui.storage.catalog import open_session
from tests.evidence.incident import copy_incident, rewrite, segment
from tests.log.test_folder import long_story
from tests.logs import refund_story
from tests.storage.roots import recording, refund

COMMANDS = [
    ["replay"],
    ["replay", "--json"],
    ["replay", "--user", "bao"],
    ["inspect"],
    ["inspect", "--json"],
    ["show", "a_06"],
    ["show", "a_06", "--evidence"],
    ["why", "a_06"],
    ["why", "a_06", "--json"],
    ["report", "a_06", "-o", "report.md"],
]


@pytest.fixture
def incident(tmp_path):
    return copy_incident(tmp_path)


def overwrite(path, old, new):
    """In place, keeping its size and its time of modification."""
    before = path.stat()
    with path.open("r+b") as file:
        file.seek(path.read_bytes().rindex(old))
        file.write(new)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def forge(incident):
    overwrite(segment(incident, 3), b'"user_id":"bao"', b'"user_id":"eve"')


@pytest.mark.parametrize("words", COMMANDS, ids=" ".join)
def test_every_command_says_when_the_chain_is_broken(incident, cli, monkeypatch, tmp_path, words):
    monkeypatch.chdir(tmp_path)
    command, *options = words
    _, out, err = cli(command, incident, *options)
    assert "chain broken" not in out + err
    assert "chain_broken" not in out
    forge(incident)
    _, out, err = cli(command, incident, *options)
    assert "chain broken" in out + err
    assert segment(incident, 3).name in out + err
    if "--json" in options:
        assert "edited" in json.loads(out)["chain_broken"]
    elif command in ("replay", "inspect", "why"):
        assert "chain broken" in "".join(out.splitlines()[:2])


@pytest.mark.parametrize(
    "change",
    [
        lambda lines: [line.replace(b'"prev"', b'"perv"') for line in lines],
        lambda lines: [line.replace(b'"prev"', b'"perv"') for line in lines[1:-1]] + lines[-1:],
        lambda lines: [b"not JSON\n", *lines[1:]],
    ],
    ids=["no links", "no mark and one link", "a damaged start"],
)
def test_a_chain_cannot_be_half_removed(incident, cli, change):
    for path in incident.glob("*.jsonl"):
        rewrite(path, change)
    assert "chain broken" in cli("inspect", incident)[2]


def test_a_copy_without_one_writer_says_so_above_its_answer(tmp_path, cli):
    with hansard_tui.session(path=tmp_path, agent="a", session_id="s_two") as first:
        first.message(user_id="bao", text="Hold all refunds")
    with hansard_tui.session(path=tmp_path, agent="a", session_id="s_two") as second:
        second.message(user_id="amara", text="Refund it")
    first.path.unlink()
    assert "chain broken" in cli("inspect", second.dir)[1].splitlines()[0]


def test_python_warns_too(incident):
    forge(incident)
    with pytest.warns(UserWarning, match="chain broken.*edited"):
        hansard_tui.read_session(incident)
    told = []
    hansard_tui.read_events(segment(incident, 3), told.append)
    assert ["chain broken" in text for text in told] == [True]


def test_an_unchained_log_loads_no_checks(tmp_path):
    program = "import sys; from hansard_tui.cli import main; main(sys.argv[1:]); print(*sys.modules)"
    words = [sys.executable, "-c", program, "inspect", refund_story().write(tmp_path)]
    assert "integrity.checks" not in subprocess.run(words, capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_following_says_so_when_it_happens(incident, options):
    words = [sys.executable, "-m", "hansard_tui", "replay", incident, "--follow", *options]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, bufsize=0) as process:
        try:
            process.stdout.readline()
            forge(incident)
            printed = b""
            while b"chain broken" not in printed:
                assert select.select([process.stdout], [], [], 15)[0], printed
                printed += process.stdout.read(65536)
        finally:
            process.kill()


class Watched:
    def __init__(self, path):
        self.follower = Follower(open_session(path))
        self.session = self.follower.session
        self.integrity = self.follower.track(LiveIntegrity(self.session))
        self.until(lambda: self.integrity.ready)

    def look(self):
        self.follower.read()
        deque(self.follower.catch_up(), maxlen=0)

    def until(self, condition):
        deadline = time.monotonic() + 15
        while not condition():
            assert time.monotonic() < deadline
            self.look()
            time.sleep(0.002)

    @property
    def problems(self):
        return [problem.text for problem in self.integrity.all_problems(settled=True)]


def test_an_edit_in_place_is_noticed_even_where_the_chain_cannot_show_it(incident):
    watched = Watched(incident)
    assert watched.integrity.state == "intact"
    overwrite(segment(incident), b'"reason":"complete"', b'"reason":"crashed!"')  # in the last line
    watched.until(lambda: watched.session.log.generation and watched.integrity.ready)
    assert watched.integrity.state == "broken"
    assert watched.problems[0].startswith("overwritten while being watched")


@pytest.mark.parametrize("message", [3, 250, 499])
def test_an_edit_in_place_is_noticed_behind_an_append(tmp_path, message):
    story = long_story(500)
    folder = story.write(tmp_path)
    watched = Watched(folder)
    event = watched.session.find(f"m_{message}")
    known = f'"id":"{event.id}"'.encode()
    overwrite(folder / event.origin.name, known, known.replace(b"m_", b"x_"))
    story.message("m_last", event.user_id, w=event.w)
    story.write(tmp_path)
    watched.until(lambda: watched.session.view().get(f"x_{message}"))


def test_a_touch_or_a_newer_copy_is_no_edit(incident, monkeypatch):
    monkeypatch.setattr(edits, "BUSY_SHARE", float("inf"))
    path = segment(incident)
    whole = path.read_bytes()
    rewrite(path, lambda lines: lines[:20])
    watched = Watched(incident)
    (incident / ".copy").write_bytes(whole)
    (incident / ".copy").replace(path)
    segment(incident, 2).touch()
    segment(incident, 3).chmod(0o400)
    for _ in range(3):
        watched.look()
    assert (len(watched.session.events), watched.integrity.state, watched.problems) == (67, "intact", [])


def test_objects_that_go_change_and_come_back_are_noticed(incident):
    watched = Watched(incident)
    objects = incident / "objects"
    objects.rename(incident / "away")
    watched.until(lambda: watched.integrity.state == "broken")
    assert "is missing" in watched.problems[0]
    (incident / "away").rename(objects)
    watched.until(lambda: watched.integrity.state == "intact")
    revision = min((incident.parent / "revisions").glob("*.zst"))
    revision.write_bytes(bytes(revision.stat().st_size))
    watched.until(lambda: watched.integrity.state == "broken")
    assert "was altered" in watched.problems[0]


@pytest.mark.parametrize("lost", ["request", "response", "prompt", "unrelated"])
def test_why_reports_a_damaged_object_that_its_answer_rests_on(tmp_path, cli, lost):
    with recording(tmp_path, "s_a") as session:
        actions = [refund(session, customer, prompt=f"Rules {customer}") for customer in range(20)]
    view = open_session(tmp_path / "s_a").read_all().view()
    first, *_, call = view.calls()
    for each in view.calls():  # so that no request is lost with its base
        path = object_path(tmp_path / "s_a/objects", each.record()["body"])
        path.write_bytes(pack(view.log.body(each)))
    ref = {
        "request": call.record()["body"],
        "response": view.response(call).record()["body"],
        "prompt": revision_refs(call.rev, view.log.object)[1],
        "unrelated": first.record()["body"],
    }[lost]
    next(tmp_path.rglob(f"{ref.removeprefix('sha256:')}.zst")).unlink()

    assert ("This log has 1 problem" in cli("why", tmp_path / "s_a", actions[-1])[1]) == (lost != "unrelated")
    assert json.loads(cli("why", tmp_path / "s_a", actions[-1], "--json")[1])["log_problems"] == (lost != "unrelated")


def test_no_lost_object_changes_what_why_says_unremarked(incident, cli):
    sound, remarked = cli("why", incident, "a_06")[1], []
    for path in sorted(incident.parent.rglob("*.zst")):
        aside = path.rename(path.with_suffix(".aside"))
        out = cli("why", incident, "a_06")[1]
        aside.rename(path)
        remarked.append("which `verify` lists" in out)
        assert out == sound or remarked[-1]
    assert any(remarked) and not all(remarked)
