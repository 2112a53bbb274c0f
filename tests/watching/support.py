"""A follower that a test steps by hand, the real command, and a chat server on loopback."""

import json
import signal
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from pathlib import Path

from hansard_tui.watching.alarms import Alarms
from hansard_tui.watching.journal import Journal, journal_path
from hansard_tui.watching.message import alert_json
from hansard_tui.watching.root import RootFollower
from hansard_tui.watching.rules import Rule
from tests.logs import START, Story
from tests.loopback import Loopback

PATIENCE_S = 20


def until(condition, work=lambda: False):
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        if not work():
            time.sleep(0.005)


def refund(story, id_, amount=480, **fields):
    story.message(f"m_{id_}", "bao", f"Refund {amount} please")
    story.turn(f"t_{id_}", [f"m_{id_}"])
    story.action(id_, "refund", [f"m_{id_}"], args={"amount": amount}, **fields)
    return story


def live_story(sid, ago=0):
    story = Story(sid)
    story.now = time.time() - START.timestamp() - ago
    return story


class Watcher:
    def __init__(self, path, rules):
        self.alerts, self.troubles = [], {}
        self.journals = {Rule(text): Journal(journal_path(path, text)) for text in rules}
        alarms = Alarms(self.journals, lambda match: self.alerts.append(alert_json(match)), self.troubles.__setitem__)
        self.root = RootFollower(path, [alarms], lambda: None)

    @property
    def ids(self):
        return [alert["id"] for alert in self.alerts]

    def until(self, condition):
        until(condition, self.root.work)

    def hears(self, *ids):
        self.until(lambda: len(self.alerts) >= len(ids))
        assert self.ids == list(ids)

    def close(self):
        self.root.close()
        for journal in self.journals.values():
            journal.save()
            journal.close()


@contextmanager
def watching(path, *rules):
    with closing(Watcher(path, rules)) as watcher:
        watcher.until(lambda: watcher.root.is_listed and not watcher.root.left_to_read)
        yield watcher


@contextmanager
def command(*words, ending=signal.SIGTERM):
    """`hansard-tui watch`, once it has caught up. Afterwards `out` and `err` hold what it printed."""
    words = [sys.executable, "-m", "hansard_tui", "watch", *map(str, words)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(words, cwd=Path(__file__).parents[2], **pipes) as process:
        try:
            early = ""
            while "watching" not in early:
                line = process.stderr.readline()
                assert line, early
                early += line
            yield process
        finally:
            process.send_signal(ending)
            process.out, process.err = process.stdout.read(), early + process.stderr.read()


class Chat(Loopback):
    """Answers with each of `statuses` in turn, and then with `usual`."""

    def __init__(self, *statuses, usual=200):
        super().__init__("/hook/s3cr3t")
        self.statuses, self.usual = list(statuses), usual
        self.taken, self.refused = [], 0

    def respond(self, handler, body):
        status = self.statuses.pop(0) if self.statuses else self.usual
        if status == 200:
            self.taken.append(json.loads(body))
        else:
            self.refused += 1
        handler.send(status, [("location", f"{self.url}/elsewhere")], b"ok", 2)
