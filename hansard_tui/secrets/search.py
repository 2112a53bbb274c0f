"""Searches a text for secrets: a few fast passes find the places that deserve a look, and a finder looks at each."""

import re
import string
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable
from functools import cache

from hansard_tui.secrets import commands, shapes
from hansard_tui.secrets.assignments import find_named
from hansard_tui.secrets.scan import Scan, Secret, pattern
from hansard_tui.secrets.tokens import SHORTEST_TOKEN, find_tokens

OPTIONAL = {
    "email": r"(?<![\w.+%-])[\w.+%-]++@[A-Za-z0-9-]++(?:\.[A-Za-z0-9-]++)++",
    "url": r"https?://[^\s\"'<>\\]++",
    "ip_address": r"(?<![\w.])(?:(?:25[0-5]|2[0-4]\d|1?\d?\d)\.){3}(?:25[0-5]|2[0-4]\d|1?\d?\d)(?!\w|\.\d)",
}

# Looks at a place in the text, and returns the place before which it need not look again.
Finder = Callable[[Scan, int], int]

# Matched against the text in lower case. Those that start with the same character share one pass, which is fast if
# the character is rare. So some start inside their word.
_CLUES: list[tuple[str, Finder]] = [
    (r"key(?!word)", find_named),
    (r"ken(?<=token)", find_named),
    (r"kie(?<=cookie)", find_named),
    (r"k\.com/services/", shapes.find_webhook),
    (r"ks/(?<=webhooks/)", shapes.find_webhook),
    (r"passwd(?<=chpasswd)", commands.find_piped),
    (r"passwd(?<=htpasswd)", commands.find_positional),
    (r"use (?<=net use )", commands.find_positional),
    (r"password-stdin", commands.find_piped),
    (r"pass(?!e[ds]|ing)", find_named),
    (r"pw", find_named),
    (r"plus(?<=sqlplus)", commands.find_oracle_login),
    (r"pdp", commands.find_oracle_login),
    (r"conn(?:ect)? \w++/", commands.find_oracle_login),
    (r"get \w(?<=target .)", commands.find_oracle_login),
    (r"c(?:hine (?<=machine )|li (?<=[sy]-cli )|urestring )", commands.find_positional),
    (r"qladmin ", commands.find_positional),
    (r"cre(?:t|dential)", find_named),
    (r"uth(?<=auth)(?!or(?!iz))", find_named),
    (r"gnature", find_named),
    (r"g=(?<=sig=)", find_named),
    (r"gin\((?<=login\()", shapes.find_in_call),
    (r"getconnection\(", shapes.find_in_call),
    (r"bearer ", shapes.find_bearer),
    (r"basic ", shapes.find_basic),
    (r"by '(?<=identified by ')", shapes.find_identified_by),
    (r":\\?/\\?/", shapes.find_in_url),
    (r":(?:\d{4,5}|\*):", shapes.find_in_pgpass),
    (r"@(?:(?:tcp|unix|cloudsql)?\(|[\w.-]{0,80}+[:/])", shapes.find_before_host),
    (r"-----begin", shapes.find_private_key),
    (r"-[puawkb](?<=[ \"']..)", commands.find_option),
    (r"--(?:user|proxy-user|auth)", commands.find_option),
    (r"-s(?<=sudo -s)", commands.find_piped),
]
_SHORT_TEXT = 100  # up to here, one slow pass over all the clues beats several fast ones
# A token is a long word. With every character but the space mapped to one, a plain search shows whether there is any.
_WORD_MAP = bytes([byte if byte == ord(" ") else ord("x") for byte in range(256)])
_LONG_WORD = b"x" * SHORTEST_TOKEN
_COLOUR = r"(?:\x1b|\\++(?:u001[bB]|x1b|033))\[[\d;]{0,24}+[mK]"
_BASE64 = (string.ascii_lowercase + string.digits + "+/_-").encode()
_ATTACHMENT_CHARS = 500


class _Pass:
    def __init__(self, clues: list[tuple[str, Finder]]) -> None:
        # Each clue ends in an empty group that names it. A group at its start would make the search slow.
        self.pattern = re.compile("|".join([f"{clue}()" for clue, _ in clues]).encode())
        self._finders = [finder for _, finder in clues]

    def run(self, scan: Scan, folded: bytes, start: int) -> None:
        done: dict[Finder, int] = defaultdict(int)
        for hit in self.pattern.finditer(folded, start):
            finder = self._finders[(hit.lastindex or 0) - 1]
            if hit.start() >= done[finder]:
                done[finder] = finder(scan, hit.start())


@cache
def _passes() -> tuple[re.Pattern[bytes], list[_Pass]]:
    by_start = defaultdict(list)
    for clue, finder in _CLUES:
        by_start[clue[0]].append((clue, finder))
    any_clue = re.compile("|".join([clue for clue, _ in _CLUES]).encode())
    return any_clue, [_Pass(clues) for clues in by_start.values()]


def find_secrets(text: str, optional: frozenset[str]) -> list[Secret]:
    """They may overlap. Of two that cover the same text, the first is the better named."""
    if ("\x1b" in text or ("\\" in text and "[" in text)) and pattern(_COLOUR).search(text):
        return _behind_colours(text, optional)
    return _find(text, optional)


def _find(text: str, optional: frozenset[str]) -> list[Secret]:
    folded = text.encode("ascii", "replace").lower()  # a byte for each character, so places carry over
    if len(text) > _ATTACHMENT_CHARS and _is_attachment(folded):
        is_token = any(token.start == 0 for token in find_tokens(text[:_ATTACHMENT_CHARS]))
        if not is_token:
            return []
    is_long = len(text) > _SHORT_TEXT
    secrets = find_tokens(text) if is_long or _LONG_WORD in folded.translate(_WORD_MAP) else []
    any_clue, passes = _passes()
    if is_long or any_clue.search(folded):
        scan = Scan(text)
        for each in passes:
            if hit := each.pattern.search(folded):
                each.run(scan, folded, hit.start())
        if scan.found:
            secrets += sorted(scan.found, key=lambda secret: secret.kind not in shapes.KINDS)
    for kind in optional:
        secrets += [Secret(*match.span(), kind) for match in pattern(OPTIONAL[kind]).finditer(text)]
    return secrets


def _is_attachment(folded: bytes) -> bool:
    """An image, file or encrypted reasoning, in base64. A token's shape within it is chance, and must stay."""
    if b" " in folded:
        return False
    header = pattern(r"data:[\w/.+-]++;base64,").match(folded[:100].decode())
    payload = folded[header.end() if header else 0 :]
    return not payload.rstrip(b"=").translate(None, _BASE64)


def _behind_colours(text: str, optional: frozenset[str]) -> list[Secret]:
    """Searches what a terminal would show, and gives the places in the text itself."""
    shown_at, hidden = [], [0]  # where each code would stand, and how many characters the codes so far take up
    for code in pattern(_COLOUR).finditer(text):
        shown_at.append(code.start() - hidden[-1])
        hidden.append(hidden[-1] + len(code[0]))
    return [
        Secret(start + hidden[bisect_right(shown_at, start)], end + hidden[bisect_left(shown_at, end)], kind, quote)
        for start, end, kind, quote in _find(pattern(_COLOUR).sub("", text), optional)
    ]
