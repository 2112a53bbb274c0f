"""A request's history as lines, and what it lost since the call before."""

from hansard_tui.forensics.evidence import sent
from hansard_tui.forensics.history import DROPPED, SHORTENED, SUMMARISED, HistoryChange
from hansard_tui.forensics.links import Links, changes_between, earlier_call
from hansard_tui.forensics.matching import spaced_json
from hansard_tui.log.events import Call
from hansard_tui.present.folds import fold, opening, rest_lines, section, text_lines, value_text
from hansard_tui.present.format import count
from hansard_tui.present.lines import Line, Span, line, person
from hansard_tui.present.safe import safe_line
from hansard_tui.timeline import View
from hansard_tui.wire.model import Item

_NEWEST_SHOWN = 8
_LOST_SHOWN = 4
_PREVIEW = 160


def item_lines(view: View, item: Item, links: Links | None, indent: int = 1) -> list[Line]:
    """Who it is from and how it starts, linked to its event. The rest is folded."""
    events = links.events(item) if links else []
    people = list(dict.fromkeys(filter(None, [view.fixed(event).user_id for event in events])))
    label: Span = (safe_line(item.name or item.role), "strong")
    if item.role == "tool":
        label = (safe_line(f"← {item.name or 'tool'}"), "tool")
    elif item.role == "assistant":
        label = ("model", "dim")
    elif len(people) == 1:
        # The log's name for the speaker is no part of what was sent, so only the colour says it.
        label = (label[0], person(people[0]))
    said = (item.role == "tool" and spaced_json(item.text)) or item.text  # spaces to wrap at
    pieces: list[tuple[Span, str]] = [(label, said)] if item.text or not item.tool_calls else []
    pieces += [((safe_line(f"→ {call.name}"), "tool"), value_text(call.arguments, None)) for call in item.tool_calls]
    lines = []
    for index, (name, text) in enumerate(pieces):
        head, rest = opening(text, _PREVIEW)
        spans = [name, (f"  {head}", "")]
        if item.attachments and not index:
            spans.append((f" [{', '.join(item.attachments)}]", "dim"))
        link = events[min(index, len(events) - 1)] if events else None
        lines.append(Line(spans, [(" " * indent, "")], [(" " * (indent + 2), "")], link))
        lines += rest_lines(rest, indent=indent + 2)
    return lines


def history_lines(view: View, history: list[Item], links: Links) -> list[Line]:
    lines = [Line([("History", "heading"), (f" · {count(len(history), 'item')}", "dim")])]
    hidden = len(history) - _NEWEST_SHOWN if len(history) > _NEWEST_SHOWN + 1 else 0
    if hidden:
        earlier = [each for item in history[:hidden] for each in item_lines(view, item, links)]
        lines.append(fold(f"… {count(hidden, 'earlier item')}", earlier, 1))
    return lines + [each for item in history[hidden:] for each in item_lines(view, item, links)]


def loss_lines(view: View, call: Call, links: Links) -> list[Line]:
    previous = earlier_call(view, call)
    if previous is None:
        return []
    heading = line("Since the previous call", "heading", link=previous)
    changes = changes_between(view, previous, call, links)
    gaps = sent(view, call).gaps
    if changes is None:
        reason = sent(view, previous).problem
        return [heading, line(f"Cannot tell: {f'for that call, {reason}' if reason else gaps[0]}.", "inferred")]
    if not changes:
        if sent(view, previous).rebuilt or sent(view, call).rebuilt:
            return [heading, line("The log shows nothing dropped. It cannot tell what was really sent.", "dim")]
        held = getattr(sent(view, previous).request, "held_by_provider", False)
        return [heading, line(f"Nothing {'that it carried ' * held}was dropped or shortened.", "dim")]
    lines = [heading]
    earlier = Links(view, previous)
    if dropped := [change.was[0] for change in changes if change.kind == DROPPED]:
        lines += [line(f"! {count(len(dropped), 'item')} dropped", "warning"), *_lost(view, dropped, earlier)]
        if view.log.format in ("hansard", "otlp") and len(dropped) == len(
            getattr(sent(view, previous).request, "history", ())
        ):
            lines.append(line("That is all it carried, so it may belong to another conversation.", "dim", indent=2))
    altered = [_altered(view, change, earlier) for change in changes if change.kind != DROPPED]
    lines += [each for group in altered[:_LOST_SHOWN] for each in group]
    if more := altered[_LOST_SHOWN:]:
        lines.append(fold(f"… {len(more):,} more shortened or replaced", [each for group in more for each in group]))
    return lines


def _lost(view: View, items: list[Item], links: Links) -> list[Line]:
    """What people said comes first, the latest of it on top: that is where a lost instruction would be."""
    drawn = [item_lines(view, item, links, indent=2) for item in items]
    if len(items) <= _LOST_SHOWN:
        return [each for group in drawn for each in group]
    said = [index for index, item in enumerate(items) if item.role in ("user", "system")][::-1][:_LOST_SHOWN]
    others = [each for index, group in enumerate(drawn) if index not in said for each in group]
    shown = [each for index in said for each in drawn[index]]
    return [*shown, fold(f"… {count(len(items) - len(said), 'other item' if said else 'item')}", others, 2)]


def _altered(view: View, change: HistoryChange, links: Links) -> list[Line]:
    assert change.now
    was = change.was[0]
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
    return section([name, (f" · {count(len(text), 'character')}", "dim")], text_lines(text, indent=3), indent=1)
