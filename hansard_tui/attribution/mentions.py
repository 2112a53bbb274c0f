"""Finds which of the latest messages before an event have a term."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby, islice

from hansard_tui.attribution.bounds import MESSAGES_BEHIND
from hansard_tui.attribution.vocabulary import ASKS_A_FAVOUR
from hansard_tui.evidence.contents import Content, content_of, content_reader
from hansard_tui.log.events import MESSAGE, Event, order_key
from hansard_tui.sessions.ordering import count_through
from hansard_tui.sessions.view import Stage, Update, View
from hansard_tui.text.matching import find_value
from hansard_tui.text.terms import Terms, is_telling, terms_in

_BLOCK = 100  # messages whose terms are indexed together
_BLOCKS_KEPT = 8
_MOST_HOLDERS = 4  # a term that more messages have points at none of them
_SHORTEST_OWN = 3

_Block = dict[bytes, list[tuple[int, Event]]]  # by term, each message's place and its corrected self, the latest first


def names_tool(terms: Terms, action: Content) -> bool:
    """They hold at least half of the words in its tool's name."""
    shared = terms & action.tool.terms
    return any(map(is_telling, shared)) and 2 * len(shared) >= len(action.tool.terms)


def only_enquires(message: Content) -> bool:
    """It asks to be told something, and not for something to be done."""
    return message.asks and not ASKS_A_FAVOUR.search(message.text)


class _Blocks(Stage):
    def __init__(self, view: View) -> None:
        super().__init__(view)
        self._kept: dict[int, _Block] = {}
        self._window = range(0)
        self._others: dict[frozenset[str], set[bytes]] = {}

    def used_by_others(self, window: range, people: list[str]) -> set[bytes]:
        """The terms seen so far in messages of other people. The actions of a long turn share one window."""
        if window != self._window:
            self._window, self._others = window, {}
        return self._others.setdefault(frozenset(people), set())

    def note(self, update: Update) -> None:
        self._others = {}
        messages = self.view.index.of_type(MESSAGE)
        first = next((event for event in update.new if event.type == MESSAGE), None)
        if self.view.is_correcting(update):
            self._kept.clear()
        elif first:
            changed = (count_through(messages, first) - 1) // _BLOCK
            self._kept = {number: block for number, block in self._kept.items() if number < changed}

    def get(self, number: int) -> _Block:
        if number not in self._kept:
            if len(self._kept) == _BLOCKS_KEPT:
                del self._kept[next(iter(self._kept))]
            self._kept[number] = self._read(number)
        return self._kept[number]

    def _read(self, number: int) -> _Block:
        view, content = self.view, content_reader(self.view)
        messages = view.index.of_type(MESSAGE)
        block: _Block = defaultdict(list)
        for place in reversed(range(number * _BLOCK, min((number + 1) * _BLOCK, len(messages)))):
            if view.known(messages[place]):
                entry = place, view.corrected(messages[place])
                for term in content(messages[place]).terms:
                    block[term].append(entry)
        return block


class Mentions:
    """Among the `MESSAGES_BEHIND` before one event. Messages come corrected, and the nearest first."""

    def __init__(self, view: View, event: Event) -> None:
        end = count_through(view.index.of_type(MESSAGE), event)
        self._places = range(max(0, end - MESSAGES_BEHIND), end)
        self._view, self._blocks = view, _Blocks.of(view)

    def of(self, term: bytes) -> Iterator[Event]:
        places = self._places
        for number in range((places.stop - 1) // _BLOCK, places.start // _BLOCK - 1, -1):
            for place, message in self._blocks.get(number).get(term, ()):
                if place in places:
                    yield message

    def of_any(self, terms: Iterable[bytes]) -> Iterator[Event]:
        messages = heapq.merge(*map(self.of, set(terms)), key=order_key, reverse=True)
        return (message for message, _ in groupby(messages))

    def giving(self, value: str) -> Iterator[Event]:
        """Those that hold the whole of a value, which is in lower case."""
        longest = max(sorted(terms_in(value)), key=len, default=b"")
        return (each for each in self.of(longest) if find_value(value, content_of(self._view, each).text.lower()))

    def rare(self, terms: Iterable[bytes]) -> list[bytes]:
        """The telling ones that few messages have."""
        return [term for term in filter(is_telling, terms) if not any(islice(self.of(term), _MOST_HOLDERS, None))]

    def only_by(self, people: list[str], terms: Terms) -> list[bytes]:
        """Those that nobody else has used."""
        common = self._blocks.used_by_others(self._places, people)
        own = []
        for term in terms - common:
            if len(term) >= _SHORTEST_OWN and all(message.user_id in people for message in self.of(term)):
                own.append(term)
            else:
                common.add(term)
        return own

    def count_by(self, people: list[str], term: bytes) -> int:
        return sum(message.user_id in people for message in self.of(term))
