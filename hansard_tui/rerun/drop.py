"""Takes messages and tool calls out of a request, and leaves one that its API accepts."""

from collections.abc import Iterable, Sequence
from itertools import pairwise, takewhile
from typing import Any

from msgspec import Struct

from hansard_tui.errors import HansardError
from hansard_tui.evidence.links import Links
from hansard_tui.log.events import ACTION, RESULT, Call, Event
from hansard_tui.rerun.edits import DoesNotApply, history_key, named_event, set_text, value_at
from hansard_tui.rerun.results import Change
from hansard_tui.sessions.view import View
from hansard_tui.wire.content import Json, as_text, block_tool_calls, mapping, objects, read_content
from hansard_tui.wire.model import MESSAGES, Item, Request, ToolCall

# For where an API wants some text, and none is left.
OMITTED = "(omitted)"
_THOUGHTS = ("thinking", "redacted_thinking")
_NOT_WORDS = (*_THOUGHTS, "tool_use", "tool_result", "compaction", "tool_addition", "tool_removal")


class Exchange(Struct):
    """A tool call and its result, which go together or not at all."""

    asked: Item
    number: int  # among that item's calls
    results: list[Item]

    @property
    def call(self) -> ToolCall:
        return self.asked.tool_calls[self.number]

    @property
    def result_text(self) -> str:
        return "\n".join([item.text for item in self.results])


def exchanges(request: Request) -> list[Exchange]:
    found: list[Exchange] = []
    waiting: dict[str | None, list[Exchange]] = {}  # some servers use one id for every call
    for item in request.history:
        asked = [Exchange(item, number, []) for number in range(len(item.tool_calls))]
        found += asked
        for exchange in asked:
            waiting[exchange.call.id] = []
        for exchange in asked:
            waiting[exchange.call.id].append(exchange)
        if item.role == "tool" and (same_id := waiting.get(item.tool_call_id)):
            next((each for each in same_id if not each.results), same_id[-1]).results.append(item)
    return found


def can_be_dropped(item: Item) -> bool:
    """Without its summary, all that it hides would come back. A result goes only with its call."""
    return len(item.path) > 1 and not item.is_summary and item.role != "tool"


class Drop:
    """It notes the objects to remove, so other edits may move them before `apply`."""

    def __init__(self, body: Json, request: Request, said: Iterable[Item], calls: Iterable[Exchange]) -> None:
        self._body, self._api = body, request.api
        self._key = history_key(request)
        self._silenced = [value_at(body, item.path[:2]) for item in said]
        self._touched = list(self._silenced)
        self._objects: list[Any] = []
        for exchange in calls:
            entry = value_at(body, exchange.asked.path[:2])
            self._objects.append(_calls_in(entry)[exchange.number])
            self._objects += [value_at(body, result.path[:-1]) for result in exchange.results]
            self._touched += [entry, *(value_at(body, result.path[:2]) for result in exchange.results)]
        self._speakers = _speakers(body.get(self._key))

    def apply(self, *, keep_alternation: bool = False) -> None:
        """Some servers insist that user and assistant take turns: `keep_alternation` fills the gaps, if they did."""
        if not self._touched:
            return
        gone = set(map(id, self._objects))
        for entry in objects(self._silenced):
            entry["content"] = [block for block in objects(entry.get("content")) if _is_structure(block)] or None
        for entry in self._touched:
            if not isinstance(entry, dict) or (id(entry) not in gone and not _has_more(entry, gone)):
                gone.add(id(entry))
        entries = self._body[self._key]
        gone.update(map(id, _orphaned_reasoning(entries, gone)))
        entries[:] = [entry for entry in entries if id(entry) not in gone]
        self._mend(entries, keep_alternation)

    def _mend(self, entries: list[Any], keep_alternation: bool) -> None:
        was, now = [speaker for _, speaker in self._speakers], _speakers(entries)
        alternates = keep_alternation and len(was) > 2 and all(a != b or a == "tool" for a, b in pairwise(was))
        gaps = [(place, b) for (_, a), (place, b) in pairwise(now) if alternates and a == b != "tool"]
        if now and now[0][1] == "assistant" != was[0] and (alternates or self._api == MESSAGES):
            gaps.insert(0, now[0])
        # A last message of the assistant's would be taken for the start of the reply.
        if not now or now[-1][1] == "assistant" != was[-1]:
            gaps.append((len(entries), "assistant"))
        for place, speaker in reversed(gaps):
            entries.insert(place, {"role": "assistant" if speaker == "user" else "user", "content": OMITTED})


