"""An action's arguments, as a term such as `amount>100` sees them."""

import re
from collections.abc import Iterator
from typing import Any

from hansard_tui.log.decode import dumps
from hansard_tui.storage.entities import entity_name, nested_json

_THOUSANDS = re.compile(r"-?\d{1,3}(,\d{3})+(\.\d+)?")
_CURRENCIES = "$€£¥ "


def values_at(args: Any, path: list[str]) -> Iterator[Any]:
    """The values under keys that end in `path`, at any depth. A list stands for itself and for each of its items."""
    pending: list[tuple[list[str], Any]] = [([], args)]
    for keys, value in pending:
        if keys == path:
            yield value
        value = nested_json(value)
        if isinstance(value, dict):
            pending += [([*keys, entity_name(key)][-len(path) :], item) for key, item in value.items()]
        elif isinstance(value, list):
            pending += [(keys, item) for item in value]


def as_number(value: Any) -> float | None:
    """Models often write a number as text, such as "480" or "$1,200.50"."""
    if type(value) in (int, float):
        return value  # type: ignore[no-any-return]
    if not isinstance(value, str):
        return None
    text = value.strip(_CURRENCIES)
    try:
        return float(text.replace(",", "") if _THOUSANDS.fullmatch(text) else text)
    except ValueError:
        return None


def as_text(value: Any) -> str:
    """A list of words is joined with spaces, so that a command reads the same in either form."""
    if isinstance(value, str):
        return value
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return " ".join(value)
    return dumps(value).decode()
