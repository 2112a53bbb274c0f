"""What a model call carried, and whether a given message was part of it."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

from hansard_tui.errors import ObjectError
from hansard_tui.forensics.matching import find_phrase, folded, unescaped
from hansard_tui.log.decode import loads
from hansard_tui.log.events import Event
from hansard_tui.timeline import View
from hansard_tui.wire import parse_request
from hansard_tui.wire.content import as_text, string
from hansard_tui.wire.model import Item, Request

REBUILT = "the request was rebuilt from another tool's log"

_CALLS_KEPT = 8
_BYTES_KEPT = 16 * 1024 * 1024
_LONG_ENOUGH = 16  # characters from which a text is recognised even with its white space gone
_HOLDS_NO_MESSAGE = frozenset({"image", "thinking", "reasoning"})


def is_rebuilt(view: View, event: Event) -> bool:
    """Whether parts of a body may be missing. Our recorder also says "reconstructed" of a dict, but that is whole."""
    return view.log.format != "hansard" and event.record().get("fidelity") == "reconstructed"


def fidelity_note(view: View, event: Event) -> str | None:
    """How a stored body differs from what was on the wire."""
    if is_rebuilt(view, event):
        return "Reconstructed from another tool's log: parts may be missing."
    fidelity = event.record().get("fidelity")
    if fidelity == "scrubbed":
        return "Scrubbed: secrets were removed, so this is not exactly what was on the wire."
    return (
        "Reconstructed from a dict: the content is whole, the bytes may differ."
        if fidelity == "reconstructed"
        else None
    )


class Text:
    """A piece of a request, in the forms in which a harness may have put a message into it."""

    def __init__(self, text: str) -> None:
        self.raw = text

    @cached_property
    def forms(self) -> list[str]:
        forms = [self.raw]
        if "\\" in self.raw:
            forms.append(unescaped(self.raw))
        if "&" in self.raw:
            import html

            forms.append(html.unescape(self.raw))
        return list(map(folded, forms))

    @cached_property
    def unspaced(self) -> list[str]:
        return [form.replace(" ", "") for form in self.forms]

    def holds(self, phrase: str) -> bool:
        """`phrase` is folded."""
        if any(find_phrase(phrase, form) for form in self.forms):
            return True
        phrase = phrase.replace(" ", "")
        return len(phrase) >= _LONG_ENOUGH and any(find_phrase(phrase, form, spaced=False) for form in self.unspaced)


class Sent:
    """A call's request, as far as the log can give it."""

    def __init__(self, view: View, call: Event) -> None:
        record = call.record()
        self.fidelity = string(record.get("fidelity"))
        self.rebuilt = is_rebuilt(view, call)
        self.body: bytes | None = None
        self.request: Request | None = None
        self.problem: str | None = None  # why there is no `request`
        try:
            self.body = view.log.body(call)
            if self.body is None:
                self.problem = "the request's body was not recorded"
            else:
                self.request = parse_request(self.body, string(record.get("api")))
        except ObjectError as error:
            self.problem = str(error)
        except ValueError as error:
            self.problem = f"the request's body is in no format that can be read ({error})"

    @cached_property
    def gaps(self) -> list[str]:
        """Why something that the model saw may be missing here. With none, absence is a fact."""
        if self.request is None:
            return [self.problem or ""]
        gaps = ["the provider holds part of the context"] if self.request.held_by_provider else []
        if self.rebuilt:
            gaps.append(REBUILT)
        if self.fidelity == "scrubbed":
            gaps.append("secrets were scrubbed from the stored request")
        if unread := self.attachments - _HOLDS_NO_MESSAGE:
            gaps.append(f"the request holds content that is not text ({', '.join(sorted(unread))})")
        return gaps

    @cached_property
    def attachments(self) -> set[str]:
        return {kind for item in self.request.history for kind in item.attachments} if self.request else set()

    @cached_property
    def texts(self) -> list[tuple[Item, Text]]:
        """Newest first, as a credited message is usually near the end."""
        return [(item, Text(item.text)) for item in reversed(self.request.history)] if self.request else []

    @cached_property
    def whole(self) -> Text:
        """All of it as one text, since a message may have been split over several items."""
        assert self.request
        pieces = [self.request.system or ""]
        for item in self.request.history:
            pieces += [item.text, *(as_text(call.arguments) for call in item.tool_calls)]
        return Text("\n".join(pieces))


_recent: "WeakKeyDictionary[object, dict[Event, Sent]]" = WeakKeyDictionary()


def sent(view: View, call: Event) -> Sent:
    kept = _recent.setdefault(view.index, {})
    found = kept.pop(call, None) or Sent(view, call)
    if found.body is not None:  # a missing object may yet arrive, as when a folder is being copied
        while len(kept) >= _CALLS_KEPT or (len(kept) > 1 and _size(kept) > _BYTES_KEPT):
            del kept[next(iter(kept))]
        kept[call] = found
    return found


def _size(kept: dict[Event, Sent]) -> int:
    return sum([len(each.body or b"") for each in kept.values()])


def request_of(view: View, call: Event) -> Request | None:
    return sent(view, call).request


def on_wire(view: View, call: Event, message: Event) -> bool | None:
    """Whether the message's text is in the request. None if the log cannot tell."""
    seen = sent(view, call)
    if seen.request is None:
        return None
    wordings = _wordings(view, message)
    for text in wordings:
        if any(text in item.text and find_phrase(text, item.text) for item in reversed(seen.request.history)):
            return True
    if any(seen.whole.holds(folded(text)) for text in wordings):
        return True
    return None if seen.gaps or not wordings or message.record().get("redacted") else False


def carriers(view: View, call: Event, message: Event) -> list[Item]:
    """The items of the request's history that hold the message, oldest first."""
    phrases = list(map(folded, _wordings(view, message)))
    return [item for item, text in reversed(sent(view, call).texts) if any(map(text.holds, phrases))]


def _wordings(view: View, message: Event) -> list[str]:
    """A message's text as logged and as corrected: either may be what was sent."""
    texts = [message.record().get("text"), *(fix.value for fix in view.corrections(message) if fix.field == "text")]
    return [text for text in texts if isinstance(text, str) and text.strip()]


def stored_json(view: View, ref: object) -> Any:
    """Raises `ObjectError`."""
    try:
        return loads(view.log.object(as_text(ref)))
    except ValueError as error:
        raise ObjectError(f"object {ref} is {error}") from None


def whole_output(view: View, result: Event) -> Any:
    """A result's output in full, also where the event holds only a preview. Raises `ObjectError`."""
    record = view.record(result)
    if record.get("output_ref") is None or any(fix.field == "output" for fix in view.corrections(result)):
        return record.get("output")
    return stored_json(view, record["output_ref"])


def inputs_of(view: View, call: Event) -> Iterator[tuple[str, Any]]:
    """Each named input, with its value or the `ObjectError` that kept it from being read."""
    named = view.record(call).get("inputs")
    for name, ref in named.items() if isinstance(named, dict) else ():
        try:
            yield name, stored_json(view, ref)
        except ObjectError as error:
            yield name, error
