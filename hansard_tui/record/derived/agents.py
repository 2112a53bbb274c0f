"""Hands each call of a session to the conversation builder: to the main agent, or to a subagent that a tool started."""

from collections.abc import Callable
from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from hansard_tui.conversation.agent import MAIN, Context, Conversation
from hansard_tui.conversation.calls import Asking, CallingAgent, Content, ModelCall, ToolRun
from hansard_tui.conversation.history import CallKey, Outline, outline
from hansard_tui.conversation.payload import Exchange, Place
from hansard_tui.log.events import ACTION, RESULT, Event, Record
from hansard_tui.record.derived.clues import DISTINCT_PASSAGE, Trail
from hansard_tui.record.stamps import new_id
from hansard_tui.wire import parse_request
from hansard_tui.wire.model import Item, Reply, Request, ToolCall


class ParsedRequest(Struct):
    """A request without its secrets. `Sent` says what the last three are."""

    request: Request | None
    trail: Trail | None
    at: datetime
    user: str | None
    trace: str | None = None
    subagent: str | None = None
    task: list[str] = []


def read_request(body: object, api: str) -> tuple[Request | None, Trail | None]:
    if not isinstance(body, dict):
        return None, None
    try:
        request = parse_request(body, api)
    except ValueError:
        return None, None
    return request, Trail(request, body)


class TracedRun(Struct):
    """A run of a tool, as a trace reports it."""

    call: ToolCall
    status: str
    outcome: Record  # `output`, `error` and `duration_ms`, as far as they are known
    start: datetime
    end: datetime
    trace: str
    subagent: str | None
    calls_on_wire: bool  # the model calls of its trace were recorded as they passed


class Step(Struct):
    agent: CallingAgent
    call: ModelCall
    asking: Asking
    parsed: ParsedRequest


class _Running(Struct):
    """A tool call that has no result yet."""

    context: Context
    prompts: list[str]  # its arguments that could be a subagent's


class _StoredElsewhere(Exchange):
    """The recorder writes a call's own two events, from the bytes."""

    def request_fields(self, place: Place) -> Record:
        return {}

    def request_body(self, place: Place, since_line: int) -> None:
        return None

    response_fields = response_body = request_fields


class Agents:
    def __init__(self, sid: str) -> None:
        self.tool_calls: dict[str, str] = {}  # the provider's id for each action
        self.tools: set[str] = set()
        self._conversation = Conversation(sid)
        self._main = CallingAgent(self._conversation, MAIN)
        self._subagents: dict[str, CallingAgent] = {}  # by the action that started each, where that is known
        self._long_replies: set[int] = set()  # their hashes; a person may well repeat a short one
        self._running: dict[str, _Running] = {}

    def ask(self, parsed: ParsedRequest) -> Step:
        key = new_id("k")
        content = _content(key, parsed.request, None)
        call = ModelCall(content, _StoredElsewhere(), key=key, start=parsed.at, end=None, user=parsed.user)
        call.trace, call.task_input = parsed.trace or key, _task_input(key, parsed.task)
        agent = self._agent(parsed.subagent or self._delegator(parsed.request))
        if _ends_in_prefill(content.outline, agent):
            content.outline.history = (content.outline.history or [])[:-1]
        # The builder knows a model's own words only within a trace, and on the wire each call has its own.
        for said in content.outline.history or ():
            if said.text_hash in self._long_replies and said.role == "user":
                agent.seen.replies.add((call.trace, said.text_hash))
        return Step(agent, call, agent.take_request(call), parsed)

    def answer(self, step: Step, reply: Reply | None, at: datetime, *, failed: bool) -> None:
        call, asked = step.call, step.call.content
        call.content = _content(call.key, None, reply)
        call.content.outline.history = None if asked.outline.history is None else []
        call.end, call.failed = at, failed
        asked.outline, asked.load = Outline(), _nothing  # the builder keeps it, and its text has been written
        step.agent.take_reply(call, step.asking)
        if reply and len(reply.text) >= DISTINCT_PASSAGE:
            self._long_replies.add(hash(reply.text))
        actions = [event for event in self._conversation.events if event.type == ACTION]
        for action, tool_call in zip(actions, reply.tool_calls if reply else (), strict=True):
            prompts = step.parsed.trail.delegated_by(tool_call) if step.parsed.trail else []
            self._running[action.id] = _Running(step.asking.turn.context, prompts)
            self.tools.add(tool_call.name)
            if tool_call.id:
                self.tool_calls[action.id] = tool_call.id

    def action_for(self, tool_call_id: str | None) -> str | None:
        """The latest, where a server repeats its ids."""
        return next((action for action, given in reversed(self.tool_calls.items()) if given == tool_call_id), None)

    def ran(self, ran: TracedRun) -> None:
        call = ran.call if self.action_for(ran.call.id) else replace(ran.call, id=None)
        when: Record = {"key": new_id("k"), "start": ran.start, "end": ran.end, "trace": ran.trace}
        run = ToolRun(CallKey.of(call), ran.status, lambda: call, ran.outcome.copy, **when)
        self._agent(ran.subagent).tool_run(run)

    def drain(self) -> list[Event]:
        events = self._conversation.drain()
        for event in events:
            if event.type == RESULT:
                self._running.pop(event.target or "", None)
        return events

    def _delegator(self, request: Request | None) -> str | None:
        """The running tool call whose argument this history opens with."""
        opening = next((item.text for item in request.history if item.role == "user"), "") if request else ""
        for action_id, running in self._running.items():
            if any(prompt in opening for prompt in running.prompts):
                return action_id
        return None

    def _agent(self, subagent: str | None) -> CallingAgent:
        if subagent is None:
            return self._main
        if subagent not in self._subagents:
            agent = self._subagents[subagent] = CallingAgent(self._conversation, subagent, subagent=True)
            if subagent in self._running:
                agent.inherited = self._running[subagent].context, subagent
        return self._subagents[subagent]


def _content(key: str, request: Request | None, reply: Reply | None) -> Content:
    return Content(key, 0, outline(request, reply, {}), lambda: (request, reply))


def _ends_in_prefill(made: Outline, agent: CallingAgent) -> bool:
    """The application has begun the reply to a new message, which is therefore not answered yet."""
    ending = (made.history or [])[-2:]
    return [said.role for said in ending] == ["user", "assistant"] and ending[0] not in agent.seen


def _nothing() -> tuple[None, None]:
    return None, None


def _task_input(key: str, texts: list[str]) -> Callable[[], Content] | None:
    if not texts:
        return None
    return lambda: _content(key, Request("", None, None, [Item("user", text, ()) for text in texts], [], {}), None)
