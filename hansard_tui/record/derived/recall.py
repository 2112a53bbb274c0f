"""Takes a session up again, after a restart or a long pause, by going through its last calls once more."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from hansard_tui.errors import ObjectError
from hansard_tui.log.decode import json_in
from hansard_tui.log.events import ACTION, MESSAGE, REQUEST, RESPONSE, RESULT, TURN_START, Record
from hansard_tui.log.objects import ObjectReader
from hansard_tui.log.segment import readable_records, segment_paths
from hansard_tui.record.derived.agents import Agents, ParsedRequest, Step, read_request
from hansard_tui.record.earlier import lines_with, records_with
from hansard_tui.wire import parse_reply

_CALLS_REPLAYED = 16


class SessionState:
    """What the builder knows of a session, and how that is named in the log."""

    def __init__(self, sid: str) -> None:
        self.agents = Agents(sid)
        self.logged_as: dict[str, str] = {}  # by the builder's id
        self.results: dict[str, tuple[str, str]] = {}  # the id and status of each action's, by its id in the log
        self.unanswered: dict[str, Step] = {}  # by the id of the request, for a reply that may yet be fetched
        self.calls = 0


def recall(folder: Path) -> SessionState:
    return _Recall(folder).run()


class _Recall:
    def __init__(self, folder: Path) -> None:
        self._state = SessionState(folder.name)
        self._folder = folder
        self._objects = ObjectReader(folder)
        self._records = sorted(_last_records(folder), key=lambda record: (str(record.get("ts")), record["seq"]))
        self._messages: dict[tuple[str | None, str | None], str] = {}  # the latest with each author and text
        self._contexts: dict[str, list[str] | None] = {}
        self._actions: defaultdict[str | None, list[str]] = defaultdict(list)  # by model call

    def run(self) -> SessionState:
        requests = [record["id"] for record in self._records if record["type"] == REQUEST and record.get("turn_id")]
        replayed = set(requests[-_CALLS_REPLAYED:])
        for record in self._records:
            if record["type"] == ACTION and record.get("call_id") in replayed:
                self._actions[record["call_id"]].append(record["id"])
        for record in self._records:
            kind = record["type"]
            if kind == MESSAGE:
                for author in (record.get("user_id"), None):
                    self._messages[author, record.get("text")] = record["id"]
            elif kind == TURN_START:
                self._contexts[record["id"]] = record.get("context_message_ids")
            elif kind == REQUEST and record["id"] in replayed:
                self._ask(record)
            elif kind == RESPONSE and record.get("call_id") in self._state.unanswered and "awaiting" not in record:
                self._answer(record)
            elif kind == RESULT and self._state.calls:
                self._state.results[record["action_id"]] = record["id"], record["status"]
        return self._state

    def _ask(self, record: Record) -> None:
        state, body = self._state, json_in(self._body(record))
        parsed = ParsedRequest(*read_request(body, record.get("api", "")), datetime.now(UTC), record.get("user_id"))
        parsed.trace, parsed.subagent = record.get("trace_id"), record.get("subagent")
        step = state.unanswered[record["id"]] = state.agents.ask(parsed)
        state.calls += 1
        state.logged_as[step.asking.request.id] = record["id"]
        for event in state.agents.drain():
            text = event.record().get("text") if event.type == MESSAGE else None
            if message := self._messages.get((event.user_id, text)) or self._messages.get((None, text)):
                state.logged_as[event.id] = message
        # The turn may have begun before the calls that are replayed, so its context is taken from the log.
        turn, context = step.asking.turn, self._context_of(record["turn_id"])
        known = {logged: made for made, logged in state.logged_as.items()}
        turn.context = context and [known.get(logged, logged) for logged in context]
        state.logged_as |= {logged: logged for logged in context or () if logged not in known}
        state.logged_as[turn.id] = record["turn_id"]

    def _context_of(self, turn_id: str) -> list[str] | None:
        if turn_id not in self._contexts:
            starts = (record for record in records_with(self._folder, turn_id) if record["type"] == TURN_START)
            start = next((record for record in starts if record["id"] == turn_id), {})
            self._contexts[turn_id] = start.get("context_message_ids")
        return self._contexts[turn_id]

    def _answer(self, record: Record) -> None:
        failed = record.get("status") != "ok"
        reply = None if failed or "body" not in record else parse_reply(self._body(record))
        step = self._state.unanswered.pop(record["call_id"])
        self._state.agents.answer(step, reply, datetime.now(UTC), failed=failed)
        actions = [event.id for event in self._state.agents.drain() if event.type == ACTION]
        self._state.logged_as |= zip(actions, self._actions[record["call_id"]], strict=False)

    def _body(self, record: Record) -> bytes:
        try:
            return self._objects.get(record.get("body", ""))
        except ObjectError:
            return b""


def _last_records(folder: Path) -> Iterator[Record]:
    """Latest first in each segment. They reach further back than the replay does, for the messages that it holds."""
    segments = sorted(segment_paths(folder), key=lambda path: path.stat().st_mtime)
    for path in segments[-2 * _CALLS_REPLAYED :]:
        calls = 0
        for record in readable_records(lines_with(path, b"{")):
            yield record
            calls += record["type"] == REQUEST
            if calls > 2 * _CALLS_REPLAYED:
                break
