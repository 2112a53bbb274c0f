"""Finds a secret that only stands near its name, as in a sentence, a table or a command.

Such a link is weak, so the value itself must look like a secret.
"""

from hansard_tui.secrets.patterns import Secret, pattern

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


def mentioned(text: str, name_end: int, kind: str) -> Secret | None:
    """What follows a name, if anything links the two."""
    match = pattern(_MENTION).match(text, name_end)
    return match and Secret(*match.span("value"), kind)
