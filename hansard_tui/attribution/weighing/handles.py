"""How surely a message calls on the agent. The weights can do with a guess at its name; an answer's grade cannot."""

import re
from collections import Counter, defaultdict
from collections.abc import Container

from msgspec import Struct, field

from hansard_tui.attribution.vocabulary import CALLS_A_BOT

SURELY, PERHAPS = 1.0, 0.5

_HANDLE = re.compile(r"(?:(?<![\w.])@|<at\b[^>]*>)([\w-]+)")  # Teams writes <at>Name</at>
_NOT_OF_A_NAME = re.compile(r"\.py$|\.[jt]s$|[\W_]")
_EVERYBODY = {"here", "channel", "everyone", "all"}
_TIMES_ANSWERED = 1.5
_SHARE_ANSWERED = 0.4


class Calling(Struct, frozen=True, gc=False):
    """The ways in which one message may call on somebody who is no known person."""

    handles: tuple[str, ...] = ()  # with an @, anywhere in it
    opening: str | None = None  # its first word, if a mark or the ending "bot" makes it a name
    of_a_bot: bool = False

    @property
    def names(self) -> list[str]:
        """A handle that opens a message counts twice."""
        return [*self.handles, self.opening] if self.opening else [*self.handles]


NO_CALL = Calling()


def call_in(head: str, opening: str | None, people: Container[str]) -> Calling:
    """`head` is in lower case."""
    found = _HANDLE.findall(head) if "@" in head or "<at" in head else ()
    handles = tuple(bare(name) for name in found if name not in people and name not in _EVERYBODY)
    of_a_bot = CALLS_A_BOT.search(head) is not None
    opening = bare(opening) if opening and opening not in _EVERYBODY else None
    return Calling(handles, opening, of_a_bot) if handles or opening or of_a_bot else NO_CALL


def bare(name: str) -> str:
    """So that `@opsbot` is `Ops-Bot` and `ops_bot.py`."""
    return _NOT_OF_A_NAME.sub("", name.lower())


class Handles(Struct):
    recorded: str = ""  # the name of the agent that is at work, bare
    used: Counter[str] = field(default_factory=Counter)
    answered: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    is_known: bool = False  # people have been seen to call it by some handle, so any other is somebody else's

    def copy(self) -> "Handles":
        return Handles(self.recorded, self.used.copy(), defaultdict(float, self.answered), self.is_known)

    def note_use(self, call: Calling) -> None:
        self.used.update(call.names)

    def note_answer(self, call: Calling, chance: float) -> None:
        for name in call.names:
            self.answered[name] += chance
        self.is_known = self.is_known or any(map(self._is_its_own, call.handles))

    def sureness(self, call: Calling, *, is_selective: bool) -> float:
        """An agent that answers everything has also answered "Yes," and so has no name to learn from first words."""
        if call.of_a_bot or any(map(self._is_its_own, call.handles)):
            return SURELY
        if call.opening and (call.opening == self.recorded or (is_selective and self._is_its_own(call.opening))):
            return SURELY
        return PERHAPS if call.handles and not self.is_known else 0.0

    def _is_its_own(self, name: str) -> bool:
        if self.recorded and name in (self.recorded, f"{self.recorded}bot"):  # Telegram's all end so
            return True
        return self.answered.get(name, 0.0) > max(_TIMES_ANSWERED, _SHARE_ANSWERED * self.used[name])
