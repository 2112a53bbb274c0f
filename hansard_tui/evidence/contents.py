"""What an event says, as text and as terms."""

import re
from collections.abc import Callable
from functools import partial
from itertools import islice

from msgspec import Struct

from hansard_tui.evidence.tools import NO_TOOL, Tool, tool_called
from hansard_tui.log.decode import dumps
from hansard_tui.log.events import ACTION, RESULT, Event, Record
from hansard_tui.sessions.session import SessionPart
from hansard_tui.sessions.view import View
from hansard_tui.text.jsontext import scalars
from hansard_tui.text.terms import Terms, terms_in

_KEPT = 6000
_KEPT_CHARACTERS = 20_000
_MOST_VALUES = 200
_LONGEST_COMMAND = 400
_QUESTION = re.compile("[?？؟]")
_ID = re.compile(r"[A-Za-z0-9][\w.:/@-]*[\d_./@-][\w.:/@-]*[A-Za-z0-9]", re.ASCII)


class Content(Struct, gc=False):
    text: str  # a message or reply; an action's values; a result's output and error
    terms: Terms
    tool: Tool = NO_TOOL
    values: tuple[str, ...] = ()  # an action's arguments, without their names
    thread: str | None = None
    reply_to: str | None = None
    is_overheard: bool = False  # a message that the log has only as chat history, quoted in another
    lowered: str = ""  # a result's text, which each of the next few actions searches
    is_cut: bool = False  # a result of which `text` is only the start
    caused_by_results: tuple[str, ...] = ()  # the ids of actions

    @property
    def asks(self) -> bool:
        return _QUESTION.search(self.text) is not None

    @property
    def values_and_ids(self) -> list[str]:
        """Also the ids, paths and addresses within a value of several words, such as a command."""
        words = (word for value in self.values if " " in value for word in value[:_LONGEST_COMMAND].split())
        return [*self.values, *(found[0] for found in map(_ID.search, words) if found)]


class _AsLogged(SessionPart, dict[Event, Content]):
    """Those lately read. A plain dict, since weighing asks for each several times."""

    def start_over(self) -> None:
        self.clear()

    def __missing__(self, event: Event) -> Content:
        if len(self) >= _KEPT:
            for oldest in list(islice(self, _KEPT // 2)):
                del self[oldest]
        content = self[event] = _content(event, event.record())
        return content


def content_of(view: View, event: Event) -> Content:
    """As it reads in a view, with corrections applied."""
    if event.id in view.corrected_ids:
        return _content(event, view.record(event))
    return _AsLogged.of(view.session)[event]


def content_reader(view: View) -> Callable[[Event], Content]:
    """`content_of`, for many events before the session next grows."""
    return partial(content_of, view) if view.corrected_ids else _AsLogged.of(view.session).__getitem__


def _content(event: Event, record: Record) -> Content:
    if event.type == RESULT:
        output, error = record.get("output"), record.get("error")
        text = _text(output) if error is None else _text([error, output])
        is_cut = len(text) >= _KEPT_CHARACTERS or "output_ref" in record
        return Content(text, terms_in(text), lowered=text.lower(), is_cut=is_cut)
    if event.type == ACTION:
        values = tuple(map(_text, scalars(record.get("args"))[:_MOST_VALUES]))
        text = " ".join(values)
        content = Content(text, terms_in(text), tool_called(_text(record.get("name"))), values)
    else:
        text = _text(record.get("text"))
        content = Content(text, terms_in(text), is_overheard=record.get("quoted") is True)
        if record.get("thread") is not None:
            content.thread = _text(record["thread"])
        if isinstance(record.get("reply_to"), str):
            content.reply_to = record["reply_to"]
    if isinstance(record.get("caused_by_results"), list):
        content.caused_by_results = tuple(map(_text, record["caused_by_results"]))
    return content


def _text(value: object) -> str:
    if not isinstance(value, str):
        value = "" if value is None else dumps(value).decode()
    return value[:_KEPT_CHARACTERS]
