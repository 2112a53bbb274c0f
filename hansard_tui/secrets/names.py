"""Which names hold secrets, and which of their values are none."""

import re
from functools import lru_cache

MAX_NAME_CHARS = 80

# Every name below holds one of these. So does each of the clues by which `search` comes upon a name.
_STEMS = ("pass", "pw", "secret", "token", "key", "auth", "cookie", "credential", "signature")

# Matched against the end of a name, once it is written in lower case with `_` between its words.
_KINDS = {
    "password": r"pass_?(?:wor[dt]|wd|phrase|code)s?\d*|(?:\b|_)pwd|_pw|(?:_|db)pass",
    "secret": r"secrets?|secret_?(?:access_?)?key(?:_base)?|secret_string",
    "private_key": r"private_?key",
    "api_key": r"api_?keys?|(?:access|account|auth|encryption|master|service|signing|subscription)_?key",
    "token": r"(?:access|api|auth|authorization|bearer|bot|id_|private|refresh|secret|security|session)_?token",
    "authorization": r"authorization",
    "cookie": r"cookies?",
    # These also name harmless things, so their value must look the part.
    "credential": r"token|credentials?|(?:\b|_)auth|_key|amz_signature|goog_signature|\bpass|\bpw"
    r"|(?:password|secret|api_key)_[a-z\d]+",
}
_QUALIFIERS = (
    r"(?:_(?:v?\d+|prod|production|staging|dev|test|live|ci|old|new|backup|primary|secondary"
    r"|confirm|confirmation|hash|value|plain|b64|base64))*$"
)
_HARMLESS_NAME = (
    r"^(?:has|is)_|_is_password$|_(?:id|name|arn|ref|file|path|url|uri|type|at|hint|version)$"
    r"|(?:page|next|continuation|cursor|sync|pagination|cancellation|resume|[be]os|pad|unk|public_key)_token$"
    r"|(?:cache|idempotency|primary|foreign|partition|sort|public|publishable|object|s3|row|routing|dedup|issue"
    r"|project|file|order|customer|lookup|thread)_key$"
    r"|(?:boarding|season|day|first|second|last|next|forward|backward)_pass$"
)
_NO_VALUE = (
    r"(?:\w+ )?(?:\[REDACTED:\w+\](?:#\d+)?|\$?\{(?:[A-Za-z_][\w.]*(?:\(\))?|\d?)(?:![rs])?\}|\$[A-Z_]+|%s(?::%s)?)"
    r"|\$\([^)]+\)|(?i:basic|bearer) (?:\.\.\.|<[\w<>: -]+>)?|(?i:x{3,8}|\(?redacted\)?>?)|:\*+|[^ -~]|\\"
    r"|\*+|\.{1,3}|\d|(?i:null|none|nil|true|false|yes|no|undefined)"
    r"|\$?\{\{[\w. ]+\}\}|<[A-Za-z_ -]+>|%\(\w+\)s"
)
_SENTENCE = r"(?s)[A-Z][a-z]*+ (?:\S++ ){2}.*[a-z]\."  # a help text, or why a form was refused
_SAYABLE = r"(?=.{3})[^aeiouy\d]{0,3}(?:[aeiouy]{1,2}[^aeiouy\d]{1,3})*[aeiouy]{1,2}[^aeiouy\d]{0,3}"
_PATH = r"(?:(?:~|\.{1,2})?/|[A-Za-z]:\\|\\\\)"
_OTHER_THINGS = (
    r"0x[0-9a-fA-F]{40}|[\w.+-]+@[\w-]+\.[A-Za-z.]+"  # the address of a crypto token, or of a mailbox
    r"|[a-z]+\d?\.[A-Z][A-Za-z]+|#[0-9a-fA-F]{6}"  # a class in its module, or a colour
    r"|(?:Test|Benchmark|Example)[A-Z_][\w/#.-]*|test_\w+"  # a test, after PASS
    r"|[\w./-]+\.(?:py|[cm]?[jt]sx?|go|rb|rs|java|sh|php)"  # or its file
    r"|[A-Z]\w*(?:Public|Private)Key"  # a type
)


