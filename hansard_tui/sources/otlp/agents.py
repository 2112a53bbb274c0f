"""Hands each step to the agent that took it, as a model call or a tool run."""

from datetime import UTC, datetime
from functools import partial
from typing import Any

from msgspec import Struct

from hansard_tui.conversation.agent import MAIN, Conversation, ToolUse
from hansard_tui.conversation.calls import CallingAgent, Content, ModelCall, ToolRun, Use
from hansard_tui.conversation.history import CallKey, ItemKey
from hansard_tui.conversation.payload import Exchange, Place
from hansard_tui.conversation.values import present
from hansard_tui.log.events import MESSAGE, NOTE, REQUEST, TURN_START, UNNAMED, Event, Record
from hansard_tui.log.tail import LineTail
from hansard_tui.sources.otlp import bodies, tools
from hansard_tui.sources.otlp.records import label
from hansard_tui.sources.otlp.spans import Span, SpanReader, has_holes
from hansard_tui.sources.otlp.steps import Step
from hansard_tui.wire import parse_request
from hansard_tui.wire.content import decoded
from hansard_tui.wire.model import CHAT, Reply, Request, ToolCall


class Unsettled(Struct):
    """A step that was taken before all of its ancestors were written."""

    agent: CallingAgent
    events: list[Event]


