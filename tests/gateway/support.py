"""The real command on loopback, and what it leaves in a root."""

import http.client
import json
import os
import re
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

from hansard_tui.log.objects import ObjectReader

PROJECT = Path(__file__).parents[2]
RECORD = [sys.executable, "-m", "hansard_tui", "record"]
KEY = "k7Qm2Zx9Lp4Tr8Vb3Nc6Hd1Jf5Wg0Ys"  # of no known shape


def environment(**more):
    """Without this machine's own keys, base URLs and proxies."""
    kept = {name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ}
    return kept | {"PYTHONPATH": str(PROJECT), "OPENAI_API_KEY": KEY, "ANTHROPIC_API_KEY": KEY} | more


class Recording:
    """`record` without a command. `prelude` is Python that runs in its process first."""

    def __init__(self, root, upstream=None, prelude="", **variables):
        options = ["--root", root, "--port", "0", *(["--upstream", upstream] if upstream else [])]
        program = [sys.executable, "-c", f"{prelude}\nfrom hansard_tui.cli import script\nscript()", "record"]
        self.process = subprocess.Popen(
            [*program, *map(str, options)], env=environment(**variables), stderr=subprocess.PIPE, text=True
        )
        line = self.process.stderr.readline()
        assert "listening on http://127.0.0.1:" in line, line + self.process.stderr.read()
        self.url = re.search(r"http://\S+", line)[0]
        self.port = urlsplit(self.url).port
        self.said = None

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=20)

    def send(self, path, body, headers=None, method="POST"):
        connection = self.connect()
        connection.request(method, path, json.dumps(body) if isinstance(body, dict) else body, headers or {})
        return connection.getresponse()

    def stop(self):
        if self.said is None:
            self.process.terminate()
            self.said = self.process.communicate(timeout=60)[1]

    def kill(self):
        self.process.kill()
        self.stop()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
        assert "Traceback" not in self.said, self.said


class Logged:
    def __init__(self, folder):
        self.folder = folder
        lines = [line for path in sorted(folder.glob("*.jsonl")) for line in path.read_bytes().splitlines()]
        self.records = list(map(json.loads, lines))

    def of(self, kind, *fields):
        found = [record for record in self.records if record["type"].removeprefix("agent.") == kind]
        if len(fields) == 1:
            return [record.get(fields[0]) for record in found]
        return [tuple(map(record.get, fields)) for record in found] if fields else found

    def bodies(self, kind):
        return [ObjectReader(self.folder).get(ref) for ref in self.of(kind, "body")]

    def could_see(self):
        """For each action, the authors and texts in its turn's context."""
        said = {record["id"]: (record["user_id"], record["text"]) for record in self.of("message")}
        contexts = dict(self.of("turn.start", "id", "context_message_ids"))
        return [[said[message] for message in contexts[turn] or ()] for turn in self.of("action", "turn_id")]


def sessions(root):
    return [Logged(folder) for folder in sorted(Path(root).iterdir()) if any(folder.glob("*.jsonl"))]


def everything_stored(root):
    """All the bytes of a root, with its objects unpacked."""
    stored = [path.read_bytes() for path in root.rglob("*") if path.is_file()]
    for path in root.rglob("*.zst"):
        session = path.parents[1] if path.parent.name == "objects" else root / "any"
        stored.append(ObjectReader(session).get(f"sha256:{path.stem}"))
    return b"".join(stored)


def user(text, **more):
    return {"role": "user", "content": text, **more}


def assistant(text):
    return {"role": "assistant", "content": text}
