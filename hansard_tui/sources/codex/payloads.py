"""The whole records of a Codex rollout's events, and its model calls in the shape of the Responses API."""

from bisect import bisect_left

from msgspec import Struct

from hansard_tui.conversation.payload import Exchange, Place
from hansard_tui.conversation.values import dig, present, tagged, text_of, usage
from hansard_tui.log.events import Event, Record
from hansard_tui.wire.content import decoded, mapping, objects
from hansard_tui.wire.hosted import item_result
from hansard_tui.wire.model import RESPONSES


def payload(place: Place, line: int) -> Record:
    return mapping(place.load(line).get("payload"))


def prompt_text(item: Record) -> str:
    return text_of(item.get("message") or dig(item, "item", "content") or item.get("content"))


def message(place: Place, event: Event, mid_turn: bool) -> Record:
    return present(text=prompt_text(payload(place, event.line)), mid_turn=mid_turn or None)


def shell_command(place: Place, event: Event, _: None) -> Record:
    text = prompt_text(payload(place, event.line))
    return {"text": "!" + tagged(text, "command")}


def reported_failure(place: Place, event: Event, _: None) -> Record:
    report = payload(place, event.line)
    report = mapping(report.get("item")) or report
    return {"error": text_of(report.get("aggregated_output") or report.get("stderr") or report.get("status"))}


def note(place: Place, event: Event, title: str) -> Record:
    return {"text": f"{title.rstrip()} {prompt_text(payload(place, event.line))}".strip()}


def output(place: Place, event: Event, _: None) -> Record:
    return {"text": text_of(payload(place, event.line).get("content"))}


def action(place: Place, event: Event, _: None) -> Record:
    item = payload(place, event.line)
    args = decoded(item.get("arguments") or item.get("action") or item.get("input"))
    return {"kind": "tool", "args": args if args is None or isinstance(args, dict) else {"input": args}}


def result(place: Place, event: Event, _: None) -> Record:
    item = payload(place, event.line)
    if hosted := item_result(item):
        item["output"] = hosted.output
    return {"error" if event.failed else "output": text_of(item["output"]) if "output" in item else item.get("tools")}


class Inherited(Struct, gc=False):
    """An item of the history that is in an ancestor's rollout."""

    place: Place
    line: int


class Setup(Struct):
    """What the calls of a turn share."""

    body: Record = {}  # of the request, without its input
    fields: Record = {}  # of the `model.request` event
    rev: str | None = None


class Sample(Exchange):
    """One model call: the history up to it, and the items that it produced."""

    __slots__ = ("count", "history", "lines", "seen", "setup")

    def __init__(self, history: list[int | Inherited], setup: Setup, count: int) -> None:
        self.history = history  # line numbers, shared with later calls
        self.seen = len(history)
        self.setup = setup
        self.lines: list[int] = []
        self.count = count  # the line of its token count

    def request_fields(self, place: Place) -> Record:
        return {"api": RESPONSES, **self.setup.fields}

    def response_fields(self, place: Place) -> Record:
        return present(usage=self._usage(place))

    def request_body(self, place: Place, since_line: int) -> Record:
        # What is inherited comes first, as if on the line of the header.
        first = bisect_left(self.history, since_line, hi=self.seen, key=lambda at: at if isinstance(at, int) else 1)
        entries = (Inherited(place, at) if isinstance(at, int) else at for at in self.history[first : self.seen])
        return self.setup.body | {"input": [item for at in entries for item in _items(at.place.load(at.line))]}

    def response_body(self, place: Place) -> Record:
        output = [payload(place, line) for line in self.lines]
        return present(object="response", status="completed", output=output, usage=self._usage(place))

    def _usage(self, place: Place) -> Record | None:
        last = mapping(dig(payload(place, self.count), "info", "last_token_usage")) if self.count else {}
        return usage(last.get("input_tokens"), last.get("output_tokens"))


def _items(record: Record) -> list[Record]:
    item = mapping(record.get("payload"))
    if record.get("type") != "compacted":
        return [item]
    summary = {"type": "message", "role": "user", "content": [{"type": "input_text", "text": prompt_text(item)}]}
    return objects(item.get("replacement_history")) or [summary]
