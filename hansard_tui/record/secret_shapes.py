"""Finds secrets in text, in linear time.

A cheap search for a literal comes first, and a pattern runs only where it hits. No pattern backtracks over text
of unbounded length, and each search goes on from where the last match ended. Text may hold JSON, so a quote may be
escaped and a line break may be spelled `\\n`.
"""

import re
import string
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from hansard_tui.record.secret_names import MAX_NAME_CHARS, STEMS, is_secret, looks_random, secret_kind


class Secret(NamedTuple):
    start: int
    end: int
    kind: str
    quote: str = ""  # to put around the mark, where it replaces a number in JSON


_TOKENS = {
    "anthropic_api_key": r"sk-ant-[\w-]{16,}+",
    "openai_api_key": r"sk-(?:(?:proj|svcacct|admin)-|(?=[\w-]{0,40}[\dA-Z])|(?=[a-z]{20}))[\w-]{16,}+",
    "stripe_key": r"(?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{8,}+",
    "github_token": r"gh[pousr]_[A-Za-z0-9]{16,}+|github_pat_\w{20,}+",
    "gitlab_token": r"glpat-[\w-]{16,}+",
    "slack_token": r"(?:xox[abeoprs]|xapp)-[A-Za-z0-9-]{10,}+",
    "aws_access_key_id": r"A[KS]IA[A-Z0-9]{16}(?![A-Za-z0-9])",
    "google_api_key": r"AIza[\w-]{35}(?![\w-])|ya29\.[\w-]{20,}+|GOCSPX-[\w-]{20,}+",
    "api_key": r"(?:hf|npm|gsk|dop_v1|shpat)_[A-Za-z0-9]{30,}+|xai-[A-Za-z0-9]{30,}+|pypi-AgE[\w-]{30,}+"
    r"|SG\.[\w-]{22}\.[\w-]{30,}+",
    "jwt": r"(?<![_-])eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*+",
}
_WORD_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2}))"
_TOKEN = _WORD_START + "(?:" + "|".join(f"(?P<{kind}>{shape})" for kind, shape in _TOKENS.items()) + ")"
# Every token is a long run of these characters. Mapping them all to one lets a plain search find the runs.
_RUN_MAP = bytes(ord("x" if re.match(rb"[\w.-]", bytes([byte])) else " ") for byte in range(256))
_RUN = b"x" * 15

_LINE_BREAK = r"(?:\s|\\+[nr])"
# By literal, in lower case: the kind, and the pattern that starts there. Its group is the secret.
_AFTER_LITERAL = {
    b"bearer ": ("bearer_token", r"(?i:bearer) ++([\w.~+/-]{8,}+=*+)"),
    b"basic ": ("basic_auth", r"(?i:basic) ++([A-Za-z0-9+/]{4,}+=*+)"),
    b"://": ("url_password", r"://[^\s:/?#\"'\\]*+:((?:[^\s/@\"\\]*+@(?=[^\s/@\"\\,]*+@))*+[^\s/@\"\\]++)@"),
    b"-----begin ": (
        "private_key",
        r"(-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
        r"(?:(?:[^\"-]|-(?!----))*+-----END [A-Z0-9 ]{1,50}-----"
        rf"|(?:{_LINE_BREAK}*+[A-Za-z0-9+/=]{{16,}}+)*+))",  # one that was cut short
    ),
    b"hooks.slack.com/": ("slack_token", r"hooks\.slack\.com/\w++/([\w/]{20,}+)"),
    b"curl ": ("basic_auth", r"curl (?:[^\n]{0,200}? )?(?:-u ?|--user[ =])\\?[\"']?[^\s:\"']{1,80}+:([^\s\"'\\]++)"),
}

_NAME_CHARS = string.ascii_letters + string.digits + "_.-"
_SEPARATOR = r"(?P<closed>\\*+[\"'`]\]?|\*\*)?[ \t]*+(?P<sign>:=|=>|=(?!=)|:(?!:)(?:\*\*(?= ))?)[ \t]*+"
_ANNOTATION = r"(?:[A-Za-z]{3,12} = (?=\\*+[\"']))?"  # password: str = "..."
_ASSIGNED = rf"(?P<rest>[A-Za-z0-9_-]{{0,24}}+)(?:{_SEPARATOR}{_ANNOTATION}| ++(?P<flag>))"
_OPENING_QUOTE = r"[bfru]?(\\*+[\"'`])"
_ESCAPE = r"\\++(?![nrt\"'])"
_BARE = rf"(?:[^\s\"'`\\&,;]|[&,;](?![\s\"']|[\w.-]{{1,40}}=|\Z)|[\"'](?=\w)|{_ESCAPE})++"
_REST_OF_LINE = rf"(?:[^\r\n\"'\\]|{_ESCAPE})++"
_CODE = (
    r"[A-Za-z_][\w.]*+(?:\(|\[\Z|\[\w+\])|(?:self|this|os|process|config|settings|args|env)\.[\w.]++\)*\Z|[\[{(|>]-?\Z"
)
_TYPE = r"(?:str|string|String|bytes|int|bool|boolean|SecretStr|required|optional)\W*\Z"

OPTIONAL = {
    "email": r"(?<![\w.+%-])[\w.+%-]++@[A-Za-z0-9-]++(?:\.[A-Za-z0-9-]++)++",
    "url": r"https?://[^\s\"'<>\\]++",
    "ip_address": r"(?<![\w.])(?:(?:25[0-5]|2[0-4]\d|1?\d?\d)\.){3}(?:25[0-5]|2[0-4]\d|1?\d?\d)(?!\w|\.\d)",
}


