"""What a tool's name tells. Tools are named as functions are, whatever language their users speak."""

import re
from functools import lru_cache

from msgspec import Struct

from hansard_tui.text.terms import NO_TERMS, Terms, is_telling, terms_in

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_NAMESPACE = re.compile(r".*(?:__|[./:])(?=.)", re.DOTALL)
_LONGEST_NAME = 200
_LOOK_UPS = {"get", "list", "read", "view", "find", "search", "query", "lookup", "fetch", "next", "grep", "glob"}
_RUNS = {"bash", "sh", "shell", "terminal", "exec", "execute", "run", "command", "python", "interpreter"}


class Tool(Struct, frozen=True):
    words: frozenset[str] = frozenset()
    own_words: frozenset[str] = frozenset()  # without its namespace
    terms: Terms = NO_TERMS
    verb: Terms = NO_TERMS  # its first word after any namespace, if that is long enough to tell anything
    looks_up: bool = False
    runs: bool = False  # a command or a script

    def is_named_in(self, terms: Terms) -> bool:
        """By what it does, and not only by what it does it to: "refund", and not "order"."""
        return not self.verb.isdisjoint(terms) or (bool(self.terms) and self.terms <= terms)


NO_TOOL = Tool()


def tool_called(name: str) -> Tool:
    return _tool(name[:_LONGEST_NAME])


@lru_cache(maxsize=1024)
def _tool(name: str) -> Tool:
    own = [word.lower() for word in _WORD.findall(_NAMESPACE.sub("", name))]
    verb = frozenset(filter(is_telling, terms_in(own[0]))) if own else NO_TERMS
    words = frozenset(word.lower() for word in _WORD.findall(name))
    return Tool(
        words=words,
        own_words=frozenset(own),
        terms=terms_in(name),
        verb=verb,
        looks_up=not _LOOK_UPS.isdisjoint(own[:2]),
        runs=not _RUNS.isdisjoint(words),
    )
