"""Each call repeats the history. This outlines a call, and tells which of its user messages are new."""

from collections.abc import Callable, Mapping, Sequence
from sys import intern
from types import MappingProxyType

from msgspec import Struct

from hansard_tui.conversation.outcomes import AWAITING_APPROVAL, told_status
from hansard_tui.conversation.values import with_attachments
from hansard_tui.wire.model import Item, Reply, Request, ToolCall

# Where a user message stands when it is first seen.
LATEST = "latest"  # the last user message, and the model has not replied since
WAITING = "waiting"  # also unanswered, but not the last
EARLIER = "earlier"  # the history already goes on past it
ECHO = "echo"  # what a model said earlier in the trace, handed on as a user message


_NONE_HOSTED: Mapping[str, bool] = MappingProxyType({})


class ItemKey(Struct, frozen=True, gc=False, cache_hash=True):
    """One item of a history."""

    role: str
    name: str | None
    text_hash: int


class CallKey(Struct, frozen=True, gc=False):
    """A tool call."""

    id: str | None
    tool: str
    arguments_hash: int

    @classmethod
    def of(cls, call: ToolCall) -> "CallKey":
        return cls(call.id, intern(call.name), hash(repr(call.arguments)))


class ShownResult(Struct, gc=False):
    """A tool's result, as a later call's history holds it."""

    index: int
    call_id: str | None
    tool: str | None
    status: str | None  # if it says that it is no success


class Outline(Struct, gc=False):
    """Enough of a model call to place it, without its text."""

    history: list[ItemKey] | None = None  # None if it was not recorded
    last_calls: Sequence[CallKey] = ()  # those of the last reply in the history, if results follow it
    results: Sequence[ShownResult] = ()  # those after that reply
    reply_hash: int | None = None  # of the reply's text
    calls: Sequence[CallKey] | None = None  # None if the reply was not recorded
    hosted: Mapping[str, bool] = _NONE_HOSTED  # the calls that the provider has run, and whether each failed


def item_text(item: Item) -> str:
    return with_attachments(item.text, item.attachments)


def key_of_item(item: Item, shared: dict[ItemKey, ItemKey]) -> ItemKey:
    """`shared` lets the calls of a conversation hold one copy of each item."""
    said = ItemKey(item.role, item.name, hash(item_text(item)))
    return shared.setdefault(said, said)


def outline(request: Request | None, reply: Reply | None, shared: dict[ItemKey, ItemKey]) -> Outline:
    made = Outline()
    if request:
        outline_history(made, request.history, [key_of_item(item, shared) for item in request.history])
    if reply:
        made.reply_hash = hash(reply.text) if reply.text else None
        made.calls = tuple(map(CallKey.of, reply.tool_calls))
    if reply and reply.hosted:
        made.hosted = {call_id: result.failed for call_id, result in reply.hosted.items()}
    return made


def outline_history(made: Outline, items: list[Item], said: list[ItemKey]) -> None:
    made.history = said
    after = len(items)
    while after and items[after - 1].role != "assistant":
        after -= 1
    results = []
    for index in range(after, len(items)):
        item = items[index]
        if item.role != "tool":
            continue
        status = told_status(item.text) or ("error" if item.is_error else None)
        if status != AWAITING_APPROVAL:
            results.append(ShownResult(index, item.tool_call_id, item.name, status))
    if results:
        made.results = tuple(results)
        made.last_calls = tuple(map(CallKey.of, items[after - 1].tool_calls)) if after else ()


class Seen(Struct):
    """A user message that some call has held."""

    ids: tuple[str, ...] = ()  # of the people's messages in it
    follows: bool = False  # it is the application's, and carries on with what was asked before
    answered: bool = False
    trace: str = ""
    user: str | None = None  # of the call that first held it
    timer: bool = False  # nobody asked for what follows


class SeenMessages:
    """The user messages of one agent's calls so far, which may be retried, trimmed or branched."""

    def __init__(self) -> None:
        self._by_text: dict[ItemKey, Seen] = {}
        self._by_neighbour: dict[tuple[ItemKey, ItemKey | None, int], Seen] = {}
        self._by_history: dict[int, Seen] = {}
        self._by_trace: dict[tuple[str, ItemKey], tuple[Seen, bool]] = {}  # and whether it was the whole history
        self.replies: set[tuple[str, int]] = set()  # by trace, the hashes of what the model said

    def __contains__(self, said: ItemKey) -> bool:
        return said in self._by_text

    def match(
        self, history: list[ItemKey], trace: str, user: str | None, introduce: Callable[[int, str], Seen]
    ) -> tuple[list[Seen], Seen | None]:
        """The user messages since the model's last reply, and the last one of all that is no follow-up.

        `introduce` is given the index and standing of each one that is new.
        """
        cut = len(history)
        while cut and history[cut - 1].role not in ("assistant", "tool"):
            cut -= 1
        users = [index for index, said in enumerate(history) if said.role == "user"]
        trailing, anchor = [], None
        repeats: dict[ItemKey, int] = {}
        for index in users:
            said = history[index]
            if index < cut:
                seen = self._by_trace.get((trace, said), (None,))[0] or self._by_text.get(said)
                if seen is None:
                    seen = introduce(index, EARLIER)
                    seen.answered = True
                self._by_text[said] = seen
                anchor = anchor if seen.follows else seen
                continue
            repeats[said] = repeats.get(said, 0) + 1
            spot = said, history[index - 1] if index else None, repeats[said]
            last, alone = index == users[-1], len(history) == 1
            whole = hash(tuple(history[: index + 1])) if last else 0
            if last:
                seen = self._asked_again(whole, said, trace, alone)
                if seen and seen.user and user and seen.user != user:
                    seen = None
            else:
                # A sliding window may have cut off what came before it.
                seen = self._by_neighbour.get(spot) or (self._by_text.get(said) if index == 0 else None)
            if seen is None:
                standing = LATEST if last else WAITING
                if said.name is None and (trace, said.text_hash) in self.replies:
                    standing = ECHO
                seen = introduce(index, standing)
                seen.trace, seen.user = trace, user
            self._by_text[said] = self._by_neighbour[spot] = seen
            if last:
                self._by_history[whole], self._by_trace[trace, said] = seen, (seen, alone)
            trailing.append(seen)
            anchor = anchor if seen.follows else seen
        return trailing, anchor

    def _asked_again(self, whole: int, said: ItemKey, trace: str, alone: bool) -> Seen | None:
        """A retry repeats the history, and a guardrail or router sees the same words alone in the same trace."""
        seen = self._by_history.get(whole)
        if seen and (not seen.answered or seen.trace == trace):
            return seen
        seen, was_alone = self._by_trace.get((trace, said), (None, False))
        return seen if alone or was_alone else None
