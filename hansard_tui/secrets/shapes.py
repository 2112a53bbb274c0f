"""Finds secrets in text: by their own shape, by what introduces them, or by their name."""

import binascii
import string
from collections.abc import Iterator

from hansard_tui.secrets.assignments import find_named
from hansard_tui.secrets.names import STEMS, is_secret, is_slug, looks_random
from hansard_tui.secrets.patterns import Secret, pattern

_TOKENS = {
    "anthropic_api_key": r"sk-ant-[\w-]{16,}+",
    "openai_api_key": r"sk-(?:(?:proj|svcacct|admin)-|(?=[\w-]{0,40}[\dA-Z])|(?=[a-z]{20}))[\w-]{16,}+",
    "stripe_key": r"(?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{8,}+",
    "github_token": r"gh[pousr]_[A-Za-z0-9]{16,}+|github_pat_\w{20,}+",
    "gitlab_token": r"glpat-[\w-]{16,}+",
    "slack_token": r"(?:xox[abeoprs]|xapp)-[A-Za-z0-9-]{10,}+",
    "aws_access_key_id": r"A[KS]IA[A-Z0-9]{16}(?![A-Za-z0-9])",
    "google_api_key": r"AIza[\w-]{35}(?![\w-])|ya29\.[\w-]{20,}+|GOCSPX-[\w-]{20,}+",
    "api_key": r"(?:(?:hf|npm|gsk|dop_v1|shpat|lin_api|r8|ntn|lsv2_pt)_|(?:xai|pplx|tvly|tvly-dev)-|AGE-SECRET-KEY-)"
    r"[A-Za-z0-9]{30,}+|(?:pypi-AgE|hvs\.|sq0atp-|sq0csp-)[\w-]{22,}+|dapi[0-9a-f]{32}|(?<=\d{8}:)AA[\w-]{32,}+"
    r"|SG\.[\w-]{22}\.[\w-]{30,}+",
    "jwt": r"(?<![_-])eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*+",
}
_WORD_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=\\u[0-9a-f]{4})|(?<=%[0-9A-F]{2})|(?<=[\d\[]m))"
_OWN_PREFIX = r"sk-(?:ant|proj|svcacct|admin|test|live)-"  # any other `sk-` may start a product's name
_LONG_ENOUGH = r"(?=[A-Za-z][\w.-]{13})"  # only for speed: it rules out most places at once
_TOKEN = _LONG_ENOUGH + _WORD_START + "(?:" + "|".join(f"(?P<{kind}>{shape})" for kind, shape in _TOKENS.items()) + ")"
# Every token is a long run of these characters. Mapping them all to one lets a plain search find the runs.
_RUN_MAP = bytes(
    ord("x" if chr(byte) in string.ascii_letters + string.digits + "_.+/-" else " ") for byte in range(256)
)
SHORTEST_TOKEN = 14
_RUN = b"x" * SHORTEST_TOKEN
_BASE64 = (string.ascii_lowercase + string.digits + "+/_-").encode()
_ATTACHMENT_CHARS = 500

_URL_PASSWORD = (
    r"""(?!\[REDACTED:\w++\]@)[^\s:/?#"'\\]*+:(?!\d*+[/?#])"""  # a user, and no port
    r"""((?:[^\s/@"\\]*+@(?=[^\s/@"\\,]*+@))*+(?:[^\s:@"\\]|:(?!//))++)@"""  # up to the last @ before the host
)
_PEM = (
    r"(-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
    r'(?:(?:[^"-]|-(?!----))*+-----END [A-Z0-9 ]{1,50}-----'
    r"|(?:(?:\s|\\++[nr])*+[A-Za-z0-9+/=]{16,}+)*+))"  # one that was cut short
)
_ARGUMENTS = r"(?:(?:[^\n|;]|(?<=\\)\n){0,200}? )??"
_ARGUMENT = r"""\\*+["']?(?!-)([^\s"'\\]++)"""
# A literal in lower case, the kind of secret that it introduces, and the pattern from there. Its group is the secret.
# A literal is found faster if it ends in a rare character, so none ends in a space.
_ANYWHERE = {
    b"bearer": ("bearer_token", r"(?i:bearer) ++([\w.~+/-]{6,}+=*+)"),
    b"basic": ("basic_auth", r"(?i:basic) ++([A-Za-z0-9+/]{4,}+=*+)"),
    b"identif": ("password", r"(?i:identified by) '([^'\n]{1,200}+)'"),
}
_IN_URLS = {
    b"://": ("url_password", rf"://(?:{_URL_PASSWORD}|([\w-]{{20,}}+)@)"),
    b":\\/\\/": ("url_password", rf":\\/\\/{_URL_PASSWORD}"),
    b"slack.com/services/": ("slack_token", r"slack\.com/services/([\w/]{20,}+)"),
    b"/api/webhooks/": ("api_key", r"/api/webhooks/\d{15,22}+/([\w-]{30,}+)"),
}
_WITH_DASH = {
    b"-----begin": ("private_key", _PEM),
    b"curl": ("basic_auth", rf"""curl {_ARGUMENTS}(?:-u ?|--user[ =])\\*+["']?[^\s:"']{{1,80}}+:([^\s"'\\]++)"""),
    b"mysql": ("password", rf"mysql[a-z]{{0,6}}+ {_ARGUMENTS}-p{_ARGUMENT}"),
    b"sshp": ("password", rf"sshpass -p ?{_ARGUMENT}"),
    b"dock": ("password", rf"docker login {_ARGUMENTS}-p {_ARGUMENT}"),
    b"redis-": ("password", rf"redis-cli {_ARGUMENTS}-a {_ARGUMENT}"),
}
_INTRODUCED = _ANYWHERE | _IN_URLS | _WITH_DASH
_SPOKEN_STEMS = (b"pass",)  # as in "my password is ..."

