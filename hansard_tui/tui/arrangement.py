"""Which panes show, and where."""

from textual.screen import Screen

from hansard_tui.tui.widgets.pane import Pane

TITLES = {
    "transcript": "1 Transcript",
    "chain": "2 Cause chain",
    "markers": "3 Markers",
    "diff": "4 Prompt diff",
    "evidence": "5 Evidence",
}
_COLUMNS = {"left": ("transcript", "markers"), "right": ("chain", "diff", "evidence")}
_WIDE_FROM = 120
_TALL_FROM = 34


class Arrangement:
    """Panes that share a place are tabs of it; the one used last shows."""

    def __init__(self, screen: Screen[None]) -> None:
        self._screen = screen
        self._by_recency = ["transcript", "chain", "diff", "markers", "evidence"]
        self.zoomed = False
        self.shown: set[str] = set()

    @property
    def current(self) -> str:
        return self._by_recency[0]

    def use(self, pane_id: str) -> None:
        self._by_recency.remove(pane_id)
        self._by_recency.insert(0, pane_id)
        self.apply()

    def apply(self) -> None:
        screen = self._screen
        places = self._places()
        self.shown = {min(place, key=self._by_recency.index) for place in places}
        for place in places:
            for pane_id in place:
                pane = screen.query_one(f"#{pane_id}", Pane)
                pane.display = pane_id in self.shown
                pane.set_tabs([(tab, TITLES[tab]) for tab in place])
        for column, pane_ids in _COLUMNS.items():
            screen.query_one(f"#{column}").display = not self.shown.isdisjoint(pane_ids)
        body = screen.query_one("#panes")
        body.set_class(screen.size.width >= _WIDE_FROM, "-wide")
        body.set_class(self.current != "transcript", "-aside")
        body.set_class(self.current in ("diff", "evidence"), "-reading")

    def _places(self) -> list[tuple[str, ...]]:
        width, height = self._screen.size
        if self.zoomed:
            return [tuple(TITLES)]
        if width < _WIDE_FROM:
            return [("transcript",), ("chain", "markers", "diff", "evidence")]
        if height < _TALL_FROM and self.current == "markers":
            return [("transcript",), ("markers",), ("chain", "diff", "evidence")]
        if height < _TALL_FROM:
            return [("transcript",), ("chain", "markers", "diff", "evidence")]
        return [("transcript",), ("markers",), ("chain",), ("diff", "evidence")]
