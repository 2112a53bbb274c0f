"""Which names hold secrets, and which of their values are none."""

import re
from functools import lru_cache

MAX_NAME_CHARS = 80

# Every name below holds one of these, so only text that does is looked at closely.
STEMS = (b"pass", b"pw", b"secret", b"token", b"key", b"auth", b"cookie", b"credential", b"signature", b"sig=")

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
    r"^(?:has|is)_|_(?:id|name|arn|ref|file|path|url|uri|type|at|hint|version)$"
    r"|(?:page|next|continuation|cursor|sync|pagination|cancellation|resume|[be]os|pad|unk)_token$"
    r"|(?:cache|idempotency|primary|foreign|partition|sort|public|publishable|object|s3|row|routing|dedup|issue"
    r"|project|file|order|customer|lookup|thread)_key$"
    r"|(?:boarding|season|day|first|second|forward|backward)_pass$"
)
_NO_VALUE = (
    r"(?:\w+ )?(?:\[REDACTED:\w+\](?:#\d+)?|\$?\{[A-Za-z_][\w.]*(?:\(\))?\}|\$[A-Z_]+|%s)"
    r"|\*+|\.{1,3}|\d|(?i:null|none|nil|true|false|yes|no|undefined)"
    r"|\$?\{\{[\w. ]+\}\}|<[A-Za-z_ -]+>|%\(\w+\)s"
)
_SENTENCE = r"(?s)[A-Z][a-z]*+ (?:\S++ ){2}.*[a-z]\."  # a help text, or why a form was refused
_PATH = r"(?:(?:~|\.{1,2})?/|[A-Za-z]:\\|\\\\)"
# Of a crypto token, a mailbox, or a class in its module.
_ADDRESS = r"0x[0-9a-fA-F]{40}|[\w.+-]+@[\w-]+\.[A-Za-z.]+|[a-z]+\d?\.[A-Z][A-Za-z]+"


@lru_cache(maxsize=4096)
def secret_kind(name: str) -> str | None:
    """The kind of secret that a key or variable of this name holds, if any."""
    name = name[-MAX_NAME_CHARS:]
    lowered = name.lower().encode(errors="replace")
    if not any(stem in lowered for stem in STEMS):
        return None
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|[\W_]+", "_", name).lower().strip("_")
    words = re.sub(_QUALIFIERS, "", words)
    if re.search(_HARMLESS_NAME, words):
        return None
    return next((kind for kind, ending in _KINDS.items() if re.search(f"(?:{ending})$", words)), None)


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


def looks_secret(name: str, value: str) -> bool:
    """For a value that may as well be the next word: it must be unlike any word, name or address."""
    short_will_do = secret_kind(name) == "password" or name.lower() in ("pass", "pw", "token", "auth")
    typed = short_will_do and re.fullmatch(r"(?=.*\d)(?=.*[A-Za-z])[^\s(\[]{7,200}", value) and "://" not in value
    if not (typed or looks_random(value)):
        return False
    return not (is_slug(value) or re.match(_PATH, value) or re.fullmatch(f"{_NO_VALUE}|{_ADDRESS}", value))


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
        return looks_random(value) or bool(re.match(r"(?i)(?:bearer|basic|token|digest|apikey|aws4\S+) ", value))
    return not (name.lower().endswith("pwd") and re.match(_PATH, value))
