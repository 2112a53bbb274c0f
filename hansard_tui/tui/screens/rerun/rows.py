"""The rows of a list of choices, and those that say where calls are sent."""

import os
from collections.abc import Callable
from functools import partial
from typing import Protocol

from msgspec import Struct

from hansard_tui.errors import HansardError
from hansard_tui.present.format import preview
from hansard_tui.present.lines import Line
from hansard_tui.rerun.endpoint import KEY_VARIABLE, Endpoint, checked_url

URL_VARIABLE = "HANSARD_BASE_URL"
_LABEL_CELLS = 12


class Destination:
    """It outlives the screen, and is never written down."""

    def __init__(self, stand_in: str | None = None) -> None:
        self.base_url = stand_in or os.environ.get(URL_VARIABLE, "")
        self.key_variable = ""
        self._stand_in = stand_in

    @property
    def shown(self) -> str:
        if self.base_url == self._stand_in:
            return "demo stand-in, not a real model"
        return self.base_url.partition("?")[0] or "not named yet"

    def endpoint(self) -> Endpoint:
        return Endpoint(self.base_url, key_variable=self.key_variable or None)


class Asker(Protocol):
    def ask(self, title: str, hint: str, accept: Callable[[str], None], value: str) -> None: ...


class Row(Struct):
    label: str
    value: str
    changed: bool
    choose: Callable[[], object]
    undo: Callable[[], object]

    def line(self, width: int) -> Line:
        label = (f"{preview(self.label, _LABEL_CELLS):<{_LABEL_CELLS}} ", "dim")
        value = preview(self.value, max(8, width - _LABEL_CELLS - 3))
        return Line([(value, "accent" if self.changed else "")], [label, ("✎ " if self.changed else "  ", "accent")])


def whole_number(text: str) -> int:
    try:
        return int(text)
    except ValueError:
        raise HansardError("Give a whole number") from None


class DestinationRows:
    def __init__(self, destination: Destination, asker: Asker) -> None:
        self._destination, self._asker = destination, asker

    def ask_endpoint(self, then: Callable[[], object] = lambda: None) -> None:
        def accept(text: str) -> None:
            # A key that was named for one endpoint does not follow to the next.
            url, destination = text.strip(), self._destination
            checked_url(url)
            if destination.base_url not in ("", url):
                destination.key_variable = ""
            destination.base_url = url
            then()

        hint = "A base URL, such as http://127.0.0.1:8080/v1. The request will be sent there."
        self._asker.ask("Endpoint", hint, accept, self._destination.base_url)

    def endpoint(self) -> Row:
        return Row("Endpoint", self._destination.shown, False, self.ask_endpoint, lambda: None)

    def key(self) -> Row:
        def accept(text: str) -> None:
            if text.strip() and not os.environ.get(text.strip()):
                raise HansardError("No environment variable of that name is set")
            self._destination.key_variable = text.strip()

        named = self._destination.key_variable
        hint = f"The name of the variable that holds the key, not the key. Leave it empty for {KEY_VARIABLE}."
        choose = partial(self._asker.ask, "Key variable", hint, accept, named)
        try:
            used = self._destination.endpoint().key_variable
        except HansardError:
            used = named
        return Row("Key", f"${used}" if used else "none", False, choose, partial(accept, ""))
