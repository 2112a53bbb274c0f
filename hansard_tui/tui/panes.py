"""The panes of a session's screen. Their keys, tabs and places all come from `PANES`."""

from collections.abc import Callable
from typing import NamedTuple

from hansard_tui.log.events import Event
from hansard_tui.present.chain import chain_lines
from hansard_tui.present.comparison import comparison_lines
from hansard_tui.present.diff import revision_diff_lines
from hansard_tui.present.evidence import evidence_lines
from hansard_tui.present.lines import Line, line
from hansard_tui.tui.selection import Selection

_SIDE_BY_SIDE_FROM = 110
_COUNTING_BUDGET_S = 0.004


class Content(NamedTuple):
    lines: list[Line]
    subject: object = None  # while this stays the same, the pane keeps its scrolling and folds


class PaneKind(NamedTuple):
    title: str
    keys: tuple[str, ...]  # for the key bar, as `keys.hints` takes them
    describe: Callable[[Selection, Event, int], Content] | None = None  # the selected event, at a width
    if_nothing_selected: str = ""

    def content(self, selection: Selection, width: int) -> Content:
        if selection.pending:
            return Content([line("Pending, until the history has been read.", "dim")])
        if selection.cursor is None or self.describe is None:
            return Content([line(self.if_nothing_selected, "dim")])
        return self.describe(selection, selection.cursor, width)


def _chain(selection: Selection, event: Event, width: int) -> Content:
    return Content(chain_lines(selection.view, event, selection.problems, selection.zone), event)


def _diff(selection: Selection, event: Event, width: int) -> Content:
    view, wide = selection.view, width >= _SIDE_BY_SIDE_FROM
    if selection.pinned:
        return Content(comparison_lines(selection.pinned, wide, selection.zone), (id(selection.pinned), wide))
    if view.call_of(event) is None:  # a message or a note has no revision of its own, so show the one in force
        event = view.call_before(event) or event
    call = view.call_of(event)
    lines = revision_diff_lines(view, event, wide, selection.zone, seconds=_COUNTING_BUDGET_S)
    return Content(lines, (call and call.rev, wide))


def _evidence(selection: Selection, event: Event, width: int) -> Content:
    view, raw = selection.view, selection.raw_request
    return Content(evidence_lines(view, event, raw), (view.call_of(event), raw))


PANES = {
    "transcript": PaneKind(
        "Transcript",
        ("Enter", "w", "e", "/", "s", "d", "v", "x", "B", "o", "i", "H", "F", "f", "m", "c", "R", "+", "q"),
    ),
    "chain": PaneKind(
        "Cause chain",
        ("Enter jump", "Esc", "v", "d", "B", "x", "Tab", "+", "y", "R"),
        _chain,
        "Who caused the selected action will show here.",
    ),
    "markers": PaneKind("Markers", ("Enter open", "Esc", "w", "e", "F", "Tab", "+")),
    "diff": PaneKind(
        "Prompt diff",
        ("] next change", "Esc", "D", "c", "Enter unfold", "+", "v", "x", "Tab", "y"),
        _diff,
        "What changed in the prompt, settings or tools will show here.",
    ),
    "evidence": PaneKind(
        "Evidence",
        ("Enter open", "Esc", "J", "d", "x", "+", "R", "Tab", "y"),
        _evidence,
        "What the model saw before the selected action will show here.",
    ),
}
ABOUT_THE_CURSOR = tuple(pane_id for pane_id, kind in PANES.items() if kind.describe)
