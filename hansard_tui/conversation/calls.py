"""Finds people, turns and actions where only model calls and tool runs are known, as in a trace or on the wire."""

from collections.abc import Callable, Hashable
from functools import partial

from msgspec import Struct

from hansard_tui.conversation.agent import RETURNED, TICK, Agent, Context, Conversation, Time, ToolUse, Turn
from hansard_tui.conversation.history import (
    EARLIER,
    ECHO,
    LATEST,
    CallKey,
    Outline,
    Seen,
    SeenMessages,
    ShownResult,
    item_text,
)
from hansard_tui.conversation.payload import Exchange, Place
from hansard_tui.conversation.speech import FOLLOW_UPS, PARENT_PROMPT, TIMER, Speech, Utterance
from hansard_tui.conversation.values import present
from hansard_tui.log.events import UNNAMED, Call, Event, Record
from hansard_tui.wire.model import Reply, Request, ToolCall

_OWN_WORDS = "A model's own words, sent on as a user message: "
_NEVER_NEW = "In the history as a user message, but no recorded call received it as new: "
_MAX_UNMATCHED = 200  # tool calls that a run without an id is compared with


class Content(Struct, eq=False, gc=False):
    """The messages of one call. Their text is loaded when an event is opened."""

    key: str
    line: int
    outline: Outline
    load: Callable[[], tuple[Request | None, Reply | None]]

    def text(self, index: int) -> str:
        request = self.load()[0]
        return item_text(request.history[index]) if request else ""


class Passage(Struct, gc=False):
    """A piece of one item of a history, as the record of a message or a note."""

    content: Content
    index: int
    start: int = 0
    end: int | None = None
    title: str = ""
    fields: Record | None = None


class Step(Struct, kw_only=True):
    key: str
    start: Time
    end: Time
    failed: bool = False
    user: str | None = None  # whoever set it off
    trace: str = ""  # shared by the steps of one piece of work
    task: Hashable = None  # within a trace, the run of an agent that it is part of
    task_input: Callable[[], Content] | None = None  # what that run was given


class ModelCall(Step):
    content: Content
    exchange: Exchange
    model: str | None = None
    answered_by: str | None = None
    rev: str | None = None


class ToolRun(Step):
    asked: CallKey
    status: str | None  # None if it has not returned
    call: Callable[[], ToolCall]
    result: Callable[[], Record]  # `output`, `error` and `duration_ms`, as far as they are known


class Outcome(Struct, gc=False):
    """Where a tool's result is recorded: by its run, in a later call's history, or both."""

    run: Callable[[], Record] | None = None
    echo: tuple[Content, int] | None = None


class Use(Struct, eq=False, gc=False):
    asked: CallKey
    made: ToolUse
    trace: str
    outcome: Outcome | None = None


class Asking(Struct):
    """A model call whose reply is still to come."""

    turn: Turn
    request: Call
    trailing: list[Seen]  # the user messages since the model's last reply


