"""Where an unquoted value ends that has more words after it: it may be one word, a passphrase, or only a sentence."""

import re
from itertools import takewhile

from hansard_tui.secrets.names import looks_typed
from hansard_tui.secrets.scan import LINE_BREAK, MARGIN, Name, Scan, pattern

_MORE_WORDS = r"""(?:(?<![.?]) (?![\w.-]++[:=]|[#(\[|<=+-]|//)[^\s"'`\\,;]++){0,15}+"""
_LINE_START = rf"""(?:\A|{LINE_BREAK}|["']){MARGIN}?(?P<indent> *+)(?:[-*>] *+)?\Z"""
# Words that show a password to be spoken of, and not given.
_SPOKEN_OF = (
    r"(?i)(?:\b(?:an?(?: \w++)?|top|invalid|wrong|incorrect|find)"
    r"|\b(?:forg[eo]t\w*|lost|reset|remember|recall|know|change|about|without|(?:problem|trouble|help) with)"
    r"(?: \w++){0,2}) \Z"
)
# After a verb, these start its object.
_POINTERS = frozenset(
    {"a", "an", "the", "my", "your", "our", "his", "her", "their", "its", "this", "that", "these", "those"}
    | {"all", "any", "it", "me", "us", "them"}
)
# After a secret, these take the sentence up again.
_JOINERS = frozenset(
    {"and", "or", "but", "so", "then", "if", "when", "because", "which", "is", "was", "are", "be", "not", "no", "do"}
    | {"for", "to", "of", "on", "in", "at", "from", "with", "as", "can", "could", "will", "would", "should"}
    | {"please", "thanks", "now", "here", "too", "i", "you", "we", "they"}
)
_COMMON_WORDS = _POINTERS | _JOINERS


def phrase_end(scan: Scan, name: Name, first: re.Match[str], *, may_be_code: bool) -> int:
    """After `name: ` or `name = `. If a sentence goes on there, the value is empty."""
    more = pattern(_MORE_WORDS).match(scan.text, first.end())
    words = [first[0], *(more[0].split() if more else [])]
    if name.text.isalpha() and pattern(_SPOKEN_OF).search(name.lead):
        count = _words_in_prose(words)
    elif len(words) == 1 or (may_be_code and not any(map(_is_typed, words[1:]))):
        count = 1
    elif "phrase" in name.text.lower() and not scan.has_code:
        count = len(words)
    elif line := pattern(_LINE_START).search(name.lead):
        count = _words_on_own_line(scan, name, words, line)
    else:
        count = _words_within_line(scan, name, words)
    return first.start() + len(" ".join(words[:count]))


def told_end(scan: Scan, first: re.Match[str]) -> int:
    """After `password is `. Several words are a password only if the last is unlike any word."""
    more = pattern(r"""(?: [a-z]++(?= )){1,3} ([^\s"'\\,;]*\w)""").match(scan.text, first.end())
    if more and first[0].isalpha() and _is_typed(more[1]) and _COMMON_WORDS.isdisjoint([first[0], *more[0].split()]):
        return more.end()
    return first.end()


def _words_in_prose(words: list[str]) -> int:
    """As in "I forgot my password: cancel the order", or "Wrong password: swordfish"."""
    first, *rest = words
    if typed := _through_typed(_uncommon(words)[:3]):
        return typed
    goes_on = first.lower() in _COMMON_WORDS or first.endswith(".") or (rest and rest[0] not in _JOINERS)
    is_prose = (_is_plain(first) and goes_on) or pattern(r"https?://|[a-z]++-[a-z-]++\Z").match(first)
    return 0 if is_prose else 1


def _words_on_own_line(scan: Scan, name: Name, words: list[str], line: re.Match[str]) -> int:
    in_file = bool(line["indent"] or pattern(LINE_BREAK).match(line[0])) and not name.text.istitle()
    uncommon = len(_uncommon(words))
    if not _is_plain(words[0]):
        return uncommon if in_file and not scan.has_code else 1
    if typed := _through_typed(words):
        return max(typed, uncommon)
    if _is_sentence(words) or (scan.has_code and uncommon > 1 and not (in_file and uncommon == len(words))):
        return 0
    return len(words) if in_file and line["indent"] and not scan.has_code else uncommon


def _words_within_line(scan: Scan, name: Name, words: list[str]) -> int:
    if not _is_plain(words[0]):
        return 1
    if typed := _through_typed(_uncommon(words)):
        return typed
    # As in "The secret: patience wins".
    is_ordinary_word = name.kind != "password" and name.text.replace(" ", "").isalpha() and scan.text[name.end] == ":"
    if _is_sentence(words) or is_ordinary_word or (scan.has_code and words[1] not in _JOINERS):
        return 0
    return len(words) if _uncommon(words) == words and all(map(_is_plain, words)) else 1


def _uncommon(words: list[str]) -> list[str]:
    """The first word, and those after it up to one that a sentence would have."""
    return [words[0], *takewhile(lambda word: word.lower() not in _COMMON_WORDS, words[1:])]


def _through_typed(words: list[str]) -> int:
    """How many words there are up to the last that looks made up."""
    return max([count for count, word in enumerate(words, start=1) if _is_typed(word)], default=0)


def _is_typed(word: str) -> bool:
    return looks_typed(word) and not pattern(r"\w[_.]\w").search(word)


def _is_plain(word: str) -> bool:
    return word.rstrip(".").isalpha()


def _is_sentence(words: list[str]) -> bool:
    is_capitalised = words[0].istitle() and len(words) > 2 and words[1].islower() and words[1] not in _JOINERS
    return words[0].lower() in _COMMON_WORDS or words[1] in _POINTERS or is_capitalised
