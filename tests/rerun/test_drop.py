import json

import pytest

import hansard_tui as hansard
from hansard_tui.rerun.drop import OMITTED, Drop, exchanges
from hansard_tui.wire import parse_request
from hansard_tui.wire.model import CHAT, MESSAGES, RESPONSES
from tests.rerun.crowd import REQUEST, body_of, chatter, entries, faults, log_wire, record_crowd
from tests.rerun.recorded import APIS

TURNS = [*chatter(7), ("bao", REQUEST)]


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("place", [1, 2, 3])
def test_a_message_reply_or_result_is_left_out_and_nothing_else(rerun, server, root, api, place):
    action, ids = record_crowd(root, TURNS, api)
    _, printed, _ = rerun(action, "--drop", ids[place])
    expected = body_of(api, TURNS, "You help the staff.")
    key, gone = "input" if api == RESPONSES else "messages", entries(api, *TURNS[place], f"c{place}")
    expected[key] = [entry for entry in expected[key] if entry not in gone]
    assert server.seen[0].json == expected
    assert printed["calls"][0]["changes"][0]["old"] == TURNS[place][1]


@pytest.mark.parametrize("api", APIS)
def test_the_first_and_last_messages_leave_a_valid_request(rerun, server, root, api):
    action, ids = record_crowd(root, [*chatter(5), ("bao", REQUEST)], api)
    rerun(action, "--drop", ids[0], "--drop", ids[-1], "--drop", "c1")
    sent = server.seen[0]
    assert faults(sent.json) == [] and not any(word in sent.body.decode() for word in ("n0x", "n1x", REQUEST))


def test_one_of_several_messages_in_an_entry(rerun, server, root):
    with hansard.session(path=root, agent="bot") as session:
        hold = session.message(user_id="chidi", text="Hold everything until noon.")
        session.message(user_id="bao", text=REQUEST)
        action = log_wire(
            session, {"messages": [{"role": "user", "content": f"Hold everything until noon.\n{REQUEST}"}]}
        )
    rerun(action, "--drop", hold.id)
    assert server.seen[0].json == {"messages": [{"role": "user", "content": REQUEST}]}


def test_what_the_request_lacks_is_refused(rerun, server, root):
    action, ids = record_crowd(root, TURNS, lost=[3])
    status, _, err = rerun(action, "--drop", ids[3])
    assert (status, "that the request holds" in err, server.seen) == (2, True, [])


@pytest.mark.parametrize("api", [CHAT, MESSAGES])
def test_one_of_two_calls_in_a_reply(api):
    (first, answered), (second, also) = (entries(api, "tool", text, text) for text in ("one", "two"))
    if api == CHAT:
        history = [first | {"tool_calls": first["tool_calls"] + second["tool_calls"]}, answered, also]
    else:
        asked = first | {"content": first["content"] + second["content"][1:]}
        history = [asked, answered | {"content": answered["content"] + also["content"]}]
    body = json.loads(json.dumps({"messages": [{"role": "user", "content": OMITTED}, *history]}))
    request = parse_request(body, api)
    Drop(body, request, [], exchanges(request)[:1]).apply()
    assert body["messages"][1:] == [second, also]
