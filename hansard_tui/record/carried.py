"""Finds people's messages in a request's body."""

import html
import json
import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import pairwise

from msgspec import Struct

from hansard_tui.wire import parse_request

KEPT_CHARS = 2000  # of a message

# A shorter one, such as "yes", turns up in other text by chance.
_DISTINCT_CHARS = 12
_DISTINCT_ELSEWHERE_CHARS = 20  # outside a user's part, as among the examples in a system prompt
_OPENING_CHARS = 30  # enough to know a message that was cut short
_OPENS_A_MESSAGE = ("", "\n", ":", ">", "]")
_CLOSES_A_MESSAGE = ("", "\n", "<")
_ESCAPES = r"(?:\\u[0-9a-fA-F]{4})+|\\[nrt]"
_TAKEN = "\0"
_SIGNS_OF_A_CUT = (_TAKEN, "...", "\u2026", "truncated")
_NO_PUNCTUATION = bytes([code if chr(code).isalnum() or not 0 < code < 128 else ord(" ") for code in range(256)])
# Thai, Lao, Burmese, Khmer, Chinese, Japanese and Korean, in which no space shows where a message starts.
_UNSPACED = r"([\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u2e80-\ud7ff\uf900-\ufaff])"

_NO_WORD = ""  # stands for the words of a text that has none, such as an emoji


class _Search(Struct):
    left: str  # the text that was searched, without what was found
    found: bool = False
    plainly: bool = False  # it cannot be there by chance


class _WordIndex:
    """Each text is listed under its rarest word, so a search meets few that it does not want."""

    def __init__(self) -> None:
        self._by_word: dict[str, dict[str, tuple[str, ...]]] = {}  # the texts, and the words of each
        self._keys: dict[str, str] = {}

    def add(self, text: str, words: set[str]) -> None:
        def commonness(word: str) -> tuple[int, int]:
            return len(self._by_word.get(word, ())), -len(word)

        key = self._keys[text] = min(words, key=commonness, default=_NO_WORD)
        self._by_word.setdefault(key, {})[text] = tuple(words)

    def remove(self, text: str) -> None:
        if (key := self._keys.pop(text, None)) is not None:
            del self._by_word[key][text]
            if not self._by_word[key]:
                del self._by_word[key]

    def among(self, words: set[str]) -> set[str]:
        """The texts that have no other words than these."""
        keys = self._by_word.keys() & (words | {_NO_WORD})
        return {text for key in keys for text, own in self._by_word[key].items() if words.issuperset(own)}


class MessageIndex:
    """The messages that a request might carry."""

    def __init__(self) -> None:
        self.whole = _WordIndex()
        self.openings = _WordIndex()

    def add(self, text: str) -> None:
        bare = _bare_message(text)
        words = _words(bare)
        self.whole.add(text, words)
        if len(bare) > _OPENING_CHARS:
            self.openings.add(text, words & _words(bare[:_OPENING_CHARS]))

    def remove(self, text: str) -> None:
        self.whole.remove(text)
        self.openings.remove(text)


