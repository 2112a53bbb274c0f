"""A background response is one call, however it is fetched."""

import json

import pytest

import hansard_tui as hansard
from hansard_tui.record import background
from hansard_tui.storage.catalog import open_session
from hansard_tui.wire import parse_reply
from tests.loopback import sse
from tests.record.support import only, records, stored
from tests.record.test_capture import connect, httpx


def response(status):
    text = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]}
    fields = {"id": "resp_1", "object": "response", "model": "small", "status": status}
    return fields | {
        "output": [text] if status == "completed" else [],
        "error": status == "failed" and {"message": "x"},
    }


def client_that_gets(server, *bodies):
    bodies = [body if isinstance(body, bytes) else json.dumps(body).encode() for body in bodies]

    def answer(_):
        return httpx.Response(200, content=iter([bodies.pop(0)]), headers={"content-type": "application/json"})

    return hansard.capture(connect(server, http_client=httpx.Client(transport=httpx.MockTransport(answer))))


@pytest.mark.parametrize(("end", "status"), [("completed", "ok"), ("failed", "error"), ("cancelled", "incomplete")])
def test_polling_completes_the_call_once(session, server, end, status):
    client = client_that_gets(server, *map(response, ["queued", "in_progress", end, end]))
    with session.turn() as turn:
        client.responses.create(model="small", input="Hi", background=True)
        client.responses.retrieve("resp_1")
        assert records(session, "model.response") == []
        (client.responses.cancel if end == "cancelled" else client.responses.retrieve)("resp_1")
        client.responses.retrieve("resp_1")
        turn.output(text="Done.")
    session.close()
    reply = only(session, "model.response")
    assert (reply["status"], reply["call_id"], reply["turn_id"]) == (
        status,
        only(session, "model.request")["id"],
        turn.id,
    )
    assert json.loads(stored(session, reply["body"])) == response(end)
    assert ("call_id" in only(session, "agent.output")) == (end == "completed")


def test_a_stream_that_is_resumed_completes_the_call(session, server):
    begun = sse([{"type": "response.created", "response": response("queued")}])
    client = client_that_gets(server, begun, sse([{"type": "response.completed", "response": response("completed")}]))
    with session.turn():
        list(client.responses.create(model="small", input="Hi", background=True, stream=True))
    list(client.responses.retrieve("resp_1", stream=True, starting_after=0))
    reply = only(session, "model.response")
    assert (reply["status"], parse_reply(stored(session, reply["body"])).text) == ("ok", "Done.")


@pytest.mark.parametrize("same_process", [True, False])
def test_a_reply_that_comes_after_the_session_closed_is_added(cli, session, server, same_process):
    client = client_that_gets(server, *map(response, ["queued", "completed", "completed"]))
    with session, session.turn() as turn:
        client.responses.create(model="small", input="Hi", background=True)
    assert only(session, "model.response").items() >= {"status": "incomplete", "awaiting": "resp_1"}.items()
    if same_process:
        client.responses.retrieve("resp_1")
    background._awaited.clear()
    with hansard.session(path=session.dir.parent, agent="test", session_id=session.sid):
        client.responses.retrieve("resp_1")
        assert len(records(session, "model.response")) == 2
    view = open_session(session.dir).read_all().view()
    reply = view.response(*view.calls())
    assert (reply.status, reply.turn_id, cli("verify", session.dir)[0]) == ("ok", turn.id, 0)
