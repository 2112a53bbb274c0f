"""Compares two revisions, two model calls or two texts."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from msgspec import UNSET, Struct

from hansard_tui.log.events import Call
from hansard_tui.text.datadiff import Difference, data_differences, text_difference
from hansard_tui.wire.content import as_text

if TYPE_CHECKING:
    from hansard_tui.revisions.uses import RevisionUse

PROMPT, SYSTEM, TOOLS, TOOL_ORDER, MESSAGES = "prompt", "system", "tools", "tool_order", "messages"
PARTS = (
    PROMPT,
    "settings",
    "model",
    "model_version",
    TOOLS,
    TOOL_ORDER,
    "api",
    "harness_version",
    "guardrails",
    "inputs",
    "tool_results",
    SYSTEM,
    MESSAGES,
)


class Side(Struct):
    """One of the two things compared. A part that the log does not hold is left out of `parts`."""

    parts: dict[str, Any]
    use: "RevisionUse | None" = None  # for a revision
    call: Call | None = None  # for a call
    sid: str | None = None
    file: str | None = None
    caveats: list[str] = []


class Comparison(Struct):
    old: Side
    new: Side
    differences: list[Difference]
    same: list[str]  # parts
    unknown: list[str]  # parts that only one side holds


def text_side(file: str, text: str) -> Side:
    return Side({PROMPT: text.replace("\r\n", "\n")}, file=file)  # as in a revision


def compare(old: Side, new: Side) -> Comparison:
    comparison = Comparison(old, new, [], [], [])
    for part in PARTS:
        if part in old.parts and part in new.parts:
            found = list(_differences(part, old.parts, new.parts, comparison.differences))
            comparison.differences += found
            if not found and part != SYSTEM:
                comparison.same.append(part)
        elif (part in old.parts or part in new.parts) and not (old.file or new.file):
            comparison.unknown.append(part)
    return comparison


def _says_more(as_sent: Difference, so_far: list[Difference]) -> bool:
    """Whether the system prompt has a change that its template and inputs do not account for."""
    if as_sent.moves and not any(earlier.moves for earlier in so_far):
        return True
    explained = {(change.old, change.new) for earlier in so_far for change in earlier.words}
    explained |= {(as_text(each.old), as_text(each.new)) for each in so_far if UNSET not in (each.old, each.new)}
    return any((change.old, change.new) not in explained for change in as_sent.words)


def _differences(part: str, old: dict[str, Any], new: dict[str, Any], so_far: list[Difference]) -> Iterator[Difference]:
    was, now = old[part], new[part]
    if part == SYSTEM:
        if (was, now) != (old.get(PROMPT), new.get(PROMPT)):
            yield from (found for found in text_difference((part,), was, now) if _says_more(found, so_far))
    elif part in (PROMPT, MESSAGES):
        yield from text_difference((part,), was, now)
    else:
        yield from data_differences((part,), was, now)
    if part == TOOLS:
        old_order = [name for name in was if name in now]
        new_order = [name for name in now if name in was]
        if old_order != new_order:
            yield Difference((TOOL_ORDER,), old_order, new_order)
