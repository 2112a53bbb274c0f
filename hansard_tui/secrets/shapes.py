"""Finds secrets by the shape of what holds them: a URL, an address, a header, a call."""

import binascii

from hansard_tui.secrets.names import is_secret, looks_random, looks_typed
from hansard_tui.secrets.scan import LINE_BREAK, MARGIN, QUOTE, Scan, Secret, closing_quote, pattern

# These say more than the name beside the same secret would.
KINDS = frozenset({"bearer_token", "basic_auth", "url_password", "slack_token", "private_key"})

_URL_PASSWORD = (
    r"""(?!\[REDACTED:\w++\]@)[^\s:/?#"'\\]*+:(?!\d*+[/?#])"""  # a user, and no port
    r"""((?:[^\s/@"\\]*+@(?=[^\s/@"\\,]*+@))*+(?:[^\s:@"\\]|:(?!//))++)@"""  # up to the last @ before the host
)
_EXAMPLE_LOGIN = r"://\[?user(?:name)?:pass(?:wd|word)?@"
_SLACK_HOOK = r"(?<=slac)k\.com/services/([\w/]{20,}+)"
_DISCORD_HOOK = r"ks/\d{15,22}+/([\w-]{30,}+)"
_PEM_START = r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
_PEM = (
    rf'{_PEM_START}(?:(?P<body>(?:[^"-]|-(?!----))*+)-----END [A-Z0-9 ]{{1,50}}-----'
    rf"|(?P<cut>(?:(?:{LINE_BREAK}{MARGIN}|\s|\\++[nr])*+[A-Za-z0-9+/=]{{16,}}+)++))"
)
# What stands before the @ in user:password@host, or in Oracle's user/password@host.
_LOGIN = r"(?<![\w./@:-])(?:jdbc:\w++:\w++:)?(?P<user>[A-Za-z][\w.$-]{0,60}+)(?::(?!//)|(?P<slash>/))(?P<password>.++)"
_LOGIN_CHARS = 200
_NOT_USERS = ("mailto", "sip", "sips", "xmpp", "npm", "pkg", "git", "docker", "cc", "to", "from")
_HOST_AND_PORT = r"@(?:\w++\(|\(?(?://)?(?:[A-Za-z][\w.-]*+|\d++(?:\.\d++){3}):\d{2,5}+(?P<path>[/:]\w)?(?!\d))"
_PGPASS = r""":(?P<port>\d++|\*):(?:[A-Za-z_][\w-]*+|\*):(?:[A-Za-z_][\w.@-]*+|\*):((?:[^\s:"'\\]|\\++:)++)(?!:)"""
_PGPASS_PORTS = r"\*|[1-6]?[56]43\d|26257"
_DATABASE_HOST = r"(?i)(?:localhost|\*|\d\.\d++|\w\.[a-z]{2,}+|(?:db|\bpg|postgres|sql|database)[\w-]*+)\Z"
_LOG_LINE = r"(?i):\d++:(?:get|post|put|delete|trace|debug|info|notice|warn|warning|error|fatal|critical):"
_NO_HOST = r"(?:\A|[^\w*]|\barn:\S*+|\.(?:py|[jt]sx?|go|rs|rb|java|c|h|cpp|sh|md|txt|log|ya?ml|json))\Z"
# The arguments before a password: a user, and perhaps an address.
_USER_THEN_PASSWORD = (
    rf"""[\w]*+{QUOTE}?(?: ?[=:] ?)?[(\[]\s*+(?:(?<=Connection\()[^\s,]++, ?)?"""
    rf"""(?:{QUOTE}\w[^\s"'\\]{{0,100}}+{QUOTE}|[\w.]{{1,60}}+),\s*+b?(?P<quote>{QUOTE})"""
)


def find_bearer(scan: Scan, at: int) -> int:
    match = pattern(r"\w++ ++([\w.~+/-]{6,}+=*+)").match(scan.text, at)
    if not match:
        return at
    value = match[1]
    if looks_random(value) or len(value) >= 24 or (any(map(str.isdigit, value)) and not value.isdigit()):
        scan.found.append(Secret(*match.span(1), "bearer_token"))
    return at


