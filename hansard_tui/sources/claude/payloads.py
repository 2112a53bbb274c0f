"""The whole records of a Claude Code transcript's events, and its model calls in the shape of the Messages API."""

from typing import Any

from hansard_tui.conversation import speech
from hansard_tui.conversation.payload import Exchange, Place
from hansard_tui.conversation.values import blocks_of, dig, present, tagged, text_of
from hansard_tui.log.events import Event, Record
from hansard_tui.sources.claude import records
from hansard_tui.wire import parse_reply
from hansard_tui.wire.content import as_text, mapping, objects, string
from hansard_tui.wire.hosted import block_result
from hansard_tui.wire.model import MESSAGES

PARENT_PROMPT = "parent prompt"
UNDELIVERED = "undelivered"
_NOTE_TITLES = {
    records.AUTOMATIC: speech.AUTOMATIC,
    records.SUMMARY: speech.SUMMARY,
    UNDELIVERED: "Typed while the agent worked, and never given to the model: ",
    records.COMMAND: "Slash command: ",
    PARENT_PROMPT: speech.PARENT_PROMPT,
}


def _content(record: Record) -> Any:
    if "attachment" in record:
        return dig(record, "attachment", "prompt")
    return mapping(record.get("message") or record).get("content")


def _block(place: Place, event: Event, index: int) -> Record:
    blocks = blocks_of(_content(place.load(event.line)))
    return blocks[index] if index < len(blocks) else {}


def _prompt(record: Record, kind: str) -> str:
    text = records.unwrapped(text_of(_content(record)))
    if kind == records.COMMAND:
        return f"{tagged(text, 'command-name')} {tagged(text, 'command-args')}".strip()
    return "!" + tagged(text, "bash-input") if kind == records.SHELL else text


def message(place: Place, event: Event, kind: str) -> Record:
    record = place.load(event.line)
    return present(text=_prompt(record, kind), mid_turn="attachment" in record or "operation" in record or None)


def refusal(place: Place, event: Event, index: int) -> Record:
    return {"text": records.words_of_refusal(text_of(_block(place, event, index).get("content"))), "mid_turn": True}


def prompt_note(place: Place, event: Event, kind: str) -> Record:
    return {"text": _NOTE_TITLES.get(kind, "") + _prompt(place.load(event.line), kind)}


def notice(place: Place, event: Event, _: None) -> Record:
    return {"text": "Notice from Claude Code, not from the model: " + text_of(_content(place.load(event.line)))}


def system_note(place: Place, event: Event, subtype: str) -> Record:
    record = place.load(event.line)
    if subtype == "compact_boundary":
        trigger = string(dig(record, "compactMetadata", "trigger"))
        how = f" ({trigger})" if trigger else ""
        return {"text": f"History compacted{how}: from here the model sees a summary, not the earlier messages."}
    return {"text": f"{subtype.replace('_', ' ')}: {as_text(record.get('content') or record.get('error'))}"}


def output(place: Place, event: Event, index: int) -> Record:
    return {"text": text_of(_block(place, event, index))}


def action(place: Place, event: Event, index: int) -> Record:
    return {"kind": "tool", "args": _block(place, event, index).get("input")}


def result(place: Place, event: Event, index: int) -> Record:
    block = _block(place, event, index)
    hosted = block_result(block) if block.get("type") != "tool_result" else None
    return {"error" if event.failed else "output": hosted.output if hosted else text_of(block.get("content"))}


class Chain:
    """How the records of one file link up, by line number."""

    def __init__(self) -> None:
        self.parents: dict[int, int] = {}
        # The lines of one reply and of its tools' results. Parallel calls leave some of them off the chain.
        self.groups: dict[int, list[int]] = {}
        # For a compaction, the earlier lines that were kept after its summary.
        self.preserved: dict[int, list[int]] = {}
        # For a reply or a prompt, the queued messages that the model was given just before it.
        self.queued: dict[int, list[int]] = {}

    def history(self, first_of_reply: int, since_line: int) -> list[int]:
        """The lines that the model had seen when it began a reply."""
        path = []
        for line in self.back_to(self.parents.get(first_of_reply, 0), since_line):
            path.append(line)
            path += self.preserved.get(self.parents.get(line, 0), ())
        lines = dict.fromkeys(member for line in path for member in self.groups.get(line, (line,)))
        earlier = [line for line in lines if line < first_of_reply]
        return [seen for line in [*earlier, first_of_reply] for seen in (*self.queued.get(line, ()), line)][:-1]

    def back_to(self, line: int, first: int) -> list[int]:
        # A parent is always an earlier line, so this ends.
        path = []
        while line >= first:
            path.append(line)
            line = self.parents.get(line, 0)
        return path[::-1]


class Reply(Exchange):
    __slots__ = ("chain", "lines", "setup")

    def __init__(self, chain: Chain, lines: list[int], setup: Record) -> None:
        self.chain = chain
        self.lines = lines  # its group in the chain
        self.setup = setup  # the system prompt and tools, where the transcript holds them

    def request_fields(self, place: Place) -> Record:
        version = string(place.load(self.lines[0]).get("version"))
        return present(provider="anthropic", api=MESSAGES, harness_version=version and f"Claude Code {version}")

    def response_fields(self, place: Place) -> Record:
        return present(usage=parse_reply(self.response_body(place), MESSAGES).usage or None)

    def request_body(self, place: Place, since_line: int) -> Record:
        messages: list[Record] = []
        for line in self.chain.history(self.lines[0], since_line):
            role, blocks = _as_sent(place.load(line))
            if blocks and messages and messages[-1]["role"] == role:
                messages[-1]["content"] += blocks
            elif blocks:
                messages.append({"role": role, "content": blocks})
        return {"model": dig(place.load(self.lines[0]), "message", "model"), **self.setup, "messages": messages}

    def response_body(self, place: Place) -> Record:
        records = map(place.load, self.lines)
        parts = [mapping(record.get("message")) for record in records if record.get("type") == "assistant"]
        # Each line repeats the usage, and only the last has the final count.
        last = parts[-1] if parts else {}
        return {
            "type": "message",
            "role": "assistant",
            **{name: last.get(name) for name in ("id", "model", "stop_reason", "usage")},
            "content": [block for part in parts for block in blocks_of(part.get("content"))],
        }


def _as_sent(record: Record) -> tuple[str, list[Record]]:
    kind = record.get("type")
    if kind == "attachment":
        rendered = [block for item in objects(record.get("rendered")) for block in blocks_of(item.get("content"))]
        return "user", rendered or blocks_of(_content(record))
    if kind in ("user", "assistant") and not record.get("isApiErrorMessage"):
        return kind, blocks_of(_content(record))
    if kind == "queue-operation" or record.get("subtype") == "local_command":
        return "user", blocks_of(_content(record))
    return "", []