class CallingAgent(Agent):
    """Takes the steps of one agent in order of their start. Its turns may overlap."""

    def __init__(self, conversation: Conversation, name: str, *, subagent: bool = False) -> None:
        super().__init__(conversation, name)
        self.subagent = subagent
        self.parent: CallingAgent | None = None
        self.inherited: tuple[Context, str | None] = None, None  # a subagent's context, and the call that started it
        self.seen = SeenMessages()
        self.by_task: dict[tuple[str, Hashable], Turn] = {}  # the latest turn of each trace and task
        self._speech = Speech()
        self._called = False
        self._by_id: dict[str, Use] = {}
        self._by_trace: dict[tuple[str, str], Use] = {}  # those whose id a later call used again
        self._recent: dict[Use, None] = {}  # those whose result no history has shown yet
        self._by_message: dict[str, Turn] = {}

    def model_call(self, call: ModelCall) -> None:
        self.take_reply(call, self.take_request(call))

    def take_request(self, call: ModelCall) -> Asking:
        """The first half of `model_call`, for a caller who does not know the reply yet."""
        self._enter(call)
        answered = self._take_results(call)
        trailing, anchor = self._take_messages(call, call.content, mid_turn=bool(answered and answered.open))
        turn = self._turn_of(call, answered, trailing, anchor)
        self._take_remembered_calls(call, turn)
        request = self.request(call.key, call.start, turn, call.exchange, call.model, call.rev)
        request.user_id = call.user
        self._called = True
        return Asking(turn, request, trailing)

    def take_reply(self, call: ModelCall, asking: Asking) -> None:
        content, made = call.content, call.content.outline
        turn, request = asking.turn, asking.request
        self.response(request, call.end, call.answered_by, "error" if call.failed else "ok")
        for seen in asking.trailing:
            seen.answered |= not call.failed
            self._by_message |= dict.fromkeys(seen.ids, turn)
        if made.reply_hash is not None:
            self.seen.replies.add((call.trace, made.reply_hash))
            self.output(call.key, call.end, request, _reply_text, content)
        nothing_to_run = made.calls is not None
        for index, asked in enumerate(made.calls or ()):
            key = self._key_of(asked, f"{call.key}.{index}")
            action = self.action(key, call.end, asked.tool, turn, request, _requested, (content, index))
            use = self._keep(asked, call, action)
            if asked.id and asked.id in made.hosted:
                status = "error" if made.hosted[asked.id] else "ok"
                self._finish(use, Outcome(partial(_hosted_result, content, asked.id)), call.end, status)
            else:
                nothing_to_run = False
        if nothing_to_run and made.history is not None and not call.failed:
            self.end(turn, call.end, "ok")

    def tool_run(self, run: ToolRun) -> ToolUse:
        self._enter(run)
        asked = run.asked
        use = self._carried_out(asked, run.trace)
        if use is None:
            turn, key = self._turn_of_run(run), self._key_of(asked, run.key)
            use = self._keep(asked, run, self.action(key, run.start, asked.tool, turn, None, _observed, run.call))
        if run.status:
            self._finish(use, Outcome(run.result), run.end, run.status)
        return use.made

    def unanswered(self, trace: str) -> list[Use]:
        """The recent tool calls of a trace that have no result yet."""
        return [use for use in self._recent if use.trace == trace and use.outcome is None]

    def _enter(self, step: Step) -> None:
        """Steps overlap, so each is placed by its own start and not after the one before."""
        self.at = _just_before(step) or self.at

    def _named(self, call_id: str | None, trace: str) -> Use | None:
        latest = self._by_id.get(call_id) if call_id else None
        if call_id and latest and latest.trace != trace:
            return self._by_trace.get((trace, call_id), latest)
        return latest

    def _carried_out(self, run: CallKey, trace: str) -> Use | None:
        """The tool call that a run carries out."""
        use = self._named(run.id, trace)
        if use:
            return None if use.outcome and use.outcome.run else use
        waiting = [use for use in self._recent if use.outcome is None and use.asked.tool == run.tool]
        waiting = [use for use in waiting if run.id is None or use.asked.id is None]
        waiting = [use for use in waiting if use.trace == trace] or waiting
        latest = [use for use in waiting if use.made.action.target == waiting[-1].made.action.target]
        alike = [use for use in latest if use.asked.arguments_hash == run.arguments_hash]
        return next(iter(alike or latest), None)

    def _key_of(self, asked: CallKey, otherwise: str) -> str:
        """Some servers number each reply's calls from 0."""
        return asked.id if asked.id and asked.id not in self._by_id else otherwise

    def _keep(self, asked: CallKey, step: Step, made: ToolUse) -> Use:
        use = Use(asked, made, step.trace)
        self._recent[use] = None
        if len(self._recent) > _MAX_UNMATCHED:
            del self._recent[next(iter(self._recent))]
        if asked.id:
            before = self._by_id.get(asked.id)
            if before:
                self._by_trace[before.trace, asked.id] = before
            self._by_id[asked.id] = use
        return use

    def _finish(self, use: Use, outcome: Outcome, ts: Time, status: str) -> None:
        use.outcome, action = outcome, use.made.action
        self.at = max(self.at, action.at)
        self.result(action.id.removeprefix("a_"), ts, use.made, status, _result, outcome)

    def _take_results(self, call: ModelCall) -> Turn | None:
        """Take the tools' results from a call's history, and give the turn that asked for them."""
        turn = None
        for echo in call.content.outline.results:
            use = self._named(echo.call_id, call.trace) or self._known_by_tool(echo, call)
            if use:
                self._echo(use, call, echo)
                turn = use.made.turn
        return turn

    def _known_by_tool(self, echo: ShownResult, call: ModelCall) -> Use | None:
        """The tool call that a result answers, where one of the two was recorded without its id."""
        named = (asked.tool for asked in call.content.outline.last_calls if asked.id == echo.call_id)
        tool = echo.tool or next(named, None)
        alike = [use for use in self._recent if use.asked.tool == tool and not (use.asked.id and echo.call_id)]
        alike = [use for use in alike if use.trace == call.trace] or alike
        if alike and echo.call_id:
            self._by_id[echo.call_id] = alike[0]
        return alike[0] if alike else None

    def _echo(self, use: Use, call: ModelCall, echo: ShownResult) -> None:
        if use.outcome is None:
            self._finish(use, Outcome(), _just_before(call), echo.status or RETURNED)
        if use.outcome and use.outcome.echo is None:
            use.outcome.echo = call.content, echo.index
            self._recent.pop(use, None)

    def _take_remembered_calls(self, call: ModelCall, turn: Turn) -> None:
        """Tool calls that show only in this call's history, because the reply that made them was not recorded."""
        made = call.content.outline
        if not made.history or made.history[-1].role != "tool":
            return
        results = {echo.call_id: echo for echo in made.results}
        for index, asked in enumerate(made.last_calls):
            if asked.id and asked.id in results and asked.id not in self._by_id:
                action = self.action(asked.id, call.start, asked.tool, turn, None, _remembered, (call.content, index))
                self._echo(self._keep(asked, call, action), call, results[asked.id])

    def _take_messages(self, step: Step, content: Content, *, mid_turn: bool) -> tuple[list[Seen], Seen | None]:
        introduce = partial(self._introduce, step, content, mid_turn)
        with self.conversation.at_line(content.line):
            return self.seen.match(content.outline.history or [], step.trace, step.user, introduce)

    def _introduce(self, step: Step, content: Content, mid_turn: bool, index: int, standing: str) -> Seen:
        """Make the messages and notes of a user item that no call has held before."""
        item, text = (content.outline.history or [])[index], content.text(index)
        # The step's user is whoever set off this call, and need not have written the other messages.
        caller = step.user if standing == LATEST else None
        if self.subagent:
            if standing == EARLIER or (self.parent and item in self.parent.seen):
                return Seen()
            spoken = [Utterance(text, machine=PARENT_PROMPT)]
        elif standing == ECHO:
            spoken = [Utterance(text, machine=_OWN_WORDS)]
        else:
            spoken = self._speech.utterances(text, item.name, caller)
        if standing == EARLIER and self._called and not item.name:
            for said in spoken:
                said.machine = said.machine or (None if said.name else _NEVER_NEW)
        seen = Seen(follows=spoken[-1].machine in FOLLOW_UPS, timer=spoken[-1].machine == TIMER)
        ts, start = _just_before(step), 0
        for said in spoken:
            found = text.find(said.text, start)
            start = found if found >= 0 else text.find(said.text)
            passage = Passage(content, index, start, start + len(said.text), said.machine or "")
            key = f"{content.key}.{index}"
            if said.machine:
                self.note(key, ts, _passage, passage)
                continue
            passage.fields = present(
                mid_turn=(mid_turn and standing != EARLIER) or None, user_id_from="text" if said.from_text else None
            )
            if seen.ids:
                key += f".{len(seen.ids)}"
            author = item.name or said.name or caller or UNNAMED
            seen.ids += (self.message(key, ts, _passage, passage, author).id,)
        return seen

    def _turn_of(self, call: ModelCall, answered: Turn | None, trailing: list[Seen], anchor: Seen | None) -> Turn:
        fresh = tuple(id for seen in trailing if not seen.answered for id in seen.ids)
        known = self._by_message.get(anchor.ids[-1]) if anchor and anchor.ids else None
        if answered and answered.open:
            turn = self.widen(answered, call.key, [id for id in fresh if id not in (answered.context or ())])
        elif known and known.open and set(fresh) <= set(known.context or ()):
            turn = known
        elif anchor and anchor.ids:
            turn = self._begin(call, fresh or (known.context if known else anchor.ids))
            self._by_message[anchor.ids[-1]] = turn
        else:
            unprompted = call.content.outline.history == [] or (anchor and anchor.timer)
            return self._task_turn(call, fresh or (() if unprompted else None))
        self.by_task[call.trace, call.task] = turn
        return turn

    def _turn_of_run(self, run: ToolRun) -> Turn:
        """A tool may run after a reply that seemed the last, as when the model writes code that calls it."""
        before = self.by_task.get((run.trace, run.task))
        if before is None or before.open:
            return self._task_turn(run, None)
        turn = self.begin(Turn("t_" + run.key, before.context, run.start, before.parent_action), before)
        self.by_task[run.trace, run.task] = turn
        self._by_message |= dict.fromkeys(turn.context or (), turn)
        return turn

    def _task_turn(self, step: Step, context: Context) -> Turn:
        """The turn of a step that shows no person's message: that of its task, or else of its trace."""
        turn = self.by_task.get((step.trace, step.task))
        if turn and turn.open:
            return turn
        if step.task_input and turn is None:
            trailing, _ = self._take_messages(step, step.task_input(), mid_turn=False)
            context = tuple(id for seen in trailing for id in seen.ids) or context
            for seen in trailing:
                seen.answered = True
        turn = self.by_task[step.trace, step.task] = self._begin(step, context)
        return turn

    def _begin(self, step: Step, context: Context) -> Turn:
        turn = Turn("t_" + step.key, context, step.start)
        if self.subagent:
            turn.context, turn.parent_action = self.inherited
        return self.begin(turn)


