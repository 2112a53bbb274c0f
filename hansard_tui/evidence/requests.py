"""What a model call carried."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import groupby, takewhile
from typing import Any

from hansard_tui.errors import ObjectError
from hansard_tui.log.decode import loads
from hansard_tui.log.events import Event
from hansard_tui.sessions.session import Cache
from hansard_tui.sessions.view import View
from hansard_tui.text.jsontext import leaves
from hansard_tui.text.matching import Text, find_phrase, text_of
from hansard_tui.text.terms import terms_in
from hansard_tui.wire import parse_reply
from hansard_tui.wire.content import as_text, string
from hansard_tui.wire.model import Reply, Request
from hansard_tui.wire.repeated import Entries, parse_after

REBUILT = "the request was rebuilt from another tool's log"
SCRUBBED = "secrets were scrubbed from the stored request"
REMOVED = "[REDACTED:"  # how the recorder starts what it leaves in place of a secret

_BYTES_KEPT = 16 * 1024 * 1024
_LINES_BEFORE_A_TURN = 64  # for what a harness wrote down ahead of its messages
_NOTES = {
    "scrubbed": "Scrubbed: secrets were removed, so this is not exactly what was sent.",
    "reconstructed": "Reconstructed from a dict: the content is whole, the bytes may differ.",
}
_HOLDS_NO_MESSAGE = frozenset({"image", "thinking", "reasoning"})


def is_rebuilt(view: View, event: Event) -> bool:
    """Whether parts of a body may be missing. Our recorder also says "reconstructed" of a dict, but that is whole."""
    return not view.log.abilities.whole_requests and event.record().get("fidelity") == "reconstructed"


def fidelity_note(view: View, event: Event) -> str | None:
    """How a stored body differs from what was on the wire."""
    if is_rebuilt(view, event):
        return "Reconstructed from another tool's log: parts may be missing."
    return _NOTES.get(str(event.record().get("fidelity")))


class Sent:
    """A call's request, as far as the log can give it."""

    def __init__(self, view: View, call: Event, since_line: int, recent: Iterable[Entries]) -> None:
        record = call.record()
        self.call = call
        self.fidelity = string(record.get("fidelity"))
        self.rebuilt = is_rebuilt(view, call)
        self._texts: dict[str, Text] = {}
        self.body: bytes | None = None
        self.request: Request | None = None
        self.entries = Entries()
        self.problem: str | None = None  # why there is no `request`
        try:
            self.body = view.log.body(call, since_line)
            if self.body is None:
                self.problem = "the request's body was not recorded"
            else:
                self.request, self.entries = parse_after(self.body, string(record.get("api")), recent)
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
        if unread := self.attachments - _HOLDS_NO_MESSAGE:
            gaps.append(f"the request holds content that is not text ({', '.join(sorted(unread))})")
        return gaps

    @cached_property
    def attachments(self) -> set[str]:
        return {kind for item in self.request.history for kind in item.attachments} if self.request else set()

    @cached_property
    def is_scrubbed(self) -> bool:
        """A report, or whoever passed the log on, may also have scrubbed a request that was recorded as exact."""
        return self.fidelity == "scrubbed" or REMOVED.encode() in (self.body or b"")

    def may_be_scrubbed(self, wording: str) -> bool:
        """Whether a message could be there with a part of it removed: much of the rest stands beside a removal."""
        if not self.is_scrubbed or self.request is None:
            return False
        terms = terms_in(wording)
        marked = (item.text for item in self.request.history if item.role == "user" and REMOVED in item.text)
        return any(len(terms - self.text(text).terms) <= max(1, len(terms) // 2) for text in marked)

    def text(self, raw: str) -> Text:
        """A piece of the request, to search in. What is worked out about it lasts as long as this does."""
        return self._texts.get(raw) or self._texts.setdefault(raw, text_of(raw))

    def has_typed(self, words: str) -> bool:
        """Whether one of the people's items holds these words just as they are."""
        return any(find_phrase(words, text) for text in self.typed if words in text)

    @cached_property
    def typed(self) -> list[str]:
        """The texts of the items with the user's role, newest first."""
        assert self.request
        return [item.text for item in reversed(self.request.history) if item.role == "user"]

    @cached_property
    def unanswered(self) -> Text:
        """What people said after the model's last plain reply."""
        history = reversed(self.request.history if self.request else [])
        latest = takewhile(lambda item: item.role != "assistant" or item.tool_calls, history)
        return self.text("\n".join([item.text for item in latest if item.role == "user"][::-1]))

    @cached_property
    def by_people(self) -> dict[int, str]:
        """By hash. Items in a row are one text, since a message may have been split over them."""
        assert self.request
        runs = groupby(self.request.history, key=lambda item: item.role not in ("assistant", "tool"))
        return _by_hash(["\n".join([item.text for item in run]) for people, run in runs if people])

    @cached_property
    def passages(self) -> dict[int, str]:
        """Those, and all other text that the model was given. Some servers take documents among the settings."""
        assert self.request
        pieces = [self.request.system, *(leaf for _, leaf in leaves(self.request.settings))]
        for item in self.request.history:
            if item.role in ("assistant", "tool"):
                pieces.append(item.text)
                for call in item.tool_calls:
                    pieces.append(as_text(call.arguments))
        return self.by_people | _by_hash([piece for piece in pieces if piece and isinstance(piece, str)])

    @cached_property
    def passage_keys(self) -> frozenset[int]:
        """To remember them by, without their text."""
        return frozenset(self.passages)


def _by_hash(texts: list[str]) -> dict[int, str]:
    return dict(zip(map(hash, texts), texts, strict=True))


class _SentRequests(Cache[Sent]):
    size = 48  # a step of the cut looks again at all the calls among its last hundred events

    def forget_bodies(self) -> None:
        self.values.clear()


def sent(view: View, call: Event, since_line: int = 1) -> Sent:
    cache, key = _SentRequests.of(view.session), (call, since_line)
    kept = cache.values
    if key in kept:
        kept.move_to_end(key)
        return kept[key]
    found = cache.get(key, lambda: Sent(view, call, since_line, (each.entries for each in reversed(kept.values()))))
    if found.body is None:  # a missing object may yet arrive, as when a folder is being copied
        del kept[key]
    while len(kept) > 2 and sum([len(each.body or b"") for each in kept.values()]) > _BYTES_KEPT:
        kept.popitem(last=False)
    return found


def sent_for(view: View, event: Event) -> Sent | None:
    """As much of the request behind an event as bears on who asked for it.

    A request that is pieced together repeats the events, and may be as long as the whole log. All that it adds is
    how the turn's messages were put to the model, and that is at the end of the turn's first request.
    """
    call = view.call_of(event)
    if call is None:
        return None
    if not view.log.abilities.pieced_requests:
        return sent(view, call)
    start, first_call = view.start_of(call), view.first(view.index.turn_calls, call.turn_id) or call
    in_view = filter(None, map(view.resolve, (start and start.causes) or ()))
    began = min(each.line for each in (first_call, *in_view) if each.w == call.w)
    return sent(view, first_call, max(1, began - _LINES_BEFORE_A_TURN))


def sent_since(view: View, event: Event, earlier: Event) -> Sent | None:
    """The request behind an event. One that is pieced together goes back only as far as `earlier`."""
    call = view.call_of(event)
    if call is None:
        return None
    if not view.log.abilities.pieced_requests:
        return sent(view, call)
    return sent(view, call, earlier.line if earlier.w == call.w else call.line)


def request_of(view: View, call: Event) -> Request | None:
    return sent(view, call).request


def reply_of(view: View, call: Event) -> Reply | None:
    """What came back for a request; None if that was not recorded, or cannot be read."""
    response = view.response(call)
    if response is None:
        return None
    try:
        body = view.log.body(response)
    except ObjectError:
        return None
    return parse_reply(body, string(call.record().get("api"))) if body else None


def reasoning_of(view: View, event: Event) -> str:
    """What the model recorded of its thinking, in the call behind an event. Empty if it recorded none."""
    call = view.call_of(event)
    reply = reply_of(view, call) if call else None
    return reply.reasoning.strip() if reply else ""


def _stored_json(view: View, ref: object) -> Any:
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
    return _stored_json(view, record["output_ref"])


def inputs_of(view: View, call: Event) -> Iterator[tuple[str, Any]]:
    """Each named input, with its value or the `ObjectError` that kept it from being read."""
    named = view.record(call).get("inputs")
    for name, ref in named.items() if isinstance(named, dict) else ():
        try:
            yield name, _stored_json(view, ref)
        except ObjectError as error:
            yield name, error
