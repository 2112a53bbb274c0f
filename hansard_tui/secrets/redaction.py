"""Replaces secrets with `[REDACTED:kind]`, in text and in JSON values."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from hansard_tui.log.decode import dumps, loads
from hansard_tui.secrets.names import is_secret, looks_secret, secret_kind
from hansard_tui.secrets.shapes import OPTIONAL, SHORTEST_TOKEN, find_secrets

_SCHEMA_KEYS = frozenset({"type", "description", "anyOf", "oneOf", "$ref", "items", "properties"})
# As in {"name": "DB_PASSWORD", "value": ...}, or a browser tool's {"selector": "#password", "text": ...}.
_FIELD_KEYS = ("field", "selector", "element")
_LABEL_KEYS = ("name", "Name", "key", "Key", "ParameterKey", "label", *_FIELD_KEYS)
_VALUE_KEYS = frozenset({"value", "Value", "ParameterValue", "text"})


def mark(kind: str) -> str:
    return f"[REDACTED:{kind}]"


class Redactor:
    """`optional` adds any of "email", "url" and "ip_address". Subclass `redact_text` for shapes of your own."""

    def __init__(self, optional: Iterable[str] = frozenset()) -> None:
        self.optional = frozenset(optional)
        if unknown := self.optional - OPTIONAL.keys():
            raise ValueError(f"unknown kinds to redact: {sorted(unknown)}; available: {sorted(OPTIONAL)}")

    def redact_text(self, text: str) -> tuple[str, list[str]]:
        """The text without its secrets, and their kinds. Text that is JSON stays JSON."""
        if not text or (len(text) < SHORTEST_TOKEN and text.isidentifier()):  # most keys, names and statuses
            return text, []
        if text[0] in "{[" and text.rstrip()[-1] in "}]":
            try:
                value, kinds = self.redact_value(loads(text.encode(errors="backslashreplace")))
                return dumps(value).decode() if kinds else text, kinds
            except (ValueError, RecursionError):
                pass
        secrets = find_secrets(text, self.optional)
        if not secrets:
            return text, []
        pieces, done, kinds = [], 0, []
        for start, end, kind, quote in sorted(secrets, key=lambda secret: (secret.start, -secret.end)):
            if start >= done:
                pieces += [text[done:start], quote, mark(kind), quote]
                kinds.append(kind)
            done = max(done, end)
        return "".join([*pieces, text[done:]]), list(dict.fromkeys(kinds))

    def redact_value(self, value: Any) -> tuple[Any, list[str]]:
        """The same for strings at any depth, keys included, and for whatever a key such as "password" holds."""
        if type(value) is str:
            return self.redact_text(value)
        walk = _Walk(self.redact_text)
        return walk.copy(value, None), list(walk.kinds)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and isinstance(other, Redactor) and other.optional == self.optional

    def __hash__(self) -> int:
        return hash(self.optional)

    def __repr__(self) -> str:
        return f"Redactor(optional={set(self.optional) or 'frozenset()'})"


class _Walk:
    """One pass over one value."""

    def __init__(self, redact_text: Callable[[str], tuple[str, list[str]]]) -> None:
        self.kinds: dict[str, None] = {}
        self._redact_text = redact_text
        self._clean: set[str] = set()  # rows and streamed events repeat most of their keys and strings

    def copy(self, value: Any, name: str | None) -> Any:
        """`name` is the key that holds `value`, if that key is a secret's. One stack frame for each level."""
        if isinstance(value, dict):
            if not _VALUE_KEYS.isdisjoint(value):
                name = _label(value) or name
            # Under "password" there may be a schema, which holds no secret. Under "secrets" every entry is one.
            group = name if name and _SCHEMA_KEYS.isdisjoint(value) else None
            entries: dict[Any, Any] = {}
            for key, item in value.items():
                holder = name if key in _VALUE_KEYS else None
                if group and (group.endswith("s") or (isinstance(item, str) and looks_secret(group, item))):
                    holder = group
                if isinstance(key, str):
                    holder = key if secret_kind(key) else holder
                    if key not in self._clean and (key := self._text(key)) in entries:
                        key = f"{key}#{len(entries)}"
                entries[key] = self.copy(item, holder)
            return entries
        if isinstance(value, list | tuple):
            items = []
            for place, item in enumerate(value):
                items.append(self.copy(item, name or _named_by(value, place)))
            return items
        if name and type(value) in (str, int, float) and is_secret(name, str(value)):
            kind = secret_kind(name) or "secret"
            self.kinds[kind] = None
            return mark(kind)
        return self._text(value) if isinstance(value, str) and value not in self._clean else value

    def _text(self, text: str) -> str:
        text, kinds = self._redact_text(text)
        if kinds:
            self.kinds |= dict.fromkeys(kinds)
        else:
            self._clean.add(text)
        return text


def _label(entry: dict[Any, Any]) -> str | None:
    keys = _FIELD_KEYS if "text" in entry and "value" not in entry else _LABEL_KEYS  # a document has a name and a text
    labels = (entry[key] for key in keys if isinstance(entry.get(key), str))
    return next((label for label in labels if secret_kind(label)), None)


def _named_by(items: Sequence[Any], place: int) -> str | None:
    """The item before, if that names a secret: a command's option, or the first half of a header."""
    before = items[place - 1] if place else None
    if isinstance(before, str) and (before.startswith("--") or (len(items) == 2 and _is_header(before))):
        return before if "=" not in before and secret_kind(before) else None
    return None


def _is_header(name: str) -> bool:
    return name.lower().startswith(("x-", "api-key", "authorization", "cookie")) and " " not in name


DEFAULT_REDACTOR = Redactor()
