import json

import pytest

from hansard_tui.log.events import REQUEST, RESPONSE, RESULT, TURN_END
from hansard_tui.log.revision import load_revision
from hansard_tui.sources import list_sources
from hansard_tui.wire import parse_reply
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


def command(log, call, code, **fields):
    log.event("item_completed", item={"type": "CommandExecution", "id": call, "exit_code": code} | fields)


@pytest.mark.parametrize(
    ("codes", "header", "status"),
    [
        ([0, 2, 0], "Script completed", "error"),
        ([0], "Script failed", "error"),
        ([0], "Script completed", "ok"),
        ([0], "Script running with cell ID 1", "completed"),
        ([], "Script completed", "completed"),
    ],
)
def test_a_script_fails_if_any_of_its_commands_does(log, opened, codes, header, status):
    log.item("custom_tool_call", name="exec", call_id="script", input="run()")
    command(log, "typed", 1, source="user_shell")
    for number, code in enumerate(codes):
        command(log, f"inner-{number}", code)
    log.item("custom_tool_call_output", call_id="script", output=[{"type": "input_text", "text": header}])
    assert opened().statuses() == [status]


def test_failures_that_only_a_report_shows(log, opened):
    log.item("function_call", name="send", call_id="mcp")
    log.event("mcp_tool_call_end", call_id="mcp", result={"Ok": {"isError": True}})
    log.item("function_call_output", call_id="mcp", output="no such inbox")
    log.use("slow", "Process running with session ID 4\nOutput:\n")
    command(log, "slow", 1, stderr="out of disk")
    log.item("web_search_call", status="failed")
    log.item("web_search_call", status="completed")
    session = opened()
    assert session.statuses() == ["error", "completed", "error", "error", "ok"]
    assert session.of(RESULT)[2].record()["error"] == "out of disk"


def test_a_heartbeat_is_nobodys_request(log, opened):
    log.task("Hello")
    log.finish()
    log.task("<heartbeat>tidy up</heartbeat>")
    log.use("rm")
    log.finish()
    log.task("Tidy up")
    log.records[-2]["payload"]["internal_chat_message_metadata_passthrough"] = {
        "content_item_kinds": ["user.heartbeat"]
    }
    log.use("mv")
    session = opened()
    assert session.texts() == ["Hello"]
    assert session.blamed("a_rm")[1] == session.blamed("a_mv")[1] == []


def test_shell_commands_and_goals_are_the_persons(log, opened):
    log.inject("<user_shell_command>\n<command>\ngit push\n</command>\n<result>\nExit code: 0\n</result>")
    log.event("thread_goal_updated", goal={"objective": "Ship it"})
    log.event("thread_goal_updated", goal={"objective": "Ship it", "status": "paused"})
    log.event("thread_goal_updated", goal={"objective": "The model's own"}, turnId="t")
    log.item("agent_message", content="A subagent is done")
    log.use("ship")
    assert opened().blamed("a_ship")[1] == ["!git push", "Ship it"]


def test_reasoning_is_part_of_the_call(log, opened):
    log.item("reasoning", summary=[{"type": "summary_text", "text": "They want it gone."}])
    log.use("rm")
    session = opened()
    assert parse_reply(session.log.body(session.of(RESPONSE)[0])).reasoning == "They want it gone."


def forked(thread, second, **meta):
    fork = Codex(thread, second)
    fork.records[0]["payload"] |= meta
    return fork


@pytest.mark.parametrize("with_turn_ids", [True, False])
def test_a_forks_copies_count_only_where_there_is_no_original(tmp_path, log, opened, with_turn_ids):
    log.task("Refund it")
    log.use("refund")
    log.finish()
    if not with_turn_ids:
        del log.records[1]
    fork = forked("t2", 50, forked_from_id="t1")
    fork.records += log.records
    fork.task("Refund it" if with_turn_ids else "Apologise")
    fork.finish()
    path = write(tmp_path / "2026/04/09/rollout-t2.jsonl", fork.records)
    assert Opened(path).counts() == (2, 1, 0, 3)
    assert opened().counts() == (1, 1, 0, 2)
    assert Opened(path).counts() == (1, 0, 0, 1)
    assert Opened(path).history(0)[:2] == ["Refund it", "refund"]


def test_a_fork_that_points_at_its_history_sees_it_up_to_the_fork(tmp_path, log, opened):
    log.task("Never touch the orchard")
    child = forked("t2", 20, history_base={"thread_id": "t1", "end_ordinal_exclusive": len(log.records)})
    child.task("Go on")
    end = len(log.records) + len(child.records)
    grandchild = forked("t3", 40, history_base={"thread_id": "t2", "end_ordinal_exclusive": end})
    grandchild.task("Tidy")
    grandchild.use("rm")
    log.task("Said after the fork")
    child.task("So was this")
    path = write(tmp_path / "2026/03/04/rollout-t3.jsonl", grandchild.records)
    assert "not here" in Opened(path).log.problems()[0].text
    write(tmp_path / "2026/03/03/rollout-t2.jsonl", child.records)
    opened()
    assert Opened(path).history(0) == ["Never touch the orchard", "Go on", "Tidy"]
    assert (Opened(path).texts(), Opened(path).log.problems()) == (["Tidy"], [])


@pytest.mark.parametrize("link", ["event", "item", "path"])
def test_newer_subagents_are_part_of_their_parents_session(tmp_path, log, opened, link):
    log.task("Tidy it")
    log.use("spawn", '{"task_name": "/root/tidy"}' if link == "path" else "{}", "spawn_agent")
    if link == "event":
        log.event("sub_agent_activity", event_id="spawn", kind="started", agent_thread_id="t2")
    elif link == "item":
        activity = {"type": "SubAgentActivity", "id": "spawn", "kind": "started", "agent_thread_id": "t2"}
        log.event("item_completed", item=activity)
    child = Codex("t2", log.second, parent="t1")
    meta = child.records[0]["payload"]
    meta["source"]["subagent"]["thread_spawn"]["agent_path"], meta["subagent_history_start_ordinal"] = "/root/tidy", 2
    child.item("function_call", name="shell", call_id="copied")
    child.item("agent_message", content="Tidy")
    child.use("rm")
    write(tmp_path / "2026/03/02/rollout-t2.jsonl", child.records)
    session = opened()
    assert (session.started_by("a_rm"), session.blamed("a_rm")[1], session.counts()[1]) == ("a_spawn", ["Tidy it"], 2)
    assert [listing.name for listing in list_sources(tmp_path)] == ["t1"]


def test_a_subagent_that_its_parent_would_not_show_is_listed(tmp_path, log, opened):
    write(tmp_path / "2026/03/02/rollout-t2.jsonl", Codex("t2", parent="t1").records)
    opened()
    assert [listing.name for listing in list_sources(tmp_path)] == ["t1", "t2"]
