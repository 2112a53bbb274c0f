import io
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time

import pytest

import hansard_tui as hansard
from hansard_tui.rerun import sender, store
from hansard_tui.wire.model import CHAT, MESSAGES
from tests.conftest import INCIDENT
from tests.rerun.recorded import REFUND, files_in, record, record_call, record_many, request
from tests.rerun.server import Answer, reply


class Terminal(io.StringIO):
    def isatty(self):
        return True


def ids(out):
    return [call["id"] for call in out["calls"]]


def test_a_root_that_agrees_exits_0(rerun, root):
    calls = record_many(root, 5) + record_many(root, 4)
    before = files_in(root)
    status, out, err = rerun("--yes")
    assert (status, sorted(ids(out)), out["outcomes"]) == (0, sorted(calls), {"same": 9, "diverged": 0, "error": 0})
    assert "9 calls: 990 recorded tokens" in err
    assert files_in(root) == before


def test_a_gate_does_not_pass_when_damage_hides_a_call(rerun, root):
    hidden, *others = record_many(root, 3)
    [segment] = root.glob("s_*/*.jsonl")
    segment.write_text(segment.read_text().replace(f'"id":"{hidden}"', "damage"))
    status, out, _ = rerun("--yes")
    assert (status, ids(out), out["outcomes"]["same"]) == (1, others, 2)


def test_divergences_are_grouped_and_linked(cli, server, root):
    calls = record_many(root, 5)
    server.script = [
        reply(CHAT, calls=[("refund", {"order_id": 8472, "amount": 24})]),
        reply(CHAT, "I cannot."),
        Answer(b'{"error": {"message": "too long"}}', 400),
        reply(CHAT, calls=[("escalate", {})]),
    ]
    status, out, _ = cli("rerun", root, "--base-url", server.url, "--yes", "--concurrency", 1)
    link = f"hansard-tui {next(root.glob('s_*'))} --at "
    assert status == 1
    assert [row.strip() for row in out.splitlines() if row][:-1] == [
        *("Different tools (1)", "refund → escalate", link + calls[3]),
        *("Answers where it had called a tool (1)", "refund → “I cannot.”", link + calls[1]),
        *("Different arguments (1)", "refund.amount: 480 → 24", link + calls[0]),
        *("Errors: these calls are not known to agree (1)", "HTTP 400: too long", link + calls[2]),
        "5 calls: 1 same, 3 diverged, 1 error",
    ]


def test_selection_by_time_revision_and_tool(rerun, root):
    with hansard.session(path=root, agent="bot") as session:
        first, _ = record_call(session, rev_name="v1")
        second, _ = record_call(session, request(prompt="Be strict."), answer=reply(CHAT, calls=[("escalate", {})]))
    recorded = rerun("--yes")[1]["calls"][1]
    for words, expected in (
        (["--since", "30d"], [first, second]),
        (["--since", recorded["ts"]], [second]),
        (["--until", recorded["ts"]], [first]),
        (["--rev", "v1"], [first]),
        (["--rev", recorded["rev"][7:15]], [second]),
        (["--tool", "escalate"], [second]),
        (["--tool", "escalate", "--tool", "refund"], [first, second]),
    ):
        assert ids(rerun("--yes", *words)[1]) == expected


def test_selecting_nothing_does_not_pass(rerun, root):
    record(root)
    assert [rerun("--yes", *words)[0] for words in (["--tool", "typo"], ["--rev", "typo"], ["--until", "9d"])] == [
        2
    ] * 3


def test_calls_that_cannot_be_sent_are_errors_and_failed_ones_are_left_out(rerun, server, root):
    good, other_api = record(root), record(root, api=MESSAGES)
    record(root, answer=b'{"error": {"message": "overloaded"}}')
    status, out, err = rerun("--yes", "--api", CHAT)
    assert (status, {call["id"]: call["outcome"] for call in out["calls"]}) == (1, {good: "same", other_api: "error"})
    assert (out["plan"]["undecided"], len(server.seen), "API mismatch" in err) == (1, 1, True)


def test_calls_without_the_edited_part_are_left_out(rerun, root):
    looked_up = record(root)
    record(root, {"model": "m", "messages": [{"role": "user", "content": "Hello"}]})
    out = rerun("--yes", "--tool-result", "lookup_order=gone")[1]
    assert (ids(out), out["plan"]["inapplicable"]) == ([looked_up], 1)


@pytest.mark.parametrize(
    ("stdin", "status", "sent"),
    [(Terminal("y\n"), 0, 4), (Terminal("\n"), 2, 0), (Terminal(""), 2, 0), (io.StringIO("y\n"), 2, 0)],
)
def test_it_asks_first(rerun, server, root, monkeypatch, stdin, status, sent):
    record_many(root, 2)
    monkeypatch.setattr(sys, "stdin", stdin)
    run = rerun("--times", 2)
    assert (run[0], len(server.seen)) == (status, sent)
    assert "2 calls, 2 times each: 440 recorded tokens" in run[2]


def test_a_call_that_arrives_after_the_question_is_not_sent(rerun, root, monkeypatch):
    class Slow(Terminal):
        def readline(self):
            record_call(session)
            return "y\n"

    other = record(root)
    with hansard.session(path=root, agent="bot") as session:
        call, _ = record_call(session)
        monkeypatch.setattr(sys, "stdin", Slow())
        assert sorted(ids(rerun()[1])) == sorted([other, call])


def test_concurrency_is_reached_and_bounded(rerun, server, root):
    record_many(root, 12)
    together = threading.Barrier(3, timeout=20)

    def answer(seen):
        together.wait()
        return reply(CHAT, calls=[REFUND])

    server.answer = answer
    assert (rerun("--yes", "--concurrency", 3)[0], server.most_active) == (0, 3)


