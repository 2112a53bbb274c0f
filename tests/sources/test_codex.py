import json

import pytest

from hansard_tui.log.events import REQUEST, RESPONSE, RESULT, TURN_END
from hansard_tui.log.revision import load_revision
from hansard_tui.sources import list_sources
from tests.sources.logs import Codex, Opened, write


@pytest.fixture
def log():
    return Codex()


@pytest.fixture
def opened(tmp_path, log):
    return lambda: Opened(write(tmp_path / "2026/03/02/rollout-t1.jsonl", log.records))


def test_only_what_was_typed_is_a_message(log, opened):
    log.inject("<environment_context>here</environment_context>")
    log.task("List the files")
    log.event("item_completed", item={"type": "UserMessage", "content": [{"type": "text", "text": "List the files"}]})
    log.use("ls")
    log.inject("Some reminder")
    log.finish()
    session = opened()
    assert session.counts() == (1, 1, 0, 2)
    assert session.blamed("a_ls") == ("turn_context", ["List the files"])
    assert session.history(0) == ["<environment_context>here</environment_context>", "List the files"]
    assert session.of(REQUEST)[0].record()["guardrails"] == {"approval_policy": "never"}


def test_a_paginated_file_names_its_prompts_as_completed_items(log, opened):
    log.event("item_completed", item={"type": "UserMessage", "content": [{"type": "text", "text": "Go"}]})
    log.use("ls")
    assert opened().blamed("a_ls") == ("turn_context", ["Go"])


@pytest.mark.parametrize(
    ("tool", "output", "status"),
    [
        ("shell", "Exit code: 2\nWall time: 0 seconds\nOutput:\n", "error"),
        ("exec_command", "Chunk ID: 1\nWall time: 0\nProcess exited with code 0\nOutput:\nExit code: 1", "ok"),
        ("exec_command", "Process running with session ID 4\nOutput:\nExit code: 1", "completed"),
        ("shell", json.dumps({"output": "", "metadata": {"exit_code": 127}}), "error"),
        ("shell", [{"type": "input_text", "text": "Exit code: -1"}], "error"),
        ("apply_patch", "apply_patch verification failed: no such file", "error"),
        ("spawn_agent", "Forked agents take no type", "error"),
        ("spawn_agent", '{"agent_id": "t2"}', "completed"),
        ("read_file", "error: this word is in the file", "completed"),
    ],
)
def test_outcomes(log, opened, tool, output, status):
    log.use("short", output, tool)
    log.use("long", output + " " * 1000 if isinstance(output, str) else output, tool)
    assert [result.status for result in opened().of(RESULT)] == [status, status]


def test_a_repeated_count_is_no_new_call(log, opened):
    log.task("Go")
    log.use("ls")
    log.item("reasoning")
    log.records.append(log.records[-3])
    log.finish()
    assert [event.record()["usage"]["input_tokens"] for event in opened().of(RESPONSE)] == [10, 20]


def test_counts_that_come_before_their_items(log, opened):
    log.task("Go")
    for calls in (["a", "b"], ["c"]):
        log.count()
        for call in calls:
            log.item("function_call", name="shell", call_id=call)
            log.item("function_call_output", call_id=call, output="")
    assert [event.record()["usage"]["input_tokens"] for event in opened().of(RESPONSE)] == [10, 20]


def test_steering_is_not_blamed_for_what_was_under_way(log, opened):
    log.task("Clean the build")
    log.use("rm")
    log.user("Keep the cache")
    log.use("restore")
    log.event("turn_aborted")
    log.task("Now test")
    log.use("test")
    session = opened()
    assert session.blamed("a_rm") == ("turn_context", ["Clean the build"])
    assert session.blamed("a_restore") == ("turn_context", ["Clean the build", "Keep the cache"])
    assert "arrived_mid_turn" in session.verdict("a_restore").markers
    assert session.blamed("a_test") == ("turn_context", ["Now test"])
    assert session.of(TURN_END)[-1].status == "interrupted"


def test_compaction_and_rollback_change_what_the_model_saw(log, opened):
    log.task("One")
    log.finish()
    log.add("compacted", message="", replacement_history=[{"type": "message", "role": "user", "content": "Summary"}])
    log.task("Two")
    log.finish()
    log.event("thread_rolled_back", num_turns=1)
    log.task("Three")
    log.finish()
    session = opened()
    assert [session.history(call) for call in range(3)] == [["One"], ["Summary", "Two"], ["Summary", "Three"]]
    assert session.texts() == ["One", "Two", "Three"]


def test_instructions_and_effort_make_the_revision(log, opened):
    for effort in ("low", "low", "high"):
        log.task("Go", effort)
        log.finish()
    session = opened()
    first, same, other = (call.rev for call in session.of(REQUEST))
    assert first == same != other
    revision = load_revision(other, session.log.object)
    assert (revision.prompt, revision.settings) == ("Be careful.", {"reasoning": {"effort": "high"}})


def test_a_subagents_turns_trace_back_to_the_calls_that_prompted_them(tmp_path, log, opened):
    log.task("Audit it")
    log.use("spawn", '{"agent_id": "t2"}', "spawn_agent")
    inherited = log.records[:4]
    log.finish()
    child = Codex("t2", log.second, parent="t1")
    child.records += [*inherited, log.records[4]]
    child.task("Read the code")
    child.use("read")
    child.finish()
    log.second = child.second
    log.task("Now fix it")
    log.use("send", "{}", "send_input", {"target": "t2"})
    child.second = log.second
    child.task("Patch the code")
    child.use("patch")
    path = write(tmp_path / "2026/03/03/rollout-t2.jsonl", child.records)
    session = opened()
    assert session.texts() == ["Audit it", "Now fix it"]
    assert (session.started_by("a_read"), session.blamed("a_read")[1]) == ("a_spawn", ["Audit it"])
    assert (session.started_by("a_patch"), session.blamed("a_patch")[1]) == ("a_send", ["Now fix it"])
    assert [listing.name for listing in list_sources(tmp_path)] == ["t1"]
    assert Opened(path).blamed("a_patch") == ("unattributed", [])
