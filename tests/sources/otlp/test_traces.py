import json
import random
import re
from pathlib import Path

import pytest

from hansard_tui.log.events import MESSAGE, REQUEST, RESPONSE, TURN_START
from hansard_tui.log.revision import load_revision
from hansard_tui.search.find import find
from hansard_tui.sources import list_sources
from hansard_tui.storage.catalog import sessions_in
from tests.sources.logs import (
    Opened,
    agent,
    answers,
    append,
    as_lines,
    batch,
    busy_traces,
    calls,
    chat,
    said,
    span,
    tool,
    write,
)

ASK, YES, DONE = said("user", "Refund order 8472"), said("user", "yes"), said("assistant", "Go on?")


def test_all_three_spellings_in_one_file(tmp_path):
    session = Opened(write(tmp_path / "traces.jsonl", busy_traces()))
    assert session.counts() == (2, 2, 1, 4)
    assert [message.user_id for message in session.of(MESSAGE)] == ["amara", "user"]
    assert (
        session.session.find("r_k1").record() | {"error": "locked", "output": "done"}
        == session.session.find("r_k1").record()
    )
    revision = load_revision(session.of(REQUEST)[0].rev, session.log.object)
    assert (revision.prompt, revision.settings) == ("Be careful.", {"temperature": 0.2})
    assert session.notes() == ["Prompt from the parent agent: Check it"]
    assert (session.started_by("o_c2"), session.blamed("o_c2")[1]) == ("a_k1", ["Refund order 8472, café"])


@pytest.mark.parametrize(
    ("histories", "texts"),
    [
        ([[YES], [YES, DONE, YES], [YES, DONE, YES, DONE, YES]], ["yes"] * 3),
        ([[ASK], [ASK, DONE, YES], [YES, DONE, said("user", "no")]], ["Refund order 8472", "yes", "no"]),
        ([[ASK], [ASK, YES], [YES, said("user", "no")]], ["Refund order 8472", "yes", "no"]),
        ([[ASK], [said("user", "Summary of the talk"), DONE, YES]], ["Refund order 8472", "yes"]),
        ([[ASK], [ASK]], ["Refund order 8472"] * 2),
    ],
    ids=["repeated words", "sliding window", "no replies kept", "summary", "asked anew"],
)
def test_each_message_counts_once(opened, histories, texts):
    session = opened(*(chat(f"c{n}", n, history, DONE, trace=f"t{n}") for n, history in enumerate(histories)))
    assert session.texts() == texts
    assert session.blamed(f"o_c{len(histories) - 1}") == ("turn_context", texts[-1:])


def test_a_retry_and_a_guardrail_hear_the_same_message(opened):
    failed = chat("c1", 1, [YES, DONE, ASK], status={"code": "STATUS_CODE_ERROR"}, trace="t0")
    guard = chat("c3", 3, [said("system", "Is it safe?"), ASK], said("assistant", "Safe"))
    session = opened(failed, chat("c2", 2, [YES, DONE, ASK], calls("k")), guard)
    assert session.texts() == ["yes", "Refund order 8472"]
    assert [response.status for response in session.of(RESPONSE)] == ["error", "ok", "ok"]
    assert session.blamed("a_k") == ("turn_context", ["Refund order 8472"])


def test_a_models_words_handed_on_are_no_person(opened):
    session = opened(
        chat("c1", 1, [ASK], said("assistant", "The plan")), chat("c2", 2, [said("user", "The plan")], DONE)
    )
    assert session.texts() == ["Refund order 8472"]


def test_the_spans_user_is_not_put_on_other_peoples_messages(opened):
    history = [said("user", "Earlier"), DONE, said("user", "Hold on", "bao"), said("user", "Who?"), ASK]
    session = opened(chat("c1", 1, history, calls("k"), {"user.id": "amara"}))
    assert [message.user_id for message in session.of(MESSAGE)] == ["user", "bao", "user", "amara"]
    assert session.blamed("a_k")[1] == ["Hold on", "Who?", "Refund order 8472"]


