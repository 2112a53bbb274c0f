"""A small cache for work that each move of the cursor would otherwise repeat."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar
from weakref import WeakKeyDictionary

_Value = TypeVar("_Value")


class Recent(Generic[_Value]):
    """The values last used with each owner, such as a session's index. They go when their owner does."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._kept: WeakKeyDictionary[object, OrderedDict[Hashable, _Value]] = WeakKeyDictionary()

    def of(self, owner: object) -> OrderedDict[Hashable, _Value]:
        """The least recently used first."""
        return self._kept.get(owner) or self._kept.setdefault(owner, OrderedDict())

    def get(self, owner: object, key: Hashable, make: Callable[[], _Value]) -> _Value:
        kept = self.of(owner)
        value = kept[key] = kept.pop(key) if key in kept else make()
        if len(kept) > self._most:
            kept.popitem(last=False)
        return value
