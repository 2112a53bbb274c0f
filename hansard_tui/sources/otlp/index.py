"""Puts spans back into their traces, and finds the model calls and tool runs of each conversation."""

from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from hansard_tui.sources.otlp.files import TraceFile
from hansard_tui.sources.otlp.spans import AGENT, MODEL, TOOL, Span, read_details

# Google's ADK adds a span that sums up the parallel calls beside it.
_SUMMARY_TOOL = "(merged tools)"


class Scope(Struct, frozen=True):
    """What a span's ancestors say about it."""

    conversation: str | None = None
    user: str | None = None
    agent: Span | None = None
    outer_agent: Span | None = None
    tool: Span | None = None  # the tool run that it is part of
    model: Span | None = None  # a model span around it, with no tool or agent between
    depth: int = 0


class Step(Struct):
    """A model call or a tool run."""

    span: Span
    scope: Scope
    content: Span  # the span that holds its messages: itself, or one that wraps it
    delegator: Span | None  # for a subagent's step, the span of the tool run or the agent that it works in

    @property
    def order(self) -> tuple[int, int, str, str]:
        return self.span.start, self.scope.depth, self.span.trace, self.span.id


class Index:
    def __init__(self, paths: list[Path]) -> None:
        details = lru_cache(maxsize=8)(read_details)
        self.files = {path: TraceFile(path, details) for path in paths}
        self.traces: dict[str, dict[str, Span]] = {}
        self.steps: dict[str, list[Step]] = {}  # by trace, in order
        self.skipped: Counter[str] = Counter()

    def catch_up(self, touched: dict[str, list[Step]]) -> Iterator[None]:
        """Read what `poll` saw, pausing often. `touched` gets the earlier steps of each trace that grew."""
        for file in self.files.values():
            while file.tail.behind:
                for span in file.spans():
                    self._add(span, touched)
                    yield
                yield
        for trace in touched:
            self.steps[trace] = _plan(self.traces[trace])
            yield

    def _add(self, span: Span | None, touched: dict[str, list[Step]]) -> None:
        if span is None:
            self.skipped["record without spans"] += 1
            return
        spans = self.traces.setdefault(span.trace, {})
        if span.id in spans:
            self.skipped["repeated span"] += 1
            return
        spans[span.id] = span
        touched.setdefault(span.trace, self.steps.get(span.trace, []))
        if span.kind is None:
            self.skipped["span that is no model call, tool or agent"] += 1


def _plan(spans: dict[str, Span]) -> list[Step]:
    scopes = _scopes(spans)
    named = {span.conversation for span in spans.values()} - {None}
    only = named.pop() if len(named) == 1 else None
    wrapped = Counter(scopes[span.id].model for span in spans.values() if span.kind == MODEL)
    steps = []
    for span in spans.values():
        scope = scopes[span.id]
        if span.kind == MODEL and span not in wrapped:
            content = _content(span, scopes, wrapped)
        elif span.kind == TOOL and span.tool != _SUMMARY_TOOL and not _repeats_tool(span, scopes):
            content = span
        else:
            continue
        own = _within(scope, span)
        here = replace(scope, conversation=own.conversation or only, user=own.user)
        steps.append(Step(span, here, content, scope.tool))
    steps.sort(key=lambda step: step.order)
    _mark_nested_agents(steps)
    return steps


def _content(call: Span, scopes: dict[str, Scope], wrapped: Counter[Span | None]) -> Span:
    span = call
    while not span.has_history:
        outer = scopes[span.id].model
        if outer is None or wrapped[outer] > 1:
            return call
        span = outer
    return span


def _repeats_tool(span: Span, scopes: dict[str, Scope]) -> bool:
    """A client and a server may each record the same run, one inside the other."""
    scope = scopes[span.id]
    outer = scope.tool
    return outer is not None and outer.tool == span.tool and not scope.model and scope.agent is scopes[outer.id].agent


def _mark_nested_agents(steps: list[Step]) -> None:
    """An agent inside another is a subagent only if the outer one has called a model: else it was just relayed to."""
    thinking: set[Span] = set()
    for step in steps:
        scope = step.scope
        if scope.outer_agent in thinking and step.delegator is None:
            step.delegator = scope.agent
        if scope.agent and step.span.kind == MODEL:
            thinking.add(scope.agent)


def _scopes(spans: dict[str, Span]) -> dict[str, Scope]:
    """Chains may be long and may loop. A loop is cut where the earliest span's chain meets it."""
    scopes: dict[str, Scope] = {}
    for span in sorted(spans.values(), key=lambda span: (span.start, -span.end, span.id)):
        path: dict[Span, None] = {}
        at: Span | None = span
        while at is not None and at.id not in scopes and at not in path:
            path[at] = None
            at = spans.get(at.parent or "")
        if at is not None and at in path:
            loop = list(path)
            scopes[at.id] = Scope()
            _descend(loop[loop.index(at) + 1 :], at, scopes)
            _descend(loop[: loop.index(at)], at, scopes)
        else:
            _descend(list(path), at, scopes)
    return scopes


def _descend(path: list[Span], parent: Span | None, scopes: dict[str, Scope]) -> None:
    for span in reversed(path):
        scopes[span.id] = _within(scopes[parent.id], parent) if parent else Scope()
        parent = span


def _within(scope: Scope, span: Span) -> Scope:
    """The scope of a span's children."""
    kind = span.kind
    # A subagent may name a conversation of its own, but it belongs to the one that started it.
    conversation = (scope.tool and scope.conversation) or span.conversation or scope.conversation
    return Scope(
        conversation,
        span.user or scope.user,
        span if kind == AGENT else scope.agent,
        scope.agent if kind == AGENT else scope.outer_agent,
        span if kind == TOOL else scope.tool,
        span if kind == MODEL else None if kind else scope.model,
        scope.depth + 1,
    )
