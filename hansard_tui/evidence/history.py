"""What became of one request's history in the next: dropped, shortened, edited, merged or summarised."""

import re
from collections import Counter
from collections.abc import Callable

from msgspec import Struct

from hansard_tui.log.decode import dumps
from hansard_tui.text.align import differences
from hansard_tui.text.matching import Phrase, collapsed, text_of
from hansard_tui.text.textdiff import similarity
from hansard_tui.wire.model import Item, Request

DROPPED, SHORTENED, EDITED, SUMMARISED = "dropped", "shortened", "edited", "summarised"
MERGED = "merged"  # still there word for word, inside an item with other text

_SUMMARY_WORDS = (
    r"(?i)\bsummar(y|i[sz]ed)\b|\brecap\b|conversation so far|(earlier|previous|prior) (conversation|messages)"
)
_OPENING = 300  # characters of an item by which a summary or a changed copy is recognised
_HEADING = 40
_LOOK_AHEAD = 8


class HistoryChange(Struct):
    kind: str
    was: list[Item]  # one item, or all that a summary or a merged item stands for
    now: Item | None
    at: int  # where it stood, as an index into the later history


def history_changes(before: Request, after: Request, is_logged: Callable[[Item], bool]) -> list[HistoryChange]:
    """`is_logged` tells whether an item of `after` is a message or reply in the log, and so cannot be a summary."""
    if after.history[: len(before.history)] == before.history:
        return []
    old_keys, new_keys = list(map(_key, before.history)), list(map(_key, after.history))
    missing, extra = Counter(old_keys) - Counter(new_keys), Counter(new_keys) - Counter(old_keys)
    if not missing:
        return []
    gaps = [
        (_taken(before.history[i:x], old_keys[i:x], missing), _taken(after.history[j:y], new_keys[j:y], extra), j, y)
        for i, x, j, y in differences(old_keys, new_keys)
    ]
    announced = _summary_in_prompt(before, after)
    changes: list[HistoryChange] = []
    for gone, come, start, end in gaps:
        merged, gone = _merged(gone, come, start)
        altered, gone, come = _paired(gone, come, start)
        unlogged = [item for item in come if item.role != "tool" and item.text and not is_logged(item)]
        summary = next(filter(_is_summary, unlogged), announced)
        one_for_many = len(unlogged) == len(come) == 1 and len(gone) > 1 and end < len(after.history)
        if summary is None and one_for_many and not merged:
            summary = come[0]
        if summary and gone:
            changes.append(HistoryChange(SUMMARISED, gone, summary, start))
        else:
            changes += [HistoryChange(DROPPED, [item], None, start) for item in gone]
        changes += altered + merged
    return changes


def _is_summary(item: Item) -> bool:
    return item.is_summary or re.search(_SUMMARY_WORDS, item.text[:_OPENING]) is not None


def _key(item: Item) -> str:
    calls = dumps([(call.name, call.arguments) for call in item.tool_calls]) if item.tool_calls else ""
    attachments = [kind for kind in item.attachments if kind != "thinking"]
    return f"{item.role} {item.name} {attachments} {calls!r} {hash(item.text)}"


def _taken(items: list[Item], keys: list[str], wanted: Counter[str]) -> list[Item]:
    """The items that the other side has no copy of. One that only moved is left out."""
    taken = []
    for item, key in zip(items, keys, strict=True):
        if wanted[key] > 0:
            wanted[key] -= 1
            taken.append(item)
    return taken


def _merged(gone: list[Item], come: list[Item], at: int) -> tuple[list[HistoryChange], list[Item]]:
    """The items that a new one holds whole, as when a harness sends a transcript as one message; and the others."""
    said = [item for item in gone if item.text and item.role != "tool" and not (item.tool_calls or item.attachments)]
    changes, kept = [], set[int]()
    for now in [item for item in come if item.role != "tool"][:_LOOK_AHEAD]:
        text = text_of(now.text)
        phrases = ((was, Phrase(was.text)) for was in said if id(was) not in kept and len(was.text) < len(now.text))
        held = [(was, phrase) for was, phrase in phrases if text.holds(phrase) and phrase.text != text.lowered[0]]
        # A short message may be in any text by chance, unless it is there after a name or beside a longer one.
        if any(phrase.distinctive or f": {phrase.text}" in text.lowered[0] for _, phrase in held):
            changes.append(HistoryChange(MERGED, [was for was, _ in held], now, at))
            kept.update(id(was) for was, _ in held)
    return changes, [item for item in gone if id(item) not in kept]


def _paired(gone: list[Item], come: list[Item], at: int) -> tuple[list[HistoryChange], list[Item], list[Item]]:
    """The items that live on in another form, and what is left of each list."""
    changes, lost = [], []
    new = list(come)
    for was in gone:
        index = next((n for n, now in enumerate(new[:_LOOK_AHEAD]) if _is_copy(was, now)), None)
        if index is None:
            lost.append(was)
            continue
        now = new.pop(index)
        less = len(now.text) < len(was.text) or len(now.attachments) < len(was.attachments)
        if _content(now) != _content(was):
            changes.append(HistoryChange(SHORTENED if less else EDITED, [was], now, at))
    return changes, lost, new


def _content(item: Item) -> object:
    return collapsed(item.text), item.attachments, item.tool_calls


def _is_copy(was: Item, now: Item) -> bool:
    if was.role != now.role or was.name != now.name:
        return False
    if was.tool_call_id and now.tool_call_id:
        return was.tool_call_id == now.tool_call_id
    if was.tool_calls or now.tool_calls:
        return [call.id or call.name for call in was.tool_calls] == [call.id or call.name for call in now.tool_calls]
    old, new = collapsed(was.text[:_OPENING]), collapsed(now.text[:_OPENING])
    kept = re.split(r"…|\.\.\.|\[(?:trunc|cut|short)", new, maxsplit=1)[0].strip()
    if old == new or (len(kept) >= 8 and old.startswith(kept)):
        return True
    if len(now.text) < len(was.text) and len(tail := now.text[-_OPENING:].lstrip("…. ")) >= 20 and tail in was.text:
        return True
    # Two short requests that differ in an order number are two requests.
    anchored = was.text[:20] == now.text[:20] or was.text[-20:] == now.text[-20:]
    return anchored and min(len(old), len(new)) >= _OPENING // 2 and similarity(old, new) >= 0.9


def _summary_in_prompt(before: Request, after: Request) -> Item | None:
    """A summary that was put into the system prompt, and not among the messages."""
    if not after.system or after.system == before.system:
        return None
    known = set((before.system or "").splitlines())
    fresh = "\n".join([row for row in after.system.splitlines() if row not in known]).strip()
    return Item("system", fresh, after.system_paths[-1]) if re.search(_SUMMARY_WORDS, fresh[:_HEADING]) else None
