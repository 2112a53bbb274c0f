"""Replaces secrets with `[REDACTED:kind]`, in text and in JSON values."""

import json
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import Any

from hansard_tui.log.decode import dumps, loads
from hansard_tui.secrets.commands import find_in_arguments, is_oracle_tool
from hansard_tui.secrets.names import MAX_NAME_CHARS, is_secret, looks_secret, secret_kind
from hansard_tui.secrets.search import OPTIONAL, find_secrets
from hansard_tui.secrets.tables import secret_columns
from hansard_tui.secrets.tokens import SHORTEST_TOKEN

_SCHEMA_KEYS = frozenset({"type", "description", "anyOf", "oneOf", "$ref", "items", "properties"})
# As in {"name": "DB_PASSWORD", "value": ...}, or a browser tool's {"selector": "#password", "text": ...}.
_FIELD_KEYS = ("field", "selector", "element")
_LABEL_KEYS = ("name", "Name", "key", "Key", "ParameterKey", "label", *_FIELD_KEYS)
_VALUE_KEYS = frozenset({"value", "Value", "ParameterValue", "text"})
_HEADING_KEYS = ("columns", "column_names", "cols", "fields", "header", "headers", "keys")
_ROW_KEYS = ("rows", "row", "data", "values", "records", "result", "results")
_TELLING_KEYS = frozenset({*_VALUE_KEYS, *_HEADING_KEYS, "command"})
_REMEMBERED_KEYS = 4096


def mark(kind: str) -> str:
    return f"[REDACTED:{kind}]"


def with_repeated_keys(value: Any, data: bytes) -> Any:
    """What `data` was decoded to, with each entry that a later one of the same key had hidden put back as `key#N`."""
    written_again = dumps(value)
    if written_again == data or data.count(b'"') + data.count(rb"\u0022") <= written_again.count(b'"'):
        return value
    return json.loads(data, object_pairs_hook=_every_entry)


