"""Finds secrets by the name that they are given: `NAME=value`, `"name": "value"`, `--name value` and the like."""

import re
import string
from collections.abc import Iterator

from hansard_tui.record.secret_names import MAX_NAME_CHARS, is_secret, secret_kind
from hansard_tui.record.secret_patterns import Secret, pattern

_NAME_CHARS = string.ascii_letters + string.digits + "_.-"
_SIGN = r"(?P<sign>:=|=>|=(?!=)|:(?!:)(?:\*\*(?= ))?)"
_BLANKS = r"(?:[ \t]|\\++t)*+"
_QUOTE_ON_NEXT_LINE = r"""(?(closed)(?:(?:\s|\\++[nr]){1,80}+(?=\\*+"))?)"""
_ANNOTATION = r"""(?:[A-Za-z]{3,12} = (?=\\*+["']))?"""  # password: str = "..."
# From within a name to the start of its value.
_LINK = (
    r"(?P<rest>[\w-]{0,24}+)(?:"
    rf"""(?P<closed>\\*+["'`]\]?|\*\*)?{_BLANKS}{_SIGN}{_BLANKS}{_QUOTE_ON_NEXT_LINE}{_ANNOTATION}"""
    r"|(?P<tag>>)|(?P<said> is:? )|(?P<flag> ++(?!-)))"
)
_OPENING_QUOTE = r"""[bfru]?(\\*+["'`])"""
_BACKSLASH = r"""\\++(?![nrt"'])"""
_BARE = rf"""(?:[^\s"'`\\&,;]|[&,;](?![\s"']|\\+[nr"]|[\w.-]{{1,40}}=|\Z)|(?<=\w)['`](?=\w)|{_BACKSLASH})++"""
_REST_OF_LINE = rf"""(?:[^\r\n"'\\]|{_BACKSLASH})++"""
_ELEMENT_TEXT = rf"""(?:[^\r\n"<\\]|{_BACKSLASH}){{1,500}}+(?=</)"""
# A slot that a template fills, or the start of a nested value.
_NOT_A_VALUE = r"\$?\{\{|\[REDACTED:|<[A-Za-z_-]++\Z|[|>]-?\Z|[\[{(][\[\]{}]*+\Z"
_TYPE = r"(?:str|string|String|bytes|int|bool|boolean|SecretStr|required|optional)\W*+\Z"
# Source code, narrowly: a password taken for code is a leak, and code taken for a password only a nuisance.
_FETCH = (
    r"[(\[]?(?:[A-Za-z_]\w*+(?:\.\w++)++|[a-z]*+_\w++|(?:[A-Z]?[a-z]++){2,}+|Optional|Required|Union|List)[(\[]"
    r"|[a-z]++[(\[](?:\Z|[a-z_.]*+[)\]]++\Z|[a-z_.]++\Z(?<=[a-z]{4}))"
    r"|\(?(?:self|this|os|process|config|settings|args|env)\.[\w.]++\)*+\Z"
)
_VARIABLE = r"[A-Za-z_.]++\)*+:?"
_SEARCHED_AGAIN_CHARS = 200


def find_assigned(text: str, folded: bytes, stem: bytes) -> Iterator[Secret]:
    """The secrets under names that hold `stem`."""
    end = 0
    while (start := folded.find(stem, end)) >= 0:
        end = start + len(stem)
        link = pattern(_LINK).match(text, end)
        if not link:
            continue
        before = text[max(start - MAX_NAME_CHARS, 0) : start]
        lead = before.rstrip(_NAME_CHARS)
        name = text[start - len(before) + len(lead) : link.end("rest")]
        if lead.endswith("\\") and name[0] in "nrt" and len(lead) < len(before):
            name = name[1:]
        if (link["flag"] and not name.startswith("--")) or (link["tag"] and not lead.endswith("<")):
            continue
        if name == "key" and lead.endswith(("?", "&")):
            name = "url_key"
        if (kind := secret_kind(name)) and not lead.endswith("[REDACTED:"):
            secret = _quoted(text, kind, link) or _bare(text, kind, link)
            if secret is None:
                continue
            value = text[secret.start : secret.end]
            quoted = secret.start > link.end()
            found = is_secret(name, value) and (quoted or _is_literal(text, name, link, secret))
            if link["said"]:
                found = found and kind == "password" and (quoted or not pattern(r"[A-Za-z'/-]*+\W*+").fullmatch(value))
            if found:
                yield secret
            # A short value that is no secret may hold one. Searching every long one again would not be linear.
            if found or len(value) > _SEARCHED_AGAIN_CHARS:
                end = secret.end


def _quoted(text: str, kind: str, link: re.Match[str]) -> Secret | None:
    """Up to the closing quote or the line's end. In JSON within a string, the quotes are escaped in their turn."""
    opening = None if link["tag"] else pattern(_OPENING_QUOTE).match(text, link.end())
    # In input("Password: "), the quote ends a string.
    if not opening or text.startswith((")", ", "), opening.end()):
        return None
    start, quote = opening.end(), opening[1]
    depth = len(quote) - 1
    for match in pattern(rf"(?<!\\)(\\*+){quote[-1]}|\n").finditer(text, start):
        if match[1] is None or len(match[1]) < depth:
            return Secret(start, match.start(), kind)
        if len(match[1]) % (2 * depth + 2) == depth:
            return Secret(start, match.end() - len(quote), kind)
    return Secret(start, len(text), kind)


def _bare(text: str, kind: str, link: re.Match[str]) -> Secret | None:
    header = kind in ("authorization", "cookie") and link["sign"] == ":"
    match = pattern(_ELEMENT_TEXT if link["tag"] else _REST_OF_LINE if header else _BARE).match(text, link.end())
    if not match:
        return None
    if link["sign"] == ":" and (link["closed"] or "").endswith(("'", '"')):
        return Secret(match.start(), match.start() + len(match[0].rstrip("}]")), kind, link["closed"])
    return Secret(*match.span(), kind)


def _is_literal(text: str, name: str, link: re.Match[str], secret: Secret) -> bool:
    """Whether an unquoted value is more than code, a type, or the next word of a sentence."""
    value = text[secret.start : secret.end]
    if pattern(_NOT_A_VALUE).match(value) or not is_secret(name, value.rstrip("):")):
        return False
    if link["sign"] == "=" and name.isupper() and link.end() == link.end("rest") + 1:
        return True  # NAME=value, as a shell has it
    if pattern(_FETCH).match(value) or (link["sign"] != "=" and pattern(_TYPE).match(value)):
        return False
    if pattern(_VARIABLE).fullmatch(value) and secret_kind(value):  # api_key=api_key, in a call or a constructor
        listed = value.endswith((")", ":")) or text.startswith((",", " |", " ="), secret.end)
        if listed or secret.quote or "." in name + value:
            return False
    if link["sign"] == "=":
        return True
    # "The secret: be kind". A password may well be one plain word.
    sentence = name.isalpha() and value.isalpha() and pattern(" [a-z]").match(text, secret.end)
    return not sentence or (secret.kind == "password" and len(value) > 5)