@pytest.fixture
def stopped_early(rerun, server, root, monkeypatch):
    """Six calls, of which three were answered before the endpoint began to refuse."""
    monkeypatch.setattr(sender, "GIVE_UP_AFTER", 2)
    calls = record_many(root, 6)
    server.script = [server.answer] * 3 + [Answer(b"", 401)] * 2
    status, out, err = rerun("--yes", "--concurrency", 1)
    assert (status, out, "run it again to resume" in err, len(server.seen)) == (2, None, True, 5)
    server.seen.clear()
    return calls


def test_resuming_sends_the_rest_and_the_errors(rerun, server, stopped_early):
    status, out, err = rerun("--yes")
    assert (status, ids(out), "3 calls already answered" in err) == (0, stopped_early, True)
    assert sorted(seen.json["user"] for seen in server.seen) == ["3", "4", "5"]


def test_a_finished_run_is_never_reused(rerun, server, stopped_early):
    assert rerun("--yes")[0] == 0
    server.answer = reply(CHAT, "No.")
    assert rerun("--yes")[1]["outcomes"]["diverged"] == 6


@pytest.mark.parametrize("words", [["--fresh"], ["--model", "next"], ["--min-similarity", 0.5], ["--tool", "refund"]])
def test_another_question_starts_afresh(rerun, server, stopped_early, words):
    rerun("--yes", *words)
    assert len(server.seen) == 6


@pytest.mark.parametrize("words", [["--dry-run"], []], ids=["a dry run", "not agreed to"])
def test_a_fresh_run_that_sends_nothing_keeps_the_answers_of_an_interrupted_one(rerun, server, stopped_early, words):
    rerun("--fresh", *words)
    assert server.seen == []
    assert rerun("--yes")[1]["plan"]["resumed"] == 3


def test_a_fresh_run_that_is_interrupted_resumes_only_its_own_answers(rerun, server, stopped_early):
    server.script = [server.answer] + [Answer(b"", 401)] * 2
    assert rerun("--yes", "--fresh", "--concurrency", 1)[0] == 2
    assert rerun("--yes")[1]["plan"]["resumed"] == 1


def test_another_endpoint_starts_afresh(rerun, server, stopped_early):
    server.url += "/other"
    assert rerun("--yes")[1]["plan"]["resumed"] == 0


def test_old_answers_are_not_resumed(rerun, stopped_early, monkeypatch):
    monkeypatch.setattr(store, "RESUMABLE_S", 0)
    assert rerun("--yes")[1]["plan"]["resumed"] == 0


def test_a_damaged_journal_costs_only_its_damaged_lines(rerun, home, stopped_early):
    (journal,) = home.rglob("*.unfinished")
    first, second, third, *_ = journal.read_bytes().splitlines(keepends=True)
    journal.write_bytes(first + b"\x00\xff\n[1, [], 2, 3]\n7\n" + second + third[:40])
    status, out, _ = rerun("--yes")
    assert (status, ids(out), out["plan"]["resumed"]) == (0, stopped_early, 2)


def command(root, server):
    return [sys.executable, "-m", "hansard_tui", "rerun", root, "--base-url", server.url, "--yes", "--concurrency", "1"]


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -signal.SIGKILL)])
def test_an_interrupted_process_is_resumed(rerun, server, root, stop, status):
    calls = record_many(root, 4)
    server.script = [server.answer, server.answer, server.hang]
    with subprocess.Popen(
        command(root, server), stderr=subprocess.PIPE, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        while len(server.seen) < 3 and process.poll() is None:
            time.sleep(0.01)
        meanwhile = rerun("--yes")
        process.send_signal(stop)
        assert (process.wait(20), b"Traceback" in process.stderr.read()) == (status, False)
    assert (meanwhile[0], "already under way" in meanwhile[2]) == (2, True)
    out = rerun("--yes")[1]
    assert (ids(out), out["plan"]["resumed"], len(server.seen)) == (calls, 2, 5)


def test_a_closed_pipe_does_not_hide_a_divergence(server, root):
    record(root)
    server.answer = reply(CHAT, "No.")
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(command(root, server), stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, b"Broken" in done.stderr) == (1, False)


def test_the_results_file_says_what_was_asked(rerun, server, root, tmp_path):
    record_many(root, 2)
    rerun("--yes", "--model", "next", "--results", tmp_path / "out")
    (content,) = files_in(tmp_path / "out").values()
    header, *results = map(json.loads, content.splitlines())
    assert (header["endpoint"], header["edits"]["model"]) == (server.url, "next")
    assert [(result["outcome"], result["changes"]) for result in results] == [("same", [{"part": "model"}])] * 2


@pytest.mark.parametrize("cold", [False, True])
def test_an_archived_session_sends_what_it_did_when_hot(cli, rerun, server, root, tmp_path, cold):
    def sent():
        server.seen.clear()
        assert rerun("--yes", "--concurrency", "1")[0] == 1
        assert rerun("a_06", "--prompt-rev", "v1", "--restore", "m_03", path=root / INCIDENT.name)[1]["calls"]
        return [seen.body for seen in server.seen]

    shutil.copytree(INCIDENT.parent, root)
    hot = sent()
    (tmp_path / "bucket").mkdir()
    further = ["--cold-after", "2s", "--cold", (tmp_path / "bucket").as_uri()] * cold
    assert cli("tier", root, "--warm-after", "1s", *further, "--yes")[0] == 0
    assert not (root / INCIDENT.name).exists()
    assert sent() == hot
