import html
import json
import re
import shlex
import shutil
import signal
import sys
from contextlib import closing
from pathlib import Path

import pytest

from hansard_tui.present.alerts import chat_json
from hansard_tui.watching import courier, receivers
from hansard_tui.watching.courier import Courier
from hansard_tui.watching.journal import Journal
from hansard_tui.watching.receivers import Command, NotDelivered, Webhook
from tests.conftest import INCIDENT
from tests.logs import HOSTILE, Story
from tests.watching.support import Chat, command, refund, until, watching

LARGE = "tool:refund amount>100"
APPEND = "import sys; open(sys.argv[1], 'a').write(sys.stdin.read())"


def alert(number, rule=LARGE):
    fields = {"sid": "s", "id": f"a_{number}", "ts": None, "rule": rule, "action": f"refund({number})"}
    return fields | {"headline": "bao asked.", "open": "hansard-tui s", "key": str(number), "raised": f"{number:06}"}


def test_each_receiver_gets_a_match_once_across_restarts(tmp_path):
    root, file = tmp_path / "root", tmp_path / "got"
    root.mkdir()
    with Chat(usual=503) as chat:
        words = [root, "--on", LARGE, "--json", "--webhook", chat.url]
        words += ["--exec", shlex.join([sys.executable, "-c", APPEND, str(file)])]
        with command(*words) as first:
            shutil.copytree(INCIDENT.parent, root, dirs_exist_ok=True)
            until(lambda: chat.refused and file.exists())
        chat.usual = 200
        with command(*words, ending=signal.SIGINT) as second:
            until(lambda: chat.taken)
        with command(*words, ending=signal.SIGKILL) as third:
            pass
    (printed,) = map(json.loads, first.out.splitlines())
    assert (first.returncode, second.returncode, second.out, third.out) == (0, 0, "", "")
    assert json.loads(file.read_text()) == printed
    assert printed["id"].startswith("a_06") and printed["answer"]["candidates"][0]["user_id"] == "bao"
    assert "it answered 503" in first.err and "kept for the next start" in first.err and "s3cr3t" not in first.err
    (message,) = chat.taken
    assert "amount=480" in message["text"] and "never saw" in message["text"]
    opening = shlex.split(html.unescape(message["text"].splitlines()[-1]))
    assert opening == ["hansard-tui", str(root.resolve() / "s_refunds"), "--at", printed["id"]]


def test_rules_come_from_the_users_settings_and_a_line_stays_one_line(tmp_path, home):
    (home / "config/hansard-tui").mkdir(parents=True)
    (tmp_path / "config.toml").write_text('[watch]\non = ["type:message"]')
    with Chat() as chat:
        (home / "config/hansard-tui/config.toml").write_text(f'[watch]\non = ["{LARGE}"]\nwebhook = "{chat.url}"')
        with command(tmp_path) as watch:
            story = refund(Story(), "a_1")
            story.add("participant.join", user_id="bao", display_name=HOSTILE)
            story.write(tmp_path)
            until(lambda: chat.taken)
    assert watch.out.count("\n") == 1 and "refund(amount=480)" in watch.out and "\x1b" not in watch.out


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ([], "give a rule"),
        (["--on", "tol:refund"], "did you mean tool"),
        (["--on", LARGE, "--exec", "no-such-program-here"], "no program"),
        (["--on", LARGE, "--exec", "cat > file"], "runs no shell"),
        (["--on", LARGE, "--webhook", "not a url"], "http or https"),
    ],
)
def test_mistakes_are_refused_at_the_start(tmp_path, cli, words, complaint):
    status, _, err = cli("watch", tmp_path, *words)
    assert status == 2 and complaint in err


def test_a_missing_path_and_a_second_watch_are_refused(tmp_path, cli):
    assert "no such file" in cli("watch", tmp_path / "typo", "--on", LARGE)[2]
    with watching(tmp_path, LARGE):
        assert "another watch" in cli("watch", tmp_path, "--on", LARGE)[2]


