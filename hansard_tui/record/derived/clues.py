"""What tells one conversation from another. Each call leaves marks, and a later request is searched for them.

A mark is a hash of how the history ended, or of something that the model said. The text that customers share, such
as a prompt's examples, is no mark.
"""

from collections.abc import Iterator
from hashlib import blake2b
from itertools import groupby, islice
from zlib import crc32

from msgspec import Struct

from hansard_tui.wire.content import Json, mapping, objects, string
from hansard_tui.wire.model import Item, Reply, Request, ToolCall

_WINDOWS = (8, 4, 2)  # how many utterances a mark covers, so that a trimmed history still holds one
_REPLIES_SEARCHED = 3  # the last may be the application's own, or reworded by it
_USER_WINDOW = 3
_LINES_SEARCHED = 8
# From these lengths up, two conversations seldom hold the same by chance.
DISTINCT_PASSAGE = 80
_DISTINCT_EXCHANGE = 30  # if no other session has it either
_DISTINCT_MESSAGE = 20
_DISTINCT_ID = 12


def mark(*parts: object) -> int:
    return int.from_bytes(blake2b(_encoded("\0".join(map(str, parts))), digest_size=8).digest(), signed=True)


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


class Clue(Struct):
    mark: int
    once: bool = False  # too weak to show a branch, so it leads only to a call that nothing has followed yet
    follows: bool = True  # False for a subagent's first call, after which its parent goes on
    alone: bool = False  # it counts only if no other session has the same mark
    within_s: float | None = None


class _Reached(Struct):
    """The place in a history just after one of the model's replies."""

    spoken: int  # how many utterances it has up to there
    calls: list[ToolCall]


class Trail:
    """One request's history, less its tool calls and results, which applications often drop or shorten."""

    def __init__(self, request: Request, body: Json) -> None:
        self._request = request
        self._body = body
        self._spoken: list[str] = []
        self._user_texts: list[str] = []
        self._replies: list[_Reached] = []
        for role, items in groupby(request.history, lambda item: item.role):
            if role == "user":
                for item in items:
                    self._user_texts.append(item.text)
                    self._spoken.append(f"{item.name or ''}\0{item.text}")
            elif role == "assistant":
                self._add_reply(list(items))

    def _add_reply(self, items: list[Item]) -> None:
        calls = [call for item in items for call in item.tool_calls]
        if not calls:
            self._spoken.append("\n".join([item.text for item in items if item.text]).strip())
        self._replies.append(_Reached(len(self._spoken), calls))

    def clues(self) -> Iterator[Clue]:
        """Surest first."""
        yield Clue(self._retry_mark(), once=True, within_s=600)
        for held in self._held_ids():
            yield Clue(mark("id", held))
        for reached in self._replies[: -_REPLIES_SEARCHED - 1 : -1]:
            if reached.calls:
                yield from _call_clues(reached.calls[0], self._spoken[: reached.spoken])
            else:
                yield from _ending_clues(self._spoken[: reached.spoken])
        for count in range(len(self._user_texts) - 1, max(0, len(self._user_texts) - 1 - _USER_WINDOW), -1):
            yield Clue(_users_mark(self._user_texts[:count]), once=True)
        if not self._replies and self._user_texts:
            yield Clue(mark("argument", self._user_texts[-1]), once=True, follows=False, within_s=600)
        lines = [line for text in self._user_texts[:2] for line in islice(_long_lines(text), _LINES_SEARCHED)]
        lines += list(_long_lines(self._request.system or ""))[-2 * _LINES_SEARCHED :]
        for line in lines:
            yield Clue(mark("line", line), once=True, within_s=3600)

    def marks(self, reply: Reply | None, reply_ids: list[str]) -> list[int]:
        """`reply` is None if the call failed."""
        marks = [mark("id", given) for given in reply_ids]
        if self._user_texts and len(self._user_texts[-1]) >= _DISTINCT_MESSAGE:
            marks.append(_users_mark(self._user_texts))
        if reply is None:
            return [*marks, self._retry_mark()]
        if reply.tool_calls:
            endings = [None, _whole_mark(self._spoken), *(mark(*self._spoken[-size:]) for size in (*_WINDOWS, 1))]
            marks += [_call_mark(reply.tool_calls[0], ending) for ending in endings]
            marks += [_call_mark(call, None) for call in reply.tool_calls[1:]]
        marks += [mark("argument", text) for call in reply.tool_calls for text in self.delegated_by(call)]
        if reply.text or not reply.tool_calls:
            spoken = [*self._spoken, reply.text.strip()]
            marks.append(_whole_mark(spoken))
            marks += [mark(*spoken[-size:]) for size in (*_WINDOWS, 1) if size <= len(spoken)]
        # A summary comes back inside a later history's first message, or at the end of its prompt.
        line = next(_long_lines(reply.text), None)
        if line and not self._holds(line):
            marks.append(mark("line", line))
        return marks

    def delegated_by(self, call: ToolCall) -> list[str]:
        """The texts in a tool call that may become a subagent's prompt."""
        texts = filter(None, map(string, mapping(call.arguments).values()))
        return [text for text in texts if len(text) >= _DISTINCT_MESSAGE and not self._holds(text)]

    def _holds(self, text: str) -> bool:
        return text in (self._request.system or "") or any(text in item.text for item in self._request.history)

    def _retry_mark(self) -> int:
        results = [item.tool_call_id for item in self._request.history[-1:]]
        return mark("retry", _whole_mark(self._spoken), *results, *self._held_ids())

    def _held_ids(self) -> list[str]:
        """Of earlier replies that the provider keeps, latest first."""
        body = self._body
        items = [string(item.get("id")) or "" for item in objects(body.get("input"))[::-1]]
        ids = [body.get("previous_response_id"), mapping(body.get("thread")).get("previous_message_id")]
        ids += [item_id for item_id in items if len(item_id) >= _DISTINCT_ID][:_REPLIES_SEARCHED]
        return list(filter(None, map(string, ids)))