class Carried:
    """`mentioned` is enough to keep a call in the turn that it entered, and `quoted` in one that it inherited.

    It takes `said` to file it anywhere else.
    """

    def __init__(self, body: bytes, api: str) -> None:
        self.mentioned: set[str] = set()
        self.quoted: set[str] = set()
        self.said: set[str] = set()
        self.said_last: set[str] = set()
        self._elsewhere: set[str] = set()  # counts as said only if no user says anything that we know
        try:
            request = parse_request(body, api)
            system, history = request.system or "", request.history
        except ValueError:
            system, history = "", []
        *earlier, self._last = [item.text for item in history if item.role == "user"] or [""]
        self._earlier = "\n".join(earlier)
        self._rest = "\n".join([system, *(item.text for item in history if item.role != "user")])

    def ends_with(self, text: str, messages: MessageIndex) -> bool:
        """Whether the last thing that a user says is plainly this, and not a longer message that holds it."""
        if not _take(text, self._last).plainly:
            return False
        rivals = messages.whole.among(_words_in(self._last)) - {text}
        return not any(text in rival for rival in rivals)

    def look_for(self, messages: MessageIndex, also: Iterable[str]) -> None:
        """Word for word first; then as an agent may have quoted, escaped or tidied them, or cut them short."""
        last = _words_in(self._last)
        wanted = messages.whole.among(last | _words_in(f"{self._earlier} {self._rest}")).union(also)
        self._find({text: [text] for text in wanted})
        if not self.said_last:
            self._find_reworded((wanted | messages.openings.among(last)) - self.mentioned)
        self.quoted |= self.said | self._elsewhere
        self.said = self.said or self._elsewhere

    def _find_reworded(self, texts: set[str]) -> None:
        forms: dict[str, list[str]] = {}
        for text in texts:
            words = _bare_message(text)
            if len(words) >= _DISTINCT_CHARS:
                forms.setdefault(words, []).append(text)
        if not forms:
            return
        self._last, self._earlier, self._rest = map(_bare_words, (self._last, self._earlier, self._rest))
        self._find(forms)
        if not self.said_last:
            pieces = self._last.split(_TAKEN)
            cut_short = [form for form in forms if any(_is_cut_short_in(piece, form) for piece in pieces)]
            self.said_last.update(text for form in cut_short for text in forms[form])
            self.said |= self.said_last
            self.mentioned |= self.said_last

    def _find(self, forms: dict[str, list[str]]) -> None:
        """Longest first, so that a message is not found inside a longer one that the request carries."""
        for form in sorted(forms, key=len, reverse=True):
            last, earlier, rest = (_take(form, part) for part in (self._last, self._earlier, self._rest))
            self._last, self._earlier, self._rest = last.left, earlier.left, rest.left
            if last.found or earlier.found or rest.found:
                self.mentioned.update(forms[form])
            if earlier.plainly:
                self.quoted.update(forms[form])
            if last.plainly:
                self.said_last.update(forms[form])
            if last.plainly or (earlier.found and len(form) >= _DISTINCT_CHARS):
                self.said.update(forms[form])
            if rest.found and len(form) >= _DISTINCT_ELSEWHERE_CHARS:
                self._elsewhere.update(forms[form])


@lru_cache(maxsize=4096)
def _bare_message(text: str) -> str:
    words = _bare_words(text)
    may_end_within_a_word = len(text) == KEPT_CHARS
    return words.rsplit(" ", 1)[0] if may_end_within_a_word else words


def _bare_words(text: str) -> str:
    """Without case, spacing, punctuation, or the escapes of JSON and HTML."""
    text = html.unescape(text)
    if "\\" in text:
        text = re.sub(_ESCAPES, lambda escape: json.loads(f'"{escape[0]}"'), text)
    text = text.casefold()
    for sign in _SIGNS_OF_A_CUT:
        text = text.replace(sign, f" {_TAKEN} ")
    if not text.isascii():
        text = re.sub(r"[^\0-\x7f\w]+", " ", text)
    return " ".join(text.encode().translate(_NO_PUNCTUATION).decode().split())


def _words(bare: str) -> set[str]:
    return set((bare if bare.isascii() else " ".join(re.split(_UNSPACED, bare))).split())


def _words_in(text: str) -> set[str]:
    """A long text repeats most of its words, so each is made bare only once."""
    return _words(_bare_words(" ".join(set(text.split()))))


def _is_cut_short_in(piece: str, words: str) -> bool:
    """The piece must end within the message: another message may open in the same way."""
    start = piece.find(words[:_OPENING_CHARS])
    return start >= 0 and len(words) > _OPENING_CHARS and words.startswith(piece[start:].rstrip())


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
        is_json_value = before.endswith((': "', ':"')) and after.startswith(('",', '"}', '"\n'))
        plainly = plainly or stands_alone or is_json_value or len(text) >= _DISTINCT_CHARS
    return _Search("".join(left), found, plainly)


def _is_one_word(left: str, right: str) -> bool:
    """Only ASCII is judged: many scripts put no space between words."""
    return left.isalnum() and right.isalnum() and (left + right).isascii()
