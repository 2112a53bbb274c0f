import shutil

from hansard_tui.wire.model import CHAT
from tests.gateway.model import reply
from tests.gateway.support import PROJECT, Recording, assistant, sessions, user
from tests.rerun.server import Server


def test_the_first_version_of_the_index_and_of_waiting_spans_is_taken_up(tmp_path):
    root = shutil.copytree(PROJECT / "tests/fixtures/stored/gateway-1", tmp_path / "root")
    never_forget = "from hansard_tui.record.derived import finder; finder.KEPT_S = 1e10"
    history = [user("I need a refund", name="bao"), assistant("Which order?"), user("8472", name="bao")]
    with Server(reply(CHAT, "Done.")) as upstream, Recording(root, upstream.url, never_forget) as gateway:
        gateway.send("/chat/completions", {"messages": history}).read()
    assert sorted(sorted(each.of("message", "user_id", "text")) for each in sessions(root)) == [
        [("amara", "Refund order 8472")],
        [("bao", "8472"), ("bao", "I need a refund")],
    ]