def find_basic(scan: Scan, at: int) -> int:
    match = pattern(r"\w++ ++([A-Za-z0-9+/]{4,}+=*+)").match(scan.text, at)
    if not match or (match[1].isalpha() and match[1][1:].islower()):
        return at
    try:
        pair = binascii.a2b_base64(match[1] + "==").decode()
    except ValueError:
        return at
    if ":" in pair and pair.isprintable():
        scan.found.append(Secret(*match.span(1), "basic_auth"))
    return at


def _find(scan: Scan, at: int, source: str, kind: str) -> int:
    """The secret is the pattern's last group."""
    match = pattern(source).match(scan.text, at)
    if not match:
        return at
    group = match.lastindex or 0
    if is_secret("password", match[group]):
        scan.found.append(Secret(*match.span(group), kind))
    return match.end()


def find_identified_by(scan: Scan, at: int) -> int:
    if not pattern(r"\b(?i:user|role|grant)\b|IDENTIFIED \Z").search(scan.before(at, 200)):
        return at
    return _find(scan, at, r"\w++ '([^'\n]{1,200}+)'", "password")


def find_webhook(scan: Scan, at: int) -> int:
    return max(_find(scan, at, _SLACK_HOOK, "slack_token"), _find(scan, at, _DISCORD_HOOK, "api_key"))


def find_in_url(scan: Scan, at: int) -> int:
    if pattern(_EXAMPLE_LOGIN).match(scan.text, at):
        return at
    return _find(scan, at, rf":\\?/\\?/(?:{_URL_PASSWORD}|([\w-]{{20,}}+)@)", "url_password")


def find_private_key(scan: Scan, at: int) -> int:
    match = pattern(_PEM).match(scan.text, at)
    if not match:
        return at
    if match["cut"] or pattern(r"[A-Za-z0-9+/]{4}").search(match["body"]):  # else the markers are only spoken of
        scan.found.append(Secret(*match.span(), "private_key"))
    return match.end()


def find_before_host(scan: Scan, at: int) -> int:
    """In an address that has no scheme. What follows the @ tells it from an email address or a package's version."""
    host = pattern(_HOST_AND_PORT).match(scan.text, at)
    if not host and not pattern(r"@(?:[A-Za-z][\w.-]++)?/\w").match(scan.text, at):
        return at
    word = pattern(rf"[\s\"'`]|{LINE_BREAK}").split(scan.before(at, _LOGIN_CHARS))[-1]
    login = pattern(_LOGIN).search(word)
    if not login or "://" in word or login["user"].lower() in _NOT_USERS:
        return at
    password = login["password"]
    if login["slash"]:
        is_address = bool(host and (host["path"] or host[0].startswith("@//"))) and "/" not in password
    else:
        has_no_host = scan.text.startswith("@/", at)  # Go's MySQL driver takes that for this machine
        is_address = bool(host or has_no_host or looks_typed(password)) and not password.startswith("/")
    if is_address and is_secret("password", password):
        scan.found.append(Secret(at - len(password), at, "url_password"))
    return at


def find_in_pgpass(scan: Scan, at: int) -> int:
    """host:port:database:user:password. A line of a log, or of `grep -n`, may have as many colons."""
    match = pattern(_PGPASS).match(scan.text, at)
    host = scan.before(at, 80)
    if not match or pattern(_NO_HOST).search(host):
        return at
    password = match[2]
    is_last = not pattern(r" \w").match(scan.text, match.end())
    is_for_database = not pattern(_LOG_LINE).match(match[0]) and (
        pattern(_DATABASE_HOST).search(host)
        or pattern(r":(?:postgres|\*):").search(match[0])
        or "pgpass" in scan.before(at, 300) + scan.text[match.end() : match.end() + 100]
    )
    has_usual_port = pattern(_PGPASS_PORTS).fullmatch(match["port"])
    is_likely = has_usual_port or (is_last and (looks_typed(password) or is_for_database))
    if is_likely and is_secret("password", password):
        scan.found.append(Secret(*match.span(2), "password"))
    return match.end()


def find_in_call(scan: Scan, at: int) -> int:
    """A password that follows its user, as in `login("me", ...)` or `auth=("me", ...)`."""
    match = pattern(_USER_THEN_PASSWORD).match(scan.text, at)
    if not match:
        return at
    end = closing_quote(scan.text, match.end(), match["quote"])
    is_last = pattern(rf"{QUOTE},?\s*+[)\]]").match(scan.text, end)
    if is_last and is_secret("password", scan.text[match.end() : end]):
        scan.found.append(Secret(match.end(), end, "password"))
    return end
