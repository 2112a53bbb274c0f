"""A background response is one call, whose reply comes with a later request."""

import json
from contextlib import contextmanager

import openai
import pytest

import hansard_tui as hansard
from hansard_tui.record.derived.inprocess import close_all
from hansard_tui.wire.model import RESPONSES
from tests.gateway.model import reply
from tests.gateway.support import Recording, sessions
from tests.rerun.server import Server

QUEUED = b'{"id": "resp_1", "object": "response", "status": "queued", "output": []}'
ASKS = json.loads(reply(RESPONSES, calls=[("refund", {"order": 8472})])) | {"id": "resp_1"}


@contextmanager
def through_the_gateway(root, server):
    with Recording(root, server.url) as gateway:
        yield openai.OpenAI(base_url=f"{gateway.url}/v1", api_key="dummy")


@contextmanager
def in_process(root, server):
    yield hansard.capture(openai.OpenAI(base_url=server.url, api_key="dummy"), path=root)
    close_all()


def fetch_and_go_on(client):
    *_, fetched = [client.responses.retrieve("resp_1") for _ in range(3)]
    result = {"type": "function_call_output", "call_id": fetched.output[0].call_id, "output": "done"}
    client.responses.create(model="m", previous_response_id="resp_1", input=[result])


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize("recorded", [through_the_gateway, in_process])
def test_its_reply_and_actions_are_recorded_once(tmp_path, cli, recorded, restarts):
    with Server() as server:
        server.script = [QUEUED, QUEUED, *[json.dumps(ASKS).encode()] * 2, reply(RESPONSES, "Refunded.")]
        with recorded(tmp_path, server) as client:
            client.responses.create(model="m", input="Refund 8472", user="bao", background=True)
            if not restarts:
                fetch_and_go_on(client)
        if restarts:
            with recorded(tmp_path, server) as client:
                fetch_and_go_on(client)
    [logged] = sessions(tmp_path)
    first, second = logged.of("model.request", "id")
    assert logged.of("model.response", "call_id", "status") == [(first, "incomplete"), (first, "ok"), (second, "ok")]
    assert logged.could_see() == [[("bao", "Refund 8472")]]
    assert (logged.of("action", "name", "call_id"), logged.of("action_result", "output")) == (
        [("refund", first)],
        ["done"],
    )
    assert cli("verify", logged.folder)[0] == 0
