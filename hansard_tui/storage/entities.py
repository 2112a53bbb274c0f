"""The business ids that an event names, each as `name=value`."""

import re
from functools import lru_cache
from typing import Any

from hansard_tui.log.decode import loads

_ID_ENDINGS = ("id", "uuid")


@lru_cache(maxsize=4096)
def entity_name(key: str) -> str:
    """One spelling for `orderId`, `OrderID`, `order-id`, `order.id` and `order_ids`."""
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z]d)|[\W_]+", " ", key).lower().split()
    if words and words[-1].removesuffix("s") in _ID_ENDINGS:
        words[-1] = words[-1].removesuffix("s")
    return "_".join(words)


@lru_cache(maxsize=4096)
def _id_name(key: str, parent: str) -> str | None:
    """What a key is indexed as, if it looks like an id. A bare `id` takes the name of what holds it."""
    name = entity_name(key)
    if name in _ID_ENDINGS and parent:
        return entity_name(f"{parent}_{name}")
    return name if is_id_name(name) else None


def is_id_name(name: str) -> bool:
    return name.rpartition("_")[2] in _ID_ENDINGS


def _singular(key: str) -> str:
    return re.sub(r"(?<=ss)es$|(?<!s)s$", "", re.sub(r"ies$", "y", key))


def _pairs(name: str, value: Any) -> list[str]:
    pairs = []
    for item in value if isinstance(value, list) else (value,):
        kind = type(item)
        if kind is float and item.is_integer():
            pairs.append(f"{name}={int(item)}")
        elif kind is int or kind is float or (kind is str and item):
            pairs.append(f"{name}={item}")
    return pairs


def declared(entities: Any) -> list[str]:
    """From an event's `entities`, whatever their names."""
    if not isinstance(entities, dict):
        return []
    return [pair for key, value in entities.items() for pair in _pairs(entity_name(key), value)]


def nested_json(value: Any) -> Any:
    """Tools often take and return JSON as text."""
    if type(value) is str and value.lstrip()[:1] in ("{", "["):
        try:
            return loads(value.encode(errors="surrogatepass"))
        except ValueError:
            pass
    return value


def found_in(value: Any) -> list[str]:
    """From id-like keys, at any depth of an action's arguments or result."""
    pairs: list[str] = []
    pending = [("", value)]
    for parent, node in pending:
        if type(node) is dict:
            for key, item in node.items():
                if name := _id_name(key, parent):
                    pairs += _pairs(name, item)
                if type(item := nested_json(item)) in (dict, list):
                    pending.append((key, item))
        elif type(node) is list:
            parent = _singular(parent)
            pending += [(parent, item) for item in map(nested_json, node) if type(item) in (dict, list)]
    return pairs