OPTIONAL = {
    "email": r"(?<![\w.+%-])[\w.+%-]++@[A-Za-z0-9-]++(?:\.[A-Za-z0-9-]++)++",
    "url": r"https?://[^\s\"'<>\\]++",
    "ip_address": r"(?<![\w.])(?:(?:25[0-5]|2[0-4]\d|1?\d?\d)\.){3}(?:25[0-5]|2[0-4]\d|1?\d?\d)(?!\w|\.\d)",
}


def find_secrets(text: str, optional: frozenset[str]) -> list[Secret]:
    """They may overlap. Of two that cover the same text, the first is the better named."""
    folded = text.encode("ascii", "replace").lower()  # a byte for each character, so places carry over
    if len(text) > _ATTACHMENT_CHARS and _is_attachment(folded) and not pattern(_TOKEN).match(text):
        return []
    secrets: list[Secret] = []
    if has_run := (runs := folded.translate(_RUN_MAP)).find(_RUN) >= 0:
        secrets += _tokens(text, runs)
    # One character is found many times faster than a word, and these rule out most searches in most texts.
    literals = [*_ANYWHERE]
    if "/" in text and (":/" in text or "\\" in text):
        literals += _IN_URLS
    if dashed := "-" in text and (" -" in text or "--" in text):
        literals += _WITH_DASH
    stems = STEMS if has_run or dashed or ":" in text or "=" in text or ">" in text else _SPOKEN_STEMS
    for literal in literals:
        if folded.find(literal) >= 0:
            secrets += _introduced(text, folded, literal)
    for stem in stems:
        if folded.find(stem) >= 0:
            secrets += find_named(text, folded, stem)
    for kind in optional:
        secrets += [Secret(*match.span(), kind) for match in pattern(OPTIONAL[kind]).finditer(text)]
    return secrets


def _is_attachment(folded: bytes) -> bool:
    """An image, file or encrypted reasoning, in base64. A token's shape within it is chance, and must stay."""
    header = pattern(r"data:[\w/.+-]++;base64,").match(folded[:100].decode())
    payload = folded[header.end() if header else 0 :]
    return not payload[:64].translate(None, _BASE64) and not payload.rstrip(b"=").translate(None, _BASE64)


def _tokens(text: str, runs: bytes) -> Iterator[Secret]:
    end, runs = 0, runs + b" "
    while (start := runs.find(_RUN, end)) >= 0:
        end = runs.find(b" ", start)
        for match in pattern(_TOKEN).finditer(text, start, end):
            if not (match[0].startswith("sk-") and not pattern(_OWN_PREFIX).match(match[0]) and is_slug(match[0])):
                yield Secret(*match.span(), str(match.lastgroup))


def _introduced(text: str, folded: bytes, literal: bytes) -> Iterator[Secret]:
    kind, source = _INTRODUCED[literal]
    end = 0
    while (start := folded.find(literal, end)) >= 0:
        end = start + len(literal)
        if match := pattern(source).match(text, start):
            end, group = match.end(), match.lastindex or 0
            if _plausible(literal, match[group]):
                yield Secret(*match.span(group), kind)
            elif literal in _ANYWHERE:
                end = start + len(literal)  # the next word may introduce one in its turn


def _plausible(literal: bytes, value: str) -> bool:
    if literal == b"basic":
        try:
            pair = binascii.a2b_base64(value + "==").decode()
        except ValueError:
            return False
        return ":" in pair and pair.isprintable() and not (value.isalpha() and value[1:].islower())
    if literal == b"bearer":
        return looks_random(value) or len(value) >= 24 or (any(map(str.isdigit, value)) and not value.isdigit())
    return is_secret("password", value)
