"""The answer to "who caused this?"."""

from typing import Final

from msgspec import Struct

from hansard_tui.log.events import Event

EXPLICIT: Final = "explicit"
RECORDED_NO_CAUSE: Final = "recorded_no_cause"
TURN_CONTEXT: Final = "turn_context"
RECORDED_EMPTY_CONTEXT: Final = "recorded_empty_context"
CASCADE: Final = "cascade"
TEMPORAL: Final = "temporal"
CONTESTED: Final = "contested"
UNATTRIBUTED: Final = "unattributed"

RECORDED_METHODS: Final = (EXPLICIT, RECORDED_NO_CAUSE, TURN_CONTEXT, RECORDED_EMPTY_CONTEXT)
METHODS: Final = (*RECORDED_METHODS, CASCADE, TEMPORAL, CONTESTED, UNATTRIBUTED)  # in the order that they are tried


class Cause(Struct, frozen=True, gc=False):
    """What the first matching rule found."""

    method: str
    confidence: float
    messages: tuple[Event, ...] = ()  # the candidates, with corrections applied
    markers: tuple[str, ...] = ()  # those that the rule itself sets; `Verdict.markers` has all
    follows: Event | None = None  # for a cascade, the failed action that it inherits from

    @property
    def recorded(self) -> bool:
        return self.method in RECORDED_METHODS

    @property
    def contested(self) -> bool:
        """The candidates are alternatives, not joint causes."""
        return self.method == CONTESTED or "inherited_contested" in self.markers

    @property
    def candidates(self) -> list[tuple[str, str]]:
        """(user id, message id) for each candidate."""
        return [(message.user_id or "", message.id) for message in self.messages]

    @property
    def people(self) -> list[str]:
        messages = self.messages
        return [messages[0].user_id or ""] if len(messages) == 1 else list({m.user_id or "": 0 for m in messages})

    def agrees_with(self, other: "Cause") -> bool:
        return (self.method, self.confidence, {*self.candidates}) == (
            other.method,
            other.confidence,
            {*other.candidates},
        )


class Verdict(Struct, frozen=True, gc=False):
    cause: Cause
    markers: tuple[str, ...]  # sorted

    def agrees_with(self, other: "Verdict") -> bool:
        return self.markers == other.markers and self.cause.agrees_with(other.cause)