@cache
def _pattern(source: str) -> re.Pattern[str]:
    return re.compile(source, re.ASCII)


def find_secrets(text: str, optional: frozenset[str]) -> list[Secret]:
    """In no order, and perhaps overlapping."""
    folded = text.encode("ascii", "replace").lower()  # a byte for each character, so places carry over
    secrets: list[Secret] = []
    if (runs := folded.translate(_RUN_MAP)).find(_RUN) >= 0:
        secrets += _tokens(text, runs)
    for literal in _AFTER_LITERAL:
        if folded.find(literal) >= 0:
            secrets += _after_literal(text, folded, literal)
    if ":" in text or "=" in text or "--" in text:
        for stem in STEMS:
            if folded.find(stem) >= 0:
                secrets += _assignments(text, folded, stem)
    for kind in optional:
        secrets += [Secret(*match.span(), kind) for match in _pattern(OPTIONAL[kind]).finditer(text)]
    return secrets


def _tokens(text: str, runs: bytes) -> Iterator[Secret]:
    end, runs = 0, runs + b" "
    while (start := runs.find(_RUN, end)) >= 0:
        end = runs.find(b" ", start)
        for match in _pattern(_TOKEN).finditer(text, start, end):
            yield Secret(*match.span(), str(match.lastgroup))


def _after_literal(text: str, folded: bytes, literal: bytes) -> Iterator[Secret]:
    kind, source = _AFTER_LITERAL[literal]
    end = 0
    while (start := folded.find(literal, end)) >= 0:
        match = _pattern(source).match(text, start)
        end = start + len(literal)
        if match and _plausible(literal, match[1]):
            end = match.end()
            yield Secret(*match.span(1), kind)


def _plausible(literal: bytes, value: str) -> bool:
    if literal == b"basic ":
        import binascii

        try:
            pair = binascii.a2b_base64(value + "==").decode()
        except ValueError:
            return False
        return ":" in pair and pair.isprintable() and not _pattern("[A-Za-z][a-z]*").fullmatch(value)
    if literal == b"bearer ":
        return looks_random(value) or len(value) >= 24 or any(map(str.isdigit, value))
    return is_secret("password", value)


def _assignments(text: str, folded: bytes, stem: bytes) -> Iterator[Secret]:
    """`NAME=value`, `name: value`, `"name": "value"` and `--name value`."""
    end = 0
    while (start := folded.find(stem, end)) >= 0:
        end = start + len(stem)
        assigned = _pattern(_ASSIGNED).match(text, end)
        if not assigned:
            continue
        before = text[max(start - MAX_NAME_CHARS, 0) : start]
        head = before[len(before.rstrip(_NAME_CHARS)) :]
        name = head + text[start : assigned.end("rest")]
        if head[:1] in ("n", "r", "t") and before.endswith("\\" + head):
            name = name[1:]
        if assigned["flag"] is not None and (not name.startswith("--") or text.startswith("-", assigned.end())):
            continue
        if (kind := secret_kind(name)) and not before.endswith("[REDACTED:" + head):
            end, secret = _value(text, name, kind, assigned)
            if secret:
                yield secret


def _value(text: str, name: str, kind: str, assigned: re.Match[str]) -> tuple[int, Secret | None]:
    """Where to search on from, and the value if it is a secret."""
    start = assigned.end()
    if opening := _pattern(_OPENING_QUOTE).match(text, start):
        start, end = opening.end(), _closing_quote(text, opening.end(), opening[1])
        if is_secret(name, text[start:end]):
            return end, Secret(start, end, kind)
        return start, None
    whole_line = kind in ("authorization", "cookie")
    bare = _pattern(_REST_OF_LINE if whole_line else _BARE).match(text, start)
    if not bare:
        return start, None
    value = bare[0]
    closed = assigned["closed"] or ""
    keyed = closed[-1:] in ("'", '"') and assigned["sign"] == ":"
    if keyed:
        value = value.rstrip("}]")
    # A long value is not searched again, which keeps this linear.
    onward = start if len(value) < 200 else bare.end()
    if not is_secret(name, value) or _pattern(_CODE).match(value) or value.rstrip(")").lower() == name.lower():
        return onward, None
    if assigned["sign"] != "=" and _is_prose(text, name, value, bare.end()):
        return onward, None
    return bare.end(), Secret(start, start + len(value), kind, closed if keyed else "")


def _is_prose(text: str, name: str, value: str, end: int) -> bool:
    """As in "the secret: be kind" and "password: str"."""
    if _pattern(_TYPE).match(value):
        return True
    return (
        name.isalpha()
        and value.isalpha()
        and value[1:] == value[1:].lower()
        and bool(_pattern(" [a-z]").match(text, end))
    )


def _closing_quote(text: str, start: int, quote: str) -> int:
    """Or the end of the line. In JSON within a string, the quote is `\\"` and an escaped one is `\\\\\\"`."""
    depth = len(quote) - 1
    for match in _pattern(rf"(?<!\\)(\\*+){quote[-1]}|\n").finditer(text, start):
        if match[1] is None:
            return match.start()
        if len(match[1]) < depth:  # the string around it ended first
            return match.start()
        if len(match[1]) % (2 * depth + 2) == depth:
            return match.end() - len(quote)
    return len(text)
