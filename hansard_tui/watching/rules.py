"""A rule: a filter that raises an alert for each event that passes it."""

from collections.abc import Sequence
from datetime import UTC, datetime, time

from hansard_tui.errors import HansardError
from hansard_tui.log.events import ATTRIBUTED, MESSAGE, NOTE, RESULT, Event
from hansard_tui.present.labels import LABELS
from hansard_tui.search.filters import Filter
from hansard_tui.search.terms import MARKER, TYPE
from hansard_tui.sessions.view import View

_SAID_OR_DONE = ATTRIBUTED | {MESSAGE, NOTE}
_ONLY_ON_SCREEN = ("answer_changed", "revised")  # they tell of what a screen showed earlier, which no log holds


class Rule:
    def __init__(self, text: str) -> None:
        self.text = text.strip()
        today = datetime.combine(datetime.now(UTC), time.min, UTC)
        try:
            self._filter = Filter.parse(text, labels=LABELS, start=today)
        except HansardError as error:
            raise HansardError(f"in the rule {text!r}: {error}") from None
        if not self._filter.conditions:
            raise HansardError("a rule cannot be empty; write it like tool:refund amount>100")
        wanted = [condition for condition in self._filter.conditions if not condition.excludes]
        markers = [condition for condition in wanted if condition.term is MARKER]
        if any(condition.accepts(name) for condition in markers for name in _ONLY_ON_SCREEN):
            raise HansardError(f"in the rule {text!r}: that marker exists only on a session's screen")
        self._names_type = any(condition.term is TYPE for condition in wanted)
        self._names_marker = bool(markers)

    def matches(self, view: View, event: Event) -> bool:
        return self._is_about(view, event) and self._filter.passes(view, event)

    def _is_about(self, view: View, event: Event) -> bool:
        """One deed is one alert, and not one more for each of its result, its model call and its turn."""
        if self._names_type or event.type in _SAID_OR_DONE:
            return True
        return self._names_marker and not (event.type == RESULT and view.action_of(event))


def rules_from(texts: Sequence[str]) -> list[Rule]:
    return [Rule(text) for text in dict.fromkeys(text.strip() for text in texts)]
