"""Run by `test_sdk_versions.py`, in environments that have the SDKs' `aiohttp` extras."""

import anthropic
import openai
import pytest

import hansard_tui as hansard
from tests.record.support import only, stored
from tests.record.test_capture import APIS, ask_to_the_end, connect


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("api", APIS)
async def test_both_bodies_are_kept(session, server, api, stream):
    http = (openai if "openai" in api else anthropic).DefaultAioHttpClient()
    async with hansard.capture(connect(server, api, True, http_client=http)) as client:
        with session.turn():
            await ask_to_the_end(client, api, stream)
    bodies = [stored(session, only(session, kind)["body"]) for kind in ("model.request", "model.response")]
    assert (bodies, only(session, "model.response")["status"]) == ([*server.received, *server.sent], "ok")
