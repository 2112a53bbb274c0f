"""The events of one session, and the turns of each agent in it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import Any

from msgspec import Struct

from hansard_tui.conversation.payload import Build, Exchange, Payload, Place, exchanged, given
from hansard_tui.conversation.speech import Utterance
from hansard_tui.conversation.values import present
from hansard_tui.log import events as types
from hansard_tui.log.decode import dumps
from hansard_tui.log.events import DAWN, UNNAMED, Call, Event, Record
from hansard_tui.log.revision import Revision

MAIN = "main"  # the agent that people talk to
# Separates a message from the turn that answers it when the log has one time for both.
TICK = timedelta(microseconds=1)
# The status of a result for which the log does not say whether it was a success.
RETURNED = "completed"
# Each mid-turn message repeats the context before it, so the list must not grow for ever.
MAX_CONTEXT = 100

Context = Sequence[str] | None  # the messages that a turn could see; None where the log does not show them
Time = datetime | None


class Turn(Struct):
    id: str
    context: Context
    started: Time
    parent_action: str | None = None  # the call that started this subagent
    open: bool = True


class ToolUse(Struct, gc=False):
    action: Event
    turn: Turn

    def after(self, ts: Time) -> bool:
        return bool(ts and self.action.ts and self.action.ts > ts)


class Unanswered(Struct, frozen=True):
    """What has come in since the model last replied."""

    messages: tuple[str, ...] = ()
    starts_turn: bool = False  # it holds a prompt, whoever wrote that
    delegation: ToolUse | None = None  # the call that gave a subagent its prompt
    command: Any = None  # the source's own: input that counts as a message only if the model answers it
    timer: bool = False  # a timer prompted the model, so the turn is known to answer nobody

    def plus(self, message: Event, *, mid_turn: bool) -> "Unanswered":
        messages = (*self.messages, message.id)[-MAX_CONTEXT:]
        return Unanswered(messages, self.starts_turn or not mid_turn, self.delegation)


class Revisions:
    """The prompt revisions that a log holds, kept in memory."""

    def __init__(self) -> None:
        self.objects: dict[str, bytes] = {}
        self._known: dict[bytes, str] = {}

    def add(self, prompt: str | None, settings: Record, tools: list[Any]) -> str:
        spelling = dumps([prompt, settings, tools])
        if spelling not in self._known:
            self._known[spelling], objects = Revision(prompt, settings, tools).objects()
            self.objects.update(objects)
        return self._known[spelling]


class People:
    """Gives each sender in a chat one user id: the name under which they first spoke."""

    def __init__(self) -> None:
        self._by_sender: dict[str, str] = {}
        self._by_name: dict[str, list[str]] = {}  # the users who have gone by each name
        self._identified: set[str] = set()  # the users whose sender id is known

    def user(self, name: str | None, sender_id: str | None) -> str:
        name = name or sender_id
        if name is None:
            return UNNAMED
        namesakes = self._by_name.setdefault(name, [])
        if sender_id is None:
            if not namesakes:
                namesakes.append(name)
            return namesakes[0] if len(namesakes) == 1 else f"{name} (one of {len(namesakes)})"
        if sender_id not in self._by_sender:
            taken = name in self._identified or any(user in self._identified for user in namesakes)
            self._by_sender[sender_id] = f"{name} ({sender_id})" if taken else name
            self._identified.add(self._by_sender[sender_id])
        user = self._by_sender[sender_id]
        if user not in namesakes:
            namesakes.append(user)
        return user


class Conversation:
    """What the agents of one session share. Whoever feeds them keeps `place` and `line` at the record being read."""

    def __init__(self, sid: str) -> None:
        self.sid = sid
        self.place = Place(sid, sid)
        self.line = 0
        self.events: list[Event] = []
        self.ids: set[str] = set()
        self.people = People()
        self.display_names: dict[str, str] = {}
        self.chat_messages: dict[str, str] = {}  # the event of each message that has an id in its chat

    @contextmanager
    def at_line(self, line: int) -> Iterator[None]:
        """For events whose record is another than the one being read."""
        before, self.line = self.line, line
        try:
            yield
        finally:
            self.line = before

    def drain(self) -> list[Event]:
        """The events that have not been handed out yet."""
        events, self.events = self.events, []
        return events


class Agent:
    """The main agent or a subagent, as one writer. A `key` comes from the log, and makes the event's id."""

    def __init__(self, conversation: Conversation, name: str = MAIN) -> None:
        self.conversation = conversation
        self.name = name
        self.seq = 0
        self.at = DAWN
        self.turn: Turn | None = None  # the one that `turn_for` last gave
        self.active: Time = None  # when that turn last did something

    @property
    def in_turn(self) -> bool:
        return self.turn is not None and self.turn.open

    def emit(
        self,
        kind: str,
        id: str,
        ts: Time,
        build: Build,
        detail: Any = None,
        turn: str | None = None,
        shape: Any = Event,
    ) -> Any:
        """A new event, whose other slim fields the caller sets. An id that is taken gets a suffix."""
        conversation = self.conversation
        self.seq = seq = self.seq + 1
        if id in conversation.ids:
            id = f"{id}~{self.name}.{seq}"
        conversation.ids.add(id)
        if ts is not None and ts > self.at:
            self.at = ts
        origin = Payload(conversation.place, build, detail)
        event = shape(kind, id, ts, self.at, self.name, seq, origin, conversation.line, turn)
        conversation.events.append(event)
        return event

    def message(self, key: str, ts: Time, build: Build, detail: Any = None, user: str = UNNAMED) -> Event:
        event: Event = self.emit(types.MESSAGE, "m_" + key, ts, build, detail)
        event.user_id = user
        return event

    def hear(self, key: str, ts: Time, said: Utterance, *, mid_turn: bool) -> Event | None:
        """The message of an utterance, whose text stays in memory; or, for a machine's, a note and None."""
        if said.machine:
            self.note(key, ts, given, {"text": said.machine + said.text})
            return None
        conversation = self.conversation
        user = conversation.people.user(said.name, said.sender_id)
        if said.name and said.sender_id and said.name != conversation.display_names.get(user, user):
            conversation.display_names[user] = said.name
            self.emit(types.JOIN, "j_" + key, ts, given, {"display_name": said.name}).user_id = user
        fields = present(
            text=said.text,
            user_id_from="text" if said.from_text and user != UNNAMED else None,
            sender_id=said.sender_id,
            thread=said.thread,
            reply_to=conversation.chat_messages.get(said.reply_to_id or ""),
            quoted=said.quoted or None,
            mid_turn=mid_turn or None,
        )
        message = self.message(key, ts, given, fields, user)
        if said.message_id:
            conversation.chat_messages[said.message_id] = message.id
        return message

    def note(self, key: str, ts: Time, build: Build, detail: Any = None) -> None:
        self.emit(types.NOTE, "n_" + key, ts, build, detail)

    def request(self, key: str, ts: Time, turn: Turn, exchange: Exchange, model: str | None, rev: str | None) -> Call:
        """It is never dated before its turn."""
        ts = ts and max(ts, turn.started or ts)
        call: Call = self.emit(types.REQUEST, "e_" + key, ts, exchanged, exchange, turn.id, Call)
        call.model, call.rev = model, rev
        return call

    def response(self, request: Call, ts: Time, model: str | None, status: str = "ok") -> None:
        call = self.emit(types.RESPONSE, "c" + request.id[1:], ts, given, None, request.turn_id, Call)
        call.origin, call.line, call.target = request.origin, request.line, request.id
        call.model, call.status = model, status

    def output(self, key: str, ts: Time, request: Call, build: Build, detail: Any = None) -> None:
        self.emit(types.OUTPUT, "o_" + key, ts, build, detail, request.turn_id).target = request.id

    def action(
        self, key: str, ts: Time, name: str, turn: Turn, request: Call | None, build: Build, detail: Any = None
    ) -> ToolUse:
        action = self.emit(types.ACTION, "a_" + key, ts, build, detail, turn.id)
        action.name, action.target = name, request and request.id
        return ToolUse(action, turn)

    def result(self, key: str, ts: Time, use: ToolUse | None, status: str, build: Build, detail: Any = None) -> None:
        """`use` is None if the log does not hold the call."""
        event = self.emit(types.RESULT, "r_" + key, ts, build, detail)
        event.status = status
        if use:
            event.turn_id, event.target = use.turn.id, use.action.id

    def turn_for(self, new: Unanswered, key: str, asked: Time) -> Turn:
        """The turn of a reply, for logs that record each message as it comes and hold one turn at a time."""
        before, delegation = self.turn, new.delegation
        inherited = (delegation and delegation.turn.context) or ()
        if before and before.open and not new.starts_turn:
            unseen = [*(message for message in inherited if message not in (before.context or ())), *new.messages]
            if delegation and unseen:
                before.parent_action = delegation.action.id
            self.turn = self.widen(before, key, unseen)
            return self.turn
        self.end(before, self.active)
        turn = Turn("t_" + key, (*inherited, *new.messages) or None, asked and asked + TICK)
        if delegation:
            turn.parent_action = delegation.action.id
        elif new.timer and not new.messages:
            turn.context = ()
        elif before and not new.starts_turn and not new.messages:
            # The model went on after the turn had ended, as a stop hook makes it do.
            turn.context, turn.parent_action = before.context, before.parent_action
        self.turn = self.begin(turn)
        return turn

    def begin(self, turn: Turn, continues: Turn | None = None) -> Turn:
        event = self.emit(types.TURN_START, turn.id, turn.started, given, continues and {"continues": continues.id})
        turn.id = event.turn_id = event.id
        event.causes, event.target = turn.context, turn.parent_action
        return turn

    def widen(self, turn: Turn, key: str, messages: Sequence[str]) -> Turn:
        """Go on with a turn whose model may now have been shown further messages.

        A turn has one context, so the rest becomes a turn of its own: what was already under way is not
        credited to the newcomers. It keeps the original start time, so that they still count as mid-turn.
        """
        if not messages:
            return turn
        self.end(turn, None if self.at is DAWN else self.at)
        context = (*(turn.context or ()), *messages)[-MAX_CONTEXT:]
        return self.begin(Turn("t_" + key, context, turn.started, turn.parent_action), turn)

    def end(self, turn: Turn | None, ts: Time, status: str | None = None) -> None:
        if turn is not None and turn.open:
            turn.open = False
            self.emit(types.TURN_END, "x" + turn.id[1:], ts, given, None, turn.id).status = status
