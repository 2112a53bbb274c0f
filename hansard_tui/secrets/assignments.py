"""Finds secrets by the name that they are given: `NAME=value`, `"name": "value"`, `--name value` and the like."""

import keyword
import re
import string

from hansard_tui.secrets.commands import word_end
from hansard_tui.secrets.names import (
    MAX_NAME_CHARS,
    is_compound,
    is_secret,
    is_slug,
    looks_random,
    looks_secret,
    secret_kind,
    words_of,
)
from hansard_tui.secrets.phrases import phrase_end, told_end
from hansard_tui.secrets.scan import BACKSLASH, LINE_BREAK, MARGIN, QUOTE, Name, Scan, Secret, closing_quote, pattern
from hansard_tui.secrets.shapes import find_in_call
from hansard_tui.secrets.tables import find_column

_WORD_CHARS = string.ascii_letters + string.digits + "_-"
_NAME_CHARS = _WORD_CHARS + "."
_NAME_TAIL_CHARS = 36
_FIRST_WORDS = ("api ", "access ", "secret ", "private ", "boarding ")  # of a name that is written as two
_SEARCHED_AGAIN_CHARS = 200

# From the end of a name to the start of its value.
_SIGN = r"(?P<sign>:=|=>|=(?!=)|:(?!:)(?:\*\*(?= ))?)"
_BLANKS = r"(?:[ \t]|\\++t)*+"
_NEXT_LINE = rf"{LINE_BREAK}{MARGIN}?[ \t-]{{0,40}}+"
_QUOTE_ON_NEXT_LINE = r"""(?(closed)(?:(?:\s|\\++[nr]){1,80}+(?=\\*+"))?)"""
_ANNOTATION = r"""(?:[A-Za-z\[\]]{3,16} = (?=\\*+["']))?"""  # password: str = "..."
_LINK = (
    rf"{QUOTE}?(?P<entry>{_NEXT_LINE}value: )"  # name: DB_PASSWORD, and below it value: ...
    rf"|(?P<closed>{QUOTE}\]?|\*\*)?{_BLANKS}{_SIGN}{_BLANKS}{_QUOTE_ON_NEXT_LINE}{_ANNOTATION}"
    rf"|(?P<tag>>)|(?P<said> is:? )|(?P<flag> ++(?!-)|{QUOTE}, ?(?={QUOTE}[^-]))"
)
# Where a value only stands near its name, as in a sentence or a table, it must itself look like a secret.
_WEAK_LINKS = (
    r" (?:for|of|to|on) [\w.@' -]{1,40}?(?::| is| was) ",  # the password for the db is ...
    r" ?[(\[][\w .@*-]{1,40}+[)\]]: ?",  # Secret Access Key [None]: ...
    r" (?:is|was|to):? ",
    rf": ?{_NEXT_LINE}",
    r" {0,40}+\| {0,40}+",  # the next cell
    rf"{QUOTE}?(?:, ?|{_NEXT_LINE}| ){QUOTE}?(?i:value){QUOTE}?[:=] ?",
    rf"{QUOTE}? ?[:=] ?[\[(](?={QUOTE})",  # the first of a list
    rf"\((?={QUOTE})",  # setPassword("...")
    rf"(?<=[A-Z]){QUOTE}, ?(?={QUOTE})",  # define('DB_PASSWORD', '...')
    r"%3[Dd]|&quot;: ?&quot;|\uff1a ?|\xa0?[:=]\s?",
    r" ++(?!-)",
)
_MENTIONED = r"""(?P<value>(?:[^\s"'`\\&,;.<>|)\]]|[&,;.](?=[\w#$%*+!])(?!quot;|[\w.-]{1,40}=))++)"""
_MENTION = rf"(?:{'|'.join(_WEAK_LINKS)})(?:{QUOTE}|\*\*|\u201c)?{_MENTIONED}"