class TracedAgents:
    """Builds the events of steps that are added in order."""

    def __init__(self, sid: str, reader: SpanReader) -> None:
        self.conversation = Conversation(sid)
        self.last: Step | None = None
        self._reader = reader
        self._places: dict[LineTail, Place] = {}
        self._main: dict[str | None, CallingAgent] = {}  # by conversation id
        self._latest: CallingAgent | None = None
        self._subagents: dict[Span, CallingAgent] = {}
        self._runs: dict[Span, ToolUse] = {}
        self._by_name: dict[str, CallingAgent] = {}
        self._by_agent_span: dict[Span | None, CallingAgent] = {}
        self._unsettled: dict[Span, Unsettled] = {}
        self._likely: dict[str, LikelySubagents] = {}  # by trace

    def add(self, step: Step) -> None:
        """Raises ValueError or OSError if its file no longer holds it."""
        span = step.span
        conversation = self.conversation
        agent = self._agent_of(step)
        piece = span.place
        if piece.tail not in self._places:
            self._places[piece.tail] = Place(conversation.sid, piece.tail.path.name)
        conversation.place, conversation.line = self._places[piece.tail], piece.line
        self.last, count = step, len(conversation.events)
        if span.asked:
            self._runs[span] = agent.tool_run(self._run(step, span.asked))
            self._by_name[agent.name] = agent
        else:
            agent.model_call(self._call(step))
            self._by_agent_span[step.scope.agent] = agent
        if step.scope.missing:
            self._unsettled[span] = Unsettled(agent, conversation.events[count:])

    def settle(self, before: Step, now: Step) -> list[Event] | None:
        """Take in what a late ancestor says about a step, and give the events whose user it names.

        None if it may change more than that, so that all must be built again.
        """
        taken = self._unsettled.get(now.span)
        if taken is None or (before.content, before.delegator) != (now.content, now.delegator):
            return None
        if not _rests_on_history(now, taken) or not self._has_conversation(taken.agent, now.conversation):
            return None
        if before.user == now.user or now.span.asked:
            return []
        history = now.content.outline.history or []
        heard = [event for event in taken.events if event.type in (MESSAGE, NOTE)]
        latest = [f"m_{now.content.id}.{len(history) - 1}"] if history[-1].role == "user" else []
        if before.user or [event.id for event in heard] != latest:  # who spoke may decide whose the others are
            return None
        if heard and (heard[0].user_id != UNNAMED or self._signed(history[-1], now)):
            return None
        return heard + [event for event in taken.events if event.type == REQUEST]

    def _signed(self, said: ItemKey, step: Step) -> bool:
        """Whether a message may begin with its user's name, which would then be taken off."""
        text = self._reader.texts.get(said)
        return text is None or (step.user or "").casefold() in text.casefold()

    def _has_conversation(self, agent: CallingAgent, conversation: str | None) -> bool:
        if conversation not in self._main and self._main.get(None) is agent:
            self._main[conversation] = self._main.pop(None)
        return conversation is None or self._main.get(conversation) is agent

    def _call(self, step: Step) -> ModelCall:
        span, said = step.span, step.content
        exchange = SpanCall(step, self._reader)
        return ModelCall(
            SpanContent(said.id, said.place.line, said.outline, exchange.parsed, self._reader.texts),
            exchange,
            span.model or said.model,
            span.answered_by or said.answered_by,
            said.rev,
            failed=span.failed,
            **self._placed(step),
        )

    def _run(self, step: Step, asked: CallKey) -> ToolRun:
        run = SpanRun(step, self._reader)
        return ToolRun(asked, step.content.status, run.call, run.result, **self._placed(step))

    def _placed(self, step: Step) -> dict[str, Any]:
        """The fields that a call and a run both have."""
        span, given = step.span, step.scope.input
        return {
            "key": span.id,
            "start": _moment(span.start),
            "end": _moment(step.end),
            "user": step.user,
            "trace": span.trace,
            "task": step.scope.agent,
            "task_input": partial(self._task_input, given) if given else None,
        }

    def _task_input(self, span: Span) -> Content:
        return Content(span.id, span.place.line, self._reader.task(span), partial(self._reader.parsed, span))

    def _agent_of(self, step: Step) -> CallingAgent:
        if step.delegator:
            if step.delegator not in self._subagents:
                self._subagents[step.delegator] = self._subagent(step, step.delegator)
            return self._subagents[step.delegator]
        agent = self._main_agent(step.conversation)
        if step.scope.missing is None:
            return agent
        if step.span.trace not in self._likely:
            self._likely[step.span.trace] = LikelySubagents()
        return self._likely[step.span.trace].agent_of(step, agent)

    def _main_agent(self, conversation: str | None) -> CallingAgent:
        """Steps with and without a conversation meet only in a growing file, where the id comes with a late parent."""
        agents = self._main
        if conversation is None and self._latest:
            return self._latest
        if conversation not in agents:
            name = f"{MAIN}-{len(agents) + 1}" if agents else MAIN
            agents[conversation] = agents.pop(None) if None in agents else CallingAgent(self.conversation, name)
        self._latest = agents[conversation]
        return self._latest

    def _subagent(self, step: Step, delegator: Span) -> CallingAgent:
        agent = _new_subagent(self.conversation, step)
        outer = step.scope.outer_agent
        if delegator in self._runs:
            use = self._runs[delegator]
            agent.parent = self._by_name[use.action.w]
            agent.inherited = use.turn.context, use.action.id
        elif outer and outer in self._by_agent_span:
            agent.parent = self._by_agent_span[outer]
            turn = agent.parent.by_task.get((step.span.trace, outer))
            agent.inherited = turn.context if turn else None, None
        return agent


class LikelySubagents:
    """A tool's span is written after the calls of the subagent that ran in it. Until then, they are told apart so:

    a call with a new history and another parent, made while a tool call waits for its result, is a subagent's.
    """

    def __init__(self) -> None:
        self._parents: set[str | None] = set()  # of the main agent's calls
        self._by_opening: dict[ItemKey, CallingAgent] = {}

    def agent_of(self, step: Step, main: CallingAgent) -> CallingAgent:
        trace, asked, history = step.span.trace, step.span.asked, step.content.outline.history
        if asked:
            for agent in reversed(self._by_opening.values()):
                if any(_may_be(use, asked.id, asked.tool) for use in agent.unanswered(trace)):
                    return agent
            return main
        if history and history[0] in self._by_opening:
            return self._by_opening[history[0]]
        is_new = history and all(said.role == "user" and said not in main.seen for said in history)
        waiting = main.unanswered(trace) if is_new and step.scope.missing not in self._parents else []
        if not (waiting and history):
            self._parents.add(step.scope.missing)
            return main
        agent = self._by_opening[history[0]] = _new_subagent(main.conversation, step)
        agent.parent, made = main, waiting[-1].made
        agent.inherited = made.turn.context, made.action.id if len(waiting) == 1 else None
        return agent


