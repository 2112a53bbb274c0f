"""Searches a text for secrets: a sieve picks the passes to run, these find clues, and a finder looks at each."""

import string
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from hansard_tui.secrets import commands, shapes
from hansard_tui.secrets.assignments import find_named
from hansard_tui.secrets.scan import Scan, Secret, pattern
from hansard_tui.secrets.sieve import Sieve
from hansard_tui.secrets.tokens import TOKEN_PASSES, TokenPass, starts_with_token

OPTIONAL = {
    "email": r"(?<![\w.+%-])[\w.+%-]++@[A-Za-z0-9-]++(?:\.[A-Za-z0-9-]++)++",
    "url": r"https?://[^\s\"'<>\\]++",
    "ip_address": r"(?<![\w.])(?:(?:25[0-5]|2[0-4]\d|1?\d?\d)\.){3}(?:25[0-5]|2[0-4]\d|1?\d?\d)(?!\w|\.\d)",
}

# Looks at a place in the text, and returns the place before which it need not look again.
Finder = Callable[[Scan, int], int]


class _Clue(NamedTuple):
    """Its patterns are matched in lower case. All but `unless` must mean the same to `re` and to RE2."""

    text: str  # the finder is given the place where this starts
    finder: Finder
    after: str = ""
    unless: str = ""  # this follows

    @property
    def source(self) -> str:
        behind = f"(?<={self.after}{self.text})" if self.after else ""
        ahead = f"(?!{self.unless})" if self.unless else ""
        return self.text + behind + ahead


# Those that start with the same character share one pass, which is fast if the character is rare. So some start inside
# their word.
_CLUES = (
    _Clue("key", find_named, unless="word"),
    _Clue("ken", find_named, after="to"),
    _Clue("kie", find_named, after="coo"),
    _Clue(r"k\.com/services/", shapes.find_webhook),
    _Clue("ks/", shapes.find_webhook, after="webhoo"),
    _Clue("passwd", commands.find_piped, after="ch"),
    _Clue("passwd", commands.find_positional, after="ht"),
    _Clue("use ", commands.find_positional, after="net "),
    _Clue("password-stdin", commands.find_piped),
    _Clue("pass", find_named, unless="e[ds]|ing"),
    _Clue("pw", find_named),
    _Clue("plus", commands.find_oracle_login, after="sql"),
    _Clue("pdp", commands.find_oracle_login),
    _Clue(r"conn(?:ect)? \w+/", commands.find_oracle_login),
    _Clue(r"get \w", commands.find_oracle_login, after="tar"),
    _Clue("chine ", commands.find_positional, after="ma"),
    _Clue("cli ", commands.find_positional, after="[sy]-"),
    _Clue("curestring ", commands.find_positional),
    _Clue("qladmin ", commands.find_positional),
    _Clue("cre(?:t|dential)", find_named),
    _Clue("uth", find_named, after="a", unless="or(?!iz)"),
    _Clue("gnature", find_named),
    _Clue("g=", find_named, after="si"),
    _Clue(r"gin\(", shapes.find_in_call, after="lo"),
    _Clue(r"getconnection\(", shapes.find_in_call),
    _Clue("bearer ", shapes.find_bearer),
    _Clue("basic ", shapes.find_basic),
    _Clue("by '", shapes.find_identified_by, after="identified "),
    _Clue(r":\\?/\\?/", shapes.find_in_url),
    _Clue(r":(?:\d{4,5}|\*):", shapes.find_in_pgpass),
    _Clue(r"@(?:(?:tcp|unix|cloudsql)?\(|[\w.-]{0,80}[:/])", shapes.find_before_host),
    _Clue("-----begin", shapes.find_private_key),
    _Clue("-[puawkb]", commands.find_option, after="[ \"']"),
    _Clue("--(?:user|proxy-user|auth)", commands.find_option),
    _Clue("-s", commands.find_piped, after="sudo "),
)
_COLOUR = r"(?:\x1b|\\++(?:u001[bB]|x1b|033))\[[\d;]{0,24}+[mK]"
_COLOUR_END = r"\[(?<=[\x1bbB3].)[\d;]{0,24}+[mK]"  # starts with one character, and so is far quicker to search for
_BASE64 = (string.ascii_letters + string.digits + "+/_-").encode()
_ATTACHMENT_CHARS = 500


class _CluePass:
    def __init__(self, clues: list[_Clue]) -> None:
        self.hint = "(?i)" + "|".join([clue.after + clue.text for clue in clues])
        # Each clue ends in an empty group that names it. A group at its start would make the search slow.
        self._source = "|".join([f"{clue.source}()" for clue in clues])
        self._finders = [clue.finder for clue in clues]

    def run(self, scan: Scan, folded: str) -> None:
        done: dict[Finder, int] = {}
        for hit in pattern(self._source).finditer(folded):
            finder = self._finders[(hit.lastindex or 0) - 1]
            if hit.start() >= done.get(finder, 0):
                done[finder] = finder(scan, hit.start())


def _clue_passes() -> list[_CluePass]:
    by_start = defaultdict(list)
    for clue in _CLUES:
        by_start[clue.text[0]].append(clue)
    return [_CluePass(clues) for clues in by_start.values()]


_SIEVE: Sieve[TokenPass | _CluePass] = Sieve([*TOKEN_PASSES, *_clue_passes()])


def find_secrets(text: str, optional: frozenset[str]) -> list[Secret]:
    """They may overlap. Of two that cover the same text, the first is the better named."""
    if ("\x1b" in text or "\\" in text) and pattern(_COLOUR_END).search(text):
        return _behind_colours(text, optional)
    return _find(text, optional)


def _find(text: str, optional: frozenset[str]) -> list[Secret]:
    spelled = text.encode("ascii", "replace")  # a byte for each character, so places carry over
    if len(text) > _ATTACHMENT_CHARS and _is_attachment(spelled) and not starts_with_token(text[:_ATTACHMENT_CHARS]):
        return []
    secrets = []
    if passes := _SIEVE.worth_running(spelled):
        scan, folded = Scan(text), spelled.lower().decode()
        for each in passes:
            if isinstance(each, TokenPass):
                secrets += each.find(text)
            else:
                each.run(scan, folded)
        if scan.found:
            secrets += sorted(scan.found, key=lambda secret: secret.kind not in shapes.KINDS)
    for kind in optional:
        secrets += [Secret(*match.span(), kind) for match in pattern(OPTIONAL[kind]).finditer(text)]
    return secrets


def _is_attachment(spelled: bytes) -> bool:
    """An image, file or encrypted reasoning, in base64. A token's shape within it is chance, and must stay."""
    if b" " in spelled:
        return False
    header = pattern(r"(?i)data:[\w/.+-]++;base64,").match(spelled[:100].decode())
    payload = spelled[header.end() if header else 0 :]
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
