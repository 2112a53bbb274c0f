"""Turns a caller's values into JSON, and says when that lost something."""

from collections.abc import Iterable, Mapping
from enum import Enum
from math import isfinite
from typing import Any, Protocol, cast

MAX_DEPTH = 200

_AS_THEY_ARE = frozenset({str, bool, type(None)})
_MAX_INT_BITS = 14_000  # Python refuses to print or read longer ones


class HasId(Protocol):
    @property
    def id(self) -> str: ...


Reference = str | HasId
References = Reference | Iterable[Reference]


def id_of(reference: Reference) -> str:
    found = reference if isinstance(reference, str) else getattr(reference, "id", None)
    if not isinstance(found, str):
        raise TypeError(f"expected an id or a handle that has one, not {type(reference).__name__}")
    return found


def ids_of(references: References | None) -> list[str] | None:
    """None (nothing declared) stays apart from [] (declared empty)."""
    if references is None:
        return None
    if isinstance(references, str) or hasattr(references, "id"):
        return [id_of(cast(Reference, references))]
    return [id_of(reference) for reference in references]


def error_text(error: str | BaseException | None) -> str | None:
    return f"{type(error).__name__}: {error}".removesuffix(": ") if isinstance(error, BaseException) else error


def plain(value: Any, stand_ins: list[str], parents: tuple[int, ...] = ()) -> Any:
    """A copy made of JSON's types. Text stands in for anything else, and is also added to `stand_ins`."""
    kind = type(value)
    if kind in _AS_THEY_ARE or (kind is float and isfinite(value)):
        return value
    if kind is int and value.bit_length() <= _MAX_INT_BITS:
        return value
    if id(value) in parents or len(parents) >= MAX_DEPTH:
        text = "<circular reference>" if id(value) in parents else f"<nested more than {MAX_DEPTH} levels deep>"
        stand_ins.append(text)
        return text
    parents = (*parents, id(value))
    if kind is dict or isinstance(value, Mapping):
        return {
            key if type(key) is str else _key(key, stand_ins): (
                item if type(item) in _AS_THEY_ARE else plain(item, stand_ins, parents)
            )
            for key, item in list(value.items())
        }
    if isinstance(value, list | tuple):
        return [plain(item, stand_ins, parents) for item in value]
    try:
        same = _equivalent(value)
        if same is not value:
            return plain(same, stand_ins, parents)
        text = repr(value)
    except Exception:
        text = f"<{kind.__name__} that cannot be shown>"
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
        return {True: "true", False: "false", None: "null"}[key]
    return str(plain(key, stand_ins))
