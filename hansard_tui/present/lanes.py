"""Gives each turn a lane of its own while it overlaps others, and draws the lanes beside a row."""

from bisect import bisect_right
from datetime import UTC, datetime, timedelta

from hansard_tui.log.events import DAWN, TURN_START, Event, OrderKey, order_key
from hansard_tui.present.lines import Span
from hansard_tui.sessions.ordering import count_through
from hansard_tui.sessions.view import View

_MOST_LANES = 6  # further turns share the last
_BLOCK = 192  # turns whose lanes are worked out together
_LOOKBACK = 48  # earlier turns that may still be open in a block. So any row of a long log is drawn at once
_PATIENCE = timedelta(minutes=5)  # for which a turn with no end keeps its lane, while the log may grow
_DUSK = datetime.max.replace(tzinfo=UTC) - _PATIENCE

_Open = dict[str | None, int]  # the lane of each turn


class Lanes:
    """Good until the session next grows."""

    def __init__(self, view: View) -> None:
        self._view = view
        self._starts = view.index.of_type(TURN_START)
        self._blocks: dict[int, _Block] = {}
        self._block: _Block | None = None

    def open_at(self, event: Event) -> _Open:
        block = self._block
        if block is None or not block.since < event.at < block.until:
            number = max(0, count_through(self._starts, event) - 1) // _BLOCK
            if number not in self._blocks:
                self._blocks[number] = _Block(self._view, self._starts, number * _BLOCK)
            block = self._block = self._blocks[number]
        return block.states[bisect_right(block.changes, (event.at, event.w, event.seq))]


class _Block:
    def __init__(self, view: View, starts: list[Event], first: int) -> None:
        self._view = view
        self.since = starts[first].at if first else DAWN
        self.until = starts[first + _BLOCK].at if first + _BLOCK < len(starts) else _DUSK
        moves = []
        for start in filter(view.known, starts[max(0, first - _LOOKBACK) : first + _BLOCK]):
            turn_id = view.corrected(start).turn_id
            began = order_key(start)
            at, writer, seq = max(began, self._last_moment(start, turn_id))
            moves.append((began, True, turn_id or ""))
            moves.append(((at, writer, seq + 1), False, turn_id or ""))
        moves.sort()
        self.changes = [key for key, _, _ in moves]
        self.states: list[_Open] = [{}]  # before each change, and after the last
        for _, begins, turn_id in moves:
            state = self.states[-1].copy()
            if begins:
                state.setdefault(turn_id, _free_lane(state))
            else:
                state.pop(turn_id, None)
            self.states.append(state)

    def _last_moment(self, start: Event, turn_id: str | None) -> OrderKey:
        view = self._view
        if end := view.first(view.index.ends, turn_id):
            return order_key(end)
        members = view.index.turns.get(turn_id or "", [])
        known = count_through(members, view.cut)
        at, writer, seq = order_key(members[known - 1] if known else start)
        may_go_on = (view.cut or view.log.live) and at < _DUSK
        return at + _PATIENCE if may_go_on else at, writer, seq


def _free_lane(taken: _Open) -> int:
    lane = 0
    while lane < _MOST_LANES - 1 and lane in taken.values():
        lane += 1
    return lane


def gutter(lanes: set[int], own: int | None, sign: str) -> Span:
    """`sign` in the row's own lane, and a broken bar for each turn that only passes by."""
    width = max([*lanes, -1 if own is None else own]) + 1
    cells = [sign if lane == own else "┆" if lane in lanes else " " for lane in range(width)]
    return "".join(f"{cell} " for cell in cells), "dim"