def test_a_message_between_tool_calls_is_mid_turn(opened):
    later = [ASK, calls("k1"), answers("k1"), said("user", "Stop", "bao")]
    session = opened(chat("c1", 1, [ASK], calls("k1")), chat("c2", 2, later, calls("k2")))
    assert session.blamed("a_k1")[1] == ["Refund order 8472"]
    assert session.blamed("a_k2")[1] == ["Refund order 8472", "Stop"]
    assert "arrived_mid_turn" in session.verdict("a_k2").markers


@pytest.mark.parametrize("more", [{}, {"gen_ai.input.messages": '[{"role": "user", "parts": [{"conte'}])
def test_content_that_is_absent_or_cut_is_not_an_empty_context(opened, more):
    session = opened(chat("c1", 1, more=more), tool("r1", 2, "k"))
    assert session.of(TURN_START)[0].record()["context_message_ids"] is None
    assert session.log.body(session.of(REQUEST)[0]) is None
    assert session.blamed("a_k") == ("unattributed", [])


def test_a_recorded_request_with_no_user_in_it_is_an_empty_context(opened):
    session = opened(chat("c0", 0, [ASK], DONE, trace="t0"), chat("c1", 1, [said("system", "Nightly run")], calls("k")))
    assert session.blamed("a_k") == ("recorded_empty_context", [])


def test_an_agent_span_can_hold_the_message(opened):
    session = opened(tool("r1", 1, "k", parent="a"), agent("a", 0, {"gen_ai.input.messages": [ASK], "enduser.id": 42}))
    assert session.blamed("a_k") == ("turn_context", ["Refund order 8472"])
    assert session.of(MESSAGE)[0].user_id == "42"


def test_nested_spans_of_one_call_or_run_count_once(opened):
    session = opened(
        chat("inner", 1.2, parent="middle"),
        chat("middle", 1.1, [ASK], calls("k"), parent="outer"),
        span("outer", 1, {"gen_ai.operation.name": "call_llm", "user.id": "amara"}, took=5),
        tool("server", 2.1, parent="client"),
        tool("client", 2, "k", parent="outer"),
    )
    assert session.counts() == (1, 1, 0, 1)
    assert (session.of(MESSAGE)[0].user_id, session.history(0)) == ("amara", ["Refund order 8472"])


def test_runs_without_ids_are_matched_by_their_arguments(opened):
    reply = {"role": "assistant", "parts": calls("k1", order=1)["parts"] + calls("k2", order=2)["parts"]}
    run = {"openinference.span.kind": "TOOL", "tool.name": "refund", "input.value": '{"order": 2}'}
    session = opened(chat("c1", 1, [ASK], reply), span("r", 2, run, status={"code": 2}))
    assert session.counts() == (1, 2, 1, 1)
    assert session.session.find("r_k2").failed


def test_ids_that_each_reply_uses_again(opened):
    later = [ASK, calls("k"), answers("k", "first")]
    last = [*later, calls("k"), answers("k", "second")]
    session = opened(chat("c1", 1, [ASK], calls("k")), chat("c2", 2, later, calls("k")), chat("c3", 3, last, DONE))
    assert [session.session.find(result).record()["output"] for result in ("r_k", "r_c2.0")] == ["first", "second"]


def test_a_tool_call_that_only_the_history_shows(opened):
    session = opened(chat("c1", 1, [ASK]), chat("c2", 2, [ASK, calls("k", order=1), answers("k")]))
    assert session.counts() == (1, 1, 0, 2)
    assert session.session.find("a_k").record()["args"] == {"order": 1}


def test_an_agent_that_another_agent_prompts(opened):
    session = opened(
        agent("outer", 0),
        chat("c1", 1, [ASK], said("assistant", "Delegating."), parent="outer"),
        agent("inner", 2, parent="outer", took=3),
        chat("c2", 3, [said("user", "Do the refund")], calls("k"), parent="inner"),
    )
    assert session.texts() == ["Refund order 8472"]
    assert session.blamed("a_k") == ("turn_context", ["Refund order 8472"])


