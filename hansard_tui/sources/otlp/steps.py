"""Finds the model calls and tool runs of a trace, and what their ancestors say about each."""

from collections import Counter
from itertools import pairwise
from operator import attrgetter

from msgspec import Struct

from hansard_tui.sources.otlp.names import AGENT, MODEL, TOOL
from hansard_tui.sources.otlp.spans import Span


class Scope(Struct, frozen=True, gc=False):
    """What a span's ancestors say about it."""

    conversation: str | None = None
    user: str | None = None
    caller: str | None = None
    agent: Span | None = None
    outer_agent: Span | None = None
    tool: Span | None = None  # the tool run that it is part of
    model: Span | None = None  # a model span around it, with no tool or agent between
    input: Span | None = None  # the span that holds what the agent was asked to do
    depth: int = 0
    missing: str | None = None  # the id of an ancestor that has not been written


class Step(Struct, gc=False):
    """A model call or a tool run."""

    span: Span
    scope: Scope
    content: Span  # the span that says most about it: itself, one that wraps it, or another library's
    conversation: str | None
    user: str | None
    delegator: Span | None  # for a subagent's step, the span of the tool run or the agent that it works in
    end: int


in_order = attrgetter("span.placed", "scope.depth", "span.end", "span.trace", "span.id")
_TOP = Scope()
_MILLISECOND = 10**6


def steps_of(spans: dict[str, Span]) -> list[Step]:
    """In order."""
    scopes = _Scopes(spans)
    steps: list[Step] = []
    wrapped: list[Span] = []
    named = set()
    for span in spans.values():
        named.add(span.conversation)
        if span.kind != MODEL and span.kind != TOOL:
            continue
        scope = scopes.around(span) if span.parent else _TOP
        if span.kind == MODEL and scope.model:
            wrapped.append(scope.model)
        elif span.kind == TOOL and scope.tool and _repeats_tool(span, scope, scopes):
            continue
        user = span.user or scope.user or span.caller or scope.caller
        steps.append(Step(span, scope, span, _conversation(scope, span), user, scope.tool, span.end))
    if wrapped:
        steps = _innermost(steps, Counter(wrapped), scopes)
    steps.sort(key=in_order)
    named.discard(None)
    if len(named) == 1:
        for step in steps:
            (step.conversation,) = named
    if scopes.inside:
        _end_calls_before_their_tools(steps)
        _end_tools_before_the_next_call(steps)
        _mark_nested_agents(steps)
    return steps


def says_most(*spans: Span) -> Span:
    """Of spans that record one call or run. The first, if they say as much."""
    return max(spans, key=_worth)


def _worth(span: Span) -> tuple[bool, ...]:
    if span.kind == TOOL:
        return span.status not in ("ok", "completed", None), span.status != "completed"
    made = span.outline
    return made.history is not None, made.calls is not None, any(said.name for said in made.history or ())


class _Scopes:
    def __init__(self, spans: dict[str, Span]) -> None:
        self._spans = spans
        self.inside: dict[str | None, Scope] = {}  # by span id, the scope of its children

    def around(self, span: Span) -> Scope:
        """Chains may be long and may loop. A loop is cut above its earliest span."""
        if span.parent in self.inside:
            return self.inside[span.parent]
        path: dict[Span, None] = {}
        above = span.parent
        while above in self._spans and above not in self.inside:
            parent = self._spans[above]
            if parent in path:
                loop = list(path)
                min(loop[loop.index(parent) :], key=attrgetter("placed", "id")).parent = None
                return self.around(span)
            path[parent], above = None, parent.parent
        if above not in self.inside:
            self.inside[above] = Scope(missing=above)
        scope = self.inside[above]
        for parent in reversed(path):
            scope = self.inside[parent.id] = _within(scope, parent)
        return scope


def _within(scope: Scope, span: Span) -> Scope:
    kind = span.kind
    model_around = None if kind else scope.model
    given = scope.input
    if kind == TOOL:
        given = None
    elif span.has_input and (kind == AGENT or given is None):
        given = span
    return Scope(
        conversation=_conversation(scope, span),
        user=span.user or scope.user,
        caller=span.caller or scope.caller,
        agent=span if kind == AGENT else scope.agent,
        outer_agent=scope.agent if kind == AGENT else scope.outer_agent,
        tool=span if kind == TOOL else scope.tool,
        model=span if kind == MODEL else model_around,
        input=given,
        depth=scope.depth + 1,
        missing=scope.missing,
    )


def _conversation(scope: Scope, span: Span) -> str | None:
    """A subagent may name a conversation of its own, but it belongs to the one that started it."""
    if scope.tool and scope.conversation:
        return scope.conversation
    return span.conversation or scope.conversation


def _innermost(steps: list[Step], wrapped: Counter[Span], scopes: _Scopes) -> list[Step]:
    """One call may be several nested spans, any of which may hold its messages."""
    steps = [step for step in steps if step.span not in wrapped]
    for step in steps:
        outer = step.scope.model if step.span.kind == MODEL else None
        while outer and wrapped[outer] == 1:
            step.content = says_most(step.content, outer)
            outer = scopes.around(outer).model
    return steps


def _repeats_tool(span: Span, scope: Scope, scopes: _Scopes) -> bool:
    """A client and a server may each record the same run, one inside the other."""
    outer = scope.tool
    if not (outer and outer.asked and span.asked) or outer.asked.tool != span.asked.tool:
        return False
    return not scope.model and scope.agent is scopes.around(outer).agent


def _end_calls_before_their_tools(steps: list[Step]) -> None:
    """Google's ADK runs the tools inside the span of the call that asked for them."""
    calls: dict[Span | None, Step] = {}
    for step in steps:
        if step.span.kind == MODEL:
            calls[step.span] = calls[step.content] = step
        elif step.scope.model in calls and step.span.start > 0:
            call = calls[step.scope.model]
            call.end = min(call.end, step.span.start)


def _end_tools_before_the_next_call(steps: list[Step]) -> None:
    """JavaScript rounds a span's start down to a millisecond, so a call can seem to begin before its results."""
    for before, step in pairwise(steps):
        if before.span.kind == TOOL and step.span.kind == MODEL and 0 < before.end - step.span.start < _MILLISECOND:
            before.end = step.span.start


def _mark_nested_agents(steps: list[Step]) -> None:
    """An agent inside another is a subagent only if the outer one has called a model: else it was just relayed to."""
    thinking: set[Span] = set()
    for step in steps:
        scope = step.scope
        if scope.outer_agent in thinking and step.delegator is None:
            step.delegator = scope.agent
        if scope.agent and step.span.kind == MODEL:
            thinking.add(scope.agent)
