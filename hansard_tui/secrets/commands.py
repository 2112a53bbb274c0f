"""Finds the password in a command, written as a line for a shell or as a list of arguments."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from hansard_tui.secrets.names import is_secret
from hansard_tui.secrets.scan import BACKSLASH, QUOTE, Scan, Secret, closing_quote, pattern

_GAP = rf"(?: ++|{QUOTE},\s*+(?={QUOTE}))"  # between two arguments, in a line or in a list
_USER = rf"""{QUOTE}?[^\s:%,"']{{0,80}}+"""


class _Option(NamedTuple):
    programs: str
    up_to_secret: str
    kind: str = "password"


_OPTIONS = (
    _Option("curl", rf"(?:-[uU]|--user|--proxy-user)(?:{_GAP}|=)?{_USER}:", "basic_auth"),
    _Option("curl", rf"-b{_GAP}(?={QUOTE}?[\w.-]++=)", "cookie"),
    _Option("https?|xh", rf"(?:-a|--auth)(?:{_GAP}|=){_USER}:", "basic_auth"),
    _Option("smbclient|rpcclient", rf"(?:-U|--user)(?:{_GAP}|=)?{_USER}%"),
    _Option("lftp", rf"-u{_GAP}{_USER},"),
    # With a space after it, this one asks for the password, and the next word is something else.
    _Option("mysql[a-z]*|mariadb[a-z-]*|7z[ar]?|rar|unrar", r"""-p(?! |["']++[\s,\]])"""),
    _Option(r"sshpass(?=\W*+\Z)|mongo[a-z]*|cqlsh", rf"-p{_GAP}?"),
    _Option(r"(?:docker|podman|buildah|skopeo|registry|az|oc|cf)\W++login", rf"-p{_GAP}?"),
    _Option("sqlcmd|bcp|ipmitool|zip|unzip|mosquitto_[ps]ub", rf"-P{_GAP}?"),
    _Option("(?:redis|valkey)-cli", rf"-a{_GAP}"),
    _Option("ldap[a-z]+", rf"-w{_GAP}"),
    _Option("openssl", rf"-k{_GAP}|-pass(?:in|out)?{_GAP}{QUOTE}?pass:"),
)
_ARGUMENT = r"[^\s;&|\\]{1,200}+ ++"
_SPACE = r"(?:\s|\\++[nrt]){1,40}+"
# From within a program's name up to a password that is known only by its place.
_POSITIONAL = (
    rf"(?<=ma)chine \S{{1,200}}?{_SPACE}login \S{{1,200}}?{_SPACE}password "  # .netrc
    rf"|(?<=ht)passwd -(?:(?=\w*n)\w*b\w*+ |\w*b\w*+ {_ARGUMENT}){_ARGUMENT}"
    r"|(?i:use) (?:\w: |\* )?\\\\\S{1,200}+ (?:/\S{1,200}+ ){0,4}+(?![/*&|<>;]|\d>)"  # net use
    rf"|qladmin (?:{_ARGUMENT}){{0,8}}?password "
    rf"|cli (?:-{_ARGUMENT}(?:(?!-){_ARGUMENT})?){{0,6}}?(?i:auth) (?:[\w-]++ (?=[\w'\"\[]|\\++\"))?"
    r"""|cureString (?:-String |-AsPlainText |-Force )*+(?=\\*+["'])"""
)
_ORACLE_TOOLS = ("sqlplus", "expdp", "impdp")
_ORACLE_LOGIN = rf"""\w++{_GAP}(?:{QUOTE}?-\w++{_GAP})*+{QUOTE}?[\w$#]++/(?!/){QUOTE}?"""
_PIPED = (
    rf"(?:echo|printf {QUOTE}?%s(?:\\++n)?{QUOTE}?) (?:-n )?"
    rf"(?P<quote>{QUOTE}?)(?P<text>[^\n|]+?)(?P=quote) ?\|[^|\n]*\Z"
)
_COMMAND_CHARS = 300
_EARLIER_COMMANDS = r"(?s).*(?:(?<!\\)\n|[|;]|&&)"
_WORD = rf"""(?:[^\s"'`\\]|{BACKSLASH})++"""
# A password may hold any of these characters, so one ends it only where a command or a file's name follows.
_PATH = r"[.~]{0,2}/[\w./-]++"
_NEXT_COMMAND = (
    rf"(?:;|&&|\|\|?)(?:[a-z]{{2,}}+[a-z_-]*+|{_PATH})(?=[)}}]?\Z|[;&|<>]++[a-z_./-]{{2}})"
    r"|(?:\d?>>?|<)[\w.~-]*[/.][\w./-]++\Z|(?:;|&&?|\|\|?)\Z"
)
_NEXT_WITH_ARGUMENTS = rf"{_NEXT_COMMAND}|[;&|]{{1,2}}+(?:[a-z][\w.-]++|{_PATH})\Z"


def word_end(text: str, start: int, end: int) -> int:
    """Where a shell's word ends, if it lies within these places: the next command is no part of it."""
    command = _NEXT_WITH_ARGUMENTS if text.startswith(" ", end) else _NEXT_COMMAND
    after = pattern(command).search(text, max(start + 1, end - _COMMAND_CHARS), end)
    return after.start() if after else end


def find_option(scan: Scan, at: int) -> int:
    before = scan.before(at, _COMMAND_CHARS)
    earlier = pattern(_EARLIER_COMMANDS).match(before)
    command = before[earlier.end() :] if earlier else before
    for programs, up_to_secret, kind in _OPTIONS:
        option = pattern(up_to_secret).match(scan.text, at)
        if option and pattern(rf"(?:\b|(?<=\\n))(?:{programs})(?:\.exe)?(?: |{QUOTE},)").search(command):
            return _argument(scan, at - 8, option.end(), kind)
    return at


def find_positional(scan: Scan, at: int) -> int:
    lead = pattern(_POSITIONAL).match(scan.text, at)
    return _argument(scan, lead.end(), lead.end(), "password") if lead else at


def _argument(scan: Scan, earliest_quote: int, start: int, kind: str) -> int:
    text = scan.text
    # The quote may open before the password, before its user, or before the option itself.
    opened = pattern(QUOTE).match(text, start) or pattern(rf"""{QUOTE}(?=[^\s"']*+\Z)""").search(
        text, max(earliest_quote, 0), start
    )
    if opened:
        start = max(start, opened.end())
        end = closing_quote(text, start, opened[0])
    elif word := pattern(_WORD).match(text, start):
        end = word_end(text, start, word.end())
    else:
        return start
    if text[start : start + 1] not in "-, " and is_secret("password", text[start:end]):
        scan.found.append(Secret(start, end, kind))
    return end


def find_oracle_login(scan: Scan, at: int) -> int:
    login = pattern(_ORACLE_LOGIN).match(scan.text, at)
    password = login and pattern(r"""[^\s"'\\@]++(?:@[^\s"'\\@]++(?=@))*+""").match(scan.text, login.end())
    if not password:
        return at
    end = word_end(scan.text, *password.span())
    word = scan.before(at, 8) + pattern(r"\W").split(scan.text[at : at + 8])[0]
    if not is_oracle_tool(word) and not scan.text.startswith("@", end):  # "connect input/output"
        return end
    if is_secret("password", scan.text[password.start() : end]):
        scan.found.append(Secret(password.start(), end, "password"))
    return end


def find_piped(scan: Scan, at: int) -> int:
    """`echo ... |` into a program that reads a password."""
    lead = scan.before(at, _COMMAND_CHARS)
    echoed = pattern(_PIPED).search(lead)
    if not echoed or scan.text.startswith("-s", at):  # sudo's option is -S
        return at
    password = echoed["text"].partition(":")[2] if lead.endswith("ch") else echoed["text"]
    end = at - len(lead) + echoed.end("text")
    if is_secret("password", password):
        scan.found.append(Secret(end - len(password), end, "password"))
    return at


def is_oracle_tool(program: str) -> bool:
    """These take `user/password` with no option before it."""
    return program.endswith(_ORACLE_TOOLS)


def find_in_arguments(arguments: Sequence[str]) -> dict[int, Secret]:
    """By the argument's place in the list. The list is searched as it would be written in JSON."""
    # An argument's own quotes, spaces and operators must not be read as the command's.
    inert = [pattern(r"""[\s"'`\\|;&]""").sub("_", argument) for argument in arguments]
    scan = Scan('"' + '", "'.join(inert) + '"')
    starts = list(accumulate([len(argument) + len('", "') for argument in inert], initial=1))
    for argument, start in zip(inert, starts, strict=False):
        if argument.startswith("-"):
            find_option(scan, start)
        elif is_oracle_tool(argument):
            find_oracle_login(scan, start + len(argument) - 1)
    secrets = {}
    for secret in scan.found:
        place = bisect_right(starts, secret.start) - 1
        if place < len(arguments) and is_secret("password", arguments[place][secret.start - starts[place] :]):
            secrets[place] = Secret(secret.start - starts[place], secret.end - starts[place], secret.kind)
    return secrets
