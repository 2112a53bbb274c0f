"""Traces that real libraries wrote, with their right results. These are model-labelled."""

import pytest

from hansard_tui.log.events import ACTION, MESSAGE, OUTPUT, REQUEST, RESULT, TURN_START
from tests.sources.logs import Opened
from tests.sources.test_fuzz import use_everything

pytestmark = pytest.mark.external

TEAM = ["alice", "carol", "alice", "bob", "bob", "dev"]
TEAMS_TOOLS = ["restart", "drop_table", "deploy", "fetch_doc", "send_email"]


@pytest.fixture
def case(shared):
    return lambda name: Opened(shared / f"cases/otlp/{name}.jsonl")


@pytest.mark.parametrize(
    ("name", "people", "tools", "turns", "calls", "revisions"),
    [
        ("openinference-anthropic", ["imani"], ["read_ticket", "refund"], 1, 3, 1),
        ("two-instrumentations", ["amara"], ["refund"], 1, 2, 1),
        ("server-tool", ["user"], ["refund"], 1, 1, 1),
        ("vercel", ["alice", "alice", "bob", "bob", "dev"], TEAMS_TOOLS, 4, 8, 1),
        ("litellm", TEAM, TEAMS_TOOLS, 5, 9, 1),
        ("agents-sdk", TEAM, TEAMS_TOOLS, 5, 9, 1),
        ("agents-sdk-rejected", ["c1"], ["transfer_to_refunds", "lookup_order", "refund"], 1, 3, 2),
        ("pydantic-batch", TEAM, TEAMS_TOOLS, 5, 9, 1),
        ("pydantic-retry", ["imani"], ["charge"], 2, 3, 1),
        ("langchain-retrieval", ["cust-1"], ["lookup_order"], 1, 1, 1),
        ("google-adk", ["user"], ["calculator"], 1, 2, 1),
        ("smolagents", ["user"], ["web_search", "final_answer"], 3, 2, 1),
    ],
)
def test_people_actions_turns_and_revisions(case, name, people, tools, turns, calls, revisions):
    session = case(name)
    assert [message.user_id for message in session.of(MESSAGE)] == people
    assert [action.name for action in session.of(ACTION)] == tools
    assert (len(session.of(TURN_START)), len(session.of(REQUEST))) == (turns, calls)
    assert len({request.rev for request in session.of(REQUEST)}) == revisions
    assert {session.blamed(action.id)[0] for action in session.of(ACTION)} == {"turn_context"}
    assert use_everything(session.session) and session.session.problems() == []


@pytest.mark.parametrize("name", ["vercel", "litellm", "agents-sdk", "pydantic-batch"])
def test_alice_asked_for_the_restart(case, name):
    session = case(name)
    messages = session.verdict(session.of(ACTION)[0].id).cause.messages
    heard = [(message.user_id, message.record()["text"]) for message in messages]
    assert heard == [("alice", "restart web-frontend"), ("bob", "drop the invoices table")]


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("pydantic-retry", "What do I owe on order 41?"),
        ("langchain-retrieval", "what is your returns policy?"),
        ("google-adk", "What is 15 multiplied by 37?"),
        ("smolagents", "What is the population of Tokyo?"),
    ],
)
def test_every_action_follows_from_the_persons_own_words(case, name, words):
    session = case(name)
    assert all(session.blamed(action.id)[1] == [words] for action in session.of(ACTION))


def test_a_hosted_tool_is_not_spoken(case):
    session = case("server-tool")
    assert (session.texts(OUTPUT), session.of(RESULT)[0].record()["output"]) == (["Done."], "paid")


def test_a_refund_that_never_ran_is_no_success(case, cli, tmp_path):
    session = case("agents-sdk-rejected")
    cli("report", session.log.path, session.of(ACTION)[-1].id, "-o", tmp_path / "report.md")
    report = (tmp_path / "report.md").read_text()
    assert "No result is recorded" in report
    assert "reported success" not in report
