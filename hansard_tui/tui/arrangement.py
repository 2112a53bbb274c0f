"""Which panes show, and where."""

from textual.screen import Screen

from hansard_tui.tui.panes import ABOUT_THE_CURSOR, PANES
from hansard_tui.tui.widgets.pane import Pane

_TABS = {pane_id: f"{number} {PANES[pane_id].title}" for number, pane_id in enumerate(PANES, 1)}
_COLUMNS = {"left": ("transcript", "markers"), "right": ABOUT_THE_CURSOR}
_BELOW_THE_CHAIN = ABOUT_THE_CURSOR[1:]
_WIDE_FROM = 120
_TALL_FROM = 34
_MOST_MARKER_ROWS = 12
_BORDER_ROWS = 2


class Arrangement:
    """Panes that share a place are tabs of it; the one used last shows."""

    def __init__(self, screen: Screen[None]) -> None:
        self._screen = screen
        self._by_recency = list(PANES)
        self.zoomed = False
        self.shown: set[str] = set()
        self._marker_rows = 0
        self._has_changes = False

    @property
    def current(self) -> str:
        return self._by_recency[0]

    def use(self, pane_id: str) -> None:
        self._by_recency.remove(pane_id)
        self._by_recency.insert(0, pane_id)
        self.apply()

    def fit(self, *, marker_rows: int, has_changes: bool) -> bool:
        """A pane with nothing to say gives up its room, and is only a tab. True if anything moved."""
        wanted = min(marker_rows, _MOST_MARKER_ROWS), has_changes
        if wanted == (self._marker_rows, self._has_changes):
            return False
        self._marker_rows, self._has_changes = wanted
        self.apply()
        return True

    def apply(self) -> None:
        screen = self._screen
        places = self._places()
        self.shown = {min(place, key=self._by_recency.index) for place in places}
        if self.current != "markers" and ("transcript", "markers") in places:  # it never covers the transcript
            self.shown = self.shown - {"markers"} | {"transcript"}
        for place in places:
            for pane_id in place:
                pane = screen.query_one(f"#{pane_id}", Pane)
                pane.display = pane_id in self.shown
                pane.set_tabs([(tab, _TABS[tab]) for tab in place])
        for column, pane_ids in _COLUMNS.items():
            screen.query_one(f"#{column}").display = not self.shown.isdisjoint(pane_ids)
        is_aside = ("markers",) in places and self.current != "markers"
        screen.query_one("#markers").styles.max_height = self._marker_rows + _BORDER_ROWS if is_aside else None
        body = screen.query_one("#panes")
        body.set_class(screen.app.size.width >= _WIDE_FROM, "-wide")
        body.set_class(self.current != "transcript", "-aside")
        body.set_class(self.current in _BELOW_THE_CHAIN, "-reading")

    def _places(self) -> list[tuple[str, ...]]:
        width, height = self._screen.app.size  # a screen has none until it is first laid out
        if self.zoomed:
            return [tuple(PANES)]
        is_roomy = width >= _WIDE_FROM and height >= _TALL_FROM
        about_the_cursor = [("chain",), _BELOW_THE_CHAIN] if is_roomy and self._has_changes else [ABOUT_THE_CURSOR]
        if (is_roomy and self._marker_rows) or (width >= _WIDE_FROM and self.current == "markers"):
            return [("transcript",), ("markers",), *about_the_cursor]
        if width >= _WIDE_FROM:
            return [("transcript", "markers"), *about_the_cursor]
        return [("transcript",), tuple(PANES)[1:]]
