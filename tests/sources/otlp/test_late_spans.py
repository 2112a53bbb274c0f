"""A growing file, in which each span comes after its children."""

import json

import pytest

from hansard_tui.log.events import CORRECTION, MESSAGE
from hansard_tui.sources import list_sources
from hansard_tui.sources.otlp.agents import TracedAgents
from hansard_tui.sources.otlp.spans import SpanReader
from tests.sources.logs import (
    Opened,
    agent,
    answers,
    append,
    as_lines,
    batch,
    calls,
    chat,
    log_batch,
    log_record,
    said,
    span,
    tool,
    write,
)

ASK, DONE = said("user", "Refund order 8472"), said("assistant", "Done.")


def grow(session, path, *spans):
    for one in spans:
        append(path, as_lines([batch(one) if "spanId" in one else one]))
        session.session.read_all()
    return session


def speakers(session):
    return [session.session.view().corrected(message).user_id for message in session.of(MESSAGE)]


def test_a_late_parent_names_the_person_with_nothing_read_or_built_again(path, monkeypatch):
    write(path, map(batch, [chat("c1", 1, [ASK], calls("k"), parent="a"), tool("r1", 2, "k", parent="a")]))
    assert list_sources(path) == []  # as each command first asks
    session = Opened(path)
    read, sources = SpanReader.read, []
    monkeypatch.setattr(SpanReader, "read", lambda *given: sources.append(bytes(given[2])) or read(*given))
    monkeypatch.setattr(TracedAgents, "add", None)
    grow(session, path, agent("a", 0, {"user.id": "bao", "session.id": "talk"}))
    assert (session.log.generation, speakers(session), len(sources)) == (0, ["bao"], 1)
    assert session.verdict("a_k").cause.people == ["bao"]
    (correction,) = (event.record() for event in session.of(CORRECTION))
    assert (correction["target_id"], correction["field"], correction["value"]) == ("m_c1.0", "user_id", "bao")


SUBAGENT = said("user", "Check it")
STORIES = {
    "the parent holds the words": [tool("r1", 1, "k", parent="a"), agent("a", 0, {"gen_ai.input.messages": [ASK]})],
    "the parent holds the call": [chat("c1", 1.1, parent="outer"), chat("outer", 1, [ASK], calls("k"))],
    "two people wait": [
        chat("c1", 1, [said("user", "Hold on"), ASK], calls("k"), parent="a"),
        agent("a", 0, {"user.id": "bao"}),
    ],
    "traces overlap": [
        chat("c2", 2, [said("user", "Hello")], DONE, parent="b", trace="t2"),
        chat("c1", 1, [ASK], calls("k"), parent="a", took=5),
        agent("b", 2, {"user.id": "chidi"}, trace="t2"),
        agent("a", 0, {"user.id": "bao"}),
    ],
    "a subagent": [
        chat("c1", 1, [ASK], calls("task", "delegate"), parent="a"),
        chat("c2", 3, [SUBAGENT], calls("k"), parent="step1"),
        tool("r2", 4, "k", parent="step1"),
        span("step1", 3, parent="r1", took=2),
        chat("c3", 6, [SUBAGENT, calls("k"), answers("k")], DONE, parent="step2"),
        span("step2", 6, parent="r1"),
        tool("r1", 2, "task", "delegate", parent="a", took=6),
        agent("a", 0, {"user.id": "bao"}),
    ],
    "the tool runs inside the call": [tool("r1", 2, "k", parent="c1"), chat("c1", 1, [ASK], calls("k"), took=3)],
    "log records come first": [
        log_batch(log_record("gen_ai.user.message", 1.1, {"content": "Refund order 8472"})),
        log_batch(log_record("gen_ai.choice", 1.4, {"message": {"content": json.dumps(calls("k")["parts"])}})),
        chat("c1", 1, more={"user.id": "bao"}),
    ],
    "a second library": [
        batch(chat("b1", 1.1, took=0.3), library="sdk"),
        batch(chat("c1", 1, [ASK], calls("k")), library="framework"),
    ],
}


@pytest.mark.parametrize("story", STORIES)
def test_late_spans_give_the_same_answer_without_a_restart(opened, path, story):
    first, *rest = STORIES[story]
    followed = grow(opened(first), path, *rest)
    whole = Opened(path)
    assert followed.log.generation == 0
    assert followed.blamed("a_k") == whole.blamed("a_k")
    assert "Refund order 8472" in whole.blamed("a_k")[1]
    assert (followed.counts(), speakers(followed)) == (whole.counts(), speakers(whole))


def test_a_message_that_turns_out_to_be_no_persons_is_taken_back(opened, path):
    session = grow(opened(chat("c2", 3, [SUBAGENT], DONE, parent="r1")), path, tool("r1", 2, took=5))
    assert (session.log.generation, session.texts()) == (1, [])


def test_two_sessions_of_one_listing_each_follow_the_file(path):
    write(path, [batch(chat("c1", 1, [ASK], DONE))])
    list_sources(path)
    one, other = Opened(path), Opened(path)
    grow(one, path, chat("c2", 2, [ASK, DONE, said("user", "Thanks")], DONE, trace="t2"))
    other.session.read_all()
    assert one.story() == other.story() == Opened(path).story()
    assert one.texts() == ["Refund order 8472", "Thanks"]
