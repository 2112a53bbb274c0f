import json
import os
import subprocess
import sys
from pathlib import Path

from hansard_tui.attribution.rules import cause_of
from hansard_tui.storage.catalog import open_session
from tests.record.server import Answer
from tests.record.support import chat_reply

EXAMPLES = Path(__file__).parents[2] / "examples"


def caught_up(session):
    session.read_all()
    assert session.problems() == []
    return session.view()


def test_the_short_program_records_a_traceable_refund(tmp_path):
    subprocess.run([sys.executable, EXAMPLES / "record.py", tmp_path], check=True)
    view = caught_up(open_session(next(tmp_path.glob("s_*"))))
    refund = view.attributed()[0]
    assert [message.user_id for message in cause_of(view, refund).messages] == ["amara"]
    assert (view.call_of(refund), view.call_is_inferred(refund)) == (view.calls()[0], False)


def test_the_openai_agents_calls_and_revisions_can_be_followed_live(tmp_path, server):
    server.script = [Answer(body=json.dumps(chat_reply(refund={"order_id": 8472})).encode())]
    prompt = tmp_path / "prompt.txt"
    command = [sys.executable, EXAMPLES / "openai_agent.py", "--model", "small", "--root", tmp_path, "--prompt", prompt]
    environment = os.environ | {"OPENAI_BASE_URL": server.url, "OPENAI_API_KEY": "dummy"}
    with subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as agent:
        session = open_session(Path(agent.stdout.readline().strip().partition("hansard-tui ")[2]))
        for limit, calls, revisions in ((50, 2, 1), (500, 3, 2)):
            prompt.write_text(f"Refund up to ${limit}.")
            print("amara: refund order 8472", file=agent.stdin, flush=True)
            assert agent.stdout.readline() == "Hello.\n"
            session.advance()
            view = caught_up(session)
            assert (len(view.calls()), len({call.rev for call in view.calls()})) == (calls, revisions)
            assert session.log.live
    links = [(view.call_of(event), view.call_is_inferred(event)) for event in view.attributed()]
    assert links == [(call, False) for call in view.calls()]
    assert [view.log.body(call) for call in view.calls()] == server.received
