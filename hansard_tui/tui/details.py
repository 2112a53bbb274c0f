"""What the Cause chain, Prompt diff and Evidence panes say about the selected event."""

from typing import TYPE_CHECKING

from hansard_tui.log.events import Event
from hansard_tui.present.lines import Line, line
from hansard_tui.tui.selection import Selection

if TYPE_CHECKING:
    from hansard_tui.revisions.compare import Comparison

_SIDE_BY_SIDE_FROM = 110
_COUNTING_BUDGET_S = 0.004
_IF_NOTHING_SELECTED = {
    "chain": "Who caused the selected action will show here.",
    "diff": "What changed in the prompt, settings or tools will show here.",
    "evidence": "What the model saw before the selected action will show here.",
}


class Details:
    def __init__(self, selection: Selection) -> None:
        self.raw_request = False
        self.pinned: Comparison | None = None  # shown until the cursor or the cut moves
        self._pinned_at: object = None
        self._selection = selection
        self._subjects: dict[str, object] = {}

    def pin(self, comparison: "Comparison") -> None:
        self.pinned, self._pinned_at = comparison, (self._selection.cursor, self._selection.cut)

    def lines(self, pane: str, width: int) -> tuple[list[Line], bool]:
        """The lines, and whether they are about the same thing as last time."""
        selection, event = self._selection, self._selection.cursor
        if self._pinned_at != (event, selection.cut):
            self.pinned = None
        subject: object = None
        if selection.pending:
            lines = [line("Pending, until the history has been read.", "dim")]
        elif event is None:
            lines = [line(_IF_NOTHING_SELECTED[pane], "dim")]
        elif pane == "chain":
            subject, lines = event, self._chain(event)
        elif pane == "diff":
            subject, lines = self._diff(event, width >= _SIDE_BY_SIDE_FROM)
        else:
            subject, lines = self._evidence(event)
        same, self._subjects[pane] = self._subjects.get(pane) == subject, subject
        return lines, same

    # The imports below wait for first use, which keeps them out of the time to the first screen.

    def _chain(self, event: Event) -> list[Line]:
        from hansard_tui.present.chain import chain_lines

        selection = self._selection
        return chain_lines(selection.view, event, selection.problems, selection.zone)

    def _diff(self, event: Event, wide: bool) -> tuple[object, list[Line]]:
        from hansard_tui.present.comparison import comparison_lines
        from hansard_tui.present.diff import revision_diff_lines

        view = self._selection.view
        if self.pinned:
            return (id(self.pinned), wide), comparison_lines(self.pinned, wide, self._selection.zone)
        event = self._or_latest_call(event)
        call = view.call_of(event)
        return (call and call.rev, wide), revision_diff_lines(
            view, event, wide, self._selection.zone, seconds=_COUNTING_BUDGET_S
        )

    def _evidence(self, event: Event) -> tuple[object, list[Line]]:
        from hansard_tui.present.evidence import evidence_lines

        view = self._selection.view
        return (view.call_of(event), self.raw_request), evidence_lines(view, event, self.raw_request)

    def _or_latest_call(self, event: Event) -> Event:
        """A message or a note has no revision of its own, so show the one in force."""
        view = self._selection.view
        return event if view.call_of(event) else view.call_before(event) or event
