"""Who said what in the text that OpenClaw, or pi's Slack bot, hands to the model as one user message."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from msgspec.structs import replace

from hansard_tui.conversation.speech import AUTOMATIC, BRACKETED_NAME, TIMER, Utterance
from hansard_tui.conversation.values import text_of
from hansard_tui.log.events import Record
from hansard_tui.wire.content import decoded, mapping, objects

# A block is a heading and either fenced JSON or lines. The heading's mark changed in 2026.8.
_MARK = r"(?: \(untrusted[^\n)]{0,80}\):|: ⟦openclaw:ctx⟧) *\n"
_BLOCK = re.compile(rf"\s*+([^\n]{{1,120}}?){_MARK}(?:```json\n((?s:.*?))\n```|((?:[^\n]+\n?)*))")
_FIRST_BLOCK = re.compile(rf"(?:^|(?<=\] ))(?:Conversation info|Sender|Chat history since last reply){_MARK}", re.M)
_HARNESS_PREFACE = re.compile(r"\s*(?:\Z|[\[<#]|System\b|Note: |Delivery: |Context:|Untrusted context|OpenClaw )")
_TRAILER = re.compile(r"\n(?:Untrusted context \(metadata[^\n]{0,80}\):|Context: ⟦openclaw:ctx⟧)\n")
_CLOCK = re.compile(r"\s*\[\w{3} \d{4}-\d\d-\d\d \d\d:\d\d[^\]\n]{0,30}\] *")
_SYSTEM_LINES = re.compile(r"System(?: \(untrusted\))?: \[.*(?:\nSystem(?: \(untrusted\))?:.*)*")
_REPLY_HEADING = re.compile(r"Current message:\n\[Replying to: .*\]\n(?:#\S+: )?")
_HISTORY_LABELS = ("Chat history", "Recent chat", "Chat window", "Conversation context")
_HISTORY_LINE = re.compile(
    r"(?:#(?P<id>\S+) )?(?:(?:\w{3} )?\d{4}-\d\d-\d\d[ T]\d\d:\d\d(?::\d\d)?(?:Z| [A-Z]{2,5}(?:[+-][\d:]+)?)? )?"
    r"(?:\[reply target\] )?(?:->#(?P<reply>\S+) )?(?P<sender>.{1,100}?): (?P<body>.*)"
)
_QUEUE_TITLE = "[Queued messages while agent was busy]"

# Before there were blocks, each message began `[Channel from time]`.
_ENVELOPE = re.compile(
    r"^\[(?:Telegram|Discord|Slack|WhatsApp|Signal|iMessage|BlueBubbles|Matrix|Teams|Google Chat|Mattermost|Feishu"
    r"|LINE|IRC|Zalo|WebChat) ([^\]\n]{0,200}?)(?: ?\+\d+[smhd])?(?: ?(?:\w{3} )?\d{4}-\d\d-\d\d[ T][^\]\n]{0,30})?\] ",
    re.M,
)
_GROUP = re.compile(r"#|@g\.us|id:-|\b(?:group|guild|channel|room)\b", re.I)
_SPEAKER = re.compile(r"([^\n]{1,100}?): ")
_HISTORY_TITLES = ("[Chat messages since your last reply - for context]", "[Recent chat messages - for context]")
_CURRENT_TITLE = "\n[Current message - respond to this]\n"
_MESSAGE_ID = re.compile(r"\s\[(?:message_id|id|\w+ message id): ?([^\s\]]{1,100}+)[^\]\n]{0,80}\]")
_FROM = re.compile(r"\n\[from: ([^\]\n]{1,100})\]\s*\Z")
_LABEL = re.compile(r"(.+?)(?: \(@[^()]+\))?(?: \(([^()@][^()]*)\)| (?:user )?id:(\S+))?")

_TIMERS = ("Read HEARTBEAT.md", "[OpenClaw heartbeat poll]", "[cron:", "A scheduled reminder has been triggered")
_OWN_PROMPTS = (
    "[OpenClaw ",
    "[Subagent Context]",
    "[Inter-session message]",
    "[System Message]",
    "[Internal task completion event]",
    "[Queued announce messages",
    "<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>",
    "OpenClaw runtime context",
    "Continue the OpenClaw runtime event",
    "Pre-compaction memory flush",
    "An async command you ran earlier",
    'A background task "',
    'A subagent task "',
    "GatewayRestart:",
)
_GREETING = "A new session was started via /new or /reset"  # it stands in for the person's command
_CLIENTS = ("openclaw-control-ui", "openclaw-tui", "gateway-client", "webchat", "webchat-ui", "cli", "heartbeat")


def utterances(message: Record, context: str = "") -> list[Utterance]:
    """`context` is the runtime context that follows the message, where some versions put the blocks."""
    text, provenance = text_of(message.get("content")), mapping(message.get("provenance"))
    if provenance.get("kind") in ("inter_session", "internal_system"):
        timer = provenance.get("sourceTool") in ("heartbeat", "cron") or text.startswith(_TIMERS)
        return [Utterance(text, machine=TIMER if timer else AUTOMATIC)]
    spoken = [said for name, piece in _queued(text) for said in _read(piece, name)]
    # A recorded sender outranks whatever the text claims.
    *quoted, recorded = _read_blocks(_blocks_in(context)[0], "")
    own = mapping(message.get("__openclaw"))
    name = _label(own.get("senderName") or own.get("senderUsername") or message.get("senderLabel"))
    stamped = bool(name or own.get("senderId"))
    if stamped:
        recorded.name, recorded.sender_id = name, _label(own.get("senderId"))
    if not _is_named(recorded) or _is_client(recorded) or _QUEUE_TITLE in text:
        return quoted + spoken
    claimed = spoken[-1]
    if claimed.text.startswith(_GREETING) or (claimed.machine and not stamped and not recorded.message_id):
        return spoken
    if not _is_named(claimed):
        spoken[-1] = replace(recorded, text=claimed.text)
    elif not _same_sender(claimed, recorded):
        spoken = [replace(recorded, text=_without_clock(text))]
    spoken[-1].from_text = False
    return quoted + spoken


def _queued(text: str) -> list[tuple[str | None, str]]:
    """The messages that came while the agent was busy, each with its sender if that is given."""
    preface, title, rest = text.partition(_QUEUE_TITLE)
    if not title or not _HARNESS_PREFACE.match(preface) or _FIRST_BLOCK.search(preface):
        return [(None, text)]
    starts: list[re.Match[str]] = []
    for start in re.finditer(r"\n---\nQueued #(\d{1,4})(?: \(from ([^\n]{1,100})\))?\n", rest):
        if int(start[1]) == len(starts) + 1:
            starts.append(start)
    if not starts:
        return [(None, text)]
    ends = [*(start.start() for start in starts[1:]), len(rest)]
    return [(start[2], rest[start.end() : end]) for start, end in zip(starts, ends, strict=True)]


def _read(text: str, name: str | None) -> list[Utterance]:
    """What the harness put first, the quoted history, and last the message itself."""
    first, system = _FIRST_BLOCK.search(text), _SYSTEM_LINES.match(text)
    blocks: dict[str, Any] = {}
    if first and _HARNESS_PREFACE.match(text[: first.start()]):
        preface, (blocks, body) = text[: first.start()], _blocks_in(text)
    else:
        preface = system[0] if system else ""
        body = text[len(preface) :]
    preface, body = _without_clock(preface), _without_clock(_TRAILER.split(body, 1)[0])
    notes = [Utterance(preface, machine=AUTOMATIC)] if preface else []
    *quoted, said = _read_blocks(blocks, _REPLY_HEADING.sub("", body, 1))
    if _is_client(said):
        said.name = said.sender_id = None
    said.name = said.name or name
    inline, said.text = _without_history(said.text)
    quoted = quoted or inline
    if not _is_named(said):
        said = _from_prefix(said, in_group=bool(inline))
    elif envelope := _ENVELOPE.match(said.text):
        said.text = said.text[envelope.end() :]
    if said.text.startswith(_GREETING) or (not said.message_id and said.text.startswith(_TIMERS + _OWN_PROMPTS)):
        said.machine = TIMER if said.text.startswith(_TIMERS) else AUTOMATIC
    if notes and not said.text and not blocks:
        return notes
    return [*notes, *quoted, said]


def _blocks_in(text: str) -> tuple[dict[str, Any], str]:
    """The first run of blocks, by label, and what follows. A label that comes again was typed by the person."""
    first = _FIRST_BLOCK.search(text)
    blocks: dict[str, Any] = {}
    at = first.start() if first else len(text)
    while (block := _BLOCK.match(text, at)) and block[1] not in blocks:
        blocks[block[1]] = block[3].splitlines() if block[2] is None else decoded(block[2])
        at = block.end()
    return blocks, text[at:]


def _read_blocks(blocks: dict[str, Any], body: str) -> list[Utterance]:
    info = mapping(blocks.get("Conversation info"))
    sender = mapping(info.get("sender")) or mapping(blocks.get("Sender"))
    sender_id = _label(info.get("sender_id") or sender.get("id"))
    names = (info.get("sender"), *(sender.get(key) for key in ("name", "username", "label", "e164")))
    name = next((name for name in map(_label, names) if name and name != sender_id), None)
    said = Utterance(body, name, from_text=True, sender_id=sender_id, message_id=_label(info.get("message_id")))
    said.reply_to_id = _label(info.get("reply_to_id"))
    said.thread = _label(info.get("topic_id") or info.get("thread_label"))
    if sender.get("is_bot") is True:
        said.machine = f"Sent by the bot {name or sender_id}, not by a person: "
    histories = [entries for label, entries in blocks.items() if label.startswith(_HISTORY_LABELS)]
    return [*(quoted for entries in histories for quoted in _read_history(entries)), said]


def _read_history(entries: Any) -> list[Utterance]:
    if not isinstance(entries, list):
        return []
    spoken = []
    for entry in objects(entries):
        said = _from_label(text_of(entry.get("body")), _label(entry.get("sender")))
        said.message_id = _label(entry.get("message_id"))
        with suppress(KeyError, TypeError, ValueError, OverflowError, OSError):
            said.sent = datetime.fromtimestamp(entry["timestamp_ms"] / 1000, UTC)
        spoken.append(said)
    for line in entries:
        if isinstance(line, str) and (found := _HISTORY_LINE.match(line)):
            said = _from_label(found["body"], found["sender"])
            spoken.append(replace(said, message_id=found["id"], reply_to_id=found["reply"]))
    return [replace(said, quoted=True) for said in spoken if said.sender_id not in ("self", "you")]


def _without_history(text: str) -> tuple[list[Utterance], str]:
    """Early versions, and some channels still, put the history before the message as lines in envelopes."""
    if not text.startswith(_HISTORY_TITLES) or _CURRENT_TITLE not in text:
        return [], text
    history, _, current = text.partition(_CURRENT_TITLE)
    bodies = _ENVELOPE.split(history)[2::2] or history.strip().splitlines()[1:]
    return [replace(_from_envelope(body, None), quoted=True) for body in bodies], current


def _from_prefix(said: Utterance, *, in_group: bool) -> Utterance:
    """For a text whose blocks name nobody: from an early OpenClaw, from pi's Slack bot, or typed at a terminal."""
    if envelope := _ENVELOPE.match(said.text):
        direct = not in_group and not _GROUP.search(envelope[1])
        return _from_envelope(said.text[envelope.end() :], envelope[1] if direct else None)
    if slack := BRACKETED_NAME.match(said.text):
        body = said.text[slack.end() :]
        return Utterance(body, machine=TIMER) if body.startswith("[EVENT:") else _from_label(body, slack[1])
    return said


