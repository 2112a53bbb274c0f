"""Content that is in a span's events or in log records. It is folded into attributes, and read as they are."""

from typing import Any

from msgspec import Struct

from hansard_tui.conversation.values import present
from hansard_tui.log.events import Record
from hansard_tui.sources.otlp.names import INPUT_MESSAGES, OUTPUT_MESSAGES
from hansard_tui.sources.otlp.records import HIDDEN, attributes, either, label, plain
from hansard_tui.wire.content import decoded, mapping, objects

CHOICE = "gen_ai.choice"
DETAILS = "gen_ai.client.inference.operation.details"
_MESSAGE_ROLES = {f"gen_ai.{role}.message": role for role in ("system", "developer", "user", "assistant", "tool")}
_WITH_ATTRIBUTES = (DETAILS, "gen_ai.content.prompt", "gen_ai.content.completion")
UNDERSTOOD = frozenset({CHOICE, *_MESSAGE_ROLES, *_WITH_ATTRIBUTES})


class ContentEvent(Struct):
    name: str
    attributes: Record
    body: Record

    @property
    def may_hold_content(self) -> bool:
        return self.name.endswith(".message") or not self.body.keys().isdisjoint(("prompt", "messages", "role"))


def span_events(events: Any, found: Record) -> list[ContentEvent]:
    """Older Pydantic AI lists them in an attribute."""
    listed = [_event(label(event, "name"), attributes(event), None) for event in objects(events)]
    return listed + [_event(None, event, None) for event in objects(decoded(found.get("events")))]


def log_event(record: Record) -> ContentEvent:
    name = label({"name": either(record, "eventName", "event_name")}, "name")
    return _event(name, attributes(record), plain(record.get("body")))


def folded(found: Record, events: list[ContentEvent]) -> Record:
    """The span's own attributes come first."""
    more: Record = {}
    sent, replies = [], []
    for event in events:
        if event.name in _WITH_ATTRIBUTES:
            more |= event.attributes | event.body
        elif event.name in UNDERSTOOD:
            more |= {key: value for key, value in event.attributes.items() if "." in key}
            if event.name != CHOICE:
                sent.append(_message(event.body, _MESSAGE_ROLES[event.name]))
            elif not event.body.get("index"):
                replies.append(_choice(event.body))
    # With content turned off, the events are still sent.
    by_users = [message for message in sent if message["role"] == "user"]
    if any(map(_has_content, by_users or sent)):
        more.setdefault(INPUT_MESSAGES, sent)
    if any(_has_content(reply) or reply.get("tool_calls") for reply in replies):
        more.setdefault(OUTPUT_MESSAGES, replies)
    return more | found


def _event(name: str | None, given: Record, body: Any) -> ContentEvent:
    content = mapping(decoded(body or given.get("gen_ai.event.content")))
    return ContentEvent(name or label(given, "event.name") or "", given, content or given)


def _message(body: Record, role: str) -> Record:
    """Google's events hold a whole message of Gemini's as their content, whatever they are named."""
    content = body.get("content")
    if isinstance(content, dict) and "parts" in content:
        return content | {"role": content.get("role") or role}
    return body | {"role": body.get("role") or role}


def _choice(body: Record) -> Record:
    given = body.get("message", body)
    message = _message(given if isinstance(given, dict) else {"content": given}, "assistant")
    return message | present(finish_reason=body.get("finish_reason"), tool_calls=body.get("tool_calls"))


def _has_content(message: Record) -> bool:
    content = message.get("parts") or message.get("content")
    return bool(content) and content not in HIDDEN
