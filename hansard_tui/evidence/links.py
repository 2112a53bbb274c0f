"""Finds the logged event behind each item of a request's history. A body has no event ids, so content decides."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice, takewhile

from hansard_tui.evidence.contents import content_of
from hansard_tui.evidence.history import HistoryChange, history_changes
from hansard_tui.evidence.presence import on_wire
from hansard_tui.evidence.requests import Sent, request_of, sent
from hansard_tui.log.decode import dumps
from hansard_tui.log.events import ACTION, MESSAGE, OUTPUT, REQUEST, Event
from hansard_tui.sessions.ordering import before, count_through
from hansard_tui.sessions.session import Cache
from hansard_tui.sessions.view import View
from hansard_tui.text.matching import Phrase, folded, text_of
from hansard_tui.text.terms import Terms
from hansard_tui.wire.model import Item, ToolCall

# How far back from a call to look, for each kind of event.
_REACH = 400
_LEAST_REACH = 50
_SEARCHED_ITEMS = 8
_INTERLEAVED_CALLS = 12
_CALLS_FOLLOWED = 24
_KEPT_IN_SUMMARY = 0.7  # of a message's terms
_SPEAKER = r".{0,60}?(?:: |\] |> |\) )"


class _ContentKeys(Cache[str]):
    size = 8 * _REACH


class Links:
    def __init__(self, view: View, call: Event) -> None:
        self._view, self._call = view, call
        request = request_of(view, call)
        self._history = request.history if request else []
        self._events: dict[int, list[Event]] = {}
        self._linked_roles: set[str] = set()

    def events(self, item: Item) -> list[Event]:
        """The messages in a user's item; the output or actions in an assistant's; a tool's result."""
        people = item.role in ("user", "system")
        if (group := "people" if people else "agent") not in self._linked_roles:
            self._linked_roles.add(group)
            self._link_messages() if people else self._link_agent()
        return self._events.get(id(item), [])

    def event(self, item: Item) -> Event | None:
        return next(iter(self.events(item)), None)

    def _earlier(self, kind: str) -> dict[str, list[Event]]:
        """By content, the latest last."""
        events = self._view.index.of_type(kind)
        end = count_through(events, self._call)
        found = defaultdict(list)
        keys = _ContentKeys.of(self._view.session)
        for event in events[max(0, end - min(_REACH, _LEAST_REACH + 2 * len(self._history))) : end]:
            found[keys.get(event, partial(_content_key, event))].append(event)
        return found

    def _link_messages(self) -> None:
        messages = self._earlier(MESSAGE)
        unlinked = []
        for item in reversed(self._history):
            if item.role == "user" and item.text:
                key = next((key for key in _without_speaker(folded(item.text)) if messages.get(key)), None)
                if key is None:
                    unlinked.append(item)
                else:
                    self._events[id(item)] = [self._take(messages[key], item)]
        for item in unlinked[:_SEARCHED_ITEMS]:
            text = text_of(item.text)
            least = min(12, len(item.text) // 4)  # "yes" inside a longer text is no sign that the text is that message
            phrases = [Phrase(key) for key, left in messages.items() if left and len(key) >= least]
            held = [phrase.text for phrase in phrases if text.holds(phrase)]
            if len(held) > 1:
                held.sort(key=text.lowered[0].find)
            self._events[id(item)] = [messages[key].pop() for key in held]

    def _take(self, same_text: list[Event], item: Item) -> Event:
        """Of messages with the same words, the latest by the person whom the item names, or else the latest."""
        speaker = (item.name or re.split(r"[:\]>]", item.text, maxsplit=1)[0]).strip("[< ").casefold()
        named = [event for event in same_text if (event.user_id or "").casefold() == speaker]
        same_text.remove(chosen := (named or same_text)[-1])
        return chosen

    def _link_agent(self) -> None:
        outputs, actions = self._earlier(OUTPUT), self._earlier(ACTION)
        results: dict[str | None, list[Item]] = defaultdict(list)
        for item in reversed(self._history):
            if item.role == "tool":
                results[item.tool_call_id].append(item)
            elif item.role == "assistant":
                found = self._events[id(item)] = []
                for call in reversed(item.tool_calls):
                    answer = results[call.id].pop() if results[call.id] else None
                    if action := _pop_action(actions, call):
                        found.insert(0, action)
                        if answer:
                            self._events[id(answer)] = self._view.results(action)[-1:] or [action]
                if item.text and (same := outputs.get(folded(item.text))):
                    found.insert(0, same.pop())


def _without_speaker(text: str) -> Iterator[str]:
    yield text
    for _ in range(3):
        if not (speaker := re.match(_SPEAKER, text)):
            return
        yield (text := text[speaker.end() :])


def _content_key(event: Event) -> str:
    record = event.record()
    return _call_key(event.name, record.get("args")) if event.type == ACTION else folded(str(record.get("text")))


def _call_key(name: str | None, arguments: object) -> str:
    ordered = sorted(arguments.items()) if isinstance(arguments, dict) else arguments or []
    return f"{name} {hash(dumps(ordered))}"


def _pop_action(actions: dict[str, list[Event]], call: ToolCall) -> Event | None:
    same = actions.get(_call_key(call.name, call.arguments))
    return same.pop() if same else None


def earlier_call(view: View, call: Event) -> Event | None:
    """The call whose history this one should carry on. Turns and conversations may overlap."""
    in_turn = view.latest_before(view.index.turn_calls, view.corrected(call).turn_id, call)
    return in_turn or continued_call(view, call) or view.previous_call(call)


def continued_call(view: View, call: Event) -> Event | None:
    """The latest earlier call that is seen to be of the same conversation."""
    history = set(_said_in(view, call))
    others = (other for other in before(view.index.of_type(REQUEST), call) if view.in_one_series(call, other))
    for other in islice(filter(view.known, others), _INTERLEAVED_CALLS):
        said = _said_in(view, other)
        # Unrelated conversations may open with the same words, but go on differently.
        if not history.isdisjoint(said[1:] or said):
            return other
    return None


def left_history(view: View, call: Event, message: Event, askers: Sequence[Event]) -> bool:
    """Whether a message that is not in a request was once in that conversation, and is not there in other words."""
    since = list(islice(takewhile(lambda each: each.at >= message.at, _calls_before(view, call)), _CALLS_FOLLOWED))
    is_far_back = len(since) == _CALLS_FOLLOWED
    was_there = is_far_back and _began_in_one_conversation(view, call, message, askers)
    was_there = was_there or any(on_wire(view, earlier, message) for earlier in reversed(since))
    return was_there and not _is_summarised(sent(view, call), content_of(view, message).terms)


def _calls_before(view: View, call: Event) -> Iterator[Event]:
    """Of its conversation, the nearest first."""
    earlier = continued_call(view, call)
    while earlier:
        yield earlier
        earlier = continued_call(view, earlier)


def _began_in_one_conversation(view: View, call: Event, message: Event, askers: Sequence[Event]) -> bool:
    """One person's calls, or calls that carry several people, are one conversation."""
    people = {asker.user_id for asker in askers}
    recent = map(view.corrected, islice(before(view.index.of_type(MESSAGE), call), _INTERLEAVED_CALLS))
    others = (other for other in recent if other.user_id not in people)
    if message.user_id not in people and not any(on_wire(view, call, other) for other in others):
        return False
    calls = view.index.of_type(REQUEST)
    first = count_through(calls, message)
    return any(on_wire(view, other, message) for other in calls[first : first + _INTERLEAVED_CALLS])


def _is_summarised(seen: Sent, terms: Terms) -> bool:
    request = seen.request
    texts = [request.system or "", *(item.text for item in request.history if item.role != "tool")] if request else []
    return any(len(terms & seen.text(text).terms) >= _KEPT_IN_SUMMARY * len(terms) for text in texts)


class _Histories(Cache[list[int]]):
    size = 256


def _said_in(view: View, call: Event) -> list[int]:
    """A hash for each message and tool result of a request."""

    def hashes() -> list[int]:
        request = request_of(view, call)
        items = request.history if request else []
        return [hash((item.text, item.tool_call_id)) for item in items if item.role in ("user", "tool")]

    return _Histories.of(view.session).get(call, hashes)


def changes_between(view: View, earlier: Event, call: Event, links: Links | None = None) -> list[HistoryChange] | None:
    """What `call` lost of the history that `earlier` carried. None if the log cannot tell."""
    old, new = request_of(view, earlier), request_of(view, call)
    if old is None or new is None or new.held_by_provider:
        return None
    links = links or Links(view, call)
    return history_changes(old, new, lambda item: bool(links.events(item)))
