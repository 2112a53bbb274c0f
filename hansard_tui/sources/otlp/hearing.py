"""Each call repeats the history. This tells which of its user messages are new."""

from collections import Counter
from collections.abc import Callable

from msgspec import Struct

from hansard_tui.sources.otlp.payloads import Said

LATEST = "latest"  # the last user message, and the model has not replied since
WAITING = "waiting"  # also unanswered, but not the last
EARLIER = "earlier"  # first seen when the history already went on past it
ECHO = "echo"  # what a model said earlier in the trace, handed on as a user message


class Heard(Struct):
    id: str | None  # None if it is not a person's
    answered: bool = False
    trace: str = ""
    user: str | None = None  # of the span that first held it


class Hearing:
    def __init__(self) -> None:
        self._by_text: dict[Said, Heard] = {}
        self._by_neighbour: dict[tuple[Said, Said | None, int], Heard] = {}
        self._by_history: dict[int, Heard] = {}
        self._by_trace: dict[tuple[str, Said], tuple[Heard, bool]] = {}  # and whether it was the whole history
        self._replies: set[tuple[str, int]] = set()

    def replied(self, trace: str, text: int) -> None:
        self._replies.add((trace, text))

    def knows(self, said: Said) -> bool:
        return said in self._by_text

    def listen(
        self, history: list[Said], trace: str, user: str | None, introduce: Callable[[int, str], str | None]
    ) -> tuple[list[Heard], Heard | None]:
        """The user messages since the model's last reply, and the last user message of all.

        `introduce` is given the index and standing of each one that is new, and returns its message's id.
        """
        cut = len(history)
        while cut and history[cut - 1][0] not in ("assistant", "tool"):
            cut -= 1
        users = [index for index, said in enumerate(history) if said[0] == "user"]
        trailing, heard = [], None
        repeats: Counter[Said] = Counter()
        for index in users:
            said = history[index]
            if index < cut:
                heard = self._by_trace.get((trace, said), (None,))[0] or self._by_text.get(said)
                heard = heard or Heard(introduce(index, EARLIER), answered=True)
                self._by_text[said] = heard
                continue
            repeats[said] += 1
            spot = said, history[index - 1] if index else None, repeats[said]
            last, alone = index == users[-1], len(history) == 1
            whole = hash(tuple(history[: index + 1])) if last else 0
            if last:
                heard = self._asked_again(whole, said, trace, alone)
                heard = None if heard and heard.user and user and heard.user != user else heard
            else:
                # A sliding window may have cut off what came before it.
                heard = self._by_neighbour.get(spot) or (self._by_text.get(said) if index == 0 else None)
            if heard is None:
                echo = said[1] is None and (trace, said[2]) in self._replies
                heard = Heard(introduce(index, ECHO if echo else LATEST if last else WAITING), False, trace, user)
            self._by_text[said] = self._by_neighbour[spot] = heard
            if last:
                self._by_history[whole], self._by_trace[trace, said] = heard, (heard, alone)
            trailing.append(heard)
        return trailing, heard

    def _asked_again(self, whole: int, said: Said, trace: str, alone: bool) -> Heard | None:
        """A retry repeats the history, and a guardrail or router sees the same words alone in the same trace."""
        heard = self._by_history.get(whole)
        if heard and (not heard.answered or heard.trace == trace):
            return heard
        heard, was_alone = self._by_trace.get((trace, said), (None, False))
        return heard if alone or was_alone else None
