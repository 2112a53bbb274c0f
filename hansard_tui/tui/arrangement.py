"""Which panes show, and where."""

from textual.screen import Screen

from hansard_tui.tui.panes import ABOUT_THE_CURSOR, PANES
from hansard_tui.tui.widgets.pane import Pane

_TABS = {pane_id: f"{number} {PANES[pane_id].title}" for number, pane_id in enumerate(PANES, 1)}
_COLUMNS = {"left": ("transcript", "markers"), "right": ABOUT_THE_CURSOR}
_BELOW_THE_CHAIN = ABOUT_THE_CURSOR[1:]
_WIDE_FROM = 120
_TALL_FROM = 34


class Arrangement:
    """Panes that share a place are tabs of it; the one used last shows."""

    def __init__(self, screen: Screen[None]) -> None:
        self._screen = screen
        self._by_recency = list(PANES)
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
                pane.set_tabs([(tab, _TABS[tab]) for tab in place])
        for column, pane_ids in _COLUMNS.items():
            screen.query_one(f"#{column}").display = not self.shown.isdisjoint(pane_ids)
        body = screen.query_one("#panes")
        body.set_class(screen.size.width >= _WIDE_FROM, "-wide")
        body.set_class(self.current != "transcript", "-aside")
        body.set_class(self.current in _BELOW_THE_CHAIN, "-reading")

    def _places(self) -> list[tuple[str, ...]]:
        width, height = self._screen.size
        if self.zoomed:
            return [tuple(PANES)]
        if width >= _WIDE_FROM and height >= _TALL_FROM:
            return [("transcript",), ("markers",), ("chain",), _BELOW_THE_CHAIN]
        if width >= _WIDE_FROM and self.current == "markers":
            return [("transcript",), ("markers",), ABOUT_THE_CURSOR]
        return [("transcript",), tuple(PANES)[1:]]
