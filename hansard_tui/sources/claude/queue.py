"""What was typed while Claude Code was working. Some versions record it only as operations on their queue."""

from msgspec import Struct

from hansard_tui.conversation.agent import Time


class Queued(Struct):
    line: int
    ts: Time
    text: str
    has_record: bool = False  # a record of its own has shown it


class Queue:
    """First in, first out."""

    def __init__(self) -> None:
        self._waiting: list[Queued] = []
        self._absorbed: list[Queued] = []  # given to the model within a turn
        self._recorded: set[str] = set()  # the texts of prompts' own records, since the last reply
        self._promoted = 0  # how many ordinary prompts are to come from the queue

    def apply(self, operation: str, subject: Queued, reason: object) -> list[Queued]:
        """Gives what left the queue without reaching the model."""
        if operation == "enqueue":
            self._waiting.append(subject)
        elif operation == "popAll":
            return self._clear()
        elif operation == "dequeue":
            self._pop(subject)
            self._promoted += 1
        elif operation == "remove" and reason in (None, "absorbed_mid_turn"):
            self._absorbed.append(self._pop(subject))
        elif operation == "remove":
            return _unshown([self._pop(subject)])
        return []

    def recorded(self, text: str) -> None:
        """A record holds this prompt, and may come before or after its removal."""
        self._recorded.add(text)
        unshown = _unshown(self._absorbed + self._waiting)
        alike = [queued for queued in unshown if queued.text == text]
        alike = alike or [queued for queued in unshown if queued.text in text]
        if alike:
            alike[0].has_record = True

    def prompted(self, text: str, *, typed: bool) -> list[Queued]:
        """An ordinary prompt. One typed past the queue shows that what waits is left from a past run: gives that."""
        if self._promoted:
            self._promoted -= 1
            return []
        self.recorded(text)
        return self._clear() if typed else []

    def absorbed(self) -> list[Queued]:
        """What the model has been given since this was last asked, and no other record shows."""
        absorbed, self._absorbed = self._absorbed, []
        self._recorded.clear()
        return _unshown(absorbed) if absorbed else absorbed

    def _pop(self, subject: Queued) -> Queued:
        """A removal need not say what it removes, and its arrival need not be in the file."""
        for index, queued in enumerate(self._waiting):
            if not subject.text or queued.text == subject.text:
                return self._waiting.pop(index)
        subject.has_record = any(subject.text in text for text in self._recorded)
        return subject

    def _clear(self) -> list[Queued]:
        left, self._waiting = self._waiting, []
        return _unshown(left)


def _unshown(queue: list[Queued]) -> list[Queued]:
    return [queued for queued in queue if queued.text and not queued.has_record]