def test_log_text_mentions_and_links_nobody_and_holds_no_secret(tmp_path):
    bait = "<!channel> <@U1> @here #ops https://a.example/x www.b.example [c](d) 10.0.0.1"
    token, password = "ghp_" + "a1B2c3D4e5" * 3 + "a1B2c3", "Zx81kqpw77"
    story = Story("s @here c.example")
    story.add("participant.join", user_id="bao", display_name=bait)
    story.message("m_1", "bao", f"deploy with password={password}")
    story.message("m_2", "amara", "and lunch?")
    story.turn("t_1")
    story.action("<!here> $(x)", "deploy", args={"note": bait, "with": "x" * 40 + f" {token}", "password": password})
    with watching(tmp_path, "tool:deploy") as watcher:
        folder = story.write(tmp_path)
        watcher.until(lambda: watcher.alerts)
    assert "ghp_" not in str(watcher.alerts) and password.lower() not in str(watcher.alerts).lower()
    assert watcher.alerts[0]["answer"]["candidates"] == [{"user_id": "bao", "message_id": "m_1"}]
    message = chat_json(watcher.alerts)
    assert not re.search(r"[<>]|[@#]\w|://|\w\.example|\]\(|10\.0\.0\.1", json.dumps(message))
    opening = shlex.split(html.unescape(message["text"].splitlines()[-1]))
    assert opening[1:] == [str(folder.resolve()), "--at", "<!here> $(x)"]


def test_a_broken_chain_is_said(tmp_path):
    copy = shutil.copytree(INCIDENT.parent, tmp_path / "copy") / INCIDENT.name
    segment = min(copy.glob("w_01*"))
    segment.write_bytes(segment.read_bytes().replace(b'"amount":480', b'"amount":481'))
    (tmp_path / "root").mkdir()
    with watching(tmp_path / "root", LARGE) as watcher:
        copy.rename(tmp_path / "root" / copy.name)
        watcher.until(lambda: watcher.alerts)
    assert "chain broken" in chat_json(watcher.alerts)["text"] and "edited" in watcher.alerts[0]["chain_broken"]


def deliver_all(receiver, alerts):
    journal, warnings = Journal(), []
    for each in alerts:
        journal.post(each, [receiver.name])
    with closing(Courier(receiver, [journal], lambda: None, warnings.append)) as carrier:
        until(lambda: not journal.waiting(), carrier.work)
    return warnings


def test_a_failing_receiver_is_tried_again_and_order_is_kept(monkeypatch):
    monkeypatch.setattr(courier, "FIRST_RETRY_S", 0.01)
    with Chat(500, 429, 302) as chat:
        warnings = deliver_all(Webhook(chat.url), map(alert, range(3)))
    assert [message["matches"][0]["id"] for message in chat.taken] == ["a_0", "a_1", "a_2"]
    assert len(warnings) == 4 and "works again" in warnings[-1]


def test_a_flood_is_summarised_and_a_rare_rule_is_not_buried(tmp_path):
    flood = [*map(alert, range(1200)), alert(1200, "tool:drop_table")]
    with Chat() as chat:
        deliver_all(Webhook(chat.url), flood)
    assert [len(message["matches"]) for message in chat.taken] == [1000, 201]
    assert "200 of tool:refund" in chat.taken[1]["text"] and "refund(1200)" in chat.taken[1]["text"]
    deliver_all(Command(shlex.join([sys.executable, "-c", APPEND, str(tmp_path / "got")])), flood)
    summaries = map(json.loads, (tmp_path / "got").read_text().splitlines())
    assert [each for summary in summaries for each in summary["matches"]] == flood


def test_a_steady_stream_is_held_to_the_allowance(monkeypatch):
    monkeypatch.setattr(courier, "REFILL_S", 1e9)
    journal = Journal()
    with Chat() as chat, closing(Courier(Webhook(chat.url), [journal], lambda: None, print)) as carrier:
        for number in range(courier.BURST):
            journal.post(alert(number), ["webhook"])
            until(lambda: not journal.waiting(), carrier.work)
        journal.post(alert(99), ["webhook"])
        carrier.work()
    assert len(chat.taken) == courier.BURST and journal.waiting() == {"webhook": 1}


def test_a_slow_receiver_is_a_failure(monkeypatch):
    monkeypatch.setattr(receivers, "TIMEOUT_S", 0.2)
    with pytest.raises(NotDelivered, match="did not finish"):
        Command("sleep 30").deliver([alert(1)])
    with Chat() as chat, pytest.raises(NotDelivered, match="Timeout"):
        chat.respond = lambda *_: chat.released.wait()
        Webhook(chat.url).deliver([alert(1)])


def test_a_stored_journal_opens_whole(tmp_path):
    stored = shutil.copy(Path(__file__).parents[1] / "fixtures/stored/watch-1.db", tmp_path)
    with closing(Journal(Path(stored))) as journal:
        assert not journal.is_first_start and journal.is_reported("/sessions/s_stored", "a_1")
        assert journal.is_checked("/sessions/s_stored", "1:120:5")
        assert journal.history("/sessions/s_stored").sizes == {b"w_agent.jsonl": 120}
        assert [letter.alert for letter in journal.letters("webhook", 5)] == [alert(1)]
