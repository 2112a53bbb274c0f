"""The panes of a session's screen. Their keys, tabs and places all come from `PANES`."""

from typing import NamedTuple

from hansard_tui.present.lines import Line


class Content(NamedTuple):
    lines: list[Line]
    subject: object = None  # while this stays the same, the pane keeps its scrolling and folds


class PaneKind(NamedTuple):
    title: str
    keys: tuple[str, ...]  # for the key bar, as `keys.hints` takes them
    if_nothing_selected: str = ""  # for a pane that is about the cursor


PANES = {
    "transcript": PaneKind(
        "Transcript",
        ("Enter", "w", "e", "/", "s", "d", "v", "x", "B", "o", "i", "H", "F", "f", "m", "c", "R", "+", "q"),
    ),
    "chain": PaneKind(
        "Cause chain",
        ("Enter jump", "Esc", "v", "d", "B", "x", "Tab", "+", "y", "R"),
        "Who caused the selected action will show here.",
    ),
    "markers": PaneKind("Markers", ("Enter open", "Esc", "w", "e", "F", "Tab", "+")),
    "diff": PaneKind(
        "Prompt diff",
        ("] next change", "Esc", "D", "c", "Enter unfold", "+", "v", "x", "Tab", "y"),
        "What changed in the prompt, settings or tools will show here.",
    ),
    "evidence": PaneKind(
        "Evidence",
        ("Enter open", "Esc", "J", "d", "x", "+", "R", "Tab", "y"),
        "What the model saw before the selected action will show here.",
    ),
}
ABOUT_THE_CURSOR = tuple(pane_id for pane_id, kind in PANES.items() if kind.if_nothing_selected)
