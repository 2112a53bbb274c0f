"""The one place where a log's text is made harmless to a terminal, with nothing hidden."""

import re
from functools import cache

# Joiners and variation selectors are left to `_replace`: emoji and some scripts need them.
_INVISIBLE = (
    "\x00-\x08\x0b-\x1f\x7f-\x9f\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u2028-\u202e"
    "\u2060-\u206f\u3164\ud800-\udfff\ufe00-\ufe0f\ufeff\uffa0\ufff9-\ufffb\U000e0000-\U000e0fff"
)
_ODD_SPACES = "\t\xa0\u1680\u2000-\u200a\u202f\u205f\u3000"
_PLAIN_IN_JSON = b"\n" + bytes(range(0x20, 0x7F))
_SHAPING = "\u200c\u200d\ufe0e\ufe0f"


@cache
def _any_of(characters: str) -> re.Pattern[str]:
    return re.compile(f"[{characters}]")


def _symbol(match: re.Match[str]) -> str:
    code = ord(match[0])
    return chr(0x2400 + code) if code < 0x20 else "␡" if code == 0x7F else f"‹U+{code:04X}›"


def _replace(match: re.Match[str]) -> str:
    before = match.string[match.start() - 1 : match.start()] if match.start() else ""
    if match[0] in _SHAPING and before > "\u05ff" and before != match[0]:
        return match[0]
    return _symbol(match)


def safe(text: str) -> str:
    """Controls, bidi marks and zero-width characters become visible. Only LF stays as it is."""
    if text.isascii() and text.isprintable():
        return text
    return _any_of(_INVISIBLE).sub(_replace, text).replace("\t", "    ")


def safe_line(text: str) -> str:
    """For places that hold a single row, where a line break could pass for another entry."""
    return safe(text).replace("\n", "␊")


def escape_in_json(data: bytes) -> bytes:
    """The same JSON, with what a terminal would act on or hide written as escapes."""
    unusual = data.translate(None, _PLAIN_IN_JSON).decode()  # far quicker to search than the whole
    if not unusual or not _any_of(_INVISIBLE).search(unusual):
        return data
    return _any_of(_INVISIBLE).sub(_json_escape, data.decode()).encode()


def _json_escape(match: re.Match[str]) -> str:
    units = match[0].encode("utf-16-be").hex(" ", 2).split()
    return "".join(f"\\u{unit}" for unit in units)


def reveal(text: str) -> str:
    """Like `safe`, and also shows tabs, joiners and unusual spaces: for text whose exact characters matter."""
    return _any_of(_INVISIBLE + _ODD_SPACES).sub(_symbol, text)
