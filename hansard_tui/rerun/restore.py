"""Puts a person's message back into a request that was sent without it, or with only part of it."""

import re
from collections.abc import Sequence

from hansard_tui.evidence.history import EDITED, SHORTENED
from hansard_tui.evidence.links import Links, changes_between
from hansard_tui.evidence.presence import on_wire
from hansard_tui.evidence.requests import request_of, sent
from hansard_tui.log.decode import loads
from hansard_tui.log.events import MESSAGE, OUTPUT, Call, Event, order_key
from hansard_tui.rerun.edits import DoesNotApply, history_key, named_event, set_text, value_at
from hansard_tui.rerun.results import Change
from hansard_tui.sessions.ordering import count_through
from hansard_tui.sessions.view import View
from hansard_tui.wire.content import Json, as_text
from hansard_tui.wire.model import Item, Request

MESSAGES_OFFERED = 30
_CALLS_SEARCHED = 200


def missing_messages(view: View, call: Call, among: int = MESSAGES_OFFERED) -> list[Event]:
    """Of the latest messages before a call, those that it is known not to have carried whole. The latest first."""
    messages = view.index.of_type(MESSAGE)
    end = count_through(messages, call)
    return [m for m in reversed(messages[max(0, end - among) : end]) if on_wire(view, call, m) is False]


def restore_messages(view: View, call: Call, body: Json, ids: Sequence[str]) -> list[Change]:
    """Moves entries of the history, so it must follow every other edit that uses `Item.path`."""
    request = request_of(view, call)
    assert request
    links = Links(view, call)
    key = history_key(request)
    changes, insertions = [], []
    for message in sorted({_message(view, call, id_) for id_ in ids}, key=order_key):
        part = f"message {message.id} from {message.user_id}"
        earlier = _last_carried(view, call, message)
        if earlier and (remnant := _remnant(view, call, links, *earlier)):
            set_text(body, remnant.path, earlier[1].text)
            changes.append(Change(part, remnant.text, earlier[1].text))
            continue
        entry, text = (_copied(view, request, *earlier) if earlier else None) or _written(request, links, message)
        insertions.append((_place(view, request, links, message), entry))
        changes.append(Change(part, new=text))
    if insertions and not isinstance(body.get(key), list):
        body[key] = [{"role": "user", "content": body[key]}] if body.get(key) else []
    for moved, (place, entry) in enumerate(sorted(insertions, key=lambda insertion: insertion[0])):
        body[key].insert(place + moved, entry)
    return changes


def _message(view: View, call: Call, prefix: str) -> Event:
    message = named_event(view, prefix)
    if message.type != MESSAGE:
        raise DoesNotApply(f"{message.id} is not a person's message")
    if on_wire(view, call, message):
        raise DoesNotApply(f"{message.id} is already in the request")
    if order_key(message) > order_key(call):
        raise DoesNotApply(f"{message.id} arrived after the call was sent")
    return message


def _last_carried(view: View, call: Call, message: Event) -> tuple[Call, Item] | None:
    """The latest earlier call that had the message as an item of its own."""
    earlier: Call | None = call
    for _ in range(_CALLS_SEARCHED):
        earlier = view.previous_call(earlier) if earlier else None
        if earlier is None or earlier.at < message.at:
            break
        if on_wire(view, earlier, message) and (request := request_of(view, earlier)):
            links = Links(view, earlier)
            own = (item for item in request.history if item.role == "user" and links.events(item) == [message])
            return next(((earlier, item) for item in own), None)
    return None


def _remnant(view: View, call: Call, links: Links, earlier: Call, item: Item) -> Item | None:
    """What is left of the item in this call, if it was cut down and not dropped."""
    changes = changes_between(view, earlier, call, links) or []
    return next((change.now for change in changes if change.kind in (SHORTENED, EDITED) and change.was == [item]), None)


def _copied(view: View, request: Request, earlier: Call, item: Item) -> tuple[Json, str] | None:
    """The entry as the harness once sent it, images and all. Tool results that shared it stay out."""
    seen = sent(view, earlier)
    entry = value_at(loads(seen.body or b"{}"), item.path[:-1]) if len(item.path) == 3 else None
    if not isinstance(entry, dict) or not seen.request or seen.request.api != request.api:
        return None
    shared = any(other.role == "tool" and other.path[:3] == item.path for other in seen.request.history)
    if shared:
        entry = {"role": "user", "content": item.text}
    return entry, item.text


def _written(request: Request, links: Links, message: Event) -> tuple[Json, str]:
    """A message that was never sent, with its speaker named the way a neighbour's is."""
    text, user = as_text(message.record().get("text")), message.user_id or ""
    for item in reversed(request.history):
        others = links.events(item) if item.role == "user" else []
        if len(others) != 1 or not others[0].user_id:
            continue
        before, found, after = item.text.rpartition(as_text(others[0].record().get("text")))
        around = [re.split(rf"(?i)\b{re.escape(others[0].user_id)}\b", side) for side in (before, after)]
        if found and len(around[0]) + len(around[1]) > 2:
            text = user.join(around[0]) + text + user.join(around[1])
        elif found and before.strip():
            text = f"{user}: {text}"
        return {"role": "user", **({"name": user} if item.name else {}), "content": text}, text
    return {"role": "user", "content": text}, text


def _place(view: View, request: Request, links: Links, message: Event) -> int:
    """The index at which the message falls in time. Never between a tool call and its result."""
    outputs = view.index.of_type(OUTPUT)
    opening = [_entry(path) + 1 for path in request.system_paths if len(path) > 1]
    place, replies_due = max(opening, default=0), 0
    for item in request.history:
        said = links.events(item) if item.role == "user" else []
        if said and order_key(said[-1]) > order_key(message):
            break
        if item.is_summary or (item.role == "tool" and _entry(item.path) == place):
            place = _entry(item.path) + 1  # anything before a summary is hidden from the model
        elif said:
            place = _entry(item.path) + 1
            replies_due = count_through(outputs, message) - count_through(outputs, said[-1])
        elif replies_due and item.role == "assistant" and item.text and not item.tool_calls:
            place, replies_due = _entry(item.path) + 1, replies_due - 1
    return place


def _entry(path: Sequence[str | int]) -> int:
    return path[1] if len(path) > 1 and isinstance(path[1], int) else 0
