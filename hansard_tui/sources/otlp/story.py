"""Hands each step to the agent that took it."""

from collections.abc import Callable

from hansard_tui.log.tail import LineTail
from hansard_tui.sources.otlp.index import Step
from hansard_tui.sources.otlp.lanes import Lane, Use
from hansard_tui.sources.otlp.payloads import Digest
from hansard_tui.sources.otlp.spans import MODEL, Span
from hansard_tui.sources.payload import Place
from hansard_tui.sources.writer import Outbox, Writer


class Story:
    """The events of steps that are added in order."""

    def __init__(self, sid: str, digest: Callable[[Span], Digest]) -> None:
        self.sid = sid
        self.digest = digest
        self.outbox = Outbox()
        self.last: Step | None = None
        self._places: dict[LineTail, Place] = {}
        self._conversations: dict[str | None, Lane] = {}
        self._latest: Lane | None = None
        self._subagents: dict[Span, Lane] = {}
        self._runs: dict[Span, tuple[Lane, Use]] = {}
        self._agents: dict[Span | None, Lane] = {}

    def add(self, step: Step) -> None:
        span, lane = step.span, self._lane(step)
        place = self._places.get(span.tail) or self._places.setdefault(span.tail, Place(self.sid, span.tail))
        if span.kind == MODEL:
            lane.model_call(step, place)
            self._agents[step.scope.agent] = lane
        else:
            self._runs[span] = lane, lane.tool_run(step, place)
        self.last = step

    def _lane(self, step: Step) -> Lane:
        if step.delegator is None:
            return self._main_lane(step.scope.conversation)
        if step.delegator not in self._subagents:
            self._subagents[step.delegator] = self._subagent_lane(step, step.delegator)
        return self._subagents[step.delegator]

    def _main_lane(self, conversation: str | None) -> Lane:
        """Steps with and without a conversation meet only in a growing file, where the id comes with a late parent."""
        lanes = self._conversations
        if conversation is None and self._latest:
            return self._latest
        if conversation not in lanes:
            name = f"main-{len(lanes) + 1}" if lanes else "main"
            lanes[conversation] = lanes.pop(None) if None in lanes else Lane(Writer(self.outbox, name), self.digest)
        self._latest = lanes[conversation]
        return self._latest

    def _subagent_lane(self, step: Step, delegator: Span) -> Lane:
        lane = Lane(Writer(self.outbox, f"sub-{delegator.id}"), self.digest, subagent=True)
        outer = step.scope.outer_agent
        if run := self._runs.get(delegator):
            lane.parent, lane.inherited = run[0], (run[1].turn.context, run[1].action.id)
        elif outer and (parent := self._agents.get(outer)):
            turn = parent.by_scope.get((step.span.trace, outer))
            lane.parent, lane.inherited = parent, (turn.context if turn else None, None)
        return lane
