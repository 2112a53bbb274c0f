"""What the board's header says about the root."""

from hansard_tui.present.flags import FAILURE, GLYPHS, WARNING
from hansard_tui.present.format import abridged, count
from hansard_tui.present.lines import Span
from hansard_tui.tui.lookout import Lookout


def header_wordings(lookout: Lookout) -> list[list[list[Span]]]:
    """From the fullest to the shortest."""
    forms = ((50, False), (24, False), (12, True))
    path = str(lookout.path)
    return [[[(abridged(path, room), "strong")], *_items(lookout, is_brief)] for room, is_brief in forms]


def _items(lookout: Lookout, is_brief: bool) -> list[list[Span]]:
    board, roster = lookout.board, lookout.root.roster
    items: list[Span] = []
    if roster.failure:
        items.append((f"✗ {roster.failure}", FAILURE))
    items.append((count(len(board.rows), "session"), ""))
    if roster.unreadable:
        items.append((f"✗ {len(roster.unreadable):,} unreadable", FAILURE))
    if board.live:
        items.append((f"● {board.live:,} live", "ok"))
    if lookout.unseen_alerts:
        items.append((f" ! {count(lookout.unseen_alerts, 'alert')} ", "badge-accent"))
    if board.fresh:
        items.append((f" {len(board.fresh):,} {'new' if is_brief else 'with new trouble'} ", "match"))
    for level, noun, number in ((FAILURE, "failure", board.failures), (WARNING, "warning", board.warnings)):
        if number:
            items.append((f"{GLYPHS[level]} {f'{number:,}' if is_brief else count(number, noun)}", level))
    if (board.failures or board.warnings) and len(board.read) < len(board.rows):
        items.append((f"in {len(board.read):,} read", "dim"))
    return [[item] for item in items]
