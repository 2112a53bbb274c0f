"""The list on the rerun screen: where to send a call, and what to change in it."""

from collections.abc import Iterator
from functools import partial
from typing import Any, Protocol

from msgspec import UNSET

from hansard_tui.evidence.links import Links
from hansard_tui.evidence.requests import request_of
from hansard_tui.log.decode import dumps
from hansard_tui.log.events import Call, Event
from hansard_tui.present.format import short
from hansard_tui.present.words import event_title
from hansard_tui.rerun.edits import Edits, Prompt, parse_setting
from hansard_tui.rerun.job import Options
from hansard_tui.rerun.restore import missing_messages
from hansard_tui.rerun.selection import revision_prompt
from hansard_tui.revisions.uses import revisions
from hansard_tui.sessions.view import View
from hansard_tui.tui.screens.rerun.rows import Asker, DestinationRows, Row, whole_number
from hansard_tui.wire.model import Item, Request

_MOST_OF_A_KIND = 10
_VALUE_CHARACTERS = 200


class Editor(Asker, Protocol):
    def edit(self, text: str, file_name: str) -> str: ...


class Form:
    def __init__(self, view: View, call: Call, destination: DestinationRows, asker: Editor) -> None:
        self._view, self._call, self._destination, self._asker = view, call, destination, asker
        self.options = Options()
        self._request = request_of(view, call)
        self._missing = missing_messages(view, call)
        links, history = Links(view, call), self._request.history if self._request else []
        held = [event for item in reversed(history) if item.role != "tool" for event in links.events(item)]
        self._held = held[:_MOST_OF_A_KIND]
        self._revisions = [use for use in revisions(view, seconds=0.02) if use.rev != call.rev][-_MOST_OF_A_KIND:]
        self._settings: dict[str, Any] = {}  # UNSET takes one out
        self._results: dict[str, str] = {}
        self._restored: dict[str, None] = {}
        self._dropped: dict[str, None] = {}
        self._prompt: Prompt | None = None
        self._prompt_rev: str | None = None

    def edits(self) -> Edits:
        return Edits(
            settings={name: value for name, value in self._settings.items() if value is not UNSET},
            unset=tuple([name for name, value in self._settings.items() if value is UNSET]),
            prompt=self._prompt,
            tool_results=dict(self._results),
            restore=tuple(self._restored),
            drop=tuple(self._dropped),
        )

    def rows(self) -> list[Row]:
        rows = [self._destination.endpoint(), self._times_row()]
        if request := self._request:
            results = [item for item in reversed(request.history) if item.role == "tool" and item.tool_call_id]
            rows += self._prompt_rows(request)
            rows += [self._event_row("Put back", message, self._restored) for message in self._missing]
            rows += map(self._result_row, results[:_MOST_OF_A_KIND])
            rows += self._setting_rows(request)
            rows += [self._event_row("Leave out", event, self._dropped) for event in self._held]
        return [*rows, self._destination.key()]

    def _times_row(self) -> Row:
        def accept(text: str) -> None:
            self.options = Options(times=whole_number(text))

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

    def _event_row(self, label: str, event: Event, chosen: dict[str, None]) -> Row:
        undo = partial(chosen.pop, event.id, None)
        choose = undo if event.id in chosen else partial(chosen.setdefault, event.id)
        return Row(label, event_title(self._view, event), event.id in chosen, choose, undo)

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