@lru_cache(maxsize=4096)
def secret_kind(name: str) -> str | None:
    """The kind of secret that a key or variable of this name holds, if any."""
    name = name[-MAX_NAME_CHARS:]
    lowered = name.lower()
    if not any(stem in lowered for stem in _STEMS):
        return None
    words = re.sub(_QUALIFIERS, "", words_of(name))
    if re.search(_HARMLESS_NAME, words):
        return None
    return next((kind for kind, ending in _KINDS.items() if re.search(f"(?:{ending})$", words)), None)


def words_of(name: str) -> str:
    """In lower case, with `_` between them."""
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|[\W_]+", "_", name).lower().strip("_")


def looks_typed(value: str) -> bool:
    """Like a password that a person made up: unbroken, and with both letters and digits."""
    return "://" not in value and re.fullmatch(r"(?=.*\d)(?=.*[A-Za-z])[^\s(\[]{7,200}", value) is not None


def looks_random(value: str) -> bool:
    """Long, unbroken, and with letters and digits or both cases."""
    if len(value) < 16 or re.search(r"[\s(\[]|://", value):
        return False
    mixed = len(re.findall("[a-z][A-Z]", value)) > len(value) // 8 + 1
    return mixed or bool(re.search(r"\d", value) and re.search("[A-Za-z]", value))


def is_slug(value: str) -> bool:
    """Words and numbers, joined into a name such as `price-monthly-2024`."""
    pieces = re.split(r"[_:./-]", value)
    wordy = (re.fullmatch(r"[A-Z]?[a-z]{0,12}\d?|[A-Z]{1,5}|\d{1,10}", piece) for piece in pieces)
    return len(pieces) > 2 and all(wordy) and any(len(piece) > 3 and piece[1:].islower() for piece in pieces)


def is_compound(value: str) -> bool:
    """Made of words, as a name in code is."""
    if not re.fullmatch(r"[A-Za-z_][\w.]*", value) or not re.search(r"[_.]|[A-Z][a-z]{4}|[a-z]{5}[A-Z]", value):
        return False
    pieces = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", value)
    words = [piece for piece in pieces if re.fullmatch(_SAYABLE, piece.lower())]
    return len(words) > 1 and len("".join(words)) >= 0.75 * len("".join(pieces))


def looks_secret(name: str, value: str) -> bool:
    """For a value that may as well be the next word: it must be unlike any word, name or address."""
    short_will_do = secret_kind(name) == "password" or name.lower() in ("pass", "pw", "token", "auth")
    if not ((short_will_do and looks_typed(value)) or looks_random(value)):
        return False
    return not (is_slug(value) or re.match(_PATH, value) or re.fullmatch(f"{_NO_VALUE}|{_OTHER_THINGS}", value))


def is_secret(name: str, value: str) -> bool:
    """Whether `value` is one, under a name that `secret_kind` knows."""
    if not value.strip() or re.fullmatch(_NO_VALUE, value):
        return False
    if "phrase" not in name.lower() and re.fullmatch(_SENTENCE, value):
        return False
    kind = secret_kind(name)
    if kind == "credential":
        in_environment = name.isupper() and name.endswith("TOKEN") and re.fullmatch(r"\w[\w.-]{5,}", value)
        may_be_slug = name.isupper() or not name.lower().endswith(("key", "pass"))  # my-made-up-token-1
        return (
            bool(in_environment)
            or looks_secret(name, value)
            or (may_be_slug and looks_random(value) and is_slug(value))
        )
    if kind == "cookie":
        return bool(re.match(r"[^\s=]+=", value)) or looks_random(value)
    if kind == "authorization":  # a payment has one too: "approved"
        return looks_random(value) or bool(re.match(r"(?i)(?:bearer|basic|token|digest|apikey|aws4\S+)\\* ", value))
    return not (name.lower().endswith("pwd") and re.match(_PATH, value))
