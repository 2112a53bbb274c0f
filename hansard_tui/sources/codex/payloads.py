"""The whole records of a Codex rollout's events, and its model calls in the shape of the Responses API."""

import re
from typing import Any

from msgspec import Struct

from hansard_tui.conversation.agent import RETURNED
from hansard_tui.conversation.payload import Exchange, Place
from hansard_tui.conversation.values import dig, present, text_of, usage
from hansard_tui.log.events import Event, Record
from hansard_tui.wire.content import decoded, mapping, objects
from hansard_tui.wire.model import RESPONSES

# Only before `Output:`, so that what a command printed cannot pass for its exit code.
_EXIT_CODE = re.compile(r"(?:(?!Output:)[^\n]*\n){0,6}?(?:Exit code:|Process exited with code) (-?\d+)")
_REFUSALS = (
    "aborted",
    "apply_patch verification failed",
    "exec command rejected",
    "exec_command failed",
    "execution error",
    "failed in sandbox",
    "failed to parse function arguments",
    "patch rejected",
    "unsupported call",
    "write_stdin failed",
)
_ANSWER_IN_JSON = {"spawn_agent", "wait_agent", "close_agent", "send_input", "resume_agent"}


def outcome(tool: str | None, output: Any) -> str:
    """Whether a tool failed. A rollout has no flag for it, so this reads the output."""
    text = output if isinstance(output, str) else text_of(output)
    if text.startswith("{"):
        code = dig(decoded(text), "metadata", "exit_code")
        return RETURNED if type(code) is not int else "error" if code else "ok"
    if header := _EXIT_CODE.match(text, 0, 1000):
        return "ok" if header[1] == "0" else "error"
    if text.startswith(_REFUSALS) or (tool in _ANSWER_IN_JSON and text):
        return "error"
    return RETURNED


def payload(place: Place, line: int) -> Record:
    return mapping(place.load(line).get("payload"))


def prompt_text(item: Record) -> str:
    return text_of(item.get("message") or dig(item, "item", "content") or item.get("content"))


def message(place: Place, event: Event, mid_turn: bool) -> Record:
    return present(text=prompt_text(payload(place, event.line)), mid_turn=mid_turn or None)


def note(place: Place, event: Event, title: str) -> Record:
    return {"text": f"{title} {prompt_text(payload(place, event.line))}".strip()}


def output(place: Place, event: Event, _: None) -> Record:
    return {"text": text_of(payload(place, event.line).get("content"))}


def action(place: Place, event: Event, _: None) -> Record:
    item = payload(place, event.line)
    args = decoded(item.get("arguments") or item.get("action") or item.get("input"))
    return {"kind": "tool", "args": args if args is None or isinstance(args, dict) else {"input": args}}


def result(place: Place, event: Event, _: None) -> Record:
    item = payload(place, event.line)
    return {"error" if event.failed else "output": text_of(item["output"]) if "output" in item else item.get("tools")}


class Setup(Struct):
    """What the calls of a turn share."""

    body: Record = {}  # of the request, without its input
    fields: Record = {}  # of the `model.request` event
    rev: str | None = None


class Sample(Exchange):
    """One model call: the history up to it, and the items that it produced."""

    __slots__ = ("count", "history", "lines", "seen", "setup")

    def __init__(self, history: list[int], setup: Setup, count: int) -> None:
        self.history = history  # line numbers, shared with later calls
        self.seen = len(history)
        self.setup = setup
        self.lines: list[int] = []
        self.count = count  # the line of its token count

    def request_fields(self, place: Place) -> Record:
        return {"api": RESPONSES, **self.setup.fields}

    def response_fields(self, place: Place) -> Record:
        return present(usage=self._usage(place))

    def request_body(self, place: Place) -> Record:
        items = [item for line in self.history[: self.seen] for item in _items(place.load(line))]
        return self.setup.body | {"input": items}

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
