"""The parts of a request that may have caused an action, and the request without any set of them."""

from collections.abc import Iterable, Iterator
from typing import Any

from msgspec import UNSET, Struct

from hansard_tui.errors import ObjectError
from hansard_tui.evidence.links import Links
from hansard_tui.evidence.requests import inputs_of
from hansard_tui.evidence.values import INPUT, MESSAGE, PROMPT, TOOL_RESULT
from hansard_tui.log.decode import dumps, loads
from hansard_tui.log.events import Call, Event
from hansard_tui.rerun.bisect.findings import REPLY, REQUEST, TOOL, Part
from hansard_tui.rerun.bisect.passages import Passage, passages, sentences, without
from hansard_tui.rerun.drop import OMITTED, Drop, Exchange, can_be_dropped, exchanges
from hansard_tui.rerun.edits import set_prompt, set_text
from hansard_tui.rerun.restore import restore_messages
from hansard_tui.sessions.view import View
from hansard_tui.text.jsontext import leaves, scalars
from hansard_tui.wire import parse_request
from hansard_tui.wire.content import Json, as_text, objects, tool_name
from hansard_tui.wire.model import Item, JsonPath, Request

_SHORTEST_INPUT = 4
_LONGEST_SPEAKER = 60


class Wording(Struct, eq=False):
    """A text of the request that passages can be taken out of."""

    text: str
    path: JsonPath | None  # None for the system prompt, which may be in several places


class Suspect(Struct, eq=False):
    """Taking it out does whichever of the last five it has."""

    kind: str
    excerpt: str
    event: Event  # that holds it, or else the model call
    name: str | None = None  # of the person, tool, input or setting
    was: str | None = None  # for an edit, what stood there before
    within: "Suspect | None" = None  # it is there only if that one is
    passage: tuple[Wording, Passage] | None = None
    item: Item | None = None
    exchange: Exchange | None = None
    restores: bool = False  # `event` is put back
    setting: tuple[str, Any] | None = None  # a key of the body, or the name of a tool, and its earlier value

    def part(self) -> Part:
        return Part(kind=self.kind, event_id=self.event.id, excerpt=self.excerpt, name=self.name, was=self.was)


class _Said(Struct):
    """A person's message, and where in an item's text it stands."""

    message: Event
    start: int
    end: int


