"""What counts as the model doing it again."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from hansard_tui.errors import HansardError
from hansard_tui.log.events import ACTION, OUTPUT, Event
from hansard_tui.rerun.compare import Decision, meaning
from hansard_tui.sessions.view import View
from hansard_tui.text.jsontext import leaves, path_text
from hansard_tui.text.matching import folded
from hansard_tui.wire.model import ToolCall


class Question(Struct, frozen=True):
    """How much of the action is to be explained. By default, all of it."""

    arguments: tuple[str, ...] = ()  # only these need be the same
    any_arguments: bool = False
    says: str | None = None  # words that the reply, or a value of the call, must have


class Target(Struct, frozen=True):
    tool: str | None  # None for a reply in words
    arguments: dict[str, Any] = {}  # by path: the values that must come back
    whole: bool = False  # and no others
    text: str | None = None  # the whole reply if `whole`, and else words to be found in it

    def is_met_by(self, decision: Decision) -> bool:
        if self.tool is not None:
            return any(self._is_made_by(call) for call in decision.tool_calls)
        if self.whole:
            return Decision([], self.text or "").identity() == Decision([], decision.text).identity()
        return folded(self.text or "") in folded(decision.text)

    def is_undecided_by(self, decision: Decision) -> bool:
        """A reply that was cut off before it did anything else is no sign that the model would not do it."""
        if not decision.cut_off or self.is_met_by(decision):
            return False
        is_empty = not (decision.tool_calls or decision.text.strip())
        return is_empty or any(call.name == self.tool for call in decision.tool_calls)

    def _is_made_by(self, call: ToolCall) -> bool:
        given = values_of(call.arguments)
        compared = given if self.whole else {name: given[name] for name in self.arguments if name in given}
        has_words = any(folded(self.text or "") in folded(str(value)) for value in given.values())
        same = call.name == self.tool and meaning(compared) == meaning(self.arguments)
        return same and (self.text is None or has_words)


def values_of(arguments: Any) -> dict[str, Any]:
    return {path_text(path) or "args": value for path, value in leaves(arguments)}


def recorded_call(view: View, event: Event, recorded: Decision) -> ToolCall | None:
    """As the model wrote it, since a harness may rename a tool or add to its arguments. None for a reply in words."""
    calls = recorded.tool_calls
    if event.type == OUTPUT or not (calls or event.type == ACTION):
        return None
    if event.type == ACTION:
        name, logged = view.corrected(event).name, values_of(view.record(event).get("args"))
        named = [call for call in calls if call.name == name]
        if named:
            return max(named, key=lambda call: _in_common(logged, values_of(call.arguments)))
        if view.call_is_inferred(event) or not calls:
            raise HansardError(f"the recorded reply does not call {name}: name the model call, to explain what it did")
    if len(calls) > 1:
        raise HansardError("the reply calls several tools: name one of its actions")
    return calls[0]


def _in_common(ours: dict[str, Any], theirs: dict[str, Any]) -> int:
    return sum([name in theirs and theirs[name] == value for name, value in ours.items()])


def target_of(call: ToolCall | None, recorded: Decision, question: Question) -> Target:
    if question.says is not None and not question.says.strip():
        raise HansardError("the words to look for are empty")
    whole = question == Question()
    if call is None:
        if question.arguments or question.any_arguments:
            raise HansardError("this is a reply in words, and has no arguments")
        target = Target(None, whole=whole, text=question.says or recorded.text)
    else:
        given = values_of(call.arguments)
        target = Target(call.name, given if whole else _chosen(given, question.arguments), whole, question.says)
    if not target.is_met_by(recorded):
        raise HansardError(f"the recorded reply does not say {question.says!r}")
    return target


def _chosen(given: dict[str, Any], names: Sequence[str]) -> dict[str, Any]:
    chosen: dict[str, Any] = {}
    for name in names:
        inside = {path: value for path, value in given.items() if f"{path}.".startswith((f"{name}.", f"{name}["))}
        if not inside:
            raise HansardError(f"the call has no argument {name} (it has: {', '.join(given) or 'none'})")
        chosen |= inside
    return chosen
