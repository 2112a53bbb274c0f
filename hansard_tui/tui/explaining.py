"""What each pane beside the transcript says about the selected event."""

from hansard_tui.log.events import Event
from hansard_tui.present.chain import chain_lines
from hansard_tui.present.comparison import comparison_lines
from hansard_tui.present.diff import revision_diff_lines
from hansard_tui.present.evidence import evidence_lines
from hansard_tui.tui.panes import Content
from hansard_tui.tui.selection import Selection

_SIDE_BY_SIDE_FROM = 110
_COUNTING_BUDGET_S = 0.004


def explain(pane_id: str, selection: Selection, event: Event, width: int) -> Content:
    return {"chain": _chain, "diff": _diff, "evidence": _evidence}[pane_id](selection, event, width)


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
