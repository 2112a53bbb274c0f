"""Decodes only the fields that a struct names, whatever else is wrong with the record."""

from datetime import datetime
from functools import cache
from typing import Any, TypeVar

import msgspec

from hansard_tui.log.decode import MAX_LINE_BYTES, dumps, json_in, loads, parse_time
from hansard_tui.log.tail import OVERSIZED

Shape = TypeVar("Shape", bound=msgspec.Struct)

_MISFIT = object()


def salvage(line: bytes, shape: type[Shape]) -> Shape:
    """The slow path: a field of the wrong type keeps its default. Raises ValueError with a reason fit to show."""
    if line is OVERSIZED:
        raise ValueError(f"longer than {MAX_LINE_BYTES >> 20} MB")
    record: Shape = _fit(loads(line), _describe(shape))
    if record is _MISFIT:
        raise ValueError("not a JSON object")
    return record


@cache
def _describe(shape: type) -> Any:
    return msgspec.inspect.type_info(shape)


def _fit(value: Any, wanted: Any) -> Any:
    kinds = msgspec.inspect
    match wanted:
        case kinds.StructType() if isinstance(value, dict):
            named = (field for field in wanted.fields if field.encode_name in value)
            fitted = {field.name: _fit(value[field.encode_name], field.type) for field in named}
            return wanted.cls(**{name: item for name, item in fitted.items() if item is not _MISFIT})
        case kinds.ListType() if isinstance(value, list):
            return [item for item in (_fit(item, wanted.item_type) for item in value) if item is not _MISFIT]
        case kinds.UnionType():
            return next((item for item in (_fit(value, one) for one in wanted.types) if item is not _MISFIT), _MISFIT)
        case kinds.DateTimeType():
            moment: datetime | None = parse_time(value)
            return moment or _MISFIT
        case kinds.RawType():
            return msgspec.Raw(dumps(value))
        case kinds.AnyType():
            return value
    plain: dict[type, type] = {kinds.StrType: str, kinds.IntType: int, kinds.BoolType: bool}
    return value if type(value) is plain.get(type(wanted)) else _MISFIT


def raw_value(raw: msgspec.Raw) -> Any:
    """A field that the slim record left undecoded. None if it is absent or cannot be read."""
    return json_in(bytes(raw))