class Parts:
    """What a request holds. `asking` is the item with the request that set the action off."""

    def __init__(self, view: View, call: Call, request: Request, links: Links, asking: Item | None) -> None:
        self._view, self._call, self._request, self._links, self._asking = view, call, request, links, asking
        self._inputs = [
            (name, as_text(piece))
            for name, value in inputs_of(view, call)
            for piece in ([] if isinstance(value, ObjectError) else scalars(value))
            if len(as_text(piece)) >= _SHORTEST_INPUT
        ]
        self.prompt = Wording(request.system or "", None)

    def of_prompt(self, template: str | None) -> list[Suspect]:
        found = []
        for passage in sentences(self.prompt.text):
            is_written = template is not None and passage.excerpt in template
            name = None if is_written else self._input_in(passage)
            kind = INPUT if name else PROMPT
            found.append(Suspect(kind, passage.excerpt, self._call, name, passage=(self.prompt, passage)))
        return found

    def of_tools(self, fields: Json) -> Iterator[Suspect]:
        """Their descriptions. A tool itself stays, since the model cannot call one that is gone."""
        for number, schema in enumerate(objects(fields.get("tools"))):
            for path, text in leaves(schema, ("tools", number)):
                if path[-1] == "description" and isinstance(text, str):
                    wording = Wording(text, path)
                    for passage in sentences(text):
                        yield Suspect(TOOL, passage.excerpt, self._call, tool_name(schema), passage=(wording, passage))

    def of_history(self, asker: Event | None) -> Iterator[Suspect]:
        wholes = {}
        for exchange in exchanges(self._request):
            said = exchange.result_text or as_text(exchange.call.arguments)
            event = self._event_of(exchange.results[0]) if exchange.results else self._call
            whole = Suspect(TOOL_RESULT, said, event, exchange.call.name, exchange=exchange)
            wholes.update(dict.fromkeys(map(id, exchange.results), whole))
        listed = set()
        for item in self._request.history:
            if item.role != "tool":
                yield from self._of_message(item, asker)
                continue
            outer = wholes.get(id(item))
            if outer and outer not in listed:
                listed.add(outer)
                yield outer
            wording, event = Wording(item.text, item.path), self._event_of(item)
            for passage in passages(item.text):
                yield Suspect(TOOL_RESULT, passage.excerpt, event, item.name, within=outer, passage=(wording, passage))

    def _of_message(self, item: Item, asker: Event | None) -> Iterator[Suspect]:
        if not item.text.strip() and not set(item.attachments) - {"thinking", "reasoning"}:
            return
        said = self._said_in(item)
        wording, start = Wording(item.text, item.path), _speaker_end(said, item)
        inside = [self._of_passage(item, said, wording, passage) for passage in passages(item.text, start)]
        if item is self._asking:
            for suspect in inside:
                if not said or suspect.event is asker:
                    suspect.kind = REQUEST
        elif can_be_dropped(item):
            text = item.text[start:].strip() or f"({', '.join(item.attachments)})"
            whole = self._of_passage(item, said, wording, Passage(start, len(item.text), text))
            whole.passage, whole.item = None, item
            yield whole
            if len(inside) == 1 and not item.attachments:
                return
            for suspect in inside:
                suspect.within = whole
        yield from inside

    def _said_in(self, item: Item) -> list[_Said]:
        """A harness may join several people's words in one item, or put text of its own around them."""
        messages = self._links.events(item) if item.role == "user" else []
        said = []
        for message in messages:
            words = as_text(message.record().get("text")).strip()
            start = item.text.rfind(words)
            if start >= 0:
                said.append(_Said(message, start, start + len(words)))
            elif len(messages) == 1:  # reworded by the harness, so its edges cannot be told
                said.append(_Said(message, 0, len(item.text)))
        return said

    def _of_passage(self, item: Item, said: list[_Said], wording: Wording, passage: Passage) -> Suspect:
        suspect = Suspect(MESSAGE, passage.excerpt, self._call, item.name, passage=(wording, passage))
        authors = [each.message for each in said if each.start < passage.end and passage.start < each.end]
        if item.role == "assistant":
            suspect.kind, suspect.event = REPLY, self._event_of(item)
        elif len(authors) == 1:
            suspect.event, suspect.name = authors[0], self._view.corrected(authors[0]).user_id
        elif not authors and (said or item.role == "system"):
            suspect.name = self._input_in(passage)
            suspect.kind = INPUT if suspect.name or said else PROMPT
        return suspect

    def _event_of(self, item: Item) -> Event:
        return self._links.event(item) or self._call

    def _input_in(self, passage: Passage) -> str | None:
        words = passage.excerpt
        return next((name for name, text in self._inputs if words in text or text in words), None)


def _speaker_end(said: list[_Said], item: Item) -> int:
    """The name before a message stays with whatever is left of it."""
    start = said[0].start if len(said) == 1 else 0
    is_name = 0 < start <= _LONGEST_SPEAKER and len(list(sentences(item.text[:start]))) == 1
    return start if is_name and item.text[:start].rstrip(" ").endswith((":", "]", ">", ")")) else 0


def request_without(view: View, call: Call, body: bytes, request: Request, removed: Iterable[Suspect]) -> Json:
    fields: Json = loads(body)
    suspects = list(removed)
    said = [suspect.item for suspect in suspects if suspect.item]
    drop = Drop(fields, request, said, [suspect.exchange for suspect in suspects if suspect.exchange])
    cuts: dict[Wording, list[Passage]] = {}
    for suspect in suspects:
        if suspect.passage:
            cuts.setdefault(suspect.passage[0], []).append(suspect.passage[1])
    texts = {wording.path: without(wording.text, cut).strip() or OMITTED for wording, cut in cuts.items()}
    for path, text in reversed(texts.items()):
        if path is not None:
            set_text(fields, path, text)
    if lost := [suspect.event.id for suspect in suspects if suspect.restores]:
        restore_messages(view, call, fields, lost)
    if None in texts:
        set_prompt(fields, parse_request(fields, request.api), texts[None])
    drop.apply(keep_alternation=True)
    for suspect in suspects:
        if suspect.setting:
            _undo(fields, suspect.kind, *suspect.setting)
    return fields


def _undo(fields: Json, kind: str, name: str, earlier: Any) -> None:
    value = earlier if earlier is UNSET else loads(dumps(earlier))
    if kind == TOOL:
        tools = objects(fields.get("tools"))
        place = next((place for place, tool in enumerate(tools) if tool_name(tool) == name), len(tools))
        tools[place : place + 1] = [] if value is UNSET else [value]
        fields["tools"] = tools
    elif value is UNSET:
        fields.pop(name, None)
    else:
        fields[name] = value
