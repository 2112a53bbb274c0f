"""Takes dates and customers' details out of a prompt, so that prompts which differ only in those are one revision.

It looks at one prompt alone, so that every host and every run gives the same revision. Numbers, and names with no
label, stay: a changed limit or approver is a changed prompt.
"""

import re
from collections import Counter
from functools import lru_cache, partial

_MONTH = (
    r"(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?"
    r"|Sep(?:t|tember)?|Oct(?:ober)?|Nov(?:ember)?|Dec(?:ember)?)\.?"
)
_WEEKDAY = r"(?:Mon|Tues?|Wed(?:nes)?|Thu(?:rs)?|Fri|Sat(?:ur)?|Sun)(?:day)?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_TIME = r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?:\s?[AaPp][Mm])?(?:Z| ?(?:UTC|GMT)?[+-]\d\d:?\d\d| [A-Z]{1,3}T\b| UTC)?"
_DATE = (
    rf"(?:{_WEEKDAY},? )?(?:{_MONTH} +{_DAY}(?: {_TIME})?,? \d{{4}}|{_DAY} (?:of )?{_MONTH},? \d{{4}}"
    r"|\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[/.]\d\d?[/.]\d{4}|\d{4}年\d\d?月\d\d?日)"
    rf"(?: \({_WEEKDAY}\))?(?:(?:T|,? |,? at ){_TIME})?"
)
_PERSON = r"(?i:customer|user|client|caller|member|guest|patient|employee|visitor|student)"
_IS = r"(?:\**:\** ?| is | ?= ?)[\"']?"
_WORD = r"[^\W\d_a-zß-ÿ][\w'’-]{0,30}"  # not in lower case
_NAME = rf"{_WORD}(?: (?:(?:de|van|von|al|bin) )?{_WORD}){{0,3}}"
_HANDLE = r"@?\w[\w.+@-]{0,80}(?<!\.)"
_END = r"(?=[\"']?(?:[.,;!]|\s*$| [(<]))"

# In each, the group `value` is what varies, and comes last.
_SLOTS = [
    ("date", rf"(?<![0-9A-Za-z_.-])(?P<value>{_DATE})(?!\d)"),
    ("time", rf"(?i:\b(?:current|local|the) time|\btime now|\bit){_IS}(?:now )?(?P<value>{_TIME})"),
    ("date", rf"(?i:\btoday){_IS}(?P<value>{_WEEKDAY}\b(?:,? (?:{_MONTH} {_DAY}|{_DAY} {_MONTH}))?)"),
    ("name", rf"\b{_PERSON}(?:['’]s)?[ _]?(?i:(?:full |first )?name){_IS}(?P<value>{_NAME}|{_HANDLE}{_END})"),
    ("name", rf"\b(?:{_PERSON}{_IS}|(?=[a-z]){_PERSON} (?:named |called )?)(?P<value>{_NAME}){_END}"),
    ("name", rf"(?i:\bcurrent ){_PERSON}{_IS}(?P<value>{_HANDLE}){_END}"),
    (
        "name",
        r"(?i:\b(?:(?:talking|speaking|chatting) (?:to|with)|helping|assisting|serving) "
        rf"(?:(?:the |a |our )?{_PERSON},? (?:named |called )?)?)(?P<value>{_NAME})",
    ),
    ("id", rf"\b(?:{_PERSON}|(?i:account|session|conversation))[ _](?i:id|number){_IS}#?(?P<value>{_HANDLE})"),
    ("email", rf"(?:\b{_PERSON}(?:['’]s)?[ _](?i:email){_IS}|name\0 [(<])(?P<value>[\w.+-]{{1,64}}@[\w.-]+\w)"),
]
_PATTERNS = [(slot, re.compile(pattern, re.MULTILINE)) for slot, pattern in _SLOTS]
_LONG_LINE = 2000


def template_of(prompt: str) -> str | None:
    """None if the prompt holds no such value. A slot that recurs is numbered: `{date}`, `{date2}`."""
    counts: Counter[str] = Counter()

    def numbered(slot: re.Match[str]) -> str:
        counts[slot[1]] += 1
        return f"{{{slot[1]}{counts[slot[1]]}}}" if counts[slot[1]] > 1 else f"{{{slot[1]}}}"

    marked = "".join(map(_remembered, prompt.splitlines(keepends=True)))
    return None if marked == prompt else re.sub(r"\0(date|time|name|id|email)\0", numbered, marked)


def _with_slots(line: str) -> str:
    for slot, pattern in _PATTERNS:
        line = pattern.sub(partial(_slotted, slot), line)
    return line


def _slotted(slot: str, found: re.Match[str]) -> str:
    return f"{found[0].removesuffix(found['value'])}\0{slot}\0"


# Nearly every line of a prompt comes again with the next call.
_short_lines = lru_cache(maxsize=4096)(_with_slots)
_long_lines = lru_cache(maxsize=16)(_with_slots)


def _remembered(line: str) -> str:
    return _short_lines(line) if len(line) < _LONG_LINE else _long_lines(line)