# How far a value reaches.
_OPENING_QUOTE = rf"(?P<prefix>[bfru]?)(?P<quote>{QUOTE})(?:(?P=quote){{2}})?"
_BARE = rf"""(?:[^\s"'`\\&,;]|[&,;](?![\s"']|\\+[nr"]|[\w.-]{{1,40}}=|\Z)|(?<=\w)['`](?=\w)|{BACKSLASH})++"""
_AN_ARGUMENT = r" [\w/~.-]++(?!=)"
_ELEMENT_TEXT = rf"""(?:[^\r\n"<\\]|{BACKSLASH}){{1,500}}+(?=</)"""
_FIELD = r"""(?:\\*+"\w[^"\\\r\n]*+\\*+"|(?:[^\s"'`\\;,]|,(?=\w))*+)"""
_COOKIE = rf"""(?!(?i:path|domain|expires|max-age|samesite)=)[^\s"'`\\;=]++={_FIELD}"""
_SCHEME = r"(?i:bearer|basic|token|digest|apikey|negotiate|ntlm|oauth|bot|key|ssws|aws4[\w-]++)"
_PARAMETER = rf"[\w-]++=(?:{_FIELD}(?:;[a-z-]++(?=[;,]))*+)"
_HEADERS = {
    "cookie": rf"{_COOKIE}(?:; ?(?:[\w-]++; ?)?{_COOKIE})*+",
    "authorization": rf"""(?:{_SCHEME}|[A-Z][\w-]{{1,15}}+(?= [\w+/=.~-]{{16}}))\\*+ """
    rf"""(?:{_PARAMETER}(?:, ?{_PARAMETER})++|(?!-)[^\s"'`\\;&|]++)""",
}
_CONNECTION_STRING = r"(?i)(?:server|uid|user(?: id)?|data source|database|driver|dsn)=[^\n;]*+;(?:[^\n;]*+;)*+ ?\Z"
_CONNECTION_VALUE = rf"""\{{(?P<braced>(?:[^}}\r\n]|\}}\}}){{1,200}}+)\}}|(?:[^;\r\n"'\\]|{BACKSLASH}){{1,200}}+(?=;)"""
_BLOCK_START = rf"[|>][+-]?{LINE_BREAK}{MARGIN}?(?P<indent> ++)"
_BLOCK_LINE = rf"""(?:[^\r\n"\\]|{BACKSLASH})++"""

# A slot that a template fills, or the start of a nested value.
_NOT_A_VALUE = r"\$?\{\{|\$\(|\[REDACTED:|<[A-Za-z_-]++\Z|[|>][+-]?\Z|[\[{(][\[\]{}]*+\Z"
_TYPE = r"(?:str|string|String|bytes|int|bool|boolean|Any|Secret(?:Str|Bytes)|required|optional)\W*+\Z"
# Source code, narrowly: a password taken for code is a leak, and code taken for a password only a nuisance.
_FETCH = (
    r"[(\[]?(?:[A-Za-z_]\w*+(?:\.\w++)++|[a-z]\w*_\w++|(?:[A-Z]*+[a-z]++){2,}+)[(\[]"
    r"|[A-Za-z]++\[[A-Za-z_.\[]++[\])]*+\Z"
    r"|[a-z]++[(\[](?:\Z|[a-z_.]*+[)\]]++\Z|[a-z_.]++\Z(?<=[a-z]{4}))"
    r"|\(?(?:self|this|os|process|config|settings|args|env)\.[\w.]++[)}]*+\Z"
)
_VARIABLE = r"[A-Za-z_.]++[)}]*+:?"
_EXPRESSION = r"[(\[{*]*+(?P<head>[A-Za-z_]\w*+)(?P<more>(?:\.[A-Za-z_]\w*+)*+(?:[(\[].*)?)[)\]}:>]*+|[(\[]++\d*+"
_BUILT_IN = frozenset([*keyword.kwlist, "new", "typeof", "super", "str", "bytes", "bool", "dict", "list", "tuple"])
_PLAIN_WORD = r"(?:[A-Za-z'/-]*+|\d{1,3}+)\W*+"


def find_named(scan: Scan, at: int) -> int:
    name = _name_around(scan, at)
    if name is None:
        return at
    link = pattern(_LINK).match(scan.text, name.end)
    if name.text.lower().endswith(("auth", "credential", "credentials")):
        find_in_call(scan, name.end)
    value = _value(scan, name, link) if link and _assigns(name, link) else None
    if link and value:
        is_quoted = value.start > link.end()
        if _is_secret(scan, name, link, value):
            scan.found.append(value)
            return value.end
        # A short value that is no secret may hold one. Searching every long one again would not be linear.
        if value.end - value.start > _SEARCHED_AGAIN_CHARS:
            return value.end
        if link["sign"] and (is_quoted or _is_code(scan, name, link, value)):
            return name.end
    if not (link and link["sign"]):
        find_column(scan, name.text, name.end)
    return _find_mentioned(scan, name)


