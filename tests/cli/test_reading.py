"""`replay`, `inspect`, and what holds for every command that only reads."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from hansard_tui.cli import COMMANDS
from tests.conftest import INCIDENT
from tests.logs import HOSTILE, hostile_story, refund_story

PROGRAM = [sys.executable, "-m", "hansard_tui"]
READERS = [["replay"], ["inspect"], ["verify"], ["revs"], ["why", "a_06"], ["show", "a_06"]]


def test_replay_gives_a_cause_line_and_the_result(tmp_path, cli):
    assert cli("replay", refund_story().write(tmp_path), "--rules")[1].splitlines()[2:8] == [
        "09:00:01.000 amara   Refund order 12",
        "09:00:01.100 ┌ turn · could see amara",
        "09:00:01.200 │ refund(order_id=12)",
        "             │ ● caused by amara | recorded by the agent | 1.0",
        '09:00:01.300 │ ✓ {"paid": true}',
        "09:00:01.400 │ » Refunded.",
    ]


def test_replay_marks_new_days_and_actions_that_never_returned(tmp_path, cli):
    story = refund_story()
    story.turn("t_2", [], t=86_400), story.action("a_2", "wire_money")
    assert "wire_money()  no result yet" in cli("replay", story.write(tmp_path))[1]
    out = cli("replay", story.close().write(tmp_path))[1]
    assert "wire_money()  no result recorded" in out
    assert [row for row in out.splitlines() if row.startswith("──")] == ["── Wednesday 2025-03-05 ──"]


def test_replay_for_one_person_keeps_their_results(cli):
    events = json.loads(cli("replay", INCIDENT, "--user", "chidi", "--json", "--rules")[1])["events"]
    actions = [event["id"] for event in events if event["type"] == "agent.action"]
    assert len(actions) == 3
    assert [event["action_id"] for event in events if event["type"] == "agent.action_result"] == actions
    assert {event["user_id"] for event in events if event["type"] == "message"} == {"chidi"}


def test_raw_ignores_corrections_and_bad_ones_say_why(tmp_path, cli):
    story = refund_story()
    story.correct("m_1", "user_id", "bao"), story.correct("m_1", "ts", "now")
    folder = story.write(tmp_path)
    assert "bao asked" in cli("replay", folder)[1]
    assert "not applied: ts is part of the envelope" in cli("replay", folder)[1]
    assert "bao asked" not in cli("replay", folder, "--raw")[1]


@pytest.mark.parametrize("command", READERS[:-1], ids=lambda words: words[0])
def test_ascii_draws_with_ascii(cli, command):
    status, out, _ = cli(command[0], INCIDENT, *command[1:], "--ascii")
    assert status == 0 and out and out.isascii()


@pytest.mark.parametrize("options", [[], ["--json"]])
@pytest.mark.parametrize("command", ["replay", "inspect", "verify", "why", "show"])
def test_a_logs_text_stays_text(tmp_path, cli, command, options):
    _, out, err = cli(command, hostile_story().write(tmp_path), *["a_1"] * (command in ("why", "show")), *options)
    assert out and not set("\x1b\x07\x9b\u202e\u200b") & set(out + err)
    assert not re.search(r"^(.{13}│ )?● forged", out, re.MULTILINE)
    if command == "replay" and options:
        assert json.loads(out)["events"][0]["text"] == HOSTILE
    elif command == "replay":
        assert "[/x] x[i] [link=a]" in out


def test_reading_never_writes(tmp_path, cli):
    root = shutil.copytree(INCIDENT.parent, tmp_path / "root")

    def state():
        return {path: (path.stat().st_mtime_ns, path.stat().st_size) for path in [root, *root.rglob("*")]}

    before = state()
    assert [cli(name, root / "s_refunds", *rest)[0] for name, *rest in READERS] == [0] * len(READERS)
    assert state() == before


def test_damage_is_mentioned_beside_the_answer(tmp_path, cli):
    folder = refund_story().write(tmp_path)
    (folder / "junk.jsonl").write_text("junk\n")
    status, out, err = cli("inspect", folder, "--json")
    assert (status, json.loads(out)["total_events"]) == (0, 6)
    assert "junk.jsonl:1: left out: not valid JSON" in err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["inspect", "nowhere"], "no such file"),
        (["why", INCIDENT, "a_"], "7 ids start with"),
        (["why", INCIDENT, "zzz"], "no event"),
        (["inspcet", INCIDENT], "did you mean `inspect`"),
        ([INCIDENT], "needs a terminal"),
    ],
)
def test_errors_name_their_cause(cli, words, message):
    status, out, err = cli(*words)
    assert (status, out) == (2, "") and message in err


def test_no_command_but_the_app_imports_textual():
    modules = [f"hansard_tui.cli.{name}" for name in COMMANDS] + ["hansard_tui.api", "hansard_tui.record.capture"]
    check = f"import sys, {', '.join(modules)}; print('textual' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], capture_output=True, text=True).stdout == "False\n"


@pytest.mark.parametrize(("command", "status"), [("replay", 0), ("replay --follow", 0), ("verify", 1)])
def test_a_closed_pipe_ends_quietly_and_hides_no_problem(tmp_path, command, status):
    words = [*PROGRAM, *command.split(), refund_story().write(tmp_path)]
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(words, stdout=writer, stderr=subprocess.PIPE, timeout=60)
    os.close(writer)
    assert (done.returncode, done.stderr) == (status, b"")


def test_follow_for_one_person_opens_their_turn_and_reports_damage(tmp_path):
    story = refund_story()
    story.turn("t_2")
    words = [*PROGRAM, "replay", folder := story.write(tmp_path), "--follow", "--json", "--user", "bao"]
    (folder / "junk.jsonl").write_text("junk\n")
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert "junk.jsonl:1" in process.stderr.readline()
            story.action("a_2", caused_by=[story.message("m_2", "bao", w="w_agent")])
            story.write(tmp_path)
            assert {json.loads(process.stdout.readline())["id"] for _ in range(3)} == {"m_2", "t_2", "a_2"}
        finally:
            process.terminate()


def test_follow_prints_appends_and_announces_a_changed_verdict(tmp_path):
    story = refund_story()
    with subprocess.Popen(
        [*PROGRAM, "replay", story.write(tmp_path), "--follow", "--json"], stdout=subprocess.PIPE
    ) as p:
        try:
            assert [json.loads(p.stdout.readline())["seq"] for _ in range(6)] == [1, 1, 2, 3, 4, 5]
            story.correct("m_1", "user_id", "bao")
            story.write(tmp_path)
            correction, revised = (json.loads(p.stdout.readline()) for _ in range(2))
        finally:
            p.terminate()
    assert (correction["type"], revised["revised"]) == ("correction", "a_1")
    assert revised["attribution"]["candidates"][0]["user_id"] == "bao"
