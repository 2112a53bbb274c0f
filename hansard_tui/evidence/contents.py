"""What an event says, as text and as terms."""

from msgspec import Struct

from hansard_tui.log.decode import dumps
from hansard_tui.log.events import ACTION, RESULT, Event, Record
from hansard_tui.sessions.session import Cache
from hansard_tui.sessions.view import View
from hansard_tui.text.jsontext import scalars
from hansard_tui.text.terms import NO_TERMS, Terms, terms_in

_KEPT_CHARACTERS = 20_000
_MOST_VALUES = 200


class Content(Struct, gc=False):
    text: str  # a message or reply; an action's values; a result's output and error
    terms: Terms
    tool_terms: Terms = NO_TERMS
    values: tuple[str, ...] = ()  # an action's arguments, without their names
    thread: str | None = None
    reply_to: str | None = None
    is_overheard: bool = False  # a message that the log has only as chat history, quoted in another
    is_cut: bool = False  # a result of which `text` is only the start
    caused_by_results: tuple[str, ...] = ()  # the ids of actions


class Contents(Cache[Content]):
    size = 4096


def content_of(view: View, event: Event) -> Content:
    """As it reads in a view, with corrections applied."""
    if event.id in view.corrected_ids:
        return _content(event, view.record(event))
    return Contents.of(view.session).get(event, lambda: _content(event, event.record()))


def _content(event: Event, record: Record) -> Content:
    if event.type == RESULT:
        parts = [_text(record.get(name)) for name in ("output", "error") if record.get(name) is not None]
        text = "\n".join(parts)
        return Content(text, terms_in(text), is_cut=len(text) >= _KEPT_CHARACTERS or "output_ref" in record)
    if event.type == ACTION:
        values = tuple(map(_text, scalars(record.get("args"))[:_MOST_VALUES]))
        text = " ".join(values)
        content = Content(text, terms_in(text), terms_in(_text(record.get("name"))), values)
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
    text = value if isinstance(value, str) else dumps(value).decode()
    return text[:_KEPT_CHARACTERS]
