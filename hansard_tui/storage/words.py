"""What counts as a word, for the index and for a search alike."""

import re
from functools import cache

# Scripts written without spaces: Thai to Myanmar, Khmer, kana and Han. Each character is a word.
_UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff"
_LETTER = rf"[^\W_{_UNSPACED}]"
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", '"': '"', "\\": "\\"}


@cache
def _word() -> re.Pattern[str]:
    return re.compile(f"{_LETTER}+|[{_UNSPACED}]")


def words_in(text: str) -> set[str]:
    # Splitting first leaves the slower pattern only the distinct pieces.
    return set(_word().findall(" ".join(set(text.split())).casefold()))


def phrase_pattern(phrase: str) -> re.Pattern[str]:
    """Finds the phrase in case-folded text, and never inside a longer word or number."""
    phrase = phrase.strip().casefold()
    before = f"(?<!{_LETTER})" if re.match(_LETTER, phrase[:1]) else ""
    after = f"(?!{_LETTER})" if re.match(_LETTER, phrase[-1:]) else ""
    return re.compile(before + r"\s+".join(map(re.escape, phrase.split())) + after)


def unescaped(json_text: str) -> str:
    """So that a word after an escaped line break is still a word."""
    if "\\" not in json_text:
        return json_text
    return re.sub(r"\\(u[0-9a-f]{4}|.)", lambda escape: _character(escape[1]), json_text)


def _character(escape: str) -> str:
    return chr(int(escape[1:], 16)) if len(escape) > 1 else _ESCAPES.get(escape, " ")
