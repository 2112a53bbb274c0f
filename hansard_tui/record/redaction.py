"""Replaces secrets with `[REDACTED:kind]`, in text and in JSON values."""

from collections.abc import Iterable
from typing import Any

from hansard_tui.log.decode import dumps, loads
from hansard_tui.record.secret_names import is_secret, secret_kind
from hansard_tui.record.secret_shapes import OPTIONAL, find_secrets

# Every request repeats its history, so the answer for a longer text is remembered.
_REMEMBER_FROM_CHARS = 128
_REMEMBERED_CHARS = 8_000_000
_SHORTEST_SECRET = 5


def mark(kind: str) -> str:
    return f"[REDACTED:{kind}]"


class Redactor:
    """`optional` adds any of "email", "url" and "ip_address". Subclass `redact_text` for shapes of your own."""

    def __init__(self, optional: Iterable[str] = frozenset()) -> None:
        self.optional = frozenset(optional)
        if unknown := self.optional - OPTIONAL.keys():
            raise ValueError(f"unknown kinds to redact: {sorted(unknown)}; available: {sorted(OPTIONAL)}")
        self._remembered: dict[str, tuple[str, list[str]]] = {}
        self._remembered_chars = 0

    def redact_text(self, text: str) -> tuple[str, list[str]]:
        """The text without its secrets, and their kinds. Text that is JSON stays JSON."""
        if len(text) < _REMEMBER_FROM_CHARS:
            return self._redact(text) if len(text) >= _SHORTEST_SECRET else (text, [])
        if (answer := self._remembered.get(text)) is None:
            if self._remembered_chars > _REMEMBERED_CHARS:
                self._remembered, self._remembered_chars = {}, 0
            answer = self._remembered[text] = self._redact(text)
            self._remembered_chars += len(text)
        return answer[0], list(answer[1])

    def redact_value(self, value: Any) -> tuple[Any, list[str]]:
        """The same for strings at any depth, keys included, and for whatever a key such as "password" holds."""
        if type(value) is str:
            return self.redact_text(value)
        kinds: list[str] = []
        value = self._walk(value, None, kinds)
        return value, list(dict.fromkeys(kinds)) if kinds else kinds

    def _redact(self, text: str) -> tuple[str, list[str]]:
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

    def _walk(self, value: Any, name: str | None, kinds: list[str]) -> Any:
        """`name` is the key that holds `value`, if that key is a secret's."""
        if isinstance(value, dict):
            label = value.get("name") or value.get("key") if "value" in value else None
            if isinstance(label, str) and secret_kind(label):  # {"name": "DB_PASSWORD", "value": ...}
                name = label
            copy: dict[Any, Any] = {}
            for key, item in value.items():
                holder = None
                if isinstance(key, str):
                    holder = key if secret_kind(key) else name if key == "value" else None
                    if not key.isidentifier() or len(key) > 15:
                        key = self._key(key, copy, kinds)
                copy[key] = self._walk(item, holder, kinds)
            return copy
        if isinstance(value, list | tuple):
            return [self._walk(item, name, kinds) for item in value]
        if name and type(value) in (str, int, float) and is_secret(name, str(value)):
            kinds.append(kind := secret_kind(name) or "secret")
            return mark(kind)
        if isinstance(value, str):
            value, found = self.redact_text(value)
            kinds += found
        return value

    def _key(self, key: str, siblings: dict[Any, Any], kinds: list[str]) -> str:
        key, found = self.redact_text(key)
        kinds += found
        return f"{key}#{len(siblings)}" if key in siblings else key

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and isinstance(other, Redactor) and other.optional == self.optional

    def __hash__(self) -> int:
        return hash(self.optional)

    def __repr__(self) -> str:
        return f"Redactor(optional={set(self.optional) or 'frozenset()'})"


DEFAULT_REDACTOR = Redactor()
