"""Finds a phrase in a text as a whole, whatever a harness did to its white space, case and escapes."""

import heapq
import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import cached_property
from string import ascii_letters, digits
from weakref import WeakValueDictionary

from hansard_tui.text.jsontext import spaced_json, unescaped
from hansard_tui.text.terms import Terms, terms_in

Place = tuple[int, int]

SENTENCE_END = re.compile(r"[.!?؟]\s|[。！？।\n]")
_DISTINCTIVE = 12  # characters, spaces aside, from which a phrase is unlikely to occur by chance
_JOINERS = ".-@+"  # inside an id, a host or an address
_WORD = re.compile("[A-Za-z0-9]+")
_FIRST_UNSPACED_SCRIPT = "\u0e00"
_NOT_ALPHANUMERIC = bytes(set(range(256)) - set((ascii_letters + digits).encode()))


def collapsed(text: str) -> str:
    """The text with each run of white space as one space."""
    if text.isascii() and "  " not in text and text.isprintable():
        return text.strip()
    return " ".join(unicodedata.normalize("NFKC", text).split())


def folded(text: str) -> str:
    return lower(collapsed(text))


def lower(text: str) -> str:
    """Keeps every offset: "İ" is the one letter whose lower case is longer."""
    return text.replace("İ", "i").lower().replace("ς", "σ")


class Phrase:
    """Something to look for."""

    def __init__(self, text: str) -> None:
        self.text = folded(text)
        self.unspaced = self.text.replace(" ", "")
        self.distinctive = len(self.unspaced) >= _DISTINCTIVE
        words = _WORD.findall(unicodedata.normalize("NFC", text[:400])[:200])
        self.hints = [word.lower().encode() for word in sorted(words, key=len, reverse=True)[:4]]


class Text:
    """Something to look in. Get one from `text_of`."""

    def __init__(self, raw: str) -> None:
        self.raw = raw

    @cached_property
    def forms(self) -> list[str]:
        """As a person would read it, then as it is, then with further layers of quoting undone."""
        spaced = spaced_json(self.raw)  # spaces keep [100,250] from reading as one number
        once = unescaped(spaced or self.raw)
        forms = [once, spaced] if spaced else [self.raw, once]
        forms.append(unescaped(once))
        if "&" in self.raw and re.search(r"&#?\w+;", self.raw):
            import html

            forms += list(map(html.unescape, dict.fromkeys(forms)))
        return list(map(collapsed, dict.fromkeys(forms)))

    @cached_property
    def lowered(self) -> list[str]:
        return list(map(lower, self.forms))

    @cached_property
    def terms(self) -> Terms:
        return terms_in(self.raw)

    @cached_property
    def _unspaced(self) -> list[str]:
        return [form.replace(" ", "") for form in self.lowered]

    @cached_property
    def _letters(self) -> bytes:
        """Its ASCII letters and digits, which no spacing or escaping changes. Far quicker to get than `forms`."""
        full_width = "\\uff" in self.raw or "\\uFF" in self.raw  # escaped, these do stand for letters and digits
        text = "".join(self.forms) if full_width else unicodedata.normalize("NFKC", self.raw)
        return text.encode("ascii", "ignore").translate(None, _NOT_ALPHANUMERIC).lower()

    def may_hold(self, hints: list[bytes]) -> bool:
        return all(map(self._letters.__contains__, hints))

    def holds(self, phrase: Phrase) -> bool:
        """For a message: white space may have been put in or taken out anywhere."""
        if not phrase.text or not self.may_hold(phrase.hints):
            return False
        if any(find_phrase(phrase.text, form) for form in self.lowered):
            return True
        if not any(phrase.unspaced in form for form in self._unspaced):
            return False
        if phrase.distinctive:
            return any(_find(phrase.unspaced, form, joiners=None) for form in self._unspaced)
        respaced = " ?".join(map(re.escape, phrase.unspaced))
        return any(_is_whole(form, *found.span(), "") for form in self.lowered for found in re.finditer(respaced, form))


_texts: "WeakValueDictionary[str, Text]" = WeakValueDictionary()


def text_of(raw: str) -> Text:
    """Each request repeats the history of the one before, so they share what was worked out about it."""
    return _texts.get(raw) or _texts.setdefault(raw, Text(raw))


def places_of(words: Iterable[str], text: str) -> Iterator[Place]:
    """Wherever one stands, in order. A pattern would be far slower on a long text."""
    return heapq.merge(*[_every_place(word, text) for word in words if word])


def _every_place(word: str, text: str) -> Iterator[Place]:
    start = text.find(word)
    while start >= 0:
        yield start, start + len(word)
        start = text.find(word, start + len(word))


def find_phrase(phrase: str, text: str) -> Place | None:
    """Where the phrase stands, not as part of a longer word or number."""
    return _find(phrase, text, "")


def find_value(value: str, text: str) -> Place | None:
    """Nor as part of a longer id, address or path."""
    return _find(value, text, "" if " " in value else _JOINERS)


def _find(phrase: str, text: str, joiners: str | None) -> Place | None:
    start = text.find(phrase) if phrase else -1
    while start >= 0:
        if _is_whole(text, start, start + len(phrase), joiners):
            return start, start + len(phrase)
        word = None if joiners is None else _WORD.match(text, start)  # no match can begin inside it
        start = text.find(phrase, max(start + max(1, len(phrase) // 2), word.end() if word else 0))
    return None


def _is_whole(text: str, start: int, end: int, joiners: str | None) -> bool:
    """`joiners` is None for a text without its spaces, where only a number can be seen to run on."""
    first, last = text[start], text[end - 1]
    before, after = text[max(start - 2, 0) : start], text[end : end + 5]
    in_thousands = re.match(r"\d{3}(?!\d)", text[start : start + 4]) if first.isdigit() else None
    if first.isdigit() and re.search(r"\d[.,]?$" if in_thousands else r"\d\.?$", before):
        return False
    if last.isdigit() and re.match(r"\.?\d|,\d{3}(?!\d)", after):
        return False
    if joiners is None:
        return True
    if last.isdigit() and re.match(r"t\d\d:", after):  # a date, and then its time
        after = ""
    if joiners and first == "/" and _in_word(before[-1:]):
        return False
    return not _runs_on(first, before[::-1], joiners) and not _runs_on(last, after, joiners)


def _runs_on(edge: str, beyond: str, joiners: str) -> bool:
    return _in_word(edge) and (_in_word(beyond[:1]) or (beyond[:1] in joiners and _in_word(beyond[1:2])))


def _in_word(character: str) -> bool:
    return character == "_" or (character.isalnum() and character < _FIRST_UNSPACED_SCRIPT)
