"""Finds people's messages in a request's body."""

from collections.abc import Iterable
from itertools import pairwise

from msgspec import Struct

from hansard_tui.wire import parse_request

KEPT_CHARS = 2000  # of a message

# A shorter one, such as "yes", turns up in other text by chance.
_DISTINCT_CHARS = 12
_OPENS_A_MESSAGE = ("", "\n", ":", ">", "]")
_CLOSES_A_MESSAGE = ("", "\n", "<")
_TAKEN = "\0"


class _Search(Struct):
    left: str  # the text that was searched, without what was found
    found: bool = False
    plainly: bool = False  # it cannot be there by chance


class Carried:
    """`mentioned` is enough to keep a call where it is. It takes `said`, by a user, to file it anywhere else."""

    def __init__(self, body: bytes, api: str) -> None:
        self.mentioned: set[str] = set()
        self.said: set[str] = set()
        self.said_last: set[str] = set()
        try:
            request = parse_request(body, api)
            system, history = request.system or "", request.history
        except ValueError:
            system, history = "", []
        *earlier, self._last = [item.text for item in history if item.role == "user"] or [""]
        self._earlier = "\n".join(earlier)
        self._rest = "\n".join([system, *(item.text for item in history if item.role != "user")])

    def ends_with(self, text: str) -> bool:
        """Whether the last thing that a user says is plainly this."""
        return _take(text, self._last).plainly

    def look_for(self, texts: Iterable[str]) -> None:
        """Longest first, so that a message is not found inside a longer one that the request carries."""
        words = {word for part in (self._last, self._earlier, self._rest) for word in part.split()}
        likely = {text for text in texts if words.issuperset(text.split(None, 5)[1:-1])}
        for text in sorted(likely, key=len, reverse=True):
            last, earlier, rest = (_take(text, part) for part in (self._last, self._earlier, self._rest))
            self._last, self._earlier, self._rest = last.left, earlier.left, rest.left
            if last.found or earlier.found or rest.found:
                self.mentioned.add(text)
            if last.plainly:
                self.said_last.add(text)
            if last.plainly or (earlier.found and len(text) >= _DISTINCT_CHARS):
                self.said.add(text)


def _take(text: str, within: str) -> _Search:
    if text not in within:
        return _Search(within)
    pieces = within.split(text)
    left, found, plainly = [pieces[0]], False, False
    was_cut = len(text) == KEPT_CHARS
    for before, after in pairwise(pieces):
        if _is_one_word(before[-1:], text[0]) or (_is_one_word(text[-1], after[:1]) and not was_cut):
            left += [text, after]
            continue
        left += [_TAKEN, after]
        found = True
        stands_alone = before.rstrip(" ")[-1:] in _OPENS_A_MESSAGE and after.lstrip(" ")[:1] in _CLOSES_A_MESSAGE
        plainly = plainly or stands_alone or len(text) >= _DISTINCT_CHARS
    return _Search("".join(left), found, plainly)


def _is_one_word(left: str, right: str) -> bool:
    """Only ASCII is judged: many scripts put no space between words."""
    return left.isalnum() and right.isalnum() and (left + right).isascii()
