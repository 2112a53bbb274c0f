"""Divides a text into the passages that can be taken out of it one by one."""

import re
from collections.abc import Iterable, Iterator

from msgspec import Struct

from hansard_tui.text.jsontext import spaced_json, unescaped
from hansard_tui.text.matching import SENTENCE_END

_JSON_STRING = r'"(?:[^"\\]|\\.)*+"'
_JSON_VALUE = re.compile(
    rf"(?:(?P<key>{_JSON_STRING})\s*:\s*)?(?P<value>{_JSON_STRING}|-?\d[\d.eE+-]*|true|false|[{{\[n])"
)
_END_IN_JSON = re.compile(rf"(?P<escape>\\[^n])|\\n|{SENTENCE_END.pattern}")


class Passage(Struct, frozen=True):
    """`text[start:end]`, which becomes `instead` when it is taken out."""

    start: int
    end: int
    excerpt: str
    instead: str = ""


def passages(text: str, start: int = 0) -> list[Passage]:
    """Sentences and lines. Of JSON, its values and the sentences in them, so that what is left is still JSON."""
    if spaced_json(text) is None:
        return list(sentences(text, start))
    return list(_json_passages(text))


def sentences(text: str, start: int = 0) -> Iterator[Passage]:
    ends = [end.end() for end in SENTENCE_END.finditer(text, start)]
    return _between(text, start, [*ends, len(text)])


def _between(text: str, start: int, ends: Iterable[int]) -> Iterator[Passage]:
    """The number of a list's entry, or a bullet, goes with the words after it. Line ends stay."""
    for end in ends:
        piece = text[start:end]
        if not piece.strip():
            start = end
        elif not re.fullmatch(r"\s*\d{1,3}\. ", piece):
            yield Passage(start, start + len(piece.rstrip("\r\n")), piece.strip())
            start = end


def _json_passages(text: str) -> Iterator[Passage]:
    for member in _JSON_VALUE.finditer(text):
        start, end = member.span("value")
        if member["value"] in ("{", "[", "n", '""'):
            continue
        if not member["value"].startswith('"'):
            yield Passage(start, end, member[0], "null")
            continue
        ends = [found.end() for found in _END_IN_JSON.finditer(text, start + 1, end - 1) if not found["escape"]]
        inside = list(_between(text, start + 1, [*ends, end - 1]))
        for sentence in inside:
            is_label = len(inside) == 1 and len(sentence.excerpt.split()) < 4
            excerpt = unescaped(member[0] if is_label else sentence.excerpt).strip()
            if excerpt:
                yield Passage(sentence.start, sentence.end, excerpt)


def without(text: str, removed: Iterable[Passage]) -> str:
    """Of two passages in the same place, the first given counts."""
    pieces, done = [], 0
    for passage in sorted(removed, key=lambda each: (each.start, each.end)):
        if passage.start >= done:
            pieces += [text[done : passage.start], passage.instead]
            done = passage.end
    return "".join([*pieces, text[done:]])
