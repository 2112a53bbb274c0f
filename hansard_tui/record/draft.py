"""An event being put together. Every value of a caller's passes through here on its way to the disk."""

from typing import Any

from hansard_tui.log.events import Record
from hansard_tui.record.values import plain
from hansard_tui.secrets.redaction import Redactor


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
        if value is None:
            return None
        if type(value) is not str:
            value = self.plain(field, value)
        if self._redactor:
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