def _calls_in(entry: Json) -> list[Json]:
    """In the order of `Item.tool_calls`. In the Responses API, the entry is the call."""
    uses = [block for block in objects(entry.get("content")) if block_tool_calls([block])]
    return [*uses, *objects(entry.get("tool_calls")), *objects([entry.get("function_call")])] or [entry]


def _is_structure(block: Json) -> bool:
    return str(block.get("type")).endswith(_NOT_WORDS)


def _has_more(entry: Json, gone: set[int]) -> bool:
    """Removes what is gone from an entry, and says whether it still has anything to say."""
    for key in ("content", "tool_calls"):
        if isinstance(entry.get(key), list):
            entry[key] = [part for part in entry[key] if id(part) not in gone]
    if not entry.get("tool_calls"):
        entry.pop("tool_calls", None)
    if id(entry.get("function_call")) in gone:
        del entry["function_call"]
    content = entry.get("content")
    if isinstance(content, list):
        content = [block for block in content if mapping(block).get("type") not in _THOUGHTS]
    return bool(content or entry.get("tool_calls") or entry.get("function_call"))


def _speaker(entry: Any) -> str:
    kind = str(mapping(entry).get("type"))
    role = mapping(entry).get("role") or "other"
    if role in ("tool", "function") or kind.endswith("_output"):
        return "tool"
    return "assistant" if kind.endswith("_call") or kind == "reasoning" else str(role)


def _speakers(entries: object) -> list[tuple[int, str]]:
    spoken = enumerate(map(_speaker, entries if isinstance(entries, list) else []))
    return [(place, speaker) for place, speaker in spoken if speaker in ("user", "assistant", "tool")]


def _orphaned_reasoning(entries: list[Any], gone: set[int]) -> list[Any]:
    """The Responses API refuses a reasoning item without the output that followed it."""
    orphans = []
    for place, entry in enumerate(entries):
        if mapping(entry).get("type") == "reasoning":
            later = (entries[each] for each in range(place + 1, len(entries)))
            run = takewhile(lambda other: _speaker(other) == "assistant", later)
            output = [other for other in run if other.get("type") != "reasoning"]
            if output and all(id(other) in gone for other in output):
                orphans.append(entry)
    return orphans


def drop_events(view: View, call: Call, request: Request, body: Json, ids: Sequence[str]) -> tuple[Drop, list[Change]]:
    """For messages, replies, actions and results, or the request's own ids of tool calls."""
    if not ids:
        return Drop(body, request, [], []), []
    links, all_exchanges = Links(view, call), exchanges(request)
    said, calls, changes = [], [], []
    for word in dict.fromkeys(ids):
        named = [each for each in all_exchanges if each.call.id == word]
        event = None if named else named_event(view, word)
        if event and event.type in (ACTION, RESULT):
            results = view.results(view.action_of(event) or event)[-1:] or [event]
            named = [each for each in all_exchanges if any(links.events(item) == results for item in each.results)]
        for exchange in named[-1:]:
            calls.append(exchange)
            changes.append(Change(f"call of {exchange.call.name} and its result", exchange.result_text))
        if named or event is None:
            continue
        item = _item_of(event, request, links)
        words = as_text(event.record().get("text"))
        if item.role == "user" and len(links.events(item)) > 1:
            _cut_out(body, item, event, words)
        elif can_be_dropped(item):
            said.append(item)
        else:
            set_text(body, item.path, OMITTED)
        changes.append(Change(f"message {event.id} from {event.user_id or 'the agent'}", words))
    return Drop(body, request, said, calls), changes


def _item_of(event: Event, request: Request, links: Links) -> Item:
    for item in reversed(request.history):
        if event.type not in (ACTION, RESULT) and event in links.events(item):
            return item
    raise DoesNotApply(f"{event.id} is not a message, reply or tool result that the request holds")


def _cut_out(body: Json, item: Item, message: Event, words: str) -> None:
    """From an item in which the harness joined several messages."""
    before, found, after = read_content(value_at(body, item.path))[0].rpartition(words)
    if not found:
        raise HansardError(f"{message.id} shares an entry with other messages, and cannot be told from them")
    set_text(body, item.path, (before + after).strip() or OMITTED)