def _just_before(step: Step) -> Time:
    return step.start and step.start - TICK


def _passage(_place: Place, _event: Event, at: Passage) -> Record:
    return {"text": at.title + at.content.text(at.index)[at.start : at.end]} | (at.fields or {})


def _hosted_result(content: Content, call_id: str) -> Record:
    result = (content.load()[1] or Reply()).hosted[call_id]
    return {"error" if result.failed else "output": result.output}


def _reply_text(_place: Place, _event: Event, content: Content) -> Record:
    return {"text": (content.load()[1] or Reply()).text}


def _requested(_place: Place, _event: Event, at: tuple[Content, int]) -> Record:
    content, index = at
    return {"kind": "tool", "args": (content.load()[1] or Reply()).tool_calls[index].arguments}


def _remembered(_place: Place, _event: Event, at: tuple[Content, int]) -> Record:
    content, index = at
    request = content.load()[0]
    replies = [item for item in request.history if item.role == "assistant"] if request else []
    return {"kind": "tool", "args": replies[-1].tool_calls[index].arguments}


def _observed(_place: Place, _event: Event, call: Callable[[], ToolCall]) -> Record:
    return {"kind": "tool", "args": call().arguments}


def _result(_place: Place, _event: Event, outcome: Outcome) -> Record:
    fields = outcome.run() if outcome.run else {}
    if outcome.echo and "output" not in fields:
        content, index = outcome.echo
        fields["output"] = content.text(index)
    return fields
