"""Hands each step to the agent that took it, as a model call or a tool run."""

from functools import partial

from hansard_tui.conversation.agent import MAIN, Conversation, Revisions, ToolUse
from hansard_tui.conversation.calls import CallingAgent, Content, ModelCall, ToolRun
from hansard_tui.conversation.history import Asked, Said, outline
from hansard_tui.conversation.payload import Exchange, Place
from hansard_tui.conversation.values import present
from hansard_tui.log.events import Record
from hansard_tui.log.tail import LineTail
from hansard_tui.sources.otlp import bodies
from hansard_tui.sources.otlp.index import Step
from hansard_tui.sources.otlp.spans import MODEL, Span, first, label, moment
from hansard_tui.wire import parse_reply, parse_request
from hansard_tui.wire.content import decoded
from hansard_tui.wire.model import CHAT, Reply, Request, ToolCall

_ARGUMENTS = ("gen_ai.tool.call.arguments", "gcp.vertex.agent.tool_call_args", "traceloop.entity.input", "input.value")
_RESULT = ("gen_ai.tool.call.result", "gcp.vertex.agent.tool_response", "traceloop.entity.output", "output.value")


class SpanContents:
    """What has been worked out of each span, which holds however often the events are built."""

    def __init__(self, revisions: Revisions) -> None:
        self._revisions = revisions
        self._contents: dict[Span, Content] = {}
        self._said: dict[Said, Said] = {}
        self._models: dict[Span, tuple[str | None, str | None]] = {}
        self.revs: dict[Span, str | None] = {}

    def content(self, span: Span) -> Content:
        if span not in self._contents:
            request, reply = _parsed(span)
            made = outline(request, reply, self._said)
            self._contents[span] = Content(span.id, span.line, made, partial(_parsed, span))
            self.revs[span] = self._revision(span, request)
        return self._contents[span]

    def models(self, span: Span) -> tuple[str | None, str | None]:
        """The one that was asked, and the one that answered."""
        if span not in self._models:
            found = span.details.attributes
            self._models[span] = bodies.model_asked(found), bodies.model_answered(found)
        return self._models[span]

    def _revision(self, span: Span, request: Request | None) -> str | None:
        found = span.details.attributes
        if request is None:
            prompt = bodies.system_instructions(found)
            return self._revisions.add(prompt, bodies.settings(found), list(bodies.tools(found))) if prompt else None
        if span.details.dropped and request.system is None:
            return None
        return self._revisions.add(request.system, request.settings, request.tools)


class TracedAgents:
    """Builds the events of steps that are added in order."""

    def __init__(self, sid: str, contents: SpanContents) -> None:
        self.conversation = Conversation(sid)
        self.last: Step | None = None
        self._contents = contents
        self._places: dict[LineTail, Place] = {}
        self._main: dict[str | None, CallingAgent] = {}  # by conversation id
        self._latest: CallingAgent | None = None
        self._subagents: dict[Span, CallingAgent] = {}
        self._runs: dict[Span, tuple[CallingAgent, ToolUse]] = {}
        self._by_agent_span: dict[Span | None, CallingAgent] = {}

    def add(self, step: Step) -> None:
        span, task, agent, contents = step.span, step.scope.agent, self._agent_of(step), self._contents
        if span.tail not in self._places:
            self._places[span.tail] = Place(self.conversation.sid, span.tail.path.name)
        self.conversation.place, self.conversation.line = self._places[span.tail], span.line
        common: Record = {"key": span.id, "start": moment(span.start), "end": moment(span.end), "trace": span.trace}
        common |= {"failed": span.failed, "user": step.scope.user, "task": task}
        if task and task.has_history:
            common["task_input"] = partial(contents.content, task)
        if span.kind == MODEL:
            content = contents.content(step.content)
            model, answered_by = contents.models(span)
            agent.model_call(
                ModelCall(content, SpanCall(step), model, answered_by, contents.revs[step.content], **common)
            )
            self._by_agent_span[task] = agent
        else:
            asked, status = Asked.of(_tool_call(span)), "error" if span.failed else "ok"
            run = ToolRun(asked, status, partial(_tool_call, span), partial(_tool_result, span), **common)
            self._runs[span] = agent, agent.tool_run(run)
        self.last = step

    def _agent_of(self, step: Step) -> CallingAgent:
        if step.delegator is None:
            return self._main_agent(step.scope.conversation)
        if step.delegator not in self._subagents:
            self._subagents[step.delegator] = self._subagent(step, step.delegator)
        return self._subagents[step.delegator]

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
        agent = CallingAgent(self.conversation, f"sub-{delegator.id}", subagent=True)
        outer = step.scope.outer_agent
        if delegator in self._runs:
            agent.parent, use = self._runs[delegator]
            agent.inherited = use.turn.context, use.action.id
        elif outer and outer in self._by_agent_span:
            agent.parent = self._by_agent_span[outer]
            turn = agent.parent.by_task.get((step.span.trace, outer))
            agent.inherited = turn.context if turn else None, None
        return agent


def _parsed(span: Span) -> tuple[Request | None, Reply | None]:
    said = span.details
    if said.parsed is None:
        request, reply = bodies.request_body(said.attributes), bodies.response_body(said.attributes)
        said.parsed = parse_request(request, CHAT) if request else None, parse_reply(reply, CHAT) if reply else None
    return said.parsed


def _tool_call(span: Span) -> ToolCall:
    found = span.details.attributes
    call_id = label(found, "gen_ai.tool.call.id", "tool.id", "tool_call.id")
    return ToolCall(span.tool or "", decoded(first(found, *_ARGUMENTS)), call_id)


def _tool_result(span: Span) -> Record:
    said = span.details
    return present(output=decoded(first(said.attributes, *_RESULT)), error=said.error, duration_ms=_took(span))


def _took(span: Span) -> float | None:
    return (span.end - span.start) / 1e6 if 0 < span.start <= span.end else None


class SpanCall(Exchange):
    __slots__ = ("step",)

    def __init__(self, step: Step) -> None:
        self.step = step

    def request_fields(self, place: Place) -> Record:
        span = self.step.span
        found = span.details.attributes
        provider = label(found, "gen_ai.provider.name", "gen_ai.system", "llm.provider", "llm.system")
        return present(api=CHAT, provider=provider, trace_id=span.trace, span_id=span.id)

    def response_fields(self, place: Place) -> Record:
        said = self.step.span.details
        return present(usage=bodies.token_counts(said.attributes), latency_ms=_took(self.step.span), error=said.error)

    def request_body(self, place: Place) -> Record | None:
        said = self.step.content.details
        # With attributes missing, a flattened history would seem to have lost messages that were sent.
        if said.dropped and first(said.attributes, "gen_ai.input.messages", "input.value") is None:
            return None
        return bodies.request_body(said.attributes)

    def response_body(self, place: Place) -> Record | None:
        return bodies.response_body(self.step.content.details.attributes)