def _every_entry(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    last_places = {key: place for place, (key, _) in enumerate(pairs)}
    return {key if place == last_places[key] else f"{key}#{place}": item for place, (key, item) in enumerate(pairs)}


class Redactor:
    """`optional` adds any of "email", "url" and "ip_address". Subclass `redact_text` for shapes of your own."""

    def __init__(self, optional: Iterable[str] = frozenset()) -> None:
        self.optional = frozenset(optional)
        if unknown := self.optional - OPTIONAL.keys():
            raise ValueError(f"unknown kinds to redact: {sorted(unknown)}; available: {sorted(OPTIONAL)}")
        self._plain_keys: set[str] = set()  # nearly every key comes again in later values

    def redact_text(self, text: str) -> tuple[str, list[str]]:
        """The text without its secrets, and their kinds. Text that is JSON stays JSON."""
        if not text or (len(text) < SHORTEST_TOKEN and text.isidentifier()):  # most keys, names and statuses
            return text, []
        if text[0] in "{[" and text.rstrip()[-1] in "}]":
            try:
                data = text.encode(errors="backslashreplace")
                value, kinds = self.redact_value(with_repeated_keys(loads(data), data))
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
        if type(self) is not Redactor or len(self._plain_keys) > _REMEMBERED_KEYS:  # a subclass may change its mind
            self._plain_keys = set()
        walk = _Walk(self.redact_text, self._plain_keys)
        return walk.copy(value, None), list(walk.kinds)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and isinstance(other, Redactor) and other.optional == self.optional

    def __hash__(self) -> int:
        return hash(self.optional)

    def __repr__(self) -> str:
        return f"Redactor(optional={set(self.optional) or 'frozenset()'})"


class _Walk:
    """One pass over one value."""

    def __init__(self, redact_text: Callable[[str], tuple[str, list[str]]], plain_keys: set[str]) -> None:
        self.kinds: dict[str, None] = {}
        self._redact_text = redact_text
        self._clean: set[str] = set()  # rows and streamed events repeat most of their keys and strings
        self._plain_keys = plain_keys  # clean, and no secret's name

    def copy(self, value: Any, name: str | None) -> Any:
        """`name` is the key that holds `value`, if that key is a secret's. One stack frame for each level."""
        if isinstance(value, dict):
            if not _TELLING_KEYS.isdisjoint(value):
                name = _label(value) or name
                value = self._by_siblings(value)
            entries: dict[Any, Any] = {}
            for key, item in value.items():
                holder = name and _inherited(name, value, key)
                if key not in self._plain_keys and isinstance(key, str):
                    if secret_kind(key):
                        holder = key
                    key = self._key(key, entries)
                entries[key] = self.copy(item, holder)
            return entries
        if isinstance(value, list | tuple):
            if len(value) > 1 and not isinstance(value[0], dict):
                value = self._by_neighbours(value)
            items = []
            for item in value:
                items.append(self.copy(item, name))
            return items
        if name and self._is_removed(name, value):
            return mark(secret_kind(name) or "secret")
        return self._text(value) if isinstance(value, str) and value not in self._clean else value

    def _is_removed(self, name: str, value: Any) -> bool:
        found = type(value) in (str, int, float) and is_secret(name, str(value))
        if found:
            self.kinds[secret_kind(name) or "secret"] = None
        return found

    def _text(self, text: str) -> str:
        text, kinds = self._redact_text(text)
        if kinds:
            self.kinds |= dict.fromkeys(kinds)
        else:
            self._clean.add(text)
        return text

    def _key(self, key: str, entries: dict[Any, Any]) -> str:
        cleaned = key if key in self._clean else self._text(key)
        if cleaned == key and len(key) <= MAX_NAME_CHARS and not secret_kind(key):
            self._plain_keys.add(key)
        return f"{cleaned}#{len(entries)}" if cleaned in entries else cleaned

    def _by_siblings(self, entry: dict[Any, Any]) -> dict[Any, Any]:
        """Removes what another key shows to be secret: a program's arguments, or a column of the rows."""
        program, arguments = entry.get("command"), entry.get("args")
        if isinstance(program, str) and isinstance(arguments, list | tuple):
            entry = entry | {"args": self._by_neighbours([program, *arguments])[1:]}
        for headings in (entry[key] for key in _HEADING_KEYS if isinstance(entry.get(key), list | tuple)):
            columns = secret_columns([each.get("name") if isinstance(each, dict) else each for each in headings])
            for key in _ROW_KEYS:
                if columns and isinstance(entry.get(key), list | tuple):
                    entry = entry | {key: self._without_columns(entry[key], columns)}
        return entry

    def _by_neighbours(self, items: Sequence[Any]) -> Sequence[Any]:
        """Removes what an earlier item shows to be secret: a row of headings, a header's name, or an option."""
        first = items[0]
        if isinstance(first, list | tuple):
            columns = secret_columns(first)
            is_named_pair = len(first) == 2 and 0 in columns
            return [first, *self._without_columns(items[1:], columns)] if columns and not is_named_pair else items
        if not isinstance(first, str):
            return items
        if len(items) == 2 and _is_header(first) and secret_kind(first):
            return [first, self.copy(items[1], first)]
        if not any(isinstance(item, str) and item.startswith("-") for item in items) and not is_oracle_tool(first):
            return items
        cleaned = list(items)
        for place, (option, item) in enumerate(pairwise(items), start=1):
            if isinstance(option, str) and option.startswith("--") and "=" not in option and secret_kind(option):
                cleaned[place] = self.copy(item, option)
        arguments = [item if isinstance(item, str) else "" for item in items]
        for place, secret in find_in_arguments(arguments).items():
            cleaned[place] = arguments[place][: secret.start] + mark(secret.kind) + arguments[place][secret.end :]
            self.kinds[secret.kind] = None
        return cleaned

    def _without_columns(self, rows: Sequence[Any], columns: dict[int, str]) -> list[Any]:
        """`rows` may also be a single row."""
        cleaned = list(rows)
        for place, row in enumerate(rows):
            if isinstance(row, list | tuple):
                cleaned[place] = self._without_columns(row, columns)
            elif place in columns and self._is_removed(columns[place], row):
                cleaned[place] = mark(secret_kind(columns[place]) or "secret")
        return cleaned


def _inherited(name: str, entry: dict[Any, Any], key: Any) -> str | None:
    """Whether an entry under a secret's name is that secret."""
    if key in _VALUE_KEYS:
        return name
    # Under "password" there may be a schema, which holds no secret. Under "secrets" every entry is one.
    if not _SCHEMA_KEYS.isdisjoint(entry):
        return None
    is_one = name.endswith("s") or (isinstance(entry[key], str) and looks_secret(name, entry[key]))
    return name if is_one else None


def _label(entry: dict[Any, Any]) -> str | None:
    if _VALUE_KEYS.isdisjoint(entry):
        return None
    keys = _FIELD_KEYS if "text" in entry and "value" not in entry else _LABEL_KEYS  # a document has a name and a text
    labels = (entry[key] for key in keys if isinstance(entry.get(key), str))
    return next((label for label in labels if secret_kind(label)), None)


def _is_header(name: str) -> bool:
    return name.lower().startswith(("x-", "api-key", "authorization", "cookie")) and " " not in name


DEFAULT_REDACTOR = Redactor()


def scrub(text: str) -> str:
    return DEFAULT_REDACTOR.redact_text(text)[0]


def scrub_named(name: str, value: Any) -> Any:
    """A value without its secrets. Under a name such as "password", all of it is one."""
    [scrubbed] = DEFAULT_REDACTOR.redact_value({name: value})[0].values()
    return scrubbed
