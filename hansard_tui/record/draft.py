"""An event being put together. Every value of a caller's passes through here on its way to the disk."""

from collections.abc import Mapping
from enum import Enum
from math import isfinite
from typing import Any

from hansard_tui.log.decode import dumps
from hansard_tui.log.events import Record
from hansard_tui.secrets.redaction import Redactor

MAX_DEPTH = 200

_AS_THEY_ARE = frozenset({str, bool, type(None)})
_MAX_INT_BITS = 14_000  # Python refuses to print or read longer ones


class Draft:
    __slots__ = ("_redactor", "fields")

    def __init__(self, redactor: Redactor | None, fields: Record) -> None:
        self._redactor = redactor
        self.fields = fields
        fields["redacted"] = []

    def plain(self, field: str, value: Any) -> Any:
        """`value` as JSON. The event names `field` in `encoding_error` if some of it had no such form."""
        if value is None or type(value) is str:
            return value
        stand_ins: list[str] = []
        value = plain(value, stand_ins)
        if stand_ins and field not in self.fields.setdefault("encoding_error", []):
            self.fields["encoding_error"].append(field)
        return value

    def clean(self, field: str, value: Any) -> Any:
        """`value` as JSON, without its secrets."""
        kind = type(value)
        if kind is int and value.bit_length() <= _MAX_INT_BITS:
            return value
        if kind is not str:
            value = self.plain(field, value)
        if self._redactor and value is not None:
            value, kinds = self._redactor.redact_value(value)
            if kinds:
                self.removed(kinds)
        return value

    def removed(self, kinds: list[str]) -> None:
        self.fields["redacted"] = list(dict.fromkeys([*self.fields["redacted"], *kinds]))

    def add(self, **values: Any) -> "Draft":
        for field, value in values.items():
            self.fields[field] = None if value is None else self.clean(field, value)
        return self

    def add_given(self, **values: Any) -> "Draft":
        return self.add(**{field: value for field, value in values.items() if value is not None})

    def identify(self, **identities: Any) -> "Draft":
        """Adds who it was. An identity is never scrubbed: attribution needs it exact."""
        for field, value in identities.items():
            self.fields[field] = self.plain(field, value)
        return self


def error_text(error: str | BaseException | None) -> str | None:
    return f"{type(error).__name__}: {error}".removesuffix(": ") if isinstance(error, BaseException) else error


def plain(value: Any, stand_ins: list[str], parents: tuple[int, ...] = ()) -> Any:
    """A copy made of JSON's types. Text stands in for anything else, and is also added to `stand_ins`."""
    kind = type(value)
    if kind in _AS_THEY_ARE or (kind is float and isfinite(value)):
        return value
    if kind is int and value.bit_length() <= _MAX_INT_BITS:
        return value
    if id(value) in parents:
        return _stand_in("<circular reference>", stand_ins)
    if len(parents) >= MAX_DEPTH:
        return _stand_in(f"<nested more than {MAX_DEPTH} levels deep>", stand_ins)
    parents = (*parents, id(value))
    if kind is dict or isinstance(value, Mapping):
        copy = {}
        for key, item in list(value.items()):
            name = key if type(key) is str else _key(key, stand_ins)
            copy[name] = item if type(item) in _AS_THEY_ARE else plain(item, stand_ins, parents)
        return copy
    if isinstance(value, list | tuple):
        return [plain(item, stand_ins, parents) for item in value]
    try:
        same = _equivalent(value)
        if same is not value:
            return plain(same, stand_ins, parents)
        return _stand_in(repr(value), stand_ins)
    except Exception:
        return _stand_in(f"<{kind.__name__} that cannot be shown>", stand_ins)


def _stand_in(text: str, stand_ins: list[str]) -> str:
    stand_ins.append(text)
    return text


def _equivalent(value: Any) -> Any:
    """What says the same in simpler types, or else the value itself."""
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, str):
        return str.__str__(value)
    for number in (int, float):
        if isinstance(value, number):
            return number(value)
    if hasattr(value, "model_dump"):  # pydantic, which the model SDKs return
        return value.model_dump(mode="json", by_alias=True, exclude_unset=True)
    return value


def _key(key: object, stand_ins: list[str]) -> str:
    if isinstance(key, bool) or key is None:
        return dumps(key).decode()
    return str(plain(key, stand_ins))