def _from_envelope(body: str, label: str | None) -> Utterance:
    """In a direct chat the envelope gives the sender's label; in a group, the body does."""
    message_id, body = _MESSAGE_ID.search(body), _MESSAGE_ID.sub("", body)
    signed, speaker = _FROM.search(body), _SPEAKER.match(body)
    if signed and label is None:
        label, body = signed[1], body[: signed.start()].removeprefix(f"{signed[1]}: ")
    elif speaker and label is None:
        label, body = speaker[1], body[speaker.end() :]
    return replace(_from_label(body.strip(), label), message_id=message_id and message_id[1])


def _from_label(text: str, label: str | None) -> Utterance:
    """A label is `Name`, `Name (id)` or `Name (@handle) id:id`."""
    found = _LABEL.fullmatch((label or "")[:200])
    return Utterance(text, found and found[1], from_text=True, sender_id=found and (found[2] or found[3]))


def _label(value: object) -> str | None:
    return str(value).strip() or None if type(value) in (str, int) else None


def _is_named(said: Utterance) -> bool:
    return bool(said.name or said.sender_id)


def _same_sender(claimed: Utterance, recorded: Utterance) -> bool:
    return claimed.sender_id == recorded.sender_id if recorded.sender_id else claimed.name == recorded.name


def _is_client(said: Utterance) -> bool:
    """OpenClaw's own interfaces give their name as the sender."""
    return (said.sender_id or said.name) in _CLIENTS


def _without_clock(text: str) -> str:
    clock = _CLOCK.match(text)
    return text[clock.end() if clock else 0 :].strip()
