"""Builds small logs by hand, in memory or on disk."""

import json
from datetime import UTC, datetime, timedelta

from hansard_tui.attribution.rules import verdict_of
from hansard_tui.log.memory import MemoryLog
from hansard_tui.sessions.session import Session

START = datetime(2025, 3, 4, 9, tzinfo=UTC)


def at(seconds):
    return (START + timedelta(seconds=seconds)).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def encode(record):
    return json.dumps(record, separators=(",", ":")).encode() + b"\n"


class Story:
    """Events go to the agent's segment, and messages to their author's, unless `w` says otherwise."""

    def __init__(self, sid="s_test"):
        self.sid = sid
        self.segments = {}
        self.now = 0.0
        self.turn_id = None
        self._flushed = {}

    def add(self, type_, id_=None, *, t=None, w="w_agent", **fields):
        self.now = self.now + 0.1 if t is None else t
        segment = self.segments.setdefault(w, [])
        seq = len(segment) + 1
        id_ = id_ or f"e_{w}_{seq}"
        envelope = {"v": 3, "sid": self.sid, "w": w, "seq": seq, "id": id_, "ts": at(self.now), "mono": self.now}
        segment.append(envelope | {"type": type_} | fields)
        return id_

    def message(self, id_, user, text="go", **fields):
        return self.add("message", id_, **{"w": f"w_{user}", "user_id": user, "text": text} | fields)

    def turn(self, id_, context=None, **fields):
        self.turn_id = id_
        return self.add("turn.start", id_, turn_id=id_, context_message_ids=context, **fields)

    def action(self, id_, name="run", caused_by=None, **fields):
        own = {"turn_id": self.turn_id, "kind": "tool", "name": name, "args": {}, "caused_by": caused_by}
        return self.add("agent.action", id_, **own | fields)

    def result(self, action, status="ok", id_=None, **fields):
        own = {"turn_id": self.turn_id, "action_id": action, "status": status}
        return self.add("agent.action_result", id_, **own | fields)

    def output(self, id_, text="done", **fields):
        return self.add("agent.output", id_, **{"turn_id": self.turn_id, "text": text, "caused_by": None} | fields)

    def end(self, **fields):
        return self.add("turn.end", **{"turn_id": self.turn_id, "status": "ok"} | fields)

    def correct(self, target, field, value, id_=None, **fields):
        own = {"w": "w_fix", "target_id": target, "field": field, "value": value, "user_id": "dana", "reason": ""}
        return self.add("correction", id_, **own | fields)

    def close(self):
        for w in list(self.segments):
            self.add("writer.end", w=w, reason="complete")
        return self

    @property
    def records(self):
        return [record for segment in self.segments.values() for record in segment]

    def session(self):
        return session_of(self.records)

    def write(self, root):
        """Appends what is new since the last call, and gives the session's folder."""
        folder = root / self.sid
        folder.mkdir(parents=True, exist_ok=True)
        for w, segment in self.segments.items():
            with (folder / f"{w}.jsonl").open("ab") as file:
                file.write(b"".join(map(encode, segment[self._flushed.get(w, 0) :])))
            self._flushed[w] = len(segment)
        return folder


def session_of(records):
    log = MemoryLog()
    for record in records:
        log.append(record)
    return Session(log).read_all()


def plain_verdict(verdict):
    cause = verdict.cause
    candidates = [list(candidate) for candidate in cause.candidates]
    return {
        "method": cause.method,
        "confidence": cause.confidence,
        "candidates": candidates,
        "markers": [*verdict.markers],
    }


def verdicts(view):
    return {event.id: plain_verdict(verdict_of(view, event)) for event in view.attributed()}


def refund_story():
    story = Story()
    story.message("m_1", "amara", "Refund order 12", t=1)
    story.turn("t_1", ["m_1"])
    story.action("a_1", "refund", ["m_1"], args={"order_id": 12})
    story.result("a_1", output={"paid": True})
    story.output("e_out", "Refunded.")
    story.end()
    return story


HOSTILE = "[/x] x[i] [link=a] \x1b[31m \x1b]52;c;aGk=\x07 \x9b2J \u202eevil \u200b\n● forged\n│ ● forged"


def hostile_story():
    """Markup and control characters in every field that is shown."""
    story = Story()
    story.message("m_1", HOSTILE, HOSTILE, w="w_person")
    story.add("participant.join", user_id=HOSTILE, display_name=HOSTILE)
    story.turn("t_1")
    story.add("model.request", "e_call", turn_id="t_1", model=HOSTILE, rev=HOSTILE, rev_name=HOSTILE, api=HOSTILE)
    story.action("a_1", HOSTILE, args={HOSTILE: HOSTILE})
    story.result("a_1", HOSTILE, error=HOSTILE, output=HOSTILE)
    story.output("e_out", HOSTILE)
    story.end(status=HOSTILE)
    story.correct("m_1", HOSTILE, HOSTILE, reason=HOSTILE, user_id=HOSTILE)
    story.add(HOSTILE, HOSTILE, **{HOSTILE: HOSTILE})
    story.add("note", HOSTILE, text=HOSTILE)
    return story