def _may_be(use: Use, call_id: str | None, tool: str) -> bool:
    return use.asked.id == call_id if call_id and use.asked.id else use.asked.tool == tool


def _new_subagent(conversation: Conversation, first: Step) -> CallingAgent:
    return CallingAgent(conversation, f"sub-{first.span.id}", subagent=True)


def _rests_on_history(step: Step, taken: Unsettled) -> bool:
    """Whether a step's turn is what it is, whatever agent's span turns out to be around it."""
    if taken.agent.subagent:
        return False
    if step.span.asked:
        return not any(event.type == TURN_START for event in taken.events)
    return not step.span.failed and any(said.role == "user" for said in step.content.outline.history or ())


class SpanContent(Content, gc=False):
    kept: dict[ItemKey, str]

    def text(self, index: int) -> str:
        return self.kept.get((self.outline.history or [])[index]) or Content.text(self, index)


class SpanRun(Struct, gc=False):
    step: Step
    reader: SpanReader

    def call(self) -> ToolCall:
        details = self.reader.details(self.step.content)
        return tools.tool_call(details.attributes, details.layout, details.name)

    def result(self) -> Record:
        details = self.reader.details(self.step.content)
        output = tools.returned(details.attributes, details.layout)
        return present(output=output, error=details.error or None, duration_ms=_took(self.step))


class SpanCall(Exchange):
    __slots__ = ("_reader", "_step")

    def __init__(self, step: Step, reader: SpanReader) -> None:
        self._step = step
        self._reader = reader

    def parsed(self) -> tuple[Request | None, Reply | None]:
        return self._reader.parsed(self._step.content)

    def request_fields(self, place: Place) -> Record:
        span, said = self._step.span, self._reader.details(self._step.content)
        found = self._reader.details(span).attributes
        provider = label(found, "gen_ai.provider.name", "gen_ai.system", "llm.provider", "llm.system")
        sent = self._reader.bodies.sent(said.attributes, said.layout) if "input.value" in said.attributes else None
        api = parse_request(decoded(said.attributes["input.value"])).api if sent and sent.is_whole else CHAT
        ids = present(trace_id=span.trace, span_id=span.id, conversation_id=self._step.conversation)
        return present(api=api, provider=provider) | ids

    def response_fields(self, place: Place) -> Record:
        own, said = self._reader.details(self._step.span), self._reader.details(self._step.content)
        usage = bodies.token_counts(own.attributes) or bodies.token_counts(said.attributes)
        return present(usage=usage, latency_ms=_took(self._step), error=own.error or None)

    def request_body(self, place: Place, since_line: int) -> Record | None:
        said = self._reader.details(self._step.content)
        sent = self._reader.bodies.sent(said.attributes, said.layout)
        if sent is None or has_holes(said, sent):
            return None
        return bodies.request_body(said.attributes, said.layout, sent)

    def response_body(self, place: Place) -> Record | None:
        said, reply = self._reader.details(self._step.content), self.parsed()[1]
        if reply is None:
            return None
        as_recorded = bodies.whole_reply(said.attributes, said.layout)
        return as_recorded or bodies.response_body(said.attributes, said.layout, reply)


def _moment(nanoseconds: int) -> datetime | None:
    """A float holds each microsecond of any time that is credible."""
    return datetime.fromtimestamp(nanoseconds // 1000 / 1e6, UTC) if nanoseconds > 0 else None


def _took(step: Step) -> float | None:
    return (step.end - step.span.start) / 1e6 if 0 < step.span.start <= step.end else None
