"""Which names hold secrets, and which of their values are none."""

import re
from functools import lru_cache

MAX_NAME_CHARS = 80

# Every name below holds one of these, so only text that does is looked at closely.
STEMS = (b"pass", b"pwd", b"secret", b"token", b"key", b"auth", b"cookie", b"credential", b"signature")

# Matched against the end of a name, once it is written in lower case with `_` between its words.
_KINDS = {
    "password": r"pass_?(?:word|wd|phrase|code)s?\d*|(?:\b|_)pwd|_pass",
    "secret": r"secrets?|secret_?(?:access_?)?key(?:_base)?|secret_(?:string|value)",
    "private_key": r"private_?key",
    "api_key": r"api_?keys?|(?:access|account|auth|encryption|master|service|signing|subscription)_?key",
    "token": r"(?:access|api|auth|authorization|bearer|bot|id_|private|refresh|secret|security|session)_?token",
    "authorization": r"authorization",
    "cookie": r"cookies?",
    # These also name harmless things, so their value must look the part.
    "credential": r"token|credentials?|(?:\b|_)auth|_key|amz_signature|goog_signature|\bpass",
}
_HARMLESS_NAME = (
    r"(?:page|next|continuation|cursor|sync|pagination|cancellation|resume)_token$"
    r"|(?:cache|idempotency|primary|foreign|partition|sort|public|publishable|object|s3|row|routing|dedup|issue"
    r"|project|file|order|customer)_key$"
)
_NO_VALUE = (
    r"(?:\w+ )?(?:\[REDACTED:\w+\](?:#\d+)?|\$?\{[A-Za-z_][\w.]*(?:\(\))?\}|\$[A-Z_]+|%s)"
    r"|\*+|\.{3}|(?i:null|none|nil|true|false|undefined)"
    r"|\$?\{\{[\w. ]+\}\}|<[A-Za-z_ -]+>|%\(\w+\)s"
)
_PATH = r"(?:~?/|[A-Za-z]:\\)"


@lru_cache(maxsize=4096)
def secret_kind(name: str) -> str | None:
    """The kind of secret that a key or variable of this name holds, if any."""
    name = name[-MAX_NAME_CHARS:]
    lowered = name.lower().encode(errors="replace")
    if not any(stem in lowered for stem in STEMS):
        return None
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|[\W_]+", "_", name).lower().strip("_")
    if re.search(_HARMLESS_NAME, words):
        return None
    return next((kind for kind, ending in _KINDS.items() if re.search(f"(?:{ending})$", words)), None)


def looks_random(value: str) -> bool:
    """Long, unbroken, and with letters and digits or both cases."""
    if len(value) < 16 or re.search(r"[\s(\[]|://", value):
        return False
    mixed = len(re.findall("[a-z][A-Z]", value)) > len(value) // 8 + 1
    return mixed or bool(re.search(r"\d", value) and re.search("[A-Za-z]", value))


def is_secret(name: str, value: str) -> bool:
    """Whether `value` is one, under a name that `secret_kind` knows."""
    if not value.strip() or re.fullmatch(_NO_VALUE, value):
        return False
    kind = secret_kind(name)
    if kind == "credential":
        in_environment = name.isupper() and name.endswith("TOKEN") and bool(re.fullmatch(r"\w[\w.-]{5,}", value))
        return in_environment or (looks_random(value) and not re.match(_PATH, value))
    if kind == "cookie":
        return bool(re.match(r"[^\s=]+=", value)) or looks_random(value)
    if kind == "authorization":  # a payment has one too: "approved"
        return looks_random(value) or bool(re.match(r"(?i)(?:bearer|basic|token|digest|apikey|aws4\S+) ", value))
    return not (name.lower().endswith("pwd") and re.match(_PATH, value))
