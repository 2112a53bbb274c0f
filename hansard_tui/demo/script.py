"""The steps that a story is written in. `after` is the pause before a step, in seconds."""

from typing import Any

from msgspec import Struct


class Release(Struct):
    """What was deployed: everything about the agent that does not change from call to call."""

    name: str
    harness_version: str
    template: str
    temperature: float


class Ticket(Struct):
    """The customer record that the harness puts into the prompt."""

    customer_id: str
    name: str
    since: int


class Step(Struct):
    after: float


class Say(Step):
    key: str  # how later steps refer to this message
    who: str
    text: str


class Deploy(Step):
    release: Release
    note: str


class Begin(Step):
    """The agent takes these messages into its history and starts a turn."""

    reads: list[str]
    ticket: Ticket
    hinted: bool = True  # whether it records what it read, and what each action was for


class Use(Step):
    """The model asks for a tool, and the harness runs it."""

    tool: str
    args: dict[str, Any]
    output: Any = None
    error: str | None = None
    because: list[str] | None = None
    thinks: float = 0.9
    takes: float = 0.12


class Answer(Step):
    """The model replies, which ends the turn."""

    text: str
    thinks: float = 1.1


class Reassign(Step):
    """A person corrects who sent a message."""

    who: str
    message: str
    sender: str
    reason: str


class Story(Struct):
    sid: str
    people: dict[str, str]  # user id to display name
    release: Release
    steps: list[Step]