def test_indexes_sort_as_numbers_and_a_history_with_holes_is_not_rebuilt(opened):
    flat = {f"gen_ai.prompt.{n}.content": f"line {n}" for n in sorted(range(12), key=str)} | {
        "llm.request.type": "chat"
    }
    assert opened(span("c1", 1, flat)).history(0) == [f"line {n}" for n in range(12)]
    session = opened(span("c1", 1, flat, droppedAttributesCount=3))
    assert session.log.body(session.of(REQUEST)[0]) is None


def test_times_do_not_pass_through_a_float(opened):
    session = opened(
        chat("c1", 1) | {"startTimeUnixNano": 1777555053999999999, "endTimeUnixNano": "1777555054000000001"}
    )
    assert session.of(REQUEST)[0].record()["ts"] == "2026-04-30T13:17:33.999999Z"
    assert session.of(RESPONSE)[0].record()["latency_ms"] == 2e-6


def test_loops_and_long_chains_of_parents_end(opened):
    chain = [span(f"s{n}", 0, parent=f"s{n + 1}") for n in range(3000)]
    loop = [span("s3000", 0, {"user.id": "amara"}, parent="s2999")]
    session = opened(chat("self", 1, [YES], DONE, parent="self"), chat("c", 2, [ASK], DONE, parent="s0"), *chain, *loop)
    assert session.counts() == (2, 0, 0, 2)


def test_the_order_and_repetition_of_spans_do_not_matter(tmp_path):
    def story(batches):
        session = Opened(write(tmp_path / "traces.jsonl", batches))
        return [(record | {"source": ""}, body) for record, body in session.story()]

    shuffled = busy_traces() * 2
    random.Random(1).shuffle(shuffled)
    assert story(shuffled) == story(busy_traces())


@pytest.mark.parametrize(
    "spell",
    [
        lambda batches: json.dumps(batches, indent=2),
        lambda batches: json.dumps(batches),
        lambda batches: as_lines(batches).decode().replace("\n", "\r"),
        lambda batches: json.dumps(batches, indent=2).replace("\n", "\r") + "\r",
        lambda batches: re.sub(r'"\w+":', lambda key: re.sub("[A-Z]", r"_\g<0>", key[0]).lower(), json.dumps(batches)),
        lambda batches: "\n".join(json.dumps(one, indent=0) for one in batches),
        lambda batches: "\r\n".join(json.dumps(one, indent="\t").replace("\n", "\r\n") for one in batches) + "\r\n",
        lambda batches: json.dumps({"trace": {"resourceSpans": [one["resourceSpans"][0] for one in batches]}}),
        lambda batches: (
            as_lines(batches)
            .decode()
            .replace("resourceSpans", "batches")
            .replace("scopeSpans", "instrumentationLibrarySpans")
        ),
    ],
)
def test_other_ways_to_write_the_file(tmp_path, spell):
    path = tmp_path / "traces.json"
    path.write_bytes(spell(busy_traces()).encode())
    session = Opened(path)
    assert (session.counts(), session.session.problems()) == ((2, 2, 1, 4), [])
    assert session.history(2) == ["Refund order 8472, café", "k1", "done"]


def test_a_file_with_several_conversations_is_a_root(tmp_path):
    spans = [chat(f"c{n}", n, [ASK], DONE, {"session.id": name}, trace=f"t{n}") for n, name in enumerate(["a/b", ".."])]
    path = write(tmp_path / "traces.jsonl", [batch(*spans, chat("x", 5, trace="t5"), chat("y", 6, trace="t6"))])
    found = {listing.name: Opened(listing.path).counts()[3] for listing in list_sources(path)}
    assert found == {"a%2Fb": 1, "%2E%2E": 1, "traces": 2}


def test_a_conversation_runs_over_the_files_of_a_folder(tmp_path):
    batches = busy_traces()
    write(tmp_path / "traces-1.jsonl", batches[:3])
    write(tmp_path / "traces-2.jsonl", batches[3:])
    write(tmp_path / "other.jsonl", [batch(chat("c9", 1, trace="t9"))])
    found = {listing.name: Opened(listing.path).counts() for listing in list_sources(tmp_path)}
    assert found == {"refunds": (2, 2, 1, 4), "other": (0, 0, 0, 1)}


