"""Whom a text addresses. The agent's own name is learned from what it answers to."""

import re
from collections import Counter, defaultdict
from functools import lru_cache
from typing import Generic, TypeVar

from msgspec import Struct

from hansard_tui.attribution.weighing.handles import Calling, call_in
from hansard_tui.text.matching import find_phrase
from hansard_tui.text.terms import terms_in

_Person = TypeVar("_Person")

_OPENING = re.compile(r"\s*<?(@?)([^\s:,>：，、;!?]{2,32})\s?([:：>](?!//)|[,，、;]|)")
_LETTERS = re.compile(r"[^\W\d_]{3,}")
_terms_of_word = lru_cache(maxsize=4096)(terms_in)
_SCANNED_CHARACTERS = 300
_SHORTEST_NICKNAME = 3
_LEAST_ANSWERED = 0.45
_UNMARKED_WORTH = 0.4


class Address(Struct, Generic[_Person]):
    opens_with: _Person | None = None
    named: list[_Person] = []  # anywhere in it
    stranger: str | None = None  # its first word, if that could be a name but is no known person's
    is_marked: bool = False  # its first word has an @ before it, or a colon or comma after


class Names(Generic[_Person]):
    def __init__(self, frequency: Counter[bytes]) -> None:
        self.agent: str | None = None
        self.agents_terms: set[bytes] = set()  # it does not say its own name
        self._frequency = frequency
        self._people: dict[str, _Person] = {}  # by each spelling; whoever spoke last comes last
        self._spellings: dict[_Person, list[str]] = {}
        self._called: Counter[str] = Counter()  # how many texts opened with each word
        self._answered: dict[str, float] = defaultdict(float)

    def copy(self, frequency: Counter[bytes], people: dict[_Person, _Person]) -> "Names[_Person]":
        """For a copy of the talk, which has these in place of the originals."""
        twin = Names[_Person](frequency)
        twin.agent, twin.agents_terms = self.agent, set(self.agents_terms)
        twin._people = {name: people[person] for name, person in self._people.items()}
        twin._spellings = {people[person]: names for person, names in self._spellings.items()}
        twin._called.update(self._called)
        twin._answered.update(self._answered)
        return twin

    def add(self, person: _Person, spellings: list[str]) -> None:
        """People leave out the digits and marks around a name."""
        for name in spellings:
            stem = _LETTERS.search(name)
            if stem and 2 * len(stem[0]) >= len(name):
                self._people.setdefault(stem[0], person)
        self._spellings[person] = spellings
        self.note_speaker(person)

    def note_speaker(self, person: _Person) -> None:
        for name in self._spellings[person]:
            self._people.pop(name, None)
            self._people[name] = person

    def address(self, text: str) -> Address[_Person]:
        head = text[:_SCANNED_CHARACTERS].lower()
        address = self._opening(head)
        names = [
            name for name in self._people if name in head and find_phrase(name, head) and not self._is_a_word(name, 3)
        ]
        if names or address.opens_with:
            address.named = [*filter(None, [address.opens_with]), *map(self._people.__getitem__, names)]
        return address

    def calls_agent(self, text: str, address: Address[_Person]) -> float:
        """How surely a message names the agent."""
        name = self.agent
        if name is None:
            return 0.0
        opens_with_it = address.stranger and _is_nickname(address.stranger, name)
        if not opens_with_it and not find_phrase(name, text[:_SCANNED_CHARACTERS].lower()):
            return 0.0
        return min(1.0, 2 * self._answered[name] / (self._called[name] + 1))

    def call(self, text: str, address: Address[_Person]) -> Calling:
        opening = address.stranger if address.is_marked or (address.stranger or "").endswith("bot") else None
        return call_in(text[:_SCANNED_CHARACTERS].lower(), opening, self._people)

    def note_answer(self, address: Address[_Person], chance: float) -> None:
        name = address.stranger
        if not name or terms_in(name) <= self.agents_terms or self._is_a_word(name):
            return
        self._answered[name] += chance if address.is_marked else chance * _UNMARKED_WORTH
        if self._answered[name] > max(_LEAST_ANSWERED, self._answered[self.agent or ""]):
            self.agent = name

    def _opening(self, head: str) -> Address[_Person]:
        opening = _OPENING.match(head)
        if opening is None:
            return Address()
        word, is_marked = opening[2].rstrip("."), bool(opening[1] or opening[3])
        is_a_word = self._is_a_word(word)
        if word in self._people and (is_marked or not is_a_word):
            self._called[word] += 1
            return Address(self._people[word], is_marked=is_marked)
        if len(word) < _SHORTEST_NICKNAME or is_a_word:
            return Address()
        self._called[word] += 1
        is_agents = self.agent and _is_nickname(word, self.agent)
        is_surely_a_name = bool(opening[1]) or opening[3] in (":", "：", ">")  # unlike "Sure," beside a Suresh
        if not is_agents and (is_surely_a_name or len(word) > _SHORTEST_NICKNAME + 1):
            for name in reversed(self._people):
                if name[0] == word[0] and _is_nickname(word, name):
                    return Address(self._people[name], is_marked=is_marked)
        return Address(stranger=word, is_marked=is_marked)

    def _is_a_word(self, word: str, leeway: int = 1) -> bool:
        """It occurs far more often than it opens a text, as a person called "the" would."""
        most = 2 * self._called.get(word, 0) + leeway
        return all(self._frequency.get(term, 0) > most for term in _terms_of_word(word))


def _is_nickname(word: str, name: str) -> bool:
    """Cut short, or with a slip of the fingers."""
    if name.startswith(word):
        return True
    if len(name) < 5 or word[:2] != name[:2]:
        return False
    return word[:5] == name[:5] or (abs(len(word) - len(name)) < 2 and len(set(word) ^ set(name)) < 2)
