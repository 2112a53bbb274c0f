"""Finds secrets by the name that they are given: `NAME=value`, `"name": "value"`, `--name value` and the like."""

import re
import string
from collections.abc import Iterator

from hansard_tui.secrets.names import MAX_NAME_CHARS, is_secret, looks_random, looks_secret, secret_kind
from hansard_tui.secrets.patterns import Secret, pattern

_WORD_CHARS = string.ascii_letters + string.digits + "_-"
_NAME_CHARS = _WORD_CHARS + "."
_NAME_TAIL_CHARS = 36
_FIRST_WORDS = ("api ", "access ", "secret ", "private ", "boarding ")  # of a name that is written as two
_IN_PROSE = (" a ", "invalid ", "wrong ", "incorrect ", "forgot ", "reset ", " top ", "find ")
_PROSE_GOES_ON = r"https?://|[A-Za-z]{1,12}+(?:[ -][A-Za-z]{1,12}+(?!\d)|\.(?!\S))"
_PLAIN_WORD = r"(?:[A-Za-z'/-]*+|\d{1,3}+)\W*+"
_COLOUR = r"(?:(?:\x1b|\\++u001b)\[[\d;]{0,12}+m)?"
_SIGN = r"(?P<sign>:=|=>|=(?!=)|:(?!:)(?:\*\*(?= ))?)"
_BLANKS = r"(?:[ \t]|\\++t)*+"
_QUOTE_ON_NEXT_LINE = r"""(?(closed)(?:(?:\s|\\++[nr]){1,80}+(?=\\*+"))?)"""
_ANNOTATION = r"""(?:[A-Za-z]{3,12} = (?=\\*+["']))?"""  # password: str = "..."
# From the end of a name to the start of its value.
_LINK = (
    rf"{_COLOUR}(?:"
    rf"""(?P<closed>\\*+["'`]\]?|\*\*)?{_BLANKS}{_SIGN}{_BLANKS}{_QUOTE_ON_NEXT_LINE}{_ANNOTATION}"""
    r"|(?P<tag>>)|(?P<said> is:? )|(?P<flag> ++(?!-)))"
)
_OPENING_QUOTE = r"""[bfru]?(\\*+["'`])(?:\1\1)?"""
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

# Where a value only stands near its name, as in a sentence or a table, it must itself look like a secret.
_QUOTE = r"""(?:\\*+["'`])"""
_NEW_LINE = r"(?:\r?\n|(?:\\++r)?\\++n)[ \t-]{0,40}+"
_LINKS = (
    r" (?:for|of|to|on) [\w.@' -]{1,40}?(?::| is| was) ",  # the password for the db is ...
    r" ?[(\[][\w .@*-]{1,40}+[)\]]: ?",  # Secret Access Key [None]: ...
    r" (?:is|was|to):? ",
    rf":(?: [|>]-?)? ?{_NEW_LINE}",
    r" {0,40}+\| {0,40}+",  # a table
    rf"{_QUOTE}?(?:, ?|{_NEW_LINE}| ){_QUOTE}?(?i:value){_QUOTE}?[:=] ?",  # name: DB_PASSWORD, value: ...
    rf"{_QUOTE}? ?[:=] ?[\[(](?={_QUOTE})",  # the first of a list
    rf"\((?={_QUOTE})",  # setPassword("...")
    rf"(?<=[A-Z]){_QUOTE}, ?(?={_QUOTE})",  # define('DB_PASSWORD', '...')
    r"%3[Dd]|&quot;: ?&quot;|\uff1a ?|\xa0?[:=]\s?",
    r" ++(?!-)",
)
_VALUE = r"""(?P<value>(?:[^\s"'`\\&,;.<>|)\]]|[&,;.](?=[\w#$%*+!])(?!quot;|[\w.-]{1,40}=))++)"""
_MENTION = rf"(?:{'|'.join(_LINKS)})(?:{_QUOTE}|\*\*|\u201c)?{_VALUE}"


def find_named(text: str, folded: bytes, stem: bytes) -> Iterator[Secret]:
    """The secrets under names that hold `stem`."""
    end = 0
    while (start := folded.find(stem, end)) >= 0:
        lead, name, name_end = _name_around(text, start)
        end = start + len(stem)
        if not (kind := secret_kind(name)) or lead.endswith("[REDACTED:"):
            continue
        for secret, is_one in _readings(text, lead, name, name_end, kind):
            # A short value that is no secret may hold one. Searching every long one again would not be linear.
            if is_one or secret.end - secret.start > _SEARCHED_AGAIN_CHARS:
                end = secret.end
            if is_one:
                yield secret
                break


def _name_around(text: str, start: int) -> tuple[str, str, int]:
    """What comes before the name, the name, and where it ends."""
    before = text[max(start - MAX_NAME_CHARS, 0) : start]
    lead = before.rstrip(_NAME_CHARS)
    after = text[start : start + _NAME_TAIL_CHARS]
    end = start + len(after) - len(after.lstrip(_WORD_CHARS))
    name = text[start - len(before) + len(lead) : end]
    if lead.endswith("\\") and name[0] in "nrt" and len(lead) < len(before):
        name = name[1:]
    if name in ("key", "sig") and lead.endswith(("?", "&", "&amp;")):
        name = "url_key"
    elif lead[-9:].lower().endswith(_FIRST_WORDS):
        name = f"{lead.split()[-1]} {name}"
    return lead, name, end


def _readings(text: str, lead: str, name: str, name_end: int, kind: str) -> Iterator[tuple[Secret, bool]]:
    """What may be the name's value, and whether it is a secret."""
    link = pattern(_LINK).match(text, name_end)
    if link and _assigns(lead, name, link) and (secret := _quoted(text, kind, link) or _bare(text, kind, link)):
        value = text[secret.start : secret.end]
        quoted = secret.start > link.end()
        found = is_secret(name, value) and (quoted or _is_literal(text, name, link, secret))
        if link["said"]:
            found = found and kind == "password" and (quoted or not pattern(_PLAIN_WORD).fullmatch(value))
        yield secret, found
        if link["sign"] and (quoted or pattern(_FETCH).match(value)):
            return
    if mention := pattern(_MENTION).match(text, name_end):
        value = mention["value"]
        secret = Secret(*mention.span("value"), kind)
        yield secret, looks_secret(name, value) and (kind == "password" or looks_random(value))


def _assigns(lead: str, name: str, link: re.Match[str]) -> bool:
    if link["flag"]:
        return name.startswith("--") or (name == "PASSWORD" and link.string.startswith("'", link.end()))  # SQL
    if link["tag"]:
        return lead.endswith("<")
    in_prose = link[0] == ": " and name.isalpha() and f" {lead[-10:]}".lower().endswith(_IN_PROSE)
    return not (in_prose and pattern(_PROSE_GOES_ON).match(link.string, link.end()))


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
    if link["sign"] == "=" and name.isupper() and link[0] == "=":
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
    sentence = value.isalpha() and len(value) < 12 and pattern(" [A-Za-z]").match(text, secret.end)
    if secret.kind == "password":
        return not (sentence and name.isalpha() and len(value) <= 5)
    return not (sentence and (name.replace(" ", "").isalpha() or value[0].isupper()))