def _name_around(scan: Scan, at: int) -> Name | None:
    before = scan.before(at, MAX_NAME_CHARS)
    lead = before.rstrip(_NAME_CHARS)
    after = scan.text[at : at + _NAME_TAIL_CHARS]
    end = at + len(after) - len(after.lstrip(_WORD_CHARS))
    name = scan.text[at - len(before) + len(lead) : end]
    if lead.endswith("\\") and name[0] in "nrt" and len(lead) < len(before):
        lead, name = lead + name[0], name[1:]
    if name in ("key", "sig") and lead.endswith(("?", "&", "&amp;")):
        name = "url_key"
    elif lead[-9:].lower().endswith(_FIRST_WORDS):
        first = lead.split()[-1]
        lead, name = lead[: -len(first) - 1], f"{first} {name}"
    kind = secret_kind(name)
    if not kind or lead.endswith(("[REDACTED:", "::")):  # as in `AWS::SecretsManager::Secret`
        return None
    in_arn = name == "secret" and pattern(r"(?:\barn:\S*|\}):\Z").search(lead)
    is_verdict = name == "PASS" and lead.endswith("-- ")
    return None if in_arn or is_verdict else Name(name, kind, lead, end)


def _find_mentioned(scan: Scan, name: Name) -> int:
    mention = pattern(_MENTION).match(scan.text, name.end)
    if not mention:
        return name.end
    value = mention["value"]
    if looks_secret(name.text, value) and (name.kind == "password" or looks_random(value)):
        if name.kind == "password" or not (is_compound(value) and scan.has_code):
            scan.found.append(Secret(*mention.span("value"), name.kind))
        return mention.end()
    return mention.end() if len(value) > _SEARCHED_AGAIN_CHARS else name.end


def _assigns(name: Name, link: re.Match[str]) -> bool:
    if link["flag"]:
        is_option = name.text.startswith("--") and not pattern(r"(?i)\b(?:the|and|or) \Z").search(name.lead)
        return is_option or (name.text == "PASSWORD" and link.string.startswith(" '", link.start()))  # SQL
    if link["tag"]:
        return name.lead.endswith("<")
    if link["entry"]:
        return "name" in name.lead[-10:]
    return not pattern(r":(?:param|type) (?:\S++ )?\Z").search(name.lead)


def _value(scan: Scan, name: Name, link: re.Match[str]) -> Secret | None:
    """What follows the link, whether or not it is a secret."""
    text, start = scan.text, link.end()
    if link["tag"]:
        element = pattern(_ELEMENT_TEXT).match(text, start)
        return element and Secret(*element.span(), name.kind)
    if opening := pattern(_OPENING_QUOTE).match(text, start):
        return _quoted(text, name, opening)
    if block := pattern(_BLOCK_START).match(text, start):
        return _block(text, name, block)
    if name.kind in _HEADERS and link["sign"] and (header := pattern(_HEADERS[name.kind]).match(text, start)):
        return Secret(*header.span(), name.kind)
    field = pattern(_CONNECTION_VALUE).match(text, start) if link[0] == "=" else None
    is_braced = field and field["braced"] and pattern(r";[\w ]++=").match(text, field.end())
    if field and (is_braced or pattern(_CONNECTION_STRING).search(name.lead)):
        return Secret(*field.span("braced" if field["braced"] else 0), name.kind)
    return _bare(scan, name, link)


def _bare(scan: Scan, name: Name, link: re.Match[str]) -> Secret | None:
    word = pattern(_BARE).match(scan.text, link.end())
    if not word:
        return None
    start, end = word.span()
    if link["sign"] == ":" and (link["closed"] or "").endswith(("'", '"')):  # a number, in JSON
        return Secret(start, start + len(word[0].rstrip("}]")), name.kind, link["closed"])
    in_shell = name.text.isupper() or name.text.startswith("-") or name.lead.endswith("export ")
    if link["entry"] or (link["sign"] and link[0].endswith(" ")):
        is_code = _is_code(scan, name, link, Secret(start, end, name.kind))
        end = phrase_end(scan, name, word, may_be_code=is_code)
    elif link["said"]:
        end = told_end(scan, word)
    elif in_shell or name.kind in _HEADERS or pattern(_AN_ARGUMENT).match(scan.text, end):
        end = word_end(scan.text, start, end)
    return Secret(start, end, name.kind) if end > start else None


def _quoted(text: str, name: Name, opening: re.Match[str]) -> Secret | None:
    start, quote = opening.end(), opening["quote"]
    # In input("Password: "), the quote ends a string.
    holds_name = name.lead.endswith(quote) and quote not in text[name.end : opening.start()]
    if text.startswith((")", ", "), start) or (holds_name and not text[start : start + 1].isalnum()):
        return None
    end = closing_quote(text, start, quote)
    if opening["prefix"] == "f" and "{" in text[start:end]:
        return None
    return Secret(start, end, name.kind)


