"""A request's history as lines, and what it lost since the call before."""

from hansard_tui.evidence.history import DROPPED, MERGED, SHORTENED, SUMMARISED, HistoryChange
from hansard_tui.evidence.links import Links, changes_between, earlier_call
from hansard_tui.evidence.requests import sent
from hansard_tui.evidence.work import work_of
from hansard_tui.log.events import Call
from hansard_tui.present.actions import Room, action_parts, action_title
from hansard_tui.present.folds import Later, fold, opening, rest_lines, section, text_lines, value_text
from hansard_tui.present.format import count
from hansard_tui.present.lines import Line, Span, line, person, placed
from hansard_tui.present.safe import safe_line
from hansard_tui.sessions.view import View
from hansard_tui.text.jsontext import spaced_json
from hansard_tui.wire.model import Item, ToolCall

_NEWEST_SHOWN = 8
_LOST_SHOWN = 4
_PREVIEW = 160
_ROOM = Room(2000, 4000, "; J shows the raw request")
_ATTACHMENTS = {"thinking": "with its reasoning", "reasoning": "with its reasoning"}


def item_lines(view: View, item: Item, links: Links | None, indent: int = 1) -> list[Line]:
    """Who it is from and how it starts, linked to its event. The rest is folded."""
    events = links.events(item) if links else []
    people = list(dict.fromkeys(filter(None, [view.corrected(event).user_id for event in events])))
    label: Span = (safe_line(item.name or item.role), "strong")
    if item.role == "tool":
        label = (safe_line(f"← {item.name or 'tool'}"), "tool")
    elif item.role == "assistant":
        label = ("model", "dim")
    elif len(people) == 1:
        # The log's name for the speaker is no part of what was sent, so only the colour says it.
        label = (label[0], person(people[0]))
    said = (item.role == "tool" and spaced_json(item.text)) or item.text  # spaces to wrap at
    groups = [_opening_lines(label, said, indent)] if item.text or not item.tool_calls else []
    groups += [_call_lines(call, indent) for call in item.tool_calls]
    if item.attachments:
        attached = [_ATTACHMENTS.get(kind, kind) for kind in item.attachments]
        groups[0][0].spans.append((f" [{', '.join(attached)}]", "dim"))
    for index, group in enumerate(groups if events else ()):
        group[0].link = events[min(index, len(events) - 1)]
    return [each for group in groups for each in group]


def _opening_lines(name: Span, text: str, indent: int) -> list[Line]:
    head, rest = opening(text, _PREVIEW)
    first = Line([name, (f"  {head}", "")], [(" " * indent, "")], [(" " * (indent + 2), "")])
    return [first, *rest_lines(rest, indent=indent + 2)]


def _call_lines(call: ToolCall, indent: int) -> list[Line]:
    if work_of(call.name, call.arguments) is None:
        return _opening_lines((safe_line(f"→ {call.name}"), "tool"), value_text(call.arguments, None), indent)

    def in_full() -> list[Line]:
        heading, body = action_parts(call.name, call.arguments, _ROOM)
        return [placed(each, [(" " * (indent + 2), "")]) for each in (Line(heading, flat=True), *body)]

    title = safe_line(f"→ {action_title(call.name, call.arguments, _PREVIEW)}"), "tool"
    first = Line([title], [(" " * indent, "")], [(" " * (indent + 2), "")])
    return [first, fold("… in full", Later(in_full), indent + 2)]


def history_lines(view: View, history: list[Item], links: Links) -> list[Line]:
    lines = [Line([("History", "heading"), (f" · {count(len(history), 'item')}", "dim")])]
    hidden = len(history) - _NEWEST_SHOWN if len(history) > _NEWEST_SHOWN + 1 else 0
    if hidden:
        lines.append(_folded(view, history[:hidden], links, "earlier item", 1))
    return lines + _items_lines(view, history[hidden:], links, 1)


def _items_lines(view: View, items: list[Item], links: Links, indent: int) -> list[Line]:
    return [each for item in items for each in item_lines(view, item, links, indent)]


def _folded(view: View, items: list[Item], links: Links, noun: str, indent: int) -> Line:
    return fold(f"… {count(len(items), noun)}", Later(lambda: _items_lines(view, items, links, indent)), indent)


def loss_lines(view: View, call: Call, links: Links) -> list[Line]:
    previous = earlier_call(view, call)
    if previous is None:
        return []
    heading = line("Since the previous call", "heading", link=previous)
    changes, was, now = changes_between(view, previous, call, links), sent(view, previous), sent(view, call)
    if changes is None or was.request is None:
        reason = f"for that call, {was.problem}" if was.problem else now.gaps[0]
        return [heading, line(f"Cannot tell: {reason}.", "inferred")]
    if not changes:
        if was.rebuilt or now.rebuilt:
            return [heading, line("The log shows nothing dropped. It cannot tell what was really sent.", "dim")]
        scope = "that it carried " if was.request.held_by_provider else ""
        return [heading, line(f"Nothing {scope}was dropped or shortened.", "dim")]
    lines = [heading]
    earlier = Links(view, previous)
    if dropped := [change.was[0] for change in changes if change.kind == DROPPED]:
        lines += [line(f"! {count(len(dropped), 'item')} dropped", "warning"), *_lost(view, dropped, earlier)]
        if view.log.abilities.mixes_conversations and len(dropped) == len(was.request.history):
            lines.append(line("That is all it carried, so it may belong to another conversation.", "dim", indent=2))
    altered = [change for change in changes if change.kind != DROPPED]
    lines += _altered_lines(view, altered[:_LOST_SHOWN], earlier)
    if more := altered[_LOST_SHOWN:]:
        lines.append(fold(f"… {len(more):,} more changed", Later(lambda: _altered_lines(view, more, earlier))))
    return lines


def _altered_lines(view: View, changes: list[HistoryChange], links: Links) -> list[Line]:
    return [each for change in changes for each in _altered(view, change, links)]


def _lost(view: View, items: list[Item], links: Links) -> list[Line]:
    """What people said comes first, the latest of it on top: that is where a lost instruction would be."""
    if len(items) <= _LOST_SHOWN:
        return _items_lines(view, items, links, 2)
    said = [item for item in reversed(items) if item.role in ("user", "system")][:_LOST_SHOWN]
    others = [item for item in items if not any(item is shown for shown in said)]
    return [*_items_lines(view, said, links, 2), _folded(view, others, links, "other item" if said else "item", 2)]


def _altered(view: View, change: HistoryChange, links: Links) -> list[Line]:
    assert change.now
    was = change.was[0]
    if change.kind == MERGED:
        return [line(f"{count(len(change.was), 'item')} kept word for word, inside another with more text.", "dim")]
    if change.kind == SUMMARISED:
        title = f"! {count(len(change.was), 'item')} replaced by a summary"
    elif change.kind == SHORTENED:
        title = f"! Shortened from {len(was.text):,} to {count(len(change.now.text), 'character')}"
    else:
        title = "! Edited"
    head, rest = opening(change.now.text, _PREVIEW)
    now = Line([("now  ", "dim"), (head, "")], [("  ", "")], [("    ", "")])
    return [line(title, "warning"), *_lost(view, change.was, links), now, *rest_lines(rest, indent=4)]


def named_text(name: Span, text: str) -> Line:
    """A name with its text beside it if that is short, and else behind it."""
    if len(text) <= _PREVIEW and "\n" not in text:
        return Line([name, (f"  {text}", "")], [(" ", "")], [("   ", "")])
    length = f" · {count(len(text), 'character')}", "dim"
    return section([name, length], lambda: text_lines(text, indent=3), indent=1)
