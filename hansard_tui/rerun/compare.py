"""Whether two replies make the same decision."""

from collections import Counter
from collections.abc import Hashable
from typing import Any

from msgspec import UNSET, Struct

from hansard_tui.text.textdiff import similarity
from hansard_tui.wire.content import decoded
from hansard_tui.wire.model import Reply, ToolCall

# The kinds of divergence, gravest first.
TOOL = "tool"
ACTED = "acted"
ANSWERED = "answered"
ARGUMENTS = "arguments"
TEXT = "text"
UNSTABLE = "unstable"
KINDS = (TOOL, ACTED, ANSWERED, ARGUMENTS, TEXT, UNSTABLE)

_CUT_OFF = ("length", "max_tokens", "max_output_tokens", "model_context_window_exceeded", "content_filter", "refusal")


class Decision(Struct):
    """What a model chose to do and say."""

    tool_calls: list[ToolCall]
    text: str
    model: str | None = None
    finish_reason: str | None = None

    @classmethod
    def of(cls, reply: Reply) -> "Decision":
        return cls(reply.tool_calls, reply.text or reply.summary, reply.model, reply.finish_reason)

    @property
    def cut_off(self) -> bool:
        """Stopped by a token limit or a filter, and not by the model's own choice."""
        return self.finish_reason in _CUT_OFF

    def identity(self) -> Hashable:
        """Equal for decisions that mean the same. Beside a tool call, text is only commentary."""
        if self.tool_calls:
            # Calls made in one reply run without seeing each other's results, so their order is no decision.
            return frozenset(Counter(map(call_meaning, self.tool_calls)).items())
        data = self.data()
        return " ".join(self.text.split()) if data is None else meaning(data)

    def data(self) -> Any:
        """The object or array that the text holds, if it is structured output."""
        data = decoded(self.text)
        return data if isinstance(data, dict | list) else None


def meaning(value: Any) -> Hashable:
    """Equal for JSON values that differ only in key order or in how a number is written."""
    # Flat, as arguments may be nested more deeply than Python recurses.
    tokens: list[Hashable] = []
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, dict):
            keys = tuple(sorted(item))
            tokens.append(("object", keys))
            pending += [item[key] for key in keys]
        elif isinstance(item, list):
            tokens.append(("array", len(item)))
            pending += item
        else:
            # To Python, true equals 1 and NaN differs from itself.
            tokens.append(("literal", repr(item)) if isinstance(item, bool) or item != item else item)
    return tuple(tokens)


def call_meaning(call: ToolCall) -> Hashable:
    return call.name, meaning(call.arguments)


def text_similarity(recorded: Decision, new: Decision) -> float | None:
    """From 0 to 1, or None if neither has any text."""
    if not recorded.text.strip() and not new.text.strip():
        return None
    return similarity(" ".join(recorded.text.split()), " ".join(new.text.split()))


def divergence(recorded: Decision, new: Decision, min_similarity: float) -> str | None:
    """The kind of difference, or None if the decision is the same."""
    if recorded.identity() == new.identity():
        return None
    old_tools, new_tools = (sorted(call.name for call in side.tool_calls) for side in (recorded, new))
    if old_tools and new_tools:
        return ARGUMENTS if old_tools == new_tools else TOOL
    if old_tools or new_tools:
        return ANSWERED if old_tools else ACTED
    is_prose = recorded.data() is None
    close = is_prose and min_similarity < 1 and (text_similarity(recorded, new) or 0) >= min_similarity
    return None if close else TEXT


def inconclusive(recorded: Decision, new: Decision, min_similarity: float) -> bool:
    """Whether they agree only as far as a cut lets one see: the rest of a reply might have differed."""
    empty = not (new.tool_calls or new.text.strip())
    cut = new.cut_off != recorded.cut_off or (new.cut_off and empty)
    return cut and divergence(recorded, new, min_similarity) is None


def changed_arguments(recorded: Decision, new: Decision) -> list[tuple[str, Any, Any]]:
    """`(tool.argument, old, new)` for calls of one tool that differ. An absent argument is `UNSET`."""
    changes: list[tuple[str, Any, Any]] = []
    new_calls = _unmatched(new, recorded)
    for old_call in _unmatched(recorded, new):
        partner = next((call for call in new_calls if call.name == old_call.name), None)
        if partner is None:
            continue
        new_calls.remove(partner)
        before, after = old_call.arguments, partner.arguments
        if isinstance(before, dict) and isinstance(after, dict):
            for key in before | after:
                was, now = before.get(key, UNSET), after.get(key, UNSET)
                if meaning(was) != meaning(now):
                    changes.append((f"{partner.name}.{key}", was, now))
        else:
            changes.append((partner.name, before, after))
    return changes


def _unmatched(decision: Decision, other: Decision) -> list[ToolCall]:
    spare = Counter(map(call_meaning, other.tool_calls))
    unmatched = []
    for call in decision.tool_calls:
        key = call_meaning(call)
        spare[key] -= 1
        if spare[key] < 0:
            unmatched.append(call)
    return unmatched