def _block(text: str, name: Name, block: re.Match[str]) -> Secret | None:
    """In YAML, the lines that are indented as far as the first."""
    lines = pattern(rf"{_BLOCK_LINE}(?:{LINE_BREAK}{MARGIN}?{block['indent']}{_BLOCK_LINE})*+")
    match = lines.match(text, block.end())
    return match and Secret(*match.span(), name.kind)


def _is_secret(scan: Scan, name: Name, link: re.Match[str], secret: Secret) -> bool:
    value = scan.text[secret.start : secret.end]
    if not is_secret(name.text, value) or pattern(r"\[REDACTED:\w++\]\W\Z").match(value):
        return False
    if link["said"]:
        return name.kind == "password" and (secret.start > link.end() or not pattern(_PLAIN_WORD).fullmatch(value))
    if secret.start == link.end():
        return _is_literal(scan, name, link, secret)
    if scan.text[secret.start - 1] == "{":  # in a connection string, which may be a template
        return not (pattern(r"[A-Za-z_.\[\]'()]++").fullmatch(value) and pattern("(?i)pass|pw|secret").search(value))
    # As in RETRY_KEY = "fs.s3.retry".
    is_setting = name.kind == "credential" and "." in value and (is_compound(value) or is_slug(value))
    return not (is_setting or (_names_something(name, value) and scan.has_code))


def _names_something(name: Name, value: str) -> bool:
    """Whether a string in code is the name of a variable or setting, and not its value."""
    if pattern(r"[A-Z_]++").fullmatch(value) and secret_kind(value.removesuffix("_ID")):
        return "_" in value or value == name.text
    words = words_of(value).split("_")
    if len(words) > 1 and set(words) <= set(words_of(name.text).split("_")):
        return True
    if _is_type_of(name.text, value.lstrip("_")):
        return True
    if len(value) == 1:
        return value.isalpha()
    return name.kind == "credential" and not name.text.lower().endswith("token") and is_compound(value)


def _is_literal(scan: Scan, name: Name, link: re.Match[str], secret: Secret) -> bool:
    """Whether an unquoted value is more than a slot, code or a type."""
    value = scan.text[secret.start : secret.end]
    if pattern(_NOT_A_VALUE).match(value) or not is_secret(name.text, value.rstrip("):")):
        return False
    if link[0] == "=" and name.text.isupper() and not scan.text.startswith(",", secret.end):
        return True  # NAME=value, as a shell has it
    return not _is_code(scan, name, link, secret)


def _is_code(scan: Scan, name: Name, link: re.Match[str], secret: Secret) -> bool:
    value = scan.text[secret.start : secret.end]
    if pattern(_FETCH).match(value) or (link["sign"] != "=" and pattern(_TYPE).match(value)):
        return True
    if pattern(_VARIABLE).fullmatch(value):
        is_listed = value.endswith((")", "}", ":")) or scan.text.startswith((",", " |", " ="), secret.end)
        if secret_kind(value) and (is_listed or secret.quote or "." in name.text + value):
            return True  # api_key=api_key, in a call or a constructor
        if name.text.startswith(("self.", "this.")) or _is_type_of(name.text, value):
            return True
    return not name.text.startswith("--") and scan.has_code and _is_expression(scan, name, link, value)


def _is_type_of(name: str, value: str) -> bool:
    """As in `client_secret: ClientSecret` or `private_key: RSAPrivateKey`."""
    return "_" in name and name.islower() and value.isalpha() and words_of(value).endswith(words_of(name))


def _is_expression(scan: Scan, name: Name, link: re.Match[str], value: str) -> bool:
    """In a text that holds code, a name that is also used elsewhere is a variable or a type."""
    if name.kind == "credential" and link[0].endswith(" = ") and pattern(r"\w{1,3}[*+<]").match(value):  # arithmetic
        return True
    if link[0] == ":" and value.isalpha() and name.lead.endswith(("'", '"')):  # as in "passwd:uid"
        return True
    expression = pattern(_EXPRESSION).fullmatch(value)
    if not expression:
        return False
    head = expression["head"]
    if head is None or head in _BUILT_IN:
        return True
    if any(map(str.isdigit, head)) and not ("_" in head or expression["more"] or is_compound(head)):
        return False
    last_word = words_of(name.text).rpartition("_")[2]
    is_its_type = head[0].isupper() and last_word.title() in head and not head.isupper()
    is_named_for_it = is_its_type or (link[0] != ": " and secret_kind(head) is not None)
    return head in scan.names_in_use or (is_compound(head) and is_named_for_it)