def test_a_turn_that_is_still_running_does_not_make_the_file_a_root(tmp_path, opened):
    first = chat("c1", 1, [ASK], DONE, {"session.id": "talk"})
    session = opened(first, chat("c2", 2, [ASK, DONE, YES], DONE, trace="t2", parent="unwritten"))
    assert list_sources(tmp_path / "traces.jsonl") == []
    assert session.texts() == Opened(list_sources(tmp_path)[0].path).texts() == ["Refund order 8472", "yes"]


def test_two_people_who_say_the_same_at_once_are_kept_apart(opened):
    def call(name, start, user, history, reply=None, **fields):
        return chat(name, start, history, reply, {"user.id": user}, trace=user, **fields)

    later = [ASK, calls("k"), answers("k")]
    session = opened(
        call("c0", 0, "chidi", [ASK], status={"code": 2}),
        call("c1", 1, "amara", [ASK], calls("k")),
        call("c2", 2, "bao", [ASK], calls("k")),
        call("c3", 3, "amara", later, DONE),
        call("c4", 4, "bao", later, DONE),
        call("c5", 5, "amara", [*later, DONE], DONE),
    )
    people = [session.verdict(output).cause.messages[0].user_id for output in ("o_c3", "o_c4", "o_c5")]
    assert people == ["amara", "bao", "amara"]


def test_a_listed_conversation_is_followed_and_keeps_to_itself(tmp_path):
    def turn(name, start, history):
        return batch(chat(f"{name}{start}", start, history, DONE, {"session.id": name}, trace=f"{name}{start}"))

    path = write(tmp_path / "one.jsonl", [turn("a", 1, [ASK]), turn("b", 2, [ASK])])
    append(write(tmp_path / "two.jsonl", [turn("c", 3, [ASK])]), b"damage\n")
    session = Opened(list_sources(tmp_path)[0].path)
    assert session.log.problems() == []
    append(path, as_lines([turn("b", 4, [said("user", "no")]), turn("a", 5, [ASK, DONE, YES])]))
    session.session.read_all()
    assert (session.texts(), session.log.generation) == (["Refund order 8472", "yes"], 0)


def conversation(name, start):
    return batch(chat(f"{name}{start}", start, [ASK], calls(f"k{start}"), {"session.id": name}, trace=f"t{start}"))


def test_the_sessions_of_a_root_are_read_once_even_while_its_files_grow(tmp_path, monkeypatch):
    for start, name in enumerate("abcabc"):
        write(tmp_path / f"{start}.jsonl", [conversation(name, start)])
    write(tmp_path / "whole.jsonl", [conversation("d", 7), batch(chat("c", 8, trace="t8", parent="unwritten"))])
    followed = {listing.name: Opened(listing.path).session for listing in list_sources(tmp_path)}
    sessions = sessions_in(tmp_path)
    append(tmp_path / "0.jsonl", as_lines([conversation("a", 9)]))
    monkeypatch.setattr(Path, "open", None)
    listed = {session.sid: [event.record() for event in session.events] for session in sessions}
    assert listed == {name: [event.record() for event in session.events] for name, session in followed.items()}


def test_a_search_indexes_again_only_the_conversations_that_changed(tmp_path):
    path = write(tmp_path / "traces.jsonl", [conversation(name, start) for start, name in enumerate("abc")])
    assert find(tmp_path, ["tool=refund"]).indexed == 3
    append(path, as_lines([conversation("b", 5)]))
    found = find(tmp_path, ["tool=refund"])
    assert (found.indexed, [match.id for match in found.matches]) == (1, ["a_k0", "a_k1", "a_k2", "a_k5"])
    append(path, b"damage\n")
    assert find(tmp_path, ["tool=refund"]).damaged == ["a", "b", "c"]
