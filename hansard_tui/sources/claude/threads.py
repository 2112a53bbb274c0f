"""Which prompts each reply of a Claude Code agent answers."""

from datetime import datetime

from msgspec import Struct, field

from hansard_tui.log.events import Record
from hansard_tui.sources.claude import payloads, records
from hansard_tui.sources.payload import Payload, Place
from hansard_tui.sources.writer import MAX_CONTEXT, TICK, Turn, Writer


class Use(Struct, gc=False):
    """A tool call."""

    action_id: str
    ts: datetime | None
    turn: Turn
    group: list[int]  # the lines of its reply
    place: Place


class Pending(Struct, frozen=True):
    """What came in along one branch since the model last replied."""

    messages: tuple[str, ...] = ()
    fresh: bool = False  # a prompt that starts a turn, whoever wrote it
    command: tuple[str, datetime | None, int] | None = None  # a slash command that the model may be asked to answer
    delegation: Use | None = None

    def heard(self, message: str, *, mid_turn: bool) -> "Pending":
        return Pending((*self.messages, message)[-MAX_CONTEXT:], self.fresh or not mid_turn, None, self.delegation)


class Setup(Struct):
    """A system prompt and its tools."""

    fields: Record = field(default_factory=dict)
    rev: str | None = None


class Thread:
    """The main agent, or one subagent."""

    def __init__(self, writer: Writer, place: Place, *, subagent: bool) -> None:
        self.writer = writer
        self.place = place
        self.subagent = subagent
        self.turn: Turn | None = None
        self.active: datetime | None = None  # when the turn last did something
        self.setup = Setup()
        self.snapshotted = False
        # The reply being read: its id in the transcript, its request's id, its turn's id, and its lines.
        self.reply: tuple[str | None, str, Turn, list[int]] | None = None

    def end_turn(self, ts: datetime | None, line: int, status: str | None = None) -> None:
        self.writer.end(self.turn, ts, self.place, line, status)

    def turn_for(self, pending: Pending | None, key: str, asked: datetime | None, line: int) -> Turn:
        """The turn of a reply that begins at `line`, with `pending` newly before the model."""
        turn, writer = self.turn, self.writer
        pending = pending or Pending()
        messages = pending.messages
        if pending.command:
            name, ts, typed_at = pending.command
            messages += (writer.message(name, ts, Payload(self.place, payloads.message, records.COMMAND), typed_at),)
        fresh = pending.fresh or pending.command is not None
        if turn and turn.open and not fresh:
            self.turn = writer.widen(turn, key, messages, self.place, line) if messages else turn
            return self.turn
        self.end_turn(self.active, line)
        new = Turn("t_" + key, messages or None, asked and asked + TICK)
        if pending.delegation:
            new.parent_action = pending.delegation.action_id
            new.context = (*(pending.delegation.turn.context or ()), *messages) or None
        elif turn and not fresh and not messages:
            # The model went on after the turn had ended, as a stop hook makes it do.
            new.context, new.parent_action = turn.context, turn.parent_action
        self.turn = writer.begin(new, self.place, line)
        return new