def _call_clues(call: ToolCall, spoken: list[str]) -> Iterator[Clue]:
    yield Clue(_call_mark(call, _whole_mark(spoken)))
    if call.id and len(call.id) >= _DISTINCT_ID:
        yield Clue(_call_mark(call, None), alone=True)
    for size in (*_WINDOWS, 1):
        if size <= len(spoken):
            yield Clue(_call_mark(call, mark(*spoken[-size:])), once=True, alone=size == 1)


def _ending_clues(spoken: list[str]) -> Iterator[Clue]:
    yield Clue(_whole_mark(spoken))
    sizes = [size for size in _WINDOWS if size <= len(spoken)]
    for size in sizes:
        # When a longer window has just failed to match, a short one must be more than "thanks" and "you're welcome".
        length = sum(map(len, spoken[-size:]))
        if length >= DISTINCT_PASSAGE or size == sizes[0]:
            yield Clue(mark(*spoken[-size:]), once=length < DISTINCT_PASSAGE)
        elif length >= _DISTINCT_EXCHANGE:
            yield Clue(mark(*spoken[-size:]), once=True, alone=True)
    if len(spoken[-1]) >= DISTINCT_PASSAGE:
        yield Clue(mark(spoken[-1]), once=True)


def _whole_mark(spoken: list[str]) -> int:
    return mark("whole", len(spoken), crc32(_encoded("\0".join(spoken))), *spoken[-2:])


def _users_mark(texts: list[str]) -> int:
    return mark("users", *texts[-_USER_WINDOW:])


def _call_mark(call: ToolCall, after: int | None) -> int:
    """An id is not enough: some servers number each reply's calls from 0."""
    return mark("call", call.id, call.name, after)


def _long_lines(text: str) -> Iterator[str]:
    """The end of each, since an application may put its own words in front."""
    lines = (line.strip() for line in text.split("\n"))
    return (line[-DISTINCT_PASSAGE:] for line in lines if len(line) >= DISTINCT_PASSAGE)
