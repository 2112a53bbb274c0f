"""Finds keys and tokens by the prefix that their issuer gives them."""

import re
from collections import defaultdict
from typing import NamedTuple

from hansard_tui.secrets.names import is_slug
from hansard_tui.secrets.scan import Secret, pattern

SHORTEST_TOKEN = 14


class _Shape(NamedTuple):
    kind: str
    prefixes: str  # with spaces between them
    rest: str  # a pattern


_SHAPES = (
    _Shape("anthropic_api_key", "sk-", r"ant-[\w-]{16,}+"),
    _Shape("openai_api_key", "sk-", r"(?:proj|svcacct|admin)-[\w-]{16,}+"),
    _Shape("openai_api_key", "sk-", r"(?!ecdsa-|ssh-)(?=[\w-]{0,40}[\dA-Z]|[a-z]{20})[\w-]{16,}+"),
    _Shape("stripe_key", "sk_live_ sk_test_ rk_live_ rk_test_ whsec_", r"[A-Za-z0-9]{8,}+"),
    _Shape("github_token", "ghp_ gho_ ghu_ ghs_ ghr_", r"[A-Za-z0-9]{16,}+"),
    _Shape("github_token", "github_pat_", r"\w{20,}+"),
    _Shape("gitlab_token", "glpat-", r"[\w-]{16,}+"),
    _Shape("slack_token", "xoxa- xoxb- xoxe- xoxo- xoxp- xoxr- xoxs- xapp-", r"[A-Za-z0-9-]{10,}+"),
    _Shape("aws_access_key_id", "AKIA ASIA", r"[A-Z0-9]{16}(?![A-Za-z0-9])"),
    _Shape("google_api_key", "A", r"Iza[\w-]{35}(?![\w-])"),
    _Shape("google_api_key", "ya29. GOCSPX-", r"[\w-]{20,}+"),
    _Shape("api_key", "hf_ npm_ gsk_ dop_v1_ shpat_ lin_api_ r8_ ntn_ lsv2_pt_", r"[A-Za-z0-9]{30,}+"),
    _Shape("api_key", "xai- pplx- tvly- tvly-dev- AGE-SECRET-KEY-", r"[A-Za-z0-9]{30,}+"),
    _Shape("api_key", "pypi-A hvs. sq0atp- sq0csp-", r"[\w-]{22,}+"),
    _Shape("api_key", "dap", r"i[0-9a-f]{32}"),
    _Shape("api_key", "A", r"(?<=\d{8}:A)A[\w-]{32,}+"),
    _Shape("api_key", "SG.", r"[\w-]{22}\.[\w-]{30,}+"),
    _Shape("jwt", "eyJ", r"(?<![_-]eyJ)[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*+"),
)
_WORD_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=\\u[0-9a-f]{4})|(?<=%[0-9A-F]{2}))"
_OWN_PREFIX = r"sk-(?:ant|proj|svcacct|admin|test|live)-"  # any other `sk-` may start a product's name
_BODY_START = r"[\w-]{8}"  # every token has this after its prefix


class TokenPass:
    """Searches for the last character of some prefixes, which is fast, and looks behind it for the rest."""

    def __init__(self, last: str, shapes: list[tuple[str, _Shape]]) -> None:
        self.hint = f"(?:{'|'.join([re.escape(prefix) for prefix, _ in shapes])}){_BODY_START}"
        self._shapes = shapes
        tokens = []
        for prefix, shape in shapes:
            at_word_start = f"(?<={_WORD_START}.{{{len(prefix)}}})"
            tokens.append(f"(?<={re.escape(prefix)}){at_word_start}{shape.rest}()")  # the group tells which it was
        # Only for speed: it rules out most places at once.
        letters = "".join(sorted({prefix[-2] for prefix, _ in shapes if len(prefix) > 1}))
        likely = f"(?<=[{re.escape(letters)}].)" if all(len(prefix) > 1 for prefix, _ in shapes) else ""
        self._source = f"{re.escape(last)}{likely}(?={_BODY_START})(?:{'|'.join(tokens)})"

    def find(self, text: str) -> list[Secret]:
        tokens = []
        for match in pattern(self._source).finditer(text):
            prefix, shape = self._shapes[(match.lastindex or 0) - 1]
            start = match.start() + 1 - len(prefix)
            token = text[start : match.end()]
            is_product = prefix == "sk-" and not pattern(_OWN_PREFIX).match(token) and is_slug(token)
            if not is_product:
                tokens.append(Secret(start, match.end(), shape.kind))
        return tokens


def _passes() -> list[TokenPass]:
    by_last = defaultdict(list)
    for shape in _SHAPES:
        for prefix in shape.prefixes.split():
            by_last[prefix[-1]].append((prefix, shape))
    return [TokenPass(last, shapes) for last, shapes in by_last.items()]


TOKEN_PASSES = _passes()


def starts_with_token(text: str) -> bool:
    return any(token.start == 0 for each in TOKEN_PASSES for token in each.find(text))
