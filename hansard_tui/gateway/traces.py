"""Adds a trace to its sessions. It is read as any trace file is, and its steps then go the way that calls do."""

from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from operator import itemgetter
from pathlib import Path

from hansard_tui.conversation.agent import MAIN, RETURNED
from hansard_tui.conversation.values import present
from hansard_tui.log.decode import loads
from hansard_tui.log.events import RESPONSE, RESULT, Event
from hansard_tui.record.derived.agents import TracedRun
from hansard_tui.record.derived.clues import mark
from hansard_tui.record.derived.sent import Sent, session_id_for
from hansard_tui.record.derived.switchboard import PendingCall, Switchboard
from hansard_tui.record.exchange import Outcome
from hansard_tui.record.scope import Details
from hansard_tui.record.stamps import new_id
from hansard_tui.record.syncing import logger
from hansard_tui.sources.otlp.log import TraceLog
from hansard_tui.wire import parse_reply
from hansard_tui.wire.model import CHAT, Reply, ToolCall


def add_trace(switchboard: Switchboard, trace: str, file: Path) -> None:
    """On return, all that it adds is on the disk itself. Adding a span again changes nothing."""
    log = TraceLog(file, file.stem)
    try:
        _Trace(switchboard, trace, log).add()
    finally:
        log.close()


class _Trace:
    def __init__(self, switchboard: Switchboard, trace: str, log: TraceLog) -> None:
        self._switchboard = switchboard
        self._trace = trace or new_id("trace")  # for log records that belong to none
        self._log = log
        self._events: dict[str, Event] = {}
        while log.progress < 1:
            generation, events = log.generation, log.read()
            if generation != log.generation:
                self._events.clear()
            self._events |= {event.id: event for event in events}
        self._mark = mark("trace", self._trace)
        self._sid = switchboard.session_with(self._mark)  # of the step before
        self._touched: set[str] = set()
        self._pending: dict[str | None, PendingCall] = {}
        self._hosted: set[str] = set()
        self._is_on_wire = False

    def add(self) -> None:
        for problem in self._log.problems():
            logger.warning("hansard-tui: in trace %s, %s", self._trace, problem.text)
        for _, step in sorted(self._steps(), key=itemgetter(0)):
            step()
            self._touched.update(filter(None, [self._sid]))
        for sid in self._touched:
            self._switchboard.sync(sid)

    def _steps(self) -> list[tuple[datetime, Callable[[], None]]]:
        steps: list[tuple[datetime, Callable[[], None]]] = []
        for response in self._of_type(RESPONSE):
            request = self._events[response.target or ""]
            began = _time(request)
            ended = max(began, _time(response))
            steps.append((began, partial(self._ask, request, response, began, ended)))
            steps.append((ended, partial(self._answer, response, ended)))
        first_call = min((at for at, _ in steps), default=None)  # which tells the session
        for result in self._of_type(RESULT):
            has_span = result.status != RETURNED or "duration_ms" in result.record()  # else a history will show it
            if has_span and result.target in self._events:
                steps.append((max(filter(None, (_time(result), first_call))), partial(self._run, result)))
        return steps

    def _of_type(self, kind: str) -> list[Event]:
        return [event for event in self._events.values() if event.type == kind]

    def _ask(self, request: Event, response: Event, began: datetime, ended: datetime) -> None:
        switchboard, record = self._switchboard, request.record()
        reply = parse_reply(self._log.body(response) or b"{}")
        reply.usage = reply.usage or response.record().get("usage") or {}
        self._hosted.update(reply.hosted)
        marks = [mark("span", self._trace, request.id), self._mark]
        if known := switchboard.session_with(marks[0]):
            self._sid = known
            return
        body = self._log.body(request)
        details = Details(provider=record.get("provider"), user_id=request.user_id)
        sent = Sent(body and loads(body), record.get("api", CHAT), {}, details, began)
        if twin := switchboard.twin(sent, reply, ended, failed=response.failed, marks=marks):
            self._sid, self._is_on_wire = twin, True
            return
        named = record.get("conversation_id")
        sent.sid = self._sid if self._is_on_wire or not named else session_id_for(named)
        sent.trace, sent.subagent = self._trace, self._subagent(request)
        sent.fields = present(span_id=record.get("span_id"), model=record.get("model"))
        sent.task = [] if body else self._context_of(request)
        pending = self._pending[request.id] = switchboard.begin(sent)
        pending.marks = marks
        self._sid = pending.session.recorder.sid

    def _answer(self, response: Event, at: datetime) -> None:
        pending = self._pending.pop(response.target, None)
        if pending is None:
            return
        record, body = response.record(), self._log.body(response)
        pending.opened.call.reply = Reply(model=record.get("model"), usage=record.get("usage") or {})
        outcome = Outcome(body and loads(body), None, {}, record.get("error"), response.status)
        self._switchboard.end(pending, outcome, at)

    def _run(self, result: Event) -> None:
        action = self._events[result.target or ""]
        call = ToolCall(action.name or "", action.record().get("args"), action.id.removeprefix("a_"))
        if call.id in self._hosted:
            return
        outcome = {name: value for name, value in result.record().items() if name in ("output", "error", "duration_ms")}
        marks = [mark("span", self._trace, result.id), self._mark]
        if self._switchboard.session_with(marks[0]):
            return
        self._sid = self._sid or new_id("s")
        times = _time(action), _time(result)
        status = result.status or RETURNED
        ran = TracedRun(call, status, outcome, *times, self._trace, self._subagent(action), self._is_on_wire)
        self._switchboard.tool_ran(self._sid, ran, marks)

    def _subagent(self, event: Event) -> str | None:
        """The action that started it, if that is known."""
        if event.w.startswith(MAIN):
            return None
        turn = self._events.get(event.turn_id or "")
        return (turn and turn.target) or event.w

    def _context_of(self, request: Event) -> list[str]:
        turn = self._events.get(request.turn_id or "")
        return [self._events[message].record()["text"] for message in (turn and turn.causes) or ()]


def _time(event: Event) -> datetime:
    return event.ts or datetime.now(UTC)
