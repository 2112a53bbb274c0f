"""What was typed while Claude Code was working. Some versions record it only as operations on their queue."""

from msgspec import Struct

from hansard_tui.conversation.agent import Time


class Queued(Struct):
    line: int
    ts: Time
    text: str
    has_record: bool = False  # a record of its own has shown it


class Queue:
    """First in, first out. Each method returns what left it without reaching the model."""

    def __init__(self) -> None:
        self.waiting: list[Queued] = []
        self._absorbed: list[Queued] = []  # given to the model within a turn
        self._promoted = False  # the next ordinary prompt comes from the queue

    def leave(self, operation: str, text: str, reason: object) -> list[Queued]:
        if operation == "popAll":
            return self._clear()
        if not self.waiting or operation not in ("dequeue", "remove"):
            return []
        # A removal need not say what it removes.
        index = next((n for n, queued in enumerate(self.waiting) if not text or queued.text == text), None)
        if index is None:
            return []
        queued = self.waiting.pop(index)
        if operation == "dequeue":
            self._promoted = True
        elif reason not in (None, "absorbed_mid_turn"):
            return [] if queued.has_record else [queued]
        else:
            self._absorbed.append(queued)
        return []

    def recorded(self, text: str) -> None:
        """A record holds this prompt, and may come before or after its removal."""
        unshown = [queued for queued in self._absorbed + self.waiting if not queued.has_record]
        alike = [queued for queued in unshown if queued.text == text]
        alike = alike or [queued for queued in unshown if queued.text and queued.text in text]
        if alike:
            alike[0].has_record = True

    def prompted(self, text: str) -> list[Queued]:
        """An ordinary prompt. Unless it left the queue, the agent was idle, and what waits is left from a past run."""
        promoted, self._promoted = self._promoted, False
        if promoted:
            return []
        self.recorded(text)
        return self._clear()

    def absorbed(self) -> list[Queued]:
        """What the model has been given since this was last asked, and no other record shows."""
        absorbed, self._absorbed = self._absorbed, []
        return [queued for queued in absorbed if not queued.has_record]

    def _clear(self) -> list[Queued]:
        left, self.waiting = self.waiting, []
        return [queued for queued in left if not queued.has_record]
