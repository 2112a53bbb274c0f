"""Turns the steps of one agent, in order of their start, into events."""

from collections.abc import Callable
from datetime import datetime

from msgspec import Struct

from hansard_tui.log.events import ACTION, OUTPUT, RESULT, Event
from hansard_tui.sources.otlp import hearing, payloads
from hansard_tui.sources.otlp.hearing import Heard, Hearing
from hansard_tui.sources.otlp.index import Step
from hansard_tui.sources.otlp.payloads import Asked, Digest, Outcome, SpanCall
from hansard_tui.sources.otlp.spans import Span, moment
from hansard_tui.sources.payload import Payload, Place
from hansard_tui.sources.writer import RETURNED, TICK, UNNAMED, Context, Turn, Writer, call_origin

_MAX_UNMATCHED = 200  # tool calls that a run without an id is compared with


class Use(Struct, eq=False):
    """A tool call."""

    asked: Asked
    action: Event
    turn: Turn
    trace: str
    outcome: Outcome | None = None


class Lane:
    """The main agent of a conversation, or one subagent."""

    def __init__(self, writer: Writer, digest: Callable[[Span], Digest], *, subagent: bool = False) -> None:
        self.writer = writer
        self.digest = digest
        self.subagent = subagent
        self.parent: Lane | None = None
        self.inherited: tuple[Context, str | None] = None, None  # a subagent's context, and the call that started it
        self.hearing = Hearing()
        self.called = False
        self.by_id: dict[str, Use] = {}
        self.by_trace: dict[tuple[str, str], Use] = {}  # the same, for ids that overlapping traces both use
        self.recent: dict[Use, None] = {}  # those whose result no history has shown yet
        self.by_message: dict[str, Turn] = {}
        self.by_scope: dict[tuple[str, Span | None], Turn] = {}  # the latest turn of each trace and agent span

    def model_call(self, step: Step, place: Place) -> None:
        span, writer = step.span, self.writer
        start, end = self._enter(span)
        made, own = self.digest(step.content), self.digest(span)
        answered = self._results(step, made, place)
        trailing, anchor = self._listen(step, step.content, made, place, mid_turn=bool(answered and answered.open))
        turn = self._turn(step, made, answered, trailing, anchor, place)
        self._remembered_calls(step, made, turn, place)
        origin = call_origin(place, SpanCall(step))
        request = writer.request(span.id, start, origin, span.line, turn, own.model_asked, made.rev)
        request.user_id = step.scope.user
        writer.response(request, end, own.model_answered, "error" if span.failed else "ok")
        self.called = True
        for heard in trailing:
            heard.answered |= not span.failed
            if heard.id:
                self.by_message[heard.id] = turn
        if made.text is not None:
            self.hearing.replied(span.trace, made.text)
            origin = Payload(place, payloads.output, step.content)
            writer.emit(OUTPUT, "o_" + span.id, end, origin, span.line, turn.id, request.id)
        for index, asked in enumerate(made.calls or ()):
            origin = Payload(place, payloads.requested_action, (step.content, index))
            self._action(asked, f"{span.id}.{index}", end, origin, span, turn).action.target = request.id
        if made.calls == [] and made.history is not None and not span.failed:
            writer.end(turn, end, place, span.line, "ok")

    def tool_run(self, step: Step, place: Place) -> Use:
        span = step.span
        start, end = self._enter(span)
        asked = payloads.asked(payloads.tool_call(span))
        use = self._match(asked, span)
        if use is None:
            turn = self._scope_turn(step, place, None)
            use = self._action(asked, span.id, start, Payload(place, payloads.observed_action, span), span, turn)
        status = "error" if span.failed else "ok"
        self._result(use, Outcome(span), end, status, place, span)
        return use

    def _enter(self, span: Span) -> tuple[datetime | None, datetime | None]:
        """Steps overlap, so each is placed by its own start and not after the one before."""
        start = moment(span.start)
        if start:
            self.writer.at = start - TICK
        return start, moment(span.end)

    def _named(self, call_id: str | None, span: Span) -> Use | None:
        return (self.by_trace.get((span.trace, call_id)) or self.by_id.get(call_id)) if call_id else None

    def _match(self, run: Asked, span: Span) -> Use | None:
        """The tool call that a run carries out."""
        use = self._named(run[0], span)
        if use:
            return None if use.outcome and use.outcome.run else use
        waiting = [use for use in self.recent if use.outcome is None and use.asked[1] == run[1]]
        waiting = [use for use in waiting if run[0] is None or use.asked[0] is None]
        waiting = [use for use in waiting if use.trace == span.trace] or waiting
        latest = [use for use in waiting if use.action.target == waiting[-1].action.target]
        return next((use for use in latest if use.asked[2] == run[2]), latest[0] if latest else None)

    def _action(self, asked: Asked, key: str, ts: datetime | None, origin: Payload, span: Span, turn: Turn) -> Use:
        call_id = asked[0] if asked[0] not in self.by_id else None  # some servers number each reply's calls from 0
        action = self.writer.emit(ACTION, "a_" + (call_id or key), ts, origin, span.line, turn.id)
        action.name = asked[1]
        use = Use(asked, action, turn, span.trace)
        self.recent[use] = None
        if len(self.recent) > _MAX_UNMATCHED:
            del self.recent[next(iter(self.recent))]
        if asked[0]:
            self.by_id[asked[0]] = self.by_trace[span.trace, asked[0]] = use
        return use

    def _result(self, use: Use, outcome: Outcome, ts: datetime | None, status: str, place: Place, span: Span) -> None:
        use.outcome, action = outcome, use.action
        self.writer.at = max(self.writer.at, action.at)
        origin = Payload(place, payloads.result, outcome)
        self.writer.emit(RESULT, "r" + action.id[1:], ts, origin, span.line, use.turn.id, action.id).status = status

    def _results(self, step: Step, made: Digest, place: Place) -> Turn | None:
        """Take the tools' results from a call's history, and give the turn that asked for them."""
        turn = None
        for index, call_id, tool in made.answers:
            unseen = (use for use in self.recent if use.asked[1] == tool and not (use.asked[0] and call_id))
            if use := self._named(call_id, step.span) or next(unseen, None):
                self._echo(use, step, index, place)
                turn = use.turn
        return turn

    def _echo(self, use: Use, step: Step, index: int, place: Place) -> None:
        if use.outcome is None:
            self._result(use, Outcome(), self._just_before(step.span), RETURNED, place, step.span)
        if use.outcome and use.outcome.echo is None:
            use.outcome.echo = step.content, index
            self.recent.pop(use, None)

    def _remembered_calls(self, step: Step, made: Digest, turn: Turn, place: Place) -> None:
        """Tool calls that show only in this call's history, because the reply that made them was not recorded."""
        answers = {call_id: index for index, call_id, _ in made.answers}
        if not made.history or made.history[-1][0] != "tool":
            return
        for index, asked in enumerate(made.last_calls):
            if asked[0] and asked[0] in answers and asked[0] not in self.by_id:
                span, origin = step.span, Payload(place, payloads.remembered_action, (step.content, index))
                use = self._action(asked, f"{span.id}.{index}", moment(span.start), origin, span, turn)
                self._echo(use, step, answers[asked[0]], place)

    def _just_before(self, span: Span) -> datetime | None:
        start = moment(span.start)
        return start and start - TICK

    def _listen(
        self, step: Step, holder: Span, made: Digest, place: Place, *, mid_turn: bool
    ) -> tuple[list[Heard], Heard | None]:
        history, ts = made.history or [], self._just_before(step.span)

        def introduce(index: int, standing: str) -> str | None:
            key, name = f"{holder.id}.{index}", history[index][1]
            if self.subagent:
                title = "Prompt from the parent agent: "
                if standing == hearing.EARLIER or (self.parent and self.parent.hearing.knows(history[index])):
                    return None
            elif standing == hearing.ECHO:
                title = "A model's own words, sent on as a user message: "
            elif standing == hearing.EARLIER and self.called and not name:
                title = "In the history as a user message, but no recorded call received it as new: "
            else:
                # The span's user is whoever set off this call, and need not have written the other messages.
                user = name or (step.scope.user if standing == hearing.LATEST else None) or UNNAMED
                more = {"mid_turn": True} if mid_turn and standing != hearing.EARLIER else {}
                origin = Payload(place, payloads.history_text, (holder, index, "", more))
                return self.writer.message(key, ts, origin, holder.line, user)
            self.writer.note(key, ts, Payload(place, payloads.history_text, (holder, index, title, {})), holder.line)
            return None

        return self.hearing.listen(history, step.span.trace, step.scope.user, introduce)

    def _turn(
        self, step: Step, made: Digest, answered: Turn | None, trailing: list[Heard], anchor: Heard | None, place: Place
    ) -> Turn:
        span = step.span
        fresh = tuple(heard.id for heard in trailing if heard.id and not heard.answered)
        known = self.by_message.get(anchor.id or "") if anchor else None
        if answered and answered.open:
            unseen = [message for message in fresh if message not in (answered.context or ())]
            turn = self.writer.widen(answered, span.id, unseen, place, span.line) if unseen else answered
        elif known and known.open and set(fresh) <= set(known.context or ()):
            turn = known
        elif anchor and anchor.id:
            turn = self._begin(step, place, fresh or (known.context if known else (anchor.id,)))
            self.by_message[anchor.id] = turn
        else:
            return self._scope_turn(step, place, () if made.history == [] else None)
        self.by_scope[span.trace, step.scope.agent] = turn
        return turn

    def _scope_turn(self, step: Step, place: Place, context: Context) -> Turn:
        """The turn of a step that shows no person's message: that of its agent span, or else of its trace."""
        agent = step.scope.agent
        turn = self.by_scope.get((step.span.trace, agent))
        if turn and turn.open:
            return turn
        if agent and agent.has_history and turn is None:
            trailing, _ = self._listen(step, agent, self.digest(agent), place, mid_turn=False)
            context = tuple(heard.id for heard in trailing if heard.id) or context
            for heard in trailing:
                heard.answered = True
        turn = self.by_scope[step.span.trace, agent] = self._begin(step, place, context)
        return turn

    def _begin(self, step: Step, place: Place, context: Context) -> Turn:
        turn = Turn("t_" + step.span.id, context, moment(step.span.start))
        if self.subagent:
            turn.context, turn.parent_action = self.inherited
        return self.writer.begin(turn, place, step.span.line)
