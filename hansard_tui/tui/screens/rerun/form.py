"""The list on the rerun screen: where to send a call, and what to change in it."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, Protocol

from msgspec import UNSET, Struct, field

from hansard_tui.errors import HansardError
from hansard_tui.evidence.requests import request_of
from hansard_tui.log.decode import dumps
from hansard_tui.log.events import Call, Event
from hansard_tui.present.format import preview, short
from hansard_tui.present.lines import Line
from hansard_tui.present.words import event_title
from hansard_tui.rerun.edits import Edits, Prompt, parse_setting
from hansard_tui.rerun.endpoint import KEY_VARIABLE, Endpoint, checked_url
from hansard_tui.rerun.job import Options
from hansard_tui.rerun.restore import missing_messages
from hansard_tui.rerun.selection import revision_prompt
from hansard_tui.revisions.uses import revisions
from hansard_tui.sessions.view import View
from hansard_tui.wire.model import Item, Request

URL_VARIABLE = "HANSARD_BASE_URL"
_MOST_OF_A_KIND = 10
_LABEL_CELLS = 12
_VALUE_CHARACTERS = 200


class Destination(Struct):
    """It outlives the screen, and is never written down."""

    base_url: str = field(default_factory=lambda: os.environ.get(URL_VARIABLE, ""))
    key_variable: str = ""

    def endpoint(self) -> Endpoint:
        return Endpoint(self.base_url, key_variable=self.key_variable or None)


class Asker(Protocol):
    def ask(self, title: str, hint: str, accept: Callable[[str], None], value: str) -> None: ...

    def edit(self, text: str, file_name: str) -> str: ...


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


class Form:
    def __init__(self, view: View, call: Call, destination: Destination, asker: Asker) -> None:
        self._view, self._call, self._destination, self._asker = view, call, destination, asker
        self.options = Options()
        self._request = request_of(view, call)
        self._missing = missing_messages(view, call)
        self._revisions = [use for use in revisions(view, seconds=0.02) if use.rev != call.rev][-_MOST_OF_A_KIND:]
        self._settings: dict[str, Any] = {}  # UNSET takes one out
        self._results: dict[str, str] = {}
        self._restored: dict[str, None] = {}
        self._prompt: Prompt | None = None
        self._prompt_rev: str | None = None

    def edits(self) -> Edits:
        return Edits(
            settings={name: value for name, value in self._settings.items() if value is not UNSET},
            unset=tuple([name for name, value in self._settings.items() if value is UNSET]),
            prompt=self._prompt,
            tool_results=dict(self._results),
            restore=tuple(self._restored),
        )

    def rows(self) -> list[Row]:
        rows = [self._endpoint_row(), self._times_row()]
        if request := self._request:
            results = [item for item in reversed(request.history) if item.role == "tool" and item.tool_call_id]
            rows += self._prompt_rows(request)
            rows += map(self._message_row, self._missing)
            rows += map(self._result_row, results[:_MOST_OF_A_KIND])
            rows += self._setting_rows(request)
        return [*rows, self._key_row()]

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

    def _endpoint_row(self) -> Row:
        shown = self._destination.base_url.partition("?")[0] or "not named yet"
        return Row("Endpoint", shown, False, self.ask_endpoint, lambda: None)

    def _key_row(self) -> Row:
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

    def _times_row(self) -> Row:
        def accept(text: str) -> None:
            try:
                self.options = Options(times=int(text))
            except ValueError:
                raise HansardError("Give a whole number") from None

        hint = "Several answers show how much of a difference is noise."
        choose = partial(self._asker.ask, "How many times?", hint, accept, str(self.options.times))
        return Row("Times", str(self.options.times), False, choose, partial(accept, "1"))

    def _prompt_rows(self, request: Request) -> Iterator[Row]:
        def use(prompt: Prompt | None, rev: str | None = None) -> None:
            self._prompt, self._prompt_rev = prompt, rev

        def edit() -> None:
            if (text := self._asker.edit(shown, "prompt.txt")) != shown:
                use(None if text == as_sent else Prompt(text, is_template=False))

        def toggle(rev: str) -> None:
            if rev == self._prompt_rev:
                use(None)
            else:
                use(revision_prompt(self._view, rev), rev)

        as_sent = request.system or ""
        shown = self._prompt.text if self._prompt and not self._prompt_rev else as_sent
        yield Row("Prompt", shown[:_VALUE_CHARACTERS] or "none", shown != as_sent, edit, partial(use, None))
        for other in reversed(self._revisions):
            name = " ".join([*other.names[:1], short(other.rev)])
            yield Row("Prompt of", name, other.rev == self._prompt_rev, partial(toggle, other.rev), partial(use, None))

    def _message_row(self, message: Event) -> Row:
        restored = message.id in self._restored
        undo = partial(self._restored.pop, message.id, None)
        choose = undo if restored else partial(self._restored.setdefault, message.id)
        return Row("Put back", event_title(self._view, message), restored, choose, undo)

    def _result_row(self, item: Item) -> Row:
        call_id = item.tool_call_id or ""
        text = self._results.get(call_id, item.text)

        def edit() -> None:
            self._results[call_id] = self._asker.edit(text, "result.txt")

        shown = f"{item.name or call_id}: {text[:_VALUE_CHARACTERS]}"
        return Row("Result of", shown, text != item.text, edit, partial(self._results.pop, call_id, None))

    def _setting_rows(self, request: Request) -> Iterator[Row]:
        def accept(prefix: str, text: str) -> None:
            name, value = parse_setting(prefix + text.strip())
            self._settings[name] = UNSET if (prefix + text.strip()) == f"{name}=" else value

        hint = "JSON, or else a string. An empty value takes the setting out."
        recorded = {"model": request.model or UNSET} | request.settings
        for name, value in (recorded | self._settings).items():
            written = "" if value is UNSET else dumps(value).decode()
            written = value if name == "model" and isinstance(value, str) else written
            choose = partial(self._asker.ask, name, hint, partial(accept, f"{name}="), written)
            changed = value != recorded.get(name, UNSET) or name not in recorded
            yield Row(name, written or "left out", changed, choose, partial(self._settings.pop, name, None))
        choose = partial(self._asker.ask, "Setting", f"KEY=VALUE. {hint}", partial(accept, ""), "")
        yield Row("Setting", "add or remove another…", False, choose, lambda: None)
